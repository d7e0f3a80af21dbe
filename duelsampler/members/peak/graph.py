"""Traces the fit into a graph. Only this needs TensorFlow Probability, so a cached graph spares its import."""

from __future__ import annotations

import math

import numpy as np
import tensorflow as tf
import tensorflow_probability as tfp

from duelsampler.members.peak.density import TENSORFLOW, Noise, posterior_density
from duelsampler.members.peak.hamiltonian import run_chains
from duelsampler.members.peak.joint import Joint
from duelsampler.members.peak.request import SPARE_NOISE
from duelsampler.members.peak.variational import fit_gaussians, resample
from duelsampler.model.ops import Tensor, Tensors

_WINDOWS = 2048


def _noise(pool: Tensor, stream: int) -> Noise:
    """Windows on a pool of standard normals, since XLA's own generator would take a fifth of the fit."""
    # Not an input: XLA would compile anew for each value of one that says where a slice begins.
    offsets = np.random.default_rng(stream).integers(SPARE_NOISE, size=_WINDOWS, dtype=np.int32)

    def window(index: Tensor, shape: tuple[int, ...]) -> Tensor:
        return tf.reshape(tf.slice(pool, tf.gather(offsets, [index % _WINDOWS]), [math.prod(shape)]), shape)

    return window


def _one_round(joint: Joint, inputs: Tensors) -> Tensors:
    constants, data = (
        {name.removeprefix(prefix): values for name, values in inputs.items() if name.startswith(prefix)}
        for prefix in ("constant_", "data_")
    )
    chunks, steps, warm_up, thinning = tf.unstack(inputs["counts"])
    density = posterior_density(joint, constants, data, chunks)
    power, seed = inputs["power"], inputs["seed"]
    noise = _noise(inputs["pool"], 1)
    fitted = fit_gaussians(density, inputs["start"], steps, power, _noise(inputs["pool"], 0))
    mean, log_scale, _ = resample(fitted, seed)
    scale = tf.minimum(tf.sqrt(power) * tf.exp(tf.reduce_mean(log_scale, axis=0)), 1.0)
    start = mean + tf.exp(log_scale) * noise(0, mean.shape)
    draws, log_density = run_chains(density, start, scale, warm_up, thinning, seed, noise)
    latent = tf.transpose(tf.reshape(draws, (-1, draws.shape[2])))
    peak = joint.derive(TENSORFLOW, joint.split(TENSORFLOW, latent), constants)["peak"]
    watched = tf.concat([log_density[..., None], tf.reshape(tf.transpose(peak), (*log_density.shape, -1))], axis=2)
    return {"draws": draws, "watched": watched, "mean": mean, "log_scale": log_scale, "elbo": fitted.elbo}


def _convergence(chains: Tensor) -> Tensors:
    return {
        "r_hat": tf.sqrt(tfp.mcmc.potential_scale_reduction(chains)),
        "effective_size": tfp.mcmc.effective_sample_size(chains, filter_beyond_positive_pairs=True, cross_chain_dims=1),
    }


def trace(joint: Joint, examples: Tensors, name: str) -> bytes:
    """A serialised graph with two parts, whose inputs and outputs go by name. XLA knows the first as `name`."""

    def one_round(inputs: Tensors) -> Tensors:
        return _one_round(joint, inputs)

    one_round.__name__ = name
    with tf.Graph().as_default() as graph:
        inputs = {key: tf.compat.v1.placeholder(value.dtype, value.shape, key) for key, value in examples.items()}
        outputs = tf.function(one_round, jit_compile=True, autograph=False)(inputs)
        draws, _, watched = outputs["watched"].shape
        outputs |= _convergence(tf.compat.v1.placeholder(tf.float32, (draws, None, watched), "chains"))
        for key, value in outputs.items():
            tf.identity(value, name=f"out_{key}")
    return graph.as_graph_def().SerializeToString()
