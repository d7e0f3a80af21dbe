import pytest
from ax.api.client import Client
from ax.api.configs import ChoiceParameterConfig as Choice
from ax.api.configs import DerivedParameterConfig as Derived
from ax.api.configs import RangeParameterConfig as Range
from ax.core.experiment import Experiment
from ax.core.parameter import ParameterType, RangeParameter
from ax.core.search_space import SearchSpace
from ax.utils.preference.preference_utils import get_preference_adapter

import duelsampler as ds
from duelsampler.integrations.ax import DuelExperiment
from tests.support import ax_client, cone, play


def assert_members(client, settings):
    for setting in settings:
        assert client._experiment.search_space.check_membership(setting, raise_error=True)


def test_the_whole_search_space():
    client = ax_client(
        [
            Range("rate", (1e-4, 1), "float", scaling="log"),
            Range("a", (0, 1), "float", step_size=0.1),
            Range("n", (0, 10), "int"),
            Choice("size", [8, 2, 4], "int", is_ordered=True),
            Choice("on", [True, False], "bool", is_ordered=False),
            Choice("only", ["this"], "str"),
            Derived("rest", "10 - n", "int"),
        ],
        ["10 * a + n <= 9"],
    )
    duels = DuelExperiment(client)
    asked = play(duels, 4, lambda s: s["n"] + s["a"], n_options=2)
    advice = duels.recommend()
    assert_members(client, [advice.params, *(option for duel in asked for option in duel.options)])
    assert (advice.params["only"], advice.params["rest"]) == ("this", 10 - advice.params["n"])
    by_hand = {"rate": 0.1, "a": 0.3, "n": 2, "size": 4, "on": True}
    assert_members(client, duels.attach([by_hand, advice.params]).options)
    with pytest.raises(ValueError, match="'rest' is 1"):
        duels.attach([by_hand | {"rest": 1}, advice.params])


def test_digits_and_logits():
    client = Client()
    parameters = [
        RangeParameter("x", ParameterType.FLOAT, 0.001, 1, digits=3, log_scale=True),
        RangeParameter("y", ParameterType.FLOAT, 0.001, 0.999, logit_scale=True),
    ]
    client.set_experiment(Experiment(SearchSpace(parameters), name="s"))
    DuelExperiment(client)
    settings = list(client.get_next_trials(12).values())
    assert_members(client, settings)
    assert all(round(setting["x"], 3) == setting["x"] for setting in settings)


@pytest.mark.slow
def test_a_hierarchical_space():
    kind = Choice("kind", ["a", "b"], "str", is_ordered=False, dependent_parameters={"a": ["x"], "b": ["y"]})
    duels = DuelExperiment(client := ax_client([kind, Range("x", (0, 1), "float"), Range("y", (0, 1), "float")]))
    asked = play(duels, 25, lambda s: -abs(s["x"] - 0.3) if s["kind"] == "a" else -0.3 - abs(s["y"] - 0.8))
    assert_members(client, [option for duel in asked for option in duel.options])
    assert duels.recommend().params == {"kind": "a", "x": pytest.approx(0.3, abs=0.1)}
    assert list(client.get_next_trials(1, fixed_parameters={"y": 0.5}).values()) == [{"kind": "b", "y": 0.5}]


def test_get_next_trials_with_fixed_parameters_and_a_constraint():
    duels = DuelExperiment(client := ax_client(constraints=["x + y <= 1"]))
    play(duels, 2)
    trials = client.get_next_trials(4, fixed_parameters={"x": 0.9}) | client.get_next_trials(1, {"x": 0.9})
    assert len({setting["y"] for setting in trials.values()}) == 5
    assert all(setting["x"] == 0.9 and setting["y"] <= 0.1 for setting in trials.values())
    assert duels.attach(list(trials)[:2]).options == tuple(trials.values())[:2]
    with pytest.raises(ValueError, match="infeasible"):
        DuelExperiment(ax_client(constraints=["x + y >= 3"]))


def test_pending_trials_differ_in_a_small_space():
    DuelExperiment(client := ax_client({"n": ds.Int(1, 6)}))
    trials = client.get_next_trials(4) | client.get_next_trials(2)
    assert sorted(setting["n"] for setting in trials.values()) == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize(("reuse", "count"), [(True, 3), (False, 5)])
def test_the_baseline_opens_and_run_trial_sees_each_new_trial(reuse, count):
    client, made = ax_client(reuse=reuse), {}
    baseline = client.attach_baseline({"x": 0.5, "y": 0.5})
    asked = play(DuelExperiment(client, made.__setitem__), 3)
    assert baseline in asked[0].trials
    assert len(made) == count
    assert all(made.get(t, o) == o for duel in asked for t, o in zip(duel.trials, duel.options, strict=True))


@pytest.mark.filterwarnings("ignore:.*out-of-design")
@pytest.mark.parametrize(("low", "value"), [(0, 0.3), (0, 0.7), (-0.3, 0.0)])
def test_a_baseline_on_a_step_that_ax_lists_with_a_rounding_error(low, value):
    client = ax_client([Range("a", (low, 1), "float", step_size=0.1), Range("y", (0, 1), "float")])
    assert value not in client._experiment.parameters["a"].values
    baseline = client.attach_baseline(start := {"a": value, "y": 0.5})
    duels = DuelExperiment(client)
    assert baseline in duels.ask().trials
    assert duels.attach([start, {"a": 1.0, "y": 0}]).trials[0] == baseline


def test_axs_own_adapter_reads_the_answers_in_force():
    duels = DuelExperiment(client := ax_client(reuse=False))
    asked = play(duels, 4)
    duels.undo(asked[0])
    duels.tell(duels.ask(), tie=True)
    experiment = client._experiment
    adapter = get_preference_adapter(experiment, experiment.lookup_data())
    labels = adapter.get_training_data().observation_data["mean"]["pairwise_pref_query"]
    winners = [experiment.arms_by_name[arm].parameters for (_, arm), label in labels.items() if label == 1]
    assert winners == [max(duel.options, key=cone) for duel in asked[1:]]


def test_failed_and_abandoned_trials_teach_nothing():
    duels = DuelExperiment(client := ax_client(reuse=False))
    first, second, third = play(duels, 3)
    client.mark_trial_failed(first.trials[0])
    client.mark_trial_abandoned(second.trials[1])
    assert [answer.duel for answer in duels.history] == [third]
    with pytest.raises(ValueError, match="failed or was abandoned"):
        duels.undo(first)

    def crash(index, parameters):
        raise OSError("burnt")

    with pytest.raises(OSError, match="burnt"):
        DuelExperiment(client, crash).ask()
    assert sum(trial.status.is_failed for trial in client._experiment.trials.values()) == 2


def test_publish():
    duels = DuelExperiment(client := ax_client())
    play(duels, 8)
    duels.publish()
    advice = duels.recommend()
    assert client.get_best_parameterization()[::2] == (advice.best_seen, advice.trial)
    play(duels, 2, lambda setting: -cone(setting))
    assert client.get_best_parameterization()[0] == advice.best_seen


def test_a_trial_for_a_context_does_not_displace_the_one_made_for_none():
    duels, options = DuelExperiment(ax_client()), [{"x": 0, "y": 0}, {"x": 1, "y": 1}]
    assert [duels.attach(options, context=c).trials for c in (None, "cafe", None)] == [(0, 1), (2, 3), (0, 1)]
