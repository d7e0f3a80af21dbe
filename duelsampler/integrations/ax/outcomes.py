"""What an experiment's trials measured, and which way is better."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from ax.core.data import DataRow
from ax.core.experiment import Experiment

from duelsampler import checks
from duelsampler.integrations.ax import private
from duelsampler.integrations.ax.ledger import PREFERENCE
from duelsampler.log.duels import OBJECTIVE

Metrics = Mapping[str, DataRow]  # one trial's
_SIGNS = {"maximize": 1, "minimize": -1}


class Goal(NamedTuple):
    sign: int  # 1 if higher is better
    weights: dict[str, float]  # Its value is this sum of metrics.


def check_outcomes(outcomes: Any) -> list[list[Any]]:
    """The argument `outcomes=`, as pairs of a name and a sign."""
    if not isinstance(outcomes, Mapping) or not all(isinstance(name, str) and name for name in outcomes):
        raise TypeError(f"outcomes must be a dict of metrics' names and directions, not {checks.brief(outcomes)}.")
    for name, direction in outcomes.items():
        if not isinstance(direction, str) or direction not in _SIGNS:
            raise ValueError(f"outcomes: {name!r} must be one of {list(_SIGNS)}, not {checks.brief(direction)}.")
        if name == PREFERENCE:
            raise ValueError(f"outcomes can't name {PREFERENCE!r}, which holds the answers.")
    return [[name, _SIGNS[direction]] for name, direction in outcomes.items()]


def goals_of(experiment: Experiment, given: list[list[Any]]) -> dict[str, Goal]:
    """The outcomes that were given, or else Ax's own objectives."""
    goals = [(name, Goal(sign, {name: 1.0})) for name, sign in given]
    if not goals and (config := experiment.optimization_config) is not None:
        for terms in private.terms_of(config.objective):
            [(name, weight), *others] = terms
            if PREFERENCE not in dict(terms):
                goal = Goal(1, dict(terms)) if others else Goal(1 if weight > 0 else -1, {name: 1.0})
                goals.append((" and ".join(goal.weights), goal))
    return {OBJECTIVE: goals[0][1]} if len(goals) == 1 else dict(goals)


def is_stepped(row: DataRow) -> bool:
    return row.step is not None and not math.isnan(row.step)


def step_of(row: DataRow) -> float:
    """As in Ax, a value without a step is the last of all."""
    return row.step if is_stepped(row) else math.inf


def metrics_of(experiment: Experiment) -> dict[int, dict[str, DataRow]]:
    """Of a metric with several steps, the last counts."""
    rows = [row for row in private.rows_of(experiment.data) if row.metric_name != PREFERENCE]
    measured: dict[int, dict[str, DataRow]] = {}
    for row in sorted(rows, key=step_of):
        measured.setdefault(row.trial_index, {})[row.metric_name] = row
    return measured


def curves_of(experiment: Experiment, goal: Goal) -> dict[int, list[float]]:
    """Each trial's values, step by step."""
    steps: dict[tuple[int, float], dict[str, DataRow]] = {}
    for row in private.rows_of(experiment.data):
        steps.setdefault((row.trial_index, step_of(row)), {})[row.metric_name] = row
    curves: dict[int, list[float]] = {}
    for place in sorted(steps):
        if (value := weighted_sum(goal.weights, steps[place])) is not None:
            curves.setdefault(place[0], []).append(value)
    return curves


def weighted_sum(weights: Mapping[str, float], metrics: Metrics) -> float | None:
    """None unless all its metrics are there. It may be NaN."""
    if not weights.keys() <= metrics.keys():
        return None
    return float(
        sum(math.nan if metrics[n].mean is None else weight * metrics[n].mean for n, weight in weights.items())
    )


def values_of(goals: Mapping[str, Goal], metrics: Metrics) -> dict[str, float]:
    return {name: value for name, goal in goals.items() if (value := weighted_sum(goal.weights, metrics)) is not None}


def errors_of(goals: Mapping[str, Goal], metrics: Metrics) -> dict[str, float]:
    """Each goal's standard error, where its metrics come with one."""
    given = {name: row.se for name, row in metrics.items() if row.se and math.isfinite(row.se)}
    errors = {name: math.hypot(*(w * given.get(n, 0) for n, w in goal.weights.items())) for name, goal in goals.items()}
    return {name: error for name, error in errors.items() if error}
