"""What a caller or a storage says about a duel, checked and made an `Answer`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Set
from datetime import UTC, datetime
from typing import Any

from duelsampler import checks
from duelsampler.log.duels import Answer, Duel, clean_judge


def _index(duel: Duel, name: str, value: Any) -> int:
    index = checks.integer(value, f"Duel {duel.id}: an index in {name}=")
    if not 0 <= index < len(duel.options):
        raise ValueError(
            f"Duel {duel.id} has {len(duel.options)} options, so index {index} in {name}= is out of range."
        )
    return index


def _indexes(duel: Duel, name: str, values: Any) -> tuple[int, ...]:
    indexes = tuple(_index(duel, name, v) for v in checks.sequence(values, f"Duel {duel.id}: {name}="))
    if len(set(indexes)) < len(indexes):
        raise ValueError(f"Duel {duel.id}: {name}={list(indexes)} repeats an option.")
    return indexes


def _shown(duel: Duel, shown: Any) -> tuple[int, ...] | None:
    if shown is None:
        return None
    indexes = _indexes(duel, "shown", shown)
    if len(indexes) < len(duel.options):
        raise ValueError(f"Duel {duel.id}: shown={list(indexes)} must list every option.")
    return indexes


def _group(duel: Duel, name: str, values: Any) -> tuple[int, ...]:
    return tuple(sorted(_indexes(duel, name, list(values) if isinstance(values, Set) else values)))


def _ranked(duel: Duel, ranking: Any, acceptable: tuple[int, ...]) -> list[tuple[int, ...]]:
    """The groups of the acceptable options. Failed ones may be listed after them, or left out."""
    places = checks.sequence(ranking, f"Duel {duel.id}: ranking=")
    groups = [
        _group(duel, "ranking", place if isinstance(place, Iterable) and not isinstance(place, str) else [place])
        for place in places
    ]
    listed = _indexes(duel, "ranking", sum(groups, ()))
    if not all(groups):
        raise ValueError(f"Duel {duel.id}: ranking={places} has an empty group.")
    if missing := [index for index in acceptable if index not in listed]:
        raise ValueError(f"Duel {duel.id}: ranking={places} leaves out options {missing}.")
    groups = groups[: sum(not set(group).isdisjoint(acceptable) for group in groups)]
    if set(sum(groups, ())) != set(acceptable):
        raise ValueError(f"Duel {duel.id}: ranking={places} puts a failed option above another, or level with it.")
    return groups


def _strength(duel: Duel, strength: Any, order: tuple[tuple[int, ...], ...]) -> int | None:
    if strength is None:
        return None
    if (grade := checks.integer(strength, f"Duel {duel.id}: strength=")) not in (1, 2, 3):
        raise ValueError(f"Duel {duel.id}: strength= is 1 (slightly better), 2 or 3 (much better), not {grade}.")
    if len(duel.options) != 2 or len(order) != 2:
        raise ValueError(f"Duel {duel.id}: strength= needs a duel of two options, of which one wins and neither fails.")
    return grade


def clean_seconds(duel: Duel, seconds: Any) -> float | None:
    if seconds is None:
        return None
    if (time := checks.number(seconds, f"Duel {duel.id}: seconds=")) <= 0:
        raise ValueError(f"Duel {duel.id}: seconds= must be above zero, not {seconds}. Leave it out if it is unknown.")
    return time


def make_answer(
    duel: Duel,
    *,
    winner: Any = None,
    worst: Any = None,
    ranking: Any = None,
    tie: Any = False,
    failed: Any = None,
    judge: Any = None,
    shown: Any = None,
    strength: Any = None,
    seconds: Any = None,
) -> Answer:
    """The arguments of `tell`, checked and brought to one form."""
    tie = checks.flag(tie, f"Duel {duel.id}: tie=")
    verdicts = {"winner": winner, "worst": worst, "ranking": ranking, "tie": tie or None}
    given = [f"{name}=" for name, value in verdicts.items() if value is not None]
    failed = _group(duel, "failed", () if failed is None else failed)
    if len(given) > 1:
        raise ValueError(f"Duel {duel.id} got {' and '.join(given)}, but an answer takes only one of them.")
    if not given and not failed:
        raise ValueError(f"Duel {duel.id} needs an answer: winner=, worst=, ranking=, tie=True or failed=.")

    acceptable = tuple(index for index in range(len(duel.options)) if index not in failed)
    groups: list[tuple[int, ...]] = []
    if winner is not None:
        winner = _index(duel, "winner", winner)
        if winner in failed:
            raise ValueError(f"Duel {duel.id}: option {winner} can't be the winner and also have failed.")
        groups = [(winner,), tuple(index for index in acceptable if index != winner)]
    elif worst is not None:
        worst = _index(duel, "worst", worst)
        if worst not in failed:
            groups = [tuple(index for index in acceptable if index != worst), (worst,)]
    elif ranking is not None:
        groups = _ranked(duel, ranking, acceptable)
    elif tie:
        if len(acceptable) < 2:
            raise ValueError(f"Duel {duel.id}: tie=True needs two options that have not failed.")
        groups = [acceptable]
    order = (acceptable,) if len(acceptable) == 1 else tuple(group for group in groups if group)
    # Recorded comparisons often list the winner first, which must not pass for a judge's bias.
    if shown is None and not duel.attached:
        shown = range(len(duel.options))
    judge = clean_judge(judge) or duel.asked_for
    grade, time = _strength(duel, strength, order), clean_seconds(duel, seconds)
    return Answer(duel, order, failed, judge, _shown(duel, shown), datetime.now(UTC), None, grade, time)


def answer_record(answer: Answer) -> dict[str, Any]:
    return {
        "order": [list(group) for group in answer.order],
        "failed": list(answer.failed),
        "judge": answer.judge,
        "shown": answer.shown and list(answer.shown),
        "answered": answer.time and answer.time.isoformat(),
        **{name: value for name in ("source", "strength", "seconds") if (value := getattr(answer, name)) is not None},
        **({"count": answer.count} if answer.count > 1 else {}),
    }


def answer_count(record: Mapping[str, Any]) -> int:
    if not 1 <= (count := checks.integer(record.get("count", 1), "An answer's count")) <= checks.MAX_COUNTED:
        raise ValueError(f"An answer's count must be from 1 to {checks.MAX_COUNTED:,}, not {count}.")
    return count


def answer_time(record: Mapping[str, Any]) -> datetime | None:
    if record.get("answered") is None:
        return None
    time = datetime.fromisoformat(record["answered"])
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)


def answer_from_record(duel: Duel, record: Mapping[str, Any]) -> Answer:
    order = tuple(_indexes(duel, "order", group) for group in record["order"])
    failed = _indexes(duel, "failed", record["failed"])
    listed = _indexes(duel, "order", [*sum(order, ()), *failed])
    if not all(order) or not listed or (order and len(listed) < len(duel.options)):
        raise ValueError(f"Duel {duel.id}: order={record['order']} must place every option that did not fail.")
    judge, shown = clean_judge(record["judge"]), _shown(duel, record["shown"])
    grade, time = _strength(duel, record.get("strength"), order), clean_seconds(duel, record.get("seconds"))
    return Answer(duel, order, failed, judge, shown, answer_time(record), record.get("source"), grade, time)
