"""A sitting from the instructions to the code, and what the owner learns of each judge."""

import json
import shutil

import pytest

import duelsampler as ds
from tests.support import free_port, on_optuna, plain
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
