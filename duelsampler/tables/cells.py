"""A parameter's values as cells, and cells, as people and spreadsheets write them, as values."""

from __future__ import annotations

import json
import math
import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

from duelsampler.space.parameters import Choice, Parameter, value_key

_WITH_POINT = re.compile(r"[+-]?((\d+|[1-9]\d{0,2}([, ']\d{3})+)(\.\d*)?|\.\d+)(e[+-]?\d{1,3})?")
_SWAP_MARKS = str.maketrans(".,", ",.")
_LAST_DIGITS = 1e-7  # A spreadsheet that saves as CSV keeps about nine digits.
BOOLEANS = {"true": True, "false": False}


def fold(text: str) -> str:
    """Equal for texts that differ only in letter case, spacing or how their characters are composed."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def _readings(text: str) -> dict[str, Decimal]:
    """The number that a text is with a decimal point, and with a decimal comma."""
    text = fold(text).replace("−", "-")
    spellings = {".": text, ",": text.translate(_SWAP_MARKS)}
    return {mark: Decimal(re.sub("[, ']", "", s)) for mark, s in spellings.items() if _WITH_POINT.fullmatch(s)}


def is_number(text: str) -> bool:
    return bool(_readings(text))


class Numbers:
    """Reads one sheet's numbers. Whether 1,234 is above a thousand depends on how its other numbers are written."""

    def __init__(self, texts: Iterable[str], delimiter: str | None) -> None:
        readings = (_readings(text) for text in set(texts) if "." in text or "," in text)
        beyond_doubt = {mark for reading in readings if len(reading) == 1 for mark in reading}
        self._decimal_marks = beyond_doubt or ({".", ","} if delimiter == ";" else {"."})

    def readings(self, text: str) -> list[Decimal]:
        readings = _readings(text)
        if len(set(readings.values())) < 2:
            return list(readings.values())[:1]
        mark = "." if "." in text else ","
        return [readings[mark]] if mark in self._decimal_marks else list(readings.values())

    def read(self, text: str, low: float = -math.inf, high: float = math.inf) -> int | float:
        readings = self.readings(text)
        if not readings or not math.isfinite(readings[0]):
            raise ValueError(f"{text!r} is not a number." if text else "the cell is empty, but needs a number.")
        first, *others = [number for number in readings if low <= number <= high] or readings[:1]
        if others:
            small, large = sorted([first, *others])
            raise ValueError(f"{text!r} could be {small} or {large}. Write it as {small}0 or as {large}.")
        return int(first) if first == int(first) and text.lstrip("+-").isdigit() else float(first)

    def same(self, text: str, other: str) -> bool:
        return not set(self.readings(text)).isdisjoint(self.readings(other))

    def could_be(self, text: str, value: float) -> bool:
        """Whether the text is this value, rounded or cut off at its last digit. So is one that is no number at all."""
        readings = _readings(text).values()
        return not readings or any(
            abs(float(number) - value) < max(_last_place(number), _LAST_DIGITS * abs(value)) for number in readings
        )


def _last_place(number: Decimal) -> float:
    # Slightly under one, so that 4 can't pass for 3, nor 0.4 for 0.3.
    return float(Decimal("0.999").scaleb(int(number.normalize().as_tuple().exponent)))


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
        self._numeric = [(float(n[0]), c) for c in choices if (n := list(_readings(str(c)).values()))]

    def cell(self, value: Any) -> Any:
        if isinstance(value, str):
            return json.dumps(value, ensure_ascii=False) if value in self._needs_quotes else value
        return value if isinstance(value, int | float) and math.isfinite(value) else str(value)

    def _choices(self, text: str, numbers: Numbers) -> list[Any]:
        if text in self._exact:
            return [self._exact[text]]
        if alike := self._alike.get(fold(text) or ("" if "" in self._alike else "none")):
            return alike
        readings = [float(number) for number in numbers.readings(text)]
        return [c for n, c in self._numeric if any(math.isclose(n, r, rel_tol=_LAST_DIGITS) for r in readings)]

    def read(self, text: str, numbers: Numbers) -> Any:
        parameter = self.parameter
        if not isinstance(parameter, Choice):
            value = numbers.read(text, parameter.low, parameter.high)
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
