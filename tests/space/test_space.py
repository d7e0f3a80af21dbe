import numpy as np
import pytest

import duelsampler as ds
from duelsampler.space.space import Space
from tests.support import SQUARE, plain, play


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: ds.Float(2, 1), "reversed"),
        (lambda: ds.Float(0, 1, log=True), "above zero"),
        (lambda: ds.Float(0, np.nan), "finite"),
        (lambda: ds.Float("0", 1), "number"),
        (lambda: ds.Float(0, 1, step=0), "step"),
        (lambda: ds.Int(0.5, 3), "whole"),
        (lambda: ds.Categorical([]), "at least one"),
        (lambda: ds.Categorical("abc"), "list"),
        (lambda: ds.Categorical({"a", "b"}), "no order"),
        (lambda: ds.Categorical(["a", "a"]), "'a' more than once"),
        (lambda: ds.Categorical(range(5001)), "limit is 5,000"),
        (lambda: ds.Optimizer({"a": ds.Categorical(range(257)), "b": ds.Float(0, 1)}), "limit is 256"),
        (lambda: ds.Ordinal([(1, 2)]), "strings, numbers"),
        (lambda: ds.Ordinal(range(10**12)), "limit is 10,000"),
        (lambda: ds.Int(0, 10**400), "too large"),
        (lambda: ds.Float(0, 10**400), "too large"),
        (lambda: ds.Int(10**30, 10**30 + 5), "too far from zero"),
        (lambda: ds.Float(1, 360, log=True, circular=True), "log scale"),
        (lambda: ds.Float(0, 360, step=7, circular=True), "must divide"),
        (lambda: plain({}), "empty"),
        (lambda: plain({"x": ds.Float(1, 1)}), "only one setting"),
        (lambda: plain({"x": (0, 1)}), "'x' must be a Float"),
        (lambda: plain({f"x{i}": ds.Float(0, 1) for i in range(101)}), "limit is 100"),
        (lambda: plain(model="conic"), "model"),
        (lambda: plain(strategy="best"), "strategy"),
        (lambda: plain(seed=1.5), "seed"),
        (lambda: plain(start={"x": 2, "y": 0}), "start: parameter 'x'"),
        (lambda: plain(candidates=[{"x": 0, "y": 0}] * 2), "two different"),
        (lambda: plain(candidates=[{"x": 0, "y": 0}] * 10_001), "limit is 10,000"),
        (lambda: plain(model=ds.Cone(mean=[0, 0, 0])), "3 entries"),
        (lambda: ds.Cone(scale=-1), "above zero"),
        (lambda: ds.Cone(covariance=[[1, 2], [2, 1]]), "positive definite"),
    ],
)
def test_bad_definitions(build, message):
    with pytest.raises((ValueError, TypeError), match=message):
        build()


@pytest.mark.parametrize(
    ("parameter", "values"),
    [
        (ds.Float(0, 0.3, step=0.1), [0.0, 0.1, 0.2, 0.3]),
        (ds.Float(0, 1, step=0.4), [0.0, 0.4, 0.8]),
        (ds.Int(np.int32(8), 32.0, step=8), [8, 16, 24, 32]),
        (ds.Int(1, 5, log=True), [1, 2, 3, 4, 5]),
        (ds.Ordinal(["s", "m", "l"]), ["s", "m", "l"]),
        (ds.Categorical([None, True, 1, "1"]), [None, True, 1, "1"]),
    ],
)
@pytest.mark.parametrize("strategy", ["auto", "thompson"])
def test_every_value_is_proposed_exactly(parameter, values, strategy):
    texts, proposed = list(map(repr, values)), set()
    for favourite, text in enumerate(texts):

        def utility(setting, favourite=favourite):
            return -abs(texts.index(repr(setting["p"])) - favourite)

        asked = play(plain({"p": parameter}, strategy=strategy), 5, utility)
        proposed |= (shown := {repr(option["p"]) for duel in asked for option in duel.options})
        assert text in shown
    assert proposed == set(texts)


@pytest.mark.parametrize("seed", range(20))
def test_settings_survive_a_round_trip(seed):
    rng = np.random.default_rng(seed)
    size = 10.0 ** rng.integers(-12, 13)
    space = Space(
        {
            "linear": ds.Float(-size, size * rng.uniform(0, 2)),
            "log": ds.Float(size, size * rng.uniform(2, 1e6), log=True),
            "stepped": ds.Float(size, 9 * size, step=size / 4),
            "int": ds.Int(1, rng.integers(2, 10**9), log=bool(seed % 2)),
            "fixed": ds.Int(3, 3),
        }
    )
    points = np.vstack([space.sample(rng, 20), np.zeros(4), np.ones(4)])
    settings = [space.decode(point) for point in points]
    assert [space.clean(setting, "It") for setting in settings] == settings
    np.testing.assert_allclose(space.encode(settings), points, atol=1e-9)
    assert settings[-1]["log"] == space.parameters["log"].high
    assert settings[-2]["log"] == space.parameters["log"].low


@pytest.mark.parametrize(
    "call",
    [
        lambda: plain({"p": ds.Ordinal(range(10_000))}, start={"p": -1}),
        lambda: plain({"p": ds.Ordinal(["a", "b"])}, start={"p": "z" * 10_000}),
        lambda: plain({"p": list(range(10_000))}),
        lambda: plain(list(range(10_000))),
        lambda: plain(start=list(range(10_000))),
        lambda: plain(start={"z" * 10_000: 1}),
        lambda: plain(reuse=list(range(10_000))),
        lambda: plain(model="z" * 10_000),
        lambda: plain().ask(judge=list(range(10_000))),
        lambda: plain().skip(list(range(10_000))),
        lambda: plain().skip("z" * 10_000),
    ],
)
def test_a_long_value_gets_a_short_message(call):
    with pytest.raises((ValueError, TypeError)) as raised:
        call()
    assert len(str(raised.value)) < 300


def test_categories_have_no_order():
    optimizer = plain({"kind": ds.Categorical(list("abcd"))})
    for _ in range(10):
        optimizer.tell(optimizer.attach([{"kind": "a"}, {"kind": "d"}]), winner=0)
    chances = optimizer.recommend().choices["kind"]
    assert chances["b"] == pytest.approx(chances["c"], abs=0.1)
    assert chances["d"] < 0.02
    assert sum(chances.values()) == pytest.approx(1)


def test_start_and_reuse():
    start = {"x": 0.11, "y": 0.22}
    asked = play(plain(start=start, reuse=True), 8)
    assert start in asked[0].options
    for index, duel in enumerate(asked[1:], 1):
        assert sum(any(option in before.options for before in asked[:index]) for option in duel.options) == 1


@pytest.mark.slow
def test_candidates():
    pool = [dict(zip(SQUARE, row, strict=True)) for row in np.random.default_rng(0).random((10_000, 2)).tolist()]
    optimizer = plain(candidates=pool)
    assert all(option in pool for duel in play(optimizer, 25) for option in duel.options)
    best = optimizer.recommend().params
    assert best in pool
    assert best == pytest.approx({"x": 0.3, "y": 0.7}, abs=0.08)
    with pytest.raises(ValueError, match="not one of the candidates"):
        optimizer.attach([pool[0], {"x": 0.5, "y": 0.5}])
