"""How an answer depends on utilities. It is written here alone, for NumPy and TensorFlow, and every member uses it.

A judge *feels* the margin between two options with standard normal noise, plus a liking for one side. What is felt
falls between two cuts, which gives a tie, a win, or a win of some strength, and a large margin makes for a quick
answer. Some ties are *idle*: they come whatever the margin, as "both are bad" does. Now and then the judge lapses, and
answers at random. A rating is the felt utility of one option, on a scale whose offset and spread are unknown.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from duelsampler.model import priors
from duelsampler.model.observations import Observations
from duelsampler.model.ops import Ops, Tensor, Tensors, ndtr
from duelsampler.space.parameters import Array

JND = 0.6745  # The margin that a judge gets right three times in four.
_FOUR_IN_FIVE = 0.8416  # and the one for four times in five
_ONE_OPTION = math.sqrt(2)  # Each option has half of a margin's noise.
_SPREAD_OF_SIZE = 0.75  # the standard deviation of a normal variable's size, over its mean
_TANH = 0.85  # tanh(0.85 x) is within 0.02 of 2 Φ(x) - 1, and far quicker.
_TIE_RATE = 0.5  # A threshold t makes about tanh(0.5 t) of typical duels ties.
_FAR_TAIL = -8.0  # Float32 loses the probit beyond this.


def _lapse(ops: Ops, normal: Tensor, allowed: Tensors) -> Tensor:
    careless = normal + priors.TEAM_CARELESSNESS * allowed["several_judges"]
    return allowed["may_lapse"] * ops.sigmoid(priors.LAPSE_LOG_ODDS.of(careless, ops.maximum(careless, 0.0)))


def _idle(ops: Ops, normal: Tensor, allowed: Tensors) -> Tensor:
    share = ops.minimum(ops.maximum(priors.IDLE_TIES.of(ops, normal[:1]), 0.0), 1.0)
    return allowed["fallible"] * share + 0 * normal


# What is learned of each judge, as a function of one standard normal variable.
TRAITS: dict[str, Callable[[Ops, Tensor, Tensors], Tensor]] = {
    "lapse": _lapse,
    "bias": lambda ops, normal, allowed: allowed["fallible"] * priors.SIDE_BIAS.of(normal, normal),
    "tie": lambda ops, normal, allowed: allowed["may_tie"] * priors.TIE_THRESHOLD.of(ops, normal),
    "second_step": lambda ops, normal, _: priors.GRADE_STEP.of(ops, normal),
    "third_step": lambda ops, normal, _: priors.GRADE_STEP.of(ops, normal),
    "haste": lambda ops, normal, _: priors.HASTE.of(ops, normal),
    "typical": lambda ops, normal, _: priors.TYPICAL_MARGIN.of(ops, normal),
    "idle": _idle,
}
COMMON_TRAITS = ("idle",)  # What a tie means is the task's, and one judge seldom ties often enough to show it.


def allowances(observations: Observations, fallible: bool = True, judges: int = 0) -> Tensors:
    """Which traits each judge may have, (J, 1), padded to `judges`. Named ones may lapse under every model."""
    names = observations.team.judges
    named = np.zeros((max(judges, len(names)), 1), np.float32)
    named[: len(names), 0] = [name is not None for name in names]
    return {
        "may_lapse": np.maximum(named, np.float32(fallible)),
        "several_judges": np.float32(len(names) > 1),
        "fallible": np.float32(fallible),
        "may_tie": (np.bincount(observations.judge, observations.tie, len(named))[:, None] > 0).astype(np.float32),
    }


def traits_shown(observations: Observations) -> list[str]:
    """Those that these answers can tell anything about."""
    graded, timed = observations.strength.any(), np.isfinite(observations.speed).any()
    tied = observations.tie.any()
    shown = [len(observations), observations.side.any(), tied, graded, graded, timed, timed, tied]
    return [name for name, flag in zip(TRAITS, shown, strict=True) if flag]


def said_in(observations: Observations, every_kind: bool = False, rated: bool = False) -> Tensors:
    """Columns (M, 1), in which a row of zeros is harmless. Kinds of answer that are absent are left out, for speed."""
    strength, timed = observations.strength, np.isfinite(observations.speed)
    has_pairs = every_kind or not observations.scale.all() or not len(observations)
    said = {"side": observations.side, "tie": observations.tie} if has_pairs else {}
    if every_kind or observations.tie.any() or strength.any():
        said |= {f"strength{step}": strength >= step for step in (1, 2, 3)}
    if every_kind or timed.any():
        said |= {"timed": timed, "speed": np.nan_to_num(observations.speed)}
    if rated or observations.scale.any():
        said |= {
            "scale": observations.scale,
            "others": np.bincount(observations.scale)[observations.scale] - 1,
            "value": observations.value,
        }
    return {name: column.astype(np.float32)[:, None] for name, column in said.items()}


def rating_gain(traits: Tensors) -> Tensor:
    """How much a rating rises with the utility, in units of its own noise."""
    return _ONE_OPTION * (1 - traits["lapse"])


def best_stretch(ops: Ops, squares: Tensor, products: Tensor, freedom: Tensor) -> Tensor:
    """The k that maximises freedom · log k + products · k - squares · k² / 2. It stretches a scale's ratings."""
    return (products + ops.sqrt(products * products + 4 * squares * freedom)) / (2 * squares)


