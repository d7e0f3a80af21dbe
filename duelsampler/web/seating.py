"""Which tab holds which duel, and which answers are whose."""

from __future__ import annotations

import time
from collections import Counter

from duelsampler import checks
from duelsampler.log.duels import Answer, Duel, Log
from duelsampler.log.records import RecordedLog
from duelsampler.web.form import Form
from duelsampler.web.notes import Notes, Seat

_MOST_ACTIVE = 100
_MOST_REMEMBERED = 200
_MOST_UNDOS = 50
_IDLE_SECONDS = 1800  # After this long, a judge who walked away loses the duel to another.
_RETURN_SECONDS = 120  # After a restart, a tab has this long to show that it is still open.
_RELOAD_SECONDS = 3
_CROWD = 6  # tabs, each used within the time below
_CROWD_SECONDS = 300


def _holder(seat: Seat, shown: str, log: RecordedLog) -> Duel:
    """If another program answered the same duel, the log has moved one of the answers to a copy."""

    def unlikeness(answer: Answer) -> tuple[bool, float]:
        stamp = answer.time.timestamp() if answer.time else 0
        return answer.judge != seat.judge, abs(stamp - seat.closed_at.get(shown, 0))

    stored = seat.closed[shown]
    answers = [answer for key in log.copies(stored) if (answer := log.closed.get(key))]
    return min(answers, key=unlikeness).duel if log.closed[stored] and answers else log.duels[stored]


class Seating:
    """Apart from `still_open`, `others_watching` and `is_crowded`, one thread at a time may use it."""

    def __init__(self, notes: Notes, form: Form) -> None:
        self._notes, self._seats, self._form = notes, notes.seats, form
        self._watching: dict[str, float] = {}
        for seat in notes.seats.values():
            seat.held_until = min(seat.held_until, time.time() + _RETURN_SECONDS)

    def take(self, tab: str, judge: str | None) -> Seat:
        now = time.time()
        active = {name for name, seat in self._seats.items() if seat.held_until > now}
        checks.at_most(len(active | {tab}), _MOST_ACTIVE, "judges at once")
        if tab not in self._seats and len(self._seats) >= _MOST_REMEMBERED:
            oldest = min(self._seats.keys() - active, key=lambda name: self._seats[name].acted)
            del self._seats[oldest]
            self._watching.pop(oldest, None)
        seat = self._seats.setdefault(tab, Seat())
        seat.judge, seat.acted, seat.held_until = judge, now, now + _IDLE_SECONDS
        return seat

    def still_open(self, tab: str) -> None:
        if seat := self._seats.get(tab):
            seat.held_until, self._watching[tab] = seat.acted + _IDLE_SECONDS, time.time()

    def others_watching(self, tab: str) -> bool:
        return any(name != tab and time.time() - when < 5 for name, when in list(self._watching.items()))

    def present(self, but: str) -> set[str]:
        """The named judges who have the page open in another tab than this."""
        seats = (seat for tab, seat in self._seats.items() if tab != but and seat.held_until > time.time())
        return {seat.judge for seat in seats if seat.judge is not None}

    def leave(self, tab: str) -> None:
        if seat := self._seats.get(tab):
            seat.held_until = time.time() + _RELOAD_SECONDS
            self._watching.pop(tab, None)

    @property
    def is_crowded(self) -> bool:
        now, seats = time.time(), list(self._seats.values())
        return sum(seat.held_until > now and now - seat.acted < _CROWD_SECONDS for seat in seats) >= _CROWD

    def hold(self, seat: Seat, duel: Duel) -> bool:
        """Returns whether the duel is new to the seat."""
        if is_new := seat.duel != duel.id:
            seat.duel, seat.context = duel.id, duel.context
            self._notes.first_duel = self._notes.first_duel or duel.id
            if not self.is_crowded:  # In a crowd, the next answer is a moment away, and saves this too.
                self._notes.save()
        return is_new

    def release(self, seat: Seat) -> None:
        seat.acted = seat.held_until = 0

    def release_all(self) -> None:
        for seat in self._seats.values():
            seat.held_until = 0
        self._notes.save()

    def _same_judge(self, seat: Seat) -> list[Seat]:
        """This seat, then any others under its name."""
        named = (other for other in self._seats.values() if seat.judge is not None and other.judge == seat.judge)
        return [seat, *(other for other in named if other is not seat)]

    def open_duel(self, seat: Seat, pending: list[Duel]) -> Duel | None:
        """The seat's own, else one that its judge has elsewhere, else one that nobody holds."""
        own, now = self._same_judge(seat), time.time()
        others = (other for other in self._seats.values() if all(other is not mine for mine in own))
        held = {other.duel for other in others if other.held_until > now}
        free = {d.id: d for d in pending if d.id not in held and self._form.suits(d, seat.judge)}
        return next((free[mine.duel] for mine in own if mine.duel in free), next(iter(free.values()), None))

    def next_context(self, seat: Seat, log: Log) -> str | None:
        """Each judge goes round the contexts, from the one that has had the fewest duels."""
        contexts = self._form.contexts
        if seat.context in contexts:
            return contexts[(contexts.index(seat.context) + 1) % len(contexts)]
        return min(contexts, key=Counter(duel.context for duel in log.duels.values()).__getitem__)

    def note_closing(self, seat: Seat, shown: Duel, stored: Duel) -> None:
        seat.closed.pop(shown.id, None)
        seat.closed = dict([*seat.closed.items(), (shown.id, stored.id)][-_MOST_UNDOS:])
        seat.closed_at = {key: seat.closed_at.get(key, 0) for key in seat.closed} | {shown.id: time.time()}
        self._notes.save()

    def note_reopening(self, seat: Seat, shown: Duel, stored: Duel) -> None:
        for mine in self._same_judge(seat):
            mine.closed.pop(shown.id, None)
        for other in self._seats.values():
            other.closed = {key: holder for key, holder in other.closed.items() if holder != stored.id}

    def closed_by(self, seat: Seat, log: RecordedLog, shown: Duel) -> Duel | None:
        """The duel that holds this judge's answer to the one shown, or their skip of it."""
        for mine in self._same_judge(seat):
            if mine.closed.get(shown.id) in log.closed:
                return _holder(mine, shown.id, log)
        return shown if shown.id in (duel.id for duel in self.answered_by(seat.judge, log)) else None

    def last_closed(self, seat: Seat, log: Log) -> str | None:
        """The id of the duel that was on show when this judge last answered or skipped."""
        for shown, stored in reversed(seat.closed.items()):
            if (stored in log.closed and shown in log.duels) or (stored in log.asides and log.asides[stored].outcome):
                return shown
        return next((duel.id for duel in reversed(self.answered_by(seat.judge, log))), None)

    def met(self, seat: Seat, log: Log) -> list[Duel]:
        """The duels that this judge has answered, or has lately skipped."""
        return self.answered_by(seat.judge, log) + [log.duels[key] for key in seat.closed if key in log.duels]

    def answered_by(self, judge: str | None, log: Log) -> list[Duel]:
        return [] if judge is None else [answer.duel for answer in log.answers if answer.judge == judge]
