"""A study's search space: what the user's code and sampler say now, as far as the trials show it."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from optuna.distributions import BaseDistribution, CategoricalDistribution
from optuna.trial import FrozenTrial

from duelsampler.integrations.optuna.bounds import Span, at_full_reach, span_of
from duelsampler.integrations.optuna.conditions import FEW_VALUES, Conditions, conditions_of
from duelsampler.integrations.optuna.distributions import covering, to_parameter, to_parameters
from duelsampler.integrations.optuna.options import Options
from duelsampler.space.constraints import Linear
from duelsampler.space.parameters import Array, value_key
from duelsampler.space.space import Setting, Space
from duelsampler.space.window import Window


@dataclass(frozen=True)
class Suggestions:
    """What is known of the code that suggests."""

    spans: dict[str, Span]
    pins: dict[str, Any]
    conditions: Conditions


def _spans(trials: Sequence[FrozenTrial], telling: set[int], order: Sequence[str], options: Options) -> dict[str, Span]:
    users: dict[str, list[FrozenTrial]] = {name: [] for name in [*options.declared, *order]}
    for trial in trials:
        for name in list(trial.distributions):
            users.setdefault(name, []).append(trial)
    used = {name: [trial.distributions[name] for trial in own] for name, own in users.items()}
    ever = {name: covering(used[name]) for name in users if used[name]}
    numeric = [name for name in ever if not isinstance(ever[name], CategoricalDistribution)]
    discrete = [name for name in ever if name not in numeric or to_parameter(name, ever[name]).size <= FEW_VALUES]
    spans = {}
    for name, own in users.items():
        own = [trial for trial in own if trial.number in telling] or own[-1:]
        if name in options.declared and not any(t.number >= options.declared_at and t.number in telling for t in own):
            spans[name] = Span(options.declared[name], covering([*used[name], options.declared[name]]))
        elif own:
            span = span_of(name, [t.distributions[name] for t in own], [t.params for t in own], numeric, discrete)
            spans[name] = replace(span, ever=ever[name])
    return at_full_reach(spans)


def read_suggestions(
    trials: Sequence[FrozenTrial], telling: set[int], whole: Mapping[int, Setting], options: Options
) -> Suggestions:
    """`telling` are the trials that the user's code made, and `whole` those that have made all their suggestions."""
    order = list(dict.fromkeys(name for setting in whole.values() for name in setting))
    spans = _spans(trials, telling, order, options)
    pins = {name: value for name, value in options.pins.items() if name in spans}
    told = {number: setting for number, setting in whole.items() if number in telling}
    conditions = conditions_of(Space(**_ranges(spans, pins)), list(told.values()), list(spans))
    if max(told, default=-1) < options.declared_at:  # No trial has yet gone against the sampler's search space.
        conditions |= {name: () for name in options.declared if conditions.get(name, ()) is None}
    return Suggestions(spans, pins, conditions)


def _ranges(spans: Mapping[str, Span], pins: Mapping[str, Any]) -> dict[str, Any]:
    past = to_parameters({name: span.ever for name, span in spans.items() if span.ever != span.today})
    return {"parameters": to_parameters({n: span.today for n, span in spans.items()}), "past": [past], "pins": pins}


def _agree(expected: Any, found: Any) -> bool:
    if expected is None or isinstance(found, CategoricalDistribution) or type(expected) is not type(found):
        return bool(expected == found)
    slack = 1e-9 * max(abs(found.low), abs(found.high)) * isinstance(found.low, float)
    ends = zip((expected.low, expected.high), (found.low, found.high), strict=True)
    return expected.step == found.step and all(math.isclose(a, b, rel_tol=0, abs_tol=slack) for a, b in ends)


