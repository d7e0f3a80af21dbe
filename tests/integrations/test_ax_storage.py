"""No answer is lost in Ax's JSON files, SQL storage or clones, whoever else is using them."""

import itertools
import json
import pickle
import shutil
import subprocess
import sys
import time

import numpy as np
import pytest
import sqlalchemy
from ax.api.client import Client
from ax.api.configs import RangeParameterConfig as Range
from ax.storage.sqa_store import with_db_settings_base
from ax.storage.sqa_store.db import get_engine
from ax.storage.sqa_store.load import load_analysis_cards_by_experiment_name

import duelsampler as ds
from duelsampler.engine import Engine
from duelsampler.integrations.ax import DuelExperiment
from duelsampler.integrations.ax.database import Database
from duelsampler.log.asides import Aside
from duelsampler.view import RunView
from tests.support import SAMPLES, attach_random, ax_client, on_ax, play, python, truthful

VERSION_1 = [
    (((0,), (1,)), (), None, None),
    (((0, 1),), (), "second seat", (1, 0)),
    (((2,), (0,)), (1,), None, (0, 1, 2)),
]


def reload(config, **options):
    return DuelExperiment(Client.load_from_database("s", config), **options)


def sql(statement):
    with get_engine().begin() as connection:
        result = connection.execute(sqlalchemy.text(statement))
        return result.all() if result.returns_rows else None


def said(duels):
    """What the judges said, whatever the numbers of the trials and the order of the answers."""
    return sorted(repr((a.duel.options, a.duel.context, a.order, a.failed, a.judge)) for a in duels.history)


def wins(duels):
    """The winners in Ax's own form, which must be those of the log."""
    experiment = duels.client._experiment
    frame = experiment.lookup_data().df.query("metric_name == 'pairwise_pref_query' and mean == 1")
    rows = [row for row in frame.itertuples() if experiment.trials[row.trial_index].status.is_completed]
    mirrored = sorted(sorted(experiment.arms_by_name[row.arm_name].parameters.items()) for row in rows)
    pairs = [a for a in duels.history if len(a.duel.options) == len(a.order) == 2]
    assert mirrored == sorted(sorted(a.duel.options[a.winner].items()) for a in pairs)
    return len(mirrored)


def a_bit_of_everything(duels):
    attach_random(duels, 3, truthful)
    duels.tell(duels.attach([0, 1], context="cafe"), tie=True, judge="second seat")
    duels.tell(duels.attach([0, 3, 4]), ranking=[2, [0, 1]])
    duels.undo(duels.history[1].duel)
    duels.skip(duels.attach([1, 3]))
    duels.undo(duels.rate(0, 1.0))
    duels.rate({"x": 0.5, "y": 0.5}, 4, judge="second seat")
    return duels


@pytest.mark.parametrize("kind", ["sqlite", "mariadb"])
@pytest.mark.slow
def test_a_prior_is_kept_whole_in_sql(kind, database):
    prior, config = ds.Prior.load(SAMPLES / "prior-4.json"), database(kind)
    if kind == "mariadb":  # as the docs say
        sql("ALTER TABLE generation_strategy MODIFY nodes MEDIUMTEXT")
    play(DuelExperiment(ax_client(storage_config=config, prior=prior)), 1)
    assert RunView(reload(config)).config.prior == prior


def test_a_sitting_is_kept_in_sql_from_before_the_first_trial(database):
    duels = DuelExperiment(ax_client(storage_config=(config := database("sqlite"))))
    duels.backend.store(*duels.backend.log().setting_aside(check := Aside("a-1", "ann", 1.0, pair=[1, 0])))
    attach_random(duels, 1, truthful)
    duels.backend.store(*duels.backend.log().finishing("ann", 2.0))
    log = reload(config).backend.log()
    assert (log.asides, log.finished) == ({"a-1": check}, {"ann": 2.0})


@pytest.mark.parametrize("kind", ["json", "sqlite", "mariadb"])
@pytest.mark.slow
def test_a_round_trip_in_mid_duel(tmp_path, database, kind):
    config = None if kind == "json" else database(kind)
    client = ax_client(seed=None, constraints=["x + y <= 2"], storage_config=config)
    duels = a_bit_of_everything(DuelExperiment(client))
    duels.publish()
    duels.ask()
    client.save_to_json_file(path := str(tmp_path / "ax.json"))
    twin = DuelExperiment.load(path)
    loaded = pickle.loads(pickle.dumps(duels)) if kind == "json" else reload(config)
    for other in (loaded, twin):
        assert (other.history, other.pending, other.ratings) == (duels.history, duels.pending, duels.ratings)
        assert other.client.get_best_parameterization()[0] == duels.recommend().best_seen
        assert len(other.client._experiment.trials) == len(client._experiment.trials)
        assert wins(other) == 2
    assert play(loaded, 2) == play(twin, 2)


