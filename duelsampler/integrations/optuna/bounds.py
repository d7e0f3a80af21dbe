"""A parameter's range today, read from the ranges that trials gave it.

A range that differs between trials was either edited, and then the latest holds, or it is computed from other
parameters. Optuna never says which.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from optuna.distributions import CategoricalDistribution

from duelsampler.integrations.optuna.distributions import covering, stretched, with_bounds
from duelsampler.space.parameters import Array, value_key
from duelsampler.space.space import Setting

_RECENT = 10  # trials, in which a bound that is computed will have moved back and forth
_STEADY = 3  # trials in a row with one range, after which it is taken to be fixed
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Formula:
    """A bound that is linear in other parameters, as in `suggest_float("y", 0, 1 - x)`."""

    weights: dict[str, float]
    constant: float

    def at(self, setting: Mapping[str, Any]) -> float:
        return self.constant + sum(weight * setting.get(name, math.nan) for name, weight in self.weights.items())


@dataclass(frozen=True)
class Span:
    today: Any  # The distribution. If it depends on other parameters, the widest that it can be.
    ever: Any  # One that holds every value that was ever allowed.
    formulas: dict[str, Formula] = field(default_factory=dict)  # for "low", "high" or both
    parent: str | None = None  # A parameter with few values, each of which has a range of its own.
    cases: dict[Any, Any] = field(default_factory=dict)  # the key of the parent's value -> the distribution
    guessed: bool = False  # The trials bear out no rule, so an untried setting may be outside the range.

    def at(self, setting: Mapping[str, Any]) -> Any:
        """The distribution that the code will give in this setting, or None if that is not known."""
        if self.guessed:
            return None
        base = self.today if self.parent is None else self.cases.get(value_key(setting.get(self.parent)))
        if base is None or not self.formulas:
            return base
        ends = {"low": base.low, "high": base.high} | {side: f.at(setting) for side, f in self.formulas.items()}
        return None if math.isnan(ends["low"] + ends["high"]) else with_bounds(base, **ends)


def _tidy(value: float, scale: float) -> float:
    """Without the noise of a fit, so that 0.9999999999998 is the 1 that the user wrote."""
    short = round(value, 6 - math.ceil(math.log10(scale))) if scale else 0.0
    return float(short if abs(short - value) <= _ROUNDING * scale else value)


def _unit_slope(bounds: Array, values: Array) -> float | None:
    """Two trials are enough for a bound that is a parameter's very value, or has always moved in step with it."""
    moved = np.flatnonzero(bounds != bounds[-1])[-1]
    if (bounds == values)[moved:].all():
        return 1.0
    return next((s for s in (1.0, -1.0) if np.ptp(bounds - s * values) <= _ROUNDING * np.abs(bounds).max()), None)


def _slopes(bounds: Array, values: Array) -> Array | None:
    """The weights that give the latest bounds exactly, from enough trials to rule out chance."""
    parents = values.shape[1]
    if parents == 1 and (slope := _unit_slope(bounds, values[:, 0])):
        return np.array([slope])
    count = parents + 1
    while count < len(bounds):
        count += 1 + count // 8
        ends, rows = bounds[-count:], values[-count:]
        if np.isnan(rows).any():
            return None
        spread = np.where(np.ptp(rows, axis=0) > 0, np.ptp(rows, axis=0), 1)
        moves = (rows - rows[-1]) / spread
        weights, _, rank, _ = np.linalg.lstsq(moves, ends - ends[-1], rcond=_ROUNDING)
        if np.abs(moves @ weights - (ends - ends[-1])).max() > _ROUNDING * np.abs(ends).max():
            return None
        if rank == parents and not np.ptp(ends):
            return None
        if rank == parents and len(set(ends)) > 2 and len(np.unique(rows, axis=0)) > parents + 1:
            return np.where(np.abs(weights) > 1e-6 * np.ptp(ends), weights / spread, 0)
    return None


def _formula(bounds: Array, settings: Sequence[Setting], groups: Sequence[Sequence[str]]) -> Formula | None:
    names = dict.fromkeys(name for group in groups for name in group)
    columns = {name: np.array([setting.get(name, np.nan) for setting in settings], float) for name in names}
    for group in groups:
        varying = [name for name in group if (columns[name] != columns[name][-1]).any()]
        slopes = _slopes(bounds, np.column_stack([columns[name] for name in varying])) if varying else None
        if slopes is not None and slopes.any():
            weights = {name: _tidy(slope, abs(slope)) for name, slope in zip(varying, slopes, strict=True) if slope}
            total = Formula(weights, 0).at(settings[-1])
            return Formula(weights, _tidy(bounds[-1] - total, max(abs(bounds[-1]), abs(total))))
    return None


