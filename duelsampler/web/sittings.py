"""How far each judge has come. Practice duels and checks are kept here and not in the run, so they teach nothing."""

from __future__ import annotations

import itertools
import random
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from duelsampler.log.duels import Answer, Duel, Log
from duelsampler.web.form import Form
from duelsampler.web.notes import NoteFile, Notes
from duelsampler.web.plan import Plan
from duelsampler.web.showing import Showing, digest

_ANSWERS_PER_CHECK = 5  # where the sitting has no set length


@dataclass
class Aside:
    """A practice duel or a check, as put to one judge."""

    id: str
    source: str | None = None  # Practice borrows one of the run's duels.
    pair: list[Any] | None = None  # A check's options, the better first.
    measured: list[dict[str, float]] | None = None  # for each of those
    context: str | None = None
    outcome: Literal["passed", "missed", "skipped", "unshown"] | None = None  # None while it is open

    def duel(self, log: Log) -> Duel:
        if self.pair is None:
            return replace(log.find(self.source), id=self.id)
        options, trials = (({}, {}), tuple(self.pair)) if isinstance(self.pair[0], int) else (tuple(self.pair), None)
        return Duel(self.id, options, trials, context=self.context, outcomes=tuple(self.measured or ()) or None)


@dataclass
class Sitting:
    practice: list[Aside] = field(default_factory=list)
    checks: list[Aside] = field(default_factory=list)
    rewarded: bool = False

    @property
    def practised(self) -> int:
        return sum(aside.outcome not in (None, "unshown") for aside in self.practice)

    @property
    def checked(self) -> Counter[str]:
        return Counter(aside.outcome for aside in self.checks if aside.outcome)


class Sittings:
    """One thread at a time may change it. `given` is how many answers of the judge's the run holds."""

    def __init__(self, plan: Plan, form: Form, notes: Notes, log: Callable[[], Log]) -> None:
        self.plan, self._form, self._secret, self._log = plan, form, notes.id, log
        self._file = NoteFile(notes.id, "Practice and checks will be forgotten on a restart")
        record = self._file.read() or (spare.read() if (spare := self._spare_file()) else {})
        self.of: dict[str, Sitting] = {
            judge: Sitting(
                [Aside(**a) for a in kept["practice"]], [Aside(**a) for a in kept["checks"]], kept["rewarded"]
            )
            for judge, kept in record.items()
        }
        self._asides = {digest(a.id): a for sitting in self.of.values() for a in sitting.practice + sitting.checks}

    def name(self, tab: str, judge: str | None) -> str | None:
        return judge or (f"guest-{digest(tab)[:6]}" if self.plan.follows_judges else None)

    def find(self, token: Any) -> Aside | None:
        return self._asides.get(str(token))

    def is_closed(self, duel: str) -> bool:
        return bool((aside := self.find(digest(duel))) and aside.outcome)

    def _peek(self, judge: str | None) -> Sitting:
        return self.of.get(judge or "") or Sitting()

    def is_practising(self, judge: str | None) -> bool:
        return self._peek(judge).practised < self.plan.practice

    def practice_duel(self, judge: str, log: Log, pending: list[Duel]) -> Aside | None:
        """Everyone practises on the run's first duels, which stay open for real answers. None if it has too few."""
        asides = self.of.setdefault(judge, Sitting()).practice
        if waiting := next((aside for aside in asides if not aside.outcome and aside.source in log.duels), None):
            return waiting
        shown = {duel.id for duel in pending} | {answer.duel.id for answer in log.answers if not answer.failed}
        fit = (d for d in list(log.duels.values()) if d.id in shown and d.context in self._form.contexts)
        source = next(itertools.islice(fit, len(asides), None), None)
        name = f"{self._secret} practice {len(asides)} {judge}"
        return self._add(asides, Aside(name, source.id)) if source else None

    def due_check(self, judge: str, given: int) -> Aside | None:
        """Each judge meets each check once, in an order of their own, and one in each stretch of the sitting."""
        checks, asides = self.plan.checks, self._peek(judge).checks
        number = next((n for n, aside in enumerate(asides) if not aside.outcome), len(asides))
        if number >= len(checks):
            return None
        rng = random.Random(f"{self._secret} {judge}".encode(errors="replace"))
        draws = [(check, rng.random(), rng.choice(self._form.contexts)) for check in rng.sample(checks, len(checks))]
        check, place, context = draws[number]
        if given < int((number + place) * (self.plan.per_judge or _ANSWERS_PER_CHECK * len(checks)) / len(checks)):
            return None
        if number < len(asides):
            return asides[number]
        aside = Aside(f"{self._secret} check {number} {judge}", None, check.pair, check.measured, context)
        return self._add(self.of.setdefault(judge, Sitting()).checks, aside)

    def _add(self, asides: list[Aside], aside: Aside) -> Aside:
        asides.append(aside)
        self._asides[digest(aside.id)] = aside
        self._save()
        return aside

    def close(self, aside: Aside, answer: Answer | None) -> None:
        if aside.outcome is None:
            self.set_outcome(aside, "skipped" if answer is None else "passed" if answer.winner == 0 else "missed")

    def set_outcome(self, aside: Aside, outcome: Literal["passed", "missed", "skipped", "unshown"] | None) -> None:
        aside.outcome = outcome
        self._save()

    def _spare_file(self) -> NoteFile | None:
        """Named by the run's first answer, to be found after the run has moved to another file or port."""
        first = next((answer for answer in self._log().answers if answer.time), None)
        return NoteFile(digest(f"{first.duel.id} {first.time}", 32), "") if first else None

    def _save(self) -> None:
        for file in filter(None, (self._file, self._spare_file())):
            file.write(self.of)

    def showing(self, token: Any, log: Log) -> Showing:
        aside = self.find(token)
        return Showing.find(log, token) if aside is None else Showing(aside.duel(log))

    def left(self, judge: str | None, given: int) -> int | None:
        """Checks count too, or the number would give them away."""
        if self.plan.per_judge is None:
            return None
        return max(self.plan.per_judge - given, 0) + max(len(self.plan.checks) - self._peek(judge).checked.total(), 0)

    def reward(self, judge: str) -> dict[str, str | None]:
        self.of.setdefault(judge, Sitting()).rewarded = True
        self._save()
        return self.plan.reward(judge)

    def is_over(self, judge: str | None, given: int) -> bool:
        return self._peek(judge).rewarded and self.left(judge, given) == 0

    def describe(self, judge: str | None, given: int) -> dict[str, Any] | None:
        if not self.plan.follows_judges:
            return None
        sitting, plan = self._peek(judge), self.plan
        return {
            "judge": judge,
            "practice": [sitting.practised + 1, plan.practice] if self.is_practising(judge) else None,
            "given": given + sitting.checked.total(),
            "begun": bool(given or sitting.practised or sitting.checked),
            "left": self.left(judge, given),
        }
