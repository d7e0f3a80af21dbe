"""The response model against a simulated judge who follows its story, and what each richer answer teaches."""

import numpy as np
import pytest
from scipy.stats import norm

import duelsampler as ds
from duelsampler.model import response
from duelsampler.model.ops import NUMPY
from tests.support import plain

TRAITS = {"lapse": 0.1, "bias": 0.3, "tie": 0.4, "second_step": 0.8, "third_step": 1.1, "haste": 0.6, "typical": 1.5}
TRAITS["idle"] = 0.0
LINE = {"x": ds.Float(0, 1)}


def chance(margin, variance, strength, **more):
    """Of one step of the seven-point scale, where a positive one favours the option shown first."""
    sign = np.sign(strength) or 1
    said = {"side": sign, "tie": float(strength == 0)} | {f"strength{n}": float(abs(strength) >= n) for n in (1, 2, 3)}
    return np.exp(response.log_chance(NUMPY, sign * margin, variance, said | more, TRAITS))


@pytest.mark.parametrize(("margin", "variance"), [(0.0, 0.0), (1.2, 0.0), (-0.7, 2.0), (4.0, 0.5)])
def test_the_seven_steps_match_a_simulated_judge(margin, variance):
    rng = np.random.default_rng(0)
    felt = margin + 0.3 + rng.normal(size=400_000) * np.sqrt(1 + variance)
    steps = np.sign(felt) * np.searchsorted([0.4, 1.2, 2.3], np.abs(felt))
    at_random = np.array([norm.cdf(-0.3) * 2 / 9] * 3 + [1 / 3] + [norm.cdf(0.3) * 2 / 9] * 3)
    expected = 0.9 * np.bincount(steps.astype(int) + 3, minlength=7) / len(felt) + 0.1 * at_random
    chances = [chance(margin, variance, strength) for strength in range(-3, 4)]
    np.testing.assert_allclose(chances, expected, atol=0.003)
    assert sum(chances) == pytest.approx(1)


@pytest.mark.parametrize("idle", [0.0, 0.5, 1.0])
def test_idle_ties_leave_the_chances_a_distribution_and_care_less_for_the_gap(monkeypatch, idle):
    monkeypatch.setitem(TRAITS, "idle", idle)
    assert sum(chance(1.2, 0.5, strength) for strength in range(-3, 4)) == pytest.approx(1)
    assert (chance(3.0, 0.0, 0) == pytest.approx(chance(0.0, 0.0, 0))) == (idle == 1)


@pytest.mark.parametrize(("lapse", "tie", "disagreement"), [(0, 0, 0), (0.3, 0, 0), (0.1, 1.5, 0), (0.05, 0.6, 4)])
def test_a_jnd_wins_three_of_a_simulated_audience_s_decided_duels_in_four(lapse, tie, disagreement):
    rng, traits = np.random.default_rng(0), {"lapse": np.array([lapse]), "tie": np.array([tie]), "idle": 0.0}
    felt = response.JND / response.sharpness(np.array([disagreement]), traits)
    felt = felt + rng.normal(size=200_000) * np.sqrt(1 + disagreement)
    won = (felt > tie).sum() / (np.abs(felt) > tie).sum()
    assert (1 - lapse) * won + lapse / 2 == pytest.approx(0.75, abs=0.012 if lapse else 0.004)


def test_averaged_over_its_speeds_an_answer_has_its_plain_chance():
    speeds = np.linspace(-9, 9, 2001)
    timed = chance(0.8, 0.5, 2, timed=1.0, speed=speeds) * norm.pdf(speeds)
    assert np.trapezoid(timed, speeds) == pytest.approx(chance(0.8, 0.5, 2), abs=1e-4)


def error_of_scores(seed, verdict):
    rng, items = np.random.default_rng(seed), list(range(10))
    run, merits = plain({"item": ds.Categorical(items)}), 1.5 * rng.normal(size=10)
    for _ in range(30):
        pair = rng.choice(10, 2, replace=False)
        felt, luck = np.diff(merits[pair])[0] + rng.normal(), rng.normal()
        run.tell(
            run.attach([{"item": item} for item in pair.tolist()]), winner=int(felt > 0), **verdict(abs(felt), luck)
        )
    scores = np.array([row.score for row in sorted(run.scores(), key=lambda row: row.setting["item"])])
    return 1 - np.corrcoef(scores, merits)[0, 1]


def test_strengths_and_telling_times_teach_and_random_times_do_no_harm():
    verdicts = {
        "plain": lambda felt, luck: {},
        "graded": lambda felt, luck: {"strength": int(min(1 + felt / 1.5, 3))},
        "timed": lambda felt, luck: {"seconds": np.exp(0.2 * luck - 0.4 * felt)},
        "random times": lambda felt, luck: {"seconds": np.exp(luck)},
    }
    errors = {
        name: np.mean([error_of_scores(seed, verdict) for seed in range(10)]) for name, verdict in verdicts.items()
    }
    assert max(errors["graded"], errors["timed"]) < 0.8 * errors["plain"]
    assert errors["random times"] < 1.1 * errors["plain"]


def test_the_size_of_a_difference_in_ratings_counts():
    run = plain({"item": ds.Categorical(list("abc"))})
    for noise in np.random.default_rng(0).normal(size=(12, 3)):
        for item, value in zip("abc", np.array([10, 9, 0]) + 0.3 * noise, strict=True):
            run.rate({"item": item}, value)
    a, b, c = (row.score for row in run.scores())
    assert (b - c) / (a - b) == pytest.approx(9, rel=0.3)


def test_one_slip_of_the_finger_does_not_decide():
    run, rng = plain({"item": ds.Categorical(list("abc"))}), np.random.default_rng(0)
    for _ in range(15):
        for item, value in zip("abc", (7, 5, 3), strict=True):
            run.rate({"item": item}, value + rng.integers(-1, 2))
    run.rate({"item": "c"}, 333)
    assert run.recommend().params == {"item": "a"}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.slow
def test_the_highest_of_several_narrow_peaks_is_found_in_noisy_ratings(seed):
    run, rng, peaks = plain(LINE), np.random.default_rng(seed), {0.47: 1.0, 0.1: 0.75, 0.8: 0.7}
    for turn, x in enumerate(rng.random(4000).tolist()):
        liking = sum(height * np.exp(-(((x - at) / 0.015) ** 2)) for at, height in peaks.items())
        run.rate({"x": x}, round(4 + turn % 50 % 3 + liking + rng.normal()), judge=str(turn % 50))
    advice = run.recommend()
    found = [setting["x"] for setting in (advice.params, *advice.alternatives)]
    assert all(min(abs(x - at) for x in found) < 0.012 for at in peaks)
    assert advice.intervals["x"][0] - 0.005 < 0.47 < advice.intervals["x"][1] + 0.005
    assert "stop here" not in advice.summary
    assert not run.should_stop()
