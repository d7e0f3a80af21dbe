"""Finds each draw's best point among those that are allowed, and that are not expected to fail."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from duelsampler.members.base import Draws, Task
from duelsampler.model.failures import Failures
from duelsampler.space.parameters import Array
from duelsampler.space.space import Space, distinct

_RIVALS = 96
_DOUBT_OF_EDGE = 0.7  # the spread of the `risk` at which the draws put the edge of the failures
_STEPS = math.log(0.01), math.log(0.25)  # from a good point to the next that is tried, log-uniform
_STRIDES = math.log(0.04), math.log(0.8)  # of a draw's own climb
_MOST_CLIMBS = 300


class Optima(NamedTuple):
    points: Array  # (S, columns)
    utility: Array  # (S)
    unbounded: Array  # where they would be if nothing failed, as far as that is known


def offspring(space: Space, parents: Array, count: int, rng: np.random.Generator) -> Array:
    """Points near these, with some columns taken from another of them."""
    first, second = rng.choice(parents, (2, count))
    split, reach = len(space.ordered), np.exp(rng.uniform(*_STEPS, (count, 1)))
    moved = np.asarray(np.where(rng.random(first.shape) < 0.25, second, first), float)
    moved[:, :split] += reach * rng.standard_normal((count, split))
    return space.settle(moved)


class Search:
    """For one member's draws. Each has an opinion of its own on where the failures end."""

    def __init__(self, task: Task, space: Space, failures: Failures, leads: list[Array], count: int) -> None:
        """`leads` are other members' optima, and `count` is the number of draws."""
        self._task, self.space, self._failures, self._leads = task, space, failures, leads
        self._rng = np.random.default_rng([task.seed, 2, len(leads)])
        self._max_risk = _DOUBT_OF_EDGE * self._rng.standard_normal(count)

    def _best_of(self, draws: Draws, points: Array) -> tuple[Array, Array]:
        utility = draws.utility(points)
        if self._failures:
            risk = self._failures.risk(points)[:, None]
            utility = np.where((risk < self._max_risk) | (risk == risk.min()), utility, -np.inf)
        return points[utility.argmax(axis=0)], utility.max(axis=0)

    def from_peaks(self, draws: Draws, peaks: Array) -> Optima:
        """For draws that know their highest point, allowed or not."""
        failures, unbounded = self._failures, self.space.settle(peaks, draws.stiffness(self.space))
        points = failures.back_off(unbounded, self._max_risk, self._rng)
        own = np.where(failures.risk(points) < self._max_risk, draws.own_utility(points), -np.inf)
        if not failures and np.array_equal(points, peaks):
            return Optima(points, own, unbounded)
        # The nearest allowed point need not be the best allowed one, so try those of other draws too.
        rivals = self._rng.permutation(points)
        rivals = rivals[distinct(rivals)[:_RIVALS]]
        best, utility = self._best_of(
            draws, np.vstack([rivals, failures.safe_points[-_RIVALS:]]) if failures else rivals
        )
        return Optima(np.where((utility > own)[:, None], best, points), np.maximum(own, utility), unbounded)

    def from_scratch(self, draws: Draws) -> Optima:
        space = self.space
        every = space.candidate_points if self._task.effort.thorough and space.candidates else space.every
        points, utility = self._best_of(draws, self._pool(draws) if every is None else every)
        if every is None:
            points, utility = self._climbed(draws, points, utility)
        return Optima(points, utility, points)

    def _pool(self, draws: Draws) -> Array:
        """What won or was hinted at, the leads and random points, and then their neighbours."""
        space, task, rng, size = self.space, self._task, self._rng, self._task.effort.draws // 6
        known = np.vstack([rng.permutation(task.observations.better)[:size], *(hint.peak for hint in task.hints)])
        leads = (rng.permutation(points)[:size] for points in self._leads)
        spread = space.sample(rng, size + min(len(task.observations) // 8, 2 * size))
        pool = self._failures.back_off(np.vstack([known[space.allows(known)], *leads, spread]), 1.0, rng)
        pool = np.vstack([pool, offspring(space, pool[draws.thinned(128).utility(pool).argmax(axis=0)], 2 * size, rng)])
        return np.asarray(pool[distinct(pool)])

    def _climbed(self, draws: Draws, points: Array, utility: Array) -> tuple[Array, Array]:
        """Each draw searches from its own best point, a column at a time. A shared pool falls far short of its top."""
        space, rng, columns = self.space, self._rng, len(self.space.names)
        for column in np.resize(np.arange(columns), min(self._task.effort.coordinate_sweeps * columns, _MOST_CLIMBS)):
            moved, anywhere = points.copy(), rng.random(len(points))
            if column < len(space.ordered):
                step = np.exp(rng.uniform(*_STRIDES, len(points))) * rng.standard_normal(len(points))
                moved[:, column] = np.where(np.isnan(moved[:, column]), anywhere, moved[:, column] + step)
            else:
                moved[:, column] = np.floor(anywhere * space.columns[column].size)
            own = draws.own_utility(moved := space.settle(moved))
            better = (own > utility) & (self._failures.risk(moved) < self._max_risk)
            points, utility = np.where(better[:, None], moved, points), np.where(better, own, utility)
        return points, utility
