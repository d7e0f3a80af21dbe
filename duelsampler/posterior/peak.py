"""Draws of the peak family."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from duelsampler.model import likelihood
from duelsampler.model.joint import Joint, responses
from duelsampler.model.ops import NUMPY, Tensors, ndtr
from duelsampler.model.pairs import Pairs
from duelsampler.model.team import Team
from duelsampler.space.parameters import Array
from duelsampler.space.space import Space


def _utility(joint: Joint, derived: Tensors, inputs: Tensors) -> Array:
    batch = max(1, 2**16 // derived["peak"].size)  # what fits in the processor's cache
    parts = [
        joint.model.utility(NUMPY, derived, {name: x[start : start + batch] for name, x in inputs.items()})
        for start in range(0, max(len(inputs["x"]), 1), batch)
    ]
    return np.vstack(parts)


def log_likelihood_of(joint: Joint, space: Space, pairs: Pairs) -> Callable[[Tensors, Tensors], Array]:
    """(derived, constants) -> (M, S), unweighted."""
    inputs, said = joint.inputs(space, pairs), responses(pairs)

    def log_likelihood(derived: Tensors, constants: Tensors) -> Array:
        utility = _utility(joint, derived, inputs)
        margin = utility[pairs.ends[:, 0]] - utility[pairs.ends[:, 1]]
        return np.asarray(likelihood.log_likelihood(NUMPY, margin, derived, said, constants["may_tie"]))

    return log_likelihood


def preference(margin: Array, threshold: Array) -> Array:
    """The chance that an attentive judge who does not tie picks the option that is `margin` better."""
    margin = np.clip(margin.astype(float), -20, 20)
    win, lose = ndtr(margin - threshold) + 1e-300, ndtr(-margin - threshold) + 1e-300
    return np.asarray(win / (win + lose))


@dataclass(frozen=True)
class PeakDraws:
    joint: Joint
    space: Space
    constants: Tensors
    derived: Tensors  # Each array's last axis is S.
    unsettled: bool = False  # The chains disagreed, even after more work.

    def __len__(self) -> int:
        return len(self.threshold)

    @property
    def threshold(self) -> Array:
        """(S): the margin below which the judge says that two options tie."""
        return np.asarray(self.derived["threshold"])

    def take(self, which: slice | Array) -> PeakDraws:
        return replace(self, derived={name: values[..., which] for name, values in self.derived.items()})

    def thinned(self, count: int) -> PeakDraws:
        return self if count >= len(self) else self.take(np.linspace(0, len(self) - 1, count).round().astype(int))

    def of_audience(self, team: Team, judges: Array, contexts: Array) -> PeakDraws:
        """The draws with the peak where these judges have it on average, in these contexts."""
        if "shift" not in self.derived:
            return self
        derived = {name: values for name, values in self.derived.items() if name not in ("shift", "bias")}
        derived["peak"] = derived["peak"] + team.shift(self.derived["shift"], judges, contexts)
        derived["lapse"] = np.median(derived["lapse"][np.flatnonzero(judges)], axis=0, keepdims=True)
        return replace(self, derived=derived)

    def utility(self, points: Array) -> Array:
        """(N, S), in units of the judge's noise."""
        return _utility(self.joint, self.derived, self.joint.model.inputs(self.space, self.joint.layout, points))

    def own_utility(self, points: Array) -> Array:
        """(S): each draw's utility at its own point."""
        blocks = (slice(start, start + 48) for start in range(0, len(points), 48))
        return np.concatenate([np.diag(self.take(block).utility(points[block])) for block in blocks])

    def log_likelihood(self, pairs: Pairs) -> Array:
        """(M, S), unweighted."""
        return log_likelihood_of(self.joint, self.space, pairs)(self.derived, self.constants)

    def win_probability(self, points: Array) -> float:
        first, second = self.utility(points)
        return float(np.mean(0.5 + (1 - self.derived["lapse"][0]) * (preference(first - second, self.threshold) - 0.5)))

    @cached_property
    def _gaps(self) -> list[Array]:
        """For each categorical parameter, (choices, S): how far each choice falls short of the best."""
        width, gaps = self.joint.layout.choices, self.derived["gap"]
        return [gaps[i * width : i * width + count] for i, count in enumerate(self.space.choice_counts)]

    @cached_property
    def stiffness(self) -> Array:
        """(S, columns): how much a miss in each column costs. Each row sums to 1."""
        steepness = self.derived["steepness"][: len(self.space.ordered)]
        stiffness = np.vstack([steepness, *(2 * gap.mean(axis=0) for gap in self._gaps)]).T.astype(float) + 1e-12
        return np.asarray(stiffness / stiffness.sum(axis=1, keepdims=True))

    @cached_property
    def peaks(self) -> Array:
        """(S, columns): each draw's highest point among today's choices, whether or not it is allowed otherwise."""
        gaps = zip(self._gaps, self.space.open_choices, strict=True)
        choices = (np.where(is_open[:, None], gap, np.inf).argmin(axis=0) for gap, is_open in gaps)
        return np.vstack([self.derived["peak"][: len(self.space.ordered)], *choices]).T.astype(float)
