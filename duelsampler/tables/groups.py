"""Rows about one matter form a group: those with one known id, or else one file's with the same options and context.

What a row made carries a `source` that starts with its group, and then its file, so a later reading finds it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from duelsampler.log.duels import Answer, Duel, Log, Rating, digest
from duelsampler.space.parameters import value_key
from duelsampler.space.space import Setting
from duelsampler.tables.rows import Row, Said, options_of
from duelsampler.tables.verdicts import SKIPPED, Verdict

_MOST_ZEROS = 8  # that a spreadsheet may have taken off the front of a row's own number


def said_by(told: Answer | Rating) -> Said:
    return told.value if isinstance(told, Rating) else Verdict.of(told)


def _key(file_name: str, label: str, context: str | None, options: Sequence[Setting]) -> str:
    """Stored runs hold these keys, so their form can't change."""
    steady = [sorted((n, f"{v + 0.0:.6g}" if isinstance(v, float) else v) for n, v in o.items()) for o in options]
    return digest(file_name, label, context, steady)


class _Made(NamedTuple):
    """What a row of this file made at an earlier reading."""

    key: str
    judge: str | None
    said: Said
    context: str | None
    options: Sequence[Setting]


def _made_by(log: Log, file_name: str) -> Iterator[_Made]:
    origin, undone = digest(file_name), [told for told in log.undone if isinstance(told, Rating)]
    entries: list[Duel | Rating] = [*log.duels.values(), *log.ratings, *undone]
    for entry in entries:
        key, _, rest = (entry.source or "").partition("-")
        if not rest.startswith(origin):
            continue
        if isinstance(entry, Rating):
            yield _Made(key, entry.judge, entry.value, entry.context, options_of(entry))
        elif answer := log.closed.get(entry.id):
            yield _Made(key, answer.judge, said_by(answer), entry.context, entry.options)
        else:
            yield _Made(key, entry.asked_for, SKIPPED if entry.id in log.closed else None, entry.context, entry.options)


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)


def _outline(context: str | None, options: Sequence[Setting]) -> Hashable:
    """All but the numbers."""
    return context, *(frozenset((n, _is_number(v) or (value_key(v),)) for n, v in o.items()) for o in options)


def _numbers(options: Sequence[Setting]) -> list[tuple[int, str]]:
    return [(i, name) for i, option in enumerate(options) for name in sorted(option) if _is_number(option[name])]


def _spans(row: Row) -> Iterator[tuple[float, float]]:
    """For each of its numbers, what that may have been."""
    for option, name in _numbers(row.options):
        value, index = row.options[option][name], row.columns[option].get(name)
        spans = () if index is None else row.numbers[index].spans(row.line.at(index))
        yield next(((low, high) for low, high in spans if low <= value <= high), (value, value))


class _Unclaimed:
    """What no row matches exactly, with one outline. It is sorted by its first number, to be searched quickly."""

    def __init__(self, made: Sequence[_Made]) -> None:
        places = _numbers(made[0].options)
        points = np.array([[each.options[i][name] for i, name in places] or [0] for each in made], float)
        order = np.argsort(points[:, 0], kind="stable")
        self.made, self.free = [made[index] for index in order], np.ones(len(made), bool)
        self._columns = np.ascontiguousarray(points[order].T)

    def like(self, row: Row) -> list[int]:
        low, high = np.array(list(_spans(row)) or [(0, 0)], float).T[:, :, None]
        start, stop = self._columns[0].searchsorted(low[0, 0]), self._columns[0].searchsorted(high[0, 0], "right")
        near = self._columns[:, start:stop]
        return (start + np.flatnonzero(self.free[start:stop] & ((low <= near) & (near <= high)).all(axis=0))).tolist()


def _says(row: Row, said: Said, correct: bool) -> bool:
    return row.rates(said, correct) if isinstance(said, float) else row.said == said


def _has_label(row: Row, made: _Made, file_name: str) -> bool:
    label = row.line.label
    labels = (label.zfill(len(label) + zeros) for zeros in range(1 + _MOST_ZEROS * label.isdigit()))
    return any(_key(file_name, each, made.context, made.options) == made.key for each in labels)


def _recognise(keyed: list[tuple[str, Row]], log: Log, file_name: str, correct: bool) -> None:
    """Gives the rows whose numbers a spreadsheet has shortened since the last reading their earlier values and key."""
    held: dict[tuple[str, str | None, Said], list[_Made]] = defaultdict(list)
    for made in _made_by(log, file_name):
        held[made[:3]].append(made)
    keys, strays = {key for key, _, _ in held}, []
    for index, (key, row) in enumerate(keyed if held else ()):
        if same := held.get((key, row.audience.judge, row.said)):
            same.pop()
        elif row.known is None:
            strays.append(index)
    outlines: dict[Hashable, list[_Made]] = defaultdict(list)
    for made in (made for same in held.values() for made in same):
        outlines[_outline(made.context, made.options)].append(made)
    unclaimed = {outline: _Unclaimed(made) for outline, made in outlines.items()}
    # Rows that say the same as before have the first claim. The others were filled in or corrected as well.
    for unchanged in (True, False):
        left = []
        for index in strays:
            key, row = keyed[index]
            pool = unclaimed.get(_outline(row.audience.context, row.options))
            for at in pool.like(row) if pool and (unchanged or key not in keys) else ():
                assert pool is not None
                made = pool.made[at]
                same_judge = made.judge == row.audience.judge
                fits = same_judge and _says(row, made.said, correct) if unchanged else same_judge or made.said is None
                if fits and _has_label(row, made, file_name):
                    pool.free[at] = False
                    said = made.said if unchanged else row.said
                    keyed[index] = made.key, replace(row, options=tuple(made.options), said=said)
                    break
            else:
                left.append(index)
        strays = left


def grouped(rows: Sequence[Row], log: Log, file_name: str, correct: bool) -> dict[str, list[Row]]:
    keyed = []
    for row in rows:
        if row.known is None:
            keyed.append((_key(file_name, row.line.label, row.audience.context, row.options), row))
        elif isinstance(row.known, Rating) and row.rates(row.known.value, correct):
            keyed.append((digest(row.known.id), replace(row, said=row.known.value)))
        else:
            keyed.append((digest(row.known.id), row))
    _recognise(keyed, log, file_name, correct)
    groups: dict[str, list[Row]] = defaultdict(list)
    for key, row in keyed:
        groups[key].append(row)
    return groups
