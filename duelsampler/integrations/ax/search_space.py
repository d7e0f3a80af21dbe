"""Ax's search space as ours."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from ax.api.configs import ChoiceParameterConfig, DerivedParameterConfig, RangeParameterConfig
from ax.api.utils.instantiation.from_config import parameter_from_config
from ax.core.arm import Arm
from ax.core.experiment import Experiment
from ax.core.parameter import ChoiceParameter, DerivedParameter, FixedParameter, ParameterType, RangeParameter
from ax.core.search_space import SearchSpace
from ax.exceptions.core import AxError
from scipy.special import expit, logit

from duelsampler import checks
from duelsampler.space.constraints import Linear
from duelsampler.space.parameters import Array, Categorical, Float, Int, Ordinal, Parameter
from duelsampler.space.space import Setting, Space
from duelsampler.space.window import pinned

_ROUNDING = 1e-6  # of a step


class _Logit(Float):
    def encode(self, values: Any) -> Array:
        return np.asarray((logit(values) - logit(self.low)) / (logit(self.top) - logit(self.low)))

    def numbers(self, coordinates: Array) -> Array:
        values = expit(logit(self.low) * (1 - coordinates) + logit(self.top) * coordinates)
        return np.clip(values, self.low, self.top)


def _parameter(parameter: Any, constrained: bool) -> Parameter:
    if isinstance(parameter, RangeParameter):
        if parameter.parameter_type == ParameterType.INT:
            return Int(int(parameter.lower), int(parameter.upper), log=parameter.log_scale)
        step = None if parameter.digits is None else float(f"1e{-parameter.digits}")
        kind = _Logit if parameter.logit_scale else Float
        return kind(parameter.lower, parameter.upper, step=step, log=parameter.log_scale)
    if constrained:
        return Ordinal(sorted(parameter.values))
    # Ax calls any two values ordered. And one that switches others on needs a utility for each value.
    unordered = parameter.is_hierarchical or (len(parameter.values) == 2 and not parameter.is_numeric)
    return Ordinal(parameter.values) if parameter.is_ordered and not unordered else Categorical(parameter.values)


def _constraints(search_space: SearchSpace) -> list[Linear]:
    return [
        Linear(c.constraint_dict, upper=c.bound, lower=c.bound if c.is_equality else None)
        for c in search_space.parameter_constraints
    ]


def setting_of(arm: Arm, search_space: SearchSpace) -> Setting:
    """In the space's order, whatever a database did to it."""
    values, parameters = arm.parameters, search_space.parameters
    return {name: _as_listed(parameters[name], checks.plain(values[name])) for name in parameters if name in values}


def _as_listed(parameter: Any, value: Any) -> Any:
    """Ax lists three steps of 0.1 as 0.30000000000000004, and leaves an attached 0.3 as it is."""
    if not isinstance(parameter, ChoiceParameter) or not isinstance(value, float) or value in parameter.values:
        return value
    numbers = [choice for choice in parameter.values if isinstance(choice, float)]
    nearest = min(numbers, key=lambda choice: abs(choice - value), default=math.inf)
    gap = min((abs(choice - nearest) for choice in numbers if choice != nearest), default=0.0)
    return float(nearest) if abs(nearest - value) <= _ROUNDING * gap else value


def tunable(search_space: SearchSpace) -> dict[str, Parameter]:
    constrained = {name for constraint in _constraints(search_space) for name in constraint.weights}
    return {
        name: _parameter(parameter, name in constrained)
        for name, parameter in search_space.parameters.items()
        if isinstance(parameter, RangeParameter | ChoiceParameter)
    }


