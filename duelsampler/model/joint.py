"""A model and the likelihood together: one density over one vector of latent variables."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from duelsampler.model import likelihood, team
from duelsampler.model.base import Blocks, Layout, Model
from duelsampler.model.ops import Ops, Tensor, Tensors
from duelsampler.model.pairs import Pairs
from duelsampler.space.parameters import Array
from duelsampler.space.space import Space


def responses(pairs: Pairs) -> Tensors:
    return {"tie": pairs.tie, "weight": pairs.weight, "side": pairs.side, "judge": pairs.judge.astype(np.float32)}


@dataclass(frozen=True)
class Joint:
    """Everything that a compiled fit depends on. Constants and data are its arguments."""

    model: Model
    layout: Layout

    @cached_property
    def blocks(self) -> Blocks:
        blocks, groups = self.model.blocks(self.layout) | likelihood.blocks(self.layout), self.layout.groups
        if groups > 1:
            blocks |= {"spread": (3,), "oddness": (groups,), "shift": (groups, self.layout.dims)}
        return blocks

    def constants(self, space: Space, pairs: Pairs) -> Tensors:
        judge = likelihood.constants(pairs, self.layout, self.model.fallible_judge)
        return self.model.constants(space, self.layout) | judge | {"kind": pairs.team.kinds(self.layout.groups)}

    def data(self, space: Space, pairs: Pairs) -> Tensors:
        """One row a pair. The model's inputs have a second axis: better, worse."""
        inputs = {f"input_{name}": values[pairs.ends] for name, values in self.inputs(space, pairs).items()}
        return inputs | responses(pairs)

    def inputs(self, space: Space, pairs: Pairs) -> Tensors:
        """The model's inputs for each of `pairs.points`."""
        inputs = self.model.inputs(space, self.layout, pairs.points)
        if self.layout.groups > 1:
            inputs["groups"] = np.zeros((len(pairs.points), 3), np.float32)
            inputs["groups"][pairs.ends] = pairs.team.rows(pairs.judge, pairs.context)[:, None]
        return inputs

    def draw_prior(self, rng: np.random.Generator, count: int, constants: Tensors) -> Array:
        draws = [self.model.draw_prior(rng, name, (*s, count), constants) for name, s in self.blocks.items()]
        return np.vstack([block.reshape(block.size // count, count) for block in draws])

    def split(self, ops: Ops, latent: Tensor) -> Tensors:
        blocks, start = {}, 0
        for name, shape in self.blocks.items():
            end = start + math.prod(shape)
            blocks[name] = ops.reshape(latent[start:end], (*shape, latent.shape[1]))
            start = end
        return blocks

    def derive(self, ops: Ops, blocks: Tensors, constants: Tensors) -> Tensors:
        derived = self.model.derive(ops, blocks, constants) | likelihood.derive(ops, blocks, constants)
        return derived | {"shift": team.derive_shifts(ops, blocks, constants)} if "shift" in blocks else derived

    def log_likelihood(self, ops: Ops, derived: Tensors, data: Tensors, constants: Tensors) -> Tensor:
        """(M, S), unweighted."""
        count = data["weight"].shape[0]
        inputs = {
            name.removeprefix("input_"): ops.reshape(values, (2 * count, values.shape[2]))
            for name, values in data.items()
            if name.startswith("input_")
        }
        utility = self.model.utility(ops, derived, inputs)
        utility = ops.reshape(utility, (count, 2, utility.shape[1]))
        margin = utility[:, 0] - utility[:, 1]
        return likelihood.log_likelihood(ops, margin, derived, data, constants["may_tie"])
