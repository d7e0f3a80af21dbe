"""What each named judge has done: whom to pay, and whom to doubt."""

from __future__ import annotations

import statistics
from collections import defaultdict
from dataclasses import astuple, dataclass, fields
from datetime import UTC, datetime
from typing import Any

from duelsampler.log.asides import Aside
from duelsampler.log.duels import Answer, Log
from duelsampler.report.wording import natural_order


@dataclass(frozen=True)
class Attendance:
    """docs/web.md describes each field."""

    judge: str
    finished: str
    answers: int
    practice: int
    checks_passed: int
    checks_missed: int
    checks_skipped: int
    median_seconds: float | None
    first_at: str | None
    last_at: str | None
    role: str


def _attendance(log: Log, judge: str, answers: list[Answer], asides: list[Aside]) -> Attendance:
    given, checks = [answer for answer in answers if answer.is_given], [a.outcome for a in asides if a.is_check]
    seconds = [answer.seconds for answer in given if answer.seconds is not None]
    stamps = [*(a.time.timestamp() for a in answers if a.time), *(a.shown_at for a in asides), log.finished.get(judge)]
    times = [datetime.fromtimestamp(stamp, UTC).isoformat(timespec="seconds") for stamp in stamps if stamp]
    return Attendance(
        judge=judge,
        finished="yes" if judge in log.finished else "no",
        answers=sum(answer.count for answer in given),
        practice=sum(aside.is_answered and not aside.is_check for aside in asides),
        checks_passed=checks.count("passed"),
        checks_missed=checks.count("missed"),
        checks_skipped=checks.count("skipped"),
        median_seconds=round(statistics.median(seconds), 3) if seconds else None,
        first_at=min(times, default=None),
        last_at=max(times, default=None),
        role=log.roles.get(judge, "person"),
    )


def roster(log: Log) -> list[Attendance]:
    """With those who only practised, but not those who only opened the page."""
    answers, asides = defaultdict[str | None, list[Answer]](list), defaultdict[str, list[Aside]](list)
    for answer in log.answers:
        answers[answer.judge].append(answer)
    for aside in list(log.asides.values()):
        if aside.outcome not in (None, "unshown"):
            asides[aside.judge].append(aside)
    names = {*answers, *asides, *log.finished, *log.roles, *(rating.judge for rating in log.ratings)}
    in_order = sorted((name for name in names if name is not None), key=natural_order)
    return [_attendance(log, name, answers[name], asides[name]) for name in in_order]


def roster_table(log: Log) -> list[list[Any]]:
    return [[field.name for field in fields(Attendance)], *(list(astuple(judge)) for judge in roster(log))]
