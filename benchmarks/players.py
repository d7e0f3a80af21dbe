"""duelsampler behind the same three calls as the peers."""

from __future__ import annotations

from typing import Any

import numpy as np

import duelsampler as ds
from benchmarks.problems import Array, Axis, Instance, Landscape

MODES = {"ours": {}, "reuse": {"reuse": True}, "thompson": {"strategy": "thompson"}}


def _parameter(axis: Axis) -> Any:
    if not axis.levels:
        return ds.Float(0, 1)
    return ds.Int(0, axis.levels - 1) if axis.ordered else ds.Categorical(list(range(axis.levels)))


def to_point(setting: dict[str, Any]) -> Array:
    return np.array(list(setting.values()), float)


def to_points(duel: ds.Duel) -> Array:
    return np.array([to_point(option) for option in duel.options])


class Ours:
    def __init__(self, landscape: Landscape, seed: int, **settings: Any) -> None:
        space = {f"x{i}": _parameter(axis) for i, axis in enumerate(landscape.axes)}
        self.optimizer, self._axes = ds.Optimizer(space, seed=seed, **settings), landscape.axes

    def ask(self) -> Array:
        self.duel = self.optimizer.ask()
        return to_points(self.duel)

    def tell(self, points: Array, winner: int) -> None:
        self.optimizer.tell(self.duel, winner=winner)

    def setting(self, point: Array) -> dict[str, float]:
        return {f"x{i}": int(value) if self._axes[i].levels else value for i, value in enumerate(point.tolist())}

    def hear(self, points: Array, winner: int) -> None:
        """An answer to a duel that another player chose."""
        self.optimizer.tell(self.optimizer.attach(list(map(self.setting, points))), winner=winner)

    def favourite(self) -> Array:
        """By the quick fit."""
        # The first release, which also plays, has no such modules.
        from duelsampler.log.duels import Audience
        from duelsampler.members.effort import QUICK

        engine, log = self.optimizer.backend.read()
        return to_point(engine.space.decode(engine.verdict(log, Audience(panel=True), QUICK).point))

    def recommend(self) -> Array:
        return to_point(self.optimizer.recommend().params)


def score(advice: ds.Recommendation, instance: Instance) -> dict[str, Any]:
    """The recommendation's regret in JNDs, and how its intervals did on the parameters that matter."""
    landscape = instance.landscape
    axes = [i for i, axis in enumerate(landscape.axes) if axis.ordered and i not in landscape.irrelevant]
    low, high = np.array([advice.intervals[f"x{i}"] for i in axes]).reshape(-1, 2).T
    return {
        "regret": float(instance.regret(to_point(advice.params))),
        "covered": float(np.mean((low <= landscape.optimum[axes]) & (landscape.optimum[axes] <= high))),
        "width": float(np.mean((high - low) / [max(landscape.axes[i].levels - 1, 1) for i in axes])),
    }
