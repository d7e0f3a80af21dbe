"""Which of a table's rows a run has already.

It pairs each group of rows with what the run holds for that group.
"""

from __future__ import annotations

from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from duelsampler.log.duels import Answer, Duel, Log, Rating, digest
from duelsampler.log.records import origin
from duelsampler.tables.groups import grouped, said_by
from duelsampler.tables.header import VERDICTS
from duelsampler.tables.rows import Entry, Row, Said
from duelsampler.tables.verdicts import SKIPPED, Verdict, verdict_cells


@dataclass(frozen=True)
class Step:
    """What one row changes."""

    row: Row
    source: str  # for what it makes
    target: Entry | None = None  # an open duel that it closes, or what it corrects
    corrects: bool = False


def _conflict(row: Row, earlier: Said) -> ValueError:
    judge, column = row.audience.judge, next(field for field in (*VERDICTS, "rating") if row.line[field])
    if isinstance(earlier, Verdict):
        was = ", ".join(f"{field} {text}" for field, text in verdict_cells(earlier).items() if text)
    else:
        was = f"rating {earlier:g}"
    if row.known is None:
        otherwise = "If it is a new answer, keep the earlier row too, or give the file another name."
    elif judge is None:
        otherwise = "If it is someone else's answer, put their name in a column 'judge'."
    else:
        otherwise = "If they judged it a second time, keep the earlier row too."
    return row.line.error(
        f"this already has another answer from {'an unnamed judge' if judge is None else repr(judge)} ({was}). "
        f"If the row corrects it, pass --correct (correct=True in Python). {otherwise}",
        column,
    )


class _Ledger:
    """What earlier rows have made of a log, by group."""

    def __init__(self, log: Log, file_name: str) -> None:
        self.log, self.file = log, digest(file_name)
        entries: list[Entry] = [*log.duels.values(), *log.ratings]
        self.sources = {made.source for kind in (entries, log.answers, log.undone) for made in kind}
        self.entries: dict[str, list[Entry]] = defaultdict(list)
        self.undone: Counter[tuple[str, str | None, Said]] = Counter()
        for entry in entries:
            # Where another program answered a duel at the same moment, the row's answer is on a copy of it.
            answer = log.closed.get(entry.id) if origin(entry.id) != entry.id else None
            if source := (answer and answer.source) or entry.source:
                self.entries[source.partition("-")[0]].append(entry)
        for told in log.undone:
            if told.source is not None:
                self.undone[told.source.rpartition("-")[0], told.judge, said_by(told)] += 1


class _Group:
    """Pairs a group's rows with what the run holds for it."""

    def __init__(self, key: str, rows: Sequence[Row], ledger: _Ledger) -> None:
        self._key, self._origin, self._rows, self._ledger = key, f"{key}-{ledger.file}", rows, ledger
        self._made: Counter[str | None] = Counter()
        self._open: dict[str | None, deque[Duel]] = defaultdict(deque)  # by whom they were asked for
        self._closed: dict[str | None, dict[Said, list[Entry]]] = defaultdict(dict)  # by judge, then by what they said
        known, closed = rows[0].known, ledger.log.closed
        held = ([] if known is None else [known]) + ledger.entries.get(key, [])
        self._skips, self._unclaimed = 0, len(held)
        exported = any(row.line["answered_at"] for row in rows)
        for entry in held:
            if isinstance(entry, Duel) and entry.id not in closed:
                self._open[None if entry is known else entry.asked_for].append(entry)
            elif (told := entry if isinstance(entry, Rating) else closed[entry.id]) is None:
                self._skips += 1
            elif exported or not self._is_from_another_form(told):
                self._closed[told.judge].setdefault(said_by(told), []).append(entry)

    def _is_from_another_form(self, told: Answer | Rating) -> bool:
        """Judges who leave no name can be told apart only by their files."""
        source = told.source or ""
        return told.judge is None and source.startswith(self._key) and not source.startswith(self._origin)

    def _take_closed(self, judge: str | None, said: Said) -> Entry:
        self._unclaimed -= 1
        entry = self._closed[judge][said].pop()
        if not self._closed[judge][said]:
            del self._closed[judge][said]
        return entry

    def _take_open(self, judge: str | None) -> Duel | None:
        waiting = self._open[judge] or self._open[None]
        self._unclaimed -= bool(waiting)
        return waiting.popleft() if waiting else None

    def _new_source(self, judge: str | None) -> str:
        while True:
            self._made[judge] += 1
            if (source := f"{self._origin}-{digest(judge, self._made[judge])}") not in self._ledger.sources:
                return source

    def steps(self, correct: bool) -> Iterator[Step]:
        unmatched = []
        for row in self._rows:
            if row.said in self._closed[row.audience.judge]:
                self._take_closed(row.audience.judge, row.said)
            else:
                unmatched.append(row)
        # Answers have the first claim on an open duel, and then skips.
        for row in sorted(unmatched, key=lambda row: (row.said is None, row.said == SKIPPED)):
            if step := self._answered(row, correct) if row.is_answer else self._unanswered(row):
                yield step

    def _answered(self, row: Row, correct: bool) -> Step | None:
        judge = row.audience.judge
        if (earlier := next(iter(self._closed[judge]), None)) is not None:  # No row says this any more.
            if not correct:
                raise _conflict(row, earlier)
            return Step(row, self._new_source(judge), self._take_closed(judge, earlier), corrects=True)
        if self._ledger.undone[self._origin, judge, row.said]:  # It was read, and taken back.
            self._ledger.undone[self._origin, judge, row.said] -= 1
            return None
        return Step(row, self._new_source(judge), self._take_open(judge))

    def _unanswered(self, row: Row) -> Step | None:
        if row.said == SKIPPED and self._skips:
            self._skips -= 1
        elif duel := self._take_open(row.audience.judge):
            return None if row.said is None else Step(row, "", duel)
        elif self._unclaimed <= 0 and row.known is None:
            return Step(row, self._new_source(row.audience.judge))
        self._unclaimed -= 1  # Its duel is there, and closed.
        return None


def plan(rows: Sequence[Row], log: Log, file_name: str, correct: bool) -> list[Step]:
    """The changes that the rows call for, in their order."""
    ledger = _Ledger(log, file_name)
    groups = grouped(rows, log, file_name, correct)
    steps = {id(step.row.line): step for key in groups for step in _Group(key, groups[key], ledger).steps(correct)}
    return [steps[id(row.line)] for row in rows if id(row.line) in steps]
