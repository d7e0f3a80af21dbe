"""The judges and contexts of a run, and how much each counts in a result."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from duelsampler.log.duels import Audience
from duelsampler.space.parameters import Array

Names = tuple[str | None, ...]
STRANGERS = 16  # who stand for judges or contexts like the team's. Their indexes count down from -1.


class Shares(NamedTuple):
    """A utility is the part that all have in common, plus these shares of each judge's and each context's own.

    For judges or contexts like the team's, those shares are all zero.
    """

    judges: Array
    contexts: Array

    def cells(self, most: int) -> tuple[Array, Array]:
        """Indexes of judges and of contexts, in pairs that together stand for the audience."""
        judges, contexts = (np.flatnonzero(own) if own.any() else -1 - np.arange(STRANGERS) for own in self)
        if len(judges) * len(contexts) <= most:
            judges, contexts = np.transpose(list(itertools.product(judges, contexts)))
            return judges, contexts
        rng = np.random.default_rng(0)
        return np.resize(rng.permutation(judges), most), np.resize(rng.permutation(contexts), most)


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
        """In a panel, every judge and context counts equally. Nothing is known of others like an only one."""

        def among(names: Names, name: str | None) -> Array:
            if name is not None:
                return np.array([name == other for other in names], float)
            return np.full(len(names), (audience.panel or len(names) == 1) / len(names))

        return Shares(among(self.judges, audience.judge), among(self.contexts, audience.context))
