"""Answers and ratings as rows of arrays. The rows depend on which answers there are, and not on their order."""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, lru_cache

import numpy as np

from duelsampler.log.duels import EVERYONE, Answer, Audience, Rating
from duelsampler.model.team import Shares, Team
from duelsampler.space.parameters import Array
from duelsampler.space.space import Space

Order = tuple[tuple[int, ...], ...]  # groups of indexes, best first
_KEPT_TOGETHER = 16  # ratings of one scale, in a sample. One alone says nothing.
_FEWEST_TIMES = 3
_MILD = 0.8  # Ratings up to twice as far out as this share of them keep about their size. Further ones are reined in.


@dataclass(frozen=True)
class Observations:
    """A row is a pair of options from one answer, or a rating. Each array but `points` has one entry a row.

    Equal answers are merged. Pairs come first, and then the ratings, a scale at a time.
    """

    team: Team
    points: Array  # each setting once
    ends: Array  # (M, 2): the rows of `points` that hold the better and the worse one. A rating's are the same.
    answer: Array  # An answer's rows lie together and share a number. The numbers are in no meaningful order.
    judge: Array  # an index into `team.judges`
    context: Array
    scale: Array  # 0 for a pair. The ratings of one judge in one context share a number.
    copies: Array  # how often this answer was given
    power: Array  # The pairs of one answer share its noise, so each counts for less than 1.
    tie: Array
    side: Array  # 1 if the better one was shown first and the worse one last, -1 if the reverse, 0 if unknown
    strength: Array  # 1 to 3, or 0 if it was not given
    speed: Array  # a normal score among the judge's timed answers, or NaN
    value: Array  # a rating, standardised within its scale
    outcomes: Array  # (M, 2, goals): the levels that the judge was shown for each end, or NaN

    def __len__(self) -> int:
        return len(self.answer)

    @property
    def weight(self) -> Array:
        return np.asarray(self.copies * self.power)

    @property
    def rated(self) -> Array:
        return self.scale > 0

    @property
    def decided(self) -> Array:
        """Whether one option won."""
        return np.asarray(~self.rated & (self.tie == 0))

    @property
    def better(self) -> Array:
        return self.points[self.ends[:, 0]]

    @property
    def worse(self) -> Array:
        return self.points[self.ends[:, 1]]

    def answers(self, rows: Array | slice = slice(None)) -> int:
        """How many answers and ratings these rows come from."""
        return int(self.copies[rows][np.unique(self.answer[rows], return_index=True)[1]].sum())

    def of_audience(self, shares: Shares) -> Array:
        judges, contexts = ((own > 0) | ~own.any() for own in shares)
        return np.asarray(judges[self.judge] & contexts[self.context])

    def take(self, rows: slice | Array) -> Observations:
        used, ends = np.unique(self.ends[rows], return_inverse=True)
        columns = {field.name: getattr(self, field.name)[rows] for field in fields(self)[3:]}
        return Observations(self.team, self.points[used], ends.reshape(-1, 2), **columns).rescaled(columns["scale"])

    def apart(self) -> Observations:
        """With a point of its own for each judge and context that met a setting."""
        if self.team.alone:
            return self
        cells = self.judge * len(self.team.contexts) + self.context
        used, ends = np.unique(cells[:, None] * len(self.points) + self.ends, return_inverse=True)
        return replace(self, points=self.points[used % max(len(self.points), 1)], ends=ends.reshape(-1, 2))

    @cached_property
    def groups(self) -> Array:
        """For each point, a number from 0 that it shares with all that a chain of duels or scales links it to."""
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        others = np.where(self.rated, len(self.points) + self.scale, self.ends[:, 1])
        size = len(self.points) + self.scale.max(initial=0) + 1
        labels = connected_components(coo_array((np.ones(len(self)), (self.ends[:, 0], others)), (size, size)), False)[
            1
        ]
        return np.unique(labels[: len(self.points)], return_inverse=True)[1]

    def rescaled(self, scale: Array) -> Observations:
        """With the ratings' scales cut up as these numbers say. Each has a mean of 0 and a sample variance of 1."""
        if not scale.any():
            return self
        sizes = np.bincount(scale)[scale]
        value = self.value - np.bincount(scale, self.value)[scale] / sizes
        spread = np.sqrt(np.bincount(scale, value**2)[scale] / np.maximum(sizes - 1, 1))
        # A lone rating, or several equal ones, say nothing.
        silent = (scale > 0) & (spread < 1e-9)
        return replace(self, scale=scale, value=value / np.maximum(spread, 1e-9) * ~silent, power=self.power * ~silent)

    def first(self, count: int, favoured: Array | None = None) -> Array:
        """Flags for about `count` rows: whole answers, picked blindly. Up to half are `favoured` rows."""
        if len(self) <= count:
            return np.ones(len(self), bool)
        rank = self.answer
        if favoured is not None and favoured.any():
            rank = np.where(favoured & (rank <= np.sort(rank[favoured])[: count // 2][-1]), -1, rank)
        return np.asarray(rank <= np.sort(rank)[count - 1])

    def sample(self, count: int, favoured: Array | None = None) -> Observations:
        return self if len(self) <= count else self.take(self.first(count, favoured))

    @cached_property
    def independent(self) -> Observations:
        """Without pairs that share an option of one answer. From a judge with no preference, the rest are coin flips.

        All of a ranking's pairs are not: even a random order never contradicts itself.
        """
        kept = np.bincount(self.answer)[self.answer] == 1
        if kept.all():
            return self
        used = set[object]()
        for row in np.random.default_rng(0).permutation(np.flatnonzero(~kept)):
            if used.isdisjoint(options := [(self.answer[row], end) for end in self.ends[row]]):
                used.update(options)
                kept[row] = True
        return replace(self.take(kept), power=np.ones(kept.sum()))

    @classmethod
    def between(cls, pairs: Array, judge: Array, context: Array, team: Team) -> Observations:
        """The first point of each pair beating the second. `pairs` is (P, 2, columns), and each has a row a cell."""
        points = np.concatenate(np.repeat(pairs, len(judge), axis=0))
        judge, context = np.tile(judge, len(pairs)), np.tile(context, len(pairs))
        zeros, ends = np.zeros(len(judge), int), np.arange(len(points)).reshape(-1, 2)
        plain = zeros + 1, zeros + 1, zeros, zeros, zeros, zeros + np.nan, zeros, np.zeros((len(judge), 2, 0))
        return cls(team, points, ends, np.arange(len(judge)), judge, context, zeros, *plain)

    @classmethod
    def of(
        cls,
        space: Space,
        answers: Sequence[Answer],
        ratings: Sequence[Rating] = (),
        audience: Audience = EVERYONE,
        measured: bool = False,
        outcomes: Array | None = None,
    ) -> Observations:
        """`measured` ratings are an instrument's, and have no slips to rein in.

        `outcomes` has a row for each answer's options, and then for each rating.
        """
        names = [(a.judge, a.duel.context) for a in answers] + [(rating.judge, rating.context) for rating in ratings]
        team = Team.of((judge for judge, _ in names), (context for _, context in names), audience)
        judges, contexts = ({name: i for i, name in enumerate(listed)} for listed in (team.judges, team.contexts))
        cells = [(judges[judge], contexts[context]) for judge, context in names]
        settings = [option for answer in answers for option in answer.duel.options]
        encoded = space.encode(settings + [rating.setting for rating in ratings])
        seen, places = _distinct(encoded if outcomes is None else np.hstack([encoded, outcomes]))
        pairs = _pairs(answers, cells[: len(answers)], iter(places))
        rated = _ratings(ratings, cells[len(answers) :], places[len(settings) :], measured)
        table = np.array(pairs + rated, float).reshape(-1, 13).T
        # A sample goes by the answers' numbers, so those of one batch of ratings are neighbours.
        listed, batches = np.unique(table[2], return_inverse=True)
        numbers = np.random.default_rng(0).permutation(len(listed))[batches] * _KEPT_TOGETHER
        numbers[len(pairs) :] += np.arange(len(rated)) % _KEPT_TOGETHER
        judge, context, scale = table[3:6].astype(int)
        (points, rows), ends = _distinct(seen[:, : len(space.names)]), table[:2].T.astype(int)
        columns = numbers, judge, context, scale, *table[6:], seen[:, len(space.names) :][ends]
        whole = cls(team, points, np.array(rows, int)[ends], *columns).rescaled(scale)
        return whole.take(whole.power > 0)


def _distinct(points: Array) -> tuple[Array, list[int]]:
    """The different points in sorted order, and where each of the given ones is among them."""
    keys = np.nan_to_num(points, nan=-9)
    order = np.lexsort(keys.T)
    new, places = np.diff(keys[order], axis=0, prepend=np.nan).any(axis=1), np.empty(len(points), int)
    places[order] = np.cumsum(new) - 1
    return points[order[new]], places.tolist()


def normal_scores(values: Sequence[float]) -> Array:
    """Standard normal values in the same order. Equal ones stay equal."""
    from scipy.special import ndtri

    ordered = np.sort(values)
    ranks = np.searchsorted(ordered, values) + np.searchsorted(ordered, values, side="right")
    return np.asarray(ndtri(ranks / (2 * len(values))))


def shrunk(values: Array, errors: Array) -> Array:
    """Each is drawn towards the mean as far as its standard error says that it may be luck."""
    finite = np.isfinite(values)
    if not errors.any() or not finite.any():
        return values
    mean, variance = values[finite].mean(), values[finite].var() or 1.0
    return np.asarray(mean + (values - mean) * variance / (variance + errors**2))


def reined_in(values: Array, among: Array) -> Array:
    """Nearly the same but for offset and spread, with outliers drawn in, so that a typing slip can't decide."""
    deviations = np.sort(np.abs(among - (middle := np.median(among))))
    reach = 2 * (deviations[int(_MILD * (len(among) - 1))] or deviations[-1]) or 1.0
    return np.asarray(np.arcsinh((values - middle) / reach))


def _speeds(answers: Sequence[Answer]) -> list[float]:
    """Infinite where there is none, which unlike NaN can be sorted. Only a win of one option over another has one."""
    speeds, timed = [np.inf] * len(answers), defaultdict(dict)  # type: ignore[var-annotated]
    for index, answer in enumerate(answers):
        if answer.seconds is not None and len(answer.order) == len(answer.duel.options) == 2:
            timed[answer.judge][index] = -answer.seconds
    for times in timed.values():
        if len(set(times.values())) >= _FEWEST_TIMES:
            scores = normal_scores(list(times.values()))
            for index, speed in zip(times, ((scores - scores.mean()) / scores.std()).round(9).tolist(), strict=True):
                speeds[index] = speed
    return speeds


def _pairs(answers: Sequence[Answer], cells: list[tuple[int, int]], places: Iterator[int]) -> list[tuple[float, ...]]:
    """Rows: two ends, a batch, and then the fields of `Observations` from `judge` on."""
    said: Counter[tuple[tuple[tuple[float, ...], ...], tuple[int, int], int, float]] = Counter()
    for answer, cell, speed in zip(answers, cells, _speeds(answers), strict=True):
        at = list(itertools.islice(places, len(answer.duel.options)))
        pairs = [(at[a], at[b], *rest) for a, b, *rest in _break_up(answer.order, answer.shown, answer.duel.line)]
        said[tuple(sorted(pairs)), cell, answer.strength or 0, speed] += answer.count
    return [
        (better, worse, batch, *cell, 0, copies, power, tie, side, strength, speed if speed < np.inf else np.nan, 0)
        for batch, ((pairs, cell, strength, speed), copies) in enumerate(sorted(said.items()))
        for better, worse, power, tie, side in pairs
    ]


def _ratings(
    ratings: Sequence[Rating], cells: list[tuple[int, int]], places: list[int], measured: bool
) -> list[tuple[float, ...]]:
    scales = defaultdict(list)
    for rating, cell, place in zip(ratings, cells, places, strict=True):
        scales[cell].append((place, rating.value))
    rows: list[tuple[float, ...]] = []
    rng = np.random.default_rng(0)
    for scale, (cell, own) in enumerate(sorted(scales.items()), 1):
        own_places, values = rng.permutation(sorted(own)).T
        first = len(rows)
        for index, (place, value) in enumerate(
            zip(own_places, values if measured else reined_in(values, values), strict=True)
        ):
            rows.append(
                (place, place, -1 - first - index // _KEPT_TOGETHER, *cell, scale, 1, 1, 0, 0, 0, np.nan, value)
            )
    return rows


@lru_cache(maxsize=4096)
def _break_up(order: Order, shown: tuple[int, ...] | None, line: bool) -> list[tuple[int, int, float, bool, float]]:
    """Every pair that an answer implies: better, worse, power, tie and side.

    The power makes the pairs carry the answer's information once. It comes from the variance of the options' ranks at
    equal utilities: 2 / k for the best of k, 3 / (k + 1) for a full ranking, and 1 for two options.
    """
    sizes = [len(group) for group in order]
    count, pairs = sum(sizes), []
    if len(order) == 1:
        pairs = [(a, b, 2 / count) for a, b in itertools.combinations(order[0], 2)]
    for above, below in itertools.combinations(order, 2):
        power = 3 * (count**2 - sum(n**2 for n in sizes)) / (count**3 - sum(n**3 for n in sizes))
        # Along a line, only the winner's neighbours are real rivals, so they share less of the noise.
        slid = line and sizes == [1, count - 1]
        pairs += [(a, b, max(power, slid * 0.7 / abs(a - b) ** 1.5)) for a, b in itertools.product(above, below)]
    return [
        (a, b, power, len(order) == 1, (shown.index(b) - shown.index(a)) / (len(shown) - 1) if shown else 0)
        for a, b, power in pairs
    ]