def _rating(ops: Ops, level: Tensor, variance: Tensor, said: Tensors, traits: Tensors) -> Tensor:
    """Against a judge who rates at random. The scale's spread is integrated out, by Laplace's method."""
    gain, stretch, value = rating_gain(traits), traits["stretch"], said["value"]
    total, miss = 1 + gain * gain * variance, stretch * value - gain * level
    of_scale = said["others"] * ops.log(stretch) - 0.5 * ops.log(0.5 + 0.5 * stretch * stretch / total)
    return of_scale / (said["others"] + 1) + 0.5 * (value * value - miss * miss / total - ops.log(total))


def tie_threshold(traits: Tensors) -> Tensor:
    """The margin that feels like a tie. The trait "tie" is what it would be if no tie were idle."""
    return traits["tie"] * (1 - traits["idle"])


def _pair(ops: Ops, margin: Tensor, variance: Tensor, said: Tensors, traits: Tensors) -> Tensor:
    favour = said["side"] * traits["bias"]
    felt, spread, of_time = margin + favour, 1 + variance, 1.0
    if "speed" in said:  # The speed is one more measurement of what was felt.
        haste, speed = said["timed"] * traits["haste"], said["speed"]
        slope, noise = haste / (_SPREAD_OF_SIZE * traits["typical"]), 1 - haste * haste
        total, miss = noise + slope * slope * spread, speed - slope * (felt - traits["typical"])
        felt, spread = felt + slope * spread * miss / total, spread * noise / total
        of_time = ops.exp(0.5 * (speed * speed - miss * miss / total)) / ops.sqrt(total)
    tie, threshold, sharpness = said["tie"], tie_threshold(traits), 1 / ops.sqrt(spread)
    above, beyond, steps = felt - threshold * (1 - 2 * tie), 0.0, 1.0
    if "strength1" in said:
        graded, second, third = (said[f"strength{step}"] for step in (1, 2, 3))
        above = above - second * traits["second_step"] - third * traits["third_step"]
        width = (
            2 * tie * threshold + (graded - second) * traits["second_step"] + (second - third) * traits["third_step"]
        )
        # Between two cuts the chance is symmetric, and its lower tail is the accurate one.
        capped, steps = tie + graded - third, 1 + 2 * graded
        above = ops.where(capped > 0, ops.minimum(above, width - above), above)
        beyond = capped * ops.ndtr((above - width) * sharpness)
    above = above * sharpness
    clipped = ops.maximum(above, _FAR_TAIL)
    idle_rate = traits["idle"] * ops.tanh(_TIE_RATE * traits["tie"])
    attentive = (1 - idle_rate) * ops.maximum(ops.ndtr(clipped) - beyond, 0.0) * of_time + idle_rate * tie
    won_at_random = ops.where(traits["tie"] > 0, 2 / 3, 1.0) * (0.5 + 0.5 * ops.tanh(_TANH * favour)) / steps
    lapse, random = traits["lapse"], tie / 3 + (1 - tie) * won_at_random
    # Where no lapse covers the far tail, go on with its asymptote.
    far_tail = ops.where(lapse > 0, 0.0, 0.5 * (clipped * clipped - above * above))
    return ops.log((1 - lapse) * attentive + lapse * random + 1e-30) + far_tail


