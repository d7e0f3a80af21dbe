"""What an answer is worth: a knowledge gradient under a quadratic loss.

That is how far the answer is expected to move the estimates of what is still in doubt, and the draws
give it in closed form.
"""

from __future__ import annotations

import itertools

import numpy as np

from duelsampler.model import response
from duelsampler.posterior.posterior import Posterior
from duelsampler.space.parameters import Array

_FLOOR = 0.1  # of an answer's variance. It keeps a nearly certain one from looking valuable through a few stray draws.


def _levelled(deviations: Array) -> Array:
    """Centred, with a total variance of 1, and damped so that a few far draws can't decide the duel alone."""
    squared = (deviations**2).sum(axis=1, keepdims=True)
    damped = deviations / np.sqrt(1 + squared / (2 * squared.mean() + 1e-30))
    damped = damped - damped.mean(axis=0)
    return np.asarray(damped / np.sqrt((damped**2).sum(axis=1).mean() + 1e-30))


def unknowns(posterior: Posterior, home: Array) -> Array:
    """(S, Q): what each draw says about the things to learn. Each member has columns of its own."""
    from scipy.linalg import block_diag

    blocks = (draws.unknowns(posterior.space, optima, home) for draws, optima in posterior.by_member())
    return np.asarray(block_diag(*map(_levelled, blocks)), np.float32)


class KnowledgeGradient:
    """What an answer to a pair is worth, given the answers that are already on their way."""

    def __init__(self, posterior: Posterior, unknowns: Array) -> None:
        self._unknowns, self._threshold = unknowns, posterior.threshold

    def _outcome(self, margin: Array) -> tuple[Array, Array]:
        """An answer as 1, 0 (a tie) or -1: its mean in each draw, and its overall variance."""
        mean, square = response.expected_outcome(margin, self._threshold)
        return mean, np.broadcast_to(square, mean.shape).mean(axis=1) - mean.mean(axis=1) ** 2 + _FLOOR

    def of(self, utility: Array, first: Array, second: Array) -> Array:
        scores = []
        for start in range(0, len(first), 256):
            rows = slice(start, start + 256)
            mean, variance = self._outcome(utility[first[rows]] - utility[second[rows]])
            scores.append(((mean @ self._unknowns) ** 2).sum(axis=1) / variance)
        return np.concatenate(scores)

    def of_pick(self, utility: Array) -> float:
        """The worth of picking the best of these options: (options, S)."""
        chances = np.exp(1.7 * (utility - utility.max(axis=0)))  # A softmax of 1.7 x is close to the probit.
        chances /= chances.sum(axis=0)
        return float((((chances @ self._unknowns) ** 2).sum(axis=1) / (chances.mean(axis=1) + 0.02)).sum())

    def discount(self, utility: Array) -> None:
        """Takes out what a duel between these options will reveal, as if it were a linear measurement."""
        for first, second in itertools.combinations(utility, 2):
            mean, variance = self._outcome((first - second)[None])
            signal = mean[0] - mean.mean()
            explained = signal @ self._unknowns / (len(signal) * float(variance[0]))
            self._unknowns = self._unknowns - np.outer(signal, explained)


class NormalKnowledgeGradient(KnowledgeGradient):
    """The same in closed form, where the draws are jointly normal. Among many unknowns it is far less noisy."""

    def of(self, utility: Array, first: Array, second: Array) -> Array:
        def between(vectors: Array) -> Array:
            products = vectors @ vectors.T
            return np.asarray(np.diag(products)[first] + np.diag(products)[second] - 2 * products[first, second])

        mean = utility.mean(axis=1)
        spread = utility - mean[:, None]
        variance = np.maximum(between(spread), 0) / len(self._unknowns)
        return np.asarray(between(spread @ self._unknowns) * response.information(mean[first] - mean[second], variance))
