"""Expectation propagation, for any Gaussian prior over the rows' margins.

Each row is stood in for by a Gaussian *site*. A sweep updates all sites at once, from the *cavity*: what every other
answer says of that row's margin. So the order of the rows plays no part. The prior's *sizes* (amplitudes and lengths,
as logarithms) climb the evidence in the same sweeps. See Rasmussen and Williams (2006), sections 3.6 and 5.5.2.
"""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Generic, NamedTuple, Self, TypeVar

import numpy as np

from duelsampler.model import response
from duelsampler.model.observations import Observations
from duelsampler.model.ops import NUMPY
from duelsampler.model.traits import Traits, log_indifference
from duelsampler.space.parameters import Array

_DAMPING = 0.9  # the share of each update that is taken. A lapse makes the likelihood non-concave.
_LEAST_PRECISION = 1e-4
_SETTLED = 0.03  # the move in a sweep, in standard deviations, at which a fit has converged
_MOST_SWEEPS = 40
_TRAITS_EVERY = 3  # sweeps
_FURTHEST = 3.5  # standard deviations of the prior. Noiseless values would drive the amplitude up for ever.
_PROBE = 0.02 * np.array([-1.0, 0.0, 1.0])  # for the likelihood's slope and curvature
_FIRST_STEP, _FASTER, _SLOWER, _LONGEST_STEP = 0.4, 1.25, 0.5, 0.8  # Rprop, in standard deviations of the prior
_SHORTEST_STEP = 1.0  # over the root of the rows. The sites move too, so a slope that turns need not mean the top.


class Belief(ABC):
    """The posterior of the rows' margins, given the sites' precisions."""

    variance: Array
    log_determinant: float  # of the posterior's precision over the prior's

    @abstractmethod
    def solve(self, pull: Array) -> Array:
        """The margins' covariance times a vector. With the sites' pulls, that is the mean."""

    @abstractmethod
    def slopes(self, residual: Array) -> Array:
        """Of the log evidence in each size. `residual` is each site's pull less its precision times the mean."""


B = TypeVar("B", bound=Belief)


class Sizes(NamedTuple):
    """A prior on the sizes: they are `centre + mix @ normal`, for a standard normal vector."""

    centre: Array
    mix: Array

    @classmethod
    def of(cls, sizes: Sequence[tuple[float, dict[str, float]]]) -> Sizes:
        """Each is a median, and how far its logarithm moves with each named normal variable."""
        names = list(dict.fromkeys(name for _, moves in sizes for name in moves))
        mix = [[moves.get(name, 0.0) for name in names] for _, moves in sizes]
        return cls(np.log([median for median, _ in sizes]), np.array(mix))


class Prior(ABC, Generic[B]):
    seen: Observations
    sizes: Sizes
    mean: Array  # of each row's margin

    @abstractmethod
    def belief(self, sizes: Array, precision: Array) -> B: ...