def _edits(ranges: Sequence[Any], groups: Sequence[Any]) -> int:
    """How often the code must have been edited, if each group has a range of its own."""
    latest, count = dict[Any, Any](), 0
    for group, own in zip(groups, ranges, strict=True):
        count += latest.setdefault(group, own) != own
        latest[group] = own
    return count


def _is_restless(bounds: Array) -> bool:
    """An edit follows some trials with one range, and a schedule moves one way. A computed bound does neither."""
    steps = np.diff(bounds[-_RECENT:])
    moves = steps[steps != 0]
    turns = np.count_nonzero(np.diff(np.sign(moves)))
    busy = 2 * len(moves) > len(steps) and (turns > 0 or len(bounds) < _RECENT // 2)
    return bool(np.ptp(bounds[-_STEADY:]) > 0 and (turns > 1 or busy))


def _follows(bounds: Array, settings: Sequence[Setting], other: str) -> bool:
    """It moved when another parameter did, and rested when that did, as it will once the search settles at a bound."""
    moved = np.diff(bounds[-_RECENT:]) != 0
    values = np.array([setting.get(other, np.nan) for setting in settings[-_RECENT:]], float)
    return bool(1 < moved.sum() < len(moved) and np.array_equal(moved, np.diff(values) != 0))


def span_of(
    name: str, uses: Sequence[Any], settings: Sequence[Setting], numeric: Sequence[str], discrete: Sequence[str]
) -> Span:
    """`uses` has the distribution in each trial that suggested it, oldest first, and `settings` those trials.

    `numeric` and `discrete` are the parameters that a range might depend on, in the code's order.
    """
    latest, ever = uses[-1], covering(uses)
    if ever is latest or isinstance(latest, CategoricalDistribution):
        return Span(latest, ever)
    others = [other for other in numeric if other != name and other in settings[-1]]
    earlier = [other for other in numeric[: numeric.index(name)] if other in others]
    groups = [*([other] for other in others), *(group for group in (earlier, others) if len(group) > 1)]
    sides = {side: np.array([getattr(use, side) for use in uses], float) for side in ("low", "high")}
    found = {side: _formula(bounds, settings, groups) for side, bounds in sides.items() if np.ptp(bounds)}
    formulas = {side: formula for side, formula in found.items() if formula}
    unexplained = [bounds for side, bounds in sides.items() if side not in formulas]
    ranges = list(zip(*unexplained, [use.step for use in uses], strict=True))
    changes = _edits(ranges, [None] * len(uses))

    keys = {parent: [value_key(s.get(parent)) for s in settings] for parent in discrete if parent != name and changes}
    edits = {parent: _edits(ranges, values) for parent, values in keys.items()}
    parent = min(edits, key=edits.__getitem__, default=None)
    by_parent = parent is not None and edits[parent] < changes
    if parent is not None and by_parent and changes >= len(set(ranges)):  # A range has come back.
        cases = dict(zip(keys[parent], uses, strict=True))
        return Span(stretched([*cases.values(), latest]), ever, formulas, parent, cases)
    follows = any(_follows(bounds, settings, other) for bounds in unexplained for other in others)
    if follows or ((others or edits) and any(map(_is_restless, unexplained))):
        return Span(stretched(uses[-_RECENT:]), ever, formulas, guessed=True)
    # Steps count from the lower bound, so they move with it.
    steps = (sides["low"][-_RECENT:] - latest.low) / (latest.step or math.inf)
    shifting = "low" in formulas and not np.allclose(steps, np.round(steps))
    return Span(latest, ever, formulas, guessed=by_parent or shifting)


def _reach(span: Span, spans: Mapping[str, Span]) -> Span:
    """With a range as wide as its formulas can make it."""
    today = span.today
    ends = {"low": today.low, "high": today.high}
    for side, formula in span.formulas.items():
        outward = 1 if side == "high" else -1
        corner = {n: spans[n].today.high if w * outward > 0 else spans[n].today.low for n, w in formula.weights.items()}
        end = formula.at(corner)
        if today.step is not None:
            end = today.low + outward * math.floor(outward * (end - today.low) / today.step + 1e-6) * today.step
        ends[side] = span.ever.low if today.log and end <= 0 else _tidy(end, max(abs(end), today.high - today.low))
    return replace(span, today=with_bounds(today, **ends)) if ends["low"] <= ends["high"] else span


def at_full_reach(spans: dict[str, Span]) -> dict[str, Span]:
    dependent = [name for name, span in spans.items() if span.formulas]
    for _ in dependent:  # A chain of bounds settles by at least one link each time.
        before, spans = spans, spans | {name: _reach(spans[name], spans) for name in dependent}
        if spans == before:
            break
    return spans | {
        name: replace(spans[name], ever=covering([spans[name].ever, spans[name].today])) for name in dependent
    }
