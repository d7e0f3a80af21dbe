"""What the worker process is asked to fit, and what it answers."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from duelsampler.members.peak.joint import Joint
from duelsampler.model.ops import Tensors
from duelsampler.space.parameters import Array
from duelsampler.worker.cache import Cache
from duelsampler.worker.job import Program, importing_tensorflow

CHAINS = 32
DRAWS_PER_CHAIN = 12
LEAPFROGS = 8
SPARE_NOISE = 2**15  # how many more normals a round is given than one step takes


class Effort(NamedTuple):
    """How long a fit works. Every effort runs on the same compiled program."""

    variational_steps: int
    warm_up_moves: int
    moves_per_draw: int
    rounds: int = 1  # Each has starts of its own, and gives 384 draws.
    # The variational stage fits the posterior to this power. Unsharpened, a mean-field Gaussian settles on
    # "the answers are mostly noise", which the moves are slow to leave; widening a sharp fit is quick.
    power: float = 3.0

    @property
    def gradients(self) -> int:
        moves = self.warm_up_moves + self.moves_per_draw * DRAWS_PER_CHAIN
        return self.rounds * (self.variational_steps + moves * LEAPFROGS)

    def doubled(self) -> Effort:
        """Twice the work, for as many draws."""
        return Effort(2 * self.variational_steps, 2 * self.warm_up_moves, 2 * self.moves_per_draw, *self[3:])


QUICK = Effort(variational_steps=50, warm_up_moves=14, moves_per_draw=1)
THOROUGH = Effort(variational_steps=60, warm_up_moves=40, moves_per_draw=3, rounds=3)


@dataclass(frozen=True)
class Request:
    joint: Joint
    constants: Tensors
    data: Tensors  # Each array has one entry a row. Rows of zeros pad it, so "weight" 0 must count for nothing.
    effort: Effort
    seed: tuple[int, ...]

    @property
    def kind(self) -> Joint:
        return self.joint

    @property
    def rows(self) -> int:
        return len(self.data["weight"])

    @property
    def passes(self) -> int:
        return self.effort.gradients

    def compiled(self, capacity: int, cache: Cache, scratch: Path) -> Program:
        with importing_tensorflow():
            from duelsampler.members.peak.program import CompiledFit

        return CompiledFit(self, capacity, cache, scratch)

    def identity(self) -> tuple[object, ...]:
        digest = hashlib.blake2b()
        for values in (*self.constants.values(), *self.data.values()):
            digest.update(np.ascontiguousarray(values).data)
        return self.joint, self.effort, self.seed, digest.digest()


@dataclass(frozen=True)
class Fit:
    latent: Array  # (L, S), draws from the posterior
    mean: Array  # (L, starts): the variational Gaussians, from which the chains set out
    scale: Array  # (L, starts)
    elbo: float  # the best start's lower bound on the log evidence
    r_hat: float  # 1 when the chains agree, and more when they don't
    effective_size: float  # how many independent draws these are worth
