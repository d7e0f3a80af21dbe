""".xlsx files as rows of values, as a spreadsheet shows them, and back."""

from __future__ import annotations

import io
import re
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, time
from decimal import Decimal
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.cell import WriteOnlyCell
from openpyxl.styles import Font
from openpyxl.utils import get_column_letter, range_boundaries

from duelsampler.checks import brief
from duelsampler.tables.cells import Uncomputed

_MERGED = re.compile(rb"<(?:\w+:)?mergeCell\s+ref=[\"']([A-Z]+\d+:[A-Z]+\d+)")
_FORMULA = re.compile(rb"<(?:\w+:)?f[\s>/]")
_LITERAL = re.compile(r'"[^"]*"|[\\_*].')  # in a number format
_MEASURED_ROWS, _LONGEST_TEXT = 50, 32_767


def _shown(cell: Any) -> Any:
    value = cell.value
    if isinstance(value, datetime) and value.time() == time():
        return value.date()
    if type(value) in (int, float) and "%" in cell.number_format and "%" in _LITERAL.sub("", cell.number_format):
        return f"{Decimal(repr(value)).scaleb(2):f}%"
    return value


def _rows(page: Any, with_formulas: Any) -> Iterator[list[Any]]:
    with page._get_source() as file:  # openpyxl lists merged cells only when it holds all of a sheet in memory.
        source = file.read()
    merged = defaultdict(list)
    for column, top, _, bottom in (range_boundaries(found.decode()) for found in _MERGED.findall(source)):
        merged[top].append(((column or 1) - 1, bottom or 0))
    for each in (page, with_formulas):
        each.reset_dimensions()  # Some programs state them wrongly.
    formulas = with_formulas.iter_rows(values_only=True) if _FORMULA.search(source) else iter(())
    carried: dict[int, tuple[int, Any]] = {}  # by column: the last row of a merged cell, and its value
    for number, cells in enumerate(page.iter_rows(), 1):
        row = [_shown(cell) for cell in cells]
        for column, formula in enumerate(next(formulas, ())):
            if formula is not None and row[column] is None and cells[column].data_type != "str":
                row[column] = Uncomputed("=")
        carried = {column: held for column, held in carried.items() if number <= held[0]}
        # A row with nothing of its own is only the lower part of a tall one.
        for column, (_, value) in carried.items() if any(value is not None for value in row) else ():
            row += [None] * (column + 1 - len(row))
            row[column] = value
        carried |= {column: (bottom, row[column]) for column, bottom in merged.get(number, ()) if column < len(row)}
        yield row


@contextmanager
def opened(path: Path) -> Iterator[dict[str, Iterator[list[Any]]]]:
    """The rows of each visible sheet, by its name for messages."""
    with path.open("rb") as file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions, which hold no answers
        try:
            pages, twins = (openpyxl.load_workbook(file, True, data_only=only).worksheets for only in (True, False))
            yield {
                f"{path}, sheet {page.title!r}" if len(pages) > 1 else str(path): _rows(page, twin)
                for page, twin in zip(pages, twins, strict=True)
                if page.sheet_state == "visible"
            }
        except (zipfile.BadZipFile, KeyError, OSError, SyntaxError) as error:
            raise ValueError(f"{path} is damaged, or is not an .xlsx workbook: {error}.") from error


def encode(rows: Sequence[Sequence[Any]], title: str, path: Path) -> bytes:
    book = openpyxl.Workbook(write_only=True)
    page = book.create_sheet(title)
    page.freeze_panes = "A2"
    for index, column in enumerate(zip(*rows[:_MEASURED_ROWS], strict=True), 1):
        page.column_dimensions[get_column_letter(index)].width = min(max(len(str(cell)) for cell in column), 30) + 3

    def cell_for(value: Any) -> Any:
        if isinstance(value, bool | None):
            return value
        if len(str(value)) > _LONGEST_TEXT:
            raise ValueError(
                f"{path}: a cell holds {_LONGEST_TEXT:,} characters, too few for {brief(value)}. Use .csv."
            )
        cell = WriteOnlyCell(page, str(value))
        # Left to itself, openpyxl takes "=…" for a formula, and drops the last digit of a float.
        cell.data_type = "s" if isinstance(value, str) else "n"
        return cell

    header, *body = ([cell_for(value) for value in row] for row in rows)
    for cell in header:
        cell.font = Font(bold=True)
    for row in (header, *body):
        page.append(row)
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()
