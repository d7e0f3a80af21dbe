"""A verdict as a Recommendation."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from duelsampler.posterior.estimate import against_failures
from duelsampler.results.judges import careless_warning, describe_judges, taste_warnings
from duelsampler.results.links import link_warnings
from duelsampler.results.marks import mark_warnings
from duelsampler.results.parameters import parameter_warnings
from duelsampler.results.recommendation import Recommendation
from duelsampler.results.standing import Signal
from duelsampler.results.summary import about, summarise
from duelsampler.results.verdict import Verdict
from duelsampler.space.parameters import Categorical
from duelsampler.space.space import setting_key

_OVERRULED = 4.0  # nats by which a Gaussian process must predict better than the paper's model, for a warning
_SIGNAL_WARNINGS = {
    Signal.NONE: "There are no answers yet that compare two options, so this is only the prior's guess.",
    Signal.TIES: "Nearly every answer is a tie: the judge may not be able to tell these options apart.",
    Signal.UNCLEAR: "There are too few answers to tell a preference from chance, so this may be far off.",
    Signal.RANDOM: "The answers look random so far: check that the judge can tell the options apart.",
    Signal.SLIGHT: "The answers show a preference, but only a small one.",
}


def _spreads(verdict: Verdict, level: float) -> dict[str, Any]:
    """The fields `intervals`, `choices` and `effects`."""
    space, bounds, varying = verdict.space, verdict.intervals(level), verdict.effects(level)
    ranges, choices, effects = {}, {}, {}
    for name, value in verdict.pick.params.items():
        parameter, column = space.parameters.get(name), space.names.index(name) if name in space.names else None
        if parameter is None:  # Ax's fixed and derived parameters
            continue
        effects[name] = varying.get(name, (0.0, 0.0, 0.0))
        if isinstance(parameter, Categorical):
            choices[name], chances = dict[Any, float](), [1.0] if column is None else verdict.choices(column).tolist()
            is_open = [True] if column is None else space.open_choices[column - len(space.ordered)]
            for choice, chance, is_allowed in zip(parameter.choices, chances, is_open, strict=True):
                if is_allowed:
                    choices[name][choice] = choices[name].get(choice, 0.0) + chance  # True and 1 share a key.
        elif column is None:
            ranges[name] = (value, value)
        elif space.circular[column]:
            low, high = (parameter.decode(end) for end in parameter.snap(bounds[:, column] % 1).tolist())
            ranges[name] = (low, high)
        else:
            low, high = (parameter.decode(end) for end in bounds[:, column].tolist())
            ranges[name] = (min(low, value), max(high, value)) if isinstance(low, float) else (low, high)
    return {"intervals": ranges, "choices": choices, "effects": effects}


def _warnings(verdict: Verdict, effects: Mapping[str, tuple[float, float, float]]) -> Iterator[str]:
    standing = verdict.standing
    posterior, state = standing.posterior, standing.signal
    ensemble, failures = posterior.ensemble, posterior.failures
    if ensemble.trouble:
        yield ensemble.trouble
    # Chains on different hills disagree, and rightly so.
    if ensemble.unsettled and not len(standing.alternatives) and state is Signal.CLEAR:
        yield "The fit did not settle on one reading of the answers, so the intervals are rough."
    if failures and not len(failures.acceptable):
        guess = "Every setting shown so far has failed, so this is only a guess at one that will not."
        yield f"{guess} {verdict.sources.misses}".strip()
    elif state is Signal.UNCLEAR and standing.faint:
        yield "Any differences are small, and the answers can't tell them from chance, so this may be far off."
    elif state is not Signal.CLEAR:
        yield _SIGNAL_WARNINGS[state]
    elif not posterior.front:
        if posterior.space.ordered and against_failures(posterior):
            yield "The best setting lies against the edge of those that failed. A better one may lie beyond that edge."
        yield from parameter_warnings(posterior, standing.point, effects)
        if ensemble.overruled > _OVERRULED and not ensemble.task.model.doubts_one_peak:
            yield 'One peak does not explain the answers: there may be several good regions. Try model="auto".'
    yield from link_warnings(posterior)
    if verdict.pick.keeps_to_tried:
        yield "The trials do not show all that the code allows, so only a setting that was tried is recommended."


def advise(verdict: Verdict, level: float) -> Recommendation:
    standing, running, space = verdict.standing, verdict.running, verdict.space
    answers = 0 if running.said.measured else running.said.count
    if not verdict.pick.exists:
        summary = "Every setting has failed, so none can be recommended. Change the space, or undo a mistaken mark."
        warnings = [f"Every setting has failed. {verdict.sources.misses}".strip()]
        return Recommendation(params={}, warnings=warnings, level=level, answers=answers, summary=summary)
    judges = describe_judges(standing, verdict.sources, shuffled=verdict.strategy != "thompson")
    if verdict.audience.judge is not None:  # A personal result names nobody else.
        judges = [judge for judge in judges if judge.name == verdict.audience.judge]
    named = {judge.name: judge for judge in judges if judge.name is not None}
    shows_preference = standing.signal in (Signal.CLEAR, Signal.SLIGHT)
    tastes = list(taste_warnings(standing.posterior, verdict.point)) if shows_preference else []
    blamed = [*careless_warning(standing, judges), *(warning for judge in judges for warning in judge.warnings)]
    best_seen, spreads = verdict.pick.best_seen, _spreads(verdict, level)
    advice = Recommendation(
        params=verdict.pick.params,
        best_seen=best_seen,
        trial=None if best_seen is None else running.trials.get(setting_key(best_seen)),
        **spreads,
        judges={name: float(judge.share) for name, judge in named.items()},
        judge_notes={name: judge.note for name, judge in named.items()},
        level=level,
        alternatives=tuple(space.decode(point) for point in standing.alternatives if verdict.pick.can_make(point)),
        beats_start=verdict.beats_start,
        answers=answers,
        about=about(verdict),
        front={trial.trial: dict(trial.outcomes) for trial in running.front},
    )
    warnings = [*_warnings(verdict, advice.effects), *mark_warnings(verdict, advice), *tastes, *blamed]
    return replace(advice, warnings=warnings, summary=summarise(advice, verdict, compromise=bool(tastes)))
