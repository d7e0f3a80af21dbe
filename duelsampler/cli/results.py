"""`best` and `report`."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

import click

from duelsampler.cli import runs
from duelsampler.cli.runs import Run
from duelsampler.extras import needs_extra
from duelsampler.log.duels import EVERYONE, Audience
from duelsampler.report import pages
from duelsampler.report.findings import Findings, Table, gather
from duelsampler.space.space import Setting


def _printable(text: str) -> str:
    """A name can't move the terminal's cursor, or break a line."""
    return "".join(char if char.isprintable() or char == "\N{NO-BREAK SPACE}" else repr(char)[1:-1] for char in text)


def _lines(table: Table) -> list[str]:
    rows = [[_printable(cell) for cell in row] for row in (table.header, *table.rows)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows] + [table.note] * bool(table.note)


def show(found: Findings) -> None:
    blocks = [
        [f"{found.extent}.", *[_printable(found.advice.summary)] * bool(found.advice.summary)],
        _lines(found.ranking) if found.ranking else [],
        _lines(found.parameters) if found.parameters.rows and (found.start or not found.ranking) else [],
        ["Alternatives:", *_lines(found.alternatives)] if found.alternatives else [],
        [f"Warning: {_printable(warning)}" for warning in found.advice.warnings],
    ]
    click.echo("\n\n".join("\n".join(lines) for lines in blocks if lines))


def _announce(run: Run, audience: Audience = EVERYONE) -> None:
    log = run.duels.backend.log()
    judges = {told.judge for kind in (log.answers, log.ratings) for told in kind}
    contexts = {answer.duel.context for answer in log.answers} | {rating.context for rating in log.ratings}
    for noun, name, known in (("judge", audience.judge, judges), ("context", audience.context, contexts)):
        if name is not None and name not in known:
            run.notes.append(f"The {noun} {name!r} has no answers yet, so this is what the others' answers suggest.")
    run.say("Working out the result…")


def best(
    run: str,
    as_json: bool,
    judge: str | None,
    context: str | None,
    ignore: Sequence[str],
    encoding: str | None,
    study: str | None,
) -> None:
    audience = Audience.of(judge, context)
    with runs.reading(run, study, encoding, ignore) as opened:
        _announce(opened, audience)
        if as_json:
            click.echo(json.dumps(asdict(opened.duels.recommend(judge=judge, context=context)), indent=2))
        else:
            show(gather(opened.duels, judge=judge, context=context, most=0))


@contextmanager
def _pictures(run: Run) -> Iterator[pages.Picture | None]:
    """The folder's own pictures, or the program's."""
    if run.folder is not None:
        yield run.folder.file_for if run.folder.kind == "image" else None
        return
    from PIL import Image

    tuning = run.tuning
    if (
        tuning is None
        or tuning.program is None
        or f".{tuning.program.ending.lower()}" not in Image.registered_extensions()
    ):
        yield None
        return

    def picture(setting: Setting) -> Path | None:
        try:
            return render(setting, *tuning.contexts[:1])
        except (RuntimeError, OSError) as error:
            run.say(f"The report has no picture of {setting}. {error}")
            return None

    with tuning.program.renderer() as render:
        yield picture


def report(
    run: str, output: Path, title: str | None, ignore: Sequence[str], encoding: str | None, study: str | None
) -> None:
    runs.check_output(output, ".html", ".htm")
    with needs_extra("plot", "The report"):
        import matplotlib  # noqa: F401  # Its absence is better known before the fit than after.

    with runs.reading(run, study, encoding, ignore) as opened, _pictures(opened) as picture:
        _announce(opened)
        show(found := gather(opened.duels))
        opened.say("Drawing the plots…")
        pages.write_report(output, opened.duels, found, title or opened.question, picture)
    opened.say(f"Wrote {output}.")
