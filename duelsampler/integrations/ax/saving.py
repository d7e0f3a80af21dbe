"""A client's JSON file. A save is whole or not at all, and keeps what another program has saved there."""

from __future__ import annotations

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ax.api.client import Client
from ax.exceptions.core import AxError
from ax.storage.json_store.encoder import object_to_json

from duelsampler.files import FilePath, check_no_answers, locked, other_run, write_atomically
from duelsampler.integrations.ax import private
from duelsampler.integrations.ax.ancestry import Ancestry
from duelsampler.integrations.ax.ledger import KEY, OWN_NOTE, Ledger
from duelsampler.integrations.ax.merging import merge, parts_of
from duelsampler.integrations.ax.node import node_in, strategy_with
from duelsampler.integrations.ax.store import Store
from duelsampler.log.records import Records, judgements


def _parse(data: bytes, path: FilePath) -> dict[str, Any]:
    try:
        snapshot = json.loads(data)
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


def load(path: FilePath, data: bytes) -> Client:
    return _decode(_parse(data, path), path)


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
    snapshot = _parse(Path(path).read_bytes(), path)
    return _same_run(ledger, snapshot) or not _unseen(ledger, snapshot)


@dataclass
class _File:
    ancestry: Ancestry
    digest: bytes | None = None  # of what it held when we last wrote or loaded it
    # Once another program has written there, we only add to its copy: ours has other numbers, and lacks some detail.
    copy: Client | None = None


def _digest(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()


class Files:
    """Those that one client is saved to."""

    def __init__(self, client: Client, loaded_at: float) -> None:
        self._client, self._loaded_at = client, loaded_at
        self._open()

    def _open(self) -> None:
        self._store = Store.of(private.experiment_of(self._client))
        self._when_opened, self._files = parts_of(self._store.ledger), dict[Path, _File]()

    def loaded(self, path: FilePath, data: bytes) -> None:
        self._files[Path(path).resolve()] = _File(Ancestry(self._when_opened), _digest(data))

    def save(self, filepath: FilePath = "ax_client_snapshot.json", *, overwrite: bool = False) -> None:
        """It also stands in for the client's `save_to_json_file`, whose argument it keeps."""
        if self._store.experiment is not private.experiment_of(self._client):  # after `set_experiment`
            self._open()
        store, target = self._store, Path(filepath).resolve()
        with store.lock, locked(filepath):
            store.sync()
            file = None if overwrite or not target.is_file() else self._take_in(filepath, self._files.get(target))
            file = file or _File(Ancestry(parts_of(store.ledger)))
            write_atomically(target, text := json.dumps(private.snapshot_of(file.copy or self._client)))
            file.digest, self._files[target] = _digest(text.encode()), file

    def _take_in(self, path: FilePath, file: _File | None) -> _File | None:
        """Merges what the file holds of this run, or raises if replacing it would lose an answer."""
        store, data = self._store, Path(path).read_bytes()
        if file is not None and file.digest == _digest(data):
            if file.copy is None:
                file.ancestry.advance(parts_of(store.ledger))
                return file
            copy, is_shared = file.copy, True
        elif (copy := self._same_run_in(data, path)) is not None:
            is_shared = file is not None or Path(path).stat().st_mtime > self._loaded_at
        else:
            return None
        theirs = Store.of(private.experiment_of(copy))
        if file is None:
            # The client came from Ax's own loading. If the file is as it was, any difference is the user's change.
            other = parts_of(theirs.ledger)
            file = _File(Ancestry({k: v for k, v in self._when_opened.items() if k in other} if is_shared else other))
        if merge(store, theirs, file.ancestry) or is_shared:
            file.copy, node = copy, node_in(private.strategy_of(self._client))
            if node is not None and node != node_in(private.strategy_of(copy)):
                copy.set_generation_strategy(strategy_with(node.config, node.reuse))
        return file

    def _same_run_in(self, data: bytes, path: FilePath) -> Client | None:
        try:
            snapshot = _parse(data, path)
        except ValueError as error:
            check_no_answers(path, data, error)
            return None
        if _same_run(self._store.ledger, snapshot):
            return _decode(snapshot, path)
        if count := _unseen(self._store.ledger, snapshot):
            raise other_run(path, count, "DuelExperiment")
        return None
