"""Regret, coverage, stopping and warnings, on the reported problems."""

from __future__ import annotations

import warnings
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks.peers import PEERS
from benchmarks.players import Ours, score
from benchmarks.problems import PROBLEMS, REPORTED, Problem
from benchmarks.runs import FLOOR, Row, Runner, column, geometric_mean, table

OURS = {"ours": {}, "reuse": {"reuse": True}, "thompson": {"strategy": "thompson"}}
_WARNINGS = ["at a bound", "makes no difference", "one peak does not explain", "answers look random"]


def _warning_outcomes(problem: Problem, landscape, said: list[str]) -> dict[str, list[tuple[bool, bool]]]:
    """For each warning, (whether it is true, whether it was given), for each parameter or for the run."""

    def given(*words: str) -> bool:
        return any(all(word in warning for word in words) for warning in said)

    axes = list(enumerate(landscape.axes))
    outcomes = [
        [(landscape.optimum[i] in (0, 1), given(f"'x{i}'", "bound")) for i, axis in axes if not axis.levels],
        [(i in landscape.irrelevant, given(f"'x{i}'", "no difference")) for i, _ in axes],
        [(problem.group == "several hills", given("One peak"))],
        [(False, given("look random"))],
    ]
    return dict(zip(_WARNINGS, outcomes, strict=True)) if problem.group != "tables" else {}


def play(method: str, name: str, seed: int) -> Row:
    problem = PROBLEMS[name]
    instance, shown, row = problem.instance(seed), [], {"stopped": None}
    landscape = instance.landscape
    if method in PEERS:
        warnings.simplefilter("ignore")
    player = PEERS[method](landscape, seed) if method in PEERS else Ours(landscape, seed, **OURS[method])
    for count in range(1, problem.duels + 1):
        points = player.ask()
        player.tell(points, int(instance.perceive(points).argmax()))
        shown.append(landscape.regret(points) / instance.jnd)
        if method in ("ours", "reuse") and row["stopped"] is None and player.optimizer.should_stop():
            row = {"stopped": count, "right": bool(landscape.regret(player.recommend()) < instance.jnd)}
    if method in PEERS:
        return {"regret": float(landscape.regret(player.recommend()) / instance.jnd), "shown": float(np.mean(shown))}
    advice = player.optimizer.recommend()
    outcomes = _warning_outcomes(problem, landscape, advice.warnings)
    return row | score(advice, instance) | {"shown": float(np.mean(shown)), "warnings": outcomes}


def _mean(rows: list[Row], field: str, method: str, problem: Problem) -> float:
    return geometric_mean(column(rows, field, method=method, problem=problem.name))


def _ratio(rows: list[Row], field: str, method: str, problems: list[Problem]) -> float:
    ratios = [
        _mean(rows, field, method, problem) / np.nanmin([_mean(rows, field, peer, problem) for peer in PEERS])
        for problem in problems
    ]
    return geometric_mean(ratios, floor=0)


def _share(flags: list[bool]) -> str:
    return f"{np.mean(flags):.0%} of {len(flags)}" if flags else "–"


def _summary(rows: list[Row], problems: list[Problem]) -> str:
    groups = {group: [p for p in problems if p.group == group] for group in ("one peak", "several hills", "tables")}
    peaked = groups["one peak"]

    def figures(method: str) -> list[object]:
        runs = [row for row in rows if row["method"] == method and PROBLEMS[row["problem"]] in peaked]
        easy = [run for run in runs if PROBLEMS[run["problem"]].dims <= 2 and PROBLEMS[run["problem"]].noise <= 0.1]
        return [
            _ratio(rows, "regret", method, peaked),
            max(_ratio(rows, "regret", method, [problem]) for problem in peaked),
            _ratio(rows, "regret", method, groups["several hills"]),
            _ratio(rows, "regret", method, groups["tables"]),
            _ratio(rows, "shown", method, peaked),
            f"{np.mean(column(runs, 'covered')):.1%}",
            f"{min(np.mean(column(runs, 'covered', problem=p.name)) for p in peaked):.0%}",
            f"{np.mean(column(runs, 'width')):.0%}",
            _share([run["right"] for run in runs if run["stopped"]]),
            _share([run["stopped"] is not None for run in easy if method != "thompson"]),
        ]

    targets = {
        "Regret ratio, one peak": "at most 0.6",
        "Regret ratio, worst one-peak family": "at most 1.25",
        "Regret ratio, several hills": "at most 1.0",
        "Regret ratio, tuning table": "",
        "Ratio for the options shown, one peak": "at most 0.7 with Thompson",
        "90% intervals that hold the optimum": "85 to 95%",
        "The same, worst family": "at least 75%",
        "Their mean width, of the range": "",
        "`should_stop` is right when it first fires": "at least 85%",
        "It fires in 40 duels (1 or 2 parameters, sharp judge)": "most runs",
    }
    header = ["", "Target", "Default", "`reuse=True`", '`strategy="thompson"`']
    return table(header, zip(targets, targets.values(), *map(figures, OURS), strict=True))


