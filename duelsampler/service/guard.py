"""Keeps out strangers and other sites' pages."""

from __future__ import annotations

import hmac
from collections.abc import Collection

from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from duelsampler.listening import THIS_COMPUTER

MOST_BYTES = 16_384  # of a request's body
KEY_VARIABLE = "DUELSAMPLER_KEY"


class Guard:
    """Without a `key`, only this computer can connect, and it does so by the name `host`."""

    def __init__(self, app: ASGIApp, host: str, key: str | None, origins: Collection[str]) -> None:
        self._app, self._host, self._key, self._origins = app, host, key, origins

    def _refusal(self, request: Request) -> tuple[int, str] | None:
        headers = request.headers
        if (origin := headers.get("origin")) is not None and origin not in self._origins:
            return 403, "Pages of that site may not call this service. To let them, start it with --origin."
        # A site can point its own name at 127.0.0.1, but can't change the Host that it sends.
        if self._key is None and request.url.hostname not in (self._host, *THIS_COMPUTER):
            return 403, f"Call the service by the address that was printed. Behind a proxy, set {KEY_VARIABLE}."
        scheme, _, given = headers.get("authorization", "").partition(" ")
        if self._key and not (scheme.lower() == "bearer" and hmac.compare_digest(given.encode(), self._key.encode())):
            return 401, "The service needs its key, in the header Authorization: Bearer KEY."
        if int(headers.get("content-length", 0)) > MOST_BYTES:
            return 413, f"A request's body may have at most {MOST_BYTES:,} bytes."
        return None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not (refusal := self._refusal(Request(scope))):
            return await self._app(scope, receive, send)
        status, detail = refusal
        headers = {"WWW-Authenticate": "Bearer"} if status == 401 else None
        return await JSONResponse({"detail": detail}, status, headers)(scope, receive, send)
