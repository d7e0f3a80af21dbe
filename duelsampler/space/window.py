"""A parameter that has changed: the hull of all that it ever allowed, and the part that it allows today."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from duelsampler.space.parameters import Array, Categorical, Choice, Float, Int, Ordinal, Parameter, Range, value_key


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _range_hull(name: str, versions: Sequence[Parameter]) -> Parameter:
    """The latest range, stretched over all. It keeps its scale and its steps where it can."""
    ends = [end for v in versions for end in ((v.low, v.top) if isinstance(v, Range) else v.choices)]
    latest = versions[-1]
    if (
        not all(map(_is_number, ends))
        or (isinstance(latest, Categorical) and latest.size > 1)
        or (isinstance(latest, Ordinal) and list(latest.choices) != sorted(latest.choices))
    ):
        raise ValueError(f"Parameter {name!r} can change between a range and choices only if those are rising numbers.")
    low, high = min(ends), max(ends)
    ranges = [version for version in versions if isinstance(version, Range)]
    model = next((version for version in reversed(ranges) if version.size > 1), ranges[-1])
    if model.low <= low and high <= (model.high if model.circular else model.top):
        return model
    if model.circular and model is latest:
        raise ValueError(f"Parameter {name!r} is circular, so its bounds must hold its earlier range, {low} to {high}.")
    if model.step is not None:
        below, above = (math.ceil(gap / model.step - 1e-9) for gap in (model.low - low, high - model.low))
        if model.log and model.at_step(-below) <= 0:
            return Float(low, high, log=low > 0)
        low, high = model.at_step(-below), model.at_step(above)
    if model.circular:
        return Float(low, high, step=model.step)
    changes: dict[str, Any] = {"low": low, "high": high, "log": model.log and low > 0}
    return replace(model, **changes)


def _choice_hull(versions: Sequence[Choice]) -> Parameter:
    """Categories keep their index. A dropped level goes back after the one that it followed, or where its size says."""
    latest = versions[-1]
    choices = {value_key(choice): choice for version in versions for choice in version.choices}
    if isinstance(latest, Categorical):
        return Categorical.spanning(list(choices.values()))
    if all(map(_is_number, choices.values())) and list(latest.choices) == sorted(latest.choices):
        return Ordinal.spanning(sorted(choices.values()))
    order = [value_key(choice) for choice in latest.choices]
    for version in versions[-2::-1]:
        followers: dict[Any, list[Any]] = {key: [] for key in order}
        run = leading = list[Any]()
        for key in map(value_key, version.choices):
            if key in followers:
                run = followers[key]
            else:
                run.append(key)
        order = leading + [each for key in order for each in (key, *followers[key])]
    return Ordinal.spanning([choices[key] for key in order])


def hull_of(name: str, versions: Sequence[Parameter]) -> Parameter:
    """A parameter whose coordinates span every version. The last is today's."""
    if all(version == versions[-1] for version in versions):
        return versions[-1]
    choices = [version for version in versions if isinstance(version, Choice)]
    return _choice_hull(choices) if len(choices) == len(versions) else _range_hull(name, versions)


def pinned(parameter: Parameter, value: Any) -> Parameter:
    if isinstance(parameter, Choice):
        return type(parameter)([value])
    return Int(value, value) if isinstance(parameter, Int) and float(value).is_integer() else Float(value, value)


class Window:
    """Converts between the hull's coordinates, which the model sees, and those of today's parameter."""

    def __init__(self, hull: Parameter, today: Parameter) -> None:
        self.hull, self.today = hull, today
        ends = today.choices if isinstance(today, Choice) else [today.low, today.top]
        self.places = hull.encode(ends)  # of each of today's choices, or of its two ends
        self.whole = hull is today
        self.rounding = 1e-12  # how far a coordinate may be off, through rounding alone
        if isinstance(hull, Range) and hull.size > 1:
            largest = max(abs(hull.low), abs(hull.high))
            blur = max(1, abs(math.log(hull.low)), abs(math.log(hull.high))) / largest if hull.log else 1
            width = math.log(hull.high / hull.low) if hull.log else hull.high - hull.low
            self.rounding += 8 * math.ulp(largest) * blur / width

    @property
    def bounds(self) -> tuple[float, float]:
        if isinstance(self.today, Range) and self.today.circular:
            return 0.0, 1.0
        return float(self.places[0]), float(self.places[-1])

    def inward(self, coordinates: Array) -> Array:
        """Today's coordinates, before rounding to a step. What is not allowed goes to the nearest that is."""
        hull, today = self.hull, self.today
        if self.whole:
            return coordinates
        if today.size == 1:
            return np.zeros_like(coordinates)
        if isinstance(today, Categorical):
            index = np.arange(hull.size) % today.size
            index[self.places.astype(int)] = np.arange(today.size)
            return np.asarray(index[hull.snap(coordinates).astype(int)], float)
        if isinstance(today, Ordinal):
            return np.interp(coordinates, self.places, np.linspace(0, 1, today.size))
        assert isinstance(hull, Range)
        low, high = self.places + np.array([1, -1]) * self.rounding
        inside = today.encode(hull.numbers(coordinates))
        return np.where(coordinates <= low, 0, np.where(coordinates >= high, 1, inside))

    def outward(self, coordinates: Array) -> Array:
        """The hull's coordinates of today's."""
        if self.whole:
            return coordinates
        if isinstance(self.today, Choice):
            return np.interp(coordinates, np.arange(self.today.size) * self.today.spacing, self.places)
        return self.hull.encode(self.today.numbers(coordinates))

    def snap(self, coordinates: Array) -> Array:
        """The nearest coordinates that are allowed today."""
        return self.outward(self.today.snap(self.inward(coordinates)))

    def allows(self, coordinates: Array) -> Array:
        gap = self.snap(coordinates) - coordinates
        if isinstance(self.today, Range) and self.today.circular:
            gap -= np.round(gap)
        return np.abs(gap) <= 2 * self.rounding

    def decode(self, coordinate: float) -> Any:
        return self.today.decode(float(self.inward(np.asarray(coordinate))))
