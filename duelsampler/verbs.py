"""The verbs that are the same on every back end. A back end only keeps the log and makes duels."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, SupportsIndex

from duelsampler import checks
from duelsampler.engine import Engine
from duelsampler.log.duels import Answer, Duel, Log, check_option_count, make_answer
from duelsampler.results.recommendation import Recommendation
from duelsampler.space.space import Setting, Space


class Duels(ABC):
    _asks_in_parallel = False  # Whether several threads may be inside `ask` at once.

    @abstractmethod
    def _log(self) -> Log:
        """The log as it stands in storage."""

    @abstractmethod
    def _read(self) -> tuple[Engine, Log]: ...

    @abstractmethod
    def _ask(self, count: int) -> Duel: ...

    @abstractmethod
    def _attach(self, options: list[Any]) -> Duel: ...

    @abstractmethod
    def _close(self, log: Log, duel: Duel, answer: Answer | None) -> None:
        """Stores an answer, or a skip."""

    @abstractmethod
    def _reopen(self, log: Log, duel: Duel) -> None: ...

    def _clean(self, space: Space, setting: Any, what: str) -> Setting:
        return space.clean(setting, what)

    def _starting_point(self) -> tuple[Setting | None, int | None]:
        """The setting that the result should be compared with, and its trial."""
        for duel in list(self._log().duels.values()):
            if duel.trials is None:
                return duel.options[0], None
            return duel.options[duel.trials.index(min(duel.trials))], min(duel.trials)
        return None, None

    def _save_to(self, path: str | os.PathLike[str]) -> None:
        raise ValueError(f"A {type(self).__name__} keeps its answers in its own storage, so leave out save_to.")

    def _continues(self, path: str | os.PathLike[str]) -> bool:
        """Whether saving over this file would lose no answer."""
        return True

    def ask(self, n_options: int = 2) -> Duel:
        """The next duel to show. Asking again before telling gives a different one."""
        return self._ask(check_option_count(n_options)).copy()

    def attach(self, options: Sequence[Mapping[str, Any] | int]) -> Duel:
        """A duel between settings of your own choice. On Optuna and Ax, trial numbers work too."""
        listed = checks.sequence(options, "options")
        check_option_count(len(listed))
        return self._attach(listed).copy()

    def tell(
        self,
        duel: Duel | str,
        *,
        winner: SupportsIndex | None = None,
        worst: SupportsIndex | None = None,
        ranking: Sequence[SupportsIndex] | None = None,
        tie: bool = False,
        failed: Sequence[SupportsIndex] | None = None,
        judge: str | None = None,
        shown: Sequence[SupportsIndex] | None = None,
    ) -> None:
        """Records one answer, as indexes into `duel.options`.

        Give one of `winner`, `worst`, `ranking` (best first) and `tie`. `failed` marks unacceptable
        settings, alone or beside one of those. `shown` is the order in which the judge met the
        options, if you changed it.
        """
        log = self._log()
        duel = log.find(duel)
        answer = make_answer(
            duel, winner=winner, worst=worst, ranking=ranking, tie=tie, failed=failed, judge=judge, shown=shown
        )
        if duel.id not in log.closed:
            answers = log.answers
            checks.at_most(len(answers) + 1, checks.MAX_ANSWERS, "answers")
            if answer.judge is not None:
                judges = {earlier.judge for earlier in answers} | {answer.judge}
                checks.at_most(len(judges - {None}), checks.MAX_JUDGES, "judges")
            self._close(log, duel, answer)
            log = self._log()  # Another worker may have answered at the same moment.
        standing = log.closed.get(duel.id, answer)
        if standing is None:
            raise ValueError(f"Duel {duel.id} was skipped. Undo that before you answer it.")
        if standing != answer:
            raise ValueError(f"Duel {duel.id} already has a different answer. Undo that first to change it.")

    def skip(self, duel: Duel | str) -> None:
        """Closes a duel without an answer."""
        log = self._log()
        duel = log.find(duel)
        if duel.id not in log.closed:
            self._close(log, duel, None)
        elif log.closed[duel.id] is not None:
            raise ValueError(f"Duel {duel.id} already has an answer. Undo that before you skip it.")

    def undo(self, duel: Duel | str) -> None:
        """Takes back an answer or a skip. The duel is pending again."""
        log = self._log()
        duel = log.find(duel)
        if duel.id not in log.closed:
            raise ValueError(f"Duel {duel.id} is pending, so there is nothing to undo.")
        self._reopen(log, duel)

    @property
    def pending(self) -> list[Duel]:
        """The open duels, oldest first."""
        return [duel.copy() for duel in self._log().pending]

    @property
    def history(self) -> list[Answer]:
        """The answers in force, oldest first."""
        return [replace(answer, duel=answer.duel.copy()) for answer in self._log().answers]

    def recommend(self, level: float = 0.9) -> Recommendation:
        """The best estimate of the optimum, with intervals that hold it with probability `level`."""
        level = checks.share(level, "level")
        engine, log = self._read()
        if not engine.space.names:  # An Optuna study learns its space from its trials.
            return Recommendation(params={}, warnings=["There are no answers yet, nor parameters to tune."])
        return engine.recommend(log, level)

    def win_probability(self, a: Mapping[str, Any], b: Mapping[str, Any]) -> float:
        """The chance that the judge prefers setting `a` to `b`, given that one is preferred."""
        engine, log = self._read()
        settings = [self._clean(engine.space, a, "Setting a"), self._clean(engine.space, b, "Setting b")]
        return engine.win_probability(log, settings[0], settings[1])

    def should_stop(self, confidence: float = 0.9, tolerance: float = 0.75) -> bool:
        """Whether the recommendation is, with this confidence, hard to tell from the optimum.

        That is, the judge would prefer the optimum in less than `tolerance` of duels between them.
        """
        confidence = checks.share(confidence, "confidence")
        tolerance = checks.share(tolerance, "tolerance", above=0.5)
        engine, log = self._read()
        return engine.should_stop(log, confidence, tolerance)
