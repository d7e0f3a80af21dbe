"""Ax's search space as ours."""

from __future__ import annotations

import copy
import functools
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from ax.core.parameter import ChoiceParameter, DerivedParameter, FixedParameter, ParameterType, RangeParameter
from ax.core.search_space import SearchSpace
from scipy.special import expit, logit

from duelsampler import checks
from duelsampler.space.constraints import Linear
from duelsampler.space.parameters import Array, Categorical, Float, Int, Ordinal, Parameter
from duelsampler.space.space import Setting, Space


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


class AxSpace(Space):
    """Its settings also hold Ax's fixed and derived parameters, and leave out inactive ones."""

    def __init__(self, search_space: SearchSpace) -> None:
        self._source = dict(search_space.parameters)
        constraints = [
            Linear(c.constraint_dict, upper=c.bound, lower=c.bound if c.is_equality else None)
            for c in search_space.parameter_constraints
        ]
        constrained = {name for constraint in constraints for name in constraint.weights}
        tunable = {
            name: _parameter(parameter, name in constrained)
            for name, parameter in self._source.items()
            if isinstance(parameter, RangeParameter | ChoiceParameter)
        }
        super().__init__(tunable, constraints)
        # Each dependent parameter's parents, with the values that switch it on.
        self._switches: dict[str, list[tuple[str, Any]]] = {}
        for name, parameter in self._source.items():
            for value, children in parameter.dependents.items() if parameter.is_hierarchical else ():
                for child in children:
                    self._switches.setdefault(child, []).append((name, value))
        if self._switches:
            self.activity = lambda points: np.column_stack([self._active(name, points) for name in self.names])
        self._pins: Setting = {}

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
        setting = tuned | {name: p.value for name, p in active.items() if isinstance(p, FixedParameter)}
        for name, parameter in active.items():
            if isinstance(parameter, DerivedParameter) and set(parameter.parameter_names_to_weights) <= set(setting):
                setting[name] = parameter.compute(setting)
        return {name: checks.plain(setting[name]) for name in active if name in setting}

    def decode(self, point: Array) -> Setting:
        return self._complete(super().decode(point) | self._pins)

    def clean(self, setting: Any, what: str) -> Setting:
        if not isinstance(setting, Mapping):
            return super().clean(setting, what)
        implied = {
            name: value for name, value in setting.items() if name in self._source and name not in self.parameters
        }
        cleaned = self._complete(super().clean({k: v for k, v in setting.items() if k not in implied}, what))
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
                pins[name] = self.parameters[name].clean(value, f"fixed_parameters: parameter {name!r}")
            elif not isinstance(self._source[name], FixedParameter) or value != self._source[name].value:
                raise ValueError(f"fixed_parameters can't set {name!r} to {value!r}: the search space decides it.")
        for name in (queue := list(pins)):  # A fixed parameter must be active.
            for parent, value in self._switches.get(name, [])[:1]:
                if parent in self.parameters:
                    pins.setdefault(parent, value)
                queue.append(parent)
        space = copy.copy(self)
        space._pins = pins
        space._rest = Space(
            self.parameters | {name: Ordinal([value]) for name, value in pins.items()}, self.constraints
        )
        return space

    @property
    def size(self) -> float:
        return self._rest.size if self._pins else super().size

    def _settle(self, points: Array, stiffness: Array) -> Array:
        if not self._pins:
            return super()._settle(points, stiffness)
        free = [self.names.index(name) for name in self._rest.names]
        settled = np.tile(self.encode([self._pins]), (len(points), 1))
        settled[:, free] = self._rest.settle(points[:, free], stiffness[:, free])
        return settled

    _rest: Space


@dataclass(frozen=True)
class _Described:
    search_space: SearchSpace = field(compare=False)
    description: str


@functools.lru_cache(maxsize=8)
def _translate(described: _Described) -> AxSpace:
    return AxSpace(described.search_space.clone())


def to_space(search_space: SearchSpace) -> AxSpace:
    """Cached, since mapping out a constrained region takes longer than a fit."""
    parameters = [sorted(vars(parameter).items()) for parameter in search_space.parameters.values()]
    constraints = [(c.constraint_dict, c.bound, c.is_equality) for c in search_space.parameter_constraints]
    return _translate(_Described(search_space, repr((parameters, constraints))))
