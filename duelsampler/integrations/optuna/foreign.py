"""Comparisons that reach a study by other ways: optuna-dashboard's clicks, and objective values."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from duelsampler import checks
from duelsampler.integrations.records import FORMAT_VERSION, Record
from duelsampler.log.duels import Answer, Duel
from duelsampler.space.space import Setting

IS_DASHBOARD = "preference:is_preferential"
DASHBOARD_SKIP = "preference:skip_trial:"
_DASHBOARD_PAIRS = "preference:values"


def _clicks(attributes: Mapping[str, Any]) -> Iterator[tuple[str, list[int], list[int]]]:
    """Each report's id, winners and losers. One of several against several is split by its losers."""
    for key, pairs in attributes.items():
        if key.startswith(_DASHBOARD_PAIRS):
            beaten_by: dict[int, list[int]] = {}
            for winner, loser in pairs:
                if winner != loser and winner not in beaten_by.get(loser, ()):
                    beaten_by.setdefault(loser, []).append(winner)
            for loser, winners in beaten_by.items():
                for start in range(0, len(winners), checks.MAX_OPTIONS - 1):
                    click_id = f"{key.removeprefix(_DASHBOARD_PAIRS)}-{loser}-{start}"
                    yield click_id, winners[start : start + checks.MAX_OPTIONS - 1], [loser]


def dashboard_records(attributes: Mapping[str, Any]) -> dict[str, Record]:
    """The dashboard's clicks in our own form. They have no times, so they go by their newest trial."""
    records = {}
    for duel_id, winners, losers in _clicks(attributes):
        trials = winners + losers
        stamp = {"version": FORMAT_VERSION, "sequence": -1, "time": (max(trials), trials), "duel": duel_id}
        order = [list(range(len(winners))), [len(winners)]]
        records[f"{duel_id}:duel"] = stamp | {"kind": "duel", "trials": trials, "attached": True}
        records[duel_id] = stamp | {"kind": "answer", "order": order, "failed": [], "judge": None, "shown": None}
    return records


def answers_from_values(
    costs: Mapping[int, float], pruned: Sequence[int], settings: Mapping[int, Setting]
) -> list[Answer]:
    """The order of the trials, lowest cost best, in at most two comparisons a trial.

    Each trial meets one from the next better rank, and one from far above. Equal costs say nothing.
    A pruned trial says only that it was not the best.
    """
    ranks = [list(equal) for _, equal in itertools.groupby(sorted(costs, key=costs.__getitem__), costs.__getitem__)]
    pairs = [(ranks[0][0], trial) for trial in pruned] if ranks else []
    for rank, trials in enumerate(ranks):
        for index, trial in enumerate(trials):
            if rank > 0:
                for above in sorted({rank - 1, (rank - 1) // 3}):
                    pairs.append((ranks[above][index % len(ranks[above])], trial))
            elif index > 0 and len(ranks) > 1:
                pairs.append((trial, ranks[1][index % len(ranks[1])]))
    return [
        Answer(Duel(f"{better}>{worse}", (settings[better], settings[worse]), (better, worse)), ((0,), (1,)))
        for better, worse in pairs
    ]
