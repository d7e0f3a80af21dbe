"""One suite for every back end and storage."""

import pickle
import threading

import numpy as np
import pytest

import duelsampler as ds
from duelsampler.engine import Engine
from tests.support import cone, plain, play

A, B, C = {"x": 0.3, "y": 0.7}, {"x": 0.9, "y": 0.1}, {"x": 0.5, "y": 0.5}


@pytest.mark.slow
def test_finds_the_peak(make_in_memory):
    duels = make_in_memory()
    asked = play(duels, 40)
    advice = duels.recommend()
    assert cone(advice.params) > -0.08
    assert cone(advice.best_seen) > -0.12
    assert any(advice.best_seen in duel.options for duel in asked)
    for name, (low, high) in advice.intervals.items():
        inner = duels.recommend(level=0.5).intervals[name]
        assert low <= inner[0] <= advice.params[name] <= inner[1] <= high < low + 0.4
    assert duels.win_probability(A, B) > 0.9
    assert duels.win_probability(A, B) + duels.win_probability(B, A) == pytest.approx(1)
    assert duels.win_probability(A, A) == pytest.approx(0.5)


def test_options_are_distinct_plain_values(make):
    space = {"n": ds.Int(1, 9), "rate": ds.Float(1e-3, 1, log=True), "kind": ds.Categorical(["a", "b", "c"])}
    for duel in play(make(space), 3, lambda s: s["n"]):
        assert isinstance(duel.id, str)
        assert duel.options[0] != duel.options[1]
        assert all([type(option[name]) for name in space] == [int, float, str] for option in duel.options)


def test_pending_skip_undo_and_history(make):
    duels = make()
    first, second, third = duels.ask(), duels.ask(), duels.ask()
    assert duels.pending == [first, second, third]
    assert len({frozenset(option["x"] + 9 * option["y"] for option in d.options) for d in duels.pending}) == 3
    duels.tell(third.id, winner=1, judge="left seat")
    duels.tell(first, winner=np.int64(0))
    duels.skip(second)
    assert duels.pending == []
    assert [(a.duel, a.order, a.failed, a.judge) for a in duels.history] == [
        (third, ((1,), (0,)), (), "left seat"),
        (first, ((0,), (1,)), (), None),
    ]
    duels.undo(second)
    duels.undo(third)
    assert duels.pending == [second, third]
    duels.tell(third, winner=0)
    assert [(a.duel, a.order) for a in duels.history] == [(first, ((0,), (1,))), (third, ((0,), (1,)))]


@pytest.mark.parametrize(
    ("answer", "order", "failed"),
    [
        ({"winner": 2}, ((2,), (0, 1, 3)), ()),
        ({"worst": 2}, ((0, 1, 3), (2,)), ()),
        ({"ranking": np.array([3, 1, 0, 2])}, ((3,), (1,), (0,), (2,)), ()),
        ({"ranking": [3, 1, 0], "failed": [2]}, ((3,), (1,), (0,)), (2,)),
        ({"ranking": [2, [1, 0], 3]}, ((2,), (0, 1), (3,)), ()),
        ({"ranking": [{3, 0}, [1, 2]], "failed": [1, 2]}, ((0, 3),), (1, 2)),
        ({"tie": True, "failed": [0]}, ((1, 2, 3),), (0,)),
        ({"failed": [1]}, (), (1,)),
        ({"failed": [3, 2, 1, 0]}, (), (0, 1, 2, 3)),
    ],
)
def test_each_kind_of_answer_is_stored(make, answer, order, failed):
    duels = make()
    duel = duels.ask(n_options=4)
    assert len({tuple(option.values()) for option in duel.options}) == 4
    duels.tell(duel, **answer)
    assert [(a.order, a.failed) for a in duels.history] == [(order, failed)]


