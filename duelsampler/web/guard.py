"""Keeps strangers, other sites and oversized requests out."""

from __future__ import annotations

import hmac

from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp

_LARGEST_BODY = 4096
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Guard(BaseHTTPMiddleware):
    def __init__(self, app: ASGIApp, host: str, secret: str | None) -> None:
        super().__init__(app)
        self._hosts, self._secret = {host, "localhost", "127.0.0.1", "::1"}, secret

    def _is_secret(self, offered: str) -> bool:
        return self._secret is not None and hmac.compare_digest(offered.encode(), self._secret.encode())

    def _refusal(self, request: Request, cookie: str) -> tuple[int, str] | None:
        headers = request.headers
        if self._secret is None:
            # A site can point its own name at 127.0.0.1, but can't change the Host that it sends.
            if request.url.hostname not in self._hosts:
                return 403, "Open this page by the address that was printed."
        elif not self._is_secret(request.query_params.get("key") or request.cookies.get(cookie, "")):
            return 403, "This page needs the whole link that was printed, with its key."
        following_a_link = request.method == "GET" and headers.get("sec-fetch-dest") == "document"
        foreign = headers.get("sec-fetch-site", "none") not in ("none", "same-origin") and not following_a_link
        if foreign or ("origin" in headers and headers["origin"].partition("://")[2] != headers.get("host")):
            return 403, "Other sites may not use this page."
        if "transfer-encoding" in headers or int(headers.get("content-length", 0)) > _LARGEST_BODY:
            return 413, f"A request must state its length, which may be at most {_LARGEST_BODY} bytes."
        if request.method == "POST" and headers.get("content-type", "").partition(";")[0] != "application/json":
            return 415, "Send JSON."
        return None

    async def dispatch(self, request: Request, call_next: RequestResponseEndpoint) -> Response:
        cookie = f"duelsampler-{request.scope['server'][1]}"  # Cookies are shared between a host's ports.
        refusal = self._refusal(request, cookie)
        response = await call_next(request) if refusal is None else PlainTextResponse(refusal[1], refusal[0])
        for name, value in _HEADERS.items():
            response.headers.setdefault(name, value)
        if self._is_secret(key := request.query_params.get("key", "")):
            response.set_cookie(cookie, key, httponly=True, samesite="strict")
        return response
