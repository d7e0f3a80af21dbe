"""A sitting from the instructions to the code, and what the owner learns of each judge."""

import csv
import io
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import duelsampler as ds
from duelsampler import tables
from tests.support import SAMPLES, free_port, on_optuna, plain
from tests.web.browsers import in_chromium
from tests.web.serving import answer, api, get, settings

BETTER, WORSE = {"x": 0.25, "y": 0.75}, {"x": 1.0, "y": 0.0}


def sit(url, name, misses=False, seconds=2):
    """A simulated judge goes through a whole sitting. Returns each reply to a request for a duel."""
    views = []
    while "done" not in (view := api(url, "duel", browser=name, judge=name).json()):
        shown = settings(view)
        verdict = shown.index(WORSE if misses else BETTER) if BETTER in shown and WORSE in shown else 0
        api(url, "answer", browser=name, judge=name, duel=view["duel"], verdict=verdict, seconds=seconds)
        views.append(view)
    return [*views, view]


@in_chromium
@pytest.mark.slow
def test_a_sitting_outlasts_a_reload_and_a_restart(tmp_path, start, visit):
    options = {"instructions": "Look <b>closely</b>.", "practice": 2, "per_judge": 2, "done_code": "C0DE"}
    options |= {"port": free_port(), "save_to": tmp_path / "run.json"}
    link = start(duels := plain(), **options).judge + "&PROLIFIC_PID=5f3a&STUDY_ID=9"
    tab = visit(link)
    tab.sees("Look <b>closely</b>.")
    tab.type("←")
    assert tab.faults() == []
    tab.click("Start")
    tab.sees("Practice 1 of 2")
    tab.press("←")
    tab.reload().sees("Practice 2 of 2")
    tab.press("←")
    tab.sees("The practice is over")
    tab.sees("2 to go")
    assert duels.history == []
    tab.press("s", "←")
    start.stop()
    start(duels := ds.Optimizer.load(options["save_to"]), **options)
    (tab := visit(link)).sees("1 to go")
    tab.click("Instructions")
    tab.sees("Look <b>closely</b>.")
    tab.click("Start")
    tab.ready().type("→")
    tab.sees("C0DE")
    tab.reload().sees("C0DE")
    assert [answer.judge for answer in duels.history] == ["5f3a"] * 2


@in_chromium
def test_a_judge_without_a_name_is_counted_too_and_sent_on(start, visit):
    onward = f"{start(plain()).owner}static/icon.svg?who="
    tab = visit(start(duels := plain(), per_judge=1, done_url=onward + "{judge}").judge).ready()
    tab.type("←")
    tab.wait_for("location.pathname.endsWith('icon.svg')")
    assert tab.driver.current_url == onward + duels.history[0].judge


def test_the_code_is_sent_only_once_it_is_earned(start):
    url = start(plain(), per_judge=2, done_code="C0DE", done_url="https://example.org/C0DE").judge
    sent = [get(url).text, *(api(url, action, judge="ann").text for action in ("status", "welcome", "progress"))]
    view = answer(url, judge="ann")
    sent += [api(url, "answer", judge="ann", duel=view["duel"], verdict=0).text]  # Sent again, it counts once.
    sent += [json.dumps(answer(url, "skip", judge="ann")) for _ in range(3)]
    sent += [json.dumps(last := answer(url, judge="ann")), api(url, "duel", browser="other", judge="bo").text]
    assert "C0DE" not in "".join(sent)
    assert api(url, "duel", judge="ann").json()["done"] == {"code": "C0DE", "url": "https://example.org/C0DE"}
    assert "sitting is over" in api(url, "undo", judge="ann", duel=last["duel"]).text


def test_checks_look_like_any_duel_and_teach_nothing(make_in_memory, start):
    url = start(duels := make_in_memory(), practice=1, per_judge=2, checks=[(BETTER, WORSE)]).judge
    *views, _ = sit(url, "ann")
    assert [BETTER in settings(view) for view in views[1:]].count(True) == 1
    assert [view["sitting"]["left"] for view in views] == [3, 3, 2, 1]
    assert len({(*view, len(view["duel"])) for view in views}) == 1
    assert [BETTER in answer.duel.options for answer in duels.history] == [False] * 2


