"""Short Hamiltonian chains, which restore the spread and the correlations that a mean-field Gaussian misses."""

from __future__ import annotations

import math
from typing import Any

import tensorflow as tf
import tensorflow_probability as tfp

from duelsampler.members.peak.density import Density, Noise
from duelsampler.members.peak.request import DRAWS_PER_CHAIN, LEAPFROGS
from duelsampler.model.ops import Tensor

_FIRST_STEP = 0.25
_TARGET_ACCEPTANCE = 0.7
_ADAPTATION_RATE = 0.6


def run_chains(
    density: Density, start: Tensor, scale: Tensor, warm_up: Tensor, thinning: Tensor, seed: Tensor, noise: Noise
) -> tuple[Tensor, Tensor]:
    """The kept draws (DRAWS_PER_CHAIN, chains, L), and their log densities. `scale` is each variable's rough spread."""
    chains = start.shape[0]

    # The loop is ours so that the density is compiled into it once, and the number of moves is an input.
    def move(index: Tensor, position: Tensor, results: Any, log_step: Tensor, kept: Tensor) -> tuple[Any, ...]:
        # Jitter keeps a chain from coming back to where it was, move after move.
        step = tf.exp(log_step) * (0.5 + 0.5 * tf.math.erfc(noise(index, (chains,)) * 0.5**0.5))
        moving = index > 0
        kernel = tfp.mcmc.HamiltonianMonteCarlo(
            density, tf.where(moving, step, 0.0)[:, None] * scale, tf.where(moving, LEAPFROGS, 1)
        )
        position, results = kernel.one_step(position, results, seed=seed + index)
        acceptance = tf.exp(tf.minimum(results.log_accept_ratio, 0.0))
        log_step += tf.where(moving & (index <= warm_up), _ADAPTATION_RATE * (acceptance - _TARGET_ACCEPTANCE), 0.0)
        state = tf.concat([results.accepted_results.target_log_prob[:, None], position], axis=1)
        slot = tf.maximum(index - warm_up - 1, 0) // thinning
        return index + 1, position, results, log_step, tf.tensor_scatter_nd_update(kept, [[slot]], state[None])

    # Move 0 stands still and fills in the density, so that bootstrapping need not compile it once more.
    unknown = tfp.mcmc.HamiltonianMonteCarlo(lambda x: 0 * x[:, 0] - 1e30, 1.0, 1).bootstrap_results(start)
    empty = tf.zeros((DRAWS_PER_CHAIN, chains, 1 + start.shape[1]))
    *_, kept = tf.while_loop(
        lambda index, *_: index <= warm_up + thinning * DRAWS_PER_CHAIN,
        move,
        (0, start, unknown, tf.fill([chains], math.log(_FIRST_STEP)), empty),
    )
    return kept[..., 1:], kept[..., 0]
