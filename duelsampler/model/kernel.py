"""The Gaussian process's prior: Matérn 3/2 kernels, times how much two judges and contexts share.

The utility is a function of all the parameters together, plus one of each parameter alone.
"""

from __future__ import annotations

import functools
import itertools
import math
from typing import NamedTuple

import numpy as np

from duelsampler.model import priors
from duelsampler.model.geometry import chart, squared_distances
from duelsampler.model.pairs import Pairs
from duelsampler.model.team import Team
from duelsampler.space.parameters import Array
from duelsampler.space.space import Space

_HARMONICS = np.arange(1, 9)
_PERIOD = 2.5  # of a parameter's own function, in ranges: long enough that the two ends are unrelated
_NUGGET = 1e-3  # Far below the judge's noise of 1. It keeps repeated pairs from making a matrix singular.


class Kernel(NamedTuple):
    length: float
    amplitude: float
    # The variance of a judge's own part and of a context's, against 1 for the part that all share.
    judge: float = 0.0
    context: float = 0.0

    def shared(self, judge: Array | float, context: Array | float) -> Array:
        """The covariance of two utilities at one point, given how far their judges and contexts are the same."""
        cell = 0.3 * math.sqrt(self.judge * self.context)
        parts = 1 + self.judge * judge + self.context * context + cell * judge * context
        return np.asarray(self.amplitude**2 * parts / (1 + self.judge + self.context + cell))


def shapes(space: Space) -> dict[Kernel, float]:
    """Each length and amplitude, with its log prior. Lengths grow as the space's diagonal does."""

    def log_density(prior: priors.LogNormal, value: float) -> float:
        return -0.5 * (math.log(value / prior.median) / prior.spread) ** 2

    stretch = math.sqrt(max(len(space.names) / 4, 1))
    return {
        Kernel(length * stretch, amplitude): log_density(priors.LENGTH, length)
        + log_density(priors.AMPLITUDE, amplitude)
        for length, amplitude in itertools.product(priors.LENGTHS, priors.AMPLITUDES)
    }


def sharings(team: Team) -> list[tuple[float, float]]:
    """Each way to share that the team has use for. All are equally likely."""
    judge, context = (priors.OWN_VARIANCES if len(names) > 1 else (0.0,) for names in (team.judges, team.contexts))
    return list(itertools.product(judge, context))


def matern(distances: Array, length: float) -> Array:
    scaled = distances * (math.sqrt(3) / length)
    return np.asarray((1 + scaled) * np.exp(-scaled))


def together(distances: Array, length: float) -> Array:
    """The covariance of the part that depends on all the parameters at once."""
    return (1 - priors.ADDITIVE_SHARE) * matern(distances, length)


def _periods(space: Space) -> Array:
    return np.where(space.circular, 1, _PERIOD)[:, None]


def separate_features(space: Space, points: Array) -> Array:
    """(N, F): waves along each ordered parameter, and a flag for each choice."""
    split = len(space.ordered)
    angles = np.nan_to_num(points[:, :split, None], nan=0.5) * (2 * np.pi * _HARMONICS / _periods(space))
    angles = angles.reshape(len(points), split * len(_HARMONICS)).astype(np.float32)
    flags = (points[:, [split + i]] == np.arange(count) for i, count in enumerate(space.choice_counts))
    return np.hstack([np.cos(angles), np.sin(angles), *flags])


def separate_scales(space: Space, length: float) -> Array:
    """(F): the standard deviation of each feature's weight. For the waves, that is the kernel's spectrum."""
    count, periods = len(space.names), _periods(space)
    rate = math.sqrt(3 * count) / length
    waves = (8 * rate**3 / periods / (rate**2 + (2 * np.pi * _HARMONICS / periods) ** 2) ** 2).ravel()
    flags = np.full(sum(space.choice_counts), 1 - matern(np.sqrt(count / 2), length))
    return np.sqrt(np.concatenate([waves, waves, flags]) * priors.ADDITIVE_SHARE / count)


def _separate_margins(space: Space, pairs: Pairs) -> Array:
    features = separate_features(space, pairs.points).astype(float)
    return np.asarray(features[pairs.ends[:, 0]] - features[pairs.ends[:, 1]])


@functools.lru_cache(maxsize=8)
def frequencies(dims: int) -> Array:
    """(dims, F): a sample of the kernel's spectrum at length 1, which is Student's t with 3 degrees of freedom."""
    from scipy.special import chdtri

    count = 64 if dims <= 32 else 192
    radii = np.sqrt(3 / chdtri(3, (np.arange(count) + 0.5) / count))
    return np.asarray(np.random.default_rng(0).standard_normal((dims, count)) * radii, np.float32)


class Covariance:
    """Between the margins of two sets of pairs. What several kernels have in common is worked out once."""

    def __init__(self, space: Space, rows: Pairs, columns: Pairs) -> None:
        self._space, self._rows, self._columns = space, rows, columns
        self._separate = _separate_margins(space, rows), _separate_margins(space, columns)
        charted = chart(space, rows.points)
        self._distances = np.sqrt(squared_distances(charted, chart(space, columns.points)))
        self._apart = np.linalg.norm(charted[rows.ends[:, 0]] - charted[rows.ends[:, 1]], axis=1)
        alone = rows.team.alone
        self._same_judge = 1.0 if alone else rows.judge[:, None] == columns.judge
        self._same_context = 1.0 if alone else rows.context[:, None] == columns.context
        self._side = priors.SIDE_BIAS**2 * np.outer(rows.side, columns.side) * self._same_judge
        if rows is columns:
            self._side = self._side + _NUGGET * np.eye(len(rows))
        self._spatial: dict[float, Array] = {}
        self._shared: dict[tuple[float, float], Array] = {}

    def spatial(self, length: float) -> Array:
        if length not in self._spatial:
            points, rows, columns = together(self._distances, length), self._rows.ends, self._columns.ends
            halves = points[rows[:, 0]] - points[rows[:, 1]]
            separate = (self._separate[0] * separate_scales(self._space, length) ** 2) @ self._separate[1].T
            self._spatial[length] = halves[:, columns[:, 0]] - halves[:, columns[:, 1]] + separate
        return self._spatial[length]

    def of(self, kernel: Kernel) -> Array:
        sharing = kernel.judge, kernel.context
        if sharing not in self._shared:
            self._shared[sharing] = kernel._replace(amplitude=1).shared(self._same_judge, self._same_context)
        return np.asarray(self.spatial(kernel.length) * (kernel.amplitude**2 * self._shared[sharing]) + self._side)

    def variances(self, kernel: Kernel) -> Array:
        """The prior variance of each row's margin."""
        spatial = 2 * (together(np.zeros(1), kernel.length) - together(self._apart, kernel.length))
        spatial = spatial + self._separate[0] ** 2 @ separate_scales(self._space, kernel.length) ** 2
        return np.asarray(kernel.amplitude**2 * spatial + (priors.SIDE_BIAS * self._rows.side) ** 2)
