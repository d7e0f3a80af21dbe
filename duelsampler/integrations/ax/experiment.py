"""The verbs, on an Ax experiment."""

from __future__ import annotations

import json
import os
from collections.abc import Callable
from typing import Any

import pandas as pd
from ax.api.client import Client
from ax.core.base_trial import BaseTrial
from ax.core.data import Data
from ax.core.metric import Metric
from ax.utils.common.constants import Keys

from duelsampler.engine import Engine
from duelsampler.files import write_atomically
from duelsampler.integrations.ax import private
from duelsampler.integrations.ax.node import DuelNode, duel_strategy
from duelsampler.integrations.ax.search_space import to_space
from duelsampler.integrations.ax.snapshot import PROPERTY, Snapshot, is_dead, stored
from duelsampler.integrations.draft import Made, Survey
from duelsampler.integrations.records import Record, RecordedLog
from duelsampler.integrations.trials import TrialBackend
from duelsampler.log.duels import EVERYONE, Answer
from duelsampler.space.space import Setting
from duelsampler.verbs import Duels

_PREFERENCE = Keys.PAIRWISE_PREFERENCE_QUERY.value


class ExperimentBackend(TrialBackend):
    def __init__(self, client: Client, run_trial: Callable[[int, Setting], object] | None = None) -> None:
        if not isinstance(client, Client):
            raise TypeError(f"DuelExperiment needs an ax.api.client.Client, not {client!r}.")
        if run_trial is not None and not callable(run_trial):
            raise TypeError(f"run_trial must be a function of an index and parameters, not {run_trial!r}.")
        self._client, self._run_trial = client, run_trial
        experiment = private.experiment_of(client)
        to_space(experiment.search_space)  # Refuses an infeasible space at once.
        stored(experiment)
        if private.nodes_of(client) is None:
            client.set_generation_strategy(duel_strategy())
        self.reuse, self.runs_trials = self._node().reuse, run_trial is not None
        if experiment.optimization_config is None:
            client.configure_optimization(objective=_PREFERENCE)
        elif _PREFERENCE not in experiment.metrics:
            experiment.add_metric(Metric(name=_PREFERENCE))
            private.save_experiment(client)
        self._mirror()  # A killed process may have stored an answer, but not its batch.

    @property
    def _experiment(self) -> Any:
        return private.experiment_of(self._client)

    def _node(self) -> DuelNode:
        for node in private.nodes_of(self._client) or ():
            if isinstance(node, DuelNode):
                return node
        raise ValueError(
            "The client has another generation strategy: call client.set_generation_strategy(duel_strategy())."
        )

    def log(self) -> RecordedLog:
        return Snapshot(self._experiment).log

    def survey(self) -> Survey:
        snapshot = Snapshot(self._experiment)
        engine = Engine(to_space(self._experiment.search_space), self._node().config)
        return Survey(engine, snapshot.log, snapshot.ready)

    def given_start(self) -> tuple[Setting | None, int | None]:
        baseline, snapshot = self._experiment.status_quo, Snapshot(self._experiment)
        for index, trial in snapshot.trials.items() if baseline else ():
            if trial.arm.signature == baseline.signature:
                return snapshot.settings[index], index
        return None, None

    def change_space(self, space: Any) -> None:
        raise NotImplementedError

    def unshown_start(self) -> list[int]:
        baseline = self._experiment.status_quo
        if baseline is None:
            return []
        snapshot = Snapshot(self._experiment)
        trials = [index for index, trial in snapshot.trials.items() if trial.arm.signature == baseline.signature]
        return [] if snapshot.log.placed.keys() & trials else trials[:1]

    def setting_of(self, trial: int) -> Setting:
        if trial not in self._experiment.trials:
            raise ValueError(f"The experiment has no trial {trial}.")
        settings = Snapshot(self._experiment).settings
        if trial not in settings:
            raise ValueError(f"Trial {trial} can't be in a duel: it failed, was abandoned or is a batch.")
        return settings[trial]

    def propose_trial(self, plan: Callable[[int], Setting | None]) -> Made:
        node = self._node()
        node.planned = plan(max(self._experiment.trials, default=-1) + 1)
        try:
            [(index, setting)] = self._client.get_next_trials(max_trials=1).items()
        finally:
            node.planned = None
        return self._run(index, setting)

    def attach_trial(self, setting: Setting) -> Made:
        index = self._client.attach_trial(setting)
        self._save([self._experiment.trials[index]], Snapshot(self._experiment))
        return self._run(index, setting)

    def _run(self, index: int, setting: Setting) -> Made:
        if self._run_trial is not None:
            try:
                self._run_trial(index, dict(setting))
            except BaseException as error:
                if not self._experiment.trials[index].status.is_terminal:
                    self._client.mark_trial_failed(index, failed_reason=repr(error)[:90])
                raise
        return Made(index, dict(setting))

    def _update(self, **changes: Any) -> None:
        """One write, which SQL storage makes whole or not at all."""
        properties, before = private.properties_of(self._experiment), stored(self._experiment)
        properties[PROPERTY] = before | changes
        try:
            private.save_properties(self._client)
        except BaseException:
            properties[PROPERTY] = before
            raise

    def store(self, key: str, record: Record) -> None:
        self._update(records=stored(self._experiment)["records"] | {key: record})
        if record["kind"] != "duel":
            self._mirror()

    def _save(self, trials: list[BaseTrial], snapshot: Snapshot) -> None:
        """Saves the trials, and has the latest one name the best arm."""
        latest = self._experiment.trials[max(self._experiment.trials)]
        for run in latest.generator_runs[:1]:
            private.name_best_arm(run, snapshot.best_arm)
        private.save_trials(self._client, [trial for trial in trials if trial is not latest] + [latest])

    def _mirror(self) -> None:
        """Keeps one completed batch, labelled 1 and 0, for each win of two options: Ax's own pairwise form."""
        snapshot = Snapshot(self._experiment)
        wanted = {
            (answer.duel.id, answer.winner): answer
            for answer in snapshot.log.answers
            if len(answer.duel.options) == 2 and len(answer.order) == 2
        }
        batches = [t for t in self._experiment.trials.values() if PROPERTY in t.run_metadata and not is_dead(t)]
        labelled = set(self._experiment.lookup_data().trial_indices) if batches else set()
        changed = []
        for batch in batches:
            note = batch.run_metadata[PROPERTY]
            if batch.index not in labelled or wanted.pop((note["duel"], note["winner"]), None) is None:
                changed.append(batch.mark_abandoned(reason="Its answer is no longer in force.", unsafe=True))
        changed += [self._add_batch(answer, snapshot) for answer in wanted.values()]
        if changed:
            self._save(changed, snapshot)

    def _add_batch(self, answer: Answer, snapshot: Snapshot) -> BaseTrial:
        sources = list(answer.duel.trials or ())
        arms = [snapshot.trials[index].arm for index in sources]
        batch = self._experiment.new_batch_trial().add_arms_and_weights(arms=arms)
        batch.update_run_metadata({PROPERTY: {"duel": answer.duel.id, "winner": answer.winner, "trials": sources}})
        rows = {
            "trial_index": batch.index,
            "arm_name": [arm.name for arm in arms],
            "metric_name": _PREFERENCE,
            "metric_signature": _PREFERENCE,
            "mean": [float(index == answer.winner) for index in range(2)],
            "sem": 0.0,
        }
        self._experiment.attach_data(Data(df=pd.DataFrame(rows)))
        return batch.mark_running(no_runner_required=True).mark_completed()

    def save(self, path: str | os.PathLike[str]) -> None:
        write_atomically(path, json.dumps(private.snapshot_of(self._client)))

    def continues(self, path: str | os.PathLike[str]) -> bool:
        saved = private.experiment_of(Client.load_from_json_file(os.fspath(path)))
        return bool(stored(saved)["records"].keys() <= stored(self._experiment)["records"].keys())

    def publish(self) -> None:
        trial = self.recommend(0.9, EVERYONE).trial
        if trial is None:
            raise ValueError("There is nothing to publish: there are no answers yet with an acceptable setting.")
        self._update(published=trial)
        self._save([], Snapshot(self._experiment))


class DuelExperiment(Duels):
    """Duels between an Ax client's trials. Everything is kept in the experiment, and saved with it.

    `run_trial(index, parameters)` is called for each trial that `ask` or `attach` makes.
    """

    backend: ExperimentBackend

    def __init__(self, client: Client, run_trial: Callable[[int, Setting], object] | None = None) -> None:
        self.backend = ExperimentBackend(client, run_trial)

    def publish(self) -> None:
        """Makes `client.get_best_parameterization()` name the best setting seen, as of now."""
        self.backend.publish()