class Propagation(Generic[B]):
    """A fit in progress. `precision` and `pull` are the sites, for all the copies of each row together."""

    belief: B
    mean: Array

    def __init__(self, prior: Prior[B], normal: Array | None = None) -> None:
        self.prior, seen = prior, prior.seen
        self.normal = np.zeros(prior.sizes.mix.shape[1]) if normal is None else normal
        self.traits, self._said = Traits(seen), response.said_in(seen)
        self._stretch = np.ones(seen.scale.max(initial=0) + 1)
        self.precision = self.pull = np.zeros(len(seen))
        self.cavity = np.zeros((len(seen), 1)), np.ones((len(seen), 1))
        self._update_sites(1.0)

    @property
    def sizes(self) -> Array:
        return np.asarray(self.prior.sizes.centre + self.prior.sizes.mix @ self.normal)

    @property
    def centred_pull(self) -> Array:
        """The pull on what is left of the margins, once the prior's mean is taken off."""
        return np.asarray(self.pull - self.precision * self.prior.mean)

    @property
    def _row_stretch(self) -> Array:
        return self._stretch[self.prior.seen.scale, None]

    def log_chance(self, margin: Array, variance: Array) -> Array:
        traits = response.of_rows(self.traits.values, self.prior.seen) | {"stretch": self._row_stretch}
        return np.asarray(response.log_chance(NUMPY, margin, variance, self._said, traits))

    def _update_sites(self, damping: float) -> None:
        seen, (mean, variance) = self.prior.seen, self.cavity
        spread = np.sqrt(1 + variance)
        below, at, above = self.log_chance(mean + _PROBE * spread, variance).T
        step, mean, variance = _PROBE[-1] * spread[:, 0], mean[:, 0], variance[:, 0]
        slope, curvature = (above - below) / (2 * step), (2 * at - above - below) / step**2
        precision = np.maximum(curvature / np.maximum(1 - curvature * variance, 1e-6), _LEAST_PRECISION)
        pull = slope * (1 + precision * variance) + precision * mean
        # A rating is a normal measurement, so its site is exact.
        gain = response.rating_gain(response.of_rows(self.traits.values, seen))[:, 0]
        precision = np.where(seen.rated, np.maximum(gain**2, _LEAST_PRECISION), precision)
        pull = np.where(seen.rated, gain * self._row_stretch[:, 0] * seen.value, pull)
        taken = np.where(seen.rated, 1.0, damping)
        self.precision = self.precision + taken * (seen.weight * precision - self.precision)
        self.pull = self.pull + taken * (seen.weight * pull - self.pull)

    def _stretch_scales(self) -> None:
        """Each scale's stretch, with the cavities held still."""
        seen, (mean, variance) = self.prior.seen, self.cavity
        gain = response.rating_gain(response.of_rows(self.traits.values, seen))
        heeded = seen.value / (1 + gain**2 * variance)[:, 0]
        squares, pull = (np.bincount(seen.scale, heeded * other) for other in (seen.value, (gain * mean)[:, 0]))
        self._stretch = response.best_stretch(NUMPY, squares + 1e-9, pull, np.maximum(np.bincount(seen.scale) - 1, 1))

    def _stretch_together(self) -> None:
        """All scales by one factor, with the margins free to follow. Sharp ratings would take many sweeps without."""
        seen = self.prior.seen
        own, live = self.pull * seen.rated, seen.rated & (seen.power > 0)
        followed = self.belief.solve(own)
        squares = ((self._row_stretch[:, 0] * seen.value) ** 2).sum() - own @ followed
        pull = followed @ (self.centred_pull - own) + own @ self.prior.mean
        factor = response.best_stretch(NUMPY, max(squares, 1e-9), pull, live.sum() - len(np.unique(seen.scale[live])))
        self._stretch, self.pull = self._stretch * factor, self.pull + (factor - 1) * own

    def _believe(self) -> None:
        seen = self.prior.seen
        self.belief = self.prior.belief(self.sizes, self.precision)
        if seen.value.any():
            self._stretch_together()
        self.mean = self.prior.mean + self.belief.solve(self.centred_pull)
        # The cavity lacks one copy of its row.
        variance, precision = self.belief.variance, self.precision / seen.copies
        kept = np.maximum(1 - variance * precision, 1e-6)
        self.cavity = ((self.mean - variance * self.pull / seen.copies) / kept)[:, None], (variance / kept)[:, None]

    def slope(self) -> Array:
        """Of the log posterior of `normal`."""
        return np.asarray(
            self.belief.slopes(self.pull - self.precision * self.mean) @ self.prior.sizes.mix - self.normal
        )

    def run(self, climbs: int = 0, most: int = _MOST_SWEEPS, judging: bool = True, settled: float = _SETTLED) -> Self:
        """Sweeps until the fit settles. In up to `climbs` sweeps the sizes move, and if `judging` the traits do."""
        self._believe()
        steps, last = np.full(len(self.normal), _FIRST_STEP), np.zeros(len(self.normal))
        for sweep in range(most if len(self.mean) else 0):
            moved, before = 0.0, self.mean
            if 0 < sweep <= climbs:
                slope = self.slope()
                steps = steps * np.select([slope * last > 0, slope * last < 0], [_FASTER, _SLOWER], 1)
                steps = np.clip(steps, _SHORTEST_STEP / np.sqrt(len(self.mean)), _LONGEST_STEP)
                # The prior alone has a curvature of 1, so the top is no further off than the slope says.
                last = np.clip(slope, -steps, steps)
                normal = np.clip(self.normal + last, -_FURTHEST, _FURTHEST)
                self.normal, moved = normal, np.abs(normal - self.normal).max() / 2
                if not self.prior.seen.rated.all():  # Sites that lag behind would pull the sizes back.
                    self._believe()
            if judging and sweep % _TRAITS_EVERY == 1:
                self.traits.learn(*self.cavity, self._row_stretch)
            if self.prior.seen.value.any():
                self._stretch_scales()
            self._update_sites(_DAMPING)
            self._believe()
            moved = max(moved, np.sqrt(np.mean((self.mean - before) ** 2 / (self.belief.variance + 1e-9))))
            if moved < settled and sweep > judging * _TRAITS_EVERY:
                break
        return self

    def at(self, normal: Array, sweeps: int, settled: float = _SETTLED) -> Self:
        """A copy with other sizes, and the same traits."""
        other = copy.copy(self)
        other.normal = normal
        return other.run(most=sweeps, judging=False, settled=settled)

    def doubt(self) -> Array:
        """The covariance of `normal`. Each direction that the answers pin down tells about one nat of its size."""
        mix, pinned = self.prior.sizes.mix, np.abs(self.belief.slopes(np.zeros(len(self.mean))))
        return np.linalg.inv(np.eye(mix.shape[1]) + (mix.T * pinned) @ mix)

    def log_evidence(self, doubt: Array) -> float:
        """Against judges to whom all settings are alike, but who have the same habits. The rows must be independent."""
        seen, (mean, variance) = self.prior.seen, (part[:, 0] for part in self.cavity)
        precision, pull, prior = self.precision / seen.copies, self.pull / seen.copies, self.prior.mean
        kept = 1 + precision * variance
        of_site = ((pull**2 * variance + 2 * pull * mean - precision * mean**2) / kept - np.log(kept)) / 2
        of_rows = seen.copies @ (seen.power * self.log_chance(*self.cavity)[:, 0] - of_site)
        gaussian = self.centred_pull @ (self.mean - prior) + (2 * self.pull - self.precision * prior) @ prior
        of_sizes = np.linalg.slogdet(doubt)[1] - self.normal @ self.normal
        ours = of_rows + (gaussian - self.belief.log_determinant + of_sizes) / 2 - self.traits.cost
        return float(ours - log_indifference(seen))
