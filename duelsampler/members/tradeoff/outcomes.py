"""What the finished trials measured, and a Gaussian process for each outcome at the settings that none has tried."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property

import numpy as np

from duelsampler.log.duels import EVERYONE, Answer, Measurement, Rating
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
_EXACT = 1e-6  # the standard error, in levels, of a value that comes with none
_NOISE_STRIDE = 7919  # Each setting reads the noise from a place of its own.


@cache
def _noise(goals: int) -> Array:
    return np.random.default_rng(0).standard_normal((goals, 2**16 + 1), np.float32)


def _scale(values: Array) -> Callable[[Array], Array]:
    """From values to levels. An infinite value is as far beyond the rest as those lie apart."""
    known = np.append(values[np.isfinite(values)], 0.0 if not np.isfinite(values).any() else [])
    bounds = known.min() - np.ptp(known) - 1e-9, known.max() + np.ptp(known) + 1e-9
    values = np.clip(values, *bounds)
    first = values[: _YARDSTICK if np.ptp(values[:_YARDSTICK]) else None]
    usual = reined_in(first, first)
    return lambda own: (reined_in(np.clip(own, *bounds), first) - usual.mean()) / (usual.std() or 1)


class Outcomes:
    """A *level* is an outcome signed so that higher is better, in standard deviations over the first trials."""

    def __init__(self, space: Space, goals: Mapping[str, int], measured: Sequence[Measurement], seed: int) -> None:
        self._space, self._goals, self._seed = space, goals, seed
        self.trials = list(measured)
        self.points = space.encode([trial.setting for trial in self.trials])
        values = self._values([trial.outcomes for trial in self.trials])
        errors = np.abs(np.nan_to_num(self._values([trial.errors for trial in self.trials])))
        self._scales = [_scale(column) for column in values.T]
        self.levels = self._levels(values)
        # The trials of one setting are pooled by their precision, and drawn towards the mean as far as that is low.
        precision = 1 / np.maximum((self._levels(values + errors) - self._levels(values - errors)) / 2, _EXACT) ** 2
        keys = point_keys(self.points)
        self._rows = {key: row for row, key in enumerate(dict.fromkeys(keys))}
        self._setting = np.array([self._rows[key] for key in keys])
        prior = np.tile(1 / (self.levels.var(axis=0) + _EXACT), (len(self._rows), 1))
        total, weighted = prior.copy(), prior * self.levels.mean(axis=0)
        np.add.at(total, self._setting, precision)
        np.add.at(weighted, self._setting, precision * self.levels)
        self._pooled, self._spread = weighted / total, total**-0.5

    def _values(self, outcomes: Sequence[Mapping[str, float]]) -> Array:
        signed = [[sign * own.get(name, np.nan) for name, sign in self._goals.items()] for own in outcomes]
        return np.reshape(signed, (-1, len(self._goals)))

    def _levels(self, values: Array) -> Array:
        return np.column_stack([scale(column) for scale, column in zip(self._scales, values.T, strict=True)])

    def shown(self, answers: Sequence[Answer], ratings: Sequence[Rating]) -> Array:
        """The levels of each option and then each rated trial, as they stood when judged. NaN if unknown."""
        today = {trial.trial: trial.outcomes for trial in self.trials}
        options = [
            outcomes if outcomes and outcomes.keys() >= self._goals.keys() else today.get(trial, {})
            for duel in (answer.duel for answer in answers)
            for _, trial, outcomes in itertools.zip_longest(duel.options, duel.trials or (), duel.outcomes or ())
        ]
        return self._levels(self._values(options + [today.get(rating.trial, {}) for rating in ratings]))  # type: ignore[arg-type]

    def known(self, points: Array, which: Array) -> tuple[Array, Array]:
        """Which points were measured, and those draws of their levels: (measured, goals, S). `which` may be (N, 1)."""
        rows = np.array([self._rows.get(key, -1) for key in point_keys(points)], int)
        own, noise = rows[rows >= 0], _noise(self.levels.shape[1])
        luck = noise[:, (rows[:, None] * _NOISE_STRIDE + which)[rows >= 0] % noise.shape[1]].swapaxes(0, 1)
        return rows >= 0, self._pooled[own, :, None] + self._spread[own, :, None] * luck

    def front(self, eligible: Array) -> Array:
        """The rows of the eligible trials that no other eligible one beats in every outcome."""
        levels = self.levels[rows := np.flatnonzero(eligible)]
        return rows[[not ((levels >= own).all(axis=1) & (levels > own).any(axis=1)).any() for own in levels]]

    def draws(self, count: int, rng: np.random.Generator) -> list[tuple[Draws, Array, Array]]:
        """For each outcome: functions, and the factors and offsets (S) that turn them into levels."""
        found, some = [], slice(None, None, len(self.points) // _MOST_MATCHED + 1)
        for fit, levels in zip(self._fits, self._pooled[self._setting][some].T, strict=True):
            draws = fit.draws(fit.task.observations.team.shares(EVERYONE), count, rng)
            utility = draws.utility(self.points[some]).astype(float)
            centred = utility - utility.mean(axis=0)
            units = np.maximum(levels @ centred / ((centred**2).sum(axis=0) + 1e-12), 0)
            found.append((draws, units, levels.mean() - units * utility.mean(axis=0)))
        return found

    @cached_property
    def _fits(self) -> list[Member]:
        fits = list[Member]()
        for levels in self._pooled[self._setting].T.tolist():
            rated = [Rating(trial.setting, level) for trial, level in zip(self.trials, levels, strict=True)]
            observations = Observations.of(self._space, (), rated, measured=True)
            task = Task(Flexible(), self._space, observations, self._seed, QUICK, measured=True)
            fits.append(Items(task) if self._space.is_list else GaussianProcess(task))
        return fits