@pytest.mark.slow
def test_kill_9_loses_no_answer(database):
    config = database()
    code = """
        import sys
        from ax.api.configs import StorageConfig
        from tests.support import on_ax
        duels = on_ax(storage_config=StorageConfig(url=sys.argv[1]))
        for seed in range(1000):
            duels.tell(duel := duels.attach([{"x": seed / 1000, "y": y} for y in (0, 1)]), winner=0)
            print(duel.id, flush=True)
        """
    with subprocess.Popen(python(code, config.url), stdout=subprocess.PIPE, text=True) as worker:
        told = [worker.stdout.readline().strip() for _ in range(3)]
        # Loading has Ax write its copy over the rows, while the worker adds to them.
        own = reload(config)
        attach_random(own, 10, lambda *_: {"winner": 0, "judge": "me"}, seed=1001)
        time.sleep(0.1)
        worker.kill()
        told += worker.stdout.read().split()
    duels = reload(config)
    assert [answer.duel.id for answer in duels.history if answer.judge is None][: len(told)] == told
    assert sum(answer.judge == "me" for answer in duels.history) == 10
    assert wins(duels) == len(duels.history)


@pytest.mark.slow
def test_a_thousand_answers_on_mariadb(database):
    """Most are between three options, since Ax itself is slow to load the batch that a pair's win adds."""
    config, sent = database("mariadb"), []
    sqlalchemy.event.listen(get_engine(), "before_cursor_execute", lambda *call: sent.append(len(repr(call[2:4]))))
    duels, rng, costs = on_ax(storage_config=config), np.random.default_rng(0), []
    for number in range(1000):
        sent.clear()
        options = [{"x": number // 5 / 200, "y": y / 10} for y in rng.permutation(4 if number % 10 else 2)[:3]]
        duels.tell(duels.attach(options), winner=0, judge=f"Zoë 😀 {number % 7}")
        costs.append((len(sent), sum(sent)))
    assert np.all(np.sum(costs[-200:], axis=0) < 1.1 * np.sum(costs[:200], axis=0))
    loaded = reload(config)
    assert len(loaded.history) == 1000
    assert loaded.history == duels.history
    assert wins(loaded) == 100


def test_an_answer_runs_no_more_of_our_code_in_a_long_log():
    def lines_for_an_answer(seed):
        def trace(frame, *_):
            if frame.f_globals["__name__"].startswith("duelsampler."):  # Ax goes through all trials to add one.
                next(lines)
                return trace
            return None

        lines, earlier = itertools.count(), sys.gettrace()
        sys.settrace(trace)
        try:
            attach_random(duels, 1, truthful, seed)
        finally:
            sys.settrace(earlier)
        return next(lines)

    attach_random(duels := on_ax(), 5, truthful)
    early = lines_for_an_answer(1)
    attach_random(duels, 300, truthful, seed=2)
    assert lines_for_an_answer(3) < 1.05 * early


def test_a_failed_write_changes_nothing(database):
    duels = on_ax(storage_config=(config := database()))
    duel = duels.ask()
    for table in ("analysis_card_v2", "trial_v2"):
        sql(f"CREATE TRIGGER full_{table} BEFORE INSERT ON {table} BEGIN SELECT RAISE(ABORT, 'disk full'); END")
    for call in (lambda: duels.tell(duel, winner=0), duels.ask):
        with pytest.raises(sqlalchemy.exc.IntegrityError, match="disk full"):
            call()
    assert (duels.pending, list(duels.client._experiment.trials)) == ([duel], [0, 1])
    sql("DROP TRIGGER full_analysis_card_v2")
    with pytest.raises(sqlalchemy.exc.IntegrityError, match="disk full"):
        duels.tell(duel, winner=1)  # The answer is stored, and then its batch is not.
    sql("DROP TRIGGER full_trial_v2")
    duels.tell(duel, winner=1)
    assert [answer.winner for answer in reload(config).history] == [1]
    assert wins(duels) == wins(reload(config)) == 1


@pytest.mark.parametrize("kind", ["sqlite", "mariadb"])
@pytest.mark.slow
def test_two_programs_share_a_database(database, kind):
    first = on_ax(storage_config=(config := database(kind)))
    play(first, 1)
    second = reload(config)
    for _ in range(2):
        a, b = first.ask(), second.ask()
        first.tell(b, winner=0, judge="a")
        second.tell(a, winner=1, judge="b")
    with pytest.raises(ValueError, match="already has a different answer"):
        first.tell(a, winner=0)
    first.undo(a)
    [made] = first.client.get_next_trials(1)
    [other] = second.client.get_next_trials(1)
    second.tell(second.attach([made, other]), winner=0)
    first.change_space([Range("x", (0, 0.5), "float"), Range("y", (0, 1), "float")])
    assert second.backend.space().allowed["x"].high == 0.5
    indexes = [index for (index,) in sql("SELECT t.`index` FROM trial_v2 t")]
    assert sorted(indexes) == list(range(len(indexes)))
    third = reload(config)
    assert third.client._experiment.parameters["x"].upper == 0.5
    assert third.history == first.history == second.history
    assert wins(first) == wins(second) == wins(third) == 5
    assert load_analysis_cards_by_experiment_name("s")


@pytest.mark.parametrize("kind", ["sqlite", "mariadb"])
@pytest.mark.slow
def test_a_worker_with_only_axs_calls_and_a_judge_who_answers_while_it_chooses(database, kind, monkeypatch):
    """Ax then gives the worker's trial the number that the answer's batch has just taken."""

    def work():
        [(index, setting)] = worker.get_next_trials(1).items()
        return lambda: worker.complete_trial(index, {"a": setting["x"], "b": setting["y"]})

    def meanwhile(*arguments):
        judge.tell(judge.ask(finished=True), winner=0)
        return choose_one(*arguments)

    config, choose_one = database(kind), Engine.choose_one
    DuelExperiment(ax_client(storage_config=config), outcomes={"a": "maximize", "b": "minimize"})
    worker = Client.load_from_database("s", config)
    work()(), work()()
    judge = DuelExperiment.load_from_database("s", config)
    with monkeypatch.context() as patch:
        patch.setattr(Engine, "choose_one", meanwhile)
        running = [work(), work()]
    running.append(work())
    for complete in running:
        complete()
    assert len(judge.ask(5, finished=True).outcomes) == 5
    assert len(DuelExperiment(worker).history) == wins(judge) == 2
    indexes = [index for (index,) in sql("SELECT t.`index` FROM trial_v2 t")]
    assert sorted(indexes) == list(range(7))
    loaded = reload(config)
    assert (wins(loaded), len(RunView(loaded).whole_log.measured)) == (2, 5)


def test_a_judge_who_arrives_writes_over_no_result(database, monkeypatch):
    def slow_load(*arguments, **options):
        loaded = load(*arguments, **options)
        worker.complete_trial(0, {"a": 1.0})
        worker.get_next_trials(1)
        return loaded

    worker = DuelExperiment(ax_client(storage_config=(config := database())), outcomes={"a": "maximize"}).client
    worker.get_next_trials(1)
    load = with_db_settings_base._load_experiment
    with monkeypatch.context() as patch:
        patch.setattr(with_db_settings_base, "_load_experiment", slow_load)
        judge = DuelExperiment.load_from_database("s", config)
    for duels in (judge, reload(config)):
        assert [m.outcomes for m in RunView(duels).whole_log.measured] == [{"objective": 1}]
        assert len(duels.client._experiment.trials) == 2
    with pytest.raises(ValueError, match="no experiment 'other'"):
        DuelExperiment.load_from_database("other", config)


def test_a_batch_that_is_read_before_its_answer_is_left_alone(database, monkeypatch):
    first = on_ax(storage_config=(config := database()))
    mine, theirs = (first.attach([{"x": x, "y": 0}, {"x": x, "y": 1}]) for x in (0, 1))
    second, commit = reload(config), Database.commit

    def overtaken(self, prepare):
        monkeypatch.undo()
        second.tell(theirs, winner=1)
        return commit(self, prepare)

    monkeypatch.setattr(Database, "commit", overtaken)
    first.tell(mine, winner=0)
    assert wins(first) == 2
    assert len(reload(config).client._experiment.trials) == 6


@pytest.mark.parametrize(
    "harm",
    [
        lambda stale: stale.configure_tracking_metrics(["cost"]),
        lambda stale: stale.attach_trial({"x": 0.9, "y": 0.9}),
        lambda stale: stale.complete_trial(0),
        lambda stale: sql("UPDATE trial_v2 SET run_metadata = substr(run_metadata, 1, 99) WHERE is_batched = 0"),
    ],
    ids=["save all", "same number", "save one", "cut off"],
)
@pytest.mark.slow
def test_answers_survive_what_another_program_writes_through_ax(database, harm):
    duels = on_ax(storage_config=(config := database()))
    duel = duels.attach([{"x": 0.1, "y": 0.1}, {"x": 0.2, "y": 0.2}])
    stale = Client.load_from_database("s", config)
    duels.tell(duel, winner=0)
    attach_random(duels, 2, truthful)
    harm(stale)
    attach_random(duels, 1, truthful, seed=1)
    mended = reload(config)
    assert said(mended) == said(duels)
    assert wins(mended) == 4
    # What was put back is in the trials again, where a copy finds it.
    copy = Client()
    copy.set_experiment(Client.load_from_database("s", config)._experiment.clone_with())
    assert said(DuelExperiment(copy)) == said(duels)


def test_two_programs_share_a_file(tmp_path):
    duels = on_ax()
    play(duels, 1)
    shared = duels.ask()
    duels.save(path := tmp_path / "ax.json")
    first, second = DuelExperiment.load(path), DuelExperiment(Client.load_from_json_file(str(path)))
    for seed, (duels, judge) in enumerate([(first, "a"), (second, "b")]):
        duels.tell(shared, winner=seed, judge=judge)
        duels.tell(duels.ask(context=judge), winner=0)
        attach_random(duels, 2, truthful, seed)
        duels.rate(0, seed, judge=judge)
    second.client.attach_data(broken := second.history[-1].duel.trials[0], {"latency": 9.0})
    expected, setting = sorted({*said(first), *said(second)}), second.history[-1].duel.options[0]
    for _ in range(2):
        second.client.save_to_json_file(str(path))
        first.save(path)
        assert said(first) == said(DuelExperiment.load(path)) == expected
    assert (len(expected), said(second), len(first.ratings)) == (9, expected, 2)
    assert wins(first) == wins(second) == 9
    [row] = first.client._experiment.lookup_data().df.query("metric_name == 'latency'").itertuples()
    assert row.trial_index != broken
    assert first.client._experiment.trials[row.trial_index].arm.parameters == setting
    first.undo(shared)
    first.save(path)
    second.save(path)
    assert len(DuelExperiment.load(path).history) == 8


def test_only_overwrite_replaces_a_file_with_answers(tmp_path):
    old = on_ax()
    old.save(path := tmp_path / "ax.json")
    backup = DuelExperiment.load(path)
    attach_random(old, 2, truthful)
    old.save(path)
    attach_random(new := on_ax(), 1, truthful)
    assert (backup.backend.continues(path), new.backend.continues(path)) == (True, False)
    backup.save(path, overwrite=True)
    assert DuelExperiment.load(path).history == []
    old.save(path)
    for save in (new.save, new.client.save_to_json_file):
        with pytest.raises(ValueError, match=r"lacks \(2\).*DuelExperiment.load.*overwrite=True"):
            save(path)
    assert DuelExperiment.load(path).history == old.history
    for data in (
        path.read_bytes()[:-20],
        (SAMPLES / "ax-1.json").read_bytes(),
        (SAMPLES / "optimizer-2.json").read_bytes(),
    ):
        path.write_bytes(data)
        with pytest.raises(ValueError, match="overwrite=True"):
            new.save(path)
    on_ax().save(path, overwrite=True)
    new.save(path)
    assert DuelExperiment.load(path).history == new.history


@pytest.mark.parametrize("kind", ["json", "sqlite"])
def test_roles_are_stored_and_follow_their_judges_answers_into_a_clone(tmp_path, database, kind):
    def stored():
        duels.save(tmp_path / "ax.json")
        return reload(config) if config else DuelExperiment.load(tmp_path / "ax.json")

    duels = on_ax(storage_config=(config := None if kind == "json" else database(kind)))
    duels.set_role("model", "proxy")
    duels = stored()
    assert duels.roles == {"model": "proxy"}
    for seed, judge in enumerate(["model", "bo", "model", "bo"]):
        attach_random(duels, 1, lambda *_, judge=judge: {"tie": True, "judge": judge}, seed)
    duels.set_role("bo", "excluded")
    assert stored().roles == clone(duels, trial_indices=[4, 5, 6, 7]).roles == {"model": "proxy", "bo": "excluded"}


@pytest.mark.parametrize(
    ("text", "message"), [('{"_type": "Cli', "cut off"), ("[]", "not a saved Ax client"), (None, "can't open")]
)
def test_a_bad_file_is_refused(tmp_path, text, message):
    (path := tmp_path / "ax.json").write_text(text or '{"_type": "Client", "experiment": {"__type": "Experiment"}}')
    with pytest.raises(ValueError, match=message):
        DuelExperiment.load(path)


def clone(duels, run_trial=None, **options):
    client = Client()
    client.set_experiment(duels.client._experiment.clone_with(**options))
    return DuelExperiment(client, run_trial)


def test_a_clone_keeps_every_answer():
    duels = a_bit_of_everything(on_ax())
    duels.publish()
    twin = clone(duels)
    assert (twin.history, twin.pending, twin.ratings) == (duels.history, duels.pending, duels.ratings)
    assert twin.client.get_best_parameterization() == duels.client.get_best_parameterization()
    assert wins(twin) == 2
    play(twin, 1)
    assert len(twin.history) == len(duels.history) + 1


def test_a_clone_of_some_trials_keeps_their_answers_under_new_numbers():
    attach_random(duels := on_ax(), 4, truthful)
    made = []
    twin = clone(duels, lambda index, _: made.append(index), trial_indices=[1, 2, 3, 4, 5, 9, 10])
    assert [(a.duel.options, a.order) for a in twin.history] == [(a.duel.options, a.order) for a in duels.history[1::2]]
    assert [answer.duel.trials for answer in twin.history] == [(2, 3), (5, 6)]
    assert sorted(twin.ask().trials) == made  # The old trials' work is filed under their old numbers.


def version_1(tmp_path, config=None):
    """The stored sample, which Ax also copies into the database if there is one."""
    client = Client.load_from_json_file(shutil.copy(SAMPLES / "ax-1.json", tmp_path), config)
    return client if config is None else Client.load_from_database("s", config)


@pytest.mark.parametrize("kind", ["json", "sqlite", "mariadb"])
def test_version_1_migrates_whole(tmp_path, database, kind):
    config = None if kind == "json" else database(kind)
    client = version_1(tmp_path, config)
    assert client.get_best_parameterization()[2] == 4
    duels = DuelExperiment(client)
    duels.save(tmp_path / "ax-1.json")
    assert "duelsampler" not in json.loads((tmp_path / "ax-1.json").read_text())["experiment"]["properties"]
    if config:
        assert "duelsampler" not in sql("SELECT properties FROM experiment_v2")[0][0]
    for other in (reload(config) if config else DuelExperiment.load(tmp_path / "ax-1.json"), clone(duels)):
        assert [(a.order, a.failed, a.judge, a.shown) for a in other.history] == VERSION_1
        assert (len(other.pending), len(other.backend.log().skipped), wins(other)) == (1, 1, 1)
        assert other.client.get_best_parameterization()[2] == 4
        assert len(other.client._experiment.trials) == 9


def test_a_version_1_log_that_was_cut_off_is_refused_until_recovered(tmp_path, database):
    Client.load_from_json_file(str(SAMPLES / "ax-1.json"), config := database("mariadb"))
    sql("UPDATE experiment_v2 SET properties = substr(properties, 1, 1000)")
    client = Client.load_from_database("s", config)
    for call in (lambda: DuelExperiment(client), lambda: client.get_next_trials(1)):
        with pytest.raises(ValueError, match=r"cut off.*recover=True"):
            call()
    assert Client.load_from_database("s", config)._experiment.trials[2].status.is_completed
    reload(config, recover=True)
    duels = reload(config)
    assert [(answer.duel.trials, answer.winner) for answer in duels.history] == [((0, 1), 0)]
    assert (wins(duels), len(duels.client._experiment.trials)) == (1, 9)


def test_the_stored_sample_of_version_2():
    duels = DuelExperiment.load(SAMPLES / "ax-2.json")
    assert [(a.duel.trials, a.duel.context, a.order, a.failed, a.judge) for a in duels.history] == [
        ((0, 1), "cafe", ((1,), (0,)), (), "Zoë"),
        ((0, 3, 4), None, ((0, 2),), (1,), None),
    ]
    assert [(option["x"], option["y"]) for option in duels.history[0].duel.options] == [(0.25, 0.75), (0.5, 0.125)]
    assert [(rating.trial, rating.value, rating.judge) for rating in duels.ratings] == [(1, 4, "Zoë")]
    assert [(duel.trials, duel.asked_for) for duel in duels.pending] == [((1, 4), "Ben")]
    engine, log = duels.backend.read()
    assert (engine.config.seed, len(log.skipped), len(log.undone), wins(duels)) == (7, 1, 1, 1)
    assert (engine.space.allowed["x"].high, engine.space.parameters["x"].high) == (0.75, 1)
    assert duels.client.get_best_parameterization()[2] == 1
    duels.tell(duels.pending[0], winner=0)
    assert len(duels.ask().options) == 2
