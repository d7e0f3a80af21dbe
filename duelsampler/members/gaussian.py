"""What the members with a Gaussian prior share: a team's parts, and fits with different hyperparameters."""

from __future__ import annotations

import math
from abc import abstractmethod
from functools import cached_property
from typing import Generic

import numpy as np

from duelsampler.members.base import Member, Task, spread_over
from duelsampler.model import priors
from duelsampler.model.propagation import B, Propagation
from duelsampler.model.team import Shares
from duelsampler.space.parameters import Array

Hyperparameter = tuple[float, dict[str, float]]
_ABSENT = 1e-9
_RESETTLE = 2  # sweeps, after the hyperparameters have changed


def part(name: str, prior: priors.LogNormal) -> Hyperparameter:
    return prior.median, {name: prior.spread}


def team_amplitudes(task: Task) -> list[Hyperparameter]:
    """The amplitudes of what all share, and of a judge's, a context's and a cell's own part."""
    team = task.observations.team
    judges, contexts = len(team.judges) > 1, len(team.contexts) > 1
    parts = [
        (1.0, {}) if team.alone else part("shared", priors.SHARED_PART),
        part("judge", priors.JUDGE_PART) if judges else (_ABSENT, {}),
        part("context", priors.CONTEXT_PART) if contexts else (_ABSENT, {}),
        part("cell", priors.CELL_PART) if judges and contexts else (_ABSENT, {}),
    ]
    median, spread = priors.MEASURED_AMPLITUDE if task.measured else priors.AMPLITUDE
    median = task.people.own_taste if task.people and not task.measured else median
    return [(median * share, {"amplitude": spread} | moves) for share, moves in parts]


class GaussianMember(Member, Generic[B]):
    """`fits` are equally likely. Their hyperparameters differ, so that doubt about those reaches the intervals."""

    def __init__(self, task: Task, learned: Propagation[B], whole: Propagation[B], count: int) -> None:
        """`learned` reads independent rows only: a ranking never contradicts itself, which would look like signal."""
        super().__init__(task)
        self._learned, self.whole, self.traits, self._count = learned, whole, whole.traits.values, count

    @cached_property
    def hyper_covariance(self) -> Array:
        return self._learned.hyper_covariance()

    @cached_property
    def fits(self) -> list[Propagation[B]]:
        if self._count == 1:
            return [self.whole]
        # A Latin hypercube, mirrored: few draws, but each size gets a fair spread.
        from scipy.special import ndtri

        half, rng = self._count // 2, np.random.default_rng([self.task.seed, 11])
        levels = ndtri((np.arange(half) + 0.5) / self._count)
        normal = rng.permuted(np.tile(levels / np.sqrt(np.mean(levels**2)), (len(self.hyper_covariance), 1)), axis=1)
        moves = (np.linalg.cholesky(self.hyper_covariance) @ (normal * rng.choice([-1, 1], normal.shape))).T
        return [self.whole.at(self.whole.normal + move, _RESETTLE) for move in (*moves, *-moves)]

    @abstractmethod
    def _margin_variances(self, pairs: Array) -> Array:
        """(fits): of a typical one of these pairs, under a prior whose amplitude is 1."""

    def disagreement(self, pairs: Array, shares: Shares, count: int) -> Array:
        judge, context = (own @ own for own in shares)
        unshared = 1 - np.array([1, judge, context, judge * context])
        variances = np.exp(2 * np.array([fit.hyperparameters[:4] for fit in self.fits])) @ unshared
        each = 2 * math.ceil(count / len(self.fits) / 2)
        return np.repeat(variances * self._margin_variances(pairs), each)[spread_over(each * len(self.fits), count)]

    def lapses(self, count: int) -> Array:
        return self.whole.traits.lapses(count)

    def evidence(self) -> float:
        is_independent = self.task.observations.independent is self.task.observations
        return (self.whole if is_independent else self._learned).log_evidence(self.hyper_covariance)
