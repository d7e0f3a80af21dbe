"""The log, split once into who teaches what: people, proxies, a sole objective, and the marks of failure."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from duelsampler.log.duels import OBJECTIVE, Answer, Duel, Log, Measurement, Rating
from duelsampler.model.observations import normal_scores, shrunk
from duelsampler.posterior.marks import Mark, weigh_marks
from duelsampler.space.space import Setting


def _manners(answers: list[Answer]) -> list[object]:
    """What teaches, but plays no part in whether two answers are equal."""
    return [(answer.shown, answer.seconds) for answer in answers]


@dataclass
class Said:
    """The comparisons and ratings that one fit reads."""

    answers: list[Answer] = field(default_factory=list)
    ratings: list[Rating] = field(default_factory=list)
    measured: bool = False  # by an instrument

    def __len__(self) -> int:
        return len(self.answers) + len(self.ratings)

    @property
    def count(self) -> int:
        """Where one stands for many, all of those."""
        return sum(answer.count for answer in self.answers) + len(self.ratings)

    @cached_property
    def key(self) -> object:
        return self, _manners(self.answers)

    @cached_property
    def judges(self) -> set[str | None]:
        return {answer.judge for answer in self.answers} | {rating.judge for rating in self.ratings}

    @cached_property
    def contexts(self) -> set[str | None]:
        return {answer.duel.context for answer in self.answers} | {rating.context for rating in self.ratings}


def excluded_in(roles: Mapping[str, str]) -> set[str]:
    return {name for name, role in roles.items() if role == "excluded"}


def heeded(log: Log) -> Log:
    """Without what excluded judges said."""
    if not (excluded := excluded_in(log.roles)):
        return log
    log = log.snapshot()
    log.closed = {key: answer for key, answer in log.closed.items() if answer is None or answer.judge not in excluded}
    log.ratings = [rating for rating in log.ratings if rating.judge not in excluded]
    return log


def _objective(name: str, sign: int, measured: list[Measurement]) -> Said:
    """Only the values' order counts, since a loss may span many powers of ten. A pruned trial lost to the best."""
    finished = [trial for trial in measured if trial.outcomes]
    values, errors = np.transpose([(sign * trial.outcomes[name], trial.errors.get(name, 0)) for trial in finished])
    scores = normal_scores(shrunk(values, errors).tolist()).tolist()
    ratings = [Rating(t.setting, score, trial=t.trial) for t, score in zip(finished, scores, strict=True)]
    best = max(ratings, key=lambda rating: rating.value).setting
    pruned = (trial.setting for trial in measured if not trial.outcomes and trial.setting != best)
    return Said([Answer(Duel("", (best, setting)), ((0,), (1,))) for setting in pruned], ratings, measured=True)


class Sources:
    """All of a log that a result depends on, as it stood. The fields that share a name with `Log`'s are copies."""

    def __init__(self, log: Log) -> None:
        self.every_answer, self.every_rating, self.roles = log.answers, list(log.ratings), log.roles
        self.start, self.goals, self.measured = log.start, dict(log.goals), list(log.measured)
        self.broke_limit, self.kept_limit = list(log.broke_limit), list(log.kept_limit)
        self.attempts, self.misses = list(log.attempts), log.misses
        self.made, self.published, self._is_judged = list(log.made), log.published, bool(log.duels or log.ratings)
        self.key = [*vars(self).values(), _manners(self.every_answer)]

    @cached_property
    def answers(self) -> list[Answer]:
        """Without the excluded judges'."""
        return [answer for answer in self.every_answer if self.roles.get(answer.judge or "") != "excluded"]

    @cached_property
    def ratings(self) -> list[Rating]:
        return [rating for rating in self.every_rating if self.roles.get(rating.judge or "") != "excluded"]

    @cached_property
    def said(self) -> dict[str | None, Said]:
        """By each proxy, and under None by the people. An objective that nobody is asked about stands for them."""
        said = defaultdict[str | None, Said](Said)
        for answer in self.answers:
            if answer.compares:
                said[answer.judge if answer.judge in self.roles else None].answers.append(answer)
        for rating in self.ratings:
            said[rating.judge if rating.judge in self.roles else None].ratings.append(rating)
        if len(self.goals) == 1 and any(t.outcomes for t in self.measured) and self.roles.get(OBJECTIVE) != "excluded":
            [(name, sign)] = self.goals.items()
            said.setdefault(OBJECTIVE if self._is_judged else None, _objective(name, sign, self.measured))
        return {name: said[name] for name in sorted({None, *said}, key=lambda name: name or "")}

    def proxy(self, judge: str | None) -> str | None:
        """The judge, if that is a proxy."""
        return judge if judge in self.said or self.roles.get(judge or "") == "proxy" else None

    @cached_property
    def marks(self) -> dict[Hashable, Mark]:
        return weigh_marks(self.answers, self.ratings, self.roles, self.broke_limit)

    def ruled_out(self, judge: str | None = None) -> dict[Hashable, Mark]:
        return {key: mark for key, mark in self.marks.items() if mark.rules_out(judge)}

    @cached_property
    def tally(self) -> Counter[tuple[str | None, str | None]]:
        """How many comparisons and ratings each judge gave in each context, whatever their role."""
        tally = Counter((rating.judge, rating.context) for rating in self.every_rating)
        for answer in (answer for answer in self.every_answer if answer.compares):
            tally[answer.judge, answer.duel.context] += answer.count
        return tally

    def tried(self) -> Iterator[Setting]:
        """The settings that have had their chance to fail."""
        yield from self.kept_limit
        yield from (rating.setting for rating in self.ratings)
        yield from (option for answer in self.answers for option in answer.duel.options)
