"""A run as the rows of a table."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple, fields
from typing import Any

from duelsampler.log.duels import Duel, Log, Rating
from duelsampler.results.scores import Difference, Score
from duelsampler.space.space import Setting, Space
from duelsampler.tables.cells import Values
from duelsampler.tables.header import CODES, FIELDS, LETTERS, column_key
from duelsampler.tables.verdicts import SKIPPED, Verdict, letters, verdict_cells

Record = dict[str, Any]
Table = list[list[Any]]  # The first row is the header.
# Each is there if it is needed.
_LATER = (
    "count",
    "strength",
    "ranking",
    "failed",
    "skipped",
    "rating",
    "slider",
    "shown",
    "seconds",
    "answered_at",
    "role",
)


def _measured(duel: Duel) -> Record:
    """In a trade-off, these are what the judge saw."""
    record: Record = {}
    for letter, trial, outcomes in zip(LETTERS, duel.trials or (), duel.outcomes or (), strict=False):
        record[f"trial_{letter}"] = trial
        record |= {f"outcome_{letter}_{n}": v if math.isfinite(v) else str(v) for n, v in outcomes.items()}
    return record


class Exporter:
    def __init__(self, space: Space, settings: Iterable[Setting]) -> None:
        self._values = {name: Values(parameter) for name, parameter in space.parameters.items()}
        # Ax's derived parameters are in the settings only.
        self.names = list(dict.fromkeys([*space.parameters, *(name for setting in settings for name in setting)]))

    def cells(self, setting: Setting, prefix: str) -> Record:
        return {prefix + n: self._values[n].cell(value) if n in self._values else value for n, value in setting.items()}

    def duel(self, duel: Duel) -> Record:
        record = {"duel": duel.id, "judge": duel.asked_for, "context": duel.context, "slider": "yes" * duel.line}
        for letter, option in zip(LETTERS, duel.options, strict=False):
            record |= self.cells(option, f"{letter}_")
        return record | _measured(duel)

    def rating(self, rating: Rating, prefix: str) -> Record:
        record = {"duel": rating.id, "judge": rating.judge, "context": rating.context, "rating": rating.value}
        return record | self.cells(rating.setting, prefix)

    def option_columns(self, duels: Sequence[Duel]) -> list[str]:
        count = max((len(duel.options) for duel in duels), default=2)
        measured = dict.fromkeys(name for duel in duels for name in _measured(duel))
        return [*(f"{letter}_{name}" for letter in LETTERS[:count] for name in self.names), *measured]


def _table(columns: list[str], records: Sequence[Record]) -> Table:
    later = [name for name in _LATER if name not in columns and any(r.get(name) not in (None, "") for r in records)]
    header = ["duel", "judge", "context", *columns, *later]
    return [header, *([None if record.get(name) == "" else record.get(name) for name in header] for record in records)]


def whole_run(space: Space, log: Log) -> Table:
    """The closed duels in the order of their answers, then the open ones, then the ratings."""
    closed, pending, ratings = dict(log.closed), log.pending, list(log.ratings)
    duels = [log.duels[key] for key in closed] + [duel for duel in pending if duel.id not in closed]
    exporter = Exporter(space, [*(option for duel in duels for option in duel.options), *(r.setting for r in ratings)])
    records = [exporter.duel(duel) for duel in duels]
    for record, answer in zip(records, closed.values(), strict=False):
        record |= verdict_cells(SKIPPED if answer is None else Verdict.of(answer))
        if answer is not None:
            time = answer.time and answer.time.isoformat()
            record |= {"judge": answer.judge, "shown": letters(answer.shown or ())}
            record |= {"seconds": answer.seconds, "answered_at": time} | ({} if answer.is_given else {"winner": None})
    if ratings and not duels and {*FIELDS, *CODES}.isdisjoint(map(column_key, exporter.names)):
        columns, records = exporter.names, [exporter.rating(rating, "") for rating in ratings]
    else:
        columns = [*exporter.option_columns(duels), "winner"]
        records += [exporter.rating(rating, "a_") for rating in ratings]
    return _table(columns, [record | {"role": log.roles.get(record["judge"])} for record in records])


def forms(
    space: Space, duels: Sequence[Duel], codes: Mapping[str, Sequence[int]], judges: Sequence[str], answer: str
) -> Table:
    """Open duels with their sample codes, to be filled in: a row for each judge and duel."""
    exporter = Exporter(space, (option for duel in duels for option in duel.options))
    records = [exporter.duel(duel) | dict(zip(CODES, codes[duel.id], strict=False)) for duel in duels]
    if judges:
        records = [record | {"judge": judge} for judge in judges for record in records]
    code_columns = CODES[: max(map(len, codes.values()))]
    to_fill = ["winner", *{"rank": ["ranking"], "graded": ["strength"]}.get(answer, [])]
    return _table([*exporter.option_columns(duels), *code_columns, *to_fill], records)


def scores(space: Space, scored: Sequence[Score]) -> Table:
    exporter = Exporter(space, (score.setting for score in scored))
    figures = ["score", "low", "high", "chance_best", "answers"]
    figures += [name for name in ("trial", "ruled_out") if any(getattr(score, name) is not None for score in scored)]
    prefix = "" if {*figures}.isdisjoint(exporter.names) else "setting_"
    names = [prefix + name for name in exporter.names]
    rows = (
        [*map(exporter.cells(score.setting, prefix).get, names), *(getattr(score, name) for name in figures)]
        for score in scored
    )
    return [names + figures, *rows]


def pairs(space: Space, differences: Sequence[tuple[Setting, Setting, Difference]]) -> Table:
    """A lone parameter's value stands for its setting."""
    exporter = Exporter(space, (setting for a, b, _ in differences for setting in (a, b)))

    def cell(setting: Setting) -> Any:
        cells = exporter.cells(setting, "")
        return cells[space.names[0]] if len(space.names) == 1 else ", ".join(f"{n} = {v}" for n, v in cells.items())

    header = ["a", "b", *(field.name for field in fields(Difference))]
    return [header, *([cell(a), cell(b), *astuple(gap)] for a, b, gap in differences)]
