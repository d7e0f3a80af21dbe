"""The page's two links: the owner's, and one that can only judge."""

from __future__ import annotations

import hmac
from dataclasses import dataclass
from typing import Any, Literal
from urllib.parse import urlsplit

Role = Literal["owner", "judge"]


def clean_public_url(url: Any) -> str:
    if not isinstance(url, str):
        raise TypeError(f"public_url must be an address, as a string, not {url!r}.")
    parts = urlsplit(url.strip())
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.query or parts.fragment:
        raise ValueError(f"public_url must look like https://example.org/test/, not {url!r}.")
    return f"{parts.scheme}://{parts.netloc.lower()}{parts.path.rstrip('/')}/"


@dataclass(frozen=True)
class Links:
    address: str  # It ends in a slash.
    owner_key: str  # Empty where only this computer can connect: whoever sits at it is the owner.
    judge_key: str
    framed: bool  # The page is shown inside a notebook's.

    @property
    def owner(self) -> str:
        return f"{self.address}?key={self.owner_key}" if self.owner_key else self.address

    @property
    def judge(self) -> str:
        return f"{self.address}?key={self.judge_key}"

    def role(self, key: str) -> Role | None:
        if hmac.compare_digest(key.encode(), self.judge_key.encode()):
            return "judge"
        return "owner" if not self.owner_key or hmac.compare_digest(key.encode(), self.owner_key.encode()) else None
