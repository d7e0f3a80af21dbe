"""How settled the result is, for the bar at the foot of the page."""

from __future__ import annotations

import threading
import time

from duelsampler.verbs import Duels
from duelsampler.view import RunView

_REST = 20  # When it is busy it rests this many times as long as it worked, since the asks need the processor more.
_MANY_ANSWERS = 1000  # One more hardly moves the bar, and a reading takes seconds.


class Meter:
    def __init__(self, duels: Duels) -> None:
        self._duels, self._lock = duels, threading.Lock()
        self._latest: dict[str | None, float] = {}
        self._rests_until, self._answers = 0.0, 0

    def read(self, judge: str | None, crowded: bool) -> float:
        busy = crowded or (self._answers > _MANY_ANSWERS and judge in self._latest)
        if (not busy or time.monotonic() > self._rests_until) and self._lock.acquire(blocking=not busy):
            try:
                started, view = time.monotonic(), RunView(self._duels, judge)
                self._answers = view.log.answer_count + len(view.log.ratings)
                self._latest[judge] = view.closeness if self._answers else 0.0
                self._rests_until = time.monotonic() + _REST * (time.monotonic() - started)
            finally:
                self._lock.release()
        return self._latest.get(judge, 0.0)
