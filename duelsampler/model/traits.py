"""Learns each judge's traits from what the other answers predict for each of theirs, one trait at a time on a grid."""

from __future__ import annotations

import numpy as np

from duelsampler.model import response
from duelsampler.model.observations import Observations
from duelsampler.model.ops import NUMPY, Tensors
from duelsampler.space.parameters import Array

_NODES = np.arange(-4.0, 5.0)
_WIDEST = 0.8  # between two nodes, in standard deviations of the prior


class Traits:
    """`values` has each trait's mean, (J, 1). Each judge's grid follows their posterior, and narrows with it."""

    def __init__(self, observations: Observations) -> None:
        self._observations, self._allowed = observations, response.allowances(observations)
        judges = len(observations.team.judges)
        self._said, self._shown = response.said_in(observations), response.traits_shown(observations)
        self._grids = dict.fromkeys(response.TRAITS, np.tile(_WIDEST * _NODES, (judges, 1)))
        self.values: Tensors = {name: self._at(name, np.zeros((judges, 1))) for name in response.TRAITS}
        self._lapses = self._at("lapse", self._grids["lapse"]), np.exp(-(self._grids["lapse"] ** 2) / 2)
        self.cost = 0.0  # how much the likelihood at these values flatters the evidence, in nats
        self.drift = 0.0  # the latest move of a judge's liking for a side, in about its standard error

    def _at(self, name: str, normal: Array) -> Array:
        return np.asarray(response.TRAITS[name](NUMPY, normal, self._allowed), float)

    def learn(self, margin: Array, variance: Array, stretch: Array) -> None:
        """Each is (M, 1)."""
        observations, judges = self._observations, len(self._observations.team.judges)

        def by_judge(values: Tensors) -> Array:
            traits = response.of_rows(values, observations) | {"stretch": stretch}
            terms = observations.weight[:, None] * response.log_chance(NUMPY, margin, variance, self._said, traits)
            return np.column_stack([np.bincount(observations.judge, column, judges) for column in terms.T])

        self.cost, bias = 0.0, self.values["bias"]
        for name in self._shown:
            grid = self._grids[name]
            values, spacing = self._at(name, grid), grid[:, 1:2] - grid[:, :1]
            fits = by_judge(self.values | {name: np.hstack([values, self.values[name]])})
            if common := name in response.COMMON_TRAITS:
                fits = np.tile(fits.sum(axis=0), (judges, 1))
            log_density = fits[:, :-1] - grid**2 / 2 + np.log(spacing / np.sqrt(2 * np.pi))
            total = np.logaddexp.reduce(log_density, axis=1, keepdims=True)
            chances = np.exp(log_density - total)
            centre = (chances * grid).sum(axis=1, keepdims=True)
            spread = np.sqrt((chances * (grid - centre) ** 2).sum(axis=1, keepdims=True))
            self._grids[name] = centre + np.clip(1.2 * spread, spacing / 2, _WIDEST) * _NODES
            self.values = self.values | {name: (chances * values).sum(axis=1, keepdims=True)}
            self.cost += float((fits[:, -1:] - total)[: 1 if common else None].sum())
            if name == "lapse":
                self._lapses = values, chances
        moves = (self.values["bias"] - bias)[observations.judge, 0] * observations.side
        self.drift = float(np.sqrt(np.bincount(observations.judge, observations.weight * moves**2).max(initial=0)))

    def lapses(self, count: int) -> Array:
        """(J, count): evenly spread draws of each judge's share of random answers."""
        marks, (values, chances) = (np.arange(count) + 0.5) / count, self._lapses
        below = (np.cumsum(chances, axis=1) - chances / 2) / chances.sum(axis=1, keepdims=True)
        return np.array([np.interp(marks, *judge) for judge in zip(below, values, strict=True)])


def log_indifference(observations: Observations, charged: bool = True) -> float:
    """The log evidence for judges to whom all settings are alike. Ratings are measured against those already.

    Unless `charged` for learning their traits, it is only the log likelihood.
    """
    observations = observations.take(~observations.rated)
    traits, zeros = Traits(observations), np.zeros((len(observations), 1))
    for _ in range(3):
        traits.learn(zeros, zeros, zeros + 1)
    chances = response.log_chance(
        NUMPY, zeros, zeros, response.said_in(observations), response.of_rows(traits.values, observations)
    )
    return float(observations.weight @ chances[:, 0] - charged * traits.cost)
