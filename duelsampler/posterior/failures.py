"""Where settings fail, learned from those that judges marked and those that they did not."""

from __future__ import annotations

import numpy as np

from duelsampler.space.parameters import Array
from duelsampler.space.space import Space, among, distinct

_MOST_POINTS = 400


class Failures:
    """A Gaussian process on labels of 1 (failed) and -1.

    A linear term finds a wall. An exponential kernel, which has no scale of its own, puts the edge
    midway between a failed setting and an acceptable one however close they are.
    """

    def __init__(self, space: Space, failed: Array, acceptable: Array) -> None:
        self._space, self.failed = space, failed
        failed = failed[distinct(failed)][-_MOST_POINTS // 2 :]
        self.acceptable = acceptable[distinct(acceptable)][len(failed) - _MOST_POINTS :]
        known = space.embed(np.vstack([failed, self.acceptable]))
        labels = np.repeat([1.0, -1.0], [len(failed), len(self.acceptable)])
        self._centre = known.mean(axis=0)
        # Parameters in which the failed settings stand out count for more.
        variance = known.var(axis=0) + 1e-3
        shift = (known[: len(failed)].mean(axis=0) - self._centre) ** 2 / variance
        self._scale = np.sqrt(0.1 + shift / (shift.max() + 1e-12))
        self._known = (known - self._centre) * self._scale
        self._inverse = np.linalg.inv(self._kernel(self._known) + 1e-4 * np.eye(len(known)))
        self._weights = self._inverse @ (labels + 1)

    def _kernel(self, points: Array) -> Array:
        inner = points @ self._known.T
        squared = (points**2).sum(axis=1)[:, None] + (self._known**2).sum(axis=1) - 2 * inner
        return np.asarray(2 * inner + np.exp(-np.sqrt(np.maximum(squared, 0)) / 0.5))

    def danger(self, points: Array) -> Array:
        """In standard deviations: 0 is an even chance of failing, and -2 about one in forty."""
        scaled = (self._space.embed(points) - self._centre) * self._scale
        cross = self._kernel(scaled)
        variance = 2 * (scaled**2).sum(axis=1) + 1 - ((cross @ self._inverse) * cross).sum(axis=1)
        # However narrow the gap, the edge may lie anywhere in it, which is a variance of a third.
        danger = (cross @ self._weights - 1) / np.sqrt(np.maximum(variance, 1 / 3))
        return np.where(among(points, self.failed), np.inf, danger)
