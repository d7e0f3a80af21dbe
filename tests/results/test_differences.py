"""Is A better than B, by how much, and among whom? Every judge is simulated, and the tables are made up."""

import dataclasses
from pathlib import Path

import numpy as np
import optuna
import pytest
from scipy.stats import binomtest, chi2, norm

import duelsampler as ds
from duelsampler import tables
from duelsampler.integrations.optuna import DuelSampler, DuelStudy
from duelsampler.model.luck import chance_by_luck
from duelsampler.model.observations import Observations
from tests.results.test_scores import JND, three_in_four, told
from tests.support import SQUARE, attach_random, on_optuna, plain, suggest_square

CASES = Path(__file__).with_name("cases")
A, B = {"item": "a"}, {"item": "b"}


def read(name, items, **options):
    tables.read(run := plain({"item": ds.Categorical(items)}), CASES / name, **options)
    return run


def panel_of(leads, each, rng):
    wins = [("a", "b") if lead > rng.normal() else ("b", "a") for lead in leads for _ in range(each)]
    return told(wins, judges=[str(judge) for judge in range(len(leads)) for _ in range(each)])


def test_a_difference_matches_the_binomial_s_interval():
    run = told(three_in_four("a", "b", 100))
    gap, exact = run.difference(A, B), binomtest(300, 400).proportion_ci(0.9)
    assert (gap.low, gap.score, gap.high) == pytest.approx(norm.ppf([exact.low, 0.75, exact.high]) / JND, abs=0.04)
    assert dataclasses.astuple(run.difference(B, A)) == pytest.approx((-gap.score, -gap.high, -gap.low, 0), abs=1e-6)
    assert run.difference(A, A) == ds.Difference(0, 0, 0, 0.5)
    assert run.difference(A, B, level=0.5).low > gap.low
    assert run.recommend().effects == {"item": pytest.approx((gap.score, gap.low, gap.high))}


def test_figures_are_about_people_like_the_judges_unless_the_panel_is_asked_for():
    run = panel_of([2, 2, 2, 1.5, 1.5, -2, -2, -2], 60, np.random.default_rng(0))
    people, panel = run.recommend(), run.recommend(panel=True)
    assert (people.about, panel.about) == ("people like these 8 judges", "exactly these 8 judges")
    assert people.choices["item"]["a"] == pytest.approx(run.difference(A, B).chance_better)
    assert people.choices["item"]["a"] < 0.95 < 0.99 < panel.choices["item"]["a"]
    assert run.should_stop() and "more judges could" in people.summary
    assert "You can stop here" in panel.summary


@pytest.mark.slow
def test_listeners_who_differ_seldom_make_equal_systems_look_unequal():
    rngs = map(np.random.default_rng, range(20))
    chances = [panel_of(rng.normal(size=8), 20, rng).recommend().choices["item"]["a"] for rng in rngs]
    assert sum(not 0.025 < chance < 0.975 for chance in chances) <= 2


@pytest.mark.parametrize("columns", [None, {"judge": ""}])
def test_a_lead_wins_as_often_as_it_says_among_judges_who_are_each_sure(columns):
    run, x, z = read("panel.csv", list("xyz"), columns=columns), {"item": "x"}, {"item": "z"}
    gap, advice = run.difference(x, z), run.recommend()
    assert gap.score == pytest.approx(norm.ppf(0.62) / JND, abs=0.08)
    assert run.win_probability(x, z) == pytest.approx(norm.cdf(JND * gap.score), abs=0.015)
    assert gap.chance_better > 0.95
    assert "the differences are small" in advice.summary


def test_ties_that_ignore_the_gap_do_not_stretch_the_scores():
    run = read("draws.csv", [f"t{team}" for team in range(20)])
    # Bradley-Terry on the decided games gives 3.05.
    assert run.difference({"item": "t0"}, {"item": "t19"}).score == pytest.approx(3.05, abs=0.35)
    assert run.scores()[0].chance_best < 0.85


def test_a_context_that_came_with_its_own_items_has_no_other_s():
    run = read("context_items.csv", ["p1", "p2", "p3", "q1", "q2", "q3"])
    assert {row.setting["item"] for row in run.scores(context="waltz")} == {"p1", "p2", "p3"}
    advice = run.recommend(context="waltz")
    assert advice.params["item"] in ("p1", "p2")
    assert "q" not in " ".join([*advice.warnings, *(setting["item"] for setting in advice.alternatives)])
    assert len(run.scores(context="a new one")) == 6


