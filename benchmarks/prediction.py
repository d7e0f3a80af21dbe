"""Held-out log loss on recorded answers, beside BoTorch's PairwiseGP on the same splits."""

from __future__ import annotations

import functools
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import ndtr

import duelsampler as ds
from benchmarks import colours
from benchmarks.peers import BotorchEUBO
from benchmarks.problems import Array, cone
from benchmarks.runs import FIRST_SEED, Row, Runner, column, mean_text, table
from examples import animation


def _botorch_chances(known: Array, held_out: Array) -> Array:
    """Both are (comparisons, winner and loser, parameters)."""
    import torch

    warnings.simplefilter("ignore")
    peer = BotorchEUBO(cone(np.random.default_rng(0), known.shape[2]), seed=0)
    for pair in known:
        peer.tell(pair, 0)
    belief = peer.model().posterior(torch.tensor(held_out)).distribution
    margin = belief.mean.detach().numpy() @ [1, -1]
    return np.asarray(ndtr(margin / np.sqrt(2 + belief.covariance_matrix.detach().numpy() @ [1, -1] @ [1, -1])))


def _our_chances(known: Array, held_out: Array) -> Array:
    space = {f"x{index}": ds.Float(0, 1) for index in range(known.shape[2])}
    optimizer = ds.Optimizer(space, seed=0)
    for pair in known:
        optimizer.tell(optimizer.attach([dict(zip(space, row, strict=True)) for row in pair]), winner=0)
    return np.array([optimizer.win_probability(*(dict(zip(space, row, strict=True)) for row in p)) for p in held_out])


def play(path: Path, method: str, name: str, seed: int) -> Row:
    number = int(name.rpartition("-")[2])
    if name.startswith("animation"):
        comparisons, fold = animation.read(path), animation.FOLDS[number]
        known, held_out = np.delete(comparisons, fold, axis=0), comparisons[fold]
    else:
        person = colours.read(path, number)
        known, held_out = np.split(person.colours[np.random.default_rng(seed).permutation(person.wins)[:140]], [40])
    chances = (_botorch_chances if method == "botorch" else _our_chances)(known, held_out)
    return {"loss": float(-np.log(chances).mean())}


def _beside_botorch(runner: Runner, path: Path, names: list[str], repeats: int) -> list[str]:
    jobs = [
        (method, name, FIRST_SEED + 100 * repeat + index)
        for method in ("ours", "botorch")
        for index, name in enumerate(names)
        for repeat in range(repeats)
    ]
    rows = runner.run(functools.partial(play, path), jobs)
    ours, theirs = (
        np.array([np.mean(column(rows, "loss", method=method, problem=name) or np.nan) for name in names])
        for method in ("ours", "botorch")
    )
    return [mean_text(ours, ".3f"), f"{theirs.mean():.3f}", mean_text(ours - theirs, "+.3f")]


def sound_losses(folder: Path) -> list[float]:
    """Each listener's log loss on the second round, after half of the first."""
    first, second = (pd.read_csv(folder / f"{name}-round.csv") for name in ("first", "second"))
    optimizer = ds.Optimizer({"mode": ds.Categorical(sorted({*first.a_mode, *first.b_mode}))}, seed=0)

    def duel(row: pd.Series) -> tuple[list[dict[str, str]], dict[str, str]]:
        options = [{"mode": row.a_mode}, {"mode": row.b_mode}][:: 1 if row.winner == "a" else -1]
        return options, {"judge": row.judge, "context": row.context}

    for options, names in map(duel, first.groupby(["judge", "context"]).sample(14, random_state=0).itertuples()):
        optimizer.tell(optimizer.attach(options, **names), winner=0)
    chances = [optimizer.win_probability(*options, **names) for options, names in map(duel, second.itertuples())]
    return list(second.assign(loss=-np.log(chances)).groupby("judge").loss.mean())


def report(runner: Runner, colour_file: Path | None, animations: Path | None, sounds: Path | None) -> dict[str, str]:
    lines = []
    if colour_file:
        names = [f"predict-colours-{person}" for person in colours.PEOPLE]
        lines.append(["Colours", *_beside_botorch(runner, colour_file, names, max(runner.seeds // 3, 1))])
    if animations:
        names = [f"animation-{fold}" for fold in range(len(animation.FOLDS))]
        lines.append(["Animation", *_beside_botorch(runner, animations, names, 1)])
    if sounds:
        lines.append(["Sound", mean_text(sound_losses(sounds), ".3f"), "–", "–"])
    return {"prediction": table(["Log loss", "duelsampler", "BoTorch", "Difference"], lines)} if lines else {}
