"""One reading of a study's storage, and the attributes that we keep there."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

import optuna
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState

from duelsampler import checks
from duelsampler.integrations.census import Census, Entry, Gauge, Limits, State
from duelsampler.integrations.optuna import dashboard, private
from duelsampler.integrations.optuna.options import Options, stored_options
from duelsampler.integrations.optuna.space import Suggestions, read_suggestions
from duelsampler.log.duels import OBJECTIVE
from duelsampler.log.records import Record, RecordedLog
from duelsampler.space.space import Setting

RECORD = "duelsampler:record:"  # a study attribute, with a key of its own
# Trial attributes
READY = "duelsampler:ready"  # We made it, and it has all its parameters. It holds a note, or in version 1 True.
PUBLISHED = "duelsampler:published"  # Its value is only there to make it `study.best_trial`. It holds a number.


def goals_of(study: optuna.Study, attributes: Mapping[str, Any]) -> dict[str, int]:
    signs = [1 if direction == StudyDirection.MAXIMIZE else -1 for direction in study.directions]
    if len(signs) == 1:
        return {OBJECTIVE: signs[0]}
    names = attributes.get(private.METRIC_NAMES) or [f"{OBJECTIVE} {index}" for index in range(len(signs))]
    if len(set(names)) < len(signs):
        raise ValueError(f"Each objective needs a name of its own, but set_metric_names was given {names}.")
    return dict(zip(names, signs, strict=True))


def outcomes_in(trial: FrozenTrial, goals: Mapping[str, int]) -> dict[str, float] | None:
    """Its values, if they mean something. Optuna itself fails a trial that returns NaN, or too few."""
    if trial.state != TrialState.COMPLETE or PUBLISHED in trial.system_attrs or any(map(math.isnan, trial.values)):
        return None
    return dict(zip(goals, map(float, trial.values), strict=True))


def records_in(attributes: Mapping[str, Any]) -> dict[str, Record]:
    records = {key.removeprefix(RECORD): value for key, value in attributes.items() if key.startswith(RECORD)}
    return records | dashboard.click_records(attributes)


def note_of(trial: FrozenTrial) -> dict[str, Any]:
    """`names` in the code's order; `context`; whether `run_trial` `ran`, we `inferred` its ranges, it's `attached`."""
    note = trial.system_attrs.get(READY)
    return note if isinstance(note, dict) else {}


def is_ready(trial: FrozenTrial) -> bool:
    """A database is read a table at a time, so a trial in the making may show its note before its last parameter."""
    return READY in trial.system_attrs and all(name in trial.params for name in note_of(trial).get("names", ()))


def setting_in(trial: FrozenTrial) -> Setting:
    params = dict(trial.params)
    return {name: checks.plain(params[name]) for name in [*note_of(trial).get("names", ()), *params] if name in params}


def limits_of(trials: Iterable[FrozenTrial]) -> Limits:
    found = ((trial, private.constraints_of(trial)) for trial in trials if trial.params)
    return Limits({trial.number: Gauge(setting_in(trial), excess) for trial, excess in found if excess})


class Snapshot:
    def __init__(self, study: optuna.Study, attributes: Mapping[str, Any], cached_trials: bool = False) -> None:
        """Read the attributes first: a duel is stored after its trials, so they name no trial that is not read here."""
        self.study, self.attributes, self.stored = study, attributes, stored_options(attributes)
        self.trials = {trial.number: trial for trial in private.trials_of(study, cached_trials)}
        self.settings = {number: setting_in(trial) for number, trial in self.trials.items() if trial.params}
        self.is_dashboard = bool(attributes.get(dashboard.IS_DASHBOARD))
        self.limits = limits_of(self.trials.values())
        self.broken = {number for number, setting in self.settings.items() if self.limits.breach(number, setting)}

    @cached_property
    def _recorded(self) -> RecordedLog:
        return RecordedLog(records_in(self.attributes), self.settings)

    @cached_property
    def log(self) -> RecordedLog:
        """With what only a fit needs: the start, and what the trials measured."""
        log = self._recorded
        log.made_for |= {n: context for n, trial in self.trials.items() if (context := note_of(trial).get("context"))}
        self.census.inform(log)
        log.start = None if self.start is None else self.settings[self.start]
        return log

    @cached_property
    def census(self) -> Census:
        return Census({number: self._entry(self.trials[number]) for number in self.settings}, self.goals, self.limits)

    def _entry(self, trial: FrozenTrial) -> Entry:
        setting, curve = self.settings[trial.number], [value for _, value in sorted(trial.intermediate_values.items())]
        if trial.state == TrialState.FAIL:
            return Entry(setting, State.CRASHED)
        if not self.is_dashboard and (values := outcomes_in(trial, self.goals)):  # There, values mean nothing.
            return Entry(setting, State.COMPLETED, values, curve=curve)
        if trial.state == TrialState.COMPLETE or trial.number in self._recorded.placed or is_ready(trial):
            return Entry(setting, State.READY)
        return Entry(setting, State.STOPPED if trial.state == TrialState.PRUNED else State.RUNNING, curve=curve)

    @cached_property
    def start(self) -> int | None:
        """The first trial if the user gave it, or if that failed, its retry.

        A history that was added whole, or a grid that was enqueued, singles out no setting.
        """
        if 0 not in self.settings or not self._is_given(0):
            return None
        given = self.settings[0] | private.enqueued_in(self.trials[0])  # It may have failed before it had them all.
        tries = [n for n, setting in self.settings.items() if setting.items() <= given.items()]
        if self._is_given(next(n for n in itertools.count() if n not in tries)):
            return None
        return next((n for n in tries if self.trials[n].state not in (TrialState.FAIL, TrialState.WAITING)), None)

    def _is_given(self, number: int) -> bool:
        """Whether the user enqueued or added this trial. `attach` and `rate` make theirs as if they were enqueued."""
        if (trial := self.trials.get(number)) is None:
            return False
        log = self._recorded  # Before version 3 the note did not say.
        was_attached = READY in trial.system_attrs and number in log.placed
        was_attached &= all(log.duels[duel].attached for duel in log.duels_of.get(number, [])[:1])
        if note_of(trial).get("attached", was_attached):
            return False
        if enqueued := private.enqueued_in(trial):
            return trial.params.keys() <= enqueued.keys()
        # An added trial took no time. Where a database keeps whole seconds, as MariaDB does, so did any quick one.
        began = trial.datetime_start
        return began is not None and began == trial.datetime_complete and began.microsecond > 0

    @cached_property
    def goals(self) -> dict[str, int]:
        return goals_of(self.study, self.attributes)

    @cached_property
    def costs(self) -> dict[int, float]:
        """A sole objective's values, signed so that lower is better."""
        if len(self.goals) > 1:
            return {}
        return {number: -self.goals[OBJECTIVE] * values[OBJECTIVE] for number, values in self.census.outcomes.items()}

    @cached_property
    def skips(self) -> dashboard.Skips:
        ids = {number: private.id_of(trial) for number, trial in self.trials.items()} if self.is_dashboard else {}
        return dashboard.Skips(self.attributes, ids)

    @cached_property
    def whole(self) -> dict[int, Setting]:
        """The trials that have made all of their suggestions."""
        placed = self.log.placed
        return {
            number: self.settings[number]
            for number, trial in self.trials.items()
            if number in self.settings and trial.state != TrialState.FAIL
            if number in placed or trial.state == TrialState.COMPLETE or is_ready(trial)
        }

    @cached_property
    def ready(self) -> dict[int, Setting]:
        """Those of them that broke no limit, and were not skipped in the dashboard."""
        barred = self.broken | self.skips.trials
        return {number: setting for number, setting in self.whole.items() if number not in barred}

    def suggestions(self, options: Options) -> Suggestions:
        telling = {
            number
            for number, trial in self.trials.items()
            if trial.system_attrs.get(PUBLISHED, number) == number and not note_of(trial).get("inferred")
        }
        return read_suggestions(list(self.trials.values()), telling, self.whole, options)
