"""The ways to ask: a question, a reference, contexts, personal runs, rankings and the slider."""

import itertools
import json
import threading
import time

import numpy as np
import pytest
from PIL import Image

import duelsampler as ds
from tests.support import on_optuna, plain
from tests.web.browsers import eventually, everywhere, in_chromium
from tests.web.serving import answer, api, as_text, failed, settings, winner


def test_the_question_and_a_reference_as_large_as_the_options(start, visit):
    picture = Image.new("RGB", (600, 400))
    tab = visit(start(plain(), lambda setting: picture, question="Which is closer?", reference=picture).owner).ready()
    tab.sees("Which is closer?")
    assert tab.each("img", "node.alt") == ["Reference", "Option A", "Option B"]
    for key, size in itertools.product(["Esc", "f"], [(1280, 800), (360, 640)]):
        tab.press(key)
        tab.resize(*size)
        assert np.ptp([min(box["width"] / 1.5, box["height"]) for box in tab.boxes("img")]) < 2, (key, size)
    assert tab.each("img", "node.alt") == ["Reference", "Option B"]  # The second F flipped.


@pytest.mark.parametrize(
    ("reference", "expected"),
    [("ideal", "ideal"), ({"x": 0.5, "y": 0}, "0.5 in cafe"), (lambda context: f"clean {context}", "clean cafe")],
)
def test_a_reference_is_a_render_a_setting_or_a_function(reference, expected, start):
    url = start(
        plain(), lambda setting, context: f"{setting['x']} in {context}", reference=reference, contexts=["cafe"]
    )
    assert api(url.owner, "duel").json()["reference"]["text"] == expected


def test_each_judge_goes_round_the_contexts(make_in_memory, start):
    url = start(duels := make_in_memory(), lambda setting, context: context, contexts=["cafe", "street"]).owner
    views = [answer(url, browser=name, judge=name) for name in ("ann", "bo", "ann", "bo")]
    stored = [(answer.judge, answer.duel.context) for answer in duels.history]
    assert stored == [("ann", "cafe"), ("bo", "street"), ("ann", "street"), ("bo", "cafe")]
    assert [[option["text"] for option in view["options"]] for view in views] == [[name] * 2 for _, name in stored]


def test_render_trial_gets_the_context(start):
    url = start(duels := on_optuna(), None, render_trial=lambda *both: json.dumps(both), contexts=["cafe"]).owner
    assert sorted(settings(answer(url))) == [[number, "cafe"] for number in sorted(duels.history[0].duel.trials)]


@pytest.mark.parametrize("personal", [False, True])
def test_a_personal_run_asks_for_each_judges_own_peak(personal, start):
    url = start(duels := plain(), personal=personal).owner
    counts = [answer(url, browser=name, judge=name)["answers"] for name in ("ann", "bo", "ann")]
    assert [answer.duel.asked_for for answer in duels.history] == (["ann", "bo", "ann"] if personal else [None] * 3)
    assert counts == ([0, 0, 1] if personal else [0, 1, 2])


@everywhere
@pytest.mark.slow
def test_ranking(start, visit):
    def stored():
        last = duels.history[-1]
        return [sorted(shown.index(last.duel.options[index]) for index in group) for group in last.order]

    tab = visit(start(duels := plain(), answer="rank").owner)
    shown = tab.options()
    tab.press("3", "Enter")
    tab.sees("Give each option a place first")
    tab.press("2", "u", "1", "t")
    tab.reload().ready()
    assert tab.each(".pick span") == ["A: joint 1st", "Put B next", "C: joint 1st", "Put D next"]
    tab.click("Put D next")
    tab.click("Done")
    tab.sees("1 answer so far")
    assert stored() == [[0, 2], [3], [1]]
    shown = tab.options()
    tab.press("4", "⇧1", "2", "Enter")
    assert (stored(), failed(duels.history[-1])) == ([[3], [1], [2]], shown[:1])


@everywhere
@pytest.mark.slow
def test_the_slider(start, visit):
    tab = visit(start(duels := plain(), answer="slider").owner)
    shown = tab.options()
    points = np.array([list(setting.values()) for setting in shown])
    assert len(shown) == 8
    assert (np.diff(points @ (points[-1] - points[0])) > 0).all(), "The steps are in order."
    tab.press("Enter")
    tab.sees("Move the slider first")
    tab.press("→", "→", "←")
    assert tab.each(".text") == [as_text(shown[5])]
    tab.press("Enter")
    assert (winner(duels.history[0]), duels.history[0].duel.line) == (shown[5], True)
    shown = tab.options()
    tab.drag("Slide", by=-400)
    assert tab.each(".text") == [as_text(shown[0])]
    tab.ready().click("This one is best")
    tab.sees("2 answers so far")
    assert winner(duels.history[1]) == shown[0]


@in_chromium
@pytest.mark.slow
def test_the_seven_point_scale_by_keys_mouse_and_touch(start, visit):
    tab = visit(start(duels := plain(), answer="graded").owner)
    tab.press("1", "4", "5", "←", "←", "Enter")
    tab.click("B is better")
    tab.sees("5 answers so far")
    tab.resize(320, 568)
    assert tab.ready().faults() == []
    tab.click("A is slightly better", pointer="touch")
    tab.sees("6 answers so far")
    tab.press("⇧1", "1")
    tab.sees("only the other can be better")
    tab.press("7")
    stored = [(None if a.winner is None else "AB"[a.shown.index(a.winner)], a.strength) for a in duels.history]
    assert stored == [("A", 3), (None, None), ("B", 1), ("A", 2), ("B", 2), ("A", 1), ("B", None)]


@in_chromium
def test_the_time_to_decide_leaves_out_loading_and_is_dropped_after_a_break(start, visit):
    release = threading.Event()
    tab = visit(start(duels := plain(), lambda setting: release.wait(90) and "text").owner)
    tab.sees("Preparing the next comparison (1 s)")
    released = time.monotonic()
    release.set()
    tab.ready()
    seen = time.monotonic()
    time.sleep(0.3)  # The judge thinks.
    pressed = time.monotonic()
    tab.type("←")
    longest = time.monotonic() - released
    assert pressed - seen < eventually(lambda: duels.history)[0].seconds < longest

    tab.ready().evaluate("addEventListener('visibilitychange', () => (window.hid ||= document.hidden))")
    tab.driver.minimize_window()
    tab.wait_for("window.hid")
    tab.driver.maximize_window()
    tab.wait_for("!document.hidden")
    tab.press("←")
    tab.reload().press("←", "←")
    assert [answer.seconds is None for answer in duels.history] == [False, True, True, False]


@pytest.mark.parametrize("form", ["rank", "slider"])
def test_rankings_and_sliders_on_every_back_end(form, make_in_memory, start):
    url = start(duels := make_in_memory(), answer=form, n_options=3).owner
    view = answer(url, [[2], [0], [1]] if form == "rank" else 2)
    assert (view["answer"], winner(duels.history[0])) == (form, settings(view)[2])


@in_chromium
def test_a_small_space_gets_fewer_options(start, visit):
    assert len(visit(start(plain({"n": ds.Int(0, 2)}), answer="slider").owner).options()) == 3
