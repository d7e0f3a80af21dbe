"""Checks of the answers and the fit, and the plain sentences that report them."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from duelsampler.model.likelihood import Pairs
from duelsampler.posterior.posterior import Posterior
from duelsampler.space.parameters import Array
from duelsampler.space.space import Space, distinct

JND = 0.6745  # The margin that a judge gets right three times in four.
CONVINCING = 3.0  # Nats of `evidence` that random answers seldom reach.
_MOST_PAIRS = 600
_FEWEST_ANSWERS = 15


def _checked_pairs(posterior: Posterior) -> Pairs:
    return posterior.pairs.take(slice(None, None, len(posterior.pairs) // _MOST_PAIRS + 1))


def _held_out(posterior: Posterior, pairs: Pairs) -> Array:
    """Each pair's log probability given the others, by importance sampling."""
    draws = posterior.draws.take(slice(None, None, len(posterior.draws) // 256 + 1))
    inverse = np.exp(-np.maximum(draws.log_likelihood(posterior.space, pairs), -10))
    return np.asarray(-np.log(inverse.mean(axis=1)))


def _clicking(pairs: Pairs) -> Array:
    """Each pair's log probability under a judge who ignores the options, but may favour a side or tie."""
    ties = (pairs.tie.sum() + 0.5 * pairs.tie.any()) / (len(pairs) + 1)
    sides = np.sign(pairs.side) * (1 - pairs.tie)
    lean = sides.sum() / (np.abs(sides).sum() + 0.5)
    return np.log(np.where(pairs.tie > 0, ties, (1 - ties) * (1 + lean * sides) / 2))


def evidence(posterior: Posterior) -> float:
    """By how many nats the model predicts held-out answers better than mere clicking does."""
    pairs = _checked_pairs(posterior)
    return float(pairs.weight @ (_held_out(posterior, pairs) - _clicking(pairs)))


def _held_out_by_gaussian_process(space: Space, pairs: Pairs) -> Array:
    """The same for a Gaussian process, which may have any number of hills: Laplace's approximation."""
    rng, best = np.random.default_rng(0), np.full(len(pairs), -np.inf)
    better, worse = space.embed(pairs.better), space.embed(pairs.worse)
    waves, phases = rng.standard_normal((better.shape[1], 128)), rng.uniform(0, 2 * np.pi, 128)
    for length in np.array([0.07, 0.15, 0.3]) * len(space.names) ** 0.5:
        design = (np.cos(better @ waves / length + phases) - np.cos(worse @ waves / length + phases)) * 0.6
        weights = np.zeros(len(phases))
        for _ in range(8):
            miss = 0.5 - 0.5 * np.tanh(design @ weights / 2)
            curvature = pairs.weight * miss * (1 - miss)
            covariance = np.linalg.inv(np.eye(len(phases)) + design.T * curvature @ design)
            weights += covariance @ (design.T @ (pairs.weight * miss) - weights)
        variance = ((design @ covariance) * design).sum(axis=1)
        variance /= 1 - np.minimum(curvature * variance, 0.99)
        margin = (design @ weights - variance * pairs.weight * miss) / np.sqrt(1 + np.pi * variance / 8)
        best = max(best, -np.logaddexp(0, -margin), key=lambda terms: float(terms.sum()))
    return best


def _valley_share(posterior: Posterior, pairs: Pairs) -> float:
    """The share of draws in which the way from the estimate to some winner dips, then rises again."""
    space, split = posterior.space, len(posterior.space.ordered)
    winners = pairs.better[distinct(pairs.better)][:40]
    paths = np.tile(posterior.estimate, (12, len(winners), 1))
    steps = np.linspace(0, 1, len(paths))[:, None, None]
    paths[:, :, :split] += steps * np.nan_to_num(winners - posterior.estimate)[:, :split]
    draws = posterior.draws.take(slice(None, None, len(posterior.draws) // 128 + 1))
    utility = draws.utility(space, paths.reshape(-1, paths.shape[2])).reshape(*paths.shape[:2], -1)
    rim = np.minimum(np.maximum.accumulate(utility), np.maximum.accumulate(utility[::-1])[::-1])
    return float(((rim - utility).max(axis=(0, 1)) > JND).mean())


def _several_hills(posterior: Posterior) -> bool:
    pairs = _checked_pairs(posterior)
    pairs = pairs.take(pairs.tie == 0)
    if len(pairs) < _FEWEST_ANSWERS:
        return False
    rival = _held_out_by_gaussian_process(posterior.space, pairs)
    ours = max(_held_out(posterior, pairs) @ pairs.weight, _clicking(pairs) @ pairs.weight)
    return bool(rival @ pairs.weight - ours > 4) or _valley_share(posterior, pairs) > 0.4


def _effects(posterior: Posterior) -> Array:
    """(columns, S): how much the utility varies as each column sweeps its range, from the estimate."""
    effects = []
    for column, parameter in enumerate(posterior.space.columns):
        ordered = column < len(posterior.space.ordered)
        values = np.linspace(0, 1, 5) if ordered else np.arange(parameter.size)
        points = np.tile(posterior.estimate, (len(values), 1))
        points[:, column] = values
        effects.append(np.ptp(posterior.utility(points), axis=0))
    return np.array(effects)


def _parameter_warnings(posterior: Posterior) -> Iterator[str]:
    space, effects = posterior.space, _effects(posterior)
    for column, (name, parameter) in enumerate(zip(space.names, space.columns, strict=True)):
        if np.isnan(posterior.estimate[column]):
            continue
        slight = np.maximum(1.5 * JND, 0.1 * effects.max(axis=0))
        if len(space.names) > 1 and (effects[column] < slight).mean() > 0.55:
            yield f"Parameter {name!r} seems to make no difference to the judge."
        elif name in space.ordered and parameter.size > 3 and space.candidates is None:
            for end, word in ((0, "lower"), (1, "upper")):
                if (np.abs(posterior.optima[:, column] - end) < 0.03).mean() > 0.35:
                    yield (
                        f"The optimum of {name!r} seems to be at its {word} bound, "
                        f"{parameter.decode(end)!r}. Widen the range if you can."
                    )


def reliabilities(posterior: Posterior) -> dict[str, float]:
    lapses = posterior.draws.derived["lapse"].mean(axis=1)
    return {judge: float(1 - lapses[i]) for i, judge in enumerate(posterior.pairs.judges) if judge is not None}


def warnings_for(posterior: Posterior) -> Iterator[str]:
    pairs, failures = posterior.pairs, posterior.failures
    if posterior.draws.trouble:
        yield posterior.draws.trouble
    if failures is not None and not len(failures.acceptable):
        yield "Every setting shown so far has failed, so this is only a guess at one that will not."
    elif not len(pairs):
        yield "There are no answers yet that compare two settings, so this is only the prior's guess."
    if len(posterior.answers) < _FEWEST_ANSWERS or not len(pairs):
        return
    if _several_hills(posterior):
        yield (
            "One peak does not explain the answers: there may be several good regions, or the judges "
            "may disagree. A better setting may lie outside the intervals."
        )
    elif pairs.tie.mean() > 0.9:
        yield "Nearly every answer is a tie: the judge may not be able to tell these settings apart."
    elif evidence(posterior) < 1:
        yield "The answers look random so far: check that the judge can tell the options apart."
    else:
        yield from _parameter_warnings(posterior)
        for judge, reliability in reliabilities(posterior).items():
            if reliability < 0.4:
                yield f"Judge {judge!r} often disagrees with the rest, as if by chance, and counts for little."
