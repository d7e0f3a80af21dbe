"""A limit holds however it was given, stored or measured."""

import optuna
import pytest
from ax.api.client import Client

import duelsampler as ds
from duelsampler.integrations.ax import DuelExperiment
from duelsampler.integrations.optuna import DuelSampler, DuelStudy
from duelsampler.view import RunView
from tests.support import ax_client, play, suggest_square


def measured(client, *rows):
    """A completed trial for each."""
    for row in rows:
        index = client.attach_trial({"x": len(client._experiment.trials) / 100, "y": 0.5})
        client.complete_trial(index, row)


def judged(duels, liking, count=3):
    """The trials that are shown, are on the front or are picked."""
    duels.optimize(lambda duel: max((0, 1), key=lambda option: liking(duel.trials[option])), count, finished=True)
    advice = duels.recommend()
    return {advice.trial, *advice.front, *(trial for answer in duels.history for trial in answer.duel.trials)}


def test_a_bound_on_an_objective_is_a_limit():
    (client := ax_client()).configure_optimization("-price, gain", ["price <= 100"])
    measured(client, *({"price": price, "gain": price**0.5} for price in (50.0, 80.0, 100.0, 200.0)))
    assert judged(DuelExperiment(client), lambda trial: trial) == {0, 1, 2}


@pytest.mark.parametrize("kind", ["json", "axs own json", "sqlite", pytest.param("mariadb", marks=pytest.mark.slow)])
def test_weighted_sums_survive_storage(kind, database, tmp_path):
    def stored(duels):
        if config:
            return DuelExperiment.load_from_database("s", config)
        duels.save(path)
        return DuelExperiment.load(path) if kind == "json" else DuelExperiment(Client.load_from_json_file(str(path)))

    config, path = None if "json" in kind else database(kind), tmp_path / "ax.json"
    client = ax_client(storage_config=config)
    client.configure_optimization("crunch + 2*taste, -price", ["9*fat + 4*carbs <= 600.1", "2*salt <= 10"])
    usual = {"crunch": 1.0, "taste": 1.0, "price": 1.0, "fat": 20.0, "carbs": 50.0, "salt": 1.0}
    measured(client, usual, usual | {"fat": 40.0, "taste": 2.0}, usual | {"fat": 90.0}, usual | {"salt": 6.0})
    duels = stored(stored(DuelExperiment(client)))
    assert judged(duels, lambda trial: trial) == {0, 1}
    assert len(RunView(duels).whole_log.goals) == 2
    duels.client.configure_optimization("-price", ["carbs <= 600.1"])
    assert len(stored(duels).ask(4, finished=True).trials) == 4 == len(duels.ask(4, finished=True).trials)


def test_a_learning_curve_under_way_rules_out_only_its_own_trial():
    (client := ax_client()).configure_optimization("gain, -price", ["f1 >= 0.8"])
    measured(client, *({"gain": value, "price": value, "f1": 0.9} for value in (1.0, 2.0)))
    duels, again = DuelExperiment(client), client.attach_trial({"x": 0.01, "y": 0.5})
    client.attach_data(again, {"gain": 0.1, "price": 2.0, "f1": 0.2}, progression=1)
    assert (list(duels.recommend().front), RunView(duels).whole_log.broke_limit) == ([0, 1], [])
    with pytest.raises(ValueError, match=r"in trial 2, it broke the measured limit f1 >= 0\.8"):
        duels.attach([0, again])
    client.complete_trial(again)
    assert RunView(duels).whole_log.broke_limit == [{"x": 0.01, "y": 0.5}]


def test_a_learning_curve_ends_when_run_trial_returns():
    def run_trial(index, setting):
        for step, f1 in enumerate((0.0, 1 - setting["y"])):
            client.attach_data(index, {"f1": f1}, progression=step)

    (client := ax_client()).configure_optimization("pairwise_pref_query", ["f1 >= 0.7"])
    asked = play(duels := DuelExperiment(client, run_trial), 4)
    assert all(option["y"] <= 0.3 for duel in asked for option in duel.options)
    assert RunView(duels).whole_log.broke_limit


def test_a_relative_limit_is_never_silently_off():
    (client := ax_client()).configure_optimization("gain", ["latency <= 1.1 * baseline"])
    measured(client, *({"gain": latency, "latency": latency} for latency in (9.0, 10.5, 500.0)))
    duels = DuelExperiment(client)
    for cause in ("there is none", r"trial 3, which has no value for \['latency'\]"):
        for call in (duels.ask, lambda: duels.ask(finished=True), lambda: duels.attach([0, 2]), duels.recommend):
            with pytest.raises(ValueError, match=f"relative to the baseline.*{cause}"):
                call()
        if client._experiment.status_quo is None:
            client.attach_baseline({"x": 1.0, "y": 1.0})
    client.complete_trial(3, {"gain": 1.0, "latency": 10.0})
    assert judged(duels, lambda trial: trial == 2) <= {0, 1, 3}


def on_optuna(latencies):
    study = optuna.create_study(sampler=DuelSampler(seed=0))
    for latency in latencies:
        suggest_square(trial := study.ask())
        trial.set_constraint("latency", latency - 11)
        study.tell(trial, 1.0)
    return DuelStudy(study)


def on_ax(latencies):
    (client := ax_client()).configure_optimization("gain", ["latency <= 11"])
    measured(client, *({"gain": 1.0, "latency": latency} for latency in latencies))
    return DuelExperiment(client)


@pytest.mark.parametrize("make", [on_optuna, on_ax])
def test_where_every_trial_breaks_a_limit_the_nearest_misses_are_named(make):
    duels, words = make([40.0, 11.5, 90.0, 13.0]), r"latency.* in 4 of .*trial 1 \(by 0.5 .*trial 3 \(by 2 .*trial 0 "
    with pytest.raises(ds.NotReady, match=words):
        duels.ask(finished=True)
    advice = duels.recommend()
    assert advice.trial is None
    assert any("trial 1 (by 0.5" in warning for warning in advice.warnings)


def too_high(trial):
    return [trial.params["y"] - 0.3]


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("objectives", [1, 2])
@pytest.mark.parametrize("sampler", [DuelSampler, optuna.samplers.TPESampler, optuna.samplers.NSGAIISampler])
def test_a_samplers_constraints_func_holds_in_ask(sampler, objectives):
    def run_trial(trial):
        suggest_square(trial)
        return list(trial.params.values()) if objectives > 1 else None

    study = optuna.create_study(
        directions=["maximize"] * objectives, sampler=sampler(seed=0, constraints_func=too_high)
    )
    asked = play(duels := DuelStudy(study, run_trial), 4)
    assert all(option["y"] <= 0.3 for option in [duels.recommend().params, *(o for d in asked for o in d.options)])
    assert all(list(trial.system_attrs["constraints"]) == too_high(trial) for trial in study.trials)
    assert any(trial.params["y"] > 0.3 for trial in study.trials)


def test_constraints_func_in_optimize_may_read_the_value():
    study = optuna.create_study(
        direction="maximize", sampler=DuelSampler(seed=0, constraints_func=lambda t: [t.value - 5])
    )
    study.optimize(lambda trial: trial.suggest_float("x", 0, 10), 12)
    assert 4 < study.best_value <= 5
    assert DuelStudy(study).recommend().trial == study.best_trial.number
    with pytest.raises(TypeError, match="constraints_func"):
        DuelSampler(constraints_func=[1])
