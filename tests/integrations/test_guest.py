"""A judge writes only its own records, and the framework's own tools keep working."""

import math
import time

import numpy as np
import optuna
import pytest
from ax.api.client import Client

import duelsampler as ds
from duelsampler import tables
from duelsampler.integrations.ax import DuelExperiment, duel_strategy
from duelsampler.integrations.optuna import DuelStudy
from duelsampler.view import RunView
from tests.integrations.test_finished import TRADE_OFF, OnAx, OnOptuna, work
from tests.integrations.test_limits import measured
from tests.support import ax_client, open_storage, play, suggest_square


def rows(client):
    """(trial, metric, step) -> value, without the answers."""
    frame = client._experiment.lookup_data().full_df.query("metric_name != 'pairwise_pref_query'")
    steps = frame.get("step", frame["mean"] * math.nan).fillna(-1)
    return dict(zip(zip(frame["trial_index"], frame["metric_name"], steps, strict=True), frame["mean"], strict=True))


class AxShop:
    """A worker with only Ax's calls, and a judge, as two programs."""

    def __init__(self, kind, database, path, objective):
        self.config, self.path, self.kind = None if "json" in kind else database(kind), str(path), kind
        self.objective, self.worker = objective, ax_client(storage_config=self.config)
        self.worker.configure_optimization(objective)
        self.worker.configure_tracking_metrics(["gain", "price", "latency"])
        self.store()
        self.judge = self.open()

    def open(self):
        if self.config:
            return DuelExperiment.load_from_database("s", self.config)
        return DuelExperiment.load(self.path)

    def store(self):
        if not self.config:
            self.worker.save_to_json_file(self.path)
        if self.kind == "json, read again":
            self.worker = Client.load_from_json_file(self.path)

    def catch_up(self):
        if not self.config:
            self.judge.save(self.path)
        if self.kind == "json, read again":
            self.worker = Client.load_from_json_file(self.path)

    def begin(self):
        return self.worker.get_next_trials(1).popitem()[0]

    def report(self, trial, values, step, is_last):
        (self.worker.complete_trial if is_last else self.worker.attach_data)(trial, values, progression=step)

    def limit(self):
        self.worker.configure_optimization(self.objective, ["latency <= 0.7"])

    def stored_rows(self):
        return rows(self.open().client)


class OptunaShop:
    def __init__(self, location):
        self.worker = optuna.create_study(storage=open_storage(location), study_name="s", directions=["maximize"] * 2)
        self.open = lambda: DuelStudy(optuna.load_study(storage=open_storage(location), study_name="s"))
        self.judge, self.store, self.catch_up, self.limit, self._running = self.open(), *[lambda: None] * 3, {}

    def begin(self):
        suggest_square(trial := self.worker.ask())
        self._running[trial.number] = trial
        return trial.number

    def report(self, number, values, step, is_last):
        self._running[number].set_user_attr(str(step), values)
        if is_last:
            self._running[number].set_constraint("latency", values["latency"] - 0.7)
            self.worker.tell(number, [values["gain"], -values["price"]])

    def stored_rows(self):
        trials = self.open().backend.study.trials
        return {
            (t.number, n, int(step)): v for t in trials for step, own in t.user_attrs.items() for n, v in own.items()
        }


AX_STORAGES = ["json", "json, read again", "sqlite", "mariadb"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "objective"),
    [
        *((kind, objective) for kind in AX_STORAGES for objective in ("gain, -price", "pairwise_pref_query")),
        *((kind, None) for kind in ("sqlite", "journal", "postgres")),
    ],
)
def test_a_worker_and_a_judge_take_turns_at_random(kind, objective, database, location, tmp_path):
    shop = AxShop(kind, database, tmp_path / "ax.json", objective) if objective else OptunaShop(location(kind))
    rng = np.random.default_rng(list(f"{kind} {objective}".encode()))
    written, steps, latency, told, limited = {}, {}, {}, [], objective is None
    for turn in range(70):
        if (action := rng.choice(["begin", "report", "report", "judge", "judge"])) == "begin" or turn < 3:
            steps[shop.begin()] = 0
        elif action == "report" and steps:
            trial = int(rng.choice(list(steps)))
            values = dict(zip(("gain", "price", "latency"), rng.random(3).round(6).tolist(), strict=True))
            values["latency"] += trial % 4 == 3
            shop.report(trial, values, step := steps.pop(trial), is_last := rng.random() < 0.6)
            written |= {(trial, name, step): value for name, value in values.items()}
            latency.update({trial: values["latency"]}) if is_last else steps.update({trial: step + 1})
        elif action == "judge":
            shop.catch_up()
            allowed = {trial for trial, value in latency.items() if value <= 0.7 or not limited}
            if len(allowed) < 2:
                with pytest.raises(ds.NotReady):
                    shop.judge.ask(finished=True)
                continue
            duel = shop.judge.ask(finished=True)
            shop.judge.tell(duel, winner=np.argmax([latency[trial] for trial in duel.trials]))
            told.append(duel)
            assert {*duel.trials} <= allowed
            assert shop.judge.recommend().trial in {*allowed, None}
            shop.catch_up()
            continue
        if turn >= 30 and not limited:
            shop.limit()
            limited = True
        shop.store()
    shop.catch_up()
    assert shop.stored_rows() == pytest.approx(written, rel=1e-12)
    assert [answer.duel for answer in shop.open().history] == told
    assert limited and len(told) > 5 and max(latency.values()) > 0.7


