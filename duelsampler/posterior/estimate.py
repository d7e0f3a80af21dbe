"""The one point to recommend, and how sure it is."""

from __future__ import annotations

import numpy as np

from duelsampler.model.geometry import unwrap
from duelsampler.model.response import JND
from duelsampler.posterior.posterior import Posterior
from duelsampler.space.parameters import Array
from duelsampler.space.space import Space, distinct

SAFE = -1.0  # the most `risk` that a recommendation may have
_EDGE, _AT_EDGE = -0.5, 0.25  # With this share of the optima at more risk, the best lies against the failures.
_FINEST = 0.005  # Settings closer than this share of every range count as the same, however sharp the judge.


def _loss(posterior: Posterior, points: Array) -> Array:
    """Expected regret on a concave scale, so that a likely hill beats the valley between two."""
    return np.asarray(np.log1p(posterior.regret(points) / posterior.min_effect).mean(axis=1))


def towards_optima(posterior: Posterior, point: Array, count: int, rng: np.random.Generator) -> Array:
    """Copies of the point, each with some columns moved part of the way to a draw's optimum."""
    space, split = posterior.space, len(posterior.space.ordered)
    point = np.where(np.isnan(point), posterior.centre, point)
    optima = unwrap(space, rng.choice(posterior.optima, count), point)
    moved = np.where((rng.random(optima.shape) < rng.random((count, 1))) & ~np.isnan(optima), optima, point)
    moved[:, :split] += rng.random((count, 1)) ** 0.5 * (point - moved)[:, :split]
    return space.settle(moved, np.tile(posterior.stiffness.mean(axis=0), (count, 1)))


def favourite(posterior: Posterior) -> Array:
    """The point with the least expected regret, of the optima's mean, some optima, and the best one's neighbours."""
    rng, count = np.random.default_rng([posterior.seed, 4]), len(posterior) // 16
    centre = posterior.space.settle(posterior.centre[None], posterior.stiffness.mean(axis=0)[None])
    optima = rng.permutation(posterior.optima)[: 4 * count]
    points = np.vstack([centre, optima[distinct(optima)[:count]]])
    for _ in range(posterior.effort.estimate_rounds):
        best = points[_loss(posterior, points).argmin()]
        points = np.vstack([best, towards_optima(posterior, best, count, rng)])
    return np.asarray(points[_loss(posterior, points).argmin()])


def against_failures(posterior: Posterior) -> bool:
    """Whether the peak itself may well fail, which puts the best setting on the edge."""
    failures = posterior.failures
    return bool(failures and (failures.risk(posterior.unbounded_optima) > _EDGE).mean() > _AT_EDGE)


def estimate(posterior: Posterior) -> Array:
    """The favourite, or where settings fail, the best point that is safe. On the edge, only a tried one is."""
    point, failures = favourite(posterior), posterior.failures
    if not failures:
        return point
    untried = point[None]
    if len(failures.failed):
        untried = failures.among_safe_points(untried, posterior.stiffness.mean(axis=0))
    untried = failures.back_off(untried, SAFE, np.random.default_rng([posterior.seed, 4]))
    points = np.vstack([untried[: 0 if against_failures(posterior) else None], failures.safe_points])
    excess = np.clip(failures.risk(points) - SAFE, 0, 1e6)
    return np.asarray(points[np.lexsort((_loss(posterior, points), excess))[0]])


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
    preferred = posterior.preference(posterior.regret(point[None])[0] * JND / posterior.min_effect)
    return float((same | (preferred < tolerance)).mean())
