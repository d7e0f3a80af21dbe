"""The routes. Each is one verb, on a run that is read from the storage for it."""

import json
import logging
import tempfile
from collections.abc import Callable, Collection
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import optuna
import sqlalchemy
from fastapi import FastAPI, Header, HTTPException, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.cors import CORSMiddleware
from starlette.middleware.body_limit import RequestBodyLimitMiddleware

from duelsampler import __version__, tables
from duelsampler.log.duels import Duel
from duelsampler.optimizer import Optimizer
from duelsampler.service.bodies import Advice, Ask, NewDuel, NewRun, Problem, Tell, Whose
from duelsampler.service.guard import MOST_BYTES, Guard
from duelsampler.service.runs import NoSuchRun, Runs
from duelsampler.tables import export
from duelsampler.validation import explain
from duelsampler.view import RunView

_logger = logging.getLogger("duelsampler.service")


class _Json(Response):
    """In ASCII, any text can be sent. A person's results are for no cache."""

    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        return json.dumps(content).encode()

    def init_headers(self, headers: Any = None) -> None:
        super().init_headers({"Cache-Control": "no-store", **(headers or {})})


def _handle_errors(app: FastAPI) -> None:
    def refusing(status: int, words: Callable[[Any], str] = str) -> Callable[[Request, Exception], Response]:
        return lambda request, error: _Json({"detail": words(error)}, status)

    def storage_failed(error: Exception) -> str:
        _logger.error("The storage failed: %s", getattr(error, "orig", None) or error.__cause__ or error)
        return "The storage failed. It is safe to send the request again."

    app.add_exception_handler(RequestValidationError, refusing(422, lambda error: explain(error.errors())))
    app.add_exception_handler(NoSuchRun, refusing(404))
    for mistake in (TypeError, ValueError):
        app.add_exception_handler(mistake, refusing(422))
    for failure in (sqlalchemy.exc.SQLAlchemyError, optuna.exceptions.StorageInternalError):
        app.add_exception_handler(failure, refusing(503, storage_failed))


def _duel(optimizer: Optimizer, key: str) -> Duel:
    try:
        return optimizer.backend.log().find(key)
    except ValueError as error:
        raise HTTPException(404, str(error)) from error


def create_app(
    runs: Runs, new_run: Callable[[], Optimizer], n_options: int, host: str, key: str | None, origins: Collection[str]
) -> FastAPI:
    problem = {"model": Problem, "description": "`detail` names the cause. Nothing was changed."}
    app = FastAPI(
        title="duelsampler",
        version=__version__,
        description="A run for each person. Where the service has a key, send it as `Authorization: Bearer KEY`.",
        docs_url=None,  # Those pages load their scripts from another site.
        redoc_url=None,
        responses={"4XX": problem},
        generate_unique_id_function=lambda route: route.name,
    )
    today = new_run().backend.space()

    def tuned(run: str) -> Optimizer:
        """In the ranges that the TOML file has today, which may have been narrowed to keep people safe."""
        optimizer = runs.open(run)
        try:
            optimizer.change_space(today.allowed, constraints=today.constraints)
        except (TypeError, ValueError) as error:
            raise HTTPException(409, f"The run was begun with other parameters. {error}") from error
        return optimizer

    @app.post("/runs", status_code=201, response_model=NewRun)
    def begin() -> Response:
        """Begins a person's run. Its id is the only way to it, so keep that secret."""
        return _Json({"run": runs.add(new_run())}, 201)

    @app.post("/runs/{run}/duels", status_code=201, response_model=NewDuel)
    def ask(run: str, body: Ask | None = None) -> Response:
        """The next duel. Asking again before answering gives a different one."""
        arguments = body.given() if body else {}
        duel = tuned(run).ask(n_options if (count := arguments.pop("n_options", None)) is None else count, **arguments)
        return _Json({"id": duel.id, "options": duel.options}, 201)

    @app.put("/runs/{run}/duels/{id}/answer", status_code=204)
    def tell(run: str, id: str, body: Tell) -> None:
        """Stores an answer. Sending it twice is harmless, but another answer needs the first undone."""
        duel = _duel(optimizer := runs.open(run), id)
        was_closed = duel.id in optimizer.backend.log().closed
        try:
            optimizer.tell(duel, **body.given())
        except ValueError as error:
            raise HTTPException(409 if was_closed else 422, str(error)) from error

    @app.delete("/runs/{run}/duels/{id}/answer", status_code=204)
    def undo(run: str, id: str) -> None:
        """Takes the answer back, if there is one."""
        duel, log = _duel(optimizer := runs.open(run), id), optimizer.backend.log()
        for copy in [copy for copy in reversed(log.copies(duel.id)) if copy in log.closed]:  # Two may have raced.
            optimizer.undo(copy)

    @app.get("/runs/{run}/recommendation", response_model=Advice)
    def recommend(run: str, whose: Annotated[Whose, Query()]) -> Response:
        """The best setting so far."""
        view = RunView(tuned(run), whose.judge, whose.context, whose.panel)
        return _Json(asdict(view.recommend()) | {"should_stop": view.should_stop})

    @app.get("/runs/{run}/answers", response_model=list[dict[str, Any]], responses={200: {"content": {"text/csv": {}}}})
    def answers(run: str, accept: Annotated[str, Header(include_in_schema=False)] = "") -> Response:
        """The run's table, with a row for each duel. With `Accept: text/csv` it is a CSV file."""
        view = RunView(optimizer := runs.open(run))
        if "text/csv" not in accept:
            header, *rows = export.whole_run(view.space, view.log)
            return _Json([dict(zip(header, row, strict=True)) for row in rows])
        with tempfile.TemporaryDirectory() as folder:
            tables.write(optimizer, path := Path(folder, "answers.csv"))
            return Response(path.read_bytes(), headers={"Cache-Control": "no-store"}, media_type="text/csv")

    @app.delete("/runs/{run}", status_code=204)
    def erase(run: str) -> None:
        """Erases the run from the storage, with all its answers."""
        runs.erase(run)

    _handle_errors(app)
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=MOST_BYTES)  # for a body that states no length
    app.add_middleware(Guard, host=host, key=key, origins=origins)
    app.add_middleware(CORSMiddleware, allow_origins=list(origins), allow_methods=["*"], allow_headers=["*"])
    return app
