"""What each of a table's columns holds."""

from __future__ import annotations

import difflib
import functools
import re
from collections.abc import Collection, Iterable, Sequence
from string import ascii_lowercase

from duelsampler import checks
from duelsampler.tables.cells import fold
from duelsampler.tables.sheets import Sheet

LETTERS = ascii_lowercase[: checks.MAX_OPTIONS]
VERDICTS = ("winner", "ranking", "worst", "failed", "skipped")
FIELDS = ("duel", "judge", "role", "context", *VERDICTS, "rating", "shown", "slider", "answered_at")
OF_ANSWERS = ("strength", "seconds", "count")  # Beside a rating, these may be parameters.
ITEM = "item"  # the one parameter of a table that names whole things
CODES = tuple(f"code_{letter}" for letter in LETTERS)
_ROLES = {"", "person", "proxy", "excluded"}
_OPTION = re.compile(r"([a-zA-Z])[\s_-]\s*(.+)", re.DOTALL)
_MEASURED = re.compile(r"trial_[a-h]$|outcome_[a-h]_")  # We write them for people, and the run has them already.


@functools.lru_cache(1024)
def column_key(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", fold(name))


def _item_among(names: Sequence[str]) -> str | None:
    """The parameter that a column of whole things stands for."""
    return names[0] if len(names) == 1 else ITEM if ITEM in names else None


class Header:
    """`names` are the sheet's columns in our own layout. One that is empty is passed over.

    `by_name` says whether `winner` holds the options' names or their places, if that is known. `mapped` holds the
    names that the user gave. `left_out` counts the rows that had no answer to read.
    """

    def __init__(
        self, sheet: Sheet, names: Sequence[str], by_name: bool | None, mapped: Collection[str], left_out: int
    ) -> None:
        self.sheet, self.by_name, self.mapped, self.left_out = sheet, by_name, mapped, left_out
        self.holds_duels = any(column_key(name) in VERDICTS for name in names)
        self.fields: dict[str, int] = {}
        self.others: dict[int, str] = {}
        self._lettered: dict[str, dict[int, str]] = {}
        for index, name in enumerate(names):
            key = column_key(name)
            if key in self.fields:
                raise self._repeated(name)
            if key == "count" and not self.holds_duels and (key in mapped or ITEM in map(column_key, names)):
                self.fields[key] = index
            elif key in OF_ANSWERS and self.holds_duels:
                self.fields[key], self.others[index] = index, name
            elif (key in FIELDS or key in CODES) and (key != "role" or set(map(fold, sheet.column(index))) <= _ROLES):
                self.fields[key] = index
            elif name:
                self.others[index] = name
                if option := _OPTION.fullmatch(name):
                    self._lettered.setdefault(option[1].lower(), {})[index] = option[2]

    @property
    def compared(self) -> list[str]:
        """The names that both option a and option b have a column for."""
        second = set(map(column_key, self._lettered.get("b", {}).values()))
        return [name for name in self._lettered.get("a", {}).values() if column_key(name) in second]

    def option_columns(self, names: Iterable[str]) -> list[dict[str, int]]:
        """For each option from a on, the column of each parameter that has one."""
        names = list(names)
        options = {letter: self._match(names, columns) for letter, columns in self._lettered.items()}
        if (item := _item_among(names)) and not any(options.values()):  # The columns may be just a and b.
            alone = {index: column_key(name) for index, name in self.others.items() if len(name) == 1}
            options = {letter: {item: index} for index, letter in alone.items() if letter in LETTERS}
        if options.get(ascii_lowercase[len(LETTERS)]):
            raise self.sheet.error(f"there are columns for more than the limit of {len(LETTERS)} options.")
        count = max((LETTERS.index(letter) + 1 for letter in LETTERS if options.get(letter)), default=0)
        return [options.get(letter, {}) for letter in LETTERS[:count]]

    def plain_columns(self, names: Iterable[str], taken: Collection[int] = ()) -> dict[str, int]:
        """The column of each parameter that has one without a letter, as in a table of ratings."""
        names, free = list(names), {index: name for index, name in self.others.items() if index not in taken}
        found = self._match(names, free)
        if not found and (item := _item_among(names)):
            return dict(zip([item], self._match([ITEM], free).values(), strict=False))
        return found

    def _match(self, names: list[str], columns: dict[int, str]) -> dict[str, int]:
        found: dict[str, int] = {}
        for index, written in columns.items():
            alike = [written] if written in names else [n for n in names if column_key(n) == column_key(written)]
            if len(alike) > 1:
                raise self.sheet.error(
                    f"column {self.sheet.header[index]!r} could be any of {alike}. Spell it as one is."
                )
            if alike and found.setdefault(alike[0], index) != index:
                raise self._repeated(self.sheet.header[index])
        return found

    def passed_over(self, read: Collection[int]) -> list[str]:
        """The columns that are not read. One that the user has named is a mistake, such as jugde=observer."""
        for name in (name for index, name in self.others.items() if index not in read and name in self.mapped):
            close = difflib.get_close_matches(name, (*FIELDS, *OF_ANSWERS), n=1)
            hint = f" Did you mean {close[0]!r}?" if close else ""
            raise self.sheet.error(f"the column that is named as {name!r} has no use in this table or this run.{hint}")
        used = {*read, *self.sheet.used_up}
        unread = (name for index, name in enumerate(self.sheet.header) if index not in used)
        return [name for name in unread if name and not _MEASURED.match(name)]

    def _repeated(self, name: str) -> ValueError:
        return self.sheet.error(f"there are two columns {name!r}. Keep one, and give each judge a row of their own.")
