"""What the answers say about the judges: who pays attention, who keeps to one side, and whose tastes differ."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from duelsampler.log.duels import Audience, Log
from duelsampler.posterior.ensemble import Ensemble
from duelsampler.posterior.estimate import favourite
from duelsampler.posterior.posterior import JND, Posterior
from duelsampler.space.parameters import Array

_FEWEST = 8  # answers, to say anything about a judge
_MOST_COMPARED = 6


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


@dataclass(frozen=True)
class Judge:
    name: str | None
    answers: int
    attention: tuple[float, float, float]  # the share of answers that are not random: 5%, mean and 95%
    side: str | None  # "first" or "last", if they keep to one
    on_side: int
    picks: int

    @property
    def share(self) -> float:
        return min(self.attention[1], 2 * (1 - self.on_side / self.picks)) if self.side else self.attention[1]

    @property
    def note(self) -> str:
        if self.side:
            return f"picked the option shown {self.side} in {self.on_side} of {counted(self.picks, 'answer')}"
        low, _, high = self.attention
        if self.answers < _FEWEST:
            return f"{counted(self.answers, 'answer')}, too few to tell how consistent they are"
        return f"{counted(self.answers, 'answer')}, of which between {low:.0%} and {high:.0%} look consistent"

    @property
    def warning(self) -> str | None:
        who = "The judge" if self.name is None else f"Judge {self.name!r}"
        if self.side:
            return f"{who} is one-sided: they {self.note}, whatever it was. Check that they can see or hear them all."
        if self.name is not None and self.answers >= _FEWEST and self.attention[1] < 0.4:
            return f"{who} often disagrees with the rest, and with themself, as if by chance, and counts for little."
        return None


def _attention(ensemble: Ensemble, judge: int) -> tuple[float, float, float]:
    """The peak family learns each judge's slips. Without it, they show in the held-out answers."""
    if ensemble.peak is not None and ensemble.peak_share >= 0.5:
        shares = 1 - ensemble.peak.derived["lapse"][judge]
    else:
        pairs, grid = ensemble.checked, np.linspace(0.005, 0.995, 100)
        own = (pairs.judge == judge) & (pairs.tie == 0)
        log_density = np.log(0.5 + np.outer(grid, ensemble.held_out[own] - 0.5)) @ pairs.weight[own]
        # Most judges pay attention, and about one in ten may be anything.
        density = np.exp(log_density - log_density.max()) * (0.9 * 12 * grid**11 + 0.1)
        shares = grid[np.searchsorted(np.cumsum(density) / density.sum(), np.linspace(0.001, 0.999, 400))]
    low, high = np.quantile(shares, [0.05, 0.95])
    return float(low), float(shares.mean()), float(high)


def describe_judges(ensemble: Ensemble, log: Log, shuffled: bool) -> list[Judge]:
    """`shuffled` is false in Thompson's game, where the first option is the last winner and rightly wins more."""
    from scipy.special import bdtrc

    counts = Counter([answer.judge for answer in log.answers] + [rating.judge for rating in log.ratings])
    places: dict[str | None, list[tuple[int, int]]] = defaultdict(list)
    for answer in log.answers:
        told = shuffled or answer.shown != tuple(range(len(answer.duel.options)))
        if answer.shown and answer.winner is not None and not answer.failed and not answer.duel.line and told:
            places[answer.judge].append((answer.shown.index(answer.winner), len(answer.shown)))
    judges = []
    for index, name in enumerate(ensemble.pairs.team.judges):
        picks = places[name]
        sides = {"first": sum(place == 0 for place, _ in picks), "last": sum(place == n - 1 for place, n in picks)}
        side, most = max(sides.items(), key=lambda item: item[1])
        one_sided = most >= max(0.85 * len(picks), 1) and bdtrc(most - 1, len(picks), 0.5) < 0.002
        if counts[name]:
            attention = _attention(ensemble, index)
            judges.append(Judge(name, counts[name], attention, side if one_sided else None, most, len(picks)))
    return judges


def _differing(posterior: Posterior, point: Array, audiences: list[Audience]) -> Iterator[Audience]:
    """Those who surely like their own favourite noticeably more than the point, or than another's favourite."""
    views = [Posterior(posterior.ensemble, audience, posterior.failures, count=256) for audience in audiences]
    favourites = np.array([*map(favourite, views), point])
    needed = min(1 - 0.2 / max(len(views), 2), 0.97)  # The more are compared, the likelier one differs by luck.
    for index, view in enumerate(views):
        utility = view.utility(favourites)
        if ((utility[index] - utility > JND).mean(axis=1) >= needed).any():
            yield view.audience


def taste_warnings(posterior: Posterior, point: Array) -> Iterator[str]:
    pairs, audience = posterior.ensemble.pairs, posterior.audience
    for kind, names, rows in (
        ("judge", pairs.team.judges, pairs.judge),
        ("context", pairs.team.contexts, pairs.context),
    ):
        counts = np.bincount(rows, minlength=len(names))
        busiest = [
            names[i] for i in np.argsort(-counts, kind="stable") if counts[i] >= _FEWEST and names[i] is not None
        ]
        if getattr(audience, kind) is not None or len(names) < 2 or not busiest:
            continue
        audiences = [Audience(**vars(audience) | {kind: name}) for name in busiest[:_MOST_COMPARED]]
        if apart := [repr(getattr(other, kind)) for other in _differing(posterior, point, audiences)]:
            lead = (
                "The judges disagree: their tastes differ" if kind == "judge" else "The best setting differs by context"
            )
            yield f"{lead}, so this is a compromise. See each {kind}'s own result, as for {' or '.join(apart[:2])}."
