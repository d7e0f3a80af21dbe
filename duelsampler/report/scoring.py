"""Scores as a table, with each setting's record."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from duelsampler.log.duels import Audience, Log
from duelsampler.report.wording import Table, percent
from duelsampler.results import display
from duelsampler.results.display import counted
from duelsampler.results.scores import Score
from duelsampler.space.parameters import Range
from duelsampler.space.space import Setting, setting_key
from duelsampler.view import RunView

_MOST_COLUMNS = 3  # parameters, above which a setting takes one cell
_NOTE = (
    "Scores are in JNDs: a lead of 1 wins three duels in four. Their mean is 0. "
    "Where two intervals overlap much, more answers may swap the places."
)


def _records(log: Log, audience: Audience, scores: Sequence[Score]) -> list[str]:
    """What the audience said of each setting. Proxies and those who are excluded have no part in everyone's."""

    def counts(judge: str | None, context: str | None) -> bool:
        heard = judge not in log.roles if audience.judge is None else judge == audience.judge
        return heard and audience.context in (None, context)

    rated = Counter(setting_key(rating.setting) for rating in log.ratings if counts(rating.judge, rating.context))
    met, won, failed = Counter[object](), Counter[object](), Counter[object]()
    for answer in (answer for answer in log.answers if counts(answer.judge, answer.duel.context)):
        keys = [setting_key(option) for option in answer.duel.options]
        for index, key in enumerate(keys):
            met[key] += 1
            won[key] += index == answer.winner
            failed[key] += index in answer.failed
    records = []
    for key in (setting_key(score.setting) for score in scores):
        parts = [f"won {won[key]:,} of {met[key]:,}"] * bool(met[key])
        parts += [f"marked unacceptable in {failed[key]:,}"] * bool(failed[key])
        parts += [f"rated {counted(rated[key], 'time')}"] * bool(rated[key])
        records.append(", ".join(parts) or "not judged yet")
    return records


@dataclass(frozen=True)
class Scored:
    """Best first."""

    scores: Sequence[Score]
    names: list[str]  # of the parameters that vary
    records: list[str]
    ranges: Mapping[str, Range]  # the parameters whose values were drawn, and so have more digits than matter

    @classmethod
    def of(cls, view: RunView, scores: Sequence[Score]) -> Scored:
        names = [name for name, parameter in view.space.allowed.items() if parameter.size > 1]
        ranges = {n: p for n, p in view.space.allowed.items() if isinstance(p, Range) and not p.step}
        return cls(scores, names, _records(view.log, view.audience, scores), {} if view.space.candidates else ranges)

    def _value(self, name: str, setting: Setting) -> str:
        """To a thousandth of its range, or of itself on a log scale."""
        if (within := self.ranges.get(name)) is None:
            return display.rounded(setting[name])
        span = within.high - within.low
        return display.rounded(setting[name], (0, (min(span, setting[name]) if within.log else span) / 100))

    def label(self, index: int) -> str:
        """A lone parameter's value speaks for itself."""
        setting, named = self.scores[index].setting, len(self.names) > 1
        return ", ".join(f"{n} = " * named + self._value(n, setting) for n in self.names if n in setting)

    def _cells(self, index: int) -> list[str]:
        setting = self.scores[index].setting
        if len(self.names) > _MOST_COLUMNS:
            return [self.label(index)]
        return [self._value(name, setting) if name in setting else "" for name in self.names]

    def table(self, start: int = 0, stop: int | None = None) -> Table:
        trials = any(score.trial is not None for score in self.scores)
        rows = [
            [
                f"{index + 1:,}",
                *self._cells(index),
                *["" if score.trial is None else str(score.trial)] * trials,
                f"{score.score:z.2f}",
                f"{score.low:z.2f} to {score.high:z.2f}",
                percent(score.chance_best),
                self.records[index],
            ]
            for index, score in list(enumerate(self.scores))[start:stop]
        ]
        figures = ["score", "90% interval", "chance to be the best", "record"]
        names = self.names if len(self.names) <= _MOST_COLUMNS else ["setting"]
        more = f" These are the best {len(rows):,} of {len(self.scores):,}." * (start + len(rows) < len(self.scores))
        return Table(["place", *names, *["trial"] * trials, *figures], rows, _NOTE + more)
