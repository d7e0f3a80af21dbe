"""What RUN stands for, opened. A run that is to be changed is locked meanwhile, and saved afterwards."""

from __future__ import annotations

import getpass
import json
import logging
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import click

from duelsampler.cli import tuning as tunings
from duelsampler.extras import needs_extra
from duelsampler.files import locked
from duelsampler.log.duels import digest
from duelsampler.optimizer import Optimizer
from duelsampler.report.findings import counted, describe
from duelsampler.space.space import Setting, Space
from duelsampler.tables.infer import infer
from duelsampler.tables.reading import Reading, TableFile
from duelsampler.verbs import Duels

if TYPE_CHECKING:
    from duelsampler.cli.folder import Folder

_TABLES = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xls", ".ods", ".numbers")
_MOST_NAMED = 5


@dataclass
class Run:
    duels: Duels
    file: Path | None = None  # An Optuna study has none, nor has a bare table.
    tuning: tunings.Tuning | None = None
    folder: Folder | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def question(self) -> str | None:
        return self.tuning.question if self.tuning else None

    def say(self, *lines: str) -> None:
        """Progress, after any notes from opening the run. Those wait until now, so that a mistake is a single line."""
        for line in (*self.notes, *lines):
            click.echo(line, err=True)
        self.notes.clear()


def some(names: Sequence[str]) -> str:
    return ", ".join(map(repr, names[:_MOST_NAMED])) + f" and {len(names) - _MOST_NAMED:,} more" * (
        len(names) > _MOST_NAMED
    )


def check_output(path: Path, *endings: str) -> None:
    if path.suffix.lower() not in endings:
        raise ValueError(f"{path}: the name must end in {' or '.join(endings)}.")
    if not path.parent.is_dir():
        raise ValueError(f"{path}: there is no folder {path.parent}.")


def _resumed(source: Path, file: Path, space: Space, start: Setting | None = None, seed: int | None = None) -> Run:
    """The run in `file`, in the space that `source` describes today. Without that file, a new one."""
    if not file.exists():
        try:
            return Run(Optimizer(space.parameters, seed=seed, start=start, constraints=space.constraints), file)
        except ValueError as error:
            raise ValueError(f"{source}: {error}") from error
    optimizer = Optimizer.load(file)
    run, before = Run(optimizer, file), optimizer.backend.space()
    if (before.allowed, list(before.constraints)) != (space.parameters, list(space.constraints)):
        try:
            optimizer.change_space(space.parameters, constraints=space.constraints)
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"{source} no longer fits the answers in {file}: {error} To begin anew, rename that file."
            ) from error
        run.notes.append(f"{source} has changed. The earlier answers still count.")
    return run


def describes_a_run(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() == ".toml"


def file_of(source: Path) -> Path:
    """Where the answers are kept."""
    if source.is_dir():
        return source / ".duelsampler.json"
    return source.with_suffix(".json") if describes_a_run(source) else source


def described_by(source: Path, file: Path | None = None) -> Run:
    """The run of a TOML file or a folder."""
    if not source.is_dir():
        tuning = tunings.load(source)
        run = _resumed(source, file or file_of(source), tuning.space, tuning.start, tuning.seed)
        run.tuning = tuning
        if tuning.start not in (None, first := run.duels.backend.given_start()[0]):
            run.notes.append(
                f"The start in {source} is not used: the run began {f'at {first}' if first else 'without one'}."
            )
        return run
    with needs_extra("web", "Judging a folder"):
        from duelsampler.cli import folder as folders

    folder = folders.load(source)
    run = _resumed(source, file or file_of(source), folder.space)
    run.folder = folder
    if folder.left_out:
        run.notes.append(
            f"Taking the {counted(len(folder.files), f'{folder.kind} file')}, and not {some(folder.left_out)}."
        )
    return run


def _saved(path: Path) -> Run:
    try:
        record = json.loads(path.read_bytes())
    except (ValueError, RecursionError):
        record = None  # Optimizer.load says what is wrong with it.
    if not isinstance(record, dict) or record.get("_type") != "Client":
        return Run(Optimizer.load(path), path)
    with needs_extra("ax", f"{path}, a saved Ax client,"):
        from ax.utils.common.logger import set_ax_logger_levels

    from duelsampler.integrations.ax import DuelExperiment

    set_ax_logger_levels(logging.WARNING)
    return Run(DuelExperiment.load(path), path)


def _bare(path: Path, encoding: str | None, ignore: Sequence[str]) -> Run:
    table = TableFile.load(path, encoding)
    parameters = infer(table.headers, ignore).parameters
    try:
        optimizer = Optimizer(parameters, seed=0)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error
    reading = Reading(optimizer.backend, table)
    if not reading.new:
        raise ValueError(f"{path} has no answers yet: fill in the column 'winner'.")
    reading.store()
    notes = [f"The space, inferred from the columns of {path}:"]
    notes += [f"  {name}: {values}" for name, values in describe(optimizer.backend.space()).rows]
    notes += [f"Not taken for parameters: {some(reading.unused_columns)}."] * bool(reading.unused_columns)
    return Run(optimizer, notes=notes)


def _is_storage(name: str, study: str | None) -> bool:
    return "://" in name or study is not None or Path(name).suffix in (".db", ".sqlite", ".sqlite3", ".journal", ".log")


def _is_table(name: str, study: str | None) -> bool:
    return not _is_storage(name, study) and Path(name).suffix.lower() in _TABLES and not Path(name).is_dir()


@contextmanager
def reading(name: str, study: str | None, encoding: str | None = None, ignore: Sequence[str] = ()) -> Iterator[Run]:
    if _is_table(name, study):
        yield _bare(Path(name), encoding, ignore)
    elif encoding or ignore:
        raise ValueError("--ignore and --encoding are for a RUN that is a bare table.")
    elif _is_storage(name, study):
        from duelsampler.cli import studies

        with studies.opened(name, study) as duels:
            yield Run(duels)
    else:
        yield described_by(Path(name)) if describes_a_run(Path(name)) else _saved(Path(name))


def _lock(name: str, study: str | None) -> AbstractContextManager[object]:
    if _is_storage(name, study):  # Records are only added there, but two commands would still ask the same duels.
        return locked(Path(tempfile.gettempdir(), f"duelsampler-{digest(getpass.getuser(), name)}"))
    Path(name).stat()  # A mistyped name must leave no lock file.
    return locked(file_of(Path(name)))


@contextmanager
def changing(name: str, study: str | None) -> Iterator[Run]:
    if _is_table(name, study):
        raise ValueError(f"{name} is a table, which can't keep a run. RUN comes first: a TOML file, or a saved run.")
    with _lock(name, study), reading(name, study) as run:
        yield run
        if run.file is not None:
            run.duels.backend.save(run.file)
