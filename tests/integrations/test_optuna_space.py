"""On Optuna, the space is what the user's code and sampler say now."""

import numpy as np
import optuna
import pytest
from optuna.distributions import FloatDistribution
from optuna.trial import TrialState

from duelsampler.integrations.optuna import DuelSampler, DuelStudy
from tests.support import cone, play, suggest_square


def new_study(**settings):
    return optuna.create_study(sampler=DuelSampler(seed=0, **settings))


def options_of(asked):
    return [option for duel in asked for option in duel.options]


def up_to(high):
    return lambda trial: trial.suggest_float("x", 0, high)


def near_eight(setting):
    return -abs(setting["x"] - 8)


@pytest.mark.parametrize("strategy", ["auto", "thompson"])
@pytest.mark.slow
def test_a_narrowed_range(strategy):
    study = new_study(strategy=strategy)
    play(wide := DuelStudy(study, up_to(10)), 12, near_eight)
    wide.publish()
    forbidden = wide.attach([{"x": 1}, {"x": 9}])
    for high in (5, 4):  # Edits in quick succession are still edits.
        duels = DuelStudy(study, up_to(high))
        shown = options_of(play(duels, 1, near_eight))
        for _ in range(2):
            duels.publish()
            advice = duels.recommend()
            assert max(s["x"] for s in [*shown, advice.params, advice.best_seen, study.best_params]) <= high
        assert advice.params["x"] > high - 0.5
    assert (len(duels.history), wide.pending) == (14, [])
    for options in ([{"x": 1}, {"x": 9}], forbidden.trials):
        with pytest.raises(ValueError, match=r"outside its bounds|no longer allows"):
            wide.attach(options)
    assert duels.win_probability({"x": 8}, {"x": 1}) > 0.8


def test_a_narrowed_range_in_optimize():
    study = new_study()
    for high, count in ((10, 8), (5, 3)):
        study.optimize(lambda trial, high=high: abs(trial.suggest_float("x", 0, high) - 8), n_trials=count)
    advice = (duels := DuelStudy(study)).recommend()
    duels.publish()
    assert study.best_params == advice.best_seen
    assert 4.5 < advice.best_seen["x"] <= 5


def test_the_later_of_search_space_and_code_holds():
    study = new_study(search_space={"x": FloatDistribution(0, 10)})
    DuelStudy(study).ask(8)
    study.sampler = DuelSampler(search_space={"x": FloatDistribution(20, 30)})
    assert min(option["x"] for option in DuelStudy(study).ask(8).options) >= 20
    assert max(option["x"] for option in DuelStudy(study, up_to(5)).ask(8).options) <= 5
    assert max(option["x"] for option in DuelStudy(study).ask(8).options) <= 5
    assert DuelStudy(study).recommend().params["x"] <= 5


def test_an_attached_trial_may_reveal_that_its_opponent_is_ruled_out():
    DuelStudy(study := new_study(), up_to(10)).attach([{"x": 1}, {"x": 9}])
    with pytest.raises(ValueError, match=r"Option 0.* no longer allows"):
        DuelStudy(study, up_to(5)).attach([{"x": 9}, {"x": 2}])


def ordered_pair(trial):
    trial.suggest_int("high", trial.suggest_int("low", 0, 1000), 1000)


@pytest.mark.slow
def test_a_bound_that_is_another_parameter():
    duels = DuelStudy(study := new_study(), ordered_pair)
    play(duels, 30, lambda s: -np.hypot(s["low"] - 500, s["high"] - 520) / 1000)
    advice = duels.recommend()
    assert advice.params["low"] <= advice.params["high"]
    assert advice.params == pytest.approx({"low": 500, "high": 520}, abs=70)
    assert advice.warnings == []
    assert len(study.trials) == 31


def shares(trial):
    left = 1
    for name in "abc":
        left -= trial.suggest_float(name, 0, left)


def window(trial):
    centre = trial.suggest_float("centre", 1, 100, log=True)
    trial.suggest_float("cut", centre / 3, 2 * centre + 1, log=True)


def range_by_kind(trial):
    trial.suggest_float("x", *{"a": (0, 1), "b": (5, 10)}[trial.suggest_categorical("kind", ["a", "b"])])


def halved(trial):
    trial.suggest_int("heads", 1, trial.suggest_int("width", 2, 5) // 2 + 1)


def curved(trial):
    trial.suggest_float("y", 0, 1 / trial.suggest_float("x", 1, 10))


def nested(trial):
    if trial.suggest_categorical("kind", ["a", "b"]) == "a":
        trial.suggest_float("only", 1, 1)
        if trial.suggest_int("depth", 1, 4) < 3:
            trial.suggest_float("rate", 0, 1)
    trial.suggest_float("x", 0, 1)


def both_on(trial):
    if all([trial.suggest_categorical(name, [False, True]) for name in "ab"]):  # noqa: C419 - both are suggested
        trial.suggest_float("mix", 0, 1)
    trial.suggest_float("x", 0, 1)


def code_allows(run_trial, setting):
    """Whether the code, given these values, suggests exactly these parameters, each in its range."""
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler())
    study.enqueue_trial(setting)
    run_trial(trial := study.ask())
    ranges = [(setting.get(name), d) for name, d in trial.distributions.items() if hasattr(d, "low")]
    return trial.params == setting and all(d.low <= value <= d.high for value, d in ranges)


