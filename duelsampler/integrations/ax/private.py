"""Every use of a name that Ax keeps private, apart from the node's hooks. The extra bounds Ax's version for these."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ax.api.client import Client
from ax.core.arm import Arm
from ax.core.base_trial import BaseTrial
from ax.core.experiment import Experiment
from ax.core.generator_run import GeneratorRun


def experiment_of(client: Client) -> Experiment:
    if client._maybe_experiment is None:
        raise ValueError("The client has no experiment yet: call client.configure_experiment() first.")
    return client._experiment


def nodes_of(client: Client) -> list[Any] | None:
    strategy = client._maybe_generation_strategy
    return None if strategy is None else list(strategy.nodes_by_name.values())


def properties_of(experiment: Experiment) -> dict[str, Any]:
    return experiment._properties


def snapshot_of(client: Client) -> dict[str, Any]:
    """What `save_to_json_file` writes. That call empties the file first, so a crash there loses everything."""
    return client._to_json_snapshot()


def save_properties(client: Client) -> None:
    client._update_experiment_properties_in_db(experiment_with_updated_properties=client._experiment)


def save_experiment(client: Client) -> None:
    client._save_experiment_to_db_if_possible(experiment=client._experiment)


def save_trials(client: Client, trials: Sequence[BaseTrial]) -> None:
    client._save_or_update_trials_in_db_if_possible(experiment=client._experiment, trials=trials)


def name_best_arm(run: GeneratorRun, arm: Arm | None) -> None:
    """`get_best_parameterization` reads this from the latest trial's generator run. SQL storage drops it
    unless it has predictions, so those are empty, not None.
    """
    run._best_arm_predictions = None if arm is None else (arm, ({}, {}))
