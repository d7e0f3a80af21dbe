"""Trials that the user's own workers run and measure, on Optuna and on Ax."""

import math

import optuna
import pytest
from optuna.distributions import FloatDistribution
from optuna.trial import TrialState

import duelsampler as ds
from duelsampler.engine import Engine
from duelsampler.integrations.ax import DuelExperiment
from duelsampler.integrations.optuna import DuelSampler, DuelStudy
from duelsampler.view import RunView
from tests.support import ax_client, cone, on_ax, on_optuna, plain, suggest_square

# Ax's own expressions could not hold the second name.
TRADE_OFF = {"accuracy": "maximize", "size (MB)": "minimize"}
ONE = {"loss": "minimize"}


def measure(setting):
    return {
        "accuracy": math.sqrt(setting["x"]) - (setting["y"] - 0.7) ** 2,
        "size (MB)": 10 * setting["x"],
        "loss": -cone(setting),
    }


class OnOptuna:
    def __init__(self, goals, sampler=None):
        self.goals = goals
        self.study = optuna.create_study(directions=list(goals.values()), sampler=sampler or DuelSampler(seed=0))
        self.study.set_metric_names(list(goals))
        self.duels = DuelStudy(self.study)

    def begin(self, setting=None):
        if setting:
            self.study.enqueue_trial(setting)
        suggest_square(trial := self.study.ask())
        return trial.number, trial.params

    def complete(self, number, values):
        self.study.tell(number, [values.get(name, math.nan) for name in self.goals])

    def crash(self, number):
        self.study.tell(number, state=TrialState.FAIL)

    def prune(self, number):
        if len(self.goals) == 1:
            optuna.Trial(self.study, self.study.trials[number]._trial_id).report(0.01, 1)
        self.study.tell(number, state=TrialState.PRUNED)

    def count(self):
        return len(self.study.trials)

    def reopened(self, folder):
        return DuelStudy(optuna.load_study(study_name=None, storage=self.study._storage))


class OnAx:
    def __init__(self, goals):
        self.goals, self.client = goals, ax_client()
        self.duels = DuelExperiment(self.client, outcomes=goals)
        self.crash = self.client.mark_trial_failed

    def begin(self, setting=None):
        return (self.client.attach_trial(setting), setting) if setting else self.client.get_next_trials(1).popitem()

    def complete(self, number, values):
        self.client.complete_trial(number, {name: values[name] for name in self.goals if name in values})

    def prune(self, number):
        self.client.attach_data(number, dict.fromkeys(self.goals, 0.01), progression=1)
        self.client.mark_trial_early_stopped(number)

    def count(self):
        return sum(len(trial.arms) == 1 for trial in self.client._experiment.trials.values())

    def reopened(self, folder):
        self.duels.save(folder / "ax.json")
        return DuelExperiment.load(folder / "ax.json")


@pytest.fixture(params=[OnOptuna, OnAx])
def workshop(request):
    return request.param


def work(shop, count):
    """number -> setting, for that many more completed trials."""
    done = {}
    for _ in range(count):
        number, done[number] = shop.begin()
        shop.complete(number, measure(done[number]))
    return done


