"""A client's JSON file. A save is whole or not at all, and first takes in what another program has saved there."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from ax.api.client import Client
from ax.core.base_trial import BaseTrial
from ax.core.data import Data
from ax.exceptions.core import AxError
from ax.storage.json_store.encoder import object_to_json

from duelsampler.files import FilePath, check_no_answers, locked, other_run, write_atomically
from duelsampler.integrations.ax import private
from duelsampler.integrations.ax.batches import PREFERENCE
from duelsampler.integrations.ax.ledger import KEY, OWN_NOTE, Ledger
from duelsampler.integrations.ax.store import Store
from duelsampler.log.records import Records, judgements


def _read(path: FilePath) -> dict[str, Any]:
    try:
        snapshot = json.loads(Path(path).read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is cut off, or is not a saved Ax client: invalid JSON ({error}).") from error
    if not isinstance(snapshot, dict) or not {"_type", "experiment"} <= snapshot.keys():
        raise ValueError(f"{path} is JSON, but is not a saved Ax client.")
    return snapshot


def _decode(snapshot: dict[str, Any], path: FilePath) -> Client:
    try:
        return private.client_from(snapshot)
    except (AttributeError, KeyError, TypeError, AxError) as error:
        raise ValueError(f"Ax can't open the client in {path}: {type(error).__name__}: {error}") from error


def load(path: FilePath) -> Client:
    return _decode(_read(path), path)


def _records_in(snapshot: dict[str, Any]) -> Records:
    """A file's records, in any format. Decoding the experiment would take far longer."""
    experiment = snapshot["experiment"] or {}
    holders = [
        experiment.get("properties"),
        *(trial["run_metadata"] for trial in experiment.get("trials", {}).values()),
    ]
    notes = [(holder or {}).get(name, {}) for holder in holders for name in (KEY, OWN_NOTE)]
    return {key: record for note in notes for key, record in note.get("records", {}).items()}


def _same_run(ledger: Ledger, snapshot: dict[str, Any]) -> bool:
    born, experiment = object_to_json(ledger.experiment.time_created), snapshot["experiment"] or {}
    return experiment.get("time_created") == born or not _records_in(snapshot).keys().isdisjoint(ledger.records)


def _unseen(ledger: Ledger, snapshot: dict[str, Any]) -> int:
    """How many answers and ratings only that other run has."""
    return len(judgements(_records_in(snapshot).values()) - judgements(ledger.records.values()))


def continues(ledger: Ledger, path: FilePath) -> bool:
    """Whether saving over this file would lose no answer."""
    snapshot = _read(path)
    return _same_run(ledger, snapshot) or not _unseen(ledger, snapshot)


def save(client: Client, filepath: FilePath = "ax_client_snapshot.json", *, overwrite: bool = False) -> None:
    """It also stands in for the client's `save_to_json_file`, whose argument it keeps."""
    store = Store.of(private.experiment_of(client))
    with store.lock, locked(filepath):
        store.sync()
        target = Path(filepath).resolve()
        if not overwrite and target.is_file() and hash(target.read_bytes()) != store.written.get(target):
            _take_in(store, filepath)
        write_atomically(target, text := json.dumps(private.snapshot_of(client)))
        store.written[target] = hash(text.encode())


def _take_in(store: Store, path: FilePath) -> None:
    """Merges what the file holds of this run, or raises if replacing it would lose an answer."""
    try:
        snapshot = _read(path)
    except ValueError as error:
        check_no_answers(path, Path(path).read_bytes(), error)
        return
    if not _same_run(store.ledger, snapshot):
        if count := _unseen(store.ledger, snapshot):
            raise other_run(path, count, "DuelExperiment")
    else:
        _merge(store, Ledger(private.experiment_of(_decode(snapshot, path))))


def _merge(store: Store, theirs: Ledger) -> None:
    ours, known = store.ledger, store.ledger.trial_with
    store.add_trials(lambda: [_copy_trial(store, theirs, name) for name in theirs.trial_with if name not in known])
    _merge_measurements(ours, theirs)
    unseen = {key: record for key, record in theirs.records.items() if key not in ours.records}
    store.merge_records(unseen)
    store.mirror()


def _copy_trial(store: Store, theirs: Ledger, name: str) -> BaseTrial:
    source = theirs.experiment.trials[theirs.trial_with[name]]
    trial = store.copy_trial(name, source.index, source.arm.parameters)
    trial.update_run_metadata({key: value for key, value in source.run_metadata.items() if key != KEY})
    return trial.mark_as(source.status, unsafe=True, no_runner_required=True, reason=source.status_reason)


def _merge_measurements(ours: Ledger, theirs: Ledger) -> None:
    """What the other program found out about a trial holds here too."""
    own = {index: ours.experiment.trials[ours.trial_with[name]] for index, name in theirs.ids.items()}
    for index, trial in own.items():
        if (status := theirs.experiment.trials[index].status).is_terminal and not trial.status.is_terminal:
            trial.mark_as(status, unsafe=True)
    known = {(row.trial_index, row.metric_name) for row in private.rows_of(ours.experiment.data)}
    rows = []
    for row in private.rows_of(theirs.experiment.data):
        if row.trial_index in own and row.metric_name != PREFERENCE:
            row.trial_index, row.arm_name = own[row.trial_index].index, own[row.trial_index].arm.name
            rows += [] if (row.trial_index, row.metric_name) in known else [row]
    if rows:
        ours.experiment.attach_data(Data(data_rows=rows))
