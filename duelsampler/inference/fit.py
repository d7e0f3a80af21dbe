"""The fit, as one XLA-compiled program. Only the worker process imports this module.

Variational inference runs from many starts at once. The better starts then seed Hamiltonian moves,
which use the variational scales as their metric and restore the spread that a Gaussian misses.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

import numpy as np
import tensorflow as tf
import tensorflow_probability as tfp
from tensorflow.compiler.tf2xla.python import xla

from duelsampler.inference.request import DRAWS_PER_CHAIN, Fit, Request
from duelsampler.model.joint import Joint
from duelsampler.model.ops import Ops, Tensor, Tensors

# A loop reads the pairs a chunk at a time, so time follows the real count and not the padding.
_CHUNK = 32
_SMALLEST_CAPACITY = 512
# The variational stage fits the posterior to this power. Unsharpened, a mean-field Gaussian settles on
# "the answers are mostly noise", which the moves are slow to leave; widening a sharp fit is quick.
_COOLING = 3.0
_CHAINS = 32
_POOL = 2**15
_MOST_STEPS = 2048
_LEAPFROGS = 8


def _dot(data: Tensor, latent: Tensor) -> Tensor:
    """XLA's quick kernel for small products is lost if it may fold a transpose into one."""

    def gradient(upstream: Tensor) -> Tensor:
        return xla.optimization_barrier(tf.transpose(data))[0] @ upstream

    return tf.custom_gradient(lambda latent: (data @ latent, gradient))(latent)


_OPS = Ops(
    concat=lambda parts: tf.concat(parts, axis=0),
    dot=_dot,
    exp=tf.exp,
    log=tf.math.log,
    rows=lambda latent, indexes: tf.gather(latent, tf.cast(indexes, tf.int32)),
    cos=tf.cos,
    sin=tf.sin,
    sqrt=tf.sqrt,
    tanh=tf.tanh,
    ndtr=lambda x: 0.5 * tf.math.erfc(-x * 0.5**0.5),
    where=tf.where,
    maximum=tf.maximum,
    minimum=tf.minimum,
    sum=tf.reduce_sum,
    max=tf.reduce_max,
    reshape=tf.reshape,
)

Noise = Callable[[Tensor, tuple[int, ...]], Tensor]
Density = Callable[[Tensor], tuple[Tensor, Tensor]]


def _density(joint: Joint, constants: Tensors, data: Tensors, chunks: Tensor) -> Density:
    """latent (L, S) -> the log posterior (S) and its gradient."""

    @tf.function(autograph=False)
    def density(latent: Tensor) -> tuple[Tensor, Tensor]:
        with tf.GradientTape() as tape:
            blocks = joint.split(_OPS, latent)
            tape.watch(blocks)
            derived = joint.derive(_OPS, blocks, constants)
            priors = [joint.model.log_prior(_OPS, name, block, constants) for name, block in blocks.items()]
            prior = tf.reduce_sum(_join(priors), axis=0)

        def add_chunk(index: Tensor, total: Tensor, gradient: Tensors) -> tuple[Tensor, Tensor, Tensors]:
            chunk = {name: values[index] for name, values in data.items()}
            with tf.GradientTape() as inner:
                inner.watch(derived)
                terms = joint.log_likelihood(_OPS, derived, chunk, constants)
                value = tf.reduce_sum(terms * chunk["weight"][:, None], axis=0)
            more = inner.gradient(value, derived, unconnected_gradients="zero")
            return index + 1, total + value, tf.nest.map_structure(tf.add, gradient, more)

        start = (0, prior, tf.nest.map_structure(tf.zeros_like, derived))
        _, total, gradient = tf.while_loop(lambda index, *_: index < chunks, add_chunk, start)
        gradients = tape.gradient([prior, derived], blocks, [tf.ones_like(prior), gradient], "zero")
        return total, _join([gradients[name] for name in blocks])

    return density


def _join(blocks: list[Tensor]) -> Tensor:
    return tf.concat([tf.reshape(b, (math.prod(b.shape[:-1]), b.shape[-1])) for b in blocks], axis=0)


