"""The error for an optional dependency that is missing."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needs_extra(extra: str, feature: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise ImportError(
            f"{feature} needs the {extra} extra ({error}). "
            f"Install duelsampler[{extra}]: in a clone, pip install '.[{extra}]'"
        ) from error
