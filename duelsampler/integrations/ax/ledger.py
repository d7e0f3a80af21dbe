"""Where an experiment keeps our records, and the log that they add up to.

Each record is in the `run_metadata` of one of the trials that it is about, since a trial is the only
thing that Ax both saves on its own and clones. That *note* is `{"id": ..., "records": {key: record}}`.
A record in a note names trials by these ids, because cloning and merging renumber them.
"""

from __future__ import annotations

import itertools
import zlib
from collections.abc import Iterable, Mapping
from typing import Any

from ax.core.base_trial import BaseTrial
from ax.core.experiment import Experiment
from ax.core.trial import Trial
from ax.core.trial_status import TrialStatus
from ax.utils.common.constants import Keys

from duelsampler import checks
from duelsampler.integrations.ax import private
from duelsampler.integrations.ax.search_space import setting_of
from duelsampler.integrations.trials import Shelf
from duelsampler.log.records import FORMAT_VERSION, Record, RecordedLog, Records, origin
from duelsampler.space.space import Setting, setting_key

KEY = "duelsampler"
PREFERENCE = Keys.PAIRWISE_PREFERENCE_QUERY.value
DEAD = (TrialStatus.FAILED, TrialStatus.ABANDONED, TrialStatus.STALE)
# Kinds of record that only Ax has. The newest of each stands.
PUBLISHED, SPACE, OUTCOMES = "published", "space", "outcomes"
_ABSENT = -1
# A record that is about no trial is in a note of the experiment's own, under this property, until a trial holds it.
OWN_NOTE, NO_TRIAL = f"{KEY}:note", -1

Note = dict[str, Any]


class DamagedLog(ValueError):
    pass


def note_of(trial: BaseTrial) -> Note:
    return trial.run_metadata.get(KEY, {})


def joined(note: Note, more: Note) -> Note:
    return more | {"records": note.get("records", {}) | more["records"]}


