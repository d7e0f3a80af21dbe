"""Whole functions, drawn from the Gaussian process."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from duelsampler.members.base import Draws
from duelsampler.members.gp.belief import GPBelief
from duelsampler.members.gp.kernel import Kernel, KernelStructure
from duelsampler.model.geometry import chart, squared_distances
from duelsampler.model.team import Shares
from duelsampler.space.parameters import Array
from duelsampler.space.space import Space


@dataclass(frozen=True)
class GPDraws(Draws):
    """Each draw is a draw of the prior, plus a bump at each of the basis's points (Matheron's rule)."""

    structure: KernelStructure
    centres: Array  # charted
    parts: list[tuple[Kernel, Array]]  # with weights: (features + waves + centres, draws)

    def __len__(self) -> int:
        return sum(weights.shape[1] for _, weights in self.parts)

    def take(self, which: Array) -> GPDraws:
        parts = []
        for kernel, weights in self.parts:
            if len(own := which[(which >= 0) & (which < weights.shape[1])]):
                parts.append((kernel, weights[:, own]))
            which = which - weights.shape[1]
        return replace(self, parts=parts)

    def stiffness(self, space: Space) -> Array:
        """By the kernels' lengths."""
        rows = [np.tile(np.exp(-2 * kernel.log_lengths), (weights.shape[1], 1)) for kernel, weights in self.parts]
        return np.asarray((stiffness := np.vstack(rows)) / stiffness.sum(axis=1, keepdims=True))

    def _design(self, kernel: Kernel, charted: Array, features: Array) -> Array:
        scaled = kernel.scaled(charted)
        distances = np.sqrt(squared_distances(scaled, kernel.scaled(self.centres)).astype(np.float32))
        return np.hstack([features, kernel.waves(scaled), kernel.joint(distances)[0]])

    def utility(self, points: Array) -> Array:
        charted, features = chart(self.structure.space, points), self.structure.features(points)
        return np.hstack([self._design(kernel, charted, features) @ weights for kernel, weights in self.parts])

    def own_utility(self, points: Array) -> Array:
        ends = np.cumsum([weights.shape[1] for _, weights in self.parts])[:-1]
        charts, features = (
            np.split(x, ends) for x in (chart(self.structure.space, points), self.structure.features(points))
        )
        parts = zip(self.parts, charts, features, strict=True)
        return np.concatenate([np.einsum("ij,ji->i", self._design(k, *own), weights) for (k, weights), *own in parts])


def draw_weights(belief: GPBelief, site_shift: Array, shares: Shares, half: int, rng: np.random.Generator) -> Array:
    """Of twice `half` draws of the audience's utility. They are mirrored, which makes their mean exact."""
    projection, (judges, contexts) = belief.projection, shares
    kernel, basis = projection.kernel, projection.basis
    own = float(kernel.shared(judges @ judges, contexts @ contexts))
    shared = kernel.shared(judges[basis.observations.judge], contexts[basis.observations.context])
    scales = np.sqrt(kernel.variances)
    waves = np.hstack([basis.features * scales, basis.of(kernel.waves(kernel.scaled(basis.charted)))])
    prior = own**0.5 * rng.standard_normal((waves.shape[1], half))
    # The basis's margins in that draw of the prior: the part that the audience's utility explains, and the rest.
    rest = np.linalg.cholesky(projection.matrix - projection.among_basis.spatial * np.outer(shared, shared / own))
    noise = rng.standard_normal((2, len(rest), half))
    margins = (shared / own)[:, None] * (waves @ prior) + rest @ noise[0]
    wanted = np.column_stack([belief.weights(site_shift), belief.root.T @ noise[1] - projection.whitener @ margins])
    bumps = shared[:, None] * (projection.whitener.T @ wanted)
    weights = np.vstack([np.column_stack([np.zeros(len(prior)), prior]), basis.back(bumps)])
    # The bumps' separate parts are sums of the features, so they join those features' weights.
    weights[: len(scales)] = scales[:, None] * (weights[: len(scales)] + waves[:, : len(scales)].T @ bumps)
    weights[np.flatnonzero(kernel.structure.hinted), 0] += kernel.structure.trust
    return np.hstack([weights[:, :1] + weights[:, 1:], weights[:, :1] - weights[:, 1:]]).astype(np.float32)
