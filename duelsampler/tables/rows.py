"""What a sheet's rows say, in terms of one run's space and duels."""

from __future__ import annotations

import difflib
import functools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

from duelsampler.checks import MAX_COUNTED, MAX_RATINGS, at_most
from duelsampler.log.duels import Audience, Duel, Log, Rating, clean_context, clean_judge
from duelsampler.space.parameters import Choice
from duelsampler.space.space import Setting, Space, setting_key
from duelsampler.tables.cells import MISSING, Numbers, Values, fold
from duelsampler.tables.header import LETTERS, VERDICTS, Header, column_key
from duelsampler.tables.labels import Labels, place_words, settle
from duelsampler.tables.layouts import advice
from duelsampler.tables.lines import Line, lines_of
from duelsampler.tables.names import Names, could_have_become
from duelsampler.tables.verdicts import SKIPPED, Verdict, read_flag, read_verdict

Entry = Duel | Rating
Said = Verdict | float | None  # an answer, a rating, or nothing yet
Columns = dict[str, int]
_OUR_ID = re.compile(r"(d\d+|[crs])-[0-9a-f]{8,}(~.*)?")


@dataclass(slots=True)
class Row:
    line: Line
    numbers: dict[int, Numbers]  # the sheet's, by column
    known: Entry | None  # what its id names
    audience: Audience
    options: tuple[Setting, ...]
    columns: list[Columns]  # of each option
    said: Said = None
    shown: tuple[int, ...] | None = None
    time: datetime | None = None
    slider: bool = False
    seconds: float | None = None

    @property
    def is_answer(self) -> bool:
        return self.said not in (None, SKIPPED)

    @property
    def count(self) -> int:
        """How many answers it stands for."""
        return self.is_answer * (self.said.copies if isinstance(self.said, Verdict) else 1)

    def rates(self, value: float, correct: bool) -> bool:
        """Whether its rating is this value, perhaps shortened. In a correction, whole marks are meant."""
        if not isinstance(self.said, float):
            return False
        numbers = self.numbers[self.line.header.fields["rating"]]
        return self.said == value if correct and numbers.are_whole else numbers.could_be(self.line["rating"], value)


def _time(text: str) -> datetime | None:
    """A spreadsheet may have rewritten it in a local form. That is no reason to refuse the answer."""
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        return None
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)


def _seconds(text: str, numbers: Numbers) -> float | None:
    if (seconds := 0 if fold(text) in MISSING else numbers.read(text)) < 0:
        raise ValueError(f"{text!r} is below zero. Leave the cell empty if the time is not known.")
    return float(seconds) or None


def _count(text: str, numbers: Numbers | None) -> int:
    if not text or numbers is None:
        return 1
    whole = [number for number in numbers.readings(text) if 0 <= number <= MAX_COUNTED and number % 1 == 0]
    if len(whole) != 1:
        raise ValueError(f"{text!r} is not a count of answers: a whole number from 0 to {MAX_COUNTED:,}.")
    return int(whole[0])


class RowReader:
    """`origin` is in the source of all that this file has made before."""

    def __init__(self, space: Space, log: Log, origin: str) -> None:
        self.values = {name: Values(parameter) for name, parameter in space.parameters.items()}
        self.conditional, self._closed = space.activity is not None, log.closed
        entries: list[Entry] = [*log.duels.values(), *log.ratings]
        self.by_id = {entry.id.casefold(): entry for entry in entries}
        judges = [(told.judge, told.source) for kind in (log.answers, log.ratings, log.undone) for told in kind]
        judges += [(duel.asked_for, duel.source) for duel in log.duels.values()]
        self.judges = Names(clean_judge, judges, origin)
        self.contexts = Names(clean_context, [(entry.context, entry.source) for entry in entries], origin)
        self.unused: list[str] = []  # the names of the columns that were passed over
        self.self_matches = 0  # rows that were left out, since they compare a setting with itself

    def judges_of(self, entry: Entry) -> list[str | None]:
        """Who gave it, or else who was asked for it, if anyone was."""
        if isinstance(entry, Rating):
            return [entry.judge]
        answer = self._closed.get(entry.id)
        return [answer.judge] if answer else [entry.asked_for] * bool(entry.asked_for)

    def rows(self, header: Header) -> list[Row]:
        return _SheetReader(self, header).rows()


