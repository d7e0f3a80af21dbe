"""Every kind of evidence as weighted pairs of points."""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from duelsampler.log.duels import EVERYONE, Answer, Audience, Rating
from duelsampler.model.team import Team
from duelsampler.space.parameters import Array
from duelsampler.space.space import Setting, Space

Order = Sequence[Sequence[int]]  # groups of indexes, best first


class _Ranking(NamedTuple):
    options: Sequence[Setting]
    order: Order
    judge: str | None
    context: str | None
    shown: Sequence[int] | None = None
    line: bool = False


@dataclass(frozen=True)
class Pairs:
    """Each array but `points` has one row a pair."""

    points: Array  # every option of every answer
    ends: Array  # the rows of `points` that hold the better one and the worse one
    tie: Array
    weight: Array
    side: Array  # 1 if the better one was shown first and the worse one last, -1 if the reverse, 0 if unknown
    answer: Array  # Pairs from one answer have the same number, and lie together.
    judge: Array  # an index into `team.judges`
    context: Array  # an index into `team.contexts`
    team: Team

    def __len__(self) -> int:
        return len(self.weight)

    @property
    def better(self) -> Array:
        return self.points[self.ends[:, 0]]

    @property
    def worse(self) -> Array:
        return self.points[self.ends[:, 1]]

    @property
    def answers(self) -> int:
        return len(np.unique(self.answer))

    def take(self, rows: slice | Array) -> Pairs:
        used, ends = np.unique(self.ends[rows], return_inverse=True)
        names = ("tie", "weight", "side", "answer", "judge", "context")
        columns = {name: getattr(self, name)[rows] for name in names}
        return replace(self, points=self.points[used], ends=ends.reshape(-1, 2), **columns)

    def sample(self, count: int) -> Pairs:
        """About `count` pairs at most: whole answers, evenly spread."""
        if len(self) <= count:
            return self
        numbers = np.unique(self.answer)
        kept = np.random.default_rng(0).permutation(numbers)[: math.ceil(len(numbers) * count / len(self))]
        return self.take(np.isin(self.answer, kept))

    @cached_property
    def independent(self) -> Pairs:
        """Pairs that share no option, picked blindly. From a judge with no preference they are coin flips.

        All of a ranking's pairs are not: even a random order never contradicts itself.
        """
        if self.answers == len(self):
            return self
        used, kept = set[int](), np.zeros(len(self), bool)
        for row in np.argsort(np.random.default_rng(0).random(len(self))):
            if used.isdisjoint(ends := self.ends[row].tolist()):
                used.update(ends)
                kept[row] = True
        return replace(self.take(kept), weight=np.ones(kept.sum(), np.float32))

    def with_overlap(self, count: int, overlap: float) -> Pairs:
        """The same pairs, if those of one answer share only this part of the noise that they would among equals.

        It applies to the first `count`.
        """
        weight = self.weight.copy()
        weight[:count] = 1 / (1 + (1 / weight[:count] - 1) * overlap)
        return replace(self, weight=weight)

    def flipped(self) -> Pairs:
        """The same pairs, had each gone the other way."""
        return replace(self, ends=self.ends[:, ::-1], side=-self.side)

    @classmethod
    def between(cls, points: Array, judge: Array, context: Array, team: Team) -> Pairs:
        """The first of two points beating the second, for each judge and context."""
        zeros, ends = np.zeros(len(judge), np.float32), np.tile([0, 1], (len(judge), 1))
        return cls(points, ends, zeros, zeros + 1, zeros, np.arange(len(judge)), judge, context, team)

    @classmethod
    def of(
        cls, space: Space, answers: Sequence[Answer], ratings: Sequence[Rating] = (), audience: Audience = EVERYONE
    ) -> Pairs:
        """The ratings' pairs come first. A judge or context that only the audience names joins the team."""
        rankings = [*_rankings(ratings)]
        rankings += [_Ranking(a.duel.options, a.order, a.judge, a.duel.context, a.shown, a.duel.line) for a in answers]
        judges = _numbered([ranking.judge for ranking in rankings], audience.judge)
        contexts = _numbered([ranking.context for ranking in rankings], audience.context)
        settings: list[Setting] = []
        rows = []
        for number, (options, order, judge, context, shown, line) in enumerate(rankings):
            first, source = len(settings), (number, judges[judge], contexts[context])
            for better, worse, weight in _break_up(order, line):
                side = (shown.index(worse) - shown.index(better)) / (len(shown) - 1) if shown else 0
                rows.append((first + better, first + worse, len(order) == 1, weight, side, *source))
            settings += options
        table = np.array(rows, float).reshape(-1, 8)
        tie, weights, sides = table[:, 2:5].T.astype(np.float32)
        answer, judge_at, context_at = table[:, 5:].T.astype(int)
        team = Team(tuple(judges), tuple(contexts))
        ends = table[:, :2].astype(int)
        return cls(space.encode(settings), ends, tie, weights, sides, answer, judge_at, context_at, team)


def _numbered(names: list[str | None], asked: str | None) -> dict[str | None, int]:
    listed = dict.fromkeys(names if names and asked is None else [*names, asked])
    return {name: index for index, name in enumerate(listed)}


def _rankings(ratings: Sequence[Rating]) -> Iterator[_Ranking]:
    """Ratings, dealt at random into small rankings within each judge and context.

    So any scale serves, each rating counts once, and the pairs grow no faster than the ratings.
    """
    size = 12 if len(ratings) <= 100 else 6 if len(ratings) <= 600 else 4
    scales = defaultdict(list)
    for rating in ratings:
        scales[rating.judge, rating.context].append(rating)
    rng = np.random.default_rng(0)
    for (judge, context), scale in scales.items():
        for dealt in np.array_split(rng.permutation(len(scale)), math.ceil(len(scale) / size)):
            values = [scale[index].value for index in dealt]
            order = [[i for i, value in enumerate(values) if value == top] for top in sorted(set(values), reverse=True)]
            yield _Ranking([scale[index].setting for index in dealt], order if len(order) > 1 else (), judge, context)


def _break_up(order: Order, line: bool) -> Iterator[tuple[int, int, float]]:
    """Every pair that an answer implies.

    Pairs from one answer share its noise, so they are weighted to carry its information once. The
    weight comes from the variance of the options' ranks at equal utilities: it is 2 / k for the best
    of k, 3 / (k + 1) for a full ranking, and 1 for two options.
    """
    sizes = [len(group) for group in order]
    count = sum(sizes)
    if len(order) == 1:
        yield from ((a, b, 2 / count) for a, b in itertools.combinations(order[0], 2))
    for above, below in itertools.combinations(order, 2):
        weight = 3 * (count**2 - sum(n**2 for n in sizes)) / (count**3 - sum(n**3 for n in sizes))
        for a, b in itertools.product(above, below):
            # Along a line, only the winner's neighbours are real rivals, so they share less of the noise.
            yield a, b, max(weight, 0.7 / abs(a - b) ** 1.5) if line and sizes == [1, count - 1] else weight
