"""Judges' and contexts' names, known again after a spreadsheet has taken them for numbers or dates."""

from __future__ import annotations

import functools
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable

from duelsampler.tables.cells import BOOLEANS, fold, spellings

_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_DIGITS_KEPT = 15  # by a spreadsheet
_SHORTEST_CUT = 10_000  # 1E+04 takes as much room.


@functools.lru_cache(2**14)
def _date(text: str) -> tuple[str, tuple[int, ...]] | None:
    """The form in which a date or a time is written, and its numbers that are not zero."""
    text, numbers = fold(text), []
    for part in re.findall(r"\d+|[^\W\d]+", text):
        if part.isdecimal():
            numbers.append(int(part) % 100 if len(part) == 4 else int(part))
        elif months := [number for number, name in enumerate(_MONTHS, 1) if len(part) > 2 and name.startswith(part)]:
            numbers += months
        elif part not in ("t", "am", "pm"):
            return None
    if len(numbers) < 2 or (spellings(text) and not text.endswith(".")):
        return None
    if text.endswith("pm") and len(numbers) > text.count(":") and numbers[hour := -1 - text.count(":")] < 12:
        numbers[hour] += 12
    form = re.sub(
        r"\d+|[^\W\d]+", lambda part: "a" if part[0].isalpha() else "9999" if len(part[0]) == 4 else "9", text
    )
    return form, tuple(filter(None, numbers))


def _same_date(name: str, text: str) -> bool:
    """A spreadsheet may put day and month in either order, and add the year, or a first day to a month."""
    if (before := _date(name)) is None or (after := _date(text)) is None:
        return False
    if before[0] == after[0]:
        return before == after
    fewer, more = sorted((Counter(before[1]), Counter(after[1])), key=Counter.total)
    return fewer <= more and more.total() - fewer.total() <= 1


def _same_value(name: str, text: str) -> bool:
    """007 and 7, or true and TRUE."""
    return (
        fold(name) == fold(text)
        if fold(name) in BOOLEANS
        else any(number in spellings(text).values() for number in spellings(name).values())
    )


def _cut_short(name: str, text: str) -> bool:
    """A long number loses its last digits, or is shown as 1.23457E+15."""
    for number in spellings(name).values():
        for shown in spellings(text).values():
            last = int(shown.as_tuple().exponent) if "e" in fold(text) else shown.adjusted() + 1 - _DIGITS_KEPT
            if abs(number - shown).scaleb(-last) < 1:
                return True
    return False


def could_have_become(name: str, text: str) -> bool:
    return _same_value(name, text) or _cut_short(name, text) or _same_date(name, text)


def _marks(name: str, loosely: bool) -> set[Hashable]:
    """A name shares one of these with whatever it could have become, so that few need to be compared."""
    numbers = spellings(name).values()
    marks: set[Hashable] = {*numbers, *({fold(name)} & BOOLEANS.keys())}
    if loosely and any(abs(number) >= _SHORTEST_CUT for number in numbers):
        marks.add("long")
    if loosely and (date := _date(name)):
        parts = sorted(date[1])
        marks |= {(*parts[:skipped], *parts[skipped + 1 :]) for skipped in range(len(parts) + 1)}
    return marks


class Names:
    """Two that differ only in letter case or spacing are one, spelled as the run has it, or else as most rows do.

    `known` holds the run's names, each with the source of what has it. `origin` is in this file's sources.
    """

    def __init__(
        self, clean: Callable[[str], str | None], known: Collection[tuple[str | None, str | None]], origin: str
    ) -> None:
        self._clean, self._known = clean, {name for name, _ in known if name}
        self._from_this_file = {name for name, source in known if name and origin in (source or "")}
        self._first = {fold(name): name for name in sorted(self._known)}

    def reader(self, cells: list[str], exact: bool, with_ids: Iterable[str | None] = ()) -> Callable[[str], str | None]:
        """For a sheet with these names. One that is there as it was has not become another."""
        written = set(cells)
        for text, _ in () if exact else Counter(cells).most_common():
            self._first.setdefault(fold(text), text)
        # A date's or a long number's likeness is too loose to go by, unless the name belongs in this file.
        expected = self._from_this_file | set(with_ids)
        absent: dict[Hashable, set[str]] = defaultdict(set)
        for name in self._known - written:
            for mark in _marks(name, name in expected):
                absent[mark].add(name)

        @functools.cache
        def read(text: str) -> str | None:
            if not text or text in self._known:
                return text or None
            if written == {"NA"} and None in expected:  # R writes this all down a column that was empty.
                return None
            alike = sorted({name for mark in _marks(text, True) for name in absent.get(mark, ())})
            earlier = [n for n in alike if (could_have_become if n in expected else _same_value)(n, text)]
            if len(earlier) > 1:
                raise ValueError(f"a spreadsheet may have made {text!r} of any of {earlier[:5]}. Write it as it was.")
            return earlier[0] if earlier else self._clean(text if exact else self._first[fold(text)])

        return read
