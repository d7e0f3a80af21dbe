"""The back end on an Ax client."""

from __future__ import annotations

import contextlib
import math
import os
import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from ax.api.client import Client
from ax.core.arm import Arm
from ax.core.base_trial import BaseTrial
from ax.core.generator_run import GeneratorRun

from duelsampler.errors import UncheckedLimit
from duelsampler.integrations.ax import private, saving
from duelsampler.integrations.ax.ledger import OUTCOMES, PUBLISHED
from duelsampler.integrations.ax.limits import constraints_of
from duelsampler.integrations.ax.node import NODE_NAME, DuelNode, duel_strategy, node_in
from duelsampler.integrations.ax.outcomes import metrics_of, values_of
from duelsampler.integrations.ax.reading import Reading
from duelsampler.integrations.ax.store import Store
from duelsampler.integrations.census import Limits
from duelsampler.integrations.draft import Made, Survey
from duelsampler.integrations.trials import Shelf, TrialBackend
from duelsampler.log.duels import Duel
from duelsampler.log.records import Record, RecordedLog
from duelsampler.space.space import Setting, Space, setting_key

RunTrial = Callable[[int, Setting], object]


class ExperimentBackend(TrialBackend):
    def __init__(
        self, client: Client, run_trial: RunTrial | None, recover: bool, outcomes: list[list[Any]] | None
    ) -> None:
        self.client, self._run_trial, self.runs_trials = client, run_trial, run_trial is not None
        self._batching = 0
        experiment = private.experiment_of(client)
        opened = Reading(experiment)
        with opened.store.lock:
            opened.space  # noqa: B018  # Refuses an infeasible space at once.
            if private.strategy_of(client) is None:
                client.set_generation_strategy(duel_strategy())
            self._node().reading(experiment)
            self._connect(opened)
            opened.store.check_whole(recover)
            opened.store.declare([name for name, _ in outcomes or ()])
            if outcomes is not None and outcomes != opened.store.ledger.outcomes:
                opened.store.add_records(
                    {uuid.uuid4().hex: opened.store.ledger.own_record(OUTCOMES, outcomes=outcomes)}
                )
            opened.store.mirror()  # A killed process may have stored an answer, but not its batch.
            earlier = getattr(client.save_to_json_file, "__self__", None)  # Another DuelExperiment may have the client.
            self.files = earlier if isinstance(earlier, saving.Files) else saving.Files(client, self._node().made_at)
        # Ax's own empties the file before it writes, and drops the answers that another program saved there.
        client.save_to_json_file = self.files.save
        client.configure_optimization = self._configure_optimization

    def _configure_optimization(self, *arguments: Any, **options: Any) -> None:
        """Ax's own, which stores only part of a weighted limit. We store the rest at once."""
        type(self.client).configure_optimization(self.client, *arguments, **options)
        with (store := Store.of(private.experiment_of(self.client))).lock:  # It may have another strategy by now.
            store.sync_setup()

    def _node(self) -> DuelNode:
        if (node := node_in(private.strategy_of(self.client))) is None:
            raise ValueError(
                "The client has another generation strategy: call client.set_generation_strategy(duel_strategy())."
            )
        return node

    def _connect(self, reading: Reading) -> None:
        if self.client.db_settings_set:
            reading.store.connect(private.strategy_of(self.client), self.client.db_settings.encoder.config)

    @property
    def reuse(self) -> bool:  # type: ignore[override]
        return self._node().reuse

    @contextlib.contextmanager
    def _locked(self) -> Iterator[Reading]:
        reading = self._node().reading(private.experiment_of(self.client))
        with reading.store.lock:
            self._connect(reading)
            reading.store.ledger.refresh()
            yield reading

    @contextlib.contextmanager
    def _current(self, thorough: bool = False) -> Iterator[Reading]:
        """The experiment, once it has caught up with other programs."""
        with self._locked() as reading:
            reading.store.sync(thorough)
            if not self._batching:
                reading.store.mirror()
            yield reading

    def _limits(self) -> Limits:
        """As other programs have set and measured them by now."""
        with self._locked() as reading:
            if not self._batching:
                reading.store.sync_setup()
                if constraints_of(reading.experiment):
                    reading.store.sync(thorough=True)
            return reading.limits()

    def showable(self, duels: list[Duel]) -> list[Duel]:
        limits = self._limits() if duels else Limits({})
        return [
            duel for duel in super().showable(duels) if not any(map(limits.breach, duel.trials or (), duel.options))
        ]

    def log(self) -> RecordedLog:
        with self._current() as reading:
            return reading.store.ledger.log

    def survey(self) -> Survey:
        with self._current(thorough=True) as reading:
            survey, ledger = reading.survey(self._node().config), reading.store.ledger
            if self.runs_trials:
                survey = replace(survey, ready={t: s for t, s in survey.ready.items() if not ledger.renumbered(t)})
            return survey

    def catalogue(self) -> tuple[Space, Shelf]:
        with self._current() as reading:
            return reading.space, reading.store.ledger.shelf

    def store(self, key: str, record: Record) -> None:
        with self._locked() as reading:
            reading.store.add_records({key: record})
            if not self._batching:
                reading.store.mirror()

    @contextlib.contextmanager
    def batch(self) -> Iterator[None]:
        self._batching += 1
        try:
            yield
        finally:
            self._batching -= 1
        self.log()

    def given_start(self) -> tuple[Setting | None, int | None]:
        with self._locked() as reading:
            return reading.baseline()

    def unshown_start(self) -> list[int]:
        with self._locked() as reading:
            (setting, trial), log = reading.baseline(), reading.store.ledger.log
            if setting is None or trial is None or reading.limits().breach(trial, setting):
                return []
            return [] if any(setting in duel.options for duel in log.duels.values()) else [trial]

    def _measured(self, trials: Sequence[int]) -> list[dict[str, float]]:
        with self._locked() as reading:
            metrics = metrics_of(reading.experiment) if (goals := reading.goals()) else {}
        return [values_of(goals, metrics.get(trial, {})) for trial in trials]

    def outcomes_of(self, trials: Sequence[int]) -> tuple[dict[str, float], ...] | None:
        with self._locked() as reading:
            count = len(reading.goals())
        if count < 2:
            return None
        found = self._measured(trials)
        return tuple(found) if all(sum(not math.isnan(v) for v in own.values()) == count for own in found) else None

    def setting_of(self, trial: int, to_show: bool = True) -> Setting:
        with self._locked() as reading:
            if (known := reading.experiment.trials.get(trial)) is None or not known.status.is_terminal:
                reading.store.sync(thorough=True)  # Another program may have made or measured it.
            if trial not in reading.experiment.trials:
                raise ValueError(f"The experiment has no trial {trial}.")
            if (setting := reading.store.ledger.settings.get(trial)) is None:
                raise ValueError(f"Trial {trial} can't be in a duel: it failed, was abandoned or is a batch.")
            return self._within_limits(trial, setting, f"Trial {trial}") if to_show else setting

    def clean_option(self, space: Space, setting: Any, what: str) -> Setting:
        return self._within_limits(None, super().clean_option(space, setting, what), what)

    def _within_limits(self, trial: int | None, setting: Setting, what: str) -> Setting:
        if (limits := self._limits()).unchecked:
            raise UncheckedLimit(limits.unchecked)
        if breach := limits.breach(trial, setting):
            raise ValueError(f"{what} can't be shown: {breach}.")
        return setting

    def propose_trial(self, plan: Callable[[int], Setting | None]) -> Made:
        """`get_next_trials` would do, but it goes through every trial, and in SQL rewrites every generator run."""
        experiment = private.experiment_of(self.client)
        setting = plan(max(experiment.trials, default=-1) + 1)
        assert setting is not None, "An experiment's space is known from the start."

        def make() -> BaseTrial:
            run = GeneratorRun([Arm(dict(setting))], generator_key=NODE_NAME, generation_node_name=NODE_NAME)
            return experiment.new_trial(run).mark_running(no_runner_required=True)

        return self._run(make, setting)

    def attach_trial(self, setting: Setting) -> Made:
        experiment = private.experiment_of(self.client)
        return self._run(lambda: experiment.trials[experiment.attach_trial([dict(setting)])[1]], setting)

    def _run(self, make: Callable[[], BaseTrial], setting: Setting) -> Made:
        with self._locked() as reading:
            [trial] = reading.store.add_trials(lambda: [make()])
        if self._run_trial is not None:
            try:
                self._run_trial(trial.index, dict(setting))
            except BaseException as error:
                if not trial.status.is_terminal:
                    self.client.mark_trial_failed(trial.index, failed_reason=repr(error)[:90])
                raise
        with self._locked() as reading:
            limits, is_alive = reading.limits(), trial.index in reading.store.ledger.settings
        if trial.index in limits.broke and setting_key(setting) not in limits.ruled_out and trial.status.is_running:
            self.client.complete_trial(trial.index)  # `run_trial` has returned, so its learning curve ends there.
        # One that `run_trial` gave up, without raising, can't be shown either.
        crashed = self.runs_trials and any(map(math.isnan, self._measured([trial.index])[0].values()))
        if crashed and trial.status.is_running:
            self.client.mark_trial_failed(trial.index, failed_reason="An outcome is NaN.")
        return Made(trial.index, dict(setting), not is_alive or crashed or bool(limits.breach(trial.index, setting)))

    def change_space(self, space: Any) -> None:
        with self._current(thorough=True) as reading:
            reading.change_space(space)
        self.skip_forbidden()

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        self.files.save(path, overwrite=overwrite)

    def continues(self, path: str | os.PathLike[str]) -> bool:
        with self._locked() as reading:
            return saving.continues(reading.store.ledger, path)

    def publish(self) -> None:
        engine, log = self.read()
        if private.experiment_of(self.client).optimization_config.is_moo_problem:
            raise ValueError("With several objectives, Ax names no best parameterization. Use recommend().trial.")
        if (trial := engine.recommend(log, 0.9).trial) is None:
            raise ValueError("There is nothing to publish: there are no answers yet with an acceptable setting.")
        with self._locked() as reading:
            self.store(uuid.uuid4().hex, reading.store.ledger.own_record(PUBLISHED, trial))
