"""The four kinds of parameter, and how their values map to the model's coordinates.

An ordered parameter's coordinate runs from 0 at its lowest value to 1 at its highest.
A categorical parameter's coordinate is the index of the choice.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from duelsampler import checks

Array = NDArray[Any]


def _wrap(coordinates: Array) -> Array:
    """Into [0, 1), where rounding may have left a coordinate a hair below a whole turn."""
    turn = np.asarray(coordinates % 1)
    return np.where(turn > 1 - 1e-13, 0.0, turn)


@dataclass(frozen=True)
class Range:
    low: float
    high: float
    _: KW_ONLY
    step: float | None = None
    log: bool = False
    circular = False

    def _validate(self, convert: Any) -> None:
        kind = type(self).__name__
        for field in ("low", "high") if self.step is None else ("low", "high", "step"):
            object.__setattr__(self, field, convert(getattr(self, field), f"{kind}'s {field}"))
        object.__setattr__(self, "log", checks.flag(self.log, f"{kind}'s log"))
        if self.low > self.high:
            raise ValueError(f"{self} has reversed bounds: low must not be above high.")
        if not math.isfinite(float(self.high) - float(self.low)):
            raise ValueError(f"{self} is too wide: high - low must be finite.")
        if self.log and self.low <= 0:
            raise ValueError(f"{self} has a log scale, so low must be above zero.")
        if self.step is not None and self.step <= 0:
            raise ValueError(f"{self} needs a step above zero.")
        if self.step is not None and not math.isfinite((self.high - self.low) / self.step):
            raise ValueError(f"{self} has too many steps. Leave out the step.")

    @cached_property
    def _grid(self) -> tuple[Fraction, Fraction]:
        """`low` and `step` as they were written, so that three steps of 0.1 come to 0.3."""
        return Fraction(repr(self.low)), Fraction(repr(self.step))

    def at_step(self, index: int) -> Any:
        low, step = self._grid
        return type(self.low)(low + index * step)

    def _nearest_step(self, value: float) -> tuple[int, bool]:
        """Its index, and whether the value is on it but for rounding."""
        low, step = self._grid
        index = round((Fraction(value) - low) / step)
        slack = 0 if isinstance(self, Int) else 1e-5 * step + 4 * math.ulp(max(abs(value), abs(self.low)))
        return index, abs(self.at_step(index) - value) <= slack

    @cached_property
    def size(self) -> float:
        """How many values there are."""
        if self.step is None:
            return 1 if self.low == self.high else math.inf
        index, _ = self._nearest_step(self.high)
        slack = 0 if isinstance(self, Int) else 1e-9 * self.step + 4 * math.ulp(max(abs(self.high), abs(self.low)))
        return index + (self.at_step(index) - self.high <= slack and not self.circular)

    @cached_property
    def top(self) -> float:
        """The highest value, which is below `high` if the step does not divide the range."""
        return self.high if self.step is None else self._value(int(self.size) - 1)

    def _value(self, index: int) -> Any:
        last = int(self.size) - 1
        return min(self.at_step(index % (last + 1) if self.circular else min(max(index, 0), last)), self.high)

    def encode(self, values: Any) -> Array:
        values = np.asarray(values, float)
        if self.size == 1:
            return np.zeros_like(values)
        if self.circular:
            return _wrap((values - self.low) / (self.high - self.low))
        if self.log:
            start = math.log(self.low)
            return (np.log(np.maximum(values, 1e-320)) - start) / (math.log(self.top) - start)
        return (values - self.low) / (self.top - self.low)

    def numbers(self, coordinates: Array) -> Array:
        """The values at some coordinates, before rounding to a step."""
        if self.circular:
            return np.minimum(self.low + _wrap(coordinates) * (self.high - self.low), self.high)
        if self.log:
            values = np.exp(math.log(self.low) * (1 - coordinates) + math.log(self.top) * coordinates)
        else:
            values = self.low + coordinates * (self.top - self.low)
        low, top = float(self.low), float(self.top)
        return np.where(coordinates <= 0, low, np.where(coordinates >= 1, top, np.clip(values, low, top)))

    def snap(self, coordinates: Array) -> Array:
        if self.step is None:
            return _wrap(coordinates) if self.circular else np.clip(coordinates, 0, 1)
        steps = np.round((self.numbers(coordinates) - self.low) / self.step)
        return self.encode(self.low + steps * self.step)

    def decode(self, coordinate: float) -> Any:
        value = float(self.numbers(np.asarray(coordinate)))
        if self.step is not None:
            return self._value(self._nearest_step(value)[0])
        return self.low if self.circular and value == self.high else value

    def clean(self, value: Any, what: str) -> Any:
        value = (checks.whole_number if isinstance(self, Int) else checks.number)(value, what)
        if not self.low <= value <= self.high:
            raise ValueError(f"{what} is {value}, outside its bounds {self.low} to {self.high}.")
        if self.step is None:
            return self.low if self.circular and value == self.high else value
        index, on_step = self._nearest_step(value)
        if not on_step:
            raise ValueError(f"{what} is {value}, which is not on a step of {self.step} from {self.low}.")
        return self._value(index)


@dataclass(frozen=True)
class Float(Range):
    """A real number from `low` to `high`, both included; in steps from `low` if `step` is given.

    If it is `circular`, the two bounds are one point, as with a hue.
    """

    _: KW_ONLY
    circular: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "circular", checks.flag(self.circular, "Float's circular"))
        self._validate(checks.number)
        if self.circular and (self.log or self.low == self.high):
            raise ValueError(f"{self} is circular, so it needs two different bounds and can't have a log scale.")
        if self.circular and self.step is not None and not (self._nearest_step(self.high)[1] and self.size):
            raise ValueError(f"{self} is circular, so its step must divide the range.")


@dataclass(frozen=True)
class Int(Range):
    """A whole number from `low` to `high`, both included, in steps from `low`."""

    low: int
    high: int
    _: KW_ONLY
    step: int = 1

    def __post_init__(self) -> None:
        checks.number(self.step, "Int's step")
        self._validate(checks.whole_number)
        blur = math.ulp(max(abs(self.low), abs(self.high)))
        if blur > 1 and 0 < self.high - self.low < 1e6 * blur:
            raise ValueError(f"{self} is too far from zero to tell its values apart. Tune the offset from low instead.")


def value_key(value: Any) -> Any:
    """Equal for the same value: 1 and 1.0 are, but True and 1 are not."""
    if isinstance(value, bool):
        return (value,)
    # Optuna also allows NaN and arbitrary objects as choices.
    return value if isinstance(value, str | int | float | None) and value == value else ("object", repr(value))


@dataclass(frozen=True)
class Choice:
    choices: Sequence[Any]

    def _validate(self, limit: int) -> None:
        kind = type(self).__name__
        choices = tuple(checks.sequence(self.choices, f"{kind}'s choices", limit))
        object.__setattr__(self, "choices", choices)
        if not choices:
            raise ValueError(f"{kind} needs at least one choice.")
        for choice in choices:
            if not isinstance(choice, str | int | float | None):
                raise TypeError(
                    f"{kind}'s choices must be strings, numbers, bools or None, not {checks.brief(choice)}."
                )
            if choice != choice:
                raise ValueError(f"{kind}'s choices must not be NaN.")
        if len(self._index) < len(choices):
            repeated = next(c for i, c in enumerate(choices) if self._index[value_key(c)] != i)
            raise ValueError(f"{kind} has a duplicate: it lists {repeated!r} more than once.")

    @classmethod
    def spanning(cls, choices: Sequence[Any]) -> Self:
        """Of a parameter's choices today and before. Only today's count against the limit."""
        object.__setattr__(hull := object.__new__(cls), "choices", tuple(choices))
        return hull

    @cached_property
    def _index(self) -> dict[Any, int]:
        return {value_key(choice): index for index, choice in enumerate(self.choices)}

    @property
    def size(self) -> int:
        return len(self.choices)

    @property
    def spacing(self) -> float:
        return 1.0

    def encode(self, values: Any) -> Array:
        return np.array([self._index.get(value_key(value), np.nan) for value in values]) * self.spacing

    def snap(self, coordinates: Array) -> Array:
        return np.clip(np.round(coordinates / self.spacing), 0, self.size - 1) * self.spacing

    def decode(self, coordinate: float) -> Any:
        return self.choices[min(max(round(coordinate / self.spacing), 0), self.size - 1)]

    def clean(self, value: Any, what: str) -> Any:
        value = checks.plain(value)
        if isinstance(value, float) and value not in self._index:  # 0.3 for 0.1 + 0.2
            value = next((c for c in self.choices if isinstance(c, float) and math.isclose(c, value)), value)
        if value_key(value) not in self._index:
            raise ValueError(
                f"{what} is {checks.brief(value)}, which is not one of {checks.brief(list(self.choices))}."
            )
        return self.choices[self._index[value_key(value)]]


@dataclass(frozen=True)
class Ordinal(Choice):
    """One of `choices`, which are listed in their natural order."""

    def __post_init__(self) -> None:
        self._validate(checks.MAX_LEVELS)

    @property
    def spacing(self) -> float:
        return 1 / max(self.size - 1, 1)


@dataclass(frozen=True)
class Categorical(Choice):
    """One of `choices`, which have no order."""

    def __post_init__(self) -> None:
        self._validate(checks.MAX_CHOICES)


Parameter = Float | Int | Ordinal | Categorical
