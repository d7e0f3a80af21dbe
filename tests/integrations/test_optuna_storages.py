"""Long studies, MariaDB, and the gRPC proxy."""

import cProfile
import pstats
import subprocess

import numpy as np
import optuna
import pytest
from sqlalchemy import event

import duelsampler as ds
from duelsampler.integrations.optuna import DuelSampler, DuelStudy, private
from tests.integrations.test_optuna_space import code_allows, nested, tried_at_random
from tests.support import attach_random, free_port, on_optuna, plain, python, truthful


@pytest.mark.slow
def test_mariadb_keeps_1000_answers(location):
    duels = on_optuna(storage=(url := location("mariadb")))
    for turn in range(1000):
        duel = duels.attach([{"x": turn % 20 / 21, "y": 0}, {"x": turn % 7 / 7, "y": 1}], context="café ☕")
        duels.tell(duel, winner=turn % 2, judge=f"судья {turn % 3}")
    loaded = DuelStudy(optuna.load_study(study_name="s", storage=url))
    assert loaded.history == duels.history
    assert [(a.winner, a.judge, a.duel.context) for a in loaded.history] == [
        (turn % 2, f"судья {turn % 3}", "café ☕") for turn in range(1000)
    ]


def calls_in(work):
    """How many functions it calls: a measure of its cost that no other program can disturb."""
    with cProfile.Profile() as profile:
        work()
    return pstats.Stats(profile).total_calls


@pytest.mark.parametrize("kind", ["plain", "memory", "sqlite"])
@pytest.mark.slow
def test_an_answer_costs_no_more_in_a_long_run(location, kind):
    duels, costs = plain() if kind == "plain" else on_optuna(storage=location(kind)), []
    attach_random(duels, 1, truthful)
    for seed, more in enumerate((64, 150), 1):
        for options in [duels.history[0].duel.options] * more:
            duels.tell(duels.attach(options), tie=True)
        costs.append(calls_in(lambda seed=seed: attach_random(duels, 3, truthful, seed)))
    assert costs[1] < 1.02 * costs[0]


@pytest.mark.parametrize("kind", ["plain", "memory"])
@pytest.mark.slow
def test_loading_is_linear(tmp_path, kind):
    def load():
        return ds.Optimizer.load(tmp_path / "run.json") if kind == "plain" else DuelStudy(duels.backend.study)

    duels, costs = plain() if kind == "plain" else on_optuna(), []
    for seed, more in enumerate((40, 360)):
        attach_random(duels, more, truthful, seed)
        if kind == "plain":
            duels.save(tmp_path / "run.json")
        costs.append(calls_in(lambda: load().history))
    assert costs[1] < 10.5 * costs[0]


def test_a_record_that_is_committed_out_of_order_is_read(location):
    storage = optuna.storages.RDBStorage(location("postgres"))
    study = optuna.create_study(storage=storage)
    feed, seen = private.AttributeFeed(study, "none"), []

    def overtake(connection):
        private.set_attribute(optuna.load_study(study_name=study.study_name, storage=storage.url), "quick", 2)
        seen.append(feed.news())

    event.listen(storage.engine, "commit", overtake, once=True)
    private.set_attribute(study, "slow", 1)
    assert [*seen, feed.news(), feed.news()] == [{"quick": 2}, {"slow": 1}, {}]


@pytest.fixture
def grpc():
    code = """
        import sys
        from optuna.storages import InMemoryStorage, run_grpc_proxy_server
        run_grpc_proxy_server(InMemoryStorage(), host="127.0.0.1", port=int(sys.argv[1]))
        """
    with subprocess.Popen(python(code, port := free_port()), stderr=subprocess.PIPE, text=True) as server:
        try:
            assert any("Server started" in line for line in server.stderr)
            yield optuna.storages.GrpcStorageProxy(host="127.0.0.1", port=port)
        finally:
            server.kill()


def test_conditional_parameters_through_grpc(grpc):
    space = DuelStudy(tried_at_random(nested, grpc)).backend.space()
    assert all(code_allows(nested, space.decode(point)) for point in space.sample(np.random.default_rng(0), 40))
    runs = [DuelStudy(optuna.create_study(storage=s, sampler=DuelSampler(seed=0)), nested) for s in (grpc, None)]
    for _ in range(3):
        ours, in_memory = (duels.ask() for duels in runs)
        assert ours == in_memory
        for duels in runs:
            duels.tell(ours, winner=0)


def test_children_may_come_before_their_parents():
    backwards = optuna.create_study()
    for trial in tried_at_random(nested).trials:
        params, distributions = (dict(reversed(each.items())) for each in (trial.params, trial.distributions))
        backwards.add_trial(optuna.create_trial(params=params, distributions=distributions, value=0))
    space = DuelStudy(backwards).backend.space()
    assert all(code_allows(nested, space.decode(point)) for point in space.sample(np.random.default_rng(0), 40))
