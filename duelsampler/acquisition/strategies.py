"""Posterior -> the next duel's options.

The default strategy is a knowledge gradient. Under a quadratic loss, what an answer is worth is how
far it is expected to move the estimate of the optimum, and the draws give that in closed form.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from duelsampler.acquisition.situation import TooFewSettings
from duelsampler.posterior.posterior import Posterior
from duelsampler.results.diagnostics import CONVINCING, evidence
from duelsampler.space.parameters import Array
from duelsampler.space.space import among, distinct, point_keys

_MOST_EARLIER = 48
_MOST_OPEN = 16
_SETTLED = 0.15  # The expected regret, in noise units, below which a hill is known better than a judge can tell.


@dataclass(frozen=True)
class Brief:
    """What to choose: `new` fresh points and, if there are any, one of `earlier`, to join `fixed`."""

    fixed: Array
    earlier: Array
    new: int
    open_duels: Sequence[Array]  # Duels that await an answer or were skipped, oldest first.
    avoid: Array  # Points that would be no use as new ones.
    daring: float  # The most danger of failing that a new point may have.


@dataclass(frozen=True)
class Choice:
    earlier: int | None
    new: Array


def _usable(posterior: Posterior, brief: Brief, points: Array, rng: np.random.Generator) -> Array:
    """The points that may be new options, in order. Where too few are, standards drop step by step."""
    needed = brief.new + (len(brief.earlier) > 0)
    for extra in (0, 64, 2048):
        if extra:
            points = np.vstack([points, posterior.space.sample(rng, extra)])
        points = points[distinct(points)]
        points = points[~among(points, brief.fixed)]
        danger, stale = posterior.danger(points), among(points, brief.avoid)
        good = (danger < brief.daring) & ~stale
        if good.sum() >= needed:
            return points[good]
    if len(points) < brief.new:
        raise TooFewSettings(
            f"The space has only {len(points) + len(brief.fixed)} different settings that may be shown, "
            f"too few for a duel of {needed + len(brief.fixed)} options."
        )
    rank = np.lexsort((np.maximum(danger, brief.daring), stale, np.isposinf(danger)))
    return points[rank[: max(needed, min((danger < brief.daring).sum(), 64))]]


def _fresh_draws(posterior: Posterior, count: int, rng: np.random.Generator) -> Array:
    """Draws of the optimum, each nudged a hair towards another, so that two workers never get the same."""
    draws, others = posterior.optima[rng.integers(len(posterior.optima), size=(2, count))]
    nudge = 0.01 * rng.random((count, 1)) * np.nan_to_num(others - draws)
    continuous = [column.size == np.inf for column in posterior.space.columns]
    if posterior.space.candidates is not None or not any(continuous):
        return np.asarray(draws)
    return posterior.space.settle(draws + nudge * continuous * (draws > 0) * (draws < 1))


def _is_repeat(brief: Brief, duels: Sequence[Sequence[bytes]]) -> Array:
    taken = {frozenset(point_keys(duel)) for duel in brief.open_duels}
    return np.array([frozenset(duel) in taken for duel in duels], bool)


def _screened(posterior: Posterior, draws: Array, rivals: Array, wanted: int) -> Array:
    """The draws, led by those that would teach most, against every rival, for the regret that they cost.

    A wide posterior draws many settings that are bad on average and teach no more than better ones.
    """
    utility, rows = posterior.utility(np.vstack([draws, rivals])), np.arange(len(draws))
    worth = _Worth(posterior, posterior.centre())
    cost = (1e-6 - utility[rows].mean(axis=1, dtype=float)) ** 3
    against, chosen = list(range(len(draws), len(utility))), []
    teaches = np.full(len(draws), 1e9)
    for _ in range(wanted):
        for rival in against:
            teaches = np.minimum(teaches, worth.of(utility, rows, np.full_like(rows, rival)))
        against = [int((teaches / cost).argmax())]
        chosen += against
    return draws[[*chosen, *np.argsort(-teaches / cost)]]


def thompson(posterior: Posterior, brief: Brief, rng: np.random.Generator) -> Choice:
    """The paper's game: the first earlier point stays on, and each challenger is a draw of the peak."""
    given = np.vstack([brief.fixed, brief.earlier[:1]])
    brief_for_new = replace(brief, fixed=given, earlier=given[:0])
    draws = _fresh_draws(posterior, 256, rng)
    if posterior.draws.joint.model.screens_draws:
        draws = _screened(
            posterior, draws, np.vstack([given, *(duel[-1:] for duel in brief.open_duels[-_MOST_OPEN:])]), brief.new
        )
    # Where every draw is the incumbent or already out, the challengers are its neighbours.
    points = np.vstack([draws, _neighbours(posterior, draws[:32], rng)])
    points = _usable(posterior, brief_for_new, posterior.back_off(points, brief.daring, rng), rng)
    sets = list(itertools.islice(itertools.combinations(range(len(points)), brief.new), 256))
    keys, given_keys = point_keys(points[: 256 + brief.new]), point_keys(given)
    repeats = _is_repeat(brief, [given_keys + [keys[i] for i in chosen] for chosen in sets])
    return Choice(0 if len(brief.earlier) else None, points[list(sets[repeats.argmin()])])


