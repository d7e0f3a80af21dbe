"""A table's file, read and checked against a run before anything is stored."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from duelsampler.backend import Backend
from duelsampler.callbacks import making_for
from duelsampler.integrations.trials import TrialBackend
from duelsampler.tables import matching, sheets, storing
from duelsampler.tables.header import CODES, Header, find_header
from duelsampler.tables.infer import infer
from duelsampler.tables.rows import RowReader

ENCODING = "utf-8-sig"


@dataclass(frozen=True)
class TableFile:
    path: Path
    headers: Sequence[Header]  # one for each sheet that holds a table

    @classmethod
    def load(cls, path: Path, encoding: str | None = None) -> TableFile:
        headers = [Header(sheet) for sheet in sheets.read(path, encoding or ENCODING, find_header)]
        if not headers:
            raise ValueError(f"{path} has no header row with a column 'winner' or 'rating' beside the parameters'.")
        return cls(path, headers)


def _learn_space(backend: TrialBackend, table: TableFile) -> None:
    """A new study learns its space from its trials, so make one of each shape. The rows will reuse them."""
    shapes = {
        frozenset(setting): (setting, context) for setting, context in infer(table.headers, (), True).settings[::-1]
    }
    for setting, context in shapes.values():
        try:
            with making_for(context):
                backend.attach_trial(setting)
        except ValueError:
            # The table spells a name or a value otherwise than the code. One free trial shows how the code does.
            backend.propose_trial(lambda _: None)
            return


class Reading:
    """What a table would add to a run."""

    def __init__(self, backend: Backend, table: TableFile, correct: bool = False) -> None:
        engine, log = backend.read()
        if not engine.space.parameters and isinstance(backend, TrialBackend):
            if not backend.runs_trials:
                raise ValueError(
                    f"{table.path} can't be read: the study has no trials, and its sampler no search_space."
                )
            _learn_space(backend, table)
            engine, log = backend.read()
        reader = RowReader(engine.space, log)
        rows = [row for header in table.headers for row in reader.rows(header)]
        self._backend, self._steps = backend, matching.plan(rows, log, table.path.name, correct)
        storing.check(self._steps, backend, engine.space, log, str(table.path))
        self.unused_columns = list(dict.fromkeys(reader.unused))
        self.new = sum(step.row.is_answer for step in self._steps)  # corrections included
        self.corrected = sum(step.corrects for step in self._steps)
        self.blank = sum(row.said is None for row in rows)
        coded = {row.known.id for row in rows if row.known is not None and row.line[CODES[0]]}
        self.has_open_samples = not coded <= log.closed.keys()
        self.known = sum(row.is_answer for row in rows) - self.new

    def store(self) -> None:
        with self._backend.batch():
            for step in self._steps:
                storing.store(step, self._backend)
