"""From a log to a posterior. Each proxy is fitted alone, and then hints to the people's fit, so it outvotes nobody."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

import numpy as np

from duelsampler.config import Config
from duelsampler.log.duels import EVERYONE, Audience, Log
from duelsampler.members.base import MANY_ROWS, Hint, Task
from duelsampler.members.ensemble import Ensemble
from duelsampler.members.tradeoff.outcomes import Outcomes
from duelsampler.model import priors
from duelsampler.model.geometry import unwrap
from duelsampler.model.observations import Observations
from duelsampler.posterior.estimate import favourite
from duelsampler.posterior.failures import Failures
from duelsampler.posterior.posterior import Posterior
from duelsampler.posterior.sources import Said, heeded, split
from duelsampler.space.parameters import Array
from duelsampler.space.space import Setting, Space

T = TypeVar("T")
_HINT_DRAWS = 48
_WIDEST_HINT = 6.0  # from its top to its bottom, in units of its spread


def _hint(space: Space, utility: Callable[[Array], Array], peak: Array, **rest: Any) -> Hint:
    levels = utility(np.vstack([peak, space.sample(np.random.default_rng(0), 128)]))
    middle, spread = levels[1:].mean(), max(levels[1:].std(), np.ptp(levels) / _WIDEST_HINT) or 1.0
    return Hint(lambda points: (utility(points) - middle) / spread, peak, **rest)


def _near(space: Space, start: Setting) -> Hint:
    peak, split = space.encode([start])[0], len(space.ordered)

    def nearness(points: Array) -> Array:
        return np.asarray(-np.nansum((unwrap(space, points, peak) - peak)[:, :split] ** 2, axis=1))

    return _hint(space, nearness, peak, distance=priors.FROM_START)


def _of_proxy(name: str, ensemble: Ensemble) -> Hint:
    posterior = Posterior(ensemble, EVERYONE, Failures(ensemble.task.space, Log()))
    distance = priors.FROM_PROXY if ensemble.evidence >= priors.CONVINCING else None

    def liking(points: Array) -> Array:
        return np.asarray(posterior.sketch(points, _HINT_DRAWS).mean(axis=1))

    return _hint(posterior.space, liking, favourite(posterior), distance=distance, proxy=name)


class Fits:
    """Its results are pure functions of its arguments. It only remembers the latest of each kind."""

    def __init__(self, space: Space, config: Config) -> None:
        self._space, self._config = space, config
        self._latest: dict[Hashable, tuple[Any, Any]] = {}

    def _kept(self, slot: Hashable, key: Any, make: Callable[[], T]) -> T:
        latest = self._latest.get(slot)
        if latest is None or latest[0] != key or getattr(latest[1], "trouble", None):
            latest = self._latest[slot] = key, make()
        return latest[1]

    def _outcomes(self, log: Log) -> Outcomes | None:
        if len(log.goals) < 2:
            return None
        arguments = self._space, dict(log.goals), list(log.measured), self._config.seed
        outcomes = self._kept("outcomes", arguments, lambda: Outcomes(*arguments))
        return outcomes if len(outcomes.trials) > 1 else None

    def _ensemble(
        self, who: str | None, said: Said, audience: Audience, thorough: bool, hints: Sequence[Hint], log: Log
    ) -> Ensemble:
        answers, ratings, config, outcomes = said.answers, said.ratings, self._config, self._outcomes(log)
        judges = {None, *(answer.judge for answer in answers), *(rating.judge for rating in ratings)}
        contexts = {None, *(answer.duel.context for answer in answers), *(rating.context for rating in ratings)}
        # One fit serves every audience whose names are in the log.
        newcomers = {audience.judge} - judges, {audience.context} - contexts
        focus = audience if not thorough and len(said) > MANY_ROWS else EVERYONE
        key = newcomers, focus, said, [(answer.shown, answer.seconds) for answer in answers], hints, outcomes

        def fit() -> Ensemble:
            seen = Observations.of(self._space, answers, ratings, audience, said.measured)
            return Ensemble(
                Task(config.model, self._space, seen, config.seed, thorough, hints, outcomes, said.measured, focus, who)
            )

        return self._kept(("ensemble", who, thorough), key, fit)

    def _hints(self, log: Log, proxies: dict[str, Said]) -> list[Hint]:
        """The proxy that knows most comes first, and the start last."""
        hints, ensembles = [], {n: self._ensemble(n, said, EVERYONE, False, (), log) for n, said in proxies.items()}
        for name, ensemble in sorted(ensembles.items(), key=lambda item: -item[1].evidence):
            if len(ensemble.seen):
                hints.append(self._kept(("hint", name), ensemble, lambda: _of_proxy(name, ensemble)))  # noqa: B023
        if (start := log.start) and self._space.ordered:
            hints.append(self._kept("start", start, lambda: _near(self._space, start)))
        return hints

    def ensemble(self, log: Log, audience: Audience, thorough: bool) -> tuple[Ensemble, Audience]:
        """Of the people, with the audience as it is. Or of a proxy, which has the whole fit to itself."""
        if not self._space.names:
            raise ValueError("The space has only one setting so far, so there is nothing to compare.")
        people, proxies = split(log)
        if (name := audience.judge) is not None and (name in proxies or log.roles.get(name) == "proxy"):
            audience = Audience(None, audience.context)
            return self._ensemble(name, proxies.get(name, Said()), audience, thorough, (), log), audience
        return self._ensemble(None, people, audience, thorough, self._hints(log, proxies), log), audience

    def posterior(self, log: Log, audience: Audience, thorough: bool) -> Posterior:
        (ensemble, audience), log = self.ensemble(log, audience, thorough), heeded(log)
        key = ensemble, audience, list(log.broke_limit), list(log.kept_limit), log.answer_count
        return self._kept(
            ("posterior", thorough), key, lambda: Posterior(ensemble, audience, Failures(self._space, log))
        )
