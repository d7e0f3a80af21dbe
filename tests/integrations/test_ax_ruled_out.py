"""On Ax, nothing is shown or recommended that the space or an outcome constraint rules out."""

import math

import pytest
from ax.api.client import Client
from ax.api.configs import ChoiceParameterConfig as Choice
from ax.api.configs import RangeParameterConfig as Range

import duelsampler as ds
from duelsampler.integrations.ax import DuelExperiment
from tests.support import attach_random, ax_client, cone, on_ax, play, truthful

Y = Range("y", (0, 1), "float")


def options_of(duels):
    return [option for duel in duels for option in duel.options]


def named(duels):
    """Every setting that a result names."""
    duels.publish()
    advice = duels.recommend()
    return [advice.params, advice.best_seen, *advice.alternatives, duels.client.get_best_parameterization()[0]]


def limited(*constraints, measure=lambda setting: {"latency": setting["y"]}):
    client, made = ax_client(), {}
    client.configure_optimization(objective="pairwise_pref_query", outcome_constraints=list(constraints))

    def run_trial(index, setting):
        made[index] = setting
        client.attach_data(index, measure(setting))

    return DuelExperiment(client, run_trial), made


@pytest.mark.slow
def test_a_latency_bound_that_cuts_off_the_peak():
    duels, made = limited("latency <= 0.5")
    asked = play(duels, 30)
    assert all(setting["y"] <= 0.5 for setting in [*options_of(asked), *named(duels)])
    assert 0 < sum(setting["y"] > 0.5 for setting in made.values()) < len(made) / 4
    assert duels.recommend().params == pytest.approx({"x": 0.3, "y": 0.5}, abs=0.12)


@pytest.mark.parametrize(
    ("constraint", "kept", "broken"),
    [
        ("latency >= 3", {"latency": 3}, {"latency": 2.9}),
        ("latency <= 3", {"latency": -1}, {"latency": math.nan}),
        ("latency <= 1.1 * baseline", {"latency": 10.9}, {"latency": 11.1}),
        ("latency + 2 * cost <= 20", {"latency": 2, "cost": 9}, {"latency": 3, "cost": 9}),
    ],
)
def test_each_form_of_outcome_constraint(constraint, kept, broken):
    client = ax_client()
    baseline = client.attach_baseline({"x": 0.5, "y": 0.5})
    client.configure_optimization(objective="pairwise_pref_query", outcome_constraints=[constraint])
    client.attach_data(baseline, dict.fromkeys(kept, 1.0) | {"latency": 2.0 if "<= 3" in constraint else 10.0})
    duels = DuelExperiment(client, lambda index, s: client.attach_data(index, broken if s["x"] == 1 else kept))
    duels.attach([baseline, {"x": 0, "y": 0}])
    for _ in range(2):
        with pytest.raises(ValueError, match=r"broke (a|the) measured limit"):
            duels.attach([baseline, {"x": 1, "y": 0}])
    assert (len(duels.pending), len(client._experiment.trials)) == (1, 3)


def test_a_measurement_that_comes_late_takes_back_its_trial():
    client = ax_client()
    client.configure_optimization(objective="pairwise_pref_query", outcome_constraints=["latency <= 1"])
    attach_random(duels := DuelExperiment(client), 12, truthful)
    duels.publish()
    best = duels.recommend()
    duels.attach([best.trial, {"x": 0, "y": 0}])
    client.complete_trial(best.trial, {"latency": 2.0})
    assert duels.pending == []
    assert client.get_best_parameterization()[0] != best.best_seen
    assert best.best_seen not in [*options_of(play(duels, 2)), *named(duels)]
    assert len(duels.history) == 14


def by_the_verb(duels):
    duels.change_space([Y, Range("x", (0.5, 2), "float")])
    return duels


def by_update_range(duels):
    duels.client._experiment.parameters["x"].update_range(0.5, 2)
    return duels


def by_cloning(duels):
    search_space = duels.client._experiment.search_space.clone()
    search_space.parameters["x"].update_range(0.5, 2)
    (client := Client()).set_experiment(duels.client._experiment.clone_with(search_space=search_space))
    return DuelExperiment(client)


