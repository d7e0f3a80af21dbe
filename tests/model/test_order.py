"""What a result says depends on which answers there are, and not on their order."""

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.special import ndtr
from scipy.stats import norm

import duelsampler as ds
from tests.support import SQUARE, cone, plain

ITEMS = {"item": ds.Categorical(list("abcdef"))}
X, Y = {"item": "x"}, {"item": "y"}


def said(kind, draw, merit, rng):
    """A function that tells a run one answer of this kind, from a simulated judge."""
    options = draw(4 if kind in ("ranking", "best of four") else 2)
    felt = np.array([merit(option) for option in options]) + rng.normal(size=len(options))
    gap, winner = np.ptp(felt), int(felt.argmax())
    if kind == "rating":
        return lambda run: run.rate(options[0], round(felt[0]))
    verdict = {
        "ranking": {"ranking": np.argsort(-felt)},
        "tie": {"tie": True} if gap < 1 else {"winner": winner},
        "strength": {"winner": winner, "strength": int(min(1 + gap / 1.5, 3))},
        "seconds": {"winner": winner, "seconds": 1 / gap},
        "side": {"winner": winner, "shown": rng.permutation(2)},
        "judges": {"winner": winner, "judge": str(rng.integers(3))},
        "failure": {"failed": [0]} if merit(options[0]) < -3.5 else {"winner": winner},
    }.get(kind, {"winner": winner})
    return lambda run: run.tell(run.attach(options), **verdict)


@pytest.mark.parametrize("space", [ITEMS, SQUARE], ids=["items", "ranges"])
@pytest.mark.parametrize(
    "kind", ["pick", "tie", "ranking", "best of four", "strength", "seconds", "rating", "side", "judges", "failure"]
)
@pytest.mark.slow
def test_shuffling_the_log_changes_nothing(kind, space):
    rng = np.random.default_rng(0)

    def draw(count):
        if space is ITEMS:
            return [{"item": item} for item in rng.choice(list("abcdef"), count, replace=False).tolist()]
        return [{"x": x, "y": y} for x, y in rng.random((count, 2)).tolist()]

    merit = (lambda setting: -"abcdef".index(setting["item"])) if space is ITEMS else lambda setting: 6 * cone(setting)
    answers, asked, results = [said(kind, draw, merit, rng) for _ in range(24)], draw(3), []
    for order in (range(24), rng.permutation(24)):
        run = plain(space)
        for index in order:
            answers[index](run)
        chance_best = [row.chance_best for row in run.scores(asked)]
        results.append((run.recommend().params, [run.win_probability(*asked[:2]), *chance_best]))
    (first_pick, first), (second_pick, second) = results
    assert first == pytest.approx(second, abs=1e-6)
    assert first_pick == pytest.approx(second_pick, abs=0.05)


def counted(wins, losses, order):
    run = plain({"item": ds.Categorical(["x", "y"])})
    for winner in ([0] * wins + [1] * losses)[::order]:
        run.tell(run.attach([X, Y]), winner=winner)
    return run


@pytest.mark.parametrize("order", [1, -1])
def test_thirty_wins_and_twenty_losses_match_quadrature(order):
    def density(margin):
        return norm.pdf(margin, scale=1.5) * (2 * ndtr(margin)) ** 30 * (2 * ndtr(-margin)) ** 20

    run = counted(30, 20, order)
    expected = quad(density, 0, 3)[0] / quad(density, -3, 3)[0]
    assert run.recommend().choices["item"]["x"] == pytest.approx(expected, abs=0.02)
    assert not run.should_stop()


@pytest.mark.parametrize("order", [1, -1])
def test_six_hundred_wins_in_a_thousand_are_a_chance_of_six_in_ten(order):
    assert counted(600, 400, order).win_probability(X, Y) == pytest.approx(0.6, abs=0.005)