def test_a_check_that_cannot_be_rendered_is_refused_at_once(start):
    with pytest.raises(ZeroDivisionError):
        start(plain(), lambda setting: str(1 / setting["y"]), checks=[(BETTER, WORSE)])


def test_a_check_of_trials(start):
    (duels := on_optuna()).attach([BETTER, WORSE])
    url = start(duels, None, render_trial=str, per_judge=1, checks=[(1, 0)]).owner
    for _ in range(2):
        view = api(url, "duel", judge="ann").json()
        api(url, "answer", judge="ann", duel=view["duel"], verdict=settings(view).index(0))
    assert "1 of 1" in api(url, "results").json()["judges"]["rows"][0]


@in_chromium
def test_the_owner_sees_who_missed_checks_and_can_exclude_them(tmp_path, start, visit):
    options = {"per_judge": 2, "checks": [(BETTER, WORSE)]}
    choices = {name: ds.Categorical([BETTER[name], WORSE[name]]) for name in BETTER}  # Their fit is the quickest.
    url = start(plain(choices), save_to=tmp_path / "run.json", **options).judge
    sit(url, "ann", seconds=4)
    sit(url, "bo", misses=True, seconds=0.5)
    assert api(url, "role", judge="ann", role="excluded").status_code == 403
    start.stop()
    moved = shutil.move(tmp_path / "run.json", tmp_path / "moved.json")
    tab = visit((url := start(duels := ds.Optimizer.load(moved), save_to=moved, **options).owner) + "results").ready()
    rows = tab.each("#judges tr", "[...node.cells].map((cell) => cell.textContent)")
    assert [row[:5] for row in rows] == [
        ["judge", "answers", "finished", "typical time", "checks missed"],
        ["ann", "2", "yes", "4.0 s", "0 of 1"],
        ["bo", "2", "yes", "0.5 s", "1 of 1"],
    ]
    assert [row[5] for row in rows] == ["consistency", *duels.recommend().judge_notes.values()]
    tab.click("Exclude bo")
    tab.sees("with 1 other judge excluded")
    assert (ds.Optimizer.load(moved).roles, len(duels.history)) == ({"bo": "excluded"}, 4)
    assert tab.ready().faults() == []
    tab.click("Include bo")
    tab.sees("4 comparisons from 2 named judges.")
    assert duels.roles == {}


def judges_in(url):
    return {row.pop("judge"): row for row in csv.DictReader(io.StringIO(get(url, "downloads/judges.csv").text))}


@in_chromium
@pytest.mark.slow
def test_a_skip_counts_for_nothing_if_an_option_was_not_heard(start, visit):
    links = start(
        duels := plain(), lambda _: (8000, np.zeros(8000)), per_judge=1, done_code="C0DE", checks=[(BETTER, WORSE)]
    )
    tab = visit(links.judge + "&judge=ann")
    for _ in range(3):
        tab.press("f")
        tab.wait_for("document.querySelector('.broken').ariaDisabled === 'false'")
        tab.press("⇧1", "s")
        tab.sees("A mark is kept only once")
    tab.sees("2 to go")
    assert (duels.history, judges_in(links.owner)["ann"]["checks_passed"]) == ([], "0")


@pytest.mark.parametrize("broken", [[], [0], [1]])
def test_no_skip_brings_the_code_nearer(broken, tmp_path, start):
    def skip():
        view = api(url, "duel", judge="ann").json()
        api(url, "answer", judge="ann", duel=view["duel"], verdict="skip", broken=broken).raise_for_status()
        return view["sitting"]["practice"], view["sitting"]["left"]

    url = start(duels := plain(), practice=1, per_judge=1, done_code="C0DE", checks=[(BETTER, WORSE)]).owner
    assert [skip(), skip()] == [([1, 1], 2)] * 2
    answer(url, judge="ann")
    assert [skip(), skip(), skip()] == [(None, 2)] * 3
    assert {answer.winner for answer in duels.history} <= {None}
    while BETTER not in settings(view := api(url, "duel", judge="ann").json()):
        answer(url, judge="ann")
    assert [skip(), skip()] == [(None, 1)] * 2
    assert answer(url, settings(api(url, "duel", judge="ann").json()).index(WORSE), judge="ann") != view
    assert api(url, "duel", judge="ann").json()["done"]["code"] == "C0DE"
    ann = judges_in(url)["ann"]
    assert [ann[name] for name in ("answers", "practice", "checks_passed", "checks_missed")] == ["1", "1", "0", "1"]
    tables.write(duels, tmp_path / "answers.csv")
    assert tables.read(duels, tmp_path / "answers.csv") == 0


