"""A taste over outcomes, which rises in each: minus a weighted norm of how far they fall short of good enough.

At power 1 the norm is a weighted sum. Higher powers prefer balance, which reaches the middle of a concave front.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from duelsampler.members.base import Draws, Member, Task, spread_over
from duelsampler.members.tradeoff.outcomes import Outcomes
from duelsampler.model import priors, response
from duelsampler.model.annealing import anneal
from duelsampler.model.observations import Observations
from duelsampler.model.ops import NUMPY, Tensors
from duelsampler.model.team import STRANGERS, Shares
from duelsampler.model.traits import log_indifference
from duelsampler.space.parameters import Array

_MOVES = 8
_PERFECT = 3.0  # a level that leaves nothing to wish for
_KNEE = 0.25  # how gradually, in levels, an outcome becomes good enough
_SPREAD = 0.5  # roughly, of a taste of height 1 over the settings


def _liking(levels: Array, log_weights: Array, taste: Tensors) -> Array:
    """(N, S), from levels (N, outcomes and then proxies, S or 1)."""
    levels, hints = np.split(levels, [len(taste["enough"])], axis=1)
    short = _KNEE * NUMPY.softplus((taste["enough"] - levels) / _KNEE)
    short += taste["beyond"] * NUMPY.softplus(_PERFECT - levels)
    weights = np.exp(log_weights)
    costs = short * weights / weights.sum(axis=-2, keepdims=True) + 1e-30  # Far past perfect, all underflow.
    worst = costs.max(axis=1, keepdims=True)
    liking = -worst[:, 0] * ((costs / worst) ** taste["power"]).sum(axis=1) ** (1 / taste["power"])
    for index, trust in enumerate(taste["trust"]):
        liking = (1 - np.abs(trust)) * liking + trust * _SPREAD * hints[:, index]
    return np.asarray(taste["height"] * liking)


@dataclass(frozen=True)
class TasteDraws(Draws):
    taste: Tensors
    functions: _Functions
    which: Array  # the draws of those functions that go with the taste's

    def __len__(self) -> int:
        return len(self.which)

    def take(self, which: Array) -> TasteDraws:
        taste = {name: values[..., which] for name, values in self.taste.items()}
        return replace(self, taste=taste, which=self.which[which])

    def utility(self, points: Array) -> Array:
        return _liking(self.functions.levels(points, self.which), self.taste["weights"], self.taste)

    def own_utility(self, points: Array) -> Array:
        return np.asarray(_liking(self.functions.own_levels(points, self.which), self.taste["weights"], self.taste)[0])


class _Functions:
    """Levels at any setting. The outcomes' models are fitted only if an untried one is asked about."""

    def __init__(self, outcomes: Outcomes, task: Task) -> None:
        self._outcomes, self._count, self._seed = outcomes, task.effort.draws, task.seed
        self.hints = [hint for hint in task.hints if hint.proxy]

    @cached_property
    def _draws(self) -> list[tuple[Draws, Array, Array]]:
        return self._outcomes.draws(self._count, np.random.default_rng([self._seed, 14]))

    def levels(self, points: Array, which: Array) -> Array:
        measured, known = self._outcomes.known(points, which)
        levels = np.empty((len(points), known.shape[1], len(which)), np.float32)
        levels[measured] = known
        for column, (draws, units, offsets) in enumerate(() if measured.all() else self._draws):
            levels[~measured, column] = units[which] * draws.take(which).utility(points[~measured]) + offsets[which]
        hints = (np.broadcast_to(hint.utility(points)[:, None, None], levels[:, :1].shape) for hint in self.hints)
        return np.hstack([levels, *hints], dtype=np.float32)

    def own_levels(self, points: Array, which: Array) -> Array:
        """(1, outcomes and then proxies, S): of each draw at a point of its own."""
        measured, known = self._outcomes.known(points, which[:, None])
        drawn = [units[which] * d.take(which).own_utility(points) + offsets[which] for d, units, offsets in self._draws]
        levels = np.array([*drawn, *(hint.utility(points) for hint in self.hints)], np.float32)
        levels[: len(drawn), measured] = known[..., 0].T
        return levels[None]


