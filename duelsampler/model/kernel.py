"""The Gaussian process's prior: a Matérn 3/2 kernel, times how much two judges and contexts share."""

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
        self._rows, self._columns = rows, columns
        self._distances = np.sqrt(squared_distances(chart(space, rows.points), chart(space, columns.points)))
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
            points, rows, columns = matern(self._distances, length), self._rows.ends, self._columns.ends
            halves = points[rows[:, 0]] - points[rows[:, 1]]
            self._spatial[length] = halves[:, columns[:, 0]] - halves[:, columns[:, 1]]
        return self._spatial[length]

    def of(self, kernel: Kernel) -> Array:
        sharing = kernel.judge, kernel.context
        if sharing not in self._shared:
            self._shared[sharing] = kernel._replace(amplitude=1).shared(self._same_judge, self._same_context)
        return np.asarray(self.spatial(kernel.length) * (kernel.amplitude**2 * self._shared[sharing]) + self._side)


def variances(space: Space, pairs: Pairs, kernel: Kernel) -> Array:
    """The prior variance of each pair's margin."""
    distances = np.linalg.norm(chart(space, pairs.better) - chart(space, pairs.worse), axis=1)
    return 2 * kernel.amplitude**2 * (1 - matern(distances, kernel.length)) + (priors.SIDE_BIAS * pairs.side) ** 2
