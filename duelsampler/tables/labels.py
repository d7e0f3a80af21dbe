"""What a cell may call an option: by its place (a letter, its column or its sample code), or by its name."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator, Mapping, Sequence

from duelsampler.tables.cells import fold
from duelsampler.tables.header import CODES, LETTERS, Header, column_key
from duelsampler.tables.lines import Line

Groups = tuple[tuple[int, ...], ...]
NAMING = ("winner", "ranking", "worst", "failed")  # the columns that name options
TIE, SKIP, _COUNTED = -1, -2, -3  # The last is a place by number, which may be counted from 0 or from 1.
_TIES = ("tie", "tied", "draw", "equal", "same", "=", "tie_(bothbad)", "both_bad")
NO_WINNER = dict.fromkeys(_TIES, TIE) | dict.fromkeys(("skip", "skipped"), SKIP)


@functools.lru_cache(2**14)
def word(text: str) -> str:
    return re.sub(r"^option |\.0?$", "", fold(text))


def place_words(header: Header, options: Sequence[Mapping[str, int]]) -> dict[str, int]:
    """An option is also called as its column is, such as `model_a`, and `left` if that is in the column's name."""
    keys = [{column_key(word(header.sheet.header[index])) for index in columns.values()} for columns in options]
    called = [own | {"left", "right"} & {part for key in own for part in key.split("_")} for own in keys]
    words = {key: place for place, own in enumerate(called) for key in own if sum(key in each for each in called) == 1}
    return words | NO_WINNER | {letter: place for place, letter in enumerate(LETTERS)}


class Labels:
    """One row's. `by_name` is None while nothing says whether its cells hold names or places."""

    def __init__(self, line: Line, names: Sequence[str], places: Mapping[str, int]) -> None:
        self.line, self.count, self.names, self._places = line, len(names), names, places
        self.by_name: bool | None = None

    def named(self, text: str) -> int | None:
        if text and self.names.count(text) == 1:
            return self.names.index(text)
        found = [index for index, name in enumerate(self.names) if name and word(name) == word(text)]
        return found[0] if len(found) == 1 else None

    def placed(self, text: str) -> int | None:
        said = word(text)
        if (place := self._places.get(column_key(said), self.count)) < self.count:
            return place
        coded = [index for index in range(self.count) if said and word(self.line[CODES[index]]) == said]
        if len(coded) == 1:
            return coded[0]
        return _COUNTED if len(said) == 1 and "0" <= said <= str(self.count) else None

    def outcome(self, text: str) -> int:
        """An option's index, TIE or SKIP."""
        if self.by_name is False and (place := self.placed(text)) is not None:
            found: int | None = place
        elif (found := self.named(text)) is None:
            found = NO_WINNER.get(column_key(word(text))) if self.by_name else self.placed(text)
        if found is not None and found != _COUNTED:
            return found
        letters = ", ".join(LETTERS[: self.count])
        if found == _COUNTED:
            raise ValueError(
                f"{text!r} is ambiguous: it may stand for either option. Say what the cells mean, as in "
                f"--winner 1=a,0=b or --winner 1=a,2=b (winner= in Python), or write the option's letter ({letters}). "
                "Where each option has a 0/1 column, name both, as in --columns a_value=COLUMN,b_value=COLUMN."
            )
        if self.by_name:
            raise ValueError(f"{text!r} is not one of this row's options, {' and '.join(map(repr, self.names))}.")
        coded = bool(self.line[CODES[0]])
        raise ValueError(
            f"{text!r} is not one of this row's options. Write its letter ({letters}){' or sample code' * coded}, "
            f"or say what it means, as in --winner {text}=a or --winner {text}=skip."
        )

    def one(self, text: str) -> int:
        if (index := self.outcome(text)) < 0:
            raise ValueError(f"{text!r} is not one of this row's options.")
        return index

    def _split(self, text: str) -> list[list[str]]:
        if self.named(text) is not None:
            return [[text]]
        places = re.split(r"[>,;\s]+", re.sub(r"\s*=\s*", "=", text))
        if len(places) == 1 and set(fold(text)) <= set(LETTERS):
            places = list(text)
        return [place.split("=") for place in places if place]

    def groups(self, text: str) -> Groups:
        """Reads "c > a = b", "c, a, b" or "cab"."""
        if not text:
            return ()
        groups = tuple(tuple(sorted(map(self.one, place))) for place in self._split(text))
        if len(set(listed := sum(groups, ()))) < len(listed):
            raise ValueError(f"{text!r} names an option twice.")
        return groups

    def sequence(self, text: str) -> tuple[int, ...]:
        """The order in which the options were shown, which is always by place."""
        indexes = sum(Labels(self.line, [""] * self.count, self._places).groups(text), ())
        if len(indexes) < self.count:
            raise ValueError(f"{text!r} must list every option.")
        return indexes

    def mentions(self) -> Iterator[tuple[str, str]]:
        """Each text in the row that stands for an option, with its column."""
        for field in NAMING:
            if text := self.line[field]:
                whole = field in ("winner", "worst")
                yield from ((field, part) for place in ([[text]] if whole else self._split(text)) for part in place)

    def is_exported(self) -> bool:
        """Whether its answer is as `export` writes one, which is by letter."""
        ours = bool(self.line["duel"] and self.line["answered_at"])
        return ours and all(text in (*LETTERS, "tie") for _, text in self.mentions())


def _holds_names(rows: Sequence[Labels]) -> bool | None:
    """None if no cell means one option as a name and another as a place."""
    doubt: tuple[Labels, str, str] | None = None
    fits_names = fits_places = spelled_as_names = spelled_as_places = True
    for row in rows:
        for field, text in row.mentions():
            name, place = row.named(text), row.placed(text)
            if name is None and place in (None, TIE, SKIP):
                continue
            fits_names, fits_places = fits_names and name is not None, fits_places and place is not None
            spelled_as_names = spelled_as_names and text in row.names
            spelled_as_places = spelled_as_places and (
                text in (*LETTERS, "tie") or text in row.line.header.sheet.header
            )
            if doubt is None and None not in (name, place) and name != place:
                doubt = row, field, text
    if doubt is None:
        return None
    if fits_names != fits_places:
        return fits_names
    # With more items than options, places would hardly be among each row's own names by chance.
    varied = len({name for row in rows for name in row.names}) > doubt[0].count
    if fits_names and spelled_as_names != spelled_as_places and (varied or spelled_as_places):
        return spelled_as_names
    row, field, text = doubt
    raise row.line.error(
        f"{text!r} could be the item of that name, or say in which column the option stands. If it is the name, pass "
        "--winner names. If not, say what each cell means, as in --winner a=a,b=b (winner= in Python).",
        field,
    )


def settle(rows: Sequence[Labels], by_name: bool | None) -> None:
    """Where a cell can be read both as a name and as a place, all the rows decide, unless the user has."""
    typed = []
    for row in rows:
        if not any(row.names) or row.is_exported():
            row.by_name = False
        else:
            typed.append(row)
    by_name = _holds_names(typed) if by_name is None else by_name
    for row in typed:
        row.by_name = by_name
