"""The worker process, as its parent sees it."""

from __future__ import annotations

import contextlib
import os
import pickle
import subprocess
import sys
import tempfile
from typing import Any

from duelsampler.inference.request import Fit, FitError, Request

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


class WorkerDied(FitError):
    pass


class Worker:
    def __init__(self) -> None:
        self.stopped = False
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115 - it lives as long as the worker
        self.process: Any = subprocess.Popen(
            [sys.executable, "-c", _PROGRAM, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            env=os.environ | _ENVIRONMENT,
            process_group=0,  # Ctrl-C is for the user's program to handle.
        )

    def prepare(self, request: Request) -> None:
        self.process.stdin.write(pickle.dumps((request, False)))
        self.process.stdin.flush()

    def fit(self, request: Request) -> Fit:
        try:
            self.process.stdin.write(pickle.dumps((request, True)))
            self.process.stdin.flush()
            return pickle.load(self.process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError) as error:
            self.stop()
            self._errors.seek(0)
            cause = self._errors.read().decode(errors="replace").strip().rpartition("\n")[2]
            raise WorkerDied(f"TensorFlow's process stopped: {cause or repr(error)}") from None

    def stop(self) -> None:
        self.stopped = True
        self.process.kill()
        self.process.wait()

    def disown(self) -> None:
        with contextlib.suppress(OSError):
            self.process.stdin.raw.close()
            self.process.stdout.raw.close()
        self.process.returncode = 0
