"""The default strategy: the duel that teaches most about the optimum, or, once that is known, about other hills."""

from __future__ import annotations

import itertools
import math
from collections import Counter

import numpy as np

from duelsampler.acquisition import candidates
from duelsampler.acquisition.encoded_request import Choice, EncodedRequest
from duelsampler.acquisition.knowledge_gradient import KnowledgeGradient, NormalKnowledgeGradient, unknowns
from duelsampler.members.base import weighted_contrasts
from duelsampler.model.geometry import chart, squared_distances
from duelsampler.posterior.estimate import close_enough
from duelsampler.posterior.hidden import HiddenHills
from duelsampler.posterior.posterior import Posterior
from duelsampler.space.parameters import Array
from duelsampler.space.space import point_keys

_MOST_EARLIER = 32
_MOST_OPEN = 16
_APPEAL = 0.2  # Of two equally telling duels, show the better settings.
_LEAST_GAIN = 0.02  # of the best duel's
_REMEMBERED = 200


def _boldness(posterior: Posterior, request: EncodedRequest) -> float:
    """How far apart two options must be: after ties in a row, further than those were."""
    ties = list(itertools.takewhile(lambda a: len(a.order) == 1 and a.compares, request.answers[::-1]))
    if len(ties) < 2 or not posterior.space.ordered:
        return 0.0
    tied = chart(posterior.space, posterior.space.encode(ties[0].duel.options))
    return 1.5 * float(np.linalg.norm(tied[0] - tied[1]))


def _hills_to_search(posterior: Posterior, request: EncodedRequest, rng: np.random.Generator) -> HiddenHills | None:
    """The hills that may hide, if more is to be won by looking for them than by climbing the known one."""
    # A trimmed mean: a few far draws would swamp the mean, and among few settings the median is soon zero.
    regret = float(np.sort(posterior.regret(request.home[None])[0])[: math.ceil(0.9 * len(posterior))].mean())
    if len(posterior.ensemble.observations) < 8 or regret > 1 or not request.new:
        return None
    hills = HiddenHills(posterior, request.home, rng)
    # `should_stop` waits for the search, so it must not stall once the known hill is climbed.
    overdue = hills.chance > 0.07 and close_enough(posterior, request.home, 0.75) > 0.8
    worthwhile = hills.chance * min(hills.rise, 3) > 4 * regret and hills.chance > 0.01
    return hills if (overdue or worthwhile) and (request.turn % 4 != 1 or hills.chance > 0.7) else None


def _novelty(posterior: Posterior, request: EncodedRequest, keys: list[bytes]) -> Array:
    """(N, N): a person who is asked the same again tends to repeat themself, which teaches less."""
    rows, novelty = {key: row for row, key in enumerate(keys)}, np.ones((len(keys), len(keys)))
    if posterior.space.size == np.inf:
        return novelty
    duels = [answer.duel.options for answer in request.answers[-_REMEMBERED:]]
    shown = iter(point_keys(posterior.space.encode([option for options in duels for option in options])))
    asked: Counter[tuple[int, int]] = Counter()
    for options in duels:
        asked.update(
            itertools.permutations([rows[key] for key in itertools.islice(shown, len(options)) if key in rows], 2)
        )
    for pair, count in asked.items():
        novelty[pair] = 1 / (1 + count)
    return novelty


def _expected_gain(utility: Array, first: Array, second: Array) -> Array:
    """Of the better of two options, over the best that is known (EUBO: Lin et al., 2022)."""
    gain = np.maximum(np.maximum(utility[first], utility[second]).mean(axis=1) - utility.mean(axis=1).max(), 0)
    return np.asarray(gain + _LEAST_GAIN * gain.max() + 1e-12)


def _best_earlier(posterior: Posterior, request: EncodedRequest) -> Array:
    if len(request.earlier) <= _MOST_EARLIER:
        return np.arange(len(request.earlier))
    return np.argsort(-posterior.sketch(request.earlier, 16).mean(axis=1))[:_MOST_EARLIER]


def most_informative(posterior: Posterior, request: EncodedRequest, rng: np.random.Generator) -> Choice:
    if posterior.space.is_list and posterior.ensemble.task.outcomes is None:
        points, chances = candidates.contenders(posterior, rng)
        return _most_telling(posterior, request, _about_scores(posterior, points, chances), points, rng)
    knowledge_gradient = KnowledgeGradient(posterior, unknowns(posterior, request.home))
    hills = _hills_to_search(posterior, request, rng)
    near = request.earlier[_best_earlier(posterior, request)]
    fresh, pairs = candidates.pool(posterior, request.home, near, rng)
    if hills:
        fresh, pairs = np.vstack([hills.likely_places(32), fresh[::8]]), None
    # On a coarse grid even a neighbour is a telling rival, and nothing lies in between. So there it pays to climb.
    greedy = len(near) > 0 and candidates.is_coarse(posterior.space)
    return _most_telling(posterior, request, knowledge_gradient, fresh, rng, _APPEAL, greedy, hills, pairs)


