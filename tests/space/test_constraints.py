import numpy as np
import pytest

import duelsampler as ds
from duelsampler.space.space import Space
from tests.support import SQUARE, plain, play


@pytest.mark.slow
def test_a_peak_on_the_edge_is_found():
    optimizer = plain(constraints=[ds.Linear({"x": 1, "y": 1}, upper=1)])
    asked = play(optimizer, 30, lambda s: -np.hypot(s["x"] - 0.6, s["y"] - 0.8), noise=0.003)
    best = optimizer.recommend().params
    assert all(s["x"] + s["y"] <= 1 for s in [best, *(o for duel in asked for o in duel.options)])
    assert best == pytest.approx({"x": 0.4, "y": 0.6}, abs=0.08)


def test_a_thousandth_of_the_box():
    optimizer = plain(constraints=[ds.Linear({"x": 1, "y": 1}, upper=0.0447)])
    asked = play(optimizer, 30, lambda s: -np.hypot(s["x"] - 0.01, s["y"] - 0.02), noise=3e-4)
    assert all(option["x"] + option["y"] <= 0.0447 for duel in asked for option in duel.options)
    assert optimizer.recommend().params == pytest.approx({"x": 0.01, "y": 0.02}, abs=0.003)


def test_an_equality():
    optimizer = plain(constraints=[ds.Linear({"x": 1, "y": 2}, lower=1, upper=1)])
    asked = play(optimizer, 15, lambda s: -abs(s["x"] - 0.4))
    assert all(o["x"] + 2 * o["y"] == pytest.approx(1, abs=1e-9) for duel in asked for o in duel.options)
    assert optimizer.recommend().params["x"] == pytest.approx(0.4, abs=0.08)


@pytest.mark.parametrize("seed", range(15))
def test_rounding_never_breaks_a_constraint(seed):
    rng = np.random.default_rng(seed)
    parameters = {
        "a": ds.Int(0, 9),
        "b": ds.Float(0, 5, step=0.25),
        "c": ds.Float(0.1, 10, log=True) if seed % 2 else ds.Int(1, 10),
        "d": ds.Ordinal([1, 2, 4, 8]),
    }
    inside, weights = np.array([4, 2.5, 3, 2]), rng.normal(size=(3, 4))
    limits = weights @ inside + rng.uniform(0.2, 2, 3)
    constraints = [ds.Linear(dict(zip("abcd", w, strict=True)), upper=b) for w, b in zip(weights, limits, strict=True)]
    space = Space(parameters, constraints)
    points = space.settle(rng.uniform(-0.2, 1.2, (100, 4)), rng.exponential(size=(100, 4)))
    values = np.array([list(space.decode(point).values()) for point in points])
    assert (values @ weights.T <= limits + 1e-11).all()
    assert len(np.unique(values, axis=0)) > 10


@pytest.mark.parametrize(
    ("space", "constraint", "message"),
    [
        (SQUARE, ds.Linear({"x": 1, "y": 1}, lower=2.5), "infeasible"),
        ({"n": ds.Int(0, 9), "m": ds.Int(0, 9)}, ds.Linear({"n": 2, "m": 2}, lower=4.5, upper=5.5), "infeasible"),
        ({"n": ds.Ordinal([1, 2, 8])}, ds.Linear({"n": 1}, lower=3, upper=7), "infeasible"),
        (SQUARE, ds.Linear({"xx": 1}, upper=1), "Did you mean 'x'"),
        ({"k": ds.Categorical([1, 2])}, ds.Linear({"k": 1}, upper=1), "categorical"),
    ],
)
def test_impossible_constraints_are_refused_at_once(space, constraint, message):
    with pytest.raises(ValueError, match=message):
        plain(space, constraints=[constraint])


def test_the_users_own_settings_must_keep_to_constraints():
    with pytest.raises(ValueError, match="start breaks the constraint"):
        plain(constraints=[ds.Linear({"x": 1}, upper=0.5)], start={"x": 0.6, "y": 0})
