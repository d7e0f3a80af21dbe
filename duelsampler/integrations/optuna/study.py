"""The verbs, on an Optuna study."""

from __future__ import annotations

import contextlib
import copy
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import optuna
from optuna.exceptions import UpdateFinishedTrialError
from optuna.study import StudyDirection
from optuna.trial import TrialState

from duelsampler import checks
from duelsampler.config import Config
from duelsampler.integrations.draft import Made, Survey
from duelsampler.integrations.optuna.distributions import Distributions, to_space
from duelsampler.integrations.optuna.foreign import DASHBOARD_SKIP
from duelsampler.integrations.optuna.sampler import DuelSampler, planned
from duelsampler.integrations.optuna.snapshot import (
    PUBLISHED,
    READY,
    RECORD,
    Snapshot,
    read_attributes,
    read_log,
    refuse_several_objectives,
)
from duelsampler.integrations.records import Record, RecordedLog
from duelsampler.integrations.trials import TrialBackend
from duelsampler.log.duels import EVERYONE, Answer, Audience, Duel, Log
from duelsampler.model.paper import PaperModel
from duelsampler.results.recommendation import Recommendation
from duelsampler.space.space import Setting, Space, setting_key
from duelsampler.verbs import Duels

# Optuna reads every running trial anew on each call, so one that is in none of this many latest duels is pruned.
_ACTIVE_DUELS = 60


