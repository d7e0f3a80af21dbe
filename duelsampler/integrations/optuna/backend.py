"""Keeping duels in an Optuna study, and making its trials."""

from __future__ import annotations

import copy
import numbers
import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, SupportsFloat

import optuna
from optuna.trial import TrialState

from duelsampler import checks
from duelsampler.callbacks import current_context
from duelsampler.config import Config
from duelsampler.engine import Engine
from duelsampler.integrations.draft import Made, Survey
from duelsampler.integrations.optuna import claims, dashboard, private, results
from duelsampler.integrations.optuna.distributions import Distributions, to_parameters
from duelsampler.integrations.optuna.ledger import Ledger
from duelsampler.integrations.optuna.options import Options, remember
from duelsampler.integrations.optuna.sampler import DuelSampler, fixed_in, planned
from duelsampler.integrations.optuna.snapshot import (
    READY,
    RECORD,
    Snapshot,
    is_ready,
    limits_of,
    note_of,
    outcomes_in,
    setting_in,
)
from duelsampler.integrations.optuna.space import StudySpace
from duelsampler.integrations.trials import Shelf, TrialBackend
from duelsampler.log.duels import Answer, Duel, Log
from duelsampler.log.records import Record, RecordedLog
from duelsampler.space.space import Setting, Space, setting_key

RunTrial = Callable[[optuna.Trial], object]
_IN_THE_MAKING = 16  # A trial that is further back, and not ready, is taken to be dead.


@dataclass
class _Stock:
    """What one thread knows of the trials. It holds until a trial comes that is another's, or is a surprise."""

    options: Options
    space: StudySpace
    shelf: Shelf
    broken: set[int]
    declares: bool  # The sampler has a search space, and no code has suggested anything since it got that.
    next_trial: int | None  # None if it may be out of date already.


