"""The worker process, as its parent sees it."""

from __future__ import annotations

import contextlib
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterable, Iterator
from typing import IO, Any, cast

from duelsampler.worker.job import FitError, Job, WorkerFault

GREETING = b"duelsampler's worker is listening\n"

# Limits that only a stuck worker meets. A fit's has room to load and compile, and for 100 times its usual work.
_SECONDS_TO_GREET = 60.0
_SECONDS_TO_FIT = 300.0
_SECONDS_PER_ROW_AND_PASS = 2e-4

_ENVIRONMENT = {
    "CUDA_VISIBLE_DEVICES": "-1",
    "TF_CPP_MIN_LOG_LEVEL": "2",
    "TF_USE_LEGACY_KERAS": "0",
    # The arrays are small: one thread is quickest, and gives the same result on any number of cores.
    "TF_NUM_INTRAOP_THREADS": "1",
    "TF_NUM_INTEROP_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
}
_PROGRAM = """
import sys
sys.path[:] = sys.argv[3:]
from duelsampler.worker.main import main
main(*sys.argv[1:3])
"""

_APART: dict[str, Any]
if sys.platform == "win32":  # Ctrl-C, and a notebook's interrupt, are for the user's program to handle.
    _APART = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW}
else:
    _APART = {"start_new_session": True}


class WorkerDied(WorkerFault):
    def __init__(self, last_words: str, code: int) -> None:
        cause = last_words.strip().rpartition("\n")[2]
        super().__init__(f"TensorFlow's process stopped with code {code}" + (f", after: {cause}" if cause else ""))
        self.last_words = last_words


def xla_flags(scratch: str) -> dict[str, dict[str, str]]:
    """By environment variable. They only save time, so any that XLA does not know can be left out."""
    escaped = scratch.replace("\\", "\\\\").replace('"', '\\"')  # XLA reads escapes only between double quotes.
    return {
        "XLA_FLAGS": {
            # Fast maths lets sums vectorise. NaN and infinity are still honoured.
            "xla_cpu_enable_fast_math": "true",
            "xla_cpu_fast_math_honor_division": "false",
            # On arrays this small, library kernels and threads cost more than they save.
            "xla_cpu_experimental_ynn_fusion_type": "",
            "xla_cpu_multi_thread_eigen": "false",
        },
        "TF_XLA_FLAGS": {"tf_xla_persistent_cache_directory": f'"{escaped}"'},
    }


class Worker:
    """One thread at a time may call `prepare` and `fit`. Any may call `stop`."""

    def __init__(self, unknown_flags: Iterable[str] = (), renew_cache: bool = False) -> None:
        if not sys.executable or getattr(sys, "frozen", False):
            raise FitError("TensorFlow needs a process of its own, but sys.executable names no Python to run it in")
        self.stopped = self._greeted = False
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115 - it lives as long as the worker
        self._scratch = tempfile.mkdtemp(prefix="duelsampler-")
        flags = {
            variable: " ".join(f"--{name}={value}" for name, value in chosen.items() if name not in unknown_flags)
            for variable, chosen in xla_flags(self._scratch).items()
        }
        arguments = [self._scratch, "renew" if renew_cache else "reuse", *map(str, sys.path)]
        try:
            self.process = subprocess.Popen(
                [sys.executable, "-c", _PROGRAM, *arguments],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._errors,
                env=os.environ | _ENVIRONMENT | flags,
                **_APART,
            )
        except OSError as error:
            self._errors.close()
            os.rmdir(self._scratch)
            raise FitError(f"TensorFlow's process could not start: {error}") from None
        self._requests, self._replies = cast(IO[bytes], self.process.stdin), cast(IO[bytes], self.process.stdout)

    @property
    def died(self) -> bool:
        """Whether it has ended by itself, and no exchange has found out why."""
        return not self.stopped and self.process.poll() is not None

    @contextlib.contextmanager
    def _exchange(self, seconds: float) -> Iterator[None]:
        """Killing the worker is what ends a read or a write that is stuck, on any system."""
        late = threading.Event()

        def give_up() -> None:
            late.set()
            self.process.kill()

        timer = threading.Timer(seconds, give_up)
        timer.daemon = True
        timer.start()
        try:
            yield
        except (OSError, EOFError, ValueError, pickle.UnpicklingError):
            if self.stopped:
                raise WorkerFault("TensorFlow's process was told to stop") from None
            last_words = self.stop()
            if late.is_set():
                raise WorkerFault(f"TensorFlow's process gave no answer in {seconds:.0f} seconds") from None
            raise WorkerDied(last_words, self.process.returncode) from None
        finally:
            timer.cancel()

    def _send(self, request: Job, awaited: bool) -> None:
        if not self._greeted:
            with self._exchange(_SECONDS_TO_GREET):
                # Whatever Python printed as it started comes first.
                if not any(line.endswith(GREETING) for line in self._replies):
                    raise EOFError
            self._greeted = True
        message = pickle.dumps(request)  # Wrapped again, so that one which can't be unpickled leaves the pipe in step.
        with self._exchange(_SECONDS_TO_FIT):
            pickle.dump((message, awaited), self._requests)
            self._requests.flush()

    def prepare(self, request: Job) -> None:
        self._send(request, awaited=False)

    def fit(self, request: Job) -> Any:
        self._send(request, awaited=True)
        with self._exchange(_SECONDS_TO_FIT + _SECONDS_PER_ROW_AND_PASS * request.rows * request.passes):
            reply = pickle.load(self._replies)
        if isinstance(reply, WorkerFault):
            self.stop()
        if isinstance(reply, FitError):
            raise reply
        return reply

    def stop(self) -> str:
        """Ends the process, and returns what it wrote to its standard error."""
        self.stopped = True
        self.process.kill()
        self.process.wait()
        for pipe in (self._requests, self._replies):
            with contextlib.suppress(OSError):
                pipe.close()
        shutil.rmtree(self._scratch, ignore_errors=True)
        with contextlib.suppress(ValueError), self._errors as errors:  # It may have been stopped before.
            errors.seek(0)
            return errors.read().decode(errors="replace")
        return ""

    def disown(self) -> None:
        """In a forked child: lets go of the parent's worker, without touching locks that a lost thread may hold."""
        for stream in (self._requests, self._replies, self._errors):
            cast(Any, stream).raw.close()
        self.process.returncode = 0
