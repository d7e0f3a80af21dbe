"""What every shape of peak provides, and the layout of its arrays."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from duelsampler.members.base import Hint
from duelsampler.members.peak.shifts import group_count
from duelsampler.model.ops import Ops, Tensor, Tensors
from duelsampler.model.team import Team
from duelsampler.space.parameters import Array
from duelsampler.space.space import Space

Blocks = dict[str, tuple[int, ...]]


def _round_up(count: float, sizes: tuple[int, ...]) -> int:
    return next(size for size in sizes if size >= count)


@dataclass(frozen=True)
class PaddedLayout:
    """Array sizes, padded so that similar problems share one compiled fit."""

    dims: int
    categoricals: int
    choices: int
    groups: int  # rows for judges and contexts; 1 where there is only one of each
    judges: int
    circular: bool
    rated: bool

    @classmethod
    def of(cls, space: Space, team: Team, rated: bool = False, growth: float = 1) -> PaddedLayout:
        """`growth` leaves room for a larger team."""
        return cls(
            dims=_round_up(len(space.ordered), (2, 4, 6, 8, 12, 16, 20, 28, 36, 50, 70, 100)),
            categoricals=_round_up(len(space.categorical), (0, 2, 4, 8, 16, 32, 64, 100)),
            choices=_round_up(max(space.choice_counts, default=0), (0, 4, 8, 16, 32, 64, 128, 256)),
            groups=1 if team.alone else _round_up(group_count(team) * growth, (32, 128, 512, 2048, 8192, 32768)),
            judges=1 if team.alone else _round_up(len(team.judges) * growth, (32, 64, 128, 512, 2048)),
            circular=bool(space.circular.any()),
            rated=rated,
        )

    def pad(self, values: Array, fill: float = 0.0) -> Array:
        """(N, ordered parameters) -> (N, D)."""
        padded = np.full((len(values), self.dims), fill, np.float32)
        padded[:, : values.shape[1]] = values
        return padded


class Model(ABC):
    """A family of utilities with one highest point. Instances hold no data, and are hashable."""

    # Whether the judge may slip and favour a side. Named judges may slip under every model.
    fallible_judge = False
    # Whether Thompson's challenger is the most useful of many draws. In the paper it is any one.
    screens_draws = False
    # Whether a Gaussian process joins it in an ensemble, and other hills are searched for.
    doubts_one_peak = False

    @abstractmethod
    def blocks(self, layout: PaddedLayout) -> Blocks:
        """The latent variables' names and shapes. Their prior is standard normal, unless overridden."""

    def constants(self, space: Space, layout: PaddedLayout, hints: Sequence[Hint] = ()) -> Tensors:
        real = np.zeros((layout.categoricals, layout.choices, 1), np.float32)
        for index, count in enumerate(space.choice_counts):
            real[index, :count] = 1
        return {
            "real_dim": layout.pad(np.ones((1, len(space.ordered)))).T,
            "circular": layout.pad(space.circular[None]).T,
            "real_choice": real,
        }

    @abstractmethod
    def derive(self, ops: Ops, latent: Tensors, constants: Tensors) -> Tensors:
        """What the utility needs, with at least "peak" (D, S), "steepness" (D, S) and "gap" (K * C, S)."""

    @abstractmethod
    def utility(self, ops: Ops, derived: Tensors, inputs: Tensors) -> Tensor:
        """(N, S), in units of the judge's noise. It is 0 at the peak, and lower elsewhere."""

    def inputs(self, space: Space, layout: PaddedLayout, points: Array) -> Tensors:
        ordered, choices = np.split(points, [len(space.ordered)], axis=1)
        chosen = np.zeros((len(points), layout.categoricals, layout.choices), np.float32)
        chosen[:, : choices.shape[1]] = choices[:, :, None] == np.arange(layout.choices)
        circular = {"circular": layout.pad(np.tile(space.circular, (len(points), 1)))} if layout.circular else {}
        return circular | {
            # An Optuna range may have been narrowed since a trial ran, which puts it outside 0 to 1.
            "x": layout.pad(np.clip(np.nan_to_num(ordered), -2, 3)),
            "active": layout.pad(~np.isnan(ordered)),
            "chosen": chosen.reshape(len(points), layout.categoricals * layout.choices),
        }

    def log_prior(self, ops: Ops, name: str, block: Tensor, constants: Tensors) -> Tensor:
        return -0.5 * block * block

    def draw_prior(self, rng: np.random.Generator, name: str, shape: tuple[int, ...], constants: Tensors) -> Array:
        return rng.standard_normal(shape, np.float32)


def choice_gaps(ops: Ops, merit: Tensor, constants: Tensors) -> Tensor:
    """How far each choice falls short of its parameter's best one. merit: (K, C, S)."""
    real = constants["real_choice"]
    if not real.shape[0]:
        return merit
    return real * (ops.max(merit - 1e3 * (1 - real), axis=1)[:, None] - merit)


def flatten(ops: Ops, block: Tensor) -> Tensor:
    return ops.reshape(block, (math.prod(block.shape[:-1]), block.shape[-1]))


def around_circles(peak: Tensor, z: Tensor, constants: Tensors) -> Tensor:
    """On a circle the peak is a wrapped normal, which is even to within 2% and has no seam to stop a chain."""
    return peak + constants["circular"] * (0.5 + 0.5 * z - peak)
