"""The owner's list of judges: what each has done, and how well."""

from __future__ import annotations

import statistics
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from duelsampler.log.duels import Answer
from duelsampler.report.wording import natural_order
from duelsampler.web.panel import Panel
from duelsampler.web.sittings import Sitting


def _typical_time(answers: list[Answer]) -> str:
    times = [answer.seconds for answer in answers if answer.seconds is not None]
    return f"{statistics.median(times):.1f} s" if times else ""


def _missed(sitting: Sitting) -> str:
    counts = sitting.checked
    return f"{counts['missed']} of {counts['missed'] + counts['passed']}" + (
        f", and skipped {counts['skipped']}" * bool(counts["skipped"])
    )


def roster(panel: Panel, consistency: Mapping[str, str]) -> dict[str, Any] | None:
    """`consistency` has a sentence for each judge who teaches the model."""
    with panel.run_store.lock:
        log, sittings = panel.run_store.log(), dict(panel.sittings.of)
        roles, answers = dict(log.roles), defaultdict[str, list[Answer]](list)
        for answer in panel.seating.judged(log):
            if answer.judge is not None:
                answers[answer.judge].append(answer)
        names = {*answers, *roles, *(rating.judge for rating in log.ratings if rating.judge is not None)}
    checked = {name for name, sitting in sittings.items() if sitting.checked}
    names_in_order = sorted(names | checked, key=natural_order)
    columns = {
        "judge": names_in_order,
        "answers": [f"{len(answers[name]):,}" for name in names_in_order],
        "finished": [
            {None: "", 0: "yes"}.get(panel.sittings.left(name, len(answers[name])), "no") for name in names_in_order
        ],
        "typical time": [_typical_time(answers[name]) for name in names_in_order],
        "checks missed": [_missed(sittings[name]) if name in checked else "" for name in names_in_order],
        "consistency": [
            "excluded" if roles.get(name) == "excluded" else consistency.get(name, "") for name in names_in_order
        ],
    }
    filled = {title: cells for title, cells in columns.items() if any(cells)}
    if not filled:
        return None
    return {
        "header": list(filled),
        "rows": list(zip(*filled.values(), strict=True)),
        "roles": [roles.get(name, "person") for name in names_in_order],
    }
