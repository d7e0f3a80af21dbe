"""What a run has found, for the report, the page's Results and the command. All text here is plain, not markup."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from duelsampler.engine import Engine
from duelsampler.log.duels import Audience, Log
from duelsampler.results import display
from duelsampler.results.recommendation import Recommendation
from duelsampler.space.parameters import Choice, Int, Ordinal, Parameter, value_key
from duelsampler.space.space import Setting, Space
from duelsampler.verbs import Duels

MOST_SHOWN = 24  # judges, and contexts: those with the most answers
_MOST_RANKED = 256
_MOST_LISTED = 12  # choices
_MOST_COLUMNS = 5  # parameters, above which a setting takes one cell


class Table(NamedTuple):
    header: list[str]
    rows: list[list[str]]
    note: str = ""  # a sentence to go under it


@dataclass(frozen=True)
class Findings:
    """A table that has nothing to say is None."""

    advice: Recommendation  # with the summary, the alternatives and the warnings
    start: Setting | None  # what the user began with, if they said
    has_answers: bool
    extent: str  # "48 comparisons from 4 named judges"
    parameters: Table  # the recommendation and its intervals, beside the start
    alternatives: Table | None
    ranked: list[Setting]  # Where the space is one list of choices, all of them, best first.
    ranking: Table | None  # a row for each of `ranked`
    judges: Table | None  # each one's own best
    contexts: Table | None


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def percent(chance: float) -> str:
    """An estimate is never shown as certain."""
    return "under 1%" if chance < 0.01 else "over 99%" if chance > 0.99 else f"{chance:.0%}"


def _range(parameter: Parameter) -> str:
    if isinstance(parameter, Choice):
        more = f", and {parameter.size - _MOST_LISTED:,} more" * (parameter.size > _MOST_LISTED)
        listed = ", ".join(map(display.rounded, parameter.choices[:_MOST_LISTED])) + more
        return f"{counted(parameter.size, 'choice')}{' in order' * isinstance(parameter, Ordinal)}: {listed}"
    whole = isinstance(parameter, Int)
    words = [f"{'whole ' * whole}numbers from {display.rounded(parameter.low)} to {display.rounded(parameter.high)}"]
    words += [f"in steps of {parameter.step:g}"] if parameter.step and not (whole and parameter.step == 1) else []
    return ", ".join(
        words + ["on a log scale"] * parameter.log + ["round a circle"] * getattr(parameter, "circular", False)
    )


def describe(space: Space) -> Table:
    """What was searched."""
    limits = []
    for constraint in space.constraints:
        total = " + ".join(
            f"{weight:g} × {name}" if weight != 1 else name for name, weight in constraint.weights.items()
        )
        limits += [f"{total} is at least {constraint.lower:g}."] if constraint.lower is not None else []
        limits += [f"{total} is at most {constraint.upper:g}."] if constraint.upper is not None else []
    rows = [[name, _range(parameter)] for name, parameter in space.allowed.items()]
    return Table(["parameter", "values"], rows, " ".join(limits))


def _parameters(advice: Recommendation, start: Setting | None) -> Table:
    header, rows = list(display.parameter_header(advice)), [list(row) for row in display.parameter_rows(advice)]
    if start is None:
        return Table(header, rows)
    rows = [[*row, display.rounded(start[row[0]]) if row[0] in start else ""] for row in rows]
    if advice.beats_start is None or advice.params == start:
        return Table([*header, "start"], rows)
    return Table(
        [*header, "start"], rows, f"The chance that this is better than the start is {percent(advice.beats_start)}."
    )


def _setting_header(names: list[str]) -> list[str]:
    return names if len(names) <= _MOST_COLUMNS else ["setting"]


def _setting_cells(names: list[str], setting: Setting, advice: Recommendation, intervals: bool = False) -> list[str]:
    if len(names) > _MOST_COLUMNS:
        return [display.setting_text(setting, advice)]
    cells = {name: display.rounded(value, advice.intervals.get(name)) for name, value in setting.items()}
    for name, _, spread in display.parameter_rows(advice) if intervals else ():
        if name in advice.choices:
            spread = percent(advice.choices[name][setting[name]])
        cells[name] += f" ({spread})" * bool(spread)
    return [cells.get(name, "") for name in names]


def _alternatives(advice: Recommendation, names: list[str]) -> Table | None:
    rows = [_setting_cells(names, setting, advice) for setting in advice.alternatives]
    note = "These are unlike the recommendation, and may well be the best instead. The likeliest is first."
    return Table(_setting_header(names), rows, note) if rows else None


def _records(log: Log, name: str) -> Counter[tuple[Any, str]]:
    """How often each choice was judged, came first alone, and failed."""
    record = Counter((value_key(rating.setting.get(name)), "judged") for rating in log.ratings)
    for answer in log.answers:
        for index, option in enumerate(answer.duel.options):
            key = value_key(option.get(name))
            record.update(
                {(key, "judged"): 1, (key, "won"): index == answer.winner, (key, "failed"): index in answer.failed}
            )
    return record


def _ranking(
    engine: Engine, log: Log, advice: Recommendation, audience: Audience
) -> tuple[list[Setting], Table | None]:
    space = engine.space
    free = [name for name, parameter in space.allowed.items() if parameter.size > 1]
    parameter = space.allowed[free[0]] if len(free) == 1 else None
    if not isinstance(parameter, Choice) or parameter.size > _MOST_RANKED or not (log.evidence or log.ratings):
        return [], None
    name, record = free[0], _records(log, free[0])
    settings = space.candidates or [advice.params | {name: choice} for choice in parameter.choices]
    settings = [setting for setting, fit in zip(settings, space.allows(space.encode(settings)), strict=True) if fit]
    merits = engine.merits(log, settings, audience)

    def standing(index: int) -> tuple[bool, bool, float]:
        key = value_key(settings[index][name])
        return key != value_key(advice.params[name]), record[key, "failed"] > 0, -merits[index]

    ranked = [settings[index] for index in sorted(range(len(settings)), key=standing)]
    chances, rows = advice.choices.get(name), []
    for place, setting in enumerate(ranked, 1):
        judged, won, failed = (record[value_key(setting[name]), what] for what in ("judged", "won", "failed"))
        history = f"won {won:,} of {judged:,}" if not log.ratings else f"judged {counted(judged, 'time')}"
        history = (history + f", marked unacceptable in {failed:,}" * bool(failed)) if judged else "not judged yet"
        chance = [percent(chances[setting[name]])] if chances else []
        rows.append([str(place), display.rounded(setting[name]), *chance, history])
    header = ["place", name, *["chance to be the best"] * bool(chances), "record"]
    note = "A place rests on all the answers, and on whom each choice met. One with few answers of its own is a guess."
    return ranked, Table(header, rows, note)


def _own_results(
    noun: str, answers: Counter[str], names: list[str], recommend: Callable[[str], Recommendation], most: int
) -> Table | None:
    if len(answers) < 2 or not most:
        return None
    rows, level = [], 0.0
    for who in sorted((who for who, _ in answers.most_common(most)), key=natural_order):
        level = (advice := recommend(who)).level
        rows.append([who, f"{answers[who]:,}", *_setting_cells(names, advice.params, advice, intervals=True)])
    note = f"Each {noun}'s own best. With few answers, it leans on what the other {noun}s taught."
    if len(names) <= _MOST_COLUMNS:
        note += f" In brackets is its {level:.0%} interval, or a choice's chance to be the best."
    if len(answers) > most:
        note += f" These are the {most} with the most answers, of {len(answers):,}."
    return Table([noun, "answers", *_setting_header(names)], rows, note)


def natural_order(name: str) -> list[str]:
    """Puts "taster 9" before "taster 10"."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name.casefold())]


