"""Of two copies of an experiment that differ in some part, which has the newer."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

from ax.core.data import DataRow

from duelsampler.integrations.ax.outcomes import step_of
from duelsampler.integrations.ax.setup import LIMIT

Parts = Mapping[Hashable, Any]  # A key is a tuple that begins with the kind of part.


class Value(NamedTuple):
    """A row of data. It equals what Ax's storage leaves of it: ten decimals, and NaN for an infinity."""

    row: DataRow

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Value) and _alike(self.row.mean, other.row.mean) and _alike(self.row.se, other.row.se)

    def __ne__(self, other: object) -> bool:
        return not self == other


def _alike(*numbers: float | None) -> bool:
    finite = [number for number in numbers if number is not None and math.isfinite(number)]
    return not finite or (len(finite) == 2 and math.isclose(*finite, rel_tol=1e-9, abs_tol=1e-10))


def place_of(row: DataRow) -> tuple[str, float]:
    """Within its trial."""
    return row.metric_name, step_of(row)


class Ancestry:
    """A part is theirs unless we have changed it. So a program that writes back its stale copy undoes nothing."""

    def __init__(self, base: Parts) -> None:
        """`base` is our copy, as it was when the two last agreed."""
        self.base, self._replaced = base, defaultdict[Hashable, list[Any]](list)

    def advance(self, ours: Parts, theirs: Parts | None = None) -> None:
        """Notes what we have changed since the last call."""
        for key in ours.keys() | self.base.keys():
            if (own := ours.get(key)) != (before := self.base.get(key)):
                self._replaced[key] += [value for value in (before, (theirs or self.base).get(key)) if value != own]
        self.base = ours

    def split(self, ours: Parts, theirs: Parts) -> tuple[set[Hashable], set[Hashable]]:
        """The parts that are newer in our copy, and in theirs. Only a limit is ever taken away."""
        self.advance(ours, theirs)
        newer: tuple[set[Hashable], set[Hashable]] = set(), set()
        for key in ours.keys() | theirs.keys():
            if (own := ours.get(key)) != (other := theirs.get(key)):
                is_lacking = (own is None or other is None) and key[0] != LIMIT  # type: ignore[index]
                newer[own is None if is_lacking else other not in self._replaced.get(key, ())].add(key)
        return newer
