"""The points that a strategy picks among."""

from __future__ import annotations

import numpy as np

from duelsampler.acquisition.brief import Brief
from duelsampler.acquisition.situation import TooFewSettings
from duelsampler.model.geometry import unwrap
from duelsampler.model.ops import ndtr
from duelsampler.posterior.posterior import Posterior
from duelsampler.space.parameters import Array
from duelsampler.space.space import Space, among, distinct

_FEW_SETTINGS = 100  # So few that each is a candidate.
_MOST = 128
_ACROSS = 0.5, 1.2  # how far, against the earlier point's own distance


def usable(posterior: Posterior, brief: Brief, points: Array, rng: np.random.Generator) -> Array:
    """The points that may be new options, in order. Where too few are, standards drop step by step."""
    needed = brief.new + (len(brief.earlier) > 0)
    points = posterior.failures.back_off(points, brief.daring, rng)
    for extra in (0, 64, 2048):
        if extra:
            points = np.vstack([points, posterior.space.sample(rng, extra)])
        points = points[distinct(points)]
        points = points[~among(points, brief.fixed)]
        danger, stale = posterior.failures.danger(points), among(points, brief.avoid)
        good = (danger < brief.daring) & ~stale
        if good.sum() >= needed:
            return points[good][:_MOST]
    if len(points) < brief.new:
        raise TooFewSettings(
            f"The space has only {len(points) + len(brief.fixed)} different settings that may be shown, "
            f"too few for a duel of {needed + len(brief.fixed)} options."
        )
    rank = np.lexsort((np.maximum(danger, brief.daring), stale, np.isposinf(danger)))
    return points[rank[: max(needed, min((danger < brief.daring).sum(), 64))]]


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


def pool(posterior: Posterior, home: Array, rng: np.random.Generator) -> Array:
    """Points worth showing: optima, and the same pushed further out, where the slope is easier to feel."""
    space, split = posterior.space, len(posterior.space.ordered)
    if not split:
        return np.vstack([home, drawn_optima(posterior, 96, rng), space.sample(rng, 8)])
    if space.size <= _FEW_SETTINGS:
        return np.vstack([home, space.sample(rng, 12 * int(space.size))])
    centre = np.where(np.isnan(home), posterior.centre(), home)
    draws = drawn_optima(posterior, 32, rng)
    stretch = np.exp(rng.uniform(np.log(0.7), np.log(2.2), (len(draws), 1)))
    # In many dimensions, an answer says more if the options differ in only a few.
    varied = rng.random(draws.shape) < rng.uniform(0, 1.2, (len(draws), 1))
    varied[np.arange(len(draws)), rng.integers(draws.shape[1], size=len(draws))] = True
    pushed = np.where(varied, unwrap(space, draws, centre), centre)
    mirrored = np.tile(centre, (len(draws), 1))
    offsets = stretch * (pushed - centre)[:, :split]
    pushed[:, :split], mirrored[:, :split] = centre[:split] + offsets, centre[:split] - offsets
    # A bound that is within reach is worth trying exactly.
    for points in (pushed[::2, :split], mirrored[::2, :split]):
        for bound in space.bounds:
            np.copyto(points, bound, where=np.abs(points - bound) < np.minimum(np.abs(offsets[::2]) / 2, 0.05))
    # Two workers that ask at once must not both get the favourite itself.
    nearly_home = posterior.centre(rng.uniform(0.9, 1.1, len(posterior))) - posterior.centre()
    nearly_home[split:] = 0
    near = space.settle(np.vstack([centre + nearly_home, pushed, mirrored]))
    return np.vstack([near, draws[:16], neighbours(space, np.tile(near[0], (8, 1)), rng), space.sample(rng, 6)])


def opposites(posterior: Posterior, home: Array, earlier: Array, rng: np.random.Generator) -> Array:
    """Across the favourite from each earlier point. A duel between the two says on which side the peak lies."""
    space, split = posterior.space, len(posterior.space.ordered)
    across = np.tile(np.where(np.isnan(home), posterior.centre(), home), (len(earlier), 1))
    offsets = np.nan_to_num(unwrap(space, earlier, home) - home)[:, :split]
    across[:, :split] -= offsets * rng.uniform(*_ACROSS, (len(earlier), 1))
    return space.settle(across)


def _listed(posterior: Posterior, rng: np.random.Generator) -> tuple[Array, Array]:
    """The settings that have not failed, or a sample of them, in random order. And their utilities, less the mean."""
    space = posterior.space
    points = space.sample(rng, 2 * _MOST) if space.every is None else rng.permutation(space.every)
    points = points[(danger := posterior.failures.danger(points)) <= max(danger.min(), 0)]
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
