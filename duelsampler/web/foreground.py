"""Runs the user's functions on the thread that called `serve`. On macOS, pyplot works on no other."""

from __future__ import annotations

import queue
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any, TypeVar

T = TypeVar("T")


class Foreground:
    def __init__(self) -> None:
        self.stopped = False
        self._jobs: queue.SimpleQueue[tuple[Callable[[], Any], Future[Any]]] = queue.SimpleQueue()
        self._turn, self._maker = threading.Lock(), threading.current_thread()

    def call(self, function: Callable[[], T], alone: bool = False) -> T:
        """While that thread is busy the caller's own does the work, unless the work has to be `alone`."""
        alone = alone or "matplotlib.pyplot" in sys.modules  # Its current figure is shared by all threads.
        if threading.current_thread() is self._maker or not self._turn.acquire(blocking=alone):
            return function()
        try:
            outcome: Future[T] = Future()
            self._jobs.put((function, outcome))
            while not wait([outcome], timeout=0.1).done:
                if self.stopped:
                    raise RuntimeError("The server is stopping.")
            return outcome.result()
        finally:
            self._turn.release()

    def work_until(self, done: threading.Event) -> None:
        try:
            while not done.is_set():
                try:
                    function, outcome = self._jobs.get(timeout=0.1)
                except queue.Empty:
                    continue
                try:
                    outcome.set_result(function())
                except Exception as error:
                    outcome.set_exception(error)
        finally:
            self.stopped = True
