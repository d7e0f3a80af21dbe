"""What the verbs, the page, the tables and the plots need from a back end."""

from __future__ import annotations

import contextlib
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from duelsampler.engine import Engine
from duelsampler.files import FilePath
from duelsampler.log.duels import Answer, Audience, Duel, Log, Rating, sourced_id
from duelsampler.log.records import Record, RecordedLog
from duelsampler.space.space import Setting, Space


class Backend(ABC):
    """Keeps the log and makes duels. It checks settings; callers check names, counts and limits.

    A `source` names the row of a table that a duel or a rating came from. It is stored with it.
    """

    asks_in_parallel = False  # Whether several threads may be inside `ask` at once.

    @abstractmethod
    def log(self) -> RecordedLog:
        """The log as it stands in storage. It is quick, and may lack what only a fit needs."""

    @abstractmethod
    def read(self) -> tuple[Engine, Log]: ...

    @abstractmethod
    def space(self) -> Space:
        """The space as it stands. It is quick."""

    @abstractmethod
    def ask(self, size: int, audience: Audience, line: bool) -> Duel: ...

    @abstractmethod
    def attach(self, options: list[Any], audience: Audience, source: str | None = None, line: bool = False) -> Duel: ...

    @abstractmethod
    def rate(self, setting: Any, value: float, audience: Audience, source: str | None = None) -> Rating: ...

    @abstractmethod
    def store(self, key: str, record: Record) -> None:
        """Adds one record to the log."""

    @abstractmethod
    def change_space(self, space: Any) -> None: ...

    @abstractmethod
    def given_start(self) -> tuple[Setting | None, int | None]:
        """The setting that the user began with, if there is one, and its trial."""

    def ask_finished(self, size: int, audience: Audience) -> Duel:
        raise ValueError(
            "finished=True picks among the trials that an Optuna study's or an Ax experiment's workers have completed, "
            "and an Optimizer has no trials. For settings that are made already, pass it candidates=."
        )

    def open(self, duel: Duel) -> Duel:
        """Stores a duel that is ready to be shown."""
        self.store(*self.log().opening(duel))
        return duel

    def close(self, log: Log, duel: Duel, answer: Answer | None) -> None:
        """Stores an answer, or a skip. If another answer gets there first, this one is kept on a copy of the duel."""
        assert isinstance(log, RecordedLog)
        self.store(*log.closing(duel, answer))

    def reopen(self, log: Log, duel: Duel) -> None:
        assert isinstance(log, RecordedLog)
        self.store(*log.reopening(duel))

    def unrate(self, log: Log, rating: Rating) -> None:
        assert isinstance(log, RecordedLog)
        self.store(*log.unrating(rating))

    def set_role(self, judge: str, role: str) -> None:
        self.store(*self.log().casting(judge, role))

    def repeat(self, duel: Duel, source: str | None = None) -> Duel:
        """A copy of one of the log's duels, for another judge to answer."""
        key = f"c-{uuid.uuid4().hex[:16]}" if source is None else sourced_id(source, duel.id)
        return self.open(replace(duel, id=key, asked_for=None, source=source))

    @contextlib.contextmanager
    def batch(self) -> Iterator[None]:
        """Surrounds many writes, so that a back end may put off until the end what each would cost."""
        yield

    def showable(self, duels: list[Duel]) -> list[Duel]:
        """Those with no option that is ruled out."""
        if not duels:
            return []
        space = self.space()
        allowed = iter(space.allows(space.encode([option for duel in duels for option in duel.options])).tolist())
        return [duel for duel in duels if sum(next(allowed) for _ in duel.options) == len(duel.options)]

    def skip_forbidden(self) -> None:
        pending = self.log().pending
        kept = {duel.id for duel in self.showable(pending)}
        for duel in pending:
            if duel.id not in kept:
                self.close(self.log(), duel, None)

    def named(self, space: Space, option: Any, what: str) -> tuple[Setting, int | None]:
        """The setting that a result is asked about, and its trial if it was named by that."""
        return self.clean(space, option, what), None

    def clean(self, space: Space, setting: Any, what: str) -> Setting:
        """A user's setting as plain values, or an error that names what is wrong with it."""
        return space.clean(setting, what)

    def clean_option(self, space: Space, setting: Any, what: str) -> Setting:
        """As `clean`, for a setting that may be shown. It raises what `attach` and `rate` would."""
        return space.clean_option(setting, what)

    def save(self, path: FilePath, overwrite: bool = False) -> None:
        raise ValueError("This run keeps its answers in its own storage, so leave out save_to.")

    def continues(self, path: FilePath) -> bool:
        """Whether saving over this file would lose no answer."""
        return True
