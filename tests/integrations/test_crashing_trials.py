"""Trials that crash, return NaN or are pruned teach where not to go."""

import math

import numpy as np
import optuna
import pytest
from ax.api.configs import ChoiceParameterConfig as Choice

import duelsampler as ds
from duelsampler.integrations.ax import DuelExperiment
from duelsampler.integrations.optuna import DuelSampler, DuelStudy
from duelsampler.view import RunView
from tests.integrations.test_finished import ONE, OnAx
from tests.support import ax_client, cone, suggest_square

pytestmark = pytest.mark.filterwarnings("ignore:The value nan")


def network(how, objectives=1):
    """Wider is better, but above a width of 200 there is no result."""

    def objective(trial):
        width = trial.suggest_int("width", 8, 512)
        if width > 200 and how == "crash":  # before it has all its parameters
            raise MemoryError
        loss = width**-0.5 + 0.02 * (math.log10(trial.suggest_float("rate", 1e-4, 1, log=True)) + 2) ** 2
        if how == "diverge":
            trial.report(9 if width > 200 else 2 * loss, 0)
        if width > 200 and how != "nan":
            raise optuna.TrialPruned
        return [math.nan if width > 200 else loss, math.log(width) / 100][:objectives]

    return objective


def wasted(trials):
    return sum(trial.values is None or trial.state.name != "COMPLETE" for trial in trials)


@pytest.mark.slow
@pytest.mark.parametrize(("how", "objectives"), [("crash", 1), ("nan", 1), ("diverge", 1), ("crash", 2), ("prune", 2)])
def test_the_search_climbs_to_a_wall_and_not_over_it(how, objectives):
    study = optuna.create_study(directions=["minimize"] * objectives, sampler=DuelSampler(seed=0))
    study.optimize(network(how, objectives), 40, catch=MemoryError)
    assert 0 < wasted(study.trials) <= 13
    assert min(trial.values[0] for trial in study.best_trials) < 200**-0.5 + 0.01
    assert DuelStudy(study).recommend().params["width"] <= 200


def test_a_study_is_adopted_with_what_its_crashes_say():
    study = optuna.create_study(directions=["minimize"] * 2, sampler=optuna.samplers.NSGAIISampler(seed=0))
    study.optimize(network("crash", 2), 60, catch=MemoryError)
    study.sampler = DuelSampler(seed=0)
    study.optimize(network("crash", 2), 12, catch=MemoryError)
    assert wasted(study.trials[60:]) <= 4


@pytest.mark.slow
def test_a_crash_at_the_peak_is_no_veto():
    def objective(trial):
        suggest_square(trial)
        if trial.number % 5 == 0:
            raise MemoryError
        return -cone(trial.params)

    (study := optuna.create_study(sampler=DuelSampler(seed=0))).enqueue_trial({"x": 0.3, "y": 0.7})
    study.optimize(objective, 40, catch=MemoryError)
    assert study.best_value < 0.02
    assert not any("fail" in warning for warning in DuelStudy(study).recommend().warnings)


@pytest.mark.slow
def test_duels_keep_away_from_where_run_trial_raises():
    def run_trial(trial):
        suggest_square(trial)
        if trial.params["y"] > 0.5:
            raise MemoryError

    duels = DuelStudy(study := optuna.create_study(sampler=DuelSampler(seed=0)), run_trial)
    for _ in range(40):
        try:
            duels.optimize(lambda duel: np.argmax([*map(cone, duel.options)]), 1)
        except MemoryError:
            continue
    assert sum(trial.state.name == "FAIL" for trial in study.trials) <= 13
    assert 0.4 < duels.recommend().params["y"] <= 0.5


@pytest.mark.slow
@pytest.mark.parametrize("how", ["failed", "abandoned", "early_stopped"])
def test_on_ax_too(how):
    shop, losses = OnAx(ONE), []
    for _ in range(30):
        index, setting = shop.begin()
        if setting["y"] > 0.5:
            shop.client.attach_data(index, {"loss": 9.0}, progression=1)
            getattr(shop.client, f"mark_trial_{how}")(index)
        else:
            losses.append(-cone(setting))
            shop.complete(index, {"loss": losses[-1]})
    assert len(losses) >= 20
    assert min(losses) < 0.25


def test_ax_never_suggests_an_abandoned_setting_again():
    client = ax_client([Choice("kind", list("abcd"), "str", is_ordered=False)])
    duels, given_up = DuelExperiment(client), []
    for _ in range(4):
        [(index, setting), *others] = client.get_next_trials(3).items()
        assert not any(other in given_up for other in [setting, *dict(others).values()])
        client.mark_trial_abandoned(index)
        given_up.append(setting)
        if len(given_up) == 2:
            assert not any(option in given_up for option in duels.ask().options)
    with pytest.raises(ValueError, match="has been abandoned"):
        client.get_next_trials(1)


@pytest.mark.parametrize("by", ["callback", "hand"])
def test_a_retried_first_trial_is_still_the_start(by):
    def objective(trial):
        trial.suggest_float("x", 0, 1)
        if trial.number < 2:
            raise MemoryError
        return trial.suggest_float("y", 0, 1)

    def retry(study, trial):
        if trial.value is None:
            study.enqueue_trial(start) if by == "hand" else optuna.storages.RetryFailedTrialCallback()(study, trial)

    (study := optuna.create_study(sampler=DuelSampler(seed=0))).enqueue_trial(start := {"x": 0.5, "y": 0.25})
    study.optimize(objective, 5, catch=MemoryError, callbacks=[retry])
    assert RunView(duels := DuelStudy(study)).start == (start, 2)
    assert duels.recommend().beats_start is not None


def test_failed_trials_are_named_as_the_cause():
    study = optuna.create_study(sampler=DuelSampler(seed=0))
    study.optimize(lambda trial: trial.suggest_float("x", 0, 1) / 0, 3, catch=ZeroDivisionError)
    with pytest.raises(ds.NotReady, match="Of the trials, 3 failed"):
        DuelStudy(study).ask(finished=True)
