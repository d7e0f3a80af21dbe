"""The routes of the owner's files: plots, thumbnails, the report and the tables."""

from __future__ import annotations

import tempfile
from collections.abc import Callable
from pathlib import Path

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from duelsampler import tables
from duelsampler.report.roster import roster_table
from duelsampler.tables import sheets
from duelsampler.web.panel import Panel
from duelsampler.web.results import Results, Shelf

_THUMBNAIL = 240  # pixels
_TYPES = {
    ".html": "text/html",
    ".csv": "text/csv",
    ".xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}


def owners_files(panel: Panel, shelf: Shelf) -> dict[str, Callable[[Request], Response]]:
    """By path. What was worked out is as the page shows it, but the answers and the judges are always whole."""

    def results(request: Request) -> Results:
        return shelf.find(request.query_params.get("state"))

    def plot(request: Request) -> Response:
        if (name := request.path_params["name"]) not in (plots := results(request).plots).captions:
            raise HTTPException(404)
        return Response(plots.png(name), media_type="image/png")

    def thumbnail(request: Request) -> Response:
        try:
            media = results(request).ranked(request.path_params["place"])
        except ValueError as error:
            raise HTTPException(404) from error
        if media.kind != "image":
            raise HTTPException(404)
        content_type, content = media.within(_THUMBNAIL)
        return Response(content, media_type=content_type, headers={"Content-Security-Policy": "sandbox"})

    def download(request: Request) -> Response:
        writers: dict[str, Callable[[Path], None]] = {
            "report.html": lambda path: results(request).write_report(path),
            "scores.csv": lambda path: results(request).write_scores(path),
            "judges.csv": lambda path: sheets.write(path, roster_table(panel.run_store.log()), "judges"),
            **dict.fromkeys(("answers.csv", "answers.xlsx"), lambda path: tables.write(panel.duels, path)),
        }
        if (name := request.path_params["name"]) not in writers:
            raise HTTPException(404)
        with tempfile.TemporaryDirectory() as folder:
            writers[name](path := Path(folder, name))
            headers = {"Content-Disposition": f'attachment; filename="{name}"'}
            return Response(path.read_bytes(), media_type=_TYPES[path.suffix], headers=headers)

    return {"/plots/{name}.png": plot, "/thumbnails/{place:int}": thumbnail, "/downloads/{name}": download}
