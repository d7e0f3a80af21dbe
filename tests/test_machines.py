"""`optimize`: a judge that is a function, in many contexts, with calls that are slow or fail."""

import asyncio
import itertools
import os
import signal
import threading
import time

import numpy as np
import pytest

import duelsampler as ds
from tests.support import cone, plain


def better(duel):
    return int(cone(duel.options[1]) > cone(duel.options[0]))


def test_optimize_asks_as_a_loop_would(make_in_memory, capsys):
    duels, by_hand = make_in_memory(), make_in_memory()
    duels.optimize(better, 3, judge="model")
    assert capsys.readouterr().err == ""
    duels.optimize(lambda duel: None, 1, show_progress_bar=True)
    assert "1/1" in capsys.readouterr().err
    for _ in range(3):
        by_hand.tell(duel := by_hand.ask(judge="model"), winner=better(duel))
    by_hand.tell(by_hand.ask(), tie=True)
    assert duels.history == by_hand.history


def test_optimize_in_both_orders_cancels_a_favourite_side(make_in_memory):
    duels, seen = make_in_memory(), []
    duels.optimize(lambda duel: seen.append(duel) or 0, 1, both_orders=True)
    assert seen[1].options == seen[0].options[::-1]
    assert seen[1].trials == (seen[0].trials and seen[0].trials[::-1])
    duels.optimize(better, 3, both_orders=True)
    assert [(a.winner, a.shown) for a in duels.history] == [
        (None, None),
        *((better(a.duel), None) for a in duels.history[1:]),
    ]


@pytest.mark.parametrize(
    ("compare", "error", "message"),
    [
        (lambda duel: 1 / 0, ZeroDivisionError, "zero"),
        (lambda duel: True, TypeError, "what compare returns"),
        (lambda duel: "A", TypeError, "what compare returns"),
        (lambda duel: 2, ValueError, "out of range"),
    ],
)
def test_optimize_goes_on_with_the_duel_that_compare_left_open(make_in_memory, compare, error, message):
    duels = make_in_memory()
    anns = duels.ask(judge="ann")
    duels.optimize(better, 1, judge="model")
    with pytest.raises(error, match=message):
        duels.optimize(compare, 5, judge="model")
    left_open = duels.pending[1]
    duels.optimize(better, 1, judge="model")
    assert (len(duels.history), duels.history[1].duel, duels.pending) == (2, left_open, [anns])


def test_optimize_stops_once_the_answer_is_clear():
    duels = plain({"kind": ds.Categorical(["a", "b"])})
    duels.optimize(lambda duel: int(duel.options[1]["kind"] == "b"), 100)
    assert duels.should_stop()
    assert 2 <= len(duels.history) < 30


def test_the_duels_go_round_the_contexts_from_where_they_left_off(make_in_memory):
    duels, by_hand, seen = make_in_memory(), make_in_memory(), []
    for count in (2, 3):
        duels.optimize(lambda duel: seen.append(duel.context) or better(duel), count, contexts=["a", "b", "c"])
    for context in "abcab":
        by_hand.tell(duel := by_hand.ask(context=context, overall=True), winner=better(duel))
    assert (seen, duels.history) == (list("abcab"), by_hand.history)


@pytest.mark.slow
@pytest.mark.parametrize("judge", ["ann", "model"])
def test_an_overall_duel_aims_at_the_best_for_all_contexts(judge):
    (duels := plain({"x": ds.Float(0, 1)})).set_role("model", "proxy")
    for context, peak in zip("abcd", (0.1, 0.8, 0.8, 0.8), strict=True):
        for a, b in np.random.default_rng(ord(context)).random((30, 2)):
            duel = duels.attach([{"x": a}, {"x": b}], context=context)
            duels.tell(duel, winner=int(abs(b - peak) < abs(a - peak)), judge=judge)
    own, overall = ([duels.ask(judge=judge, context="a", overall=aim) for _ in range(4)] for aim in (False, True))
    assert {(duel.context, duel.asked_for) for duel in overall} == {("a", judge)}
    own, overall = (np.median([option["x"] for duel in asked for option in duel.options]) for asked in (own, overall))
    assert own < 0.35 < 0.5 < overall


