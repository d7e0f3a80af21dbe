"""Scores, whole rankings, and items that the answers can't place. Every judge is simulated."""

import itertools

import numpy as np
import pytest

import duelsampler as ds
from tests.support import plain, play

JND = 0.6745


def told(wins, items=None, judges=None, **settings):
    run = plain({"item": ds.Categorical(items or sorted({*itertools.chain(*wins)}))}, **settings)
    for pair, judge in zip(wins, judges or itertools.repeat(None), strict=False):
        run.tell(run.attach([{"item": item} for item in pair]), winner=0, judge=judge)
    return run


def three_in_four(better, worse, count=5):
    return [(better, worse)] * 3 * count + [(worse, better)] * count


def test_a_lead_of_one_wins_three_duels_in_four():
    first, second = told(three_in_four("a", "b", 200)).scores()
    assert (first.score, second.score) == pytest.approx((0.5, -0.5), abs=0.03)
    assert (first.setting, first.answers, first.chance_best) == ({"item": "a"}, 800, 1)


def test_groups_that_never_met_are_not_comparable():
    apart = three_in_four("oak", "elm", 10) + three_in_four("cod", "eel", 15)
    run, linked = told(apart), told(apart + three_in_four("oak", "cod", 10))
    advice = run.recommend()
    assert all(words in advice.summary for words in ("oak", "cod", "not comparable"))
    assert any("2 groups that no answer links" in warning for warning in advice.warnings)
    assert max(advice.choices["item"].values()) < 0.65
    assert not run.should_stop()
    assert min(row.high - row.low for row in run.scores()) > 2 * max(row.high - row.low for row in linked.scores())
    assert not linked.recommend().warnings


def test_an_item_that_never_lost_is_named_and_has_the_widest_interval():
    run = told([("a", "b")] * 15 + three_in_four("b", "c") + three_in_four("c", "d"))
    assert any("'a' never lost" in warning for warning in run.recommend().warnings)
    assert max(run.scores(), key=lambda row: row.high - row.low).setting == {"item": "a"}


def test_intervals_hold_the_scores_of_judges_in_general():
    held = []
    for seed in range(8):
        rng, wins, judges = np.random.default_rng(seed), [], []
        merits = rng.normal(size=8)
        for judge, taste in enumerate(merits + 0.8 * rng.normal(size=(8, 8))):
            for a, b in itertools.combinations(range(8), 2):
                wins.append((a, b) if taste[a] - taste[b] > rng.normal() else (b, a))
                judges.append(str(judge))
        truth = (merits - merits.mean()) / JND / np.sqrt(1 + 2 * 0.8**2)
        held += [row.low <= truth[row.setting["item"]] <= row.high for row in told(wins, judges=judges).scores()]
    assert 0.8 < np.mean(held) < 0.98


def test_ranking_spends_duels_on_every_item_and_stops_when_the_whole_order_is_settled():
    runs = {
        strategy: plain({"item": ds.Categorical(list(range(7)))}, strategy=strategy) for strategy in ("auto", "rank")
    }
    for run in runs.values():
        for turn in range(150):
            play(run, 1, lambda setting: setting["item"], noise=0.4, seed=turn)
            if turn % 5 == 4 and run.should_stop():
                break
    assert len(runs["auto"].history) < len(runs["rank"].history) < 150
    assert [row.setting["item"] for row in runs["rank"].scores()] == list(range(7))[::-1]
    assert min(row.answers for row in runs["rank"].scores()) > 2 * min(row.answers for row in runs["auto"].scores())
    assert "whole order is settled" in runs["rank"].recommend().summary


@pytest.mark.slow
def test_ranking_finds_out_that_items_lie_close_together():
    def spread(seed):
        merits = 0.3 * np.random.default_rng([seed, 1]).standard_normal(40)  # 0.44 JNDs
        run = plain({"item": ds.Categorical(list(range(40)))}, seed, strategy="rank")
        play(run, 100, lambda setting: merits[setting["item"]], noise=0.5**0.5, seed=seed)
        return np.std([row.score for row in run.scores()])

    # Toss-ups alone say nothing of the scale, and leave it above 1.
    assert np.median([spread(seed) for seed in range(7)]) < 0.7


@pytest.mark.parametrize("strategy", ["auto", "rank", "thompson"])
def test_five_thousand_choices(strategy):
    run = plain({"item": ds.Categorical(list(range(5000)))}, strategy=strategy)
    play(run, 2, lambda setting: setting["item"])
    run.tell(failed := run.ask(3), failed=[0], winner=1)
    assert failed.options[0] not in run.ask().options
    assert len(run.scores()) == 5000
    assert run.recommend().answers == 3


def test_other_choices_are_named_only_until_the_run_may_stop():
    early, late = (
        told((three_in_four("a", "c") + three_in_four("b", "c") + [("a", "b"), ("b", "a")] * 3) * n) for n in (2, 60)
    )
    assert early.recommend().alternatives and "stop here" not in early.recommend().summary
    assert late.should_stop() and not late.recommend().alternatives
