"""What the page, the tables, the report, the plots and the command read of a run."""

from __future__ import annotations

import itertools
from dataclasses import replace
from functools import cached_property
from typing import Any

from duelsampler import checks
from duelsampler.config import Config
from duelsampler.engine import Engine
from duelsampler.log.duels import Audience, Duel, Log
from duelsampler.log.records import RecordedLog
from duelsampler.members.effort import QUICK
from duelsampler.posterior.sources import Sources
from duelsampler.results.recommendation import Recommendation
from duelsampler.results.standing import CONFIDENCE, TOLERANCE
from duelsampler.results.verdict import Verdict
from duelsampler.space.space import Setting, Space, setting_key
from duelsampler.verbs import Duels

LEVEL = 0.9  # of every interval that is shown


class RunView:
    """Each part is read from storage when it is first used, and then kept. Make a new view to see later answers."""

    def __init__(self, duels: Duels, judge: str | None = None, context: str | None = None, panel: bool = False) -> None:
        if not isinstance(duels, Duels):
            raise TypeError(f"Expected an Optimizer, a DuelStudy or a DuelExperiment, not {checks.brief(duels)}.")
        self._backend, self.audience = duels.backend, Audience.of(judge, context, panel)

    @cached_property
    def log(self) -> RecordedLog:
        """The duels, answers, ratings and roles. It is quick to read."""
        return self._backend.log()

    @cached_property
    def _whole(self) -> tuple[Engine, Log]:
        engine, log = self._backend.read()
        return engine, log.snapshot()

    @property
    def whole_log(self) -> Log:
        """With what the trials measured, which takes longer to read."""
        return self._whole[1]

    @cached_property
    def sources(self) -> Sources:
        engine, log = self._whole
        return engine.sources(log)

    @property
    def config(self) -> Config:
        return self._whole[0].config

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
        """What to show beside the result, and its trial: the given start, or else the first setting that was judged."""
        if (given := self._backend.given_start())[0] is not None:
            return given
        marks, judged = self.sources.ruled_out(), {answer.duel.id for answer in self.log.answers if answer.compares}
        for duel in (duel for duel in list(self.log.duels.values()) if duel.id in judged):
            shown = sorted(itertools.zip_longest(duel.options, duel.trials or ()), key=lambda pair: pair[1] or 0)
            for setting, trial in shown:
                if setting_key(setting) not in marks:
                    return setting, trial
        return None, None

    @property
    def should_stop(self) -> bool:
        engine, log = self._whole
        return engine.should_stop(log, CONFIDENCE, TOLERANCE, self.audience)

    @property
    def closeness(self) -> float:
        """From 0 to 1: how near `should_stop` is to firing. It is 1 only when that fires."""
        engine, log = self._whole
        return 1.0 if self.should_stop else min(engine.closeness(log, self.audience), 0.95)

    @cached_property
    def verdict(self) -> Verdict:
        engine, log = self._whole
        return engine.verdict(log, self.audience)

    def recommend(self, **whose: Any) -> Recommendation:
        """For this view's audience, or with another `judge` or `context`."""
        engine, log = self._whole
        return engine.recommend(log, LEVEL, replace(self.audience, **whose))

    @property
    def taught(self) -> int:
        """How many answers and ratings of people there are, or else values of an objective."""
        return self.sources.said[None].count

    def verdict_after(self, share: float) -> Verdict:
        """From that share of the answers, and of the ratings and the measured trials, oldest first."""
        if share >= 1:
            return self.verdict
        engine, log = self._whole[0], self.whole_log.snapshot()
        log.closed = dict(itertools.islice(log.closed.items(), round(share * len(log.closed))))
        log.ratings, log.measured = (part[: round(share * len(part))] for part in (log.ratings, log.measured))  # type: ignore[assignment]
        return Engine(engine.space, engine.config).verdict(log, self.audience, QUICK)
