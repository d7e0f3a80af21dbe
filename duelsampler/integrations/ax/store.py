"""An experiment's trials and records: every change to them, and what follows from them."""

from __future__ import annotations

import threading
import uuid
import weakref
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from ax.api.utils.instantiation.from_string import optimization_config_from_string
from ax.core.arm import Arm
from ax.core.base_trial import BaseTrial
from ax.core.experiment import Experiment
from ax.core.generator_run import GeneratorRun
from ax.core.metric import Metric
from ax.core.search_space import SearchSpace
from ax.core.trial import Trial
from ax.generation_strategy.generation_strategy import GenerationStrategy
from ax.storage.sqa_store.sqa_config import SQAConfig

from duelsampler.integrations.ax import batches, private, setup
from duelsampler.integrations.ax.ancestry import Ancestry
from duelsampler.integrations.ax.database import Change, Database, Entry
from duelsampler.integrations.ax.ledger import KEY, PREFERENCE, SPACE, DamagedLog, Ledger, note_of
from duelsampler.integrations.ax.setup import Setup
from duelsampler.integrations.ax.translator import decode_space, encode_space
from duelsampler.log.records import Record, Records

# By the experiment's identity. A store keeps its experiment alive, and its users keep the store alive.
_STORES: weakref.WeakValueDictionary[int, Store] = weakref.WeakValueDictionary()


