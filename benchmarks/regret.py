"""Regret, coverage, stopping and warnings, on the reported problems."""

from __future__ import annotations

import warnings
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import duelsampler as ds
from benchmarks.peers import PEERS
from benchmarks.players import MODES, Ours, score
from benchmarks.problems import BROAD_HILL, PROBLEMS, REPORTED, Array, Landscape, Problem
from benchmarks.runs import Row, Runner, column, log_regret, mean_text, ratio_text, share_text, table

_SAID = ["at a bound", "makes no difference", "other hills", "answers look random", "one-sided judge"]


def _warning_outcomes(
    problem: Problem, landscape: Landscape, advice: ds.Recommendation
) -> dict[str, list[tuple[bool, bool]]]:
    """For each warning, (whether it is true, whether it was given), for each parameter or for the run."""

    def given(*words: str) -> bool:
        return any(all(word in warning for word in words) for warning in advice.warnings)

    axes = list(enumerate(landscape.axes))
    outcomes = [
        [(landscape.optimum[i] in (0, 1), given(f"'x{i}'", "bound")) for i, axis in axes if not axis.levels],
        [(i in landscape.irrelevant, given(f"'x{i}'", "no difference")) for i, _ in axes],
        [(problem.group != "one peak", bool(advice.alternatives))],
        [(False, given("look random"))],
        [(False, given("one-sided"))],
    ]
    return dict(zip(_SAID, outcomes, strict=True))


def play(method: str, name: str, seed: int) -> Row:
    problem = PROBLEMS[name]
    instance, shown, row = problem.instance(seed), [], {"stopped": None}
    landscape = instance.landscape
    if method in PEERS:
        warnings.simplefilter("ignore")
    player = PEERS[method](landscape, seed) if method in PEERS else Ours(landscape, seed, **MODES.get(method, {}))
    for count in range(1, problem.duels + 1):
        points = player.ask()
        player.tell(points, int(instance.perceive(points).argmax()))
        shown.append(instance.regret(points))
        if method in ("ours", "reuse") and row["stopped"] is None and player.optimizer.should_stop():
            row = {"stopped": count, "right": bool(instance.regret(player.recommend()) < 1)}
    if method not in MODES:
        return {"regret": float(instance.regret(player.recommend())), "shown": float(np.mean(shown))}
    advice = player.optimizer.recommend()
    outcomes = _warning_outcomes(problem, landscape, advice)
    return row | score(advice, instance) | {"shown": float(np.mean(shown)), "warnings": outcomes}


def _logs(rows: list[Row], field: str, method: str, problem: Problem) -> Array:
    return log_regret(column(rows, field, method=method, problem=problem.name))


def _best_peer(rows: list[Row], field: str, problem: Problem) -> Array:
    return min((logs for peer in PEERS if len(logs := _logs(rows, field, peer, problem))), key=np.mean)


def _ratio(rows: list[Row], field: str, method: str, problems: list[Problem]) -> str:
    return ratio_text([_logs(rows, field, method, p) for p in problems], [_best_peer(rows, field, p) for p in problems])


def _over_first(rows: list[Row], method: str, problems: list[Problem]) -> str:
    return ratio_text(*([_logs(rows, "regret", own, problem) for problem in problems] for own in (method, "first")))


def _found(rows: list[Row], method: str, problem: Problem) -> list[bool]:
    """Whether each run's pick is better than anything on the broad hill."""
    runs = (row for row in rows if (row["method"], row["problem"]) == (method, problem.name))
    return [run["regret"] * problem.instance(run["seed"]).jnd < 1 - BROAD_HILL for run in runs]


def _summary(rows: list[Row], problems: list[Problem]) -> str:
    def group(name: str) -> list[Problem]:
        return [problem for problem in problems if problem.group == name]

    peaked = group("one peak")

    def figures(method: str) -> list[object]:
        runs = [row for row in rows if row["method"] == method]
        easy = [run for run in runs if run["problem"] in [p.name for p in peaked if p.dims <= 2 and p.noise <= 0.1]]
        worst = max(
            peaked, key=lambda p: _logs(rows, "regret", method, p).mean() - _best_peer(rows, "regret", p).mean()
        )
        others = ("several hills", "noisy hills", "narrow hill")
        return [
            _ratio(rows, "regret", method, peaked),
            _ratio(rows, "regret", method, [worst]),
            *(_ratio(rows, "regret", method, group(name)) for name in others),
            _ratio(rows, "shown", method, peaked),
            *(_over_first(rows, method, group(name)) for name in ("one peak", "several hills")),
            mean_text(column(runs, "covered"), ".0%"),
            f"{min(np.mean(column(runs, 'covered', problem=problem.name)) for problem in problems):.0%}",
            f"{np.mean(column(runs, 'width')):.0%}",
            share_text([run["right"] for run in runs if run["stopped"]]),
            share_text([run["stopped"] is not None for run in easy if method != "thompson"]),
        ]

    measures = [
        "Regret ratio, one peak",
        "The same, worst family",
        "Regret ratio, several hills",
        "Regret ratio, several favourites and a noisy judge",
        "Regret ratio, a narrow high hill",
        "Ratio for the options shown, one peak",
        "Regret over the first release's, one peak",
        "The same, several hills",
        "90% intervals that hold the optimum",
        "The same, worst family of all",
        "Their mean width, of the range",
        "`should_stop` is right when it first fires",
        "It fires in 40 duels (1 or 2 parameters, sharp judge)",
    ]
    header = ["", "`reuse=False`", "`reuse=True`", '`strategy="thompson"`']
    return table(header, zip(measures, *map(figures, MODES), strict=True))


def _draw(rows: list[Row], problems: list[Problem], path: Path) -> None:
    figure = Figure(figsize=(8, 6), layout="constrained")
    axes = figure.add_subplot(xscale="log", xlabel="regret of the recommendation, in just-noticeable differences")
    styles = {"ours": "o", "reuse": "o", "botorch": "s", "dashboard": "^", "random": "x"}
    labels = ["duelsampler", "with reuse", "BoTorch EUBO", "dashboard's GP", "random"]
    for index, ((method, marker), label) in enumerate(zip(styles.items(), labels, strict=True)):
        runs = [column(rows, "regret", method=method, problem=problem.name) for problem in problems]
        logs = [log_regret(regrets) if regrets else np.array([np.nan]) for regrets in runs]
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
    rows = runner.rows(play, [(method, p.name) for p in problems for method in [*PEERS, "first"]], share=3.4)
    many = [("ours", p.name) for p in problems] + [("reuse", p.name) for p in problems if p.group == "one peak"]
    few = [(method, p.name) for method in MODES for p in problems if (method, p.name) not in many]
    rows += runner.rows(play, many, share=2.7) + runner.rows(play, few)
    _draw(rows, problems, images / "regret.png")

    def rate(name: str, case: bool) -> str:
        runs = column(rows, "warnings", method="ours")
        return share_text([given for run in runs for true, given in run.get(name, []) if true == case])

    found = [
        f"in {share_text(_found(rows, 'ours', p))} runs with {p.dims} parameters "
        f"(BoTorch: {share_text(_found(rows, 'botorch', p))})"
        for p in problems
        if p.group == "narrow hill"
    ]
    return {
        "summary": _summary(rows, problems) + f"\n\nThe narrow hill is found {', and '.join(found)}." * bool(found),
        "warnings": table(
            ["Message", "Given when true", "When false"], [[n, rate(n, True), rate(n, False)] for n in _SAID]
        ),
    }
