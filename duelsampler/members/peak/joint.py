"""A shape and the response model together: one density over one vector of latent variables."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from duelsampler.members.base import Hint
from duelsampler.members.peak import shifts
from duelsampler.members.peak.shape import Blocks, Model, PaddedLayout
from duelsampler.model import response
from duelsampler.model.observations import Observations
from duelsampler.model.ops import NUMPY, Ops, Tensor, Tensors
from duelsampler.space.parameters import Array
from duelsampler.space.space import Space

CHUNK = 32  # rows that the compiled fit reads at a time


@dataclass(frozen=True)
class Joint:
    """Everything that a compiled fit depends on. Constants and data are its arguments."""

    model: Model
    layout: PaddedLayout

    @cached_property
    def blocks(self) -> Blocks:
        layout = self.layout
        blocks = self.model.blocks(layout) | {"traits": (len(response.TRAITS), layout.judges)}
        if layout.groups > 1:
            blocks |= {"spread": (3,), "oddness": (layout.groups,), "shift": (layout.groups, layout.dims)}
        return blocks

    def constants(self, space: Space, observations: Observations, hints: Sequence[Hint] = ()) -> Tensors:
        layout = self.layout
        allowed = response.allowances(observations, self.model.fallible_judge, layout.judges)
        return (
            self.model.constants(space, layout, hints)
            | allowed
            | {"kind": shifts.group_kinds(observations.team, layout.groups)}
        )

    def data(self, space: Space, observations: Observations) -> Tensors:
        """One entry a row. The model's inputs have a second axis: better, worse."""
        # A scale's mean is taken within a chunk, so one that runs on into the next is cut there.
        chunk = np.arange(len(observations)) // CHUNK
        observations = observations.rescaled((observations.scale + chunk) * observations.rated)
        said = response.said_in(observations, every_kind=True, rated=self.layout.rated)
        inputs = {
            f"input_{name}": values[observations.ends] for name, values in self.inputs(space, observations).items()
        }
        weight, judge = observations.weight.astype(np.float32), observations.judge.astype(np.float32)
        return inputs | said | {"weight": weight, "judge": judge}

    def inputs(self, space: Space, observations: Observations) -> Tensors:
        """The model's inputs for each of `observations.points`, which must be `apart` where there is a team."""
        inputs = self.model.inputs(space, self.layout, observations.points)
        if self.layout.groups > 1:
            inputs["groups"] = np.zeros((len(observations.points), 3), np.float32)
            rows = shifts.group_rows(observations.team, observations.judge, observations.context)
            inputs["groups"][observations.ends] = rows[:, None]
        return inputs

    def draw_prior(self, rng: np.random.Generator, count: int, constants: Tensors) -> Array:
        draws = [self.model.draw_prior(rng, name, (*s, count), constants) for name, s in self.blocks.items()]
        return np.vstack([block.reshape(block.size // count, count) for block in draws])

    def starts(self, rng: np.random.Generator, count: int, constants: Tensors, data: Tensors) -> Array:
        """(L, count): each has its peak near a setting that did well. From far off, a narrow hill looks like noise."""
        from scipy.special import ndtri

        latent = self.draw_prior(rng, count, constants) / 2
        rows = rng.choice(np.flatnonzero(data.get("value", 0 * data["weight"]).ravel() >= 0), count)
        lean, (better, worse) = rng.uniform(0.5, 1, (count, 1)), np.moveaxis(data["input_x"][rows], 1, 0)
        place = np.clip(lean * better + (1 - lean) * worse, 0, 1).T
        z = np.where(constants["circular"], 2 * place - 1, ndtri(0.12 + 0.76 * place))
        z = np.clip(np.linalg.solve(constants["root"], z - constants["mean"]), -2, 2)
        np.copyto(self.split(NUMPY, latent)["z"], z, where=data["input_active"][rows].all(axis=1).T)
        return latent

    def split(self, ops: Ops, latent: Tensor) -> Tensors:
        blocks, start = {}, 0
        for name, shape in self.blocks.items():
            end = start + math.prod(shape)
            blocks[name] = ops.reshape(latent[start:end], (*shape, latent.shape[1]))
            start = end
        return blocks

    def derive(self, ops: Ops, blocks: Tensors, constants: Tensors) -> Tensors:
        traits = enumerate(response.TRAITS.items())
        derived = {name: of(ops, blocks["traits"][index], constants) for index, (name, of) in traits}
        derived |= self.model.derive(ops, blocks, constants)
        return derived | {"shift": shifts.derive_shifts(ops, blocks, constants)} if "shift" in blocks else derived

    def log_likelihood(self, ops: Ops, derived: Tensors, data: Tensors) -> Tensor:
        """(M, S), unweighted."""
        count = data["weight"].shape[0]
        inputs = {
            name.removeprefix("input_"): ops.reshape(values, (2 * count, values.shape[2]))
            for name, values in data.items()
            if name.startswith("input_")
        }
        utility = self.model.utility(ops, derived, inputs)
        utility = ops.reshape(utility, (count, 2, utility.shape[1]))
        alone = self.layout.judges == 1
        traits = {name: derived[name] if alone else ops.rows(derived[name], data["judge"]) for name in response.TRAITS}
        return response.log_likelihood(ops, utility[:, 0], utility[:, 1], data, traits)
