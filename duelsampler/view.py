"""What the page, the tables, the report, the plots and the command read of a run."""

from __future__ import annotations

import itertools
from functools import cached_property

from duelsampler import checks
from duelsampler.engine import Engine
from duelsampler.log.duels import Audience, Duel, Log
from duelsampler.log.records import RecordedLog
from duelsampler.posterior.posterior import Posterior
from duelsampler.posterior.sources import split
from duelsampler.space.space import Setting, Space
from duelsampler.verbs import Duels


class RunView:
    """Each part is read from storage when it is first used, and then kept. Make a new view to see later answers."""

    def __init__(self, duels: Duels, judge: str | None = None, context: str | None = None) -> None:
        if not isinstance(duels, Duels):
            raise TypeError(f"Expected an Optimizer, a DuelStudy or a DuelExperiment, not {checks.brief(duels)}.")
        self._backend, self.audience = duels.backend, Audience.of(judge, context)

    @cached_property
    def log(self) -> RecordedLog:
        """The duels, answers, ratings and roles. It is quick to read."""
        return self._backend.log()

    @cached_property
    def _whole(self) -> tuple[Engine, Log]:
        return self._backend.read()

    @property
    def whole_log(self) -> Log:
        """With what the trials measured, which takes longer to read."""
        return self._whole[1]

    @property
    def space(self) -> Space:
        return self._whole[0].space

    @property
    def pending(self) -> list[Duel]:
        """The open duels that may still be shown."""
        return self._backend.showable(self.log.pending)

    @property
    def given_start(self) -> Setting | None:
        return self._backend.given_start()[0]

    @property
    def start(self) -> tuple[Setting | None, int | None]:
        """The given start, or else the first setting shown, and its trial."""
        return self._backend.start()

    @property
    def closeness(self) -> float:
        """From 0 to 1: how near `should_stop` is to firing. It is 1 only when that fires."""
        engine, log = self._whole
        return (
            1.0
            if engine.should_stop(log, 0.9, 0.75, self.audience)
            else min(engine.closeness(log, self.audience), 0.95)
        )

    @cached_property
    def posterior(self) -> Posterior:
        engine, log = self._whole
        return engine.posterior(log, self.audience)

    @cached_property
    def taught(self) -> int:
        """How many answers and ratings of people there are, or else values of an objective."""
        return len(split(self.whole_log)[0])

    def posterior_after(self, share: float) -> Posterior:
        """From that share of the answers, and of the ratings and the measured trials, oldest first."""
        if share >= 1:
            return self.posterior
        engine, log = self._whole[0], self.whole_log.snapshot()
        log.closed = dict(itertools.islice(log.closed.items(), round(share * len(log.closed))))
        log.ratings, log.measured = (part[: round(share * len(part))] for part in (log.ratings, log.measured))  # type: ignore[assignment]
        return Engine(engine.space, engine.config).posterior(log, self.audience, thorough=False)
