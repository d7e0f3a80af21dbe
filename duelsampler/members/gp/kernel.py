"""The Gaussian process's prior.

The utility is a Matérn 3/2 function of all the parameters together, plus one of each parameter alone, plus a multiple
of each hint. Each judge, context and cell (a judge in a context) adds such a function of its own.

The hyperparameters, in order: the team's four amplitudes; those of the joint, the separate and the hinted part; how
much longer the separate part's lengths are; and the lengths.
"""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass

import numpy as np

from duelsampler.members.base import Task
from duelsampler.members.gaussian import part, team_amplitudes
from duelsampler.model import priors
from duelsampler.model.geometry import chart, charted_columns, squared_distances
from duelsampler.model.observations import Observations
from duelsampler.model.propagation import Hyperprior
from duelsampler.space.parameters import Array

_JOINT, _SEPARATE, _HINT, _DETAIL, _LENGTHS = range(4, 9)
_ROOT3 = math.sqrt(3)
_PERIOD = 2.5  # of a parameter's own function, in ranges: long enough that the two ends are unrelated
_FEWEST_HARMONICS, _MOST_HARMONICS, _ROWS_FOR_A_HARMONIC = 8, 128, 8
_ROWS_FOR_DETAIL = 100  # for each parameter
_NUDGE = 1e-5


def _matern(scaled: Array) -> tuple[Array, Array]:
    """At these distances, which are in lengths: the kernel, and its exponential factor."""
    decay = np.exp(-_ROOT3 * scaled)
    return (1 + _ROOT3 * scaled) * decay, decay


@functools.lru_cache(maxsize=8)
def _frequencies(dims: int) -> Array:
    """(dims, F): a sample of the kernel's spectrum at length 1, which is Student's t with 3 degrees of freedom."""
    from scipy.special import chdtri

    count = 64 if dims <= 32 else 192
    radii = np.sqrt(3 / chdtri(3, (np.arange(count) + 0.5) / count))
    return np.asarray(np.random.default_rng(0).standard_normal((dims, count)) * radii, np.float32)