@pytest.mark.parametrize("change", [by_the_verb, by_update_range, by_cloning])
@pytest.mark.slow
def test_a_range_moves_off_the_peak(tmp_path, change):
    client = ax_client()
    client.attach_baseline({"x": 0.1, "y": 0.1})
    attach_random(duels := DuelExperiment(client), 30, truthful)
    duels.publish()
    kept, _ = (duels.attach([{"x": x, "y": 0}, {"x": 1, "y": 1}]) for x in (0.6, 0.4))
    duels = change(duels)
    assert duels.pending == [kept]
    assert duels.client.get_best_parameterization()[0]["x"] >= 0.5
    duels.save(tmp_path / "ax.json")
    duels = DuelExperiment.load(tmp_path / "ax.json")
    assert duels.win_probability({"x": 0.3, "y": 0.7}, {"x": 0.6, "y": 0.7}) > 0.8
    advice = duels.recommend()
    assert (advice.answers, advice.params) == (30, pytest.approx({"x": 0.5, "y": 0.7}, abs=0.12))
    assert advice.beats_start > 0.9
    settings = [*options_of(play(duels, 3)), *named(duels), *duels.client.get_next_trials(2).values()]
    assert all(0.5 <= setting["x"] <= 2 for setting in settings)
    for forbidden in ({"x": 0.4, "y": 0}, 0):
        with pytest.raises(ValueError, match=r"0\.[14]"):
            duels.attach([forbidden, {"x": 1, "y": 1}])


@pytest.mark.parametrize(
    ("ordered", "values"), [(True, ["small", "large", "huge"]), (False, ["large", "new"]), (False, ["large"])]
)
@pytest.mark.slow
def test_choices_are_dropped_added_or_fixed(ordered, values):
    sizes = ["small", "medium", "large"]
    duels = on_ax([Choice("size", sizes, "str", is_ordered=ordered), Y])
    play(duels, 15, lambda s: (s["size"] == "medium") - abs(s["y"] - 0.7))
    duels.change_space([Choice("size", values, "str", is_ordered=ordered), Y])
    assert list(duels.backend.space().parameters["size"].choices[:3]) == sizes
    settings = [*options_of(play(duels, 4, lambda s: -abs(s["y"] - 0.7))), *named(duels)]
    assert {setting["size"] for setting in settings} <= set(values)
    assert duels.recommend().answers == 19
    with pytest.raises(ValueError, match="medium"):
        duels.attach([{"size": "medium", "y": 0}, {"size": "large", "y": 0}])


def test_a_range_is_fixed_and_a_fixed_value_is_freed():
    duels = on_ax([Range("x", (0, 1), "float"), Choice("y", [0.25], "float")])
    play(duels, 6)
    duels.change_space([Choice("x", [0.5], "float"), Range("y", (0.5, 1), "float")])
    assert all(s["x"] == 0.5 <= s["y"] for s in [*options_of(play(duels, 3)), *named(duels)])
    assert duels.attach([{"y": 0.5}, {"y": 1}]).options == ({"x": 0.5, "y": 0.5}, {"x": 0.5, "y": 1})
    assert duels.recommend().answers == 9


@pytest.mark.parametrize(
    ("space", "message"),
    [
        ({"x": ds.Float(0, 1)}, "list of parameter configs"),
        ([Y], "missing parameter 'x'"),
        ([Y, Y], "'y' twice"),
        ([Y, Range("z", (0, 1), "float")], "'z'"),
        ([Y, Range("x", (0, 5), "int")], "must keep its type"),
        ([Y, Range("x", (1, 0), "float")], "Parameter 'x'"),
        ([Y, Range("x", (3, 4), "float")], "infeasible"),
    ],
)
def test_a_bad_space_changes_nothing(space, message):
    duels = on_ax(constraints=["x + y <= 2"])
    duel = duels.ask()
    with pytest.raises((TypeError, ValueError), match=message):
        duels.change_space(space)
    assert (duels.pending, duels.client._experiment.parameters["x"].upper) == ([duel], 1)


def test_the_best_is_named_whichever_call_made_the_newest_trial():
    duels = DuelExperiment(client := ax_client())
    play(duels, 3)
    duels.publish()
    best = duels.recommend().best_seen
    for call in (
        lambda: client.attach_trial({"x": 1.0, "y": 0.0}),
        lambda: client.attach_baseline({"x": 1.0, "y": 0.1}),
        lambda: client.get_next_trials(1),
        lambda: duels.rate({"x": 0.9, "y": 0.0}, cone({"x": 0.9, "y": 0.0})),
    ):
        call()
        assert client.get_best_parameterization()[0] == best