class AxSpace(Space):
    """Its settings also hold Ax's fixed and derived parameters, and leave out inactive ones."""

    def __init__(
        self, search_space: SearchSpace, past: Sequence[Mapping[str, Parameter]] = (), pins: Setting | None = None
    ) -> None:
        self._search_space, self._past, self._source = search_space, past, dict(search_space.parameters)
        self._fixed = {name: p.value for name, p in self._source.items() if isinstance(p, FixedParameter)}
        earlier = {name: parameter for version in past for name, parameter in version.items()}
        # One that was fixed later keeps its column, so that the old answers still teach.
        today = {name: pinned(earlier[name], value) for name, value in self._fixed.items() if name in earlier}
        today |= tunable(search_space)
        in_order = {name: today[name] for name in self._source if name in today}
        super().__init__(in_order, _constraints(search_space), past=past, pins=pins)
        # Each dependent parameter's parents, with the values that switch it on.
        self._switches: dict[str, list[tuple[str, Any]]] = {}
        for name, parameter in self._source.items():
            for value, children in parameter.dependents.items() if parameter.is_hierarchical else ():
                for child in children:
                    self._switches.setdefault(child, []).append((name, value))
        if self._switches:
            self.activity = lambda points: np.column_stack([self._active(name, points) for name in self.names])

    def _active(self, name: str, points: Array) -> Array:
        active = np.full(len(points), name not in self._switches)
        for parent, value in self._switches.get(name, ()):
            chosen: Any = True
            if parent in self.names:
                column = self.names.index(parent)
                chosen = np.isclose(points[:, column], self.columns[column].encode([value])[0])
            active |= self._active(parent, points) & chosen
        return active

    def _complete(self, tuned: Setting) -> Setting:
        point = self.encode([tuned])
        active = {name: parameter for name, parameter in self._source.items() if self._active(name, point)[0]}
        setting = {name: value for name, value in self._fixed.items() if name in active} | tuned
        for name, parameter in active.items():
            if isinstance(parameter, DerivedParameter) and set(parameter.parameter_names_to_weights) <= set(setting):
                setting[name] = parameter.compute(setting)
        return {name: checks.plain(setting[name]) for name in active if name in setting}

    def decode(self, point: Array) -> Setting:
        return self._complete(super().decode(point))

    def clean(self, setting: Any, what: str) -> Setting:
        if not isinstance(setting, Mapping):
            return super().clean(setting, what)
        implied = {
            name: value for name, value in setting.items() if name in self._source and name not in self.parameters
        }
        tuned = {name: value for name, value in self._fixed.items() if name in self.parameters}
        tuned |= {n: _as_listed(self._source.get(n), checks.plain(v)) for n, v in setting.items() if n not in implied}
        cleaned = self._complete(super().clean(tuned, what))
        for name, value in implied.items():
            expected = cleaned.get(name, value)
            if value != expected and not (
                isinstance(expected, float) and np.isclose(checks.number(value, name), expected)
            ):
                raise ValueError(
                    f"{what}: parameter {name!r} is {value!r}, but Ax's search space makes it {expected!r}."
                )
        return cleaned

    def pinned(self, values: Mapping[str, Any]) -> AxSpace:
        """The same space, in which every proposal has these values."""
        pins = {}
        for name, value in values.items():
            if name not in self._source:
                raise checks.unknown_name(name, self._source, "fixed_parameters")
            if name in self.parameters:
                pins[name] = self.allowed[name].clean(value, f"fixed_parameters: parameter {name!r}")
            elif name not in self._fixed or value != self._fixed[name]:
                raise ValueError(f"fixed_parameters can't set {name!r} to {value!r}: the search space decides it.")
        for name in (queue := list(pins)):  # A fixed parameter must be active.
            for parent, value in self._switches.get(name, [])[:1]:
                if parent in self.parameters:
                    pins.setdefault(parent, value)
                queue.append(parent)
        return AxSpace(self._search_space, self._past, pins)


def changed_search_space(experiment: Experiment, configs: Any) -> SearchSpace:
    """The experiment's search space with these parameter configs, and the same constraints."""
    old = experiment.search_space
    if experiment.immutable_search_space_and_opt_config:
        raise ValueError("The experiment is marked as having an immutable search space.")
    if isinstance(configs, Mapping):
        raise TypeError("On Ax, change_space takes a list of parameter configs, as configure_experiment does.")
    new = {}
    for config in checks.sequence(configs, "On Ax, the argument of change_space"):
        if not isinstance(config, RangeParameterConfig | ChoiceParameterConfig | DerivedParameterConfig):
            raise TypeError(f"On Ax, change_space takes parameter configs, not {config!r}.")
        if config.name not in old.parameters:
            raise checks.unknown_name(config.name, old.parameters, "The new space")
        if config.name in new:
            raise ValueError(f"The new space has parameter {config.name!r} twice.")
        try:
            new[config.name] = parameter_from_config(config)
        except AxError as error:
            raise ValueError(f"Parameter {config.name!r}: {error}") from error
    for name, before in old.parameters.items():
        if name not in new:
            raise ValueError(f"The new space is missing parameter {name!r}.")
        if new[name].parameter_type != before.parameter_type:
            raise ValueError(f"Parameter {name!r} must keep its type, {before.parameter_type.name.lower()}.")
        if getattr(new[name], "expression_str", None) != getattr(before, "expression_str", None):
            raise ValueError(f"Parameter {name!r}: how a parameter is derived can't change.")
    try:
        return SearchSpace([new[name] for name in old.parameters], old.clone().parameter_constraints)
    except (AxError, NotImplementedError) as error:
        raise ValueError(f"Ax refuses the new space: {error}") from error