@pytest.mark.filterwarnings("ignore:The value nan")
@pytest.mark.parametrize("goals", [TRADE_OFF, ONE], ids=["several", "one"])
def test_a_judge_sees_only_completed_trials(workshop, goals):
    shop = workshop(goals)
    with pytest.raises(ds.NotReady, match="so far there are 0"):
        shop.duels.ask(finished=True)
    done = work(shop, 1)
    _, crashed, pruned, undefined = (shop.begin()[0] for _ in range(4))
    shop.crash(crashed)
    shop.prune(pruned)
    shop.complete(undefined, dict.fromkeys(goals, 1.0) | {next(iter(goals)): math.nan})
    with pytest.raises(ds.NotReady, match="so far there are 1"):
        shop.duels.ask(finished=True)
    done |= work(shop, 2)
    with pytest.raises(ds.NotReady, match="needs 4"):
        shop.duels.ask(4, finished=True)
    for _ in range(6):  # More than there are pairs.
        duel = shop.duels.ask(finished=True, judge="ann")
        assert duel.options == tuple(done[trial] for trial in duel.trials)
        outcomes = tuple({name: measure(option)[name] for name in goals} for option in duel.options)
        assert duel.outcomes == (outcomes if len(goals) > 1 else None)
        shop.duels.tell(duel, winner=0)
    assert (len(shop.duels.history), shop.count()) == (6, 7)
    log, poor = RunView(shop.duels).whole_log, [pruned] * (len(goals) == 1)
    assert log.goals == ({"accuracy": 1, "size (MB)": -1} if len(goals) > 1 else {"objective": -1})
    assert {m.trial: list(m.outcomes.values()) for m in log.measured} == {trial: [] for trial in poor} | {
        trial: [measure(setting)[name] for name in goals] for trial, setting in done.items()
    }
    assert sum(crashed for _, crashed in log.attempts) == 3 - len(poor)


def test_outcomes_are_stored_with_the_run(workshop, tmp_path):
    shop = workshop(TRADE_OFF)
    assert list(RunView(shop.reopened(tmp_path)).whole_log.goals) == list(TRADE_OFF)
    work(shop, 3)
    shop.complete(infinite := shop.begin()[0], {"accuracy": -math.inf, "size (MB)": 1})
    pending = [shop.duels.ask(finished=True), shop.duels.ask(finished=True), shop.duels.attach([0, infinite])]
    assert set(pending[0].trials) != set(pending[1].trials)
    assert pending[2].outcomes[1] == {"accuracy": -math.inf, "size (MB)": 1}
    assert shop.reopened(tmp_path).pending == pending
    pending[0].outcomes[0].clear()
    assert len(shop.duels.pending[0].outcomes[0]) == 2


def test_a_trial_that_a_judge_failed_does_not_come_back(workshop):
    work(shop := workshop(TRADE_OFF), 3)
    shop.duels.tell(duel := shop.duels.ask(finished=True), failed=[0])
    assert all(duel.trials[0] not in shop.duels.ask(finished=True).trials for _ in range(3))


def test_what_cannot_work_on_several_objectives_is_refused(workshop):
    work(shop := workshop(TRADE_OFF), 2)
    with pytest.raises(ValueError, match="finished=True"):
        shop.duels.ask()
    with pytest.raises(ValueError, match="line=True"):
        shop.duels.ask(line=True, finished=True)
    assert (shop.count(), shop.duels.pending) == (2, [])


def test_optimize_judges_finished_trials_by_their_outcomes(workshop):
    def smaller(duel):
        return int(duel.outcomes[1]["size (MB)"] < duel.outcomes[0]["size (MB)"])

    work(shop := workshop(TRADE_OFF), 4)
    shop.duels.optimize(smaller, 3, both_orders=True, finished=True)
    assert [answer.winner for answer in shop.duels.history] == [smaller(answer.duel) for answer in shop.duels.history]
    assert (len(shop.duels.history), shop.count()) == (3, 4)


def test_trials_of_another_sampler_and_unnamed_objectives():
    study = optuna.create_study(directions=["maximize", "minimize"], sampler=optuna.samplers.RandomSampler(0))
    study.optimize(lambda trial: [trial.suggest_int("n", 1, 3)] * 2, n_trials=40)
    duels = DuelStudy(study)
    duels.tell(duel := duels.ask(3, finished=True), winner=0)
    assert sorted(option["n"] for option in duel.options) == [1, 2, 3]
    assert list(duel.outcomes[0]) == ["objective 0", "objective 1"]
    scored = duels.scored_study().get_trials(states=[TrialState.COMPLETE])
    assert [list(trial.user_attrs.values()) for trial in scored] == [trial.values for trial in study.trials]
    duels.publish()
    assert (study.user_attrs, len(study.trials)) == ({"duelsampler:chosen_trial": duels.recommend().trial}, 40)
    study.set_metric_names(["n", "n"])
    with pytest.raises(ValueError, match="a name of its own"):
        duels.ask(finished=True)


