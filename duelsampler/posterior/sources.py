"""Who teaches what: people, proxies, a sole objective, the start, and judges who are excluded."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field

from duelsampler.log.duels import OBJECTIVE, Answer, Duel, Log, Rating
from duelsampler.model.observations import normal_scores


@dataclass
class Said:
    """The answers and ratings that one fit reads."""

    answers: list[Answer] = field(default_factory=list)
    ratings: list[Rating] = field(default_factory=list)
    measured: bool = False  # by an instrument

    def __len__(self) -> int:
        return len(self.answers) + len(self.ratings)


def heeded(log: Log) -> Log:
    """Without what excluded judges said."""
    if not (excluded := {name for name, role in log.roles.items() if role == "excluded"}):
        return log
    log = log.snapshot()
    log.closed = {key: answer for key, answer in log.closed.items() if answer is None or answer.judge not in excluded}
    log.ratings = [rating for rating in log.ratings if rating.judge not in excluded]
    return log


def _objective(log: Log) -> Said:
    """Only the values' order counts, since a loss may span many powers of ten. A pruned trial lost to the best."""
    [(name, sign)] = log.goals.items()
    finished = [trial for trial in log.measured if trial.outcomes]
    scores = normal_scores([sign * trial.outcomes[name] for trial in finished]).tolist()
    ratings = [Rating(t.setting, score, trial=t.trial) for t, score in zip(finished, scores, strict=True)]
    best = max(ratings, key=lambda rating: rating.value).setting
    pruned = (trial.setting for trial in log.measured if not trial.outcomes and trial.setting != best)
    return Said([Answer(Duel("", (best, setting)), ((0,), (1,))) for setting in pruned], ratings, measured=True)


def split(log: Log) -> tuple[Said, dict[str, Said]]:
    """What the people said, and what each proxy did. An objective that nobody is asked about stands for the people."""
    people, proxies = Said(), defaultdict[str, Said](Said)

    def of(judge: str | None) -> Said:
        return proxies[judge] if judge is not None and log.roles.get(judge) == "proxy" else people

    for answer in (log := heeded(log)).answers:
        of(answer.judge).answers.append(answer)
    for rating in list(log.ratings):
        of(rating.judge).ratings.append(rating)
    if len(log.goals) == 1 and any(t.outcomes for t in log.measured) and log.roles.get(OBJECTIVE) != "excluded":
        if not log.duels and not log.ratings:
            return _objective(log), {}
        proxies.setdefault(OBJECTIVE, _objective(log))
    return people, dict(sorted(proxies.items()))
