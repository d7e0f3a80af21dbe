"""Duels, answers, and the log that holds them."""

from __future__ import annotations

import copy
import hashlib
import uuid
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, Self

from duelsampler import checks
from duelsampler.log.asides import Aside
from duelsampler.space.space import Setting, setting_key


@dataclass(frozen=True)
class Duel:
    """Settings to compare. On Optuna and Ax, `trials` has each option's trial, and `outcomes` what each measured."""

    id: str
    options: tuple[Setting, ...] = field(hash=False)
    trials: tuple[int, ...] | None = None
    attached: bool = field(default=False, repr=False, compare=False)
    context: str | None = None
    asked_for: str | None = field(default=None, repr=False, compare=False)  # the judge
    line: bool = field(default=False, repr=False, compare=False)  # The options lie in order along a line.
    source: str | None = field(default=None, repr=False, compare=False)  # the row of a table that it came from
    outcomes: tuple[dict[str, float], ...] | None = field(default=None, hash=False)

    def copy(self) -> Duel:
        """What users get, so that editing an option can't change the log."""
        outcomes = self.outcomes and tuple(map(dict, self.outcomes))
        return replace(self, options=tuple(map(dict, self.options)), outcomes=outcomes)


@dataclass(frozen=True)
class Answer:
    """What a judge said about a duel.

    `order` holds groups of indexes into `duel.options`, best first; a tie is a single group. Options
    that `failed` are in no group. `shown` lists the indexes in the order that the judge met them,
    if that is known. `strength` says how much better the winner of two is, from 1 to 3.
    """

    duel: Duel
    order: tuple[tuple[int, ...], ...]
    failed: tuple[int, ...] = ()
    judge: str | None = None
    shown: tuple[int, ...] | None = field(default=None, compare=False)
    time: datetime | None = field(default=None, repr=False, compare=False)
    source: str | None = field(default=None, repr=False, compare=False)
    strength: int | None = None
    seconds: float | None = field(default=None, compare=False)  # how long the judge took to decide
    count: int = field(default=1, repr=False)  # A table's row may stand for many equal answers.

    @property
    def compares(self) -> bool:
        """False if all that it says is which options failed."""
        return len(self.order) > 1 or any(len(group) > 1 for group in self.order)

    @property
    def is_crash(self) -> bool:
        """Whether it only marks failures, with no judge's name and no time to decide, as a program does."""
        return self.judge is None and self.seconds is None and not self.compares

    @property
    def is_given(self) -> bool:
        """Whether a judge decided it. A crash, or a mark that came with a skip, is no work of theirs."""
        return not self.is_crash and (bool(self.order) or len(self.failed) == len(self.duel.options))

    @property
    def winner(self) -> int | None:
        return self.order[0][0] if self.order and len(self.order[0]) == 1 and not self.is_crash else None


@dataclass(frozen=True)
class Rating:
    """A score for one setting, higher is better. Scores are compared only within one judge and context."""

    setting: Setting = field(hash=False)
    value: float
    judge: str | None = None
    context: str | None = None
    trial: int | None = None
    id: str = field(default="", repr=False, compare=False)  # Two equal ratings are still two.
    source: str | None = field(default=None, repr=False, compare=False)

    def copy(self) -> Rating:
        return replace(self, setting=dict(self.setting))


@dataclass(frozen=True)
class Measurement:
    """What a finished trial measured. A trial that was pruned, and so is known to be poor, has no outcomes."""

    setting: Setting = field(hash=False)
    outcomes: dict[str, float] = field(hash=False)  # As measured: `Log.goals` says which way is better.
    trial: int
    errors: dict[str, float] = field(default_factory=dict, hash=False)  # standard errors, where they are given


@dataclass(frozen=True)
class Audience:
    """Whom something is about, and in which context.

    None stands for judges or contexts like the run's, or with `panel` for exactly the run's.
    """

    judge: str | None = None
    context: str | None = None
    panel: bool = field(default=False, repr=False)  # Stored ids are digests of the repr.
    overall: bool = field(default=False, repr=False)  # They answer a duel whose aim is the best setting for all.

    @classmethod
    def of(cls, judge: Any, context: Any, panel: Any = False) -> Audience:
        return cls(clean_judge(judge), clean_context(context), checks.flag(panel, "panel"))


