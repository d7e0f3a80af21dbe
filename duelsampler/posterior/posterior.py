"""Draws of one audience's utility, from all members of the ensemble, and each draw's optimum."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial

import numpy as np

from duelsampler.caching import altered
from duelsampler.log.duels import Audience
from duelsampler.members.base import Draws
from duelsampler.members.effort import QUICK
from duelsampler.members.ensemble import Ensemble
from duelsampler.members.search import Optima, Search
from duelsampler.model import response
from duelsampler.model.failures import Failures
from duelsampler.model.geometry import unwrap
from duelsampler.model.observations import Observations
from duelsampler.model.response import JND
from duelsampler.space.parameters import Array
from duelsampler.space.space import Setting, among

_SHARE_THAT_MATTERS = 0.25  # of a random setting's regret


class Posterior:
    """The members' draws lie side by side, in proportion to their weights."""

    def __init__(self, ensemble: Ensemble, audience: Audience, failures: Failures, count: int | None = None) -> None:
        """With a `count` of draws it is only a rough guide, whatever the fit's effort."""
        self.ensemble, self.audience, self.failures = ensemble, audience, failures
        self.space, self.seed = ensemble.task.space, ensemble.task.seed
        self.effort = replace(QUICK, draws=count) if count else ensemble.task.effort
        self._sketches: dict[int, list[Draws]] = {}
        # The draws are made when first needed, and shared with the copies that `among` makes.
        self._draw = cache(partial(ensemble.draws, audience, self.effort.draws))
        self._sharpness = cache(partial(ensemble.sharpness, audience, self.effort.draws))

    def __len__(self) -> int:
        return self.effort.draws

    @property
    def _drawn(self) -> list[Draws]:
        return self._draw()[0]

    @property
    def threshold(self) -> Array:
        """(S): the margin below which the judge says that two options tie."""
        return self._draw()[1]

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

    def by_member(self) -> Iterator[tuple[Draws, Array]]:
        """Each member's draws, and their optima."""
        ends = np.cumsum([len(draws) for draws in self._drawn])
        return zip(self._drawn, np.split(self.optima, ends[:-1]), strict=True)

    @cached_property
    def own(self) -> Observations:
        """What the audience itself said."""
        observations = self.ensemble.observations
        return observations.take(observations.of_audience(observations.team.shares(self.audience)))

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
    def min_effect(self) -> float:
        """The least margin that matters: a JND, or less where many answers are spent on small differences."""
        typical = self.regret(self.space.sample(np.random.default_rng(0), 48)).mean()
        return float(np.clip(_SHARE_THAT_MATTERS * typical, 1e-6, JND))

    @cached_property
    def stiffness(self) -> Array:
        """(S, columns): how much a miss in each column costs. Each row sums to 1."""
        return np.vstack([draws.stiffness(self.space) for draws in self._drawn])

    @cached_property
    def _optima(self) -> Optima:
        found, task = list[Optima](), replace(self.ensemble.task, effort=self.effort)
        for draws in self._drawn:
            leads = [other.points for other in found]
            found.append(draws.optima(Search(task, self.space, self.failures, leads, len(draws))))
        return Optima(*map(np.concatenate, zip(*found, strict=True)))

    @property
    def unbounded_optima(self) -> Array:
        return self._optima.unbounded

    @property
    def optima(self) -> Array:
        """(S, columns): each draw's best allowed and acceptable point."""
        return self._optima.points

    def regret(self, points: Array) -> Array:
        """(N, S)."""
        return self.shortfall(self.utility(points))

    def shortfall(self, utility: Array) -> Array:
        return np.asarray(np.maximum(self._optima.utility - utility, 0), np.float32)

    @cached_property
    def centre(self) -> Array:
        """The optima's mean (for a category, mode). A draw counts in the columns that matter to it."""
        weights = np.where(np.isnan(self.optima), 1e-300, self.stiffness + 1e-200)
        optima = np.nan_to_num(self.optima)
        if self.space.circular.any():
            direction = np.angle((weights * np.exp(2j * np.pi * optima)).sum(axis=0)) / (2 * np.pi) % 1
            optima = unwrap(self.space, optima, direction)
        centre = (weights * optima).sum(axis=0) / weights.sum(axis=0)
        for column in range(len(self.space.ordered), len(centre)):
            centre[column] = np.bincount(optima[:, column].astype(int), weights[:, column]).argmax()
        return np.asarray(centre)
