"""What the page needs after a restart, beside the run itself: the keys of its links, and who holds which duel."""

from __future__ import annotations

import hashlib
import json
import logging
import secrets
import time
from dataclasses import asdict, dataclass, field
from pathlib import Path

import platformdirs

from duelsampler.files import write_atomically
from duelsampler.log.duels import Log

_logger = logging.getLogger("duelsampler.web")
_KEPT_SECONDS = 365 * 24 * 3600


@dataclass
class Seat:
    """One tab of a browser. A name is only its label, so typing one changes nothing else."""

    judge: str | None = None
    duel: str | None = None
    context: str | None = None  # of the latest duel
    closed: dict[str, str] = field(default_factory=dict)  # The duel shown -> the one that holds its answer.
    acted: float = 0.0
    held_until: float = 0.0


@dataclass
class Notes:
    """Losing them loses no answer."""

    file: Path
    first_duel: str | None = None  # Tells this run from another in the same place.
    owner_key: str = field(default_factory=lambda: secrets.token_urlsafe(16))
    judge_key: str = field(default_factory=lambda: secrets.token_urlsafe(16))
    seats: dict[str, Seat] = field(default_factory=dict)
    unshown: list[str] = field(default_factory=list)  # Duels that a failed render closed, not a judge.
    _writable: bool = True

    @classmethod
    def open(cls, place: str, log: Log) -> Notes:
        """`place` names where the run is kept or served."""
        name = hashlib.sha256(ascii(place).encode()).hexdigest()[:32]
        file = platformdirs.user_state_path("duelsampler") / "pages" / f"{name}.json"
        try:
            for old in file.parent.glob("*.json"):
                if time.time() - old.stat().st_mtime > _KEPT_SECONDS:
                    old.unlink()
            record = json.loads(file.read_bytes())
            notes = cls(file, **record | {"seats": {tab: Seat(**seat) for tab, seat in record["seats"].items()}})
        except (OSError, ValueError, TypeError, KeyError):
            return cls(file)
        return notes if notes.first_duel is None or notes.first_duel in log.duels else cls(file)

    def save(self) -> None:
        record = {name: value for name, value in asdict(self).items() if name not in ("file", "_writable")}
        try:
            self.file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            write_atomically(self.file, json.dumps(record))
        except OSError as error:
            if self._writable:
                _logger.warning("The links will change on a restart, since they can't be kept: %s", error)
            self._writable = False