EVERYONE = Audience()
OBJECTIVE = "objective"  # The name of a sole objective, which counts as a proxy.
ROLES = ("person", "proxy", "excluded")


def _clean_name(name: Any, what: str, longest: int) -> str | None:
    if name is None:
        return None
    if not isinstance(name, str):
        raise TypeError(f"{what} must be a name, as a string, not {checks.brief(name)}.")
    if not name.strip():
        raise ValueError(f"{what} must not be empty. Leave it out for an unnamed {what}.")
    checks.at_most(len(name), longest, f"characters in a {what}'s name")
    return str(name).strip()


def clean_judge(judge: Any) -> str | None:
    return _clean_name(judge, "judge", checks.MAX_NAME_LENGTH)


def clean_context(context: Any) -> str | None:
    return _clean_name(context, "context", checks.MAX_CONTEXT_LENGTH)


def check_role(role: Any) -> str:
    if not isinstance(role, str) or role not in ROLES:
        raise ValueError(f"role must be one of {list(ROLES)}, not {checks.brief(role)}.")
    return role


def digest(*parts: Any) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def duel_id(number: int, *parts: Any) -> str:
    """The letter keeps a spreadsheet from reading a number or a date. The digest tells one run's from another's."""
    return f"d{number}-{digest(*parts)[:8]}"


def sourced_id(source: str, *parts: Any) -> str:
    """The same for two programs that read one row at once, so that it counts once."""
    return f"s-{digest(source, *parts)}"


def rating_id(source: str | None, *parts: Any) -> str:
    return f"r-{uuid.uuid4().hex[:16]}" if source is None else sourced_id(source, *parts)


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


def _count(names: Counter[str | None], name: str | None, change: int) -> None:
    if name is not None:
        names[name] += change
        if not names[name]:
            del names[name]


