"""Duels, answers, and the log that holds them."""

from __future__ import annotations

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from duelsampler import checks
from duelsampler.space.space import Setting, setting_key


@dataclass(frozen=True)
class Duel:
    """Settings to compare. On Optuna and Ax, `trials` has each option's trial."""

    id: str
    options: tuple[Setting, ...] = field(hash=False)
    trials: tuple[int, ...] | None = None
    attached: bool = field(default=False, repr=False, compare=False)
    context: str | None = None
    asked_for: str | None = field(default=None, repr=False, compare=False)  # the judge
    line: bool = field(default=False, repr=False, compare=False)  # The options lie in order along a line.

    def copy(self) -> Duel:
        """What users get, so that editing an option can't change the log."""
        return replace(self, options=tuple(dict(option) for option in self.options))


@dataclass(frozen=True)
class Answer:
    """What a judge said about a duel.

    `order` holds groups of indexes into `duel.options`, best first; a tie is a single group. Options
    that `failed` are in no group. `shown` lists the indexes in the order that the judge met them,
    if that is known.
    """

    duel: Duel
    order: tuple[tuple[int, ...], ...]
    failed: tuple[int, ...] = ()
    judge: str | None = None
    shown: tuple[int, ...] | None = field(default=None, compare=False)

    @property
    def winner(self) -> int | None:
        return self.order[0][0] if self.order and len(self.order[0]) == 1 else None

    def record(self) -> dict[str, Any]:
        return {
            "order": [list(group) for group in self.order],
            "failed": list(self.failed),
            "judge": self.judge,
            "shown": self.shown and list(self.shown),
        }

    @classmethod
    def from_record(cls, duel: Duel, record: Mapping[str, Any]) -> Answer:
        order = tuple(_indexes(duel, "order", group) for group in record["order"])
        failed = _indexes(duel, "failed", record["failed"])
        _indexes(duel, "order", [*sum(order, ()), *failed])
        return cls(duel, order, failed, clean_judge(record["judge"]), _shown(duel, record["shown"]))


@dataclass(frozen=True)
class Rating:
    """A score for one setting, higher is better. Scores are compared only within one judge and context."""

    setting: Setting = field(hash=False)
    value: float
    judge: str | None = None
    context: str | None = None
    trial: int | None = None


@dataclass(frozen=True)
class Audience:
    """Whose peak is meant, and in which context. None stands for all of them together."""

    judge: str | None = None
    context: str | None = None


EVERYONE = Audience()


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


def clean_judge(judge: Any) -> str | None:
    if judge is None:
        return None
    if not isinstance(judge, str):
        raise TypeError(f"judge must be a name, as a string, not {judge!r}.")
    if not judge.strip():
        raise ValueError("judge must not be empty. Leave it out for an unnamed judge.")
    checks.at_most(len(judge), checks.MAX_NAME_LENGTH, "characters in a judge's name")
    return str(judge).strip()


def make_answer(
    duel: Duel, *, winner: Any, worst: Any, ranking: Any, tie: Any, failed: Any, judge: Any, shown: Any
) -> Answer:
    """The arguments of `tell`, checked and brought to one form."""
    tie = checks.flag(tie, f"Duel {duel.id}: tie=")
    verdicts = {"winner": winner, "worst": worst, "ranking": ranking, "tie": tie or None}
    given = [f"{name}=" for name, value in verdicts.items() if value is not None]
    if isinstance(failed, set | frozenset):
        failed = list(failed)
    failed = tuple(sorted(_indexes(duel, "failed", () if failed is None else failed)))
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
        ranking = _indexes(duel, "ranking", ranking)
        if missing := [index for index in acceptable if index not in ranking]:
            raise ValueError(f"Duel {duel.id}: ranking={list(ranking)} leaves out options {missing}.")
        if set(ranking[: len(acceptable)]) != set(acceptable):
            raise ValueError(f"Duel {duel.id}: ranking={list(ranking)} puts a failed option above another.")
        groups = [(index,) for index in ranking[: len(acceptable)]]
    elif tie:
        if len(acceptable) < 2:
            raise ValueError(f"Duel {duel.id}: tie=True needs two options that have not failed.")
        groups = [acceptable]
    order = (acceptable,) if len(acceptable) == 1 else tuple(group for group in groups if group)
    # Recorded comparisons often list the winner first, which must not pass for a judge's bias.
    if shown is None and not duel.attached:
        shown = range(len(duel.options))
    return Answer(duel, order, failed, clean_judge(judge), _shown(duel, shown))


def checksum(*parts: Any) -> str:
    """Ends a duel's id, so that another run's duel can't pass for one of this run's."""
    return f"{zlib.crc32(repr(parts).encode()):08x}"


def check_option_count(count: Any) -> int:
    count = checks.integer(count, "n_options")
    if not 2 <= count <= checks.MAX_OPTIONS:
        raise ValueError(f"A duel has 2 to {checks.MAX_OPTIONS} options (n_options), not {count}.")
    return int(count)


def check_distinct(options: Sequence[Setting]) -> None:
    keys = [setting_key(option) for option in options]
    for index, key in enumerate(keys):
        if key in keys[:index]:
            raise ValueError(
                f"Options {keys.index(key)} and {index} are the same setting, {options[index]}, "
                "but a duel's options must be distinct."
            )


class Log:
    """Every duel in the order it was made, and how each was closed.

    The properties copy before they iterate, since the web page reads while another thread answers.
    """

    def __init__(self) -> None:
        self.duels: dict[str, Duel] = {}
        self.closed: dict[str, Answer | None] = {}  # Oldest first. None is a skip.
        self.implied: list[Answer] = []  # Comparisons that no judge made: the order of objective values.
        self.ratings: list[Rating] = []  # Those in force, oldest first.
        self.broke_limit: list[Setting] = []  # Trials that broke a measured limit. They count as failed.
        self.kept_limit: list[Setting] = []  # Trials that were measured, and broke none.

    @property
    def pending(self) -> list[Duel]:
        return [duel for duel in list(self.duels.values()) if duel.id not in self.closed]

    @property
    def skipped(self) -> list[Duel]:
        return [self.duels[duel_id] for duel_id, answer in list(self.closed.items()) if answer is None]

    @property
    def answers(self) -> list[Answer]:
        return [answer for answer in list(self.closed.values()) if answer is not None]

    @property
    def evidence(self) -> list[Answer]:
        return self.implied + self.answers

    def find(self, duel: Any) -> Duel:
        if not isinstance(duel, Duel | str):
            raise TypeError(f"Expected a Duel or its id, not {duel!r}.")
        duel_id = duel if isinstance(duel, str) else duel.id
        if duel_id not in self.duels:
            raise ValueError(f"Unknown duel {duel_id!r}: this run has no duel with that id.")
        return self.duels[duel_id]
