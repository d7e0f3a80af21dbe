"""An experiment's objective, limits and baseline, as parts that one copy can take from another."""

from __future__ import annotations

import math
from collections.abc import Collection, Hashable, Iterable, Mapping
from typing import Any, NamedTuple

from ax.api.utils.instantiation.from_string import optimization_config_from_string
from ax.core.arm import Arm
from ax.core.experiment import Experiment
from ax.core.map_metric import MapMetric
from ax.core.optimization_config import OptimizationConfig
from ax.core.outcome_constraint import OutcomeConstraint

from duelsampler.integrations.ax import private
from duelsampler.integrations.ax.ledger import KEY, PREFERENCE

# Ax stores a weighted limit as its first metric alone, and in SQL a sum among objectives as several objectives.
# So this property of the experiment has the whole expressions.
SUMS = f"{KEY}:sums"
OBJECTIVE, LIMIT, BASELINE = "objective", "limit", "baseline"


def limits_in(config: OptimizationConfig | None) -> list[OutcomeConstraint]:
    """Ax keeps a bound on one of several objectives apart, as a threshold."""
    return [] if config is None else config.all_constraints


def terms_in(limit: OutcomeConstraint) -> tuple[tuple[str, float], ...]:
    return tuple((name, weight) for name, (_, weight) in zip(limit.metric_names, limit.metric_weights, strict=True))


def sums_in(config: OptimizationConfig | None) -> dict[str, Any]:
    sums: dict[str, Any] = {}
    if weighted := [limit.expression for limit in limits_in(config) if [w for _, w in terms_in(limit)] != [1]]:
        sums["limits"] = weighted
    if config and config.is_moo_problem and any(len(terms) > 1 for terms in private.terms_of(config.objective)):
        sums["objective"] = config.objective.expression
    return sums


def _is_stump(stored: OutcomeConstraint, whole: OutcomeConstraint) -> bool:
    """Whether it is what Ax's storage leaves of the whole. MySQL keeps six digits of a bound."""
    [(name, weight), *others] = terms_in(stored)
    is_alike = (stored.op, stored.relative) == (whole.op, whole.relative) and name in whole.metric_names
    return is_alike and weight == 1 and not others and math.isclose(stored.bound, whole.bound, rel_tol=1e-5)


def _built(like: OptimizationConfig | None, objective: str, limits: Iterable[str]) -> OptimizationConfig:
    config = optimization_config_from_string(objective, list(limits))
    config.pruning_target_parameterization = like and like.pruning_target_parameterization
    return config


def made_whole(stored: OptimizationConfig | None, sums: Mapping[str, Any]) -> OptimizationConfig | None:
    if stored is None or not sums or sums_in(stored) == sums:
        return stored
    objective, limits = stored.objective, limits_in(stored)
    for whole in limits_in(optimization_config_from_string(PREFERENCE, sums.get("limits"))):
        stumps = [place for place, limit in enumerate(limits) if _is_stump(limit, whole)]
        limits = [whole if [place] == stumps[:1] else limit for place, limit in enumerate(limits)]
    if "objective" in sums:
        whole = optimization_config_from_string(sums["objective"]).objective
        apart = {((name, math.copysign(1, weight)),) for terms in private.terms_of(whole) for name, weight in terms}
        objective = whole if apart == set(map(tuple, private.terms_of(objective))) else objective
    return _built(stored, objective.expression, (limit.expression for limit in limits))


def configure(experiment: Experiment, config: OptimizationConfig | None) -> None:
    if config is not None and config is not experiment.optimization_config:
        for name in sorted(config.metric_names - experiment.metrics.keys()):
            experiment.add_metric(MapMetric(name=name))
        experiment.optimization_config = config


class Setup(NamedTuple):
    config: OptimizationConfig | None
    baseline: Arm | None

    @classmethod
    def of(cls, experiment: Experiment) -> Setup:
        return cls(experiment.optimization_config, experiment.status_quo)

    def _limits(self) -> dict[Hashable, list[OutcomeConstraint]]:
        found: dict[Hashable, list[OutcomeConstraint]] = {}
        for limit in limits_in(self.config):
            found.setdefault((LIMIT, frozenset(limit.metric_names), limit.op), []).append(limit)
        return found

    def parts(self) -> dict[Hashable, Any]:
        """Values that are equal for equal parts, however those are spelled."""
        objective = [[(PREFERENCE, 1)]] if self.config is None else private.terms_of(self.config.objective)
        parts: dict[Hashable, Any] = {(OBJECTIVE,): sorted(sorted(terms) for terms in objective)}
        for key, limits in self._limits().items():
            parts[key] = sorted((sorted(terms_in(limit)), limit.relative, f"{limit.bound:.6g}") for limit in limits)
        return parts | ({} if self.baseline is None else {(BASELINE,): self.baseline.signature})

    def give(self, experiment: Experiment, keys: Collection[Hashable]) -> None:
        """Makes these parts of the experiment like ours."""
        own = Setup.of(experiment)
        if (BASELINE,) in keys and self.baseline is not None and own.baseline is None:
            is_known = self.baseline.signature in experiment.arms_by_signature
            name = None if is_known or self.baseline.name in experiment.arms_by_name else self.baseline.name
            experiment.status_quo = Arm(dict(self.baseline.parameters), name)
        limits = {key: found for key, found in own._limits().items() if key not in keys}
        limits |= {key: found for key, found in self._limits().items() if key in keys}
        if (OBJECTIVE,) in keys or limits != own._limits():
            config = self.config if (OBJECTIVE,) in keys else own.config
            expressions = (limit.expression for found in limits.values() for limit in found)
            configure(experiment, _built(config, config.objective.expression if config else PREFERENCE, expressions))
