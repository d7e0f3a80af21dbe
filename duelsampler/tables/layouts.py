"""The one step from any layout to ours. What the user names comes first, and only the rest is read off the header."""

from __future__ import annotations

import itertools
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from duelsampler import checks
from duelsampler.tables.cells import BOOLEANS, MISSING, Numbers, fold, is_number
from duelsampler.tables.header import CODES, FIELDS, ITEM, LETTERS, OF_ANSWERS, VERDICTS, Header, column_key
from duelsampler.tables.labels import NO_WINNER, word
from duelsampler.tables.sheets import Cells, Sheet

_ALIASES = {"best": "winner", "chosen": "winner", "loser": "worst", "rejected": "worst"}
_TALLIES = {"value": -1, "rank": 1}  # Numbers that say who won, and the sign that sorts the best first.
_ROLES = (*LETTERS, ITEM, *_ALIASES, *FIELDS, *OF_ANSWERS, *CODES)
_ANSWER = re.compile(r"(winner|ranking|worst|rating|best|chosen|a_value|a_rank|winner_.*a)$")
_OPTION = re.compile(r"[a-z](_.+)?")
_SIDES = (tuple(LETTERS), tuple("0123456789"), tuple("123456789"), ("left", "right"), ("l", "r"))
_SIDED = (
    re.compile(r"(?P<name>.*?)[\s_.-]+(?P<side>[a-z]|left|right)", re.IGNORECASE),
    re.compile(r"(?P<name>.*?[^\d\s_.-])[\s_.-]*(?P<side>\d)"),
    re.compile(r"(?P<side>left|right)([\s_.-]+(?P<name>.+))?", re.IGNORECASE),
)
_PLACES = [LETTERS[:count] for count in range(2, len(LETTERS) + 1)]
_MOSTLY = 0.8  # of the rows. A few may hold a slip, which is then named.
_MOST_LISTED = 30  # columns


def _sided(names: Sequence[str]) -> dict[str, list[int]]:
    """The columns of each option for each X in X_a and X_b, X_1 and X_2, left_X and right_X, and the like."""
    sides, spellings = defaultdict[str, dict[str, int]](dict), dict[str, str]()
    for index, name in enumerate(names):
        match = next(filter(None, (pattern.fullmatch(name) for pattern in _SIDED)), None)
        if match and column_key(name) not in CODES:
            stem = match["name"] or ""
            sides[spellings.setdefault(column_key(stem), stem)].setdefault(match["side"].lower(), index)
    orders = {stem: next((order for order in _SIDES if {*order[:2]} <= sides[stem].keys()), ()) for stem in sides}
    return {stem: [sides[stem][s] for s in order if s in sides[stem]] for stem, order in orders.items() if order}


