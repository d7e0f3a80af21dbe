"""What the user's `run_trial` and `render` can ask of us, and say to us."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar

_context: ContextVar[str | None] = ContextVar("duelsampler.context", default=None)


class Unacceptable(Exception):
    """Raise it from `render` to mark that setting as failed."""


def current_context() -> str | None:
    """Inside `run_trial`, the context that the trial is made for. Otherwise None."""
    return _context.get()


@contextlib.contextmanager
def making_for(context: str | None) -> Iterator[None]:
    token = _context.set(context)
    try:
        yield
    finally:
        _context.reset(token)