@pytest.mark.parametrize("kind", ["json", "sqlite"])
def test_what_a_worker_sets_or_corrects_later_holds(kind, database, tmp_path):
    shop = AxShop(kind, database, tmp_path / "ax.json", "gain")
    measured(shop.worker, *({"gain": latency, "latency": latency} for latency in (1.0, 10.0, 500.0)))
    shop.worker.attach_data(curve := shop.begin(), {"gain": 0.1}, progression=1)
    shop.store()
    shop.judge = shop.open()
    forbidden = shop.judge.attach([0, 2])
    shop.worker.complete_trial(curve, {"gain": 0.99}, progression=10)
    shop.worker.attach_data(0, {"gain": 2.0})
    shop.worker.complete_trial(shop.worker.attach_baseline({"x": 1.0, "y": 1.0}), {"gain": 0.0, "latency": 10.0})
    shop.worker.configure_optimization("gain, -latency", ["latency <= 1.1 * baseline"])
    shop.store()
    shop.catch_up()
    for duels in (shop.judge, shop.open()):
        assert (duels.pending, list(duels.backend.log().duels)) == ([], [forbidden.id])
        log = RunView(duels).whole_log
        assert (log.start, list(log.goals), duels.recommend().trial in (0, 1)) == (
            {"x": 1, "y": 1},
            ["gain", "latency"],
            True,
        )
        assert rows(duels.client) == pytest.approx(rows(shop.worker))
    shop.worker.configure_optimization("gain")
    shop.store()
    shop.catch_up()
    assert shop.judge.pending == [forbidden]


@pytest.mark.parametrize("when", ["before opening", "after opening"])
def test_the_judges_own_changes_hold_against_a_stale_copy(when, tmp_path):
    def change():
        client.configure_optimization("gain", ["latency <= 11"])
        client.attach_data(0, {"gain": 3.0})

    shop = AxShop("json", None, tmp_path / "ax.json", "gain")
    measured(shop.worker, {"gain": 1.0})
    shop.store()
    client = Client.load_from_json_file(shop.path)
    shop.judge = (change(), DuelExperiment(client))[1] if when == "before opening" else DuelExperiment(client)
    change()
    for _ in range(2):
        shop.catch_up()
        for copy in (client, shop.open().client):
            [limit] = copy._experiment.optimization_config.outcome_constraints
            assert (limit.bound, rows(copy)) == (11, {(0, "gain", -1): 3})
        shop.store()


def test_a_limit_that_comes_between_loading_and_opening_holds(tmp_path):
    shop = AxShop("json", None, tmp_path / "ax.json", "gain")
    client = Client.load_from_json_file(shop.path)
    time.sleep(0.05)  # A file's time is coarse.
    shop.limit()
    shop.store()
    DuelExperiment(client).save(shop.path)
    for copy in (client, shop.open().client):
        assert len(copy._experiment.optimization_config.outcome_constraints) == 1


def test_a_file_keeps_a_workers_numbers_and_details(tmp_path):
    shop = AxShop("json", None, tmp_path / "ax.json", "pairwise_pref_query")
    play(shop.judge, 2)
    shop.worker._experiment.description = "mine"
    [(index, setting)] = shop.worker.get_next_trials(1, {"x": 0.125}).items()
    shop.store()
    for _ in range(2):
        shop.catch_up()
        play(shop.judge, 1)
    shop.catch_up()
    saved = (loaded := shop.open()).client._experiment
    assert (saved.description, saved.trials[index].arm.parameters) == ("mine", setting)
    assert saved.trials[index].generator_run._generation_node_name == "DuelSampler"
    assert [a.duel.options for a in loaded.history] == [a.duel.options for a in shop.judge.history]


def test_the_client_can_go_back_to_axs_own_strategy(tmp_path):
    play(DuelExperiment(client := ax_client()), 1)
    client.configure_generation_strategy(method="random_search")
    client.configure_optimization("gain", ["2*fat + salt <= 3"])
    client.get_next_trials(1)
    client.save_to_json_file(path := str(tmp_path / "ax.json"))
    (loaded := Client.load_from_json_file(path)).set_generation_strategy(duel_strategy())
    assert len(DuelExperiment(loaded).history) == 1
    assert [limit.expression for limit in loaded._experiment.optimization_config.outcome_constraints] == [
        "2*fat + salt <= 3"
    ]