def test_bad_answers_change_nothing(make):
    duels = make()
    duel = duels.ask(n_options=3)
    for answer, message in [
        ({"winner": 3}, "out of range"),
        ({"winner": -1}, "out of range"),
        ({"winner": True}, "integer"),
        ({"winner": np.True_}, "integer"),
        ({"winner": float("nan")}, "integer"),
        ({}, "needs an answer"),
        ({"winner": 0, "tie": True}, "only one"),
        ({"ranking": [0, 0, 1]}, "repeats"),
        ({"ranking": [[0, 1], [1, 2]]}, "repeats"),
        ({"ranking": [0, [], 1, 2]}, "empty group"),
        ({"ranking": [0, [1, 2]], "failed": [2]}, "level with it"),
        ({"ranking": [0, 1]}, "leaves out"),
        ({"ranking": [0, 1, 2], "failed": [1]}, "failed option above"),
        ({"winner": 0, "failed": [0]}, "winner and also"),
        ({"tie": True, "failed": [0, 1]}, "needs two"),
        ({"failed": 1}, "list"),
        ({"winner": 0, "shown": [0, 1]}, "every option"),
    ]:
        with pytest.raises((ValueError, TypeError), match=f"{duel.id}.*{message}"):
            duels.tell(duel, **answer)
    for call, message in [
        (lambda: duels.tell("nope", winner=0), "Unknown duel 'nope'"),
        (lambda: duels.tell(duel, winner=0, judge=" "), "judge"),
        (lambda: duels.undo(duel), "nothing to undo"),
        (lambda: duels.ask(9), "2 to 8"),
        (lambda: duels.attach([A, A]), "same setting"),
        (lambda: duels.attach([A, {"x": 0.1}]), "missing parameter 'y'"),
        (lambda: duels.attach([A, {"x": 0.1, "yy": 0.1}]), "Did you mean 'y'"),
        (lambda: duels.attach([A, {"x": 1.5, "y": 0}]), "'x' is 1.5, outside"),
        (lambda: duels.win_probability(A, {"x": np.nan, "y": 0}), "'x' must be finite"),
        (lambda: duels.recommend(level=90), "level"),
        (lambda: duels.should_stop(tolerance=0.4), "tolerance"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            call()
    assert (duels.pending, duels.history) == ([duel], [])


def test_a_second_answer(make):
    duels = make()
    duel = duels.ask()
    duels.tell(duel, winner=0)
    duels.tell(duel, winner=0)
    duels.tell(duel, worst=1)
    with pytest.raises(ValueError, match="different answer"):
        duels.tell(duel, winner=1)
    with pytest.raises(ValueError, match="already has an answer"):
        duels.skip(duel)
    assert [answer.order for answer in duels.history] == [((0,), (1,))]


def test_attach_before_any_ask(make):
    duels = make()
    duel = duels.attach([{"y": np.float64(0.7), "x": 0.3}, B, C])
    assert duel.options == (A, B, C)
    duels.tell(duel, winner=0)
    assert duels.recommend().best_seen == A


def test_with_no_answers_the_prior_speaks(make):
    duels = make()
    assert "no answers" in duels.recommend().warnings[0]
    duels.ask()
    advice = duels.recommend()
    assert advice.best_seen is None
    assert advice.intervals["x"][1] - advice.intervals["x"][0] > 0.8
    assert not duels.should_stop()


@pytest.mark.slow
def test_reading_does_not_change_what_is_asked(make_in_memory):
    quiet, watched = make_in_memory(), make_in_memory()
    for _ in range(7):
        assert play(quiet, 1) == play(watched, 1)
        watched.recommend(), watched.should_stop(), watched.win_probability(A, B)
    assert make_in_memory(seed=1).ask().options != quiet.history[0].duel.options


def test_editing_an_option_does_not_edit_the_log(make_in_memory):
    duels = make_in_memory()
    duel = duels.ask()
    before = dict(duel.options[0])
    duel.options[0]["x"] = 99
    assert duels.pending[0].options[0] == before


def test_thompson_keeps_the_winner_first(make_in_memory):
    duels = make_in_memory(strategy="thompson")
    asked = play(duels, 7)
    for answer, following in zip(duels.history, asked[1:], strict=False):
        assert following.options[0] == answer.duel.options[answer.order[0][0]]


def test_two_settings_repeat_their_duel(make_in_memory):
    duels = make_in_memory({"kind": ds.Categorical(["a", "b"])})
    for duel in play(duels, 12, lambda s: s["kind"] == "b"):
        assert {option["kind"] for option in duel.options} == {"a", "b"}
    assert duels.recommend().choices["kind"]["b"] > 0.95
    with pytest.raises(ValueError, match="only 2 settings"):
        duels.ask(3)


def test_a_failed_setting_never_returns(make_in_memory):
    duels = make_in_memory()
    duels.tell(duels.attach([A, B]), winner=0)
    duels.tell(duels.attach([A, C]), failed=[0])
    assert all(A not in duel.options for duel in play(duels, 3))
    assert A not in (duels.recommend().params, duels.recommend().best_seen)


def test_roles(make):
    duels = make()
    duels.set_role("model", "proxy")  # Before there is a trial to hold it.
    duels.tell(duels.attach([A, B]), winner=0, judge="bo", strength=3, seconds=1.5)
    duels.set_role(" bo ", "excluded")
    duels.roles.clear()
    assert duels.roles == {"model": "proxy", "bo": "excluded"}
    assert [(a.judge, a.strength, a.seconds) for a in duels.history] == [("bo", 3, 1.5)]
    duels.set_role("bo", "person")
    for judge, role, message in [("bo", "boss", "role must be"), (None, "proxy", "name"), ("bo", None, "role must")]:
        with pytest.raises((ValueError, TypeError), match=message):
            duels.set_role(judge, role)
    assert duels.roles == {"model": "proxy"}


def test_an_optimizer_has_no_finished_trials():
    with pytest.raises(ValueError, match="Optimizer has no trials"):
        plain().ask(finished=True)


def test_an_optimizer_takes_answers_while_another_thread_asks(monkeypatch, tmp_path):
    duels, choose = plain(), Engine.choose
    first = duels.ask()

    def meanwhile(engine, duel_request):
        other = threading.Thread(target=lambda: (duels.tell(first, winner=0), duels.save(tmp_path / "run.json")))
        other.start()
        other.join(30)
        assert (len(ds.Optimizer.load(tmp_path / "run.json").history), duel_request.log.answers) == (1, [])
        return choose(engine, duel_request)

    monkeypatch.setattr(Engine, "choose", meanwhile)
    assert [duels.ask()] == duels.pending == pickle.loads(pickle.dumps(duels)).pending
