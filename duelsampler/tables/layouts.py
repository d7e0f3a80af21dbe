"""Other people's tables, brought to our own layout before they are read."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from duelsampler import checks
from duelsampler.tables.cells import fold, is_number
from duelsampler.tables.header import CODES, FIELDS, ITEM, LETTERS, OF_ANSWERS, VERDICTS, Header, column_key
from duelsampler.tables.labels import word
from duelsampler.tables.sheets import Cells, Sheet

_ANSWERS = {"winner", "ranking", "worst", "rating"}
_MEANINGS = (*LETTERS, "tie", "skip")
_ROLES = (*LETTERS, ITEM, "loser", *FIELDS, *OF_ANSWERS, *CODES)
_SIDES = (tuple(LETTERS), tuple("0123456789"), tuple("123456789"), ("left", "right"), ("l", "r"))
_SIDED = (
    re.compile(r"(?P<name>.*?)[\s_.-]+(?P<side>[a-z]|left|right)", re.IGNORECASE),
    re.compile(r"(?P<name>.*?[^\d\s_.-])[\s_.-]*(?P<side>\d)"),
    re.compile(r"(?P<side>left|right)([\s_.-]+(?P<name>.+))?", re.IGNORECASE),
)
_MOST_LISTED = 30  # columns


def _sided(names: Sequence[str]) -> dict[str, list[int]]:
    """The columns of each option for each X in X_a and X_b, X_1 and X_2, left_X and right_X, and the like."""
    sides: dict[str, dict[str, int]] = defaultdict(dict)
    spellings: dict[str, str] = {}
    for index, name in enumerate(names):
        match = next(filter(None, (pattern.fullmatch(name) for pattern in _SIDED)), None)
        if match and column_key(name) not in CODES:
            stem = match["name"] or ""
            sides[spellings.setdefault(column_key(stem), stem)].setdefault(match["side"].lower(), index)
    return {
        stem: [found[side] for side in order if side in found]
        for stem, found in sides.items()
        if (order := next((order for order in _SIDES if {*order[:2]} <= found.keys()), None))
    }


def advice(header: Sequence[str]) -> str:
    """For a table whose layout is not recognised."""
    names = [name for name in header if name]
    listed = ", ".join(map(repr, names[:_MOST_LISTED])) + " and more" * (len(names) > _MOST_LISTED)
    a, b = next(([header[index] for index in pair[:2]] for pair in _sided(header).values()), ["COLUMN"] * 2)
    return (
        f"Its columns are {listed}. Say which is which, as in --columns a={a},b={b},winner=COLUMN or --columns "
        "winner=COLUMN,loser=COLUMN for comparisons, or --columns item=COLUMN,rating=COLUMN for ratings "
        "(columns= in Python)."
    )


def any_header(rows: list[Cells]) -> int | None:
    """The fullest row of words."""
    widths = {index: sum(map(bool, cells)) for index, cells in enumerate(rows) if not any(map(is_number, cells))}
    return max((index for index in widths if widths[index] > 1), key=widths.__getitem__, default=None)


def _texts(given: Any, what: str) -> dict[str, str]:
    if not isinstance(given, Mapping) or not all(isinstance(value, str) for value in given.values()):
        raise TypeError(f"{what}, not {checks.brief(given)}.")
    return {str(key).strip(): value.strip() for key, value in given.items()}


@dataclass(frozen=True)
class Layout:
    """What the user has said of a table."""

    columns: Mapping[str, str] = field(default_factory=dict)  # the table's name for each of ours
    meanings: Mapping[str, str] = field(default_factory=dict)  # of the winner's cells
    by_name: bool | None = None

    @classmethod
    def of(cls, columns: Any = None, winner: Any = None) -> Layout:
        named = _texts({} if columns is None else columns, 'columns must be a dict such as {"a": "left_clip"}')
        named = {column_key(ours) if column_key(ours) in _ROLES else ours: theirs for ours, theirs in named.items()}
        if winner is None or winner == "names":
            return cls(named, {}, winner and True)
        meanings = _texts(winner, 'winner must be "names", or a dict such as {"1": "a", "0": "b"}')
        for cell, meaning in meanings.items():
            if fold(meaning) not in _MEANINGS:
                raise ValueError(f"A winner of {cell!r} can mean a letter from a to h, tie or skip, not {meaning!r}.")
        return cls(named, {word(cell): fold(meaning) for cell, meaning in meanings.items()}, False)

    def find_header(self, rows: list[Cells]) -> int | None:
        """The fullest row that has the named columns and a kind of answer. A title or a note above is narrower."""
        wanted, widths = {column_key(name) for name in self.columns.values() if name}, {}
        for index, cells in enumerate(rows):
            keys = set(map(column_key, cells))
            if wanted <= keys and _ANSWERS & {*keys, *self.columns} and (width := sum(map(bool, cells))) > 1:
                widths[index] = width
        return max(widths, key=widths.__getitem__, default=None)

    def _names(self, sheet: Sheet) -> list[str]:
        """A column of the table that has the name of one of ours gives way to the one that was named for it."""
        taken = set(map(column_key, self.columns))
        names = ["" if column_key(name) in taken else name for name in sheet.header]
        if not taken.isdisjoint(LETTERS):  # Those are all the options that there are.
            names = ["" if re.fullmatch(r"[a-z](_.+)?", column_key(name)) else name for name in names]
        given: dict[int, str] = {}
        for ours, theirs in self.columns.items():
            found = [index for index, name in enumerate(sheet.header) if name == theirs and name]
            found = found or [
                i for i, name in enumerate(sheet.header) if name and column_key(name) == column_key(theirs)
            ]
            if len(found) > 1:
                raise ValueError(f"{sheet.name}, row {sheet.header_number}: there are two columns {theirs!r}.")
            if found and given.setdefault(found[0], ours) != ours:
                raise ValueError(f"The column {theirs!r} can't be both {given[found[0]]} and {ours}.")
        return [given.get(index, name) for index, name in enumerate(names)]

    def header(self, sheet: Sheet) -> Header:
        names, by_name = self._names(sheet), self.by_name
        keys = [column_key(name) for name in names]
        if not set(keys).isdisjoint(VERDICTS) and not _has_options(keys):
            names = _with_sides(sheet, names)
        if "loser" in keys and "winner" in keys and not _has_options([column_key(name) for name in names]):
            sheet, names, by_name = *_by_winner_and_loser(sheet, names), False
        elif "loser" in keys and "worst" not in keys:
            names[keys.index("loser")] = "worst"
        elif self.meanings and "winner" not in keys:
            raise ValueError(f"{sheet.name} has no column 'winner', whose cells --winner would explain.")
        if self.meanings and "winner" in keys:
            at = [column_key(name) for name in names].index("winner")
            for _, cells in sheet.rows:
                cells[at : at + 1] = [self.meanings.get(word(cell), cell) for cell in cells[at : at + 1]]
        return Header(sheet, names, by_name, self.columns.keys())


def _has_options(keys: Sequence[str]) -> bool:
    """In our own layout."""
    return any(f"b{key[1:]}" in keys for key in keys if key == "a" or key.startswith("a_"))


def _with_sides(sheet: Sheet, names: list[str]) -> list[str]:
    """One pair of columns holds whole things, as does the pair that the winners name. Else each is a parameter."""
    sided = _sided(names)
    said = {
        column_key(cell) for at, name in enumerate(names) if column_key(name) == "winner" for cell in sheet.column(at)
    }
    sided = {stem: at for stem, at in sided.items() if any(column_key(names[i]) in said for i in at)} or sided
    ours = {
        index: letter if len(sided) == 1 else f"{letter}_{stem or ITEM}"
        for stem, indexes in sided.items()
        for letter, index in zip("abcdefghij", indexes, strict=False)
    }
    return [ours.get(index, name) for index, name in enumerate(names)]


def _by_winner_and_loser(sheet: Sheet, names: list[str]) -> tuple[Sheet, list[str]]:
    """The two are put in order, so that a row whose result has changed is still about the same duel."""
    keys = [column_key(name) for name in names]
    a, b = keys.index("winner"), keys.index("loser")
    rows = []
    for number, cells in sheet.rows:
        cells = cells + [""] * (len(names) - len(cells))
        if swapped := fold(cells[a]) > fold(cells[b]):
            cells[a], cells[b] = cells[b], cells[a]
        rows.append((number, ["b" if swapped else "a" if cells[b] else "", *cells]))
    either = f"{sheet.header[a]} or {sheet.header[b]}"
    header = [either if index in (a, b) else name for index, name in enumerate(sheet.header)]
    ours = [{a: "a", b: "b"}.get(index, "" if keys[index] == "duel" else name) for index, name in enumerate(names)]
    return replace(sheet, header=[sheet.header[a], *header], rows=rows), ["winner", *ours]
