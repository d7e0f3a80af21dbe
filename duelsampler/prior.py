"""What earlier people suggest about the next one, and its file. docs/personal.md describes the fields."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from duelsampler import checks
from duelsampler.files import FilePath, locked, write_atomically
from duelsampler.log.records import FORMAT_VERSION
from duelsampler.space.parameters import Categorical, Choice, Parameter, value_key
from duelsampler.space.records import parameter_records, parameters_from
from duelsampler.space.space import Setting, Space

FEWEST_JUDGES = 5  # With fewer, it would be one person's taste under another name.
_FORMAT = "duelsampler.Prior"


def _is_same(ours: Parameter, theirs: Parameter) -> bool:
    """Unordered choices may be listed in any order."""
    if isinstance(ours, Categorical) and isinstance(theirs, Categorical):
        return {*map(value_key, ours.choices)} == {*map(value_key, theirs.choices)}
    return ours == theirs


def _numbers(values: Any, what: str, lowest: float = 0.0) -> None:
    if any(not lowest <= checks.number(value, what) <= 1e6 for value in values):
        raise ValueError(f"{what} must be from {lowest:g} to a million.")


@dataclass(frozen=True, repr=False, kw_only=True)
class Prior:
    """Make one with `duels.prior()` or `Prior.load`. It holds no name and no answer."""

    space: dict[str, Parameter]
    judges: int
    peak: Setting
    spread: dict[str, float]  # of people's peaks, as a share of each ordered parameter's range
    relevance: dict[str, float]  # shares of 1
    one_peak: float  # nats by which one peak predicted people's answers better than any number of hills
    # In units of a judge's noise:
    height: float  # of a person's peak above a typical setting
    own_taste: float  # the spread of a person's utility about the mean
    liking: list[float]  # that mean, at each of the anchors
    anchors: dict[str, list[Any]] | None  # Each parameter's values. A list of choices needs none.

    def __repr__(self) -> str:
        return f"Prior(from {self.judges:,} judges, for {list(self.space)})"

    @property
    def settings(self) -> list[Setting]:
        """Those that `liking` is about. None stands for a parameter that is inactive."""
        if self.anchors is None:
            return [{n: choice} for n, p in self.space.items() if isinstance(p, Choice) for choice in p.choices]
        rows = (zip(self.anchors, row, strict=True) for row in zip(*self.anchors.values(), strict=True))
        return [
            {n: v for n, v in row if v is not None or None in getattr(self.space[n], "choices", ())} for row in rows
        ]

    @property
    def is_conditional(self) -> bool:
        return any(len(setting) < len(self.space) for setting in self.settings)

    def difference(self, space: Space, is_whole: bool = True) -> str | None:
        """In words, if it is for another space. That may have been changed since, and may not be known whole yet."""
        for name in space.names:
            if name not in self.space:
                return f"it has no parameter {name!r}, only {list(self.space)}"
        for name, own in self.space.items():
            if name not in space.versions and is_whole:
                return f"its parameter {name!r} is not among {list(space.parameters)}"
            if name in space.versions and not any(_is_same(own, version) for version in space.versions[name]):
                return (
                    f"its parameter {name!r} is {checks.brief(own)}, but here it is {checks.brief(space.allowed[name])}"
                )
        return None

    def check(self, space: Space, is_whole: bool = True) -> None:
        if difference := self.difference(space, is_whole):
            raise ValueError(f"The prior is for another space: {difference}.")

    def record(self) -> dict[str, Any]:
        own = {field.name: getattr(self, field.name) for field in fields(self)}
        return {"format": _FORMAT, "format_version": FORMAT_VERSION, **own, "space": parameter_records(self.space)}

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Prior:
        own = {field.name: record[field.name] for field in fields(cls) if field.name != "space"}
        prior = cls(space=parameters_from(record["space"]), **own)
        space = Space(prior.space)
        _numbers([prior.judges], "judges", FEWEST_JUDGES)
        _numbers([prior.height, prior.own_taste], "height and own_taste", 1e-6)
        _numbers([*prior.liking, prior.one_peak], "liking and one_peak", -1e6)
        _numbers((prior.spread[name] for name in space.ordered), "spread")
        _numbers((prior.relevance[name] for name in space.names), "relevance", 1e-6)
        if len(space.encode([prior.peak, *prior.settings])) != len(prior.liking) + 1 or not prior.liking:
            raise ValueError("liking needs one value for each anchor.")
        return prior

    def save(self, path: FilePath) -> None:
        """Writes one small JSON file. It replaces an earlier prior, but no other file: that may hold answers."""
        with locked(path):
            if Path(path).is_file() and (data := Path(path).read_bytes()) and _FORMAT.encode() not in data[:64]:
                raise ValueError(f"{path} exists, and is not an earlier prior. Choose another name.")
            lines = (f" {json.dumps(key)}: {json.dumps(value)}" for key, value in self.record().items())
            write_atomically(path, "{\n" + ",\n".join(lines) + "\n}\n")

    @classmethod
    def load(cls, path: FilePath) -> Prior:
        try:
            record = json.loads(Path(path).read_bytes())
        except (ValueError, RecursionError) as error:
            raise ValueError(f"{path} is cut off, or is not a prior: invalid JSON ({error}).") from error
        if not isinstance(record, dict) or record.get("format") != _FORMAT:
            raise ValueError(f"{path} is not a prior. Make one with 'duelsampler prior', or duels.prior().save(path).")
        try:
            checks.format_version(record.get("format_version"), FORMAT_VERSION, str(path))
            return cls.from_record(record)
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            cause = f"Missing or unknown: {error}." if isinstance(error, KeyError) else error
            raise ValueError(f"{path} can't be read as a prior. {cause}") from error
