"""Times and memory, all from one run. Nothing else should be using the machine."""

from __future__ import annotations

import json
import tempfile
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np

import duelsampler as ds
from benchmarks.players import Ours
from benchmarks.problems import PROBLEMS
from benchmarks.runs import table
from benchmarks.startup import Lines, cube, in_new_process, memory, new_runs, ranking, saved_run, seconds


def _one_run(method: str) -> None:
    """In a new process: prints each ask's time, the clock at the second duel, and the peak memory."""
    from benchmarks.peers import PEERS

    warnings.simplefilter("ignore")
    warnings.filterwarnings("error", "The fit failed")
    instance, times = PROBLEMS["tilted-6"].instance(0), []
    player = PEERS.get(method, Ours)(instance.landscape, 0)
    for turn in range(64):
        taken, points = seconds(player.ask)
        times.append(taken)
        if turn == 1:
            second_duel = time.time()
        player.tell(points, int(instance.perceive(points).argmax()))
    print(json.dumps([times, second_duel, memory("VmHWM")]))


def _side_by_side(cache: Path) -> Lines:
    runs = {}
    for method in ("ours", "botorch", "dashboard"):
        started = time.time()
        code = f"from benchmarks.speed import _one_run; _one_run({method!r})"
        times, second_duel, peak = in_new_process(code, cache)
        runs[method] = np.median(times[-7:]), second_duel - started, max(times), peak
    for method, (warm, start, slowest, peak) in runs.items():
        ratio = warm / runs["ours"][0]
        yield [method, f"{warm:.3f} s", f"{ratio:.1f}", f"{start:.1f} s", f"{slowest:.1f} s", f"{peak:.0f} MB"]


def _better(duel: ds.Duel) -> int:
    return ranking(duel)[0]


def _warm_ask(duels: Any, repeats: int = 5, **audience: str) -> str:
    times = []
    for _ in range(repeats + 1):
        taken, duel = seconds(lambda: duels.ask(**audience))
        duels.tell(duel, winner=_better(duel))
        times.append(taken)
    return f"{np.median(times[1:]):.3f} s"


def _fill(duels: Any, names: list[str], answers: int) -> Any:
    """Each answer is between a new random setting and the one before it."""
    rng = np.random.default_rng(0)
    kept = dict.fromkeys(names, 0.5)
    for _ in range(answers):
        duel = duels.attach([kept, dict(zip(names, rng.random(len(names)), strict=True))])
        duels.tell(duel, winner=_better(duel))
        kept = duel.options[1]
    return duels


def _plain(dims: int, answers: int) -> ds.Optimizer:
    return _fill(ds.Optimizer(cube(dims), seed=0), list(cube(dims)), answers)


def _team(answers: int, judges: int = 50, contexts: int = 4) -> ds.Optimizer:
    optimizer, rng = ds.Optimizer(cube(6), seed=0), np.random.default_rng(0)
    for turn in range(answers):
        options = [dict(zip(cube(6), row, strict=True)) for row in rng.random((2, 6))]
        duel = optimizer.attach(options, judge=str(turn % judges), context=str(turn // judges % contexts))
        optimizer.tell(duel, winner=_better(duel))
    return optimizer


def _played(duels: Any, answers: int) -> Any:
    for _ in range(answers):
        duels.tell(duel := duels.ask(), winner=_better(duel))
    return duels


def _scaling(quick: bool) -> Lines:
    optimizer = _played(_plain(6, 0), 60)
    yield ["6 parameters, 60 answers", _warm_ask(optimizer), f"{memory('VmRSS'):.0f} MB"]
    if quick:
        return
    yield ["50 parameters, 5,000 answers", _warm_ask(_plain(50, 5000), 2), f"{memory('VmRSS'):.0f} MB"]
    taken = _warm_ask(_team(2000), 3, judge="0", context="0")
    yield ["50 judges, 4 contexts, 2,000 answers", taken, f"{memory('VmRSS'):.0f} MB"]
    pool = [dict(zip(cube(6), row, strict=True)) for row in np.random.default_rng(0).random((10_000, 6))]
    yield ["10,000 candidates, 30 answers", _warm_ask(_played(ds.Optimizer(cube(6), seed=0, candidates=pool), 30)), ""]


def report(quick: bool) -> dict[str, str]:
    with tempfile.TemporaryDirectory() as name:
        cache = (folder := Path(name)) / "cache"
        new = table(["The cache, in a new run at 3 s an answer", "Slowest ask", "Peak memory"], new_runs(cache))
        saved = table(
            ["Saved run of 60 answers, in a new process", "Time", "Times TensorFlow's import"],
            saved_run(cache, folder / "run.json", 1 if quick else 3),
        )
        header = ["Method", "Warm ask at 60 answers", "Times ours", "Cold start to the second duel", "Slowest ask"]
        peers = table([*header, "Peak memory"], _side_by_side(cache))
        scaling = table(["Run", "Warm ask", "Memory"], _scaling(quick))
    return {"speed": peers, "start": f"{new}\n\n{saved}", "scaling": scaling}