def test_sittings_are_in_the_run_and_whoever_finished_stays_so(make_in_memory, start, monkeypatch, tmp_path):
    options = {"practice": 1, "done_code": "C0DE", "checks": [(BETTER, WORSE)]}
    url = start(duels := make_in_memory(), per_judge=2, **options).owner
    sit(url, "ann", misses=True, seconds=4)
    answer(url, browser="bo", judge="bo")
    api(url, "duel", browser="idle")
    before = judges_in(url)
    start.stop()
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "another computer"))
    if hasattr(duels, "save"):
        duels.save(tmp_path / "run.json")
        duels = type(duels).load(tmp_path / "run.json")
    url = start(duels, per_judge=5, **options).owner
    assert api(url, "duel", judge="ann").json()["done"]["code"] == "C0DE"
    assert api(url, "duel", judge="bo").json()["sitting"].items() >= {"practice": None, "left": 6}.items()
    assert judges_in(url) == before
    assert {name: list(row.values())[:7] for name, row in before.items()} == {
        "ann": ["yes", "2", "1", "0", "1", "0", "4.0"],
        "bo": ["no", "0", "1", "0", "0", "0", ""],
    }
    assert "2" < before["ann"]["first_at"] <= before["ann"]["last_at"]


def test_sittings_that_format_3_kept_beside_the_run_move_into_it(tmp_path, start):
    shutil.copytree(
        SAMPLES / "sittings-3/pages", Path(os.environ["XDG_STATE_HOME"], "duelsampler/pages"), copy_function=shutil.copy
    )
    path = shutil.copy(SAMPLES / "sittings-3/run.json", tmp_path)
    ann = judges_in(start(ds.Optimizer.load(path), save_to=path, per_judge=9).owner)["ann"]
    assert (ann["finished"], ann["practice"], ann["checks_missed"]) == ("yes", "1", "1")
    assert list(ds.Optimizer.load(path).backend.log().finished) == ["ann"]


@in_chromium
@pytest.mark.slow
def test_a_finished_judges_name_is_taken_but_their_link_still_works(start, visit):
    url = start(duels := plain(), per_judge=1, done_code="C0DE").judge
    sit(url, "ann")
    tab = visit(url).ready()
    tab.give_name("ann")
    tab.sees("That name is taken")
    assert ("C0DE" in tab.reload().ready().driver.page_source, "ann" in tab.driver.current_url) == (False, False)
    tab.give_name("bo")
    tab.press("←")
    tab.sees("C0DE")
    assert [answer.judge for answer in duels.history] == ["ann", "bo"]
    visit(url + "&PROLIFIC_PID=ann").sees("C0DE")
    (again := visit(url).ready()).give_name("bo")  # in the browser that earned it
    again.sees("C0DE")


@in_chromium
@pytest.mark.slow
def test_a_sitting_that_is_cut_short_is_said_to_be(start, visit):
    links = start(plain(), per_judge=2, done_code="C0DE")
    sit(links.judge, "done")
    judge, owner = visit(links.judge + "&judge=ann"), visit(links.owner).ready()
    judge.press("←")
    judge.click("Leave")
    judge.sees("there is no completion code yet")
    judge.click("Go on judging")
    owner.click("Finish")
    owner.sees("1 judge has not finished their sitting, and will get no completion code: ann.")
    owner.click("End the test")
    judge.sees("It was ended before you had finished, so there is no completion code")


def test_the_last_answer_earns_the_code_even_as_the_test_ends(start):
    url = start(plain(), per_judge=1, done_code="C0DE").owner
    view = api(url, "duel", judge="ann").json()
    api(url, "close")
    assert api(url, "answer", judge="ann", duel=view["duel"], verdict=0).json()["reward"]["code"] == "C0DE"
