"""What RUN stands for, opened. A run that is to be changed is locked meanwhile, and saved afterwards."""

from __future__ import annotations

import getpass
import json
import logging
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from duelsampler.cli import folder as folders
from duelsampler.cli import tuning as tunings
from duelsampler.extras import needs_extra
from duelsampler.files import locked
from duelsampler.log.duels import digest
from duelsampler.optimizer import Optimizer
from duelsampler.report.findings import describe
from duelsampler.report.wording import some
from duelsampler.results.display import FILE
from duelsampler.space.parameters import Categorical
from duelsampler.space.space import Space
from duelsampler.tables import sheets
from duelsampler.tables.layouts import Layout
from duelsampler.tables.reading import BareTable, TableFile
from duelsampler.verbs import Duels
from duelsampler.view import RunView

if TYPE_CHECKING:
    from duelsampler.integrations.ax import DuelExperiment


@dataclass(frozen=True)
class TableOptions:
    """How the command line says that a table is to be read."""

    encoding: str | None = None
    columns: dict[str, str] | None = None
    winner: dict[str, str] | str | None = None
    shown: str | None = None
    ignore: Sequence[str] = ()

    def load(self, path: Path) -> TableFile:
        return TableFile.load(path, self.encoding, Layout.of(self.columns, self.winner, self.shown))


@dataclass
class Run:
    duels: Duels
    save: Callable[[], None] = lambda: None  # An Optuna study stores each answer itself, and a bare table none.
    tuning: tunings.Tuning | None = None
    folder: folders.Folder | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def question(self) -> str | None:
        """The TOML file's, or else the last that `judge` was given."""
        return (RunView(self.duels).log.form | (self.tuning.page if self.tuning else {})).get("question")

    @property
    def contexts(self) -> list[str]:
        return self.tuning.contexts if self.tuning else self.folder.contexts if self.folder else []

    @classmethod
    def kept_in(cls, file: Path, duels: Optimizer | DuelExperiment) -> Run:
        return cls(duels, lambda: duels.save(file))

    def say(self, *lines: str) -> None:
        """Progress, after any notes from opening the run. Those wait until now, so that a mistake is a single line."""
        for line in (*self.notes, *lines):
            click.echo(line, err=True)
        self.notes.clear()


def check_output(path: Path, *endings: str) -> None:
    if path.suffix.lower() not in endings:
        raise ValueError(f"{path}: the name must end in {' or '.join(endings)}.")
    if not path.parent.is_dir():
        raise ValueError(f"{path}: there is no folder {path.parent}.")


def check_replaceable(path: Path, what: str, columns: set[str]) -> None:
    """Only an earlier table with one of these columns is written over. Any other may be the only copy of answers."""
    check_output(path, *sheets.ENDINGS)
    if path.is_file() and path.stat().st_size:
        try:
            earlier = sheets.read(path, "utf-8", lambda rows: 0 if rows and columns & {*rows[0]} else None)
        except ValueError:
            earlier = []
        if not earlier:
            raise ValueError(f"{path} exists, and is not an earlier table of {what}. Choose another name with -o.")


def _resumed(source: Path, file: Path, saved: Optimizer, space: Space) -> Run:
    """The saved run, in the space that `source` describes today."""
    run, before = Run.kept_in(file, saved), RunView(saved).space
    if (before.allowed, list(before.constraints)) != (space.parameters, list(space.constraints)):
        try:
            saved.change_space(space.parameters, constraints=space.constraints)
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


def _known(saved: Optimizer | None, to_judge: bool) -> folders.Known:
    parameters = RunView(saved).space.allowed if saved else {}
    choices = {choice for p in parameters.values() if isinstance(p, Categorical) for choice in p.choices}
    return folders.Known(flat=FILE in parameters, sound=() if to_judge else choices)


