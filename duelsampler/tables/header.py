"""Finding a table's header, and what each of its columns holds."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from string import ascii_lowercase

from duelsampler import checks
from duelsampler.tables.cells import fold
from duelsampler.tables.sheets import Cells, Sheet

LETTERS = ascii_lowercase[: checks.MAX_OPTIONS]
VERDICTS = ("winner", "ranking", "worst", "failed", "skipped")
FIELDS = ("duel", "judge", "context", *VERDICTS, "rating", "shown", "slider", "answered_at")
CODES = tuple(f"code_{letter}" for letter in LETTERS)
_OPTION = re.compile(r"([a-zA-Z])[\s_-]\s*(.+)", re.DOTALL)


def column_key(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", fold(name))


def find_header(rows: list[Cells]) -> int | None:
    """The fullest row that names a kind of answer. A title or a note above it is narrower."""
    widths = {
        index: width
        for index, cells in enumerate(rows)
        if (width := sum(map(bool, cells))) > 1
        and {"winner", "ranking", "worst", "rating"} & set(map(column_key, cells))
    }
    return max(widths, key=widths.__getitem__, default=None)


class Header:
    def __init__(self, sheet: Sheet) -> None:
        self.sheet = sheet
        self.fields: dict[str, int] = {}
        self.others: dict[int, str] = {}
        self._lettered: dict[str, dict[int, str]] = {}
        for index, name in enumerate(sheet.header):
            key = column_key(name)
            if key in self.fields:
                raise self._repeated(name)
            if key in FIELDS or key in CODES:
                self.fields[key] = index
            elif name:
                self.others[index] = name
                if option := _OPTION.fullmatch(name):
                    self._lettered.setdefault(option[1].lower(), {})[index] = option[2]

    @property
    def holds_duels(self) -> bool:
        return any(field in self.fields for field in VERDICTS)

    @property
    def compared(self) -> list[str]:
        """The names that both option a and option b have a column for."""
        second = set(map(column_key, self._lettered.get("b", {}).values()))
        return [name for name in self._lettered.get("a", {}).values() if column_key(name) in second]

    def option_columns(self, names: Iterable[str]) -> list[dict[str, int]]:
        """For each option from a on, the column of each parameter that has one."""
        names = list(names)
        options = {letter: self._match(names, columns) for letter, columns in self._lettered.items()}
        if len(names) == 1 and not any(options.values()):  # The columns may be just a and b.
            alone = {index: column_key(name) for index, name in self.others.items() if len(name) == 1}
            options = {letter: {names[0]: index} for index, letter in alone.items() if letter in LETTERS}
        if options.get(ascii_lowercase[len(LETTERS)]):
            raise self.error(f"there are columns for more than the limit of {len(LETTERS)} options.")
        count = max((LETTERS.index(letter) + 1 for letter in LETTERS if options.get(letter)), default=0)
        return [options.get(letter, {}) for letter in LETTERS[:count]]

    def plain_columns(self, names: Iterable[str], taken: Collection[int] = ()) -> dict[str, int]:
        """The column of each parameter that has one without a letter, as in a table of ratings."""
        return self._match(list(names), {index: name for index, name in self.others.items() if index not in taken})

    def _match(self, names: list[str], columns: dict[int, str]) -> dict[str, int]:
        found: dict[str, int] = {}
        for index, written in columns.items():
            alike = [written] if written in names else [n for n in names if column_key(n) == column_key(written)]
            if len(alike) > 1:
                raise self.error(f"column {self.sheet.header[index]!r} could be any of {alike}. Spell it as one is.")
            if alike and found.setdefault(alike[0], index) != index:
                raise self._repeated(self.sheet.header[index])
        return found

    def error(self, problem: str) -> ValueError:
        return ValueError(f"{self.sheet.name}, row {self.sheet.header_number}: {problem}")

    def _repeated(self, name: str) -> ValueError:
        return self.error(f"there are two columns {name!r}. Keep one, and give each judge's answer a row of its own.")
