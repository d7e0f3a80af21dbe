"""A duel as the page sees it: a token and positions, never ids or settings."""

from __future__ import annotations

import hashlib
import random
from dataclasses import dataclass, replace
from typing import Any

from duelsampler import checks
from duelsampler.log.answers import make_answer
from duelsampler.log.asides import Aside
from duelsampler.log.duels import Answer, Duel, Log


class Conflict(Exception):
    """The page is behind the log. The message is for the judge."""


def digest(text: str, length: int = 24) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:length]


def duel_of(aside: Aside, log: Log) -> Duel:
    if aside.pair is None:
        return replace(log.find(aside.source), id=aside.id)
    options, trials = (({}, {}), tuple(aside.pair)) if isinstance(aside.pair[0], int) else (tuple(aside.pair), None)
    return Duel(aside.id, options, trials, context=aside.context, outcomes=tuple(aside.measured or ()) or None)


@dataclass(frozen=True)
class Showing:
    """All of it follows from the token and the log, so every tab and every restart agree on what was shown where."""

    duel: Duel
    failed: frozenset[int] = frozenset()  # Options that could not be rendered, and are left out.

    @classmethod
    def find(cls, log: Log, token: Any) -> Showing:
        wanted, _, failed = str(token).partition("x")
        for aside in reversed(list(log.asides.values())):
            if digest(aside.id) == wanted:
                return cls(duel_of(aside, log))
        for duel in reversed(list(log.duels.values())):
            if digest(duel.id) == wanted:
                return cls(duel, frozenset(map(int, failed)))
        raise Conflict("That comparison is not part of this run, so nothing was stored.")

    @property
    def token(self) -> str:
        return digest(self.duel.id) + "x" * bool(self.failed) + "".join(map(str, sorted(self.failed)))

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

    def meaning(self, said: dict[str, Any], judge: str | None) -> Answer | None:
        """None is a skip. A skip with marks is an answer in which nothing wins.

        The verdict is a position, groups of positions with the best first, "tie", "skip", or None if all are broken.
        """
        verdict = said["verdict"]
        failed = [*map(self.option_at, checks.sequence(said.get("broken", []), "broken")), *self.failed]
        if verdict == "skip" and not failed:
            return None
        picked = verdict not in (None, "tie", "skip") and not isinstance(verdict, list)
        winner = self.option_at(verdict) if picked else None
        ranking = [list(map(self.option_at, group)) for group in verdict] if isinstance(verdict, list) else None
        try:
            answer = make_answer(
                self.duel,
                winner=winner,
                ranking=ranking,
                tie=verdict == "tie",
                failed=failed,
                judge=judge,
                shown=[*self.order, *self.failed],
                strength=None if failed else said.get("strength"),  # There is no saying how far above a broken one.
                seconds=said.get("seconds"),
            )
        except ValueError as error:  # Its message names the duel and its options.
            raise ValueError("That answer contradicts itself.") from error
        return replace(answer, order=()) if verdict in (None, "skip") else answer