def for_every_score(posterior: Posterior, request: EncodedRequest, rng: np.random.Generator) -> Choice:
    """The strategy "rank"."""
    points = candidates.least_known(posterior, rng)
    return _most_telling(posterior, request, _about_scores(posterior, points, np.ones(len(points))), points, rng)


def _about_scores(posterior: Posterior, points: Array, weights: Array) -> KnowledgeGradient:
    """Of learning how these points stand among each other."""
    return NormalKnowledgeGradient(posterior, weighted_contrasts(posterior.utility(points), weights / weights.sum()))


def _most_telling(
    posterior: Posterior,
    request: EncodedRequest,
    knowledge_gradient: KnowledgeGradient,
    fresh: Array,
    rng: np.random.Generator,
    appeal_of_better: float = 0.0,
    greedy: bool = False,
    hills: HiddenHills | None = None,
    pairs: Array | None = None,
) -> Choice:
    for duel in request.open_duels[-_MOST_OPEN:]:
        knowledge_gradient.discount(posterior.utility(duel))
    shortlist = _best_earlier(posterior, request)
    offered = point_keys(fresh)
    fresh = candidates.usable(posterior, request, fresh, rng) if request.new else fresh[:0]
    points = np.vstack([request.fixed, request.earlier[shortlist], fresh])
    chosen_rows, earlier_rows, fresh_rows = np.split(
        np.arange(len(points)), np.cumsum([len(request.fixed), len(shortlist)])
    )
    utility, keys = posterior.utility(points), point_keys(points)
    identity = np.unique(np.array(keys, object), return_inverse=True)[1]
    shortfall = utility.mean(axis=1).max() - utility.mean(axis=1)
    appeal = np.exp(-appeal_of_better * shortfall / (np.median(shortfall) + 1e-9))
    charted, boldness = chart(posterior.space, points), _boldness(posterior, request)
    distances = np.sqrt(squared_distances(charted, charted)) if boldness else np.zeros((len(points), len(points)))
    novelty, searching = _novelty(posterior, request, keys), hills.telling(points) if hills else None

    def best(sets: Array, last: bool) -> list[int]:
        """The best row of `sets`. Its last column is the newest option."""
        newest, others = sets[:, -1], sets[:, :-1].T
        if searching is not None and len(others) == 1:
            score = searching[newest, others[0]]
        else:
            each = [knowledge_gradient.of(utility, newest, other) * novelty[newest, other] for other in others]
            score = np.sum(each, axis=0)
            score = (score + 1e-6 * score.max() + 1e-30) * appeal[sets[:, -2:]].prod(axis=1)
            score = score * _expected_gain(utility, newest, others[-1]) if greedy else score
        clash = (identity[others] == identity[newest]).any(axis=0)
        apart = distances[newest, others[-1]]
        ranked = sets[np.lexsort((-score, apart < min(boldness, 0.8 * apart.max()), clash))][: (~clash).sum() or 1]
        ranked = ranked[: len(request.open_duels) + 1]
        repeats = request.repeats([[keys[i] for i in row] for row in ranked]) if last else np.zeros(1)
        return list(ranked[repeats.argmin()])

    chosen, slots = list(chosen_rows), [earlier_rows] * bool(len(shortlist)) + [fresh_rows] * request.new
    if not chosen:
        first, second = np.meshgrid(slots.pop(0), slots.pop(0), indexing="ij")
        sets = np.column_stack([first[first < second], second[first < second]])
        if pairs is not None:  # Some of the points that were offered are not usable.
            row_of = {key: row for row, key in enumerate(keys)}
            kept = np.array([row_of.get(key, -1) for key in offered])[pairs]
            kept = kept[(kept.min(axis=1) >= 0) & (kept[:, 0] != kept[:, 1])]
            sets = kept if len(kept) > len(pairs) // 2 else sets
        chosen = best(sets, not slots)
    while slots:
        rows = slots.pop(0)
        knowledge_gradient.discount(utility[chosen[-2:]])
        chosen = best(np.column_stack([np.tile(chosen, (len(rows), 1)), rows]), not slots)

    added = chosen[len(request.fixed) :]
    earlier = int(shortlist[added.pop(0) - len(request.fixed)]) if len(shortlist) else None
    return Choice(earlier, points[added])
