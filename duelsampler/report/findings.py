"""What a run has found, for the report, the page's Results and the command. All text here is plain, not markup."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from duelsampler.posterior.sources import Sources, excluded_in
from duelsampler.report.scoring import INTERVAL, WHAT_A_JND_IS, WHAT_AN_INTERVAL_IS, Scored, figures, unit
from duelsampler.report.wording import Table, natural_order
from duelsampler.results import display
from duelsampler.results.display import counted, percent
from duelsampler.results.recommendation import Recommendation
from duelsampler.space.parameters import Choice, Int, Ordinal, Parameter
from duelsampler.space.space import Setting, Space
from duelsampler.view import RunView

_MOST_SHOWN = 24  # judges, and contexts: those with the most answers
_MOST_RANKED = 50  # rows of scores, where they are the result
_MOST_BESIDE = 10  # rows of scores, beside a recommendation that lies between the settings
_MOST_SCORED = 1_000  # settings that were shown, above which each has too few answers for a score to be of use
_MOST_PAIRED = 6  # settings
_MOST_LISTED = 12  # choices
_MOST_COLUMNS = 5  # parameters, above which a setting takes one cell


@dataclass(frozen=True)
class Findings:
    """A table that has nothing to say is None."""

    advice: Recommendation  # with the summary, the alternatives and the warnings
    start: Setting | None  # what the user began with, if they said
    has_answers: bool
    extent: str  # "48 comparisons from 4 named judges"
    parameters: Table  # the recommendation and its intervals, beside the start
    effects: Table | None
    alternatives: Table | None
    scored: Scored | None
    ranking: Table | None  # the best of `scored`
    pairs: Table | None
    ranked: list[Setting]  # Where the space is one list of choices or candidates, those in the running, best first.
    objectives: dict[str, str]  # Where there are several, which way each is better.
    front: Table | None
    roles: Table | None  # the excluded judges, and the proxies
    judges: Table | None  # each one's own best
    contexts: Table | None
    for_judges: dict[str, Recommendation]  # those in that table
    for_contexts: dict[str, Recommendation]

    @property
    def reading(self) -> str:
        """How to read the figures. It is said once, for all the tables."""
        return " ".join([WHAT_A_JND_IS] * bool(self.scored) + [WHAT_AN_INTERVAL_IS] * self.has_answers)

    def leaders(self, count: int) -> list[tuple[str, Setting]]:
        """The best of `ranked`, each with a caption."""
        places = enumerate(self.ranked[:count], 1)
        return [(f"{n}. {self.scored.label(setting)}", setting) for n, setting in places] if self.scored else []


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
    notes = [display.about_note(advice)]
    if start is not None:
        header, rows = [*header, "start"], [[*row, display.rounded(start.get(row[0], ""))] for row in rows]
    if advice.beats_start is not None and advice.params != start:
        notes.append(f"The chance that this is better than the start is {percent(advice.beats_start)}.")
    return Table(header, rows, " ".join(filter(None, notes)))


def _effects(view: RunView, advice: Recommendation, names: list[str]) -> Table | None:
    effects = sorted(((advice.effects[n], n) for n in names if n in advice.effects), key=lambda row: -row[0][0])
    note = "How far each parameter's best value leads its worst, with the others at the recommendation. "
    rows = [[name, *figures(*effect)] for effect, name in effects]
    return Table(["parameter", "effect", INTERVAL], rows, note + unit(view.verdict)) if rows else None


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


def _is_a_list(space: Space, names: list[str]) -> bool:
    return space.candidates is not None or (len(names) == 1 and isinstance(space.allowed[names[0]], Choice))


def _objectives(view: RunView, advice: Recommendation) -> dict[str, str]:
    ways, goals = {1: "higher is better", -1: "lower is better"}, view.sources.goals
    return {name: ways.get(goals.get(name, 0), "") for name in next(iter(advice.front.values()), {})}


def _front(view: RunView, advice: Recommendation, objectives: dict[str, str], names: list[str]) -> Table | None:
    if not objectives:
        return None
    settings = {trial.trial: trial.setting for trial in view.verdict.running.front}
    trials = sorted(advice.front, key=lambda trial: [advice.front[trial][name] for name in objectives])
    rows = [
        [
            f"{trial}{' (chosen)' * (trial == advice.trial)}",
            *(f"{advice.front[trial][name]:.5g}" for name in objectives),
            *_setting_cells(names, settings[trial], advice),
        ]
        for trial in trials
    ]
    header = ["trial", *(name + f" ({way})" * bool(way) for name, way in objectives.items()), *_setting_header(names)]
    chosen = trials.index(advice.trial) if advice.trial in trials else None
    return Table(header, rows, "No other trial beats one of these on every objective.", chosen)


def _roles(sources: Sources, advice: Recommendation, answers: Counter[str]) -> Table | None:
    """A study's own objective is a proxy too."""
    roles = {"objective": "proxy"} if "objective" in advice.judge_notes and "objective" not in answers else {}
    roles |= {name: sources.roles[name] for name in sorted(sources.roles, key=natural_order)}
    meanings = {"excluded": "count for nothing", "proxy": "count as far as they agree with people's"}
    rows = [
        [name, role, f"{answers[name]:,}" * (name in answers), advice.judge_notes.get(name, "") * (role == "proxy")]
        for name, role in roles.items()
    ]
    note = " ".join(
        f"{'An excluded judge' if role == 'excluded' else 'A proxy'}'s answers {meaning}."
        for role, meaning in meanings.items()
        if role in roles.values()
    )
    width = 3 + any(row[-1] for row in rows)
    return Table(["judge", "role", "answers", "note"][:width], [row[:width] for row in rows], note) if rows else None


