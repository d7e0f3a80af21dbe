"""Keeps strangers, other sites and oversized requests out, and finds who is asking."""

from __future__ import annotations

import asyncio
import contextlib
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from duelsampler.listening import THIS_COMPUTER
from duelsampler.web.links import Links

_LARGEST_BODY = 4096
_POLICY = "default-src 'self' blob:; script-src 'self'; base-uri 'none'; form-action 'self'"
_HEADERS = {
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_BEHIND_A_PROXY = " Behind a proxy, give serve the page's address as public_url=."


class Guard:
    def __init__(self, app: ASGIApp, links: Links) -> None:
        self._app, self._links, self._address = app, links, urlsplit(links.address)
        self._headers = _HEADERS | {
            "Content-Security-Policy": _POLICY + "; frame-ancestors 'none'" * (not links.framed)
        }

    def _is_foreign(self, request: Request) -> bool:
        headers, site = request.headers, request.headers.get("sec-fetch-site", "none")
        if site == "same-origin" and self._links.owner_key:  # The browser's word holds even if a proxy changed Host.
            return False
        destinations = ("document", "iframe") if self._links.framed else ("document",)
        following_a_link = request.method == "GET" and headers.get("sec-fetch-dest") in destinations
        if site not in ("none", "same-origin") and not following_a_link:
            return True
        own = (headers.get("host"), self._address.netloc)
        return "origin" in headers and headers["origin"].partition("://")[2] not in own

    def _refusal(self, request: Request) -> tuple[int, str] | None:
        headers, local = request.headers, (self._address.hostname, *THIS_COMPUTER)
        # A site can point its own name at 127.0.0.1, but can't change the Host that it sends.
        if not self._links.owner_key and request.url.hostname not in local:
            return 403, "Open this page by the address that was printed." + _BEHIND_A_PROXY
        path = request.scope["path"].removeprefix(self._address.path.rstrip("/"))
        if request.state.role is None and not path.startswith("/static/"):  # Those files are the same for everyone.
            return 403, "This page needs the whole link that was printed, with its key."
        if self._is_foreign(request):
            return 403, "Other sites may not use this page." + _BEHIND_A_PROXY
        if "transfer-encoding" in headers or int(headers.get("content-length", 0)) > _LARGEST_BODY:
            return 413, f"A request must state its length, which may be at most {_LARGEST_BODY} bytes."
        if request.method == "POST" and headers.get("content-type", "").partition(";")[0] != "application/json":
            return 415, "Send JSON."
        return None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        cookie = f"duelsampler-{request.scope['server'][1]}"  # Cookies are shared between a host's ports.
        key = request.query_params.get("key", "")
        remembers = bool(self._links.owner_key) and not self._links.framed
        request.state.role = self._links.role(key or (request.cookies.get(cookie, "") if remembers else ""))

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in self._headers.items():
                    headers.setdefault(name, value)
                if remembers and key and request.state.role:  # A key with a role is one of ours, and needs no quoting.
                    headers.append("Set-Cookie", f"{cookie}={key}; HttpOnly; Path=/; SameSite=strict")
            await send(message)

        refusal = self._refusal(request)
        app = self._app if refusal is None else PlainTextResponse(refusal[1], refusal[0])
        with contextlib.suppress(asyncio.CancelledError):  # The server stopped in the middle of a download.
            await app(scope, receive, send_with_headers)
