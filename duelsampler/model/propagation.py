"""Expectation propagation, for any Gaussian prior over the rows' margins.

Each row is stood in for by a Gaussian *site*. A sweep updates all sites at once, from the *cavity*: what every other
answer says of that row's margin. So the order of the rows plays no part. The hyperparameters (amplitudes and lengths,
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
_ADRIFT = 0.5  # standard errors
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
    def solve(self, site_shift: Array) -> Array:
        """The margins' covariance times a vector. With the sites' shifts, that is the mean."""

    @abstractmethod
    def slopes(self, residual: Array) -> Array:
        """Of the log evidence in each hyperparameter. `residual` is `site_shift - site_precision * mean`."""


B = TypeVar("B", bound=Belief)


class Hyperprior(NamedTuple):
    """A prior on the hyperparameters: they are `centre + mix @ normal`, for a standard normal vector."""

    centre: Array
    mix: Array

    @classmethod
    def of(cls, hyperparameters: Sequence[tuple[float, dict[str, float]]]) -> Hyperprior:
        """Each is a median, and how far its logarithm moves with each named normal variable."""
        names = list(dict.fromkeys(name for _, moves in hyperparameters for name in moves))
        mix = [[moves.get(name, 0.0) for name in names] for _, moves in hyperparameters]
        return cls(np.log([median for median, _ in hyperparameters]), np.array(mix))


class Prior(ABC, Generic[B]):
    observations: Observations
    hyperprior: Hyperprior
    mean: Array  # of each row's margin

    @abstractmethod
    def belief(self, hyperparameters: Array, site_precision: Array) -> B: ...


class Propagation(Generic[B]):
    """A fit in progress. `site_precision` and `site_shift` are the sites, for all the copies of each row together."""

    belief: B
    mean: Array

    def __init__(self, prior: Prior[B], normal: Array | None = None) -> None:
        self.prior, observations = prior, prior.observations
        self.normal = np.zeros(prior.hyperprior.mix.shape[1]) if normal is None else normal
        self.traits, self._said = Traits(observations), response.said_in(observations)
        self._stretch = np.ones(observations.scale.max(initial=0) + 1)
        self.site_precision = self.site_shift = np.zeros(len(observations))
        self.cavity = np.zeros((len(observations), 1)), np.ones((len(observations), 1))
        self._update_sites(1.0)

    @property
    def hyperparameters(self) -> Array:
        return np.asarray(self.prior.hyperprior.centre + self.prior.hyperprior.mix @ self.normal)

    @property
    def centred_shift(self) -> Array:
        """The sites' shift of what is left of the margins, once the prior's mean is taken off."""
        return np.asarray(self.site_shift - self.site_precision * self.prior.mean)

    @property
    def _row_stretch(self) -> Array:
        return self._stretch[self.prior.observations.scale, None]

    def log_chance(self, margin: Array, variance: Array) -> Array:
        traits = response.of_rows(self.traits.values, self.prior.observations) | {"stretch": self._row_stretch}
        return np.asarray(response.log_chance(NUMPY, margin, variance, self._said, traits))

    def _update_sites(self, damping: float) -> None:
        observations, (mean, variance) = self.prior.observations, self.cavity
        spread = np.sqrt(1 + variance)
        below, at, above = self.log_chance(mean + _PROBE * spread, variance).T
        step, mean, variance = _PROBE[-1] * spread[:, 0], mean[:, 0], variance[:, 0]
        slope, curvature = (above - below) / (2 * step), (2 * at - above - below) / step**2
        site_precision = np.maximum(curvature / np.maximum(1 - curvature * variance, 1e-6), _LEAST_PRECISION)
        site_shift = slope * (1 + site_precision * variance) + site_precision * mean
        # A rating is a normal measurement, so its site is exact.
        gain = response.rating_gain(response.of_rows(self.traits.values, observations))[:, 0]
        site_precision = np.where(observations.rated, np.maximum(gain**2, _LEAST_PRECISION), site_precision)
        site_shift = np.where(observations.rated, gain * self._row_stretch[:, 0] * observations.value, site_shift)
        taken = np.where(observations.rated, 1.0, damping)
        self.site_precision = self.site_precision + taken * (observations.weight * site_precision - self.site_precision)
        self.site_shift = self.site_shift + taken * (observations.weight * site_shift - self.site_shift)

    def _stretch_scales(self) -> None:
        """Each scale's stretch, with the cavities held still."""
        observations, (mean, variance) = self.prior.observations, self.cavity
        gain = response.rating_gain(response.of_rows(self.traits.values, observations))
        heeded = observations.value / (1 + gain**2 * variance)[:, 0]
        squares, products = (
            np.bincount(observations.scale, heeded * other) for other in (observations.value, (gain * mean)[:, 0])
        )
        self._stretch = response.best_stretch(
            NUMPY, squares + 1e-9, products, np.maximum(np.bincount(observations.scale) - 1, 1)
        )

    def _stretch_together(self) -> None:
        """All scales by one factor, with the margins free to follow. Sharp ratings would take many sweeps without."""
        observations = self.prior.observations
        own, live = self.site_shift * observations.rated, observations.rated & (observations.power > 0)
        followed = self.belief.solve(own)
        squares = ((self._row_stretch[:, 0] * observations.value) ** 2).sum() - own @ followed
        products = followed @ (self.centred_shift - own) + own @ self.prior.mean
        factor = response.best_stretch(
            NUMPY, max(squares, 1e-9), products, live.sum() - len(np.unique(observations.scale[live]))
        )
        self._stretch, self.site_shift = self._stretch * factor, self.site_shift + (factor - 1) * own

    def _believe(self) -> None:
        observations = self.prior.observations
        self.belief = self.prior.belief(self.hyperparameters, self.site_precision)
        if observations.value.any():
            self._stretch_together()
        self.mean = self.prior.mean + self.belief.solve(self.centred_shift)
        # The cavity lacks one copy of its row.
        variance, site_precision = self.belief.variance, self.site_precision / observations.copies
        kept = np.maximum(1 - variance * site_precision, 1e-6)
        self.cavity = (
            ((self.mean - variance * self.site_shift / observations.copies) / kept)[:, None],
            (variance / kept)[:, None],
        )

    def slope(self) -> Array:
        """Of the log posterior of `normal`."""
        return np.asarray(
            self.belief.slopes(self.site_shift - self.site_precision * self.mean) @ self.prior.hyperprior.mix
            - self.normal
        )

    def run(self, climbs: int = 0, most: int = _MOST_SWEEPS, judging: bool = True, settled: float = _SETTLED) -> Self:
        """Sweeps until it settles. The hyperparameters move in up to `climbs` sweeps, and the traits if `judging`."""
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
                # Sites that lag behind would pull the hyperparameters back.
                if not self.prior.observations.rated.all():
                    self._believe()
            if judging and sweep % _TRAITS_EVERY == 1:
                self.traits.learn(*self.cavity, self._row_stretch)
            if self.prior.observations.value.any():
                self._stretch_scales()
            self._update_sites(_DAMPING)
            self._believe()
            moved = max(moved, np.sqrt(np.mean((self.mean - before) ** 2 / (self.belief.variance + 1e-9))))
            # Where one option is mostly on one side, its lead and the liking for that side settle only by turns.
            if moved < settled and sweep > judging * _TRAITS_EVERY and not (judging and self.traits.drift > _ADRIFT):
                break
        return self

    def at(self, normal: Array, sweeps: int, settled: float = _SETTLED) -> Self:
        """A copy with other hyperparameters, and the same traits."""
        other = copy.copy(self)
        other.normal = normal
        return other.run(most=sweeps, judging=False, settled=settled)

    def hyper_covariance(self) -> Array:
        """The covariance of `normal`. Each direction that the answers pin down tells about one nat of its size."""
        mix, pinned = self.prior.hyperprior.mix, np.abs(self.belief.slopes(np.zeros(len(self.mean))))
        return np.linalg.inv(np.eye(mix.shape[1]) + (mix.T * pinned) @ mix)

    def log_evidence(self, hyper_covariance: Array) -> float:
        """Against judges to whom all settings are alike, but who have the same habits. The rows must be independent."""
        observations, (mean, variance) = self.prior.observations, (part[:, 0] for part in self.cavity)
        precision, shift = self.site_precision / observations.copies, self.site_shift / observations.copies
        prior = self.prior.mean
        kept = 1 + precision * variance
        of_site = ((shift**2 * variance + 2 * shift * mean - precision * mean**2) / kept - np.log(kept)) / 2
        of_rows = observations.copies @ (observations.power * self.log_chance(*self.cavity)[:, 0] - of_site)
        gaussian = (
            self.centred_shift @ (self.mean - prior) + (2 * self.site_shift - self.site_precision * prior) @ prior
        )
        of_hyperparameters = np.linalg.slogdet(hyper_covariance)[1] - self.normal @ self.normal
        ours = of_rows + (gaussian - self.belief.log_determinant + of_hyperparameters) / 2 - self.traits.cost
        return float(ours - log_indifference(observations))
