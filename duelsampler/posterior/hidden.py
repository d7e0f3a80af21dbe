"""Could there be a higher hill where no duel has looked?

No member can say: each judges the rest of the space by the hill that it knows. So a hill is
planted, at many places, on draws of the utility, and each is weighed by how it would have changed the answers.
"""

from __future__ import annotations

import math

import numpy as np

from duelsampler.model import priors, response
from duelsampler.model.geometry import chart, squared_distances
from duelsampler.model.ops import NUMPY
from duelsampler.posterior.posterior import Posterior
from duelsampler.space.parameters import Array

_DRAWS = 32
_PLACES = 768
_KEPT = 128
_APART = 1.5  # widths between a hill and the known peak
_FLOOR = 0.15  # of an answer's variance, so that a nearly certain one does not look telling


def _outcome(margin: Array) -> Array:
    return response.expected_outcome(margin, np.zeros(1, np.float32))[0]


class HiddenHills:
    """`chance` is that of a hill which the judge would notice to be higher, from even odds before any answer."""

    def __init__(self, posterior: Posterior, home: Array, rng: np.random.Generator) -> None:
        self._posterior, space = posterior, posterior.space
        self.chance = self.rise = 0.0
        task = posterior.ensemble.task
        if not task.model.doubts_one_peak or not space.ordered or task.outcomes is not None:
            return
        places = space.sample(rng, _PLACES)
        places = places[np.resize(np.arange(len(places)), _PLACES)]
        # Beyond three parameters a narrow hill can't be found in any number of duels that a person would give.
        dims, (narrowest, widest) = len(space.ordered), np.log(priors.HIDDEN_WIDTH)
        widths = np.exp(rng.uniform(narrowest, widest, _PLACES)) * math.sqrt(dims * max(dims / 3, 1))
        away = squared_distances(chart(space, places), chart(space, home[None]))[:, 0] > (_APART * widths) ** 2
        away &= posterior.failures.risk(places) < -1
        if not away.any():
            return
        observations = posterior.own.sample(task.effort.sampled_rows)
        said, traits = response.said_in(observations), response.of_rows(posterior.ensemble.traits, observations)
        utility = posterior.sketch(np.vstack([home, places[:32], observations.points]), _DRAWS)
        top, typical = utility[:33].max(axis=0), np.median(utility[1:33], axis=0)
        self._places, self._widths = places[away], widths[away].astype(np.float32)
        self._draws = np.arange(away.sum()) % utility.shape[1]
        rises = rng.uniform(*priors.HIDDEN_RISE, len(self._draws)) * (top - typical)[self._draws]
        self._tops = (top[self._draws] + rises).astype(np.float32)

        def log_likelihood(utility: Array) -> Array:
            ends = utility[observations.ends[:, 0]], utility[observations.ends[:, 1]]
            return np.asarray(observations.weight @ response.log_likelihood(NUMPY, *ends, said, traits))

        planted = self._planted(observations.points, utility[33:], np.arange(len(rises)))
        log_ratio = log_likelihood(planted) - log_likelihood(utility[33:])[self._draws]
        ratio = np.exp(np.minimum(log_ratio, 50.0), dtype=float)
        noticed = ratio * (rises > posterior.min_effect) + 1e-300
        self.chance = float(noticed.mean() / (1 + ratio.mean()))
        self.rise = float(noticed @ rises / noticed.sum())
        marks = (np.arange(_KEPT) + rng.random()) / _KEPT * noticed.sum()
        self._kept = rng.permutation(np.searchsorted(np.cumsum(noticed)[:-1], marks))

    def _planted(self, points: Array, utility: Array, hills: Array) -> Array:
        """(N, hills): the utility with each hill. `utility` is the sketch at these points."""
        space = self._posterior.space
        distances = squared_distances(chart(space, points), chart(space, self._places[hills])).astype(np.float32)
        plain = utility[:, self._draws[hills]]
        rise = np.maximum(self._tops[hills] - plain, 0)
        return np.asarray(plain + rise * np.exp(-distances / self._widths[hills] ** 2))

    def likely_places(self, count: int) -> Array:
        return self._places[self._kept[:count]]

    def telling(self, points: Array) -> Array:
        """(N, N): how differently each duel would go if there were such a hill."""
        utility = self._posterior.sketch(points, _DRAWS)
        planted, plain = self._planted(points, utility, self._kept), _outcome(utility[:, None] - utility)
        shares = np.bincount(self._draws[self._kept], minlength=utility.shape[1]) / _KEPT
        without = plain @ shares
        return np.asarray(
            (_outcome(planted[:, None] - planted).mean(axis=2) - without) ** 2 / (1 + _FLOOR - without**2)
        )