def _noise(pool: Tensor, offsets: Tensor) -> Noise:
    """Standard normals, cut from a pool at a random offset: XLA's own generator would take a fifth of the fit."""
    return lambda index, shape: tf.reshape(
        xla.dynamic_slice(pool, tf.gather(offsets, [index]), [math.prod(shape)]), shape
    )


class _Normal(tfp.distributions.Normal):  # type: ignore[misc]
    """A normal distribution whose one sample comes from the given standard normals."""

    def __init__(self, loc: Tensor, scale: Tensor, noise: Tensor) -> None:
        super().__init__(loc, scale)
        self._noise = noise

    @classmethod
    def _parameter_properties(cls, dtype: Tensor, num_classes: int | None = None) -> Tensor:
        return tfp.distributions.Normal.parameter_properties(dtype, num_classes)

    def _sample_n(self, n: Tensor, seed: Tensor = None) -> Tensor:
        return (self.loc + self.scale * self._noise)[None]


def _variational(density: Density, start: Tensor, steps: Tensor, noise: Noise) -> tuple[Tensor, Tensor, Tensor]:
    """Adam on one mean-field Gaussian for each start. Returns their means, log scales and ELBOs."""

    @tf.custom_gradient
    def target(draw: Tensor) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
        value, gradient = density(tf.transpose(draw[0]))
        gradient = tf.where(tf.math.is_finite(gradient), gradient, 0.0)
        return value[None], lambda upstream: upstream[..., None] * tf.transpose(gradient)

    def step(index: Tensor, state: Tensor, first: Tensor, second: Tensor, elbo: Tensor) -> tuple[Tensor, ...]:
        with tf.GradientTape() as tape:
            tape.watch(state)
            mean, log_scale = tf.unstack(state)
            surrogate = tfp.distributions.Independent(_Normal(mean, tf.exp(log_scale), noise(index, mean.shape)), 1)
            loss = tfp.vi.monte_carlo_variational_loss(lambda draw: _COOLING * target(draw), surrogate, seed=(0, 0))
        gradient = tape.gradient(loss, state)
        count = tf.cast(index + 1, tf.float32)
        first, second = 0.7 * first + 0.3 * gradient, 0.9 * second + 0.1 * gradient**2
        rate = 0.3 * (1.1 - count / tf.cast(steps, tf.float32))
        state -= rate * first / (1 - 0.7**count) / (tf.sqrt(second / (1 - 0.9**count)) + 1e-6)
        return index + 1, state, first, second, 0.85 * elbo - 0.15 * tf.maximum(tf.minimum(loss, 1e6), -1e6)

    state = tf.stack([tf.transpose(start), tf.fill(start.shape[::-1], -1.25)])
    zeros = tf.zeros_like(state)
    _, state, _, _, elbo = tf.while_loop(
        lambda index, *_: index < steps, step, (0, state, zeros, zeros, tf.zeros(start.shape[1]))
    )
    return tf.transpose(state[0]), tf.transpose(state[1]), elbo


def _hamiltonian(
    density: Density, start: Tensor, scale: Tensor, warm_up: Tensor, thinning: Tensor, noise: Noise
) -> tuple[Tensor, Tensor]:
    """Each chain's kept draws (DRAWS_PER_CHAIN, L, S), and its last log density."""
    chains = start.shape[1]

    def move(
        index: Tensor, position: Tensor, value: Tensor, gradient: Tensor, log_step: Tensor, kept: Tensor
    ) -> tuple[Tensor, ...]:
        normals = noise(index, (start.shape[0] + 2, chains))
        momentum, uniform = normals[2:], _OPS.ndtr(normals[:2])
        # Move 0 stands still: it only fills in the density, which saves compiling that twice.
        step = tf.where(index > 0, tf.exp(log_step) * (0.5 + uniform[0]), 0.0) * scale

        def leapfrog(count: Tensor, x: Tensor, p: Tensor, _: Tensor, g: Tensor) -> tuple[Tensor, ...]:
            p += 0.5 * step * g
            x += step * p
            new_value, g = density(x)
            return count + 1, x, p + 0.5 * step * g, new_value, g

        length = tf.where(index > 0, _LEAPFROGS, 1)
        _, x, p, new_value, g = tf.while_loop(
            lambda count, *_: count < length, leapfrog, (0, position, momentum, value, gradient)
        )
        gain = new_value - value - 0.5 * tf.reduce_sum(p**2 - momentum**2, axis=0)
        chance = tf.where(tf.math.is_nan(gain), 0.0, tf.exp(tf.minimum(gain, 0.0)))
        accept = uniform[1] < chance
        position = tf.where(accept, x, position)
        log_step += tf.where((index > 0) & (index <= warm_up), 0.6, 0.0) * (chance - 0.7)
        slot = tf.maximum(index - warm_up - 1, 0) // thinning
        kept = tf.tensor_scatter_nd_update(kept, [[slot]], position[None])
        return index + 1, position, tf.where(accept, new_value, value), tf.where(accept, g, gradient), log_step, kept

    state = (0, start, tf.fill([chains], -np.inf), tf.zeros_like(start), tf.fill([chains], math.log(0.25)))
    _, _, value, _, _, kept = tf.while_loop(
        lambda index, *_: index <= warm_up + thinning * DRAWS_PER_CHAIN,
        move,
        (*state, tf.zeros((DRAWS_PER_CHAIN, *start.shape))),
    )
    return kept, value


