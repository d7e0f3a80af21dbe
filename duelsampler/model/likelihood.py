"""One likelihood for every kind of answer: each becomes weighted pairs, with a probit response."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from duelsampler.log.duels import Answer
from duelsampler.model.base import Blocks, Layout
from duelsampler.model.ops import Ops, Tensor, Tensors
from duelsampler.space.parameters import Array
from duelsampler.space.space import Setting, Space


@dataclass(frozen=True)
class Pairs:
    """The answers as pairs of points. Each array has one row a pair."""

    better: Array
    worse: Array
    tie: Array
    weight: Array
    side: Array  # 1 if the better one was shown first and the worse one last, -1 if the reverse, 0 if unknown
    judge: Array  # an index into `judges`
    judges: tuple[str | None, ...]

    def __len__(self) -> int:
        return len(self.weight)

    def take(self, rows: slice | Array) -> Pairs:
        arrays = (self.better, self.worse, self.tie, self.weight, self.side, self.judge)
        better, worse, tie, weight, side, judge = (values[rows] for values in arrays)
        return Pairs(better, worse, tie, weight, side, judge, self.judges)

    @classmethod
    def of(cls, space: Space, answers: Sequence[Answer]) -> Pairs:
        judges = {judge: i for i, judge in enumerate(dict.fromkeys(answer.judge for answer in answers))}
        settings: list[Setting] = []
        rows = []
        for answer in answers:
            shown = answer.shown
            for better, worse, weight in _break_up(answer.order):
                side = (shown.index(worse) - shown.index(better)) / (len(shown) - 1) if shown else 0
                first = len(settings)
                rows.append((first + better, first + worse, len(answer.order) == 1, weight, side, judges[answer.judge]))
            settings += answer.duel.options
        points, table = space.encode(settings), np.array(rows, float).reshape(-1, 6)
        better_at, worse_at, judge_at = table[:, [0, 1, 5]].T.astype(int)
        tie, weights, sides = table[:, 2:5].T.astype(np.float32)
        return cls(points[better_at], points[worse_at], tie, weights, sides, judge_at, tuple(judges))


def _break_up(order: Sequence[Sequence[int]]) -> Iterator[tuple[int, int, float]]:
    """Every pair that an answer implies.

    Pairs from one answer share its noise, so they are weighted to carry its information once: 2 / k
    for a best or worst of k (as Plackett-Luce has at equal utilities), 3 / (k + 1) for a full
    ranking (from the variance of Kendall's score). Both are 1 for two options.
    """
    count = sum(map(len, order))
    weight = 3 / (count + 1) if len(order) == count else 2 / count if count else 0
    if len(order) == 1:
        yield from ((a, b, weight) for a, b in itertools.combinations(order[0], 2))
    for above, below in itertools.combinations(order, 2):
        yield from ((a, b, weight) for a in above for b in below)


def blocks(layout: Layout) -> Blocks:
    return {"lapse": (layout.judges,), "bias": (), "threshold": ()}


def constants(pairs: Pairs, layout: Layout, fallible: bool) -> Tensors:
    named = np.zeros((layout.judges, 1), np.float32)
    named[: len(pairs.judges), 0] = [judge is not None for judge in pairs.judges]
    return {
        "may_lapse": np.maximum(named, np.float32(fallible)),
        "team": np.float32(len(pairs.judges) > 1),
        "may_favour": np.float32(fallible),
        "may_tie": np.float32(pairs.tie.any()),
    }


def derive(ops: Ops, latent: Tensors, constants: Tensors) -> Tensors:
    # Most judges slip a few times in a hundred; the cubic tail leaves room for one who only clicks.
    careless = latent["lapse"] + 0.4 * constants["team"]
    tail = ops.maximum(careless, 0.0)
    bias = latent["bias"]
    return {
        "lapse": constants["may_lapse"] * ops.sigmoid(-4.0 + 1.3 * careless + 0.5 * tail * tail * tail),
        "bias": constants["may_favour"] * bias * (0.1 + 0.15 * bias * bias),
        "threshold": constants["may_tie"] * 0.8 * ops.exp(0.8 * latent["threshold"]),
    }


def log_likelihood(ops: Ops, margin: Tensor, derived: Tensors, pairs: Tensors, may_tie: Tensor) -> Tensor:
    """(M, S), unweighted. margin: (M, S), the better option's utility less the worse one's."""
    tie, threshold = pairs["tie"][:, None], derived["threshold"]
    favour = pairs["side"][:, None] * derived["bias"]
    felt = margin + favour
    # A tie is symmetric, and its lower tail is the accurate one.
    felt = ops.where(tie > 0, ops.minimum(felt, -felt), felt)
    upper = felt + (2 * tie - 1) * threshold
    clipped = ops.maximum(upper, -8.0)
    attentive = ops.ndtr(clipped) - tie * ops.ndtr(felt - threshold)
    random = tie / 3 + (1 - tie) * (1 - may_tie / 3) * (0.5 + 0.5 * ops.tanh(0.8 * favour))
    lapse = ops.dot(pairs["judge"], derived["lapse"])
    # Float32 loses the probit's far tail. Where no lapse covers it, go on with its asymptote.
    far_tail = ops.where(lapse > 0, 0.0, 0.5 * (clipped * clipped - upper * upper))
    return ops.log((1 - lapse) * attentive + lapse * random + 1e-30) + far_tail
