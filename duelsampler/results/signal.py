"""Whether the answers show a preference at all."""

from __future__ import annotations

import enum
import math

import numpy as np

from duelsampler.posterior.posterior import JND, Posterior
from duelsampler.space.parameters import Array

_CONVINCING = 2.0  # nats of evidence, which coin flips seldom reach
_ENOUGH_TO_DOUBT = 30  # answers
_DAMNING = -2.0  # nats of the Gaussian process's evidence, to which attentive people seldom sink


class Signal(enum.Enum):
    NONE = enum.auto()  # Nothing has been compared.
    TIES = enum.auto()
    UNCLEAR = enum.auto()  # Too few answers to tell a preference from chance.
    RANDOM = enum.auto()
    CLEAR = enum.auto()


def signal(posterior: Posterior) -> Signal:
    ensemble, pairs = posterior.ensemble, posterior.ensemble.pairs
    if not len(pairs):
        return Signal.NONE
    if ensemble.evidence >= _CONVINCING:
        return Signal.CLEAR
    if pairs.answers >= 10 and pairs.tie.mean() > 0.9:
        return Signal.TIES
    if pairs.take(pairs.tie == 0).answers >= _ENOUGH_TO_DOUBT and ensemble.held_out_lead < 0:
        return Signal.RANDOM if ensemble.marginal_evidence < _DAMNING else Signal.UNCLEAR
    return Signal.UNCLEAR


def none_stands_out(posterior: Posterior, point: Array) -> bool:
    """Whether all settings feel much like the best, and the point is hardly nearer to it than a random one."""
    regret = posterior.regret(np.vstack([point, posterior.space.sample(np.random.default_rng(0), 64)])).mean(axis=1)
    return bool(regret.max() < 1.5 * JND and regret[0] > regret.mean() / 3)


def chance_of_preference(posterior: Posterior) -> float:
    """That the judge has any preference, rather than none. Before any answer, the odds are two to one."""
    return 0.5 + 0.5 * math.tanh((math.log(2) + posterior.ensemble.evidence) / 2)
