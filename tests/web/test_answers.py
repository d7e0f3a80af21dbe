"""Every stored answer is the one that was meant, and none is dropped."""

import threading

import numpy as np
import pytest
from PIL import Image

import duelsampler as ds
from tests.support import free_port, plain
from tests.web.browsers import eventually, everywhere, in_chromium
from tests.web.serving import as_text, failed, killed_afterwards, winner


def every_verb(duels, tab):
    for key, side in (("←", 0), ("→", 1)):
        shown = tab.options()
        tab.press(key)
        answer = duels.history[-1]
        assert (winner(answer), answer.judge) == (shown[side], "first seat")
        assert [answer.duel.options[index] for index in answer.shown] == shown
    shown = tab.options()
    tab.press("t")
    assert duels.history[-1].order == ((0, 1),)
    tab.press("u")
    assert (tab.options(), len(duels.history)) == (shown, 2)
    tab.press("s")
    assert tab.options() != shown
    tab.press("u", "⇧1", "→")
    assert failed(duels.history[-1]) == shown[:1]
    tab.sees("3 answers so far.")


@everywhere
def test_every_verb_by_its_key(start, visit):
    every_verb(duels := plain(), visit(start(duels).owner + "?judge=first+seat"))


@in_chromium
@pytest.mark.parametrize("make_in_memory", ["optuna", "ax"], indirect=True)
@pytest.mark.slow
def test_every_verb_on_the_frameworks(make_in_memory, start, visit):
    every_verb(duels := make_in_memory(), visit(start(duels).owner + "?judge=first+seat"))


@everywhere
@pytest.mark.slow
def test_flipping_moves_no_button_and_only_what_is_on_show_can_be_picked(start, visit):
    tab = visit(start(duels := plain(), lambda setting: Image.new("RGB", (600, 400))).owner).ready()
    before = tab.boxes("#actions button")
    tab.click("Flip in place")
    first = tab.boxes("img")
    tab.press("Esc")
    tab.click("Flip in place", times=2)
    assert (tab.each("img", "node.alt"), tab.boxes("img"), tab.boxes("#actions button")) == (
        ["Option B"],
        first,
        before,
    )
    tab.press("←")
    assert (tab.each("img", "node.alt"), duels.history) == (["Option A"], [])
    tab.press("2", "Enter")
    assert duels.history[0].winner == duels.history[0].shown[1]
    assert tab.each("img", "node.alt") == ["Option A"], "The view outlasts the duel."
    tab.press("Enter", "t")
    tab.sees("Flip to B before you answer")
    assert len(duels.history) == 1


@everywhere
@pytest.mark.slow
def test_a_stray_press_answers_nothing(start, visit):
    tab = visit(start(duels := plain()).owner)
    first = tab.options()
    tab.click("A is better", times=2, pause=0.15)
    tab.press("Space", "Enter")
    second = tab.options()
    tab.type("→", "→")
    tab.ready().sees("2 answers so far.")
    assert [winner(answer) for answer in duels.history] == [first[0], second[1]]


@pytest.mark.slow
def test_two_tabs_keep_their_own_duels_and_undo_after_typing_a_name(start, visit):
    url = start(duels := plain()).judge
    tabs = {name: visit(url).ready() for name in ("ann", "bo")}
    shown = {name: tab.options() for name, tab in tabs.items()}
    assert shown["ann"] != shown["bo"]
    tabs["ann"].press("→")
    for name, tab in tabs.items():
        tab.give_name(name)
    tabs["ann"].press("u")
    for name, tab in tabs.items():
        assert tab.reload().options() == shown[name]
        tab.press("←")
    assert [(a.judge, winner(a)) for a in duels.history] == [(name, options[0]) for name, options in shown.items()]


def test_a_broken_mark_outlasts_a_reload_and_a_skip(start, visit):
    tab = visit(start(duels := plain()).owner)
    tab.press("←", "⇧1", "u")
    assert (len(duels.history), tab.each(".failed")) == (1, []), "U takes back the mark, not the answer before."
    shown = tab.options()
    tab.click("Option B is Broken")
    tab.reload().press("s")
    assert failed(duels.history[1]) == shown[1:]


