"""The process in which TensorFlow runs: requests on standard input, fits on standard output."""

from __future__ import annotations

import contextlib
import functools
import os
import pickle
import shutil
import signal
import sys
import threading
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, BinaryIO

from duelsampler.worker.cache import Cache, default_folder
from duelsampler.worker.job import CompiledJob, FitError, Job, WorkerFault, first_line
from duelsampler.worker.process import GREETING

# Array sizes are compiled in, so the rows are padded. A program for more is made ahead, before this one is full.
_LEAST_CAPACITY, _GROWTH, _NEARLY_FULL = 1024, 8, 0.75
_MOST_PROGRAMS = 16
# TensorFlow loads these if it can, for features that the fit does not use. Keras alone is a third of its import.
_UNUSED = ("keras", "jax", "pandas")


def _capacity(rows: float) -> int:
    capacity = _LEAST_CAPACITY
    while capacity < rows:
        capacity *= _GROWTH
    return capacity


class _Fitter:
    """Compiling ahead has a thread of its own, so that it never holds up a fit that could run."""

    def __init__(self, scratch: Path, cache: Cache) -> None:
        self._scratch, self._cache = scratch, cache
        self._ahead = ThreadPoolExecutor(1)
        self._lock = threading.Lock()
        self._programs: dict[tuple[Hashable, int], Callable[[], CompiledJob]] = {}

    def _program(self, request: Job, capacity: int) -> CompiledJob:
        """Whichever thread needs it first builds it, and the other waits."""
        key = request.kind, capacity
        with self._lock:
            get = self._programs[key] = self._programs.pop(key, self._builder(request, capacity))
            if len(self._programs) > _MOST_PROGRAMS:
                del self._programs[next(iter(self._programs))]
        return get()

    def _builder(self, request: Job, capacity: int) -> Callable[[], CompiledJob]:
        building = threading.Lock()

        @functools.cache
        def build() -> CompiledJob:
            return request.compiled(capacity, self._cache, self._scratch)

        def get() -> CompiledJob:
            with building:
                return build()

        return get

    def prepare(self, request: Job) -> None:
        self._ahead.submit(self._program, request, _capacity(request.rows))

    def fit(self, request: Job) -> Any:
        capacity = _capacity(request.rows)
        fit = self._program(request, capacity).fit(request)
        if request.rows > _NEARLY_FULL * capacity:
            self._ahead.submit(self._program, request, capacity * _GROWTH)
        return fit


def _answer(fitter: _Fitter, message: bytes, replies: BinaryIO) -> None:
    try:
        reply = fitter.fit(pickle.loads(message))
    except FitError as error:
        reply = error
    except BaseException as error:  # The parent could not unpickle one of TensorFlow's errors.
        reply = WorkerFault(first_line(error))
    pickle.dump(reply, replies)
    replies.flush()


def _private_pipes() -> tuple[BinaryIO, BinaryIO]:
    """Libraries print to descriptor 1. And on Windows, a read that waits on 0 blocks SciPy's loading (numpy#24290)."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return requests, replies


def main(scratch: str, cache_use: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    sys.modules.update(dict.fromkeys(_UNUSED))  # type: ignore[arg-type]
    sys.setswitchinterval(0.0005)  # A fit gets the interpreter back quickly from a thread that is tracing.
    requests, replies = _private_pipes()
    fitter = _Fitter(Path(scratch), Cache(default_folder(), renew=cache_use == "renew"))
    fits = ThreadPoolExecutor(1)
    try:
        replies.write(GREETING)
        replies.flush()
        while True:
            message, awaited = pickle.load(requests)
            if awaited:
                fits.submit(_answer, fitter, message, replies)
            else:
                with contextlib.suppress(Exception):  # The fit will meet the same error, and report it.
                    fitter.prepare(pickle.loads(message))
    finally:  # The parent has gone, however it went.
        shutil.rmtree(scratch, ignore_errors=True)
        os._exit(0)
