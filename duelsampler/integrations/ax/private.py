"""Every use of a name that Ax keeps private. The extra bounds Ax's version for these."""

from __future__ import annotations

import time
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any

from ax.api.client import Client
from ax.api.configs import StorageConfig
from ax.core.arm import Arm
from ax.core.base_trial import BaseTrial
from ax.core.data import Data, DataRow
from ax.core.experiment import Experiment
from ax.core.generator_run import GeneratorRun
from ax.generation_strategy.external_generation_node import ExternalGenerationNode
from ax.generation_strategy.generation_strategy import GenerationStrategy

from duelsampler.space.space import Setting


class HookedNode(ExternalGenerationNode):  # type: ignore[misc]
    """Ax's private hooks on a node, under names of our own."""

    @abstractmethod
    def next_setting(self, fixed: Setting) -> Setting: ...

    @abstractmethod
    def best_arm(self, experiment: Experiment) -> Arm | None: ...

    def _fit(self, experiment: Experiment, data: Any = None, **kwargs: Any) -> None:
        self.update_generator_state(experiment, data)  # Ax's own would gather data that we don't read.

    def _gen(self, experiment: Experiment, n: int | None = None, fixed_features: Any = None, **_: Any) -> GeneratorRun:
        """Ax's own ignores the fixed parameters."""
        started, fixed = time.monotonic(), {} if fixed_features is None else fixed_features.parameters
        arms = [Arm(parameters=self.next_setting(fixed)) for _ in range(n or 1)]
        return GeneratorRun(arms=arms, fit_time=0.0, gen_time=time.monotonic() - started, generator_key=self.name)

    @property
    def _fitted_adapter(self) -> None:
        """`get_best_parameterization` asks for this, and then reads the best arm from the newest generator run.

        Naming the arm only now keeps it right, whichever call made the newest trial.
        """
        experiment = self._generation_strategy and self._generation_strategy._experiment
        if experiment is not None:
            arm = self.best_arm(experiment)
            runs = (run for _, trial in sorted(experiment.trials.items())[::-1] for run in trial.generator_runs)
            if (newest := next(runs, None)) is not None:
                newest._best_arm_predictions = None if arm is None else (arm, ({}, {}))


def experiment_of(client: Client) -> Experiment:
    if client._maybe_experiment is None:
        raise ValueError("The client has no experiment yet: call client.configure_experiment() first.")
    return client._experiment


def strategy_of(client: Client) -> GenerationStrategy | None:
    return client._maybe_generation_strategy


def terms_of(objective: Any) -> list[list[tuple[str, float]]]:
    """For each of its comma-separated parts, the metrics' names and weights."""
    return objective._parsed[1]


def properties_of(experiment: Experiment) -> dict[str, Any]:
    return experiment._properties


def snapshot_of(client: Client) -> dict[str, Any]:
    return client._to_json_snapshot()


def client_from(snapshot: dict[str, Any]) -> Client:
    return Client._from_json_snapshot(snapshot)


def client_from_database(name: str, storage: StorageConfig) -> Client:
    """`Client.load_from_database`, which goes on to write what it read over all that others have stored since."""
    client = Client(storage_config=storage)
    client._maybe_experiment, client._maybe_generation_strategy = client._load_experiment_and_generation_strategy(name)
    return client


def rows_of(data: Data) -> Sequence[DataRow]:
    """The public form is a DataFrame, which is built anew after every change."""
    return data._data_rows


def add_rows(experiment: Experiment, rows: Iterable[DataRow]) -> None:
    """`attach_data` without its search for older values, of which a new trial has none."""
    old, data = experiment.data, Data(data_rows=list(rows))  # The constructor looks at each row that it is given.
    data._data_rows[:0] = old._data_rows
    data.has_step_column |= old.has_step_column
    experiment.data = data


def adopt(strategy: GenerationStrategy, trial: BaseTrial, generated: bool) -> None:
    """Finishes loading one trial from SQL storage, as loading the whole client would have."""
    for arm in trial.arms:
        trial.experiment._register_arm(arm)
    if generated:  # Saving a strategy deletes the generator runs that it does not list.
        strategy._generator_runs.extend(trial.generator_runs)


def forget(trial: BaseTrial) -> None:
    """Takes back a trial that could not be stored, with its data."""
    experiment = trial.experiment
    del experiment._trials[trial.index]
    experiment.data = Data(data_rows=[row for row in rows_of(experiment.data) if row.trial_index != trial.index])
    experiment._trial_indices_by_status[trial.status].discard(trial.index)
    for arm in trial.arms:
        if arm.name.startswith(f"{trial.index}_"):
            del experiment._arms_by_name[arm.name], experiment._arms_by_signature[arm.signature]
