"""What the Gaussian process's fit says: predictions in closed form, and whole functions as draws."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from duelsampler.inference.filtering import Component, ProcessFit
from duelsampler.model import kernel as kernels
from duelsampler.model import priors
from duelsampler.model.geometry import chart, squared_distances
from duelsampler.model.ops import ndtr
from duelsampler.model.pairs import Pairs
from duelsampler.space.parameters import Array
from duelsampler.space.space import Space


def _allot(fit: ProcessFit, count: int) -> list[tuple[Component, int]]:
    """Shares out the draws among the kernels, by weight."""
    weights = np.array([component.weight for component in fit.components])
    chosen = np.searchsorted(np.cumsum(weights)[:-1], (np.arange(count) + 0.5) / count * weights.sum())
    return [(fit.components[index], int(share)) for index, share in enumerate(np.bincount(chosen)) if share]


def _noise(rng: np.random.Generator, covariance: Array, count: int) -> Array:
    root = np.linalg.cholesky(covariance + 1e-9 * np.eye(len(covariance)))
    return np.asarray(root @ rng.standard_normal((len(root), count)))


def _waves(charted: Array, length: float) -> Array:
    """Random Fourier features: with standard normal weights, they give a draw of the prior's joint part."""
    angles = charted @ (kernels.frequencies(charted.shape[1]) / np.float32(length))
    return np.hstack([np.cos(angles), np.sin(angles)]) * np.float32(
        ((1 - priors.ADDITIVE_SHARE) / angles.shape[1]) ** 0.5
    )


@dataclass(frozen=True)
class ProcessDraws:
    """Each draw is a draw of the prior, plus a bump at each of the basis's points (Matheron's rule)."""

    space: Space
    centres: Array  # charted
    weights: dict[float, Array]  # for each length, (separate features + waves + centres, draws)

    def __len__(self) -> int:
        return sum(weights.shape[1] for weights in self.weights.values())

    def thinned(self, count: int) -> ProcessDraws:
        step = max(1, len(self) // max(count, 1))
        return replace(self, weights={length: weights[:, ::step] for length, weights in self.weights.items()})

    def utility(self, points: Array) -> Array:
        """(N, S), in units of the judge's noise."""
        charted = chart(self.space, points)
        distances = np.sqrt(squared_distances(charted, self.centres)).astype(np.float32)
        charted, separate = charted.astype(np.float32), kernels.separate_features(self.space, points)
        return np.hstack(
            [
                np.hstack([separate, _waves(charted, length), kernels.together(distances, length)]) @ weights
                for length, weights in self.weights.items()
            ]
        )


def draw_functions(
    space: Space, fit: ProcessFit, judges: Array, contexts: Array, count: int, rng: np.random.Generator
) -> ProcessDraws:
    """Draws of the mean utility of these judges in these contexts. Mirrored pairs make their mean exact."""
    basis, by_length = fit.basis, dict[float, list[Array]]()
    centres, sides = chart(space, basis.points), np.zeros((len(basis), len(basis.points)))
    sides[np.arange(len(basis))[:, None], basis.ends] = 1, -1
    separate = kernels.separate_features(space, basis.points)
    for component, half in _allot(fit, (count + 1) // 2):
        kernel = component.kernel
        own = float(kernel.shared(judges @ judges, contexts @ contexts))
        shared = kernel.shared(judges[basis.judge], contexts[basis.context])
        scales = kernels.separate_scales(space, kernel.length)
        waves = sides @ np.hstack([separate * scales, _waves(centres.astype(np.float32), kernel.length)])
        prior = own**0.5 * rng.standard_normal((waves.shape[1], half))
        # The basis's margins in that draw of the prior: the part that the audience's utility explains, and the rest.
        rest = fit.prior.of(kernel) - fit.prior.spatial(kernel.length) * np.outer(shared, shared / own)
        margins = (shared / own)[:, None] * (waves @ prior) + _noise(rng, rest, half)
        to_bumps = (sides.T * shared) @ component.whitener.T
        bumps = to_bumps @ (_noise(rng, component.covariance, half) - component.whitener @ margins)
        mean = np.concatenate([np.zeros(len(prior)), to_bumps @ component.mean])[:, None]
        deviation = np.vstack([prior, bumps])
        draws = np.hstack([mean + deviation, mean - deviation])
        # The bumps' separate parts are sums of the features, so they join those features' weights.
        draws[: len(scales)] = scales[:, None] * (draws[: len(scales)] + (separate * scales).T @ draws[len(prior) :])
        by_length.setdefault(kernel.length, []).append(draws)
    weights = {length: np.hstack(parts).astype(np.float32) for length, parts in by_length.items()}
    return ProcessDraws(space, centres, weights)


def held_out_chances(space: Space, fit: ProcessFit, pairs: Pairs, rows: Array) -> Array:
    """(M, kernels): the chance of each of these pairs' outcomes, with its whole answer's measurements taken out."""
    chosen = pairs if len(rows) == len(pairs) else pairs.take(rows)
    cross = fit.prior if chosen is fit.basis else kernels.Covariance(space, chosen, fit.basis)
    _, starts, sizes = np.unique(chosen.answer, return_index=True, return_counts=True)
    chances = np.empty((len(rows), len(fit.components)))
    for column, component in enumerate(fit.components):
        features = cross.of(component.kernel) @ component.whitener.T
        rest = np.maximum(cross.variances(component.kernel) - (features**2).sum(axis=1), 0)
        spread, means = features @ component.covariance, features @ component.mean
        for size in np.unique(sizes):
            own = starts[sizes == size, None] + np.arange(size)
            covariance = spread[own] @ features[own].mT
            undo = np.linalg.inv(np.eye(size) - covariance * component.precision[rows[own]][:, None])
            mean = undo @ (means[own, None] - covariance @ component.pull[rows[own], None])
            variance = np.diagonal(undo @ covariance, axis1=1, axis2=2)
            chances[own, column] = ndtr(mean[..., 0] / np.sqrt(1 + rest[own] + variance))
    return chances


def win_probabilities(space: Space, fit: ProcessFit, pairs: Pairs) -> Array:
    """For each pair, the chance that its own judge, in its own context, picks the first."""
    cross, chances = kernels.Covariance(space, pairs, fit.basis), []
    for component in fit.components:
        features = cross.of(component.kernel) @ component.whitener.T
        learned = ((features - features @ component.covariance) * features).sum(axis=1)
        variance = np.maximum(cross.variances(component.kernel) - learned, 0)
        chances.append(ndtr(features @ component.mean / np.sqrt(1 + variance)))
    return np.average(chances, axis=0, weights=[component.weight for component in fit.components])
