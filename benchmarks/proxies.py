"""What a proxy saves or costs a person, and what a good start is worth among many parameters. All are simulated."""

from __future__ import annotations

import itertools

import numpy as np

from benchmarks.players import Ours, to_points
from benchmarks.problems import PROBLEMS, Array, Instance, Problem, additive
from benchmarks.runs import Row, Runner, column, geometric_text, log_regret, mean_text, share_text, table

_PROBLEM = PROBLEMS["tilted-4"]
_PROXY_SAYS, _NEAR, _ELSEWHERE = 200, 0.06, 0.6  # the last two are distances between the peaks
# the proxy, whether it gives values or answers, and how many answers the person gives with it and alone
CASES = {
    "A good proxy's answers": ("good", False, 10, 30),
    "A good proxy's values": ("good", True, 10, 30),
    "Its peak is 0.6 away": ("elsewhere", True, 25, 25),
    "It is reversed": ("reversed", False, 25, 25),
    "It is random": ("random", False, 25, 25),
}
_STARTED = {f"{dims} parameters": Problem("started", additive, dims, 0.2) for dims in (12, 30)}
_START_SPREAD = 0.12


def _setting(point: Array) -> dict[str, float]:
    return {f"x{index}": value for index, value in enumerate(point.tolist())}


def _answer(player: Ours, instance: Instance, count: int) -> float:
    for _ in range(count):
        player.tell(points := player.ask(), int(instance.perceive(points).argmax()))
    return float(instance.regret(player.recommend()))


def _with_proxy(name: str, seed: int) -> Row:
    """The proxy judges random settings, with as much noise as the person has."""
    (kind, values, answers, _), instance = CASES[name], _PROBLEM.instance(seed)
    landscape, rng, player = instance.landscape, instance.rng, Ours(instance.landscape, seed)
    shift = landscape.sample(rng, 1)[0] - landscape.optimum
    shift *= {"good": _NEAR, "elsewhere": _ELSEWHERE}.get(kind, 0) / np.linalg.norm(shift)
    player.optimizer.set_role("model", "proxy")
    for points in landscape.sample(rng, 2 * _PROXY_SAYS).reshape(_PROXY_SAYS, 2, -1):
        felt = (
            rng.random(2) if kind == "random" else instance.perceive(points - shift) * (-1 if kind == "reversed" else 1)
        )
        if values:
            player.optimizer.rate(_setting(points[0]), felt[0], judge="model")
        else:
            player.optimizer.tell(
                player.optimizer.attach([*map(_setting, points)]), winner=felt.argmax(), judge="model"
            )
    return {"regret": _answer(player, instance, answers)}


def _alone(seed: int) -> Row:
    player = Ours((instance := _PROBLEM.instance(seed)).landscape, seed)
    return {"25": _answer(player, instance, 25), "30": _answer(player, instance, 5)}


def _started(name: str, seed: int) -> Row:
    landscape = (instance := _STARTED[name].instance(seed)).landscape
    start = np.clip(landscape.optimum + _START_SPREAD * instance.rng.standard_normal(len(landscape.axes)), 0, 1)
    regret = _answer(player := Ours(landscape, seed, start=_setting(start)), instance, 60)
    shown = np.vstack([to_points(answer.duel) for answer in player.optimizer.history])
    away = (
        np.linalg.norm(shown - start, axis=1).mean()
        / np.linalg.norm(landscape.sample(instance.rng, 200) - start, axis=1).mean()
    )
    return {
        "regret": regret,
        "start": float(instance.regret(start)),
        "away": float(away),
    }


def play(method: str, name: str, seed: int) -> Row:
    return _alone(seed) if name == "no proxy" else (_with_proxy if name in CASES else _started)(name, seed)


def report(runner: Runner) -> dict[str, str]:
    rows, lines = runner.rows(play, itertools.product(["ours"], ["no proxy", *CASES]), share=4), []
    for name, (_, _, answers, alone) in CASES.items():
        logs = (
            log_regret(column(rows, "regret", problem=name)),
            log_regret(column(rows, str(alone), problem="no proxy")),
        )
        lines.append([name, f"{answers}, against {alone} alone", *map(geometric_text, [*logs, logs[0] - logs[1]])])
    rows, started = runner.rows(play, itertools.product(["ours"], _STARTED)), []
    for name in _STARTED:
        pick, start, away = (np.array(column(rows, field, problem=name)) for field in ("regret", "start", "away"))
        started.append(
            [
                name,
                mean_text(start),
                mean_text(pick),
                share_text(pick < start),
                f"{(pick - start).max():+.2f}",
                f"{away.mean():.0%}",
            ]
        )
    header = ["", "The start's regret", "The pick's", "The pick is better", "Worst change", "Options' distance"]
    return {
        "proxies": table(["", "The person's answers", "Regret", "Alone", "Ratio"], lines),
        "started": table(header, started),
    }
