"""What the answers say about the judges: who pays attention, who favours a side, and how far a proxy agrees."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from duelsampler.log.duels import OBJECTIVE, Audience
from duelsampler.members.base import Hint
from duelsampler.model.ops import NUMPY
from duelsampler.model.response import JND
from duelsampler.posterior.estimate import favourite
from duelsampler.posterior.posterior import Posterior
from duelsampler.posterior.sources import Sources
from duelsampler.results.display import counted, listed
from duelsampler.results.standing import Signal, Standing
from duelsampler.space.parameters import Array

_FEWEST = 8  # answers, to say anything about a judge
_MOST_COMPARED, _MANY_ROWS = (6, 2), 4000  # Each comparison reads every row, so with many there are fewer.
_BY_LUCK = 0.002  # the chance that a fair judge is said to favour a side
_FAVOURS, _ONE_SIDED = 0.6, 0.85  # shares of the picks
_INATTENTIVE = 0.4  # the share of answers that are not random
_VAGUE = 0.6  # the width of an interval of that share, beyond which it says nothing
_LIKELY = 0.8
_FALSE_ALARM = 0.2  # that some judge's taste seems to differ, by the model's own reckoning


class Judge(NamedTuple):
    name: str | None
    share: float  # of their answers that teach
    note: str
    warnings: list[str]
    is_known: bool = False  # whether the answers show that share


def _sides(sources: Sources, shuffled: bool) -> Iterator[tuple[str | None, str, float]]:
    """Each judge who favours a side, in words, and its share of their picks.

    `shuffled` is false in Thompson's game, where the first option is the last winner and rightly wins more.
    """
    from scipy.special import bdtrc

    places: dict[str | None, Counter[str]] = defaultdict(Counter)
    for answer in sources.answers:
        told = shuffled or answer.shown != tuple(range(len(answer.duel.options)))
        if answer.shown and answer.winner is not None and not answer.failed and not answer.duel.line and told:
            side = {answer.shown[0]: "first", answer.shown[-1]: "last"}.get(answer.winner, "between")
            places[answer.judge][side] += answer.count
    for name, picks in places.items():
        side, total = max(("first", "last"), key=picks.__getitem__), picks.total()
        if picks[side] >= _FAVOURS * total and bdtrc(picks[side] - 1, total, 0.5) < _BY_LUCK:
            words = f"picked the option shown {side} in {picks[side]} of {counted(total, 'answer')}"
            yield name, words, picks[side] / total


def _person(standing: Standing, index: int, count: int) -> Judge:
    ensemble = standing.posterior.ensemble
    name, attention = ensemble.observations.team.judges[index], 1 - ensemble.lapses[index]
    if count < _FEWEST:
        return Judge(name, attention.mean(), f"{counted(count, 'answer')}, too few to tell how consistent they are", [])
    low, high = np.quantile(attention, [0.05, 0.95])
    if high - low > _VAGUE:
        return Judge(name, attention.mean(), f"{counted(count, 'answer')}, but we can't tell yet how consistent", [])
    note = f"{counted(count, 'answer')}, of which between {low:.0%} and {high:.0%} look consistent"
    return Judge(name, attention.mean(), note, [], is_known=True)


def _proxy(standing: Standing, hint: Hint) -> Judge:
    """A rating is agreed with if both put its setting on the same side of the judge's average."""
    posterior = standing.posterior
    observations = (observations := posterior.ensemble.observations.independent).take(observations.tie == 0)
    better, worse = hint.utility(observations.points)[observations.ends].T
    if observations.scale.any():
        scale = observations.scale
        means = NUMPY.totals(better[:, None], scale[:, None])[:, 0] / np.bincount(scale)[scale]
        worse = np.where(observations.rated, means, worse)
    agreed = int(observations.copies @ ((better - worse) * np.where(observations.rated, observations.value, 1) > 0))
    total = int(observations.copies.sum())
    note = f"a proxy that agrees with {agreed} of the people's {counted(total, 'comparison')}, where chance gives half"
    if total < _FEWEST:
        note = "a proxy, with too few answers from people to tell how far it agrees with them"
    ours, theirs = posterior.utility(np.vstack([standing.point, hint.peak]))
    who = "the objective" if hint.proxy == OBJECTIVE else f"proxy {hint.proxy!r}"
    warning = f"The people's answers conflict with {who}: they like its best setting less. This result follows them."
    conflict = hint.distance and total >= _FEWEST and standing.any_preference * (ours - theirs > JND).mean() >= _LIKELY
    return Judge(hint.proxy, max((2 * agreed - total + 1) / (total + 2), 0), note, [warning] * bool(conflict))


