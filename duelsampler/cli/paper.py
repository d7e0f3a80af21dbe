"""`ask`, `tell` and `export`: duels out as a table, and answers back in."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click
import numpy as np

from duelsampler import tables
from duelsampler.cli import runs
from duelsampler.cli.runs import Run, TableOptions
from duelsampler.log.duels import Audience, Duel, clean_judge, digest
from duelsampler.report import pages
from duelsampler.report.roster import roster_table
from duelsampler.report.wording import some
from duelsampler.results.display import counted
from duelsampler.tables import export as exports
from duelsampler.tables import sheets
from duelsampler.tables.reading import Reading, TableFile
from duelsampler.view import RunView

_RANKED_OPTIONS = 4


def sample_codes(duels: Sequence[Duel]) -> dict[str, list[int]]:
    """A different random number for each sample, even for two of one setting: a judge must not know it again."""
    count = sum(len(duel.options) for duel in duels)
    lowest = 100 if count <= 900 else 1000
    rng = np.random.default_rng(int(digest([duel.id for duel in duels]), 16))
    codes = iter((lowest + rng.permutation(9 * lowest)).tolist())
    return {duel.id: list(itertools.islice(codes, len(duel.options))) for duel in duels}


def _has_content(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0


def _make_way(run: Run, path: Path) -> None:
    """A table is not written over while it is the only copy of an answer, or the only key to samples' codes."""
    if not _has_content(path):
        return
    try:
        reading = Reading(run.duels, TableFile.load(path))
    except ValueError as error:
        raise ValueError(
            f"{path} exists, and may hold answers that the run lacks. Choose another name with -o."
        ) from error
    if reading.new:
        raise ValueError(
            f"{path} holds {counted(reading.new, 'answer')} that the run lacks. "
            "Read it with 'duelsampler tell' first, or choose another name with -o."
        )
    if reading.has_open_samples:
        names = (path.with_stem(f"{path.stem}-earlier-{number}") for number in itertools.count(1))
        path.rename(kept := next(name for name in names if not name.exists()))
        run.notes.append(f"The earlier {path} has the codes of duels that are still open, so it is kept as {kept}.")


def _check_form(path: Path) -> None:
    runs.check_output(path, ".html", ".htm")
    if _has_content(path) and pages.FORM_MARK.encode() not in path.read_bytes():
        raise ValueError(f"{path} exists, and is not an earlier form. Choose another name with --form.")


def ask(
    run: str,
    count: int,
    output: Path,
    form: Path | None,
    judges: Sequence[str],
    contexts: Sequence[str],
    answer: str | None,
    options: int | None,
    question: str | None,
    study: str | None,
) -> None:
    runs.check_output(output, *sheets.ENDINGS)
    _check_form(form := form or output.with_suffix(".html"))
    judges = list(dict.fromkeys(filter(None, map(clean_judge, judges))))
    with runs.changing(run, study) as opened:
        tuning, view = opened.tuning, RunView(opened.duels)
        answer, log = answer or (tuning.page.get("answer", "pick") if tuning else "pick"), view.log
        if tuning is not None and answer in ("pick", "rank") and tuning.page.get("answer") != "slider":
            options = options or tuning.options
        size = options or (int(min(_RANKED_OPTIONS, view.space.size)) if answer == "rank" else 2)
        if answer == "graded" and size != 2:
            raise ValueError("The seven-point scale compares two options, so leave out --options.")
        turns: Sequence[str | None] = contexts or opened.contexts or [None]
        log.check_room([*(Audience(judge) for judge in judges), *(Audience.of(None, context) for context in turns)])
        _make_way(opened, output)
        first = len(log.duels)  # Short batches then take the contexts in turn too.
        duels = [opened.duels.ask(size, context=turns[(first + n) % len(turns)]) for n in range(count)]
        codes = sample_codes(duels)
        sheets.write(output, exports.forms(RunView(opened.duels).space, duels, codes, judges, answer))
        pages.write_form(form, duels, codes, judges, question or opened.question, answer)
    opened.say()
    click.echo(f"Wrote {counted(count, 'duel')} to {output}, and the judges' form to {form}.")


def tell(run: str, table: Path, correct: bool, study: str | None, **table_options: Any) -> None:
    with runs.changing(run, study) as opened:
        reading = Reading(opened.duels, TableOptions(**table_options).load(table), correct)
        reading.store()
    opened.say(
        *[f"Passed over the columns {some(reading.unused_columns)}."] * bool(reading.unused_columns), *reading.notes
    )
    details = {
        "of them corrections": reading.corrected,
        "read before": reading.known,
        "still to fill in": reading.blank,
    }
    more = ", ".join(f"{number:,} {what}" for what, number in details.items() if number)
    click.echo(f"Read {counted(reading.new, 'new answer')} from {table}{f' ({more})' if more else ''}.")


def export(run: str, output: Path | None, judges: bool, study: str | None) -> None:
    runs.check_output(output := output or Path("judges.csv" if judges else "answers.csv"), *sheets.ENDINGS)
    with runs.reading(run, study) as opened:
        if judges:
            runs.check_replaceable(output, "judges", {"checks_missed"})
            sheets.write(output, roster_table(RunView(opened.duels).log), "judges")
        else:
            _make_way(opened, output)
            tables.write(opened.duels, output)
    opened.say()
    click.echo(f"Wrote {output}.")
