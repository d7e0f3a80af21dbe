"""Optuna's distributions as our parameters."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from typing import Any

from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from duelsampler import checks
from duelsampler.space.parameters import Categorical, Float, Int, Parameter, value_key

Distributions = dict[str, BaseDistribution]


class _AnyCategorical(Categorical):
    """Optuna lets choices repeat, and be any object."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "choices", tuple({value_key(c): c for c in self.choices}.values()))


def to_parameter(name: str, distribution: Any) -> Parameter:
    if isinstance(distribution, CategoricalDistribution):
        checks.at_most(len(distribution.choices), checks.MAX_CHOICES, f"choices for parameter {name!r}")
        return _AnyCategorical([checks.plain(choice) for choice in distribution.choices])
    if isinstance(distribution, IntDistribution):
        return Int(distribution.low, distribution.high, step=distribution.step, log=distribution.log)
    if isinstance(distribution, FloatDistribution):
        return Float(distribution.low, distribution.high, step=distribution.step, log=distribution.log)
    raise TypeError(f"Parameter {name!r} needs an Optuna distribution, not {checks.brief(distribution)}.")


def to_parameters(distributions: Mapping[str, BaseDistribution]) -> dict[str, Parameter]:
    return {name: to_parameter(name, distribution) for name, distribution in distributions.items()}


def with_bounds(distribution: Any, low: float, high: float) -> Any:
    changed = copy.copy(distribution)
    changed.low, changed.high = (round(low), round(high)) if isinstance(changed, IntDistribution) else (low, high)
    return changed


def stretched(distributions: Sequence[Any]) -> Any:
    """The last of some ranges, stretched over all."""
    return with_bounds(distributions[-1], min(d.low for d in distributions), max(d.high for d in distributions))


def covering(distributions: Sequence[Any]) -> Any:
    """One distribution that holds every value of any. Optuna lets only ranges and steps differ."""
    latest = distributions[-1]
    if isinstance(latest, CategoricalDistribution) or all(d == latest for d in distributions):
        return latest
    whole = stretched([d for d in distributions if type(d) is type(latest) and d.log == latest.log])
    whole.step = 1 if isinstance(whole, IntDistribution) else None
    return whole


def nearest(parameter: Parameter, value: Any) -> Any:
    """The value itself if the parameter has it. Raises ValueError or TypeError if none is near."""
    try:
        return parameter.clean(value, "The value")
    except ValueError:
        if isinstance(parameter, Categorical):
            raise
        return parameter.decode(float(parameter.encode(value)))


def is_storable(distribution: BaseDistribution) -> bool:
    """Only in-memory storage allows choices that are not JSON."""
    return all(isinstance(choice, str | int | float | None) for choice in getattr(distribution, "choices", ()))
