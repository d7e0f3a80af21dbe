"""How far a run has come. `should_stop` and every sentence of a result read it, so they agree."""

from __future__ import annotations

import enum
import math
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from duelsampler.members.base import MANY_ROWS
from duelsampler.model import priors
from duelsampler.model.luck import chance_by_luck
from duelsampler.model.response import JND
from duelsampler.posterior.estimate import close_enough
from duelsampler.posterior.hidden import HiddenHills
from duelsampler.posterior.posterior import Posterior
from duelsampler.results.alternatives import alternatives
from duelsampler.results.links import rival_groups
from duelsampler.space.parameters import Array
from duelsampler.space.space import Setting

CONFIDENCE, TOLERANCE = 0.9, 0.75  # the defaults of `should_stop`
_ENOUGH_TO_DOUBT = 30  # answers
_DAMNING = -2.0  # nats of evidence, to which attentive people seldom sink
_FORESEEN = 10.0  # nats, which about one run of coin flips in fifty ever reaches
_RARE_LUCK, _PLAIN_LUCK = 0.02, 0.05  # p-values
_MANY_TIES = 10, 0.9  # answers, and their share
_SLIGHT = 1.5 * JND  # of regret
_HARDLY_BETTER = {True: 1 / 3, False: 1 / 8}  # the pick's regret over the mean, with a clear preference and without
_QUICK_SLACK = 0.04, 0.3  # by which a quick fit's confidence may fall short of a thorough one's
_SEARCHES = 3


class Signal(enum.Enum):
    NONE = enum.auto()  # Nothing has been compared.
    TIES = enum.auto()
    UNCLEAR = enum.auto()  # Too few answers to tell a preference from chance.
    RANDOM = enum.auto()
    SLIGHT = enum.auto()
    CLEAR = enum.auto()