def tried_at_random(run_trial, storage=None):
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0), storage=storage, study_name="s")
    study.optimize(lambda trial: run_trial(trial) or 0, n_trials=30)
    return study


@pytest.mark.parametrize("run_trial", [ordered_pair, shares, window, range_by_kind, halved, nested, both_on])
def test_a_stored_study_is_asked_without_its_code(run_trial):
    duels = DuelStudy(tried_at_random(run_trial))
    space = duels.backend.space()
    drawn = [space.decode(point) for point in space.sample(np.random.default_rng(0), 40)]
    for setting in [*drawn, *duels.ask(3).options, *duels.ask().options, duels.recommend().params]:
        assert code_allows(run_trial, setting), setting
    assert space.permits([trial.params for trial in duels.backend.study.trials])
    assert duels.backend.space().suggestions.spans == space.suggestions.spans  # Its own trials are not taken for edits.


@pytest.mark.parametrize("run_trial", [ordered_pair, shares, window, range_by_kind, curved, nested])
def test_what_is_recommended_early_is_allowed(run_trial):
    duels = DuelStudy(study := new_study(), run_trial)
    for kind in "ab":  # Nothing can be known of a branch that no trial has taken.
        study.enqueue_trial({"kind": kind})
    for _ in range(3):
        duels.ask()
        assert code_allows(run_trial, duels.recommend().params)
    assert duels.backend.log().skipped == []


def test_a_curved_bound_gets_a_recommendation_that_was_tried():
    duels = DuelStudy(study := new_study(), curved)
    for x in (1.5, 2.5, 4.0, 7.0):  # Trials at two values alone would bear out a straight line.
        study.enqueue_trial({"x": x})
    play(duels, 12, lambda s: s["x"] / 10 + s["y"] * s["x"])
    assert code_allows(curved, duels.recommend().params)
    with pytest.raises(ValueError, match=r"no rule .* run_trial"):
        DuelStudy(study).ask()


def test_a_curved_bound_that_rests_with_its_parameter_is_not_taken_for_an_edit():
    study = new_study()
    for x in (7.0, 2.5, 4.0, 1.5, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0):
        study.enqueue_trial({"x": x})
        curved(study.ask())
    with pytest.raises(ValueError, match=r"no rule .* run_trial"):
        DuelStudy(study).ask()


def test_a_parameter_that_the_code_has_dropped():
    DuelStudy(study := new_study(), suggest_square).ask(4)
    duels = DuelStudy(study, up_to(1))
    duels.ask(4)  # A single trial without y might mean that y depends on x.
    for _ in range(2):
        assert {name for setting in [*duels.ask().options, duels.recommend().params] for name in setting} == {"x"}


@pytest.mark.slow
def test_the_rest_is_best_for_a_fixed_parameter(location):
    def ridge(setting):
        return -abs(setting["x"] - setting["y"]) - 0.3 * abs(setting["y"] - 0.8)

    study = optuna.create_study(sampler=DuelSampler(seed=0), storage=(storage := location("sqlite")), study_name="s")
    play(duels := DuelStudy(study, suggest_square), 12, ridge)
    study.sampler = optuna.samplers.PartialFixedSampler({"y": 0.2}, study.sampler)
    shown, advice = options_of(play(duels, 10, ridge)), duels.recommend()
    assert {setting["y"] for setting in [*shown, advice.params, advice.best_seen]} == {0.2}
    assert advice.params["x"] == pytest.approx(0.2, abs=0.07)
    assert DuelStudy(optuna.load_study(study_name="s", storage=storage)).recommend() == advice


def with_latency(trial):
    suggest_square(trial)
    trial.set_constraint("latency", trial.params["y"] - 0.5)


needs_set_constraint = pytest.mark.skipif(not hasattr(optuna.Trial, "set_constraint"), reason="an older Optuna")


@needs_set_constraint
def test_a_measured_limit_that_cuts_off_the_peak():
    duels = DuelStudy(study := new_study(), with_latency)
    shown = options_of(play(duels, 30))
    duels.publish()
    advice = duels.recommend()
    assert max(s["y"] for s in [*shown, advice.params, advice.best_seen, study.best_params]) <= 0.5
    assert cone(advice.params) > -0.28  # The best allowed has -0.2.
    broken = [trial for trial in study.trials if trial.params["y"] > 0.5]
    assert 0 < len(broken) < len(study.trials) / 4
    assert {trial.state for trial in broken} == {TrialState.PRUNED}
    for option in (broken[0].number, {"x": 0.3, "y": 0.7}):
        with pytest.raises(ValueError, match="broke a measured limit"):
            duels.attach([option, shown[0]])


@needs_set_constraint
def test_a_limit_that_is_measured_after_the_duel_was_opened():
    study = new_study()
    for trial in (trials := [study.ask(), study.ask()]):
        suggest_square(trial)
    duels = DuelStudy(study)
    duels.tell(duels.attach([0, 1]), winner=0)
    duels.publish()
    duel = duels.attach([0, 1])
    assert duels.pending == [duel]
    trials[1].set_constraint("memory", 1)
    assert duels.pending == []


@needs_set_constraint
def test_a_limit_in_optimize():
    def objective(trial):
        with_latency(trial)
        return -cone(trial.params)

    (study := new_study()).optimize(objective, n_trials=18)
    advice = DuelStudy(study).recommend()
    assert advice.trial == study.best_trial.number
    assert advice.params["y"] <= 0.5
    assert sum(trial.params["y"] > 0.5 for trial in study.trials) < 18 / 2
