"""Learns from recorded comparisons of an animation, and measures how well it predicts held-out ones.

The data are `experiments/animation/data` in github.com/RaulAstudillo06/qEUBO (MIT licence), from
Astudillo, Lin, Bakshy and Frazier, arXiv:2303.15746.
"""

import argparse
from pathlib import Path

import numpy as np

import duelsampler as ds

SPACE = {f"x{index}": ds.Float(0, 1) for index in range(5)}
FOLDS = np.array_split(np.random.default_rng(0).permutation(100), 10)


def read(folder):
    """(comparisons, winner and loser, parameters)."""
    return np.loadtxt(folder / "datapoints_norm.txt")[np.loadtxt(folder / "responses.txt").astype(int)]


def settings(comparison):
    return [dict(zip(SPACE, row, strict=True)) for row in comparison]


def learn(comparisons, model="auto"):
    optimizer = ds.Optimizer(SPACE, seed=0, model=model)
    for comparison in comparisons:
        optimizer.tell(optimizer.attach(settings(comparison)), winner=0)
    return optimizer


def held_out_losses(comparisons, model="auto"):
    losses = np.empty(len(comparisons))
    for fold in FOLDS:
        optimizer = learn(np.delete(comparisons, fold, axis=0), model)
        losses[fold] = [-np.log(optimizer.win_probability(*settings(pair))) for pair in comparisons[fold]]
    return losses


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds datapoints_norm.txt and responses.txt")
    recorded = read(parser.parse_args().folder)
    print(learn(recorded).recommend())
    print(f"\nHeld-out log loss over ten folds: {held_out_losses(recorded).mean():.3f} (guessing gives 0.693)")