class TradeOff(Member):
    description = "a weighted norm of the measured outcomes, fitted by sequential Monte Carlo"

    @staticmethod
    def log_odds(task: Task) -> float | None:
        return None if task.outcomes is None else 0.0

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        assert task.outcomes is not None
        team, count = task.observations.team, task.outcomes.levels.shape[1]
        self._functions, self._allowed = _Functions(task.outcomes, task), response.allowances(task.observations)
        groups = 0 if team.alone else len(team.judges) + len(team.contexts)
        self._blocks = {"weights": (count,), "enough": (count,), "own": (groups, count)}
        self._blocks["trust"] = (len(self._functions.hints),)
        self._blocks |= dict.fromkeys(("height", "beyond", "power", "spread"), ())
        self._blocks |= dict.fromkeys(response.traits_shown(task.observations), (len(team.judges),))
        self._taste = self._fit(task.observations)[0]
        self.traits = {name: self._taste.pop(name) for name in response.TRAITS}

    def _derive(self, latent: Array) -> Tensors:
        sizes = [math.prod(shape) for shape in self._blocks.values()]
        parts = zip(self._blocks.items(), np.split(latent, np.cumsum(sizes)[:-1]), strict=True)
        normal = {name: part.reshape(*shape, latent.shape[1]) for (name, shape), part in parts}
        typical = np.zeros((len(self.task.observations.team.judges), latent.shape[1]), np.float32)
        return {name: of(NUMPY, normal.get(name, typical), self._allowed) for name, of in response.TRAITS.items()} | {
            "weights": priors.TRADE_WEIGHT.spread * normal["weights"],
            "own": normal["own"] * (spread := priors.OWN_WEIGHT.of(NUMPY, normal["spread"])),
            "spread": spread,
            "enough": priors.GOOD_ENOUGH[0] + priors.GOOD_ENOUGH[1] * normal["enough"],
            "trust": np.minimum(priors.TRADE_TRUST.of(NUMPY, normal["trust"]), 1),
            "height": priors.TRADE_HEIGHT.of(NUMPY, normal["height"]),
            "beyond": priors.BEYOND_ENOUGH.of(NUMPY, normal["beyond"]),
            "power": 1 + priors.BALANCE.of(NUMPY, normal["power"]),
        }

    def _levels(self, observations: Observations) -> Array:
        """(M, 2, outcomes, 1): as the judge was shown them, or else as they are expected to be."""
        levels = self._functions.levels(observations.points, spread_over(self.task.effort.draws, 32))
        levels, shown = levels.mean(axis=2)[observations.ends], observations.outcomes
        np.copyto(levels[..., : shown.shape[2]], shown, where=~np.isnan(shown))
        return np.asarray(levels[..., None])

    def _ends(self, observations: Observations, levels: Array, taste: Tensors) -> tuple[Array, Array]:
        weights = taste["weights"]
        if not observations.team.alone:
            judges = np.where(observations.judge < 0, 2 * observations.judge, observations.judge)
            context = observations.context
            contexts = np.where(context < 0, 2 * context + 1, len(observations.team.judges) + context)
            weights = weights + taste["own"][judges] + taste["own"][contexts]
        return _liking(levels[:, 0], weights, taste), _liking(levels[:, 1], weights, taste)

    def _fit(self, observations: Observations) -> tuple[Tensors, float]:
        observations = observations.sample(self.task.effort.sampled_rows)
        rng, said = np.random.default_rng([self.task.seed, 13]), response.said_in(observations)
        levels = self._levels(observations)

        def density(latent: Array) -> tuple[Array, Array]:
            taste = self._derive(latent)
            traits = response.of_rows({name: taste[name] for name in response.TRAITS}, observations)
            terms = response.log_likelihood(NUMPY, *self._ends(observations, levels, taste), said, traits)
            return -0.5 * (latent**2).sum(axis=0), observations.weight @ terms

        latent = rng.standard_normal((sum(map(math.prod, self._blocks.values())), self.task.effort.draws), np.float32)
        latent, log_evidence = anneal(density, latent, _MOVES if len(observations) else 0, rng)
        return self._derive(latent), log_evidence - log_indifference(observations)

    def evidence(self) -> float:
        return self._fit(self.task.observations.independent)[1]

    def draws(self, shares: Shares, count: int, rng: np.random.Generator) -> TasteDraws:
        taste = dict(self._taste)
        if len(own := taste.pop("own")):
            taste["weights"] = taste["weights"] + np.tensordot(np.concatenate(shares).astype(np.float32), own, 1)
        return TasteDraws(taste, self._functions, np.arange(self.task.effort.draws)).thinned(count)

    def margins(self, asked: Observations) -> tuple[Array, float]:
        taste, rng = self._taste, np.random.default_rng([self.task.seed, 15])
        strangers = taste["spread"] * rng.standard_normal((2 * STRANGERS, *taste["weights"].shape), np.float32)
        taste = taste | {"own": np.concatenate([taste["own"], strangers])}  # Their rows are counted from the end.
        return np.subtract(*self._ends(asked, self._levels(asked), taste)), 0.0