@in_chromium
def test_undo_takes_back_the_pick_and_leaves_the_broken_mark(start, visit):
    tab = visit(start(duels := plain()).owner)
    shown = tab.options()
    tab.press("⇧1", "→", "u")
    assert (tab.options(), tab.each(".failed", "node.ariaLabel"), duels.history) == (shown, ["Option A"], [])
    tab.press("→")
    assert failed(duels.history[0]) == shown[:1]


@in_chromium
@pytest.mark.slow
def test_keys_mean_the_same_on_every_layout(start, visit):
    tab = visit(start(duels := plain()).owner)
    french = [("1", "Digit1", True), ("2", "Digit2", True), ("&", "Digit1"), ("é", "Digit2")]
    for key in [*french, ("2", "Numpad2")]:
        tab.strike(*key)
    tab.sees("5 answers so far")
    assert [(a.shown.index(a.winner), a.failed) for a in duels.history] == [(side, ()) for side in (0, 1, 0, 1, 1)]
    for key in [("ArrowLeft", "Numpad4"), ("End", "Numpad1"), ("\u0435", "KeyT"), ("t", "KeyK")]:
        tab.strike(*key)  # NumLock is off. Then T's place on a Cyrillic layout, and Dvorak's T.
    tab.sees("7 answers so far")
    assert [answer.order for answer in duels.history[5:]] == [((0, 1),)] * 2
    tab.strike("x", "KeyX")
    tab.strike("2", "Digit2", True)
    assert tab.each(".failed", "node.ariaLabel") == ["Option B"]


@in_chromium
def test_no_key_for_looking_answers(start, visit):
    tab = visit(start(duels := plain(), lambda setting: Image.new("RGB", (3000, 2000))).owner)
    tab.strike("+", "Digit1")  # Czech
    tab.strike("+", "Digit1", True)  # Swiss
    assert (tab.each("#zoom span"), tab.each(".failed"), duels.history) == (["Zoom 200%"], [], [])
    for answers in range(2):
        before = tab.each(".pane", "node.scrollLeft")
        tab.press("→")
        eventually(lambda before=before: all(np.greater(tab.each(".pane", "node.scrollLeft"), before)))
        assert len(duels.history) == answers
        tab.press("1")
    tab.strike("-", "Digit6")  # French
    assert (tab.each("#zoom span"), len(duels.history)) == (["Zoom 100%"], 2)


AT_ONCE = (
    "arguments[0].forEach((key) => document.body.dispatchEvent(new KeyboardEvent('keydown', { key, bubbles: true })))"
)


@in_chromium
def test_an_option_that_only_flashed_by_has_not_been_seen(start, visit):
    tab = visit(start(duels := plain()).owner)
    tab.press("f", "s")
    tab.evaluate(AT_ONCE, ["f", "Enter", "f", "Enter"])
    tab.sees("Flip to B before you answer")
    assert duels.history == []
    tab.press("f", "Enter")
    assert duels.history[0].winner == duels.history[0].shown[1]


LOG_NOTICES = """(window.notices = [], addEventListener("mouseup", () => setTimeout(() =>
  notices.push(document.getElementById("problem").textContent))))"""


@in_chromium
@pytest.mark.slow
def test_each_quick_click_counts_or_is_told_why_not(start, visit):
    duels = plain({"n": ds.Int(0, 99)})
    for n in range(12):
        duels.attach([{"n": n}, {"n": 99}])
    tab = visit(start(duels).owner)
    tab.press("←", "←", "←")
    tab.evaluate(LOG_NOTICES)
    tab.click("A is better", times=4, pause=0.45)
    tab.wait_for("notices.length === 4")
    too_soon = sum("did not count" in notice for notice in tab.ready().evaluate("notices"))
    assert len(duels.history) == 3 + 4 - too_soon
    kept = duels.history[:-3]
    tab.click("Undo", times=3, pause=0.02)
    eventually(lambda: duels.history == kept)
    tab.ready().sees(f"{len(kept)} answer")


