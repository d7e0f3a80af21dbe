"""Scores as a table, with each setting's record."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from duelsampler.report.wording import Table
from duelsampler.results import display
from duelsampler.results.display import counted, percent
from duelsampler.results.scores import Difference, Score
from duelsampler.results.summary import about
from duelsampler.results.verdict import Verdict
from duelsampler.space.parameters import Range
from duelsampler.space.space import Setting, setting_key
from duelsampler.view import LEVEL

_MOST_COLUMNS = 3  # parameters, above which a setting takes one cell
INTERVAL = f"{LEVEL:.0%} interval"
WHAT_A_JND_IS = "A JND, or just-noticeable difference, is a lead that wins three duels in four, ties apart."
WHAT_AN_INTERVAL_IS = f"Going by the answers so far, there is a {LEVEL:.0%} chance that the truth is in its {INTERVAL}."


def unit(verdict: Verdict) -> str:
    return f"Figures are in JNDs{f', and about {whom}' if (whom := about(verdict)) else ''}."


def figures(score: float, low: float, high: float) -> list[str]:
    return [f"{score:z.2f}", f"{low:z.2f} to {high:z.2f}"]


def _records(verdict: Verdict, scores: Sequence[Score]) -> list[str]:
    """What the audience said of each setting."""
    said, audience = verdict.running.said, verdict.audience

    def counts(judge: str | None, context: str | None) -> bool:
        return not said.measured and audience.judge in (None, judge) and audience.context in (None, context)

    rated = Counter(setting_key(rating.setting) for rating in said.ratings if counts(rating.judge, rating.context))
    met, won = Counter[object](), Counter[object]()
    for answer in (answer for answer in said.answers if counts(answer.judge, answer.duel.context)):
        for index, key in enumerate(map(setting_key, answer.duel.options)):
            met[key] += answer.count * (index not in answer.failed)
            won[key] += answer.count * (index == answer.winner)
    records = []
    for score in scores:
        mark = verdict.sources.marks.get(key := setting_key(score.setting))
        parts = [f"won {won[key]:,} of {met[key]:,}"] * bool(met[key])
        parts += [f"rated {counted(rated[key], 'time')}"] * bool(rated[key])
        if score.ruled_out:
            parts.append(score.ruled_out)
        elif mark:
            parts.append(f"marked unacceptable by {counted(len(mark.people | mark.proxies), 'judge')}")
        records.append(", ".join(parts) or "not judged yet")
    return records


@dataclass(frozen=True)
class Scored:
    """Best first."""

    verdict: Verdict
    scores: Sequence[Score]
    names: list[str]  # of the parameters that vary
    records: list[str]
    ranges: Mapping[str, Range]  # the parameters whose values were drawn, and so have more digits than matter

    @classmethod
    def of(cls, verdict: Verdict) -> Scored:
        space, scores = verdict.space, verdict.scores(LEVEL)
        names = [name for name, parameter in space.allowed.items() if parameter.size > 1]
        ranges = {n: p for n, p in space.allowed.items() if isinstance(p, Range) and not p.step}
        return cls(verdict, scores, names, _records(verdict, scores), {} if space.candidates else ranges)

    @property
    def running(self) -> list[Setting]:
        """The settings that are not ruled out."""
        return [score.setting for score in self.scores if score.ruled_out is None]

    def _value(self, name: str, setting: Setting) -> str:
        """To a thousandth of its range, or of itself on a log scale."""
        if (within := self.ranges.get(name)) is None:
            return display.rounded(setting[name])
        span = within.high - within.low
        return display.rounded(setting[name], (0, (min(span, setting[name]) if within.log else span) / 100))

    def label(self, setting: Setting) -> str:
        """A lone parameter's value speaks for itself."""
        return ", ".join(
            f"{n} = " * (len(self.names) > 1) + self._value(n, setting) for n in self.names if n in setting
        )

    def _cells(self, index: int) -> list[str]:
        setting = self.scores[index].setting
        if len(self.names) > _MOST_COLUMNS:
            return [self.label(setting)]
        return [self._value(name, setting) if name in setting else "" for name in self.names]

    def table(self, start: int = 0, stop: int | None = None) -> Table:
        trials = any(score.trial is not None for score in self.scores)
        rows = [
            [
                "" if score.ruled_out else f"{index + 1:,}",
                *self._cells(index),
                *["" if score.trial is None else str(score.trial)] * trials,
                *figures(score.score, score.low, score.high),
                "ruled out" if score.ruled_out else percent(score.chance_best),
                self.records[index],
            ]
            for index, score in list(enumerate(self.scores))[start:stop]
        ]
        names = self.names if len(self.names) <= _MOST_COLUMNS else ["setting"]
        chance = "chance to be the best" + " of these" * (
            self.verdict.running.scored is not self.verdict.running.listed
        )
        note = f"{unit(self.verdict)} The mean score is 0. Places whose intervals overlap much are not certain."
        more = f" These are the best {len(rows):,} of {len(self.scores):,}." * (start + len(rows) < len(self.scores))
        return Table(["place", *names, *["trial"] * trials, "score", INTERVAL, chance, "record"], rows, note + more)

    def pairs(self, top: int) -> list[tuple[Setting, Setting, Difference]]:
        """Between the best that are in the running, the better one first."""
        return list(self.verdict.differences(self.running[:top], LEVEL))

    def pairs_table(self, top: int) -> Table:
        def name(setting: Setting) -> str:
            trial = self.verdict.running.trials.get(setting_key(setting)) if len(self.names) > 1 else None
            return self.label(setting) if trial is None else f"trial {trial}"

        rows = [
            [name(a), name(b), *figures(gap.score, gap.low, gap.high), percent(gap.chance_better)]
            for a, b, gap in self.pairs(top)
        ]
        more = f" These are between the best {top:,} of {len(self.running):,}." * (top < len(self.running))
        return Table(["a", "b", "a leads by", INTERVAL, "chance that a is better"], rows, unit(self.verdict) + more)
