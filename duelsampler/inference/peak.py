"""Pairs -> posterior draws. The result is a pure function of its arguments."""

from __future__ import annotations

import warnings
from dataclasses import dataclass

import numpy as np

from duelsampler.inference.client import CLIENT
from duelsampler.inference.request import QUICK, THOROUGH, FitError, Request
from duelsampler.model.base import Layout, Model
from duelsampler.model.flexible import Flexible
from duelsampler.model.joint import Joint
from duelsampler.model.likelihood import Pairs
from duelsampler.model.ops import NUMPY, Tensors
from duelsampler.space.parameters import Array
from duelsampler.space.space import Space

_FEW_PAIRS = 4
_PRIOR_DRAWS = 4096
_KEPT_DRAWS = 384


@dataclass(frozen=True)
class Draws:
    joint: Joint
    constants: Tensors
    derived: Tensors  # Each array's last axis is S.
    trouble: str | None = None

    def __len__(self) -> int:
        return len(self.derived["bias"])

    def take(self, which: slice | Array) -> Draws:
        derived = {name: values[..., which] for name, values in self.derived.items()}
        return Draws(self.joint, self.constants, derived, self.trouble)

    def utility(self, space: Space, points: Array) -> Array:
        """(N, S)."""
        model, layout = self.joint.model, self.joint.layout
        batch = max(1, 2**16 // (layout.dims * len(self)))  # what fits in the processor's cache
        inputs = model.inputs(space, layout, points)
        parts = [
            model.utility(NUMPY, self.derived, {name: x[start : start + batch] for name, x in inputs.items()})
            for start in range(0, max(len(points), 1), batch)
        ]
        return np.vstack(parts)

    def log_likelihood(self, space: Space, pairs: Pairs) -> Array:
        """(M, S), unweighted."""
        data = self.joint.data(space, pairs)
        return np.asarray(self.joint.log_likelihood(NUMPY, self.derived, data, self.constants))


def _draws(joint: Joint, constants: Tensors, latent: Array, trouble: str | None = None) -> Draws:
    return Draws(joint, constants, joint.derive(NUMPY, joint.split(NUMPY, latent), constants), trouble)


def _weigh_prior(
    joint: Joint, space: Space, pairs: Pairs, seed: int, count: int, trouble: str | None = None
) -> tuple[Draws, float]:
    """Importance sampling from the prior: `count` draws, and their effective number."""
    rng, constants = np.random.default_rng([seed, 0]), joint.constants(space, pairs)
    if not len(pairs):
        return _draws(joint, constants, joint.draw_prior(rng, count, constants), trouble), count
    prior = _draws(joint, constants, joint.draw_prior(rng, _PRIOR_DRAWS, constants), trouble)
    log_weight = np.nan_to_num(pairs.weight @ prior.log_likelihood(space, pairs), nan=-1e30).astype(float)
    weight = np.exp(log_weight - log_weight.max())
    weight /= weight.sum()
    chosen = np.searchsorted(np.cumsum(weight), (np.arange(count) + 0.5) / count)
    return prior.take(rng.permutation(chosen)), float(1 / (weight @ weight))


def _finite(draws: Draws) -> bool:
    return len(draws) > 0 and all(np.isfinite(values).all() for values in draws.derived.values())


def prepare(model: Model, space: Space) -> None:
    """Has the fit compiled in the background, so that it is ready when the answers need it."""
    joint, nothing = Joint(model, Layout.of(space, 1)), Pairs.of(space, [])
    CLIENT.prepare(Request(joint, joint.constants(space, nothing), joint.data(space, nothing), QUICK, (0,)))


@np.errstate(all="ignore")  # A fit that overflows is caught below.
def infer(model: Model, space: Space, pairs: Pairs, seed: int, thorough: bool) -> Draws:
    """A quick fit chooses duels. A thorough one is for what the user is told."""
    joint = Joint(model, Layout.of(space, len(pairs.judges)))
    effort = THOROUGH if thorough else QUICK
    if len(pairs) <= _FEW_PAIRS:
        # This is exact, and needs no TensorFlow, which may still be loading.
        draws, effective = _weigh_prior(joint, space, pairs, seed, _KEPT_DRAWS * effort.rounds)
        if effective > 100 and _finite(draws):
            return draws
    constants, data = joint.constants(space, pairs), joint.data(space, pairs)
    try:
        latent = CLIENT.submit(Request(joint, constants, data, effort, (seed, 1))).result().latent
        if _finite(draws := _draws(joint, constants, latent)):
            return draws
        cause = "The fit diverged"
    except FitError as error:
        cause = f"The fit failed ({error})"
    trouble = f"{cause}, so a rough estimate from the latest answers stands in for it. No answer is lost."
    warnings.warn(trouble, RuntimeWarning, stacklevel=2)
    return _weigh_prior(
        Joint(Flexible(), joint.layout), space, pairs.take(slice(-12, None)), seed, _KEPT_DRAWS, trouble
    )[0]
