"""Where trials crash. Some crashes are chance, so a region is avoided only as far as it explains them better.

A region is where `x @ linear - x**2 @ quadratic`, on the chart, is above a threshold: a half-space, or the inside or
outside of an ellipsoid. The crash rates inside and outside have Beta priors, so each threshold has an exact likelihood.
An *outage*, such as a bug that was then fixed, is weighed like a region, but holds only the trials of one stretch.
"""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

import numpy as np

from duelsampler.model.geometry import chart, charted_columns
from duelsampler.space.parameters import Array
from duelsampler.space.space import Space, point_keys

_INSIDE, _OUTSIDE = (4.0, 0.4), (0.3, 2.0)  # Beta priors of the crash rate
_SHAPES = (
    0.08,
    0.05,
    0.03,
)  # prior chances of a wall in one parameter, an oblique wall and an ellipsoid. The rest: none.
_OUTAGE = 0.1  # the prior odds of one from the start, and of one at any later time
_OBLIQUE, _ELLIPSOIDS, _DRAWS = 512, 256, 256
_MOST_REGIONS, _MOST_TRIALS = 4, 600
_RECURS, _EACH_REPEAT = 0.5, 5.0  # the odds that a setting which crashed once always will, and their growth


class _Regions(NamedTuple):
    linear: Array  # (axes, regions)
    quadratic: Array
    threshold: Array
    excess: Array  # the share of trials inside that crash because they are there

    def levels(self, charted: Array) -> Array:
        """(N, regions). A parameter that a trial never got to, or that was inactive, is no cause."""
        known, used = np.nan_to_num(charted), (self.linear != 0) | (self.quadratic != 0)
        levels = known @ self.linear - known**2 @ self.quadratic
        return np.where(np.isnan(charted).astype(float) @ used, -np.inf, levels) if np.isnan(charted).any() else levels

    def hold(self, charted: Array) -> Array:
        return np.asarray(self.levels(charted) > self.threshold)


def _charted(space: Space, points: Array) -> Array:
    return np.where(np.isnan(points)[:, charted_columns(space)], np.nan, chart(space, points))


def _shapes(space: Space, trials: Array, crashed: Array, rng: np.random.Generator) -> tuple[_Regions, Array]:
    """The regions to weigh, without thresholds, and their prior chances."""
    columns, size = charted_columns(space), len(space.names)

    def few_axes(count: int) -> Array:
        places = rng.permuted(np.tile(np.arange(size)[:, None], count), axis=0)
        return np.asarray(places < rng.choice([1, 2, 2, 3, size], count))[columns]

    tried = np.flatnonzero(np.nan_to_num(trials).any(axis=0) | (columns < len(space.ordered)))
    walls = np.kron([1.0, -1.0], np.arange(len(columns))[:, None] == tried)
    oblique = few_axes(_OBLIQUE) * rng.standard_normal((len(columns), _OBLIQUE))
    radii = few_axes(_ELLIPSOIDS) * rng.exponential(size=(len(columns), _ELLIPSOIDS)) * rng.choice([-1, 1], _ELLIPSOIDS)
    centres = np.where(radii > 0, np.nan_to_num(rng.choice(trials[crashed], _ELLIPSOIDS)).T, rng.random(radii.shape))
    linear = np.hstack([walls, oblique, 2 * radii * centres])
    quadratic = np.hstack([0 * walls, 0 * oblique, radii])
    counts = [walls.shape[1], _OBLIQUE, _ELLIPSOIDS]
    return _Regions(linear, quadratic, np.zeros(0), np.zeros(0)), np.repeat(np.divide(_SHAPES, counts), counts)