def advice(header: Sequence[str]) -> str:
    """For a table whose layout is not recognised."""
    names = [name for name in header if name]
    listed = ", ".join(map(repr, names[:_MOST_LISTED])) + " and more" * (len(names) > _MOST_LISTED)
    [sides] = stems if len(stems := [*_sided(header).values()]) == 1 else [[]]  # Of several, a guess may be wrong.
    options = ",".join(f"{letter}={header[at]}" for letter, at in zip(LETTERS, sides, strict=False))
    return (
        f"Its columns are {listed}. Say which is which (columns= in Python), as in --columns "
        f"{options or 'a=COLUMN,b=COLUMN'},winner=COLUMN, with c=COLUMN for a third option, or --columns "
        "winner=COLUMN,loser=COLUMN, or --columns item=COLUMN,rating=COLUMN. Where two numbers say who won, "
        "name them a_value and b_value in place of winner, or a_rank and b_rank if the lower wins."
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
    shown: str | None = None

    @classmethod
    def of(cls, columns: Any = None, winner: Any = None, shown: Any = None) -> Layout:
        named = _texts({} if columns is None else columns, 'columns must be a dict such as {"a": "left_clip"}')
        named = {column_key(ours) if column_key(ours) in _ROLES else ours: theirs for ours, theirs in named.items()}
        for kind in (kind for kind in _TALLIES if (f"a_{kind}" in named) != (f"b_{kind}" in named)):
            raise ValueError(f"Name a column for both a_{kind} and b_{kind}, since the two numbers say who won.")
        if shown is not None and not (isinstance(shown, str) and "".join(sorted(fold(shown))) in _PLACES):
            raise ValueError(f"shown has the options' letters in the order met, such as ab, not {checks.brief(shown)}.")
        if winner is None or winner == "names":
            return cls(named, {}, winner and True, shown)
        meanings = _texts(winner, 'winner must be "names", or a dict such as {"1": "a", "0": "b"}')
        for cell, meaning in meanings.items():
            if fold(meaning) not in (*LETTERS, "tie", "skip"):
                raise ValueError(f"A winner of {cell!r} can mean a letter from a to h, tie or skip, not {meaning!r}.")
        return cls(named, {word(cell): fold(meaning) for cell, meaning in meanings.items()}, False, shown)

    def find_header(self, rows: list[Cells]) -> int | None:
        """The fullest row that has the named columns and a kind of answer. A title or a note above is narrower."""
        wanted, widths = {column_key(name) for name in self.columns.values() if name}, {}
        for index, cells in enumerate(rows):
            keys, width = set(map(column_key, cells)), sum(map(bool, cells))
            if wanted <= keys and any(map(_ANSWER.match, {*keys, *self.columns})) and width > 1:
                widths[index] = width
        return max(widths, key=widths.__getitem__, default=None)

    def header(self, sheet: Sheet) -> Header:
        return _Table(sheet, self).header()


class _Table:
    """A sheet on its way to our layout. `names` has our name for each column, which is empty if it is not read."""

    def __init__(self, sheet: Sheet, layout: Layout) -> None:
        self.sheet, self.layout, self.by_name, self.left_out = sheet, layout, layout.by_name, 0
        taken, named = set(map(column_key, layout.columns)), dict[int, str]()
        for ours, theirs in ((ours, theirs) for ours, theirs in layout.columns.items() if theirs):
            found = [index for index, name in enumerate(sheet.header) if name == theirs]
            found = found or [i for i, name in enumerate(sheet.header) if column_key(name) == column_key(theirs)]
            if len(found) > 1:
                raise sheet.error(f"there are two columns {theirs!r}.")
            if named.setdefault(found[0], ours) != ours:
                raise ValueError(f"The column {theirs!r} can't be both {named[found[0]]} and {ours}.")
        # A column that has one of our names gives way to the one that was named for it, or for any option.
        taken |= {_ALIASES[key] for key in taken & _ALIASES.keys() if layout.columns[key]}
        own = ["" if column_key(name) in taken else name for name in sheet.header]
        own = ["" if _OPTION.fullmatch(column_key(name)) and taken & {*LETTERS} else name for name in own]
        self.names, self.is_best_worst = [named.get(index, name) for index, name in enumerate(own)], False
        for alias, ours in _ALIASES.items():
            if (at := self.at(alias)) is not None and self.at(ours) is None and (at in named or not self.has("rating")):
                self.names[at], self.is_best_worst = ours, self.is_best_worst or alias == "best"

    def at(self, key: str) -> int | None:
        return next((index for index, name in enumerate(self.names) if column_key(name) == key), None)

    def all_at(self, *keys: str) -> list[int]:
        return [index for index in map(self.at, keys) if index is not None]

    def has(self, *keys: str) -> bool:
        return bool(self.all_at(*keys))

    def put(self, key: str, cells: Sequence[str], made_of: Sequence[int] = ()) -> None:
        """A new column, which messages call by those that it is made of."""
        self.names = [*("" if column_key(n) == key or i in made_of else n for i, n in enumerate(self.names)), key]
        self.sheet.add_column(" or ".join(self.sheet.header[index] for index in made_of) or key, cells, made_of)

    def leave_out(self, is_missing: Sequence[bool]) -> None:
        self.sheet.rows[:] = [row for row, missing in zip(self.sheet.rows, is_missing, strict=True) if not missing]
        self.left_out += sum(is_missing)

    def header(self) -> Header:
        if self.layout.meanings:
            if (at := self.at("winner")) is None:
                raise ValueError(f"{self.sheet.name} has no column 'winner', whose cells --winner would explain.")
            self.put("winner", [self.layout.meanings.get(word(c), c) for c in self.sheet.cells(at)], [at])
        self._find_tallies()
        if self.has(*VERDICTS):
            self._find_options()
            self._drop_unanswered()
            self._find_order_shown()
        return Header(self.sheet, self.names, self.by_name, self.layout.columns.keys(), self.left_out)

    def _own_options(self, but: Sequence[int] = ()) -> list[int]:
        """The options' columns, if they are in our layout already."""
        keys = {column_key(name): index for index, name in enumerate(self.names) if index not in but}
        paired = any(f"b{key[1:]}" in keys for key in keys if key == "a" or key.startswith("a_"))
        return [index for key, index in keys.items() if paired and _OPTION.fullmatch(key)]

    def _name_options(self, stems: Mapping[str, list[int]]) -> None:
        """One pair of columns holds whole things. Of several, each is a parameter."""
        for stem, indexes in stems.items():
            for letter, index in zip("abcdefghij", indexes, strict=False):
                self.names[index] = letter if len(stems) == 1 else f"{letter}_{stem or ITEM}"

    def _find_tallies(self) -> None:
        """Beside a winner of its own, a table's a_value and b_value are a parameter."""
        stems, named = _sided(self.names), {_ALIASES.get(key, column_key(key)) for key in self.layout.columns}
        tallies = [
            (self.all_at(*(f"{letter}_{kind}" for letter in LETTERS)), sign, f"a_{kind}" in named)
            for kind, sign in _TALLIES.items()
        ]
        flagged = [stem for stem in stems if column_key(stem).startswith("winner")]
        tallies += [(stems.pop(stem), -1, False) for stem in flagged]
        columns, sign, is_named = max(tallies, key=lambda tally: (len(tally[0]) > 1, tally[2]))
        if len(columns) < 2 or named & {*VERDICTS} or (self.has(*VERDICTS, "rating") and not is_named):
            return
        if not self._own_options(columns):
            stems = {stem: at for stem, at in stems.items() if [f"winner_{column_key(stem)}"] == flagged} or stems
            if len(stems) != 1 and is_named and self.has("winner"):
                return
            if len(stems) != 1:
                raise self._unclear()
            self._name_options(stems)
        texts = {index: self.sheet.column(index) for index in columns}
        numbers, rankings = Numbers.of_columns(texts, self.sheet.delimiter), []
        options = [*self.all_at(*LETTERS), *[None] * len(columns)]
        for number, cells in self.sheet.rows:
            found = {}
            for letter, index, option in zip(LETTERS, columns, options, strict=False):
                if (text := fold(cells[index])) not in MISSING:
                    text = str(int(BOOLEANS[text])) if text in BOOLEANS else text
                    found[letter] = sign * self.sheet.read(number, index, numbers[index].read, text)
                elif letter in "ab" or (option is not None and cells[option]):
                    found = {}
                    break
            places = itertools.groupby(sorted(found, key=found.__getitem__), found.__getitem__)
            rankings.append(" > ".join(" = ".join(letters) for _, letters in places))
        self.names = ["" if column_key(name) in ("winner", "worst") else name for name in self.names]
        self.put("ranking", rankings, columns)
        self.sheet.used_up.update(self.all_at("winner_tie"))
        self.by_name = False
        self.leave_out([not ranking for ranking in rankings])

    def _speaks_of(self, columns: Sequence[int], places: Sequence[str] = ()) -> bool:
        """Whether the winners are these columns' names, or these places, or cells of theirs that are no place."""
        if (at := self.at("winner")) is None:
            return False
        words = {column_key(word(name)) for name in (*(self.sheet.header[index] for index in columns), *places)}
        rows = [cells for _, cells in self.sheet.rows if column_key(cells[at]) not in (*MISSING, *NO_WINNER)]
        named = ((word(cells[at]), {word(cells[index]) for index in columns} - {*"ab012"}) for cells in rows)
        fitting = (column_key(winner) in words or winner in items for winner, items in named)
        return sum(fitting) > _MOSTLY * len(rows) or (bool(places) and not rows)

    def _find_options(self) -> None:
        own = self._own_options()
        stems = {} if own else _sided(self.names)
        pairs = [own] if own else list(stems.values())
        count = len({column_key(self.names[index])[0] for index in own}) or max(map(len, pairs), default=0)
        places = (*LETTERS[:count], *"012345678"[: count + 1], "left", "right")
        if spoken_of := {stem: at for stem, at in stems.items() if not self.layout.meanings and self._speaks_of(at)}:
            self._name_options(spoken_of)
        elif (
            self.has("winner")
            and self.has("worst")
            and not ({"a", "b"} <= self.layout.columns.keys() or self.has("code_a"))
            and not any(self._speaks_of(columns, places) for columns in pairs)
            and not (self.has("duel") and self._speaks_of((), LETTERS))  # The run has the options.
        ):
            self._all_that_are_named(self._other_items(pairs))
        elif self.is_best_worst and len(stems) > 1:
            raise self._unclear()
        else:
            self._name_options(stems)

    def _unclear(self) -> ValueError:
        return self.sheet.error(f"it is not clear which columns hold the options. {advice(self.sheet.header)}")

    def _other_items(self, groups: list[list[int]]) -> list[int]:
        """Beside the best and the worst: those that the user named, or else columns with some of the same items."""
        if named := [index for index in self.all_at(*LETTERS) if self.names[index] in self.layout.columns]:
            return named
        if not self.is_best_worst or not groups:
            return []
        items = {cell for at in self.all_at("winner", "worst") for cell in self.sheet.cells(at)} - {""}
        if len(groups := [own for own in groups if any(items & self.sheet.column(at) for at in own)]) != 1:
            raise self._unclear()
        return groups[0]

    def _all_that_are_named(self, others: Sequence[int]) -> None:
        """They are sorted, so that a row whose result has changed is still about the same duel."""
        if self.layout.shown:
            raise self.sheet.error("--shown needs the columns a and b, since a winner's column says no order.")
        named = self.all_at("winner", "worst")
        self.leave_out([any(fold(cells[index]) in MISSING for index in named) for _, cells in self.sheet.rows])
        rows = []
        for _, cells in self.sheet.rows:
            best, worst = (cells[index] for index in named)
            rest = {cells[index] for index in others if fold(cells[index]) not in (*MISSING, fold(best), fold(worst))}
            items = sorted([best, worst, *rest], key=fold)
            rows.append([LETTERS[items.index(best) % 8], LETTERS[items.index(worst) % 8] * bool(rest), *items])
        columns = list(itertools.zip_longest(*rows, fillvalue="")) or [()] * 4
        self.names = ["" if re.fullmatch(r"duel|[a-z](_.+)?", column_key(name)) else name for name in self.names]
        for key, column in zip(("winner", "worst", *"abcdefghij"), columns, strict=False):
            self.put(key, column, [*named, *others])
        self.by_name = False

    def _drop_unanswered(self) -> None:
        """A winner of NA is no item, unless an option is called so. A flag for ties overrules the winner."""
        if (at := self.at("winner")) is None:
            return
        options = self._own_options()
        for tie in self.all_at("tie", "winner_tie"):
            cells = ["tie" if word(cells[tie]) in ("1", "true") else cells[at] for _, cells in self.sheet.rows]
            self.put("winner", cells, [at, tie])
            at = len(self.names) - 1
        if not self.has("rating", "ranking", "failed"):
            rows = [(fold(cells[at]), cells) for _, cells in self.sheet.rows]
            self.leave_out([said in MISSING[1:] and all(fold(row[i]) != said for i in options) for said, row in rows])

    def _find_order_shown(self) -> None:
        sides: dict[str, set[str]] = {}
        for index in self._own_options():
            for side in {"left", "right"} & {*column_key(self.sheet.header[index]).split("_")}:
                sides.setdefault(side, set()).add(column_key(self.names[index])[0])
        order = "".join(letter for side in ("left", "right") for letter in sides.get(side, ()))
        if self.layout.shown or (order in ("ab", "ba") and not self.has("shown", "c")):
            self.put("shown", [self.layout.shown or order] * len(self.sheet.rows))
