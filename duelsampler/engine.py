"""The part that every back end shares: from a space, settings and a log, to duels and advice."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from duelsampler.acquisition.situation import Situation, TooFewSettings
from duelsampler.acquisition.strategies import STRATEGIES, Brief
from duelsampler.config import Config
from duelsampler.inference.peak import prepare
from duelsampler.log.duels import EVERYONE, Answer, Audience, Log
from duelsampler.posterior.posterior import Posterior
from duelsampler.results import diagnostics, recommendation
from duelsampler.results.recommendation import Recommendation
from duelsampler.space.parameters import Array
from duelsampler.space.space import Setting, Space, setting_key

_SMALL_SPACE = 1000


class Engine:
    """Its results are pure functions of its arguments. It only remembers the latest fits."""

    def __init__(self, space: Space, config: Config) -> None:
        self.space, self.config = space, config
        self._latest: dict[bool, tuple[list[Any], Posterior]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Engine, (self.space, self.config)

    def posterior(self, answers: Sequence[Answer], thorough: bool = True) -> Posterior:
        if not self.space.names:
            raise ValueError("The space has only one setting so far, so there is nothing to compare.")
        key = [(answer, answer.shown) for answer in answers]
        latest = self._latest.get(thorough)
        if latest is None or latest[0] != key:
            latest = key, Posterior(self.config.model, self.space, answers, self.config.seed, thorough)
            self._latest[thorough] = latest
        return latest[1]

    def shortlist(self, log: Log, earlier: Sequence[Setting], fixed: Sequence[Setting] = ()) -> list[int]:
        """The indexes of the earlier settings that are worth bringing back, the latest winner first."""
        barred = {setting_key(a.duel.options[index]) for a in log.answers for index in a.failed}
        barred |= set(map(setting_key, fixed))
        allowed = self.space.allows(self.space.encode(earlier))
        index_of = {setting_key(earlier[i]): i for i in reversed(range(len(earlier))) if allowed[i]}
        index_of = {key: index for key, index in reversed(index_of.items()) if key not in barred}
        winners = (setting_key(a.duel.options[a.winner]) for a in log.answers[::-1] if a.winner is not None)
        incumbent = next((key for key in winners if key in index_of), None)
        # A setting that was only ever skipped may be one that can't be shown.
        skipped = {setting_key(option) for duel in log.skipped for option in duel.options}
        if skipped:
            skipped -= {setting_key(option) for answer in log.answers for option in answer.duel.options}
        keys = [key for key in index_of if key not in skipped] or list(index_of)[-1:]
        return [index_of[key] for key in sorted(keys, key=lambda key: key != incumbent)]

    def propose(
        self,
        log: Log,
        number: int,
        new: int,
        *,
        fixed: Sequence[Setting] = (),
        earlier: Sequence[Setting] = (),
        waiting: Sequence[Setting] = (),
        taken: Sequence[Setting] = (),
        shown: Sequence[Setting] = (),
    ) -> tuple[int | None, list[Setting]]:
        """Completes a duel of `fixed` with one of `earlier`, if there are any, and `new` new settings.

        `number` is never used twice. `waiting` are settings that are being made, for duels yet to come,
        `taken` others that must not come up as new, and `shown` all that have been made before.
        Returns the index into `earlier`, and the new settings.
        """
        space, posterior = self.space, self.posterior(log.evidence, thorough=False)
        prepare(self.config.model, space)
        unanswered = [space.encode(duel.options) for duel in log.skipped[-4:] + log.pending]
        estimate = posterior.centre()
        rehearsals = [np.array([estimate, point]) for point in space.encode(waiting)]
        # Where settings are reused, a new one should be new, unless there are few to choose from.
        fresh = (earlier or fixed or waiting) and space.size > _SMALL_SPACE and space.candidates is None
        avoid = np.vstack([space.encode([*waiting, *taken, *(shown if fresh else ())]), *unanswered])
        rng = np.random.default_rng([self.config.seed, 5, number])
        # Most duels keep clear of failures. One in four goes up to their edge, to learn where that is.
        daring = -0.2 if number % 4 == 3 else -1.5
        brief = Brief(space.encode(fixed), space.encode(earlier), new, unanswered + rehearsals, avoid, daring)
        choice = STRATEGIES[self.config.strategy](posterior, brief, rng)
        return choice.earlier, [space.decode(point) for point in choice.new]

    def next_setting(
        self,
        log: Log,
        number: int,
        *,
        fixed: Sequence[Setting] = (),
        earlier: Sequence[Setting] = (),
        waiting: Sequence[Setting] = (),
        taken: Sequence[Setting] = (),
        shown: Sequence[Setting] = (),
    ) -> Setting:
        """One trial's setting, for a back end that makes a duel's trials one at a time."""
        if not fixed and not earlier and len(waiting) % 2:
            fixed = waiting[-1:]
        waiting = [setting for setting in waiting if setting not in fixed]
        try:
            new = 1 if fixed or earlier else 2
            return self.propose(
                log, number, new, fixed=fixed, earlier=earlier, waiting=waiting, taken=taken, shown=shown
            )[1][0]
        except TooFewSettings:  # A sampler must propose something, even if every setting is out already.
            return self.space.decode(self.space.sample(np.random.default_rng([self.config.seed, number]), 1)[0])

    def reuses(self, log: Log, reuse: bool) -> bool:
        """Whether the next duel brings back an earlier option. In Thompson's game, the winner stays on."""
        if self.config.strategy == "thompson" and any(answer.winner is not None for answer in log.answers):
            return True
        return reuse and bool(log.duels)

    def arrange(self, options: list[Any], number: int) -> list[Any]:
        """Shuffles a duel, so that a judge's favourite side can be told from a preference."""
        if self.config.strategy == "thompson":
            return options
        return [options[i] for i in np.random.default_rng([self.config.seed, 6, number]).permutation(len(options))]

    def choose(self, situation: Situation) -> list[Setting]:
        """The whole duel, in the order to show it: what was chosen already, at most one reused setting, and new ones.

        Raises TooFewSettings if the space has too few.
        """
        s = situation
        earlier = [s.reusable[i] for i in self.shortlist(s.log, s.reusable, s.chosen)][
            : (s.size > len(s.chosen)) * 9999
        ]
        shown = [option for duel in s.log.duels.values() for option in duel.options]
        new = s.size - len(s.chosen) - bool(earlier)
        options = list(s.chosen)
        if new or earlier:
            index, made = self.propose(
                s.log, s.number, new, fixed=s.chosen, earlier=earlier, waiting=s.waiting, shown=shown
            )
            options = ([] if index is None else [earlier[index]]) + options + made
        return self.arrange(options, s.number)

    def choose_one(self, situation: Situation) -> Setting:
        """One new setting, for a framework that asks for trials one at a time. It never fails for want of settings."""
        s = situation
        earlier = [s.reusable[i] for i in self.shortlist(s.log, s.reusable, s.chosen)]
        shown = [option for duel in s.log.duels.values() for option in duel.options]
        return self.next_setting(s.log, s.number, fixed=s.chosen, earlier=earlier, waiting=s.waiting, shown=shown)

    def recommend(
        self, log: Log, level: float, audience: Audience = EVERYONE, start: Setting | None = None
    ) -> Recommendation:
        return recommendation.recommend(self.posterior(log.evidence), level)

    def win_probability(self, log: Log, a: Setting, b: Setting, audience: Audience = EVERYONE) -> float:
        return self.posterior(log.evidence).win_probability(self.space.encode([a, b]))

    def merits(self, log: Log, settings: Sequence[Setting], audience: Audience = EVERYONE) -> Array:
        """Each setting's estimated utility. Higher is better, and only differences mean anything."""
        return self.posterior(log.evidence).utility(self.space.encode(settings)).mean(axis=1)

    def closeness(self, log: Log, audience: Audience = EVERYONE) -> float:
        """From 0 to 1: how near `should_stop` is to firing. It costs no more than an ask."""
        return min(recommendation.close_enough(self.posterior(log.evidence, thorough=False), 0.75) / 0.9, 1.0)

    def should_stop(self, log: Log, confidence: float, tolerance: float, audience: Audience = EVERYONE) -> bool:
        if not (answers := log.evidence):
            return False
        # The quick fit, which the next ask needs anyway, rules out most calls.
        for thorough, needed in ((False, confidence - 0.05), (True, confidence)):
            posterior = self.posterior(answers, thorough)
            if posterior.draws.trouble or recommendation.close_enough(posterior, tolerance) < needed:
                return False
            if diagnostics.evidence(posterior) < diagnostics.CONVINCING:
                return False
        return True
