"""Fits a model of few latent variables in NumPy, by annealing draws of its prior."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from duelsampler.space.parameters import Array

_MOST_STAGES = 16

LogDensity = Callable[[Array], tuple[Array, Array]]  # latent (L, S) -> the log prior (S) and log likelihood (S)


def _weights(log_likelihood: Array, step: float) -> Array:
    weights = np.exp(step * (log_likelihood - log_likelihood.max()))
    return np.asarray(weights / weights.sum())


def anneal(density: LogDensity, prior_draws: Array, moves: int, rng: np.random.Generator) -> tuple[Array, float]:
    """Draws of the posterior, and the log evidence.

    Sequential Monte Carlo: raises the likelihood's power from 0 to 1, resampling and moving the draws as it goes.
    """
    latent, (log_prior, log_likelihood) = prior_draws, density(prior_draws)
    count, power, stride, log_evidence = latent.shape[1], 0.0, 0.6, 0.0
    for stage in range(_MOST_STAGES):
        step = 1 - power
        while stage < _MOST_STAGES - 1 and step > 1e-6 and (_weights(log_likelihood, step) ** 2).sum() > 3 / count:
            step *= 0.7
        log_evidence += np.logaddexp.reduce(step * log_likelihood) - np.log(count)
        chosen = np.searchsorted(np.cumsum(_weights(log_likelihood, step))[:-1], (np.arange(count) + 0.5) / count)
        latent, log_prior, log_likelihood = latent[:, chosen], log_prior[chosen], log_likelihood[chosen]
        power += step
        # Crank-Nicolson moves about a Gaussian fitted to the draws leave alone whatever the answers do not touch.
        centre, scale = latent.mean(axis=1, keepdims=True), latent.std(axis=1, keepdims=True) + 1e-6
        touched = (np.abs(centre) > 0.2) | (np.abs(np.log(scale)) > 0.15)
        centre, scale = centre * touched, np.where(touched, scale, np.float32(1))
        for _ in range(moves):
            here = (latent - centre) / scale
            there = (1 - stride**2) ** 0.5 * here + stride * rng.standard_normal(here.shape, np.float32)
            proposal = centre + scale * there
            new_prior, new_likelihood = density(proposal)
            gain = new_prior - log_prior + power * (new_likelihood - log_likelihood)
            accept = -rng.exponential(size=count) < gain + 0.5 * (there**2 - here**2).sum(axis=0)
            latent = np.where(accept, proposal, latent)
            log_prior = np.where(accept, new_prior, log_prior)
            log_likelihood = np.where(accept, new_likelihood, log_likelihood)
            stride = min(1.0, stride * float(np.exp(1.5 * (accept.mean() - 0.35))))
        if power >= 1 - 1e-9:
            break
    return latent[:, rng.permutation(count)], float(log_evidence)
