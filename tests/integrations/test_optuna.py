import math
import pickle
import re

import numpy as np
import optuna
import optunahub
import pytest
from optuna.distributions import FloatDistribution
from optuna.testing import pytest_samplers
from optuna.trial import TrialState

from duelsampler.config import Config
from duelsampler.engine import Engine
from duelsampler.integrations.optuna import DuelSampler, DuelStudy, ledger, private
from duelsampler.integrations.optuna.options import stored_options
from tests.support import ROOT, cone, on_optuna, play, suggest_square

DECLARED = {"x": FloatDistribution(0, 1), "y": FloatDistribution(0, 1)}


@pytest.mark.slow
class TestOptunasOwnSuite(
    pytest_samplers.BasicSamplerTestCase,
    pytest_samplers.RelativeSamplerTestCase,
    pytest_samplers.MultiObjectiveSamplerTestCase,
):
    @pytest.fixture
    def sampler(self):
        return lambda: DuelSampler(seed=0)


def new_study(**options):
    return optuna.create_study(sampler=DuelSampler(seed=0), **options)


def objective(trial):
    suggest_square(trial)
    return -cone(trial.params)


def test_each_duel_after_the_first_costs_one_trial():
    duels = on_optuna()
    asked = play(duels, 10)
    trials = duels.backend.study.trials
    assert len({tuple(trial.params.values()) for trial in trials}) == len(trials) == 11
    assert all(tuple(trials[n].params for n in duel.trials) == duel.options for duel in asked)


@pytest.mark.parametrize("direction", ["minimize", "maximize"])
def test_publish_follows_the_answers(direction, location):
    duels = DuelStudy(tuned := new_study(direction=direction, storage=location("sqlite")), suggest_square)
    duel = duels.ask()
    with pytest.raises(ValueError, match="nothing to publish"):
        duels.publish()
    duels.tell(duel, winner=0)
    with pytest.raises(ValueError):
        _ = tuned.best_trial
    for winner in (0, 1, 0, 0):
        duels.undo(duel)
        duels.tell(duel, winner=winner)
        duels.publish()
        assert tuned.best_params == duel.options[winner]
        assert tuned.best_trial.number == duels.recommend().trial
    assert len(tuned.trials) == 3


def test_idle_trials_are_pruned_but_may_return(monkeypatch):
    monkeypatch.setattr(ledger, "_ACTIVE_DUELS", 1)
    duels = on_optuna()
    first = duels.attach([{"x": 0.3, "y": 0.7}, {"x": 0.9, "y": 0.1}])
    duels.tell(first, winner=0)
    duels.tell(duels.attach([{"x": 0.1, "y": 0.1}, {"x": 1.0, "y": 0.0}]), winner=0)
    assert [trial.state for trial in duels.backend.study.trials] == [TrialState.PRUNED] * 2 + [TrialState.RUNNING] * 2
    duels.tell(duels.attach([0, 2]), winner=0)
    duels.publish()
    assert duels.backend.study.best_params == first.options[0]


def test_a_trial_that_raises_fails_and_blocks_nothing():
    def run_trial(trial):
        suggest_square(trial)
        if trial.number == 1:
            raise OSError("render crashed")

    duels = DuelStudy(tuned := new_study(), run_trial)
    with pytest.raises(OSError, match="render crashed"):
        duels.ask()
    assert tuned.trials[1].state == TrialState.FAIL
    assert duels.pending == []
    assert 1 not in duels.ask().trials
    with pytest.raises(ValueError, match=r"Trial 1 .* failed"):
        duels.attach([0, 1])


def test_people_who_call_study_ask_themselves():
    duels = DuelStudy(tuned := new_study())
    with pytest.raises(ValueError, match="search_space"):
        duels.ask()
    best = tuned.ask(DECLARED)
    for _ in range(20):
        trial = tuned.ask(DECLARED)
        duels.tell(duels.attach([best.number, trial.number]), winner=int(cone(trial.params) > cone(best.params)))
        best = max(best, trial, key=lambda t: cone(t.params))
    assert cone(duels.recommend().params) > -0.12
    with pytest.raises(ValueError, match="no trial 99"):
        duels.attach([0, 99])
    assert DuelStudy(optuna.create_study(sampler=DuelSampler(search_space=DECLARED))).ask().trials in [(0, 1), (1, 0)]


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.slow
def test_optimize_uses_only_the_order(sign):
    direction = "minimize" if sign > 0 else "maximize"
    tuned, warped = new_study(direction=direction), new_study(direction=direction)
    tuned.optimize(lambda trial: sign * objective(trial), n_trials=25)
    warped.optimize(lambda trial: sign * math.exp(30 * objective(trial)), n_trials=25)
    assert [trial.params for trial in tuned.trials] == [trial.params for trial in warped.trials]
    assert cone(tuned.best_params) > -0.04
    assert DuelStudy(tuned).recommend().trial == tuned.best_trial.number