def test_sql_storage_does_not_round_the_live_data(database):
    duels = DuelExperiment(client := ax_client(storage_config=database()), outcomes={"a": "minimize", "b": "minimize"})
    measured(client, {"a": 3e-11, "b": math.inf}, {"a": 1 / 3, "b": 2.0})
    assert sorted(list(own.values()) for own in duels.ask(finished=True).outcomes) == [[3e-11, math.inf], [1 / 3, 2]]
    assert rows(client)[0, "a", -1] == 3e-11


def test_a_judge_who_brings_new_metrics_writes_over_no_result(database):
    worker = ax_client(storage_config=(config := database()))
    index, judge = worker.attach_trial({"x": 0.5, "y": 0.5}), Client.load_from_database("s", config)
    worker.complete_trial(index, {"a": 1.0})
    DuelExperiment(judge, outcomes={"a": "maximize", "b": "maximize"})
    stored = Client.load_from_database("s", config)
    assert (rows(stored), stored._experiment.trials[index].status.is_completed) == ({(0, "a", -1): 1}, True)
    assert stored._experiment.metrics.keys() == {"a", "b", "pairwise_pref_query"}


@pytest.mark.slow
@pytest.mark.parametrize("objectives_came", ["first", "later"])
def test_axs_own_front_works_after_an_answer(objectives_came):
    client = ax_client()
    if objectives_came == "first":
        client.configure_optimization("gain, -price")
    duels = DuelExperiment(client)
    measured(client, *({"gain": value, "price": value**2} for value in np.linspace(1, 2, 6)))
    duels.tell(duels.ask(finished=True), winner=0)
    client.configure_optimization("gain, -price")
    assert len(duels.history) == 1
    assert {index for _, _, index, _ in client.get_pareto_frontier(use_model_predictions=False)} >= {1, 2, 3}
    with pytest.raises(ValueError, match=r"several objectives.*recommend\(\).trial"):
        duels.publish()


def trade_off(workshop, *trials):
    shop = workshop(TRADE_OFF)
    for x, accuracy, size in trials:
        shop.complete(shop.begin({"x": x, "y": 0.5})[0], {"accuracy": accuracy, "size (MB)": size})
    return shop


@pytest.mark.parametrize("workshop", [OnOptuna, OnAx])
def test_answers_teach_about_the_trial_that_was_shown(workshop):
    """The judge wants accuracy. By its mean, the repeated setting would be the more accurate, and lose."""
    shop = trade_off(workshop, (0.1, 0.2, 1), (0.1, 0.99, 1), (0.1, 0.98, 1), (0.5, 0.5, 0.9), (0.9, 0.9, 5))
    assert 2 in shop.duels.ask(3, finished=True).trials
    for _ in range(8):
        shop.duels.tell(shop.duels.attach([0, 3]), winner=1)
    assert shop.duels.difference(1, 3).chance_better > 0.7


def test_a_value_with_a_large_standard_error_counts_for_less():
    def lead(error):
        others = [(x, (x, 0.001), (1.0, 0.001)) for x in (0.2, 0.4, 0.6, 0.8)]
        shop = trade_off(OnAx, (0.0, (0.85, error), (1.0, 0.001)), *others)
        return shop.duels.difference(0, 4).chance_better

    assert lead(0.5) < 0.4 < 0.7 < lead(0.001)
    for error, best in ((0.5, 2), (0.001, 0)):
        (client := ax_client()).configure_optimization("gain")
        measured(client, {"gain": (0.85, error)}, {"gain": (0.2, 0.001)}, {"gain": (0.8, 0.001)})
        assert DuelExperiment(client).recommend().trial == best


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
@pytest.mark.parametrize("workshop", [OnOptuna, OnAx])
@pytest.mark.filterwarnings("error::UserWarning:tests")
def test_a_trade_offs_table_has_what_the_judge_saw(workshop, suffix, tmp_path):
    work(shop := trade_off(workshop, (0.5, -math.inf, 1)), 2)
    shop.duels.tell(duel := shop.duels.attach([2, 1]), winner=0)
    shop.duels.attach([0, 1])
    row = tables.frame(shop.duels).iloc[0]
    assert (row["trial_a"], row["trial_b"], row["outcome_b_size (MB)"]) == (2, 1, duel.outcomes[1]["size (MB)"])
    tables.write(shop.duels, path := tmp_path / f"run.{suffix}")
    assert (tables.read(shop.duels, path), tables.read(ds.Optimizer(shop.duels.backend.space().allowed), path)) == (
        0,
        1,
    )
