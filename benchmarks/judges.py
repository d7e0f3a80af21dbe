"""What each kind of answer buys, and what imperfect judges cost. Every judge is simulated."""

from __future__ import annotations

import warnings
from dataclasses import dataclass, replace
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
    graded: bool = False
    slips: float = 0.0
    side_bias: float = 0.0  # in JNDs
    team: bool = False  # Three judges take turns, and the third clicks at random.
    line: bool = False  # a slider
    wall: float | None = None  # Settings fail from this far past the optimum, along the first parameter.
    peers: bool = False


_CUTS = (0.5, 2.5, 5.0)  # JNDs, between a tie and the three strengths
SCENARIOS = {
    "40 pairs": Scenario(),
    "60 pairs": Scenario(questions=60),
    "40 pairs on the seven-point scale": Scenario(graded=True),
    "20 rankings of four": Scenario(options=4, questions=20),
    "first side favoured by 1.5 JNDs": Scenario(side_bias=1.5),
    "the peak behind a wall of failures": Scenario("lopsided-2", wall=-0.08),
    "40 pairs, six parameters": Scenario("tilted-6"),
    "15 sliders of 8 steps": Scenario("tilted-6", 15, options=8, line=True),
    "15% slips, 50 duels": Scenario("lopsided-2", 50, slips=0.15, peers=True),
    "one of three at random, 45 duels": Scenario("lopsided-2", 45, team=True, peers=True),
}


def _answer(scenario: Scenario, instance: Instance, points: Array, turn: int) -> dict[str, Any]:
    felt, rng = instance.perceive(points), instance.rng
    felt[0] += scenario.side_bias * instance.jnd
    if scenario.wall and (failed := np.flatnonzero(points[:, 0] > instance.landscape.optimum[0] + scenario.wall)).size:
        return {"failed": failed}
    if scenario.options > 2 and not scenario.line:
        return {"ranking": np.argsort(-felt)}
    if scenario.graded:
        strength = int(np.searchsorted(_CUTS, np.ptp(felt) / instance.jnd))
        return {"winner": felt.argmax(), "strength": strength} if strength else {"tie": True}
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
        return {"regret": float(instance.regret(peer.recommend()))}

    optimizer = Ours(instance.landscape, seed).optimizer
    for turn in range(scenario.questions):
        duel = optimizer.ask(scenario.options, line=scenario.line)
        optimizer.tell(duel, **_answer(scenario, instance, to_points(duel), turn))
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


def report(runner: Runner) -> dict[str, str]:
    cases = [(m, name) for name, s in SCENARIOS.items() for m in ["ours", *(["botorch"] * s.peers)]]
    rows, lines = runner.rows(play, cases, share=4), []
    for name, scenario in SCENARIOS.items():
        runs = [row for row in rows if (row["method"], row["problem"]) == ("ours", name)]
        notes, theirs = column(runs, "notes"), log_regret(column(rows, "regret", method="botorch", problem=name))
        remarks = [f"BoTorch: {geometric_text(theirs)}"] * scenario.peers
        remarks += [f"{np.mean(column(notes, key)):.0%} {key}" for key in notes[0]]
        figures = geometric_text(log_regret(column(runs, "regret"))), f"{np.mean(column(runs, 'covered')):.0%}"
        lines.append([name, PROBLEMS[scenario.problem].dims, *figures, ", ".join(remarks)])
    return {"judges": table(["The judge gives", "Parameters", "Regret", "Held", ""], lines)}
