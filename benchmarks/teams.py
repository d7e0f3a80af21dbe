"""What judges and contexts gain from each other's answers, and what ratings tell."""

from __future__ import annotations

import functools
import itertools
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import duelsampler as ds
from benchmarks import colours
from benchmarks.players import Ours, score, to_points
from benchmarks.problems import PROBLEMS, REPORTED, Array, Instance
from benchmarks.runs import FIRST_SEED, Row, Runner, column, geometric_text, log_regret, mean_text, table

_PROBLEM = PROBLEMS["listener-4"]
_EARLIER, _EARLIER_ANSWERS = 8, 30
SPREAD = 0.1


class Listener:
    """A simulated judge whose utility is the problem's, moved to another peak."""

    def __init__(self, instance: Instance, peak: Array) -> None:
        shared, peak = instance.landscape, np.clip(peak, 0.02, 0.98)
        moved = replace(shared, utility=lambda x: shared.utility(x - peak + shared.optimum), optimum=peak)
        self.instance = replace(instance, landscape=moved)

    def optimizer(self, seed: int) -> ds.Optimizer:
        return Ours(self.instance.landscape, seed).optimizer

    def answer(self, optimizer: ds.Optimizer, duel: ds.Duel) -> None:
        optimizer.tell(duel, winner=int(self.instance.perceive(to_points(duel)).argmax()))


Judge = Listener | colours.Person


def _run(judge: Judge, optimizer: ds.Optimizer, duels: int, name: str | None = None) -> None:
    for _ in range(duels):
        judge.answer(optimizer, optimizer.ask(judge=name))


def _score(judge: Judge, advice: ds.Recommendation) -> Row:
    return score(advice, judge.instance) if isinstance(judge, Listener) else {"regret": judge.rank(advice)}


def _newcomers(judges: list[Judge], seed: int) -> Row:
    """Each judge has a cold run, and is then a newcomer to the cold runs of the eight before them."""
    row: Row = {"cold 10": [], "cold 20": [], "warm 10": []}
    runs = [judge.optimizer(100 * seed + index) for index, judge in enumerate(judges)]
    for judge, optimizer in zip(judges, runs, strict=True):
        for count in (10, 20):
            _run(judge, optimizer, 10)
            row[f"cold {count}"].append(_score(judge, optimizer.recommend()))
        _run(judge, optimizer, _EARLIER_ANSWERS - 20)
    for index, judge in enumerate(judges):
        optimizer = judge.optimizer(100 * seed + index)
        for other in range(index - _EARLIER, index):
            for answer in runs[other].history:
                optimizer.tell(optimizer.attach(answer.duel.options), winner=answer.winner, judge=str(other))
        _run(judge, optimizer, 10, "newcomer")
        row["warm 10"].append(_score(judge, optimizer.recommend(judge="newcomer")))
    return row


def _lab(instance: Instance, seed: int) -> Row:
    """Six listeners in three scenes. They take turns, and come to each scene in turn."""
    rng, peak = instance.rng, instance.landscape.optimum
    people, scenes = (SPREAD * rng.standard_normal((count, len(peak))) for count in (6, 3))
    cells = {(str(j), str(c)): Listener(instance, peak + people[j] + scenes[c]) for c in range(3) for j in range(6)}
    together, row = Ours(instance.landscape, seed).optimizer, {"apart": [], "together": []}
    for _, ((judge, context), listener) in itertools.product(range(15), cells.items()):
        listener.answer(together, together.ask(judge=judge, context=context))
    for index, ((judge, context), listener) in enumerate(cells.items()):
        _run(listener, apart := listener.optimizer(100 * seed + index), 15)
        row["apart"].append(_score(listener, apart.recommend()))
        row["together"].append(_score(listener, together.recommend(judge=judge, context=context)))
    return row


