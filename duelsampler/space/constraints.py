"""Linear constraints, and the region that they leave."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from duelsampler import checks
from duelsampler.space.parameters import Array, Categorical, Float, Ordinal
from duelsampler.space.window import Window


@dataclass(frozen=True)
class Linear:
    """`lower <= sum(weight * value) <= upper`, in the parameters' own units."""

    weights: Mapping[str, float]
    _: KW_ONLY
    lower: float | None = None
    upper: float | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.weights, Mapping):
            raise TypeError(f"Linear takes a dict of parameter names and weights, not {checks.brief(self.weights)}.")
        weights = {name: checks.number(w, f"The weight of {name!r}") for name, w in self.weights.items()}
        object.__setattr__(self, "weights", weights)
        if not any(weights.values()):
            raise ValueError("A Linear constraint needs at least one weight that is not zero.")
        if self.lower is None and self.upper is None:
            raise ValueError(f"{self} needs lower=, upper= or both.")
        for side in ("lower", "upper"):
            if getattr(self, side) is not None:
                object.__setattr__(self, side, checks.number(getattr(self, side), f"Linear's {side}"))
        if self.lower is not None and self.upper is not None and self.lower > self.upper:
            raise ValueError(f"{self} is infeasible: lower is above upper.")

    def holds(self, setting: Mapping[str, Any]) -> bool:
        terms = [weight * setting[name] for name, weight in self.weights.items()]
        total, slack = sum(terms), 1e-9 * sum(map(abs, terms))
        return (self.lower is None or total >= self.lower - slack) and (
            self.upper is None or total <= self.upper + slack
        )


class _Axis:
    """A constrained parameter, measured in shares: 0 to 1 over today's range, and linear in its value."""

    def __init__(self, name: str, window: Window) -> None:
        parameter = window.today
        if isinstance(parameter, Categorical):
            raise ValueError(f"A constraint can't use {name!r}: it is categorical.")
        if isinstance(parameter, Float) and parameter.circular:
            raise ValueError(f"A constraint can't use {name!r}: it is circular.")
        self.window, self.parameter = window, parameter
        self.levels: Array | None = None
        if isinstance(parameter, Ordinal):
            what = f"Each choice of {name!r}, which a constraint uses,"
            self.levels = np.array([checks.number(choice, what) for choice in parameter.choices])
            if np.any(np.diff(self.levels) < 0):
                raise ValueError(f"A constraint uses {name!r}, so its choices must be in rising order.")
        self.low, high = self._values(np.array([0.0, 1.0]))
        self.width = high - self.low

    def _values(self, coordinates: Array) -> Array:
        if isinstance(self.parameter, Ordinal):
            return np.interp(coordinates, np.linspace(0, 1, self.parameter.size), self.parameter.choices)
        return self.parameter.numbers(coordinates)

    def to_share(self, coordinates: Array) -> Array:
        return (self._values(self.window.inward(coordinates)) - self.low) / self.width

    def to_coordinate(self, shares: Array) -> Array:
        values = self.low + shares * self.width
        if self.levels is not None:
            return self.window.outward(np.interp(values, self.levels, np.linspace(0, 1, len(self.levels))))
        return self.window.outward(self.parameter.encode(values))


