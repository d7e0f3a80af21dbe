"""Two copies of one run's log, made one.

Each answer, skip and rating has been given some number of times, and taken back as often or once less. Those
counts only grow, so the larger is the later, whichever copy is merged into which and however often.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable
from dataclasses import replace

from duelsampler.log.duels import Answer, Duel, Log, Rating, digest
from duelsampler.space.space import setting_key

Said = Answer | Rating | str  # A string is the id of a skipped duel.
_SPARE = "~"  # Where both copies answered one duel, one answer moves to a spare duel, whose id has this in it.


def _origin(duel: str) -> str:
    return duel.partition(_SPARE)[0]


def _identity(said: Said) -> Hashable:
    if isinstance(said, Answer):  # One row of a table is one answer, whenever it was read.
        when = said.source or (said.time and said.time.isoformat())
        return _origin(said.duel.id), said.order, said.failed, said.judge, when
    return ("rating", said.id) if isinstance(said, Rating) else ("skip", said)


def _standing(log: Log) -> list[Said]:
    return [*(key if answer is None else answer for key, answer in log.closed.items()), *log.ratings]


def _withdrawn(log: Log) -> list[Said]:
    return [*log.undone, *log.unskipped]


def _withdraw(log: Log, said: Said) -> None:
    if isinstance(said, Rating):
        log.remove_rating(said)
        return
    log.reopen(duel := log.duels[said if isinstance(said, str) else said.duel.id])
    if _SPARE in duel.id:
        log.close(duel, None)


def _home(log: Log, duel: Duel) -> Duel:
    return log.duels.get(_origin(duel.id)) or log.duels[duel.id]


def _give(log: Log, said: Said) -> None:
    if isinstance(said, Rating):
        log.add_rating(said)
    elif isinstance(said, str):
        if said in log.duels and said not in log.closed:  # An answer beats a skip.
            log.close(log.duels[said], None)
    else:
        duel = _home(log, said.duel)
        while log.closed.get(duel.id) is not None:
            key = f"{_origin(duel.id)}{_SPARE}{digest(duel.id, _identity(said))[:8]}"
            if key not in log.duels:
                log.add(replace(duel, id=key))
            duel = log.duels[key]
        log.close(duel, replace(said, duel=duel))


def merge(ours: Log, theirs: Log) -> None:
    """Adds to `ours` what only `theirs` knows."""
    for duel in theirs.duels.values():
        if duel.id in ours.duels and duel != ours.duels[duel.id]:
            raise ValueError(f"Duel {duel.id} has other options in the file than in this run. Save to another file.")
    for duel in theirs.duels.values():
        if duel.id not in ours.duels and _origin(duel.id) not in ours.duels:
            ours.add(duel)

    standing = {_identity(said): said for said in _standing(ours)}
    withdrawn, counted = Counter(map(_identity, _withdrawn(ours))), Counter[Hashable]()
    for said in _withdrawn(theirs):
        counted[key := _identity(said)] += 1
        if counted[key] > withdrawn[key]:
            withdrawn[key] += 1
            if key in standing:
                _withdraw(ours, standing.pop(key))
            elif isinstance(said, str):
                ours.unskipped.append(said)
            else:
                ours.undone.append(replace(said, duel=_home(ours, said.duel)) if isinstance(said, Answer) else said)
    for said in _standing(theirs):
        if (key := _identity(said)) not in standing and counted[key] >= withdrawn[key]:
            _give(ours, said)


def _content(said: Answer | Rating) -> Hashable:
    if isinstance(said, Rating):
        return setting_key(said.setting), said.value, said.judge, said.context
    return tuple(map(setting_key, said.duel.options)), said.order, said.failed, said.judge, said.duel.context


def unseen(ours: Log, theirs: Log) -> int:
    """How many of another run's answers and ratings have no equal in ours, in force or undone."""
    known: list[Answer | Rating] = [*ours.answers, *ours.ratings, *ours.undone]
    others: list[Answer | Rating] = [*theirs.answers, *theirs.ratings]
    return (Counter(map(_content, others)) - Counter(map(_content, known))).total()
