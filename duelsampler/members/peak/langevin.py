"""Short chains, which restore the spread and the correlations that a mean-field Gaussian misses.

They are microcanonical Langevin chains (Robnik and Seljak, 2024): each moves at a fixed speed, and the gradient only
turns it. So the cusp of a cone can't throw one off, and no step is rejected. The price is a bias that shrinks with the
step.
"""

from __future__ import annotations

import tensorflow as tf
import tensorflow_probability as tfp

from duelsampler.members.peak.density import Density, Noise
from duelsampler.members.peak.request import MOST_DRAWS_PER_CHAIN
from duelsampler.model.ops import Tensor

_MEMORY = 0.9  # of the gradients' running mean square
_ADAPTING = 100  # steps. Then the scales stay fixed, since a scale that follows the chain biases it.


def _unit(vectors: Tensor) -> Tensor:
    return vectors * tf.math.rsqrt(tf.reduce_sum(vectors**2, axis=1, keepdims=True) + 1e-20)


def _scales(squares: Tensor) -> Tensor:
    """Each variable's spread, from its squared gradients. The chains share which variables are stiff, but not how."""
    own = tf.math.log(tf.maximum(squares, 1.0))
    shared = tf.reduce_mean(own, axis=0)
    multiple = tf.reduce_sum(own * shared, axis=1, keepdims=True) / (tf.reduce_sum(shared**2) + 1e-6)
    return tf.exp(-0.5 * shared * multiple)


def run_chains(
    density: Density, start: Tensor, scale: Tensor, counts: list[Tensor], step: Tensor, noise: Noise
) -> Tensor:
    """(draws, chains, 1 + L): each draw after its log density. `scale` is a first guess at each variable's spread."""
    (chains, size), (warm_up, draws, thinning) = start.shape, counts
    stride = step * size**0.5

    def move(index: Tensor, position: Tensor, heading: Tensor, squares: Tensor, kept: Tensor) -> tuple[Tensor, ...]:
        value, gradient = tfp.math.value_and_gradient(density, position)
        slot = tf.maximum(index - warm_up, 0) // thinning
        kept = tf.tensor_scatter_nd_update(kept, [[slot]], tf.concat([value[:, None], position], axis=1)[None])
        memory = tf.where(index < _ADAPTING, _MEMORY, 1.0)
        scale = _scales(squares := memory * squares + (1 - memory) * gradient**2)
        uphill = _unit(gradient * scale)
        straight = tf.exp(-stride * tf.reduce_sum(gradient * scale * uphill, axis=1, keepdims=True) / (size - 1))
        along = tf.reduce_sum(heading * uphill, axis=1, keepdims=True)
        heading = _unit(uphill * (1 - straight) * (1 + straight + along * (1 - straight)) + 2 * straight * heading)
        heading = _unit(heading + tf.sqrt(step / size) * noise(index + 2, start.shape))
        return index + 1, position + stride * scale * heading, heading, squares, kept

    state = 0, start, _unit(noise(1, start.shape)), scale**-2, tf.zeros((MOST_DRAWS_PER_CHAIN, chains, 1 + size))
    return tf.while_loop(lambda index, *_: index < warm_up + thinning * draws, move, state)[-1]