def described_by(source: Path, file: Path | None = None, strategy: str | None = None, to_judge: bool = False) -> Run:
    """The run of a TOML file or a folder. Unless one is named, it keeps its strategy."""
    file = file or file_of(source)
    saved = Optimizer.load(file) if file.exists() else None
    known = _known(saved, to_judge)
    tuning = None if source.is_dir() else tunings.load(source, known)
    strategy = strategy or (tuning.strategy if tuning else None)
    if saved is not None and strategy is not None:
        saved = Optimizer.load(file, strategy=strategy)
    if tuning is None:
        folder = folders.load(source, known)
        duels = saved or Optimizer(folder.space.parameters, strategy=strategy or "auto")
        run = _resumed(source, file, duels, folder.space)
        run.folder = folder
    else:
        run = _resumed(source, file, saved or tuning.new_run(strategy), tuning.space)
        if tuning.prior not in (None, RunView(run.duels).config.prior):
            run.notes.append(f"The prior in {source} is not used: the run began without it.")
        run.tuning, run.folder = tuning, tuning.folder
        if tuning.start not in (None, first := RunView(run.duels).given_start):
            began = f"at {first}" if first else "without one"
            run.notes.append(f"The start in {source} is not used: the run began {began}.")
    run.notes += run.folder.notes if run.folder else []
    return run


def _saved(path: Path) -> Run:
    try:
        record = json.loads(data := path.read_bytes())
    except (ValueError, RecursionError):
        record = None  # Optimizer.load says what is wrong with it.
    if isinstance(record, list):
        raise ValueError(f"{path} is JSON, but not a saved run. For a table, save it as .jsonl, .csv or .xlsx.")
    if record is None and path.suffix.lower() != ".json" and b"duelsampler" not in data:
        raise ValueError(f"{sheets.unreadable(path)} Nor is it a saved run.")
    if not isinstance(record, dict) or record.get("_type") != "Client":
        return Run.kept_in(path, Optimizer.load(path))
    with needs_extra("ax", f"{path}, a saved Ax client,"):
        from ax.utils.common.logger import set_ax_logger_levels

    from duelsampler.integrations.ax import DuelExperiment

    set_ax_logger_levels(logging.WARNING)
    return Run.kept_in(path, DuelExperiment.load(path))


def _bare(path: Path, options: TableOptions) -> Run:
    table = BareTable(options.load(path), options.ignore)
    notes = [f"The space, inferred from the columns of {path}:"]
    notes += [f"  {name}: {values}" for name, values in describe(RunView(table.duels).space).rows]
    notes += [f"Passed over the columns {some(table.unused_columns)}."] * bool(table.unused_columns)
    return Run(table.duels, notes=notes + table.notes)


def is_storage(name: str, study: str | None) -> bool:
    return "://" in name or study is not None or Path(name).suffix in (".db", ".sqlite", ".sqlite3", ".journal", ".log")


def _is_table(name: str, study: str | None) -> bool:
    return Path(name).suffix.lower() in sheets.READABLE and not is_storage(name, study) and not Path(name).is_dir()


@contextmanager
def reading(name: str, study: str | None, **table_options: Any) -> Iterator[Run]:
    if _is_table(name, study):
        yield _bare(Path(name), TableOptions(**table_options))
    elif any(table_options.values()):
        raise ValueError("--columns, --winner, --shown, --ignore and --encoding are for a RUN that is a bare table.")
    elif is_storage(name, study):
        from duelsampler.cli import studies

        with studies.opened(name, study) as duels:
            yield Run(duels)
    else:
        yield described_by(Path(name)) if describes_a_run(Path(name)) else _saved(Path(name))


def _lock(name: str, study: str | None) -> AbstractContextManager[object]:
    if is_storage(name, study):  # Records are only added there, but two commands would still ask the same duels.
        return locked(Path(tempfile.gettempdir(), f"duelsampler-{digest(getpass.getuser(), name)}"))
    Path(name).stat()  # A mistyped name must leave no lock file.
    return locked(file_of(Path(name)))


@contextmanager
def changing(name: str, study: str | None) -> Iterator[Run]:
    if _is_table(name, study):
        raise ValueError(f"{name} is a table, which can't keep a run. RUN comes first: a TOML file, or a saved run.")
    with _lock(name, study), reading(name, study) as run:
        yield run
        run.save()