@pytest.mark.filterwarnings("ignore:The value nan")
def test_on_optuna_run_trial_may_return_the_values():
    def run_trial(trial):
        suggest_square(trial)
        return {1: (math.nan, 0), 3: 7.0}.get(trial.number, (trial.params["x"], trial.params["y"]))

    duels = DuelStudy(study := OnOptuna(TRADE_OFF).study, run_trial)
    duel = duels.ask()
    assert sorted(duel.trials) == [0, 2]
    assert duel.outcomes == tuple({"accuracy": o["x"], "size (MB)": o["y"]} for o in duel.options)
    with pytest.raises(ValueError, match=r"returned 7.0, not the values of \['accuracy'"):
        duels.ask()
    assert [trial.state.name for trial in study.trials] == ["COMPLETE", "FAIL", "COMPLETE", "FAIL"]


def test_on_ax_run_trial_may_attach_the_values():
    def run_trial(index, setting):
        client.attach_data(index, measure(setting) | ({"accuracy": math.nan} if index == 1 else {}))

    duels = DuelExperiment(client := ax_client(), run_trial, outcomes=TRADE_OFF)
    duel = duels.ask()
    assert sorted(duel.trials) == [0, 2] == [m.trial for m in RunView(duels).whole_log.measured]
    assert [outcomes["size (MB)"] for outcomes in duel.outcomes] == [10 * option["x"] for option in duel.options]


def test_on_ax_a_missing_outcome_is_named():
    shop = OnAx(TRADE_OFF)
    for _ in range(3):
        shop.complete(shop.begin()[0], {"accuracy": 0.9})
    with pytest.raises(ds.NotReady, match=r"'size \(MB\)' is missing or NaN in 3"):
        shop.duels.ask(finished=True)
    for outcomes in ({"accuracy": "max"}, ["accuracy"], {"pairwise_pref_query": "maximize"}):
        with pytest.raises((ValueError, TypeError), match="outcomes"):
            DuelExperiment(shop.client, outcomes=outcomes)


@pytest.mark.parametrize(
    ("objective", "goals", "outcomes"),
    [
        (None, {}, None),
        ("-loss", {"objective": -1}, {"objective": 3}),
        ("2 * accuracy - loss", {"objective": 1}, {"objective": -1}),
        ("accuracy, -loss", {"accuracy": 1, "loss": -1}, {"accuracy": 1, "loss": 3}),
    ],
)
def test_on_ax_the_clients_own_objectives_count(objective, goals, outcomes):
    client = ax_client()
    if objective:
        client.configure_optimization(objective)
    duels = DuelExperiment(client)
    for index in client.get_next_trials(2):
        client.complete_trial(index, objective and {"accuracy": 1.0, "loss": 3.0})
    log = RunView(duels).whole_log
    assert (log.goals, [m.outcomes for m in log.measured]) == (goals, [outcomes] * 2 if outcomes else [])
    assert sorted(duels.ask(finished=True).trials) == [0, 1]


def test_on_ax_a_judges_save_keeps_the_workers_trials(tmp_path):
    shop = OnAx(TRADE_OFF)
    work(shop, 2)
    slow, setting = shop.begin()
    judge = shop.reopened(tmp_path)
    shop.complete(slow, measure(setting))
    work(shop, 1)
    shop.duels.save(tmp_path / "ax.json")
    judge.tell(judge.ask(finished=True), winner=0)
    judge.save(tmp_path / "ax.json")
    assert len(judge.ask(4, finished=True).outcomes) == 4
    merged = shop.reopened(tmp_path)
    assert (len(merged.history), len(RunView(merged).whole_log.measured)) == (1, 4)


