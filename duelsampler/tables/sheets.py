"""CSV and .xlsx files as rows of text, and back."""

from __future__ import annotations

import codecs
import csv
import io
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from duelsampler import checks
from duelsampler.tables.cells import Uncomputed

MAX_ROWS = checks.MAX_ANSWERS + checks.MAX_RATINGS + 60_000  # with room for open and skipped duels
_TOP_ROWS = 50  # The header is among these.
_LONGEST_CELL = 2**27  # characters. A table may hold the whole texts that were compared.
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

    def column(self, index: int) -> set[str]:
        return {cells[index] for _, cells in self.rows if index < len(cells)}


def _text(cell: Any) -> str:
    if isinstance(cell, Uncomputed):
        return cell
    text = "" if cell is None else str(cell).strip()
    return text[1:] if text.startswith("'") and _QUOTED_FORMULA.match(text) else text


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
        if (first := file.readline()).startswith(codecs.BOM_UTF8.decode("latin-1")):
            raise ValueError(f"{path} is marked as UTF-8 text, so it is not {encoding}. Leave out the encoding.")
        # The added line comes back empty, unless an open quotation mark has swallowed it.
        lines = (line.removeprefix("\N{BYTE ORDER MARK}") for line in itertools.chain([first], file, [""]))
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        for number, (line, following) in enumerate(itertools.pairwise(itertools.chain(reader, [None])), 1):
            if following is None and line:
                raise ValueError(f"{path}, row {number}: a quotation mark is never closed.")
            yield line or []


def _read_csv(path: Path, encoding: str, find: FindHeader) -> list[Sheet]:
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    try:
        sheets = (_sheet(str(path), _csv_lines(path, encoding, mark), find, mark) for mark in ",;\t")
        return next(([sheet] for sheet in sheets if sheet), [])
    except UnicodeError as error:
        raise ValueError(
            f"{path} is not {encoding.upper()} text. Save it as “CSV UTF-8” or as .xlsx, "
            "or name its encoding, such as cp1252 or utf-16 (--encoding, or encoding= in Python)."
        ) from error
    except LookupError as error:
        raise ValueError(f"{encoding!r} is not the name of a text encoding.") from error
    except csv.Error as error:
        raise ValueError(f"{path} can't be read as CSV ({error}). Is a quotation mark never closed?") from error


def read(path: Path, encoding: str, find_header: FindHeader) -> list[Sheet]:
    """The sheets in which `find_header` finds one, among their first rows."""
    if path.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise ValueError(f"{path}: {path.suffix} files can't be read. Save it as .xlsx or .csv.")
    if path.suffix.lower() in _WORKBOOKS:
        from duelsampler.tables import workbooks  # openpyxl takes a while to load

        with workbooks.opened(path) as pages:
            return [sheet for name, rows in pages.items() if (sheet := _sheet(name, rows, find_header))]
    return _read_csv(path, encoding, find_header)


def _quoted(rows: Iterable[Sequence[Any]], start: re.Pattern[str]) -> list[list[Any]]:
    return [[f"'{cell}" if isinstance(cell, str) and start.match(cell) else cell for cell in row] for row in rows]


def write(path: Path, rows: Sequence[Sequence[Any]], title: str = "answers") -> None:
    """The first row is the header. Text stays text, even where a spreadsheet would take it for a formula."""
    if path.suffix.lower() not in ENDINGS:
        raise ValueError(f"{path}: the name must end in {' or '.join(ENDINGS)}.")
    if (delimiter := _DELIMITERS.get(path.suffix.lower())) is None:
        from duelsampler.tables import workbooks

        path.write_bytes(workbooks.encode(_quoted(rows, _QUOTED_FORMULA), title))
        return
    csv.writer(buffer := io.StringIO(), delimiter=delimiter).writerows(_quoted(rows, _FORMULA))
    text = buffer.getvalue()
    # Excel needs the byte-order mark to take the text for UTF-8, and other programs are better off without.
    path.write_bytes(text.encode("utf-8" if text.isascii() else "utf-8-sig"))
