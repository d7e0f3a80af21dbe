"""A score, with its error, for each of some settings."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from duelsampler import checks
from duelsampler.log.duels import Log
from duelsampler.model.response import JND
from duelsampler.model.team import Shares
from duelsampler.posterior.posterior import Posterior
from duelsampler.posterior.sources import heeded
from duelsampler.space.parameters import Choice
from duelsampler.space.space import Setting, Space, setting_key


@dataclass(frozen=True)
class Score:
    """In JNDs: a lead of 1 wins 75% of duels. The scores that are asked for together have a mean of 0."""

    setting: Setting
    score: float
    low: float
    high: float
    chance_best: float  # among those asked for
    answers: int  # in which it took part, ratings included
    trial: int | None = None


def _shown(log: Log) -> Iterator[tuple[Setting, int | None]]:
    for answer in log.answers:
        yield from itertools.zip_longest(answer.duel.options, answer.duel.trials or ())
    yield from ((rating.setting, rating.trial) for rating in log.ratings)


def scored_by_default(space: Space, log: Log) -> list[Setting]:
    if space.candidates is not None:
        return space.candidates
    choices = [p.choices if isinstance(p, Choice) else [p.low] for p in space.allowed.values()]
    listable = all(isinstance(p, Choice) or p.size == 1 for p in space.allowed.values())
    if listable and space.names and space.size <= checks.MAX_CANDIDATES and space.activity is None:
        every = [dict(zip(space.allowed, values, strict=True)) for values in itertools.product(*choices)]
        return list(itertools.compress(every, space.allows(space.encode(every))))
    return list({setting_key(setting): setting for setting, _ in _shown(log)}.values())


def score(posterior: Posterior, log: Log, settings: Sequence[Setting], level: float) -> tuple[Score, ...]:
    ensemble, audience = posterior.ensemble, posterior.audience
    if audience.judge is None and len(ensemble.seen.team.judges) > 1:  # They are a sample of the judges in general.
        judges, contexts = ensemble.shares(audience)
        posterior = Posterior(ensemble, audience, posterior.failures, shares=Shares(0 * judges, contexts))
    draws = posterior.utility(posterior.space.encode(settings)) / JND
    draws -= draws.mean(axis=0)
    means, (lows, highs) = draws.mean(axis=1), np.quantile(draws, [(1 - level) / 2, (1 + level) / 2], axis=1)
    chances = np.bincount(draws.argmax(axis=0), minlength=len(draws)) / draws.shape[1]
    shown = [(setting_key(setting), trial) for setting, trial in _shown(heeded(log))]
    counts, trials = Counter(key for key, _ in shown), dict(reversed(shown))
    rows = np.column_stack([means, lows, highs, chances]).tolist()
    scores = (
        Score(dict(setting), mean, low, high, chance, counts[setting_key(setting)], trials.get(setting_key(setting)))
        for setting, (mean, low, high, chance) in zip(settings, rows, strict=True)
    )
    return tuple(sorted(scores, key=lambda row: -row.score))