@functools.lru_cache(maxsize=32)
def _program(joint: Joint) -> Callable[..., tuple[Tensor, Tensor]]:
    @tf.function(jit_compile=True, autograph=False)
    def program(
        constants: Tensors, data: Tensors, start: Tensor, counts: Tensor, pool: Tensor, offsets: Tensor
    ) -> tuple[Tensor, Tensor]:
        chunks, steps, warm_up, thinning = tf.unstack(counts)
        density = _density(joint, constants, data, chunks)
        mean, log_scale, elbo = _variational(density, start, steps, _noise(pool, offsets[0]))
        # The ELBOs are noisy, so they are tempered before the starts are resampled by them.
        share = tf.nn.softmax(tf.where(tf.math.is_finite(elbo), elbo, -1e6) / (4 * _COOLING))
        chains = start.shape[1]
        marks = (tf.range(chains, dtype=tf.float32) + 0.5) / chains
        chosen = tf.reduce_sum(tf.cast(tf.cumsum(share)[:-1, None] < marks, tf.int32), axis=0)
        mean, log_scale = tf.gather(mean, chosen, axis=1), tf.gather(log_scale, chosen, axis=1)
        metric = tf.minimum(_COOLING**0.5 * tf.exp(tf.reduce_mean(log_scale, axis=1, keepdims=True)), 1.0)
        noise = _noise(pool, offsets[1])
        start = mean + tf.exp(log_scale) * noise(0, mean.shape)
        return *_hamiltonian(density, start, metric, warm_up, thinning, noise), elbo

    return program


def fit(request: Request) -> Fit:
    count = len(request.data["weight"])
    capacity = _SMALLEST_CAPACITY
    while capacity < count:
        capacity *= 4
    data = {}
    for name, values in request.data.items():
        padded = np.zeros((capacity, *values.shape[1:]), np.float32)
        padded[:count] = values
        data[name] = padded.reshape(capacity // _CHUNK, _CHUNK, *values.shape[1:])
    rng = np.random.default_rng(request.seed)
    counts = np.array([math.ceil(count / _CHUNK), *request.effort[:3]], np.int32)
    chains, elbos = [], []
    for _ in range(request.effort.rounds):
        start = request.joint.draw_prior(rng, _CHAINS, request.constants)
        pool = rng.standard_normal(_POOL + 3 * start.size, np.float32)
        offsets = rng.integers(_POOL, size=(2, _MOST_STEPS), dtype=np.int32)
        kept, value, elbo = _program(request.joint)(request.constants, data, start, counts, pool, offsets)
        chains.append(kept.numpy()[:, :, np.isfinite(value.numpy())])
        elbos.append(np.nanmax(elbo) / _COOLING)
    draws = np.concatenate(chains, axis=2)
    within, between = draws.var(axis=0, ddof=1).mean(axis=1), draws.mean(axis=0).var(axis=1, ddof=1)
    total = within * (1 - 1 / len(draws)) + between
    r_hat, size = np.median(np.sqrt(total / within)), np.median(draws.shape[2] * total / between)
    return Fit(np.moveaxis(draws, 1, 0).reshape(len(start), -1), float(max(elbos)), float(r_hat), float(size))
