"""The verbs of a back end whose options are trials."""

from __future__ import annotations

import uuid
from abc import abstractmethod
from collections.abc import Mapping
from typing import Any

from duelsampler import checks
from duelsampler.engine import Engine
from duelsampler.integrations.records import Record, RecordedLog
from duelsampler.log.duels import Answer, Duel, Log, check_distinct, checksum
from duelsampler.space.space import Setting, setting_key
from duelsampler.verbs import Duels

_MOST_DUPLICATES = 8


class TrialDuels(Duels):
    @abstractmethod
    def _log(self) -> RecordedLog: ...

    @abstractmethod
    def _survey(self) -> tuple[Engine, RecordedLog, dict[int, Setting]]:
        """The engine, the log, and the trials that are ready to be shown."""

    @abstractmethod
    def _store(self, key: str, record: Record) -> None: ...

    @abstractmethod
    def _make_trial(self, setting: Setting | None = None) -> tuple[int, Setting]:
        """Makes and runs a trial, with the given setting or else the next one to try."""

    @abstractmethod
    def _setting_of(self, trial: int) -> Setting:
        """An existing trial's setting, or an error if it can't be in a duel."""

    def _reuses(self) -> bool:
        return True

    def _baseline(self) -> list[int]:
        """Trials that must be in the next duel."""
        return []

    def _clean_option(self, engine: Engine, setting: Any, what: str) -> Setting:
        return self._clean(engine.space, setting, what)

    def _read(self) -> tuple[Engine, RecordedLog]:
        return self._survey()[:2]

    def _ask(self, count: int) -> Duel:
        engine, log, ready = self._survey()
        chosen = {trial: self._setting_of(trial) for trial in self._baseline()}
        reuse = engine.reuses(log, self._reuses())
        for _ in range(count + _MOST_DUPLICATES):
            if engine.space.parameters and engine.space.size < count:
                raise ValueError(f"The space has only {engine.space.size:.0f} settings, too few for a duel of {count}.")
            trials, settings = list(ready), list(ready.values())
            earlier = engine.shortlist(log, settings, list(chosen.values())) if reuse else []
            if len(chosen) == count - 1 and earlier:
                index, _ = engine.propose(
                    log, max(chosen), 0, fixed=list(chosen.values()), earlier=[settings[i] for i in earlier]
                )
                chosen = {trials[earlier[index or 0]]: settings[earlier[index or 0]]} | chosen
            elif len(chosen) < count:
                trial, setting = self._make_trial()
                if setting_key(setting) not in map(setting_key, chosen.values()):
                    chosen[trial] = setting
                if not engine.space.parameters:
                    engine, log, ready = self._survey()
            if len(chosen) == count:
                order = engine.arrange(list(chosen), max(chosen))
                options = tuple(chosen[trial] for trial in order)
                return self._open(log, Duel(f"{max(order)}-{checksum(order, options)}", options, tuple(order)))
        raise ValueError(
            f"The trials keep getting the same settings, so there is no duel of {count} different options."
        )

    def _attach(self, options: list[Any]) -> Duel:
        engine, log, ready = self._survey()
        trials: list[int | None] = []
        settings = []
        trial_with = {setting_key(setting): trial for trial, setting in ready.items()}
        for index, option in enumerate(options):
            if isinstance(option, Mapping):
                settings.append(self._clean_option(engine, option, f"Option {index}"))
                trials.append(trial_with.get(setting_key(settings[-1])))
            else:
                trial = checks.integer(option, f"Option {index}, unless it is a dict of parameter values,")
                settings.append(self._setting_of(trial))
                trials.append(trial)
        check_distinct(settings)
        made = [self._make_trial(s) if t is None else (t, s) for t, s in zip(trials, settings, strict=True)]
        numbers, settings_made = zip(*made, strict=True)
        # Two workers may attach the same trials at once, and those are two duels.
        return self._open(log, Duel(f"{max(numbers)}-{uuid.uuid4().hex[:12]}", settings_made, numbers, True))

    def _open(self, log: RecordedLog, duel: Duel) -> Duel:
        self._store(*log.opening(duel))
        return duel

    def _close(self, log: Log, duel: Duel, answer: Answer | None) -> None:
        assert isinstance(log, RecordedLog)
        self._store(*log.closing(duel, answer))

    def _reopen(self, log: Log, duel: Duel) -> None:
        assert isinstance(log, RecordedLog)
        self._store(*log.reopening(duel))
