"""Formats 1 and 2 of an `Optimizer`'s file kept the log as lists. These are the records that they amount to."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from duelsampler.log.duels import digest
from duelsampler.log.records import FORMAT_VERSION, Record, Records, origin

_DUELS, _UNDONE, _IN_FORCE = range(3)  # Each list's `sequence`.


def _closing(entry: Record) -> Record:
    if entry["answer"] is None:
        return {"kind": "skip", "duel": entry["duel"]}
    return {"kind": "answer", "duel": entry["duel"], **entry["answer"]}


def _rating(fields: Record) -> Record:
    extras = {name: fields[name] for name in ("value", "judge", "context", "source") if fields.get(name) is not None}
    return {"kind": "rating", "rating": fields["id"], "options": [fields["setting"]], **extras}


def _entries(file: Record) -> Iterator[tuple[int, Record]]:
    for duel in map(dict, file["duels"]):
        yield _DUELS, {"kind": "duel", "duel": duel.pop("id"), "attached": False, **duel}
    known = {duel["id"] for duel in file["duels"]}
    yield from ((_UNDONE, _closing(entry)) for entry in file.get("undone", ()) if entry["duel"] in known)
    yield from ((_UNDONE, _rating(fields)) for fields in file.get("undone_ratings", ()))
    yield from ((_IN_FORCE, _closing(entry)) for entry in file["closed"])
    yield from ((_IN_FORCE, _rating(fields)) for fields in file.get("ratings", ()))


def _identity(record: Record) -> str:
    subject = origin(record["duel"]) if record["kind"] == "answer" else record.get("duel") or record["rating"]
    when = record.get("source") or record.get("answered")
    return digest(record["kind"], subject, when, *map(record.get, ("order", "failed", "judge")))


def records_from_lists(file: Record) -> Records:
    """A key follows from what its record says, so that two programs which convert one run agree on it."""
    records: Records = {}
    seen: Counter[str] = Counter()
    for sequence, record in _entries(file):
        seen[identity := _identity(record)] += 1
        key, stamp = f"{identity}-{seen[identity]}", {"version": FORMAT_VERSION, "sequence": sequence}
        records[key] = record | stamp | {"time": len(records)}
        if sequence == _UNDONE:
            undo: Record = {"kind": "unrate", "rating": record.get("rating")}
            if "duel" in record:
                undo = {"kind": "undo", "duel": record["duel"], "cancels": [key]}
            records[f"{key}-undone"] = undo | stamp | {"time": len(records)}
    return records
