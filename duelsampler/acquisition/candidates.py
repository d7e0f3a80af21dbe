"""The points that a strategy picks among."""

from __future__ import annotations

import math

import numpy as np

from duelsampler.acquisition.duel_request import TooFewSettings
from duelsampler.acquisition.encoded_request import EncodedRequest
from duelsampler.model.geometry import unwrap
from duelsampler.model.ops import ndtr
from duelsampler.posterior.estimate import towards_optima
from duelsampler.posterior.posterior import Posterior
from duelsampler.space.parameters import Array
from duelsampler.space.space import Space, among, distinct

_FEW_SETTINGS = 100  # So few that each is a candidate.
_FEW_VALUES = 16
_MOST = 128
_PAIRS, _RIVALS, _NEAR = 64, 32, 48  # about the favourite, draws of the optimum, and on a grid points in between
_STRIDES = math.log(0.35), math.log(2.8)  # log-uniform, against the way from one draw's optimum to another's
_LEAST_STRIDE = 0.003  # In a column on which all draws agree, only a look to the side can show them wrong.
_OPPOSITE = 0.5, 1.2  # how far past the favourite a new point lies, against the reused one's distance


def is_coarse(space: Space) -> bool:
    """Whether every parameter has only a few values."""
    return all(column.size <= _FEW_VALUES for column in space.columns)


def usable(posterior: Posterior, request: EncodedRequest, points: Array, rng: np.random.Generator) -> Array:
    """The points that may be new options, in order. Where too few are, standards drop step by step."""
    needed = request.new + (len(request.earlier) > 0)
    points = posterior.failures.back_off(points, request.max_risk, rng)
    for extra in (0, 64, 2048):
        if extra:
            points = np.vstack([points, posterior.space.sample(rng, extra)])
        points = points[distinct(points)]
        points = points[~among(points, np.vstack([request.fixed, request.barred]))]
        risk, stale = posterior.failures.risk(points), among(points, request.avoid)
        good = (risk < request.max_risk) & ~stale
        if good.sum() >= needed:
            return points[good][: 2 * _MOST]
    if len(points) < request.new:
        raise TooFewSettings(
            f"The space has only {len(points) + len(request.fixed)} different settings that may be shown, "
            f"too few for a duel of {needed + len(request.fixed)} options."
        )
    rank = np.lexsort((np.maximum(risk, request.max_risk), stale, np.isposinf(risk)))
    return points[rank[: max(needed, min((risk < request.max_risk).sum(), 64))]]


def drawn_optima(posterior: Posterior, count: int, rng: np.random.Generator) -> Array:
    """Draws of the optimum, each nudged a hair towards another, so that two workers never get the same."""
    space = posterior.space
    draws, others = posterior.optima[rng.integers(len(posterior.optima), size=(2, count))]
    nudge = 0.01 * rng.random((count, 1)) * np.nan_to_num(unwrap(space, others, draws) - draws)
    continuous = [column.size == np.inf for column in space.columns]
    if space.candidates is not None or not any(continuous):
        return np.asarray(draws)
    return space.settle(draws + nudge * continuous * (draws > 0) * (draws < 1))


def neighbours(space: Space, points: Array, rng: np.random.Generator) -> Array:
    """Each point with one column changed: nudged by a step or more, or set to a random choice."""
    rows, columns = np.arange(len(points)), rng.integers(points.shape[1], size=len(points))
    sizes = np.array([column.size for column in space.columns], float)[columns]
    step = np.maximum(1 / (sizes - 1), 0.1 * rng.exponential(size=len(points)))
    nudged = points[rows, columns] + rng.choice([-1, 1], len(points)) * step
    changed = points.copy()
    changed[rows, columns] = np.where(columns < len(space.ordered), nudged, np.floor(rng.random(len(points)) * sizes))
    return space.settle(changed)


def _strides(posterior: Posterior, home: Array, count: int, rng: np.random.Generator) -> Array:
    """(count, ordered columns): from one draw's optimum to another's, made longer or shorter."""
    space = posterior.space
    first, second = (unwrap(space, rng.choice(posterior.optima, count), home) for _ in range(2))
    offsets = np.nan_to_num(first - second)[:, : len(space.ordered)]
    offsets += _LEAST_STRIDE * rng.standard_normal(offsets.shape)
    return np.asarray(offsets * np.exp(rng.uniform(*_STRIDES, (count, 1))))


