"""Gives each judge a duel, and stores what they say about it. Every call is safe to repeat."""

from __future__ import annotations

from typing import Any

from duelsampler.errors import NotReady
from duelsampler.log.answers import make_answer
from duelsampler.log.duels import Answer, Audience, Duel, Log
from duelsampler.media import Media
from duelsampler.posterior.sources import Sources
from duelsampler.space.space import setting_key
from duelsampler.view import RunView
from duelsampler.web.duel_queue import DuelQueue
from duelsampler.web.foreground import Foreground
from duelsampler.web.form import Form
from duelsampler.web.gallery import Gallery
from duelsampler.web.notes import Notes, Seat
from duelsampler.web.plan import Plan
from duelsampler.web.render_errors import Troubles
from duelsampler.web.run_store import NotSaved, RunStore
from duelsampler.web.seating import Seating
from duelsampler.web.showing import Conflict, digest
from duelsampler.web.sittings import Aside, Sittings

_MOST_ERRORS = 8
_MOST_UNACCEPTABLE = 50  # Each of these duels teaches where not to go, so there may be more of them.
View = dict[str, Any]


def _gist(answer: Answer | None) -> object:
    return answer and (answer.order, answer.failed, answer.strength)


class Panel:
    def __init__(
        self,
        run_store: RunStore,
        form: Form,
        plan: Plan,
        gallery: Gallery,
        notes: Notes,
        troubles: Troubles,
        foreground: Foreground,
    ) -> None:
        self.duels, self.run_store, self.form, self.gallery = run_store.duels, run_store, form, gallery
        self.troubles = troubles
        self.seating, self.sittings = Seating(notes, form), Sittings(plan, form, notes, run_store.log)
        self._notes, self._foreground, self.finished = notes, foreground, False
        self._queue = DuelQueue(run_store, self.seating, form, foreground)
        self._errors = self._unacceptable = 0  # in a row

    def _seat(self, tab: str, judge: str | None) -> Seat:
        return self.seating.take(tab, self.sittings.name(tab, judge))

    def _given(self, judge: str | None, log: Log) -> int:
        return len(self.seating.answered_by(judge, log))

    def welcome(self, tab: str, judge: str | None) -> View:
        """The instructions, and whether the judge is past them."""
        with self.run_store.lock:
            given = self._given(name := self.sittings.name(tab, judge), self.run_store.log())
            sitting = self.sittings.describe(name, given)
        return {"instructions": self.sittings.plan.instructions, "begun": sitting["begun"] if sitting else given > 0}

    def current(self, tab: str, judge: str | None, retry: bool = False) -> View:
        with self.run_store.writing():
            seat, log = self._seat(tab, judge), self.run_store.log()
            log.check_room([Audience(seat.judge)])
            if seat.judge and self.sittings.left(seat.judge, self._given(seat.judge, log)) == 0:
                self.run_store.save()
                self.seating.release(seat)
                return {"done": self.sittings.reward(seat.judge)}
        if retry:
            self._errors = self._unacceptable = 0
        while self._errors < _MOST_ERRORS and self._unacceptable < _MOST_UNACCEPTABLE:
            if self.finished:
                return {"finished": True}
            if self._foreground.stopped:
                raise ConnectionAbortedError
            if view := self._try_to_show(tab, seat):
                return view | self._standing(seat)
        return {"stopped": True} | self._standing(seat)

    def _next(self, tab: str, seat: Seat) -> Duel:
        while seat.judge and self.sittings.plan.follows_judges:
            with self.run_store.writing():
                view = RunView(self.duels)
                if self.sittings.is_practising(seat.judge):
                    aside = self.sittings.practice_duel(seat.judge, view.log, view.pending)
                    self.run_store.unsaved = True
                elif not (aside := self.sittings.due_check(seat.judge, self._given(seat.judge, view.log))):
                    break
            if aside:
                return aside.duel(view.log)
            self._queue.ask(tab, seat)
        return self._queue.duel_for(tab, seat)

    def _try_to_show(self, tab: str, seat: Seat) -> View | None:
        duel = None
        try:
            duel = self._next(tab, seat)
            showing = self.gallery.prepare(duel, self.run_store.log())
            fewest = len(duel.options) if self._aside(duel) else 2
            view = self.gallery.describe(showing) if len(showing.order) >= fewest else None
        except NotSaved:
            raise
        except NotReady as reason:
            return {"waiting": str(reason)}
        except Exception as error:
            self._errors += 1
            if not self._foreground.stopped:
                what = "No duel could be made." if duel is None else f"Skipped {duel.options}: rendering failed."
                self.troubles.report(what, error)
            if duel is not None:
                self._drop(duel, frozenset())
            return None
        if view is None or self._foreground.stopped:
            self._unacceptable += 1
            if self._unacceptable == _MOST_UNACCEPTABLE:
                self.troubles.report(f"{_MOST_UNACCEPTABLE} duels in a row had too few acceptable settings to show.")
            self._drop(duel, showing.failed)
            return None
        self._errors = self._unacceptable = 0
        return view | {"answer": self.form.answer_for(duel)}

    def _aside(self, duel: Duel) -> Aside | None:
        return self.sittings.find(digest(duel.id))

    def _drop(self, duel: Duel, failed: frozenset[int]) -> None:
        """Closes a duel that can't be shown."""
        with self.run_store.writing():
            if self._foreground.stopped or duel.id in self.run_store.log().closed:
                return
            self.run_store.unsaved = True
            if aside := self._aside(duel):
                self.sittings.set_outcome(aside, "unshown")
            elif failed:
                self._notes.unshown.append(duel.id)
                self.run_store.note_crash(duel, sorted(failed))
            else:
                self.duels.skip(duel)

    def _standing(self, seat: Seat) -> View:
        with self.run_store.lock:
            log = self.run_store.log()
            last, answers = self.seating.last_closed(seat, log, self.sittings.is_closed), self.seating.judged(log)
            own = sum(answer.judge == seat.judge for answer in answers)
            sitting = self.sittings.describe(seat.judge, own)
        count = sitting["given"] if sitting else own if self.form.personal else len(answers)
        return {"undo": last and digest(last), "answers": count, "sitting": sitting}

    def media(self, name: str) -> Media | None:
        if not self.gallery.offered(name):
            self.gallery.describe(self.sittings.showing(name.partition("-")[0], self.run_store.log()))
        return self.gallery.offered(name)

    def answer(self, tab: str, judge: str | None, token: str, said: dict[str, Any]) -> View:
        with self.run_store.writing():
            seat, log = self._seat(tab, judge), self.run_store.log()
            showing = self.sittings.showing(token, log)
            shown, meaning = showing.duel, showing.meaning(said)
            try:
                meant = None if meaning is None else make_answer(shown, **meaning)
            except ValueError as error:  # Its message names the duel and its options.
                raise ValueError("That answer contradicts itself.") from error
            if aside := self._aside(shown):
                self.seating.note_closing(seat, shown, shown)
                self.sittings.close(aside, meant)
            elif stored := self.seating.closed_by(seat, log, shown):
                if _gist(log.closed[stored.id]) != _gist(meant):
                    raise Conflict("You had answered that one already, and the first answer stands. Undo changes it.")
            else:
                log.check_room([Audience(seat.judge)], answers=int(meant is not None))
                self._store(seat, log, shown, meaning)
                self._rule_out(shown, showing.failed)
            return {"undo": digest(shown.id)}

    def _rule_out(self, duel: Duel, crashed: frozenset[int]) -> None:
        """Options that were left out went into the answer as its judge's marks, which others can outweigh."""
        marks = Sources(self.run_store.log()).ruled_out() if crashed else {}
        if any(setting_key(duel.options[index]) not in marks for index in crashed):
            copy = self.run_store.repeat(duel)
            self._notes.unshown.append(copy.id)
            self.run_store.note_crash(copy, sorted(crashed))

    def _store(self, seat: Seat, log: Log, shown: Duel, meaning: dict[str, Any] | None) -> None:
        self.run_store.unsaved = True
        duel = self.run_store.repeat(shown) if shown.id in log.closed else shown
        self.seating.note_closing(seat, shown, duel)  # First, so that a repeat after a crash is known for one.
        try:
            self.duels.skip(duel) if meaning is None else self.duels.tell(duel, judge=seat.judge, **meaning)
        except ValueError:
            if duel is not shown or shown.id not in (log := self.run_store.log()).closed:
                raise
            self._store(seat, log, shown, meaning)  # Another program answered at the same moment.

    def undo(self, tab: str, judge: str | None, token: str) -> View:
        with self.run_store.writing():
            seat, log = self._seat(tab, judge), self.run_store.log()
            shown = self.sittings.showing(token, log).duel
            if self.sittings.is_over(seat.judge, self._given(seat.judge, log)):
                raise Conflict("Your sitting is over, so its answers stand.")
            if aside := self._aside(shown):
                self.sittings.set_outcome(aside, None)
            elif stored := self.seating.closed_by(seat, log, shown):
                self.run_store.unsaved = True
                self.duels.undo(stored)
                self.seating.note_reopening(seat, shown, stored)
                self.seating.hold(seat, stored)
            elif shown.id in log.closed and shown.id != seat.duel:
                raise Conflict("Only your own answers can be undone.")
            return self._standing(seat)

    def set_role(self, judge: str, role: Any) -> None:
        with self.run_store.writing():
            self.run_store.unsaved = True
            self.duels.set_role(judge, role)

    def vet_recommendation(self) -> None:
        """Where some settings have failed, the best estimate may lie just past the edge. Rendering it tells."""
        for _ in range(_MOST_ERRORS):
            log, context = self.run_store.log(), self.form.contexts[0]
            if self.gallery.renders.by_trial or self.form.finished or not any(a.failed for a in log.answers):
                return
            advice = self.duels.recommend()
            if advice.best_seen is None or advice.params == advice.best_seen:
                return
            options = (advice.params, advice.best_seen)
            try:
                if self.gallery.prepare(Duel("", options, context=context), log).failed != {0}:
                    return
                with self.run_store.lock:
                    self._drop(self.duels.attach(options, context=context), frozenset({0}))
            except Exception as error:
                self.troubles.report(f"The recommendation, {advice.params}, could not be checked.", error)
                return

    def finish(self) -> None:
        """No more duels are given out. Answers that are on their way are still taken."""
        with self.run_store.lock:
            self.run_store.save(always=True)
            self.finished = True
            self.seating.release_all()