def _neighbours(posterior: Posterior, points: Array, rng: np.random.Generator) -> Array:
    """Each point with one column changed: nudged by a step or more, or set to a random choice."""
    space, rows = posterior.space, np.arange(len(points))
    columns = rng.integers(points.shape[1], size=len(points))
    sizes = np.array([column.size for column in space.columns], float)[columns]
    step = np.maximum(1 / (sizes - 1), 0.1 * rng.exponential(size=len(points)))
    nudged = points[rows, columns] + rng.choice([-1, 1], len(points)) * step
    changed = points.copy()
    changed[rows, columns] = np.where(columns < len(space.ordered), nudged, np.floor(rng.random(len(points)) * sizes))
    return space.settle(changed)


def _deviations(posterior: Posterior, centre: Array) -> Array:
    """(S, Q): where each draw's optimum lies from the centre, scaled so that its square is regret."""
    space = posterior.space
    stiffness = np.repeat(posterior.stiffness, [1] * len(space.ordered) + list(space.choice_counts), axis=1)
    offsets = space.embed(posterior.optima) - space.embed(centre[None])
    offsets[:, : len(space.ordered)] *= ~np.isnan(posterior.optima[:, : len(space.ordered)])
    # A few far draws must not decide the duel alone.
    squared = (stiffness * offsets**2).sum(axis=1, keepdims=True)
    damping = np.sqrt(1 + squared / (2 * squared.mean() + 1e-30))
    deviations = stiffness * offsets / np.sqrt(stiffness.mean(axis=0)) / damping
    return np.asarray(deviations - deviations.mean(axis=0), np.float32)


def _pool(posterior: Posterior, centre: Array, daring: float, rng: np.random.Generator) -> Array:
    """Points worth showing: optima, and the same pushed further out, where the slope is easier to feel."""
    space, split = posterior.space, len(posterior.space.ordered)
    draws = _fresh_draws(posterior, 32, rng)
    stretch = np.exp(rng.uniform(np.log(0.7), np.log(2.2), (len(draws), 1)))
    # In many dimensions, an answer says more if the options differ in only a few.
    varied = rng.random(draws.shape) < rng.uniform(0, 1.2, (len(draws), 1))
    varied[np.arange(len(draws)), rng.integers(draws.shape[1], size=len(draws))] = True
    pushed = np.where(varied, draws, centre)
    mirrored = np.tile(centre, (len(draws), 1))
    offsets = stretch * (pushed - centre)[:, :split]
    pushed[:, :split], mirrored[:, :split] = centre[:split] + offsets, centre[:split] - offsets
    # A bound that is within reach is worth trying exactly.
    for points in (pushed[::2, :split], mirrored[::2, :split]):
        close = np.abs(points - np.round(points)) < np.minimum(np.abs(offsets[::2]) / 2, 0.05)
        points[close] = np.round(points[close])
    near = space.settle(np.vstack([centre, pushed, mirrored]))
    neighbours = _neighbours(posterior, np.tile(near[0], (8, 1)), rng)
    pool = np.vstack([near, draws[:16], neighbours, space.sample(rng, 6)])
    return posterior.back_off(pool, daring, rng)


