"""A log kept as records that are only ever added, so that workers can't overwrite one another."""

from __future__ import annotations

import functools
import json
import time
import uuid
from collections.abc import Mapping
from typing import Any

from duelsampler import checks
from duelsampler.log.duels import Answer, Duel, Log
from duelsampler.space.space import Setting

FORMAT_VERSION = 1
Record = dict[str, Any]


@functools.lru_cache(maxsize=4096)
def _checked(options: int, fields: str) -> Answer:
    return Answer.from_record(Duel("in storage", ({},) * options), json.loads(fields))


def _answer(duel: Duel, record: Record) -> Answer:
    """Every call reads the whole log, in which the same few answers recur, so each is checked only once."""
    said = _checked(len(duel.options), json.dumps({key: record[key] for key in ("order", "failed", "judge", "shown")}))
    return Answer(duel, said.order, said.failed, said.judge, said.shown)


class RecordedLog(Log):
    """The log that some records add up to. It is the same for every reader, in whatever order they come.

    Where several records close one duel, an answer beats a skip, and then the earliest stands: by
    `sequence` (how many records its writer had seen), then `time`, then key.
    """

    def __init__(self, records: Mapping[str, Record], settings: Mapping[int, Setting]) -> None:
        super().__init__()
        for record in records.values():
            checks.format_version(record.get("version"), FORMAT_VERSION, "a duelsampler record in this storage")
        ordered = sorted(records.items(), key=lambda item: (item[1]["sequence"], item[1]["time"], item[0]))
        self._sequence = ordered[-1][1]["sequence"] + 1 if ordered else 0
        self._closers: dict[str, list[str]] = {}
        self._recorded = {record["duel"] for record in records.values()}
        undone = {key for record in records.values() for key in record.get("cancels", ())}
        for _, record in ordered:
            if record["kind"] == "duel" and all(trial in settings for trial in record["trials"]):
                options = tuple(settings[trial] for trial in record["trials"])
                self.duels[record["duel"]] = Duel(record["duel"], options, tuple(record["trials"]), record["attached"])
        for key, record in ordered:
            duel = self.duels.get(record["duel"])
            if duel is None or key in undone or record["kind"] not in ("answer", "skip"):
                continue
            self._closers.setdefault(duel.id, []).append(key)
            if self.closed.get(duel.id) is None:
                self.closed.pop(duel.id, None)
                self.closed[duel.id] = _answer(duel, record) if record["kind"] == "answer" else None

    @property
    def left_out(self) -> set[str]:
        """The duels that name a trial whose setting was not given."""
        return self._recorded - self.duels.keys()

    def find(self, duel: Any) -> Duel:
        duel_id = getattr(duel, "id", duel)
        if isinstance(duel_id, str) and duel_id in self.left_out:
            raise ValueError(f"Duel {duel_id} no longer counts: one of its trials failed or was abandoned.")
        return super().find(duel)

    def _new(self, kind: str, duel_id: str, **fields: Any) -> tuple[str, Record]:
        stamp = {"version": FORMAT_VERSION, "sequence": self._sequence, "time": time.time()}
        return uuid.uuid4().hex, {"kind": kind, "duel": duel_id, **stamp, **fields}

    def opening(self, duel: Duel) -> tuple[str, Record]:
        return self._new("duel", duel.id, trials=list(duel.trials or ()), attached=duel.attached)

    def closing(self, duel: Duel, answer: Answer | None) -> tuple[str, Record]:
        return self._new("skip", duel.id) if answer is None else self._new("answer", duel.id, **answer.record())

    def reopening(self, duel: Duel) -> tuple[str, Record]:
        return self._new("undo", duel.id, cancels=self._closers[duel.id])

    @property
    def placed(self) -> dict[int, Setting]:
        """The trials that are in some duel."""
        return {
            trial: option
            for duel in self.duels.values()
            for trial, option in zip(duel.trials or (), duel.options, strict=True)
        }
