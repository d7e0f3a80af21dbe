"""Times and memory, all from one run. Nothing else should be using the machine."""

from __future__ import annotations

import json
import logging
import tempfile
import time
import warnings
from collections.abc import Callable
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


def _study(storage: str | None, dims: int = 6, integers: int = 0) -> Any:
    import optuna

    from duelsampler.integrations.optuna import DuelSampler, DuelStudy

    def run_trial(trial: optuna.Trial) -> None:
        for index, name in enumerate(cube(dims)):
            trial.suggest_int(name, 0, 255) if index < integers else trial.suggest_float(name, 0, 1)

    optuna.logging.set_verbosity(logging.WARNING)
    return DuelStudy(optuna.create_study(storage=storage, sampler=DuelSampler(seed=0)), run_trial)


def _long_study(url: str, answers: int = 999) -> Any:
    """Filled in memory and copied without waiting for the disk, then opened as any other study is."""
    import optuna
    from sqlalchemy import event

    duels = _fill(_study(None), list(cube(6)), answers)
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
    client.configure_experiment([RangeParameterConfig(name, (0, 1), "float") for name in cube(6)])
    client.set_generation_strategy(duel_strategy(seed=0))
    return DuelExperiment(client)


def _scaling(quick: bool) -> Lines:
    optimizer = _played(_plain(6, 0), 60)
    yield ["6 parameters, 60 answers", _warm_ask(optimizer), f"{memory('VmRSS'):.0f} MB"]
    if quick:
        return
    yield ["the same run at 300 answers", _warm_ask(_played(optimizer, 234)), f"{memory('VmRSS'):.0f} MB"]
    for dims, answers in ((6, 600), (50, 500), (50, 5000)):
        yield [
            f"{dims} parameters, {answers:,} answers",
            _warm_ask(_plain(dims, answers), 2),
            f"{memory('VmRSS'):.0f} MB",
        ]
    for answers in (500, 2000):
        taken = _warm_ask(_team(answers), 3, judge="0", context="0")
        yield [f"50 judges, 4 contexts, {answers:,} answers", taken, f"{memory('VmRSS'):.0f} MB"]
    pool = [dict(zip(cube(6), row, strict=True)) for row in np.random.default_rng(0).random((10_000, 6))]
    yield ["10,000 candidates, 30 answers", _warm_ask(_played(ds.Optimizer(cube(6), seed=0, candidates=pool), 30)), ""]
    simplex = [ds.Linear(dict.fromkeys(cube(6), 1), upper=0.947)]
    constrained = ds.Optimizer(cube(6), seed=0, constraints=simplex)
    yield ["a region of a thousandth of the box, 30 answers", _warm_ask(_played(constrained, 30)), ""]
    for label, integers in (("four floats", 0), ("three integers of 0 to 255 and a float", 3)):
        yield [f"Optuna in memory, {label}, 30 answers", _warm_ask(_played(_study(None, 4, integers), 30)), ""]
    with tempfile.TemporaryDirectory() as folder:
        yield ["Optuna on SQLite, 1,000 trials", _warm_ask(_long_study(f"sqlite:///{folder}/study.db")), ""]
    yield ["the core alone, 999 answers", _warm_ask(_plain(6, 999)), ""]
    yield ["Ax, 300 trials and their 299 answer batches", _warm_ask(_fill(_experiment(), list(cube(6)), 299)), ""]
    yield ["the core alone, 299 answers", _warm_ask(_plain(6, 299)), ""]


def _saved_optimizer(path: Path, answers: int) -> Callable[[], Any]:
    _plain(6, answers).save(path)
    return lambda: ds.Optimizer.load(path)


def _saved_study(path: Path, answers: int) -> Callable[[], Any]:
    import optuna

    from duelsampler.integrations.optuna import DuelStudy

    _long_study(url := f"sqlite:///{path}", answers)
    return lambda: DuelStudy(optuna.load_study(study_name=None, storage=url))


def _saved_experiment(path: Path, answers: int) -> Callable[[], Any]:
    from ax.api.client import Client

    from duelsampler.integrations.ax import DuelExperiment

    _fill(_experiment(), list(cube(6)), answers).backend.save(path)
    return lambda: DuelExperiment(Client.load_from_json_file(str(path)))


def _loading(folder: Path, quick: bool) -> Lines:
    """Opening a run and reading its history, the best of three times."""
    runs = ("`Optimizer`", _saved_optimizer, 100), ("Optuna on SQLite", _saved_study, 25), ("Ax", _saved_experiment, 10)
    for label, saved, few in runs:
        sizes, times = ((2, 80) if quick else (few, 40 * few)), []
        for answers in sizes:
            load = saved(folder / f"{saved.__name__}{answers}", answers)
            times.append(min(seconds(lambda load=load: list(load().history))[0] for _ in range(3)))
        cells = (f"{taken:.3f} s for {answers:,}" for taken, answers in zip(times, sizes, strict=True))
        yield [label, *cells, f"{times[1] / times[0]:.0f}"]


def report(quick: bool) -> dict[str, str]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        new = table(["New run, 3 s an answer", "Cache", "Slowest ask", "Peak memory"], new_runs(folder))
        saved = table(
            ["Saved run of 60 answers, in a new process", "Time", "Times TensorFlow's import"],
            saved_run(folder / "2", folder / "run.json", 1 if quick else 5),
        )
        header = ["Method", "Warm ask at 60 answers", "Times ours", "Cold start to the second duel", "Slowest ask"]
        peers = table([*header, "Peak memory"], _side_by_side(folder / "2"))
        scaling = table(["Run", "Warm ask", "Memory"], _scaling(quick))
        loading = table(["Loading", "Few answers", "40 times as many", "Ratio"], _loading(folder, quick))
    return {"speed": f"{peers}\n\n{new}\n\n{saved}", "scaling": f"{scaling}\n\n{loading}"}
