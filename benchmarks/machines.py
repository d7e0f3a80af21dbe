"""A simulated machine judge on 30 prompts, each with a peak of its own, asked one duel at a time or eight at once."""

from __future__ import annotations

import time
import zlib

import numpy as np

import duelsampler as ds
from benchmarks.players import Ours, to_point, to_points
from benchmarks.problems import PROBLEMS
from benchmarks.runs import FIRST_SEED, Row, Runner, column, geometric_text, log_regret, table

_DUELS, _JOBS, _SECONDS = 64, 8, 2.0
_PROMPTS, _SPREAD = [f"prompt {number}" for number in range(30)], 0.1
_PROBLEMS = ("tilted-4", "listener-4")


def play(method: str, name: str, seed: int, seconds: float = 0.0) -> Row:
    """The shifts of the prompts' peaks cancel in pairs, so that the best for all stays at the problem's peak."""
    problem, jobs = name.split(", jobs: ")
    instance = PROBLEMS[problem].instance(seed)
    shifts = _SPREAD * instance.rng.standard_normal((len(_PROMPTS) // 2, len(instance.landscape.axes)))
    shift_of = dict(zip(_PROMPTS, np.vstack([shifts, -shifts]), strict=True))

    def compare(duel: ds.Duel) -> int:
        time.sleep(seconds)
        noise = np.random.default_rng([seed, zlib.crc32(duel.id.encode())]).standard_normal(2)
        return int(
            (instance.landscape.utility(to_points(duel) - shift_of[duel.context]) + instance.noise * noise).argmax()
        )

    optimizer, began = Ours(instance.landscape, seed).optimizer, time.perf_counter()
    optimizer.optimize(compare, _DUELS, contexts=_PROMPTS, n_jobs=int(jobs))
    took = time.perf_counter() - began
    return {"regret": float(instance.regret(to_point(optimizer.recommend().params))), "seconds": took}


def report(runner: Runner) -> dict[str, str]:
    names = {jobs: [f"{problem}, jobs: {jobs}" for problem in _PROBLEMS] for jobs in (1, _JOBS)}
    rows = runner.rows(play, [("ours", name) for own in names.values() for name in own], share=4)
    logs = {
        jobs: np.concatenate([log_regret(column(rows, "regret", problem=name)) for name in own])
        for jobs, own in names.items()
    }
    # Eight jobs come first, so it is they that wait for TensorFlow to load.
    times = {jobs: play("ours", names[jobs][0], FIRST_SEED, _SECONDS)["seconds"] for jobs in (_JOBS, 1)}
    lines = [[jobs, f"{times[jobs]:.0f} s", geometric_text(logs[jobs])] for jobs in names]
    lines.append(["Ratio", f"1 to {times[1] / times[_JOBS]:.1f}", geometric_text(logs[_JOBS] - logs[1])])
    return {"machines": table(["`n_jobs`", "Time", "Regret"], lines)}
