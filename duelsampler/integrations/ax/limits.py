"""Which trials broke the experiment's outcome constraints, and which kept them."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from ax.core.experiment import Experiment
from ax.core.types import ComparisonOp

from duelsampler.integrations.ax.batches import PREFERENCE
from duelsampler.integrations.ax.outcomes import Metrics, metrics_of


class Verdicts(NamedTuple):
    broke: dict[int, str]  # A trial -> the first constraint that it broke.
    kept: list[int]  # A trial that is not measured in full, and broke nothing so far, is in neither.


def constraints_of(experiment: Experiment) -> list[Any]:
    config = experiment.optimization_config
    return [] if config is None else [c for c in config.outcome_constraints if PREFERENCE not in c.metric_names]


def _total(constraint: Any, measured: Metrics) -> float | None:
    if not all(name in measured for name in constraint.metric_names):
        return None
    terms = zip(constraint.metric_names, constraint.metric_weights, strict=True)
    return sum(weight * measured[name] for name, (_, weight) in terms)


def _holds(constraint: Any, measured: Metrics, baseline: Metrics) -> bool | None:
    """None if it can't be told yet. A measurement that gave NaN keeps no limit."""
    value, bound = _total(constraint, measured), constraint.bound
    if constraint.relative:
        usual = _total(constraint, baseline)
        bound = None if usual is None or math.isnan(usual) else usual + abs(usual) * bound / 100
    if value is None or bound is None:
        return None
    return bool(value <= bound if constraint.op == ComparisonOp.LEQ else value >= bound)


def judge_trials(experiment: Experiment, trials: Mapping[int, object], baseline: int | None) -> Verdicts:
    verdicts, constraints = Verdicts({}, []), constraints_of(experiment)
    measured = metrics_of(experiment) if constraints else {}
    usual = {} if baseline is None else measured.get(baseline, {})
    for trial in sorted(filter(trials.__contains__, measured)):
        held = [_holds(constraint, measured[trial], usual) for constraint in constraints]
        if False in held:
            verdicts.broke[trial] = constraints[held.index(False)].expression
        elif None not in held:
            verdicts.kept.append(trial)
    return verdicts
