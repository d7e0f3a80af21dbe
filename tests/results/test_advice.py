"""What a recommendation says, and that it says no more than the answers support. Every judge is simulated."""

import re

import numpy as np
import pytest

import duelsampler as ds
from tests.support import attach_random, cone, plain, play, truthful


def said(advice, words):
    return any(words in warning for warning in advice.warnings)


def two_hills(setting):
    return max(-np.hypot(setting["x"] - 0.15, setting["y"] - 0.2), -np.hypot(setting["x"] - 0.85, setting["y"] - 0.8))


@pytest.mark.slow
def test_a_second_favourite_is_a_result_and_no_warning():
    optimizer, single = plain(), plain()
    attach_random(optimizer, 300, lambda a, b, rng: {"winner": int(two_hills(b) > two_hills(a))})
    attach_random(single, 120, truthful)
    advice = optimizer.recommend()
    [other] = advice.alternatives
    assert min(two_hills(advice.params), two_hills(other)) > -0.2
    assert abs(advice.params["x"] - other["x"]) > 0.4
    assert "quite different setting" in advice.summary
    assert not advice.warnings
    assert (single.recommend().alternatives, single.recommend().warnings) == ((), [])


def test_the_papers_model_says_when_one_peak_is_not_enough():
    optimizer = plain(model="cone")
    attach_random(optimizer, 300, lambda a, b, rng: {"winner": int(two_hills(b) > two_hills(a))})
    assert said(optimizer.recommend(), "One peak does not explain")


def test_the_summary_follows_the_run():
    optimizer = plain({"x": ds.Float(0, 1)}, start={"x": 0.9})
    stages = [optimizer.recommend()]
    for turn in range(60):
        play(optimizer, 1, lambda s: -abs(s["x"] - 0.3), noise=0.03, seed=turn)
        if turn == 1 or optimizer.should_stop():
            stages.append(optimizer.recommend())
        if len(stages) == 3:
            break
    nothing, little, done = stages
    assert [advice.answers for advice in stages] == [0, 2, turn + 1]
    assert "Answer some duels" in nothing.summary
    assert "too early" in little.summary
    assert not said(little, "look random")
    assert "You can stop" in done.summary
    assert done.beats_start > 0.95
    assert all(2 <= len(re.findall(r"\.( |$)", advice.summary)) <= 3 for advice in stages)


def test_a_start_at_the_peak_is_not_said_to_be_beaten():
    optimizer = plain(start={"x": 0.3, "y": 0.7})
    play(optimizer, 25)
    assert optimizer.recommend().beats_start < 0.9
    assert plain().recommend().beats_start is None


@pytest.mark.slow
def test_coin_flips_get_no_confident_sentence():
    claims = []
    for seed in range(6):
        optimizer, rng = plain(seed=seed, start={"x": 0.5, "y": 0.5}), np.random.default_rng(seed)
        for _ in range(20):
            optimizer.tell(optimizer.ask(), winner=rng.integers(2))
            assert not optimizer.should_stop()
        claims.append((advice := optimizer.recommend()).beats_start)
        assert "only a guess" in advice.summary
        assert not said(advice, "Widen")
    assert max(claims) < 0.9
    assert np.mean(claims) < 0.7


@pytest.mark.parametrize("kind", ["ratings", "rankings", "best of six", "sliders"])
@pytest.mark.slow
def test_no_kind_of_random_answer_gets_a_confident_sentence(kind):
    optimizer, rng = plain(), np.random.default_rng(0)
    for _ in range(12):
        settings = [{"x": x, "y": y} for x, y in rng.random((6, 2))]
        if kind == "ratings":
            for setting in settings:
                optimizer.rate(setting, rng.integers(1, 10))
        elif kind == "rankings":
            optimizer.tell(optimizer.attach(settings), ranking=rng.permutation(6))
        else:
            optimizer.tell(optimizer.ask(6, line=kind == "sliders"), winner=rng.integers(6))
    assert "only a guess" in optimizer.recommend().summary
    assert not optimizer.should_stop()


def test_a_mild_but_steady_liking_is_a_result():
    optimizer, options = plain({"mode": ds.Categorical(["a", "b"])}), [{"mode": "a"}, {"mode": "b"}]
    for turn in range(80):
        optimizer.tell(optimizer.attach(options[:: (-1) ** turn]), winner=(turn + (turn % 8 < 2)) % 2)
    assert "the best setting found is mode = a" in optimizer.recommend().summary


def test_many_coin_flips_are_called_random():
    optimizer = plain()
    attach_random(optimizer, 200, lambda a, b, rng: {"winner": rng.integers(2)})
    assert said(optimizer.recommend(), "look random")


@pytest.mark.slow
def test_a_one_sided_judge_is_named_and_a_newcomer_is_not_scored():
    optimizer = plain()
    for _ in range(20):
        optimizer.tell(optimizer.ask(), winner=0, judge="left")
        assert not optimizer.should_stop()
    optimizer.tell(optimizer.ask(), winner=1, judge="new")
    advice = optimizer.recommend()
    assert said(advice, "'left' is one-sided: they picked the option shown first in 20 of 20 answers")
    assert advice.judges["left"] < 0.1
    assert "Judge new: 1 answer, too few to tell" in str(advice)


@pytest.mark.slow
def test_a_judge_who_never_errs_is_let_go():
    optimizer = plain()
    for _ in range(90):
        play(optimizer, 1, noise=0)
        if optimizer.should_stop():
            break
    assert optimizer.should_stop()
    assert cone(optimizer.recommend().params) > -0.03


@pytest.mark.slow
def test_a_peak_behind_a_wall_of_failures():
    optimizer = plain()
    for _ in range(40):
        a, b = (duel := optimizer.ask()).options
        failed = [index for index, option in enumerate(duel.options) if option["x"] > 0.2]
        optimizer.tell(duel, winner=None if failed else int(cone(b) > cone(a)), failed=failed)
    advice = optimizer.recommend()
    assert said(advice, "against the edge")
    assert np.mean(advice.intervals["x"]) < 0.22


def test_no_choice_is_recommended_when_all_have_failed():
    optimizer = plain({"kind": ds.Categorical(["a", "b"])})
    optimizer.tell(optimizer.ask(), failed=[0, 1])
    advice = optimizer.recommend()
    assert advice.params == {}
    assert "none can be recommended" in advice.summary


@pytest.mark.slow
def test_every_one_of_many_choices_is_shown_and_the_run_ends():
    merits = np.random.default_rng(0).permutation(30)
    optimizer, shown = plain({"picture": ds.Categorical(list(range(30)))}), set()
    for turn in range(120):
        [duel] = play(optimizer, 1, lambda s: merits[s["picture"]], noise=0.3, seed=turn)
        shown.update(option["picture"] for option in duel.options)
        assert turn < 40 or len(shown) == 30
        if optimizer.should_stop():
            break
    assert optimizer.should_stop()
    assert merits[optimizer.recommend().params["picture"]] >= 28


@pytest.mark.slow
def test_a_peak_that_is_found_among_many_idle_parameters_is_not_called_a_guess():
    optimizer = plain({name: ds.Float(0, 1) for name in "xyabcdefghij"})
    play(optimizer, 60)
    advice = optimizer.recommend()
    assert cone(advice.params) > -0.05
    assert "only a guess" not in advice.summary
