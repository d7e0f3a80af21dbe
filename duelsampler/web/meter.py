"""How settled the result is, for the bar at the foot of the page."""

from __future__ import annotations

import threading
import time

from duelsampler.verbs import Duels
from duelsampler.view import RunView

_REST = 20  # In a crowd it rests this many times as long as it worked, since the asks need the processor more.


class Meter:
    def __init__(self, duels: Duels) -> None:
        self._duels, self._lock = duels, threading.Lock()
        self._latest: dict[str | None, float] = {}
        self._rests_until = 0.0

    def read(self, judge: str | None, crowded: bool) -> float:
        if (not crowded or time.monotonic() > self._rests_until) and self._lock.acquire(blocking=not crowded):
            try:
                started, view = time.monotonic(), RunView(self._duels, judge)
                self._latest[judge] = view.closeness if view.log.answer_count or view.log.ratings else 0.0
                self._rests_until = time.monotonic() + _REST * (time.monotonic() - started)
            finally:
                self._lock.release()
        return self._latest.get(judge, 0.0)
