import math

import pytest

import duelsampler as ds
from tests.support import plain, play

A, B, C = {"x": 0.2, "y": 0.2}, {"x": 0.8, "y": 0.3}, {"x": 0.5, "y": 0.9}
MODELS = ["auto", "cone", "bell", "parabola"]


def assert_sensible(optimizer):
    duel, advice = optimizer.ask(), optimizer.recommend()
    assert duel.options[0] != duel.options[1]
    assert all(0 <= value <= 1 for setting in (*duel.options, advice.params) for value in setting.values())
    assert all(math.isfinite(end) for interval in advice.intervals.values() for end in interval)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(
    "wins",
    [
        pytest.param([(A, B), (B, A)] * 4, id="both ways"),
        pytest.param([(A, B), (B, C), (C, A)] * 3, id="a cycle"),
        pytest.param([(A, {"x": 0.2 + 1e-9, "y": 0.2})] * 6, id="1e-9 apart"),
    ],
)
def test_contradictions(model, wins):
    optimizer = plain(model=model)
    for pair in wins:
        optimizer.tell(optimizer.attach(pair), winner=0)
    assert_sensible(optimizer)
    assert 0.2 < optimizer.win_probability(*wins[0]) < 0.8
    assert not optimizer.should_stop()


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.slow
def test_one_option_wins_forty_times_running(model):
    optimizer = plain(model=model, strategy="thompson", start=A)
    play(optimizer, 40, lambda setting: setting == A)
    assert_sensible(optimizer)
    assert optimizer.recommend().best_seen == A


@pytest.mark.parametrize("model", ["auto", "cone"])
@pytest.mark.slow
def test_a_peak_in_a_corner(model):
    optimizer = plain(model=model)
    asked = play(optimizer, 30, lambda s: s["x"] - s["y"])
    assert optimizer.recommend().params == pytest.approx({"x": 1, "y": 0}, abs=0.12)
    assert any(option["x"] == 1 for duel in asked for option in duel.options)
    assert any(option["y"] == 0 for duel in asked for option in duel.options)


def test_tiny_and_huge_bounds_and_a_single_value():
    optimizer = plain({"tiny": ds.Float(1e-12, 3e-12), "huge": ds.Float(1e12, 1e12 + 1000), "one": ds.Float(5, 5)})
    play(optimizer, 25, lambda s: -math.hypot(s["tiny"] / 2e-12 - 1, (s["huge"] - 1e12) / 1000 - 0.25))
    advice = optimizer.recommend()
    assert advice.params["tiny"] / 1e-12 == pytest.approx(2, abs=0.2)
    assert advice.params["huge"] - 1e12 == pytest.approx(250, abs=100)
    assert advice.intervals["one"] == (5, 5)
    assert len(set(str(advice).splitlines()[2].split()[2:])) == 3  # The two ends print differently.


@pytest.mark.slow
def test_a_fit_that_diverges_still_gives_a_duel():
    optimizer = plain(model=ds.Parabola(scale=1e300))
    with pytest.warns(RuntimeWarning, match="diverged"):
        play(optimizer, 14)
        assert_sensible(optimizer)
        assert "diverged" in optimizer.recommend().warnings[0]
        assert not optimizer.should_stop()
    assert len(optimizer.history) == 14
