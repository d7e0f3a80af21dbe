"""A space that changes in mid-run, and one that is circular."""

import numpy as np
import pytest

import duelsampler as ds
from tests.support import attach_random, plain, play, truthful


def options_of(asked):
    return [option for duel in asked for option in duel.options]


@pytest.mark.parametrize("settings", [{}, {"reuse": True}, {"strategy": "thompson"}])
@pytest.mark.slow
def test_a_narrowed_range_is_kept_to(settings):
    def utility(setting):
        return -abs(setting["x"] - 8)

    optimizer = plain({"x": ds.Float(0, 10)}, **settings)
    play(optimizer, 12, utility)
    history = optimizer.history
    optimizer.change_space({"x": ds.Float(0, 5)})
    assert optimizer.history == history
    assert 4.5 < optimizer.recommend().params["x"] <= 5  # The old answers still teach.
    shown = options_of([*play(optimizer, 4, utility), optimizer.ask(5, line=True)])
    advice = optimizer.recommend()
    assert max(s["x"] for s in [*shown, advice.params, advice.best_seen, *advice.alternatives]) <= 5
    assert advice.intervals["x"][1] <= 5


def test_a_widened_range_is_searched():
    optimizer = plain({"x": ds.Float(0, 1)})
    play(optimizer, 8, lambda s: -abs(s["x"] - 3))
    optimizer.change_space({"x": ds.Float(0, 4)})
    play(optimizer, 16, lambda s: -abs(s["x"] - 3))
    assert optimizer.recommend().params["x"] == pytest.approx(3, abs=0.3)


@pytest.mark.parametrize(
    ("before", "after", "values"),
    [
        (ds.Float(0, 1), ds.Float(0.2, 0.8, step=0.3), {0.2, 0.5, 0.8}),
        (ds.Int(1, 100, log=True), ds.Int(-4, 4, step=4), {-4, 0, 4}),
        (ds.Float(0, 10), ds.Ordinal([1, 2, 20]), {1, 2, 20}),
        (ds.Ordinal(["s", "m", "l"]), ds.Ordinal(["xs", "s", "l"]), {"xs", "s", "l"}),
        (ds.Categorical(["a", "b", "c"]), ds.Categorical(["d", "c"]), {"c", "d"}),
        (ds.Float(0, 1), ds.Float(0.25, 0.25), {0.25}),
        (ds.Int(3, 3), ds.Int(4, 5), {4, 5}),
    ],
)
def test_new_steps_and_choices(tmp_path, before, after, values):
    optimizer = plain({"p": before, "y": ds.Float(0, 1)}, reuse=True)
    play(optimizer, 2, lambda s: s["y"])
    optimizer.change_space({"y": ds.Float(0, 1), "p": after})
    optimizer.save(tmp_path / "run.json")
    loaded = ds.Optimizer.load(tmp_path / "run.json")
    assert loaded.history == optimizer.history
    asked = [loaded.ask(8) for _ in range(3)]
    assert asked == [optimizer.ask(8) for _ in range(3)]
    space = loaded.backend.space()
    offered = {space.decode(point)["p"] for point in space.sample(np.random.default_rng(0), 100)}
    assert {option["p"] for option in options_of(asked)} <= offered == values
    assert loaded.recommend().params["p"] in values


def test_what_the_new_space_forbids():
    start, inside, other = {"x": 0.9, "y": 0.9}, {"x": 0.1, "y": 0.1}, {"x": 0.2, "y": 0.2}
    optimizer = plain(start=start)
    attach_random(optimizer, 10, truthful)
    forbidden, kept = optimizer.attach([start, inside]), optimizer.attach([inside, other])
    optimizer.change_space({"x": ds.Float(0, 0.5), "y": ds.Float(0, 1)})
    assert optimizer.pending == [kept]
    with pytest.raises(ValueError, match="was skipped"):
        optimizer.tell(forbidden, winner=0)
    optimizer.undo(forbidden)
    assert optimizer.pending == [kept]
    for call in (lambda: optimizer.attach([start, inside]), lambda: optimizer.rate(start, 1)):
        with pytest.raises(ValueError, match=r"'x' is 0\.9, outside"):
            call()
    assert optimizer.recommend().beats_start > 0.5
    assert optimizer.win_probability({"x": 0.3, "y": 0.7}, start) > 0.5


def test_constraints_stay_unless_they_are_replaced():
    space = {"x": ds.Float(0, 2), "y": ds.Float(0, 2)}
    optimizer = plain(constraints=[ds.Linear({"x": 1, "y": 1}, upper=1)])
    optimizer.change_space(space)
    assert max(sum(option.values()) for option in optimizer.ask(8).options) <= 1
    optimizer.change_space(space, constraints=[ds.Linear({"x": 1, "y": 1}, lower=3)])
    assert optimizer.pending == []
    assert min(sum(option.values()) for option in optimizer.ask(8).options) >= 3


@pytest.mark.parametrize(
    ("space", "message"),
    [
        ({"x": ds.Float(0, 1)}, "missing parameter 'y'"),
        ({"x": ds.Float(0, 1), "y": ds.Float(0, 1), "z": ds.Float(0, 1)}, "names 'z'"),
        ({"x": ds.Float(0, 1), "y": ds.Ordinal(["a", "b"])}, "'y'"),
        ({"x": ds.Float(0, 0), "y": ds.Float(1, 1)}, "only one setting"),
        ({"x": ds.Float(2, 3), "y": ds.Float(0, 1)}, "infeasible"),
        ([("x", ds.Float(0, 1))], "must be a dict"),
    ],
)
def test_a_bad_space_changes_nothing(space, message):
    optimizer, twin = (plain(constraints=[ds.Linear({"x": 1}, upper=1.5)]) for _ in range(2))
    with pytest.raises((ValueError, TypeError), match=message):
        optimizer.change_space(space)
    assert optimizer.ask() == twin.ask()


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.slow
def test_a_hue_whose_peak_is_where_its_bounds_meet(seed):
    optimizer = plain({"hue": ds.Float(0, 360, circular=True)}, seed=seed)
    asked = play(optimizer, 25, lambda s: np.cos(np.radians(s["hue"])), noise=0.03, seed=seed)
    assert all(0 <= option["hue"] < 360 for option in options_of(asked))
    advice = optimizer.recommend()
    low, high = optimizer.recommend(level=0.99).intervals["hue"]
    assert min(advice.params["hue"], 360 - advice.params["hue"]) < 15
    assert 0 <= high < low < 360  # It runs through the seam.
    assert all(min(end, 360 - end) < 50 for end in advice.intervals["hue"])  # Over 16 seeds: 23, with a spread of 9.
    assert not any("bound" in warning for warning in advice.warnings)
    with pytest.raises(ValueError, match="same setting"):
        optimizer.attach([{"hue": 0}, {"hue": 360}])


def test_a_circle_in_steps_has_each_point_once():
    optimizer = plain({"hue": ds.Float(0, 360, step=90, circular=True)})
    assert sorted(option["hue"] for option in optimizer.ask(4).options) == [0, 90, 180, 270]
    with pytest.raises(ValueError, match="only 4 settings"):
        optimizer.ask(5)
