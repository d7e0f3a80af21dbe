"""Ax's SQL storage, shared safely between programs.

Ax's saves of an experiment, or of a trial that is stored already, write one program's copy over the rows. So we
use only those that add rows, under a lock and after reading what is new, and change a stored row ourselves.
Each write of records also adds an *entry*: an analysis card, the one row of an experiment that Ax's saves leave
alone. It holds the records and their trials' settings, so whatever they delete can be put back.
"""

from __future__ import annotations

import contextlib
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from ax.core.analysis_card import AnalysisCard
from ax.core.arm import Arm
from ax.core.base_trial import BaseTrial
from ax.core.data import Data
from ax.core.metric import Metric
from ax.core.optimization_config import OptimizationConfig
from ax.core.search_space import SearchSpace
from ax.core.trial_status import TrialStatus
from ax.generation_strategy.generation_strategy import GenerationStrategy
from ax.storage.sqa_store import sqa_classes as tables
from ax.storage.sqa_store.db import get_engine, get_session, session_scope
from ax.storage.sqa_store.decoder import Decoder
from ax.storage.sqa_store.encoder import Encoder
from ax.storage.sqa_store.save import save_analysis_card, save_or_update_trial
from ax.storage.sqa_store.sqa_config import SQAConfig
from ax.utils.common.executils import retry_on_exception
from pandas import DataFrame
from sqlalchemy import column, select, table, update
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import Session

from duelsampler.integrations.ax import private
from duelsampler.integrations.ax.ancestry import Value, place_of
from duelsampler.integrations.ax.ledger import DEAD, KEY, NO_TRIAL, Note, joined, note_of
from duelsampler.integrations.ax.setup import SUMS, Setup, made_whole

Entry = dict[str, Any]  # {"records": {key: record}, "trials": {id: {"index": ..., "parameters": ...}}}
_Card, _Trial, _Data, _Experiment = tables.SQAAnalysisCard, tables.SQATrial, tables.SQAData, tables.SQAExperiment
# The same rows with plain columns. Ax's own column types keep SQLAlchemy from caching a query, and make it warn.
_PLAIN, _PLAIN_EXPERIMENT = (
    table(kind.__tablename__, *(column(own.name) for own in kind.__table__.columns)) for kind in (_Trial, _Experiment)
)
_CARD = {"name": KEY, "title": "Answers", "subtitle": "An entry in duelsampler's log.", "df": DataFrame()}


@dataclass
class Change:
    """What one transaction writes."""

    trials: Sequence[BaseTrial] = ()  # New, or given up.
    notes: dict[int, Note] = field(default_factory=dict)
    entry: Entry | None = None
    search_space: SearchSpace | None = None


def _decoded(text: str | None) -> dict[str, Any]:
    """As Ax reads a column of JSON, which a database may have cut off."""
    return _Trial.run_metadata.type.process_result_value(text, None) or {}


@contextlib.contextmanager
def _transaction() -> Iterator[Session]:
    """Each of Ax's calls commits this thread's session. While that is bound to our connection, only we can."""
    session = get_session()
    with get_engine().begin() as connection:
        session.bind = connection
        try:
            with session_scope():
                yield session
        finally:
            session.bind = connection.engine


