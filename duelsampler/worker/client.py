"""Runs fits in a worker process, while the caller goes on.

TensorFlow never loads in the user's process. So it can't print there, claim a GPU, reset a seed,
deadlock a fork or crash an exit, and it loads while the judge looks at the first duels.
"""

from __future__ import annotations

import atexit
import contextlib
import os
import sys
import threading
from collections import deque
from collections.abc import Hashable
from concurrent.futures import Future
from typing import Any

from duelsampler.worker.job import FitError, Job, Unimportable
from duelsampler.worker.process import Worker, WorkerDied, xla_flags

_REMEMBERED_FITS = 8


class Client:
    """Only a background thread talks to the worker, so no pipe blocks a caller and no interrupt cuts a message."""

    def __init__(self) -> None:
        self._unknown_flags: set[str] = set()
        self._unimportable: Unimportable | None = None
        self._reset()

    def _reset(self) -> None:
        self.starting = threading.Lock()
        self._lock = threading.Lock()
        self._jobs: deque[tuple[Job, Future[Any] | None]] = deque()
        self._serving = False
        self._recent: dict[Hashable, Future[Any]] = {}
        self._prepared: set[Hashable] = set()
        self.worker: Worker | None = None

    def submit(self, request: Job) -> Future[Any]:
        """Starts a fit. `.result()` waits for it, or raises FitError. A recent one is shared, unless it failed."""
        identity = request.identity()
        with self._lock:
            future = self._recent.pop(identity, None)
            if future is None or (future.done() and future.exception()):
                self._enqueue(request, future := Future())
            self._recent[identity] = future
            if len(self._recent) > _REMEMBERED_FITS:
                del self._recent[next(iter(self._recent))]
        return future

    def prepare(self, request: Job) -> None:
        """Has the worker load and compile what such a request needs. It does not wait."""
        with self._lock:
            if request.kind not in self._prepared or (self.worker and self.worker.died and not self._serving):
                self._enqueue(request, None)

    def _enqueue(self, request: Job, future: Future[Any] | None) -> None:
        self._prepared.add(request.kind)
        self._jobs.append((request, future))
        if not self._serving:
            threading.Thread(target=self._serve, name="duelsampler", daemon=True).start()
            self._serving = True

    def _serve(self) -> None:
        while True:
            with self._lock:
                if not self._jobs:
                    self._serving = False
                    return
                request, future = self._jobs.popleft()
            if future is None:
                self._prepare(request)
                continue
            try:
                future.set_result(self._fit(request))
            except Exception as error:
                future.set_exception(error if isinstance(error, FitError) else FitError(repr(error)))

    def _fit(self, request: Job) -> Any:
        """A worker may have been killed since the last fit. If the next one dies too, its cached code may be why."""
        deaths = 0
        while self._unimportable is None:
            try:
                return self._running(renew_cache=deaths == 2).fit(request)
            except Unimportable as error:
                self._unimportable = error
            except WorkerDied as death:
                deaths += not self._drop_unknown_flags(death)
                if deaths > 2:
                    raise
        raise self._unimportable.with_traceback(None)

    def _prepare(self, request: Job) -> None:
        if self._unimportable:
            return
        with contextlib.suppress(Exception):  # The fit that needs the worker will try again, and report it.
            try:
                self._running().prepare(request)
            except WorkerDied as death:
                if self._drop_unknown_flags(death):
                    self._prepare(request)

    def _drop_unknown_flags(self, death: WorkerDied) -> bool:
        """XLA aborts on a flag that it does not know, and names it."""
        complaints = " ".join(line for line in death.last_words.splitlines() if "Unknown flag" in line)
        named = {name for flags in xla_flags("").values() for name in flags if name in complaints}
        new = named - self._unknown_flags
        self._unknown_flags |= new
        return bool(new)

    def _running(self, renew_cache: bool = False) -> Worker:
        with self.starting:
            if self.worker is None or self.worker.stopped:
                if self.worker is not None:
                    self._prepared.clear()
                self.worker = Worker(self._unknown_flags, renew_cache)
            return self.worker

    def stop(self) -> None:
        """Ends the worker. The next fit starts another."""
        with self.starting:
            if self.worker is not None:
                self.worker.stop()

    def disown(self) -> None:
        """After a fork: the worker is the parent's, so the child lets go and starts its own."""
        if self.worker is not None:
            self.worker.disown()
        self._reset()


CLIENT = Client()
atexit.register(CLIENT.stop)
if sys.platform != "win32":
    # A fork in the middle of a start would keep copies of the new worker's pipes open.
    os.register_at_fork(
        before=lambda: CLIENT.starting.acquire(),
        after_in_parent=lambda: CLIENT.starting.release(),
        after_in_child=CLIENT.disown,
    )
