"""What the options' trials measured, as the judge reads it."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

_DIGITS = range(3, 9)


def _written(value: float, digits: int) -> str:
    if not math.isfinite(value) or not 1e-4 <= abs(value) < 1e12:
        return f"{value:.{digits}g}"
    decimals = 0 if value == int(value) else max(digits - 1 - math.floor(math.log10(abs(value))), 0)
    return f"{value:,.{decimals}f}"


def _column(values: list[float]) -> list[str]:
    """With enough digits that values which differ look different."""
    enough = (d for d in _DIGITS if len({float(_written(v, d).replace(",", "")) for v in values}) == len(set(values)))
    digits = next(enough, _DIGITS[-1])
    return [_written(value, digits) for value in values]


def tabulate(outcomes: Sequence[Mapping[str, float]]) -> list[list[tuple[str, str]]]:
    """For each option, rows of a name and a value. All have the same rows, so that they line up."""
    names = dict.fromkeys(name for option in outcomes for name in option)
    columns = {name: iter(_column([option[name] for option in outcomes if name in option])) for name in names}
    return [
        [(name, next(columns[name]) if name in option else "not measured") for name in names] for option in outcomes
    ]