def _own_advice(view: RunView, noun: str, answers: Counter[str]) -> dict[str, Recommendation]:
    busiest = [who for who, _ in answers.most_common(_MOST_SHOWN)] if len(answers) > 1 else []
    return {who: view.recommend(**{noun: who}) for who in sorted(busiest, key=natural_order)}


def _own_results(noun: str, answers: Counter[str], names: list[str], own: Mapping[str, Recommendation]) -> Table | None:
    if not own:
        return None
    rows = [
        [who, f"{answers[who]:,}", *_setting_cells(names, advice.params, advice, intervals=True)]
        for who, advice in own.items()
    ]
    note = f"Each {noun}'s own best. With few answers, it leans on what the other {noun}s taught."
    if len(names) <= _MOST_COLUMNS:
        note += f" In brackets is its {INTERVAL}, or a choice's chance to be the best."
    if len(answers) > _MOST_SHOWN:
        note += f" These are the {_MOST_SHOWN} with the most answers, of {len(answers):,}."
    return Table([noun, "answers", *_setting_header(names)], rows, note)


def _tally(sources: Sources, column: int, but: Collection[str] = ()) -> Counter[str]:
    """By named judge (0) or context (1), without these judges' answers."""
    tally = Counter[str]()
    for names, count in sources.tally.items():
        if (name := names[column]) is not None and names[0] not in but:
            tally[name] += count
    return tally


def extent(sources: Sources) -> str:
    """Of the answers that count."""
    excluded = excluded_in(sources.roles)
    judges, contexts = (_tally(sources, column, excluded) for column in (0, 1))
    amounts = {"comparison": sum(a.count for a in sources.answers if a.compares), "rating": len(sources.ratings)}
    text = " and ".join(counted(count, noun) for noun, count in amounts.items() if count) or "No answers yet"
    text += f" from {counted(len(judges), 'named judge')}" * bool(judges)
    text += f", in {counted(len(contexts), 'context')}" * bool(contexts)
    return text + f", with {counted(len(excluded), 'other judge')} excluded" * bool(excluded)


def gather(view: RunView, brief: bool = False) -> Findings:
    """`brief` has only the main result."""
    advice, sources = view.recommend(), view.sources
    people = Counter[str]() if brief else _tally(sources, 0, sources.roles)
    contexts = Counter[str]() if brief else _tally(sources, 1, excluded_in(sources.roles))
    names = [name for name, parameter in view.space.allowed.items() if parameter.size > 1]
    has_answers, listed = bool(sources.answers or sources.ratings or view.taught), _is_a_list(view.space, names)
    count = len(view.verdict.running.scored) if has_answers and view.space.names else 0
    scored = Scored.of(view.verdict) if count and (listed or (not brief and count <= _MOST_SCORED)) else None
    ranked = scored.running if scored and listed else []
    objectives = _objectives(view, advice)
    for_judges, for_contexts = _own_advice(view, "judge", people), _own_advice(view, "context", contexts)
    return Findings(
        advice=advice,
        start=sources.start,
        has_answers=has_answers,
        extent=extent(sources),
        parameters=_parameters(advice, sources.start),
        effects=_effects(view, advice, names) if count and not brief and (len(names) > 1 or not listed) else None,
        alternatives=None if ranked else _alternatives(advice, names),
        scored=scored,
        ranking=scored.table(stop=_MOST_RANKED if listed else _MOST_BESIDE) if scored else None,
        pairs=scored.pairs_table(_MOST_PAIRED) if scored and not brief and len(scored.running) > 1 else None,
        ranked=ranked,
        objectives=objectives,
        front=_front(view, advice, objectives, names),
        roles=None if view.audience.judge else _roles(sources, advice, _tally(sources, 0)),
        judges=_own_results("judge", people, names, for_judges),
        contexts=_own_results("context", contexts, names, for_contexts),
        for_judges=for_judges,
        for_contexts=for_contexts,
    )
