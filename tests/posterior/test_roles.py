"""Proxies, excluded judges and the start help as far as the people's answers bear them out. All are simulated."""

import numpy as np
import pytest

import duelsampler as ds
from tests.support import attach_random, cone, plain, play, truthful

PROXIES = {
    "good": cone,
    "elsewhere": lambda s: -np.hypot(s["x"] - 0.75, s["y"] - 0.3),
    "reversed": lambda s: -cone(s),
    "random": lambda s: np.sin(1e5 * s["x"]),
}


def with_proxy(kind, seed, values=False):
    run, liking = plain(seed=seed), PROXIES[kind]
    run.set_role("model", "proxy")
    if values:
        for x, y in np.random.default_rng(seed).random((200, 2)).tolist():
            run.rate(setting := {"x": x, "y": y}, liking(setting), judge="model")
    else:
        attach_random(run, 250, lambda a, b, rng: {"winner": int(liking(b) > liking(a)), "judge": "model"}, seed)
    return run


@pytest.mark.parametrize("values", [False, True], ids=["answers", "values"])
@pytest.mark.slow
def test_a_good_proxy_saves_most_answers(values):
    misses = []
    for seed in range(3):
        run = with_proxy("good", seed, values)
        assert "proxies alone" in run.recommend().summary and not run.should_stop()
        play(run, 8, noise=0.02, seed=seed)
        misses.append(-cone((advice := run.recommend()).params))
        assert advice.answers == 8 and "agrees with" in advice.judge_notes["model"]
    assert np.mean(misses) < 0.06


@pytest.mark.parametrize(
    "kind", ["elsewhere", *(pytest.param(k, marks=pytest.mark.slow) for k in ("reversed", "random"))]
)
@pytest.mark.slow
def test_a_misleading_proxy_with_ten_times_the_answers_does_not_carry_the_result(kind):
    results = []
    for seed in range(3):
        play(run := with_proxy(kind, seed, values=kind == "elsewhere"), 25, noise=0.02, seed=seed)
        results.append(run.recommend())
    assert np.mean([-cone(advice.params) for advice in results]) < 0.09
    assert np.mean([advice.judges["model"] for advice in results]) < 0.45
    assert all(any("conflict" in warning for warning in advice.warnings) == (kind != "random") for advice in results)
    assert not any("tastes differ" in warning for advice in results for warning in advice.warnings)
    if kind == "elsewhere":
        assert PROXIES[kind](run.recommend(judge="model").params) > -0.05


@pytest.mark.slow
def test_an_excluded_judge_teaches_nothing_until_taken_back():
    run, control = plain(), plain()
    for each in (run, control):
        attach_random(each, 10, truthful)
    attach_random(run, 30, lambda a, b, rng: {"winner": int(cone(b) < cone(a)), "judge": "troll"}, seed=1)
    run.tell(run.attach([{"x": 0.3, "y": 0.7}, {"x": 0, "y": 0}]), failed=[0], judge="troll")
    run.set_role("troll", "excluded")
    advice = run.recommend()
    assert (advice.params, advice.intervals) == (control.recommend().params, control.recommend().intervals)
    assert advice.judge_notes == {"troll": "excluded, with 30 answers"}
    run.set_role("troll", "person")
    assert run.recommend().answers == 40


@pytest.mark.parametrize("role", ["person", "proxy"])
def test_a_judge_who_picks_the_first_option_four_times_in_five_is_reported(role):
    run, rng = plain({"item": ds.Categorical(list(range(8)))}), np.random.default_rng(0)
    run.set_role("model", role)
    for turn in range(100):
        duel = run.attach([{"item": item} for item in rng.choice(8, 2, replace=False).tolist()])
        better = int(duel.options[1]["item"] > duel.options[0]["item"])
        run.tell(duel, winner=better * (turn % 5 < 2), shown=[0, 1], judge="model")
    assert any("'model' favours a side" in warning for warning in run.recommend().warnings)


@pytest.mark.parametrize("space", ["items", "ranges"])
@pytest.mark.slow
def test_a_coin_flipper_is_discounted_and_has_no_taste(space):
    differ = []
    for seed in range(4):
        run, rng = (
            plain({"x": ds.Categorical(list(range(8)))} if space == "items" else {"x": ds.Float(0, 8)}),
            np.random.default_rng(seed),
        )
        for turn in range(120):
            pair, judge = rng.choice(8, 2, replace=False).tolist(), ["a", "b", "coin"][turn % 3]
            lead = (abs(pair[0] - 2) - abs(pair[1] - 2)) * 1.5 * (judge != "coin") + rng.normal()
            run.tell(run.attach([{"x": x} for x in pair]), winner=int(lead > 0), judge=judge)
        advice = run.recommend()
        assert advice.judges["coin"] < 0.6 < min(advice.judges["a"], advice.judges["b"])
        assert abs(advice.params["x"] - 2) < 0.6
        differ.append(any("tastes differ" in warning for warning in advice.warnings))
    assert not any(differ)


def test_the_first_options_stay_near_a_start_among_many_parameters():
    space = {f"x{index}": ds.Float(0, 1) for index in range(30)}
    start = dict(zip(space, (peak := np.linspace(0.1, 0.9, 30)).tolist(), strict=True))

    def distance(setting):
        return np.linalg.norm(np.array(list(setting.values())) - peak)

    asked = play(plain(space, start=start), 11, lambda setting: -distance(setting), noise=0.05)
    at_random = np.linalg.norm(np.random.default_rng(0).random((100, 30)) - peak, axis=1).mean()
    assert np.mean([distance(option) for duel in asked[3:] for option in duel.options]) < 0.5 * at_random
