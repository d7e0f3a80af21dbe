"""Recorded choices between 37 colours (Palmer and Schloss): each person's record, and runs replayed on it."""

from __future__ import annotations

import functools
import itertools
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.io import loadmat
from scipy.stats import rankdata

import duelsampler as ds
from benchmarks.peers import BotorchEUBO
from benchmarks.problems import Array, cone
from benchmarks.runs import FIRST_SEED, Row, Runner, column, mean_text, share_text, standard_error, table

PEOPLE = range(24)  # The other 24 are kept for checking the result.
CHECKPOINTS = (10, 20, 40)
SPACE = dict.fromkeys("Lab", ds.Float(0, 1))


@dataclass(frozen=True)
class Person:
    colours: Array  # (37, 3): CIELAB, each column scaled to [0, 1]
    picks: Array  # [first, second] is 1 if the first was picked, and 2 if the second was

    @functools.cached_property
    def wins(self) -> Array:
        """(answers, winner and loser)."""
        rows = [np.argwhere(self.picks == 1), np.argwhere(self.picks == 2)[:, ::-1]]
        return np.array([row for row in np.vstack(rows) if row[0] != row[1]])

    @functools.cached_property
    def ranks(self) -> Array:
        """Each colour's rank by its share of wins, from 1."""
        won, lost = (np.bincount(side, minlength=len(self.colours)) for side in self.wins.T)
        return rankdata(-won / (won + lost))

    def winner(self, first: int, second: int) -> int | None:
        return {1: 0, 2: 1}.get(self.picks[first, second])

    @functools.cached_property
    def settings(self) -> list[dict[str, float]]:
        return [dict(zip(SPACE, colour, strict=True)) for colour in self.colours.tolist()]

    def optimizer(self, seed: int) -> ds.Optimizer:
        return ds.Optimizer(SPACE, candidates=self.settings, seed=seed)

    def answer(self, optimizer: ds.Optimizer, duel: ds.Duel) -> None:
        winner = self.winner(*map(self.settings.index, duel.options))
        optimizer.skip(duel) if winner is None else optimizer.tell(duel, winner=winner)

    def rank(self, advice: ds.Recommendation) -> float:
        return float(self.ranks[self.settings.index(advice.params)])


@functools.cache
def read(path: Path, person: int) -> Person:
    record = loadmat(path)
    lab = record["CIELAB"].astype(float)
    return Person((lab - lab.min(axis=0)) / np.ptp(lab, axis=0), record["SingPrefAFCload"][:, :, person])


def replay_botorch(person: Person, seed: int) -> list[float]:
    """The rank of the highest posterior mean at each checkpoint. Each duel has the highest EUBO of all pairs."""
    import torch
    from botorch.acquisition.preference import AnalyticExpectedUtilityOfBestOption

    peer, ranks, model = BotorchEUBO(cone(np.random.default_rng(0), 3), seed), [], None
    pairs, colours = np.array(list(itertools.combinations(range(len(person.colours)), 2))), torch.tensor(person.colours)
    for count in range(1, CHECKPOINTS[-1] + 1):
        if count <= peer.OPENING_DUELS:
            pair = pairs[peer.rng.integers(len(pairs))]
        else:
            with torch.no_grad():
                pair = pairs[int(AnalyticExpectedUtilityOfBestOption(pref_model=model)(colours[pairs]).argmax())]
        pair = peer.rng.permutation(pair)
        if (winner := person.winner(*pair)) is not None:
            peer.tell(person.colours[pair], winner)
        model = peer.model() if count >= peer.OPENING_DUELS else None
        if count in CHECKPOINTS:
            ranks.append(float(person.ranks[int(model.posterior(colours).mean.argmax())]))
    return ranks


def replay(person: Person, seed: int) -> Row:
    optimizer, ranks = person.optimizer(seed), []
    for count in range(1, CHECKPOINTS[-1] + 1):
        person.answer(optimizer, optimizer.ask())
        if count in CHECKPOINTS:
            ranks.append(person.rank(advice := optimizer.recommend()))
    return {"ranks": ranks, "called random": any("look random" in warning for warning in advice.warnings)}


def play(path: Path, method: str, name: str, seed: int) -> Row:
    person = read(path, int(name.removeprefix("colours-")))
    if method == "botorch":
        warnings.simplefilter("ignore")
        return {"ranks": replay_botorch(person, seed)}
    return replay(person, seed)


def report(runner: Runner, path: Path) -> dict[str, str]:
    repeats, methods = range(max(2 * runner.seeds // 3, 1)), {"ours": "duelsampler", "botorch": "BoTorch"}
    jobs = [(m, f"colours-{p}", FIRST_SEED + 100 * r + p) for m in methods for r in repeats for p in PEOPLE]
    rows = runner.run(functools.partial(play, path), jobs)

    def ranks(method: str) -> Array:
        """(people, checkpoints). The errors are over people, as one person's runs are alike."""
        runs = [[r["ranks"] for r in rows if (r["method"], r["problem"]) == (method, f"colours-{p}")] for p in PEOPLE]
        return np.array([np.mean(own, axis=0) for own in runs])

    lines: list[list[object]] = [
        [label, sum(row["method"] == m for row in rows), *map(mean_text, [*ranks(m).T, ranks(m).mean(axis=1)])]
        for m, label in methods.items()
    ]
    ours, theirs = (np.column_stack([ranks(m), ranks(m).mean(axis=1)]) for m in methods)
    ratios = ours.mean(axis=0) / theirs.mean(axis=0)
    errors = [standard_error(part) for part in ((ours - ratios * theirs) / theirs.mean(axis=0)).T]
    lines.append(["Ratio", "", *(f"{ratio:.2f} ± {error:.2f}" for ratio, error in zip(ratios, errors, strict=True))])
    ranked = table(["Rank of the pick", "Runs", *(f"{count} duels" for count in CHECKPOINTS), "Mean"], lines)
    alarms = share_text(column(rows, "called random", method="ours"))
    return {
        "replay": f'{ranked}\n\nAfter {CHECKPOINTS[-1]} duels, {alarms} runs were told that "the answers look random".'
    }
