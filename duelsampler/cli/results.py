"""`best`, `rank` and `report`."""

from __future__ import annotations

import json
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from duelsampler.cli import runs
from duelsampler.cli.runs import Run
from duelsampler.extras import needs_extra
from duelsampler.report import pages
from duelsampler.report.findings import Findings, extent, gather
from duelsampler.report.scoring import WHAT_A_JND_IS, WHAT_AN_INTERVAL_IS, Scored
from duelsampler.report.wording import Table
from duelsampler.results.display import counted
from duelsampler.tables import export, sheets
from duelsampler.view import RunView

if TYPE_CHECKING:
    from duelsampler.media import Media

_MOST_PAIRED = 20
_MOST_PICTURES = 6
_OUR_COLUMNS = {"chance_best", "chance_better"}


def _printable(text: str) -> str:
    """A name can't move the terminal's cursor, or break a line."""
    return "".join(char if char.isprintable() or char == "\N{NO-BREAK SPACE}" else repr(char)[1:-1] for char in text)


def _lines(table: Table) -> list[str]:
    rows = [[_printable(cell) for cell in row] for row in (table.header, *table.rows)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows] + [table.note] * bool(table.note)


def _echo(*blocks: list[str]) -> None:
    click.echo("\n\n".join("\n".join(lines) for lines in blocks if lines))


def _warnings(warnings: list[str]) -> list[str]:
    return [f"Warning: {_printable(warning)}" for warning in warnings]


def show(found: Findings) -> None:
    _echo(
        [f"{found.extent}.", *[_printable(found.advice.summary)] * bool(found.advice.summary)],
        _lines(found.front) if found.front else [],
        _lines(found.ranking) if found.ranking and found.ranked else [],
        _lines(found.parameters) if found.parameters.rows and (found.start or not found.ranked) else [],
        ["Alternatives:", *_lines(found.alternatives)] if found.alternatives else [],
        _lines(found.roles) if found.roles else [],
        [found.reading] * bool(found.reading),
        _warnings(found.advice.warnings),
    )


def _announce(run: Run, view: RunView) -> None:
    log, audience = view.log, view.audience
    judges = {told.judge for kind in (log.answers, log.ratings) for told in kind}
    contexts = {answer.duel.context for answer in log.answers} | {rating.context for rating in log.ratings}
    for noun, name, known in (("judge", audience.judge, judges), ("context", audience.context, contexts)):
        if name is not None and name not in known:
            run.notes.append(f"The {noun} {name!r} has no answers yet, so this is what the others' answers suggest.")
    run.say("Working out the result…")


def best(
    run: str, as_json: bool, judge: str | None, context: str | None, panel: bool, study: str | None, **table: Any
) -> None:
    with runs.reading(run, study, **table) as opened:
        _announce(opened, view := RunView(opened.duels, judge, context, panel))
        if as_json:
            click.echo(json.dumps(asdict(view.recommend()), indent=2))
        else:
            show(gather(view, brief=True))


def rank(
    run: str,
    as_json: bool,
    output: Path | None,
    judge: str | None,
    context: str | None,
    panel: bool,
    pairs: bool,
    top: int | None,
    study: str | None,
    **table: Any,
) -> None:
    if top is not None and not pairs:
        raise ValueError("--top says how many settings --pairs compares. Add --pairs, or leave it out.")
    if output is not None:
        runs.check_replaceable(output, "scores", _OUR_COLUMNS)
    with runs.reading(run, study, **table) as opened:
        view = RunView(opened.duels, judge, context, panel)
        if not view.log.answers and not view.log.ratings and not view.taught:
            raise ValueError(f"{run} has no answers yet, so there is nothing to score.")
        _announce(opened, view)
        scored, warnings, top = Scored.of(view.verdict), _warnings(view.recommend().warnings), top or _MOST_PAIRED
        if output is None and not as_json:
            lines = _lines(scored.pairs_table(top) if pairs else scored.table())
            _echo([f"{extent(view.sources)}."], lines, [f"{WHAT_A_JND_IS} {WHAT_AN_INTERVAL_IS}"], warnings)
            return
        opened.say(*warnings)
        if pairs:
            noun, found = "difference", scored.pairs(top)
            records, rows = [{"a": a, "b": b} | asdict(gap) for a, b, gap in found], export.pairs(view.space, found)
        else:
            noun, records, rows = "score", [*map(asdict, scored.scores)], export.scores(view.space, scored.scores)
        if as_json:
            click.echo(json.dumps(records, indent=2))
        if output is not None:
            sheets.write(output, rows, f"{noun}s")
            click.echo(f"Wrote {counted(len(records), noun)} to {output}.", err=as_json)


@contextmanager
def _picture_files(run: Run) -> Iterator[Callable[..., Path] | None]:
    """A `render`, if the folder or the program has pictures."""
    from duelsampler.media import kind_of

    program = run.tuning.program if run.tuning else None
    if run.folder is not None:
        yield run.folder.file_for if run.folder.kind == "image" else None
    elif program is not None and kind_of(Path(f"output.{program.ending}")) == "image":
        with program.renderer() as render:
            yield render
    else:
        yield None


def _pictures(run: Run, found: Findings, folder: Path) -> Iterator[tuple[str, Media]]:
    """In the first context."""
    from duelsampler.media import capture

    start = [] if found.start is None else [("Start", found.start)]
    shown = found.leaders(_MOST_PICTURES) or [("Recommended", found.advice.params), *start]
    with _picture_files(run) as render:
        if render is None or not found.has_answers:
            return
        for caption, setting in shown:
            try:
                yield caption, capture(render(setting, *run.contexts[:1]), folder)
            except (RuntimeError, OSError, ValueError) as error:
                run.say(f"The report has no picture of {setting}. {error}")


def report(run: str, output: Path, title: str | None, panel: bool, study: str | None, **table: Any) -> None:
    runs.check_output(output, ".html", ".htm")
    with needs_extra("plot", "The report"):
        import matplotlib  # noqa: F401  # Its absence is better known before the fit than after.

    with runs.reading(run, study, **table) as opened, tempfile.TemporaryDirectory() as folder:
        _announce(opened, view := RunView(opened.duels, panel=panel))
        show(found := gather(view))
        opened.say("Drawing the plots…")
        pages.write_report(output, view, found, title or opened.question, list(_pictures(opened, found, Path(folder))))
    opened.say(f"Wrote {output}.")
