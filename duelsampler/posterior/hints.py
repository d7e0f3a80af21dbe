"""What may be like the judge's utility: nearness to the start, a proxy's utility, or earlier people's."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from duelsampler.log.duels import Audience
from duelsampler.members.base import Hint, People
from duelsampler.members.ensemble import Ensemble
from duelsampler.model import priors
from duelsampler.model.failures import Failures
from duelsampler.model.geometry import chart, charted_columns, squared_distances, unwrap
from duelsampler.posterior.estimate import favourite
from duelsampler.posterior.posterior import Posterior
from duelsampler.prior import Prior
from duelsampler.space.parameters import Array
from duelsampler.space.space import Setting, Space

_HINT_DRAWS = 48
_WIDEST_HINT = 6.0  # from its top to its bottom, in units of its spread
_SMOOTHING = 1e-3  # Two anchors may be one point, once a parameter is pinned.
Utility = Callable[[Array], Array]


def _hint(
    space: Space, utility: Utility, peak: Array, distance: priors.Uniform | None, proxy: str | None = None
) -> Hint:
    levels = utility(np.vstack([peak, space.sample(np.random.default_rng(0), 128)]))
    middle, spread = levels[1:].mean(), max(levels[1:].std(), np.ptp(levels) / _WIDEST_HINT) or 1.0
    return Hint(lambda points: (utility(points) - middle) / spread, peak, distance, proxy)


def of_start(space: Space, start: Setting) -> Hint:
    peak, split = space.encode([start])[0], len(space.ordered)

    def nearness(points: Array) -> Array:
        return np.asarray(-np.nansum((unwrap(space, points, peak) - peak)[:, :split] ** 2, axis=1))

    return _hint(space, nearness, peak, priors.FROM_START)


def of_proxy(name: str, ensemble: Ensemble) -> Hint:
    posterior = Posterior(ensemble, Audience(panel=True), Failures(ensemble.task.space))
    distance = priors.FROM_PROXY if ensemble.evidence >= priors.CONVINCING else None

    def liking(points: Array) -> Array:
        return np.asarray(posterior.sketch(points, _HINT_DRAWS).mean(axis=1))

    return _hint(posterior.space, liking, favourite(posterior), distance, name)


def _between(space: Space, anchors: Array, liking: Array, relevance: Array) -> Utility:
    """A sum of cones, one at each anchor, which passes through their values. A list's new choices are average."""
    if space.is_list:
        table = np.zeros(space.choice_counts[0])
        table[anchors[:, 0].astype(int)] = liking
        return lambda points: table[points[:, 0].astype(int)]
    scale = np.sqrt(relevance)[charted_columns(space)]
    centres = chart(space, anchors) * scale

    def cones(points: Array) -> Array:
        return np.sqrt(squared_distances(chart(space, points) * scale, centres))

    ones = np.ones((len(anchors), 1))
    system = np.block([[cones(anchors) - _SMOOTHING * np.eye(len(anchors)), ones], [ones.T, 0]])
    weights = np.linalg.solve(system, np.append(liking, 0))
    return lambda points: cones(points) @ weights[:-1] + weights[-1]


def of_prior(space: Space, prior: Prior) -> Hint:
    """A hint's multiple varies with the amplitude. Dividing by that keeps a weak liking weak in the next person."""
    relevance = np.array([prior.relevance[name] for name in space.names])
    relevance, amplitude = relevance / relevance.sum(), max(prior.own_taste, priors.LEAST_OWN_TASTE)
    liking = _between(space, space.encode(prior.settings), np.array(prior.liking) / amplitude, relevance)
    spread = np.array([prior.spread[name] for name in space.ordered])
    people = People(spread, relevance, prior.height, amplitude, prior.one_peak)
    peak = space.encode([prior.peak])[0]
    return Hint(liking, peak, priors.FROM_PEOPLE, trust=priors.HINT_TRUST * amplitude, people=people)
