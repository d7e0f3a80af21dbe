"""How each trial stands against the experiment's outcome constraints and objective thresholds."""

from __future__ import annotations

import math
from collections.abc import Mapping

from ax.core.experiment import Experiment
from ax.core.outcome_constraint import OutcomeConstraint
from ax.core.types import ComparisonOp

from duelsampler.integrations.ax.ledger import PREFERENCE
from duelsampler.integrations.ax.outcomes import Metrics, is_stepped, metrics_of, weighted_sum
from duelsampler.integrations.ax.setup import limits_in, terms_in
from duelsampler.integrations.census import Gauge, Limits
from duelsampler.space.space import Setting


def constraints_of(experiment: Experiment) -> list[OutcomeConstraint]:
    return [limit for limit in limits_in(experiment.optimization_config) if PREFERENCE not in limit.metric_names]


def _bound(limit: OutcomeConstraint, baseline: Metrics) -> float | None:
    if not limit.relative:
        return limit.bound
    usual = weighted_sum(dict(terms_in(limit)), baseline)
    return None if usual is None or not math.isfinite(usual) else usual + abs(usual) * limit.bound / 100


def _excess(limit: OutcomeConstraint, bound: float | None, measured: Metrics) -> float | None:
    if bound is None or (value := weighted_sum(dict(terms_in(limit)), measured)) is None:
        return None
    return value - bound if limit.op == ComparisonOp.LEQ else bound - value


def _unchecked(limit: OutcomeConstraint, baseline: int | None) -> str:
    cause = f"The limit {limit.expression} is relative to the baseline"
    if baseline is None:
        return f"{cause}, and there is none. Call client.attach_baseline(), and attach its {limit.metric_names}."
    return f"{cause}, trial {baseline}, which has no value for {limit.metric_names}. Attach that first."


def limits_of(experiment: Experiment, settings: Mapping[int, Setting], baseline: int | None) -> Limits:
    measured, gauges = metrics_of(experiment), {}
    usual = {} if baseline is None else measured.get(baseline, {})
    bounds = [(limit, _bound(limit, usual)) for limit in constraints_of(experiment)]
    names = {name for limit, _ in bounds for name in limit.metric_names}
    for trial in measured.keys() & settings.keys():
        excess = {limit.expression: _excess(limit, bound, measured[trial]) for limit, bound in bounds}
        is_curve = any(is_stepped(row) for name, row in measured[trial].items() if name in names)
        gauges[trial] = Gauge(settings[trial], excess, not is_curve or experiment.trials[trial].status.is_completed)
    return Limits(gauges, next((_unchecked(limit, baseline) for limit, bound in bounds if bound is None), ""))
