"""Plain text, never markup, for the report, the page's Results and the command."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

_MOST_NAMED = 5


class Table(NamedTuple):
    header: list[str]
    rows: list[list[str]]
    note: str = ""  # a sentence to go under it
    chosen: int | None = None  # the row that stands out


def some(names: Sequence[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(map(repr, names[:_MOST_NAMED])) + f" and {more:,} more" * (more > 0)


def natural_order(name: str) -> list[str]:
    """Puts "taster 9" before "taster 10"."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name.casefold())]
