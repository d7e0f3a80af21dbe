"""What the members with a Gaussian prior share: a team's parts, and a mixture of fits with different sizes."""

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

Size = tuple[float, dict[str, float]]
_ABSENT = 1e-9
_RESETTLE = 2  # sweeps, after the sizes have changed


def part(name: str, prior: priors.LogNormal) -> Size:
    return prior.median, {name: prior.spread}


def team_sizes(task: Task) -> list[Size]:
    """The amplitudes of what all share, and of a judge's, a context's and a cell's own part."""
    team = task.seen.team
    judges, contexts = len(team.judges) > 1, len(team.contexts) > 1
    sizes = [
        (1.0, {}) if team.alone else part("shared", priors.SHARED_PART),
        part("judge", priors.JUDGE_PART) if judges else (_ABSENT, {}),
        part("context", priors.CONTEXT_PART) if contexts else (_ABSENT, {}),
        part("cell", priors.CELL_PART) if judges and contexts else (_ABSENT, {}),
    ]
    median, spread = priors.MEASURED_AMPLITUDE if task.measured else priors.AMPLITUDE
    return [(median * share, {"amplitude": spread} | moves) for share, moves in sizes]


class GaussianMember(Member, Generic[B]):
    """`fits` are equally likely. They differ in their sizes, so that doubt about those reaches the intervals."""

    def __init__(self, task: Task, learned: Propagation[B], whole: Propagation[B], count: int) -> None:
        """The sizes are `learned` from independent rows. A rough utility would get credit for a mere ranking."""
        super().__init__(task)
        self._learned, self.whole, self.traits, self._count = learned, whole, whole.traits.values, count

    @cached_property
    def doubt(self) -> Array:
        return self._learned.doubt()

    @cached_property
    def fits(self) -> list[Propagation[B]]:
        if self._count == 1:
            return [self.whole]
        # A Latin hypercube, mirrored: few draws, but each size gets a fair spread.
        from scipy.special import ndtri

        half, rng = self._count // 2, np.random.default_rng([self.task.seed, 11])
        levels = ndtri((np.arange(half) + 0.5) / self._count)
        normal = rng.permuted(np.tile(levels / np.sqrt(np.mean(levels**2)), (len(self.doubt), 1)), axis=1)
        moves = (np.linalg.cholesky(self.doubt) @ (normal * rng.choice([-1, 1], normal.shape))).T
        return [self.whole.at(self.whole.normal + move, _RESETTLE) for move in (*moves, *-moves)]

    @abstractmethod
    def _margin_variances(self, pairs: Array) -> Array:
        """(fits): of a typical one of these pairs, under a prior whose amplitude is 1."""

    def disagreement(self, pairs: Array, shares: Shares, count: int) -> Array:
        judge, context = (own @ own for own in shares)
        unshared = 1 - np.array([1, judge, context, judge * context])
        variances = np.exp(2 * np.array([fit.sizes[:4] for fit in self.fits])) @ unshared
        each = 2 * math.ceil(count / len(self.fits) / 2)
        return np.repeat(variances * self._margin_variances(pairs), each)[spread_over(each * len(self.fits), count)]

    def lapses(self, count: int) -> Array:
        return self.whole.traits.lapses(count)

    def evidence(self) -> float:
        return (self.whole if self.task.seen.independent is self.task.seen else self._learned).log_evidence(self.doubt)
