"""Keeps the run safe: one change at a time, and each is saved before the page hears of it.

Nothing else here touches the run's back end. The page reads through a `RunView`.
"""

from __future__ import annotations

import contextlib
import logging
import os
import tempfile
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path

from duelsampler.files import FilePath
from duelsampler.log.answers import make_answer
from duelsampler.log.asides import Aside
from duelsampler.log.duels import Answer, Duel
from duelsampler.log.records import RecordedLog
from duelsampler.optimizer import Optimizer
from duelsampler.verbs import Duels
from duelsampler.view import RunView
from duelsampler.web.render_errors import Troubles
from duelsampler.web.showing import Conflict

_logger = logging.getLogger("duelsampler.web")


class NotSaved(Exception):
    """The storage failed. The page keeps the request, and sends it again."""


class RunStore:
    def __init__(self, duels: Duels, save_to: FilePath | None, troubles: Troubles) -> None:
        self.duels, self.save_to, self._troubles = duels, save_to, troubles
        self.lock, self.unsaved = threading.RLock(), False
        # Held during an ask. On Ax, a `run_trial` uses the client, which takes one writer at a time.
        self.asking: AbstractContextManager[object] = contextlib.nullcontext()
        if not duels.backend.asks_in_parallel:
            self.asking = self.lock if getattr(duels.backend, "runs_trials", True) else threading.Lock()
        if save_to is None:
            return
        if os.path.isfile(save_to) and os.path.getsize(save_to) and not duels.backend.continues(save_to):
            how = f" with Optimizer.load({os.fspath(save_to)!r})" * isinstance(duels, Optimizer)
            raise ValueError(
                f"{save_to} holds answers that this run lacks. Load it{how} to go on, or save to another file."
            )
        duels.backend.save(save_to)

    def log(self) -> RecordedLog:
        log = RunView(self.duels).log
        assert isinstance(log, RecordedLog)
        return log

    @contextlib.contextmanager
    def writing(self) -> Iterator[None]:
        with self.lock:
            try:
                yield
            except (Conflict, NotSaved, TypeError, ValueError):
                raise
            except Exception as error:
                raise self._not_saved(error) from error
        if self.unsaved and self.save_to is not None:
            self.save()  # Other changes may get in first, and then one save serves them all.

    def _not_saved(self, error: Exception) -> NotSaved:
        self._troubles.report("Saving failed. The page keeps trying.", error)
        return NotSaved(f"{type(error).__name__}: {error}")

    def repeat(self, duel: Duel) -> Duel:
        """A copy for another judge to answer."""
        self.unsaved = True
        return self.duels.backend.repeat(duel)

    def close(self, duel: Duel, answer: Answer | None) -> None:
        self.unsaved = True
        self.duels.backend.close(self.log(), duel, answer and replace(answer, duel=duel))

    def keep_aside(self, aside: Aside) -> None:
        if (log := self.log()).asides.get(aside.id) != aside:
            self.unsaved = True
            self.duels.backend.store(*log.setting_aside(aside))

    def end_sitting(self, judge: str, when: float | None) -> None:
        if judge not in (log := self.log()).finished:
            self.unsaved = True
            self.duels.backend.store(*log.finishing(judge, when))

    def note_crash(self, duel: Duel, failed: list[int]) -> None:
        """It is nobody's answer, even where the duel was asked for a judge."""
        self.log().check_room([], answers=1)
        self.close(duel, replace(make_answer(duel, failed=failed), judge=None))

    def save(self, always: bool = False) -> None:
        """Saving also takes in the answers that other programs have added to the file."""
        with self.lock:
            if (always or self.unsaved) and self.save_to is not None:
                try:
                    self.duels.backend.save(self.save_to)
                except Exception as error:
                    raise self._not_saved(error) from error
            self.unsaved = False

    def save_at_the_end(self) -> None:
        """The program may be about to end, with answers that are only in memory."""
        try:
            self.save(always=True)
        except NotSaved:
            path = Path(tempfile.mkdtemp(prefix="duelsampler-"), "rescued.json")
            self.duels.backend.save(path)
            self.save_to = path
            _logger.error(
                "The run could not be saved to its file, so it was saved to %s. Move it somewhere safe.", path
            )
