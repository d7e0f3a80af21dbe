"""Gives each judge a duel, and stores what they say about it. Every call is safe to repeat."""

from __future__ import annotations

import contextlib
import functools
import os
import threading
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from duelsampler.log.answers import make_answer
from duelsampler.log.duels import Audience, Duel, Log
from duelsampler.optimizer import Optimizer
from duelsampler.verbs import Duels
from duelsampler.web.foreground import Foreground
from duelsampler.web.form import Form
from duelsampler.web.gallery import Gallery
from duelsampler.web.notes import Notes, Seat
from duelsampler.web.seating import Seating
from duelsampler.web.showing import Conflict, Showing
from duelsampler.web.triage import Troubles

_MOST_ERRORS = 8
_MOST_UNACCEPTABLE = 50  # Each of these duels teaches where not to go, so there may be more of them.


class NotSaved(Exception):
    """The storage failed. The page keeps the request, and sends it again."""


class Panel:
    def __init__(
        self,
        duels: Duels,
        form: Form,
        gallery: Gallery,
        notes: Notes,
        troubles: Troubles,
        foreground: Foreground,
        save_to: str | os.PathLike[str] | None,
    ) -> None:
        self.duels, self.form, self.gallery, self.troubles = duels, form, gallery, troubles
        self.seating, self.finished = Seating(notes, form), False
        self._notes, self._foreground, self._save_to = notes, foreground, save_to
        self._unsaved = False
        self._errors = self._unacceptable = 0  # in a row
        self._lock = threading.RLock()
        self._asking: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except (Conflict, NotSaved, TypeError, ValueError):
                raise
            except Exception as error:
                raise self._not_saved(error) from error
            self.save()

    def _not_saved(self, error: Exception) -> NotSaved:
        self.troubles.report("Saving failed. The page keeps trying.", error)
        return NotSaved(f"{type(error).__name__}: {error}")

    def save(self, always: bool = False) -> None:
        """Saving also takes in the answers that other programs have added to the file."""
        with self._lock:
            if (always or self._unsaved) and self._save_to is not None:
                try:
                    self.duels.backend.save(self._save_to)
                except Exception as error:
                    raise self._not_saved(error) from error
            self._unsaved = False

    def _hold(self, seat: Seat, duel: Duel) -> None:
        if seat.duel != duel.id:
            seat.duel, seat.context = duel.id, duel.context
            self._notes.first_duel = self._notes.first_duel or duel.id
            self._notes.save()

    def _hold_an_open_duel(self, seat: Seat) -> tuple[Duel | None, Log]:
        with self._writing():
            log = self.duels.backend.log()
            if duel := self.seating.open_duel(seat, self.duels.backend.showable(log.pending)):
                self._hold(seat, duel)
            return duel, log

    def _ask(self, seat: Seat, log: Log) -> None:
        with self._lock:
            seat.context = self.seating.next_context(seat, log)
        judge, line = seat.judge if self.form.personal else None, self.form.answer == "slider"
        ask = functools.partial(self.duels.ask, self.form.n_options, judge=judge, context=seat.context, line=line)
        with contextlib.nullcontext() if self.duels.backend.asks_in_parallel else self._lock:
            ask() if isinstance(self.duels, Optimizer) else self._foreground.call(ask)  # It calls run_trial.
            self._unsaved = True

    def _assign(self, tab: str, seat: Seat) -> tuple[Duel, Log]:
        """It looks again after each wait, during which the judge may have pressed Undo, or another taken the duel."""
        duel, log = self._hold_an_open_duel(seat)
        while duel is None:
            asking = self._asking[tab]
            if asking.acquire(blocking=False):
                try:
                    self._ask(seat, log)
                finally:
                    asking.release()
            else:
                with asking:  # The page was reloaded during a slow ask.
                    pass
            duel, log = self._hold_an_open_duel(seat)
        return duel, log

    def _set_aside(self, duel: Duel, failed: frozenset[int]) -> None:
        """Closes a duel that can't be shown."""
        with self._writing():
            if duel.id not in self.duels.backend.log().closed and not self._foreground.stopped:
                self._unsaved = True
                if failed:
                    self._notes.unshown.append(duel.id)
                    self.duels.tell(duel, failed=sorted(failed))
                else:
                    self.duels.skip(duel)

    def _try_to_show(self, tab: str, seat: Seat) -> dict[str, Any] | None:
        duel = None
        try:
            duel, log = self._assign(tab, seat)
            showing = self.gallery.prepare(duel, log)
        except NotSaved:
            raise
        except Exception as error:
            self._errors += 1
            if not self._foreground.stopped:
                what = "No duel could be made." if duel is None else f"Skipped {duel.options}: rendering failed."
                self.troubles.report(what, error)
            if duel is not None:
                self._set_aside(duel, frozenset())
            return None
        if len(showing.order) < 2 or self._foreground.stopped:
            self._unacceptable += 1
            if self._unacceptable == _MOST_UNACCEPTABLE:
                self.troubles.report(f"{_MOST_UNACCEPTABLE} duels in a row had too few acceptable settings to show.")
            self._set_aside(duel, showing.failed)
            return None
        self._errors = self._unacceptable = 0
        return self.gallery.describe(showing) | {"answer": self.form.answer_for(duel)} | self._standing(seat, log)

    def _standing(self, seat: Seat, log: Log) -> dict[str, Any]:
        with self._lock:
            last, answers = self.seating.last_closed(seat, log), self.seating.judged(log)
        if self.form.personal:
            answers = [answer for answer in answers if answer.judge == seat.judge]
        return {"undo": last and Showing(last).token, "answers": len(answers)}

    def current(self, tab: str, judge: str | None, retry: bool = False) -> dict[str, Any]:
        with self._lock:
            seat = self.seating.take(tab, judge)
        if retry:
            self._errors = self._unacceptable = 0
        while self._errors < _MOST_ERRORS and self._unacceptable < _MOST_UNACCEPTABLE:
            if self.finished:
                return {"finished": True}
            if self._foreground.stopped:
                raise ConnectionAbortedError
            if view := self._try_to_show(tab, seat):
                return view
        return {"stopped": True} | self._standing(seat, self.duels.backend.log())

    def answer(self, tab: str, judge: str | None, token: str, verdict: Any, broken: Any) -> dict[str, Any]:
        with self._writing():
            seat, log = self.seating.take(tab, judge), self.duels.backend.log()
            showing = Showing.find(log, token)
            shown, meaning = showing.duel, showing.meaning(verdict, broken)
            try:
                meant = meaning and make_answer(shown, **meaning)
            except ValueError as error:  # Its message names the duel and its options.
                raise ValueError("That answer contradicts itself.") from error
            if stored := self.seating.closed_by(seat, log, shown):
                first = log.closed[stored.id]
                if (first and (first.order, first.failed)) != (meant and (meant.order, meant.failed)):
                    raise Conflict("You had answered that one already, and the first answer stands. Undo changes it.")
            else:
                log.check_room([Audience(judge)], answers=int(meant is not None))
                self._store(seat, log, shown, meaning)
            return {"undo": Showing(shown).token}

    def _store(self, seat: Seat, log: Log, shown: Duel, meaning: dict[str, Any] | None) -> None:
        self._unsaved = True
        duel = self.duels.backend.repeat(shown) if shown.id in log.closed else shown
        self.seating.note_closing(seat, shown, duel)
        self._notes.save()  # First, so that a repeat after a crash is known for one.
        try:
            self.duels.skip(duel) if meaning is None else self.duels.tell(duel, judge=seat.judge, **meaning)
        except ValueError:
            if duel is not shown or shown.id not in (log := self.duels.backend.log()).closed:
                raise
            self._store(seat, log, shown, meaning)  # Another program answered at the same moment.

    def undo(self, tab: str, judge: str | None, token: str) -> dict[str, Any]:
        with self._writing():
            seat, log = self.seating.take(tab, judge), self.duels.backend.log()
            shown = Showing.find(log, token).duel
            stored = self.seating.closed_by(seat, log, shown)
            if stored is not None:
                self._unsaved = True
                self.duels.undo(stored)
                self.seating.note_reopening(stored)
                self._hold(seat, stored)
            elif shown.id in log.closed:
                raise Conflict("Only your own answers can be undone.")
            return self._standing(seat, self.duels.backend.log())

    def vet_recommendation(self) -> None:
        """Where some settings have failed, the best estimate may lie just past the edge. Rendering it tells."""
        for _ in range(_MOST_ERRORS):
            log, context = self.duels.backend.log(), self.form.contexts[0]
            if self.gallery.renders.by_trial or not any(answer.failed for answer in log.answers):
                return
            advice = self.duels.recommend()
            if advice.best_seen is None or advice.params == advice.best_seen:
                return
            options = (advice.params, advice.best_seen)
            try:
                if self.gallery.prepare(Duel("", options, context=context), log).failed != {0}:
                    return
                with self._lock:
                    self._set_aside(self.duels.attach(options, context=context), frozenset({0}))
            except Exception as error:
                self.troubles.report(f"The recommendation, {advice.params}, could not be checked.", error)
                return

    def finish(self) -> None:
        """No more duels are given out. Answers that are on their way are still taken."""
        with self._lock:
            self.save(always=True)
            self.finished = True
            self.seating.release_all()
            self._notes.save()

    def progress(self, judge: str | None) -> dict[str, Any]:
        engine, log = self.duels.backend.read()
        if not log.evidence:
            return {"closeness": 0.0, "enough": False}
        audience = Audience(judge if self.form.personal else None)
        enough = engine.should_stop(log, 0.9, 0.75, audience)
        return {"closeness": 1.0 if enough else min(engine.closeness(log, audience), 0.95), "enough": enough}