def _outages(crashed: Array) -> tuple[Array, Array]:
    """(N, outages): each run of crashes that has ended. And their prior odds."""
    changes = np.flatnonzero(np.diff(crashed, prepend=False))
    starts, stops = changes[: len(changes) // 2 * 2].reshape(-1, 2).T
    starts, stops, order = starts[stops - starts > 1], stops[stops - starts > 1], np.arange(len(crashed))[:, None]
    return (starts <= order) & (order < stops), _OUTAGE / np.where(starts, len(crashed), 1) / (stops - starts)


def _log_likelihood(prior: tuple[float, float], crashes: Array, trials: Array) -> Array:
    def rising(start: float, steps: Array) -> Array:
        return np.append(0, np.log(start + np.arange(trials.max())).cumsum())[steps]

    return np.asarray(rising(prior[0], crashes) + rising(prior[1], trials - crashes) - rising(sum(prior), trials))


def _one_region(shapes: _Regions, priors: Array, levels: Array, crashed: Array, span: Array) -> tuple[_Regions, Array]:
    """Draws of one region, and the trials in the likeliest, or none if chance is likelier than any region.

    `levels` has a row for each trial, and `span` each shape's lowest and highest level in the space.
    """
    rng, order = np.random.default_rng(0), np.argsort(-levels, axis=0, kind="stable")
    edges = np.vstack([span[1], np.clip(np.take_along_axis(levels, order, 0), *span), span[0]])
    # Row i is about the thresholds that have the i highest trials inside.
    inside, crashes = np.arange(len(levels) + 1)[:, None], np.vstack([0 * order[0], crashed[order].cumsum(axis=0)])
    parts = (_INSIDE, crashes, inside), (_OUTSIDE, crashes[-1] - crashes, len(levels) - inside)
    rate_in, rate_out = ((a + own) / (a + b + trials) for (a, b), own, trials in parts)
    log_likelihood = _log_likelihood(*parts[0]) + _log_likelihood(*parts[1])
    log_likelihood[1:][rate_in[1:] <= rate_out[1:]] = -np.inf  # Else the safe part could pass for the region.
    likelihood = np.exp(log_likelihood - log_likelihood.max())
    weights = likelihood * priors * -np.diff(edges, axis=0) / np.maximum(span[1] - span[0], 1e-12)
    by_chance = (1 - sum(_SHAPES)) * likelihood[0, 0] + weights[0].sum()
    weights[0] = 0
    cumulative = weights.cumsum()
    picks = np.searchsorted(cumulative, (np.arange(_DRAWS) + 0.5) / _DRAWS * (cumulative[-1] + by_chance))
    rows, which = np.unravel_index(picks[picks < weights.size], weights.shape)
    threshold = edges[rows, which] + rng.random(len(rows)) * (edges[rows + 1, which] - edges[rows, which])
    excess = ((rate_in - rate_out) / (1 - rate_out))[rows, which]
    row, shape = np.unravel_index(weights.argmax(), weights.shape)
    held = np.isin(np.arange(len(levels)), order[: row * (cumulative[-1] > by_chance), shape])
    return _Regions(shapes.linear[:, which], shapes.quadratic[:, which], threshold, excess), held


class Crashes:
    def __init__(self, space: Space, points: Array, crashed: Array) -> None:
        """The trials' points, oldest first, and which of them crashed."""
        self._space, self.survived = space, points[~crashed][-_MOST_TRIALS:]
        spared = set(point_keys(points[~crashed]))
        self._repeats = Counter(key for key in point_keys(points[crashed]) if key not in spared)
        points, crashed = points[-_MOST_TRIALS:], crashed[-_MOST_TRIALS:]
        # In a list, one choice says nothing of another.
        self._regions = [] if space.is_list or not crashed.any() else self._fit(_charted(space, points), crashed)

    def _fit(self, trials: Array, crashed: Array) -> list[_Regions]:
        """One region after another, each from the trials that those before it leave. Then each without the others'."""
        space, rng = self._space, np.random.default_rng(0)
        (shapes, priors), (outages, odds) = _shapes(space, trials, crashed, rng), _outages(crashed)
        anywhere = shapes.levels(np.vstack([chart(space, space.sample(rng, 256)), np.nan_to_num(trials, nan=0.5)]))
        span = np.hstack([[anywhere.min(axis=0), anywhere.max(axis=0)], np.outer([0, 1], np.ones(len(odds)))])
        levels, priors = np.hstack([shapes.levels(trials), outages]), np.append(priors, odds)
        nowhere = (0, 0), (0, len(odds))  # No point lies in an outage.
        shapes = shapes._replace(linear=np.pad(shapes.linear, nowhere), quadratic=np.pad(shapes.quadratic, nowhere))

        def without(others: list[Array]) -> tuple[_Regions, Array]:
            left, held = ~np.any([np.zeros(len(trials), bool), *others], axis=0), np.zeros(len(trials), bool)
            regions, held[left] = _one_region(shapes, priors, levels[left], crashed[left], span)
            return regions, held

        explained: list[Array] = []
        faint: list[_Regions] = []
        while len(explained) < _MOST_REGIONS and (crashed & ~np.any([0 * crashed, *explained], axis=0)).any():
            regions, held = without(explained)
            if not held.any():
                faint = [regions]
                break
            explained.append(held)
        return faint + [without(explained[:i] + explained[i + 1 :])[0] for i in range(len(explained))]

    def chance(self, points: Array) -> Array:
        """That a trial crashes because of its setting."""
        repeats = np.minimum([self._repeats[key] for key in point_keys(points)], 20)
        spared = 1 / (1 + _RECURS * _EACH_REPEAT ** (repeats - 1.0) * (repeats > 0))
        charted = _charted(self._space, points) if self._regions else points
        for regions in self._regions:
            spared = spared * (1 - regions.hold(charted) @ regions.excess / _DRAWS)
        return np.asarray(1 - spared)