@pytest.mark.parametrize(("wins", "losses"), [(124, 76), (1070, 930)])
def test_a_small_difference_is_called_small_and_not_absent(wins, losses):
    advice = told([("a", "b")] * wins + [("b", "a")] * losses).recommend()
    assert "the best setting found is item = a, though the differences are small" in advice.summary
    assert "regions" not in advice.summary
    assert advice.choices["item"]["a"] > 0.99
    assert not any(words in " ".join(advice.warnings) for words in ("random", "no preference", "chance"))


def test_the_chance_by_luck_is_the_score_test_s():
    def luck(run):
        return chance_by_luck(Observations.of(run.backend.space(), run.history))

    assert luck(told([("a", "b")] * 62 + [("b", "a")] * 38)) == pytest.approx(chi2.sf(24**2 / 100, 1))
    # In a balanced design it is David's test: the sum of the squared leads in wins, over the games of an item.
    even = [("a", "b")] * 14 + [("b", "a")] * 6 + [("a", "c")] * 13 + [("c", "a")] * 7 + [("b", "c"), ("c", "b")] * 10
    assert luck(told(even)) == pytest.approx(chi2.sf((14**2 + 8**2 + 6**2) / 60, 2))
    one_sided = plain({"item": ds.Categorical(["a", "b"])})
    for _ in range(30):
        one_sided.tell(one_sided.attach([A, B]), winner=0, shown=[0, 1])
    assert luck(one_sided) == pytest.approx(1, abs=1e-3)


def test_two_flawless_judges_with_opposite_tastes_are_not_called_careless():
    wins = [("a", "b"), ("a", "c"), ("b", "c")] * 5
    advice = told(wins + [pair[::-1] for pair in wins], judges=["ann"] * 15 + ["ben"] * 15).recommend()
    for name, note in advice.judge_notes.items():
        assert "can't tell yet" in note or advice.judges[name] > 0.8
    assert not any("by chance" in warning for warning in advice.warnings)


@pytest.mark.slow
def test_effects_hold_what_each_parameter_is_worth():
    duels = plain(SQUARE | {"fixed": ds.Categorical(["one"])})
    rng = np.random.default_rng(0)
    for _ in range(300):
        a, b = ({"x": x, "y": y, "fixed": "one"} for x, y in rng.random((2, 2)).tolist())
        duels.tell(duels.attach([a, b]), winner=int(3 * JND * (b["x"] - a["x"]) > rng.normal()))
    effects = duels.recommend().effects
    assert effects["x"][1] < 3 < effects["x"][2] < 5
    assert 0 <= effects["y"][1] <= effects["y"][0] < effects["x"][1]
    assert effects["fixed"] == (0, 0, 0)


def test_the_chance_to_beat_the_start_is_that_of_their_difference():
    duels = plain(start=(start := {"x": 0.9, "y": 0.1}))
    attach_random(duels, 10, lambda a, b, rng: {"winner": int(b["x"] < a["x"])})
    advice = duels.recommend()
    assert advice.beats_start == pytest.approx(duels.difference(advice.params, start).chance_better)


def test_trial_numbers_name_settings(make_in_memory):
    duels = make_in_memory()
    duels.tell(duel := duels.ask(), winner=0)
    if duel.trials is None:
        with pytest.raises(TypeError, match="Setting a must be a dict"):
            duels.difference(0, 1)
        return
    assert duels.difference(*duel.trials) == duels.difference(*duel.options)
    assert duels.win_probability(*duel.trials) == duels.win_probability(*duel.options)
    assert duels.scores(duel.trials) == duels.scores(duel.options)
    with pytest.raises(ValueError, match="no trial 99"):
        duels.difference(duel.trials[0], 99)


def test_a_study_s_first_trial_is_no_start():
    duels = on_optuna()
    duels.tell(duels.ask(), winner=1)
    assert duels.recommend().beats_start is None


def test_a_quick_trial_is_no_start_where_times_are_whole_seconds(location):
    study = optuna.create_study(storage=location("mariadb"), sampler=DuelSampler(seed=0))
    for _ in range(5):  # until one begins and ends within a second
        study = optuna.create_study(storage=study._storage, sampler=optuna.samplers.RandomSampler(0))
        study.optimize(lambda trial: suggest_square(trial) or 0.0, n_trials=1)
        if study.trials[0].datetime_start == study.trials[0].datetime_complete:
            break
    else:
        pytest.fail("No trial was quick enough.")
    assert DuelStudy(study).recommend().beats_start is None
