"""A search space: settings to points and back, and which points are allowed.

A *point* has one column for each parameter with more than one value, ordered ones first.
NaN marks a parameter that is inactive in that setting. Coordinates span all that was ever allowed,
so that old answers still teach after the space has narrowed.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from duelsampler import checks
from duelsampler.caching import altered
from duelsampler.space.constraints import Linear, Region
from duelsampler.space.parameters import Array, Categorical, Parameter, Range, value_key
from duelsampler.space.window import Window, hull_of, pinned

Setting = dict[str, Any]
_FEW_SETTINGS, _FEW_CANDIDATES = 512, 2048  # So few that trying each is as quick as a search.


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
    """`parameters` and `columns` go with the coordinates. `allowed` has the parameters as they are today.

    `past` holds earlier versions of some or all of the parameters, oldest first. `pins` holds some at one value.
    """

    def __init__(
        self,
        parameters: Mapping[str, Parameter],
        constraints: Sequence[Linear] = (),
        candidates: Sequence[Mapping[str, Any]] | None = None,
        *,
        past: Sequence[Mapping[str, Parameter]] = (),
        pins: Mapping[str, Any] | None = None,
    ) -> None:
        if not isinstance(parameters, Mapping):
            raise TypeError(f"The space must be a dict of names and parameters, not {checks.brief(parameters)}.")
        checks.at_most(len(parameters), checks.MAX_PARAMETERS, "parameters")
        for name, parameter in parameters.items():
            if not isinstance(name, str):
                raise TypeError(f"A parameter's name must be a string, not {checks.brief(name)}.")
            if not isinstance(parameter, Parameter):
                raise TypeError(
                    f"Parameter {name!r} must be a Float, Int, Ordinal or Categorical, not {checks.brief(parameter)}."
                )
        self.allowed = dict(parameters)
        self.versions = {name: [old[name] for old in past if name in old] + [parameters[name]] for name in parameters}
        for name, value in (pins or {}).items():
            self.allowed[name] = pinned(parameters[name], value)
            self.versions[name].insert(-1, self.allowed[name])
        self.parameters = {name: hull_of(name, versions) for name, versions in self.versions.items()}
        free = {name: parameter for name, parameter in self.parameters.items() if parameter.size > 1}
        self.ordered = [name for name in free if not isinstance(free[name], Categorical)]
        self.categorical = [name for name in free if isinstance(free[name], Categorical)]
        self.names = self.ordered + self.categorical
        self.columns = [free[name] for name in self.names]
        self.choice_counts = tuple(int(free[name].size) for name in self.categorical)
        for name in self.categorical:
            if (count := parameters[name].size) > checks.MAX_MIXED_CHOICES and len(free) > 1:
                raise ValueError(
                    f"Parameter {name!r} has {count:,} choices. Beside other parameters, the limit is "
                    f"{checks.MAX_MIXED_CHOICES}."
                )
        self._windows = {name: Window(hull, self.allowed[name]) for name, hull in self.parameters.items()}
        self._column_windows = [self._windows[name] for name in self.names]
        # A back end with conditional parameters sets this: points -> which of their columns are active.
        self.activity: Callable[[Array], Array] | None = None

        self.constraints = checks.sequence(constraints, "constraints", checks.MAX_CONSTRAINTS)
        for constraint in self.constraints:
            if not isinstance(constraint, Linear):
                raise TypeError(f"Each constraint must be a Linear, not {checks.brief(constraint)}.")
        region = Region(self.constraints, self._windows, self.names)
        self.region = region if len(region.rows) else None

        self.listed: list[Setting] | None = None  # every candidate given, whether or not it is allowed today
        self.candidates: list[Setting] | None = None
        if candidates is not None:
            given = checks.sequence(candidates, "candidates", checks.MAX_CANDIDATES)
            self.listed = [self.clean(setting, f"Candidate {i}") for i, setting in enumerate(given)]
            self.candidates = self._allowed_candidates(self.listed)

    def _allowed_candidates(self, listed: list[Setting]) -> list[Setting]:
        inside = itertools.compress(listed, self._in_ranges(self.encode(listed)))
        allowed = {setting_key(s): s for s in inside if all(c.holds(s) for c in self.constraints)}
        if len(allowed) < 2:
            meeting = " that the space allows" if len(allowed) < len(set(map(setting_key, listed))) else ""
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
        return math.prod(float(parameter.size) for parameter in self.allowed.values())

    @property
    def is_list(self) -> bool:
        """Whether it is one list of unrelated choices."""
        return not self.ordered and len(self.categorical) == 1

    @cached_property
    def every(self) -> Array | None:
        """All the allowed points, if they are few or can't be searched."""
        if self.candidates is not None:
            return self.candidate_points if self.is_list or self.size <= _FEW_CANDIDATES else None
        if self.is_list:
            return np.flatnonzero(self.open_choices[0])[:, None].astype(float)
        if self.size > _FEW_SETTINGS:
            return None
        points = self.sample(np.random.default_rng(0), 16 * int(self.size))
        return points[distinct(points)]

    def only(self, settings: Sequence[Setting]) -> Space:
        """With these as its candidates."""
        return altered(self, candidates=list({setting_key(setting): setting for setting in settings}.values()))

    def vouches_for(self, setting: Setting, tried: Collection[Setting]) -> bool:
        """Whether a setting that it allows can surely be made. A space that was learned from trials may not know."""
        return True

    def check_room(self, options: int) -> None:
        if self.size < options:
            raise ValueError(f"The space has only {self.size:.0f} settings, too few for a duel of {options} options.")

    @property
    def circular(self) -> Array:
        """For each ordered column, whether its coordinates 0 and 1 are one point."""
        return np.array([isinstance(c, Range) and c.circular for c in self.columns[: len(self.ordered)]], bool)

    @property
    def bounds(self) -> Array:
        """(2, ordered columns): the lowest and highest coordinate that may be shown."""
        return np.reshape([self._windows[name].bounds for name in self.ordered], (-1, 2)).T

    @property
    def open_choices(self) -> list[Array]:
        """For each categorical column, which of its choices may be shown."""
        return [np.isin(np.arange(self.parameters[name].size), self._windows[name].places) for name in self.categorical]

    def _clean_value(self, name: str, value: Any, what: str) -> Any:
        """As today's parameter reads it, unless it is exactly a value of an earlier one."""
        readings, errors = [], []
        for version in reversed(self.versions[name]):
            try:
                readings.append(version.clean(value, f"{what}: parameter {name!r}"))
            except (ValueError, TypeError) as error:
                errors.append(error)
        if not readings:
            raise errors[0]
        return next((reading for reading in readings if value_key(reading) == value_key(value)), readings[0])

    def clean(self, setting: Any, what: str) -> Setting:
        """A user's setting as plain Python values, or an error that names what is wrong. It may be an old one."""
        if not isinstance(setting, Mapping):
            raise TypeError(f"{what} must be a dict of parameter values, not {checks.brief(setting)}.")
        for name in setting:
            if name not in self.parameters:
                raise checks.unknown_name(name, self.parameters, what)
        cleaned = {name: self._clean_value(name, setting[name], what) for name in self.parameters if name in setting}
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
        for name in cleaned:
            if name in self.allowed and len(self.versions[name]) > 1:
                cleaned[name] = self.allowed[name].clean(cleaned[name], f"{what}: parameter {name!r}")
        for constraint in self.constraints:
            if constraint.weights.keys() <= cleaned.keys() and not constraint.holds(cleaned):
                raise ValueError(f"{what} breaks the constraint {constraint}.")
        if self.candidates is not None and point_keys(self.encode([cleaned]))[0] not in self._candidate_at:
            raise ValueError(f"{what} is not one of the candidates.")
        return cleaned

    def encode(self, settings: Sequence[Mapping[str, Any]]) -> Array:
        points = np.full((len(settings), len(self.names)), np.nan)
        for column, (name, parameter) in enumerate(zip(self.names, self.columns, strict=True)):
            try:
                points[:, column] = parameter.encode([setting[name] for setting in settings])
            except KeyError:
                rows = [row for row, setting in enumerate(settings) if name in setting]
                points[rows, column] = parameter.encode([settings[row][name] for row in rows])
        return points

    def decode(self, point: Array) -> Setting:
        if self.candidates is not None:
            return dict(self._candidate_at[point_keys(point[None])[0]])
        coordinates = dict.fromkeys(self.parameters, 0.0) | dict(zip(self.names, point.tolist(), strict=True))
        return {name: self.value(name, at) for name, at in coordinates.items() if not math.isnan(at)}

    def value(self, name: str, coordinate: float) -> Any:
        """The value nearest to a coordinate, among those that the parameter allows today."""
        return self._windows[name].decode(coordinate)

    def sample(self, rng: np.random.Generator, count: int) -> Array:
        """Allowed points, spread about evenly."""
        if self.candidates is not None:
            return self.candidate_points[rng.permutation(len(self.candidates))[:count]]
        points = rng.random((count, len(self.names)))
        for column, window in enumerate(self._column_windows):
            shares, parameter = points[:, column], window.today
            if isinstance(parameter, Categorical):
                shares = np.floor(shares * parameter.size)
            elif parameter.size > 1 and not (isinstance(parameter, Range) and parameter.circular):
                # Reach half a step past each end, so that the ends come up as often as other steps.
                shares = shares + (shares - 0.5) / (parameter.size - 1)
            points[:, column] = window.outward(parameter.snap(shares))
        if self.region is not None:
            points[:, self.region.columns] = self.region.sample(rng, count)
        return self.settle(points)

    def settle(self, points: Array, stiffness: Array | None = None) -> Array:
        """The allowed point nearest to each point. `stiffness` weighs the columns, point by point."""
        points = np.nan_to_num(np.asarray(points, float), nan=0.5)
        points = self._settle(points, np.ones_like(points) if stiffness is None else stiffness)
        return points if self.activity is None else np.where(self.activity(points), points, np.nan)

    def _settle(self, points: Array, stiffness: Array) -> Array:
        if self.candidates is not None and self.is_list:
            return np.where(self.allows(points)[:, None], points, self.candidate_points[0])
        if self.candidates is not None:
            return self.candidate_points[self._nearest_candidates(points, stiffness)]
        if self.region is not None:
            points = self.region.repair(points, stiffness)
        for column, window in enumerate(self._column_windows):
            points[:, column] = window.snap(points[:, column])
        return points

    def _in_ranges(self, points: Array) -> Array:
        inside = np.ones(len(points), bool)
        for coordinates, window in zip(points.T, self._column_windows, strict=True):
            inside &= np.isnan(coordinates) | window.allows(np.nan_to_num(coordinates))
        return inside

    def allows(self, points: Array) -> Array:
        """Whether each point may be shown today, which an old setting's may not."""
        if self.candidates is not None:
            return among(points, self.candidate_points)
        inside = self._in_ranges(points)
        return inside if self.region is None else inside & self.region.holds(points)

    def permits(self, settings: Sequence[Mapping[str, Any]]) -> bool:
        return bool(self.allows(self.encode(settings)).all())

    def embed(self, points: Array) -> Array:
        """Points with categories one-hot, for measuring distances. Another choice lies 0.7 away."""
        split = len(self.ordered)
        flags = [points[:, [split + i]] == np.arange(n) for i, n in enumerate(self.choice_counts)]
        return np.hstack([np.nan_to_num(points[:, :split], nan=0.5), *(0.5 * flag for flag in flags)])

    def _nearest_candidates(self, points: Array, stiffness: Array) -> Array:
        def bent(points: Array) -> Array:
            """Each circular column laid round a circle of length 1, in its own place and one more."""
            flat, angles = self.embed(points), 2 * np.pi * points[:, circular]
            flat[:, circular] = np.cos(angles) / (2 * np.pi)
            return np.nan_to_num(np.hstack([flat, np.sin(angles) / (2 * np.pi)]))

        circular, repeats = np.flatnonzero(self.circular), [1] * len(self.ordered) + list(self.choice_counts)
        weights = np.hstack([np.repeat(stiffness, repeats, axis=1), stiffness[:, circular]])
        pool = bent(self.candidate_points)
        return (np.hstack([weights, -2 * weights * bent(points)]) @ np.hstack([pool**2, pool]).T).argmin(1)