class Log:
    """Every duel in the order it was made, and how each was closed.

    The properties copy before they iterate, since the web page reads while another thread answers.
    """

    def __init__(self) -> None:
        self.duels: dict[str, Duel] = {}
        self.closed: dict[str, Answer | None] = {}  # Oldest first. None is a skip.
        self.start: Setting | None = None  # The setting that the user gave to begin with.
        self.roles: dict[str, str] = {}  # "proxy" or "excluded", for each judge who is not a person
        self.goals: dict[str, int] = {}  # For each objective: 1 if higher is better, and -1 if lower is.
        self.measured: list[Measurement] = []
        self.ratings: list[Rating] = []  # Those in force, oldest first.
        self.broke_limit: list[Setting] = []  # Trials that broke a measured limit. They count as failed.
        self.kept_limit: list[Setting] = []  # Trials that were measured, and broke none.
        self.misses = ""  # Which limits were broken, and by how little, in words.
        self.unchecked = ""  # Why a limit can't be worked out, in words.
        self.attempts: list[tuple[Setting, bool]] = []  # If any trial crashed: each that ended, and whether it did.
        self.abandoned: list[Setting] = []  # They must not be tried again.
        self.made: list[Setting] = []  # Whole trials, where only those show what the space allows.
        self.published: tuple[Setting, int] | None = None  # The trial that the framework names as its best.
        self.undone: list[Answer | Rating] = []  # So that a table that is read again does not bring them back.
        self.asides: dict[str, Aside] = {}  # by id
        self.finished: dict[str, float | None] = {}  # When each judge's sitting was over, in seconds since 1970.
        self.form: dict[str, Any] = {}  # The question and the kind of answer that the command was last given.
        self.answer_count = 0
        self._places: dict[str, int] = {}
        self._open: dict[str, Duel] = {}
        self._rating_ids: list[str] = []  # Far quicker to search than the ratings.
        self._judges: Counter[str | None] = Counter()
        self._contexts: Counter[str | None] = Counter()

    def snapshot(self) -> Self:
        """A copy that later changes don't reach."""
        frozen = copy.copy(self)
        vars(frozen).update({name: copy.copy(part) for name, part in vars(self).items()})
        return frozen

    def add(self, duel: Duel) -> None:
        self._places[duel.id] = len(self._places)
        self.duels[duel.id] = self._open[duel.id] = duel
        _count(self._contexts, duel.context, 1)

    def remove(self, duel: Duel) -> None:
        del self.duels[duel.id], self._open[duel.id]
        _count(self._contexts, duel.context, -1)

    def close(self, duel: Duel, answer: Answer | None) -> None:
        if duel.id in self.closed:
            self.reopen(duel)
        self.closed[duel.id] = answer
        del self._open[duel.id]
        if answer is not None:
            self.answer_count += 1
            _count(self._judges, answer.judge, 1)

    def reopen(self, duel: Duel) -> None:
        self._open[duel.id] = self.duels[duel.id]
        if (answer := self.closed.pop(duel.id)) is not None:
            self.undone.append(answer)
            self.answer_count -= 1
            _count(self._judges, answer.judge, -1)

    def add_rating(self, rating: Rating) -> None:
        self.ratings.append(rating)
        self._rating_ids.append(rating.id)
        _count(self._judges, rating.judge, 1)
        _count(self._contexts, rating.context, 1)

    def remove_rating(self, rating: Rating) -> None:
        place = self._rating_ids.index(rating.id)
        del self.ratings[place], self._rating_ids[place]
        self.undone.append(rating)
        _count(self._judges, rating.judge, -1)
        _count(self._contexts, rating.context, -1)

    def set_role(self, judge: str, role: str) -> None:
        self.roles = {name: own for name, own in (self.roles | {judge: role}).items() if own != "person"}

    def check_room(self, audiences: Iterable[Audience], answers: int = 0, ratings: int = 0) -> None:
        """Refuses names, and more answers and ratings, past a limit. And a new name that no table could hold."""
        audiences = set(audiences)
        judges = {a.judge for a in audiences if a.judge is not None and a.judge not in self._judges}
        contexts = {a.context for a in audiences if a.context is not None and a.context not in self._contexts}
        for what, names, forbidden in (("judge", judges, "\t\n\r"), ("context", contexts, "")):
            for name in (n for n in names if checks.writable(n) != n or any(mark in n for mark in forbidden)):
                raise ValueError(f"The {what} {checks.brief(name)} has a control character, or half of an emoji.")
        for more, present, limit, what in (
            (answers, self.answer_count, checks.MAX_ANSWERS, "answers"),
            (ratings, len(self.ratings), checks.MAX_RATINGS, "ratings"),
            (len(judges), len(self._judges), checks.MAX_JUDGES, "judges"),
            (len(contexts), len(self._contexts), checks.MAX_CONTEXTS, "contexts"),
        ):
            if more:
                checks.at_most(present + more, limit, what)

    @property
    def pending(self) -> list[Duel]:
        return sorted(self._open.copy().values(), key=lambda duel: self._places[duel.id])

    @property
    def skipped(self) -> list[Duel]:
        return [self.duels[key] for key, answer in list(self.closed.items()) if answer is None]

    @property
    def answers(self) -> list[Answer]:
        return [answer for answer in list(self.closed.values()) if answer is not None]

    def find(self, duel: Any) -> Duel:
        if not isinstance(duel, Duel | str):
            raise TypeError(f"Expected a Duel or its id, not {checks.brief(duel)}.")
        key = duel if isinstance(duel, str) else duel.id
        if key not in self.duels:
            raise ValueError(f"Unknown duel {checks.brief(key)}: this run has no duel with that id.")
        return self.duels[key]

    def find_rating(self, rating: Rating) -> Rating:
        for other in reversed(self.ratings):
            if other.id == rating.id:
                return other
        raise ValueError(f"{rating} is not in force: it was undone already, or belongs to another run.")
