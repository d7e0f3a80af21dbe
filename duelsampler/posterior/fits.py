"""From a log to a fit. Each proxy is fitted alone, and then hints to the people's fit, so it outvotes nobody."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from duelsampler.config import Config
from duelsampler.log.duels import EVERYONE, Audience, Log
from duelsampler.members.base import MANY_ROWS, Hint, Task
from duelsampler.members.effort import QUICK, Effort
from duelsampler.members.ensemble import Ensemble
from duelsampler.members.tradeoff.outcomes import Outcomes
from duelsampler.model.crashes import Crashes
from duelsampler.model.failures import Failures
from duelsampler.model.observations import Observations
from duelsampler.posterior.hints import of_prior, of_proxy, of_start
from duelsampler.posterior.posterior import Posterior
from duelsampler.posterior.sources import Said, Sources
from duelsampler.space.space import Space

T = TypeVar("T")


class Fits:
    """Its results are pure functions of its arguments. It only remembers the latest of each kind."""

    def __init__(self, space: Space, config: Config) -> None:
        self._space, self._config = space, config
        self._latest: dict[Hashable, tuple[Any, Any]] = {}

    def kept(self, slot: Hashable, key: Any, make: Callable[[], T]) -> T:
        latest = self._latest.get(slot)
        if latest is None or latest[0] != key:
            latest = self._latest[slot] = key, make()
        return latest[1]

    def sources(self, log: Log) -> Sources:
        """The same object while the log says the same, so that it is split only once."""
        sources = Sources(log)
        return self.kept("sources", sources.key, lambda: sources)

    def _outcomes(self, sources: Sources) -> Outcomes | None:
        if len(sources.goals) < 2 or len(sources.measured) < 2:
            return None
        arguments = self._space, sources.goals, sources.measured, self._config.seed
        return self.kept("outcomes", arguments, lambda: Outcomes(*arguments))

    def _crashes(self, sources: Sources) -> Crashes | None:
        if not (attempts := sources.attempts):
            return None
        settings, crashed = zip(*attempts, strict=True)
        space = self._space
        return self.kept("crashes", attempts, lambda: Crashes(space, space.encode(settings), np.array(crashed)))

    def _ensemble(self, sources: Sources, proxy: str | None, audience: Audience, effort: Effort) -> Ensemble:
        said, config, outcomes = sources.said.get(proxy, Said()), self._config, self._outcomes(sources)
        hints = self._hints(sources) if proxy is None else []
        # One fit serves every audience whose names are in the log.
        newcomers = {audience.judge} - {None, *said.judges}, {audience.context} - {None, *said.contexts}
        focus = replace(audience, panel=False) if not effort.thorough and len(said) > MANY_ROWS else EVERYONE

        def fit() -> Ensemble:
            shown = outcomes.shown(said.answers, said.ratings) if outcomes else None
            observations = Observations.of(self._space, said.answers, said.ratings, audience, said.measured, shown)
            return Ensemble(
                Task(
                    config.model, self._space, observations, config.seed, effort, hints, outcomes, said.measured, focus
                )
            )

        ensemble = self.kept(slot := ("ensemble", proxy, effort), (newcomers, focus, said.key, hints, outcomes), fit)
        if ensemble.trouble:  # The next call tries again.
            self._latest.pop(slot, None)
        return ensemble

    def unfit_prior(self, sources: Sources) -> str | None:
        """Why the run's prior is of no use, if so. A study's code may have changed since it was given."""
        if len(sources.goals) > 1:
            return "with several objectives the judges compare outcomes, and it is about settings"
        return self._config.prior.difference(self._space, is_whole=False) if self._config.prior else None

    def _hints(self, sources: Sources) -> list[Hint]:
        """Earlier people come first, then the proxy that knows most, and the start last."""
        hints, ensembles = [], {name: self._ensemble(sources, name, EVERYONE, QUICK) for name in sources.said if name}
        if (prior := self._config.prior) and not self.unfit_prior(sources):
            hints.append(self.kept("prior", prior, lambda: of_prior(self._space, prior)))
        for name, ensemble in sorted(ensembles.items(), key=lambda item: -item[1].evidence):
            if len(ensemble.observations):
                hints.append(self.kept(("hint", name), ensemble, lambda: of_proxy(name, ensemble)))  # noqa: B023
        if (start := sources.start) and self._space.ordered:
            hints.append(self.kept("start", start, lambda: of_start(self._space, start)))
        return hints

    def posterior(self, sources: Sources, audience: Audience, effort: Effort) -> Posterior:
        """Of the people. Or of a proxy that the audience names, which has the whole fit to itself."""
        if not self._space.names:
            raise ValueError("The space has only one setting so far, so there is nothing to compare.")
        proxy = sources.proxy(audience.judge)
        within = replace(audience, judge=None) if proxy else audience
        ensemble = self._ensemble(sources, proxy, within, effort)

        def posterior() -> Posterior:
            failed = [mark.setting for mark in sources.ruled_out(audience.judge).values()]
            return Posterior(ensemble, within, Failures(self._space, failed, sources.tried(), self._crashes(sources)))

        return self.kept(("posterior", effort), (ensemble, audience, sources), posterior)
