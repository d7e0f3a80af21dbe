"""Whether differences between items mean what they say, among simulated judges who each have a taste of their own."""

from __future__ import annotations

import itertools

import numpy as np
from scipy.special import ndtr

import duelsampler as ds
from benchmarks.problems import Array
from benchmarks.runs import Row, Runner, column, mean_text, share_text, table

_JND = 0.6745
_PANELS = (3, 8, 30)  # judges
_ITEMS, _EACH = 6, 45  # and duels a judge
_OWN_TASTE = 0.3, 1.2  # its spread lies between these, in units of a judge's noise
_STUDIES = 20  # times the usual number of seeds


def _study(merits: Array, judges: int, own: float, each: int, rng: np.random.Generator) -> ds.Optimizer:
    # With one seed for all, the luck of its few draws of the hyperparameters would be in every study.
    optimizer = ds.Optimizer({"item": ds.Categorical(list(range(len(merits))))}, seed=round(own * 1e6))
    for judge, taste in enumerate(merits + own * rng.standard_normal((judges, len(merits)))):
        for _ in range(each):
            a, b = rng.choice(len(merits), 2, replace=False).tolist()
            duel = optimizer.attach([{"item": a}, {"item": b}])
            optimizer.tell(duel, winner=int(taste[b] - taste[a] > rng.standard_normal()), judge=str(judge))
    return optimizer


def _panel(judges: int, rng: np.random.Generator) -> Row:
    merits, own = rng.standard_normal(_ITEMS), rng.uniform(*_OWN_TASTE)
    optimizer, held, misses = _study(merits, judges, own, _EACH, rng), [], []
    for a, b in itertools.combinations(range(_ITEMS), 2):
        gap, margin = optimizer.difference({"item": a}, {"item": b}), (merits[a] - merits[b]) / np.sqrt(1 + 2 * own**2)
        held.append(gap.low <= margin / _JND <= gap.high)
        misses.append(np.sign(gap.score) * (ndtr(margin) - ndtr(gap.score * _JND)))
    return {"held": float(np.mean(held)), "miss": float(np.mean(misses))}


def play(method: str, name: str, seed: int) -> Row:
    judges, rng = int(name.split()[0]), np.random.default_rng(seed)
    if "equal" not in name:
        return _panel(judges, rng)
    chances = _study(np.zeros(2), judges, rng.uniform(*_OWN_TASTE), 20, rng).recommend().choices["item"]
    return {"sure": max(chances.values()) >= 0.975}


def report(runner: Runner) -> dict[str, str]:
    names = [f"{judges} judges{equal}" for judges in _PANELS for equal in ("", ", equal")]
    rows, lines = runner.rows(play, [("ours", name) for name in names], share=_STUDIES), []
    for name, equal in zip(names[::2], names[1::2], strict=True):
        held, misses = (column(rows, field, problem=name) for field in ("held", "miss"))
        sure = share_text(column(rows, "sure", problem=equal))
        lines.append([name, mean_text(held, ".1%"), mean_text(100 * np.array(misses), "+.1f"), sure])
    header = ["", "90% intervals that hold", "Wins, less those promised (points)", "Two equal items: one has 97.5%"]
    return {"differences": table(header, lines)}
