"""The space that a bare table's columns give."""

from __future__ import annotations

import itertools
import math
import re
import statistics
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

from duelsampler import checks
from duelsampler.space.parameters import Categorical, Float, Int, Parameter
from duelsampler.space.space import Setting
from duelsampler.tables.cells import BOOLEANS, Numbers, fold, is_number
from duelsampler.tables.header import ITEM, Header, column_key
from duelsampler.tables.layouts import advice
from duelsampler.tables.lines import Line, lines_of

# Columns that tables often have beside their parameters.
_REMARK = re.compile(r"id|#|n[or]\.?|row|index|trial|session|date|timestamp|(note|comment|remark)s?")
_NAMES_THINGS = re.compile(rf"{ITEM}|(.*_)?id")  # Their numbers are names.
_MOSTLY = 0.8  # A column with this share of numbers is meant to hold nothing else.
_FEWEST_TO_TELL = 8  # rows, before values that never repeat mark a column as a remark


class Cell(NamedTuple):
    line: Line
    column: int
    text: str


class Inferred(NamedTuple):
    parameters: dict[str, Parameter]
    shapes: list[tuple[Setting, str | None]]  # the first option with each set of parameters, and its row's context


def _options(header: Header) -> Iterator[tuple[Line, dict[str, Cell]]]:
    """Each option or rated setting in a sheet, as its cells by name."""
    if header.compared or header.holds_duels:
        columns = header.option_columns(header.compared or [ITEM])
    else:
        columns = [header.plain_columns([ITEM] if ITEM in header.mapped else header.others.values())]
    for line in lines_of(header):
        if not header.holds_duels and not line.has_rating:
            continue
        options = [{name: Cell(line, index, line.at(index)) for name, index in option.items()} for option in columns]
        written = [tuple([cell.text for cell in option.values()]) for option in options]
        if len(written) < 2 or written[0] != written[1] or any(map(any, written[2:])):  # not an item against itself
            yield from ((line, option) for option, texts in zip(options, written, strict=True) if any(texts))


def _is_remark(name: str, cells: list[Cell], rated: bool) -> bool:
    texts = [cell.text for cell in cells]
    if _REMARK.fullmatch(column_key(name)) or sum(map(bool, texts)) < len(texts) / 2:
        return True
    if not rated or len(texts) < _FEWEST_TO_TELL or len(set(texts)) < len(texts):
        return False
    counts_rows = any(texts == [str(first + n) for n in range(len(texts))] for first in (0, 1))
    return counts_rows or not any(map(is_number, texts))


def _case_matters(cells: list[Cell]) -> bool:
    """It does if a row compares two things whose names differ in nothing else."""
    pairs = ((one.text, other.text) for one, other in itertools.pairwise(cells) if one.line is other.line)
    return any(one != other and fold(one) == fold(other) for one, other in pairs)


def _values(name: str, cells: list[Cell], alone: bool) -> dict[str, Any]:
    """What each text in a column stands for. `alone` says that there is no other parameter."""
    first: dict[str, Cell] = {}
    for cell in cells:
        if cell.text:
            first.setdefault(cell.text, cell)
    if not _NAMES_THINGS.fullmatch(column_key(name)):
        numeric = {text for text in first if is_number(text)}
        if sum(cell.text in numeric for cell in cells) >= _MOSTLY * sum(bool(cell.text) for cell in cells):
            numbers = Numbers.of_columns({0: numeric}, cells[0].line.header.sheet.delimiter)[0]
            return {text: cell.line.read(cell.column, numbers.read) for text, cell in first.items()}
        if all(fold(text) in BOOLEANS for text in first):
            return {text: BOOLEANS[fold(text)] for text in first}
    spellings: dict[str, str] = {}
    key = str if alone and _case_matters(cells) else fold
    return {text: spellings.setdefault(re.sub(r"^(\d+)\.0$", r"\1", key(text)), text) for text in first}


def _parameter(name: str, values: Collection[Any]) -> Parameter:
    if any(isinstance(value, str | bool) for value in values):
        choices = sorted(set(values))
        checks.at_most(len(choices), checks.MAX_CHOICES, f"different texts in the column of {name!r}")
        return Categorical(choices)
    low, high = min(values), max(values)
    # Values that span a hundredfold, and crowd at the low end, were chosen on a log scale.
    log = low > 0 and high >= 100 * low and statistics.median(set(values)) < math.sqrt(math.sqrt(low * high) * high / 2)
    if all(float(value).is_integer() for value in values):
        return Int(int(low), int(high), log=log)
    return Float(low, high, log=log)


def infer(headers: Sequence[Header], ignore: Sequence[str] = (), keep_sparse: bool = False) -> Inferred:
    """`keep_sparse` is for a space whose parameters are not all in every setting."""
    options = [option for header in headers for option in _options(header)]
    columns: dict[str, list[Cell]] = {}
    spellings: dict[str, str] = {}
    for _, cells in options:
        for name, cell in cells.items():
            columns.setdefault(name if len(headers) == 1 else spellings.setdefault(fold(name), name), []).append(cell)
    for name in ignore:
        if column_key(name) not in map(column_key, columns):
            raise headers[0].sheet.error(f"there is no {name!r} to ignore. The parameters would be {list(columns)}.")
    columns = {name: cells for name, cells in columns.items() if column_key(name) not in map(column_key, ignore)}
    rated = not any(header.holds_duels for header in headers)
    kept = {name: cells for name, cells in columns.items() if keep_sparse or not _is_remark(name, cells, rated)}
    kept = kept or columns
    values = {name: found for name, cells in kept.items() if (found := _values(name, cells, len(kept) == 1))}
    if not values:
        wanted = "ratings beside a column for each parameter" if rated else "options"
        raise headers[0].sheet.error(f"no row below this header holds {wanted}. {advice(headers[0].sheet.header)}")
    shapes: dict[frozenset[str], tuple[Setting, str | None]] = {}
    for line, cells in options if keep_sparse else ():
        setting = {name: values[name][cell.text] for name, cell in cells.items() if name in values and cell.text}
        shapes.setdefault(frozenset(setting), (setting, line["context"] or None))
    return Inferred({name: _parameter(name, found.values()) for name, found in values.items()}, list(shapes.values()))
