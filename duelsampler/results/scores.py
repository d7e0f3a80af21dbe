"""Scores and their differences, in JNDs: a lead of 1 wins three decided duels in four."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from duelsampler.members.base import spread_over
from duelsampler.space.parameters import Array
from duelsampler.space.space import Setting


@dataclass(frozen=True)
class Score:
    """The scores that are asked for together have a mean of 0."""

    setting: Setting
    score: float
    low: float
    high: float
    chance_best: float  # among those asked for
    answers: int  # in which it took part, ratings included
    trial: int | None = None
    ruled_out: str | None = None  # why it can't be recommended


@dataclass(frozen=True)
class Difference:
    """By how much one setting leads another."""

    score: float
    low: float
    high: float
    chance_better: float


@dataclass(frozen=True)
class Credence:
    """The chance that the judges have any preference. The draws take that for granted, so each figure allows for it."""

    chance: float

    def interval(self, draws: Array, level: float) -> Array:
        """(2, N), from (N, S). With no preference every score is 0, so doubt stretches an interval towards that."""
        tails = [(1 - level) / 2, (1 + level) / 2]
        low, high = np.quantile(draws, tails, axis=1)
        if doubted := round((1 - self.chance) * draws.shape[1]):
            mixed = draws.copy()
            mixed[:, spread_over(draws.shape[1], doubted)] = 0
            lower, higher = np.quantile(mixed, tails, axis=1)
            low, high = np.minimum(low, lower), np.maximum(high, higher)
        return np.array([low, high], float)

    def chances(self, counts: Array, even: Array) -> Array:
        """Of some outcomes, from how often each came up in the draws, and would by luck alone."""
        return np.asarray(self.chance * counts / counts.sum() + (1 - self.chance) * even / even.sum())

    def chances_best(self, draws: Array) -> Array:
        """(N), from (N, S). Equal ones share a draw."""
        top = (draws == draws.max(axis=0)).astype(np.float32)
        return self.chances((top / top.sum(axis=0)).sum(axis=1, dtype=float), np.ones(len(draws)))

    def difference(self, draws: Array, level: float) -> Difference:
        """From (2, S)."""
        lead = draws[0] - draws[1]
        low, high = self.interval(lead[None], level)[:, 0].tolist()
        score = float(lead.mean(dtype=float))
        return Difference(score, min(low, score), max(high, score), float(self.chances_best(draws)[0]))