def _draw(rows: list[Row], problems: list[Problem], path: Path) -> None:
    figure = Figure(figsize=(8, 5), layout="constrained")
    axes = figure.add_subplot(xscale="log", xlabel="regret of the recommendation, in just-noticeable differences")
    styles = {"ours": "o", "reuse": "o", "botorch": "s", "dashboard": "^", "random": "x"}
    labels = ["duelsampler", "with reuse", "BoTorch EUBO", "dashboard's GP", "random"]
    for index, ((method, marker), label) in enumerate(zip(styles.items(), labels, strict=True)):
        runs = [column(rows, "regret", method=method, problem=problem.name) for problem in problems]
        logs = [np.log(np.maximum(regrets, FLOOR)) if regrets else np.array([np.nan]) for regrets in runs]
        mean, error = np.array([(log.mean(), 2 * log.std() / len(log) ** 0.5) for log in logs]).T
        bars = np.abs(np.exp([mean - error, mean + error]) - np.exp(mean))
        axes.errorbar(
            np.exp(mean),
            np.arange(len(problems)) + 0.13 * (index - 2),
            xerr=bars,
            fmt=marker,
            ms=4,
            lw=0.8,
            label=label,
        )
    axes.set_yticks(range(len(problems)), [problem.name for problem in problems])
    axes.invert_yaxis()
    figure.legend(loc="outside upper center", ncols=5, frameon=False)
    figure.savefig(path)


def report(runner: Runner, images: Path, problems: list[Problem] = REPORTED) -> dict[str, str]:
    rows = runner.rows(play, [(method, problem.name) for problem in problems for method in [*OURS, *PEERS]])
    _draw(rows, problems, images / "regret.png")

    def peer(method: str, problem: Problem) -> str:
        seeds = len(column(rows, "regret", method=method, problem=problem.name))
        return f"{_mean(rows, 'regret', method, problem):.2f}" + f" ({seeds})" * (seeds != runner.seeds)

    by_problem = [
        [
            problem.name,
            f"{problem.noise:g}",
            *(_mean(rows, "regret", method, problem) for method in ("ours", "reuse")),
            *(peer(method, problem) for method in ("botorch", "dashboard", "random")),
            _ratio(rows, "regret", "ours", [problem]),
            _ratio(rows, "shown", "thompson", [problem]),
            *(
                f"{np.mean(column(rows, field, method='ours', problem=problem.name)):.0%}"
                for field in ("covered", "width")
            ),
        ]
        for problem in problems
    ]
    header = [
        "Problem",
        "Noise",
        "Ours",
        "Reuse",
        "BoTorch",
        "Dashboard",
        "Random",
        "Ratio",
        "Shown ratio",
        "Held",
        "Width",
    ]

    def rate(name: str, method: str, case: bool) -> str:
        runs = column(rows, "warnings", method=method)
        return _share([given for run in runs for true, given in run.get(name, []) if true == case])

    fired = [
        [name, *(rate(name, m, case) for m in ("ours", "thompson") for case in (True, False))] for name in _WARNINGS
    ]
    return {
        "summary": _summary(rows, problems),
        "problems": table(header, by_problem),
        "warnings": table(["Warning", "Given when true", "When false", "Thompson: when true", "When false"], fired),
    }
