"""Stops the server after Finish, but not while the owner's last page is waiting for its results."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterator


class Closing:
    def __init__(self, stop: Callable[[], None]) -> None:
        self._stop, self.has_stopped = stop, False
        self._changed = threading.Condition()
        self._busy = 0

    def stop(self) -> None:
        self.has_stopped = True
        self._stop()

    @contextlib.contextmanager
    def put_off(self) -> Iterator[None]:
        with self._changed:
            self._busy += 1
        try:
            yield
        finally:
            with self._changed:
                self._busy -= 1
                self._changed.notify_all()

    def begin(self, seconds: float) -> None:
        """Stops once nothing has put it off for this long. At 0, it stops at once."""

        def wait_for_quiet() -> None:
            with self._changed:
                while seconds and (self._changed.wait(seconds) or self._busy):
                    pass
            self.stop()

        threading.Thread(target=wait_for_quiet, daemon=True).start()
