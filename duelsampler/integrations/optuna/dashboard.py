"""optuna-dashboard's preferential study: its clicks as our answers, and our answers as its preferences."""

from __future__ import annotations

import bisect
import itertools
from collections.abc import Iterator, Mapping
from typing import Any

import optuna

from duelsampler import checks
from duelsampler.integrations.optuna import private
from duelsampler.log.duels import Answer, Log
from duelsampler.log.records import FORMAT_VERSION, Record

# Study attributes
IS_DASHBOARD = "preference:is_preferential"
_SKIP = "preference:skip_trial:"  # and a trial's id
_PAIRS = "preference:values"
_OUR_PAIRS = f"{_PAIRS}duelsampler:"  # and a duel's id
_SKIPS_READ = "duelsampler:skips"


def _clicks(attributes: Mapping[str, Any]) -> Iterator[tuple[str, list[int], list[int]]]:
    """Each report's id, winners and losers. One of several against several is split by its losers."""
    for key, pairs in attributes.items():
        if key.startswith(_PAIRS) and not key.startswith(_OUR_PAIRS):
            beaten_by: dict[int, list[int]] = {}
            for winner, loser in pairs:
                if winner != loser and winner not in beaten_by.get(loser, ()):
                    beaten_by.setdefault(loser, []).append(winner)
            for loser, winners in beaten_by.items():
                for start in range(0, len(winners), checks.MAX_OPTIONS - 1):
                    click_id = f"{key.removeprefix(_PAIRS)}-{loser}-{start}"
                    yield click_id, winners[start : start + checks.MAX_OPTIONS - 1], [loser]


def click_records(attributes: Mapping[str, Any]) -> dict[str, Record]:
    """The dashboard's clicks in our own form. They have no times, so they go by their newest trial."""
    records = {}
    for duel_id, winners, losers in _clicks(attributes):
        trials = winners + losers
        stamp = {"version": FORMAT_VERSION, "sequence": -1, "time": (max(trials), trials), "duel": duel_id}
        order = [list(range(len(winners))), [len(winners)]]
        records[f"{duel_id}:duel"] = stamp | {"kind": "duel", "trials": trials, "attached": True}
        records[duel_id] = stamp | {"kind": "answer", "order": order, "failed": [], "judge": None, "shown": None}
    return records


def _pairs(answer: Answer) -> list[list[int]]:
    """The dashboard has no ties. It drops a card once that has lost, so where all failed each loses to itself."""
    trials, groups = answer.duel.trials or (), [*answer.order, answer.failed]
    pairs = [pair for a, b in itertools.combinations(groups, 2) for pair in itertools.product(a, b)]
    return [[trials[better], trials[worse]] for better, worse in pairs or [(i, i) for i in answer.failed]]


def show_answers(study: optuna.Study, attributes: Mapping[str, Any], log: Log) -> None:
    """Brings the dashboard's preferences up to date with the answers that `tell` and `undo` left."""
    clicks = click_records(attributes)
    wanted: dict[str, list[list[int]]] = {key: [] for key in attributes if key.startswith(_OUR_PAIRS)}
    for answer in log.answers:
        if answer.duel.id not in clicks or answer.time is not None:
            wanted[_OUR_PAIRS + answer.duel.id] = _pairs(answer)
    for key, pairs in wanted.items():
        if pairs != attributes.get(key, []):
            private.set_attribute(study, key, pairs)


def hide(study: optuna.Study, trial_id: int) -> None:
    private.set_attribute(study, f"{_SKIP}{trial_id}", True)


class Skips:
    """The dashboard stores a skip by the trial's id, which `copy_study` changes. So we note the numbers and the ids."""

    def __init__(self, attributes: Mapping[str, Any], ids: Mapping[int, int]) -> None:
        """`ids` has each trial's, by its number."""
        self._ids, self._noted = ids, attributes.get(_SKIPS_READ, {"offsets": [], "ids": [], "trials": []})
        self._skipped_ids = {int(key.removeprefix(_SKIP)) for key in attributes if key.startswith(_SKIP)}
        # Each [number, id - number] holds until the next.
        runs = itertools.groupby(sorted(ids), lambda number: ids[number] - number)
        self._offsets = [[next(numbers), offset] for offset, numbers in runs]
        numbers, before = {trial_id: number for number, trial_id in ids.items()}, self._noted["offsets"]
        if before != self._offsets[: len(before)]:  # A copy, and a skip that is not noted yet was most likely copied.
            starts = [start for start, _ in before]
            numbers |= {n + before[bisect.bisect(starts, n) - 1][1]: n for n in ids}
        new = self._skipped_ids - set(self._noted["ids"])
        self.trials: set[int] = {*self._noted["trials"], *(numbers[key] for key in new if key in numbers)}

    def note(self, study: optuna.Study) -> None:
        """Also hides, in a copy, the cards that were skipped in the original."""
        hidden = {self._ids[number] for number in self.trials if number in self._ids}
        # A skip of a trial that is newer than this reading is left for the next.
        read = {key for key in self._skipped_ids if key <= max(self._ids.values(), default=-1)}
        copied = self._noted["offsets"] != self._offsets[: len(self._noted["offsets"])]
        ids = sorted({*self._noted["ids"], *(self._skipped_ids if copied else read), *hidden})
        if (noted := {"offsets": self._offsets, "ids": ids, "trials": sorted(self.trials)}) != self._noted:
            private.set_attribute(study, _SKIPS_READ, noted)
        for trial_id in hidden - self._skipped_ids:
            hide(study, trial_id)
