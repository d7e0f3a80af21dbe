"""Held-out log loss on recorded comparisons, beside BoTorch's PairwiseGP on the same folds."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from scipy.special import ndtr

from benchmarks.peers import BotorchEUBO
from benchmarks.problems import Array, cone
from benchmarks.runs import table
from examples.animation import FOLDS, held_out_losses, read


def _gp_losses(comparisons: Array) -> Array:
    import torch

    losses = np.empty(len(comparisons))
    for fold in FOLDS:
        peer = BotorchEUBO(cone(np.random.default_rng(0), comparisons.shape[2]), seed=0)
        for pair in np.delete(comparisons, fold, axis=0):
            peer.tell(pair, 0)
        belief = peer.model().posterior(torch.tensor(comparisons[fold])).distribution
        margin, variance = (
            belief.mean.detach().numpy() @ [1, -1],
            belief.covariance_matrix.detach().numpy() @ [1, -1] @ [1, -1],
        )
        losses[fold] = -np.log(ndtr(margin / np.sqrt(2 + variance)))
    return losses


def report(folder: Path) -> dict[str, str]:
    comparisons = read(folder)
    gp = _gp_losses(comparisons)
    lines = [["BoTorch's `PairwiseGP`", f"{gp.mean():.3f}", "–"]]
    for model in ("auto", "cone"):
        excess = held_out_losses(comparisons, model) - gp
        error = excess.std(ddof=1) / len(excess) ** 0.5
        lines.append([f'`model="{model}"`', f"{(gp + excess).mean():.3f}", f"{excess.mean():+.3f} ± {error:.3f}"])
    return {"animation": table(["Model", "Log loss", "Less the GP's (± paired standard error)"], lines)}
