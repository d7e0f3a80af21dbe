"""What the worker process is asked to fit, and what it answers."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from duelsampler.members.effort import Schedule
from duelsampler.members.peak.joint import Joint
from duelsampler.model.ops import Tensors
from duelsampler.space.parameters import Array
from duelsampler.worker.cache import Cache
from duelsampler.worker.job import CompiledJob, importing_tensorflow

CHAINS = 32
MOST_DRAWS_PER_CHAIN = 12
SPARE_NOISE = 2**15  # how many more normals a round is given than one step takes


@dataclass(frozen=True)
class Request:
    joint: Joint
    constants: Tensors
    data: Tensors  # Each array has one entry a row. Rows of zeros pad it, so "weight" 0 must count for nothing.
    schedule: Schedule
    seed: tuple[int, ...]

    @property
    def kind(self) -> Joint:
        return self.joint

    @property
    def rows(self) -> int:
        return len(self.data["weight"])

    @property
    def passes(self) -> int:
        return self.schedule.gradients

    def compiled(self, capacity: int, cache: Cache, scratch: Path) -> CompiledJob:
        with importing_tensorflow():
            from duelsampler.members.peak.program import CompiledFit

        return CompiledFit(self, capacity, cache, scratch)

    def identity(self) -> tuple[object, ...]:
        digest = hashlib.blake2b()
        for values in (*self.constants.values(), *self.data.values()):
            digest.update(np.ascontiguousarray(values).data)
        return self.joint, self.schedule, self.seed, digest.digest()


@dataclass(frozen=True)
class Fit:
    latent: Array  # (L, draws of a chain, chains)
    log_density: Array  # (draws of a chain, chains)
