"""The owner's list of judges on Results."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from duelsampler.log.duels import Log
from duelsampler.report.roster import Attendance, roster


def _missed(judge: Attendance) -> str:
    met, skipped = judge.checks_missed + judge.checks_passed, judge.checks_skipped
    return f"{judge.checks_missed} of {met}" + f", and skipped {skipped}" * bool(skipped) if met or skipped else ""


def judges_table(log: Log, consistency: Mapping[str, str], has_length: bool) -> dict[str, Any] | None:
    """`consistency` has a sentence for each judge who teaches the model."""
    if not (judges := roster(log)):
        return None
    columns = {
        "judge": [judge.judge for judge in judges],
        "answers": [f"{judge.answers:,}" for judge in judges],
        "finished": [judge.finished * (has_length or bool(log.finished)) for judge in judges],
        "typical time": [f"{judge.median_seconds:.1f} s" if judge.median_seconds else "" for judge in judges],
        "checks missed": list(map(_missed, judges)),
        "consistency": ["excluded" if j.role == "excluded" else consistency.get(j.judge, "") for j in judges],
    }
    filled = {title: cells for title, cells in columns.items() if any(cells)}
    return {
        "header": list(filled),
        "rows": list(zip(*filled.values(), strict=True)),
        "roles": [judge.role for judge in judges],
    }
