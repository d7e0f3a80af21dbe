"""The next trial to measure, where the answers are about a trade-off: the one expected to improve most on the rest."""

from __future__ import annotations

import numpy as np

from duelsampler.posterior.posterior import Posterior
from duelsampler.space.parameters import Array
from duelsampler.space.space import among, distinct

_OPENING = 6  # trials that are spread at random, and one more for every two parameters
_DRAWS = 128
_POOL, _PARENTS, _ROUNDS = 160, 12, 4
_SLOPE = 1e-4  # how much a shortfall counts. It gives the search a way to go where no draw expects any gain.


def most_promising(posterior: Posterior, waiting: Array, rng: np.random.Generator) -> Array:
    """`waiting` are the trials that other workers are measuring. Whatever those may bring is counted as won."""
    space, failures, outcomes = posterior.space, posterior.failures, posterior.ensemble.task.outcomes
    taken = waiting if outcomes is None else np.vstack([outcomes.points, waiting])
    pool = failures.back_off(space.sample(rng, _POOL), -1.0, rng)
    if outcomes is None or not posterior.front or len(outcomes.trials) < _OPENING + len(space.names) // 2:
        return np.asarray(pool[among(pool, taken).argmin()])
    front = outcomes.points[posterior.front]
    utility = posterior.sketch(np.vstack([front, waiting]), _DRAWS)
    bar, parents = utility.max(axis=0), front[utility[: len(front)].argmax(axis=0)]
    best, gains = pool[:0], np.zeros(0)
    for _ in range(_ROUNDS):
        pool = np.vstack([pool, failures.back_off(posterior.offspring(parents, _POOL, rng), -1.0, rng)])
        leads = posterior.sketch(pool, _DRAWS) - bar
        gain = np.where(among(pool, taken), -np.inf, np.maximum(leads, _SLOPE * leads).mean(axis=1))
        best, gains = np.vstack([best, pool]), np.append(gains, gain)
        order = (ranked := np.argsort(-gains, kind="stable"))[distinct(best[ranked])[:_PARENTS]]
        best, gains, pool = best[order], gains[order], pool[:0]
        parents = best
    return np.asarray(best[0])
