"""Optuna's distributions, and a study's trials, as a search space."""

from __future__ import annotations

import copy
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import FrozenTrial

from duelsampler import checks
from duelsampler.space.parameters import Array, Categorical, Float, Int, Parameter, value_key
from duelsampler.space.space import Setting, Space

Distributions = dict[str, BaseDistribution]
_RECENT = 10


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
    raise TypeError(f"Parameter {name!r} needs an Optuna distribution, not {distribution!r}.")


def _hull(distributions: Sequence[Any]) -> Any:
    """The last distribution, stretched over the ranges of all."""
    hull = copy.copy(distributions[-1])
    if not isinstance(hull, CategoricalDistribution):
        ranges = [d for d in distributions if type(d) is type(hull) and d.log == hull.log and d.step == hull.step]
        hull.low, hull.high = min(d.low for d in ranges), max(d.high for d in ranges)
    return hull


def current_distributions(trials: Sequence[FrozenTrial], declared: Mapping[str, BaseDistribution]) -> Distributions:
    """Each parameter's latest range. One that keeps changing, as with y < x, gets the hull of its recent ones."""
    used: dict[str, list[BaseDistribution]] = {name: [] for name in declared}
    for trial in trials:
        for name, distribution in list(trial.distributions.items()):
            used.setdefault(name, []).append(distribution)
    current = {}
    for name, history in used.items():
        recent = history[-_RECENT:]
        if sum(a != b for a, b in itertools.pairwise(recent)) < 2:
            recent = recent[-1:]
        current[name] = _hull(recent + ([declared[name]] if name in declared else []))
    return current


def _parent_rule(values: Array, present: Array, ordered: bool) -> Callable[[Array], Array] | None:
    """A rule from one column's values to whether another is present, if the trials bear one out."""
    values = np.nan_to_num(values, nan=-9)
    with_it, without = values[present], values[~present]
    if not ordered:
        return None if np.isin(with_it, without).any() else lambda new: ~np.isin(np.nan_to_num(new, nan=-9), without)
    for sign in (1, -1):
        low, high = (sign * without).max(), (sign * with_it).min()
        if low < high:
            return lambda new: sign * np.nan_to_num(new, nan=-9) > (low + high) / 2
    return None


def _activity(space: Space, seen: Array) -> Callable[[Array], Array]:
    """Optuna never says what a parameter depends on, so read that from the trials."""
    columns = [space.names.index(name) for name in space.parameters if name in space.names]
    rules: list[tuple[int, int, Callable[[Array], Array]]] = []
    for position, column in enumerate(columns):
        present = ~np.isnan(seen[:, column])
        if present.all() or not present.any():
            continue
        # A parameter that came or went once was added to the program, or removed from it.
        edited = np.count_nonzero(np.diff(present)) == 1
        rule = None
        for parent in sorted(columns[:position], key=lambda other: space.columns[other].size):
            if not (edited and space.columns[parent].size > 20):
                rule = _parent_rule(seen[:, parent], present, parent < len(space.ordered))
            if rule is not None:
                rules.append((column, parent, rule))
                break
        if rule is None and edited and not present[-_RECENT:].any():
            rules.append((column, column, lambda new: np.zeros(len(new), bool)))

    def activity(points: Array) -> Array:
        points = points.copy()
        for column, parent, rule in rules:
            points[~rule(points[:, parent]), column] = np.nan
        return np.asarray(~np.isnan(points))

    return activity


def to_space(distributions: Distributions, settings: Sequence[Setting]) -> Space:
    """`settings` are those of trials that have made all of their suggestions."""
    space = Space({name: to_parameter(name, distribution) for name, distribution in distributions.items()})
    seen = space.encode(settings)
    if np.isnan(seen).any():
        space.activity = _activity(space, seen)
    return space
