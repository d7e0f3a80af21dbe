"""An `Optimizer`'s file."""

from __future__ import annotations

import itertools
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from duelsampler import checks
from duelsampler.config import Config
from duelsampler.files import FilePath
from duelsampler.log.duels import Audience, check_distinct, check_option_count, digest
from duelsampler.log.lists import records_from_lists
from duelsampler.log.records import FORMAT_VERSION, Record, RecordedLog, Records, origin
from duelsampler.space.constraints import Linear
from duelsampler.space.parameters import Parameter
from duelsampler.space.records import parameter_records, parameters_from
from duelsampler.space.space import Setting, Space

_FORMAT = "duelsampler.Optimizer"


@dataclass(frozen=True)
class Version:
    """The space, as the user gave it at one time."""

    parameters: Mapping[str, Parameter]
    constraints: Sequence[Linear]


@dataclass
class Run:
    id: str  # Every copy that goes back to one `Optimizer(...)` call has the same, and only those are merged.
    config: Config
    reuse: bool
    start: Setting | None
    versions: list[Version]  # Oldest first. The last is in force.
    log: RecordedLog
    lines: list[str] = field(default_factory=list)  # The first records as JSON, kept for the next save.


def space_of(versions: Sequence[Version], candidates: Sequence[Setting] | None) -> Space:
    *past, today = versions
    return Space(today.parameters, today.constraints, candidates, past=[version.parameters for version in past])


def merged_versions(ours: list[Version], saved: list[Version]) -> list[Version]:
    """The changes that only one side made stand. Where both made some, ours are the later."""
    rest, place = list[Version](), 0
    for version in ours:
        if not rest and version in saved[place:]:
            place = saved.index(version, place) + 1
        else:
            rest.append(version)
    return saved + rest


def _version_record(version: Version) -> Record:
    return {
        "space": parameter_records(version.parameters),
        "constraints": [asdict(constraint) for constraint in version.constraints],
    }


def _list(lines: list[str]) -> str:
    """One entry a line suits people and `diff`, and is far quicker to write than indented JSON."""
    return "[\n  " + ",\n  ".join(lines) + "\n ]" if lines else "[]"


def header(run: Run, space: Space) -> Record:
    """All but the log."""
    return {
        "format": _FORMAT,
        "format_version": FORMAT_VERSION,
        "run": run.id,
        **run.config.record(),
        "reuse": run.reuse,
        "start": run.start,
        **_version_record(run.versions[-1]),
        "earlier_spaces": list(map(_version_record, run.versions[:-1])),
        "candidates": space.listed,
    }


def encode(run: Run, space: Space) -> str:
    fields = header(run, space).items()
    texts = {k: _list([*map(json.dumps, v)]) if isinstance(v, list) else json.dumps(v) for k, v in fields}
    new = itertools.islice(run.log.records.copy().items(), len(run.lines), None)
    run.lines += [json.dumps({"key": key, **record}) for key, record in new]
    texts["records"] = _list(run.lines)
    return "{\n" + ",\n".join(f' "{key}": {text}' for key, text in texts.items()) + "\n}\n"


def decode(data: bytes, path: FilePath) -> tuple[Run, Space]:
    try:
        record = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is cut off, or is not a saved Optimizer: invalid JSON ({error}).") from error
    return from_record(record, path)


def from_record(record: Any, path: FilePath) -> tuple[Run, Space]:
    """`path` is only for the messages."""
    if not isinstance(record, dict) or record.get("format") != _FORMAT:
        raise ValueError(f"{path} is JSON, but is not a saved duelsampler Optimizer.")
    try:
        checks.format_version(record.get("format_version"), FORMAT_VERSION, str(path))
    except TypeError as error:
        raise ValueError(str(error)) from error
    try:
        return _run(record)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        cause = f"Missing or unknown: {error}." if isinstance(error, KeyError) else error
        raise ValueError(f"{path} is a damaged Optimizer file. {cause}") from error


def _version(record: Record) -> Version:
    return Version(parameters_from(record["space"]), [Linear(**constraint) for constraint in record["constraints"]])


def _run(record: Record) -> tuple[Run, Space]:
    config, versions = Config.from_record(record), list(map(_version, [*record.get("earlier_spaces", ()), record]))
    space = space_of(versions, record["candidates"])
    start = None if record["start"] is None else space.clean(record["start"], "start")
    key = record.get("run") or digest(config.record(), list(space.parameters))  # Version 1 has none.
    return Run(key, config, checks.flag(record["reuse"], "reuse"), start, versions, _log(record, space)), space


def _name(value: Any, what: str) -> str:
    if not isinstance(value, str) or not value:
        raise TypeError(f"{what} must be a string, not {checks.brief(value)}.")
    return value


def _clean(record: Record, space: Space) -> None:
    """Checks what a person may have edited in a duel or a rating."""
    kind = record["kind"]
    what = f"""{kind.title()} {_name(record[kind], f"A {kind}'s id")}"""
    record["options"] = [space.clean(option, what) for option in record["options"]]
    if kind == "duel":
        check_option_count(len(record["options"]))
        check_distinct(record["options"])
    else:
        record["value"] = checks.number(record["value"], f"{what}: its value")
    judge = "asked_for" if kind == "duel" else "judge"
    audience = Audience.of(record.get(judge), record.get("context"))
    record |= {name: value for name, value in ((judge, audience.judge), ("context", audience.context)) if value}


def check_agreement(records: Records, path: FilePath = "the file") -> None:
    options: dict[str, list[Setting]] = {}
    for record in records.values():
        if record["kind"] == "duel" and options.setdefault(record["duel"], record["options"]) != record["options"]:
            raise ValueError(f"Two duels have the id {record['duel']!r}, but other options, in {path}.")
    for record in records.values():
        if "duel" in record and record["duel"] not in options and origin(record["duel"]) not in options:
            raise ValueError(f"Unknown duel {record['duel']!r}: {path} has an answer to it, or a skip, but no duel.")


def _log(file: Record, space: Space) -> RecordedLog:
    if file["format_version"] < 3:
        records = records_from_lists(file)
    else:
        records = {}
        for record in file["records"]:
            if records.setdefault(key := _name(record.pop("key"), "A record's key"), record) != record:
                raise ValueError(f"Two records have the key {key!r}.")
    for record in records.values():
        if record["kind"] in ("duel", "rating"):
            _clean(record, space)
    check_agreement(records)
    return RecordedLog(records, {})