def log_chance(ops: Ops, margin: Tensor, variance: Tensor, said: Tensors, traits: Tensors) -> Tensor:
    """(M, S): of each row's answer, where its margin is known up to a normal error. `traits` are those of its judge.

    A rating's margin is its utility less the mean over its scale, and it has the further trait "stretch".
    """
    if "value" not in said:
        return _pair(ops, margin, variance, said, traits)
    arguments = ops, margin, variance, said, traits
    if "tie" not in said:
        return _rating(*arguments)
    return ops.where(said["scale"] > 0, _rating(*arguments), _pair(*arguments))


def log_likelihood(ops: Ops, better: Tensor, worse: Tensor, said: Tensors, traits: Tensors) -> Tensor:
    """(M, S), unweighted, given the utilities at the two ends of each row."""
    margin = better - worse
    if "value" in said:
        scale, others = said["scale"], said["others"]
        margin = ops.where(scale > 0, better - ops.totals(better, scale) / (others + 1), margin)
        products = rating_gain(traits) * ops.totals(said["value"] * margin, scale) / ops.maximum(others, 1.0)
        traits = traits | {"stretch": best_stretch(ops, 1.0, products, 1.0)}
    return log_chance(ops, margin, 0.0, said, traits)


def of_rows(traits: Tensors, observations: Observations) -> Tensors:
    """Each judge's traits (J, S), as each row's."""
    return {name: values if len(values) == 1 else values[observations.judge] for name, values in traits.items()}


def preference(margin: Array, threshold: Array, variance: Array | float = 0.0) -> Array:
    """The chance that an attentive judge who does not tie picks the option that is `margin` better."""
    margin, spread = np.clip(margin.astype(float), -30, 30), np.sqrt(1 + variance)
    win, lose = (ndtr((sign * margin - threshold) / spread) + 1e-300 for sign in (1, -1))
    return np.asarray(win / (win + lose))


def win_chance(margin: Array, variance: Array | float, traits: Tensors) -> Array:
    """The same for a judge who may lapse."""
    return np.asarray(0.5 + (1 - traits["lapse"]) * (preference(margin, tie_threshold(traits), variance) - 0.5))


def sharpness(disagreement: Array, traits: Tensors) -> Array:
    """The s for which Φ(s · margin) is the share of decided duels won, if margins vary this much among the judges.

    Lapses flatten the curve's top, so no s fits it all. Matched at four wins in five, it is right to about a point at
    a JND, and does not overstate large leads much. Beyond a quarter, lapses shrink it in proportion.
    """
    attention = 1 - traits["lapse"]
    wanted, margin = 0.5 + 0.3 / (capped := np.maximum(attention, 0.75)), 0.1 * np.sqrt(1 + disagreement)
    for _ in range(5):  # The log odds are nearly proportional to the margin.
        chance = np.minimum(preference(margin, tie_threshold(traits), disagreement), 1 - 1e-12)
        margin = margin * np.log(wanted / (1 - wanted)) / np.log(chance / (1 - chance))
    return np.asarray(_FOUR_IN_FIVE / margin * attention / capped)


def expected_outcome(margin: Array, threshold: Array) -> tuple[Array, Array | float]:
    """An answer as 1, 0 (a tie) or -1: roughly its mean, and the mean of its square. It is for choosing duels."""
    won = np.tanh(_TANH * (margin - threshold))
    if not threshold.any():
        return won, 1.0
    not_lost = np.tanh(_TANH * (margin + threshold))
    return (won + not_lost) / 2, 1 - (not_lost - won) / 2


def information(margin: Array, variance: Array) -> Array:
    """An answer is expected to lessen the variance of a normal margin by this times the square of that variance."""
    squared = np.minimum(margin**2 / (1 + variance), 30)
    return np.asarray(np.exp(-squared) / (2 * np.pi * (1 + variance) * ndtr(squared**0.5) * ndtr(-(squared**0.5))))
