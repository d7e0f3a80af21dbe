"""`judge`: the page, for a TOML file's program or a folder's files."""

from __future__ import annotations

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import click

from duelsampler.cli import results, runs
from duelsampler.cli.program import Program, interruptible
from duelsampler.cli.runs import Run
from duelsampler.cli.tuning import Tuning
from duelsampler.extras import needs_extra
from duelsampler.files import locked
from duelsampler.report.findings import gather
from duelsampler.results.display import counted
from duelsampler.view import RunView

with needs_extra("web", "duelsampler judge"):
    from duelsampler.media import kind_of
    from duelsampler.web.server import Server

_SHAPE = {"answer", "n_options"}


class _NoTraceback(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return record.getMessage()


@contextmanager
def _in_a_terminal() -> Iterator[None]:
    """The page's troubles are printed."""
    logger, handler = logging.getLogger("duelsampler.web"), logging.StreamHandler()
    handler.setFormatter(_NoTraceback())
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)


def _checked_program(tuning: Tuning) -> Program:
    """Checks what only the page needs of the file."""
    if (program := tuning.program) is None:
        raise ValueError("it has no command, so there is nothing to show. For paper forms, use 'duelsampler ask'.")
    if not program.is_installed:
        raise ValueError(f"command: the program {program.arguments[0]!r} is not installed, or not on the PATH.")
    used = program.uses(tuning.space.names)
    if tuning.contexts and "context" not in used:
        raise ValueError("command: it has no {context}, so every context would look the same.")
    if used.isdisjoint(tuning.space.names):
        raise ValueError(
            f"command: it has no parameter, such as {{{tuning.space.names[0]}}}, so every option would be the same."
        )
    if kind_of(Path(f"output.{program.ending}")) is None:
        raise ValueError(
            f"output: a browser can't show a .{program.ending} file. Make one such as png, wav, mp4 or txt."
        )
    return program


def _page_of(tuning: Tuning) -> dict[str, Any]:
    for context in (tuning.contexts or [""]) if tuning.reference else ():
        if not (file := tuning.reference_file(context)).is_file():
            raise ValueError(f"reference: there is no file {file}.")
    page = {"n_options": tuning.options, "reference": tuning.reference_file if tuning.reference else None}
    return tuning.page | {name: value for name, value in page.items() if value is not None}


def _over(earlier: dict[str, Any], later: dict[str, Any]) -> dict[str, Any]:
    """The kind of answer and the number of options go together, so naming either replaces both."""
    replaced = _SHAPE if _SHAPE & later.keys() else set()
    return {name: value for name, value in earlier.items() if name not in replaced} | later


def _are_files(run: Run) -> bool:
    """Whether the contexts are files' names."""
    if run.folder is not None or run.tuning is None:
        return True
    return all(os.path.exists(run.tuning.path.parent / context) for context in run.contexts)


@contextmanager
def _renderer(run: Run) -> Iterator[Callable[..., Path]]:
    if run.folder is not None:
        yield run.folder.file_for
        return
    assert run.tuning is not None
    program, names = _checked_program(run.tuning), run.tuning.space.names
    used = program.uses(names)
    run.notes += [f"The command has no {{{name}}}, so that changes nothing." for name in names if name not in used]
    with program.renderer() as render:
        yield render


def judge(
    source: Path,
    question: str | None,
    answer: str | None,
    options: int | None,
    rank: bool | None,
    save: Path | None,
    host: str,
    port: int,
    public_url: str | None,
) -> None:
    if not runs.describes_a_run(source):
        raise ValueError(f"{source} is neither a .toml file nor a folder, so there is nothing to show.")
    with _in_a_terminal(), interruptible(), ExitStack() as stack:
        with locked(file := save or runs.file_of(source)):  # Two first starts must not each begin a run of their own.
            run = runs.described_by(source, file, None if rank is None else "rank" if rank else "auto", to_judge=True)
            flags = {"question": question, "answer": answer, "n_options": options}
            given = {name: value for name, value in flags.items() if value is not None}
            try:
                render = stack.enter_context(_renderer(run))
                kept = RunView(run.duels).log.form
                page = _over(kept, (_page_of(run.tuning) if run.tuning else {}) | given)
                page |= {"contexts": run.contexts or None, "file_contexts": _are_files(run)}
                if run.folder is not None and page.get("answer") == "slider":
                    raise ValueError("a slider needs values in an order, and a folder's files have none.")
                server = Server(run.duels, render, host, port, save_to=file, public_url=public_url, **page)
            except (TypeError, ValueError) as error:
                raise ValueError(f"{source}: {error}") from error
            if (form := _over(kept, given)) != kept:
                run.duels.backend.store(*RunView(run.duels).log.forming(form))
                run.save()
        before = len(run.duels.history)
        going_on = f"Going on from {counted(before, 'answer')}. " * bool(before)
        run.say(f"{going_on}Answers are kept in {file}. Stop with Finish or Ctrl-C.")
        greeting = f"Judge at {server.links.owner}"
        if server.links.owner_key:
            greeting += f"\nThat link has Results and Finish, so keep it. Give other judges {server.links.judge}"
        if (saved := server.run(greeting)) != file:
            raise ValueError(f"{file} can't be written, so the answers are in {saved}. To go on, pass that as --save.")
    run.save()
    if run.duels.history:
        run.say(f"The answers are saved in {file}. Working out the result, which Ctrl-C may cut short…")
        results.show(gather(RunView(run.duels), brief=True))
    if not run.duels.should_stop():
        click.echo(f"\nTo go on, run the same command again. It starts from the answers in {file}.")