class StudySpace(Space):
    def __init__(self, suggestions: Suggestions) -> None:
        spans = suggestions.spans
        constraints = [
            Linear({name: 1} | {n: -w for n, w in formula.weights.items()}, **{limit: formula.constant})
            for name, span in spans.items()
            for side, limit in (("low", "lower"), ("high", "upper"))
            if (formula := span.formulas.get(side))
        ]
        super().__init__(constraints=constraints, **_ranges(spans, suggestions.pins))
        self.suggestions = suggestions
        self.is_guessed = any(span.guessed for span in spans.values())
        self._removed = [name for name, rule in suggestions.conditions.items() if rule is None]
        if suggestions.conditions:
            self.activity = self._activity
        # (a column, its parent's, one coordinate of the parent, the column's range there)
        self._cases = [
            (self.names.index(name), self.names.index(span.parent), at, Window(self.parameters[name], own))
            for name, span in spans.items()
            if span.parent in self.names and span.parent is not None and name in self.names
            if name not in suggestions.pins and not span.formulas
            for at, own in self._cases_of(name, span.parent, span)
        ]

    def _cases_of(self, name: str, parent: str, span: Span) -> list[tuple[float, Any]]:
        switch = self.parameters[parent]
        values = getattr(switch, "choices", None) or [key for key in span.cases if key is not None]
        known = [value for value in values if value_key(value) in span.cases]
        return [(switch.encode([v])[0], to_parameter(name, span.cases[value_key(v)])) for v in known]

    def _suggested(self, points: Array) -> dict[str, Array]:
        """For each conditional parameter, the points in which the code suggests it."""
        points, found = points.copy(), {}
        for name, rule in self.suggestions.conditions.items():
            found[name] = np.all(
                [np.full(len(points), rule is not None), *(c.holds(points) for c in rule or ())], axis=0
            )
            if name in self.names:
                points[~found[name], self.names.index(name)] = np.nan
        return found

    def _activity(self, points: Array) -> Array:
        active = ~np.isnan(points)
        for name, suggested in self._suggested(points).items():
            if name in self.names:
                active[:, self.names.index(name)] &= suggested
        return active

    def decode(self, point: Array) -> Setting:
        """A parameter with a single value has no column in which to be inactive."""
        suggested = self._suggested(point[None])
        return {n: v for n, v in super().decode(point).items() if n in self.names or suggested.get(n, [True])[0]}

    def _settle(self, points: Array, stiffness: Array) -> Array:
        points = super()._settle(points, stiffness)
        for column, parent, at, window in self._cases if self.candidates is None else ():
            rows = np.isclose(points[:, parent], at)
            points[rows, column] = window.snap(points[rows, column])
        return points

    def allows(self, points: Array) -> Array:
        allowed = super().allows(points)
        for column, parent, at, window in self._cases:
            values = points[:, column]
            allowed &= ~np.isclose(points[:, parent], at) | np.isnan(values) | window.allows(np.nan_to_num(values))
        removed = [self.names.index(name) for name in self._removed if name in self.names]
        return allowed & np.isnan(points[:, removed]).all(axis=1)

    def vouches_for(self, setting: Setting, tried: Collection[Setting]) -> bool:
        """Whether the code is known to allow a setting that has not been tried."""
        has_branches = any(self.suggestions.conditions.values())
        for name, value in setting.items():
            if name in self.suggestions.pins:
                continue
            own = self.suggestions.spans[name].at(setting)
            if own is None or not _holds(own, value):
                return False
            may_switch = has_branches and self.parameters[name].size <= FEW_VALUES
            if may_switch and not any(name in other and other[name] == value for other in tried):
                return False
        return True

    def foresaw(self, setting: Setting, distributions: Mapping[str, BaseDistribution]) -> bool:
        """Whether a trial shows nothing new about the code."""
        spans, suggested = self.suggestions.spans, self._suggested(self.encode([setting]))
        if setting.keys() != {name for name in spans if suggested.get(name, [True])[0]}:
            return False
        return all(spans[name].guessed or _agree(spans[name].at(setting), d) for name, d in distributions.items())


def _holds(distribution: Any, value: Any) -> bool:
    return isinstance(distribution, CategoricalDistribution) or distribution.low <= value <= distribution.high