class _Worth:
    """What an answer to a pair is worth, given the answers that are already on their way."""

    def __init__(self, posterior: Posterior, centre: Array) -> None:
        self._deviations = _deviations(posterior, centre)
        self._threshold = posterior.draws.derived["threshold"]

    def _outcome(self, margin: Array) -> tuple[Array, Array]:
        """An answer as 1, 0 (a tie) or -1: its mean in each draw, and its overall variance."""
        # tanh(0.85 x) is within 0.02 of 2 Φ(x) - 1, and far quicker.
        mean, decided = np.tanh(0.85 * (margin - self._threshold)), np.ones(len(margin))
        if self._threshold.any():
            not_lost = np.tanh(0.85 * (margin + self._threshold))
            mean, decided = (mean + not_lost) / 2, 1 - (not_lost - mean).mean(axis=1) / 2
        # The floor keeps a nearly certain answer from looking valuable through a few stray draws.
        return mean, decided - mean.mean(axis=1) ** 2 + 0.1

    def of(self, utility: Array, first: Array, second: Array) -> Array:
        worth = []
        for start in range(0, len(first), 256):
            rows = slice(start, start + 256)
            mean, variance = self._outcome(utility[first[rows]] - utility[second[rows]])
            worth.append(((mean @ self._deviations) ** 2).sum(axis=1) / variance)
        return np.concatenate(worth)

    def discount(self, utility: Array) -> None:
        """Takes out what a duel between these options will reveal, as if it were a linear measurement."""
        for first, second in itertools.combinations(utility, 2):
            mean, variance = self._outcome((first - second)[None])
            signal = mean[0] - mean.mean()
            explained = signal @ self._deviations / (len(signal) * float(variance[0]))
            self._deviations = self._deviations - np.outer(signal, explained)


def _boldness(posterior: Posterior) -> float:
    """How far apart two options must be: after ties in a row, further than those were."""
    ties = list(itertools.takewhile(lambda a: len(a.order) == 1 and a.winner is None, posterior.answers[::-1]))
    if len(ties) < 2:
        return 0.0
    tied = posterior.space.embed(posterior.space.encode(ties[0].duel.options))
    return 1.5 * float(np.linalg.norm(tied[0] - tied[1]))


def _scouts(posterior: Posterior, brief: Brief, centre: Array, rng: np.random.Generator) -> Array:
    """Points far from the favourite that may belong to a higher hill, if it is time to try one.

    That is when one has just won against the odds, and in most duels once the favourite's hill is known.
    It is also now and then while the answers might be random: the most telling duels are near coin
    flips for any judge, and only one with a clear outcome shows who is paying attention.
    """
    space, pairs = posterior.space, posterior.pairs
    if len(pairs) < 8 or brief.open_duels:
        return pairs.better[:0]
    home = space.settle(centre[None])
    latest = pairs.take(slice(-2, None))
    regret = np.median(posterior.regret(np.vstack([home, latest.better, latest.worse])), axis=1)
    if (upsets := (latest.tie == 0) & (regret[1:3] > regret[3:] + 3)).any():
        return space.settle(latest.better[upsets][-1:] + 0.03 * rng.standard_normal(len(centre)))
    if len(pairs) >= 12 and rng.random() < 0.3 and evidence(posterior) < CONVINCING + 1:
        candidates = space.sample(rng, 16)
        utility = posterior.utility(np.vstack([home, candidates]))
        return candidates[[posterior.preference(utility[0] - utility[1:]).mean(axis=1).argmax()]]
    if regret[0] > _SETTLED or rng.random() > 0.7:
        return pairs.better[:0]
    candidates, seen = space.sample(rng, 64), space.embed(np.vstack([pairs.better[-200:], pairs.worse[-200:]]))
    embedded = space.embed(candidates)
    gaps = np.linalg.norm(embedded[:, None] - seen, axis=2).min(axis=1)
    # A point at the edge covers less ground.
    edge = np.abs(embedded[:, : len(space.ordered)] - 0.5).max(axis=1, initial=0)
    room = np.minimum(gaps, 2 * (0.5 - edge) + 0.08)
    return candidates[[room.argmax()]] if room.max() > 0.07 else candidates[:0]


