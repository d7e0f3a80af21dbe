"""Ax's SQL storage, shared safely between programs.

Ax's own saves write one program's copy over the rows, and delete the trials that it does not know. So
we write rows one by one, each time under a lock and after reading what is new. Each write of records
also adds an *entry*: an analysis card, the one row of an experiment that those saves leave alone. It
holds the records and their trials' settings, so whatever they delete can be put back.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from ax.api.client import Client
from ax.core.base_trial import BaseTrial
from ax.core.data import Data
from ax.core.search_space import SearchSpace
from ax.core.trial_status import TrialStatus
from ax.storage.sqa_store import sqa_classes as tables
from ax.storage.sqa_store.db import get_session, session_scope
from ax.utils.common.executils import retry_on_exception
from sqlalchemy import column, select, table, update
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import Session

from duelsampler.integrations.ax import private
from duelsampler.integrations.ax.ledger import DEAD, KEY, NO_TRIAL, Note, joined

Entry = dict[str, Any]  # {"records": {key: record}, "trials": {id: {"index": ..., "parameters": ...}}}
_Card, _Trial, _Data = tables.SQAAnalysisCard, tables.SQATrial, tables.SQAData
# The same rows with plain columns. Ax's own column types keep SQLAlchemy from caching a query, and make it warn.
_PLAIN = table(_Trial.__tablename__, *(column(own.name) for own in _Trial.__table__.columns))
_CARD = {"name": KEY, "title": "Answers", "subtitle": "An entry in duelsampler's log.", "dataframe_json": "{}"}


@dataclass
class Change:
    """What one transaction writes."""

    trials: Sequence[BaseTrial] = ()  # New, or with a new status.
    notes: dict[int, Note] = field(default_factory=dict)
    entry: Entry | None = None
    search_space: SearchSpace | None = None


class Database:
    def __init__(self, client: Client) -> None:
        self._client, self._experiment = client, private.experiment_of(client)
        self._encoder, self._decoder = client.db_settings.encoder, client.db_settings.decoder
        self._id = self._experiment.db_id
        self._last_entry = 0
        with session_scope() as session:
            self._measured = self._measurements(session)

    def new_entries(self) -> tuple[list[Entry], Callable[[], None]]:
        """The entries not yet dealt with, and a function to call once they have been."""
        with session_scope() as session:
            rows = self._new_cards(session)

        def done() -> None:
            self._last_entry = max([self._last_entry, *(row.id for row in rows)])

        return [json.loads(row.blob) for row in rows], done

    def new_keys(self) -> set[str]:
        """The keys of the records in those entries. It is for a `prepare`, whose transaction it leaves open."""
        return {key for row in self._new_cards(get_session()) for key in json.loads(row.blob)["records"]}

    def _new_cards(self, session: Session) -> list[Any]:
        cards = session.query(_Card.id, _Card.blob).filter_by(experiment_id=self._id, name=KEY)
        return cards.filter(_Card.id > self._last_entry).order_by(_Card.id).all()

    def catch_up(self) -> None:
        """Reads what other programs did through Ax: trials that they made, measured or gave up."""
        trials = self._experiment.trials
        with session_scope() as session:
            statuses = session.execute(
                select(_PLAIN.c["index"], _PLAIN.c.status).filter_by(experiment_id=self._id)
            ).all()
            if unknown := [index for index, _ in statuses if index not in trials]:
                self._load(session, _Trial.index.in_(unknown))
            for index, status in statuses:
                if TrialStatus(status).is_terminal and not trials[index].status.is_terminal:
                    trials[index].mark_as(TrialStatus(status), unsafe=True)
            measured = self._measurements(session)
        for index, text in measured.items():
            if index in trials and text != self._measured.get(index):
                data = self._decoder.data_from_sqa(_Data(data_json=text))
                if not data.empty:
                    self._experiment.attach_data(data)
        self._measured = measured

    def _measurements(self, session: Session) -> dict[int, str]:
        singles = session.query(_Trial.index).filter_by(experiment_id=self._id, is_batch=False)
        rows = session.query(_Data.trial_index, _Data.data_json).filter_by(experiment_id=self._id)
        return dict(rows.filter(_Data.trial_index.in_(singles.scalar_subquery())).all())

    def _load(self, session: Session, which: Any) -> None:
        rows = session.query(_Trial).filter_by(experiment_id=self._id).filter(which).order_by(_Trial.id).all()
        for row in rows:
            generated = any(run.generation_strategy_id is not None for run in row.generator_runs)
            private.adopt(self._client, self._decoder.trial_from_sqa(row, self._experiment), generated)
        if rows:
            found = session.query(_Data).filter_by(experiment_id=self._id)
            found = found.filter(_Data.trial_index.in_([row.index for row in rows]))
            parts = [self._decoder.data_from_sqa(data) for data in found]
            private.add_rows(self._experiment, (row for part in parts for row in private.rows_of(part)))

    # Among other things, that is the error for a deadlock, and for a lock that is held too long.
    @retry_on_exception(exception_types=(OperationalError,), retries=4, initial_wait_seconds=1)
    def commit(self, prepare: Callable[[], Change]) -> Change:
        """Stores all of the change or none. `prepare` runs under the lock, and may add trials to the experiment."""
        experiment, made, data = self._experiment, [], None
        try:
            with session_scope() as session:
                own_row = session.query(tables.SQAExperiment).filter_by(id=self._id)
                own_row.update({"is_test": tables.SQAExperiment.is_test})  # It locks on SQLite too.
                self._load(session, _Trial.index > max(experiment.trials, default=-1))
                data, count = experiment.data, len(experiment.trials)
                change = prepare()
                made = list(change.trials[len(change.trials) - (len(experiment.trials) - count) :])
                self._write(session, change)
                return change
        except BaseException:
            for trial in made:
                private.forget(trial)
            if made:
                experiment.data = data
            raise

    def _write(self, session: Session, change: Change) -> None:
        self._insert(session, [trial for trial in change.trials if trial.db_id is None])
        for trial in change.trials:
            if trial.status in DEAD:
                row = update(_PLAIN).filter_by(**self._row_of(trial))
                session.execute(row.values(status=trial.status.value, failed_reason=trial.status_reason))
        for index, note in change.notes.items():
            if index != NO_TRIAL:  # The entry holds that one.
                self._add_note(session, self._row_of(self._experiment.trials[index]), note)
        if change.entry is not None:
            session.add(_Card(experiment_id=self._id, timestamp=datetime.now(), blob=json.dumps(change.entry), **_CARD))
        if change.search_space is not None:
            for kind in (tables.SQAParameter, tables.SQAParameterConstraint):
                session.query(kind).filter_by(experiment_id=self._id).delete()
            for part in self._encoder.search_space_to_sqa(change.search_space):
                for row in part:
                    row.id, row.experiment_id = None, self._id
                    session.add(row)

    def _row_of(self, trial: BaseTrial) -> dict[str, int]:
        """It matches nothing if Ax has deleted the row. SQLite may have given its id to another since."""
        return {"id": trial.db_id, "experiment_id": self._id, "index": trial.index}

    def _add_note(self, session: Session, row: dict[str, int], note: Note) -> None:
        for text in session.scalars(select(_PLAIN.c.run_metadata).filter_by(**row)).all():
            metadata = _Trial.run_metadata.type.process_result_value(text, None) or {}
            stored = metadata.get(KEY, {})
            if stored.get("id", note["id"]) == note["id"] and "duel" not in stored:
                text = json.dumps(metadata | {KEY: joined(stored, note)})
                session.execute(update(_PLAIN).filter_by(**row).values(run_metadata=text))

    def _insert(self, session: Session, trials: list[BaseTrial]) -> None:
        rows = [self._encoder.trial_to_sqa(trial) for trial in trials]
        for row in rows:
            row.experiment_id = self._id
        session.add_all(rows)
        measured: dict[int, list[Any]] = {trial.index: [] for trial in trials}
        for value in reversed(private.rows_of(self._experiment.data)):  # Those of new trials come last.
            if value.trial_index not in measured:
                break
            measured[value.trial_index].insert(0, value)
        for index, values in measured.items():
            if values:
                row = self._encoder.data_to_sqa(Data(data_rows=values), index, timestamp=0)
                row.experiment_id = self._id
                session.add(row)
        session.flush()
        for trial, row in zip(trials, rows, strict=True):  # With these, Ax's own saves update the same rows.
            trial.db_id = row.id
            for run, run_row in zip(trial.generator_runs, row.generator_runs, strict=True):
                run.db_id = run_row.id
                for arm, arm_row in zip(run.arms, run_row.arms, strict=True):
                    arm.db_id = arm_row.id
