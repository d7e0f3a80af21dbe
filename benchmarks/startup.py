"""How long a new process makes its user wait, and its memory. Each figure comes from a process of its own."""

from __future__ import annotations

import json
import os
import re
import subprocess
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

import duelsampler as ds
from duelsampler.members.peak.member import OPENING
from duelsampler.worker.client import CLIENT

Lines = Iterator[list[Any]]
_JUDGE_SECONDS = 3


def seconds(action: Callable[[], Any]) -> tuple[float, Any]:
    started = time.perf_counter()
    result = action()
    return time.perf_counter() - started, result


def memory(field: str) -> float:
    """Megabytes, of this process and of TensorFlow's."""
    processes = ["self"] + ([CLIENT.worker.process.pid] if CLIENT.worker else [])
    return sum(int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{p}/status").read_text())[1]) for p in processes) / 1024


def cube(dims: int) -> dict[str, ds.Float]:
    return {f"x{index}": ds.Float(0, 1) for index in range(dims)}


def ranking(duel: ds.Duel) -> list[int]:
    """A simulated judge's, who likes every parameter at 0.3 of its range."""
    misses = [np.linalg.norm([(v / 255 if isinstance(v, int) else v) - 0.3 for v in o.values()]) for o in duel.options]
    return np.argsort(misses).tolist()


def in_new_process(code: str, cache: Path) -> Any:
    """What the code prints, as JSON."""
    environment = os.environ | {"DUELSAMPLER_CACHE": str(cache)}
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, env=environment)
    if result.returncode:
        raise RuntimeError(result.stderr)
    return json.loads(result.stdout)


def _new_run() -> None:
    warnings.simplefilter("error", RuntimeWarning)  # A failed fit would be quick.
    optimizer, times = ds.Optimizer(cube(6), seed=0), []
    for _ in range(OPENING + 6):
        taken, duel = seconds(optimizer.ask)
        times.append(taken)
        time.sleep(_JUDGE_SECONDS)
        optimizer.tell(duel, ranking=ranking(duel))
    print(json.dumps([times, memory("VmHWM")]))


def new_runs(cache: Path) -> Lines:
    """Leaves the cache filled."""
    for state in ("empty", "filled"):
        times, peak = in_new_process("from benchmarks.startup import _new_run; _new_run()", cache)
        yield [state, f"{max(times):.2f} s (number {np.argmax(times) + 1})", f"{peak:.0f} MB"]


def saved_run(cache: Path, path: Path, repeats: int) -> Lines:
    """The clock runs from the first import, so it counts the package's own and the loading of the file too."""
    optimizer = ds.Optimizer(cube(6), seed=0)
    for _ in range(60):
        optimizer.tell(duel := optimizer.ask(), winner=ranking(duel)[0])
    optimizer.save(path)
    load = f"import duelsampler; duelsampler.Optimizer.load({str(path)!r})"
    programs = {"`import tensorflow` alone": "import tensorflow"}
    programs |= {f"Import, load and the first `{verb}`": f"{load}.{verb}()" for verb in ("ask", "recommend")}
    timed = (
        "import time, warnings; warnings.filterwarnings('error', 'The fit'); "
        "start = time.perf_counter(); {}; print(time.perf_counter() - start)"
    )
    times = [[in_new_process(timed.format(code), cache) for code in programs.values()] for _ in range(repeats)]
    medians = np.median(times, axis=0)
    for label, median in zip(programs, medians, strict=True):
        yield [label, f"{median:.1f} s", f"{median / medians[0]:.2f}"]
