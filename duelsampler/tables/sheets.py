"""CSV and .xlsx files as rows of text, and back."""

from __future__ import annotations

import csv
import io
import itertools
import re
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

MAX_ROWS = 100_000
_TOP_ROWS = 50  # The header is among these.
_WORKBOOKS = (".xlsx", ".xlsm")
_DELIMITERS = {".csv": ",", ".tsv": "\t"}
ENDINGS = (*_DELIMITERS, ".xlsx")  # that can be written
_FORMULA = re.compile(r"'*[=+\-@]")
_QUOTED_FORMULA = re.compile(r"'+[=+\-@]")

Cells = list[str]
FindHeader = Callable[[list[Cells]], int | None]


@dataclass(frozen=True)
class Sheet:
    name: str  # for messages
    header: Cells
    header_number: int
    rows: list[tuple[int, Cells]]  # Those below the header that hold anything, by their number in a spreadsheet.
    delimiter: str | None = None


def _text(cell: Any) -> str:
    text = "" if cell is None else str(cell).strip()
    return text[1:] if _QUOTED_FORMULA.match(text) else text


def _sheet(name: str, lines: Iterable[Sequence[Any]], find: FindHeader, delimiter: str | None = None) -> Sheet | None:
    rows = ((number, [_text(cell) for cell in line]) for number, line in enumerate(lines, 1))
    filled = (row for row in rows if any(row[1]))
    top = list(itertools.islice(filled, _TOP_ROWS))
    index = find([cells for _, cells in top])
    if index is None:
        return None
    number, header = top[index]
    body = [row for row in itertools.chain(top[index + 1 :], itertools.islice(filled, MAX_ROWS)) if row[1] != header]
    if len(body) > MAX_ROWS:
        raise ValueError(f"{name} has more rows than the limit of {MAX_ROWS:,}.")
    return Sheet(name, header, number, body, delimiter)


def _csv_lines(path: Path, encoding: str, delimiter: str) -> Iterator[Cells]:
    with path.open(encoding=encoding, newline="") as file:
        # The added line comes back empty, unless an open quotation mark has swallowed it.
        reader = csv.reader(itertools.chain(file, [""]), delimiter=delimiter, skipinitialspace=True)
        for number, (line, following) in enumerate(itertools.pairwise(itertools.chain(reader, [None])), 1):
            if following is None and line:
                raise ValueError(f"{path}, row {number}: a quotation mark is never closed.")
            yield line or []


def _read_csv(path: Path, encoding: str, find: FindHeader) -> list[Sheet]:
    try:
        sheets = (_sheet(str(path), _csv_lines(path, encoding, mark), find, mark) for mark in ",;\t")
        return next(([sheet] for sheet in sheets if sheet), [])
    except UnicodeError as error:
        raise ValueError(
            f"{path} is not {encoding.removesuffix('-sig').upper()} text. Save it as “CSV UTF-8” or as .xlsx, "
            "or name its encoding, such as cp1252 or utf-16 (--encoding, or encoding= in Python)."
        ) from error
    except LookupError as error:
        raise ValueError(f"{encoding!r} is not the name of a text encoding.") from error
    except csv.Error as error:
        raise ValueError(f"{path} can't be read as CSV ({error}). Is a quotation mark never closed?") from error


def _read_workbook(path: Path, find: FindHeader) -> list[Sheet]:
    import openpyxl

    sheets = []
    with path.open("rb") as file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions, which hold no answers
        try:
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            for page in book.worksheets:
                page.reset_dimensions()  # Some programs state them wrongly.
                name = f"{path}, sheet {page.title!r}" if len(book.worksheets) > 1 else str(path)
                if page.sheet_state == "visible":
                    sheets.append(_sheet(name, page.iter_rows(values_only=True), find))
        except (zipfile.BadZipFile, KeyError, OSError, SyntaxError) as error:
            raise ValueError(f"{path} is damaged, or is not an .xlsx workbook: {error}.") from error
    return [sheet for sheet in sheets if sheet]


def read(path: Path, encoding: str, find_header: FindHeader) -> list[Sheet]:
    """The sheets in which `find_header` finds one, among their first rows."""
    if path.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise ValueError(f"{path}: {path.suffix} files can't be read. Save it as .xlsx or .csv.")
    if path.suffix.lower() in _WORKBOOKS:
        return _read_workbook(path, find_header)
    return _read_csv(path, encoding, find_header)


def _csv_bytes(rows: Iterable[Sequence[Any]], delimiter: str) -> bytes:
    writer = csv.writer(buffer := io.StringIO(), delimiter=delimiter)
    for row in rows:
        writer.writerow(f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in row)
    text = buffer.getvalue()
    # Excel needs the byte-order mark to take the text for UTF-8, and other programs are better off without.
    return text.encode("utf-8" if text.isascii() else "utf-8-sig")


def _workbook_bytes(rows: Sequence[Sequence[Any]]) -> bytes:
    import openpyxl
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.styles import Font
    from openpyxl.utils import get_column_letter
    from openpyxl.utils.exceptions import IllegalCharacterError

    book = openpyxl.Workbook(write_only=True)
    page = book.create_sheet("answers")
    page.freeze_panes = "A2"
    for index, column in enumerate(zip(*rows[:_TOP_ROWS], strict=True), 1):
        page.column_dimensions[get_column_letter(index)].width = min(max(len(str(cell)) for cell in column), 30) + 3

    def cell_for(value: Any) -> Any:
        if isinstance(value, bool | None):
            return value
        text = f"'{value}" if isinstance(value, str) and _QUOTED_FORMULA.match(value) else str(value)
        try:
            cell = WriteOnlyCell(page, text)
        except IllegalCharacterError:
            raise ValueError(f"An .xlsx file can't hold the control character in {value!r}. Use .csv.") from None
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


def write(path: Path, rows: Sequence[Sequence[Any]]) -> None:
    """The first row is the header. Text stays text, even where a spreadsheet would take it for a formula."""
    if path.suffix.lower() not in ENDINGS:
        raise ValueError(f"{path}: the name must end in {' or '.join(ENDINGS)}.")
    delimiter = _DELIMITERS.get(path.suffix.lower())
    path.write_bytes(_workbook_bytes(rows) if delimiter is None else _csv_bytes(rows, delimiter))
