"""Pairs -> draws of the peak family. Which method serves depends on the log alone, never on timing."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from duelsampler.inference.annealing import anneal
from duelsampler.inference.client import CLIENT
from duelsampler.inference.request import DRAWS_PER_CHAIN, QUICK, THOROUGH, Effort, Fit, FitError, Request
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
# A fit is poor if its chains disagree, and few found a good reading of the answers or most are still improving.
_POOR_R_HAT, _FEW_CHAINS, _STILL_CLIMBING = 1.5, 0.3, 0.8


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


def _progress(draws: PeakDraws, pairs: Pairs) -> Array:
    """(moments, chains): the log likelihood along each chain."""
    pairs, some = pairs.sample(_MANY_PAIRS), np.arange(len(draws)).reshape(DRAWS_PER_CHAIN, -1)[2::3]
    return (pairs.weight @ draws.take(some.ravel()).log_likelihood(pairs)).reshape(some.shape).astype(float)


def _chain_weights(fit: Array) -> Array:
    """From 0 to 1. A short chain stays where it began, even if the answers fit far better elsewhere.

    The shortfall counts by half, since a closer fit is also a narrower one, and only beyond what chance explains.
    """
    shortfall = np.quantile(fit.mean(axis=0), 0.9) - fit.mean(axis=0) - 2 * np.median(fit.std(axis=0, ddof=1)) - 1
    return np.asarray(np.exp(-np.maximum(shortfall, 0) / 2))


def start_fit(model: Model, space: Space, pairs: Pairs, seed: int, thorough: bool) -> Callable[[], PeakDraws]:
    """Sets the fit going, and returns a function that waits for its draws, or raises FitError.

    A quick fit chooses duels. A thorough one is for what the user is told.
    """
    joint = Joint(model, Layout.of(space, pairs.team.groups))
    constants = joint.constants(space, pairs)

    def draws(latent: Array) -> PeakDraws:
        derived = joint.derive(NUMPY, joint.split(NUMPY, latent), constants)
        if not latent.shape[1] or not all(np.isfinite(values).all() for values in derived.values()):
            raise FitError("it diverged")
        return PeakDraws(joint, space, constants, derived)

    if pairs.answers <= OPENING:
        return lambda: draws(_opening(joint, space, pairs, seed, thorough))
    request = Request(joint, constants, joint.data(space, pairs), _effort(pairs, thorough), (seed, 1))
    pending = CLIENT.submit(request)

    def weighed(fit: Fit) -> tuple[PeakDraws, bool]:
        found = draws(fit.latent)
        weights = _chain_weights(progress := _progress(found, pairs))
        lost = weights.mean() < _FEW_CHAINS or (progress[-1] > progress[0]).mean() > _STILL_CLIMBING
        marks = (np.arange(len(weights)) + 0.5) / len(weights) * weights.sum()
        chains = np.searchsorted(np.cumsum(weights)[:-1], marks)
        kept = (len(weights) * np.arange(DRAWS_PER_CHAIN)[:, None] + chains).ravel()
        return found.take(kept), fit.r_hat > _POOR_R_HAT and bool(lost)

    def wait() -> PeakDraws:
        found, poor = weighed(pending.result())
        if thorough and poor and len(pairs) <= _MANY_PAIRS:
            found, poor = weighed(CLIENT.submit(replace(request, effort=request.effort.doubled())).result())
        return replace(found, unsettled=thorough and poor)

    return wait
