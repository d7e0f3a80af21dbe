"""A simulated judge's taste over measured outcomes, on a real Optuna study."""

import numpy as np
import optuna
import pytest

from duelsampler.integrations.optuna import DuelSampler, DuelStudy


def concave(trial):
    """The front is a quarter circle, whose middle no weighted sum prefers."""
    angle, waste = trial.suggest_float("angle", 0, np.pi / 2), trial.suggest_float("waste", 0, 1)
    return (1 + waste) * np.cos(angle), (1 + waste) * np.sin(angle)


@pytest.mark.parametrize(("weight", "seed"), [(1.0, 0), (1.6, 1), (0.6, 2)])
@pytest.mark.slow
def test_trials_go_to_the_wanted_part_of_a_concave_front(weight, seed):
    study = optuna.create_study(directions=["minimize"] * 2, sampler=DuelSampler(seed=seed))
    duels, wanted = DuelStudy(study), np.arctan(weight)
    for trials in (10, 4, 4, 4):
        study.optimize(concave, n_trials=trials)
        for _ in range(5):
            duel = duels.ask(finished=True)
            costs = np.array([study.trials[n].values for n in duel.trials])
            duels.tell(duel, winner=int((costs * [weight, 1]).max(axis=1).argmin()))
    advice = duels.recommend()
    assert advice.params == study.trials[advice.trial].params
    assert advice.params == pytest.approx({"angle": wanted, "waste": 0}, abs=0.15)
    assert advice.trial in advice.front and set(advice.front) == {trial.number for trial in study.best_trials}
    assert np.median([abs(trial.params["angle"] - wanted) for trial in study.trials[-4:]]) < 0.25


def test_with_no_answers_the_trials_spread_along_the_front():
    study = optuna.create_study(directions=["minimize"] * 2, sampler=DuelSampler(seed=0))
    study.optimize(concave, n_trials=18)
    angles, wastes = np.array([list(trial.params.values()) for trial in study.trials[9:]]).T
    assert np.median(wastes) < 0.05 and np.ptp(angles) > 0.8
    assert "only a guess" in DuelStudy(study).recommend().summary


def test_a_proxy_suggests_a_trade_off_until_a_person_wants_another():
    study = optuna.create_study(directions=["minimize"] * 2, sampler=DuelSampler(seed=0))
    for angle in np.linspace(0.1, 1.5, 12).tolist():
        study.enqueue_trial({"angle": angle, "waste": 0.0})
    study.optimize(concave, n_trials=12)
    (duels := DuelStudy(study)).set_role("model", "proxy")
    picks = []
    for judge, liked, count in (("model", 0, 20), ("person", 1, 8)):
        for _ in range(count):
            duel = duels.ask(finished=True, judge=judge)
            duels.tell(duel, winner=int(np.argmin([study.trials[n].values[liked] for n in duel.trials])))
        picks.append(duels.recommend().params["angle"])
    assert picks[0] > 1.2 and picks[1] < 0.4