def _moved(posterior: Posterior, home: Array, offsets: Array, rng: np.random.Generator) -> Array:
    """From home, with the choices of a draw's optimum in some of the categorical columns."""
    points = np.tile(home, (len(offsets), 1))
    optima, split = rng.choice(posterior.optima, len(offsets)), offsets.shape[1]
    swapped = (rng.random(points.shape) < rng.random((len(points), 1))) & ~np.isnan(optima)
    points[:, split:] = np.where(swapped, optima, points)[:, split:]
    points[:, :split] += offsets
    return posterior.space.settle(points)


def pool(posterior: Posterior, home: Array, earlier: Array, rng: np.random.Generator) -> tuple[Array, Array | None]:
    """Points worth showing, and the pairs of them to choose among, unless any will do.

    Two options on opposite sides of the favourite tell on which side the peak lies, whatever its shape.
    """
    space, split = posterior.space, len(posterior.space.ordered)
    if not split:
        return np.vstack([home, drawn_optima(posterior, _PAIRS + _RIVALS, rng), space.sample(rng, 8)]), None
    if space.size <= _FEW_SETTINGS:
        return np.vstack([home, space.sample(rng, 12 * int(space.size))]), None
    home, optima = np.where(np.isnan(home), posterior.centre, home), drawn_optima(posterior, _RIVALS, rng)
    strides = _strides(posterior, home, _PAIRS, rng)
    if len(earlier):
        away = np.nan_to_num(unwrap(space, rng.choice(earlier, _PAIRS), home) - home)[:, :split]
        offsets = np.vstack([strides / 2 - away * rng.uniform(*_OPPOSITE, (_PAIRS, 1)), strides])
        near = towards_optima(posterior, home, _NEAR, rng) if is_coarse(space) else optima[:0]
        return np.vstack([_moved(posterior, home, offsets, rng), optima, near]), None
    # The last is the favourite, but for a hair: two workers that ask at once must not get the same setting.
    around = _moved(posterior, home, np.vstack([strides, -strides, strides[:1] / 1000]), rng)
    sides, rivals = np.arange(2 * _PAIRS).reshape(2, -1).T, len(around) + np.arange(_RIVALS)
    against_home = np.column_stack([np.full(_RIVALS, len(around) - 1), rivals])
    return np.vstack([around, optima]), np.vstack([sides, against_home, rivals.reshape(-1, 2)])


def _listed(posterior: Posterior, rng: np.random.Generator) -> tuple[Array, Array]:
    """The settings that have not failed, or a sample of them, in random order. And their utilities, less the mean."""
    space = posterior.space
    points = space.sample(rng, 2 * _MOST) if space.every is None else rng.permutation(space.every)
    points = points[(risk := posterior.failures.risk(points)) <= max(risk.min(), 0)]
    utility = posterior.utility(points)
    return points, utility - utility.mean(axis=0)


def contenders(posterior: Posterior, rng: np.random.Generator) -> tuple[Array, Array]:
    """The choices that are likeliest to be the best, and how likely. Counting the draws' optima is too coarse."""
    points, utility = _listed(posterior, rng)
    bars = np.quantile(utility.max(axis=0), [0.1, 0.5, 0.9])
    chances = ndtr((utility.mean(axis=1)[:, None] - bars) / (utility.std(axis=1)[:, None] + 1e-6)).mean(axis=1) + 1e-12
    likeliest = np.argsort(-chances, kind="stable")[:_MOST]
    return points[likeliest], chances[likeliest]


def least_known(posterior: Posterior, rng: np.random.Generator) -> Array:
    """The settings whose scores are most in doubt, and as many others to meet them."""
    points, utility = _listed(posterior, rng)
    widest = np.argsort(-utility.std(axis=1), kind="stable")[: _MOST // 2]
    return np.vstack([points[widest], np.delete(points, widest, axis=0)[: _MOST // 2]])
