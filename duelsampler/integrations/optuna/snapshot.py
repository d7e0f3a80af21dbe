"""One reading of a study's storage, and the attributes that we keep there."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, distribution_to_json, json_to_distribution
from optuna.study import StudyDirection
from optuna.trial import TrialState

from duelsampler import checks
from duelsampler.config import Config
from duelsampler.engine import Engine
from duelsampler.integrations.optuna import foreign
from duelsampler.integrations.optuna.distributions import Distributions, current_distributions, to_space
from duelsampler.integrations.records import FORMAT_VERSION, RecordedLog
from duelsampler.space.space import Setting

# Study attributes
CONFIG = "duelsampler:config"
RECORD = "duelsampler:record:"
# Trial attributes
READY = "duelsampler:ready"  # `run_trial` returned.
PUBLISHED = "duelsampler:published"  # Its value is only there to make it `study.best_trial`.


def refuse_several_objectives(study: optuna.Study) -> None:
    if len(study.directions) > 1:
        raise ValueError(
            f"duelsampler ranks trials by one preference, so it can't run a multi-objective study. "
            f"This one has {len(study.directions)} objectives."
        )


def read_attributes(study: optuna.Study) -> dict[str, Any]:
    return dict(study._storage.get_study_system_attrs(study._study_id))


def read_log(attributes: Mapping[str, Any], settings: Mapping[int, Setting]) -> RecordedLog:
    if CONFIG in attributes:
        checks.format_version(attributes[CONFIG].get("version"), FORMAT_VERSION, "this study's duelsampler data")
    records = {key.removeprefix(RECORD): value for key, value in attributes.items() if key.startswith(RECORD)}
    return RecordedLog(records | foreign.dashboard_records(attributes), settings)


class Snapshot:
    def __init__(self, study: optuna.Study, cached_trials: bool = False) -> None:
        self.study = study
        # Attributes first: a duel is stored after its trials, so these name no trial that is not read next.
        self.attributes = read_attributes(study)
        self.trials = {trial.number: trial for trial in study._get_trials(deepcopy=False, use_cache=cached_trials)}
        self.settings: dict[int, Setting] = {
            number: {name: checks.plain(value) for name, value in trial.params.items()}
            for number, trial in self.trials.items()
            if trial.params
        }
        self.is_dashboard = bool(self.attributes.get(foreign.IS_DASHBOARD))
        self._stored = self.attributes.get(CONFIG)
        self.log = read_log(self.attributes, self.settings)

    @property
    def stored_config(self) -> Config | None:
        return None if self._stored is None else Config.from_record(self._stored)

    @property
    def stored_space(self) -> Distributions:
        return {name: json_to_distribution(text) for name, text in (self._stored or {}).get("search_space", [])}

    def remember(self, config: Config, declared: Distributions) -> None:
        """Stores the sampler's settings, for readers that load the study without it."""
        if config != self.stored_config or (declared and not _storable(declared).items() <= self.stored_space.items()):
            space = [[name, distribution_to_json(d)] for name, d in _storable(declared).items()]
            record: dict[str, Any] = {"version": FORMAT_VERSION, **config.record(), "search_space": space}
            self.study._storage.set_study_system_attr(self.study._study_id, CONFIG, record)

    @cached_property
    def costs(self) -> dict[int, float]:
        """The objective values that mean something, signed so that lower is better."""
        sign = -1 if self.study.direction == StudyDirection.MAXIMIZE else 1
        return {
            number: sign * trial.value
            for number, trial in self.trials.items()
            if trial.state == TrialState.COMPLETE and trial.value is not None and number in self.settings
            if not self.is_dashboard and PUBLISHED not in trial.system_attrs
        }

    @cached_property
    def ready(self) -> dict[int, Setting]:
        """The trials that have made all of their suggestions, and may be shown."""
        placed = self.log.placed
        return {
            number: self.settings[number]
            for number, trial in self.trials.items()
            if number in self.settings and trial.state != TrialState.FAIL and not self.dismissed(number)
            if number in placed or number in self.costs or READY in trial.system_attrs
        }

    def dismissed(self, number: int) -> bool:
        return f"{foreign.DASHBOARD_SKIP}{self.trials[number]._trial_id}" in self.attributes

    def distributions(self, declared: Mapping[str, BaseDistribution]) -> Distributions:
        trials = [
            trial for trial in self.trials.values() if PUBLISHED not in trial.system_attrs or trial.number in self.ready
        ]
        return current_distributions(trials, declared)

    def engine(self, config: Config, declared: Mapping[str, BaseDistribution]) -> Engine:
        """Also adds to the log what the objective's values imply, which only a fit needs."""
        placed = self.log.placed
        pruned = [n for n in self.settings if self.trials[n].state == TrialState.PRUNED and n not in placed]
        self.log.implied = foreign.answers_from_values(self.costs, pruned, self.settings)
        return Engine(to_space(self.distributions(declared), list(self.ready.values())), config)


def _storable(declared: Distributions) -> Distributions:
    """Only in-memory storage allows choices that are not JSON."""
    return {
        name: distribution
        for name, distribution in declared.items()
        if all(isinstance(choice, str | int | float | None) for choice in getattr(distribution, "choices", ()))
    }
