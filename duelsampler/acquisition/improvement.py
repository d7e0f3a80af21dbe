"""The next trial to measure: the one that is expected to improve most on those that are finished or under way."""

from __future__ import annotations

import numpy as np

from duelsampler.acquisition.candidates import drawn_optima
from duelsampler.members.search import offspring
from duelsampler.model.ops import ndtr
from duelsampler.posterior.posterior import Posterior
from duelsampler.space.parameters import Array
from duelsampler.space.space import among, distinct

_OPENING = 6  # trials that are spread at random, and one more for every two parameters
_DRAWS = 128
_MOST_RIVALS = 128
_POOL, _PARENTS, _ROUNDS = 160, 12, 4
_CAUTION = 8  # the power of the chance of success. The gain beyond a wall is never refuted, and so stays large.
_SLOPE = 1e-4  # how much a shortfall counts. It gives the search a way to go where no draw expects any gain.


def _best_leads(utility: Array) -> Array:
    """How near each point comes to being the best, in any draw."""
    return np.asarray((utility - utility.max(axis=0)).max(axis=1))


def most_promising(
    posterior: Posterior, finished: Array, waiting: Array, barred: Array, rng: np.random.Generator
) -> Array:
    space, failures, taken = posterior.space, posterior.failures, np.vstack([finished, waiting, barred])
    pool = failures.back_off(space.sample(rng, _POOL), -1.0, rng)
    rivals = finished[posterior.permits(finished)]
    if not len(rivals) or len(finished) < _OPENING + len(space.names) // 2:
        return np.asarray(pool[among(pool, taken).argmin()])
    rivals = rivals[np.argsort(-_best_leads(posterior.sketch(rivals, _DRAWS // 2)), kind="stable")[:_MOST_RIVALS]]
    utility = posterior.sketch(np.vstack([rivals, waiting]), _DRAWS)
    bar, parents = utility.max(axis=0), rivals[utility[: len(rivals)].argmax(axis=0)]
    pool = np.vstack([pool, drawn_optima(posterior, _POOL // 2, rng)])
    best, gains = pool[:0], np.zeros(0)
    for _ in range(_ROUNDS):
        pool = np.vstack([pool, failures.back_off(offspring(space, parents, _POOL, rng), -1.0, rng)])
        leads = posterior.sketch(pool, _DRAWS) - bar
        gain = np.maximum(leads, _SLOPE * leads).mean(axis=1)
        gain = np.where(among(pool, taken), -np.inf, np.minimum(gain, gain * ndtr(-failures.risk(pool)) ** _CAUTION))
        best, gains = np.vstack([best, pool]), np.append(gains, gain)
        order = (ranked := np.argsort(-gains, kind="stable"))[distinct(best[ranked])[:_PARENTS]]
        best, gains, pool = best[order], gains[order], pool[:0]
        parents = best
    return np.asarray(best[0])
