"""How far a judge has come in their sitting, and which practice duel or check is next. It all follows from the log."""

from __future__ import annotations

import itertools
import random
import time
import uuid
from functools import cached_property
from typing import Any, NamedTuple

from duelsampler.log.asides import Aside
from duelsampler.log.duels import Duel, Log
from duelsampler.web.form import Form
from duelsampler.web.plan import Check, Plan

_ANSWERS_PER_CHECK = 5  # where the sitting has no set length


class _Owed(NamedTuple):
    check: Check
    context: str | None
    after: int  # so many answers


class Sitting:
    """A skip counts for nothing: another practice duel takes its place, and a check comes back."""

    def __init__(self, plan: Plan, form: Form, log: Log, judge: str) -> None:
        self._plan, self._form, self._log, self.judge = plan, form, log, judge
        asides = [aside for aside in list(log.asides.values()) if aside.judge == judge]
        self._practice, self._checks = ([a for a in asides if a.is_check == wanted] for wanted in (False, True))
        self._given = sum(answer.judge == judge and answer.is_given for answer in log.answers)
        self._practised = sum(aside.is_answered for aside in self._practice)

    @property
    def is_practising(self) -> bool:
        return self._practised < self._plan.practice

    @cached_property
    def _owed(self) -> list[_Owed]:
        """Each judge meets each check once, in an order of their own, and one in each stretch of the sitting."""
        checks, owed = self._plan.checks, []
        length = self._plan.per_judge or _ANSWERS_PER_CHECK * len(checks)
        met = [aside.pair for aside in self._checks if aside.outcome not in (None, "skipped")]
        rng = random.Random(ascii((checks, self.judge)))  # No judge knows the checks, so none can foretell them.
        for number, check in enumerate(rng.sample(checks, len(checks))):
            place, context = int((number + rng.random()) * length / len(checks)), rng.choice(self._form.contexts)
            if check.pair in met:
                met.remove(check.pair)
            else:
                skips = sum(aside.pair == check.pair and aside.outcome == "skipped" for aside in self._checks)
                owed.append(_Owed(check, context, place + skips))
        return owed

    @property
    def left(self) -> int | None:
        """Checks count too, or the number would give them away. Whoever has finished stays so under any plan."""
        if self._plan.per_judge is None:
            return None
        return 0 if self.judge in self._log.finished else max(self._plan.per_judge - self._given, 0) + len(self._owed)

    @property
    def has_begun(self) -> bool:
        return bool(self._given or self._practised or any(aside.is_answered for aside in self._checks))

    def _new(self, **fields: Any) -> Aside:
        return Aside(f"a-{uuid.uuid4().hex}", self.judge, time.time(), **fields)

    def practice_duel(self, pending: list[Duel]) -> Aside | None:
        """Everyone practises on the run's first duels, which stay open for real answers. None if it has too few."""
        log = self._log
        if waiting := next(
            (aside for aside in self._practice if not aside.outcome and aside.source in log.duels), None
        ):
            return waiting
        shown = {duel.id for duel in pending} | {answer.duel.id for answer in log.answers if not answer.failed}
        fit = (d for d in list(log.duels.values()) if d.id in shown and d.context in self._form.contexts)
        source = next(itertools.islice(fit, len(self._practice), None), None)
        return self._new(source=source.id) if source else None

    def due_check(self) -> Aside | None:
        pairs = [owed.check.pair for owed in self._owed]
        if waiting := next((aside for aside in self._checks if not aside.outcome and aside.pair in pairs), None):
            return waiting
        first = min(self._owed, key=lambda owed: owed.after, default=None)
        if first is None or self._given < min(first.after, self._plan.per_judge or first.after):
            return None
        return self._new(pair=first.check.pair, measured=first.check.measured, context=first.context)

    def describe(self) -> dict[str, Any]:
        plan = self._plan
        return {
            "judge": self.judge,
            "practice": [self._practised + 1, plan.practice] if self.is_practising else None,
            "given": self._given + sum(aside.is_answered for aside in self._checks),
            "begun": self.has_begun,
            "left": self.left,
            "rewarded": plan.rewards,
        }