def slow(seed):
    return lambda duel: time.sleep(np.random.default_rng([seed, *duel.id.encode()]).random() / 20) or better(duel)


def test_jobs_run_at_once_and_their_timing_changes_no_duel(make_in_memory):
    together, runs = threading.Barrier(4, timeout=60), [make_in_memory() for _ in range(3)]
    runs[0].optimize(lambda duel: together.wait() * 0 + better(duel), 4, n_jobs=4)
    for seed, duels in enumerate(runs[1:]):
        duels.optimize(slow(seed), 9, n_jobs=4, both_orders=True)
    assert (len(runs[0].history), len(runs[1].history), runs[1].pending) == (4, 9, [])
    assert runs[1].history == runs[2].history


@pytest.mark.parametrize("jobs", [1, 3])
def test_an_async_judge_works_inside_a_running_loop_and_keeps_its_own(jobs):
    async def compare(duel):
        loops.add(asyncio.get_running_loop())
        await together.wait()
        return better(duel)

    async def cell():
        for _ in range(2):
            duels.optimize(lambda duel: compare(duel), 3, n_jobs=jobs)

    duels, loops, together = plain(), set(), asyncio.Barrier(jobs)
    asyncio.run(cell())
    assert [answer.winner for answer in duels.history] == [better(answer.duel) for answer in duels.history]
    assert (len(duels.history), len(loops)) == (6, 1)


@pytest.mark.parametrize("jobs", [1, 3])
def test_a_caught_error_skips_its_duel_and_ten_in_a_row_end_the_run(jobs, caplog):
    def flaky(duel):
        if next(calls) % 2:
            raise TimeoutError("no reply")
        return better(duel)

    duels, calls = plain(), itertools.count()
    duels.optimize(flaky, 6, n_jobs=jobs, catch=OSError)
    assert (len(duels.history), len(duels.backend.log().skipped), duels.pending) == (6, 5, [])
    assert caplog.text.count("no reply") == 5
    with pytest.raises(ZeroDivisionError, match="10 times in a row"):
        duels.optimize(lambda duel: 1 / 0, 3, n_jobs=jobs, catch=[KeyError, ArithmeticError])
    assert (len(duels.backend.log().skipped), len(duels.pending)) == (15, jobs - 1)
    with pytest.raises(TypeError, match="what compare returns"):  # It is not the call that raises this.
        duels.optimize(lambda duel: "A", 1, catch=Exception)


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("how", ["Ctrl-C", "error"])
def test_an_end_in_the_first_call_loses_no_answer_of_the_others(how, is_async):
    def compare(duel):
        together.wait()
        if duel == first:
            time.sleep(0.1)
            if how == "error":
                raise KeyboardInterrupt
            os.kill(os.getpid(), signal.SIGINT)
        time.sleep(0.3 * (duel in (first, second)))
        return 0

    async def awaited(duel):
        if duel == first and how == "error":
            raise KeyboardInterrupt
        return await asyncio.to_thread(compare, duel)

    duels, together = plain(), threading.Barrier(1 if is_async and how == "error" else 4, timeout=60)
    first, second = duels.ask(), duels.ask()
    with pytest.raises(KeyboardInterrupt):
        duels.optimize(awaited if is_async else compare, 20, n_jobs=4)
    assert (len(duels.history), duels.pending) == ((3, [first]) if how == "error" else (4, []))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"contexts": "abc"}, "must be a list"),
        ({"contexts": []}, "one name or more"),
        ({"contexts": ["a", None]}, "one name or more"),
        ({"contexts": ["a", "b" * 2000]}, "limit"),
        ({"n_jobs": -1}, "at least 1"),
        ({"n_jobs": 2.5}, "n_jobs"),
        ({"catch": ("TimeoutError",)}, "classes of exceptions"),
        ({"catch": KeyboardInterrupt}, "classes of exceptions"),
    ],
)
def test_bad_arguments_change_nothing(arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        (duels := plain()).optimize(better, 2, **arguments)
    assert (duels.history, duels.pending) == ([], [])