class Ledger:
    """One experiment as last read. `refresh` costs little unless a trial has died."""

    def __init__(self, experiment: Experiment) -> None:
        self.experiment = experiment
        self.records: Records = {}  # as they are stored
        self.trial_with: dict[str, int] = {}  # by id
        self.ids: dict[int, str] = {}
        self.settings: dict[int, Setting] = {}  # of the single trials that are alive
        self.batches: dict[str, list[BaseTrial]] = {}  # ours, by duel
        self.unmirrored: set[str] = set()  # Duels whose batches may be out of date.
        self.mirrors = True  # Whether wins have batches. Ax's models of measured objectives fail on those.
        self.newest: dict[str, Record] = {}  # of each kind that only Ax has
        self._replaced: dict[tuple[int, str], str] = {}  # The space before each change, by its turn and key.
        self.shelf: Shelf = {}
        self.log = RecordedLog({}, {})
        self._attached: set[int] = set()
        self._about: dict[str, list[str]] = {}  # A duel's or rating's id -> its trials' ids.
        self._read: set[int] = set()
        self._dead: set[int] = set()
        self._absent: set[str] = set()
        self._roles: dict[str, Records] = {}  # by judge
        self._outcomes: Records = {}
        self.refresh()
        self._apply(private.properties_of(experiment).get(OWN_NOTE, {}).get("records", {}))
        self._migrate()

    @property
    def ready(self) -> dict[int, Setting]:
        """A trial of ours that is in no duel may be half made. One that the user attached is taken as done."""
        placed = self.log.placed
        return {index: s for index, s in sorted(self.settings.items()) if index in placed or index in self._attached}

    @property
    def earlier_spaces(self) -> list[str]:
        """What each `change_space` replaced, oldest first."""
        return [space for _, space in sorted(self._replaced.items())]

    @property
    def outcomes(self) -> list[list[Any]]:
        """The names and signs that `outcomes=` last gave."""
        return self.newest.get(OUTCOMES, {}).get("outcomes", [])

    def refresh(self) -> None:
        """Notices what Ax's own calls have done to the experiment."""
        trials, by_status = self.experiment.trials, self.experiment.trial_indices_by_status
        newest_first = (index for index in reversed(trials) if index not in self._read)
        unread = sorted(itertools.islice(newest_first, len(trials) - len(self._read)))
        new = [trials[index] for index in unread if trials[index].arms]
        self._read.update(trial.index for trial in new)
        singles = [trial for trial in new if isinstance(trial, Trial)]
        for trial in sorted(singles, key=lambda trial: "id" not in note_of(trial)):
            self._read_single(trial)
        for batch in new:
            if "duel" in note_of(batch):
                self.batches.setdefault(note_of(batch)["duel"], []).append(batch)
                self.unmirrored.add(note_of(batch)["duel"])
        config = self.experiment.optimization_config
        if self.mirrors != (config is None or PREFERENCE in config.objective.metric_names):
            self.mirrors, self.unmirrored = not self.mirrors, {*self.batches, *map(origin, self.log.duels)}
        dead = {index for status in DEAD for index in by_status[status] if index in self.ids}
        outdated = dead != self._dead or any(self.ids[trial.index] in self._absent for trial in singles)
        if outdated:
            self._dead = dead
            self.settings = {index: self._setting(trials[index]) for index in self.ids if index not in dead}
            self.log, self.shelf, records = RecordedLog({}, {}), {}, self.records
            self.records, self._absent = {}, set()
            self._shelve(self._attached)
            self._apply(records)
        self._apply({key: record for trial in singles for key, record in note_of(trial).get("records", {}).items()})

    def forget(self, batch: BaseTrial) -> None:
        """One of ours that has left the experiment, so that its win needs another."""
        duel = note_of(batch)["duel"]
        self._read.discard(batch.index)
        self.batches[duel] = [other for other in self.batches.get(duel, ()) if other is not batch]
        self.unmirrored.add(duel)

    @property
    def dead(self) -> dict[int, Setting]:
        """The single trials that failed or were given up, as far as they lie in today's space."""
        arms, space = {i: self.experiment.trials[i].arm for i in sorted(self._dead)}, self.experiment.search_space
        return {i: setting_of(arm, space) for i, arm in arms.items() if space.check_membership(arm.parameters)}

    def _setting(self, trial: Trial) -> Setting:
        return setting_of(trial.arm, self.experiment.search_space)

    def _read_single(self, trial: Trial) -> None:
        name = note_of(trial).get("id")
        if name is None:
            name = f"{trial.index}-{trial.arm.signature[:12]}"  # Two copies of an experiment agree on it.
            while name in self.trial_with:
                name += "+"
        self.ids[trial.index], self.settings[trial.index] = name, self._setting(trial)
        self.trial_with.setdefault(name, trial.index)
        if trial.generator_run.generator_run_type == "MANUAL":
            self._attached.add(trial.index)
            self._shelve([trial.index])

    def renumbered(self, trial: int) -> bool:
        """Whether the trial was made under another number, by which the user's code may have filed its work."""
        return not self.ids[trial].startswith(f"{trial}-")

    def _shelve(self, trials: Iterable[int]) -> None:
        for trial in trials:
            if trial not in self.settings or self.renumbered(trial):
                continue
            key, context = setting_key(self.settings[trial]), self.log.made_for.get(trial)
            if self.shelf.get((key, None)) == trial:
                del self.shelf[key, None]
            if trial in self.log.placed or (key, context) not in self.shelf:  # A new one may be for some context.
                self.shelf[key, context] = trial

    def _apply(self, records: Records) -> None:
        numbered = {}
        for key, record in records.items():
            if key in self.records:
                continue
            checks.format_version(record.get("version"), FORMAT_VERSION, "this experiment's duelsampler data")
            self._absent.update(name for name in record["trials"] if name not in self.trial_with)
            trials = [self.trial_with.get(name, _ABSENT) for name in record["trials"]]
            if record["kind"] in (PUBLISHED, SPACE, OUTCOMES):
                both = record | {"trials": trials}, self.newest.get(record["kind"], record)
                self.newest[record["kind"]] = max(both, key=lambda record: record["turn"])
                if record["kind"] == OUTCOMES and self.newest[OUTCOMES]["turn"] == record["turn"]:
                    self._outcomes = {key: record}
                if record["kind"] == SPACE:
                    self._replaced[record["turn"], key] = record["before"]
                continue
            numbered[key] = record | {"trials": trials}
            self._about.setdefault(_subject(record), record["trials"])
            if record["kind"] == "role":
                self._roles.setdefault(record["judge"], {})[key] = record
            if "duel" in record:
                self.unmirrored.add(origin(record["duel"]))
        self.log = self.log.extended(numbered, self.settings)
        self.records.update(records)
        self._shelve(trial for record in numbered.values() for trial in record["trials"])

    def stored_form(self, records: Mapping[str, Record]) -> Records:
        """New records, with the ids of their trials in place of numbers. An answer gets those of its duel."""
        newest = [self.ids[max(self.ids)]] if self.ids else []  # Any one trial can hold the steps of a sitting.
        about: dict[str, list[str]] = {"role": [], "aside": newest, "finish": newest}
        for record in records.values():
            if "trials" in record:
                about[_subject(record)] = [self.ids.get(index, f"{index}-lost") for index in record["trials"]]
        return {
            key: record | {"trials": (about if _subject(record) in about else self._about)[_subject(record)]}
            for key, record in records.items()
        }

    def notes_for(self, records: Records) -> dict[int, Note]:
        """What to add to each trial's note, so that the experiment holds these records."""
        notes: dict[int, Note] = {}
        for key, record in records.items():
            trials = [self.trial_with[name] for name in record["trials"] if name in self.trial_with]
            for trial in trials:
                if "id" not in note_of(self.experiment.trials[trial]):
                    notes.setdefault(trial, {"id": self.ids[trial], "records": {}})
            if trials:
                holder = trials[zlib.crc32(key.encode()) % len(trials)]  # No trial's note grows with the whole log.
                held = notes.setdefault(holder, {"id": self.ids[holder], "records": {}})["records"]
                held |= {key: record} | self._outcomes | self._roles.get(record.get("judge", ""), {})
        for key, record in records.items():
            if not record["trials"]:  # It lies beside all that it bears on, so that any clone has it.
                for holder in self._holders_for(record.get("judge"), notes) or [NO_TRIAL]:
                    notes.setdefault(holder, {"id": self.ids.get(holder), "records": {}})["records"][key] = record
        return notes

    def _holders_for(self, judge: str | None, more: dict[int, Note]) -> list[int]:
        """The trials that hold a record, or with `judge`, one of that judge's."""
        notes = [*((index, note_of(self.experiment.trials[index])) for index in self.ids), *more.items()]
        return [
            index
            for index, note in notes
            if any(judge in (None, r.get("judge")) for r in note.get("records", {}).values())
        ]

    def write(self, notes: dict[int, Note]) -> None:
        for index, note in notes.items():
            if index == NO_TRIAL:
                properties = private.properties_of(self.experiment)
                properties[OWN_NOTE] = joined(properties.get(OWN_NOTE, {}), note)
            else:
                trial = self.experiment.trials[index]
                trial.update_run_metadata({KEY: joined(note_of(trial), note)})
        self._apply({key: record for note in notes.values() for key, record in note["records"].items()})

    def own_record(self, kind: str, *trials: int, **fields: Any) -> Record:
        turn = self.newest[kind]["turn"] + 1 if kind in self.newest else 0
        return {"kind": kind, "version": FORMAT_VERSION, "turn": turn, "trials": list(trials), **fields}

    def _migrate(self) -> None:
        """Version 1 kept every record in one of the experiment's properties."""
        properties = private.properties_of(self.experiment)
        if KEY not in properties:
            return
        try:
            state = properties[KEY]
            checks.format_version(state["version"], FORMAT_VERSION, "this experiment's duelsampler data")
            records = dict(state["records"])
            if state["published"] is not None:
                records[f"{min(records)}-{PUBLISHED}"] = self.own_record(PUBLISHED, state["published"])
            records = self.stored_form(records)
        except (KeyError, TypeError) as error:
            raise DamagedLog(f"The experiment's property {KEY!r}, its log of answers, is damaged: {error!r}") from error
        self.write(self.notes_for(records))
        del properties[KEY]


def _subject(record: Record) -> str:
    return origin(record.get("duel", "")) or record.get("rating") or record["kind"]
