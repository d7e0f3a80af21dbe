"""Checks of single arguments, and the library's limits."""

from __future__ import annotations

import difflib
import itertools
import math
import numbers
import re
import reprlib
import sys
from collections.abc import Iterable, Mapping, Set
from fractions import Fraction
from typing import Any

import numpy as np

MAX_PARAMETERS = 100
MAX_CHOICES = 5_000
MAX_MIXED_CHOICES = 256  # of a Categorical beside other parameters
MAX_LEVELS = 10_000
MAX_CONSTRAINTS = 100
MAX_OPTIONS = 8
MAX_CANDIDATES = 10_000
MAX_ANSWERS = 100_000
MAX_COUNTED = 10_000_000  # answers, where a table's rows each stand for many
MAX_RATINGS = 100_000
MAX_JUDGES = 1_000
MAX_CONTEXTS = 10_000
MAX_NAME_LENGTH = 200
MAX_CONTEXT_LENGTH = 1_000
# Control characters but for tabs and line ends, halves of an emoji, and the rest that XML forbids.
_UNWRITABLE = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def writable(text: str) -> str:
    """With a replacement character for each that a table can't hold."""
    return _UNWRITABLE.sub("\N{REPLACEMENT CHARACTER}", text)


def plain(value: Any) -> Any:
    """A NumPy scalar as the Python value that it holds."""
    return value.item() if isinstance(value, np.generic) else value


def brief(value: Any) -> str:
    """Its repr, cut short enough for a message."""
    short = reprlib.Repr()
    short.maxlist = short.maxtuple = short.maxdict = 12
    short.maxstring = short.maxother = 80
    return short.repr(value)


def number(value: Any, what: str) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{what} must be a number, not {brief(value)}.")
    if isinstance(value, (int, Fraction)) and not -sys.float_info.max <= value <= sys.float_info.max:
        raise ValueError(f"{what} is too large: the limit is {sys.float_info.max:.1e}.")
    if not math.isfinite(value):
        raise ValueError(f"{what} must be finite, not {value}.")
    return float(value)


def integer(value: Any, what: str) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{what} must be an integer, not {brief(plain(value))}.")
    return int(value)


def whole_number(value: Any, what: str) -> int:
    """An integer, which may be written as 3.0."""
    if not number(value, what).is_integer():
        raise ValueError(f"{what} must be a whole number, not {value}.")
    return int(value)


def flag(value: Any, what: str) -> bool:
    if not isinstance(plain(value), bool):
        raise TypeError(f"{what} must be True or False, not {brief(value)}.")
    return bool(value)


def share(value: Any, what: str, above: float = 0.0) -> float:
    if not above < number(value, what) < 1:
        raise ValueError(f"{what} must lie between {above:g} and 1, not {value}.")
    return float(value)


def sequence(value: Any, what: str, limit: int | None = None) -> list[Any]:
    """The items of a list, tuple or array. A set is refused: its order differs between processes."""
    if isinstance(value, str | bytes | Mapping | set | frozenset) or not isinstance(value, Iterable):
        kind = "a set, which has no order" if isinstance(value, Set) else brief(value)
        raise TypeError(f"{what} must be a list, not {kind}.")
    items = [plain(item) for item in itertools.islice(value, limit and limit + 1)]
    if limit and len(items) > limit:
        raise ValueError(f"{what} are too many: the limit is {limit:,}.")
    return items


def at_most(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise ValueError(f"The limit is {limit:,} {what}, and this would make {count:,}.")


def unknown_name(name: Any, known: Iterable[str], where: str) -> ValueError:
    close = difflib.get_close_matches(str(name), list(known), n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    return ValueError(f"{where} names {brief(name)}, which is not a parameter of the space.{hint}")


def format_version(found: Any, supported: int, what: str) -> None:
    if integer(found, f"The format version of {what}") > supported:
        raise ValueError(
            f"The format version of {what} is {found}, but this duelsampler reads up to version "
            f"{supported}. Upgrade duelsampler to open it."
        )