class Store:
    """Hold `lock` while you use it: the page reads in one thread while it answers in another."""

    def __init__(self, experiment: Experiment) -> None:
        self.experiment, self.ledger, self.lock = experiment, Ledger(experiment), threading.RLock()
        sums = private.properties_of(experiment).get(setup.SUMS, {})
        setup.configure(experiment, setup.made_whole(experiment.optimization_config, sums))
        self._ancestry = Ancestry(Setup.of(experiment).parts())  # with the database's copy
        self._database: Database | None = None
        self._unsaved_sums = False
        self._space_change = self.ledger.newest.get(SPACE)  # The last that the experiment has followed.

    @classmethod
    def of(cls, experiment: Experiment) -> Store:
        return _STORES.get(id(experiment)) or _STORES.setdefault(id(experiment), cls(experiment))

    def __reduce__(self) -> tuple[Any, ...]:
        return Store.of, (self.experiment,)

    def connect(self, strategy: GenerationStrategy, config: SQAConfig | None = None) -> None:
        """From now on, shares every change through the database that the strategy is stored in, if there is one."""
        if self._database is not None:
            self._database.strategy, self._database.config = strategy, config or self._database.config
        if strategy.db_id is None or self._database is not None:
            return
        self._database = Database(strategy, config)
        entries, done = self._database.new_entries()
        self._take_in(entries)
        done()
        entered = {key for entry in entries for key in entry["records"]}
        # Those of version 1, a clone or a JSON file.
        if unentered := {key: record for key, record in self.ledger.records.items() if key not in entered}:
            self._keep(unentered)
            self._database.copy_property(KEY)

    def declare(self, metrics: Iterable[str]) -> None:
        """Gives the experiment these metrics, and the preference as its objective if it has none."""
        self.sync_setup()
        config, new = self.experiment.optimization_config, [n for n in metrics if n not in self.experiment.metrics]
        for name in new:
            self.experiment.add_metric(Metric(name=name))
        setup.configure(self.experiment, config or optimization_config_from_string(PREFERENCE))
        if self._database is not None and (new or config is None):
            self._database.add_metrics()

    def _keep_sums(self) -> None:
        properties, sums = private.properties_of(self.experiment), setup.sums_in(self.experiment.optimization_config)
        if properties.get(setup.SUMS, {}) != sums:
            properties[setup.SUMS] = sums
            self._unsaved_sums = True
        if self._unsaved_sums and self._database is not None:
            self._database.copy_property(setup.SUMS)
            self._unsaved_sums = False

    def sync_setup(self) -> None:
        """Follows what other programs have done to the objective, the limits and the baseline."""
        self._keep_sums()
        if self._database is not None:
            stored = self._database.setup()
            stored.give(self.experiment, self._ancestry.split(Setup.of(self.experiment).parts(), stored.parts())[1])
            self._ancestry.base = Setup.of(self.experiment).parts()
            private.properties_of(self.experiment)[setup.SUMS] = setup.sums_in(self.experiment.optimization_config)

    def sync(self, thorough: bool = False) -> None:
        """Catches up with Ax's own calls, and with other programs' records. If `thorough`, with their trials too."""
        if self._database is not None:
            entries, done = self._database.new_entries()
            for batch in self._database.catch_up() if thorough else ():
                self.ledger.forget(batch)
            self._take_in(entries)
            done()
        self.sync_setup() if thorough else self._keep_sums()
        self.ledger.refresh()

    def _take_in(self, entries: list[Entry]) -> None:
        ledger = self.ledger
        ledger.refresh()
        records = {key: r for entry in entries for key, r in entry["records"].items() if key not in ledger.records}
        trials = {name: trial for entry in entries for name, trial in entry["trials"].items()}
        if any(name not in ledger.trial_with for name in trials):
            self._commit(lambda: self._restore(trials))
        if records:
            self._commit(lambda: Change(notes=ledger.notes_for(records)))
        self._follow_space()

    def _restore(self, trials: Mapping[str, Mapping[str, Any]]) -> Change:
        """Makes the trials that are still missing once the database's newest have been read."""
        missing = [name for name in trials if name not in self.ledger.trial_with]
        missing.sort(key=lambda name: trials[name]["index"])
        return Change([self.copy_trial(name, **trials[name]) for name in missing])

    def copy_trial(self, name: str, index: int, parameters: Mapping[str, Any], kind: str | None = None) -> Trial:
        """Another program's trial, under this number unless that is taken."""
        run = GeneratorRun([Arm(dict(parameters))], type=kind)
        trial = Trial(self.experiment, run, index=None if index in self.experiment.trials else index)
        trial.update_run_metadata({KEY: {"id": name}})
        return trial.mark_running(no_runner_required=True)

    def make_way(self, index: int) -> None:
        """Frees the numbers from this one on, as far as batches of ours hold the last. They are made again."""
        trials = self.experiment.trials
        while self._database is None and len(trials) > index and "duel" in note_of(batch := trials[max(trials)]):
            private.forget(batch)
            self.ledger.forget(batch)

    def _follow_space(self) -> None:
        """Follows a `change_space` that another program made after our last."""
        newest = self.ledger.newest.get(SPACE)
        if newest is not None and newest != self._space_change:
            self._set_space(decode_space(newest["search_space"]), {})

    def _commit(self, prepare: Callable[[], Change]) -> Change:
        def refreshed() -> Change:
            self.ledger.refresh()
            return prepare()

        change = refreshed() if self._database is None else self._database.commit(refreshed)
        self.ledger.refresh()
        self.ledger.write(change.notes)
        return change

    def _change_for(self, records: Records) -> Change:
        ledger, trials = self.ledger, self.experiment.trials
        names = {name for record in records.values() for name in record["trials"] if name in ledger.trial_with}
        numbers = {name: ledger.trial_with[name] for name in sorted(names)}
        described = {name: {"index": i, "parameters": trials[i].arm.parameters} for name, i in numbers.items()}
        entry = {"records": records, "trials": described} if records else None
        return Change(notes=ledger.notes_for(records), entry=entry)

    def _keep(self, records: Records) -> None:
        self._commit(lambda: self._change_for(records))

    def add_records(self, records: Mapping[str, Record]) -> None:
        self._keep(self.ledger.stored_form(records))

    def merge_records(self, records: Records) -> None:
        """Adds records from another copy of the experiment, in their stored form."""
        self._keep(records)
        self._follow_space()

    def add_trials(self, make: Callable[[], Iterable[BaseTrial]]) -> list[BaseTrial]:
        return list(self._commit(lambda: Change(list(make()))).trials)

    def mirror(self) -> None:
        def prepare() -> Change:
            # A batch may stand for an answer that another program has given since our last look.
            entries = self._database.new_entries()[0] if self._database else []
            behind = any(key not in self.ledger.records for entry in entries for key in entry["records"])
            return Change([] if behind else batches.mirror(self.ledger))

        while any(batches.to_mirror(self.ledger)) and not self._commit(prepare).trials:
            self.sync()
        self.ledger.unmirrored.clear()

    def check_whole(self, recover: bool = False) -> None:
        """Refuses a log that lacks an answer which a batch holds, or else rebuilds the answer."""
        if not (suspects := {answer.duel.id for answer in batches.orphans(self.ledger)}):
            return
        self.sync()  # An answer is stored before its batch, so one from another program is here now.
        lost = [answer for answer in batches.orphans(self.ledger) if answer.duel.id in suspects]
        if lost and not recover:
            raise DamagedLog(
                f"The experiment's log of answers is cut off or missing: it lacks the answers of {len(lost)} of the "
                "batch trials. A database may have cut a long log short, or clone_with() dropped it. Open the "
                "original or a backup if there is one. Otherwise DuelExperiment(client, recover=True) rebuilds those "
                "wins from the batches, without the ties, larger duels and judges' names, which batches don't hold."
            )
        self.add_records(batches.recovered(self.ledger, lost))

    def change_space(self, search_space: SearchSpace) -> None:
        """It is a record too, so that it reaches other programs and other copies."""
        records = {}
        if self.ledger.ids:
            spaces = {"before": encode_space(self.experiment.search_space), "search_space": encode_space(search_space)}
            records[uuid.uuid4().hex] = self.ledger.own_record(SPACE, max(self.ledger.ids), **spaces)
        self._set_space(search_space, self.ledger.stored_form(records))

    def _set_space(self, search_space: SearchSpace, records: Records) -> None:
        def prepare() -> Change:
            change = self._change_for(records)
            change.search_space = search_space
            return change

        before, self.experiment.search_space = self.experiment.search_space, search_space
        try:
            self._commit(prepare)
        except BaseException:
            self.experiment.search_space = before
            raise
        self._space_change = self.ledger.newest.get(SPACE)
