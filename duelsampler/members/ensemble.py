"""The members that suit a task, fitted to the same answers and weighed by how well they predict held-out ones."""

from __future__ import annotations

import itertools
import math
import threading
import warnings
from functools import cached_property

import numpy as np

from duelsampler.log.duels import Audience
from duelsampler.members.base import Draws, Member, Task, spread_over
from duelsampler.members.gp.member import Process
from duelsampler.members.items.member import Items
from duelsampler.members.peak.member import Peak
from duelsampler.members.tradeoff.member import TradeOff
from duelsampler.model import response
from duelsampler.model.observations import Observations
from duelsampler.model.ops import Tensors
from duelsampler.model.team import Shares
from duelsampler.space.parameters import Array
from duelsampler.worker.job import FitError

# Those that work in the background come first. One of the rest suits every task, and can't fail.
MEMBERS: tuple[type[Member], ...] = (Peak, Process, Items, TradeOff)

_MOST_CHECKED = {False: 600, True: 2400}  # rows, in a quick fit and in a thorough one
_WORST_MISS = math.log(0.002)  # One wild answer must not decide between the members.
_NEGLIGIBLE = 0.02
_MOST_CELLS = 64
_LAPSES = 200  # draws


class Ensemble:
    @np.errstate(all="ignore")  # A fit that overflows is reported as one that diverged.
    def __init__(self, task: Task) -> None:
        self.task, self.seen, self._checked = task, task.seen, task.seen.first(_MOST_CHECKED[task.thorough])
        self._odds = {kind(task): odds for kind in MEMBERS if (odds := kind.log_odds(task)) is not None}
        self._started, self._scores = list(self._odds), dict[Member, float]()
        self.trouble: str | None = None
        for member in reversed(self._started):
            try:
                member.finish()
            except FitError as error:
                self.trouble = (
                    f"The fit failed ({error}), so a simpler model of all the answers stands in. None is lost."
                )
                # A program that is ending stops its own fits.
                if not error.told and threading.main_thread().is_alive():
                    error.told = True
                    warnings.warn(self.trouble, RuntimeWarning, stacklevel=2)
                del self._odds[member]
                continue
            if len(self._started) > 1 and len(self.seen):
                held_out = np.maximum(member.held_out(self._checked), _WORST_MISS)
                self._scores[member] = float(self.seen.weight[self._checked] @ held_out)

    def prepare(self) -> None:
        for member in self._started:
            member.prepare()

    @cached_property
    def weights(self) -> dict[Member, float]:
        """Of the members that count."""
        return self._weighed(self._scores)

    @cached_property
    def _predictive_weights(self) -> dict[Member, float]:
        """The charge for flattery helps to find a peak, but recorded people are predicted better without it."""
        checked = self._checked.mean() if len(self.seen) else 0
        return self._weighed({member: score + checked * member.flattery for member, score in self._scores.items()})

    def _weighed(self, scores: dict[Member, float]) -> dict[Member, float]:
        standing = np.minimum([odds + scores.get(member, 0) for member, odds in self._odds.items()], 1e30)
        shares = np.exp(standing - standing.max())
        shares[shares < _NEGLIGIBLE * shares.sum()] = 0
        return {member: float(share) for member, share in zip(self._odds, shares / shares.sum(), strict=True) if share}

    def _allotted(self, count: int) -> list[tuple[Member, int]]:
        ends = np.round(np.cumsum([0, *self.weights.values()]) * count).astype(int)
        return [(member, int(own)) for member, own in zip(self.weights, np.diff(ends), strict=True) if own]

    @cached_property
    def unsettled(self) -> bool:
        return sum(weight for member, weight in self.weights.items() if member.unsettled) > 0.5

    @cached_property
    def overruled(self) -> float:
        """By how many nats a member that the user's choice of model leaves out predicts better than any that counts."""
        scores = self._scores
        return max(scores.values()) - max(scores[member] for member in self.weights) if scores else 0.0

    @cached_property
    def evidence(self) -> float:
        """The log Bayes factor for any preference at all.

        One member knows its own, and the others' differ from that as their weights do: by the held-out answers.
        """
        if not len(self.seen):
            return 0.0
        known, evidence = next((m, nats) for m in self._odds if (nats := m.evidence()) is not None)
        if not self._scores:
            return evidence
        odds = np.minimum(list(self._odds.values()), 0)
        leads = np.array([self._scores[member] - self._scores[known] for member in self._odds])
        return float(evidence + np.logaddexp.reduce(odds + leads) - np.logaddexp.reduce(odds))

    @cached_property
    def lapses(self) -> Array:
        """(J, draws): each judge's share of random answers."""
        return np.hstack([member.lapses(count) for member, count in self._allotted(_LAPSES)])

    @cached_property
    def traits(self) -> Tensors:
        """Each judge's expected traits, (J, 1)."""
        return {
            name: sum(
                weight * member.traits[name].mean(axis=1, keepdims=True) for member, weight in self.weights.items()
            )
            for name in response.TRAITS
        }

    def shares(self, audience: Audience) -> Shares:
        """A judge counts in a compromise as far as their answers are not random."""
        judges, contexts = self.seen.team.shares(audience)
        if np.count_nonzero(judges) > 1:
            judges = judges * (1 - self.lapses.mean(axis=1))
        return Shares(judges / judges.sum(), contexts)

    def draws(self, shares: Shares, count: int) -> tuple[list[Draws], Array]:
        """From each member in proportion to its weight, and (S) the margin below which the audience ties in each."""
        rng, drawn, thresholds = np.random.default_rng([self.task.seed, 8]), [], []
        for member, own in self._allotted(count):
            drawn.append(member.draws(shares, own, rng))
            ties = member.traits["tie"]
            thresholds.append(shares.judges @ ties[:, spread_over(ties.shape[1], own)])
        return drawn, np.concatenate(thresholds).astype(np.float32)

    def win_probability(self, points: Array, audience: Audience) -> float:
        """For the first of two points, and a judge and context drawn at random from the audience."""
        team = self.seen.team
        judges, contexts = map(np.flatnonzero, team.shares(audience))
        if len(judges) * len(contexts) <= _MOST_CELLS:
            cells = np.array(list(itertools.product(judges, contexts)))
        else:
            rng = np.random.default_rng(0)
            cells = np.column_stack([np.resize(rng.permutation(names), _MOST_CELLS) for names in (judges, contexts)])
        asked, chance = Observations.between(points, cells[:, 0], cells[:, 1], team), 0.0
        for member, weight in self._predictive_weights.items():
            chance += (
                weight * response.win_chance(*member.margins(asked), response.of_rows(member.traits, asked)).mean()
            )
        return float(chance)