class Standing:
    def __init__(
        self,
        posterior: Posterior,
        point: Array,
        ranked: Sequence[Setting] | None,
        quick: Callable[[], Standing] | None = None,
    ) -> None:
        """`ranked` has the settings whose whole order is wanted, if that is the aim. `quick` must agree to stop."""
        self.posterior, self.point, self.ranked, self._quick = posterior, point, ranked, quick

    @cached_property
    def signal(self) -> Signal:
        """Whether the answers show a preference at all."""
        observations = (ensemble := self.posterior.ensemble).observations
        if not len(observations):
            return Signal.NONE
        fewest, share = _MANY_TIES
        if observations.answers() >= fewest and np.average(observations.tie, weights=observations.weight) > share:
            return Signal.TIES
        if self._foreseen or (evidence := ensemble.evidence) >= priors.CONVINCING:
            return Signal.CLEAR
        if self.slight:
            return Signal.SLIGHT
        decided = observations.answers(observations.tie == 0)
        # A good judge's toss-ups also sink the evidence, but each can be predicted from the others.
        damned = evidence < _DAMNING and ensemble.foresight < priors.CONVINCING
        damned = damned and self._luck > _PLAIN_LUCK and decided >= _ENOUGH_TO_DOUBT
        return Signal.RANDOM if damned else Signal.UNCLEAR

    @property
    def any_preference(self) -> float:
        """The chance that the judges have one."""
        if self._foreseen or self.slight:
            return 1.0
        return 0.5 + 0.5 * math.tanh((math.log(priors.PREFERENCE_ODDS) + self.posterior.ensemble.evidence) / 2)

    @property
    def _foreseen(self) -> bool:
        """Well-chosen duels are toss-ups when asked, so evidence grows slowly even while the peak is being found."""
        return self.posterior.ensemble.foresight >= _FORESEEN

    @cached_property
    def _luck(self) -> float:
        return chance_by_luck(self.posterior.ensemble.observations.independent)

    @property
    def slight(self) -> bool:
        """Whether a preference is beyond luck but small. The evidence, which expects a large one, undersells that."""
        return self.small and self._luck < _RARE_LUCK

    @cached_property
    def _sampled(self) -> Array:
        """The utility of the pick, and of some random settings."""
        others = self.posterior.space.sample(np.random.default_rng(0), 64)
        return self.posterior.utility(np.vstack([self.point, others]))

    @cached_property
    def small(self) -> bool:
        """Whether all settings lie within a JND of the best, and of each other. The best may be ruled out."""
        scores, regrets = (self.posterior.in_jnds(u) for u in (self._sampled, self.posterior.shortfall(self._sampled)))
        return bool(max(np.ptp(scores.mean(axis=1)), regrets.mean(axis=1).max()) < 1) and not self.posterior.front

    @cached_property
    def faint(self) -> bool:
        """Whether all settings feel much like the best, and the pick is hardly nearer to it than a random one."""
        regret = self.posterior.shortfall(self._sampled).mean(axis=1)
        shows = self.signal in (Signal.CLEAR, Signal.SLIGHT)
        return bool(regret.max() < _SLIGHT and regret[0] > _HARDLY_BETTER[shows] * regret.mean())

    def close(self, tolerance: float = TOLERANCE) -> float:
        """The chance that nothing known beats the pick by the tolerance. In a ranking, that holds for each place."""
        posterior = self.posterior
        if self.ranked is None:
            return close_enough(posterior, self.point, tolerance)
        utility = posterior.utility(posterior.space.encode(self.ranked or [posterior.space.decode(self.point)]))
        utility = utility[np.argsort(-utility.mean(axis=1))]
        return float((posterior.preference((utility - np.minimum.accumulate(utility)).max(axis=0)) < tolerance).mean())

    @cached_property
    def hidden(self) -> float:
        """The chance of a higher hill that no duel has met."""
        posterior = self.posterior
        searches = range(_SEARCHES if posterior.effort.thorough else 1)
        rngs = (np.random.default_rng([posterior.seed, 9, search]) for search in searches)
        return float(np.mean([HiddenHills(posterior, self.point, rng).chance for rng in rngs]))

    @cached_property
    def unlinked(self) -> Array:
        """The leaders of groups that no duel links to the pick's, and that may well be better."""
        return rival_groups(self.posterior, self.point)

    @cached_property
    def alternatives(self) -> Array:
        """Other hills that a judge may hardly tell from the pick. Or, until it is settled, choices that may beat it."""
        posterior = self.posterior
        if self.signal is not Signal.CLEAR or posterior.front or (not posterior.space.ordered and self.settled()):
            return self.point[None][:0]
        return alternatives(posterior, self.point)

    def may_be_settled(self, confidence: float, tolerance: float) -> bool:
        """For a quick fit to say whether a thorough one is worth making. With many rows it is only a rough guide."""
        if len(self.posterior.ensemble.observations) > MANY_ROWS:
            return self._climbed(confidence - _QUICK_SLACK[1], tolerance)
        return self.settled(confidence - _QUICK_SLACK[0], tolerance)

    def _climbed(self, confidence: float, tolerance: float) -> bool:
        is_close = not self.posterior.ensemble.trouble and self.close(tolerance) >= confidence
        return is_close and self.signal is Signal.CLEAR and len(self.posterior.own) > 0

    def settled(self, confidence: float = CONFIDENCE, tolerance: float = TOLERANCE) -> bool:
        """The answers show a preference, its hill is climbed, and no other is or is likely to be as high."""
        if not self._climbed(confidence, tolerance) or len(self.unlinked):
            return False
        if self.faint or (self.posterior.space.ordered and len(self.alternatives)):
            return False
        if self.ranked is None and self.hidden > 1 - confidence:
            return False
        return self._quick is None or self._quick().may_be_settled(confidence, tolerance)

    @property
    def closeness(self) -> float:
        """From 0 to 1, for a progress bar. Climbing counts for most of the way, and searching for the rest."""
        climbed = min(self.close() / CONFIDENCE, 1.0)
        if self.signal is not Signal.CLEAR:
            return 0.4 * climbed
        searched = float(np.interp(self.hidden, [1 - CONFIDENCE, 0.5], [1, 0])) if climbed > 0.6 else 0
        return climbed * (0.8 + 0.2 * searched)
