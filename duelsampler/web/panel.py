"""Who is judging which duel. The page sees only tokens and positions, never ids or settings."""

from __future__ import annotations

import contextlib
import hashlib
import logging
import os
import random
import threading
import time
from dataclasses import dataclass, field
from typing import Any

from duelsampler import checks
from duelsampler.log.duels import Duel, Log
from duelsampler.results import display
from duelsampler.verbs import Duels
from duelsampler.web.media import Media, Renders

_logger = logging.getLogger("duelsampler.web")
_MOST_FAILURES = 8
_MOST_SEATS = 100
_IDLE_SECONDS = 1800  # After this long, a judge who walked away loses the duel to another.


class Conflict(Exception):
    """The page is behind the log. The message is for the judge."""


def _token(duel: Duel) -> str:
    return hashlib.sha256(duel.id.encode()).hexdigest()[:24]


def _shown(duel: Duel) -> list[int]:
    """The option at each position. It follows from the duel, so every tab and every restart agree."""
    return random.Random(duel.id).sample(range(len(duel.options)), len(duel.options))


@dataclass
class _Seat:
    duel: str | None = None
    closed: list[str] = field(default_factory=list)
    seen: float = field(default_factory=time.monotonic)
    busy: threading.Lock = field(default_factory=threading.Lock)


