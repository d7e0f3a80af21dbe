"""Traces the fit into a graph. Only this needs TensorFlow Probability, so a cached graph spares its import."""

from __future__ import annotations

import math

import numpy as np
import tensorflow as tf

from duelsampler.members.peak.density import Noise, posterior_density
from duelsampler.members.peak.joint import Joint
from duelsampler.members.peak.langevin import run_chains
from duelsampler.members.peak.request import SPARE_NOISE
from duelsampler.members.peak.variational import POWER, fit_gaussians
from duelsampler.model.ops import Tensor, Tensors

_WINDOWS = 2048


def _noise(pool: Tensor, stream: int) -> Noise:
    """Windows on a pool of standard normals, since XLA's own generator would take a fifth of the fit."""
    # Not an input: XLA would compile anew for each value of one that says where a slice begins.
    offsets = np.random.default_rng(stream).integers(SPARE_NOISE, size=_WINDOWS, dtype=np.int32)

    def window(index: Tensor, shape: tuple[int, ...]) -> Tensor:
        return tf.reshape(tf.slice(pool, tf.gather(offsets, [index % _WINDOWS]), [math.prod(shape)]), shape)

    return window


def _one_round(joint: Joint, inputs: Tensors) -> Tensor:
    constants, data = (
        {name.removeprefix(prefix): values for name, values in inputs.items() if name.startswith(prefix)}
        for prefix in ("constant_", "data_")
    )
    chunks, steps, *counts = tf.unstack(inputs["counts"])
    density, noise = posterior_density(joint, constants, data, chunks), _noise(inputs["pool"], 1)
    mean, scale = fit_gaussians(density, inputs["start"], steps, inputs["seed"], _noise(inputs["pool"], 0))
    return run_chains(density, mean + scale * noise(0, mean.shape), POWER**0.5 * scale, counts, inputs["step"], noise)


def trace(joint: Joint, examples: Tensors, name: str) -> bytes:
    """A serialised graph whose inputs go by name, and whose output is "draws". XLA knows it as `name`."""

    def one_round(inputs: Tensors) -> Tensor:
        return _one_round(joint, inputs)

    one_round.__name__ = name
    with tf.Graph().as_default() as graph:
        inputs = {key: tf.compat.v1.placeholder(value.dtype, value.shape, key) for key, value in examples.items()}
        tf.identity(tf.function(one_round, jit_compile=True, autograph=False)(inputs), name="draws")
    return graph.as_graph_def().SerializeToString()
