"""What proxies, excluded judges and a measured objective do to the result, on each back end."""

import numpy as np
import pytest

from tests.integrations.test_finished import ONE, TRADE_OFF, OnAx, OnOptuna, measure, work
from tests.support import attach_random, cone

PEAK, ELSEWHERE = {"x": 0.3, "y": 0.7}, {"x": 0.9, "y": 0.1}


def distance(a, b):
    return np.hypot(a["x"] - b["x"], a["y"] - b["y"])


def likes(peak, judge):
    return lambda a, b, rng: {"winner": int(distance(b, peak) < distance(a, peak)), "judge": judge}


def test_an_excluded_judge_teaches_nothing(make_in_memory):
    alone, joined = make_in_memory(), make_in_memory()
    for duels in (alone, joined):
        attach_random(duels, 6, likes(PEAK, "ann"))
    attach_random(joined, 6, likes(ELSEWHERE, "bo"), seed=1)
    joined.set_role("bo", "excluded")
    assert (joined.recommend().params, len(joined.history)) == (alone.recommend().params, 12)
    assert joined.win_probability(PEAK, ELSEWHERE) == alone.win_probability(PEAK, ELSEWHERE)
    joined.set_role("bo", "person")
    assert joined.win_probability(PEAK, ELSEWHERE) < alone.win_probability(PEAK, ELSEWHERE) - 0.1


def test_a_misleading_proxy_does_not_carry_the_result(make_in_memory):
    (duels := make_in_memory()).set_role("model", "proxy")
    attach_random(duels, 120, likes(ELSEWHERE, "model"), seed=1)
    attach_random(duels, 12, likes(PEAK, "ann"))
    ours, its_own = duels.recommend(), duels.recommend(judge="model")
    assert distance(ours.params, PEAK) < 0.35
    assert distance(its_own.params, ELSEWHERE) < 0.15
    assert (ours.answers, its_own.answers) == (12, 120)
    assert "agree" in ours.judge_notes["model"]


def test_a_good_proxy_saves_answers(make_in_memory):
    attach_random(duels := make_in_memory(), 6, likes(PEAK, "ann"))
    alone = distance(duels.recommend().params, PEAK)
    duels.set_role("model", "proxy")
    attach_random(duels, 120, likes(PEAK, "model"), seed=1)
    assert distance(duels.recommend().params, PEAK) < min(0.1, alone)


@pytest.mark.parametrize("workshop", [OnOptuna, OnAx])
@pytest.mark.slow
def test_an_objective_helps_only_as_far_as_the_judge_agrees(workshop):
    for peak, within in ((PEAK, 0.15), (ELSEWHERE, 0.35)):
        shop = workshop(ONE)
        for x, y in np.random.default_rng(0).random((40, 2)).tolist():
            shop.complete(shop.begin({"x": x, "y": y})[0], {"loss": -cone({"x": x, "y": y})})
        shop.duels.optimize(lambda duel, peak=peak: likes(peak, None)(*duel.options, None)["winner"], 12, finished=True)
        advice = shop.duels.recommend()
        assert distance(advice.best_seen, peak) < within
        assert "objective" in advice.judge_notes


@pytest.mark.parametrize("workshop", [OnOptuna, OnAx])
@pytest.mark.parametrize(("price", "low", "high"), [(0.5, 0, 0.3), (0.005, 0.6, 1)])
@pytest.mark.slow
def test_new_trials_go_to_the_wanted_part_of_the_front(workshop, price, low, high):
    def wanted(outcomes):
        return outcomes["accuracy"] - price * outcomes["size (MB)"]

    done = work(shop := workshop(TRADE_OFF), 10)
    shop.duels.optimize(lambda duel: np.argmax([*map(wanted, duel.outcomes)]), 8, finished=True)
    done |= (later := work(shop, 3))
    assert low <= np.median([setting["x"] for setting in later.values()]) <= high
    advice = shop.duels.recommend()
    assert advice.params == done[advice.trial]
    assert advice.front[advice.trial] == {name: measure(advice.params)[name] for name in TRADE_OFF}
    assert wanted(measure(advice.params)) >= sorted(wanted(measure(setting)) for setting in done.values())[-4]