@in_chromium
def test_a_pick_that_is_undone_while_the_server_is_away_is_never_stored(tmp_path, start, visit):
    place = {"port": free_port(), "save_to": tmp_path / "run.json"}
    tab = visit(start(plain(), **place).owner)
    first = tab.options()
    tab.press("←")
    second = tab.options()
    start.stop()
    tab.type("←")
    tab.sees("The server is not answering")
    tab.type("u")
    tab.reload()
    start(duels := ds.Optimizer.load(place["save_to"]), **place)
    assert tab.reload().options() == second
    assert [winner(answer) for answer in duels.history] == first[:1]


def test_nothing_is_picked_while_the_next_duel_loads_but_undo_works(start, visit):
    release, shown = threading.Event(), []

    def render(setting):
        if shown and setting not in shown:
            release.wait(90)
        return as_text(setting)

    tab = visit(start(duels := plain(), render).owner)
    shown += tab.options()
    tab.type("←")
    tab.sees("Preparing the next comparison")
    tab.type("→", "t", "s")
    assert [winner(answer) for answer in duels.history] == shown[:1]
    tab.type("u")
    assert (tab.options(), duels.history) == (shown, [])
    release.set()
    tab.press("→")
    assert [winner(answer) for answer in duels.history] == shown[1:]


@in_chromium
def test_an_answer_to_a_duel_that_another_has_answered_is_kept_on_a_copy(start, visit):
    tab = visit(start(duels := plain()).owner + "?judge=late")
    shown = tab.options()
    duels.tell(duel := duels.pending[0], winner=duel.options.index(shown[0]), judge="early")
    tab.press("→")
    assert [(answer.judge, winner(answer)) for answer in duels.history] == [("early", shown[0]), ("late", shown[1])]
    tab.press("u")
    assert ([answer.judge for answer in duels.history], len(tab.options())) == (["early"], 2)


@in_chromium
def test_a_failed_save_says_so_and_is_made_good(tmp_path, start, visit):
    (folder := tmp_path / "drive").mkdir()
    tab = visit(start(plain(), save_to=folder / "run.json").owner)
    shown = tab.options()
    folder.rename(tmp_path / "unplugged")
    tab.type("←")
    tab.sees("Saving failed")
    tab.sees("does not exist")
    tab.reload().sees("Saving failed")
    (tmp_path / "unplugged").rename(folder)
    tab.sees("1 answer so far.")
    assert [winner(answer) for answer in ds.Optimizer.load(folder / "run.json").history] == shown[:1]


RESUMING = """
    import json, os, sys
    import duelsampler as ds
    from duelsampler.web import serve
    path, port = sys.argv[1:]
    optimizer = ds.Optimizer.load(path) if os.path.exists(path) else ds.Optimizer({"x": ds.Float(0, 1)}, seed=0)
    serve(optimizer, json.dumps, port=int(port), save_to=path, public_url=f"http://127.0.0.1:{port}")
    """


@in_chromium
@pytest.mark.slow
def test_a_killed_server_loses_neither_an_answer_nor_a_seat(tmp_path, visit):
    arguments = RESUMING, (path := tmp_path / "run.json"), free_port()
    with killed_afterwards(*arguments) as (_, url):
        first, second, third = (visit(url).ready() for _ in range(3))
        undone = first.options()
        first.press("←")
        answered, kept = second.options(), third.options()
    second.type("→")
    second.sees("The server is not answering")
    with killed_afterwards(*arguments) as (server, same_url):
        eventually(lambda: second.options() != answered)
        first.press("u")
        assert (same_url, first.options(), third.reload().options()) == (url, undone, kept)
        assert second.options() not in (undone, kept)
        server.send_signal(2)
        assert server.wait(60) == 0
    assert [winner(answer) for answer in ds.Optimizer.load(path).history] == answered[1:]
