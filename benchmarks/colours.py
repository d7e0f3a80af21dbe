"""Recorded choices between 37 colours (Palmer and Schloss): one person's record, and BoTorch replayed on it."""

from __future__ import annotations

import functools
import itertools
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.io import loadmat
from scipy.stats import rankdata

from benchmarks.peers import BotorchEUBO
from benchmarks.problems import Array, cone

PEOPLE = range(24)  # The other 24 are kept for checking the result.
CHECKPOINTS = (10, 20, 40)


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
