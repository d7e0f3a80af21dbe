"""The bell, cone and parabola of Cox and de Vries (2017), with the priors of their equation 1."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from duelsampler.members.base import Hint
from duelsampler.members.peak.shape import Blocks, Model, PaddedLayout, around_circles, choice_gaps, flatten
from duelsampler.members.peak.shifts import offsets
from duelsampler.model.ops import Ops, Tensor, Tensors
from duelsampler.space.parameters import Array
from duelsampler.space.space import Space

# The cube reaches this far past each bound, so that a draw can land exactly on one.
_MARGIN = 0.002
_CHOICE_SPREAD = 2.0


def _frozen(values: Any) -> Any:
    return tuple(map(_frozen, values)) if isinstance(values, list) else values


@dataclass(frozen=True, kw_only=True)
class PaperModel(Model):
    """The peak is Φ(z) with z ~ Normal(mean, covariance), and each λ ~ Gamma(shape, scale).

    Each prior is a number, or has one entry for each parameter that is not categorical or fixed, in
    the space's order. `covariance` may also be a matrix.
    """

    mean: Any = 0.0
    covariance: Any = 1.0
    shape: Any = 1.0
    scale: Any = 100.0

    def __post_init__(self) -> None:
        for name in ("mean", "covariance", "shape", "scale"):
            what, values = f"{type(self).__name__}'s {name}", np.asarray(getattr(self, name))
            if values.dtype.kind not in "iuf" or values.ndim > 1 + (name == "covariance"):
                raise TypeError(f"{what} must be a number or a list of numbers, not {getattr(self, name)!r}.")
            if not np.isfinite(values).all():
                raise ValueError(f"{what} must be finite.")
            if values.ndim == 2:
                symmetric = values.shape == values.T.shape and np.allclose(values, values.T)
                if not symmetric or np.linalg.eigvalsh(values).min() <= 0:
                    raise ValueError(f"{what} must be symmetric and positive definite.")
            elif name != "mean" and (values <= 0).any():
                raise ValueError(f"{what} must be above zero.")
            object.__setattr__(self, name, _frozen(values.astype(float).tolist()))

    def blocks(self, layout: PaddedLayout) -> Blocks:
        return {"z": (layout.dims,), "log_lambda": (layout.dims,), "merit": (layout.categoricals, layout.choices)}

    @np.errstate(over="ignore")  # A prior beyond float32 makes the fit diverge, which is reported then.
    def constants(self, space: Space, layout: PaddedLayout, hints: Sequence[Hint] = ()) -> Tensors:
        dims = len(space.ordered)

        def prior(name: str) -> Array:
            values = np.asarray(getattr(self, name))
            if values.ndim and len(values) != dims:
                raise ValueError(
                    f"{type(self).__name__}'s {name} has {len(values)} entries, but needs one for each "
                    f"of {space.ordered}."
                )
            return values if values.ndim else np.full(dims, values)

        covariance, root = prior("covariance"), np.eye(layout.dims, dtype=np.float32)
        root[:dims, :dims] = np.linalg.cholesky(covariance) if covariance.ndim == 2 else np.diag(covariance**0.5)
        columns = {name: layout.pad(prior(name)[None], fill=1).T for name in ("mean", "shape", "scale")}
        return super().constants(space, layout) | columns | {"root": root}

    def log_prior(self, ops: Ops, name: str, block: Tensor, constants: Tensors) -> Tensor:
        if name == "log_lambda":  # The density of the log of a Gamma(shape, 1) variable.
            return constants["shape"] * block - ops.exp(block)
        return super().log_prior(ops, name, block, constants)

    def draw_prior(self, rng: np.random.Generator, name: str, shape: tuple[int, ...], constants: Tensors) -> Array:
        if name == "log_lambda":
            return np.log(rng.gamma(constants["shape"], size=shape) + 1e-30).astype(np.float32)
        return super().draw_prior(rng, name, shape, constants)

    def derive(self, ops: Ops, latent: Tensors, constants: Tensors) -> Tensors:
        z = constants["mean"] + constants["root"] @ latent["z"]
        return {
            "peak": around_circles(ops.ndtr(z) * (1 + 2 * _MARGIN) - _MARGIN, z, constants),
            "steepness": constants["scale"] * ops.exp(latent["log_lambda"]),
            "gap": _CHOICE_SPREAD * flatten(ops, choice_gaps(ops, latent["merit"], constants)),
        }

    def utility(self, ops: Ops, derived: Tensors, inputs: Tensors) -> Tensor:
        offset = offsets(ops, derived, inputs)
        utility = self._profile(ops, ops.sum(derived["steepness"] * offset * offset, axis=1), derived)
        return utility - ops.dot(inputs["chosen"], derived["gap"]) if derived["gap"].shape[0] else utility

    @abstractmethod
    def _profile(self, ops: Ops, q: Tensor, derived: Tensors) -> Tensor:
        """The utility at squared distance q from the peak."""


@dataclass(frozen=True, kw_only=True)
class Cone(PaperModel):
    """Utility -sqrt(q). Priors: peak Φ(Normal(mean, covariance)), steepness Gamma(shape, scale)."""

    def _profile(self, ops: Ops, q: Tensor, derived: Tensors) -> Tensor:
        # The floor keeps the gradient finite where an option sits on the peak.
        return -ops.sqrt(q + 1e-10)


@dataclass(frozen=True, kw_only=True)
class Parabola(PaperModel):
    """Utility -q. Priors: peak Φ(Normal(mean, covariance)), steepness Gamma(shape, scale)."""

    def _profile(self, ops: Ops, q: Tensor, derived: Tensors) -> Tensor:
        return -q


@dataclass(frozen=True, kw_only=True)
class Bell(PaperModel):
    """Utility height * exp(-q). Priors: peak Φ(Normal(mean, covariance)), steepness Gamma(shape, scale).

    The paper's bell has height 1, so it can never be more than 84% sure of an answer. Ours learns
    its height, which is log-normal with median 5. Its default scale is 10, since a narrower bell is
    flat nearly everywhere.
    """

    scale: Any = 10.0

    def blocks(self, layout: PaddedLayout) -> Blocks:
        return super().blocks(layout) | {"height": ()}

    def derive(self, ops: Ops, latent: Tensors, constants: Tensors) -> Tensors:
        return super().derive(ops, latent, constants) | {"height": 5 * ops.exp(latent["height"])}

    def _profile(self, ops: Ops, q: Tensor, derived: Tensors) -> Tensor:
        return derived["height"] * (ops.exp(-q) - 1)
