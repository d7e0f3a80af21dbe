"""Files and DataFrames as rows of text, and back."""

from __future__ import annotations

import codecs
import csv
import io
import itertools
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

from duelsampler import checks
from duelsampler.files import write_atomically
from duelsampler.tables.cells import Uncomputed

MAX_ROWS = checks.MAX_ANSWERS + checks.MAX_RATINGS + 60_000  # with room for open and skipped duels
_MARK = "\N{BYTE ORDER MARK}"
_TOP_ROWS = 50  # The header is among these.
_LONGEST_CELL = 2**27  # characters. A table may hold the whole texts that were compared.
_WORKBOOKS = (".xlsx", ".xlsm")
_DELIMITERS = {".csv": ",", ".tsv": "\t"}
FRAME = "The DataFrame"
READABLE = (*_DELIMITERS, *_WORKBOOKS, ".txt", ".jsonl", ".ndjson")
FOREIGN = re.compile(r"\.(xls|ods|numbers|json|parquet|arrow|feather|pkl|rda|rds|rdata|sav|dta|mat|zip|gz)", re.I)
ENDINGS = (*_DELIMITERS, ".xlsx")  # that can be written
_FORMULA = re.compile(r"'*[=+\-@]")
_QUOTED_FORMULA = re.compile(r"'+[=+\-@]")

Cells = list[str]
Result = TypeVar("Result")
FindHeader = Callable[[list[Cells]], int | None]


@dataclass(frozen=True)
class Sheet:
    name: str  # for messages
    header: Cells
    header_number: int
    rows: list[tuple[int, Cells]]  # Those below the header that hold anything, by their number in a spreadsheet.
    delimiter: str | None = None
    labels: Sequence[Any] = ()  # a DataFrame's index, which tells its rows apart
    used_up: set[int] = field(default_factory=set)  # columns that others were made of

    def cells(self, index: int) -> Cells:
        return [cells[index] for _, cells in self.rows]

    def column(self, index: int) -> set[str]:
        return set(self.cells(index))

    def add_column(self, name: str, new: Sequence[str], made_of: Iterable[int]) -> None:
        self.header.append(name)
        self.used_up.update(made_of)
        for (_, cells), cell in zip(self.rows, new, strict=True):
            cells.append(cell)

    def read(self, number: int, index: int, convert: Callable[..., Result], *arguments: object) -> Result:
        try:
            return convert(*arguments)
        except (TypeError, ValueError) as error:
            raise self.error(str(error), number, index) from error

    def error(self, problem: str, number: int | None = None, *columns: int | str) -> ValueError:
        names = [self.header[column] if isinstance(column, int) else column for column in columns]
        where = f", column{'s' * (len(names) > 1)} {' to '.join(map(repr, names))}" if names else ""
        return ValueError(f"{self.name}, row {self.header_number if number is None else number}{where}: {problem}")


def _text(cell: Any) -> str:
    if isinstance(cell, Uncomputed):
        return cell
    text = "" if cell is None else str(cell).strip()
    return text[1:] if text.startswith("'") and _QUOTED_FORMULA.match(text) else text


def _sheet(
    name: str, lines: Iterable[Iterable[Any]], find: FindHeader, delimiter: str | None = None, first: int = 1
) -> Sheet | None:
    rows = ((number, [_text(cell) for cell in line]) for number, line in enumerate(lines, first))
    filled = (row for row in rows if any(row[1]))
    top = list(itertools.islice(filled, _TOP_ROWS))
    index = find([cells for _, cells in top])
    if index is None:
        return None
    number, header = top[index]
    body = [row for row in itertools.chain(top[index + 1 :], itertools.islice(filled, MAX_ROWS)) if row[1] != header]
    if len(body) > MAX_ROWS:
        raise ValueError(f"{name} has more rows than the limit of {MAX_ROWS:,}.")
    sheet, width = Sheet(name, header, number, body, delimiter), len(header)
    for number, cells in body:
        if delimiter and any(cells[width:]):
            cause = f"A value with {delimiter!r} in it needs quotation marks round it."
            raise sheet.error(f"it has more cells than the header's {width}. {cause}", number)
        cells[:] = cells[:width] + [""] * (width - len(cells))
    return sheet


