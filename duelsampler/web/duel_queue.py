"""Finds each judge a duel.

A few judges each get one that was chosen from all the answers so far. A crowd answers faster than the model can be
fitted, so there one ask runs at a time, and whoever it would keep waiting gets a copy of a recent duel. One who has
met all of those gets their options, paired anew.
"""

from __future__ import annotations

import functools
import itertools
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import Future, wait
from dataclasses import replace

from duelsampler.log.duels import Duel
from duelsampler.optimizer import Optimizer
from duelsampler.space.space import setting_key
from duelsampler.view import RunView
from duelsampler.web.foreground import Foreground
from duelsampler.web.form import Form
from duelsampler.web.notes import Seat
from duelsampler.web.run_store import RunStore
from duelsampler.web.seating import Seating
from duelsampler.web.threads import in_background

_PATIENCE_SECONDS = 0.2  # How long a judge in a crowd waits for a new duel.
_LOOKING_SECONDS = 0.5
_RECENT = 60  # duels, copies included


@functools.lru_cache(maxsize=4096)
def _matchup(duel: Duel) -> object:
    return duel.context, frozenset(map(setting_key, duel.options))


def _crossed(duels: list[Duel]) -> Iterator[Duel]:
    """Each of these duels, with its first option giving way to one of another's."""
    for one, other in itertools.permutations(duels, 2):
        if one.context != other.context or one.line:
            continue
        for index in (index for index, option in enumerate(other.options) if option not in one.options):
            yield replace(
                one,
                options=(*one.options[1:], other.options[index]),
                trials=one.trials and other.trials and (*one.trials[1:], other.trials[index]),
                outcomes=one.outcomes and other.outcomes and (*one.outcomes[1:], other.outcomes[index]),
            )


class DuelQueue:
    def __init__(self, run_store: RunStore, seating: Seating, form: Form, foreground: Foreground) -> None:
        self._run_store, self._seating, self._form, self._foreground = run_store, seating, form, foreground
        self._asking: dict[str | None, Future[None]] = {}  # for each tab, or None for the crowd
        self._fresh: set[str] = set()  # Asked for, and not yet given to anyone.

    def duel_for(self, tab: str, seat: Seat) -> Duel:
        """It keeps looking: the judge may press Undo, another may take the new duel, or a crowd may arrive."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not (duel := self._take(seat, may_copy=self._shares and time.monotonic() >= deadline)):
            left = deadline - time.monotonic()
            self.ask(tab, seat, patience=left if left > 0 else _LOOKING_SECONDS)
        return duel

    @property
    def _shares(self) -> bool:
        return self._seating.is_crowded and not self._form.personal

    def ask(self, tab: str, seat: Seat, patience: float | None = None) -> None:
        """Adds an open duel, or joins the ask that is under way, as after a reload."""
        with self._run_store.lock:
            key = None if self._shares else tab
            if key not in self._asking:
                seat.context = self._seating.next_context(seat, self._run_store.log())
                self._asking[key] = in_background(functools.partial(self._ask, seat.judge, seat.context))
            asking = self._asking[key]
        if wait([asking], patience).done:
            with self._run_store.lock:
                if self._asking.get(key) is asking:  # One failure is one judge's to report, not the whole crowd's.
                    self._asking.pop(key).result()

    def _ask(self, judge: str | None, context: str | None) -> None:
        duels, form = self._run_store.duels, self._form
        ask = functools.partial(
            duels.ask,
            form.n_options,
            judge=judge if form.personal else None,
            context=context,
            line=form.answer == "slider",
            finished=form.finished,
        )
        with self._run_store.asking:
            duel = ask() if isinstance(duels, Optimizer) else self._foreground.call(ask)  # It calls run_trial.
            self._fresh.add(duel.id)

    def _take(self, seat: Seat, may_copy: bool) -> Duel | None:
        with self._run_store.writing():
            view = RunView(self._run_store.duels)
            duel = self._seating.open_duel(seat, view.log.pending)
            if duel is not None and duel.id in self._fresh:
                self._fresh.remove(duel.id)
            elif duel is not None:  # It may have been ruled out since, and finding that out reads every trial.
                duel = self._seating.open_duel(seat, view.pending)
            if duel is None and may_copy and (recent := self._worth_repeating(seat, view)):
                duel = self._run_store.repeat(recent)
            if duel is not None and self._seating.hold(seat, duel):
                self._run_store.unsaved = True  # A duel must be in the file before anyone can answer it.
            return duel

    def _worth_repeating(self, seat: Seat, view: RunView) -> Duel | None:
        """A recent duel that is new to this judge: in their next context if there is one, and seldom copied."""
        log = view.log
        recent = list(log.duels.values())[-_RECENT:]
        copies = Counter(map(_matchup, recent))
        met = {_matchup(duel) for duel in self._seating.met(seat, log)[-_RECENT:]}
        spoilt = {_matchup(d) for d in recent if d.id in log.closed and (not (a := log.closed[d.id]) or a.failed)}
        sound = [d for d in reversed(recent) if _matchup(d) not in spoilt and self._form.suits(d, seat.judge)]
        if not (unmet := [duel for duel in sound if _matchup(duel) not in met]):
            return next((duel for duel in _crossed(sound) if _matchup(duel) not in met), None)
        context = self._seating.next_context(seat, log)
        return min(unmet, key=lambda duel: (duel.context != context, copies[_matchup(duel)]))
