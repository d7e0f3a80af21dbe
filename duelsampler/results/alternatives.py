"""Other hills that may be about as good as the recommendation."""

from __future__ import annotations

import numpy as np

from duelsampler.model.geometry import unwrap
from duelsampler.model.response import JND
from duelsampler.posterior.posterior import Posterior
from duelsampler.space.parameters import Array
from duelsampler.space.space import distinct

_MOST = 3
_STEPS = 9
_LIKELY = 0.15  # the least chance of that
_SURE_OF_VALLEY = 0.75


def _valleys(posterior: Posterior, start: Array, ends: Array) -> Array:
    """For each end, the chance that the straight way there from the start dips well below both."""
    space, split = posterior.space, len(posterior.space.ordered)
    steps = np.linspace(0, 1, _STEPS)[:, None, None]
    paths = np.where(steps < 0.5, start, ends)
    paths[..., :split] = start[:split] + steps * np.nan_to_num(unwrap(space, ends, start) - start)[:, :split]
    utility = posterior.sketch(np.concatenate(paths), 192).reshape(_STEPS, len(ends), -1)
    dips = np.minimum(utility[0], utility[-1]) - utility[1:-1]
    return np.asarray((dips > posterior.min_effect / 2).mean(axis=2).max(axis=0))


def alternatives(posterior: Posterior, point: Array) -> Array:
    """The top of each hill that may be within a JND of the point, likeliest first. A choice is a hill."""
    space, shown = posterior.space, np.random.default_rng(0).permutation(posterior.ensemble.observations.better)
    optima = np.random.default_rng([posterior.seed, 10]).permutation(posterior.optima)
    points = np.vstack([point, optima[:128], shown[space.allows(shown)][:128]])
    points = points[distinct(points)]
    points = points[(posterior.failures.risk(points) < -1) | (np.arange(len(points)) == 0)]
    utility = posterior.sketch(points, 384)
    chances = (utility[1:] > utility[0] - JND * bool(space.ordered)).mean(axis=1)
    likeliest = np.lexsort((-utility[1:].mean(axis=1), -chances))
    rivals, found = points[1:][likeliest[chances[likeliest] >= _LIKELY]], [point]
    while len(found) <= _MOST:
        if space.ordered and len(rivals):
            rivals = rivals[_valleys(posterior, found[-1], rivals) >= _SURE_OF_VALLEY]
        if not len(rivals):
            break
        found.append(rivals[0])
        rivals = rivals[1:]
    return np.array(found)[1:]
