"""The part that every back end shares: from a space, settings and a log, to duels and advice."""

from __future__ import annotations

import contextlib
from dataclasses import replace
from typing import Any

import numpy as np

from duelsampler.acquisition.duel_request import DuelRequest, TooFewSettings
from duelsampler.acquisition.encoded_request import EncodedRequest, shortlist
from duelsampler.acquisition.improvement import most_promising
from duelsampler.acquisition.informative import for_every_score, most_informative
from duelsampler.acquisition.line import along_line
from duelsampler.acquisition.thompson import thompson
from duelsampler.config import Config
from duelsampler.errors import UncheckedLimit
from duelsampler.log.duels import EVERYONE, Audience, Log
from duelsampler.members.effort import QUICK, THOROUGH, Effort
from duelsampler.posterior.estimate import favourite
from duelsampler.posterior.fits import Fits
from duelsampler.posterior.population import learn_prior, sampled
from duelsampler.posterior.posterior import Posterior
from duelsampler.posterior.sources import Sources, heeded
from duelsampler.prior import Prior
from duelsampler.results.advice import advise
from duelsampler.results.recommendation import Recommendation
from duelsampler.results.verdict import Verdict
from duelsampler.space.parameters import Array
from duelsampler.space.space import Setting, Space, among, point_keys

_STRATEGIES = {"auto": most_informative, "thompson": thompson, "rank": for_every_score}


