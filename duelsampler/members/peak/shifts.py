"""How each judge and context moves the peak.

A *group* is a judge, a context or a cell (one judge in one context), and has a row in that order. Strangers' rows
come after them, three for each, and are counted from the end.
"""

from __future__ import annotations

import numpy as np

from duelsampler.model import priors
from duelsampler.model.ops import NUMPY, Ops, Tensor, Tensors
from duelsampler.model.team import STRANGERS, Shares, Team
from duelsampler.space.parameters import Array

_MOST_CELLS = 256


def _counts(team: Team) -> Array:
    judges, contexts = len(team.judges), len(team.contexts)
    return np.array(
        [judges, contexts, judges * contexts * (min(judges, contexts) > 1 and judges * contexts <= _MOST_CELLS)]
    )


def group_count(team: Team) -> int:
    """One more row, which never moves the peak, stands in where cells have none."""
    return 1 if team.alone else int(_counts(team).sum()) + 1


def group_rows(team: Team, judge: Array, context: Array) -> Array:
    """(N, 3): the groups of each judge and context."""
    judges, contexts, cells = _counts(team)
    cell = (judge * contexts + context) * bool(cells)
    strangers = 3 * np.column_stack([judge, context, np.minimum(judge, context)]) + np.arange(3)
    rows = np.column_stack([judge, judges + context, judges + contexts + cell])
    return np.where(strangers < 0, strangers, rows).astype(np.float32)


def group_kinds(team: Team, rows: int) -> Array:
    """(rows, 3): flags for a judge, a context and a cell. An only judge or context has nobody to differ from."""
    counts, flags = _counts(team), np.zeros((rows, 3), np.float32)
    if not team.alone:
        flags[: counts.sum()] = np.repeat(np.diag(counts > 1), counts, axis=0)
    return flags


def mean_shift(team: Team, shifts: Array, shares: Shares) -> Array:
    """(D, S)."""
    cells = np.outer(*shares).ravel() if _counts(team)[2] else np.zeros(0)
    weights = np.concatenate([*shares, cells])
    return np.tensordot(weights.astype(np.float32), shifts[: len(weights)], 1)


def derive_shifts(ops: Ops, latent: Tensors, constants: Tensors) -> Tensor:
    """(G, D, S): how far each group's peak lies from the shared one."""
    kinds = (priors.JUDGE_SHIFT, priors.CONTEXT_SHIFT, priors.CELL_SHIFT)
    spreads = ops.concat([prior.of(ops, latent["spread"][i : i + 1]) for i, prior in enumerate(kinds)])
    # The heavy tail lets one newcomer move far off, however alike the others are.
    own = ops.minimum(latent["oddness"], 3.0)
    odd, (linear, square) = ops.maximum(own, 0.0), priors.ODDNESS
    spread = ops.dot(constants["kind"], spreads) * ops.exp(linear * own + square * odd * odd)
    return latent["shift"] * ops.minimum(spread, priors.WIDEST_SHIFT)[:, None] * constants["real_dim"]


def draw_strangers(team: Team, spread: Array, constants: Tensors, rng: np.random.Generator) -> Array:
    """Their shifts, given the latent `spread` (3, S)."""
    kinds = np.tile(np.diag(_counts(team) > 1), (STRANGERS, 1)).astype(np.float32)
    normal = rng.standard_normal((len(kinds), 1 + len(constants["real_dim"]), spread.shape[1]), np.float32)
    latent = {"spread": spread, "oddness": normal[:, 0], "shift": normal[:, 1:]}
    return np.asarray(derive_shifts(NUMPY, latent, constants | {"kind": kinds}))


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
