"""Options in order along one line, for a slider: of many lines through the favourite, the one that teaches most."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from duelsampler.acquisition import candidates
from duelsampler.acquisition.encoded_request import EncodedRequest
from duelsampler.acquisition.knowledge_gradient import KnowledgeGradient, unknowns
from duelsampler.model.geometry import chart, unwrap
from duelsampler.posterior.posterior import Posterior
from duelsampler.space.parameters import Array
from duelsampler.space.space import among, distinct, point_keys

_LINES = 48
_MARKS = 20  # places on each side of the anchor at which a line is checked


def _directions(posterior: Posterior, anchor: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Half of each line, and the choices that it switches to past the anchor."""
    space, split = posterior.space, len(posterior.space.ordered)
    first, second = (unwrap(space, candidates.drawn_optima(posterior, _LINES, rng), anchor) for _ in range(2))
    second[:6] = space.sample(rng, 6)[rng.integers(int(min(6, space.size)), size=6)]
    offsets = np.nan_to_num(first - second)[:, :split] * np.exp(rng.uniform(-0.7, 0.9, (_LINES, 1)))
    # In many dimensions, an answer says more if the options differ in only a few.
    varied = rng.random(offsets.shape) < rng.uniform(0, 1.5, (_LINES, 1))
    varied[np.arange(_LINES), rng.integers(split, size=_LINES)] = True
    offsets *= varied
    # A line must be long enough to cross a step of some parameter at each option, and must not lap a circle.
    steps = np.abs(offsets) * np.minimum([column.size - 1 for column in space.columns[:split]], 1e12)
    offsets *= np.maximum(1, 4 / (steps.max(axis=1, keepdims=True) + 1e-9))
    offsets /= np.maximum(1, (np.abs(offsets) * np.where(space.circular, 2.3, 1)).max(axis=1, keepdims=True))
    return offsets, np.where(rng.random(first.shape) < 0.5, first, anchor)[:, split:]


def _line(
    posterior: Posterior, request: EncodedRequest, anchor: Array, offset: Array, choices: Array, count: int
) -> Array:
    """Evenly spaced options on the stretch around the anchor that is allowed and safe."""
    space, split = posterior.space, len(offset)

    def at(places: Array) -> Array:
        ordered = anchor[:split] + places[:, None] * offset
        return np.hstack([ordered, np.where(places[:, None] > 0, choices, anchor[split:])])

    with np.errstate(all="ignore"):
        reach = np.where(space.circular | (offset == 0), [[-1], [1]], (space.bounds - anchor[:split]) / offset)
    low, high = max(-1, reach.min(axis=0).max()), min(1, reach.max(axis=0).min())
    marks = np.concatenate([np.linspace(low, 0, _MARKS + 1), np.linspace(0, high, _MARKS + 1)[1:]])
    open_marks = posterior.failures.risk(at(marks)) < request.max_risk
    if space.region is not None:
        open_marks &= space.region.holds(at(marks))
    below, above = (int(np.cumprod(side).sum()) for side in (open_marks[_MARKS - 1 :: -1], open_marks[_MARKS + 1 :]))
    places = np.linspace(marks[_MARKS - below], marks[_MARKS + above], count)
    if len(request.fixed):
        places[np.abs(places).argmin()] = 0
    return at(places)


def _nearly_in_line(posterior: Posterior, request: EncodedRequest, line: Array, rng: np.random.Generator) -> Array:
    """Where no line meets enough settings, the nearest ones stand in, in their order along it."""
    space = posterior.space
    pool = np.vstack([space.settle(line), space.sample(rng, 256)])
    pool = candidates.usable(posterior, replace(request, avoid=request.avoid[:0]), pool, rng)
    start, end = chart(space, line[[0, -1]])
    direction = (end - start) / (np.linalg.norm(end - start) + 1e-12)
    offsets = chart(space, pool) - start
    astray = np.linalg.norm(offsets - np.outer(offsets @ direction, direction), axis=1)
    points = np.vstack([request.fixed, pool[np.argsort(astray.round(9), kind="stable")[: request.new]]])
    return points[np.argsort(chart(space, points) @ direction, kind="stable")]


def along_line(posterior: Posterior, request: EncodedRequest, rng: np.random.Generator) -> Array:
    """The whole duel, the fixed points included."""
    space, count = posterior.space, len(request.fixed) + request.new
    if not space.ordered:
        raise ValueError("A line needs a parameter whose values have an order, and this space has only choices.")
    home = request.home[None]
    anchor = (request.fixed if len(request.fixed) else posterior.failures.back_off(home, request.max_risk, rng))[0]
    anchor = np.where(np.isnan(anchor), posterior.centre, anchor)
    directions = zip(*_directions(posterior, anchor, rng), strict=True)
    straight = np.array([_line(posterior, request, anchor, *direction, count) for direction in directions])
    lines = space.settle(np.concatenate(straight)).reshape(straight.shape)
    knowledge_gradient = KnowledgeGradient(posterior, unknowns(posterior, request.home))
    for duel in request.open_duels[-8:]:
        knowledge_gradient.discount(posterior.utility(duel[:: max(1, len(duel) // 3)]))
    points = np.concatenate(lines)
    scores = np.array([knowledge_gradient.of_pick(utility) for utility in np.split(posterior.utility(points), _LINES)])
    whole = np.array([len(distinct(line)) == count and among(request.fixed, line).all() for line in lines])
    whole &= (posterior.failures.risk(points) < np.inf).reshape(_LINES, count).all(axis=1)
    best = np.lexsort((-scores, request.repeats([point_keys(line) for line in lines]), ~whole))[0]
    return lines[best] if whole[best] else _nearly_in_line(posterior, request, straight[best], rng)