class StudyBackend(TrialBackend):
    asks_in_parallel = True

    def __init__(self, study: Any, run_trial: Callable[[optuna.Trial], object] | None) -> None:
        study = getattr(study, "_study", study)
        if not isinstance(study, optuna.Study):
            raise TypeError(f"DuelStudy needs an optuna.Study, not {study!r}.")
        if run_trial is not None and not callable(run_trial):
            raise TypeError(f"run_trial must be a function of a trial, not {run_trial!r}.")
        refuse_several_objectives(study)
        self.study, self._run_trial = study, run_trial
        self.runs_trials = run_trial is not None
        # Running trials are slow to read from a database, and the log needs only these settings, which don't change.
        self._placed: dict[int, Setting] = {}

    def _sampler(self) -> DuelSampler | None:
        sampler = self.study.sampler
        while hasattr(sampler, "_base_sampler"):  # PartialFixedSampler
            sampler = sampler._base_sampler
        return sampler if isinstance(sampler, DuelSampler) else None

    def _settings(self, snapshot: Snapshot) -> tuple[Config, Distributions]:
        if sampler := self._sampler():
            return sampler._config_for(snapshot), sampler._search_space
        return snapshot.stored_config or Config.of(seed=0), snapshot.stored_space

    def log(self) -> RecordedLog:
        log = read_log(read_attributes(self.study), self._placed)
        if any(t not in self._placed for record in log.records.values() for t in record.get("trials", ())):
            log = Snapshot(self.study).log
            self._placed.update(log.placed)
        return log

    def open(self, duel: Duel) -> Duel:
        self._placed.update(zip(duel.trials or (), duel.options, strict=True))
        return super().open(duel)

    def survey(self) -> Survey:
        snapshot = Snapshot(self.study)
        return Survey(snapshot.engine(*self._settings(snapshot)), snapshot.log, snapshot.ready)

    def given_start(self) -> tuple[Setting | None, int | None]:
        return next(((setting, trial) for trial, setting in Snapshot(self.study).ready.items()), (None, None))

    def change_space(self, space: Any) -> None:
        raise ValueError("An Optuna study has no stored space: change the code that suggests the parameters.")

    def store(self, key: str, record: Record) -> None:
        self.study._storage.set_study_system_attr(self.study._study_id, RECORD + key, record)

    def _trial(self, number: int) -> optuna.trial.FrozenTrial:
        storage = self.study._storage
        return storage.get_trial(storage.get_trial_id_from_study_id_trial_number(self.study._study_id, number))

    def setting_of(self, trial: int) -> Setting:
        try:
            if trial < 0:
                raise KeyError(trial)
            frozen = self._trial(trial)
        except KeyError:
            raise ValueError(f"The study has no trial {trial}.") from None
        if frozen.state == TrialState.FAIL or not frozen.params:
            raise ValueError(
                f"Trial {trial} can't be in a duel: it {'failed' if frozen.params else 'has no parameters'}."
            )
        return {name: checks.plain(value) for name, value in frozen.params.items()}

    def clean_option(self, space: Space, setting: Any, what: str) -> Setting:
        if space.parameters or self._run_trial is None:
            return self.clean(space, setting, what)
        return {name: checks.plain(value) for name, value in setting.items()}  # Checked once it has run.

    def clean(self, space: Space, setting: Any, what: str) -> Setting:
        if not space.parameters:
            raise ValueError(f"{what} can't be checked: the study has no trials, and its sampler no search_space.")
        return super().clean(space, setting, what)

    def propose_trial(self, plan: Callable[[int], Setting | None]) -> Made:
        return self._make_trial(None, plan)

    def attach_trial(self, setting: Setting) -> Made:
        return self._make_trial(setting, lambda _: None)

    def _make_trial(self, setting: Setting | None, plan: Callable[[int], Setting | None]) -> Made:
        study, storage = self.study, self.study._storage
        declared: Distributions = {}
        if self._run_trial is None or self._sampler() is None or setting is not None:
            snapshot = Snapshot(study)
            config, declared = self._settings(snapshot)
            snapshot.remember(config, declared)
            if self._sampler() is None:  # Loaded without our sampler, which would quietly ignore the answers.
                study = copy.copy(study)
                model = config.model if isinstance(config.model, PaperModel) else "auto"
                study.sampler = DuelSampler(
                    seed=config.seed, model=model, strategy=config.strategy, search_space=declared
                )
            if setting is not None:
                declared = {name: d for name, d in snapshot.distributions(declared).items() if name in setting}
        if self._run_trial is None and not declared:
            raise ValueError("To ask, give DuelStudy a run_trial, or DuelSampler a search_space. Or use attach().")
        if setting is None:
            trial = study.ask()
        else:  # As enqueue_trial does, except that no other worker can take it from the queue.
            template = optuna.create_trial(state=TrialState.RUNNING, system_attrs={"fixed_params": setting})
            trial = optuna.Trial(study, storage.create_new_trial(study._study_id, template))
        try:
            with planned(plan(trial.number)):
                made = self._run(trial, declared, setting)
        except BaseException:
            study.tell(trial, state=TrialState.FAIL, skip_if_finished=True)
            raise
        with contextlib.suppress(UpdateFinishedTrialError):
            storage.set_trial_system_attr(trial._trial_id, READY, True)
        return Made(trial.number, made)

    def _run(self, trial: optuna.Trial, declared: Distributions, wanted: Setting | None) -> Setting:
        if self._run_trial is not None:
            self._run_trial(trial)
        if not trial.params:
            for name, distribution in declared.items():
                trial._suggest(name, distribution)
        if not trial.params:
            raise ValueError(f"run_trial suggested no parameters in trial {trial.number}.")
        if wanted is not None:
            to_space(trial.distributions, []).clean(wanted, f"The setting attached as trial {trial.number}")
        return self.setting_of(trial.number)  # As stored: a database may round.

    def close(self, log: Log, duel: Duel, answer: Answer | None) -> None:
        super().close(log, duel, answer)
        duels = list(log.duels.values())
        active = {trial for recent in duels[-_ACTIVE_DUELS:] + log.pending for trial in recent.trials or ()}
        idle = {trial for old in duels[:-_ACTIVE_DUELS] for trial in old.trials or ()} - active
        for trial in self.study.get_trials(deepcopy=False, states=[TrialState.RUNNING]) if idle else ():
            if trial.number in idle:
                with contextlib.suppress(UpdateFinishedTrialError):
                    self.study._storage.set_trial_state_values(trial._trial_id, TrialState.PRUNED)

    def recommend(self, level: float, audience: Audience) -> Recommendation:
        if not self.survey().engine.space.names:  # A study learns its space from its trials.
            return Recommendation(params={}, warnings=["There are no answers yet, nor parameters to tune."])
        advice, snapshot = super().recommend(level, audience), Snapshot(self.study)
        if snapshot.costs and not snapshot.log.answers:
            best = min(snapshot.costs, key=snapshot.costs.__getitem__)
            return replace(advice, best_seen=snapshot.settings[best], trial=best)
        published = any(PUBLISHED in trial.system_attrs and trial.values for trial in snapshot.trials.values())
        if published and advice.best_seen is not None:
            best = self.study.best_trial.number
            if setting_key(snapshot.settings.get(best, {})) == setting_key(advice.best_seen):
                return replace(advice, trial=best)
        return advice

    def publish(self) -> None:
        study, storage, number = self.study, self.study._storage, self.recommend(0.9, EVERYONE).trial
        if number is None:
            raise ValueError("There is nothing to publish: there are no answers yet with an acceptable setting.")
        trial, snapshot = self._trial(number), Snapshot(study)
        sign = 1 if study.direction == StudyDirection.MAXIMIZE else -1
        scores = {n: sign * t.values[0] for n, t in snapshot.trials.items() if t.state == TrialState.COMPLETE}
        rival = max((score for n, score in scores.items() if n != number and score > -math.inf), default=0.0)
        if (
            number in scores
            and study.best_trial.number == number
            and (scores[number] > rival or len(scores) == 1 or number in snapshot.costs)
        ):
            return
        if rival == math.inf:
            raise ValueError("A trial's value is infinite, so no other can be made study.best_trial.")
        value = sign * max(rival + 1, math.nextafter(rival, math.inf))
        with contextlib.suppress(UpdateFinishedTrialError):
            storage.set_trial_system_attr(trial._trial_id, PUBLISHED, number)
            storage.set_trial_state_values(trial._trial_id, TrialState.COMPLETE, [value])
            return
        twin = optuna.create_trial(
            value=value,
            params=trial.params,
            distributions=trial.distributions,
            user_attrs=trial.user_attrs,
            system_attrs={**trial.system_attrs, PUBLISHED: number},
        )
        twin_id = storage.create_new_trial(study._study_id, twin)
        if snapshot.is_dashboard:  # Or it would come up as a new card.
            storage.set_study_system_attr(study._study_id, f"{DASHBOARD_SKIP}{twin_id}", True)


class DuelStudy(Duels):
    """Duels between a study's trials. Everything is kept in the study's own storage.

    `run_trial(trial)` suggests the parameters, then renders or trains. `study` may also be
    optuna-dashboard's preferential study.
    """

    backend: StudyBackend

    def __init__(self, study: Any, run_trial: Callable[[optuna.Trial], object] | None = None) -> None:
        self.backend = StudyBackend(study, run_trial)

    def publish(self) -> None:
        """Makes `study.best_trial` name the best setting seen, as of now.

        That trial is completed with a value that beats all others. If it has finished already, its
        value can't change, so a copy of it is added instead.
        """
        self.backend.publish()
