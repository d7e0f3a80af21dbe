"""Times and memory, all from one run. Nothing else should be using the machine."""

from __future__ import annotations

import json
import logging
import re
import shutil
import subprocess
import sys
import tempfile
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

import duelsampler as ds
from benchmarks.players import Ours
from benchmarks.problems import PROBLEMS
from benchmarks.runs import table
from duelsampler.inference.client import CLIENT

_PORT = 8765
Lines = Iterator[list[Any]]


def _seconds(action: Callable[[], Any]) -> tuple[float, Any]:
    started = time.perf_counter()
    result = action()
    return time.perf_counter() - started, result


def _memory(field: str) -> float:
    """Megabytes, of this process and of TensorFlow's."""
    processes = ["self"] + ([CLIENT.worker.process.pid] if CLIENT.worker else [])
    return sum(int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{p}/status").read_text())[1]) for p in processes) / 1024


def _one_run(method: str) -> None:
    """In a new process: prints each ask's time, the clock at the second duel, and the peak memory."""
    from benchmarks.peers import PEERS

    warnings.simplefilter("ignore")
    instance, times = PROBLEMS["tilted-6"].instance(0), []
    player = PEERS.get(method, Ours)(instance.landscape, 0)
    for turn in range(64):
        seconds, points = _seconds(player.ask)
        times.append(seconds)
        if turn == 1:
            second_duel = time.time()
        player.tell(points, int(instance.perceive(points).argmax()))
    print(json.dumps([times, second_duel, _memory("VmHWM")]))


def _side_by_side() -> Lines:
    for method in ("ours", "botorch", "dashboard"):
        started = time.time()
        command = [sys.executable, "-c", f"from benchmarks.speed import _one_run; _one_run({method!r})"]
        times, second_duel, memory = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
        yield [
            method,
            f"{np.median(times[-7:]):.3f} s",
            f"{second_duel - started:.1f} s",
            f"{max(times):.1f} s",
            f"{memory:.0f} MB",
        ]


def _better(duel: ds.Duel) -> int:
    misses = [np.linalg.norm([(v / 255 if isinstance(v, int) else v) - 0.3 for v in o.values()]) for o in duel.options]
    return int(np.argmin(misses))


def _warm_ask(duels: Any, repeats: int = 5) -> str:
    times = []
    for _ in range(repeats + 1):
        seconds, duel = _seconds(duels.ask)
        duels.tell(duel, winner=_better(duel))
        times.append(seconds)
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


def _cube(dims: int) -> dict[str, ds.Float]:
    return {f"x{index}": ds.Float(0, 1) for index in range(dims)}


def _plain(dims: int, answers: int) -> ds.Optimizer:
    return _fill(ds.Optimizer(_cube(dims), seed=0), list(_cube(dims)), answers)


def _played(duels: Any, answers: int) -> Any:
    for _ in range(answers):
        duels.tell(duel := duels.ask(), winner=_better(duel))
    return duels


def _study(storage: str | None, dims: int = 6, integers: int = 0) -> Any:
    import optuna

    from duelsampler.integrations.optuna import DuelSampler, DuelStudy

    def run_trial(trial: optuna.Trial) -> None:
        for index, name in enumerate(_cube(dims)):
            trial.suggest_int(name, 0, 255) if index < integers else trial.suggest_float(name, 0, 1)

    optuna.logging.set_verbosity(logging.WARNING)
    return DuelStudy(optuna.create_study(storage=storage, sampler=DuelSampler(seed=0)), run_trial)


def _long_study(url: str) -> Any:
    """Filled in memory and copied without waiting for the disk, then opened as any other study is."""
    import optuna
    from sqlalchemy import event

    duels = _fill(_study(None), list(_cube(6)), 999)
    filled, storage = duels.backend.study, optuna.storages.RDBStorage(url)
    event.listen(storage.engine, "checkout", lambda connection, *_: connection.execute("PRAGMA synchronous=OFF"))
    optuna.copy_study(from_study_name=filled.study_name, from_storage=filled._storage, to_storage=storage)
    duels.backend.study = optuna.load_study(study_name=filled.study_name, storage=url, sampler=filled.sampler)
    return duels


def _experiment() -> Any:
    from ax.api.client import Client
    from ax.api.configs import RangeParameterConfig
    from ax.utils.common.logger import set_ax_logger_levels

    from duelsampler.integrations.ax import DuelExperiment, duel_strategy

    set_ax_logger_levels(logging.WARNING)
    client = Client()
    client.configure_experiment([RangeParameterConfig(name, (0, 1), "float") for name in _cube(6)])
    client.set_generation_strategy(duel_strategy(seed=0))
    return DuelExperiment(client)


def _scaling(quick: bool) -> Lines:
    optimizer = _played(_plain(6, 0), 60)
    yield ["6 parameters, 60 answers", _warm_ask(optimizer), f"{_memory('VmRSS'):.0f} MB"]
    if quick:
        return
    yield ["the same run at 300 answers", _warm_ask(_played(optimizer, 234)), f"{_memory('VmRSS'):.0f} MB"]
    for dims, answers in ((6, 600), (50, 500), (50, 5000)):
        yield [
            f"{dims} parameters, {answers:,} answers",
            _warm_ask(_plain(dims, answers), 2),
            f"{_memory('VmRSS'):.0f} MB",
        ]
    pool = [dict(zip(_cube(6), row, strict=True)) for row in np.random.default_rng(0).random((10_000, 6))]
    yield ["10,000 candidates, 30 answers", _warm_ask(_played(ds.Optimizer(_cube(6), seed=0, candidates=pool), 30)), ""]
    simplex = [ds.Linear(dict.fromkeys(_cube(6), 1), upper=0.947)]
    constrained = ds.Optimizer(_cube(6), seed=0, constraints=simplex)
    yield ["a region of a thousandth of the box, 30 answers", _warm_ask(_played(constrained, 30)), ""]
    for label, integers in (("four floats", 0), ("three integers of 0 to 255 and a float", 3)):
        yield [f"Optuna in memory, {label}, 30 answers", _warm_ask(_played(_study(None, 4, integers), 30)), ""]
    with tempfile.TemporaryDirectory() as folder:
        yield ["Optuna on SQLite, 1,000 trials", _warm_ask(_long_study(f"sqlite:///{folder}/study.db")), ""]
    yield ["the core alone, 999 answers", _warm_ask(_plain(6, 999)), ""]
    yield ["Ax, 300 trials and their 299 answer batches", _warm_ask(_fill(_experiment(), list(_cube(6)), 299)), ""]
    yield ["the core alone, 299 answers", _warm_ask(_plain(6, 299)), ""]


# Resolves with the milliseconds from a key press to the first frame that shows the next duel.
_PRESS = """(key) => new Promise((done) => {
  const options = document.getElementById("options"), before = options.dataset.duel, started = performance.now();
  const look = () => options.dataset.duel === before ? requestAnimationFrame(look) : done(performance.now() - started);
  dispatchEvent(new KeyboardEvent("keydown", { key }));
  look();
})"""


def _in_the_browser() -> Lines:
    from playwright.sync_api import sync_playwright

    from duelsampler.web import serve

    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        runs = {
            "`Optimizer`, saved after each answer": (_plain(6, 0), f"{folder}/run.json"),
            "Optuna on SQLite": (_study(f"sqlite:///{folder}/study.db"), None),
            "Ax in memory": (_experiment(), None),
        }
        for label, (duels, path) in runs.items():
            options = {"port": _PORT, "save_to": path}
            server = threading.Thread(target=serve, args=(_played(duels, 20), json.dumps), kwargs=options)
            server.start()
            time.sleep(1)
            page.goto(f"http://127.0.0.1:{_PORT}/")
            times = []
            for _ in range(20):
                page.wait_for_selector("#options[aria-busy=false]")
                time.sleep(0.3)  # A quick judge.
                shown = ds.Duel("", tuple(json.loads(text) for text in page.locator(".text").all_inner_texts()))
                times.append(page.evaluate(_PRESS, ["ArrowLeft", "ArrowRight"][_better(shown)]))
            page.click("#finish")
            server.join()
            yield [label, f"{np.median(times) / 1000:.2f} s"]


def report(quick: bool) -> dict[str, str]:
    header = ["Method", "Warm ask at 60 answers", "Cold start to the second duel", "Slowest ask", "Peak memory"]
    return {
        "speed": table(header, _side_by_side()),
        "scaling": table(["Run", "Warm ask", "Memory"], _scaling(quick)),
        "browser": table(["Back end", "Answer to next duel"], _in_the_browser()),
    }
