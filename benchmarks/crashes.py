"""`study.optimize` where trials crash: beyond a wall that cuts off the peak, or by chance. TPE is the peer."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import optuna

from benchmarks.problems import PROBLEMS, Array, Landscape
from benchmarks.runs import Row, Runner, column, geometric_text, ratio_text, table
from duelsampler.integrations.optuna import DuelSampler

TRIALS = 40
_PROBLEMS = ("lopsided-2", "tilted-4", "flat-topped-3", "tilted-6")
_BY_CHANCE = 0.2
_FLOOR = 0.001  # JNDs. The values have no noise, so the usual floor would hide every difference.
_WALLS = {"A wall in one parameter": (1, 1), "An oblique wall": (1, 2), "Two walls": (2, 1)}  # how many; parameters


def _walls(landscape: Landscape, count: int, across: int, rng: np.random.Generator) -> Callable[[Array], Array]:
    """Whether points crash. Each wall stands 0.1 before the peak, as seen from the middle of the space."""
    axes, normals = rng.permutation(len(landscape.axes)).reshape(-1, 1), np.zeros((len(landscape.axes), count))
    for wall, own in enumerate(axes[: count * across].reshape(count, across)):
        normals[own, wall] = np.sign(landscape.optimum[own] - 0.5) * rng.uniform(0.5, 1, across)
    normals /= np.linalg.norm(normals, axis=0)
    return lambda points: ((points - landscape.optimum) @ normals > -0.1).any(axis=-1)


def _best_allowed(landscape: Landscape, crashes: Callable[[Array], Array], rng: np.random.Generator) -> Array:
    points = landscape.sample(rng, 20_000)
    for reach in np.geomspace(0.2, 0.0005, 40):
        best = points[np.where(crashes(points), -np.inf, landscape.utility(points)).argmax()]
        points = np.vstack([best, np.clip(best + reach * rng.standard_normal((2000, len(best))), 0, 1)])
    return best


def play(method: str, name: str, seed: int) -> Row:
    """The case "none" has as many trials as survive in "chance"."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    case, problem = name.split(": ")
    instance = PROBLEMS[problem].instance(seed)
    landscape, unlucky = instance.landscape, instance.rng.random(TRIALS) < _BY_CHANCE
    crashes = _walls(landscape, *_WALLS[case], instance.rng) if case in _WALLS else None
    if crashes:
        instance = replace(
            instance, landscape=replace(landscape, optimum=_best_allowed(landscape, crashes, instance.rng))
        )

    def objective(trial: optuna.Trial) -> float:
        point = np.array([trial.suggest_float(f"x{axis}", 0, 1) for axis in range(len(landscape.axes))])
        if crashes(point) if crashes else case == "chance" and unlucky[trial.number]:
            raise MemoryError
        return float(instance.regret(point))

    sampler = optuna.samplers.TPESampler(seed=seed) if method == "tpe" else DuelSampler(seed=seed)
    study = optuna.create_study(sampler=sampler)
    study.optimize(objective, TRIALS - int(unlucky.sum()) * (case == "none"), catch=MemoryError)
    values = [trial.value for trial in study.trials if trial.value is not None]
    return {"regret": min(values, default=100.0), "failed": 1 - len(values) / len(study.trials)}


def report(runner: Runner, problems: tuple[str, ...] = _PROBLEMS) -> dict[str, str]:
    def names(case: str) -> list[str]:
        return [f"{case}: {problem}" for problem in problems]

    cases = [*itertools.product(("ours", "tpe"), (name for case in _WALLS for name in names(case)))]
    rows = runner.rows(play, cases + [("ours", name) for name in names("chance") + names("none")], share=2)

    def logs(method: str, case: str) -> list[Array]:
        return [np.log(np.maximum(column(rows, "regret", method=method, problem=name), _FLOOR)) for name in names(case)]

    def failed(method: str, case: str) -> Array:
        return np.concatenate([column(rows, "failed", method=method, problem=name) for name in names(case)])

    lines = [
        [
            case,
            f"{failed('ours', case).mean():.0%} (at worst {failed('ours', case).max():.0%})",
            f"{failed('tpe', case).mean():.0%}",
            geometric_text(np.concatenate(logs("ours", case))),
            ratio_text(logs("ours", case), logs("tpe", case)),
        ]
        for case in _WALLS
    ]
    cost = geometric_text(np.concatenate(logs("ours", "chance")) - np.concatenate(logs("ours", "none")))
    walls = table(["", "Trials that fail", "TPE's", "Regret", "Over TPE's"], lines)
    return {
        "crashes": f"{walls}\n\nOne crash in five by chance costs {cost} times the regret of the other trials alone."
    }
