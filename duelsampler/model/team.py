"""Judges and contexts: who they are, and how each moves the peak."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from duelsampler.log.duels import Audience
from duelsampler.model import priors
from duelsampler.model.ops import Ops, Tensor, Tensors
from duelsampler.space.parameters import Array

_MOST_CELLS = 256


@dataclass(frozen=True)
class Team:
    """A *group* is a judge, a context or a cell (one judge in one context), and has a row in that order."""

    judges: tuple[str | None, ...] = (None,)
    contexts: tuple[str | None, ...] = (None,)

    @property
    def alone(self) -> bool:
        return len(self.judges) == len(self.contexts) == 1

    @cached_property
    def cells(self) -> int:
        count = len(self.judges) * len(self.contexts)
        return count if min(len(self.judges), len(self.contexts)) > 1 and count <= _MOST_CELLS else 0

    @property
    def groups(self) -> int:
        """One more row, which never moves the peak, stands in where cells have none."""
        return 1 if self.alone else len(self.judges) + len(self.contexts) + self.cells + 1

    def rows(self, judge: Array, context: Array) -> Array:
        """(N, 3): the groups of each judge and context."""
        judges, contexts = len(self.judges), len(self.contexts)
        cell = (judge * contexts + context) * bool(self.cells)
        return np.column_stack([judge, judges + context, judges + contexts + cell]).astype(np.float32)

    def kinds(self, rows: int) -> Array:
        """(rows, 3): flags for a judge, a context and a cell. An only judge or context has nobody to differ from."""
        counts = np.array([len(self.judges), len(self.contexts), self.cells])
        flags = np.zeros((rows, 3), np.float32)
        if not self.alone:
            flags[: counts.sum()] = np.repeat(np.diag(counts > 1), counts, axis=0)
        return flags

    def shares(self, audience: Audience) -> tuple[Array, Array]:
        """How much each judge, and each context, counts in this audience."""

        def among(names: tuple[str | None, ...], name: str | None) -> Array:
            counts = np.array([name in (None, other) for other in names], float)
            return np.asarray(counts / counts.sum())

        return among(self.judges, audience.judge), among(self.contexts, audience.context)

    def shift(self, shifts: Array, judges: Array, contexts: Array) -> Array:
        """(D, S): the mean shift of the peak, for these shares."""
        shares = np.concatenate([judges, contexts, np.outer(judges, contexts).ravel()[: self.cells]])
        return np.tensordot(shares.astype(np.float32), shifts[: len(shares)], 1)


def derive_shifts(ops: Ops, latent: Tensors, constants: Tensors) -> Tensor:
    """(G, D, S): how far each group's peak lies from the shared one."""
    kinds = (priors.JUDGE_SHIFT, priors.CONTEXT_SHIFT, priors.CELL_SHIFT)
    spreads = [ops.minimum(prior.of(ops, latent["spread"][i : i + 1]), 0.5) for i, prior in enumerate(kinds)]
    # The heavy tail lets one newcomer move far off, however alike the others are.
    own = ops.minimum(latent["oddness"], 3.0)
    odd = ops.maximum(own, 0.0)
    spread = ops.dot(constants["kind"], ops.concat(spreads)) * ops.exp(0.1 * own + 0.2 * odd * odd)
    return latent["shift"] * ops.minimum(spread, 0.6)[:, None] * constants["real_dim"]


def offsets(ops: Ops, derived: Tensors, inputs: Tensors) -> Tensor:
    """(N, D, S): each point, less the peak of its own judge and context."""
    offset = inputs["x"][:, :, None] - derived["peak"]
    if "groups" in inputs:
        for kind in range(3):
            offset = offset - ops.rows(derived["shift"], inputs["groups"][:, kind])
    if "circular" in inputs:  # A chord, scaled to be as long on average as an offset along a line.
        circular = inputs["circular"][:, :, None]
        offset = offset + circular * (0.5 * ops.sin(np.pi * offset) - offset)
    return offset * inputs["active"][:, :, None]