class _SheetReader:
    def __init__(self, run: RowReader, header: Header) -> None:
        self._run, self._header, self._values, self._lines = run, header, run.values, lines_of(header)
        self._lettered = lettered = header.option_columns(run.values)
        taken = {index for columns in lettered for index in columns.values()} if header.holds_duels else set()
        rated = header.plain_columns(run.values, taken) if "rating" in header.fields else {}
        self._rated = [rated] if rated or (not header.holds_duels and not lettered) else lettered[:1]
        used = {index: name for columns in (*lettered, rated) for name, index in columns.items()}
        read = {*used, *header.fields.values()}
        run.unused += header.passed_over(read)
        if "duel" not in header.fields and header.holds_duels:
            for letter, columns in zip("ab", [*lettered, {}, {}], strict=False):
                self._check_columns(f"{letter}_", columns)
        elif "duel" not in header.fields:
            self._check_columns("", self._rated[0])
        numeric = [index for index, name in used.items() if run.values[name].is_numeric]
        numeric += [header.fields[field] for field in ("rating", "seconds", "count") if field in header.fields]
        texts = {index: header.sheet.column(index) if index in numeric else () for index in read}
        self._numbers = Numbers.of_columns(texts, header.sheet.delimiter)
        self._value = functools.cache(self._read_value)
        # In a table of another run that we wrote, names that differ in letter case alone are different.
        ids = (line["duel"] for line in self._lines)
        exact = all(_OUR_ID.fullmatch(key) and key.casefold() not in run.by_id for key in ids)
        self._judge = run.judges.reader([line["judge"] for line in self._lines], exact, self._judges_by_id())
        self._context = run.contexts.reader([line["context"] for line in self._lines], exact)

    def _judges_by_id(self) -> Iterator[str | None]:
        """Those whom the run has for the sheet's ids."""
        for line in self._lines if "duel" in self._header.fields else ():
            if (known := self._run.by_id.get(line["duel"].casefold())) is not None:
                yield from self._run.judges_of(known)

    def rows(self) -> list[Row]:
        header, rows, duels = self._header, list[Row](), list[tuple[Row, Labels, int]]()
        verdicts, places = [field for field in VERDICTS if field in header.fields], place_words(header, self._lettered)
        for line in self._lines:
            if not (count := line.read("count", _count, self._numbers.get(header.fields.get("count", -1)))):
                continue
            if line.has_rating:
                at_most(len(rows) - len(duels) + count, MAX_RATINGS, "ratings")
                rows += [self._rating(replace(line)) for _ in range(count)]
            elif verdicts and (any(map(line.__getitem__, verdicts)) or _filled(line, self._lettered)):
                if (row := self._duel(line)) is None:
                    self._run.self_matches += 1
                else:
                    rows.append(row)
                    duels.append((row, Labels(line, self._option_names(row), places), count))
        settle([labels for _, labels, _ in duels], header.by_name)
        for row, labels, count in duels:
            said = read_verdict(labels)
            row.said = said if said is None or said == SKIPPED else said._replace(copies=count)
            row.shown = row.line.read("shown", labels.sequence) if row.line["shown"] else None
        return rows

    def _option_names(self, row: Row) -> list[str]:
        """An option has a name if it is one choice."""
        name, values = next(iter(self._values.items()))
        if len(self._values) > 1 or not isinstance(values.parameter, Choice):
            return [""] * len(row.options)
        columns = [*row.columns, *[{}] * len(row.options)]
        return [
            row.line.at(at.get(name)) or str(option[name]) for option, at in zip(row.options, columns, strict=False)
        ]

    def _check_columns(self, prefix: str, columns: Columns) -> None:
        missing = [name for name, values in self._values.items() if name not in columns and values.parameter.size > 1]
        if missing and not (self._run.conditional and columns):
            close = difflib.get_close_matches(column_key(prefix + missing[0]), self._run.unused, n=1, cutoff=0.7)
            hint = f"Is {close[0]!r} meant to be it?" if close else advice(self._header.sheet.header)
            raise self._header.sheet.error(f"there is no column {prefix + missing[0]!r}. {hint}")

    def _read_value(self, text: str, name: str, index: int) -> Any:
        return self._values[name].read(text, self._numbers[index])

    def _setting(self, line: Line, prefix: str, columns: Columns) -> Setting:
        if len(columns) < len(self._values):
            self._check_columns(prefix, columns)
        setting = {}
        for name, values in self._values.items():
            if line.at(columns.get(name)) or (values.parameter.size > 1 and not self._run.conditional):
                setting[name] = line.read(columns[name], self._value, name, columns[name])
            elif not self._run.conditional:
                setting[name] = values.parameter.decode(0)
        return setting

    def _check_unchanged(self, line: Line, known: Entry, columns: list[Columns]) -> None:
        """An id is trusted over rounded values, but not over other ones."""
        way_out = f"If something else was judged, clear the row's id, {known.id}."
        for option, option_columns in zip(options_of(known), columns, strict=False):
            for name, index in option_columns.items():
                text = line.at(index)
                if name in option and not self._values[name].could_be(text, option[name], self._numbers[index]):
                    raise line.error(f"the row has {text!r}, but its id has {option[name]!r}. {way_out}", index)
        text, context = line["context"], known.context or ""
        if fold(text) not in (*MISSING, fold(context)) and not could_have_become(context, text):
            own = f"the context {context!r}" if context else "no context"
            raise line.error(f"the row has {text!r}, but its id has {own}. {way_out}", "context")

    def _rating(self, line: Line) -> Row:
        if given := [field for field in VERDICTS if line[field]]:
            raise line.error(f"a row holds a rating or a duel, but this one also has {given[0]!r}.", "rating")
        value = float(line.read("rating", self._numbers[self._header.fields["rating"]].read))
        judge, known, columns = (
            line.read("judge", self._judge),
            self._run.by_id.get(line["duel"].casefold()),
            self._rated,
        )
        if isinstance(known, Rating):
            self._check_unchanged(line, known, columns)
            return Row(line, self._numbers, known, Audience(judge, known.context), (known.setting,), columns, value)
        setting, context = self._setting(line, "", columns[0] if columns else {}), line.read("context", self._context)
        return Row(line, self._numbers, None, Audience(judge, context), (setting,), columns, value)

    def _duel(self, line: Line) -> Row | None:
        """All but its answer, which the whole column may have to settle."""
        judge, known = line.read("judge", self._judge), self._run.by_id.get(line["duel"].casefold())
        if isinstance(known, Duel):
            self._check_unchanged(line, known, self._lettered)
            audience = Audience(judge or known.asked_for, known.context)
            row = Row(line, self._numbers, known, audience, known.options, self._lettered)
        elif options := self._options(line):
            audience = Audience(judge, line.read("context", self._context))
            row = Row(line, self._numbers, None, audience, options, self._lettered)
        else:
            return None
        row.time = _time(line["answered_at"]) if line["answered_at"] else None
        row.slider = line.read("slider", read_flag)
        if line["seconds"]:
            row.seconds = line.read("seconds", _seconds, self._numbers[self._header.fields["seconds"]])
        return row

    def _options(self, line: Line) -> tuple[Setting, ...]:
        """Empty if they are all one setting."""
        filled = _filled(line, self._lettered)
        if not filled and "duel" in line.header.fields:
            found = f"this run has no duel {line['duel']!r}" if line["duel"] else "the cell is empty"
            raise line.error(f"{found}, and the row has no options to make a duel of.", "duel")
        padded = [*self._lettered, {}, {}][: max(filled, 2)]
        first, second = ({name: line.at(index) for name, index in option.items()} for option in padded[:2])
        if filled == 2 and first == second:
            return ()  # A control need not be in the space.
        options = tuple([self._setting(line, f"{LETTERS[i]}_", option) for i, option in enumerate(padded)])
        keys = [setting_key(option) for option in options]
        if len(set(keys)) == 1:
            return ()
        for index, key in enumerate(keys):
            if key in keys[:index]:
                problem = (
                    f"option {LETTERS[index]} is the same as option {LETTERS[keys.index(key)]}, but they must differ."
                )
                raise line.error(problem, *span(padded[index]))
        return options


def options_of(entry: Entry) -> Sequence[Setting]:
    return entry.options if isinstance(entry, Duel) else (entry.setting,)


def _filled(line: Line, columns: list[Columns]) -> int:
    """How many options the row has cells for."""
    count = len(columns)
    while count and not any(map(line.at, columns[count - 1].values())):
        count -= 1
    return count


def span(columns: Columns) -> list[int]:
    """An option's first and last column."""
    indexes = sorted(columns.values())
    return indexes[:1] + indexes[1:][-1:]
