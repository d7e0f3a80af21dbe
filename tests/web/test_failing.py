"""A `render` that fails or is slow stalls nobody."""

import sys
import threading

import pytest

import duelsampler as ds
from tests.support import plain
from tests.web.browsers import in_chromium
from tests.web.serving import api, as_text, failed, settings


def judge(url, count, utility):
    """A simulated judge, who fails the test if the page stops asking."""
    for _ in range(count):
        view = api(url, "duel").json()
        scores = list(map(utility, settings(view)))
        api(url, "answer", duel=view["duel"], verdict=scores.index(max(scores))).raise_for_status()


@pytest.mark.parametrize(("error", "seed"), [(ds.Unacceptable, 0), (ZeroDivisionError, 1), (ZeroDivisionError, 2)])
@pytest.mark.slow
def test_a_favourite_beside_a_region_that_cannot_be_rendered(error, seed, start):
    def render(setting):
        if setting["x"] > 0.6:
            raise error("past the edge")
        return as_text(setting)

    url = start(duels := plain(seed=seed), render).owner
    judge(url, 20, lambda setting: setting["x"] - abs(setting["y"] - 0.5))
    assert api(url, "duel").json()["answers"] == 20
    marked = [setting for answer in duels.history for setting in failed(answer)]
    assert min(setting["x"] for setting in marked) > 0.6
    troubles = api(url, "status").json()["troubles"]["latest"]
    assert any("settings near it will be avoided" in text for text in troubles) == (error is ZeroDivisionError)
    api(url, "finish")
    assert 0.45 < duels.recommend().params["x"] <= 0.6


def test_the_rest_of_a_larger_duel_is_shown_without_the_unacceptable_option(start):
    def render(setting):
        if setting["n"] == 1:
            raise ds.Unacceptable
        return as_text(setting)

    duels = plain({"n": ds.Int(0, 9)})
    duels.attach([{"n": n} for n in range(3)])
    judge(start(duels, render).owner, 1, lambda setting: setting["n"])
    assert [(answer.order, answer.failed) for answer in duels.history] == [(((2,), (0,)), (1,))]


@pytest.mark.parametrize("size", [2, 3])
def test_a_crash_is_nobody_s_mark_so_nobody_outweighs_it(start, size):
    def render(setting):
        if setting["n"] == 0:
            raise ds.Unacceptable
        return as_text(setting)

    duels = plain({"n": ds.Categorical([0, 1, 2])})
    for name in ("ben", "cy") * 3:
        duels.tell(duels.attach([{"n": 0}, {"n": 1}]), winner=0, judge=name)
    duels.attach([{"n": n} for n in range(size)], judge="ann")
    url = start(duels, render, personal=True).owner
    api(url, "answer", judge="ann", duel=api(url, "duel", judge="ann").json()["duel"], verdict=0).raise_for_status()
    assert (duels.scores()[-1].setting, duels.scores()[-1].ruled_out) == ({"n": 0}, "it was marked as failed")
    assert api(url, "duel", judge="ann").json()["answers"] == duels.recommend().answers - 6 == 1


def test_an_outage_or_a_hiccup_is_not_blamed_on_a_setting(start):
    errors = []

    def render(setting):
        if errors:
            raise errors.pop()
        return as_text(setting)

    url = start(duels := plain(), render).owner
    judge(url, 2, lambda setting: setting["x"])
    errors += [TimeoutError()]
    judge(url, 1, lambda setting: setting["x"])
    errors += [ConnectionError()] * 999
    assert api(url, "duel").json()["stopped"]
    errors.clear()
    assert len(settings(api(url, "duel", retry=True).json())) == 2
    assert [answer.failed for answer in duels.history] == [()] * 3


@in_chromium
def test_a_render_that_always_raises_tells_the_owner_why(start, visit, caplog):
    mended = threading.Event()

    def render(setting):
        if not mended.is_set():
            raise OSError("out of ink")
        return as_text(setting)

    links = start(duels := plain(), render)
    owner, other = visit(links.owner), visit(links.judge)
    owner.sees("out of ink")
    other.sees("Tell whoever runs this test")
    assert "out of ink" not in other.driver.page_source
    loggers = [record.name for record in caplog.records if "out of ink" in record.message]
    assert loggers in (["duelsampler.web"] * 8, ["duelsampler.web"] * 9)  # The other tab's may be under way.
    assert (duels.history, duels.pending) == ([], [])
    mended.set()
    other.click("Try again")
    assert len(other.options()) == 2
    owner.click("Results")
    owner.sees("What went wrong")


@in_chromium
def test_a_slow_render_shows_progress_and_blocks_no_other_judge(start, visit, monkeypatch):
    monkeypatch.delitem(sys.modules, "matplotlib.pyplot", raising=False)  # With it, renders take turns.
    entered, release = threading.Event(), threading.Event()

    def render(setting):
        if not entered.is_set():
            entered.set()
            release.wait(300)
        return as_text(setting)

    url = start(duels := plain(), render).judge
    slow = visit(url + "&judge=slow")
    slow.sees("Preparing the next comparison")
    assert entered.wait(90)
    (quick := visit(url + "&judge=quick")).press("←")
    assert [answer.judge for answer in duels.history] == ["quick"]
    release.set()
    assert slow.options() != quick.options()
