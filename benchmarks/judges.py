"""What each kind of answer buys, and what imperfect judges cost. Every judge is simulated."""

from __future__ import annotations

import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.peers import PEERS
from benchmarks.players import Ours, score, to_points
from benchmarks.problems import PROBLEMS, Array, Instance
from benchmarks.runs import Row, Runner, column, geometric_text, log_regret, table


@dataclass(frozen=True)
class Scenario:
    problem: str = "tilted-4"
    questions: int = 40
    options: int = 2
    open_duels: int = 1
    ties: str | None = None  # What becomes of a difference that feels under 1.5 JNDs.
    slips: float = 0.0
    side_bias: float = 0.0  # in JNDs
    team: bool = False  # Three judges take turns, and the third clicks at random.
    line: bool = False  # a slider
    wall: float | None = None  # Settings fail from this far past the optimum, along the first parameter.
    peers: bool = False


SCENARIOS = {
    "40 pairs": Scenario(),
    "40 rankings of four": Scenario(options=4),
    "20 rankings of four": Scenario(options=4, questions=20),
    "40 pairs, four open at once": Scenario(open_duels=4),
    "ties modelled": Scenario(ties="told"),
    "ties skipped": Scenario(ties="skipped"),
    "ties forced by a coin": Scenario(ties="forced"),
    "first side favoured by 1.5 JNDs": Scenario(side_bias=1.5),
    "failures beside the peak": Scenario(wall=0.03),
    "the peak behind a wall of failures": Scenario("lopsided-2", wall=-0.08),
    "40 pairs, six parameters": Scenario("tilted-6"),
    "15 sliders of 8 steps": Scenario("tilted-6", 15, options=8, line=True),
    "15% slips, 50 duels": Scenario("lopsided-2", 50, slips=0.15, peers=True),
    "one of three at random, 45 duels": Scenario("lopsided-2", 45, team=True, peers=True),
    "one of three at random, 90 duels": Scenario("lopsided-2", 90, team=True),
}


def _answer(scenario: Scenario, instance: Instance, points: Array, turn: int) -> dict[str, Any] | None:
    felt, rng = instance.perceive(points), instance.rng
    felt[0] += scenario.side_bias * instance.jnd
    if scenario.wall and (failed := np.flatnonzero(points[:, 0] > instance.landscape.optimum[0] + scenario.wall)).size:
        return {"failed": failed}
    if scenario.options > 2 and not scenario.line:
        return {"ranking": np.argsort(-felt)}
    if scenario.ties and np.ptp(felt) < 1.5 * instance.jnd:
        return {"told": {"tie": True}, "skipped": None, "forced": {"winner": rng.integers(2)}}[scenario.ties]
    winner = int(felt.argmin() if rng.random() < scenario.slips else felt.argmax())
    if scenario.team:
        return {"winner": int(rng.integers(2)) if turn % 3 == 2 else winner, "judge": str(turn % 3)}
    return {"winner": winner}


def play(method: str, name: str, seed: int) -> Row:
    scenario = SCENARIOS[name]
    instance = PROBLEMS[scenario.problem].instance(seed)
    if method in PEERS:
        warnings.simplefilter("ignore")
        peer = PEERS[method](instance.landscape, seed)
        for turn in range(scenario.questions):
            peer.tell(points := peer.ask(), _answer(scenario, instance, points, turn)["winner"])
        return {"regret": float(instance.landscape.regret(peer.recommend()) / instance.jnd)}

    optimizer = Ours(instance.landscape, seed).optimizer
    for turn in range(0, scenario.questions, scenario.open_duels):
        for duel in [optimizer.ask(scenario.options, line=scenario.line) for _ in range(scenario.open_duels)]:
            answer = _answer(scenario, instance, to_points(duel), turn)
            optimizer.skip(duel) if answer is None else optimizer.tell(duel, **answer)
    advice, notes = optimizer.recommend(), {}
    if scenario.team:
        notes["the clicker rated lowest"] = min(advice.judges, key=advice.judges.get) == "2"
        notes["and under 0.5"] = advice.judges["2"] < 0.5
    if scenario.wall:
        notes["options failed"] = np.mean([len(answer.failed) / 2 for answer in optimizer.history])
        notes["recommendations fail"] = bool(advice.params["x0"] > instance.landscape.optimum[0] + scenario.wall)
        notes["told of the edge"] = any("against the edge" in warning for warning in advice.warnings)
        if scenario.wall < 0:  # The utility falls away along each axis apart, so the best is on the wall.
            edge = instance.landscape.optimum + scenario.wall * np.eye(len(advice.params))[0]
            instance = replace(instance, landscape=replace(instance.landscape, optimum=edge))
    return score(advice, instance) | {"notes": notes}


def report(runner: Runner, images: Path) -> dict[str, str]:
    cases = [(m, name) for name, s in SCENARIOS.items() for m in ["ours", *(["botorch", "dashboard"] * s.peers)]]
    rows, lines = runner.rows(play, cases), []
    for method, name in cases:
        runs = [row for row in rows if (row["method"], row["problem"]) == (method, name)]
        if runs:
            regrets, notes = column(runs, "regret"), column(runs, "notes") if method == "ours" else [{}]
            held = f"{np.mean(column(runs, 'covered')):.0%}" if method == "ours" else "–"
            remarks = ", ".join(f"{np.mean(column(notes, key)):.0%} {key}" for key in notes[0])
            figures = [len(runs), geometric_text(log_regret(regrets)), float(np.median(regrets)), held, remarks]
            lines.append([name, SCENARIOS[name].problem, method, *figures])
    return {"judges": table(["Scenario", "Problem", "Method", "Seeds", "Regret", "Median", "Held", ""], lines)}