class Engine:
    """Its results are pure functions of its arguments."""

    def __init__(self, space: Space, config: Config) -> None:
        self.space, self.config, self._fits = space, config, Fits(space, config)

    def __reduce__(self) -> tuple[Any, ...]:
        return Engine, (self.space, self.config)

    def sources(self, log: Log) -> Sources:
        return self._fits.sources(log)

    def verdict(self, log: Log, audience: Audience = EVERYONE, effort: Effort = THOROUGH) -> Verdict:
        """What every result is read from."""
        if log.unchecked:
            raise UncheckedLimit(log.unchecked)
        return self._verdict(self.sources(log), audience, effort)

    def _verdict(self, sources: Sources, audience: Audience, effort: Effort) -> Verdict:
        def quick() -> Verdict:
            return self._verdict(sources, replace(audience, panel=True), QUICK)

        posterior = self._fits.posterior(sources, audience, effort)
        arguments = posterior, sources, audience, self.config.strategy, quick
        return self._fits.kept(("verdict", effort), posterior, lambda: Verdict(*arguments))

    def _guide(self, request: DuelRequest) -> Posterior:
        """What duels are chosen by: the peak of those who will answer them, or of all. A proxy has only its own."""
        sources, audience = self.sources(request.log), request.audience
        aim = Audience(sources.proxy(audience.judge)) if audience.overall else audience
        posterior = self._fits.posterior(sources, replace(aim, panel=True), QUICK)
        posterior.ensemble.prepare()
        return posterior

    def reuses(self, log: Log, reuse: bool) -> bool:
        """Whether the next duel brings back an earlier option. In Thompson's game, the winner stays on."""
        if self.config.strategy == "thompson" and any(answer.winner is not None for answer in log.answers):
            return True
        return reuse and bool(log.duels)

    def _complete(self, request: DuelRequest) -> tuple[list[Setting], list[Setting]]:
        """The duel's options, and those of them that are new."""
        chosen = list(request.chosen)
        if len(chosen) >= request.size:
            return chosen, []
        posterior, request = self._guide(request), replace(request, log=heeded(request.log))
        if request.finished:
            posterior, request = posterior.among(request.finished), replace(request, reusable=())
        space = posterior.space
        earlier, rng = shortlist(space, request), np.random.default_rng([self.config.seed, 5, request.number])
        encoded = EncodedRequest.of(space, request, earlier, favourite(posterior))
        if request.line:
            given = dict(zip(point_keys(encoded.fixed), chosen, strict=True))
            points = along_line(posterior, encoded, rng)
            line = [
                given.get(key) or space.decode(point) for key, point in zip(point_keys(points), points, strict=True)
            ]
            return line, [option for option in line if option not in chosen]
        choice = _STRATEGIES[self.config.strategy](posterior, encoded, rng)
        new = [space.decode(point) for point in choice.new]
        return ([] if choice.earlier is None else [earlier[choice.earlier]]) + chosen + new, new

    def choose(self, request: DuelRequest) -> list[Setting]:
        """The whole duel, in the order to show it: what was chosen already, at most one reused setting, and new ones.

        Raises TooFewSettings if the space has too few.
        """
        options = self._complete(request)[0]
        if request.line or self.config.strategy == "thompson":
            return options
        # Shuffled, so that a judge's favourite side can be told from a preference.
        order = np.random.default_rng([self.config.seed, 6, request.number]).permutation(len(options))
        return [options[index] for index in order]

    def choose_one(self, request: DuelRequest) -> Setting:
        """One new setting, for a framework that asks for trials one at a time."""
        rng = np.random.default_rng([self.config.seed, request.number])
        barred = self.space.encode(request.log.abandoned)
        with contextlib.suppress(TooFewSettings):
            if not among(self.space.encode([setting := self._one(request, barred, rng)]), barred)[0]:
                return setting
        # A sampler must propose something, even if every setting is out already.
        points = self.space.sample(rng, 1 + 64 * len(barred))
        if (is_barred := among(points, barred)).all():
            raise TooFewSettings("Every setting of the space has been abandoned, so there is none left to try.")
        return self.space.decode(points[is_barred.argmin()])

    def _one(self, request: DuelRequest, barred: Array, rng: np.random.Generator) -> Setting:
        chosen, waiting = list(request.chosen), list(request.waiting)
        finished = [trial.setting for trial in request.log.measured]
        if finished and not chosen and (self.config.strategy == "auto" or len(request.log.goals) > 1):
            taken = self.space.encode(finished), self.space.encode(waiting), barred
            return self.space.decode(most_promising(self._guide(request), *taken, rng))
        if not chosen and not request.reusable and len(waiting) % 2:
            chosen = waiting[-1:]
        request = replace(request, chosen=chosen, waiting=[s for s in waiting if s not in chosen], line=False)
        size = max(2, len(chosen) + bool(shortlist(self.space, replace(request, size=len(chosen) + 2))) + 1)
        return self._complete(replace(request, size=size))[1][0]

    def recommend(self, log: Log, level: float, audience: Audience = EVERYONE) -> Recommendation:
        if not self.space.names:  # A study learns its space from its trials.
            warnings = ["There are no answers yet, nor parameters to tune."]
            return Recommendation(params={}, warnings=warnings, level=level)
        advice = advise(self.verdict(log, audience), level)
        if self.config.prior and (unfit := self._fits.unfit_prior(self.sources(log))):
            return replace(advice, warnings=[*advice.warnings, f"The prior is not used: {unfit}."])
        return advice

    def prior(self, log: Log) -> Prior:
        if len(log.goals) > 1:
            raise ValueError("With several objectives the judges compare outcomes, and a prior is about settings.")
        fits = Fits(self.space, self.config)  # Its large fit is not kept.
        return learn_prior(fits.posterior(Sources(sampled(log, self.space)), EVERYONE, THOROUGH))

    def win_probability(self, log: Log, a: Setting, b: Setting, audience: Audience = EVERYONE) -> float:
        posterior = self.verdict(log, audience).posterior
        return posterior.ensemble.win_probability(self.space.encode([a, b]), posterior.audience)

    def closeness(self, log: Log, audience: Audience = EVERYONE) -> float:
        """From 0 to 1: how near `should_stop` is to firing. It costs no more than an ask."""
        return self.verdict(log, replace(audience, panel=True), QUICK).standing.closeness

    def should_stop(self, log: Log, confidence: float, tolerance: float, audience: Audience = EVERYONE) -> bool:
        if not log.answer_count and not log.ratings:
            return False
        # The quick fit, which the next ask needs anyway, rules out most calls.
        quick = self.verdict(log, replace(audience, panel=True), QUICK).standing
        if not quick.may_be_settled(confidence, tolerance):
            return False
        return self.verdict(log, audience).standing.settled(confidence, tolerance)
