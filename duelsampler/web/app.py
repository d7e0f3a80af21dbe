"""The routes. They are the page's own, and not a public interface."""

from __future__ import annotations

import io
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from duelsampler import plot
from duelsampler.log.duels import clean_judge
from duelsampler.web.guard import Guard
from duelsampler.web.media import DRAWING
from duelsampler.web.panel import Conflict, Panel

_STATIC = Path(__file__).parent / "static"
Body = dict[str, Any]


def _action(handle: Callable[[Body], Any]) -> Callable[[Request], Awaitable[Response]]:
    async def endpoint(request: Request) -> Response:
        try:
            body = await request.json()
            if not isinstance(body, dict):
                raise TypeError("Send a JSON object.")
            return JSONResponse(await run_in_threadpool(handle, body) or {})
        except Conflict as error:
            return PlainTextResponse(str(error), 409)
        except (KeyError, TypeError, ValueError, RecursionError) as error:
            return PlainTextResponse(f"Refused: {error}", 400)

    return endpoint


def _who(body: Body) -> tuple[str, str | None]:
    return str(body["browser"]), clean_judge(body.get("judge"))


def create_app(panel: Panel, host: str, secret: str | None, finish: Callable[[], None]) -> Starlette:
    def media(request: Request) -> Response:
        item = panel.media.get(request.path_params["name"])
        if item is None or item.file is None or not item.file.exists():
            return PlainTextResponse("Not found", 404)
        # A rendered SVG may hold a script, and a file's date would tell the old option from the new.
        headers = {
            "Content-Security-Policy": "sandbox",
            "Last-Modified": "Thu, 01 Jan 1970 00:00:00 GMT",
            "ETag": '"0"',
        }
        return FileResponse(item.file, media_type=item.content_type, headers=headers)

    def picture(request: Request) -> Response:
        if request.path_params["name"] not in plot.__all__:
            return PlainTextResponse("Not found", 404)
        figure = getattr(plot, request.path_params["name"])(panel.duels)
        with DRAWING:
            figure.savefig(buffer := io.BytesIO(), format="png")
        return Response(buffer.getvalue(), media_type="image/png")

    actions: dict[str, Callable[[Body], Any]] = {
        "duel": lambda body: panel.current(*_who(body), retry=bool(body.get("retry"))),
        "answer": lambda body: panel.answer(*_who(body), body["duel"], body["verdict"], body.get("broken", [])),
        "undo": lambda body: panel.undo(*_who(body), body["duel"]),
        "progress": lambda body: panel.progress(),
        "results": lambda body: panel.results(),
        "finish": lambda body: finish(),
    }
    routes = [
        Route("/", lambda request: FileResponse(_STATIC / "judge.html")),
        Route("/results", lambda request: FileResponse(_STATIC / "results.html")),
        Route("/media/{name}", media),
        Route("/plots/{name}.png", picture),
        *(Route(f"/api/{name}", _action(handle), methods=["POST"]) for name, handle in actions.items()),
        Mount("/static", StaticFiles(directory=_STATIC)),
    ]
    return Starlette(routes=routes, middleware=[Middleware(Guard, host=host, secret=secret)])
