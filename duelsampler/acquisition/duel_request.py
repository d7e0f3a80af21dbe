"""Everything, besides the posterior, that the choice of a duel depends on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from duelsampler.log.duels import EVERYONE, Audience, Log
from duelsampler.space.space import Setting


class TooFewSettings(ValueError):
    pass


@dataclass(frozen=True)
class DuelRequest:
    """A back end says only what the log can't. Open, skipped, failed and shown settings are read from the log."""

    log: Log
    number: int  # Never used twice in a run. It only seeds the choice.
    size: int = 2  # options in the duel
    audience: Audience = EVERYONE
    line: bool = False  # The options lie in order along one line, and none is reused.
    chosen: Sequence[Setting] = ()  # Already in this duel: the start, or trials that have been made for it.
    reusable: Sequence[Setting] = ()  # Made before, oldest first. If any is still fit to show, one comes back.
    waiting: Sequence[Setting] = ()  # Made, or being made, for other duels that are not in the log yet.
    finished: Sequence[Setting] = ()  # If there are any, every option is one of these, and none is new.
