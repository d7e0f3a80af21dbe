"""Pairs -> draws of the peak family. Which method serves depends on the log alone, never on timing."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from duelsampler.inference.annealing import anneal
from duelsampler.inference.client import CLIENT
from duelsampler.inference.request import QUICK, THOROUGH, Effort, Fit, FitError, Request
from duelsampler.model.base import Layout, Model
from duelsampler.model.joint import Joint
from duelsampler.model.ops import NUMPY
from duelsampler.model.pairs import Pairs
from duelsampler.posterior.peak import PeakDraws, log_likelihood_of
from duelsampler.space.parameters import Array
from duelsampler.space.space import Space

OPENING = 12  # answers that need no TensorFlow
DRAWS = 384  # of a quick fit. A thorough one has three times as many.
_MANY_PAIRS = 1500
_POOR_R_HAT = 1.5


def prepare(model: Model, space: Space, pairs: Pairs) -> None:
    """Has the fit compiled in the background, for this team and a somewhat larger one."""
    nothing, groups = pairs.take(slice(0)), pairs.team.groups
    for layout in dict.fromkeys(Layout.of(space, count) for count in (groups, groups * 3 // 2)):
        joint = Joint(model, layout)
        CLIENT.prepare(Request(joint, joint.constants(space, nothing), joint.data(space, nothing), QUICK, (0,)))


def _opening(joint: Joint, space: Space, pairs: Pairs, seed: int, thorough: bool) -> Array:
    rng, constants = np.random.default_rng([seed, 0]), joint.constants(space, pairs)
    latent = joint.draw_prior(rng, DRAWS * (3 if thorough else 1), constants)
    log_likelihood = log_likelihood_of(joint, space, pairs)

    def density(latent: Array) -> tuple[Array, Array]:
        blocks = joint.split(NUMPY, latent)
        terms = (joint.model.log_prior(NUMPY, name, block, constants) for name, block in blocks.items())
        log_prior = sum(term.reshape(-1, latent.shape[1]).sum(axis=0) for term in terms)
        total = pairs.weight @ log_likelihood(joint.derive(NUMPY, blocks, constants), constants)
        return np.asarray(log_prior), np.nan_to_num(total.astype(float), nan=-1e30, neginf=-1e30)

    return anneal(density, latent, 8 if thorough else 4, rng) if len(pairs) else latent


def _effort(pairs: Pairs, thorough: bool) -> Effort:
    if not thorough:
        return QUICK
    return THOROUGH if len(pairs) <= _MANY_PAIRS else THOROUGH._replace(rounds=1)


def start_fit(model: Model, space: Space, pairs: Pairs, seed: int, thorough: bool) -> Callable[[], PeakDraws]:
    """Sets the fit going, and returns a function that waits for its draws, or raises FitError.

    A quick fit chooses duels. A thorough one is for what the user is told.
    """
    joint = Joint(model, Layout.of(space, pairs.team.groups))
    constants = joint.constants(space, pairs)

    def draws(latent: Array, poor: bool = False) -> PeakDraws:
        derived = joint.derive(NUMPY, joint.split(NUMPY, latent), constants)
        if not latent.shape[1] or not all(np.isfinite(values).all() for values in derived.values()):
            raise FitError("it diverged")
        return PeakDraws(joint, space, constants, derived, poor)

    if pairs.answers <= OPENING:
        return lambda: draws(_opening(joint, space, pairs, seed, thorough))
    request = Request(joint, constants, joint.data(space, pairs), _effort(pairs, thorough), (seed, 1))
    pending = CLIENT.submit(request)

    def wait() -> PeakDraws:
        fit: Fit = pending.result()
        if thorough and fit.r_hat > _POOR_R_HAT and len(pairs) <= _MANY_PAIRS:
            fit = CLIENT.submit(replace(request, effort=request.effort.doubled())).result()
        return draws(fit.latent, thorough and fit.r_hat > _POOR_R_HAT)

    return wait
