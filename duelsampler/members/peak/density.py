"""A `Joint` and its data, as a log density that TensorFlow can differentiate."""

from __future__ import annotations

import math
from collections.abc import Callable

import tensorflow as tf

from duelsampler.members.peak.joint import Joint
from duelsampler.model.ops import Ops, Tensor, Tensors

Density = Callable[[Tensor], Tensor]  # latent (chains, L) -> the log density (chains), up to a constant
Noise = Callable[[Tensor, tuple[int, ...]], Tensor]  # a step's number and a shape -> standard normals

TENSORFLOW = Ops(
    concat=lambda parts: tf.concat(parts, axis=0),
    dot=tf.matmul,
    exp=tf.exp,
    log=tf.math.log,
    rows=lambda latent, indexes: tf.gather(latent, tf.cast(indexes, tf.int32)),
    totals=lambda values, labels: tf.cast(tf.equal(labels, tf.transpose(labels)), values.dtype) @ values,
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


def _join(blocks: list[Tensor]) -> Tensor:
    return tf.concat([tf.reshape(b, (math.prod(b.shape[:-1]), b.shape[-1])) for b in blocks], axis=0)


def posterior_density(joint: Joint, constants: Tensors, data: Tensors, chunks: Tensor) -> Density:
    """`data` is cut into chunks along a new first axis. Only the first `chunks` are read, so padding takes no time."""

    # The gradient is summed in the same loop: TensorFlow's own would keep every chunk's intermediate values.
    @tf.function(autograph=False)
    def value_and_gradient(latent: Tensor) -> tuple[Tensor, Tensor]:
        with tf.GradientTape() as tape:
            blocks = joint.split(TENSORFLOW, latent)
            tape.watch(blocks)
            derived = joint.derive(TENSORFLOW, blocks, constants)
            priors = [joint.model.log_prior(TENSORFLOW, name, block, constants) for name, block in blocks.items()]
            prior = tf.reduce_sum(_join(priors), axis=0)

        def of_chunk(chunk: Tensors) -> tuple[Tensor, Tensors]:
            with tf.GradientTape() as inner:
                inner.watch(derived)
                value = tf.reduce_sum(joint.log_likelihood(TENSORFLOW, derived, chunk) * chunk["weight"][:, None], 0)
            gradient = inner.gradient(value, derived, unconnected_gradients="zero")
            # A gather's gradient is sparse, and the two branches below must give the same kind.
            return value, tf.nest.map_structure(tf.convert_to_tensor, gradient)

        def add_chunk(index: Tensor, total: Tensor, gradient: Tensors) -> tuple[Tensor, Tensor, Tensors]:
            chunk = {name: values[index] for name, values in data.items()}
            # Plain picks take half the work of ties, strengths and times.
            plain = {name: values for name, values in chunk.items() if name not in ("strength1", "speed")}
            is_plain = tf.reduce_sum(chunk["tie"] + chunk["strength1"] + chunk["timed"]) < 1
            value, more = tf.cond(is_plain, lambda: of_chunk(plain), lambda: of_chunk(chunk))
            return index + 1, total + value, tf.nest.map_structure(tf.add, gradient, more)

        start = (0, prior, tf.nest.map_structure(tf.zeros_like, derived))
        _, total, gradient = tf.while_loop(lambda index, *_: index < chunks, add_chunk, start)
        gradients = tape.gradient([prior, derived], blocks, [tf.ones_like(prior), gradient], "zero")
        return total, _join([gradients[name] for name in blocks])

    @tf.custom_gradient
    def density(latent: Tensor) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
        value, gradient = map(tf.stop_gradient, value_and_gradient(tf.stop_gradient(tf.transpose(latent))))
        gradient = tf.transpose(tf.where(tf.math.is_finite(gradient), gradient, 0.0))
        return value, lambda upstream: upstream[:, None] * gradient

    return density
