"""What a sheet's rows say, in terms of one run's space and duels."""

from __future__ import annotations

import difflib
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

from duelsampler.log.duels import Audience, Duel, Log, Rating, clean_context, clean_judge
from duelsampler.space.space import Setting, Space, setting_key
from duelsampler.tables.cells import Numbers, Values, fold, is_number
from duelsampler.tables.header import LETTERS, VERDICTS, Header, column_key
from duelsampler.tables.lines import Line, lines_of
from duelsampler.tables.verdicts import SKIPPED, Labels, Verdict, read_flag

Columns = dict[str, int]


@dataclass(frozen=True)
class Row:
    line: Line
    known: Duel | Rating | None  # what its id names
    audience: Audience
    options: tuple[Setting, ...]
    columns: list[Columns]  # of each option
    said: Verdict | float | None  # an answer, a rating, or nothing yet
    shown: tuple[int, ...] | None = None
    time: datetime | None = None
    slider: bool = False

    @property
    def is_answer(self) -> bool:
        return self.said not in (None, SKIPPED)


class Names:
    """Judges' or contexts' names. Two that look alike on a screen are one, spelled as it was first."""

    def __init__(self, clean: Callable[[str], str | None], known: Iterable[str | None]) -> None:
        self._clean, self._known = clean, set(known)
        self._first = {self._look(name): name for name in sorted(filter(None, self._known))}

    @staticmethod
    def _look(name: str) -> str:
        return unicodedata.normalize("NFC", name).replace("\N{NO-BREAK SPACE}", " ")

    def __call__(self, text: str) -> str | None:
        if not text or text in self._known:
            return text or None
        return self._clean(self._first.setdefault(self._look(text), text))


def _time(text: str) -> datetime | None:
    """A spreadsheet may have rewritten it in a local form. That is no reason to refuse the answer."""
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        return None
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)


