"""Gives each judge a duel, and stores what they say about it. Every call is safe to repeat."""

from __future__ import annotations

import time
from dataclasses import replace
from typing import Any

from duelsampler.errors import NotReady
from duelsampler.log.asides import Outcome
from duelsampler.log.duels import Answer, Audience, Duel, Log
from duelsampler.media import Media
from duelsampler.posterior.sources import Sources
from duelsampler.report.roster import roster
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
from duelsampler.web.showing import Conflict, Showing, digest, duel_of
from duelsampler.web.sittings import Sitting

_MOST_ERRORS = 8
_MOST_UNACCEPTABLE = 50  # Each of these duels teaches where not to go, so there may be more of them.
View = dict[str, Any]


def _gist(answer: Answer | None) -> object:
    return answer and (answer.order, answer.failed, answer.strength)


def _outcome(answer: Answer | None) -> Outcome:
    return "skipped" if answer is None or not answer.is_given else "passed" if answer.winner == 0 else "missed"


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
        self.plan, self.troubles, self.seating = plan, troubles, Seating(notes, form)
        self._foreground, self.finished = foreground, False
        self._queue = DuelQueue(run_store, self.seating, form, foreground)
        self._errors = self._unacceptable = 0  # in a row

    def name(self, tab: str, judge: str | None) -> str | None:
        return judge or (f"guest-{digest(tab)[:6]}" if self.plan.follows_judges else None)

    def _seat(self, tab: str, judge: str | None) -> Seat:
        return self.seating.take(tab, self.name(tab, judge))

    def _sitting(self, judge: str | None, log: Log) -> Sitting | None:
        return Sitting(self.plan, self.form, log, judge) if judge and self.plan.follows_judges else None

    def _is_over(self, judge: str | None) -> bool:
        return (sitting := self._sitting(judge, self.run_store.log())) is not None and sitting.left == 0

    def _reward(self, seat: Seat) -> View | None:
        """Ends the judge's sitting, if they have done all of it."""
        if seat.judge is None or not self._is_over(seat.judge):
            return None
        self.run_store.end_sitting(seat.judge, time.time())
        self.seating.release(seat)
        return self.plan.reward(seat.judge)

    def welcome(self, tab: str, judge: str | None) -> View:
        """The instructions, and whether the judge is past them."""
        with self.run_store.lock:
            log, name = self.run_store.log(), self.name(tab, judge)
            sitting = self._sitting(name, log)
        begun = sitting.has_begun if sitting else bool(self.seating.answered_by(name, log))
        return {"instructions": self.plan.instructions, "begun": begun, "hasLength": self.plan.per_judge is not None}

    def check_name(self, judge: str | None) -> None:
        """For a name that was typed. Anyone might hit on one that has earned the code."""
        with self.run_store.lock:
            if self._is_over(judge):
                raise Conflict("That name is taken. Choose another.")
            self.run_store.log().check_room([Audience(judge)])

    def unfinished(self, tab: str) -> list[str]:
        """The judges whose sitting would be cut short if the test ended now."""
        with self.run_store.lock:
            log = self.run_store.log()
            names = {j.judge for j in roster(log) if j.role == "person"} | self.seating.present(but=tab)
        return sorted(names - log.finished.keys()) if self.plan.per_judge else []

    def current(self, tab: str, judge: str | None, retry: bool = False) -> View:
        with self.run_store.writing():
            seat = self._seat(tab, judge)
            self.run_store.log().check_room([Audience(seat.judge)])
            if reward := self._reward(seat):
                return {"done": reward}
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
        while self.plan.follows_judges:
            with self.run_store.writing():
                view = RunView(self.duels)
                sitting = self._sitting(seat.judge, view.log)
                assert sitting is not None
                if aside := sitting.practice_duel(view.pending) if sitting.is_practising else sitting.due_check():
                    self.run_store.keep_aside(aside)
                    return duel_of(aside, view.log)
                if not sitting.is_practising:
                    break
            self._queue.ask(tab, seat)
        return self._queue.duel_for(tab, seat)

    def _try_to_show(self, tab: str, seat: Seat) -> View | None:
        duel = None
        try:
            duel = self._next(tab, seat)
            showing = self.gallery.prepare(duel, self.run_store.log())
            fewest = len(duel.options) if duel.id in self.run_store.log().asides else 2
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

    def _drop(self, duel: Duel, failed: frozenset[int]) -> None:
        """Closes a duel that can't be shown."""
        with self.run_store.writing():
            if self._foreground.stopped or duel.id in (log := self.run_store.log()).closed:
                return
            if aside := log.asides.get(duel.id):
                self.run_store.keep_aside(replace(aside, outcome="unshown"))
            elif failed:
                self.run_store.note_crash(duel, sorted(failed))
            else:
                self.run_store.close(duel, None)

    def _standing(self, seat: Seat) -> View:
        with self.run_store.lock:
            log = self.run_store.log()
            last, sitting = self.seating.last_closed(seat, log), self._sitting(seat.judge, log)
        counted = (a for a in log.answers if a.is_given and (a.judge == seat.judge or not self.form.personal))
        progress = sitting.describe() if sitting else None
        count = progress["given"] if progress else sum(1 for _ in counted)
        return {"undo": last and digest(last), "answers": count, "sitting": progress}

    def media(self, name: str) -> Media | None:
        if not self.gallery.offered(name):
            self.gallery.describe(Showing.find(self.run_store.log(), name.partition("-")[0]))
        return self.gallery.offered(name)

    def answer(self, tab: str, judge: str | None, token: str, said: dict[str, Any]) -> View:
        """The last answer of a sitting brings the reward with it, in case the test is ending."""
        with self.run_store.writing():
            seat, log = self._seat(tab, judge), self.run_store.log()
            showing = Showing.find(log, token)
            shown, meant = showing.duel, showing.meaning(said, seat.judge)
            if aside := log.asides.get(shown.id):
                self.seating.note_closing(seat, shown, shown)
                self.run_store.keep_aside(replace(aside, outcome=aside.outcome or _outcome(meant)))
            elif stored := self.seating.closed_by(seat, log, shown):
                if _gist(log.closed[stored.id]) != _gist(meant):
                    raise Conflict("You had answered that one already, and the first answer stands. Undo changes it.")
            else:
                log.check_room([Audience(seat.judge)], answers=int(meant is not None))
                duel = self.run_store.repeat(shown) if shown.id in log.closed else shown
                self.seating.note_closing(seat, shown, duel)  # First, so that a repeat after a crash is known for one.
                self.run_store.close(duel, meant)
                self._rule_out(shown, showing.failed)
            return {"undo": digest(shown.id), "reward": self._reward(seat)}

    def _rule_out(self, duel: Duel, crashed: frozenset[int]) -> None:
        """Options that were left out went into the answer as its judge's marks, which others can outweigh."""
        marks = Sources(self.run_store.log()).ruled_out() if crashed else {}
        if any(setting_key(duel.options[index]) not in marks for index in crashed):
            self.run_store.note_crash(self.run_store.repeat(duel), sorted(crashed))

    def undo(self, tab: str, judge: str | None, token: str) -> View:
        with self.run_store.writing():
            seat, log = self._seat(tab, judge), self.run_store.log()
            shown = Showing.find(log, token).duel
            if self._is_over(seat.judge):
                raise Conflict("Your sitting is over, so its answers stand.")
            if aside := log.asides.get(shown.id):
                self.run_store.keep_aside(replace(aside, outcome=None))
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
