"""Draws of one audience's utility, from both members of the ensemble, and each draw's optimum."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np

from duelsampler.log.duels import Audience
from duelsampler.model.geometry import unwrap
from duelsampler.model.pairs import Pairs
from duelsampler.posterior.ensemble import Ensemble
from duelsampler.posterior.failures import Failures
from duelsampler.posterior.peak import PeakDraws, preference
from duelsampler.posterior.process import ProcessDraws, draw_functions
from duelsampler.space.parameters import Array
from duelsampler.space.space import distinct

JND = 0.6745  # The margin that a judge gets right three times in four.
_RIVALS = 96
_LISTABLE = 512  # Up to this many settings, every one is tried as the optimum.


class _Optima(NamedTuple):
    points: Array  # (S, columns)
    utility: Array  # (S)


class Posterior:
    """The peak family's draws come first, and the Gaussian process's after them, in proportion to their weights."""

    def __init__(self, ensemble: Ensemble, audience: Audience, failures: Failures, count: int | None = None) -> None:
        self.ensemble, self.audience, self.failures = ensemble, audience, failures
        self.space, self.seed, team = ensemble.space, ensemble.seed, ensemble.pairs.team
        count, shares = count or ensemble.count, team.shares(audience)
        self.peak: PeakDraws | None = None
        self.process: ProcessDraws | None = None
        if ensemble.peak is not None and ensemble.peak_share:
            self.peak = ensemble.peak.thinned(max(1, round(count * ensemble.peak_share))).of_audience(team, *shares)
        if ensemble.process is not None and ensemble.peak_share < 1:
            rng, share = np.random.default_rng([self.seed, 8]), max(2, round(count * (1 - ensemble.peak_share)))
            self.process = draw_functions(self.space, ensemble.process, *shares, share, rng)
        self._members = [member for member in (self.peak, self.process) if member is not None]
        self.from_peak = np.arange(len(self)) < len(self.peak or ())

    def __len__(self) -> int:
        return sum(map(len, self._members))

    @cached_property
    def own_pairs(self) -> Pairs:
        """Those that the audience itself gave."""
        pairs = self.ensemble.pairs
        judges, contexts = pairs.team.shares(self.audience)
        return pairs.take(judges[pairs.judge] * contexts[pairs.context] > 0)

    def utility(self, points: Array) -> Array:
        """(N, S), in units of the judge's noise."""
        return np.hstack([member.utility(points) for member in self._members])

    def sketch(self, points: Array, count: int) -> Array:
        """As `utility`, for about `count` of the draws. The same count gives the same draws."""
        shares = [(member, round(count * len(member) / len(self))) for member in self._members]
        return np.hstack([member.thinned(share).utility(points) for member, share in shares if share])

    @cached_property
    def threshold(self) -> Array:
        """(S): the margin below which the judge says that two options tie."""
        threshold = np.zeros(len(self), np.float32)
        if self.peak is not None:
            threshold[self.from_peak] = self.peak.threshold
        return threshold

    def preference(self, margin: Array) -> Array:
        """In each draw, the chance that an attentive judge who does not tie picks the one that is `margin` better."""
        return preference(margin, self.threshold)

    @cached_property
    def stiffness(self) -> Array:
        """(S, columns): how much a miss in each column costs. Each row sums to 1."""
        stiffness = np.full((len(self), len(self.space.names)), 1 / len(self.space.names))
        if self.peak is not None:
            stiffness[:] = self.peak.stiffness.mean(axis=0)
            stiffness[self.from_peak] = self.peak.stiffness
        return stiffness

    def _best_of(self, points: Array, utility: Array, rng: np.random.Generator) -> _Optima:
        """Each draw has its own opinion of where the failures end."""
        if self.failures:
            danger = self.failures.danger(points)[:, None]
            safe = (danger < 0.7 * rng.standard_normal(utility.shape[1])) | (danger == danger.min())
            utility = np.where(safe, utility, -np.inf)
        return _Optima(points[utility.argmax(axis=0)], utility.max(axis=0))

    def _peak_optima(self, draws: PeakDraws) -> _Optima:
        rng, failures = np.random.default_rng([self.seed, 2]), self.failures
        optima = self.space.settle(draws.peaks, draws.stiffness)
        if not failures and np.array_equal(optima, draws.peaks):
            return _Optima(optima, draws.own_utility(optima) if self._choices_closed else np.zeros(len(draws)))
        daring = 0.7 * rng.standard_normal(len(optima))
        optima = failures.back_off(optima, daring, rng)
        own = np.where(failures.danger(optima) < daring, draws.own_utility(optima), -np.inf)
        # The nearest allowed point need not be the best allowed one, so try those of other draws too.
        rivals = optima[rng.permutation(len(optima))]
        rivals = rivals[distinct(rivals)[:_RIVALS]]
        if failures:
            rivals = np.vstack([rivals, failures.havens[-_RIVALS:]])
        danger = failures.danger(rivals)[:, None]
        utility = np.where((danger < daring) | (danger == danger.min()), draws.utility(rivals), -np.inf)
        better = utility.max(axis=0) > own
        points = np.where(better[:, None], rivals[utility.argmax(axis=0)], optima)
        return _Optima(points, np.maximum(own, utility.max(axis=0)))

    @property
    def _choices_closed(self) -> bool:
        return not all(is_open.all() for is_open in self.space.open_choices)

    def _process_optima(self, draws: ProcessDraws, peaks: list[Array]) -> _Optima:
        """The best of a pool: what was shown, the peak family's optima and random points, and then their neighbours."""
        space, rng = self.space, np.random.default_rng([self.seed, 3])
        if space.size <= _LISTABLE:
            pool = space.sample(rng, 12 * int(space.size))
        else:
            shown, size = self.ensemble.pairs.better[-64:], self.ensemble.count // 6
            spread = space.sample(rng, size)
            pool = np.vstack(
                [shown[space.allows(shown)], *(rng.permutation(points)[:size] for points in peaks), spread]
            )
            pool = self.failures.back_off(pool, 1.0, rng)
            first, second = rng.choice(pool[draws.thinned(128).utility(pool).argmax(axis=0)], (2, 2 * size))
            split, reach = len(space.ordered), np.exp(rng.uniform(np.log(0.01), np.log(0.25), (len(first), 1)))
            moved = np.asarray(np.where(rng.random(first.shape) < 0.25, second, first), float)
            moved[:, :split] += reach * rng.standard_normal((len(moved), split))
            pool = np.vstack([pool, space.settle(moved)])
        pool = pool[distinct(pool)]
        return self._best_of(pool, draws.utility(pool), rng)

    @cached_property
    def _optima(self) -> _Optima:
        found = [] if self.peak is None else [self._peak_optima(self.peak)]
        if self.process is not None:
            found.append(self._process_optima(self.process, [optima.points for optima in found]))
        return _Optima(*map(np.concatenate, zip(*found, strict=True)))

    @property
    def optima(self) -> Array:
        """(S, columns): each draw's best allowed and acceptable point."""
        return self._optima.points

    def regret(self, points: Array) -> Array:
        """(N, S)."""
        return self.shortfall(self.utility(points))

    def shortfall(self, utility: Array) -> Array:
        return np.asarray(np.maximum(self._optima.utility - utility, 0), np.float32)

    def centre(self, emphasis: Array | None = None) -> Array:
        """The optima's mean (for a category, mode). A draw counts in the columns that matter to it."""
        weights = self.stiffness if emphasis is None else self.stiffness * emphasis[:, None]
        weights = np.where(np.isnan(self.optima), 1e-300, weights + 1e-200)
        optima = np.nan_to_num(self.optima)
        if self.space.circular.any():
            direction = np.angle((weights * np.exp(2j * np.pi * optima)).sum(axis=0)) / (2 * np.pi) % 1
            optima = unwrap(self.space, optima, direction)
        centre = (weights * optima).sum(axis=0) / weights.sum(axis=0)
        for column in range(len(self.space.ordered), len(centre)):
            centre[column] = np.bincount(optima[:, column].astype(int), weights[:, column]).argmax()
        return np.asarray(centre)
