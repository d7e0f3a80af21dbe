"""Judging trials that workers finish, and what they measured."""

import optuna
import pytest

from duelsampler.integrations.optuna import DuelSampler, DuelStudy
from duelsampler.web.outcomes import tabulate
from tests.web.browsers import in_chromium
from tests.web.serving import answer, api

pytestmark = pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")
TABLES = "[...node.rows].map((row) => [...row.cells].map((cell) => cell.textContent))"


def trade_off():
    study = optuna.create_study(directions=["maximize", "minimize"], sampler=DuelSampler(seed=0))
    study.set_metric_names(["accuracy", "<i>size</i>"])
    return study


def work(study, *layers):
    """Layer counts below 1 crash."""

    def objective(trial):
        count = trial.suggest_int("layers", 0, 9)
        return 1 - 0.5 / count, 100 * count

    for count in layers:
        study.enqueue_trial({"layers": count})
    study.optimize(objective, len(layers), catch=[ZeroDivisionError])


@in_chromium
def test_the_page_waits_for_trials_and_results_show_the_front(start, visit):
    links = start(duels := DuelStudy(study := trade_off()), None, finished=True)
    tab = visit(links.owner)
    work(study, 0, 2)
    tab.sees("so far there are 1")
    assert api(links.judge, "duel").json()["waiting"] == "Too few trials have finished."
    work(study, 5)
    tables = tab.ready().each(".outcomes", TABLES)
    small, large = ([["accuracy", a], ["<i>size</i>", b]] for a, b in [("0.750", "200"), ("0.900", "500")])
    assert sorted(tables) == [small, large]
    assert tab.faults() == []
    tab.press(str(tables.index(small) + 1))
    assert (duels.history[0].duel.trials[duels.history[0].winner], len(study.trials)) == (1, 3)
    tab.click("Results")
    tab.sees("The trade-off")
    assert tab.each("[aria-label='The trade-off'] table", TABLES)[0][1:] == [
        ["1 (chosen)", "0.75", "200", "2"],
        ["2", "0.9", "500", "5"],
    ]
    assert "The trials that no other beats on every objective." in tab.each("img.plot", "node.alt")
    assert tab.each(".gallery, #troubles") == []


def test_outcomes_go_beside_their_own_render_in_checks_too(start):
    work(study := trade_off(), 1, 2, 5)
    options = {"render_trial": lambda number: str(study.trials[number].params["layers"]), "finished": True}
    with pytest.raises(ValueError, match="Check 1 must be two finished trials"):
        start(DuelStudy(study), None, checks=[(0, 7)], **options)
    url = start(DuelStudy(study), None, per_judge=2, checks=[(0, 2)], **options).owner
    for view in [answer(url, judge="ann") for _ in range(3)]:
        assert [rows[1][1] for rows in view["outcomes"]] == [option["text"] + "00" for option in view["options"]]


def test_a_sole_objective_is_hidden_from_judges_and_listed_as_a_proxy(start):
    study = optuna.create_study(sampler=DuelSampler(seed=0))
    study.optimize(lambda trial: len(trial.suggest_categorical("word", ["a", "bb", "ccc"])), 6)
    url = start(DuelStudy(study), finished=True).owner
    assert answer(url)["outcomes"] is None
    sections = {section["title"]: section["rows"] for section in api(url, "results").json()["sections"]}
    assert sections["Excluded judges and proxies"][0][:2] == ["objective", "proxy"]


def test_values_that_differ_look_different():
    options = [{"a": 0.91231, "b": 1234567.0, "c": 2e-7}, {"a": 0.91234, "b": 12.0}]
    assert [[value for _, value in rows] for rows in tabulate(options)] == [
        ["0.91231", "1,234,567", "2e-07"],
        ["0.91234", "12", "not measured"],
    ]
