"""When a run has found what there is to find."""

from __future__ import annotations

import numpy as np

from duelsampler.posterior.estimate import close_enough, estimate, favourite
from duelsampler.posterior.hidden import HiddenHills
from duelsampler.posterior.posterior import Posterior
from duelsampler.results.signal import Signal, none_stands_out, signal
from duelsampler.space.parameters import Array

CONFIDENCE, TOLERANCE = 0.9, 0.75  # the defaults of `should_stop`


def hidden_chance(posterior: Posterior, point: Array) -> float:
    rngs = (np.random.default_rng([posterior.seed, 9, repeat]) for repeat in range(posterior.ensemble.count // 384))
    return float(np.mean([HiddenHills(posterior, point, rng).chance for rng in rngs]))


def settled(posterior: Posterior, confidence: float = CONFIDENCE, tolerance: float = TOLERANCE) -> bool:
    """The answers show a preference, its hill is climbed, and a higher one would probably have been met."""
    if posterior.ensemble.trouble or signal(posterior) is not Signal.CLEAR:
        return False
    if close_enough(posterior, favourite(posterior), tolerance) < confidence - 0.15:  # It is far quicker to tell.
        return False
    if none_stands_out(posterior, point := estimate(posterior)):
        return False
    return close_enough(posterior, point, tolerance) >= confidence and hidden_chance(posterior, point) <= 1 - confidence


def closeness(posterior: Posterior) -> float:
    """From 0 to 1. Climbing counts for most of the way, and searching for the rest."""
    point = favourite(posterior)
    climbed = min(close_enough(posterior, point, TOLERANCE) / CONFIDENCE, 1.0)
    if signal(posterior) is not Signal.CLEAR:
        return 0.4 * climbed
    searched = float(np.interp(hidden_chance(posterior, point), [1 - CONFIDENCE, 0.5], [1, 0])) if climbed > 0.6 else 0
    return climbed * (0.8 + 0.2 * searched)
