"""A log kept as records that are only ever added, so that workers can't overwrite one another."""

from __future__ import annotations

import functools
import json
import time
import uuid
from collections.abc import Mapping
from typing import Any

from duelsampler import checks
from duelsampler.log.answers import answer_from_record, answer_record, answer_time
from duelsampler.log.duels import Answer, Duel, Log, Rating
from duelsampler.space.space import Setting

FORMAT_VERSION = 3
Record = dict[str, Any]
# Left out of a record where they are empty, as they always are in version 1.
_DUEL_EXTRAS = ("context", "asked_for", "line", "source")
_RATING_EXTRAS = ("judge", "context", "source")


@functools.lru_cache(maxsize=4096)
def _checked(options: int, fields: str) -> Answer:
    return answer_from_record(Duel("in storage", ({},) * options), json.loads(fields))


def _answer(duel: Duel, record: Record) -> Answer:
    """The same few answers recur all through a log, so each is checked only once."""
    said = _checked(len(duel.options), json.dumps({key: record[key] for key in ("order", "failed", "judge", "shown")}))
    extras = map(record.get, ("source", "strength", "seconds"))
    return Answer(duel, said.order, said.failed, said.judge, said.shown, answer_time(record), *extras)


def _place(item: tuple[str, Record]) -> tuple[Any, ...]:
    key, record = item
    # A click in optuna-dashboard is a duel and its answer at the same moment.
    return record["sequence"], record["time"], record["kind"] != "duel", key


def _extras(source: Duel | Rating, names: tuple[str, ...]) -> Record:
    return {name: getattr(source, name) for name in names if getattr(source, name)}


class RecordedLog(Log):
    """The log that some records add up to. It is the same for every reader, in whatever order they come.

    Where several records close one duel, an answer beats a skip, and then the earliest stands: by
    `sequence` (how many records its writer had seen), then `time`, then key.
    """

    def __init__(self, records: Mapping[str, Record], settings: Mapping[int, Setting]) -> None:
        super().__init__()
        self.records: dict[str, Record] = {}
        self.placed: dict[int, Setting] = {}  # The trials that are in some duel, or were rated.
        self.made_for: dict[int, str | None] = {}  # Each such trial's context.
        self.duels_of: dict[int, list[str]] = {}  # The duels that each trial is in.
        self.left_out: set[str] = set()  # The duels that name a trial whose setting was not given.
        self._closers: dict[str, list[str]] = {}
        self._rated: dict[str, Rating] = {}
        self._last: tuple[Any, ...] = (-1,)
        self.extended(records, settings)

    def extended(self, records: Mapping[str, Record], settings: Mapping[int, Setting]) -> RecordedLog:
        """This log with more records, at a cost that does not grow with it. If some belong earlier, a new log."""
        new = {key: record for key, record in records.items() if key not in self.records}
        for record in new.values():
            checks.format_version(record.get("version"), FORMAT_VERSION, "a duelsampler record in this storage")
        ordered = sorted(new.items(), key=_place)
        if ordered and _place(ordered[0]) < self._last:
            return RecordedLog(self.records | new, settings)
        for key, record in ordered:
            self._apply(key, record, settings)
            self.records[key], self._last = record, _place((key, record))
        return self

    def _apply(self, key: str, record: Record, settings: Mapping[int, Setting]) -> None:
        if record["kind"] == "duel":
            self._apply_duel(record, settings)
        elif record["kind"] == "rating":
            self._apply_rating(record, settings)
        elif record["kind"] == "role":
            self.set_role(record["judge"], record["role"])
        elif record["kind"] == "unrate":
            if rating := self._rated.pop(record["rating"], None):
                self.remove_rating(rating)
        elif duel := self.duels.get(record["duel"]):
            closers = self._closers.setdefault(duel.id, [])
            if record["kind"] != "undo":
                closers.append(key)
                self._apply_closer(duel, record)
            elif not set(closers).isdisjoint(record["cancels"]):
                closers[:] = [closer for closer in closers if closer not in record["cancels"]]
                self.reopen(duel)
                for closer in closers:  # Those that the undo's writer had not seen.
                    self._apply_closer(duel, self.records[closer])

    def _apply_duel(self, record: Record, settings: Mapping[int, Setting]) -> None:
        if not all(trial in settings for trial in record["trials"]):
            self.left_out.add(record["duel"])
        elif record["duel"] not in self.duels:
            options = tuple(settings[trial] for trial in record["trials"])
            extras = {name: record[name] for name in _DUEL_EXTRAS if name in record}
            self.add(Duel(record["duel"], options, tuple(record["trials"]), record["attached"], **extras))
            for trial in record["trials"]:
                self.duels_of.setdefault(trial, []).append(record["duel"])
            self._place_trials(record, settings)

    def _apply_rating(self, record: Record, settings: Mapping[int, Setting]) -> None:
        [trial] = record["trials"]
        if trial in settings and record["rating"] not in self._rated:
            extras = {name: record[name] for name in _RATING_EXTRAS if name in record}
            rating = Rating(settings[trial], record["value"], trial=trial, id=record["rating"], **extras)
            self._rated[rating.id] = rating
            self.add_rating(rating)
            self._place_trials(record, settings)

    def _place_trials(self, record: Record, settings: Mapping[int, Setting]) -> None:
        for trial in record["trials"]:
            self.placed[trial] = settings[trial]
            self.made_for.setdefault(trial, record.get("context"))

    def _apply_closer(self, duel: Duel, record: Record) -> None:
        if self.closed.get(duel.id) is None:
            self.close(duel, _answer(duel, record) if record["kind"] == "answer" else None)

    def find(self, duel: Any) -> Duel:
        key = getattr(duel, "id", duel)
        if isinstance(key, str) and key in self.left_out:
            raise ValueError(f"Duel {key} no longer counts: one of its trials failed or was abandoned.")
        return super().find(duel)

    def _new(self, kind: str, **fields: Any) -> tuple[str, Record]:
        stamp = {"version": FORMAT_VERSION, "sequence": self._last[0] + 1, "time": time.time()}
        return uuid.uuid4().hex, {"kind": kind, **stamp, **fields}

    def opening(self, duel: Duel) -> tuple[str, Record]:
        extras = _extras(duel, _DUEL_EXTRAS)
        return self._new("duel", duel=duel.id, trials=list(duel.trials or ()), attached=duel.attached, **extras)

    def closing(self, duel: Duel, answer: Answer | None) -> tuple[str, Record]:
        if answer is None:
            return self._new("skip", duel=duel.id)
        return self._new("answer", duel=duel.id, **answer_record(answer))

    def reopening(self, duel: Duel) -> tuple[str, Record]:
        return self._new("undo", duel=duel.id, cancels=list(self._closers[duel.id]))

    def rating(self, rating: Rating) -> tuple[str, Record]:
        extras = _extras(rating, _RATING_EXTRAS)
        return self._new("rating", rating=rating.id, trials=[rating.trial], value=rating.value, **extras)

    def casting(self, judge: str, role: str) -> tuple[str, Record]:
        return self._new("role", judge=judge, role=role)

    def unrating(self, rating: Rating) -> tuple[str, Record]:
        return self._new("unrate", rating=rating.id)