def _of_records(name: str, header: Sequence[Any], rows: Iterable[Iterable[Any]], find: FindHeader) -> list[Sheet]:
    """The header is known, and is row 0. An apostrophe at the start of a text is meant."""
    sheet = _sheet(name, _quoted([header, *rows], _QUOTED_FORMULA), lambda top: find(top[:1]), first=0)
    return [sheet] if sheet else []


def of_frame(frame: Any, find: FindHeader) -> list[Sheet]:
    rows = frame.astype(object).where(frame.notna(), None).itertuples(index=False, name=None)
    return [replace(sheet, labels=list(frame.index)) for sheet in _of_records(FRAME, frame.columns, rows, find)]


def _read_json_lines(path: Path, encoding: str, find: FindHeader) -> list[Sheet]:
    records = []
    for number, line in enumerate(path.read_text(encoding).removeprefix(_MARK).split("\n"), 1):
        try:
            records.append(dict(**json.loads(line.strip() or "{}")))
        except (ValueError, TypeError, RecursionError) as error:
            raise ValueError(f"{path}, row {number} is not one JSON object: {checks.brief(line)}.") from error
    header = list(dict.fromkeys(key for record in records for key in record))
    return _of_records(str(path), header, (map(record.get, header) for record in records), find)


def _csv_lines(path: Path, encoding: str, delimiter: str) -> Iterator[Cells]:
    with path.open(encoding=encoding, newline="") as file:
        if (first := file.readline()).startswith(codecs.BOM_UTF8.decode("latin-1")):
            raise ValueError(f"{path} is marked as UTF-8 text, so it is not {encoding}. Leave out the encoding.")
        # The added line comes back empty, unless an open quotation mark has swallowed it.
        bare = first.removeprefix(_MARK)  # Files that were joined have it again.
        lines = (bare if line == _MARK + bare else line for line in itertools.chain([first], file, [""]))
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        for number, (line, following) in enumerate(itertools.pairwise(itertools.chain(reader, [None])), 1):
            if following is None and line:
                raise ValueError(f"{path}, row {number}: a quotation mark is never closed.")
            yield line or []


def _read_text(path: Path, encoding: str, find: FindHeader) -> list[Sheet]:
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    try:
        if path.suffix.lower() in (".jsonl", ".ndjson"):
            return _read_json_lines(path, encoding, find)
        marks = dict.fromkeys(_DELIMITERS.get(path.suffix.lower(), "") + ",;\t")
        sheets = (_sheet(str(path), _csv_lines(path, encoding, mark), find, mark) for mark in marks)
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


def unreadable(path: Path) -> ValueError:
    kind = f"{path.suffix} files" if path.suffix else "files of this kind"
    return ValueError(f"{path}: {kind} can't be read as a table. Save it as .csv, .xlsx or .jsonl.")


def read(path: Path, encoding: str, find_header: FindHeader) -> list[Sheet]:
    """The sheets in which `find_header` finds one, among their first rows."""
    if path.suffix.lower() in _WORKBOOKS:
        from duelsampler.tables import workbooks  # openpyxl takes a while to load

        with workbooks.opened(path) as pages:
            return [sheet for name, rows in pages.items() if (sheet := _sheet(name, rows, find_header))]
    if FOREIGN.fullmatch(path.suffix):  # Any other ending is tried as CSV.
        raise unreadable(path)
    return _read_text(path, encoding, find_header)


def _quoted(rows: Iterable[Iterable[Any]], start: re.Pattern[str]) -> list[list[Any]]:
    return [["'" * bool(start.match(c)) + checks.writable(c) if isinstance(c, str) else c for c in row] for row in rows]


def write(path: Path, rows: Sequence[Sequence[Any]], title: str = "answers") -> None:
    """The first row is the header. Text stays text, even where a spreadsheet would take it for a formula."""
    if path.suffix.lower() not in ENDINGS:
        raise ValueError(f"{path}: the name must end in {' or '.join(ENDINGS)}.")
    if (delimiter := _DELIMITERS.get(path.suffix.lower())) is None:
        from duelsampler.tables import workbooks

        write_atomically(path, workbooks.encode(_quoted(rows, _QUOTED_FORMULA), title, path))
        return
    csv.writer(buffer := io.StringIO(), delimiter=delimiter).writerows(_quoted(rows, _FORMULA))
    text = buffer.getvalue()
    # Excel needs the byte-order mark to take the text for UTF-8, and other programs are better off without.
    write_atomically(path, text.encode("utf-8" if text.isascii() else "utf-8-sig"))
