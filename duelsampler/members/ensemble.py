"""The members that suit a task, fitted to the same answers and weighed by how well they predict held-out ones."""

from __future__ import annotations

import math
import threading
import warnings
from functools import cached_property

import numpy as np

from duelsampler.log.duels import Audience
from duelsampler.members.base import Draws, Member, Task, spread_over
from duelsampler.members.gp.member import GaussianProcess
from duelsampler.members.items.member import Items
from duelsampler.members.peak.member import Peak
from duelsampler.members.tradeoff.member import TradeOff
from duelsampler.model import response
from duelsampler.model.observations import Observations
from duelsampler.model.ops import Tensors
from duelsampler.model.team import Shares
from duelsampler.model.traits import log_indifference
from duelsampler.space.parameters import Array
from duelsampler.worker.job import FitError

# Those that work in the background come first. One of the rest suits every task, and can't fail.
MEMBERS: tuple[type[Member], ...] = (Peak, GaussianProcess, Items, TradeOff)

_WORST_MISS = math.log(0.002)  # One wild answer must not decide between the members.
_NEGLIGIBLE = 0.02
_DECISIVE = 6.0  # nats of evidence, beyond which more would change nothing that is said
_MOST_CELLS = 64
_TYPICAL_PAIRS = 16
_LAPSES = 200  # draws


class Ensemble:
    @np.errstate(all="ignore")  # A fit that overflows is reported as one that diverged.
    def __init__(self, task: Task) -> None:
        self.task, self.observations = task, task.observations
        self._checked = task.observations.first(task.effort.held_out_rows)
        self._odds = {kind(task): odds for kind in MEMBERS if (odds := kind.log_odds(task)) is not None}
        self._started, self._held_out = list(self._odds), dict[Member, Array]()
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
                    warnings.warn(self.trouble, RuntimeWarning, stacklevel=1)
                del self._odds[member]
                continue
            if len(self._started) > 1 and len(self.observations):
                held_out = np.maximum(member.held_out(self._checked), _WORST_MISS)
                self._held_out[member] = self.observations.weight[self._checked] * held_out
        self._scores = {member: float(rows.sum()) for member, rows in self._held_out.items()}

    def prepare(self) -> None:
        for member in self._started:
            member.prepare()

    @cached_property
    def weights(self) -> dict[Member, float]:
        """Of the members that count."""
        standing = np.minimum([odds + self._scores.get(member, 0) for member, odds in self._odds.items()], 1e30)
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

    @property
    def peak_lead(self) -> float:
        """By how many nats the peak family predicts held-out answers better than its rival. It is 0 without both."""
        return sum(nats if isinstance(m, Peak) else -nats for m, nats in self._scores.items()) * (len(self._scores) > 1)

    @cached_property
    def evidence(self) -> float:
        """The log Bayes factor for any preference at all: the mean of the members' own, which count alike.

        The quickest to tell comes first. Once that is decisive the rest could only add to it, and are not asked.
        """
        found, count = list[float](), len(self._odds)
        for member in reversed(self._odds) if len(self.observations) else ():
            if max(found, default=0) < _DECISIVE:
                nats = member.evidence()
                found, count = (found, count - 1) if nats is None else ([*found, nats], count)
        return float(np.logaddexp.reduce(found) - math.log(count)) if found else 0.0

    @cached_property
    def foresight(self) -> float:
        """By how many nats the best member predicts held-out duels better than the judges' habits alone do."""
        if not self._held_out:
            return 0.0
        duels = ~self.observations.rated[self._checked]
        by_habit = log_indifference(self.observations.take(self._checked), charged=False)
        return float(max(rows[duels].sum() for rows in self._held_out.values()) - by_habit)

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

    def _shares(self, audience: Audience) -> Shares:
        """A judge counts in a panel as far as their answers are not random."""
        judges, contexts = self.observations.team.shares(audience)
        if np.count_nonzero(judges) > 1:
            judges = judges * (1 - self.lapses.mean(axis=1))
            judges /= judges.sum()
        return Shares(judges, contexts)

    def draws(self, audience: Audience, count: int) -> tuple[list[Draws], Array]:
        """From each member in proportion to its weight, and (S) the margin below which the audience ties in each."""
        rng, drawn, thresholds = np.random.default_rng([self.task.seed, 8]), [], []
        shares = self._shares(audience)
        for member, own in self._allotted(count):
            drawn.append(member.draws(shares, own, rng))
            thresholds.append(response.tie_threshold(_average_traits(member, shares, own)))
        return drawn, np.concatenate(thresholds).astype(np.float32)

    @cached_property
    def _typical_pairs(self) -> Array:
        """(P, 2, columns): some that were compared, or else rated, or else any."""
        observations, rng = self.observations, np.random.default_rng(0)
        if not len(observations):
            return rng.choice(self.task.space.sample(rng, _TYPICAL_PAIRS), (_TYPICAL_PAIRS, 2))
        ends = np.where(observations.rated[:, None], rng.permuted(observations.ends, axis=0), observations.ends)
        return np.asarray(observations.points[rng.permutation(ends)[:_TYPICAL_PAIRS]])

    def sharpness(self, audience: Audience, count: int) -> Array:
        """(S), to go with `draws`: by what a margin shrinks, when it is counted in the audience's JNDs."""
        shares, found = self.observations.team.shares(audience), []
        for member, own in self._allotted(count):
            one_cell = all(np.count_nonzero(part) == 1 for part in shares)
            disagreement = np.zeros(own) if one_cell else member.disagreement(self._typical_pairs, shares, own)
            found.append(response.sharpness(disagreement, _average_traits(member, shares, own)))
        return np.concatenate(found).astype(np.float32)

    def win_probability(self, points: Array, audience: Audience) -> float:
        """For the first of two points, and a judge and context drawn at random from the audience."""
        team, chance = self.observations.team, 0.0
        asked = Observations.between(points[None], *(shares := team.shares(audience)).cells(_MOST_CELLS), team)
        for member, weight in self.weights.items():
            traits = member.traits
            traits = response.of_rows(traits, asked) if shares.judges.any() else _average_traits(member, shares)
            chance += weight * response.win_chance(*member.margins(asked), traits).mean()
        return float(chance)


def _average_traits(member: Member, shares: Shares, count: int | None = None) -> Tensors:
    """(count): of the audience's judges, in each draw. Strangers are like the team."""
    judges = shares.judges if shares.judges.any() else np.full(len(shares.judges), 1 / len(shares.judges))
    return {
        name: judges @ own[:, spread_over(own.shape[1], count or own.shape[1])] for name, own in member.traits.items()
    }