class Database:
    def __init__(self, strategy: GenerationStrategy, config: SQAConfig | None) -> None:
        self.strategy, self.config, self._experiment = strategy, config or SQAConfig(), strategy.experiment
        self._id, self._last_entry = self._experiment.db_id, 0
        ended = {index for index, trial in self._experiment.trials.items() if trial.status.is_terminal}
        with session_scope() as session:  # Another program may have measured the others since they were loaded.
            self._measured = {i: text for i, text in self._data(session, ~_Trial.is_batch).items() if i in ended}

    def new_entries(self) -> tuple[list[Entry], Callable[[], None]]:
        """The entries not yet dealt with, and a function to call once they have been."""
        with session_scope() as session:
            cards = session.query(_Card.id, _Card.blob).filter_by(experiment_id=self._id, name=KEY)
            rows = cards.filter(_Card.id > self._last_entry).order_by(_Card.id).all()

        def done() -> None:
            self._last_entry = max([self._last_entry, *(row.id for row in rows)])

        return [json.loads(row.blob) for row in rows], done

    def catch_up(self) -> list[BaseTrial]:
        """Reads what other programs did through Ax: trials that they made, measured or gave up.

        Ax numbers a new trial from its own copy, so one may have the number of a batch of ours. Such batches
        give way, and are returned.
        """
        trials = self._experiment.trials
        with session_scope() as session:
            query = select(_PLAIN.c.id, _PLAIN.c["index"].label("number"), _PLAIN.c.status, _PLAIN.c.is_batched)
            rows = session.execute(query.filter_by(experiment_id=self._id)).all()
            singles = {row.number for row in rows if not row.is_batched}
            ousted = [trials[number] for number in singles & trials.keys() if "duel" in note_of(trials[number])]
            for batch in ousted:
                for stored in session.query(_Trial).filter_by(**self._row_of(batch), is_batch=True).all():
                    session.delete(stored)
                private.forget(batch)
            if unknown := [r.id for r in rows if r.number not in trials and not (r.is_batched and r.number in singles)]:
                self._load(session, _Trial.id.in_(unknown))
            self._load_data(session, ~_Trial.is_batch)
        for row in rows:
            trial = trials[row.number]
            if row.id == trial.db_id and TrialStatus(row.status).is_terminal and not trial.status.is_terminal:
                trial.mark_as(TrialStatus(row.status), unsafe=True)
        return ousted

    def _data(self, session: Session, trials: Any) -> dict[int, str]:
        numbers = session.query(_Trial.index).filter_by(experiment_id=self._id).filter(trials)
        rows = session.query(_Data.trial_index, _Data.data_json).filter_by(experiment_id=self._id)
        return dict(rows.filter(_Data.trial_index.in_(numbers.scalar_subquery())).all())

    def _load_data(self, session: Session, trials: Any) -> None:
        known, found = self._experiment.trials, self._data(session, trials).items()
        changed = {index: text for index, text in found if index in known and text != self._measured.get(index)}
        parts = [Decoder(self.config).data_from_sqa(_Data(data_json=text)) for text in changed.values()]
        # Storage rounds, so a row that we have already stays as it is.
        own = {(r.trial_index, *place_of(r)): Value(r) for r in private.rows_of(self._experiment.data) if changed}
        stored = (row for part in parts for row in private.rows_of(part))
        if rows := [row for row in stored if own.get((row.trial_index, *place_of(row))) != Value(row)]:
            self._experiment.attach_data(Data(data_rows=rows))
        self._measured |= changed

    def _load(self, session: Session, trials: Any) -> None:
        rows = session.query(_Trial).filter_by(experiment_id=self._id).filter(trials).order_by(_Trial.id).all()
        for row in rows:
            generated = any(run.generation_strategy_id is not None for run in row.generator_runs)
            private.adopt(self.strategy, Decoder(self.config).trial_from_sqa(row, self._experiment), generated)
            self._measured.pop(row.index, None)
        if rows:
            self._load_data(session, trials)

    # Among other things, that is the error for a deadlock, and for a lock that is held too long.
    @retry_on_exception(exception_types=(OperationalError,), retries=4, initial_wait_seconds=1)
    def commit(self, prepare: Callable[[], Change]) -> Change:
        """Stores all of the change or none. `prepare` runs under the lock, and may add trials to the experiment."""
        made = []
        try:
            with _transaction() as session:
                self._lock(session)
                self._load(session, _Trial.index > max(self._experiment.trials, default=-1))
                change = prepare()
                made = [trial for trial in change.trials if trial.db_id is None]
                self._write(session, change)
                return change
        except BaseException:
            for trial in made:
                private.forget(trial)
            raise

    def _write(self, session: Session, change: Change) -> None:
        for trial in change.trials:
            if trial.db_id is None:
                save_or_update_trial(self._experiment, trial, self.config)
            elif trial.status in DEAD:
                row = update(_PLAIN).filter_by(**self._row_of(trial))
                session.execute(row.values(status=trial.status.value, failed_reason=trial.status_reason))
        for index, note in change.notes.items():
            if index != NO_TRIAL:  # The entry holds that one.
                self._add_note(session, self._row_of(self._experiment.trials[index]), note)
        if change.entry is not None:
            save_analysis_card(AnalysisCard(blob=json.dumps(change.entry), **_CARD), self._experiment, self.config)
        if change.search_space is not None:
            for kind in (tables.SQAParameter, tables.SQAParameterConstraint):
                session.query(kind).filter_by(experiment_id=self._id).delete()
            for part in Encoder(self.config).search_space_to_sqa(change.search_space):
                for row in part:
                    row.id, row.experiment_id = None, self._id
                    session.add(row)

    def copy_property(self, name: str) -> None:
        """Stores or deletes that one of the experiment's properties, and leaves the rest as they are."""
        with _transaction() as session:
            self._lock(session)
            stored, own = self._stored(session)[0], private.properties_of(self._experiment)
            stored.pop(name, None)
            text = json.dumps(stored | ({name: own[name]} if name in own else {}))
            session.execute(update(_PLAIN_EXPERIMENT).filter_by(id=self._id).values(properties=text))

    def add_metrics(self) -> None:
        """Stores the objective if there is none, and the metrics that are new."""
        encoder, experiment = Encoder(self.config), self._experiment
        with _transaction() as session:
            self._lock(session)
            config, metrics = self._optimization(session)
            rows = (
                [] if config else encoder.optimization_config_to_sqa(experiment.optimization_config, experiment.metrics)
            )
            known = {metric.name for metric in metrics} | experiment.optimization_config.metric_names
            rows += [encoder.metric_to_sqa(metric) for name, metric in experiment.metrics.items() if name not in known]
            for row in rows:
                row.id, row.experiment_id = None, self._id
                session.add(row)

    def setup(self) -> Setup:
        """As it is stored now. The experiment gets any metric that it lacks."""
        with session_scope() as session:
            (properties, baseline), (config, metrics) = self._stored(session), self._optimization(session)
        for metric in metrics:
            if metric.name not in self._experiment.metrics:
                self._experiment.add_metric(metric)
        return Setup(made_whole(config, properties.get(SUMS, {})), baseline)

    def _stored(self, session: Session) -> tuple[dict[str, Any], Arm | None]:
        """The experiment's properties, and its baseline."""
        row = session.execute(select(_PLAIN_EXPERIMENT).filter_by(id=self._id)).one()
        parameters = _decoded(row.status_quo_parameters)
        return _decoded(row.properties), Arm(parameters, row.status_quo_name) if parameters else None

    def _optimization(self, session: Session) -> tuple[OptimizationConfig | None, list[Metric]]:
        rows = session.query(tables.SQAMetric).filter_by(experiment_id=self._id).order_by(tables.SQAMetric.id).all()
        config, _, metrics = Decoder(self.config).opt_config_and_tracking_metrics_from_sqa(rows, None)
        return config, metrics

    def _lock(self, session: Session) -> None:
        """Until the transaction ends. An update locks on SQLite too."""
        session.query(_Experiment).filter_by(id=self._id).update({"is_test": _Experiment.is_test})

    def _row_of(self, trial: BaseTrial) -> dict[str, int]:
        """It matches nothing if Ax has deleted the row. SQLite may have given its id to another since."""
        return {"id": trial.db_id, "experiment_id": self._id, "index": trial.index}

    def _add_note(self, session: Session, row: dict[str, int], note: Note) -> None:
        for text in session.scalars(select(_PLAIN.c.run_metadata).filter_by(**row)).all():
            metadata = _decoded(text)
            stored = metadata.get(KEY, {})
            if stored.get("id", note["id"]) == note["id"] and "duel" not in stored:
                text = json.dumps(metadata | {KEY: joined(stored, note)})
                session.execute(update(_PLAIN).filter_by(**row).values(run_metadata=text))
