"""A parameter's values as cells, and cells, as people and spreadsheets write them, as values."""

from __future__ import annotations

import bisect
import functools
import json
import math
import re
import statistics
import unicodedata
from collections.abc import Collection, Iterable, Mapping
from decimal import Decimal
from operator import itemgetter
from typing import Any

from duelsampler.checks import writable
from duelsampler.space.parameters import Choice, Parameter, Range, value_key

_WITH_POINT = re.compile(r"[+-]?((\d+|[1-9]\d{0,2}([, ']\d{3})+)(\.\d*)?|\.\d+)(e[+-]?\d{1,3})?")
_PLAIN = re.compile(r"-?[0-9]+\.([0-9]{1,2}|[0-9]{4,})")  # as programs write them, and not a thousand
_SWAP_MARKS = str.maketrans(".,", ",.")
_NO_GROUPS = str.maketrans("", "", ", '")
_LAST_DIGITS = 1e-7  # A spreadsheet that saves as CSV keeps about nine digits.
_FEWEST_DIGITS = 3  # No column is so narrow that it shows fewer.
_REMEMBERED = 2**14  # texts
MISSING = ("", "na", "n/a", "nan", "null")  # as R, pandas and databases write it
BOOLEANS = {"true": True, "false": False}

Span = tuple[float, float]


class Uncomputed(str):
    """A formula whose value the workbook does not hold."""


@functools.lru_cache(_REMEMBERED)
def fold(text: str) -> str:
    """Equal for texts that differ only in letter case, spacing or how their characters are composed."""
    return " ".join(unicodedata.normalize("NFKC", writable(text)).casefold().split())


@functools.lru_cache(_REMEMBERED)
def spellings(text: str) -> Mapping[str, Decimal]:
    """The number that a text is with a decimal point, and with a decimal comma. 10% is 0.10."""
    if _PLAIN.fullmatch(text):
        return {".": Decimal(text)}
    text = fold(text).replace("−", "-")
    text, shift = (text[:-1].rstrip(), -2) if text.endswith("%") else (text, 0)
    written = {".": text, ",": text.translate(_SWAP_MARKS)}
    found = {mark: Decimal(s.translate(_NO_GROUPS)) for mark, s in written.items() if _WITH_POINT.fullmatch(s)}
    return {mark: number.scaleb(shift) for mark, number in found.items()} if shift else found


def is_number(text: str) -> bool:
    return bool(spellings(text))


def _exponent(number: Decimal) -> int:
    return int(number.as_tuple().exponent)


def _whole_digits(number: Decimal) -> int:
    """The room that the part before the decimal mark takes."""
    return max(number.adjusted() + 1, 1) + number.is_signed()


def _span(number: Decimal, exponent: int) -> Span:
    """The values that give this number when they are rounded, or cut off, at a power of ten."""
    value = float(number)
    place, slack = 10.0 ** min(exponent, 300), _LAST_DIGITS * abs(value)
    inward, outward = max(0.5001 * place, slack), max(0.999 * place, slack)  # 3 must not pass for a 4 cut off.
    return (value - outward, value + inward) if number.is_signed() else (value - inward, value + outward)


class Numbers:
    """Reads one column's numbers. Whether 1,234 is above a thousand depends on how the sheet's others are written."""

    def __init__(self, texts: Collection[str], decimal_marks: Collection[str]) -> None:
        self._texts, self._decimal_marks = texts, decimal_marks
        self._percents = [float(n[0]) for text in texts if text.endswith("%") and (n := self.readings(text))]

    @classmethod
    def of_columns(cls, columns: Mapping[int, Collection[str]], delimiter: str | None) -> dict[int, Numbers]:
        found = (spellings(text) for texts in columns.values() for text in texts if "." in text or "," in text)
        beyond_doubt = {mark for reading in found if len(reading) == 1 for mark in reading}
        marks = beyond_doubt or ({".", ","} if delimiter == ";" else {"."})
        return {index: cls(texts, marks) for index, texts in columns.items()}

    def readings(self, text: str) -> list[Decimal]:
        readings = spellings(text)
        if len(readings) < 2 or readings["."] == readings[","]:
            return list(readings.values())[:1]
        mark = "." if "." in text else ","
        return [readings[mark]] if mark in self._decimal_marks else list(readings.values())

    @functools.cached_property
    def _usual_percent(self) -> float:
        return 100 * statistics.median(self._percents)

    def read(self, text: str, within: Range | None = None) -> int | float:
        """10% is 0.1, except within a range that counts in percent, such as 0 to 100."""
        if _PLAIN.fullmatch(text) and math.isfinite(value := float(text)):
            return value
        readings = self.readings(text)
        if not readings or not math.isfinite(readings[0]):
            raise ValueError(f"{text!r} is not a number." if text else "the cell is empty, but needs a number.")
        low, high = (within.low, within.high) if within else (-math.inf, math.inf)
        if within and text.endswith("%") and max(-low, high) > 1 and low <= self._usual_percent <= high:
            readings = [number.scaleb(2) for number in readings]
        first, *others = [number for number in readings if low <= float(number) <= high] or readings[:1]
        if others:
            small, large = sorted([first, *others])
            raise ValueError(f"{text!r} could be {small} or {large}. Write it as {small}0 or as {large}.")
        return int(first) if text.lstrip("+-").isdigit() else float(first)

    @functools.cached_property
    def _kept(self) -> tuple[int, int, int]:
        """The most that any cell has kept: its last place, its significant digits, and its width."""
        numbers = [number for text in self._texts for number in self.readings(text)[:1]]
        return (
            min(map(_exponent, numbers), default=0),
            max([_FEWEST_DIGITS, *(number.adjusted() + 1 - _exponent(number) for number in numbers)]),
            max([_FEWEST_DIGITS, *(_whole_digits(number) - _exponent(number) for number in numbers)]),
        )

    @property
    def are_whole(self) -> bool:
        return self._kept[0] >= 0

    def spans(self, text: str) -> Iterable[Span]:
        """What a spreadsheet may have shortened to this text. It does so by column: beside 7.25, an 8 is exact."""
        place, digits, width = self._kept
        for number in self.readings(text):
            shortest = max(place, number.adjusted() + 1 - digits, _whole_digits(number) - width)
            exponent = _exponent(number) if "e" in text.lower() else min(_exponent(number), shortest)
            yield _span(number, exponent)
            if text.endswith("%"):
                yield _span(number.scaleb(2), exponent + 2)

    def could_be(self, text: str, value: float) -> bool:
        """Whether the text is this value, shortened. So is one that is no number at all, such as ####."""
        readings = self.readings(text)
        return not readings or value == float(readings[0]) or any(low < value < high for low, high in self.spans(text))


