"""The verbs, on an Ax experiment."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path

from ax.api.client import Client
from ax.api.configs import StorageConfig
from ax.exceptions.core import ObjectNotFoundError

from duelsampler import checks
from duelsampler.integrations.ax import private, saving
from duelsampler.integrations.ax.backend import ExperimentBackend, RunTrial
from duelsampler.integrations.ax.outcomes import check_outcomes
from duelsampler.verbs import Duels


class DuelExperiment(Duels):
    """Duels between an Ax client's trials. Everything is kept in the experiment, and saved with it.

    `run_trial(index, parameters)` is called for each trial that `ask`, `attach` or `rate` makes.
    `outcomes` names the metrics to trade off, each with "maximize" or "minimize". The experiment keeps them.
    `recover` opens an experiment whose log was cut off, with the wins that its batches still hold.
    """

    backend: ExperimentBackend

    def __init__(
        self,
        client: Client,
        run_trial: RunTrial | None = None,
        *,
        outcomes: Mapping[str, str] | None = None,
        recover: bool = False,
    ) -> None:
        if not isinstance(client, Client):
            raise TypeError(f"DuelExperiment needs an ax.api.client.Client, not {client!r}.")
        if run_trial is not None and not callable(run_trial):
            raise TypeError(f"run_trial must be a function of an index and parameters, not {run_trial!r}.")
        goals = None if outcomes is None else check_outcomes(outcomes)
        self.backend = ExperimentBackend(client, run_trial, checks.flag(recover, "recover"), goals)

    @property
    def client(self) -> Client:
        return self.backend.client

    def publish(self) -> None:
        """Makes `client.get_best_parameterization()` name the best setting seen, as of now."""
        self.backend.publish()

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Writes the client's JSON file, after taking in what another program has saved there.

        It refuses a file that holds another run's answers. `overwrite` replaces the file whatever it holds.
        """
        self.backend.save(path, checks.flag(overwrite, "overwrite"))

    @classmethod
    def load(cls, path: str | os.PathLike[str], run_trial: RunTrial | None = None) -> DuelExperiment:
        """The run in a file from `save` or `client.save_to_json_file`."""
        duels = cls(saving.load(path, data := Path(path).read_bytes()), run_trial)
        duels.backend.files.loaded(path, data)
        return duels

    @classmethod
    def load_from_database(
        cls, name: str, storage_config: StorageConfig, run_trial: RunTrial | None = None
    ) -> DuelExperiment:
        """The run in a database. Unlike the client's own call, it writes nothing over what workers are storing."""
        if not isinstance(storage_config, StorageConfig):
            raise TypeError(f"storage_config must be Ax's StorageConfig, not {checks.brief(storage_config)}.")
        try:
            return cls(private.client_from_database(name, storage_config), run_trial)
        except ObjectNotFoundError as error:
            raise ValueError(f"The database has no experiment {checks.brief(name)}.") from error
