"""The judges and contexts of a run, and how much each counts in a result."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from duelsampler.log.duels import Audience
from duelsampler.space.parameters import Array

Names = tuple[str | None, ...]


class Shares(NamedTuple):
    """A utility is the part that all have in common, plus these shares of each judge's and each context's own."""

    judges: Array
    contexts: Array


def _listed(names: Iterable[str | None], asked: str | None) -> Names:
    listed = set(names) | ({asked} - {None})
    return tuple(sorted(listed or {None}, key=lambda name: name or ""))


@dataclass(frozen=True)
class Team:
    judges: Names = (None,)
    contexts: Names = (None,)

    @classmethod
    def of(cls, judges: Iterable[str | None], contexts: Iterable[str | None], audience: Audience) -> Team:
        """A judge or context that only the audience names joins the team."""
        return cls(_listed(judges, audience.judge), _listed(contexts, audience.context))

    @property
    def alone(self) -> bool:
        return len(self.judges) == len(self.contexts) == 1

    def shares(self, audience: Audience) -> Shares:
        """Every judge and context of the audience counts equally."""

        def among(names: Names, name: str | None) -> Array:
            counts = np.array([name in (None, other) for other in names], float)
            return np.asarray(counts / counts.sum())

        return Shares(among(self.judges, audience.judge), among(self.contexts, audience.context))
