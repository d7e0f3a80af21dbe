"""What a member of the ensemble is given, and what it gives back."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from duelsampler.log.duels import EVERYONE, Audience
from duelsampler.members.effort import Effort
from duelsampler.model.observations import Observations
from duelsampler.model.ops import Tensors
from duelsampler.model.priors import HINT_TRUST, Uniform
from duelsampler.model.team import STRANGERS, Shares
from duelsampler.space.parameters import Array
from duelsampler.space.space import Space, distinct, point_keys

if TYPE_CHECKING:
    from duelsampler.members.peak.shape import Model
    from duelsampler.members.search import Optima, Search
    from duelsampler.members.tradeoff.outcomes import Outcomes

# With more rows than this, answers are only checked in part, and a fit leans to those of its audience.
MANY_ROWS = 400
_CONTENDERS = 32


class People(NamedTuple):
    """What earlier people were like, beside their mean utility. `Prior` explains the fields."""

    spread: Array  # (ordered columns)
    relevance: Array  # (columns)
    height: float
    own_taste: float
    one_peak: float


@dataclass(frozen=True, eq=False)
class Hint:
    """What may be like the judge's utility, as far as the answers bear it out."""

    utility: Callable[[Array], Array]  # points -> (N). Its multiple's spread is a share of the amplitude.
    peak: Array
    distance: Uniform | None  # the prior on how far the judge's peak lies from this one, if this one is known at all
    proxy: str | None = None
    trust: float = HINT_TRUST  # the multiple of it that is expected
    people: People | None = None


@dataclass(frozen=True)
class Task:
    model: Model
    space: Space
    observations: Observations
    seed: int
    effort: Effort
    hints: Sequence[Hint] = ()  # the most trusted first
    outcomes: Outcomes | None = None  # where the answers are about a trade-off
    measured: bool = False  # The ratings are an instrument's, and so have little noise.
    focus: Audience = EVERYONE  # whose answers come first, where a member can't read them all

    @property
    def people(self) -> People | None:
        return self.hints[0].people if self.hints else None

    @property
    def trust(self) -> Array:
        return np.array([hint.trust for hint in self.hints])


class Draws(ABC):
    """Whole utility functions, drawn from one member's posterior."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def take(self, which: Array) -> Self:
        """Some of the draws. The indexes rise."""

    @abstractmethod
    def utility(self, points: Array) -> Array:
        """(N, S), in units of the judge's noise."""

    def optima(self, search: Search) -> Optima:
        """Each draw's best allowed point."""
        return search.from_scratch(self)

    def stiffness(self, space: Space) -> Array:
        """(S, columns): how much a miss in each column costs. Each row sums to 1."""
        return np.full((len(self), len(space.names)), 1 / len(space.names))

    def unknowns(self, space: Space, optima: Array, home: Array) -> Array:
        """(S, Q): what duels should settle, as each draw has it. Here, how the likely optima stand among each other."""
        optima = np.random.default_rng(0).permutation(optima)
        # Unordered choices tell nothing of each other, so each needs a column of its own.
        optima = optima[: _CONTENDERS if space.ordered and space.size > 2 * _CONTENDERS else None]
        chances = np.array(list(Counter(point_keys(optima)).values())) / len(optima)
        return weighted_contrasts(self.utility(optima[distinct(optima)]), chances)

    def own_utility(self, points: Array) -> Array:
        """(S): of each draw at a point of its own."""
        batches = np.array_split(np.arange(len(self)), len(self) // 64 + 1)
        return np.concatenate([np.diagonal(self.take(rows).utility(points[rows])) for rows in batches])

    def thinned(self, count: int) -> Self:
        return self if count >= len(self) else self.take(spread_over(len(self), count))


def weighted_contrasts(utility: Array, weights: Array) -> Array:
    """(S, N), from (N, S): how each draw departs from the rest on how the points stand. The weights sum to 1."""
    leads = utility.T - (utility.T @ weights)[:, None]
    return np.asarray((leads - leads.mean(axis=0)) * np.sqrt(weights))


def spread_over(length: int, count: int) -> Array:
    return np.linspace(0, length - 1, count).round().astype(int)


class Member(ABC):
    """Making one sets its fit going. `finish` waits for that, or raises FitError."""

    description: str  # for the report's method
    traits: Tensors  # of each judge: (J, S), or (J, 1) where only the mean is kept
    unsettled = False  # The fit did not converge.

    def __init__(self, task: Task) -> None:
        self.task = task

    @staticmethod
    @abstractmethod
    def log_odds(task: Task) -> float | None:
        """Its standing among the members before any answer, or None if it is not for this task."""

    def prepare(self) -> None:  # noqa: B027
        """Gets ready in the background for the fits that will follow this one."""

    def finish(self) -> None:  # noqa: B027
        pass

    @abstractmethod
    def draws(self, shares: Shares, count: int, rng: np.random.Generator) -> Draws: ...

    @abstractmethod
    def margins(self, asked: Observations) -> tuple[Array, Array | float]:
        """(M, S): normal distributions for the margins of some pairs, as means and variances. S is that of `traits`."""

    def disagreement(self, pairs: Array, shares: Shares, count: int) -> Array:
        """(count): in each draw, how much the margin of a typical one of these pairs varies within the audience."""
        asked = Observations.between(pairs, *shares.cells(STRANGERS), self.task.observations.team)
        margins = self.margins(asked)[0]
        variances = margins.reshape(len(pairs), -1, margins.shape[1]).var(axis=1)
        return np.asarray(np.median(variances, axis=0)[spread_over(margins.shape[1], count)])

    def lapses(self, count: int) -> Array:
        """(J, count): draws of each judge's share of random answers."""
        return np.asarray(self.traits["lapse"][:, spread_over(self.traits["lapse"].shape[1], count)])

    def held_out(self, rows: Array) -> Array:
        """The log chance of each of the flagged rows, had its whole answer not been given. Only rivals need it."""
        raise NotImplementedError

    def evidence(self) -> float | None:
        """The log Bayes factor against judges with no preference, if the member can tell."""
        return None
