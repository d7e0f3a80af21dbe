"""The default model's peak family: a continuous family of peaks, which holds the paper's three shapes.

    q = lopsided distance² + slope at a bound + choice gaps
    utility = -height * profile(q) - choice gaps

Every term of q is zero at the peak, so that is each draw's exact maximum. docs/method.md explains each part.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from duelsampler.members.base import Hint
from duelsampler.members.peak.shape import Blocks, Model, PaddedLayout, around_circles, choice_gaps, flatten
from duelsampler.members.peak.shifts import offsets
from duelsampler.model import priors
from duelsampler.model.ops import Ops, Tensor, Tensors
from duelsampler.space.constraints import Region
from duelsampler.space.parameters import Array
from duelsampler.space.space import Space

_ANYWHERE = 0.36  # the standard deviation of a peak of which nothing is known, as a share of the range
_FURTHEST = 0.95


@functools.lru_cache(maxsize=16)
def _peak_prior(dims: int, region: Region | None) -> tuple[Array, Array, Array]:
    """The mean and the covariance's root of z, and the region's width along each axis.

    Under constraints, a peak uniform on the box would nearly always lie outside a small region.
    """
    from scipy.special import ndtri

    mean, covariance, width = np.zeros(dims), np.eye(dims), np.ones(dims)
    if region is not None:
        columns = region.columns
        inside = region.sample(np.random.default_rng(0), 2048)
        z = ndtri((inside + priors.BEYOND_BOUND) / (1 + 2 * priors.BEYOND_BOUND))
        mean[columns] = z.mean(axis=0)
        spread = np.atleast_2d(np.cov(z.T))
        covariance[np.ix_(columns, columns)] = 1.3 * spread + np.diag(0.5 * np.diag(spread) + 1e-10)
        width[columns] = np.clip(inside.std(axis=0) * 12**0.5, 1e-4, 1)
    return mean, np.linalg.cholesky(covariance), width


@dataclass(frozen=True)
class Flexible(Model):
    fallible_judge = True
    screens_draws = True
    doubts_one_peak = True

    def blocks(self, layout: PaddedLayout) -> Blocks:
        per_dim: Blocks = dict.fromkeys(("z", "weight", "skew"), (layout.dims,))
        scalars = ("reach", "distance", "height", "tip", "tail", "sparsity", "skew_size")
        choices: Blocks = dict.fromkeys(("choice_weight", "choice_offset"), (layout.categoricals,))
        return per_dim | dict.fromkeys(scalars, ()) | choices | {"merit": (layout.categoricals, layout.choices)}

    def constants(self, space: Space, layout: PaddedLayout, hints: Sequence[Hint] = ()) -> Tensors:
        # With no hint, or along a circle, the peak may be anywhere.
        hints = [hint for hint in hints if hint.distance]
        hinted = hints[0].peak[None, : len(space.ordered)] if hints else np.full((1, len(space.ordered)), np.nan)
        mean, root, width = _peak_prior(len(space.ordered), space.region)
        people, crowding = hints[0].people if hints else None, math.log(len(space.names))
        nearest, lean = np.full(len(space.ordered), priors.NEAREST), np.zeros(len(space.names))
        height = priors.HEIGHT.median * math.exp(priors.HEIGHT_GROWTH * crowding)
        if people:
            nearest, height = np.clip(people.spread / _ANYWHERE, priors.NEAREST, _FURTHEST), people.height
            hinted = (hinted - nearest / 2) / (1 - nearest)  # What is drawn in towards this has its mean at their peak.
            lean = np.log(people.relevance * len(lean)) / priors.RELEVANCE.spread
        choice_lean = np.zeros((layout.categoricals, 1), np.float32)
        choice_lean[: len(space.categorical), 0] = lean[len(space.ordered) :]
        padded_root = np.eye(layout.dims, dtype=np.float32)
        padded_root[: len(root), : len(root)] = root
        return super().constants(space, layout) | {
            "mean": layout.pad(mean[None]).T,
            "root": padded_root,
            "hint": layout.pad(np.nan_to_num(hinted)).T,
            "hinted": layout.pad(~np.isnan(hinted) & ~space.circular).T,
            "distance": np.array(hints[0].distance if hints else (1, 1), np.float32),
            "nearest": layout.pad(nearest[None]).T,
            "lean": layout.pad(lean[None, : len(space.ordered)]).T,
            "choice_lean": choice_lean,
            "height": np.float32(height),
            "doubt": np.float32(priors.PEOPLE_DOUBT if people else 1),
            # Two uniform points lie 1/6 apart in square, so this makes q about 1 at a typical setting.
            "unit": layout.pad(6 / width[None] ** 2).T,
            "crowding": np.float32(crowding),
        }

    def derive(self, ops: Ops, latent: Tensors, constants: Tensors) -> Tensors:
        # Where one range was too narrow, others often are too, so all share how far out the peak tends to lie.
        z = constants["mean"] + constants["root"] @ latent["z"] * priors.REACH.of(ops, latent["reach"])
        unbounded = ops.ndtr(z) * (1 + 2 * priors.BEYOND_BOUND) - priors.BEYOND_BOUND
        distance = priors.Uniform(constants["distance"][0], constants["distance"][1]).of(ops, latent["distance"])
        drawn_in = constants["hinted"] * (1 - ops.minimum(ops.maximum(distance, constants["nearest"]), 1.0))
        unbounded = unbounded + drawn_in * (constants["hint"] - unbounded)
        # A peak that judges and contexts move about can't be held at a bound.
        moves, straight = "shift" in latent, 1 - constants["circular"]
        peak = unbounded if moves else ops.minimum(ops.maximum(unbounded, 0.0), 1.0)

        # A parameter fades out as its latent weight falls below a threshold that all of them share.
        threshold = priors.IDLE_BELOW[0] + priors.IDLE_BELOW[1] * constants["crowding"] + latent["sparsity"]

        def relevance(own: Tensor, lean: Tensor) -> Tensor:
            weight = lean + constants["doubt"] * own
            return ops.exp(priors.RELEVANCE.spread * weight - 2 * ops.softplus(2 * (threshold - weight)))

        weight = relevance(latent["weight"], constants["lean"]) * constants["real_dim"]
        total = ops.sum(weight, axis=0) + 1e-20
        derived: Tensors = {}
        if constants["real_choice"].shape[0]:
            choice_weight = (
                relevance(latent["choice_weight"], constants["choice_lean"]) * constants["real_choice"][:, 0]
            )
            total = total + ops.sum(choice_weight, axis=0)
            gap = choice_gaps(ops, latent["merit"], constants) * (choice_weight / total)[:, None]
            offset = gap * priors.CHOICE_OFFSET.of(ops, latent["choice_offset"])[:, None]
            derived |= {"gap": flatten(ops, gap), "offset": flatten(ops, offset)}
        else:
            derived["gap"] = flatten(ops, latent["merit"])
        steepness = weight / total * constants["unit"]

        skew = ops.exp(straight * latent["skew"] * priors.SKEW.of(ops, ops.minimum(latent["skew_size"], 2.0)))
        tip = priors.TIP.of(ops, latent["tip"])
        tail = 1 - priors.LEVELLING[0] * ops.softplus(priors.LEVELLING[1] * latent["tail"])
        tail = ops.where(tail * tail < 1e-4, 0.01, tail)
        height = constants["height"] * ops.exp(priors.HEIGHT.spread * constants["doubt"] * latent["height"])
        if "offset" in derived:
            derived["offset"] = derived["offset"] * height
        return derived | {
            "peak": around_circles(peak, latent["z"], constants),
            "steepness": steepness,
            "below": steepness / skew,
            "extra": steepness * (skew - 1 / skew),
            "slope": 4.0 * straight * steepness * (peak - unbounded),
            "tip": tip,
            "tail": tail,
            "gain": height / _profile(ops, 1 + 0 * tip, tip, tail),
        }

    def utility(self, ops: Ops, derived: Tensors, inputs: Tensors) -> Tensor:
        offset = offsets(ops, derived, inputs)
        above = ops.maximum(offset, 0.0)
        q = ops.sum(offset * (offset * derived["below"] + derived["slope"]) + above * above * derived["extra"], axis=1)
        if "offset" in derived:
            q = q + ops.dot(inputs["chosen"], derived["gap"])
        utility = -derived["gain"] * _profile(ops, q, derived["tip"], derived["tail"])
        return utility - ops.dot(inputs["chosen"], derived["offset"]) if "offset" in derived else utility


def _profile(ops: Ops, q: Tensor, tip: Tensor, tail: Tensor) -> Tensor:
    """Rises as q^tip near the peak (0.5 is a cone, 1 a parabola), and levels off if tail < 0 (a bell)."""
    log_q = ops.log(ops.maximum(q, 0.0) + 1e-7) - 2 * math.log(priors.WIDTH)
    # This is log(1 + q^tip), written so that XLA does not swap in its slow log1p.
    log_rise = ops.log(2 + 2 * ops.exp(ops.minimum(tip * log_q, 30.0))) - math.log(2)
    return (ops.exp(tail * log_rise) - 1) / tail
