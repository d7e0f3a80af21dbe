"""What the owner can do that a judge can't, and what Results says."""

import re
import threading
import time

import pytest

import duelsampler as ds
from duelsampler import tables
from duelsampler.view import RunView
from duelsampler.web import app
from tests.support import cone, on_optuna, plain, play
from tests.web.browsers import eventually, everywhere, in_chromium
from tests.web.serving import api, failed, get, is_listening


def test_the_judges_link_can_only_judge(start):
    links = start(duels := plain(), host="0.0.0.0")
    owner, judge = (re.sub("//[^:]+", "//127.0.0.1", link) for link in (links.owner, links.judge))
    assert api(judge, "answer", duel=api(judge, "duel").json()["duel"], verdict=0).status_code == 200
    for action in ("results", "outdated", "ranked", "unfinished", "close", "finish"):
        assert api(judge, action, owner=True).status_code == 403
    for path in ("results", "plots/peak.png", "downloads/report.html", "downloads/judges.csv", "thumbnails/0"):
        assert get(judge, path).status_code == 403
    assert api(judge, "status", owner=True).json() == api(owner, "status").json() | {"owner": False, "troubles": None}
    assert (get(owner, "results").status_code, len(duels.history)) == (200, 1)


@everywhere
@pytest.mark.slow
def test_a_judge_leaves_and_only_the_owner_finishes(tmp_path, start, visit):
    links = start(duels := plain())
    owner, judge = visit(links.owner).ready(), visit(links.judge).ready()
    assert judge.each("#menu a, #menu button") == ["Leave"]
    shown = judge.options()
    judge.press("⇧2")
    judge.click("Leave")
    judge.sees("Your answers are stored")
    assert failed(duels.history[0]) == shown[1:]
    judge.click("Go on judging")
    owner.click("Finish")
    owner.click("Keep going")
    owner.wait_for("!document.querySelector('dialog')")
    owner.press("←")
    judge.press("→")
    owner.click("Finish")
    owner.click("End the test")
    judge.sees("The test has ended")
    assert judge.each("button") == []
    eventually(lambda: not is_listening(links.owner))
    owner.sees("Finished: the results")
    owner.sees(duels.recommend().summary)
    owner.sees("To go on, serve this run again")
    assert owner.each("a[download]", "[node.download, node.protocol, node.ariaDisabled]") == [
        [name, "blob:", "false"] for name in ("report.html", "answers.xlsx", "answers.csv", "scores.csv")
    ]