def _ratings(instance: Instance, seed: int, count: int) -> Row:
    """Scores from 1 to 9, of random settings."""
    player, points = Ours(instance.landscape, seed), instance.landscape.sample(instance.rng, count)
    felt = instance.perceive(points)
    for point, value in zip(points, np.clip(np.round(5 + 2 * (felt - felt.mean()) / felt.std()), 1, 9), strict=True):
        player.optimizer.rate(player.setting(point), value)
    return score(player.optimizer.recommend(), instance)


def play(path: Path | None, method: str, name: str, seed: int) -> Row:
    if method == "ours from ratings":
        return _ratings(PROBLEMS[name].instance(seed), seed, 60)
    instance = _PROBLEM.instance(seed)
    if name == "colour judges":
        assert path is not None
        people = np.random.default_rng(seed).permutation(colours.PEOPLE)[:12]
        return _newcomers([colours.read(path, int(person)) for person in people], seed)
    if name == "lab":
        return _lab(instance, seed)
    if name.endswith("ratings"):
        return _ratings(instance, seed, int(name.split()[0]))
    shape = _EARLIER + 1, _PROBLEM.dims
    similar = instance.landscape.optimum + SPREAD * instance.rng.standard_normal(shape)
    peaks = similar if name == "similar listeners" else instance.rng.uniform(0.1, 0.9, shape)
    return _newcomers([Listener(instance, peak) for peak in peaks], seed)


def coffee(folder: Path) -> ds.Recommendation:
    ratings = pd.read_csv(folder / "ratings.csv")
    space = {name: ds.Float(ratings[name].min(), ratings[name].max()) for name in ("celsius", "strength", "extraction")}
    optimizer = ds.Optimizer(space, seed=FIRST_SEED)
    for row in ratings.to_dict("records"):
        optimizer.rate({name: row[name] for name in space}, row["rating"], judge=row["judge"])
    return optimizer.recommend()


def report(runner: Runner, colour_file: Path | None) -> dict[str, str]:
    compared = {
        "similar listeners": ("A newcomer to similar listeners: 10 duels, against 20 cold", "warm 10", "cold 20"),
        "unrelated listeners": ("To unrelated listeners: 10, against 10 cold", "warm 10", "cold 10"),
        "colour judges": ("To the recorded colour judges (rank): 10, against 10 cold", "warm 10", "cold 10"),
        "lab": ("6 listeners × 3 scenes, against 18 runs", "together", "apart"),
    }
    if not colour_file:
        del compared["colour judges"]
    playing, lines = functools.partial(play, colour_file), []
    rows = runner.rows(playing, [("ours", name) for name in compared])
    for name, (label, *fields) in compared.items():
        shared, cold = ([run for runs in column(rows, field, problem=name) for run in runs] for field in fields)
        logs = [log_regret(column(runs, "regret")) for runs in (shared, cold)]
        held = mean_text(column(shared, "covered"), ".0%") if name != "colour judges" else "–"
        lines.append([label, len(shared), *map(geometric_text, [*logs, logs[0] - logs[1]]), held])
    return {"teams": table(["", "Runs", "Regret", "Cold", "Ratio", "Held"], lines)}


def ratings_report(runner: Runner, coffees: Path | None) -> dict[str, str]:
    playing, lines = functools.partial(play, None), []
    rows = runner.rows(playing, [("ours", name) for name in ("12 ratings", "60 ratings")], share=6)
    groups = {f"{n} ratings of a bell": [row for row in rows if row["problem"] == f"{n} ratings"] for n in (12, 60)}
    groups["60 ratings of each problem"] = runner.rows(playing, [("ours from ratings", p.name) for p in REPORTED])
    for label, own in groups.items():
        regrets, held = (column(own, field) for field in ("regret", "covered"))
        lines.append([label, len(regrets), geometric_text(log_regret(regrets)), mean_text(held, ".0%")])
    tables = {"ratings": table(["", "Runs", "Regret", "Held"], lines)}
    return tables | ({"coffee": f"```text\n{replace(coffee(coffees), judge_notes={})}\n```"} if coffees else {})
