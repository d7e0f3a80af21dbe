"""Results as an owner uses it: every picture, one state, and each judge's own best."""

import csv
import io
import json

import numpy as np
import optuna
import pytest
from PIL import Image

import duelsampler as ds
from duelsampler.integrations.optuna import DuelSampler, DuelStudy
from tests.support import plain
from tests.web.browsers import eventually, in_chromium
from tests.web.serving import api, get, is_listening


def folder_run(count, ending="png"):
    duels, rng = plain({"file": ds.Categorical([f"{n}.{ending}" for n in range(count)])}), np.random.default_rng(0)
    for _ in range(3 * count):
        pair = sorted(rng.choice(count, 2, replace=False))
        duels.tell(duels.attach([{"file": f"{n}.{ending}"} for n in pair]), winner=0)
    return duels


def number(setting):
    return int(setting["file"].partition(".")[0])


RED = """((context) => (context.drawImage(node, 0, 0), context.getImageData(0, 0, 1, 1).data[0]))(
  document.createElement("canvas").getContext("2d"))"""


@in_chromium
@pytest.mark.slow
def test_every_picture_is_shown_when_it_is_needed_and_still_after_the_end(start, visit):
    def render(setting):
        rendered.add(number(setting))
        return Image.new("RGB", (600, 400), (2 * number(setting),) * 3)

    rendered, duels = set(), folder_run(120)
    tab = visit((url := start(duels, render).owner) + "results").ready()
    order, text = [number(score.setting) for score in duels.scores()], tab.evaluate("document.body.innerText")
    assert f"the best picture found is {order[0]}.png" in text
    assert [text.count(words) for words in ("setting", "file =", "just-noticeable", "90% chance")] == [0, 0, 1, 1]
    assert (len(tab.each(".thumbnail")), len(rendered) < 60) == (120, True)
    tab.evaluate("[...document.querySelectorAll('.thumbnail')].at(-1).scrollIntoView()")
    assert tab.wait_for("[...document.querySelectorAll('.thumbnail')].at(-1).naturalWidth") == 240
    scores = csv.DictReader(io.StringIO(get(url, "downloads/scores.csv").text))
    assert [(number(row), float(row["score"])) for row in scores] == [
        (number(s.setting), s.score) for s in duels.scores()
    ]
    assert f'alt="1. {order[0]}.png"' in get(url, "downloads/report.html").text
    assert tab.faults() == []
    api(url, "close")
    eventually(lambda: not is_listening(url))
    assert tab.each(".thumbnail", RED) == pytest.approx(2 * np.array(order), abs=2)


@in_chromium
@pytest.mark.slow
def test_any_ranked_sound_or_text_can_be_opened(start, visit):
    tab = visit(start(folder_run(9, "txt"), lambda setting: f"Reply {number(setting)}").owner + "results").ready()
    tab.sees("the best text found is")
    tab.click("Open 8.txt")
    assert tab.wait_for("document.querySelector('td .text')?.textContent") == "Reply 8"


def two_tastes(count=8):
    duels, rng = plain({"x": ds.Float(0, 1)}), np.random.default_rng(0)
    for judge, peak in [("ann", 0.1), ("bo", 0.9)] * count:
        values = rng.random(2)
        duels.tell(duels.attach([{"x": x} for x in values]), winner=abs(values - peak).argmin(), judge=judge)
    return duels


@in_chromium
@pytest.mark.slow
def test_one_page_shows_one_state_and_says_when_it_is_old(start, visit):
    def plots():
        tab.ready().wait_for("[...document.querySelectorAll('#plots img')].filter((i) => i.naturalWidth).length === 3")
        return [get(source).content for source in tab.each("#plots img", "node.src")]

    tab = visit((url := start(duels := two_tastes()).owner) + "results").ready()
    before = get(url, "plots/peak.png").content
    duels.tell(duels.attach([{"x": 0.0}, {"x": 0.5}]), winner=0, judge="ann")
    tab.sees("These results are out of date")
    tab.click("Plots")
    assert plots()[0] == before != get(url, "plots/peak.png").content
    assert "16 comparisons" in get(tab.control("Report").get_property("href")).text
    tab.click("Update")
    tab.sees("17 comparisons")
    updated = plots()
    assert (updated[0] != before, tab.each("#outdated")) == (True, [])
    tab.click("Exclude bo")
    tab.sees("with 1 other judge excluded")
    assert plots()[0] == get(url, "plots/peak.png").content != updated[0]
    api(url, "close")
    eventually(lambda: not is_listening(url))
    assert tab.each("#plots img", "node.naturalWidth > 0") == [True] * 3


def test_a_workers_new_trial_makes_the_results_old_and_a_new_duel_does_not(start):
    def work(count):
        study.optimize(lambda trial: (x := trial.suggest_float("x", 0, 1), x * x), count)

    study = optuna.create_study(directions=["maximize", "minimize"], sampler=DuelSampler(seed=0))
    work(3)
    (duels := DuelStudy(study)).tell(duels.ask(finished=True), winner=0)
    results = api(url := start(duels, None, finished=True).owner, "results").json()
    front = results["sections"][0]
    assert front["rows"][front["chosen"]][0] == f"{duels.recommend().trial} (chosen)"
    api(url, "duel")
    assert api(url, "outdated", state=results["state"]).json() == {"outdated": False}
    work(1)
    assert api(url, "outdated", state=results["state"]).json() == {"outdated": True}
    assert api(url, "outdated", state="from before a restart").status_code == 409


@in_chromium
@pytest.mark.slow
def test_in_a_personal_test_the_warnings_and_each_judges_best_come_before_the_compromise(start, visit):
    tab = visit(start(duels := two_tastes(4), personal=True).owner + "results").ready()
    own = [duels.recommend(judge=name).params for name in ("ann", "bo")]
    assert tab.each("main h2")[:5] == [
        "Warnings",
        "Each judge",
        "Recommended: ann",
        "Recommended: bo",
        "The compromise",
    ]
    assert [json.loads(text) for text in tab.each("#personal .text")] == own
    assert tab.each("#notes li") == duels.recommend().warnings
