"""Practice duels and checks. They are in the log beside the answers, and teach nothing."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

Outcome = Literal["passed", "missed", "skipped", "unshown"]


@dataclass(frozen=True)
class Aside:
    """A practice duel or a check, as put to one judge."""

    id: str
    judge: str
    shown_at: float | None  # in seconds since 1970
    source: str | None = None  # Practice borrows one of the run's duels.
    pair: list[Any] | None = None  # A check's settings or trials, the better first.
    measured: list[dict[str, float]] | None = None  # for each of those
    context: str | None = None
    outcome: Outcome | None = None  # None while it is open

    @property
    def is_check(self) -> bool:
        return self.pair is not None

    @property
    def is_answered(self) -> bool:
        return self.outcome in ("passed", "missed")
