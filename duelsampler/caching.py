"""For objects that keep what they have worked out."""

from __future__ import annotations

import copy
from functools import cached_property
from typing import Any, TypeVar

T = TypeVar("T")


def altered(original: T, **attributes: Any) -> T:
    """A copy with these attributes, which works out each cached property anew."""
    other = copy.copy(original)
    for name in vars(original):
        if isinstance(getattr(type(original), name, None), cached_property):
            del vars(other)[name]
    vars(other).update(attributes)
    return other
