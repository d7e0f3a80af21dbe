"""One likelihood for every kind of answer: a probit response to each pair, with slips, ties and a favourite side."""

from __future__ import annotations

import numpy as np

from duelsampler.model import priors
from duelsampler.model.base import Blocks, Layout
from duelsampler.model.ops import Ops, Tensor, Tensors
from duelsampler.model.pairs import Pairs


def blocks(layout: Layout) -> Blocks:
    return {"lapse": (layout.groups,), "bias": (layout.groups,), "threshold": ()}


def constants(pairs: Pairs, layout: Layout, fallible: bool) -> Tensors:
    judges = pairs.team.judges
    named = np.zeros((layout.groups, 1), np.float32)
    named[: len(judges), 0] = [judge is not None for judge in judges]
    return {
        "may_lapse": np.maximum(named, np.float32(fallible)),
        "several_judges": np.float32(len(judges) > 1),
        "may_favour": np.float32(fallible),
        "may_tie": np.float32(pairs.tie.any()),
    }


def derive(ops: Ops, latent: Tensors, constants: Tensors) -> Tensors:
    # The cubic tails leave room for a judge who only clicks, and for one who keeps to one side.
    careless = latent["lapse"] + 0.4 * constants["several_judges"]
    tail = ops.maximum(careless, 0.0)
    log_odds = priors.LAPSE_LOG_ODDS + 1.3 * careless + 0.5 * tail * tail * tail
    bias = latent["bias"]
    return {
        "lapse": constants["may_lapse"] * ops.sigmoid(log_odds),
        "bias": constants["may_favour"] * bias * (0.1 + 0.15 * bias * bias),
        "threshold": constants["may_tie"] * priors.TIE_THRESHOLD.of(ops, latent["threshold"]),
    }


def log_likelihood(ops: Ops, margin: Tensor, derived: Tensors, pairs: Tensors, may_tie: Tensor) -> Tensor:
    """(M, S), unweighted. margin: (M, S), the better option's utility less the worse one's."""
    lapse, bias = derived["lapse"], derived["bias"]
    if lapse.shape[0] > 1:
        lapse, bias = ops.rows(lapse, pairs["judge"]), ops.rows(bias, pairs["judge"])
    tie, threshold = pairs["tie"][:, None], derived["threshold"]
    favour = pairs["side"][:, None] * bias
    felt = margin + favour
    # A tie is symmetric, and its lower tail is the accurate one.
    felt = ops.where(tie > 0, ops.minimum(felt, -felt), felt)
    upper = felt + (2 * tie - 1) * threshold
    clipped = ops.maximum(upper, -8.0)
    attentive = ops.ndtr(clipped) - tie * ops.ndtr(felt - threshold)
    random = tie / 3 + (1 - tie) * (1 - may_tie / 3) * (0.5 + 0.5 * ops.tanh(0.8 * favour))
    # Float32 loses the probit's far tail. Where no lapse covers it, go on with its asymptote.
    far_tail = ops.where(lapse > 0, 0.0, 0.5 * (clipped * clipped - upper * upper))
    return ops.log((1 - lapse) * attentive + lapse * random + 1e-30) + far_tail
