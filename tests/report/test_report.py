"""The report, as a browser shows it."""

import numpy as np
import optuna
import pytest

import duelsampler as ds
from duelsampler import report
from duelsampler.integrations.optuna import DuelSampler, DuelStudy
from duelsampler.report import figures
from duelsampler.report.findings import gather
from duelsampler.view import RunView
from tests.support import cone, plain

MARKUP = "<img src=x onerror=alert(1)> & $a_$"


@pytest.mark.slow
def test_it_has_every_part_on_every_back_end(make_in_memory, new_page, tmp_path):
    duels, rng = make_in_memory(), np.random.default_rng(0)
    for index in range(16):
        options = [dict(zip("xy", rng.random(2), strict=True)) for _ in "ab"]
        duel = duels.attach(options, context=["cafe", "street"][index % 2])
        duels.tell(duel, winner=np.argmax(list(map(cone, options))), judge=["Ana", "Ben"][index // 8])
    report.write(duels, path := tmp_path / "report.html")
    page, advice = new_page(path), duels.recommend()
    assert page.texts(".summary")[0] == advice.summary
    assert page.texts(".warnings li") == advice.warnings
    assert {"Recommendation", "Effects", "Scores", "Differences", "Plots", "Each judge", "Each context", "Method"} <= {
        *page.texts("h2")
    }
    method = page.texts(".method")[0]
    assert all(words in method for words in (ds.__version__, "seed 0", "16 comparisons", "people like these 2 judges"))
    shown = [float(text) for text in page.texts(".best td:nth-child(2)")]
    assert shown == pytest.approx(list(advice.params.values()), abs=0.05)
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 4
    assert all(page.texts("td").count(name) == 1 for name in ("Ana", "Ben", "cafe", "street"))


@pytest.mark.slow
def test_markup_stays_text_and_nothing_overflows_a_sheet_of_paper(new_page, tmp_path):
    space = {MARKUP: ds.Categorical([MARKUP, "w" * 150]), **{f"long_parameter_{n}": ds.Float(0, 1) for n in range(4)}}
    start = {name: MARKUP if name == MARKUP else 0.5 for name in space}
    duels = plain(space, start=start)
    for name in (MARKUP, "n" * 200):
        duels.tell(duels.ask(judge=name, context=name), winner=0)
    report.write(duels, path := tmp_path / "report.html", title=MARKUP)
    page = new_page(path)
    assert [page.driver.title] == page.texts("h1") == [MARKUP]
    fetched = ":is([src], [href]):not([src^='data:'], [href^='data:']), script"
    assert page.evaluate("document.querySelectorAll(arguments[0]).length", fetched) == 0
    assert page.rows(".best")[0][-1] == MARKUP  # the start
    page.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": "print"})
    page.resize(680, 1000)  # A4, within its margins
    width = page.evaluate("document.documentElement.scrollWidth")
    page.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": ""})
    assert width <= 680


def test_a_run_without_answers(make_in_memory, tmp_path):
    report.write(make_in_memory(), path := tmp_path / "report.html")
    assert "No answers yet" in path.read_text()


def test_choices_are_ranked_with_their_records():
    duels = plain({"c": ds.Categorical(list("spqrt"))})
    for pair in ["pq", "qr", "pr"] * 6:
        duels.tell(duels.attach([{"c": choice} for choice in pair]), winner=0)
    duels.tell(duels.attach([{"c": "s"}, {"c": "r"}]), failed=[0])
    records = {row[1]: row[-1] for row in gather(RunView(duels)).ranking.rows}
    assert records == {
        "p": "won 12 of 12",
        "q": "won 6 of 12",
        "r": "won 0 of 12",
        "s": "it was marked as failed",
        "t": "not judged yet",
    }
    assert [(row[1], float(row[2])) for row in gather(RunView(duels)).ranking.rows] == [
        (score.setting["c"], pytest.approx(score.score, abs=0.005)) for score in duels.scores()
    ]


def test_many_scores_stay_readable(new_page, tmp_path):
    duels, rng = plain({"c": ds.Categorical([f"$take {n}$" for n in range(120)])}), np.random.default_rng(0)
    for _ in range(200):
        duels.tell(duels.attach([{"c": f"$take {n}$"} for n in sorted(rng.choice(120, 2, replace=False))]), winner=0)
    report.write(duels, path := tmp_path / "report.html")
    page = new_page(path)
    assert len(page.rows(".ranking")) == 50
    page.click("The other 70")
    assert page.texts("tbody td:nth-child(2)")[:120] == [score.setting["c"] for score in duels.scores()]
    assert len(page.boxes("img")) == 1


def test_it_says_who_was_excluded(new_page, tmp_path):
    duels = plain({"c": ds.Categorical(list("pq"))})
    for judge in ["Ana", "Ben", MARKUP, "metric"] * 3:
        duels.tell(duels.attach([{"c": "p"}, {"c": "q"}]), winner=int(judge == MARKUP), judge=judge)
    duels.set_role(MARKUP, "excluded")
    duels.set_role("metric", "proxy")
    report.write(duels, path := tmp_path / "report.html")
    page, found = new_page(path), gather(RunView(duels))
    assert "9 comparisons from 3 named judges, with 1 other judge excluded" in page.texts(".extent")[0]
    excluded, proxy = page.rows(".roles")
    assert excluded[:3] == [MARKUP, "excluded", "3"]
    assert proxy == ["metric", "proxy", "3", found.advice.judge_notes["metric"]]
    assert [row[0] for row in found.judges.rows] == ["Ana", "Ben"]
    assert found.ranking.rows[0][-1] == "won 6 of 6"


def test_drawn_values_are_rounded_among_the_scores():
    duels = plain({"x": ds.Float(0, 1), "rate": ds.Float(1e-5, 1, log=True)})
    duels.tell(duels.attach([{"x": 0.419832, "rate": 0.000123456}, {"x": 0.5, "rate": 0.5}]), winner=0)
    assert [row[1:3] for row in gather(RunView(duels)).ranking.rows] == [["0.42", "0.0001235"], ["0.5", "0.5"]]


def test_a_trade_off_shows_the_front_with_the_chosen_trial(new_page, tmp_path):
    study = optuna.create_study(directions=["maximize", "minimize"], sampler=DuelSampler(seed=0))
    study.set_metric_names(["accuracy", MARKUP])
    for x, waste in [(0.1, 0), (0.3, 0), (0.5, 0), (0.7, 0), (0.9, 0), (0.4, 1)]:
        place = {"params": {"x": x}, "distributions": {"x": optuna.distributions.FloatDistribution(0, 1)}}
        study.add_trial(optuna.trial.create_trial(values=[x, x**2 + waste], **place))
    duels = DuelStudy(study)
    for other in (0, 1, 2, 3):
        duels.tell(duels.attach([4, other]), winner=0)
    report.write(duels, path := tmp_path / "report.html")
    page = new_page(path)
    assert page.texts(".front th") == ["trial", "accuracy (higher is better)", f"{MARKUP} (lower is better)", "x"]
    assert [row[0] for row in page.rows(".front")] == ["0", "1", "2", "3", "4 (chosen)"]
    assert page.texts(".chosen td") == ["4 (chosen)", "0.9", "0.81", "0.9"]
    _, star = figures.front(gather(RunView(duels), brief=True)).axes[0].lines
    assert star.get_xydata().tolist() == [[0.9, pytest.approx(0.81)]]
    assert page.each("section:has(.front) img", "node.naturalWidth > 0")[0]
    study.add_trial(optuna.trial.create_trial(values=[0.95, 500], **place))
    [axes] = figures.front(gather(RunView(duels), brief=True)).axes
    assert (axes.get_ylim()[1] < 1.2, [text.get_text() for text in axes.texts]) == (True, ["0.95, 500"])
