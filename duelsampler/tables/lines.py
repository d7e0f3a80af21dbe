"""One row of a sheet, with errors that name it and the column."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from duelsampler.tables.cells import MISSING, Uncomputed, fold
from duelsampler.tables.header import Header
from duelsampler.tables.sheets import Cells

Result = TypeVar("Result")


@dataclass(slots=True)
class Line:
    header: Header
    number: int
    cells: Cells

    def at(self, index: int | None) -> str:
        if index is None:
            return ""
        if type(text := self.cells[index]) is Uncomputed:
            raise self.error("the formula has no stored value. Open the file in a spreadsheet, and save it.", index)
        return text

    def __getitem__(self, field: str) -> str:
        return self.at(self.header.fields[field]) if field in self.header.fields else ""

    @property
    def label(self) -> str:
        """What tells it from other rows with the same options, if anything does."""
        labels = self.header.sheet.labels
        return self["duel"] or (str(labels[self.number - 1]) if labels else "")

    @property
    def has_rating(self) -> bool:
        return fold(self["rating"]) not in MISSING

    def read(self, column: int | str, convert: Callable[..., Result], *arguments: object) -> Result:
        """What `convert` makes of a cell. `column` is an index or a field."""
        text = self[column] if isinstance(column, str) else self.at(column)
        try:
            return convert(text, *arguments)
        except (TypeError, ValueError) as error:
            raise self.error(str(error), column) from error

    def error(self, problem: str, *columns: int | str) -> ValueError:
        indexes = [self.header.fields.get(column, column) if isinstance(column, str) else column for column in columns]
        return self.header.sheet.error(problem, self.number, *indexes)


def lines_of(header: Header) -> list[Line]:
    return [Line(header, number, cells) for number, cells in header.sheet.rows]
