"""From a team's fit to a `Prior`: what its judges have in common, and how they differ."""

from __future__ import annotations

from collections import Counter
from typing import Any

import numpy as np

from duelsampler.log.duels import Audience, Log, digest
from duelsampler.model.geometry import unwrap
from duelsampler.posterior.estimate import favourite
from duelsampler.posterior.posterior import Posterior
from duelsampler.posterior.sources import Sources
from duelsampler.prior import FEWEST_JUDGES, Prior
from duelsampler.space.parameters import Array, Choice
from duelsampler.space.space import Space, distinct

# More people tell little more of a few means and spreads, and the fit grows. That of a list of items stays cheap.
MOST_JUDGES = 120
_JUDGES_ANYWAY, _MOST_ANSWERS = 24, 1500
_FULL_SHARE = 10  # answers. Those with fewer are taken last.
_MOST_VIEWS, _DRAWS_EACH = 48, 48
_MOST_ANCHORS, _MOST_VALUES = 128, 5000


def _people_in(log: Log) -> Counter[str]:
    """Each named person's answers. It raises if they are too few for a prior."""
    counts = Counter[str]()
    for (name, _), count in Sources(log).tally.items():
        if name is not None and name not in log.roles:
            counts[name] += count
    if len(counts) < FEWEST_JUDGES:
        raise ValueError(
            f"A prior needs answers from at least {FEWEST_JUDGES} named judges, and there are {len(counts)}. "
            "Proxies and excluded judges don't count."
        )
    return counts


def sampled(log: Log, space: Space) -> Log:
    """With no more people than are needed. The rest are excluded."""
    people = _people_in(log)
    names = sorted(people, key=lambda name: (-min(people[name], _FULL_SHARE), digest(name)))
    affordable = int(np.searchsorted(np.cumsum([people[name] for name in names]), _MOST_ANSWERS))
    count = len(names) if space.is_list else min(max(affordable, _JUDGES_ANYWAY), MOST_JUDGES)
    log = log.snapshot()
    log.roles |= dict.fromkeys(names[count:], "excluded")
    return log


def _rounded(value: Any) -> Any:
    return float(f"{value:.4g}")


def _anchors(space: Space, centre: Array, spread: Array, rng: np.random.Generator) -> Array:
    """Half of them lie where people's peaks do, but none is anyone's own."""
    count = min(_MOST_ANCHORS, _MOST_VALUES // len(space.names))
    if space.every is not None and len(space.every) <= count:
        return space.every
    near = space.sample(rng, count // 2)
    near[:, : len(spread)] = centre[: len(spread)] + 1.5 * spread * rng.standard_normal((len(near), len(spread)))
    points = np.vstack([space.settle(near), space.sample(rng, count // 2)])
    return np.asarray(points[distinct(points)])


def learn_prior(posterior: Posterior) -> Prior:
    """`posterior` is about people like the run's. Their own draws, pooled, stand for the next person's."""
    space, rng = posterior.space, np.random.default_rng([posterior.seed, 16])
    names = [name for name in posterior.ensemble.observations.team.judges if name is not None]
    people = [posterior.about(Audience(name), count=_DRAWS_EACH) for name in names[:_MOST_VIEWS]]
    split, centre, typical = len(space.ordered), favourite(posterior), space.sample(rng, 64)

    optima = unwrap(space, np.vstack([person.optima for person in people]), centre)[:, :split]
    stiffness = np.vstack([person.stiffness for person in people])
    weights, optima = np.where(np.isnan(optima), 0, stiffness[:, :split]) + 1e-12, np.nan_to_num(optima, nan=0.5)
    mean = (weights * optima).sum(axis=0) / weights.sum(axis=0)
    spread = np.sqrt((weights * (optima - mean) ** 2).sum(axis=0) / weights.sum(axis=0))
    centre = space.settle(np.append(mean, centre[split:])[None])[0]

    own = np.hstack([person.utility(typical) for person in people]) - posterior.utility(typical).mean(axis=1)[:, None]
    heights = np.hstack([person.regret(typical).mean(axis=0) for person in people])
    parameters, anchors = {name: space.allowed[name] for name in space.names}, None
    if space.is_list and isinstance(choices := parameters[space.names[0]], Choice):
        points = space.encode([{space.names[0]: choice} for choice in choices.choices])
    else:
        settings = [space.decode(point) for point in _anchors(space, np.nan_to_num(centre, nan=0.5), spread, rng)]
        points, anchors = space.encode(settings), {name: [each.get(name) for each in settings] for name in space.names}
    liking = posterior.utility(points).mean(axis=1, dtype=float)
    return Prior(
        space=parameters,
        judges=len(names),
        peak={name: value for name, value in space.decode(centre).items() if name in parameters},
        spread=dict(zip(space.ordered, map(_rounded, spread), strict=True)),
        relevance=dict(zip(space.names, map(_rounded, stiffness.mean(axis=0) + 1e-6), strict=True)),
        one_peak=_rounded(posterior.ensemble.peak_lead),
        height=_rounded(np.median(heights) + 0.01),
        own_taste=_rounded(np.median(own.std(axis=0)) + 0.01),
        liking=list(map(_rounded, liking - liking.mean())),
        anchors=anchors,
    )