def test_odd_values_do_no_harm():
    def odd(trial):
        value = round(objective(trial), 1)
        if trial.number % 6 == 1:
            raise optuna.TrialPruned
        return math.nan if trial.number % 6 == 3 else math.inf if value > 0.6 else value

    tuned = new_study(pruner=optuna.pruners.HyperbandPruner(max_resource=9))
    tuned.optimize(odd, n_trials=36, n_jobs=2)
    assert tuned.best_value <= 0.1
    assert len({tuple(trial.params.values()) for trial in tuned.trials}) == 36


@pytest.mark.slow
def test_a_conditional_space():
    def run_trial(trial):
        trial.suggest_float("x" if trial.suggest_categorical("kind", ["a", "b"]) == "a" else "y", 0, 1)

    duels = DuelStudy(new_study(), run_trial)
    play(duels, 25, lambda s: -abs(s["x"] - 0.3) if s["kind"] == "a" else -0.3 - abs(s["y"] - 0.8))
    advice = duels.recommend()
    assert advice.params == {"kind": "a", "x": pytest.approx(0.3, abs=0.1)}
    assert duels.win_probability({"kind": "a", "x": 0.3}, {"kind": "b", "y": 0.1}) > 0.8


def test_a_range_widened_in_mid_study():
    duels = DuelStudy(new_study(), lambda trial: trial.suggest_float("x", 0, 1 if trial.number < 8 else 4))
    play(duels, 28, lambda s: -abs(s["x"] - 3))
    assert duels.recommend().params["x"] == pytest.approx(3, abs=0.3)


def test_enqueued_and_partly_fixed_trials():
    duels = DuelStudy(tuned := new_study(), suggest_square)
    tuned.enqueue_trial({"x": 0.5, "y": 0.5})
    assert {"x": 0.5, "y": 0.5} in play(duels, 1)[0].options
    tuned.sampler = optuna.samplers.PartialFixedSampler({"y": 0.25}, tuned.sampler)
    assert [option["y"] for duel in play(duels, 2) for option in duel.options] == [0.25] * 4


def test_a_study_goes_on_the_same_when_pickled_copied_or_loaded_bare(location):
    source, copies = location("sqlite"), [location("sqlite") for _ in range(2)]
    duels = on_optuna(storage=source, seed=None, strategy="thompson")
    play(duels, 6)
    for copy in copies:
        optuna.copy_study(from_study_name="s", from_storage=source, to_storage=copy)
    sampler = pickle.loads(pickle.dumps(duels.backend.study.sampler))
    others = [
        DuelStudy(optuna.load_study(study_name="s", storage=copy, sampler=chosen), suggest_square)
        for copy, chosen in zip(copies, [sampler, None], strict=True)
    ]
    expected = duels.recommend(), duels.ask()
    assert [(other.recommend(), other.ask()) for other in others] == [expected] * 2


def test_choices_that_only_optuna_allows():
    def run_trial(trial):
        trial.suggest_categorical("layers", [(8,), (8, 8), float("nan"), (8,)])

    with pytest.warns(UserWarning, match="Choices for a categorical"):
        asked = play(DuelStudy(new_study(), run_trial), 3, lambda s: s["layers"] == (8, 8))
    assert any((8, 8) in option.values() for duel in asked for option in duel.options)


def test_tuple_choices_in_a_database_are_refused_at_once(location):
    duels = DuelStudy(new_study(storage=location("sqlite")), lambda t: t.suggest_categorical("layers", [(8,), (8, 8)]))
    with pytest.warns(UserWarning, match="Choices"), pytest.raises(ValueError, match=r"'layers' .* tuple"):
        duels.ask()


def test_a_trial_that_prunes_itself_is_left_pruned():
    def run_trial(trial):
        suggest_square(trial)
        if trial.number == 1:
            raise optuna.TrialPruned

    duels = DuelStudy(tuned := new_study(), run_trial)
    with pytest.raises(optuna.TrialPruned):
        duels.ask()
    assert tuned.trials[1].state == TrialState.PRUNED
    assert 1 not in duels.ask().trials


@pytest.mark.parametrize(("strategy", "trials"), [("auto", 8), ("thompson", 5)])
def test_without_reuse_only_thompsons_winner_comes_back(strategy, trials):
    play(duels := on_optuna(reuse=False, strategy=strategy), 4)
    assert len(duels.backend.study.trials) == trials


