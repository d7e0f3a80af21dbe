"""What the worker process is asked to fit."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from duelsampler.model.joint import Joint
from duelsampler.model.ops import Tensors

DRAWS_PER_CHAIN = 12


class Effort(NamedTuple):
    variational_steps: int
    warm_up_moves: int
    moves_per_draw: int


@dataclass(frozen=True)
class Request:
    joint: Joint
    constants: Tensors
    data: Tensors
    effort: Effort
    seed: tuple[int, ...]
