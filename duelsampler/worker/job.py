"""What the worker needs to know of a fit."""

from __future__ import annotations

from collections.abc import Hashable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from duelsampler.worker.cache import Cache


class FitError(RuntimeError):
    """There is no fit. The message says why."""


class Program(Protocol):
    def fit(self, request: Any) -> Any: ...


class Job(Protocol):
    @property
    def kind(self) -> Hashable:
        """Equal for jobs that one compiled program can run."""

    @property
    def rows(self) -> int: ...

    @property
    def passes(self) -> int:
        """How often each row is read."""

    def identity(self) -> Hashable:
        """Equal for jobs that give the same fit."""

    def compiled(self, capacity: int, cache: Cache, scratch: Path) -> Program:
        """In the worker: a program for jobs of this kind, with up to `capacity` rows."""
