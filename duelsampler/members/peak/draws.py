"""Draws of the peak family."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from duelsampler.members.base import Draws
from duelsampler.members.peak.joint import Joint
from duelsampler.members.peak.shifts import mean_shift
from duelsampler.members.search import Optima, Search
from duelsampler.model import response
from duelsampler.model.geometry import unwrap
from duelsampler.model.observations import Observations
from duelsampler.model.ops import NUMPY, Tensors
from duelsampler.model.team import Shares, Team
from duelsampler.space.parameters import Array
from duelsampler.space.space import Space


def _utility(joint: Joint, derived: Tensors, inputs: Tensors) -> Array:
    batch = max(1, 2**16 // derived["peak"].size)  # what fits in the processor's cache
    parts = [
        joint.model.utility(NUMPY, derived, {name: x[start : start + batch] for name, x in inputs.items()})
        for start in range(0, max(len(inputs["x"]), 1), batch)
    ]
    return np.vstack(parts)


class PreparedRows:
    """Some rows, made ready to be put to any draws."""

    def __init__(self, joint: Joint, space: Space, observations: Observations) -> None:
        self._joint, self._observations = joint, observations.apart()
        self._inputs, self._said = joint.inputs(space, self._observations), response.said_in(observations)

    def ends(self, derived: Tensors) -> tuple[Array, Array]:
        utility = _utility(self._joint, derived, self._inputs)
        return utility[self._observations.ends[:, 0]], utility[self._observations.ends[:, 1]]

    def log_likelihood(self, derived: Tensors) -> Array:
        """(M, S), unweighted."""
        traits = response.of_rows({name: derived[name] for name in response.TRAITS}, self._observations)
        return np.asarray(response.log_likelihood(NUMPY, *self.ends(derived), self._said, traits))


@dataclass(frozen=True)
class PeakDraws(Draws):
    joint: Joint
    space: Space
    derived: Tensors  # Each array's last axis is S.

    def __len__(self) -> int:
        return int(self.derived["peak"].shape[1])

    def take(self, which: Array) -> PeakDraws:
        return replace(self, derived={name: values[..., which] for name, values in self.derived.items()})

    def of_audience(self, team: Team, shares: Shares) -> PeakDraws:
        """The draws with the peak where these judges have it on average, in these contexts."""
        derived = {name: values for name, values in self.derived.items() if name not in response.TRAITS}
        if "shift" in derived:
            derived["peak"] = derived["peak"] + mean_shift(team, derived.pop("shift"), shares)
        return replace(self, derived=derived)

    def utility(self, points: Array) -> Array:
        return _utility(self.joint, self.derived, self.joint.model.inputs(self.space, self.joint.layout, points))

    @cached_property
    def _gaps(self) -> list[Array]:
        """For each categorical parameter, (choices, S): how far each choice falls short of the best."""
        width, gaps = self.joint.layout.choices, self.derived["gap"]
        return [gaps[i * width : i * width + count] for i, count in enumerate(self.space.choice_counts)]

    def optima(self, search: Search) -> Optima:
        return search.from_peaks(self, self.peaks)

    def stiffness(self, space: Space) -> Array:
        steepness = self.derived["steepness"][: len(self.space.ordered)]
        stiffness = np.vstack([steepness, *(2 * gap.mean(axis=0) for gap in self._gaps)]).T.astype(float) + 1e-12
        return np.asarray(stiffness / stiffness.sum(axis=1, keepdims=True))

    def unknowns(self, space: Space, optima: Array, home: Array) -> Array:
        """Where the optimum lies from home, scaled so that its square is regret."""
        split, optima = len(space.ordered), unwrap(space, optima, home)
        offsets = [np.nan_to_num(optima[:, :split] - np.nan_to_num(home[:split], nan=0.5))]
        for column, count in enumerate(space.choice_counts, split):
            offsets.append(0.5 * (optima[:, [column]] == np.arange(count)) - 0.5 * (home[column] == np.arange(count)))
        stiffness = np.repeat(self.stiffness(space), [1] * split + list(space.choice_counts), axis=1)
        return np.asarray(stiffness * np.hstack(offsets) / np.sqrt(stiffness.mean(axis=0)))

    @cached_property
    def peaks(self) -> Array:
        """Among today's choices."""
        gaps = zip(self._gaps, self.space.open_choices, strict=True)
        choices = (np.where(is_open[:, None], gap, np.inf).argmin(axis=0) for gap, is_open in gaps)
        return np.vstack([self.derived["peak"][: len(self.space.ordered)], *choices]).T.astype(float)
