"""Each person's run, as a study in an Optuna storage.

The study has no trials, which would cost a dozen queries a duel. Its attributes hold what an `Optimizer`'s file would.
A run is read anew for each request, so no process keeps anything that another needs.
"""

from __future__ import annotations

import contextlib
import json
import secrets
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import optuna
import sqlalchemy
from optuna.storages import BaseStorage, RDBStorage

from duelsampler import checks, saving
from duelsampler.config import Config
from duelsampler.engine import Engine
from duelsampler.log.duels import Log, digest
from duelsampler.log.records import Record
from duelsampler.optimizer import MemoryBackend, Optimizer
from duelsampler.posterior.population import MOST_JUDGES
from duelsampler.prior import FEWEST_JUDGES, Prior
from duelsampler.saving import Run, Version
from duelsampler.space.space import Space

_HEADER = "duelsampler:run"
_INCIDENTAL = ("sequence", "time", "answered")  # These differ when one request is sent twice.
_BUSY_SECONDS = 30


class NoSuchRun(LookupError):
    pass


def open_storage(url: str) -> RDBStorage:
    """It makes the tables. Two processes that do so at once get in each other's way, so it tries again."""
    is_sqlite = sqlalchemy.make_url(url).get_backend_name() == "sqlite"
    options = {"connect_args": {"timeout": _BUSY_SECONDS}} if is_sqlite else {"pool_pre_ping": True}
    for tries_left in reversed(range(5)):
        try:
            storage = RDBStorage(url, engine_kwargs=dict(options))
            break
        except sqlalchemy.exc.DBAPIError:
            if not tries_left:
                raise
    if is_sqlite:  # An erased run must not linger in the file's free pages.
        sqlalchemy.event.listen(storage.engine, "checkout", lambda link, *_: link.execute("PRAGMA secure_delete = ON"))
    return storage


class _StoredBackend(MemoryBackend):
    def __init__(self, run: Run, space: Space, write: Callable[[str, Record], None]) -> None:
        super().__init__(run, space)
        self._write = write

    def store(self, key: str, record: Record) -> None:
        """A request that reaches two processes at once gives one record, since its key follows from what it says."""
        records, duel = self.run.log.records.values(), record.get("duel")
        undone = sum(earlier["kind"] == "undo" and earlier["duel"] == duel for earlier in records)
        said = json.dumps({name: value for name, value in record.items() if name not in _INCIDENTAL})
        self._write(key := digest(said, undone), record)
        super().store(key, record)

    def change_space(self, space: Any, constraints: Any = None) -> None:
        before = self.run.versions
        super().change_space(space, constraints)
        if self.run.versions != before:
            self._write(_HEADER, saving.header(self.run, self.engine.space))


class Runs:
    def __init__(self, storage: BaseStorage) -> None:
        self._storage = storage

    def add(self, new: Optimizer) -> str:
        """Stores a run that has no duels yet, and returns its id."""
        study = self._storage.create_new_study([optuna.study.StudyDirection.MAXIMIZE], name := secrets.token_hex(16))
        self._storage.set_study_system_attr(study, _HEADER, saving.header(new.backend.run, new.backend.space()))
        return name

    def _find(self, name: str) -> tuple[int, dict[str, Any]]:
        """Any other study in the storage is none of ours."""
        if name.isascii() and name.isalnum():
            with contextlib.suppress(KeyError):
                attributes = self._storage.get_study_system_attrs(study := self._storage.get_study_id_from_name(name))
                if _HEADER in attributes:
                    return study, attributes
        raise NoSuchRun("There is no run with that id.")

    def open(self, name: str) -> Optimizer:
        study, attributes = self._find(name)
        # SQLite gives an erased study's number to the next, so a late write might reach another's run.
        prefix = f"duelsampler:{attributes[_HEADER]['run']}:"

        def write(key: str, record: Record) -> None:
            try:
                self._storage.set_study_system_attr(study, key if key == _HEADER else prefix + key, record)
            except KeyError as error:
                raise NoSuchRun("The run has just been erased.") from error

        records = [{"key": key.removeprefix(prefix), **r} for key, r in attributes.items() if key.startswith(prefix)]
        optimizer = Optimizer.__new__(Optimizer)
        run, space = saving.from_record(attributes[_HEADER] | {"records": records}, "The stored run")
        optimizer.backend = _StoredBackend(run, space, write)
        return optimizer

    def erase(self, name: str) -> None:
        try:
            self._storage.delete_study(self._find(name)[0])
        except KeyError as error:
            raise NoSuchRun("The run has just been erased.") from error

    def __iter__(self) -> Iterator[Optimizer]:
        """In the order of their ids, which is a random one."""
        for name in sorted(optuna.get_all_study_names(self._storage)):
            try:
                yield self.open(name)
            except NoSuchRun:
                continue

    def prior(self) -> Prior:
        """With each run as one person. It reads only as many as a prior can use."""
        log, people, spaces = Log(), 0, list[tuple[float, list[Version]]]()
        for optimizer in self:
            own, space = optimizer.backend.run, optimizer.backend.space()
            if not any(answer.compares for answer in own.log.answers):
                continue
            if spaces and (names := spaces[0][1][0].parameters.keys()) != space.parameters.keys():
                raise ValueError(f"The storage has runs of two tunings: of {[*names]}, and of {[*space.parameters]}.")
            spaces.append((max(r["time"] for r in own.log.records.values() if r["kind"] == "duel"), own.versions))
            people += 1
            for answer in own.log.answers:
                log.add(duel := replace(answer.duel, id=f"{people} {answer.duel.id}"))
                log.close(duel, replace(answer, duel=duel, judge=str(people)))
            if people == (checks.MAX_JUDGES if space.is_list else 2 * MOST_JUDGES):
                break
        if people < FEWEST_JUDGES:
            raise ValueError(f"A prior needs at least {FEWEST_JUDGES} runs with answers, and there are {people}.")
        listed = [version for _, own in sorted(spaces, key=lambda pair: pair[0]) for version in own]  # the newest last
        versions = [version for at, version in enumerate(listed) if version not in listed[at + 1 :]]
        return Engine(saving.space_of(versions, None), Config.of(seed=0)).prior(log)
