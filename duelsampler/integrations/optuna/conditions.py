"""When the user's code suggests a parameter. Optuna never says, so that is read from the trials.

Nothing here goes by the order of a trial's parameters, which the gRPC storage does not keep.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from duelsampler.space.parameters import Array
from duelsampler.space.space import Setting, Space

FEW_VALUES = 20  # A parameter with no more may well be a switch.


@dataclass(frozen=True)
class Condition:
    """That a column is active, and has none of some choices or lies on one side of a threshold."""

    column: int
    without: tuple[float, ...] = ()
    sign: int = 0
    threshold: float = -1.0

    def holds(self, points: Array) -> Array:
        values = points[:, self.column]
        return np.asarray((self.sign * values > self.threshold) & ~np.isin(values, self.without))


# Each conditional parameter, parents first, with all that must hold. None: the code no longer suggests it.
Conditions = dict[str, tuple[Condition, ...] | None]


def _tightest(space: Space, seen: Array, present: Array, column: int) -> list[Condition]:
    """The conditions on one column that hold wherever the parameter is present, and shut out most besides."""
    values = seen[:, column]
    with_it, without = values[present], values[~present & ~np.isnan(values)]
    if column >= len(space.ordered):
        return [Condition(column, tuple(np.setdiff1d(without, with_it).tolist()))]
    found = []
    for sign in (1, -1):
        edge = (sign * with_it).min()
        if len(below := (sign * without)[sign * without < edge]):
            found.append(Condition(column, sign=sign, threshold=float(below.max() + edge) / 2))
    return found


def _explain(space: Space, seen: Array, present: Array, parents: Sequence[int]) -> tuple[Condition, ...] | None:
    """One condition that gives `present`, or else two, of which one is on a switch."""
    tight = [condition for column in parents for condition in _tightest(space, seen, present, column)]
    holds = {condition: condition.holds(seen) for condition in tight}
    pairs = (pair for pair in itertools.combinations(tight, 2) if space.columns[pair[0].column].size <= FEW_VALUES)
    for together in itertools.chain(((condition,) for condition in tight), pairs):
        if (np.all([holds[condition] for condition in together], axis=0) == present).all():
            return together
    return None


def conditions_of(space: Space, settings: Sequence[Setting], names: Sequence[str]) -> Conditions:
    """`settings` are those of trials that have made all of their suggestions, oldest first."""
    presence = {name: np.array([name in setting for setting in settings], bool) for name in names}
    sometimes = [name for name, present in presence.items() if present.any() and not present.all()]
    if not sometimes:
        return {}
    seen, found = space.encode(settings), Conditions()
    active = ~np.isnan(seen)
    for name in sorted(sometimes, key=lambda name: -presence[name].sum()):
        present = presence[name]
        # A parent is there whenever its child is, and more often.
        parents = np.flatnonzero(active[present].all(axis=0) & (active.sum(axis=0) > present.sum())).tolist()
        parents.sort(key=lambda column: (space.columns[column].size, space.names[column]))
        first, end = present.argmax(), len(present) - present[::-1].argmax()
        if present[first:].all():  # It may have been added to the code, and some range then fits by chance.
            parents = [column for column in parents if space.columns[column].size <= FEW_VALUES]
        rule = _explain(space, seen, present, parents)
        if rule is None and not present[first:end].all():  # Or added to the code, under a condition.
            rule = _explain(space, seen[first:], present[first:], parents)
        found[name] = rule or ()
        if rule is None and not present[-1] and present.sum() > 1:  # Removed, if all was regular until it last came.
            while_there = present[first:end]
            if while_there.all() or _explain(space, seen[first:end], while_there, parents):
                found[name] = None
    return found
