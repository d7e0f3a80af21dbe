"""`notebook`: the page inside a Jupyter cell."""

from __future__ import annotations

import html
import threading
from collections.abc import Callable
from typing import Any

from duelsampler import checks
from duelsampler.verbs import Duels
from duelsampler.web.server import Server


class Page:
    """A page that is served in the background, until `close` or its Finish button."""

    def __init__(self, server: Server, claims: list[object]) -> None:
        self.url, self.judge_url = server.links.owner, server.links.judge
        self.claims, self._server = claims, server
        self._thread = threading.Thread(target=server.run, daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._server.stop_in(0)
        self._thread.join()

    def __repr__(self) -> str:
        return f"Judge at {self.url}" if self._thread.is_alive() else "The page is closed."


_pages: list[Page] = []


def notebook(
    duels: Duels,
    render: Callable[..., object] | None = None,
    host: str = "127.0.0.1",
    port: int = 0,
    *,
    height: int = 600,
    **options: Any,
) -> Page:
    """Shows the page of `serve` below the cell, and returns at once. It takes the same arguments.

    An earlier page for the same run, file or port is closed, so the cell can be run again.
    """
    from IPython.display import display_html

    height = checks.integer(height, "height")
    claims: list[object] = [
        claim for claim in (duels, port, options.get("save_to") and str(options["save_to"])) if claim
    ]
    for earlier in [page for page in _pages if any(claim in page.claims for claim in claims)]:
        earlier.close()
        _pages.remove(earlier)
    _pages.append(page := Page(Server(duels, render, host, port, framed=True, **options), claims))
    frame = f'src="{html.escape(page.url)}" title="Judging page" width="100%" height="{height}" style="border: 0"'
    display_html(f'<iframe {frame} allow="autoplay"></iframe>', raw=True)  # type: ignore[no-untyped-call]
    return page