class StudyBackend(TrialBackend):
    asks_in_parallel = True

    def __init__(self, study: optuna.Study, run_trial: RunTrial | None) -> None:
        self._run_trial, self.runs_trials = run_trial, run_trial is not None
        self.study = study

    def __reduce__(self) -> tuple[Any, ...]:
        return StudyBackend, (self.study, self._run_trial)

    @property
    def study(self) -> optuna.Study:
        return self._study

    @study.setter
    def study(self, study: optuna.Study) -> None:
        self._study, self._ledger, self._thread = study, Ledger(study), threading.local()
        self._engine: Engine | None = None

    def _options(self, stored: Options | None) -> Options:
        sampler = private.samplers_of(self.study)[0]
        if isinstance(sampler, DuelSampler):
            return sampler.options_for(self.study, stored)
        options = stored or Options(Config.of(seed=0))
        return replace(options, pins=fixed_in(self.study) or options.pins)

    def log(self) -> RecordedLog:
        return self._ledger.log()

    def look(self) -> tuple[Snapshot, Survey]:
        snapshot = self._ledger.snapshot()
        options, engine = self._options(snapshot.stored), self._engine
        suggestions = snapshot.suggestions(options)
        space = engine and engine.space
        if not isinstance(space, StudySpace) or space.suggestions != suggestions:
            space = StudySpace(suggestions)
        if engine is None or (engine.space, engine.config) != (space, options.config):
            if isinstance(sampler := private.samplers_of(self.study)[0], DuelSampler):
                sampler.check_prior(space, has_a_whole_trial=bool(snapshot.ready))
            engine = self._engine = Engine(space, options.config)  # It is kept for its latest fit.
        trials, log, self.reuse = snapshot.trials, snapshot.log, options.reuse
        log.made, log.published = list(snapshot.ready.values()), results.published(snapshot)
        # A trial that was made without `run_trial` has nothing to show.
        ready = {n: s for n, s in snapshot.ready.items() if note_of(trials[n]).get("ran", True) or not self.runs_trials}
        shelf: Shelf = {(setting_key(setting), log.made_for.get(n)): n for n, setting in ready.items()}
        latest = list(trials.values())[-_IN_THE_MAKING:]
        steady = all(is_ready(trial) or trial.state.is_finished() for trial in latest)
        holds = steady and not snapshot.is_dashboard and not space.is_guessed
        since = [trials[number] for number in snapshot.whole if number >= options.declared_at]
        declares = bool(options.declared) and not any(note_of(trial).get("ran", True) for trial in since)
        self._thread.stock = _Stock(options, space, shelf, snapshot.broken, declares, len(trials) if holds else None)
        # A trial that is ready, but in no duel yet, is another worker's, and the log says nothing of it.
        self._thread.known = {n for n in snapshot.whole if n in log.placed or trials[n].state.is_finished()}
        finished = {number: setting for number, setting in snapshot.census.finished.items() if number in ready}
        return snapshot, Survey(engine, log, ready, finished=finished, unfit=snapshot.census.unfit)

    def survey(self) -> Survey:
        return self.look()[1]

    def claim(self, trial: int, setting: Setting) -> bool:
        return claims.claim(self.study, trial, setting, self._thread.known)

    def outcomes_of(self, trials: Sequence[int]) -> tuple[dict[str, float], ...] | None:
        if len(goals := self._ledger.goals()) == 1:
            return None
        frozen = filter(None, (private.trial_at(self.study, number) for number in trials))
        found = tuple(filter(None, (outcomes_in(trial, goals) for trial in frozen)))
        return found if len(found) == len(trials) else None

    def _stock(self) -> _Stock:
        stock: _Stock | None = getattr(self._thread, "stock", None)
        if (
            stock is None
            or stock.next_trial is None
            or stock.options != self._options(self._ledger.stored())
            or private.trial_at(self.study, stock.next_trial)
        ):
            self.look()
        return self._thread.stock

    def catalogue(self) -> tuple[Space, Shelf]:
        stock = self._stock()
        return stock.space, stock.shelf

    def showable(self, duels: list[Duel]) -> list[Duel]:
        shown = super().showable(duels)
        return [duel for duel in shown if self._thread.stock.broken.isdisjoint(duel.trials or ())]

    def skip_forbidden(self) -> None:
        """A guess at the space only keeps a duel from being shown for now."""
        if self.log().pending and not self._stock().space.is_guessed:
            super().skip_forbidden()

    def given_start(self) -> tuple[Setting | None, int | None]:
        snapshot = self._ledger.snapshot()
        return snapshot.log.start, snapshot.start

    def change_space(self, space: Any) -> None:
        raise ValueError(
            "An Optuna study has no stored space: change the code that suggests the parameters. "
            "That has the same effect from the next trial on."
        )

    def open(self, duel: Duel) -> Duel:
        self._ledger.settings.update(zip(duel.trials or (), duel.options, strict=True))
        return super().open(duel)

    def store(self, key: str, record: Record) -> None:
        private.set_attribute(self.study, RECORD + key, record)
        if self._ledger.is_dashboard:
            self.update_dashboard()

    def update_dashboard(self) -> None:
        if self._ledger.attributes().get(dashboard.IS_DASHBOARD):
            snapshot = self._ledger.snapshot()
            dashboard.show_answers(self.study, snapshot.attributes, snapshot.log)
            snapshot.skips.note(self.study)

    def close(self, log: Log, duel: Duel, answer: Answer | None) -> None:
        super().close(log, duel, answer)
        for trial in sorted(self._ledger.idle_trials(duel)):
            self._retire(trial)

    def _retire(self, trial: int) -> None:
        if self._ledger.is_dashboard:  # As it does itself at a click, which a pruned trial would refuse.
            private.finish(self.study, trial, TrialState.COMPLETE, 0.0)
        else:
            private.finish(self.study, trial, TrialState.PRUNED)

    def setting_of(self, trial: int, to_show: bool = True) -> Setting:
        if (frozen := private.trial_at(self.study, trial)) is None:
            raise ValueError(f"The study has no trial {trial}.")
        for wrong, cause in (
            (not frozen.params, "has no parameters"),
            (frozen.state == TrialState.FAIL, "failed"),
            (to_show and limits_of([frozen]).broke, "broke a measured limit"),
        ):
            if wrong:
                raise ValueError(f"Trial {trial} can't be in a duel: it {cause}.")
        return setting_in(frozen)

    def clean_option(self, space: Space, setting: Any, what: str) -> Setting:
        if not space.parameters and self.runs_trials:
            return {name: checks.plain(value) for name, value in setting.items()}  # Checked once it has run.
        cleaned = space.clean_option(self.clean(space, setting, what), what)
        if not space.permits([cleaned]):
            raise ValueError(f"{what} is {cleaned}, which the study's code no longer suggests.")
        return cleaned

    def clean(self, space: Space, setting: Any, what: str) -> Setting:
        if not space.parameters:
            raise ValueError(f"{what} can't be checked: the study has no trials, and its sampler no search_space.")
        return super().clean(space, setting, what)

    def propose_trial(self, plan: Callable[[int], Setting | None]) -> Made:
        stock: _Stock = self._thread.stock  # That of the survey which the plan comes from.
        if not self.runs_trials and not stock.declares and (stock.space.is_guessed or not stock.space.names):
            cause = "show no rule for its ranges" if stock.space.is_guessed else "don't show what to tune"
            raise ValueError(
                f"The study's trials {cause}. "
                "To ask, give DuelStudy a run_trial, or DuelSampler a search_space. Or use attach()."
            )
        return self._make(self._sampling_study().ask(), stock, plan, attached=False)

    def attach_trial(self, setting: Setting) -> Made:
        stock = self._stock()
        return self._make(private.start_with(self._sampling_study(), setting), stock, lambda _: setting, attached=True)

    def _sampling_study(self) -> optuna.Study:
        """If it was loaded with another sampler, that would quietly ignore the answers."""
        if isinstance(private.samplers_of(self.study)[0], DuelSampler):
            return self.study
        study = copy.copy(self.study)
        study.sampler = DuelSampler(constraints_func=private.constraints_func_of(study))
        return study

    def _make(self, trial: optuna.Trial, stock: _Stock, plan: Callable[[int], Setting | None], attached: bool) -> Made:
        number, expected, stock.next_trial = trial.number, stock.next_trial, None
        try:
            stored = self._ledger.stored()
            options = remember(self.study, self._options(stored), stored, number)
            wanted = plan(number) or {}
            with planned(self.study, number, wanted, options.config.seed):
                values = self._values(returned := self._run_trial(trial) if self._run_trial else None, number)
                inferred = self._fill_in(trial, stock, wanted, attached)
            if values is None:
                self._check_limits(number, returned)
        except BaseException as error:
            state = TrialState.PRUNED if isinstance(error, optuna.TrialPruned) else TrialState.FAIL
            trial.study.tell(trial, state=state, skip_if_finished=True)
            raise
        note = {
            "names": list(trial.params),
            "context": current_context(),
            "ran": self.runs_trials,
            "inferred": inferred,
            "attached": attached,
        }
        private.annotate(self.study, number, READY, note)
        if values is not None:
            trial.study.tell(trial, values, skip_if_finished=True)
        frozen = private.trial_at(self.study, number)
        assert frozen is not None
        broke = bool(limits_of([frozen]).broke) or (values is not None and frozen.state == TrialState.FAIL)  # as NaN
        setting = setting_in(frozen) if broke else self.setting_of(number)  # As stored: a database may round.
        foreseen = inferred or stock.space.foresaw(setting, frozen.distributions)
        if broke:
            stock.broken.add(number)
            if self._ledger.is_dashboard:
                dashboard.hide(self.study, private.id_of(frozen))
            self._retire(number)
        else:
            stock.shelf[setting_key(setting), current_context()] = number
        if foreseen and number == expected:
            stock.next_trial = number + 1
        return Made(number, setting, broke, changed_space=not foreseen)

    def _check_limits(self, number: int, returned: object) -> None:
        """Optuna calls a sampler's `constraints_func` only as a trial ends, and one that awaits a judge does not."""
        if (function := private.constraints_func_of(self.study)) and (trial := private.trial_at(self.study, number)):
            (ended := copy.copy(trial)).values = [float(returned)] if isinstance(returned, numbers.Real) else None
            private.store_constraints(function, self.study, ended, TrialState.COMPLETE)

    def _values(self, returned: object, trial: int) -> list[Any] | None:
        """What `run_trial` returned, if the study has several objectives. With one, it need not be a value at all."""
        if returned is None or len(goals := self._ledger.goals()) == 1:
            return None
        values = list(returned) if isinstance(returned, Iterable) else []
        if len(values) != len(goals) or not all(isinstance(value, SupportsFloat) for value in values):
            raise ValueError(
                f"In trial {trial}, run_trial returned {checks.brief(returned)}, not the values of {list(goals)}."
            )
        return values

    def _fill_in(self, trial: optuna.Trial, stock: _Stock, wanted: Setting, attached: bool) -> bool:
        """Whether the trial's ranges are only those that we expect, which says nothing about the user's code."""
        inferred = not trial.params and (attached or not stock.declares)
        if not trial.params:
            spans = stock.space.suggestions.spans
            distributions: Distributions = stock.options.declared
            if inferred:
                distributions = {n: spans[n].at(wanted) or spans[n].today for n in wanted if n in spans}
            for name, distribution in distributions.items():
                private.suggest(trial, name, distribution)
        if not trial.params:
            raise ValueError(f"run_trial suggested no parameters in trial {trial.number}.")
        if attached:
            ranges = Space(to_parameters(trial.distributions))
            ranges.clean(wanted, f"The setting attached as trial {trial.number}")
        return inferred
