"""`api` and `prior`: many people, each with a run of their own."""

from __future__ import annotations

import contextlib
import os
import secrets
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import click
import sqlalchemy

from duelsampler.cli import runs, studies
from duelsampler.cli import tuning as tunings
from duelsampler.cli.folder import Known
from duelsampler.cli.program import interruptible
from duelsampler.extras import needs_extra
from duelsampler.listening import address_of, is_private, listen
from duelsampler.prior import Prior
from duelsampler.results.display import counted
from duelsampler.service.runs import Runs, open_storage

_SHORTEST_KEY = 16


def _default_storage(source: Path) -> Path:
    return source.with_suffix(".sqlite3")


def _origin(text: str) -> str:
    parts = urlsplit(text.strip().lower())
    if parts.scheme and parts.netloc and parts.path in ("", "/") and not parts.query and "*" not in text:
        usual_port = {"http": ":80", "https": ":443"}.get(parts.scheme, "")  # A browser leaves it out.
        return f"{parts.scheme}://{parts.netloc.removesuffix(usual_port)}"
    raise ValueError(f"--origin names one site, as in https://app.example.org, and not {text!r}.")


def api(source: Path, storage: str | None, host: str, port: int, origins: Sequence[str]) -> None:
    with needs_extra("web", "duelsampler api"):
        import uvicorn

        from duelsampler.service.app import create_app
        from duelsampler.service.guard import KEY_VARIABLE

    tuning, allowed = tunings.load(source, Known()), [_origin(origin) for origin in origins]
    if (key := os.environ.get(KEY_VARIABLE)) is not None and (len(key) < _SHORTEST_KEY or not key.isascii()):
        raise ValueError(
            f"{KEY_VARIABLE} needs at least {_SHORTEST_KEY} ASCII characters, so that it can't be guessed."
        )
    if storage is not None and "://" not in storage:
        raise ValueError(f"--storage is an Optuna URL, such as sqlite:///{storage}.")
    url = storage or sqlalchemy.URL.create("sqlite", database=str(_default_storage(source))).render_as_string()
    if (parts := studies.parsed(url)).get_backend_name() == "sqlite" and parts.database in (None, "", ":memory:"):
        raise ValueError(f"{url} would keep the answers in memory only. Name a file, as in sqlite:///runs.sqlite3.")
    tuning.new_run().ask(tuning.options or 2)  # It checks the file, and has the first person's fit made ready.
    with listen(host, port) as listener:
        with studies.connecting(url):
            kept = Runs(open_storage(url))
        lines = [f"Serving at {address_of(listener, host)}", f"The runs are kept in {studies.without_password(url)}."]
        if key is None and not is_private(listener):
            key = secrets.token_urlsafe(24)
            lines += [f"Send this with each request: Authorization: Bearer {key}"]
            lines += [f"To have the same key at each start, set {KEY_VARIABLE}."]
        app = create_app(kept, tuning.new_run, tuning.options or 2, host, key, allowed)
        # A log of the requests would hold the runs' ids.
        config = uvicorn.Config(app, lifespan="off", ws="none", log_config=None, access_log=False)
        with interruptible(), contextlib.suppress(KeyboardInterrupt):
            click.echo("\n".join(lines))
            uvicorn.Server(config).run([listener])


def _learn(run: str, study: str | None, table: dict[str, Any]) -> Prior:
    """A TOML file that has no run of its own stands for its service's storage."""
    path = Path(run)
    if path.suffix.lower() == ".toml" and not runs.file_of(path).exists() and _default_storage(path).exists():
        run = str(_default_storage(path))
    if study is None and runs.is_storage(run, study):
        with studies.connecting(run):
            if any(people := Runs(studies.existing(run))):
                click.echo("Working out the prior…", err=True)
                return people.prior()
    with runs.reading(run, study, **table) as opened:
        opened.say("Working out the prior…")
        return opened.duels.prior()


def prior(run: str, output: Path, study: str | None, **table: Any) -> None:
    runs.check_output(output, ".json")
    learned = _learn(run, study, table)
    learned.save(output)
    click.echo(f"Wrote {output}, from {counted(learned.judges, 'judge')}.")