def _tally(names: Iterable[str | None]) -> Counter[str]:
    return Counter(name for name in names if name is not None)


def gather(duels: Duels, *, judge: str | None = None, context: str | None = None, most: int = MOST_SHOWN) -> Findings:
    """`most` caps the judges, and the contexts, that get a result of their own."""
    advice = duels.recommend(judge=judge, context=context)
    engine, log = duels.backend.read()
    answers, ratings, start = log.answers, list(log.ratings), duels.backend.given_start()[0]
    judges = _tally([answer.judge for answer in answers] + [rating.judge for rating in ratings])
    contexts = _tally([answer.duel.context for answer in answers] + [rating.context for rating in ratings])
    amounts = [counted(len(answers), "comparison")] * bool(answers) + [counted(len(ratings), "rating")] * bool(ratings)
    extent = " and ".join(amounts) or "No answers yet"
    extent += f" from {counted(len(judges), 'named judge')}" * bool(judges)
    extent += f", in {counted(len(contexts), 'context')}" * bool(contexts)
    names = [name for name, parameter in engine.space.allowed.items() if parameter.size > 1]
    ranked, ranking = _ranking(engine, log, advice, Audience.of(judge, context))
    return Findings(
        advice,
        start,
        bool(log.evidence or ratings),
        extent,
        _parameters(advice, start),
        None if ranking else _alternatives(advice, names),
        ranked,
        ranking,
        _own_results("judge", judges, names, lambda name: duels.recommend(judge=name, context=context), most),
        _own_results("context", contexts, names, lambda name: duels.recommend(judge=judge, context=name), most),
    )