class Panel:
    def __init__(self, duels: Duels, renders: Renders, n_options: int, save_to: str | os.PathLike[str] | None) -> None:
        self.duels, self._renders, self._n_options, self._save_to = duels, renders, n_options, save_to
        self.media: dict[str, Media] = {}
        self._seats: dict[str, _Seat] = {}
        self._failures = 0
        self._writing = threading.RLock()
        self._asking: Any = contextlib.nullcontext() if duels.backend.asks_in_parallel else self._writing

    def _save(self) -> None:
        if self._save_to is not None:
            self.duels.backend.save(self._save_to)

    def _seat(self, browser: str, judge: str | None) -> _Seat:
        """A named judge has one seat in any browser. Each browser without a name has its own."""
        key = f"browser {browser}" if judge is None else f"judge {judge}"
        with self._writing:
            now = time.monotonic()
            self._seats = {k: s for k, s in self._seats.items() if k == key or now - s.seen < _IDLE_SECONDS}
            checks.at_most(len(self._seats.keys() | {key}), _MOST_SEATS, "judges at once")
            seat = self._seats.setdefault(key, _Seat())
            seat.seen = now
        return seat

    def _assign(self, seat: _Seat) -> Duel:
        """The seat's open duel, else one that nobody holds, else a new one."""
        with self._writing:
            held = {other.duel for other in self._seats.values() if other is not seat}
            free = [duel for duel in self.duels.pending if duel.id not in held]
            if free:
                duel = next((duel for duel in free if duel.id == seat.duel), free[0])
                seat.duel = duel.id
                return duel
        with self._asking:
            duel = self.duels.ask(self._n_options)
            with self._writing:
                self._save()
                if all(other.duel != duel.id for other in self._seats.values()):
                    seat.duel = duel.id
                    return duel
        return self._assign(seat)  # Another judge took it in the meantime.

    def _offer(self, name: str, media: Media) -> dict[str, Any]:
        self.media[name] = media
        return {"kind": media.kind, "text": media.text, "url": media.file and f"media/{name}"}

    def _present(self, seat: _Seat) -> dict[str, Any]:
        duel = self._assign(seat)
        try:
            media = [self._renders.get(duel.options[i], duel.trials[i] if duel.trials else None) for i in _shown(duel)]
        except Exception:
            _logger.error("Skipping duel %s, between %s, which could not be rendered.", duel.id, duel.options)
            with self._writing:
                self.duels.skip(duel)
                self._save()
            raise
        token = _token(duel)
        return {"duel": token, "options": [self._offer(f"{token}-{i}", item) for i, item in enumerate(media)]}

    def current(self, browser: str, judge: str | None, retry: bool = False) -> dict[str, Any]:
        seat = self._seat(browser, judge)
        with seat.busy:
            self._failures *= not retry
            while self._failures < _MOST_FAILURES:
                try:
                    view = self._present(seat)
                except Exception:
                    self._failures += 1
                    _logger.exception("Could not make a duel (%d of %d in a row).", self._failures, _MOST_FAILURES)
                else:
                    self._failures = 0
                    log = self.duels.backend.log()
                    last = self._last_closed(log, seat, judge)
                    return view | {"undo": last and _token(last), "answers": len(log.answers)}
        return {"stopped": True}

    @staticmethod
    def _last_closed(log: Log, seat: _Seat, judge: str | None) -> Duel | None:
        for duel_id in reversed(seat.closed):
            if duel_id in log.closed:
                return log.duels[duel_id]
        # After a restart, only a name ties a judge to earlier answers.
        return next((a.duel for a in reversed(log.answers) if judge is not None and a.judge == judge), None)

    def _find(self, token: str) -> tuple[Log, Duel]:
        log = self.duels.backend.log()
        for duel in reversed(log.duels.values()):
            if _token(duel) == token:
                return log, duel
        raise Conflict("That comparison is not part of this run.")

    def answer(self, browser: str, judge: str | None, token: str, verdict: Any, broken: list[Any]) -> None:
        """`verdict` is a position, "tie", "skip", or None if every option is broken. Repeating a call is harmless."""
        seat = self._seat(browser, judge)
        with self._writing:
            log, duel = self._find(token)
            shown, closed = _shown(duel), duel.id in log.closed

            def option_at(position: Any) -> int:
                if checks.integer(position, "A position") not in range(len(shown)):
                    raise ValueError(f"There is no option at position {position}.")
                return shown[position]

            failed = [option_at(position) for position in broken]
            winner = None if verdict in (None, "tie", "skip") else option_at(verdict)
            try:
                if verdict == "skip":
                    self.duels.skip(duel)
                else:
                    self.duels.tell(duel, winner=winner, tie=verdict == "tie", failed=failed, judge=judge, shown=shown)
            except ValueError as error:
                if closed:
                    raise Conflict("That comparison was already dealt with, and the first answer stands.") from error
                _logger.warning("Refused an answer: %s", error)
                raise ValueError("That answer contradicts itself, or is past a limit.") from error
            seat.closed.append(duel.id)
            self._save()

    def undo(self, browser: str, judge: str | None, token: str) -> None:
        seat = self._seat(browser, judge)
        with self._writing:
            log, duel = self._find(token)
            if duel.id in log.closed:
                if duel != self._last_closed(log, seat, judge):
                    raise Conflict("Only your own latest answer can be undone.")
                self.duels.undo(duel)
            seat.duel = duel.id
            self._save()

    def progress(self) -> dict[str, Any]:
        engine, log = self.duels.backend.read()
        answers = log.evidence
        if not answers:
            return {"closeness": 0.0, "enough": False}
        enough = engine.should_stop(log, 0.9, 0.75)
        closeness = engine.closeness(log)
        return {"closeness": 1.0 if enough else min(closeness, 0.95), "enough": enough}

    def results(self) -> dict[str, Any]:
        advice, views = self.duels.recommend(), []
        best = advice.best_seen if self._renders.by_trial else advice.params
        for title, (setting, trial) in {
            "At the start": self.duels.backend.start(),
            "Best seen" if self._renders.by_trial else "Recommended": (best, advice.trial),
        }.items():
            if setting:
                try:
                    media = self._renders.get(setting, trial)
                except Exception:
                    _logger.exception("Could not render %s for the results.", setting)
                    media = Media("text", "This setting could not be rendered.")
                views.append({"title": title} | self._offer(media.file.name if media.file else title, media))
        rows = [display.parameter_header(advice), *display.parameter_rows(advice)]
        return {"answers": len(self.duels.history), "rows": rows, "notes": display.notes(advice), "views": views}