def describe_judges(standing: Standing, sources: Sources, shuffled: bool) -> list[Judge]:
    ensemble, roles = standing.posterior.ensemble, sources.roles
    counts = Counter[str | None]()
    for (name, _), count in sources.tally.items():
        counts[name] += count
    names = enumerate(ensemble.observations.team.judges)
    judges = {name: _person(standing, index, counts[name]) for index, name in names if counts[name]}
    judges |= {hint.proxy: _proxy(standing, hint) for hint in ensemble.task.hints if hint.proxy}
    for marker in sorted({answer.judge for answer in sources.answers if answer.judge and not counts[answer.judge]}):
        judges[marker] = Judge(marker, float(marker not in roles), "has only marked settings as unacceptable", [])
    for name, picked, rate in _sides(sources, shuffled):
        if (judge := judges.get(name)) is None:
            continue
        who = "The judge" if name is None else f"Judge {name!r}"
        if rate < _ONE_SIDED or name in roles:
            judge.warnings.append(f"{who} favours a side: they {picked}. The result allows for that.")
        else:
            warning = f"{who} is one-sided: they {picked}, whatever it was. Check that they can see or hear them all."
            judges[name] = Judge(name, min(judge.share, 2 * (1 - rate)), picked, [warning])
    for name in (name for name, role in roles.items() if role == "excluded" and counts[name]):
        judges[name] = Judge(name, 0.0, f"excluded, with {counted(counts[name], 'answer')}", [])
    return list(judges.values())


def careless_warning(standing: Standing, judges: list[Judge]) -> Iterator[str]:
    """Where no judge is known to be attentive, none can be said to be worse than the rest."""
    people = [judge for judge in judges if judge.name in standing.posterior.ensemble.observations.team.judges]
    names = [j.name for j in people if j.name and j.is_known and j.share < _INATTENTIVE and not j.warnings]
    if len(names) == 1 < len(people) and standing.signal is Signal.CLEAR:
        yield f"Judge {names[0]!r} often disagrees with the rest as if by chance, and counts for little."
    elif len(names) > 1 and standing.signal is Signal.CLEAR:
        yield f"Judges {listed(names)} often disagree with the rest as if by chance, and count for little."


def _differing(posterior: Posterior, point: Array, audiences: list[Audience]) -> Iterator[Audience]:
    """Those who surely like their own favourite noticeably more than the point, or than another's favourite."""
    views = [posterior.about(audience, count=256) for audience in audiences]
    favourites = np.array([*map(favourite, views), point])
    needed = 1 - _FALSE_ALARM / max(len(views), 2)  # The more are compared, the likelier one differs by luck.
    for index, view in enumerate(views):
        utility = view.utility(favourites)
        if ((utility[index] - utility > JND).mean(axis=1) >= needed).any():
            yield view.audience


def taste_warnings(posterior: Posterior, point: Array) -> Iterator[str]:
    observations, audience = posterior.ensemble.observations, posterior.audience
    attentive = (1 - posterior.ensemble.lapses.mean(axis=1))[observations.judge] > 1 - _INATTENTIVE
    for kind, names, rows in (
        ("judge", observations.team.judges, observations.judge),
        ("context", observations.team.contexts, observations.context),
    ):
        counts = np.bincount(rows, observations.copies * attentive, len(names))
        order = np.argsort(-counts, kind="stable")
        busiest = [names[index] for index in order if counts[index] >= _FEWEST and names[index] is not None]
        if getattr(audience, kind) is not None or len(names) < 2 or not busiest:
            continue
        compared = busiest[: _MOST_COMPARED[len(observations) > _MANY_ROWS]]
        audiences = [replace(audience, **{kind: name}) for name in compared]
        if apart := [repr(getattr(other, kind)) for other in _differing(posterior, point, audiences)]:
            lead = (
                "The judges disagree: their tastes differ" if kind == "judge" else "The best setting differs by context"
            )
            yield f"{lead}, so this is a compromise. See each {kind}'s own result, as for {' or '.join(apart[:2])}."
