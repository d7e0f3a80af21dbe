"""The result, in the forms in which Optuna's own tools can read it."""

from __future__ import annotations

import copy
import math
from datetime import datetime

import numpy as np
import optuna
from optuna.distributions import CategoricalDistribution
from optuna.study import StudyDirection
from optuna.trial import TrialState

from duelsampler.engine import Engine
from duelsampler.integrations.optuna import dashboard, private
from duelsampler.integrations.optuna.distributions import covering, with_bounds
from duelsampler.integrations.optuna.snapshot import PUBLISHED, Snapshot, outcomes_in
from duelsampler.integrations.optuna.space import StudySpace
from duelsampler.log.duels import Audience
from duelsampler.space.space import Setting, setting_key

CHOSEN = "duelsampler:chosen_trial"  # a study's user attribute, which the dashboard shows


def _scores(snapshot: Snapshot) -> dict[int, float]:
    """The complete trials' values, signed so that higher is better."""
    if len(snapshot.goals) > 1:
        return {}
    sign = 1 if snapshot.study.direction == StudyDirection.MAXIMIZE else -1
    return {n: sign * t.values[0] for n, t in snapshot.trials.items() if t.state == TrialState.COMPLETE}


def _leader(snapshot: Snapshot) -> int | None:
    """`study.best_trial`, which itself raises if there is none."""
    scores = _scores(snapshot)
    return max(
        (number for number in scores if number not in snapshot.limits.broke), key=scores.__getitem__, default=None
    )


def published(snapshot: Snapshot) -> tuple[Setting, int] | None:
    leader = _leader(snapshot)
    is_ours = leader is not None and PUBLISHED in snapshot.trials[leader].system_attrs
    return (snapshot.settings[leader], leader) if leader is not None and is_ours else None


def publish(snapshot: Snapshot, number: int) -> None:
    if len(snapshot.goals) == 1:
        _make_best(snapshot, number)
    snapshot.study.set_user_attr(CHOSEN, number)


def _make_best(snapshot: Snapshot, number: int) -> None:
    study, trial, scores = snapshot.study, snapshot.trials[number], _scores(snapshot)
    rival = max((score for n, score in scores.items() if n != number and score > -math.inf), default=0.0)
    if _leader(snapshot) == number and (scores[number] > rival or len(scores) == 1 or number in snapshot.costs):
        return
    if rival == math.inf:
        raise ValueError("A trial's value is infinite, so no other can be made study.best_trial.")
    sign = 1 if study.direction == StudyDirection.MAXIMIZE else -1
    value = sign * max(rival + 1, math.nextafter(rival, math.inf))
    private.annotate(study, number, PUBLISHED, number)
    if private.finish(study, number, TrialState.COMPLETE, value):
        return
    twin = optuna.create_trial(
        value=value,
        params=trial.params,
        distributions=trial.distributions,
        user_attrs=trial.user_attrs,
        system_attrs={**trial.system_attrs, PUBLISHED: number},
    )
    twin_id = private.add_trial(study, twin)
    if snapshot.is_dashboard:  # Or it would come up as a new card.
        dashboard.hide(study, twin_id)


def _utilities(snapshot: Snapshot, engine: Engine, audience: Audience) -> dict[int, float]:
    """Of each judged trial. One that failed gets the lowest, whatever its neighbours are like."""
    log = snapshot.log
    judged = {trial for answer in log.answers for trial in answer.duel.trials or ()} | snapshot.census.outcomes.keys()
    judged |= {rating.trial for rating in log.ratings if rating.trial is not None}
    if not judged or not engine.space.names:
        return {}
    verdict, numbers = engine.verdict(log, audience), sorted(judged)
    settings = [snapshot.settings[number] for number in numbers]
    merits = verdict.posterior.scores(engine.space.encode(settings)).mean(axis=1, dtype=float)
    failed = [setting_key(setting) in verdict.running.marks for setting in settings]
    return dict(zip(numbers, np.where(failed, 0.0, merits - merits.min()).tolist(), strict=True))


def scored_copy(snapshot: Snapshot, engine: Engine, audience: Audience) -> optuna.Study:
    assert isinstance(engine.space, StudySpace)
    # Optuna's importances leave out a parameter whose range differs between trials.
    ranges = {name: span.ever for name, span in engine.space.suggestions.spans.items()}
    for name, ever in ranges.items():
        if not isinstance(ever, CategoricalDistribution):  # An enqueued value may lie outside its range.
            values = [setting[name] for setting in snapshot.settings.values() if name in setting]
            ranges[name] = covering([with_bounds(ever, min([ever.low, *values]), max([ever.high, *values])), ever])
    scored = optuna.create_study(direction="maximize", study_name=snapshot.study.study_name)
    for key, value in snapshot.study.user_attrs.items():
        scored.set_user_attr(key, value)
    utilities = _utilities(snapshot, engine, audience)
    for number, trial in copy.deepcopy(snapshot.trials).items():
        trial.distributions = {name: ranges[name] for name in trial.params}
        measured = None if snapshot.is_dashboard else outcomes_in(trial, snapshot.goals)
        trial.user_attrs = (measured or {}) | trial.user_attrs
        trial.values = [utilities[number]] if number in utilities else None
        if number in utilities:
            trial.state = TrialState.COMPLETE
            trial.datetime_complete = trial.datetime_complete or trial.datetime_start or datetime.now()
        elif trial.state == TrialState.COMPLETE:  # Its value is not on this scale.
            trial.state = TrialState.PRUNED
        private.add_trial(scored, trial)
    return scored
