"""Answers as a table, in and out: CSV, .xlsx or a DataFrame. docs/tables.md describes the columns."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

from duelsampler import checks
from duelsampler.backend import Backend
from duelsampler.extras import needs_extra
from duelsampler.tables import export, sheets
from duelsampler.tables.reading import Reading, TableFile
from duelsampler.verbs import Duels

if TYPE_CHECKING:
    import pandas

__all__ = ["frame", "read", "write"]


def _backend(duels: Duels) -> Backend:
    if not isinstance(duels, Duels):
        raise TypeError(f"A table is of an Optimizer, a DuelStudy or a DuelExperiment, not of {duels!r}.")
    return duels.backend


def _table(duels: Duels) -> export.Table:
    engine, log = _backend(duels).read()
    return export.whole_run(engine.space, log)


def write(duels: Duels, path: str | os.PathLike[str]) -> None:
    """Writes every duel, answered or open, and every rating, to a .csv, .tsv or .xlsx file."""
    sheets.write(Path(path), _table(duels))


def frame(duels: Duels) -> pandas.DataFrame:
    """The table that `write` writes."""
    with needs_extra("pandas", "tables.frame"):
        import pandas

    header, *rows = _table(duels)
    return pandas.DataFrame(rows, columns=header)


def read(duels: Duels, path: str | os.PathLike[str], *, encoding: str | None = None, correct: bool = False) -> int:
    """Adds a table's answers and ratings to the run, and returns how many were new. A bad row changes nothing.

    With `correct`, a row that differs from its judge's earlier answer replaces that answer.
    `encoding` is that of a CSV file which is not UTF-8.
    """
    reading = Reading(_backend(duels), TableFile.load(Path(path), encoding), checks.flag(correct, "correct"))
    reading.store()
    return reading.new
