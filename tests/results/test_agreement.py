"""Over seeded random runs, every view of a run says the same. Every judge is simulated."""

import itertools

import numpy as np
import pytest

import duelsampler as ds
from duelsampler import plot
from duelsampler.report.findings import gather
from duelsampler.results.display import percent
from duelsampler.view import RunView
from tests.integrations.test_finished import TRADE_OFF, OnAx, OnOptuna, work
from tests.support import BACK_ENDS

SPACES = {
    "list": {"item": ds.Categorical(list("abcde"))},
    "choices": {"item": ds.Categorical(list("abc")), "kind": ds.Categorical(["p", "q"])},
    "mixed": {"item": ds.Categorical(list("abc")), "x": ds.Int(0, 3)},
}
JUDGES, CONTEXTS = ["ann", "ben", "cy", "model", "spam"], ["cafe", "car"]


def verdict_of(felt, rng):
    """The arguments of `tell`: mostly a pick, and now and then a tie or a mark."""
    luck = rng.random()
    if luck < 0.12:
        return {"tie": True}
    return {"failed": [int(rng.integers(2))]} if luck < 0.18 else {"winner": int(np.argmax(felt))}


def random_run(make, space, rng):
    duels = make(space, seed=int(rng.integers(100)))
    values = [p.choices if isinstance(p, ds.Categorical) else range(p.low, p.high + 1) for p in space.values()]
    settings = [dict(zip(space, own, strict=True)) for own in itertools.product(*values)]
    judges, contexts = JUDGES[: rng.choice([1, 3, 5])], CONTEXTS if rng.random() < 0.5 else [None]
    tastes = rng.choice([0.3, 2]) * rng.normal(size=len(settings)) + 0.6 * rng.normal(size=(5, len(settings)))
    duels.set_role("model", "proxy")
    duels.set_role("spam", "excluded")
    for _ in range(12 if "x" in space else rng.choice([10, 50])):  # More would need TensorFlow.
        pair, judge = rng.choice(len(settings), 2, replace=False), rng.integers(len(judges))
        duel = duels.attach([settings[row] for row in pair], context=contexts[rng.integers(len(contexts))])
        duels.tell(duel, judge=judges[judge], **verdict_of(tastes[judge, pair] + rng.normal(size=2), rng))
    if rng.random() < 0.4:
        duels.tell(duels.attach([settings[row] for row in rng.choice(len(settings), 2, replace=False)]), failed=[0])
    return duels


def assert_views_agree(duels, **whose):
    advice, scores = duels.recommend(**whose), duels.scores(**whose)
    running = [row for row in scores if row.ruled_out is None]
    assert scores[: len(running)] == tuple(running)
    assert not any(row.chance_best for row in scores[len(running) :])
    assert sum(row.score for row in scores) == pytest.approx(0, abs=1e-4)
    assert all(row.low <= row.score <= row.high for row in scores)
    if not advice.params:
        assert not running
        return
    assert [row.score for row in running] == sorted((row.score for row in running), reverse=True)
    assert sum(row.chance_best for row in running) == pytest.approx(1)

    first, is_listed = running[0], not advice.intervals
    assert advice.params not in [row.setting for row in scores[1:]]
    assert first.setting == (advice.params if is_listed or advice.front else advice.best_seen)
    assert first.trial == advice.trial or first.setting != advice.best_seen
    for name, chances in advice.choices.items() if is_listed else ():
        shares = {c: sum(row.chance_best for row in running if row.setting[name] == c) for c in chances}
        assert chances == pytest.approx(shares, abs=1e-6)

    for other in running[1:2]:
        gap, pair = duels.difference(first.setting, other.setting, **whose), [first.setting, other.setting]
        assert gap.score == pytest.approx(first.score - other.score, abs=1e-4)
        [alone] = (row for row in duels.scores(pair, **whose) if row.setting == first.setting)
        assert gap.chance_better == pytest.approx(alone.chance_best)
        assert gap.chance_better >= first.chance_best - 0.3 * (len(running) > 2)
        assert gap.low <= 0 or gap.chance_better >= 0.949
        assert gap.low >= 0 or gap.chance_better <= 0.951

    if "panel" not in whose:
        says_stop = any(words in advice.summary for words in ("You can stop", "won't change that", "can wait"))
        assert says_stop == duels.should_stop(**whose)
    assert not ("only a guess" in advice.summary and first.chance_best > 0.99 and len(running) > 1)

    assert "differences are small" not in advice.summary or not is_listed or first.score - running[-1].score < 1.2

    found = gather(RunView(duels, **whose))
    assert (found.advice, found.scored.scores) == (advice, scores)
    assert found.ranking.rows[0][-2] == percent(first.chance_best)


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 6))])
@pytest.mark.parametrize("space", SPACES)
@pytest.mark.parametrize("back_end", BACK_ENDS)
def test_no_two_views_disagree(back_end, space, seed):
    rng = np.random.default_rng([seed, list(SPACES).index(space), list(BACK_ENDS).index(back_end)])
    duels = random_run(BACK_ENDS[back_end], SPACES[space], rng)
    for whose in ({}, {"panel": True}, {"judge": "ann"}, {"context": "car"}, {"judge": "model"}):
        assert_views_agree(duels, **whose)
    [bars] = plot.peak(duels).axes[0].containers
    chances = duels.recommend().choices["item"].values()
    assert [bar.get_height() for bar in bars] == pytest.approx([chance for chance in chances if chance])


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 4))])
@pytest.mark.parametrize("workshop", [OnOptuna, OnAx])
def test_a_trade_off_has_one_best_trial_and_scores_every_finished_one(workshop, seed):
    shop, rng = workshop(TRADE_OFF), np.random.default_rng(seed)
    done, duels = work(shop, 6), shop.duels
    duels.set_role("model", "proxy")
    for turn in range(12):
        duel = duels.ask(finished=True)
        felt = [8 * (own["accuracy"] - 0.07 * own["size (MB)"]) + 0.3 * rng.normal() for own in duel.outcomes]
        duels.tell(duel, judge=["ann", "ben", "model"][turn % (1 + seed % 3)], **verdict_of(felt, rng))
    done |= work(shop, 3)
    for whose in ({}, {"panel": True}, {"judge": "ann"}):
        assert_views_agree(duels, **whose)
    advice, scores = duels.recommend(), duels.scores()
    assert sorted(row.trial for row in scores) == sorted(done)
    assert scores[0].trial == advice.trial
    assert duels.difference(scores[0].trial, scores[1].trial) == duels.difference(scores[0].setting, scores[1].setting)
    assert all(low < high for low, high in advice.intervals.values())
