"""What the finished trials measured, and a Gaussian process for each outcome at the settings that none has tried."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from duelsampler.log.duels import EVERYONE, Measurement, Rating
from duelsampler.members.base import Draws, Member, Task
from duelsampler.members.effort import QUICK
from duelsampler.members.gp.member import GaussianProcess
from duelsampler.members.items.member import Items
from duelsampler.members.peak.family import Flexible
from duelsampler.model.observations import Observations, reined_in
from duelsampler.space.parameters import Array
from duelsampler.space.space import Space, point_keys

_MOST_MATCHED = 256  # trials
_YARDSTICK = 16  # trials. Later ones crowd together, and would make small differences look large.


def _finite(values: Array) -> Array:
    """An infinite value is as far beyond the rest as those lie apart."""
    known = np.append(values[np.isfinite(values)], 0.0 if not np.isfinite(values).any() else [])
    return np.asarray(np.clip(values, known.min() - np.ptp(known) - 1e-9, known.max() + np.ptp(known) + 1e-9))


class Outcomes:
    """A *level* is an outcome signed so that higher is better, in standard deviations over the first trials.

    Only trials that measured every outcome count.
    """

    def __init__(self, space: Space, goals: Mapping[str, int], measured: Sequence[Measurement], seed: int) -> None:
        self._space, self._seed = space, seed
        self.trials = [trial for trial in measured if trial.outcomes.keys() >= goals.keys()]
        self.points = space.encode([trial.setting for trial in self.trials])
        self.levels = np.zeros((len(self.trials), len(goals)))
        for column, (name, sign) in enumerate(goals.items() if self.trials else ()):
            values = _finite(np.array([sign * trial.outcomes[name] for trial in self.trials]))
            first = slice(_YARDSTICK if np.ptp(values[:_YARDSTICK]) else None)
            reined = reined_in(values, values[first])
            self.levels[:, column] = (reined - reined[first].mean()) / (reined[first].std() or 1)
        # A setting that was tried several times has its mean levels.
        self._rows: dict[bytes, list[int]] = {}
        for row, key in enumerate(point_keys(self.points)):
            self._rows.setdefault(key, []).append(row)

    def known(self, points: Array) -> tuple[Array, Array]:
        """Which of the points were measured, and their levels."""
        rows = [self._rows.get(key) for key in point_keys(points)]
        levels = [self.levels[own[0]] if len(own) == 1 else self.levels[own].mean(axis=0) for own in rows if own]
        return np.array([own is not None for own in rows], bool), np.reshape(levels, (-1, self.levels.shape[1]))

    def front(self, eligible: Array) -> Array:
        """The rows of the eligible trials that no other eligible one beats in every outcome."""
        levels = self.levels[rows := np.flatnonzero(eligible)]
        return rows[[not ((levels >= own).all(axis=1) & (levels > own).any(axis=1)).any() for own in levels]]

    def draws(self, count: int, rng: np.random.Generator) -> list[tuple[Draws, Array, Array]]:
        """For each outcome: functions, and the factors and offsets (S) that turn them into levels."""
        found, some = [], slice(None, None, len(self.points) // _MOST_MATCHED + 1)
        for fit, levels in zip(self._fits, self.levels[some].T, strict=True):
            draws = fit.draws(fit.task.observations.team.shares(EVERYONE), count, rng)
            utility = draws.utility(self.points[some]).astype(float)
            centred = utility - utility.mean(axis=0)
            units = np.maximum(levels @ centred / ((centred**2).sum(axis=0) + 1e-12), 0)
            found.append((draws, units, levels.mean() - units * utility.mean(axis=0)))
        return found

    @cached_property
    def _fits(self) -> list[Member]:
        fits = list[Member]()
        for levels in self.levels.T.tolist():
            rated = [Rating(trial.setting, level) for trial, level in zip(self.trials, levels, strict=True)]
            observations = Observations.of(self._space, (), rated, measured=True)
            task = Task(Flexible(), self._space, observations, self._seed, QUICK, measured=True)
            fits.append(Items(task) if self._space.is_list else GaussianProcess(task))
        return fits