def test_an_ask_proposes_once(monkeypatch):
    duels, calls, complete = on_optuna(), [], Engine._complete
    monkeypatch.setattr(Engine, "_complete", lambda *arguments: calls.append(1) or complete(*arguments))
    for size in (2, 2, 4):
        duels.tell(duels.ask(size), winner=0)
    assert len(calls) == 3


def test_a_bare_sampler_resumes_with_the_studys_settings(location):
    def resumed(**settings):
        study = optuna.load_study(study_name="s", storage=storage, sampler=DuelSampler(**settings))
        suggest_square(study.ask())
        DuelStudy(study).ask()
        options = stored_options(private.attributes_of(study))
        return options.config, options.reuse, options.declared

    storage = location("sqlite")
    on_optuna(storage=storage, seed=7, model="bell", strategy="thompson", reuse=False, search_space=DECLARED).ask()
    assert resumed() == (Config.of(7, "bell", "thompson"), False, DECLARED)
    assert resumed(model="auto", reuse=True) == (Config.of(7, "auto", "thompson"), True, DECLARED)


def test_a_trial_made_without_run_trial_is_not_reused_by_a_program_that_has_one():
    ran = []
    duels = DuelStudy(tuned := new_study(), lambda trial: ran.append(trial.number) or suggest_square(trial))
    duels.skip(duels.ask())
    blank = DuelStudy(tuned).attach([{"x": 0.3, "y": 0.7}, {"x": 0.4, "y": 0.6}])
    duels.tell(blank, winner=0)
    assert {*duels.ask().trials, *duels.attach(blank.options).trials} <= set(ran)


def test_work_left_over_from_one_context_is_not_shown_in_another():
    def run_trial(trial):
        suggest_square(trial)
        if trial.number == 3:
            raise OSError("render crashed")

    duels = DuelStudy(new_study(), run_trial)
    duels.tell(duels.ask(context="street"), winner=0)
    with pytest.raises(OSError):
        duels.ask(context="cafe")
    assert set(duels.ask().trials) == {4, 5}
    assert 2 in duels.ask(context="cafe").trials


def test_optunas_own_tools_read_the_scored_study():
    def run_trial(trial):
        trial.suggest_float("x", 0, 1 if trial.number < 10 else 0.9)
        trial.set_user_attr("note", trial.suggest_float("y", 0, 1))

    duels = DuelStudy(tuned := new_study(), run_trial)
    assert duels.scored_study().trials == []
    play(duels, 14, lambda s: -abs(s["x"] - 0.3))
    evaluator = optuna.importance.FanovaImportanceEvaluator(seed=0)
    importances = optuna.importance.get_param_importances(duels.scored_study(), evaluator=evaluator)
    assert importances["x"] > importances["y"]
    duels.tell(failed := duels.attach([{"x": 0.3, "y": 0.5}, {"x": 0.8, "y": 0.5}]), failed=[0])
    duels.ask()
    before, scored = tuned.trials, duels.scored_study()
    assert tuned.trials == before
    assert [(t.number, t.params, t.user_attrs) for t in scored.trials] == [
        (t.number, t.params, t.user_attrs) for t in before
    ]
    judged = {trial for answer in duels.history for trial in answer.duel.trials}
    assert {t.number for t in scored.trials if t.state == TrialState.COMPLETE} == judged
    assert scored.best_params["x"] == pytest.approx(0.3, abs=0.1)
    assert scored.trials[failed.trials[0]].value == scored.trials_dataframe()["value"].min()
    assert len(optuna.visualization.plot_slice(scored).data[0].x) == len(judged)


def test_optunas_private_names_are_in_one_file():
    for path in (ROOT / "duelsampler/integrations/optuna").glob("*.py"):
        used = re.findall(r"(?<!\bself)\.(_[a-z]\w*)", path.read_text().replace("super()", "self"))
        assert bool(used) == (path.name == "private.py"), (path.name, used)


def test_a_later_format_is_refused():
    duels = on_optuna()
    duels.ask()
    duels.backend.store("later", {"version": 99})
    with pytest.raises(ValueError, match="Upgrade"):
        duels.recommend()


def test_the_optunahub_package():
    module = optunahub.load_local_module(
        "samplers/duel_sampler", registry_root=str(ROOT / "integrations/optunahub/package")
    )
    duels = module.DuelStudy(optuna.create_study(sampler=module.DuelSampler(seed=0)), suggest_square)
    assert np.shape([duel.trials for duel in play(duels, 2)]) == (2, 2)