def team_run():
    duels = plain(start={"x": 0.9, "y": 0.1})
    for turn in range(12):
        duel = duels.ask(judge=["ann", "bo"][turn % 2], context=["cafe", "street"][turn // 2 % 2])
        duels.tell(duel, winner=int(cone(duel.options[1]) > cone(duel.options[0])))
    return duels


@in_chromium
@pytest.mark.slow
def test_results_lead_with_the_summary_and_need_no_statistics(start, visit):
    tab = visit(start(duels := team_run(), lambda s, context: f"{s['x']:.2f}", contexts=["cafe", "street"]).owner)
    tab.ready().click("Results")
    tab.sees("Each context")
    advice, text = duels.recommend(), tab.evaluate("document.querySelector('main').innerText")
    assert text.strip().startswith(advice.summary)
    assert tab.each(".gallery h2")[:2] == ["At the start", "Recommended"]
    assert tab.each(".gallery .text")[:2] == ["0.90", f"{advice.params['x']:.2f}"]
    titles = [title for title in tab.each("#findings section > h2") if title not in ("Alternatives", "Warnings")]
    assert titles == ["The recommendation", "Scores", "Each judge", "Each context"]
    assert {"ann", "bo", "cafe", "street"} < set(tab.each("td"))
    assert re.findall("noise|posterior|utility", text) == []
    estimates = tab.each("#summary, .table:not([aria-label=Scores]) td")  # Scores list settings as they were shown.
    assert re.findall(r"\d\.\d{5}", " ".join(estimates)) == []
    assert tab.each(".table[aria-label=Scores] td:nth-child(4)")[:3] == [f"{s.score:.2f}" for s in duels.scores()[:3]]
    assert tab.each("img.plot", "node.naturalWidth > 0 && node.alt") == ["Each score, with its 90% interval."]
    tab.click("Plots")
    tab.wait_for("[...document.querySelectorAll('#plots img')].filter((plot) => plot.naturalWidth).length === 3")

    tab.resize(360, 640)
    assert tab.evaluate("document.documentElement.scrollWidth") <= 360
    lines = "(range => (range.selectNodeContents(node), range.getClientRects().length))(new Range())"
    assert max(tab.each("td:not(.long, :has(button))", lines)) == 1, "No number is split."
    assert tab.faults() == []
    tab.click("Back to judging")
    tab.sees("12 answers so far")


@in_chromium
@pytest.mark.slow
def test_the_report_and_the_table_are_downloaded_even_after_the_end(tmp_path, start, visit):
    play(duels := plain(), 3)
    tab = visit((url := start(duels, question="Which is <b>warmer</b>?").owner) + "results")
    tab.driver.execute_cdp_cmd("Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(tmp_path)})
    tab.click("Answers as CSV")
    eventually((tmp_path / "answers.csv").exists)
    play(duels, 1)
    tab.click("Finish")
    tab.click("End the test")
    eventually(lambda: not is_listening(url))
    for name, file in {"Answers for Excel": "answers.xlsx", "Report": "report.html"}.items():
        tab.click(name)
        eventually((tmp_path / file).exists)
    assert [tables.read(plain(), tmp_path / name) for name in ("answers.csv", "answers.xlsx")] == [3, 4]
    report = (tmp_path / "report.html").read_text()
    assert "Which is &lt;b&gt;warmer" in report
    assert "4 comparisons" in report


def test_results_show_the_best_trial_where_only_trials_can_be_rendered(start):
    play(duels := on_optuna(), 3)
    views = api(start(duels, None, render_trial=str).owner, "results").json()["views"]
    assert [(view["title"], view["text"]) for view in views] == [
        ("First shown", "0"),
        ("Best seen", str(duels.recommend().trial)),
    ]


@in_chromium
@pytest.mark.slow
def test_users_text_stays_text(start, visit):
    markup = "<img src=x>"
    duels = plain({markup: ds.Float(0, 1)})
    duels.tell(duels.ask(judge="other", context="other"), winner=0)
    tab = visit(start(duels, lambda *_: markup, question=markup, reference=markup, contexts=[markup]).owner).ready()
    tab.give_name(markup)
    tab.press("←")
    assert tab.each("h1, #context, .text") == [markup] * 5
    assert tab.each("img") == []
    tab.click("Results")
    tab.sees("Each context")
    assert (tab.each("td").count(markup), tab.each("img:not(.plot)")) == (4, [])


@in_chromium
@pytest.mark.slow
def test_it_says_when_more_answers_would_change_little(start, visit):
    duels = plain({"n": ds.Int(0, 3)})
    play(duels, 30, lambda setting: -abs(setting["n"] - 1))
    tab = visit(start(duels).owner)
    tab.sees("More answers would change little")
    assert tab.each("meter", "node.value") == [1]


@in_chromium
def test_the_answers_can_be_taken_away_even_if_the_results_fail(start, visit, monkeypatch):
    play(duels := plain(), 1)
    monkeypatch.setattr(RunView, "recommend", lambda view: 1 / 0)
    tab = visit(start(duels).owner + "results")
    for text in ("The answers are safe", "ZeroDivisionError", "Answers as CSV"):
        tab.sees(text)


def test_after_finish_the_server_waits_for_slow_results_and_then_stops(start, monkeypatch):
    def render(setting):
        if not closed.is_set():
            closed.set()
            api(url, "close")
            time.sleep(1)  # Far longer than the server would wait if it were idle.
            listening.append(is_listening(url))
        return "text"

    monkeypatch.setattr(app, "_CLOSING_SECONDS", 0.01)
    closed, listening = threading.Event(), []
    play(duels := plain(), 1)
    url = start(duels, render).owner
    assert (api(url, "results").json()["answers"], listening) == (1, [True])
    eventually(lambda: not is_listening(url))
