"""Posterior -> Recommendation."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from duelsampler.log.duels import Log
from duelsampler.model import priors
from duelsampler.posterior.estimate import against_failures, intervals
from duelsampler.posterior.posterior import Posterior
from duelsampler.posterior.sources import heeded, split
from duelsampler.results.judges import careless_warning, describe_judges, taste_warnings
from duelsampler.results.links import link_warnings
from duelsampler.results.parameters import parameter_warnings
from duelsampler.results.recommendation import Recommendation
from duelsampler.results.standing import Signal, Standing
from duelsampler.results.summary import summarise
from duelsampler.space.parameters import Array, Categorical
from duelsampler.space.space import Setting, among, distinct, point_keys

_OVERRULED = 4.0  # nats by which a Gaussian process must predict better than the paper's model, for a warning
_ALIKE = 0.15  # grains of utility
_SUREST = 0.99  # Even a sure model is wrong now and then.
_SIGNAL_WARNINGS = {
    Signal.NONE: "There are no answers yet that compare two settings, so this is only the prior's guess.",
    Signal.TIES: "Nearly every answer is a tie: the judge may not be able to tell these settings apart.",
    Signal.UNCLEAR: "There are too few answers to tell a preference from chance, so this may be far off.",
    Signal.RANDOM: "The answers look random so far: check that the judge can tell the options apart.",
}


def _best_seen(posterior: Posterior, log: Log) -> tuple[Setting | None, int | None]:
    space, pairs, context = posterior.space, posterior.ensemble.seen, posterior.audience.context
    duels = [answer.duel for answer in log.answers]
    seen = [(s, d.trials and d.trials[i], d.context) for d in duels for i, s in enumerate(d.options)]
    seen += [(rating.setting, rating.trial, rating.context) for rating in log.ratings]
    seen += [(trial.setting, trial.trial, None) for trial in log.measured if trial.outcomes]
    seen.sort(key=lambda entry: context not in (None, entry[2]))  # A trial made for this context is the one to name.
    points = space.encode([setting for setting, _, _ in seen])
    rows = distinct(points)
    rows = rows[space.allows(points[rows]) & ~among(points[rows], posterior.failures.failed)]
    if not len(rows):
        return None, None
    rows = rows[np.argsort(-posterior.sketch(points[rows], 32).mean(axis=1), kind="stable")[:64]]
    # Among settings that the model can hardly tell apart, the best record decides.
    utility, decided = posterior.utility(points[rows]).mean(axis=1), pairs.decided
    record = Counter(point_keys(pairs.better[decided]))
    record.subtract(point_keys(pairs.worse[decided]))
    wins = np.array([record[key] for key in point_keys(points[rows])])
    setting, trial, _ = seen[rows[np.lexsort((utility, wins, utility > utility.max() - _ALIKE * posterior.grain))[-1]]]
    return dict(setting), trial if isinstance(trial, int) else None


def _spreads(posterior: Posterior, point: Array, level: float) -> dict[str, Any]:
    """The fields `intervals` and `choices`."""
    space, bounds = posterior.space, intervals(posterior, point, level)
    ranges, choices = {}, {}
    for name, value in space.decode(point).items():
        parameter, column = space.parameters.get(name), space.names.index(name) if name in space.names else None
        if parameter is None:  # Ax's fixed and derived parameters
            continue
        if isinstance(parameter, Categorical):
            best = np.zeros(1) if column is None else posterior.optima[:, column]
            is_open = True if column is None else space.open_choices[column - len(space.ordered)]
            counts = (np.bincount(best[~np.isnan(best)].astype(int), minlength=parameter.size) + 1e-9) * is_open
            choices[name] = dict[Any, float]()
            for choice, chance in zip(parameter.choices, counts / counts.sum(), strict=True):
                if chance:
                    choices[name][choice] = choices[name].get(choice, 0.0) + float(chance)  # True and 1 share a key.
        elif column is None:
            ranges[name] = (value, value)
        elif space.circular[column]:
            low, high = (parameter.decode(end) for end in parameter.snap(bounds[:, column] % 1).tolist())
            ranges[name] = (low, high)
        else:
            low, high = (parameter.decode(end) for end in bounds[:, column].tolist())
            ranges[name] = (min(low, value), max(high, value)) if isinstance(low, float) else (low, high)
    return {"intervals": ranges, "choices": choices}


def _beats(posterior: Posterior, point: Array, start: Array) -> float:
    if among(start, point[None])[0]:
        return 0.0
    if among(start, posterior.failures.failed)[0]:
        return 1.0
    ours, theirs = posterior.utility(np.vstack([point, start]))
    any_preference = 0.5 + 0.5 * math.tanh((math.log(priors.PREFERENCE_ODDS) + posterior.ensemble.evidence) / 2)
    return 0.5 + _SUREST * any_preference * (float((ours > theirs).mean()) - 0.5)


def _warnings(standing: Standing) -> Iterator[str]:
    posterior, state = standing.posterior, standing.signal
    ensemble, failures = posterior.ensemble, posterior.failures
    if ensemble.trouble:
        yield ensemble.trouble
    # Chains on different hills disagree, and rightly so.
    if ensemble.unsettled and not len(standing.alternatives) and state is Signal.CLEAR:
        yield "The fit did not settle on one reading of the answers, so the intervals are rough."
    if failures and not len(failures.acceptable):
        yield "Every setting shown so far has failed, so this is only a guess at one that will not."
    elif state is Signal.UNCLEAR and standing.faint:
        yield "The answers show little or no preference, so this may be far off."
    elif state is not Signal.CLEAR:
        yield _SIGNAL_WARNINGS[state]
    elif not posterior.front:
        if posterior.space.ordered and against_failures(posterior):
            yield "The best setting lies against the edge of those that failed. A better one may lie beyond that edge."
        yield from parameter_warnings(posterior, standing.point)
        if ensemble.overruled > _OVERRULED and not ensemble.task.model.doubts_one_peak:
            yield 'One peak does not explain the answers: there may be several good regions. Try model="auto".'
    yield from link_warnings(posterior)


def advise(standing: Standing, log: Log, level: float, start: Setting | None, shuffled: bool) -> Recommendation:
    posterior, point, (people, proxies) = standing.posterior, standing.point, split(log)
    space, task = posterior.space, posterior.ensemble.task
    answers = 0 if task.measured else len(people if task.proxy is None else proxies.get(task.proxy, ()))
    judges = describe_judges(standing, log, shuffled)
    named = {judge.name: judge for judge in judges if judge.name is not None}
    tastes = list(taste_warnings(posterior, point)) if standing.signal is Signal.CLEAR else []
    blamed = [*careless_warning(standing, judges), *(warning for judge in judges for warning in judge.warnings)]
    front = [task.outcomes.trials[row] for row in posterior.front] if task.outcomes else []
    picked = (trial for trial in front if among(space.encode([trial.setting]), point[None])[0])
    best_seen, trial = next(((dict(t.setting), t.trial) for t in picked), None) or _best_seen(posterior, heeded(log))
    advice = Recommendation(
        params=space.decode(point),
        best_seen=best_seen,
        trial=trial,
        **_spreads(posterior, point, level),
        judges={name: float(judge.share) for name, judge in named.items()},
        judge_notes={name: judge.note for name, judge in named.items()},
        warnings=[*_warnings(standing), *tastes, *blamed],
        level=level,
        alternatives=tuple(map(space.decode, standing.alternatives)),
        beats_start=None if start is None else _beats(posterior, point, space.encode([start])),
        answers=answers,
        front={trial.trial: dict(trial.outcomes) for trial in front},
    )
    if among(point[None], posterior.failures.failed)[0]:
        advice = Recommendation(params={}, warnings=["Every setting has failed."], level=level, answers=answers)
    return replace(advice, summary=summarise(advice, standing, bool(tastes), advice.params == start))
