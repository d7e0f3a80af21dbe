"""What is learned from judges with their own peaks, from contexts, ratings and sliders. Every judge is simulated."""

import numpy as np
import pytest

from tests.support import attach_random, cone, plain, play

NEAR, FAR = (0.25, 0.3), (0.8, 0.75)


def miss(setting, peak):
    return np.hypot(setting["x"] - peak[0], setting["y"] - peak[1])


def answer(duels, peak, count, seed=0, **names):
    rng = np.random.default_rng(seed)
    for _ in range(count):
        duel = duels.ask(**names)
        duels.tell(duel, winner=np.argmin([miss(option, peak) + 0.02 * rng.normal() for option in duel.options]))


@pytest.mark.parametrize(("kind", "words"), [("judge", "tastes differ"), ("context", "differs by context")])
@pytest.mark.slow
def test_opposite_peaks_are_each_found(kind, words):
    optimizer, peaks = plain(), {"one": NEAR, "other": FAR}
    for turn in range(25):
        for name, peak in peaks.items():
            answer(optimizer, peak, 1, seed=turn, **{kind: name})
    for name, peak in peaks.items():
        assert miss(optimizer.recommend(**{kind: name}).params, peak) < 0.1
    near, far = (dict(zip("xy", peak, strict=True)) for peak in peaks.values())
    assert optimizer.win_probability(near, far, **{kind: "one"}) > 0.8
    assert optimizer.win_probability(near, far, **{kind: "other"}) < 0.2
    advice = optimizer.recommend()
    assert any(words in warning for warning in advice.warnings)
    assert "compromise" in advice.summary
    assert all(share > 0.75 for share in advice.judges.values())


@pytest.mark.slow
def test_a_newcomer_starts_from_the_others_and_then_moves_off():
    optimizer = plain()
    for seed, judge in enumerate("abcd"):
        attach_random(
            optimizer, 25, lambda a, b, rng, j=judge: {"winner": int(miss(b, NEAR) < miss(a, NEAR)), "judge": j}, seed
        )
    advice = optimizer.recommend(judge="new")
    assert miss(advice.params, NEAR) < 0.12
    assert "no answers of its own" in advice.summary
    assert not optimizer.should_stop(judge="new")
    answer(optimizer, FAR, 25, judge="new")
    assert miss(optimizer.recommend(judge="new").params, FAR) < 0.15
    assert miss(optimizer.recommend(judge="a").params, NEAR) < 0.15


@pytest.mark.slow
def test_a_context_for_every_duel_still_finds_the_shared_peak():
    optimizer = plain()
    for prompt in range(30):
        answer(optimizer, NEAR, 1, seed=prompt, context=f"prompt {prompt}")
    assert miss(optimizer.recommend().params, NEAR) < 0.12


def rated(scales):
    optimizer = plain()
    for index, (x, y) in enumerate(np.random.default_rng(0).random((40, 2))):
        optimizer.rate(setting := {"x": x, "y": y}, scales[index % 2](cone(setting)), judge="ab"[index % 2])
    return optimizer.recommend()


@pytest.mark.slow
def test_ratings_are_compared_only_within_a_judge():
    advice = rated([lambda value: value, lambda value: value])
    assert cone(advice.params) > -0.12
    assert advice.answers == 40
    assert "only a guess" not in advice.summary
    assert rated([lambda value: 100 + 9 * value, lambda value: value / 7]).params == pytest.approx(
        advice.params, abs=0.02
    )


@pytest.mark.slow
def test_a_slider_is_a_straight_line_and_teaches_more_than_a_pair():
    widths, misses = [], []
    for seed in range(5):
        slid, paired = plain(seed=seed), plain(seed=seed)
        for _ in range(8):
            duel = slid.ask(8, line=True)
            steps = np.diff([[option["x"], option["y"]] for option in duel.options], axis=0)
            np.testing.assert_allclose(steps, np.tile(steps[0], (7, 1)), atol=1e-6)
            slid.tell(duel, winner=np.argmax([cone(option) for option in duel.options]))
        play(paired, 8)
        widths.append([sum(high - low for low, high in o.recommend().intervals.values()) for o in (slid, paired)])
        misses.append(-cone(slid.recommend().params))
    assert np.divide(*np.mean(widths, axis=0)) < 0.6
    assert np.mean(misses) < 0.08


def test_tied_options_in_a_ranking_are_level_with_each_other():
    optimizer, options = plain(), [{"x": x, "y": 0.5} for x in (0.5, 0.2, 0.8, 1.0)]
    for _ in range(6):
        optimizer.tell(optimizer.attach(options), ranking=[0, [1, 2], 3])
    assert optimizer.win_probability(options[0], options[1]) > 0.8
    assert optimizer.win_probability(options[2], options[3]) > 0.8
    assert 0.3 < optimizer.win_probability(options[1], options[2]) < 0.7
