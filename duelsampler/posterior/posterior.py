"""Draws of one audience's utility, from all members of the ensemble, and each draw's optimum."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import cache, cached_property, partial
from typing import NamedTuple

import numpy as np

from duelsampler.caching import altered
from duelsampler.log.duels import Audience
from duelsampler.members.base import Draws
from duelsampler.members.ensemble import Ensemble
from duelsampler.model import response
from duelsampler.model.geometry import unwrap
from duelsampler.model.observations import Observations
from duelsampler.model.response import JND
from duelsampler.posterior.failures import Failures
from duelsampler.space.parameters import Array
from duelsampler.space.space import Setting, among, distinct

_RIVALS = 96
_DOUBT_OF_EDGE = 0.7  # the spread of the `danger` at which the draws put the edge of the failures
_STEPS = math.log(0.01), math.log(0.25)  # from a good point to the next that is tried, log-uniform
_STRIDES = math.log(0.04), math.log(0.8)  # of a draw's own climb
_SWEEPS, _MOST_CLIMBS = 12, 300
_SHARE_THAT_MATTERS = 0.25  # of a random setting's regret


class _Optima(NamedTuple):
    points: Array  # (S, columns)
    utility: Array  # (S)


class Posterior:
    """The members' draws lie side by side, in proportion to their weights."""

    def __init__(self, ensemble: Ensemble, audience: Audience, failures: Failures, count: int | None = None) -> None:
        """With a `count` of draws it is only a rough guide, even where the fit is thorough."""
        self.ensemble, self.audience, self.failures = ensemble, audience, failures
        self.space, self.seed = ensemble.task.space, ensemble.task.seed
        self._count, self._thorough = count or ensemble.task.count, ensemble.task.thorough and not count
        self._sketches: dict[int, list[Draws]] = {}
        # The draws are made when first needed, and shared with the copies that `among` makes.
        self._draw = cache(partial(ensemble.draws, audience, self._count))
        self._sharpness = cache(partial(ensemble.sharpness, audience, self._count))

    def __len__(self) -> int:
        return self._count

    @property
    def _drawn(self) -> list[Draws]:
        return self._draw()[0]

    @property
    def threshold(self) -> Array:
        """(S): the margin below which the judge says that two options tie."""
        return self._draw()[1]

    @cached_property
    def peaked(self) -> Array:
        return np.concatenate([np.full(len(draws), draws.peaks is not None) for draws in self._drawn])

    def among(self, settings: Sequence[Setting]) -> Posterior:
        """The same draws, where these are the only settings to choose from."""
        return altered(self, space=(space := self.space.only(settings)), failures=self.failures.within(space))

    def about(self, audience: Audience, count: int | None = None) -> Posterior:
        """For another audience, with the same settings to choose from."""
        return altered(Posterior(self.ensemble, audience, self.failures, count), space=self.space)

    def permits(self, points: Array) -> Array:
        """Whether each is allowed today, and is not ruled out."""
        return np.asarray(self.space.allows(points) & ~among(points, self.failures.failed))

    @cached_property
    def front(self) -> list[int]:
        """Rows of the outcomes' trials."""
        if (outcomes := self.ensemble.task.outcomes) is None:
            return []
        return [int(row) for row in outcomes.front(self.permits(outcomes.points))]

    def by_member(self) -> Iterator[tuple[Draws, slice]]:
        start = 0
        for draws in self._drawn:
            yield draws, slice(start, start := start + len(draws))

    @cached_property
    def own(self) -> Observations:
        """What the audience itself said."""
        seen = self.ensemble.seen
        return seen.take(seen.of_audience(seen.team.shares(self.audience)))

    def utility(self, points: Array) -> Array:
        """(N, S), in units of the judge's noise."""
        return np.hstack([draws.utility(points) for draws in self._drawn])

    def scores(self, points: Array) -> Array:
        """(N, S), in the audience's JNDs: among them, a lead of 1 wins three decided duels in four."""
        return self.in_jnds(self.utility(points))

    def in_jnds(self, utility: Array) -> Array:
        return np.asarray(utility * (self._sharpness() / JND))

    def sketch(self, points: Array, count: int) -> Array:
        """As `utility`, for about `count` of the draws. The same count gives the same draws."""
        if count not in self._sketches:
            shares = [(draws, round(count * len(draws) / len(self))) for draws in self._drawn]
            self._sketches[count] = [draws.thinned(share) for draws, share in shares if share]
        return np.hstack([draws.utility(points) for draws in self._sketches[count]])

    def preference(self, margin: Array) -> Array:
        """In each draw, the chance that an attentive judge who does not tie picks the one that is `margin` better."""
        return response.preference(margin, self.threshold)

    @cached_property
    def grain(self) -> float:
        """The least margin that matters: a JND, or less where many answers are spent on small differences."""
        typical = self.regret(self.space.sample(np.random.default_rng(0), 48)).mean()
        return float(np.clip(_SHARE_THAT_MATTERS * typical, 1e-6, JND))

    @cached_property
    def stiffness(self) -> Array:
        """(S, columns): how much a miss in each column costs. Each row sums to 1."""
        stiffness = np.full((len(self), len(self.space.names)), 1 / len(self.space.names))
        if known := [draws.stiffness for draws in self._drawn if draws.stiffness is not None]:
            stiffness[:] = np.vstack(known).mean(axis=0)
            stiffness[self.peaked] = np.vstack(known)
        return stiffness

    @cached_property
    def unbounded_optima(self) -> Array:
        """As `optima`, for the draws that can say where theirs would be if nothing failed."""
        peaks = [draws.peaks for draws in self._drawn if draws.peaks is not None]
        return self.space.settle(np.vstack(peaks), self.stiffness[self.peaked]) if peaks else self.optima

    def _best_of(self, points: Array, utility: Array, daring: Array) -> _Optima:
        """Each draw has its own opinion of where the failures end."""
        if self.failures:
            danger = self.failures.danger(points)[:, None]
            utility = np.where((danger < daring) | (danger == danger.min()), utility, -np.inf)
        return _Optima(points[utility.argmax(axis=0)], utility.max(axis=0))

    def _from_peaks(self, draws: Draws, peaks: Array, daring: Array, rng: np.random.Generator) -> _Optima:
        failures, optima = self.failures, self.space.settle(peaks, draws.stiffness)
        if not failures and np.array_equal(optima, peaks):
            return _Optima(optima, draws.own_utility(optima))
        optima = failures.back_off(optima, daring, rng)
        own = np.where(failures.danger(optima) < daring, draws.own_utility(optima), -np.inf)
        # The nearest allowed point need not be the best allowed one, so try those of other draws too.
        rivals = optima[rng.permutation(len(optima))]
        rivals = rivals[distinct(rivals)[:_RIVALS]]
        if failures:
            rivals = np.vstack([rivals, failures.havens[-_RIVALS:]])
        best = self._best_of(rivals, draws.utility(rivals), daring)
        return _Optima(np.where((best.utility > own)[:, None], best.points, optima), np.maximum(own, best.utility))

    def offspring(self, parents: Array, count: int, rng: np.random.Generator) -> Array:
        """Points near these, with some columns taken from another of them."""
        first, second = rng.choice(parents, (2, count))
        split, reach = len(self.space.ordered), np.exp(rng.uniform(*_STEPS, (count, 1)))
        moved = np.asarray(np.where(rng.random(first.shape) < 0.25, second, first), float)
        moved[:, :split] += reach * rng.standard_normal((count, split))
        return self.space.settle(moved)

    def _search_pool(self, draws: Draws, found: list[_Optima], rng: np.random.Generator) -> Array:
        """What was shown or hinted at, the other members' optima and random points, and then their neighbours."""
        space, task = self.space, self.ensemble.task
        size = task.count // 6
        known = np.vstack([rng.permutation(task.seen.better)[:size], *(hint.peak for hint in task.hints)])
        optima = (rng.permutation(other.points)[:size] for other in found)
        spread = space.sample(rng, size + min(len(task.seen) // 8, 2 * size))
        pool = self.failures.back_off(np.vstack([known[space.allows(known)], *optima, spread]), 1.0, rng)
        pool = np.vstack([pool, self.offspring(pool[draws.thinned(128).utility(pool).argmax(axis=0)], 2 * size, rng)])
        return np.asarray(pool[distinct(pool)])

    def _climbed(self, draws: Draws, start: _Optima, daring: Array, rng: np.random.Generator) -> _Optima:
        """Each draw searches from its own best point, a column at a time. A shared pool falls far short of its top."""
        space, (points, utility) = self.space, start
        for column in np.resize(np.arange(len(space.names)), min(_SWEEPS * len(space.names), _MOST_CLIMBS)):
            moved, anywhere = points.copy(), rng.random(len(points))
            if column < len(space.ordered):
                step = np.exp(rng.uniform(*_STRIDES, len(points))) * rng.standard_normal(len(points))
                moved[:, column] = np.where(np.isnan(moved[:, column]), anywhere, moved[:, column] + step)
            else:
                moved[:, column] = np.floor(anywhere * space.columns[column].size)
            own = draws.own_utility(moved := space.settle(moved))
            better = (own > utility) & (self.failures.danger(moved) < daring)
            points, utility = np.where(better[:, None], moved, points), np.where(better, own, utility)
        return _Optima(points, utility)

    @cached_property
    def _optima(self) -> _Optima:
        found, rng = list[_Optima](), np.random.default_rng([self.seed, 2])
        for draws in self._drawn:
            daring = _DOUBT_OF_EDGE * rng.standard_normal(len(draws))
            if (peaks := draws.peaks) is not None:
                found.append(self._from_peaks(draws, peaks, daring, rng))
            elif (pool := self.space.every) is not None or (self._thorough and self.space.candidates):
                pool = self.space.candidate_points if pool is None else pool
                found.append(self._best_of(pool, draws.utility(pool), daring))
            else:
                best = self._best_of(pool := self._search_pool(draws, found, rng), draws.utility(pool), daring)
                found.append(self._climbed(draws, best, daring, rng) if self._thorough else best)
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