def _is_same(choice: float, number: float) -> bool:
    """But for its last digits, unless both are whole: those may be ids."""
    whole = choice.is_integer() and number.is_integer()
    return choice == number if whole else math.isclose(choice, number, rel_tol=_LAST_DIGITS)


class Values:
    """One parameter's cells."""

    def __init__(self, parameter: Parameter) -> None:
        self.parameter = parameter
        choices = parameter.choices if isinstance(parameter, Choice) else ()
        self.is_numeric = not any(isinstance(choice, str) for choice in choices)
        not_text = {str(choice) for choice in choices if not isinstance(choice, str)}
        self._needs_quotes = {c for c in choices if isinstance(c, str) and (c in not_text or c != c.strip() or not c)}
        self._exact = {str(self.cell(choice)): choice for choice in choices}
        self._alike: dict[Any, list[Any]] = {}
        for choice in choices:
            self._alike.setdefault(fold(str(choice)), []).append(choice)
        numeric = ((float(n[0]), c) for c in choices if (n := list(spellings(str(c)).values())))
        self._numeric = sorted(numeric, key=itemgetter(0))

    def cell(self, value: Any) -> Any:
        if isinstance(value, str):
            return json.dumps(value, ensure_ascii=False) if value in self._needs_quotes else value
        return value if isinstance(value, int | float) and math.isfinite(value) else str(value)

    def _equal_to(self, number: float) -> list[Any]:
        slack = 2 * _LAST_DIGITS * abs(number)
        start = bisect.bisect_left(self._numeric, number - slack, key=itemgetter(0))
        stop = bisect.bisect_right(self._numeric, number + slack, key=itemgetter(0))
        return [choice for own, choice in self._numeric[start:stop] if _is_same(own, number)]

    def _choices(self, text: str, numbers: Numbers) -> list[Any]:
        if text in self._exact:
            return [self._exact[text]]
        if alike := self._alike.get(fold(text) or ("" if "" in self._alike else "none")):
            return alike
        readings = [float(number) for number in numbers.readings(text)]
        for scale in (1, 100) if text.endswith("%") else (1,):
            if same := [choice for reading in readings for choice in self._equal_to(scale * reading)]:
                return same
        return []

    def read(self, text: str, numbers: Numbers) -> Any:
        parameter = self.parameter
        if not isinstance(parameter, Choice):
            value = numbers.read(text, parameter)
            if not parameter.low <= value <= parameter.high:
                bounds = (parameter.low, parameter.high)
                value = next((bound for bound in bounds if math.isclose(bound, value, rel_tol=_LAST_DIGITS)), value)
            return parameter.clean(value, "the value")
        choices = self._choices(text, numbers)
        if len(choices) > 1:
            raise ValueError(f"{text!r} could be any of {choices}. Write it exactly as one of those.")
        if not choices and not text:
            raise ValueError("the cell is empty, but needs one of the choices.")
        return parameter.clean(choices[0] if choices else text, "the value")

    def could_be(self, text: str, value: Any, numbers: Numbers) -> bool:
        """Whether a spreadsheet may have made this text of the value. If not, someone has changed it."""
        if not text:
            return True
        if isinstance(value, int | float) and not isinstance(value, bool):
            return numbers.could_be(text, value)
        choices = self._choices(text, numbers)
        return not choices or value_key(value) in map(value_key, choices)