@pytest.mark.parametrize("asks", [False, True], ids=["study.ask", "DuelStudy.ask"])
def test_workers_who_choose_at_the_same_moment_get_different_settings(monkeypatch, asks):
    """The second chooses while the first is choosing, and both want the same corner."""

    def step():
        DuelStudy(study, suggest_square).ask() if asks else suggest_square(study.ask())

    def greedy(engine, duel_request):
        if others:
            others.pop()()
        corners = [{"x": x, "y": y} for x in (0.0, 1.0) for y in (0.0, 1.0)]
        return [corner for corner in corners if corner not in [*duel_request.waiting, *duel_request.chosen]]

    space = dict.fromkeys("xy", FloatDistribution(0, 1))
    study, others = optuna.create_study(sampler=DuelSampler(seed=0, reuse=False, search_space=space)), [step]
    monkeypatch.setattr(Engine, "choose_one", lambda *arguments: greedy(*arguments)[0])
    monkeypatch.setattr(Engine, "choose", lambda e, s: [*s.chosen, *greedy(e, s)][:2])
    step()
    settings = [tuple(trial.params.values()) for trial in study.trials]
    assert len(set(settings)) == len(settings) == (4 if asks else 2)


def test_only_a_start_that_the_user_gave_is_one(tmp_path):
    def start_after(begin):
        duels = DuelStudy(study := optuna.create_study(sampler=DuelSampler(seed=0)), suggest_square)
        begin(study, duels)
        duels.ask()
        return RunView(DuelStudy(study)).whole_log.start

    def added(*values):
        ranges = dict.fromkeys("xy", FloatDistribution(0, 1))
        return [optuna.create_trial(params=start | {"y": y}, distributions=ranges, value=1) for y in values]

    start = {"x": 0.5, "y": 0.25}
    assert start_after(lambda study, duels: study.enqueue_trial(start)) == start
    assert start_after(lambda study, duels: study.add_trials(added(0.25))) == start
    assert start_after(lambda study, duels: study.add_trials(added(0.25, 0.5))) is None
    assert start_after(lambda study, duels: duels.attach([start, {"x": 0, "y": 0}])) is None
    assert start_after(lambda study, duels: duels.rate(start, 5)) is None
    assert start_after(lambda study, duels: [study.enqueue_trial(start | {"y": y}) for y in (0, 1)]) is None
    assert start_after(lambda study, duels: study.enqueue_trial({"x": 0.5})) is None
    assert start_after(lambda study, duels: None) is None
    (client := ax_client()).attach_baseline(start)
    runs = [(DuelExperiment(client), start), (plain(start=start), start), (on_ax(), None), (plain(), None)]
    for duels, expected in runs:
        duels.attach([start, {"x": 0, "y": 0}])
        duels.save(tmp_path / "run.json", overwrite=True)
        loaded = type(duels).load(tmp_path / "run.json")
        assert RunView(duels).whole_log.start == RunView(loaded).whole_log.start == expected


def test_an_enqueued_start_is_known_when_its_opponent_is_chosen(monkeypatch):
    starts, choose = [], Engine.choose
    monkeypatch.setattr(Engine, "choose", lambda engine, s: starts.append(s.log.start) or choose(engine, s))
    (duels := on_optuna()).backend.study.enqueue_trial(start := {"x": 0.5, "y": 0.25})
    assert start in duels.ask().options
    assert starts == [start]


def test_a_trial_that_another_worker_has_made_for_its_next_duel_is_not_made_again(monkeypatch):
    def greedy(engine, duel_request):
        corners = [{"x": x, "y": y} for x in (0.0, 1.0) for y in (0.0, 1.0)]
        return [*duel_request.chosen, *(c for c in corners if c not in [*duel_request.waiting, *duel_request.chosen])][
            :2
        ]

    def run_trial(trial):
        suggest_square(trial)
        if trial.number == 1:
            DuelStudy(study, suggest_square).ask()

    space = dict.fromkeys("xy", FloatDistribution(0, 1))
    study = optuna.create_study(sampler=DuelSampler(seed=0, reuse=False, search_space=space))
    monkeypatch.setattr(Engine, "choose", greedy)
    DuelStudy(study, run_trial).ask()
    assert len({tuple(trial.params.values()) for trial in study.trials}) == len(study.trials) == 4
