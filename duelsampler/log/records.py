"""The one stored form of a log: records that are only ever added, so that two copies merge by their union."""

from __future__ import annotations

import functools
import json
import time
import uuid
from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from typing import Any

from duelsampler import checks
from duelsampler.log.answers import answer_count, answer_from_record, answer_record, answer_time, clean_seconds
from duelsampler.log.asides import Aside
from duelsampler.log.duels import Answer, Duel, Log, Rating, check_role, digest
from duelsampler.space.space import Setting

FORMAT_VERSION = 4
Record = dict[str, Any]
Records = dict[str, Record]  # by key
# Left out of a record where they are empty.
_DUEL_EXTRAS = ("context", "asked_for", "line", "source")
_RATING_EXTRAS = ("judge", "context", "source")
_SPARE = "~"  # A second answer to a duel goes to a copy of it, whose id is the duel's, this, and a digest.


@functools.lru_cache(maxsize=4096)
def _checked(options: int, fields: str) -> Answer:
    return answer_from_record(Duel("in storage", ({},) * options), json.loads(fields))


def _answer(duel: Duel, record: Record) -> Answer:
    """The same few answers recur all through a log, so each is checked only once."""
    fields = {name: record[name] for name in ("order", "failed", "judge", "shown")}
    said = _checked(len(duel.options), json.dumps(fields | {"strength": record.get("strength")}))
    extras = record.get("source"), said.strength, clean_seconds(duel, record.get("seconds")), answer_count(record)
    return Answer(duel, said.order, said.failed, said.judge, said.shown, answer_time(record), *extras)


def _is_same_row(standing: Answer | None, answer: Answer) -> bool:
    """Two programs may read one row of a table at once."""
    return standing is not None and standing.source == answer.source and replace(standing, duel=answer.duel) == answer


def _place(item: tuple[str, Record]) -> tuple[Any, ...]:
    key, record = item
    # A click in optuna-dashboard is a duel and its answer at the same moment.
    return record["sequence"], record["time"], record["kind"] != "duel", key


def _extras(source: Duel | Rating, names: tuple[str, ...]) -> Record:
    return {name: getattr(source, name) for name in names if getattr(source, name)}


def origin(duel: str) -> str:
    """The id of the duel that was asked, which a second answer's copy of it shares."""
    return duel.partition(_SPARE)[0]


def union(ours: Records, theirs: Records) -> Records:
    """Only a record that was converted from an older file can differ between copies, and only in its place."""
    return ours | {
        key: r for key, r in theirs.items() if key not in ours or _place((key, r)) < _place((key, ours[key]))
    }


def judgements(records: Iterable[Record]) -> set[str]:
    """What tells each answer and rating from every other, in whichever run it is kept."""
    names = ("rating", "source", "answered", "duel")
    return {
        repr([next(record[name] for name in names if record.get(name)), record.get("order"), record.get("judge")])
        for record in records
        if record["kind"] in ("answer", "rating")
    }


