"""A table's file, read and checked against a run before anything is stored."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from duelsampler.log.duels import Log, digest
from duelsampler.optimizer import Optimizer
from duelsampler.results.display import counted
from duelsampler.tables import layouts, matching, sheets, storing
from duelsampler.tables.cells import fold
from duelsampler.tables.header import CODES, Header, column_key
from duelsampler.tables.infer import infer
from duelsampler.tables.layouts import Layout
from duelsampler.tables.rows import Row, RowReader
from duelsampler.verbs import Duels
from duelsampler.view import RunView


@dataclass(frozen=True)
class TableFile:
    path: Path
    headers: Sequence[Header]  # one for each sheet that holds a table

    @classmethod
    def load(cls, source: Any, encoding: str | None = None, layout: Layout | None = None) -> TableFile:
        """From a path, or a DataFrame."""
        is_frame, layout = hasattr(source, "itertuples"), layout or Layout()
        path = Path(sheets.FRAME if is_frame else source)
        read = partial(sheets.of_frame, source) if is_frame else partial(sheets.read, path, encoding or "utf-8")
        if headers := [layout.header(sheet) for sheet in read(layout.find_header)]:
            return cls(path, headers)
        if not (found := read(layouts.any_header)):
            raise ValueError(f"{path} has no header row with a column 'winner' or 'rating' beside the options'.")
        keys = set(map(column_key, found[0].header))
        missing = [repr(name) for name in layout.columns.values() if name and column_key(name) not in keys]
        lacks = f"no column {missing[0]}" if missing else "no header row with a column 'winner' or 'rating'"
        raise ValueError(f"{path} has {lacks}. {layouts.advice(found[0].header)}")


def _new_roles(rows: Sequence[Row], log: Log) -> dict[str, str]:
    """A table gives a role only to a judge whom it brings into the run, so that it undoes no later decision."""
    present = {*log.roles, *(told.judge for kind in (log.answers, log.ratings) for told in kind)}
    roles = {row.audience.judge: role for row in rows if (role := fold(row.line["role"])) not in ("", "person")}
    return {judge: role for judge, role in roles.items() if judge is not None and judge not in present}


def _left_out(reader: RowReader, table: TableFile) -> list[str]:
    missing = sum(header.left_out for header in table.headers)
    counts = {
        "with a missing value in the answer": missing,
        f"that compare{'s' * (reader.self_matches == 1)} an option with itself": reader.self_matches,
    }
    return [f"Left out {counted(count, 'row')} {why}, in {table.path}." for why, count in counts.items() if count]


class Reading:
    """What a table would add to a run."""

    def __init__(self, duels: Duels, table: TableFile, correct: bool = False) -> None:
        if not (view := RunView(duels)).space.parameters:
            storing.learn_space(duels, table.headers, str(table.path))
            view = RunView(duels)
        space, log = view.space, view.log
        reader = RowReader(space, log, digest(table.path.name))
        rows = [row for header in table.headers for row in reader.rows(header)]
        self._duels, self._steps = duels, matching.plan(rows, log, table.path.name, correct)
        self._roles = _new_roles(rows, log)
        storing.check(self._steps, duels, space, log, str(table.path))
        self.notes, self.unused_columns = _left_out(reader, table), list(dict.fromkeys(reader.unused))
        self.new = sum(step.row.count for step in self._steps)  # corrections included
        self.corrected = sum(step.row.count for step in self._steps if step.corrects)
        self.blank = sum(row.said is None for row in rows)
        coded = {row.known.id for row in rows if row.known is not None and row.line[CODES[0]]}
        self.has_open_samples = not coded <= log.closed.keys()
        self.known = sum(row.count for row in rows) - self.new

    def store(self) -> None:
        for judge, role in self._roles.items():
            self._duels.set_role(judge, role)
        storing.store(self._steps, self._duels)


class BareTable:
    """A table by itself, as a run in the space that its columns give. It gives results, but can't be saved."""

    def __init__(self, table: TableFile, ignore: Sequence[str] = ()) -> None:
        parameters = infer(table.headers, ignore).parameters
        try:
            self.duels = Optimizer(parameters, seed=0)
        except ValueError as error:
            raise ValueError(f"{table.path}: {error}") from error
        view = RunView(self.duels)
        reader = RowReader(view.space, log := view.log, digest(table.path.name))
        rows = [row for header in table.headers for row in reader.rows(header)]
        if not any(row.is_answer for row in rows):
            raise ValueError(f"{table.path} has no answers yet: fill in the column 'winner'.")
        for judge, role in _new_roles(rows, log).items():
            log.set_role(judge, role)
        storing.hold(rows, log, str(table.path))
        self.notes, self.unused_columns = _left_out(reader, table), list(dict.fromkeys(reader.unused))
