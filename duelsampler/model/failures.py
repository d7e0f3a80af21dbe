"""Where settings fail, learned from those that are ruled out and those that are not."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from duelsampler.caching import altered
from duelsampler.model.crashes import Crashes
from duelsampler.model.geometry import chart, squared_distances, unwrap
from duelsampler.space.parameters import Array
from duelsampler.space.space import Setting, Space, among, distinct

_MOST_POINTS = 400
_CRASH_SCALE = 1.5  # A crash costs only a trial, so more of a chance is taken than with a judge.


class Failures:
    """A Gaussian process on labels of 1 (failed) and -1. It is false until something has failed or crashed.

    A linear term finds a wall. An exponential kernel, which has no scale of its own, puts the edge
    midway between a failed setting and an acceptable one however close they are.
    """

    def __init__(
        self,
        space: Space,
        failed_settings: Sequence[Setting] = (),
        tried: Iterable[Setting] = (),
        crashes: Crashes | None = None,
    ) -> None:
        self._space, self.failed, self._crashes = space, space.encode(failed_settings), crashes
        if not len(self.failed):
            self.acceptable = self.failed if crashes is None else crashes.survived
            return
        tried_points = space.encode(list(tried))
        failed, acceptable = self.failed[distinct(self.failed)], tried_points[~among(tried_points, self.failed)]
        failed = failed[-_MOST_POINTS // 2 :]
        self.acceptable = acceptable[distinct(acceptable)][len(failed) - _MOST_POINTS :]
        if space.is_list:  # One choice says nothing of another.
            return
        known = chart(space, np.vstack([failed, self.acceptable]))
        labels = np.repeat([1.0, -1.0], [len(failed), len(self.acceptable)])
        self._centre = known.mean(axis=0)
        # Parameters in which the failed settings stand out count for more.
        variance = known.var(axis=0) + 1e-3
        shift = (known[: len(failed)].mean(axis=0) - self._centre) ** 2 / variance
        self._scale = np.sqrt(0.1 + shift / (shift.max() + 1e-12))
        self._known = (known - self._centre) * self._scale
        self._inverse = np.linalg.inv(self._kernel(self._known) + 1e-4 * np.eye(len(known)))
        self._weights = self._inverse @ (labels + 1)

    def __bool__(self) -> bool:
        return len(self.failed) > 0 or self._crashes is not None

    def within(self, space: Space) -> Failures:
        """For a part of the same space."""
        return altered(self, _space=space)

    def _kernel(self, points: Array) -> Array:
        return np.asarray(2 * points @ self._known.T + np.exp(-np.sqrt(squared_distances(points, self._known)) / 0.5))

    def risk(self, points: Array) -> Array:
        """In standard deviations: 0 is an even chance of failing, and -2 about one in forty."""
        from scipy.special import ndtri

        risk = self._risk_of_marks(points)
        return risk if self._crashes is None else np.maximum(risk, _CRASH_SCALE * ndtri(self._crashes.chance(points)))

    def _risk_of_marks(self, points: Array) -> Array:
        if not len(self.failed):
            return np.full(len(points), -np.inf)
        if self._space.is_list:
            return np.where(among(points, self.failed), np.inf, -np.inf)
        scaled = (chart(self._space, points) - self._centre) * self._scale
        cross = self._kernel(scaled)
        variance = 2 * (scaled**2).sum(axis=1) + 1 - ((cross @ self._inverse) * cross).sum(axis=1)
        # However narrow the gap, the edge may lie anywhere in it, which is a variance of a third.
        risk = (cross @ self._weights - 1) / np.sqrt(np.maximum(variance, 1 / 3))
        return np.where(among(points, self.failed), np.inf, risk)

    @cached_property
    def safe_points(self) -> Array:
        """Points to retreat to from a failure: acceptable ones, or else the least risky."""
        return self._known_safe_points if len(self._known_safe_points) else self._least_risky(np.random.default_rng(0))

    @cached_property
    def _known_safe_points(self) -> Array:
        return self.acceptable[self._space.allows(self.acceptable)]

    def _least_risky(self, rng: np.random.Generator) -> Array:
        points = self._space.sample(rng, 1024)
        points = points[distinct(points)]
        return points[np.argsort(self.risk(points))[:16]]

    def back_off(self, points: Array, limit: Array | float, rng: np.random.Generator) -> Array:
        """Moves each point with more risk than its limit towards a safe one, no further than it must."""
        space, limits = self._space, np.broadcast_to(limit, len(points))
        unsafe = self.risk(points) >= limits
        if not unsafe.any():
            return points
        far, limits = points[unsafe], limits[unsafe]
        # Guesses are drawn afresh, so that two workers don't retreat to the same one.
        safe_points = self._known_safe_points if len(self._known_safe_points) else self._least_risky(rng)
        distance = squared_distances(chart(space, far), chart(space, safe_points))
        near = safe_points[(distance * np.exp(rng.standard_normal(distance.shape))).argmin(axis=1)]
        split = len(space.ordered)
        for _ in range(5):
            middle = np.where(rng.random(far.shape) < 0.5, near, far)
            middle[:, :split] = (near + unwrap(space, far, near))[:, :split] / 2
            middle = space.settle(middle)
            safe = (self.risk(middle) < limits)[:, None]
            near, far = np.where(safe, middle, near), np.where(safe, far, middle)
        moved = points.copy()
        moved[unsafe] = near
        return moved

    def among_safe_points(self, points: Array, stiffness: Array) -> Array:
        """The nearest points in the safe points' convex hull, which are on the right side of any flat wall."""
        from scipy.optimize import nnls

        split = len(self._space.ordered)
        safe_points, scale = np.nan_to_num(self.safe_points[:, :split], nan=0.5), np.sqrt(stiffness[:split])
        system = np.vstack([(safe_points * scale).T, np.full(len(safe_points), 100.0)])  # The shares must sum to one.
        moved = points.copy()
        for row, point in enumerate(np.nan_to_num(points[:, :split], nan=0.5)):
            shares = nnls(system, np.append(point * scale, 100.0), maxiter=30 * len(safe_points))[0]
            moved[row, :split] = shares @ safe_points / shares.sum()
        return self._space.settle(moved)
