"""The two figures of Cox and de Vries (2017). The paper gives no constants, so these are ours."""

from __future__ import annotations

import itertools
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy.special import log_ndtr, ndtr
from scipy.stats import norm

import duelsampler as ds
from benchmarks.problems import Array
from benchmarks.runs import Row, Runner, column, table

_STEPS = 40
_GRID = np.linspace(0, 1, 201)
_UTILITIES = {"1-D cone": lambda d: 5 - 10 * abs(d), "1-D bell": lambda d: 5 * np.exp(-((d / 0.2) ** 2))}


def _gp_thompson(wins: list[tuple[float, float]], rng: np.random.Generator) -> float:
    """A draw's maximum, from a probit GP whose squared-exponential kernel maximises Laplace's evidence."""
    if not wins:
        return float(rng.choice(_GRID))
    (won, lost), fits = np.array(wins).T, []
    # A sine basis weighted by the kernel's spectrum (Solin and Särkkä), on a box three times as wide.
    frequencies = np.pi * np.arange(1, 61) / 3
    difference = np.sin(np.outer(won + 1, frequencies)) - np.sin(np.outer(lost + 1, frequencies))
    for length, height in itertools.product((0.06, 0.12, 0.25, 0.5), (1, 3, 9)):
        scale = height * np.sqrt(np.sqrt(2 * np.pi) * length / 1.5) * np.exp(-((length * frequencies) ** 2) / 4)
        design, weights = difference * scale, np.zeros(len(scale))
        for _ in range(7):
            margin = design @ weights
            slope = np.exp(-(margin**2) / 2 - log_ndtr(margin)) * norm.pdf(0)
            precision = np.eye(len(scale)) + design.T * (slope * (slope + margin)) @ design
            weights += np.linalg.solve(precision, design.T @ slope - weights)
        evidence = log_ndtr(design @ weights).sum() - weights @ weights / 2 - np.linalg.slogdet(precision)[1] / 2
        fits.append((evidence, scale, weights, precision))
    _, scale, weights, precision = max(fits, key=lambda fit: fit[0])
    draw = weights + np.linalg.solve(np.linalg.cholesky(precision).T, rng.standard_normal(len(scale)))
    return float(_GRID[(np.sin(np.outer(_GRID + 1, frequencies)) @ (scale * draw)).argmax()])


def play(method: str, name: str, seed: int) -> Row:
    rng = np.random.default_rng(seed)
    peak, incumbent = rng.uniform(0.1, 0.9), rng.random()
    optimizer = ds.Optimizer(
        {"x": ds.Float(0, 1)}, seed=seed, model="cone", strategy="thompson", start={"x": incumbent}
    )
    wins, values = [], []
    for _ in range(_STEPS):
        duel = optimizer.ask() if method == "Cone-Thompson" else None
        challenger = duel.options[1]["x"] if duel else _gp_thompson(wins, rng)
        values.append(float(_UTILITIES[name](challenger - peak)))
        winner = int(values[-1] + rng.standard_normal() > _UTILITIES[name](incumbent - peak))
        wins.append((challenger, incumbent) if winner else (incumbent, challenger))
        incumbent = wins[-1][0]
        if duel:
            optimizer.tell(duel, winner=winner)
    return {"values": np.round(values, 3).tolist()}


def _likelihood_maps(path: Path) -> None:
    figure = Figure(figsize=(9, 3.1), layout="constrained")
    peaks, won, lost = np.dstack(np.meshgrid(_GRID, _GRID)), np.array([0.4, 0.6]), np.array([0.6, 0.4])
    shapes = {"bell": lambda q: 3 * np.exp(-q), "cone": lambda q: -np.sqrt(q), "parabola": lambda q: -q}
    for axes, (name, profile) in zip(figure.subplots(1, 3), shapes.items(), strict=True):
        first, second = (profile(25 * ((option - peaks) ** 2).sum(axis=2)) for option in (won, lost))
        image = axes.imshow(ndtr(first - second), origin="lower", extent=(0, 1, 0, 1), cmap="RdBu", vmin=0, vmax=1)
        axes.plot(*won, "wo", *lost, "wX", markeredgecolor="k", markersize=8)
        axes.set(title=name, xticks=[0, 1], yticks=[0, 1])
    figure.colorbar(image, label="chance of the answer")
    figure.savefig(path)


def report(runner: Runner, images: Path) -> dict[str, str]:
    _likelihood_maps(images / "likelihood.png")
    methods = ["Cone-Thompson", "GP-Thompson"]
    rows = runner.rows(play, itertools.product(methods, _UTILITIES), share=1.5)
    figure, lines = Figure(figsize=(8, 3.3), layout="constrained"), []
    for axes, name in zip(figure.subplots(1, 2), _UTILITIES, strict=True):
        totals: list[Array] = [np.cumsum(column(rows, "values", method=m, problem=name), axis=1) for m in methods]
        for method, total in zip(methods, totals, strict=True):
            steps, mean, spread = np.arange(1, _STEPS + 1), total.mean(axis=0), 2 * total.std(axis=0)
            axes.plot(steps, mean, label=method)
            axes.fill_between(steps, mean - spread, mean + spread, alpha=0.2)
        axes.set(title=name, xlabel="step", ylabel="cumulative value")
        axes.legend(frameon=False)
        lead = totals[0][:, -1] - totals[1][:, -1]
        ends = [f"{total[:, -1].mean():.0f} ± {2 * total[:, -1].std():.0f}" for total in totals]
        lines.append([name, *ends, f"{lead.mean():.1f} ± {2 * lead.std() / len(lead) ** 0.5:.1f}"])
    figure.savefig(images / "paper.png")
    header = ["Utility", *(f"{method} (± 2 sd)" for method in methods), "The cone's lead (± 2 standard errors)"]
    return {"paper": table(header, lines)}
