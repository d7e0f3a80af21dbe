"""Many processes on one study, and processes that die."""

import subprocess
import threading
import time

import optuna
import pytest
from sqlalchemy import event

from duelsampler.integrations.optuna import DuelSampler, DuelStudy
from tests.support import STORAGES, cone, on_optuna, open_storage, play, python

SHARED = ["sqlite", "journal", "postgres"]
# Asks, and prints each duel once its answer is stored. Most answers are "one failed", which needs no
# fit, so that eight workers don't each have to load TensorFlow.
WORKER = """
    import sys
    from tests.support import on_optuna, open_storage
    duels = on_optuna(storage=open_storage(sys.argv[1]))
    for turn in range(int(sys.argv[2])):
        duel = duels.ask() if turn % int(sys.argv[3]) == 0 else duels.attach(duel.trials)
        duels.tell(duel, failed=[turn % 2])
        print(duel.id, flush=True)
    """


@pytest.mark.parametrize("kind", [pytest.param(k, marks=[pytest.mark.slow] * (k != "postgres")) for k in SHARED])
@pytest.mark.slow
def test_eight_processes_lose_none_of_400_answers(location, kind):
    duels = on_optuna(storage=open_storage(where := location(kind)))
    command = python(WORKER, where, 50, 10, compile_ahead=False)
    workers = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(8)]
    told = [line for worker in workers for line in worker.communicate()[0].split()]
    assert len(told) == 400
    assert sorted(answer.duel.id for answer in duels.history) == sorted(told)
    trials = duels.backend.study.trials
    assert len({tuple(trial.params.values()) for trial in trials}) == len(trials)


@pytest.mark.parametrize("kind", SHARED)
@pytest.mark.slow
def test_kill_9_loses_no_answer(location, kind):
    duels, told = on_optuna(storage=open_storage(where := location(kind))), []
    command = python(WORKER, where, 1000, 1, compile_ahead=False)
    for delay in (0.0, 0.013, 0.04):
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as worker:
            told += [worker.stdout.readline().strip() for _ in range(2)]
            time.sleep(delay)
            worker.kill()
            told += worker.stdout.read().split()
    assert set(told) <= {answer.duel.id for answer in duels.history}
    assert play(duels, 1)[0].id not in told


@pytest.mark.parametrize("kind", STORAGES)
def test_racing_answers_are_both_kept(location, kind):
    first = on_optuna(storage=open_storage(location(kind)))
    second = DuelStudy(optuna.load_study(study_name="s", storage=first.backend.study._storage))
    duel, store = first.ask(), second.backend.store

    def overtaken(key, record):
        first.tell(duel, winner=0)
        store(key, record | {"time": time.time()})

    second.backend.store = overtaken
    second.tell(duel, winner=1)
    assert first.history == second.history
    assert [(a.duel.options, a.winner) for a in first.history] == [(duel.options, 0), (duel.options, 1)]
    first.undo(duel)
    assert (second.pending, [a.winner for a in second.history]) == ([duel], [1])


def test_a_trial_that_gets_ready_during_a_read_is_not_taken_for_an_edit(location):
    storage = optuna.storages.RDBStorage(where := location("postgres"))
    duels, started, reading = on_optuna(storage=storage), threading.Event(), threading.Event()
    duels.ask()

    def slow_trial(trial):
        trial.suggest_float("x", 0, 1)
        started.set()
        reading.wait()
        trial.suggest_float("y", 0, 1)

    def finish_between_two_tables(connection, cursor, statement, *_):
        if "FROM trial_system_attributes" in statement and not reading.is_set():
            reading.set()
            other.join()

    study = optuna.load_study(study_name="s", storage=where, sampler=DuelSampler())
    other = threading.Thread(target=DuelStudy(study, slow_trial).attach, args=([0, {"x": 0.1, "y": 0.2}],))
    other.start()
    started.wait()
    event.listen(storage.engine, "before_cursor_execute", finish_between_two_tables)
    assert duels.backend.survey().engine.space.suggestions.conditions == {}
    assert reading.is_set()


@pytest.mark.slow
def test_an_ask_makes_the_same_queries_however_long_the_study(location):
    storage, counts = optuna.storages.RDBStorage(location("postgres")), []
    duels, queries = on_optuna(storage=storage), []
    event.listen(storage.engine, "before_cursor_execute", lambda *arguments: queries.append(arguments[2]))
    play(duels, 3)
    known = duels.backend.study.trials[0]
    for size in (10, 300):
        for number in range(len(duels.backend.study.trials), size):
            params = {"x": number / 300, "y": number * 37 % 300 / 300}
            duels.backend.study.add_trial(
                optuna.create_trial(params=params, distributions=known.distributions, value=-cone(params))
            )
        play(duels, 1)
        queries.clear()
        duel = duels.ask()
        counts.append(len(queries))
        duels.skip(duel)
    assert counts[0] == counts[1] > 0
