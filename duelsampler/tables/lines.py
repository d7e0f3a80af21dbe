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
        if index is None or index >= len(self.cells):
            return ""
        if type(text := self.cells[index]) is Uncomputed:
            raise self.error("the formula has no stored value. Open the file in a spreadsheet, and save it.", index)
        return text

    def __getitem__(self, field: str) -> str:
        return self.at(self.header.fields[field]) if field in self.header.fields else ""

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
        names = [self.header.sheet.header[index] if isinstance(index, int) else index for index in indexes]
        where = f", column{'s' * (len(names) > 1)} {' to '.join(map(repr, names))}" if names else ""
        return ValueError(f"{self.header.sheet.name}, row {self.number}{where}: {problem}")


def lines_of(header: Header) -> list[Line]:
    lines = [Line(header, number, cells) for number, cells in header.sheet.rows]
    width = len(header.sheet.header)
    for line in lines if header.sheet.delimiter else ():
        if any(line.cells[width:]):
            raise line.error(
                f"it has more cells than the header's {width}. "
                f"A value with {header.sheet.delimiter!r} in it needs quotation marks round it."
            )
    return lines
