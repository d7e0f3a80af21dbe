"""The one point to recommend, and how sure it is."""

from __future__ import annotations

import numpy as np

from duelsampler.model.geometry import unwrap
from duelsampler.model.response import JND
from duelsampler.posterior.posterior import Posterior
from duelsampler.space.parameters import Array
from duelsampler.space.space import Space, distinct

SAFE = -1.0  # the most `danger` that a recommendation may have
_CONCAVE_BEYOND = 3.0  # grains of regret
_EDGE, _AT_EDGE = (
    -0.5,
    0.25,
)  # With this share of the optima in more danger than that, the best lies against the failures.
_FINEST = 0.005  # Settings closer than this share of every range count as the same, however sharp the judge.


def _loss(posterior: Posterior, points: Array) -> Array:
    """Expected regret on a concave scale, so that a likely hill beats the valley between two."""
    return np.asarray(np.log1p(posterior.regret(points) / (_CONCAVE_BEYOND * posterior.grain)).mean(axis=1))


def _settled(posterior: Posterior, points: list[Array]) -> Array:
    return posterior.space.settle(np.array(points), np.tile(posterior.stiffness.mean(axis=0), (len(points), 1)))


def _shifted(posterior: Posterior, point: Array, softness: float) -> Array:
    """Mean shift: the centre of the draws that nearly agree with this point."""
    regret = posterior.regret(point[None])[0]
    return posterior.centre(1 / (regret + softness * np.median(regret) + 1e-9))


def _likely_optima(posterior: Posterior, count: int) -> Array:
    optima = np.random.default_rng([posterior.seed, 4]).permutation(posterior.optima)
    optima = optima[distinct(optima)[: 6 * count]]
    return optima[np.argsort(-posterior.sketch(optima, 64).mean(axis=1), kind="stable")[:count]]


def favourite(posterior: Posterior) -> Array:
    """A quick estimate, to build duels around."""
    centres = [posterior.centre()]
    if not posterior.peaked.all():
        best = _likely_optima(posterior, 6)
        centres += [posterior.centre(posterior.peaked + 1e-9), *best, _shifted(posterior, best[0], 0.5)]
    candidates = _settled(posterior, centres)
    return np.asarray(candidates[_loss(posterior, candidates).argmin()])


def against_failures(posterior: Posterior) -> bool:
    """Whether the peak itself may well fail, which puts the best setting on the edge."""
    failures = posterior.failures
    return bool(failures and (failures.danger(posterior.unbounded_optima) > _EDGE).mean() > _AT_EDGE)


def estimate(posterior: Posterior) -> Array:
    """The point to recommend."""
    space, failures = posterior.space, posterior.failures
    candidates = _likely_optima(posterior, 48)
    best, centre = candidates[_loss(posterior, candidates).argmin()], posterior.centre()
    # The median can sit right on a bound, where the mean never does.
    optima = unwrap(space, np.nan_to_num(posterior.optima, nan=0.5), centre)
    centres = [centre, posterior.centre(posterior.peaked + 1e-9), np.median(optima, axis=0)]
    for softness in (0.5, 2.0):
        point = best
        for _ in range(3):
            point = _shifted(posterior, point, softness)
            centres.append(point)
    candidates = np.vstack([_settled(posterior, centres), candidates])
    if failures:  # On the edge, only a tried setting is safe.
        untried = failures.among_havens(candidates, posterior.stiffness.mean(axis=0))
        untried = failures.back_off(untried, SAFE, np.random.default_rng([posterior.seed, 4]))
        candidates = np.vstack([untried[: 0 if against_failures(posterior) else None], failures.havens])
    excess = np.clip(failures.danger(candidates) - SAFE, 0, 1e6)
    return np.asarray(candidates[np.lexsort((_loss(posterior, candidates), excess))[0]])


def intervals(space: Space, optima: Array, point: Array, level: float) -> Array:
    """(2, ordered columns): central intervals of the optimum, stretched to hold the point.

    On a circle the ends may lie outside 0 to 1.
    """
    bounds, optima = np.full((2, len(space.ordered)), np.nan), unwrap(space, optima, point)
    for column, value in enumerate(point[: bounds.shape[1]]):
        if not np.isnan(value):
            tails = [(1 - level) / 2, (1 + level) / 2]
            low, high = np.nanquantile(np.append(optima[:, column], value), tails, method="nearest")
            bounds[:, column] = min(low, value), max(high, value)
    return bounds


def close_enough(posterior: Posterior, point: Array, tolerance: float) -> float:
    """The chance that the judge would prefer the optimum to the point in under this share of duels."""
    space = posterior.space
    offsets = np.nan_to_num(np.abs(unwrap(space, posterior.optima, point) - point))
    ranges = np.append(np.ptp(space.bounds, axis=0), np.ones(len(space.categorical)))
    continuous = np.array([column.size > 1000 for column in space.columns]) & (space.candidates is None)
    # A parameter that makes no difference has its optimum anywhere.
    matters = posterior.stiffness > 0.01 * posterior.stiffness.max(axis=1, keepdims=True)
    same = ((offsets <= _FINEST * ranges * continuous) | ~matters).all(axis=1)
    preferred = posterior.preference(posterior.regret(point[None])[0] * JND / posterior.grain)
    return float((same | (preferred < tolerance)).mean())
