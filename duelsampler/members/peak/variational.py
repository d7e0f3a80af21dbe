"""Variational inference: a mean-field Gaussian for each of many starts, all fitted at once."""

from __future__ import annotations

import tensorflow as tf
import tensorflow_probability as tfp

from duelsampler.members.peak.density import Density, Noise
from duelsampler.model.ops import Tensor

# The posterior is fitted to this power. Unsharpened, a mean-field Gaussian settles on "the answers are mostly noise",
# which the chains are slow to leave; widening a sharp fit is quick.
POWER = 10.0
_FIRST_LOG_SCALE = -2.0
_FIRST_RATE = 0.3  # It falls in a line, to a tenth of this.
_MOMENTUM = 0.7  # Adam's first beta, lower than usual for so few steps
_SQUARES_MEMORY = 0.2  # The share of the steps that its second beta spans. A short span biases the optimum.
_ELBO_MEMORY = 0.85
_ELBO_LIMIT = 1e6
# The ELBOs are noisy, so they are tempered before the starts are resampled by them.
_ELBO_TEMPERATURE = 2.0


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


def fit_gaussians(density: Density, start: Tensor, steps: Tensor, seed: Tensor, noise: Noise) -> tuple[Tensor, Tensor]:
    """Means and scales, (starts, L), by Adam on TFP's ELBO. The better ones are repeated, in place of the worse."""
    squares_momentum = 1 - 1 / tf.maximum(_SQUARES_MEMORY * tf.cast(steps, tf.float32), 2.0)

    # TFP has no Adam, and its own loop wants a Keras optimiser, whose variables a stateless graph can't hold.
    def step(index: Tensor, state: Tensor, first: Tensor, second: Tensor, elbo: Tensor) -> tuple[Tensor, ...]:
        with tf.GradientTape() as tape:
            tape.watch(state)
            mean, log_scale = tf.unstack(state)
            surrogate = tfp.distributions.Independent(_Normal(mean, tf.exp(log_scale), noise(index, mean.shape)), 1)
            loss = tfp.vi.monte_carlo_variational_loss(lambda x: POWER * density(x[0])[None], surrogate, seed=(0, 0))
        gradient = tape.gradient(loss, state)
        count = tf.cast(index + 1, tf.float32)
        first += (1 - _MOMENTUM) * (gradient - first)
        second += (1 - squares_momentum) * (gradient**2 - second)
        rate = _FIRST_RATE * (1.1 - count / tf.cast(steps, tf.float32))
        state -= rate * first / (1 - _MOMENTUM**count) / (tf.sqrt(second / (1 - squares_momentum**count)) + 1e-6)
        elbo += (1 - _ELBO_MEMORY) * (tf.clip_by_value(-loss, -_ELBO_LIMIT, _ELBO_LIMIT) - elbo)
        return index + 1, state, first, second, elbo

    state = tf.stack([start, tf.fill(start.shape, _FIRST_LOG_SCALE)])
    zeros = tf.zeros_like(state)
    _, state, _, _, elbo = tf.while_loop(
        lambda index, *_: index < steps, step, (0, state, zeros, zeros, tf.zeros(start.shape[0]))
    )
    log_share = tf.nn.log_softmax(tf.where(tf.math.is_finite(elbo), elbo, -_ELBO_LIMIT) / POWER / _ELBO_TEMPERATURE)
    chosen = tfp.experimental.mcmc.resample_systematic(log_share, log_share.shape[0], (), seed=seed)
    return tf.gather(state[0], chosen), tf.gather(tf.exp(state[1]), chosen)
