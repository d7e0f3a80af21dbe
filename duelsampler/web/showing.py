"""A duel as the page sees it: a token and positions, never ids or settings."""

from __future__ import annotations

import hashlib
import random
from dataclasses import dataclass
from typing import Any

from duelsampler import checks
from duelsampler.log.duels import Duel, Log


class Conflict(Exception):
    """The page is behind the log. The message is for the judge."""


def _digest(duel_id: str) -> str:
    return hashlib.sha256(duel_id.encode()).hexdigest()[:24]


@dataclass(frozen=True)
class Showing:
    """All of it follows from the token and the log, so every tab and every restart agree on what was shown where."""

    duel: Duel
    failed: frozenset[int] = frozenset()  # Options that could not be rendered, and are left out.

    @classmethod
    def find(cls, log: Log, token: Any) -> Showing:
        digest, _, failed = str(token).partition("x")
        for duel in reversed(list(log.duels.values())):
            if _digest(duel.id) == digest:
                return cls(duel, frozenset(map(int, failed)))
        raise Conflict("That comparison is not part of this run, so nothing was stored.")

    @property
    def token(self) -> str:
        return _digest(self.duel.id) + "x" * bool(self.failed) + "".join(map(str, sorted(self.failed)))

    @property
    def order(self) -> list[int]:
        """The option at each position. A line keeps its order, and only its direction is drawn."""
        rng, indexes = random.Random(self.duel.id), range(len(self.duel.options))
        order = indexes[:: rng.choice([1, -1])] if self.duel.line else rng.sample(indexes, len(indexes))
        return [index for index in order if index not in self.failed]

    def option_at(self, position: Any) -> int:
        order = self.order
        if checks.integer(position, "A position") not in range(len(order)):
            raise ValueError(f"There is no option at position {position}.")
        return order[int(position)]

    def meaning(self, verdict: Any, broken: Any) -> dict[str, Any] | None:
        """The arguments of `tell`, or None for a skip.

        `verdict` is a position, groups of positions with the best first, "tie", "skip", or None if all are broken.
        """
        failed = [*map(self.option_at, checks.sequence(broken, "broken")), *self.failed]
        if verdict == "skip" and not failed:
            return None
        return {
            "winner": None
            if verdict in (None, "tie", "skip") or isinstance(verdict, list)
            else self.option_at(verdict),
            "ranking": [list(map(self.option_at, group)) for group in verdict] if isinstance(verdict, list) else None,
            "tie": verdict == "tie",
            "failed": failed,
            "shown": [*self.order, *self.failed],
        }
