"""Which tab holds which duel, and which answers are whose."""

from __future__ import annotations

import time
from collections import Counter

from duelsampler import checks
from duelsampler.log.duels import Answer, Duel, Log
from duelsampler.web.form import Form
from duelsampler.web.notes import Notes, Seat

_MOST_ACTIVE = 100
_MOST_REMEMBERED = 200
_MOST_UNDOS = 50
_IDLE_SECONDS = 1800  # After this long, a judge who walked away loses the duel to another.
_RETURN_SECONDS = 120  # After a restart, a tab has this long to show that it is still open.
_RELOAD_SECONDS = 3


class Seating:
    """Apart from `still_open` and `others_watching`, one thread at a time may use it."""

    def __init__(self, notes: Notes, form: Form) -> None:
        self._seats, self._unshown, self._form = notes.seats, notes.unshown, form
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

    def leave(self, tab: str) -> None:
        if seat := self._seats.get(tab):
            seat.held_until = time.time() + _RELOAD_SECONDS
            self._watching.pop(tab, None)

    def release_all(self) -> None:
        for seat in self._seats.values():
            seat.held_until = 0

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

    def note_reopening(self, stored: Duel) -> None:
        for seat in self._seats.values():
            seat.closed = {shown: holder for shown, holder in seat.closed.items() if holder != stored.id}

    def closed_by(self, seat: Seat, log: Log, shown: Duel) -> Duel | None:
        """The duel that holds this judge's answer to the one shown, or their skip of it."""
        for mine in self._same_judge(seat):
            if mine.closed.get(shown.id) in log.closed:
                return log.duels[mine.closed[shown.id]]
        return shown if shown.id in (duel.id for duel in self._answered_by_name(seat, log)) else None

    def last_closed(self, seat: Seat, log: Log) -> Duel | None:
        """The duel that was on show when this judge last answered or skipped."""
        for shown, stored in reversed(seat.closed.items()):
            if stored in log.closed and shown in log.duels:
                return log.duels[shown]
        return next(reversed(self._answered_by_name(seat, log)), None)

    def _answered_by_name(self, seat: Seat, log: Log) -> list[Duel]:
        return [] if seat.judge is None else [a.duel for a in self.judged(log) if a.judge == seat.judge]

    def judged(self, log: Log) -> list[Answer]:
        """The answers that judges gave."""
        unshown = set(self._unshown)
        return [answer for answer in log.answers if answer.duel.id not in unshown]
