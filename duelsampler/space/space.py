"""A search space: settings to points and back, and which points are allowed.

A *point* has one column for each parameter with more than one value, ordered ones first.
NaN marks a parameter that is inactive in that setting.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from duelsampler import checks
from duelsampler.space.constraints import Linear, Region
from duelsampler.space.parameters import Array, Categorical, Parameter, value_key

Setting = dict[str, Any]


def setting_key(setting: Mapping[str, Any]) -> frozenset[Any]:
    return frozenset((name, value_key(value)) for name, value in setting.items())


def point_keys(points: Array) -> list[bytes]:
    """Equal for equal points, whatever rounding did to their last bits."""
    return [row.tobytes() for row in np.round(np.nan_to_num(points, nan=-9), 12) + 0.0]


def distinct(points: Array) -> Array:
    """The index of each point's first appearance."""
    first: dict[bytes, int] = {}
    for index, key in enumerate(point_keys(points)):
        first.setdefault(key, index)
    return np.array(list(first.values()), int)


def among(points: Array, others: Array) -> Array:
    keys = set(point_keys(others))
    return np.array([key in keys for key in point_keys(points)], bool)


class Space:
    def __init__(
        self,
        parameters: Mapping[str, Parameter],
        constraints: Sequence[Linear] = (),
        candidates: Sequence[Mapping[str, Any]] | None = None,
    ) -> None:
        if not isinstance(parameters, Mapping):
            raise TypeError(f"The space must be a dict of names and parameters, not {parameters!r}.")
        checks.at_most(len(parameters), checks.MAX_PARAMETERS, "parameters")
        for name, parameter in parameters.items():
            if not isinstance(name, str):
                raise TypeError(f"A parameter's name must be a string, not {name!r}.")
            if not isinstance(parameter, Parameter):
                raise TypeError(f"Parameter {name!r} must be a Float, Int, Ordinal or Categorical, not {parameter!r}.")
        self.parameters = dict(parameters)
        free = {name: parameter for name, parameter in parameters.items() if parameter.size > 1}
        self.ordered = [name for name in free if not isinstance(free[name], Categorical)]
        self.categorical = [name for name in free if isinstance(free[name], Categorical)]
        self.names = self.ordered + self.categorical
        self.columns = [free[name] for name in self.names]
        self.choice_counts = tuple(int(free[name].size) for name in self.categorical)
        # A back end with conditional parameters sets this: points -> which of their columns are active.
        self.activity: Callable[[Array], Array] | None = None

        self.constraints = checks.sequence(constraints, "constraints")
        checks.at_most(len(self.constraints), checks.MAX_CONSTRAINTS, "constraints")
        for constraint in self.constraints:
            if not isinstance(constraint, Linear):
                raise TypeError(f"Each constraint must be a Linear, not {constraint!r}.")
        region = Region(self.constraints, self.parameters, self.names)
        self.region = region if len(region.rows) else None

        self.candidates: list[Setting] | None = None
        if candidates is not None:
            self.candidates = self._clean_candidates(checks.sequence(candidates, "candidates"))

    def _clean_candidates(self, candidates: list[Any]) -> list[Setting]:
        checks.at_most(len(candidates), checks.MAX_CANDIDATES, "candidates")
        cleaned = (self.clean(setting, f"Candidate {i}") for i, setting in enumerate(candidates))
        allowed = {setting_key(s): s for s in cleaned if all(c.holds(s) for c in self.constraints)}
        if len(allowed) < 2:
            meeting = " that meet the constraints" if self.constraints else ""
            raise ValueError(f"candidates needs at least two different settings{meeting}, not {len(allowed)}.")
        return list(allowed.values())

    @cached_property
    def candidate_points(self) -> Array:
        return self.encode(self.candidates or [])

    @cached_property
    def _candidate_at(self) -> dict[bytes, Setting]:
        return dict(zip(point_keys(self.candidate_points), self.candidates or [], strict=True))

    @property
    def size(self) -> float:
        """How many settings there are, at most."""
        if self.candidates is not None:
            return len(self.candidates)
        return math.prod(float(column.size) for column in self.columns)

    def check_room(self, options: int) -> None:
        if self.size < options:
            raise ValueError(f"The space has only {self.size:.0f} settings, too few for a duel of {options} options.")

    @property
    def circular(self) -> Array:
        """For each ordered column, whether its coordinates 0 and 1 are one point."""
        return np.array([getattr(column, "circular", False) for column in self.columns[: len(self.ordered)]], bool)

    @property
    def bounds(self) -> Array:
        """(2, ordered columns): the lowest and highest coordinate that may be shown."""
        return np.repeat([[0.0], [1.0]], len(self.ordered), axis=1)

    @property
    def open_choices(self) -> list[Array]:
        """For each categorical column, which of its choices may be shown."""
        return [np.ones(count, bool) for count in self.choice_counts]

    def clean(self, setting: Any, what: str) -> Setting:
        """A user's setting as plain Python values, or an error that names what is wrong with it."""
        if not isinstance(setting, Mapping):
            raise TypeError(f"{what} must be a dict of parameter values, not {setting!r}.")
        for name in setting:
            if name not in self.parameters:
                raise checks.unknown_name(name, self.parameters, what)
        cleaned = {
            name: parameter.clean(setting[name], f"{what}: parameter {name!r}")
            for name, parameter in self.parameters.items()
            if name in setting
        }
        missing = [name for name in self.parameters if name not in cleaned]
        if missing and self.activity is not None:
            active = self.activity(np.nan_to_num(self.encode([cleaned]), nan=0))[0]
            missing = [name for name in missing if name in self.names and active[self.names.index(name)]]
        if missing:
            raise ValueError(f"{what} is missing parameter {missing[0]!r}.")
        return cleaned

    def clean_option(self, setting: Any, what: str) -> Setting:
        """As `clean`, for a setting that may be shown to a judge."""
        cleaned = self.clean(setting, what)
        for constraint in self.constraints:
            if not constraint.holds(cleaned):
                raise ValueError(f"{what} breaks the constraint {constraint}.")
        if self.candidates is not None and point_keys(self.encode([cleaned]))[0] not in self._candidate_at:
            raise ValueError(f"{what} is not one of the candidates.")
        return cleaned

    def encode(self, settings: Sequence[Mapping[str, Any]]) -> Array:
        points = np.full((len(settings), len(self.names)), np.nan)
        for column, (name, parameter) in enumerate(zip(self.names, self.columns, strict=True)):
            rows = [row for row, setting in enumerate(settings) if name in setting]
            points[rows, column] = parameter.encode([settings[row][name] for row in rows])
        return points

    def decode(self, point: Array) -> Setting:
        if self.candidates is not None:
            return dict(self._candidate_at[point_keys(point[None])[0]])
        coordinates = dict(zip(self.names, point.tolist(), strict=True))
        return {
            name: parameter.decode(coordinates.get(name, 0.0))
            for name, parameter in self.parameters.items()
            if not math.isnan(coordinates.get(name, 0.0))
        }

    def sample(self, rng: np.random.Generator, count: int) -> Array:
        """Allowed points, spread about evenly."""
        if self.candidates is not None:
            return self.candidate_points[rng.permutation(len(self.candidates))[:count]]
        points = rng.random((count, len(self.names)))
        for column, parameter in enumerate(self.columns):
            if isinstance(parameter, Categorical):
                points[:, column] = np.floor(points[:, column] * parameter.size)
            else:  # Reach half a step past each end, so that the ends come up as often as other steps.
                points[:, column] += (points[:, column] - 0.5) / (parameter.size - 1)
        if self.region is not None:
            points[:, self.region.columns] = self.region.sample(rng, count)
        return self.settle(points)

    def settle(self, points: Array, stiffness: Array | None = None) -> Array:
        """The allowed point nearest to each point. `stiffness` weighs the columns, point by point."""
        points = self._settle(np.nan_to_num(points, nan=0.5), np.ones_like(points) if stiffness is None else stiffness)
        return points if self.activity is None else np.where(self.activity(points), points, np.nan)

    def _settle(self, points: Array, stiffness: Array) -> Array:
        if self.candidates is not None:
            return self.candidate_points[self._nearest_candidates(points, stiffness)]
        if self.region is not None:
            points = self.region.repair(points, stiffness)
        for column, parameter in enumerate(self.columns):
            points[:, column] = parameter.snap(points[:, column])
        return points

    def allows(self, points: Array) -> Array:
        """Whether each point is within today's bounds and constraints, which an old trial may not be."""
        ordered = points[:, : len(self.ordered)]
        inside = np.asarray(~((ordered < -1e-9) | (ordered > 1 + 1e-9)).any(axis=1))
        return inside if self.region is None else inside & self.region.holds(np.nan_to_num(points))

    def embed(self, points: Array) -> Array:
        """Points with categories one-hot, for measuring distances. Another choice lies 0.7 away."""
        split = len(self.ordered)
        flags = [points[:, [split + i]] == np.arange(n) for i, n in enumerate(self.choice_counts)]
        return np.hstack([np.nan_to_num(points[:, :split], nan=0.5), *(0.5 * flag for flag in flags)])

    def _nearest_candidates(self, points: Array, stiffness: Array) -> Array:
        repeats = [1] * len(self.ordered) + list(self.choice_counts)
        weights = np.repeat(stiffness, repeats, axis=1)
        pool = self.embed(self.candidate_points)
        return (np.hstack([weights, -2 * weights * self.embed(points)]) @ np.hstack([pool**2, pool]).T).argmin(1)
