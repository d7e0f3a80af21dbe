"""Two copies of one experiment, each given what is newer in the other. Neither renumbers a trial that it has."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from typing import Any

from ax.core.arm import Arm
from ax.core.base_trial import BaseTrial
from ax.core.data import Data, DataRow

from duelsampler.integrations.ax import private
from duelsampler.integrations.ax.ancestry import Ancestry, Parts, Value, place_of
from duelsampler.integrations.ax.ledger import KEY, PREFERENCE, Ledger
from duelsampler.integrations.ax.setup import Setup
from duelsampler.integrations.ax.store import Store
from duelsampler.integrations.ax.translator import encode_space


def parts_of(ledger: Ledger) -> dict[Hashable, Any]:
    """All that a worker can change. Trials go by their ids."""
    experiment = ledger.experiment
    parts = Setup.of(experiment).parts() | {("space",): encode_space(experiment.search_space)}
    parts |= {("metric", name): True for name in experiment.metrics}
    for name, index in ledger.trial_with.items():
        trial = experiment.trials[index]
        parts |= {("trial", name): True} | ({("end", name): trial.status} if trial.status.is_terminal else {})
        parts |= {("metadata", name, key): repr(value) for key, value in trial.run_metadata.items() if key != KEY}
    for row in private.rows_of(experiment.data):
        if row.trial_index in ledger.ids and row.metric_name != PREFERENCE:
            parts["data", ledger.ids[row.trial_index], *place_of(row)] = Value(row)
    return parts


def merge(ours: Store, theirs: Store, ancestry: Ancestry) -> bool:
    """Whether their copy had any news."""
    own, other = parts_of(ours.ledger), parts_of(theirs.ledger)
    newer_here, newer_there = ancestry.split(own, other)
    has_news = bool(newer_there or theirs.ledger.records.keys() - ours.ledger.records.keys())
    _give(theirs, ours, other, newer_there)
    _give(ours, theirs, own, newer_here)
    ancestry.base = parts_of(ours.ledger)
    return has_news


def _give(source: Store, target: Store, parts: Parts, keys: set[Any]) -> None:
    experiment, ledger = target.experiment, target.ledger

    def both(name: str) -> tuple[BaseTrial, BaseTrial]:
        return source.experiment.trials[source.ledger.trial_with[name]], experiment.trials[ledger.trial_with[name]]

    def of_kind(kind: str) -> list[Any]:
        return [key for key in parts if key in keys and key[0] == kind]  # type: ignore[index]

    if of_kind("space"):
        experiment.search_space = source.experiment.search_space.clone()
    for _, name in of_kind("metric"):
        experiment.add_metric(source.experiment.metrics[name].clone())
    Setup.of(source.experiment).give(experiment, keys)
    if lacking := {source.ledger.trial_with[name]: name for _, name in of_kind("trial")}:
        target.make_way(min(lacking))
        target.add_trials(lambda: _copies(source, target, lacking))
    for _, name in of_kind("end"):
        original, trial = both(name)
        trial.mark_as(original.status, unsafe=True, reason=original.status_reason)
    for _, name, key in of_kind("metadata"):
        original, trial = both(name)
        trial.update_run_metadata({key: original.run_metadata[key]})
    rows = []
    for key in of_kind("data"):
        trial = both(key[1])[1]
        rows.append(DataRow(**vars(parts[key].row) | {"trial_index": trial.index, "arm_name": trial.arm.name}))
    if rows:
        experiment.attach_data(Data(data_rows=rows))
    target.merge_records({key: record for key, record in source.ledger.records.items() if key not in ledger.records})
    target.sync()
    target.mirror()


def _copies(source: Store, target: Store, lacking: dict[int, str]) -> Iterator[BaseTrial]:
    """Ax can't load a file whose numbers have a gap. So for trials to keep theirs, the batches between come too."""
    for index in sorted(index for index in source.experiment.trials if index <= max(lacking)):
        original, following = source.experiment.trials[index], max(target.experiment.trials, default=-1) + 1
        if index in lacking:
            kind = original.generator_run.generator_run_type
            yield target.copy_trial(lacking[index], following, original.arm.parameters, kind)
        elif index == following and index not in source.ledger.ids:
            batch = target.experiment.new_batch_trial()
            batch.add_arms_and_weights(arms=[Arm(dict(arm.parameters)) for arm in original.arms])
            batch.update_run_metadata(original.run_metadata)
            names = {old.name: new.name for old, new in zip(original.arms, batch.arms, strict=True)}
            rows = (row for row in private.rows_of(source.experiment.data) if row.trial_index == index)
            private.add_rows(target.experiment, [DataRow(**vars(r) | {"arm_name": names[r.arm_name]}) for r in rows])
            yield batch.mark_as(original.status, unsafe=True, no_runner_required=True, reason=original.status_reason)
