"""The routes. They are the page's own, and not a public interface."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, PlainTextResponse, Response
from starlette.routing import BaseRoute, Mount, Route

from duelsampler.checks import integer
from duelsampler.log.duels import clean_judge
from duelsampler.web.closing import Closing
from duelsampler.web.downloads import owners_files
from duelsampler.web.guard import Guard
from duelsampler.web.links import Links
from duelsampler.web.meter import Meter
from duelsampler.web.panel import Panel
from duelsampler.web.results import Shelf
from duelsampler.web.run_store import NotSaved
from duelsampler.web.showing import Conflict
from duelsampler.web.threads import in_background

_STATIC = {file.name: file for file in (Path(__file__).parent / "static").iterdir()}
_STATIC_TYPES = {".css": "text/css", ".html": "text/html", ".js": "text/javascript", ".svg": "image/svg+xml"}
_STOPPING = "The server is stopping."
_CLOSING_SECONDS = 30  # In case the owner's last page is shut before it has taken the results.
_FAREWELL_SECONDS = 2.5  # Each open page asks for the status once a second.
Body = dict[str, Any]
Endpoint = Callable[[Request], Awaitable[Response]]
T = TypeVar("T")


def _static(name: str) -> Response:
    if name not in _STATIC:
        raise HTTPException(404)
    return FileResponse(_STATIC[name], media_type=_STATIC_TYPES[_STATIC[name].suffix])


def _require_owner(request: Request) -> None:
    if request.state.role != "owner":
        raise HTTPException(403, "This link is for judging only.")


async def _off_the_loop(work: Callable[[], T], closing: Closing) -> T:
    """A stop does not wait for it: a fit or a render may take minutes, and the page sends an answer again."""
    outcome = asyncio.wrap_future(in_background(work))
    while not (await asyncio.wait([outcome], timeout=0.5))[0]:
        if closing.has_stopped:
            outcome.cancel()
            raise HTTPException(503, _STOPPING)
    return outcome.result()


def _slow(handle: Callable[[Request], Response], closing: Closing) -> Endpoint:
    async def endpoint(request: Request) -> Response:
        return await _off_the_loop(lambda: handle(request), closing)

    return endpoint


def _owners(handle: Callable[[Request], Response], closing: Closing) -> Endpoint:
    def checked(request: Request) -> Response:
        _require_owner(request)
        try:
            with closing.put_off():
                return handle(request)
        except Conflict as error:
            raise HTTPException(409, str(error)) from error

    return _slow(checked, closing)


def _action(handle: Callable[[Body], Any], closing: Closing, owners: bool = False) -> Endpoint:
    async def endpoint(request: Request) -> Response:
        if owners:
            _require_owner(request)
        is_owner = request.state.role == "owner"
        try:
            body = await request.json()
            if not isinstance(body, dict):
                raise TypeError("Send a JSON object.")
            reply = await _off_the_loop(lambda: handle(body | {"owner": is_owner}), closing)
            return Response(json.dumps(reply or {}), media_type="application/json")  # In ASCII, any text can be sent.
        except Conflict as error:
            status, text = 409, str(error)
        except NotSaved as error:
            status, text = 507, str(error) if is_owner else "Tell whoever runs this test."
        except (ConnectionAbortedError, ClientDisconnect):
            status, text = 503, _STOPPING
        except (KeyError, TypeError, ValueError, RecursionError) as error:
            status, text = 400, f"Refused: {error}"
        return PlainTextResponse(text.encode(errors="replace"), status)

    return endpoint


def _tab(body: Body) -> str:
    return str(body.get("browser"))


def _who(body: Body) -> tuple[str, str | None]:
    return str(body["browser"]), clean_judge(body.get("judge"))


def _judging(panel: Panel) -> dict[str, Callable[[Body], Any]]:
    meter = Meter(panel.duels)

    def progress(body: Body) -> Body:
        judge = panel.name(*_who(body)) if panel.form.personal else None
        return {"closeness": meter.read(judge, panel.seating.is_crowded)}

    def status(body: Body) -> Body:
        panel.seating.still_open(_tab(body))
        troubles = {"count": panel.troubles.count, "latest": list(panel.troubles.latest)} if body["owner"] else None
        return {
            "question": panel.form.question,
            "owner": body["owner"],
            "finished": panel.finished,
            "troubles": troubles,
        }

    def duel(body: Body) -> Body:
        view = panel.current(*_who(body), retry=bool(body.get("retry")))
        return view | {"waiting": "Too few trials have finished."} if "waiting" in view and not body["owner"] else view

    return {
        "status": status,
        "welcome": lambda body: panel.welcome(*_who(body)),
        "name": lambda body: panel.check_name(_who(body)[1]),
        "duel": duel,
        "answer": lambda body: panel.answer(*_who(body), body["duel"], body),
        "undo": lambda body: panel.undo(*_who(body), body["duel"]),
        "progress": progress,
        "leave": lambda body: panel.seating.leave(_tab(body)),
        "unplayable": lambda body: panel.troubles.report("A judge's browser could not show or play a rendered file."),
    }


def _owning(panel: Panel, shelf: Shelf, links: Links, closing: Closing) -> dict[str, Callable[[Body], Any]]:
    def close(body: Body) -> None:
        panel.finish()
        closing.begin(_CLOSING_SECONDS)

    def finish(body: Body) -> None:
        panel.finish()
        panel.vet_recommendation()
        closing.begin(_FAREWELL_SECONDS * panel.seating.others_watching(_tab(body)))

    @closing.put_off()
    def show_results(body: Body) -> Body:
        try:
            return shelf.new().describe() | {"link": links.judge, "local": not links.owner_key}
        except Exception as error:
            panel.troubles.report("The results could not be worked out.", error)
            raise Conflict("The answers are safe, and the cause is below.") from error

    return {
        "results": show_results,
        "outdated": lambda body: {"outdated": shelf.find(str(body["state"])).is_outdated},
        "ranked": lambda body: shelf.find(str(body["state"])).ranked_view(integer(body["place"], "place")),
        "unfinished": lambda body: {"judges": panel.unfinished(_tab(body)), "rewarded": panel.plan.rewards},
        "role": lambda body: panel.set_role(body["judge"], body["role"]),
        "close": close,
        "finish": finish,
    }


def create_app(panel: Panel, links: Links, closing: Closing) -> Starlette:
    def media(request: Request) -> Response:
        try:
            item = panel.media(request.path_params["name"])
        except (Conflict, ValueError) as error:
            raise HTTPException(404) from error
        if item is None or item.file is None:
            raise HTTPException(404)
        # A rendered SVG may hold a script, and a file's date would tell the old option from the new.
        headers = {
            "Content-Security-Policy": "sandbox",
            "Last-Modified": "Thu, 01 Jan 1970 00:00:00 GMT",
            "ETag": '"0"',
        }
        if item.gain != 1:
            content_type, content = item.read()
            return Response(content, media_type=content_type, headers=headers)
        return FileResponse(item.file, media_type=item.content_type, headers=headers)

    def results_page(request: Request) -> Response:
        _require_owner(request)
        return _static("results.html")

    actions = {name: _action(handle, closing) for name, handle in _judging(panel).items()}
    owning = _owning(panel, shelf := Shelf(panel), links, closing)
    actions |= {name: _action(handle, closing, owners=True) for name, handle in owning.items()}
    routes: list[BaseRoute] = [
        Route("/", lambda request: _static("judge.html")),
        Route("/results", results_page),
        Route("/static/{name}", lambda request: _static(request.path_params["name"])),
        Route("/media/{name}", _slow(media, closing)),
        *(Route(path, _owners(handle, closing)) for path, handle in owners_files(panel, shelf).items()),
        *(Route(f"/api/{name}", endpoint, methods=["POST"]) for name, endpoint in actions.items()),
    ]
    if prefix := urlsplit(links.address).path.rstrip("/"):  # Some proxies pass the whole path on.
        routes.append(Mount(prefix, routes=list(routes)))
    return Starlette(routes=routes, middleware=[Middleware(Guard, links=links)])
