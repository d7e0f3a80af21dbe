"""What the page needs after a restart, beside the run itself: the keys of its links, and who holds which duel."""

from __future__ import annotations

import contextlib
import json
import logging
import secrets
import time
from dataclasses import dataclass, field
from typing import Any

import platformdirs

from duelsampler.files import write_atomically
from duelsampler.log.asides import Aside
from duelsampler.log.duels import Log
from duelsampler.web.run_store import RunStore
from duelsampler.web.showing import digest

_logger = logging.getLogger("duelsampler.web")
_KEPT_SECONDS = 365 * 24 * 3600


class NoteFile:
    """A JSON object in the user's state folder. Losing it loses no answer, so `loss` is only a warning."""

    def __init__(self, name: str, loss: str) -> None:
        self._path, self._loss = platformdirs.user_state_path("duelsampler") / "pages" / f"{name}.json", loss

    def read(self) -> dict[str, Any]:
        with contextlib.suppress(OSError, ValueError):
            for old in self._path.parent.glob("*.json"):
                if time.time() - old.stat().st_mtime > _KEPT_SECONDS:
                    old.unlink()
            return json.loads(self._path.read_bytes())
        return {}

    def write(self, record: dict[str, Any]) -> None:
        try:
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            write_atomically(self._path, json.dumps(record, default=vars))
        except OSError as error:
            if self._loss:
                _logger.warning("%s, since they can't be kept: %s", self._loss, error)
            self._loss = ""


@dataclass
class Seat:
    """One tab of a browser. A name is only its label, so typing one changes nothing else."""

    judge: str | None = None
    duel: str | None = None
    context: str | None = None  # of the latest duel
    closed: dict[str, str] = field(default_factory=dict)  # The duel shown -> the one that holds its answer.
    closed_at: dict[str, float] = field(default_factory=dict)  # for each of those
    acted: float = 0.0
    held_until: float = 0.0


@dataclass
class Notes:
    file: NoteFile
    first_duel: str | None = None  # Tells this run from another in the same place.
    owner_key: str = field(default_factory=lambda: secrets.token_urlsafe(16))
    judge_key: str = field(default_factory=lambda: secrets.token_urlsafe(16))
    seats: dict[str, Seat] = field(default_factory=dict)

    @classmethod
    def open(cls, place: str, log: Log) -> Notes:
        """`place` names where the run is kept or served."""
        file = NoteFile(digest(ascii(place), 32), "The links will change on a restart")
        try:
            record = file.read()
            seats = {tab: Seat(**seat) for tab, seat in record["seats"].items()}
            notes = cls(file, record["first_duel"], record["owner_key"], record["judge_key"], seats)
        except (TypeError, KeyError):
            return cls(file)
        return notes if notes.first_duel is None or notes.first_duel in log.duels else cls(file)

    def save(self) -> None:
        self.file.write({name: value for name, value in vars(self).items() if name != "file"})


def migrate_sittings(run_store: RunStore) -> None:
    """Up to format 3, sittings were in a note that was named by the run's first answer."""
    log = run_store.log()
    if log.asides or log.finished or not (first := next((answer for answer in log.answers if answer.time), None)):
        return
    with run_store.writing():
        for judge, sitting in NoteFile(digest(f"{first.duel.id} {first.time}", 32), "").read().items():
            for aside in sitting["practice"] + sitting["checks"]:
                run_store.keep_aside(Aside(judge=judge, shown_at=None, **aside))
            if sitting["rewarded"]:
                run_store.end_sitting(judge, None)
