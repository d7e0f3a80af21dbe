"""An `Optimizer`'s file."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from duelsampler import checks
from duelsampler.config import Config
from duelsampler.files import FilePath
from duelsampler.log.answers import answer_from_record, answer_record
from duelsampler.log.duels import Answer, Audience, Duel, Log, Rating, check_distinct, check_option_count, digest
from duelsampler.space.constraints import Linear
from duelsampler.space.parameters import Categorical, Float, Int, Ordinal, Parameter
from duelsampler.space.space import Setting, Space

_FORMAT = "duelsampler.Optimizer"
_FORMAT_VERSION = 3
_KINDS = {kind.__name__: kind for kind in (Float, Int, Ordinal, Categorical)}
Record = dict[str, Any]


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
    log: Log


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
        "space": [{"name": name, "kind": type(p).__name__, **asdict(p)} for name, p in version.parameters.items()],
        "constraints": [asdict(constraint) for constraint in version.constraints],
    }


def _closing_record(duel: str, answer: Answer | None) -> Record:
    return {"duel": duel, "answer": answer and answer_record(answer)}


def _lines(value: Any) -> str:
    """A list has one entry a line, which suits people and `diff`, and is far quicker to write than indented JSON."""
    if not isinstance(value, list) or not value:
        return json.dumps(value)
    return "[\n  " + ",\n  ".join(map(json.dumps, value)) + "\n ]"


def encode(run: Run, space: Space) -> str:
    log = run.log
    undone = [_closing_record(said.duel.id, said) for said in log.undone if isinstance(said, Answer)]
    record = {
        "format": _FORMAT,
        "format_version": _FORMAT_VERSION,
        "run": run.id,
        **run.config.record(),
        "reuse": run.reuse,
        "start": run.start,
        **_version_record(run.versions[-1]),
        "earlier_spaces": list(map(_version_record, run.versions[:-1])),
        "candidates": space.listed,
        "duels": [{name: value for name, value in vars(duel).items() if value} for duel in log.duels.values()],
        "closed": [_closing_record(key, answer) for key, answer in log.closed.items()],
        "ratings": [vars(rating) for rating in log.ratings],
        "roles": log.roles,
        "undone": undone + [_closing_record(key, None) for key in log.unskipped],
        "undone_ratings": [vars(said) for said in log.undone if isinstance(said, Rating)],
    }
    return "{\n" + ",\n".join(f' "{key}": {_lines(value)}' for key, value in record.items()) + "\n}\n"


def resembles_a_run(data: bytes) -> bool:
    return _FORMAT in data.decode(json.detect_encoding(data), "replace")


def decode(data: bytes, path: FilePath) -> tuple[Run, Space]:
    try:
        record = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is cut off, or is not a saved Optimizer: invalid JSON ({error}).") from error
    if not isinstance(record, dict) or record.get("format") != _FORMAT:
        raise ValueError(f"{path} is JSON, but is not a saved duelsampler Optimizer.")
    try:
        checks.format_version(record.get("format_version"), _FORMAT_VERSION, str(path))
    except TypeError as error:
        raise ValueError(str(error)) from error
    try:
        return _run(record)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        cause = f"Missing or unknown: {error}." if isinstance(error, KeyError) else error
        raise ValueError(f"{path} is a damaged Optimizer file. {cause}") from error


def _version(record: Record) -> Version:
    parameters = {}
    for fields in map(dict, record["space"]):
        name, kind = fields.pop("name"), fields.pop("kind")
        if name in parameters:
            raise ValueError(f"It lists parameter {name!r} twice.")
        parameters[name] = _KINDS[kind](**fields)
    return Version(parameters, [Linear(**constraint) for constraint in record["constraints"]])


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


def _duel(fields: Record, space: Space) -> Duel:
    what = f"""Duel {_name(fields["id"], "A duel's id")}"""
    check_option_count(len(fields["options"]))
    options = tuple(space.clean(option, what) for option in fields["options"])
    check_distinct(options)
    audience = Audience.of(fields.get("asked_for"), fields.get("context"))
    return replace(Duel(**fields), options=options, context=audience.context, asked_for=audience.judge)


def _rating(fields: Record, space: Space) -> Rating:
    what = f"""Rating {_name(fields["id"], "A rating's id")}"""
    audience = Audience.of(fields.get("judge"), fields.get("context"))
    setting, value = space.clean(fields["setting"], what), checks.number(fields["value"], f"{what}: its value")
    return replace(Rating(**fields), setting=setting, value=value, **vars(audience))


def _log(record: Record, space: Space) -> Log:
    log = Log()
    for duel in (_duel(fields, space) for fields in record["duels"]):
        if duel.id in log.duels:
            raise ValueError(f"Two duels have the id {duel.id!r}.")
        log.add(duel)
    for entry in record["closed"]:
        if (duel := log.find(entry["duel"])).id in log.closed:
            raise ValueError(f"Duel {duel.id} is answered or skipped twice.")
        log.close(duel, None if entry["answer"] is None else answer_from_record(duel, entry["answer"]))
    rated = set()
    for rating in (_rating(fields, space) for fields in record.get("ratings", ())):
        if rating.id in rated:
            raise ValueError(f"Two ratings have the id {rating.id!r}.")
        rated.add(rating.id)
        log.add_rating(rating)
    for entry in record.get("undone", ()):
        if entry["answer"] is None:
            log.unskipped.append(entry["duel"])
        elif entry["duel"] in log.duels:
            log.undone.append(answer_from_record(log.duels[entry["duel"]], entry["answer"]))
    log.undone += [_rating(fields, space) for fields in record.get("undone_ratings", ())]
    log.roles = dict(record.get("roles", {}))
    return log
