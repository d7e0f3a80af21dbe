"""The paper's game: the winner stays on, and each challenger is a draw of the peak."""

from __future__ import annotations

import itertools
from dataclasses import replace

import numpy as np

from duelsampler.acquisition import candidates
from duelsampler.acquisition.encoded_request import Choice, EncodedRequest
from duelsampler.acquisition.knowledge_gradient import KnowledgeGradient, unknowns
from duelsampler.model.response import JND
from duelsampler.posterior.posterior import Posterior
from duelsampler.space.parameters import Array
from duelsampler.space.space import point_keys

_MOST_OPEN = 16
_UNNOTICED = JND  # Regrets well under this feel alike to the judge, so among them the most telling draw is shown.


def _screened(posterior: Posterior, request: EncodedRequest, draws: Array, rivals: Array) -> Array:
    """The draws, led by those that would teach most, against every rival, for the regret that they cost.

    A wide posterior draws many settings that are bad on average and teach no more than better ones.
    """
    utility, rows = posterior.utility(np.vstack([draws, rivals])), np.arange(len(draws))
    knowledge_gradient = KnowledgeGradient(posterior, unknowns(posterior, request.home))
    cost = (_UNNOTICED + posterior.shortfall(utility[rows]).mean(axis=1, dtype=float)) ** 3
    against, chosen = list(range(len(draws), len(utility))), []
    teaches = np.full(len(draws), 1e9)
    for _ in range(request.new):
        for rival in against:
            teaches = np.minimum(teaches, knowledge_gradient.of(utility, rows, np.full_like(rows, rival)))
        against = [int((teaches / cost).argmax())]
        chosen += against
    return draws[[*chosen, *np.argsort(-teaches / cost)]]


def thompson(posterior: Posterior, request: EncodedRequest, rng: np.random.Generator) -> Choice:
    given = np.vstack([request.fixed, request.earlier[:1]])
    draws = candidates.drawn_optima(posterior, 256, rng)
    if posterior.ensemble.task.model.screens_draws:
        rivals = np.vstack([given, *(duel[-1:] for duel in request.open_duels[-_MOST_OPEN:])])
        draws = _screened(posterior, request, draws, rivals)
    # Where every draw is the incumbent or already out, the challengers are its neighbours.
    points = np.vstack([draws, candidates.neighbours(posterior.space, draws[:32], rng)])
    points = candidates.usable(posterior, replace(request, fixed=given, earlier=given[:0]), points, rng)
    sets = list(itertools.islice(itertools.combinations(range(len(points)), request.new), 256))
    keys, given_keys = point_keys(points), point_keys(given)
    repeats = request.repeats([given_keys + [keys[i] for i in chosen] for chosen in sets])
    return Choice(0 if len(request.earlier) else None, points[list(sets[repeats.argmin()])])
