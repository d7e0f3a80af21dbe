"""Judges, contexts, ratings and lines, as the log keeps them on every back end."""

from datetime import UTC, datetime, timedelta

import optuna
import pytest

import duelsampler as ds
from duelsampler import checks
from duelsampler.integrations.optuna import DuelSampler, DuelStudy
from tests.support import ax_client, plain, suggest_square

A, B, C = {"x": 0.3, "y": 0.7}, {"x": 0.9, "y": 0.1}, {"x": 0.5, "y": 0.5}


def test_a_duel_keeps_its_context_and_judge(make):
    duels = make()
    asked, attached = duels.ask(judge="ann", context=" café "), duels.attach([A, B], judge="bo", context="street")
    assert [duel.context for duel in duels.pending] == ["café", "street"]
    duels.tell(asked.id, winner=0)
    duels.tell(attached, winner=1, judge="cy")
    assert [(a.duel, a.judge) for a in duels.history] == [(asked, "ann"), (attached, "cy")]
    for answer in duels.history:
        assert answer.time.utcoffset() == timedelta(0)
        assert timedelta(0) <= datetime.now(UTC) - answer.time < timedelta(hours=1)
    duels.tell(asked, winner=0)  # The same answer, at a later time.


def test_ratings(make):
    duels = make()
    first, again, other = duels.rate(A, 4), duels.rate(A, 4), duels.rate(B, -1.5, judge="ann", context="cafe")
    assert duels.ratings == [first, again, other]
    assert (other.setting, other.value, other.judge, other.context) == (B, -1.5, "ann", "cafe")
    duels.undo(first)
    for call, message in [
        (lambda: duels.undo(first), "undone already"),
        (lambda: duels.rate(A, float("nan")), "finite"),
        (lambda: duels.rate(A, "4"), "number"),
        (lambda: duels.rate({"x": 2, "y": 0}, 1), "outside"),
        (lambda: duels.rate(A, 1, context=""), "context must not be empty"),
        (lambda: duels.ask(context=3), "context must be a name"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            call()
    assert (duels.ratings, duels.pending) == ([again, other], [])
    if other.trial is not None:
        assert duels.rate(other.trial, 2, context="cafe").setting == B


def test_limits_refuse_at_once(make_in_memory, monkeypatch):
    for limit in ("MAX_CONTEXTS", "MAX_RATINGS", "MAX_JUDGES", "MAX_ANSWERS"):
        monkeypatch.setattr(checks, limit, 1)
    duels = make_in_memory()
    rating = duels.rate(A, 1, judge="ann", context="cafe")
    first, second = (duels.attach([A, B], context="cafe") for _ in range(2))
    duels.tell(first, winner=0, judge="ann")
    for call, what in [
        (lambda: duels.ask(context="street"), "contexts"),
        (lambda: duels.attach([A, C], judge="bo"), "judges"),
        (lambda: duels.rate(B, 1), "ratings"),
        (lambda: duels.tell(second, winner=0), "answers"),
    ]:
        with pytest.raises(ValueError, match=f"limit is 1 {what}"):
            call()
    duels.undo(rating)
    duels.undo(first)
    duels.tell(second, winner=0, judge="bo")


@pytest.mark.parametrize("kind", ["optuna", "ax"])
def test_work_is_reused_only_in_the_context_that_it_was_made_for(kind):
    made_for = {}

    def run_trial(trial):
        suggest_square(trial)
        made_for[trial.number] = ds.current_context()

    if kind == "ax":
        from duelsampler.integrations.ax import DuelExperiment

        duels = DuelExperiment(ax_client(), lambda index, _: made_for.update({index: ds.current_context()}))
    else:
        duels = DuelStudy(optuna.create_study(sampler=DuelSampler(seed=0)), run_trial)
    for context in ["cafe", "street", None, "cafe", "street"]:
        duels.tell(duel := duels.ask(context=context), winner=0)
        assert [made_for[trial] for trial in duel.trials] == [context] * 2
    assert len(made_for) == 8
    assert {made_for[trial] for trial in duels.attach(duel.options, context="cafe").trials} == {"cafe"}
    with pytest.raises(ValueError, match="made for the context 'street'"):
        duels.attach(duel.trials, context="cafe")
    assert ds.current_context() is None


def test_a_line_reuses_nothing(make_in_memory):
    duels = plain(reuse=True) if make_in_memory is plain else make_in_memory()
    duels.tell(duels.attach([A, B]), winner=0)
    duel = duels.ask(5, line=True)
    assert len(duel.options) == 5
    assert A not in duel.options
    assert duels.pending[0].line
