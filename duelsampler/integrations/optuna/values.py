"""The comparisons that a study's objective values imply."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence

from duelsampler.log.duels import Answer, Duel
from duelsampler.space.space import Setting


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
