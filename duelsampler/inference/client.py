"""Runs fits in a worker process.

TensorFlow never loads in the user's process. So it can't print there, claim a GPU, reset a seed,
deadlock a fork or crash an exit, and it loads while the judge looks at the first duel.
"""

from __future__ import annotations

import atexit
import contextlib
import os
import pickle
import subprocess
import sys
import tempfile
import threading
from typing import Any

from duelsampler.inference.request import Request
from duelsampler.model.joint import Joint
from duelsampler.space.parameters import Array

_ENVIRONMENT = {
    "CUDA_VISIBLE_DEVICES": "-1",
    "TF_CPP_MIN_LOG_LEVEL": "2",
    # The arrays are small: one thread is quickest, and gives the same result on any number of cores.
    "TF_NUM_INTRAOP_THREADS": "1",
    "TF_NUM_INTEROP_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    # Fast maths lets sums vectorise (NaN and infinity are still honoured). Library kernels cost more than they save.
    "XLA_FLAGS": "--xla_cpu_enable_fast_math=true --xla_cpu_fast_math_honor_division=false "
    "--xla_cpu_experimental_ynn_fusion_type= --xla_cpu_multi_thread_eigen=false",
}
_PROGRAM = "import sys; sys.path[:] = sys.argv[1:]; from duelsampler.inference.worker import main; main()"


class FitError(RuntimeError):
    pass


class _Client:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: Any = None
        self._compiled: set[Joint] = set()

    def _send(self, request: Request, awaited: bool) -> None:
        if self._process is None:
            self._errors = tempfile.TemporaryFile()  # noqa: SIM115 - it lives as long as the worker
            self._process = subprocess.Popen(
                [sys.executable, "-c", _PROGRAM, *map(str, sys.path)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._errors,
                env=os.environ | _ENVIRONMENT,
                process_group=0,  # Ctrl-C is for the user's program to handle.
            )
        self._compiled.add(request.joint)
        self._process.stdin.write(pickle.dumps((request, awaited)))
        self._process.stdin.flush()

    def prepare(self, request: Request) -> None:
        """Starts loading and compiling, and does not wait."""
        if request.joint not in self._compiled and self._lock.acquire(blocking=False):
            try:
                self._send(request, awaited=False)
            except OSError:  # The fit that needs the worker will try again, and report it.
                self.stop()
            finally:
                self._lock.release()

    def fit(self, request: Request) -> Array:
        with self._lock:
            for _ in range(2):  # The worker may have been killed since the last fit.
                try:
                    self._send(request, awaited=True)
                    return pickle.load(self._process.stdout)
                except (OSError, EOFError, pickle.UnpicklingError) as error:
                    cause = self.stop() or repr(error)
                except BaseException:  # A reply left unread would be taken for the next fit's.
                    self.stop()
                    raise
        raise FitError(f"TensorFlow's process stopped: {cause}")

    def stop(self) -> str:
        """Ends the worker, and returns its last words."""
        process, self._process, self._compiled = self._process, None, set()
        if process is None:
            return ""
        process.kill()
        with contextlib.suppress(OSError), process:
            pass
        with self._errors as errors:
            errors.seek(0)
            return errors.read().decode(errors="replace").strip().rpartition("\n")[2]

    def disown(self) -> None:
        """After a fork: the worker is the parent's, so the child lets go and starts its own."""
        if self._process is not None:
            self._process.stdin.raw.close()
            self._process.stdout.raw.close()
            self._process.returncode = 0
            self._errors.close()
        self._lock, self._process, self._compiled = threading.Lock(), None, set()


CLIENT = _Client()
atexit.register(CLIENT.stop)
if sys.platform != "win32":
    os.register_at_fork(after_in_child=CLIENT.disown)
