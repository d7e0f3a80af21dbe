"""A region is blamed for crashes as far as it explains them better than chance does."""

import numpy as np
import pytest
from scipy.special import betaln

import duelsampler as ds
from duelsampler.model import crashes
from duelsampler.space.space import Space

CUBE = Space(dict.fromkeys("abcd", ds.Float(0, 1)))


def test_the_chances_are_those_of_a_sum_over_all_thresholds(monkeypatch):
    monkeypatch.setattr(crashes, "_SHAPES", (0.5, 0, 0))
    monkeypatch.setattr(crashes, "_DRAWS", 20_000)
    x, crashed = np.array([0.1, 0.3, 0.4, 0.6, 0.75, 0.9]), np.array([0, 0, 0, 0, 1, 1], bool)
    asked, cuts = np.array([0.05, 0.5, 0.68, 0.8, 0.97]), np.linspace(0, 1, 2001)[:, None]

    def beta(prior, rows):
        a, b = prior[0] + (rows & crashed).sum(axis=-1), prior[1] + (rows & ~crashed).sum(axis=-1)
        return np.exp(betaln(a, b) - betaln(*prior)), a / (a + b)

    inside, holds = np.vstack([x > cuts, x < cuts]), np.vstack([asked > cuts, asked < cuts])
    (within, high), (beyond, low) = beta(crashes._INSIDE, inside), beta(crashes._OUTSIDE, ~inside)
    weights = within * beyond * (high > low) / len(inside)
    excess = np.maximum(high - low, 0) / (1 - low) * inside.any(axis=1)
    expected = (weights * excess) @ holds / (weights.sum() + beta(crashes._OUTSIDE, x > 0)[0])
    found = crashes.Crashes(Space({"x": ds.Float(0, 1)}), x[:, None], crashed).chance(asked[:, None])
    assert found == pytest.approx(expected, abs=0.01)


REGIONS = {
    "a wall": lambda x: x[:, 0] > 0.7,
    "an oblique wall": lambda x: x[:, 0] + x[:, 1] > 1.2,
    "two walls": lambda x: (x[:, 0] > 0.75) | (x[:, 2] < 0.25),
    "a band": lambda x: abs(x[:, 1] - 0.5) < 0.15,
}


@pytest.mark.parametrize("region", REGIONS)
def test_a_region_is_found_among_crashes_by_chance(region):
    right = []
    for rng in map(np.random.default_rng, range(6)):
        points, asked = rng.random((120, 4)), rng.random((1000, 4))
        chance = crashes.Crashes(CUBE, points, REGIONS[region](points) | (rng.random(120) < 0.05)).chance(asked)
        right.append(np.mean((chance > 0.5) == REGIONS[region](asked)))
    assert min(right) > 0.75
    assert np.mean(right) > 0.9


def test_crashes_by_chance_bar_little():
    barred = []
    for rng in map(np.random.default_rng, range(20)):
        chance = crashes.Crashes(CUBE, rng.random((40, 4)), rng.random(40) < 0.2).chance(rng.random((500, 4)))
        barred.append(np.mean(chance > 0.4))
    assert np.mean(barred) < 0.05


@pytest.mark.parametrize("first", [0, 5])
def test_a_stretch_of_crashes_that_has_ended_bars_nothing(first):
    """The trials that work lie close together, as a sampler that had fled the crashes would put them."""
    rng = np.random.default_rng(0)
    points, crashed = 0.4 + 0.1 * rng.random((25, 4)), (first <= np.arange(25)) & (np.arange(25) < first + 15)
    points[crashed], asked = rng.random((15, 4)), rng.random((500, 4))
    assert crashes.Crashes(CUBE, points, crashed).chance(asked).mean() < 0.1
    order = rng.permutation(25)
    assert crashes.Crashes(CUBE, points[order], crashed[order]).chance(asked).mean() > 0.6


def test_a_parameter_that_was_never_reached_is_no_cause():
    points = np.random.default_rng(0).random((30, 4))
    points[crashed := points[:, 0] > 0.6, 1:] = np.nan
    assert crashes.Crashes(CUBE, points, crashed).chance(
        np.array([[0.2, 0.5, 0.5, 0.5], [0.9, 0, 1, 0]])
    ) == pytest.approx([0, 1], abs=0.1)


def test_a_choice_is_given_up_by_degrees():
    space, choices = Space({"kind": ds.Categorical(list("abcd"))}), np.arange(4.0)[:, None]
    never, once, thrice, spared = crashes.Crashes(space, choices[[1, 2, 2, 2, 3, 3]], np.arange(6) < 5).chance(choices)
    assert 0 == never == spared < once < 0.5 < 0.9 < thrice < 1