class Region:
    """The points with `rows @ shares <= limits`. It works on the columns that constraints name."""

    def __init__(self, constraints: Sequence[Linear], windows: Mapping[str, Window], names: Sequence[str]) -> None:
        used = {name for constraint in constraints for name in constraint.weights}
        for name in sorted(used - set(windows), key=str):
            raise checks.unknown_name(name, windows, "A constraint")
        axes = {name: _Axis(name, windows[name]) for name in windows if name in used}
        free = [name for name in names if name in used and windows[name].today.size > 1]
        self.columns = [names.index(name) for name in free]
        self.axes = [axes[name] for name in free]
        self.continuous = np.array([axis.parameter.size == np.inf for axis in self.axes], bool)
        self._infeasible = ValueError(f"The space is infeasible: no setting meets the constraints {list(constraints)}.")
        rows, limits = [], []
        for constraint in constraints:
            row = np.array([constraint.weights.get(name, 0) * axes[name].width for name in free])
            lowest = {name: axes[name].low for name in constraint.weights}
            if not row.any():
                if not constraint.holds(lowest):
                    raise self._infeasible
                continue
            base = sum(constraint.weights[name] * low for name, low in lowest.items())
            for sign, bound in ((1, constraint.upper), (-1, constraint.lower)):
                if bound is not None:
                    rows.append(sign * row / np.linalg.norm(row))
                    limits.append(sign * (bound - base) / np.linalg.norm(row))
        self.rows, self.limits = np.reshape(rows, (len(rows), len(free))), np.array(limits)
        if free:
            self.anchor = self._solve(np.zeros(len(free)), on_steps=True)

    def _solve(self, cost: Array, on_steps: bool) -> Array:
        """The shares of least cost, by a linear programme."""
        from scipy.linalg import block_diag
        from scipy.optimize import Bounds, LinearConstraint, milp

        # Each axis is a sum of variables: a real, a count of steps, or one flag for each ordinal level.
        blocks, uppers, whole = [], [], []
        for axis, continuous in zip(self.axes, self.continuous, strict=True):
            size = axis.parameter.size
            if continuous or not on_steps:
                block, upper = np.ones(1), 1.0
            elif axis.levels is None:
                block, upper = np.array([1 / (size - 1)]), size - 1
            else:
                block, upper = (axis.levels[1:] - axis.low) / axis.width, 1.0
            blocks.append(block)
            uppers += [upper] * len(block)
            whole += [on_steps and not continuous] * len(block)
        to_shares = block_diag(*blocks)
        one_level = (to_shares > 0) * np.array([[on_steps and a.levels is not None] for a in self.axes])
        # The solver's tolerance is absolute, so scale up to make it negligible.
        conditions = [
            LinearConstraint(1e6 * self.rows @ to_shares, ub=1e6 * self.limits),
            LinearConstraint(one_level, ub=1),
        ]
        result = milp(cost @ to_shares, constraints=conditions, integrality=whole, bounds=Bounds(0, uppers))
        if result.x is None:
            raise self._infeasible
        return np.clip(to_shares @ np.where(whole, np.round(result.x), result.x), 0, 1)

    def _shares(self, points: Array) -> Array:
        return np.column_stack([a.to_share(points[:, c]) for a, c in zip(self.axes, self.columns, strict=True)])

    def _coordinates(self, shares: Array) -> Array:
        return np.column_stack([axis.to_coordinate(shares[:, i]) for i, axis in enumerate(self.axes)])

    def _round(self, shares: Array) -> Array:
        coordinates = self._coordinates(shares).T
        return np.column_stack([a.to_share(a.window.snap(c)) for a, c in zip(self.axes, coordinates, strict=True)])

    def _inside(self, shares: Array) -> Array:
        return np.all(shares @ self.rows.T <= self.limits + 1e-13, axis=1)

    def holds(self, points: Array) -> Array:
        """A constraint on a parameter that is inactive, which is NaN, does not apply."""
        applies = ~(np.isnan(points[:, self.columns]) @ (self.rows != 0).T)
        excess = self._shares(np.nan_to_num(points)) @ self.rows.T - self.limits
        return np.all((excess <= 1e-9) | ~applies, axis=1)

    @cached_property
    def _interior(self) -> Array:
        """Shares spread evenly over the region, steps ignored, by hit-and-run.

        Each direction joins two of the points, so that thin and flat regions mix as fast as round ones.
        """
        rng, count, dims = np.random.default_rng(0), 1024, len(self.axes)
        costs = np.vstack([np.eye(dims), -np.eye(dims), self.rows, -self.rows, rng.normal(size=(8, dims))])
        corners = np.unique([self._solve(cost, on_steps=False) for cost in costs], axis=0)
        shares = rng.dirichlet(np.full(len(corners), 0.5), count) @ corners
        rows = np.vstack([self.rows, np.eye(dims), -np.eye(dims)])
        limits = np.concatenate([self.limits, np.ones(dims), np.zeros(dims)])
        for _ in range(20 + 4 * dims):
            direction = shares[rng.permutation(count)] - shares[rng.permutation(count)]
            speed, room = direction @ rows.T, np.maximum(limits - shares @ rows.T, 0)
            reach = room / np.maximum(np.abs(speed), 1e-300)
            ahead = np.where(speed > 1e-12, reach, 10).min(axis=1)
            behind = np.where(speed < -1e-12, reach, 10).min(axis=1)
            shares = shares + rng.uniform(-behind, ahead)[:, None] * direction
        return np.clip(shares, 0, 1)

    def sample(self, rng: np.random.Generator, count: int) -> Array:
        """Coordinates of the constrained columns, steps ignored."""
        return self._coordinates(self._interior[rng.integers(len(self._interior), size=count)])

    def _project(self, shares: Array, freedom: Array) -> Array:
        """The nearest shares inside, where a move costs 1 / freedom: Hildreth's dual ascent."""
        # Aim just inside, so that the user's own sum can't round to a violation.
        flat = np.ptp(self._interior @ self.rows.T, axis=0) < 1e-8
        limits = self.limits - np.where(flat, 0, 1e-10)
        multipliers = np.zeros((len(shares), len(limits)))
        unclipped = shares.copy()
        for _ in range(40):
            before = unclipped
            for index, (row, limit) in enumerate(zip(self.rows, limits, strict=True)):
                excess = np.clip(unclipped, 0, 1) @ row - limit
                push = -np.sign(excess)[:, None] * row
                movable = np.where(push > 0, unclipped < 1, unclipped > 0)
                change = excess / np.maximum((freedom * movable) @ row**2, 1e-6)
                change = np.maximum(change, -multipliers[:, index])
                multipliers[:, index] += change
                unclipped = unclipped - change[:, None] * freedom * row
            if np.abs(unclipped - before).max() < 1e-14:
                break
        return np.clip(unclipped, 0, 1)

    def _pull_in(self, shares: Array) -> Array:
        """Moves what is still outside straight towards the centre, until it is inside."""
        centre = self._interior.mean(axis=0)
        room = self.limits - self.rows @ centre
        reach = (shares - centre) @ self.rows.T
        fraction = np.where((reach > room) & (room > 1e-8), (room - 1e-10) / np.maximum(reach, 1e-300), 1)
        return centre + fraction.min(axis=1, keepdims=True) * (shares - centre)

    def repair(self, points: Array, stiffness: Array) -> Array:
        """The points moved into the region and onto steps. Stiff columns move least."""
        low, high = np.transpose([axis.window.bounds for axis in self.axes])
        coordinates, reach = np.clip(points[:, self.columns], low, high), 0.01 * (high - low)
        lower, upper = points.copy(), points.copy()
        lower[:, self.columns] = np.maximum(coordinates - reach, low)
        upper[:, self.columns] = np.minimum(coordinates + reach, high)
        stretch = np.abs(self._shares(upper) - self._shares(lower)) / (upper - lower)[:, self.columns]
        freedom = (stretch + 1e-6) ** 2 / (stiffness[:, self.columns] + 1e-12)
        freedom = np.maximum(freedom / freedom.max(axis=1, keepdims=True), 1e-3)
        relaxed = self._pull_in(self._project(self._shares(points), freedom))
        shares = self._round(relaxed)
        # Rounding may leave the region. Round one column at a time, and let the others make up for it.
        for column in np.flatnonzero(~self.continuous):
            if (outside := ~self._inside(shares)).any():
                relaxed[:, column] = self._round(relaxed)[:, column]
                freedom[:, column] = 0
                relaxed[outside] = self._project(relaxed[outside], freedom[outside])
                shares[outside] = self._round(relaxed[outside])
        # What is left backs off towards the centre, and at last to a point known to be inside.
        for fraction in (0.01, 0.03, 0.1, 0.2, 0.4, 0.7):
            if (outside := ~self._inside(shares)).any():
                centre = self._interior.mean(axis=0)
                shares[outside] = self._round(relaxed[outside] * (1 - fraction) + centre * fraction)
        shares[~self._inside(shares)] = self.anchor
        repaired = points.copy()
        repaired[:, self.columns] = self._coordinates(shares)
        return repaired