class KernelStructure:
    """What the prior is like whatever its hyperparameters. The separate parts and the hints are sums of *features*."""

    def __init__(self, task: Task) -> None:
        self.space = space = task.space
        self.hints, self.trust = task.hints, task.trust
        count, split = len(space.names), len(space.ordered)
        harmonics = min(len(task.observations) // _ROWS_FOR_A_HARMONIC, _MOST_HARMONICS) // max(split, 1)
        self.periods = np.where(space.circular, 1, _PERIOD)[:, None]
        self.rates = 2 * np.pi * np.arange(1, max(harmonics, _FEWEST_HARMONICS) + 1) / self.periods
        waves = np.repeat(np.arange(split), self.rates.shape[1])
        flags = np.repeat(np.arange(split, count), space.choice_counts)
        self.owners = np.concatenate([waves, waves, flags])  # the column of each feature but the hints
        self.axes = charted_columns(space)
        self.hinted = np.arange(len(self.owners) + len(self.hints)) >= len(self.owners)
        parts = part("joint", priors.JOINT_PART), part("separate", priors.SEPARATE_PART), part("hint", priors.HINT_PART)
        length = priors.LENGTH.median * math.sqrt(max(count / 4, 1))  # It grows as the space's diagonal does.
        lengths = [(length, {"length": priors.LENGTH.spread, f"own{i}": priors.OWN_LENGTH}) for i in range(count)]
        self.hyperprior = Hyperprior.of([*team_amplitudes(task), *parts, part("detail", priors.DETAIL), *lengths])
        # Many rows can show fine detail, but no slope leads to it from long lengths. So the climb starts short.
        shorter = np.clip(math.log((len(task.observations) + 1) / count / _ROWS_FOR_DETAIL), 0, 2)
        self.start = -shorter * (self.hyperprior.mix[_DETAIL] > 0)

    def features(self, points: Array) -> Array:
        """(N, F): waves along each ordered parameter, a flag for each choice, and the hints."""
        split = len(self.space.ordered)
        angles = np.nan_to_num(points[:, :split, None], nan=0.5) * self.rates
        angles = angles.reshape(len(points), self.rates.size).astype(np.float32)
        flags = (points[:, [split + i]] == np.arange(count) for i, count in enumerate(self.space.choice_counts))
        hints = (hint.utility(points)[:, None].astype(np.float32) for hint in self.hints)
        return np.hstack([np.cos(angles), np.sin(angles), *flags, *hints])


class Rows:
    """The margins of some rows, before a rating's is centred on its scale."""

    def __init__(self, structure: KernelStructure, observations: Observations) -> None:
        self.observations, self.charted = observations, chart(structure.space, observations.points)
        self.paired = (~observations.rated).astype(float)[:, None]
        self.features = self.of(structure.features(observations.points).astype(float))

    def of(self, values: Array) -> Array:
        """(points, ...) -> (M, ...)."""
        return np.asarray(values[self.observations.ends[:, 0]] - self.paired * values[self.observations.ends[:, 1]])

    @functools.cached_property
    def _incidence(self) -> Array:
        from scipy.sparse import csr_array

        signs = np.hstack([np.ones_like(self.paired), -self.paired]).ravel()
        shape = len(self.observations), len(self.charted)
        return csr_array((signs, self.observations.ends.ravel(), np.arange(0, signs.size + 1, 2)), shape).T.tocsr()

    def back(self, values: Array) -> Array:
        """The transpose of `of`."""
        return np.asarray(self._incidence @ values)


@dataclass(frozen=True)
class Kernel:
    structure: KernelStructure
    hyperparameters: Array

    @functools.cached_property
    def team(self) -> Array:
        """The variances of the team's four parts."""
        return np.exp(2 * self.hyperparameters[:_JOINT])

    def _variance(self, part: int) -> float:
        return math.exp(2 * self.hyperparameters[part])

    @property
    def joint_variance(self) -> float:
        return self._variance(_JOINT)

    @property
    def log_lengths(self) -> Array:
        return self.hyperparameters[_LENGTHS:]

    @property
    def _separate_lengths(self) -> Array:
        return np.exp(self.hyperparameters[_DETAIL] + self.log_lengths)

    def shared(self, judge: Array | float, context: Array | float) -> Array:
        """The covariance of two utilities at one point, given how far their judges and contexts are the same."""
        return np.asarray(self.team[0] + self.team[2] * context + (self.team[1] + self.team[3] * context) * judge)

    def scaled(self, charted: Array) -> Array:
        return np.asarray(charted * np.exp(-self.log_lengths)[self.structure.axes])

    def joint(self, distances: Array) -> tuple[Array, Array]:
        covariance, decay = _matern(distances)
        return covariance * self.joint_variance, decay

    def waves(self, scaled: Array) -> Array:
        """Random Fourier features: with standard normal weights, they give a draw of the joint part."""
        angles = scaled.astype(np.float32) @ _frequencies(scaled.shape[1])
        return np.hstack([np.cos(angles), np.sin(angles)]) * np.float32(
            math.exp(self.hyperparameters[_JOINT]) / angles.shape[1] ** 0.5
        )

    def _spectrum(self, lengths: Array) -> Array:
        """The variance of each separate feature's weight. Alone, a parameter's length is a share of the diagonal."""
        structure, count, split = self.structure, len(lengths), len(self.structure.space.ordered)
        rate = math.sqrt(3 * count) / lengths[:split, None]
        waves = (8 * rate**3 / structure.periods / (rate**2 + structure.rates**2) ** 2).ravel()
        flags = np.repeat(1 - _matern(np.sqrt(count / 2) / lengths[split:])[0], structure.space.choice_counts)
        return np.asarray(np.concatenate([waves, waves, flags]) / count + 1e-30)

    @functools.cached_property
    def variances(self) -> Array:
        """(F): of each feature's weight."""
        separate = self._spectrum(self._separate_lengths) * self._variance(_SEPARATE)
        return np.append(separate, np.full(len(self.structure.hints), self._variance(_HINT)))

    def slopes(self, team: Array, joint: float, axes: Array, features: Array) -> Array:
        """In each hyperparameter, from the slopes in the logs of the variances and in the log of each axis's length."""
        structure, lengths = self.structure, self._separate_lengths
        features = features * self.variances
        separate = features[~structure.hinted]
        stretching = np.log(self._spectrum(lengths * math.exp(_NUDGE)) / self._spectrum(lengths)) / _NUDGE
        of_lengths = np.bincount(structure.axes, axes) + np.bincount(structure.owners, separate * stretching)
        of_parts = 2 * np.array([joint, separate.sum(), features[structure.hinted].sum()])
        return np.concatenate([2 * team, of_parts, [separate @ stretching], of_lengths])


class Covariance:
    """Between the margins of two sets of rows."""

    def __init__(self, kernel: Kernel, first: Rows, second: Rows) -> None:
        self._kernel, self._first, self._second = kernel, first, second
        self._scaled = kernel.scaled(first.charted), kernel.scaled(second.charted)
        self._joint, self._decay = kernel.joint(np.sqrt(squared_distances(*self._scaled)))
        separate = (first.features * kernel.variances) @ second.features.T
        self.spatial = first.of(second.of(self._joint.T).T) + separate
        ours, theirs = first.observations, second.observations
        self._judge = ours.judge[:, None] == theirs.judge if len(ours.team.judges) > 1 else np.ones(())
        self._context = ours.context[:, None] == theirs.context if len(ours.team.contexts) > 1 else np.ones(())
        self._shared = kernel.shared(self._judge, self._context)
        self.matrix = self.spatial * self._shared

    def slopes(self, weights: Array) -> Array:
        """Of the sum of `weights * matrix`, in each hyperparameter."""
        kernel, (first, second) = self._kernel, self._scaled
        common = weights * self.spatial
        judged = common * self._judge
        team = np.array([common.sum(), judged.sum(), (common * self._context).sum(), (judged * self._context).sum()])
        weights = weights * self._shared
        at_points = self._second.back(self._first.back(weights).T).T
        pulls = at_points * self._decay * (3 * kernel.joint_variance)
        axes = pulls.sum(axis=1) @ first**2 + pulls.sum(axis=0) @ second**2 - 2 * (first * (pulls @ second)).sum(axis=0)
        features = (self._first.features * (weights @ self._second.features)).sum(axis=0)
        return kernel.slopes(team * kernel.team, (at_points * self._joint).sum(), axes, features)


class Variance:
    """Of each row's margin: the diagonal of a `Covariance`."""

    def __init__(self, kernel: Kernel, rows: Rows) -> None:
        self._kernel, self._rows, paired = kernel, rows, rows.paired[:, 0]
        self._apart = (rows.of(kernel.scaled(rows.charted)) * rows.paired) ** 2
        joint, self._decay = kernel.joint(np.sqrt(self._apart.sum(axis=1)))
        self._joint = (1 + paired) * kernel.joint_variance - 2 * paired * joint
        self.spatial = self._joint + rows.features**2 @ kernel.variances
        self.values = self.spatial * kernel.team.sum()

    def slopes(self, weights: Array) -> Array:
        kernel = self._kernel
        team, weights = kernel.team * (weights @ self.spatial), weights * kernel.team.sum()
        axes = -6 * kernel.joint_variance * (weights * self._decay) @ self._apart
        return kernel.slopes(team, weights @ self._joint, axes, weights @ self._rows.features**2)