class RecordedLog(Log):
    """The log that some records add up to. It is the same for every reader, in whatever order they come.

    Records count in order of `sequence` (one more than the highest that their writer had seen), then `time`, then key.
    An answer beats a skip. Of two answers to one duel, the later is kept on a copy of the duel.
    A record holds its `options`, or else names `trials`, whose `settings` are given beside it.
    """

    def __init__(self, records: Mapping[str, Record], settings: Mapping[int, Setting]) -> None:
        super().__init__()
        self.records: Records = {}
        self.placed: dict[int, Setting] = {}  # The trials that are in some duel, or were rated.
        self.made_for: dict[int, str | None] = {}  # Each such trial's context.
        self.duels_of: dict[int, list[str]] = {}  # The duels that each trial is in.
        self.left_out: set[str] = set()  # The duels that name a trial whose setting was not given.
        self._spares: dict[str, list[str]] = {}
        self._closers: dict[str, list[str]] = {}  # For each closed duel, the records that all say what stands.
        self._closed_by: dict[str, str] = {}  # The other way round.
        self._rated: dict[str, Rating] = {}
        self._last: tuple[Any, ...] = (-1,)
        self.extended(records, settings)

    def extended(self, records: Mapping[str, Record], settings: Mapping[int, Setting]) -> RecordedLog:
        """This log with more records, at a cost that does not grow with it. If some belong earlier, a new log."""
        new = {key: record for key, record in records.items() if key not in self.records}
        for record in new.values():
            if record.get("version") != FORMAT_VERSION:
                checks.format_version(record.get("version"), FORMAT_VERSION, "a duelsampler record in this storage")
        ordered = sorted(new.items(), key=_place)
        if ordered and _place(ordered[0]) < self._last:
            return RecordedLog(self.records | new, settings)
        for key, record in ordered:
            self._apply(key, record, settings)
            self.records[key], self._last = record, _place((key, record))
        return self

    def copies(self, duel: str) -> list[str]:
        """The ids of a duel, and of the copies that hold further answers to it."""
        return [origin(duel), *self._spares.get(origin(duel), ())]

    def _apply(self, key: str, record: Record, settings: Mapping[int, Setting]) -> None:
        match record["kind"]:
            case "duel":
                self._apply_duel(record, settings)
            case "answer" | "skip":
                self._apply_closer(key, record)
            case "undo":
                self._apply_undo(record)
            case "rating":
                self._apply_rating(record, settings)
            case "unrate":
                if rating := self._rated.pop(record["rating"], None):
                    self.remove_rating(rating)
            case "role":
                self.set_role(record["judge"], check_role(record["role"]))
            case "aside":
                self.asides[record["aside"]["id"]] = Aside(**record["aside"])
            case "finish":
                self.finished.setdefault(record["judge"], record["finished"])
            case "form":
                self.form = dict(record["form"])
            case kind:
                raise ValueError(f"A record is of the unknown kind {checks.brief(kind)}.")

    def _options(self, record: Record, settings: Mapping[int, Setting]) -> tuple[Setting, ...]:
        """Empty if the setting of one of its trials is not given."""
        if "options" in record:
            return tuple(record["options"])
        if not all(trial in settings for trial in record["trials"]):
            return ()
        for trial in record["trials"]:
            self.placed[trial] = settings[trial]
            self.made_for.setdefault(trial, record.get("context"))
        return tuple(settings[trial] for trial in record["trials"])

    def _apply_duel(self, record: Record, settings: Mapping[int, Setting]) -> None:
        if record["duel"] in self.duels:
            return
        if not (options := self._options(record, settings)):
            self.left_out.add(record["duel"])
            return
        extras = {name: record[name] for name in _DUEL_EXTRAS if name in record}
        if "outcomes" in record:
            extras["outcomes"] = tuple(record["outcomes"])
        trials = tuple(record.get("trials", ()))
        self.add(Duel(record["duel"], options, trials or None, record["attached"], **extras))
        for trial in trials:
            self.duels_of.setdefault(trial, []).append(record["duel"])

    def _apply_rating(self, record: Record, settings: Mapping[int, Setting]) -> None:
        if record["rating"] not in self._rated and (options := self._options(record, settings)):
            extras = {name: record[name] for name in _RATING_EXTRAS if name in record}
            [setting], [trial] = options, record.get("trials", [None])
            rating = self._rated[record["rating"]] = Rating(
                setting, record["value"], trial=trial, id=record["rating"], **extras
            )
            self.add_rating(rating)

    def _spare(self, key: str) -> Duel:
        if key not in self.duels:
            self.add(replace(self.duels[origin(key)], id=key))
            self._spares.setdefault(origin(key), []).append(key)
        return self.duels[key]

    def _apply_closer(self, key: str, record: Record) -> None:
        if record["duel"] not in self.duels and origin(record["duel"]) not in self.duels:
            return
        duel = self._spare(record["duel"])
        answer = _answer(duel, record) if record["kind"] == "answer" else None
        if answer is None:
            if self.closed.get(duel.id) is not None:
                return
            place = duel.id
        else:
            copies = self.copies(duel.id) if answer.source else []
            place = next((copy for copy in copies if _is_same_row(self.closed.get(copy), answer)), "")
        if place not in self.closed:
            if answer is not None and self.closed.get(duel.id) is not None:
                duel = self._spare(f"{origin(duel.id)}{_SPARE}{digest(key)[:8]}")
                answer = replace(answer, duel=duel)
            self.close(duel, answer)
            place, self._closers[duel.id] = duel.id, []
        self._closers[place].append(key)
        self._closed_by[key] = place

    def _apply_undo(self, record: Record) -> None:
        """It takes back what its writer saw, wherever that stands now."""
        for key in record["cancels"]:
            if key in self._closers.get(place := self._closed_by.get(key, ""), ()):
                del self._closers[place]
                self.reopen(self.duels[place])
                if place != record["duel"] and place in self._spares.get(origin(place), ()):
                    self._spares[origin(place)].remove(place)  # No one asked for this copy.
                    self.remove(self.duels[place])

    def find(self, duel: Any) -> Duel:
        key = getattr(duel, "id", duel)
        if isinstance(key, str) and origin(key) in self.left_out:
            raise ValueError(f"Duel {key} no longer counts: one of its trials failed or was abandoned.")
        return super().find(duel)

    def _new(self, kind: str, **fields: Any) -> tuple[str, Record]:
        stamp = {"version": FORMAT_VERSION, "sequence": self._last[0] + 1, "time": time.time()}
        return uuid.uuid4().hex, {"kind": kind, **stamp, **fields}

    def opening(self, duel: Duel) -> tuple[str, Record]:
        fields: Record = {"options": list(duel.options)} if duel.trials is None else {"trials": list(duel.trials)}
        if duel.outcomes:
            fields["outcomes"] = list(duel.outcomes)
        return self._new("duel", duel=duel.id, **fields, attached=duel.attached, **_extras(duel, _DUEL_EXTRAS))

    def closing(self, duel: Duel, answer: Answer | None) -> tuple[str, Record]:
        if answer is None:
            return self._new("skip", duel=duel.id)
        return self._new("answer", duel=duel.id, **answer_record(answer))

    def reopening(self, duel: Duel) -> tuple[str, Record]:
        return self._new("undo", duel=duel.id, cancels=list(self._closers[duel.id]))

    def rating(self, rating: Rating) -> tuple[str, Record]:
        fields: Record = {"options": [rating.setting]} if rating.trial is None else {"trials": [rating.trial]}
        return self._new("rating", rating=rating.id, **fields, value=rating.value, **_extras(rating, _RATING_EXTRAS))

    def unrating(self, rating: Rating) -> tuple[str, Record]:
        return self._new("unrate", rating=rating.id)

    def casting(self, judge: str, role: str) -> tuple[str, Record]:
        return self._new("role", judge=judge, role=role)

    def setting_aside(self, aside: Aside) -> tuple[str, Record]:
        return self._new("aside", aside=asdict(aside))

    def finishing(self, judge: str, when: float | None) -> tuple[str, Record]:
        return self._new("finish", judge=judge, finished=when)

    def forming(self, form: Mapping[str, Any]) -> tuple[str, Record]:
        return self._new("form", form=dict(form))