class RowReader:
    def __init__(self, space: Space, log: Log) -> None:
        self._values = {name: Values(parameter) for name, parameter in space.parameters.items()}
        self._conditional = space.activity is not None
        entries: list[Duel | Rating] = [*log.duels.values(), *log.ratings]
        self._by_id = {entry.id.casefold(): entry for entry in entries}
        judges = [said.judge for said in log.answers] + [rating.judge for rating in log.ratings]
        self._judge = Names(clean_judge, judges + [duel.asked_for for duel in log.duels.values()])
        self._context = Names(clean_context, (entry.context for entry in entries))
        self.unused: list[str] = []  # the names of the columns that were passed over

    def rows(self, header: Header) -> Iterator[Row]:
        lines, lettered = lines_of(header), header.option_columns(self._values)
        taken = {index for columns in lettered for index in columns.values()} if header.holds_duels else set()
        rated = header.plain_columns(self._values, taken) if "rating" in header.fields else {}
        used = {index for columns in (*lettered, rated) for index in columns.values()}
        self.unused += [name for index, name in header.others.items() if index not in used]
        rated_columns = [rated] if rated or (not header.holds_duels and not lettered) else lettered[:1]
        if "duel" not in header.fields:
            for letter, columns in self._needed(header, lettered, rated_columns):
                self._check_columns(header, letter, columns)
        numeric = [i for c in (*lettered, rated) for name, i in c.items() if self._values[name].is_numeric]
        numeric += [header.fields["rating"]] if "rating" in header.fields else []
        numbers = Numbers((line.at(index) for line in lines for index in numeric), header.sheet.delimiter)
        for line in lines:
            if line["rating"]:
                yield self._rating(line, rated_columns, numbers)
            elif any(line[field] for field in VERDICTS) or (header.holds_duels and _filled(line, lettered)):
                yield self._duel(line, lettered, numbers)

    @staticmethod
    def _needed(header: Header, lettered: list[Columns], rated: list[Columns]) -> list[tuple[str, Columns]]:
        if header.holds_duels:
            return [(f"{letter}_", columns) for letter, columns in zip("ab", [*lettered, {}, {}], strict=False)]
        return [("", rated[0] if rated else {})]

    def _check_columns(self, header: Header, prefix: str, columns: Columns) -> None:
        missing = [name for name, values in self._values.items() if name not in columns and values.parameter.size > 1]
        if missing and not (self._conditional and columns):
            close = difflib.get_close_matches(column_key(prefix + missing[0]), self.unused, n=1)
            hint = f" Is {close[0]!r} meant to be it?" if close else ""
            raise header.error(f"there is no column {prefix + missing[0]!r}.{hint}")

    def _setting(self, line: Line, prefix: str, columns: Columns, numbers: Numbers) -> Setting:
        if len(columns) < len(self._values):
            self._check_columns(line.header, prefix, columns)
        setting = {}
        for name, values in self._values.items():
            if line.at(columns.get(name)) or (values.parameter.size > 1 and not self._conditional):
                setting[name] = line.read(columns[name], values.read, numbers)
            elif not self._conditional:
                setting[name] = values.parameter.decode(0)
        return setting

    def _check_unchanged(self, line: Line, known: Duel | Rating, columns: list[Columns], numbers: Numbers) -> None:
        """An id is trusted over rounded values, but not over other ones."""
        advice = f"If something else was judged, clear the row's id, {known.id}."
        options = known.options if isinstance(known, Duel) else (known.setting,)
        for option, option_columns in zip(options, columns, strict=False):
            for name, index in option_columns.items():
                if name in option and not self._values[name].could_be(line.at(index), option[name], numbers):
                    raise line.error(
                        f"the row has {line.at(index)!r}, but its id has {option[name]!r}. {advice}", index
                    )
        text, context = line["context"], known.context or ""
        if text and fold(text) != fold(context) and not (is_number(context) and numbers.same(text, context)):
            own = f"the context {context!r}" if context else "no context"
            raise line.error(f"the row has {text!r}, but its id has {own}. {advice}", "context")

    def _rating(self, line: Line, columns: list[Columns], numbers: Numbers) -> Row:
        if given := [field for field in VERDICTS if line[field]]:
            raise line.error(f"a row holds a rating or a duel, but this one also has {given[0]!r}.", "rating")
        value, judge = float(line.read("rating", numbers.read)), line.read("judge", self._judge)
        known = self._by_id.get(line["duel"].casefold())
        if not isinstance(known, Rating):
            setting = self._setting(line, "", columns[0] if columns else {}, numbers)
            return Row(line, None, Audience(judge, line.read("context", self._context)), (setting,), columns, value)
        self._check_unchanged(line, known, columns, numbers)
        value = known.value if numbers.could_be(line["rating"], known.value) else value
        return Row(line, known, Audience(judge, known.context), (known.setting,), columns, value)

    def _duel(self, line: Line, columns: list[Columns], numbers: Numbers) -> Row:
        judge, known = line.read("judge", self._judge), self._by_id.get(line["duel"].casefold())
        if isinstance(known, Duel):
            self._check_unchanged(line, known, columns, numbers)
            options, audience = known.options, Audience(judge or known.asked_for, known.context)
        else:
            options, audience = (
                self._options(line, columns, numbers),
                Audience(judge, line.read("context", self._context)),
            )
        labels = Labels(line, options)
        shown, slider = line.read("shown", labels.sequence), line.read("slider", read_flag)
        duel = known if isinstance(known, Duel) else None
        return Row(line, duel, audience, options, columns, labels.verdict(), shown, _time(line["answered_at"]), slider)

    def _options(self, line: Line, columns: list[Columns], numbers: Numbers) -> tuple[Setting, ...]:
        filled = _filled(line, columns)
        if not filled and "duel" in line.header.fields:
            found = f"this run has no duel {line['duel']!r}" if line["duel"] else "the cell is empty"
            raise line.error(f"{found}, and the row has no options to make a duel of.", "duel")
        padded = [*columns, {}, {}][: max(filled, 2)]
        options = tuple(self._setting(line, f"{LETTERS[i]}_", option, numbers) for i, option in enumerate(padded))
        keys = [setting_key(option) for option in options]
        for index, key in enumerate(keys):
            if key in keys[:index]:
                problem = (
                    f"option {LETTERS[index]} is the same as option {LETTERS[keys.index(key)]}, but they must differ."
                )
                raise line.error(problem, *span(padded[index]))
        return options


def _filled(line: Line, columns: list[Columns]) -> int:
    """How many options the row has cells for."""
    return max((i + 1 for i, option in enumerate(columns) if any(map(line.at, option.values()))), default=0)


def span(columns: Columns) -> list[int]:
    """An option's first and last column."""
    indexes = sorted(columns.values())
    return indexes[:1] + indexes[1:][-1:]