def knowledge_gradient(posterior: Posterior, brief: Brief, rng: np.random.Generator) -> Choice:
    centre = posterior.centre(rng.uniform(0.9, 1.1, len(posterior.draws)))
    worth = _Worth(posterior, centre)
    for duel in brief.open_duels[-_MOST_OPEN:]:
        worth.discount(posterior.utility(duel))

    shortlist = np.arange(len(brief.earlier))
    if len(shortlist) > _MOST_EARLIER:
        sketch = posterior.draws.take(slice(None, None, 24))
        shortlist = np.argsort(-sketch.utility(posterior.space, brief.earlier).mean(axis=1))[:_MOST_EARLIER]
    fresh = (
        _usable(posterior, brief, _pool(posterior, centre, brief.daring, rng), rng) if brief.new else brief.fixed[:0]
    )
    if brief.new and brief.new + len(brief.fixed) + bool(len(shortlist)) == 2:
        scouts = _scouts(posterior, brief, centre, rng)
        known = np.vstack([brief.avoid, brief.fixed, brief.earlier, fresh[:1]])
        scouts = scouts[(posterior.danger(scouts) < brief.daring) & ~among(scouts, known)]
        if len(scouts):
            fresh = np.vstack([fresh[: brief.new - 1], scouts])
    points = np.vstack([brief.fixed, brief.earlier[shortlist], fresh])
    chosen_rows, earlier_rows, fresh_rows = np.split(
        np.arange(len(points)), np.cumsum([len(brief.fixed), len(shortlist)])
    )
    utility, keys = posterior.utility(points), point_keys(points)
    identity = np.unique(np.array(keys, object), return_inverse=True)[1]
    # Of two equally telling duels, show the better settings.
    shortfall = utility.mean(axis=1).max() - utility.mean(axis=1)
    appeal = np.exp(-0.3 * shortfall / (np.median(shortfall) + 1e-9))
    embedded, boldness = posterior.space.embed(points), _boldness(posterior)

    def best(sets: Array, score: Array, last: bool) -> list[int]:
        """The best row of `sets`. Its last two columns are the newest pair."""
        score = (score + 1e-6 * score.max() + 1e-30) * appeal[sets[:, -2:]].prod(axis=1)
        clash = (identity[sets[:, :-1]] == identity[sets[:, -1:]]).any(axis=1)
        apart = np.linalg.norm(embedded[sets[:, -1]] - embedded[sets[:, -2]], axis=1)
        ranked = sets[np.lexsort((-score, apart < min(boldness, 0.8 * apart.max()), clash))][: (~clash).sum() or 1]
        ranked = ranked[: len(brief.open_duels) + 1]
        repeats = _is_repeat(brief, [[keys[i] for i in row] for row in ranked]) if last else np.zeros(1)
        return list(ranked[repeats.argmin()])

    chosen, slots = list(chosen_rows), [earlier_rows] * bool(len(shortlist)) + [fresh_rows] * brief.new
    if not chosen:
        first, second = np.meshgrid(slots.pop(0), slots.pop(0), indexing="ij")
        pairs = np.column_stack([first[first < second], second[first < second]])
        chosen = best(pairs, worth.of(utility, *pairs.T), not slots)
    while slots:
        rows = slots.pop(0)
        worth.discount(utility[chosen[-2:]])
        score = sum(worth.of(utility, rows, np.full_like(rows, other)) for other in chosen)
        chosen = best(np.column_stack([np.tile(chosen, (len(rows), 1)), rows]), np.asarray(score), not slots)

    added = chosen[len(brief.fixed) :]
    earlier = int(shortlist[added.pop(0) - len(brief.fixed)]) if len(shortlist) else None
    return Choice(earlier, points[added])


STRATEGIES = {"auto": knowledge_gradient, "thompson": thompson}
