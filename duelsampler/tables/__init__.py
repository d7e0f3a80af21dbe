"""Answers as a table, in and out: CSV, .xlsx, JSON Lines or a DataFrame. docs/tables.md describes the columns."""

from __future__ import annotations

import os
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from duelsampler import checks
from duelsampler.extras import needs_extra
from duelsampler.tables import export, sheets
from duelsampler.tables.layouts import Layout
from duelsampler.tables.reading import Reading, TableFile
from duelsampler.verbs import Duels
from duelsampler.view import RunView

if TYPE_CHECKING:
    import pandas

__all__ = ["frame", "read", "write"]


def _table(duels: Duels) -> export.Table:
    view = RunView(duels)
    return export.whole_run(view.space, view.log)


def write(duels: Duels, path: str | os.PathLike[str]) -> None:
    """Writes every duel, answered or open, and every rating, to a .csv, .tsv or .xlsx file."""
    sheets.write(Path(path), _table(duels))


def frame(duels: Duels) -> pandas.DataFrame:
    """The table that `write` writes."""
    with needs_extra("pandas", "tables.frame"):
        import pandas

    header, *rows = _table(duels)
    return pandas.DataFrame(rows, columns=header)


def read(
    duels: Duels,
    path: str | os.PathLike[str] | pandas.DataFrame,
    *,
    encoding: str | None = None,
    correct: bool = False,
    columns: Mapping[str, str] | None = None,
    winner: Mapping[Any, str] | Literal["names"] | None = None,
    shown: str | None = None,
) -> int:
    """Adds a table's answers and ratings to the run, and returns how many were new. A bad row changes nothing.

    With `correct`, a row that differs from its judge's earlier answer replaces that answer. `encoding` is that of
    a CSV file which is not UTF-8. For another layout, `columns` gives the table's name for each of our columns,
    as in {"a": "clip_1"}, and `winner` says what the winner's cells mean, as in {"1": "a", "0": "b"}.
    `shown="ab"` says that option a was met first, or played at home.
    """
    table = TableFile.load(path, encoding, Layout.of(columns, winner, shown))
    reading = Reading(duels, table, checks.flag(correct, "correct"))
    for note in reading.notes:
        warnings.warn(note, stacklevel=2)
    reading.store()
    return reading.new
