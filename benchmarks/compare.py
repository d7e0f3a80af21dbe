"""Compares variants of the package on the tuning problems, by the ratio of their regrets to the first one's.

    python -m benchmarks.compare HEAD . .+_APPEAL=0

All meet the same problems and the same noise of the judge, and regret is averaged over the last part of each run.
"""

from __future__ import annotations

import argparse
import functools
import os
from pathlib import Path

os.environ.setdefault("OMP_NUM_THREADS", "1")

import numpy as np

from benchmarks.players import MODES, Ours, score
from benchmarks.problems import PROBLEMS, TUNING, Array
from benchmarks.runs import Row, Runner, column, geometric_text, log_regret, mean_text, table
from benchmarks.tables import TABLES

_CASES = PROBLEMS | TABLES


def play(method: str, name: str, seed: int) -> Row:
    """The regret is that of the estimate which the next duel is built on, since that costs no further fit."""
    instance, duels = _CASES[name].instance(seed), _CASES[name].duels
    player, log, regrets = Ours(instance.landscape, seed, **MODES[method.split()[0]]), [], []
    for count in range(1, duels + 1):
        player.tell(points := player.ask(), winner := int(instance.perceive(points).argmax()))
        log.append([points.tolist(), winner])
        if count >= 0.6 * duels and count % 4 == 0:
            regrets.append(float(instance.regret(player.favourite())))
    return {"regrets": regrets, "shown": float(instance.regret(np.array([row[0] for row in log])).mean()), "log": log}


def replay(logs: dict[tuple[str, int], list], method: str, name: str, seed: int) -> Row:
    """The regret and the intervals of `recommend`, on the duels that another variant chose."""
    instance, log = _CASES[name].instance(seed), logs[name, seed]
    player, scores = Ours(instance.landscape, seed), []
    for count, (points, winner) in enumerate(log, 1):
        player.hear(np.array(points), winner)
        if count in (round(0.7 * len(log)), len(log)):
            scores.append(score(player.optimizer.recommend(), instance))
    return {"regrets": column(scores, "regret"), "held": float(np.mean(column(scores, "covered")))}


def _logs(rows: list[Row], field: str) -> Array:
    return np.array([np.mean(log_regret(row[field])) for row in rows])


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.compare", description=__doc__.splitlines()[0])
    parser.add_argument("variants", nargs="+", help="a folder or a git revision, and then any +CONSTANT=VALUE")
    parser.add_argument("--problems", nargs="+", choices=_CASES, default=[problem.name for problem in TUNING])
    parser.add_argument("--mode", choices=MODES, default="ours")
    parser.add_argument("--seeds", type=int, default=28)
    parser.add_argument("--replay", action="store_true", help="only the first chooses duels, and all recommend")
    parser.add_argument("--workers", type=int, default=2)
    arguments = parser.parse_args()

    (output := Path("output/bench")).mkdir(parents=True, exist_ok=True)
    runners = [Runner(arguments.seeds, output, False, arguments.workers, variant) for variant in arguments.variants]
    cases = [(name, seed) for name in arguments.problems for seed in range(arguments.seeds)]
    method, game = f"{arguments.mode} compared", play
    if arguments.replay:
        played = runners[0].run(play, [(method, *case) for case in cases])
        game = functools.partial(replay, {case: row["log"] for case, row in zip(cases, played, strict=True)})
        method = f"{arguments.mode} replayed from {runners[0].version()}"
    first, *others = (runner.run(game, [(method, *case) for case in cases]) for runner in runners)

    def line(label: str, names: list[str], field: str = "regrets") -> list[str]:
        rows, base = np.isin([name for name, _ in cases], names), _logs(first, field)
        ratios = (geometric_text((_logs(other, field) - base)[rows]) for other in others)
        return [label, f"{np.exp(base[rows].mean()):.2f}", *ratios]

    lines = [line(name, [name]) for name in arguments.problems]
    for group in dict.fromkeys(_CASES[name].group for name in arguments.problems):
        lines.append(line(f"**{group}**", [name for name in arguments.problems if _CASES[name].group == group]))
    lines.append(line("**All**", arguments.problems))
    if not arguments.replay:
        lines.append(line("The options shown", arguments.problems, "shown"))
    print(table(["", f"Regret of {arguments.variants[0]}", *arguments.variants[1:]], lines))
    if arguments.replay:
        held = (
            [name, *(mean_text(column(rows, "held", problem=name), ".0%") for rows in (first, *others))]
            for name in arguments.problems
            if name in PROBLEMS
        )
        print("\n" + table(["90% intervals that hold", *arguments.variants], held))


if __name__ == "__main__":
    main()
