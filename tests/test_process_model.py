"""The Gaussian process, against sampling from its prior and against refitting."""

import numpy as np
import pytest
from scipy.special import ndtr

import duelsampler as ds
from duelsampler.inference import filtering
from duelsampler.inference.filtering import fit_process
from duelsampler.model import kernel, priors
from duelsampler.model.pairs import Pairs
from duelsampler.posterior import process
from tests.support import attach_random, cone, plain, truthful


@pytest.fixture
def one_kernel(monkeypatch):
    monkeypatch.setattr(priors, "LENGTHS", (0.4,))
    monkeypatch.setattr(priors, "AMPLITUDES", (2.0,))
    return kernel.Kernel(0.4, 2.0)


def evidence_of(optimizer):
    engine, log = optimizer.backend.read()
    return engine.space, Pairs.of(engine.space, log.evidence)


def test_it_matches_importance_sampling(one_kernel):
    optimizer = plain()
    attach_random(optimizer, 16, truthful)
    space, pairs = evidence_of(optimizer)
    known, asked = pairs.take(slice(10)), pairs.take(slice(10, None))
    prior = kernel.Covariance(space, pairs, pairs).of(one_kernel)
    chances = ndtr(np.random.default_rng(0).multivariate_normal(np.zeros(16), prior, 400_000))
    weights = chances[:, :10].prod(axis=1)
    fit = fit_process(space, known, thorough=True)
    expected = np.average(chances[:, 10:], axis=0, weights=weights)
    np.testing.assert_allclose(process.win_probabilities(space, fit, asked), expected, atol=0.02)
    assert fit.log_evidence == pytest.approx(np.log(weights.mean() * 2**10), abs=0.15)


def test_held_out_chances_match_refitting_without_the_answer(one_kernel):
    optimizer, rng = plain(), np.random.default_rng(0)
    for size in (2, 3) * 8:
        duel = optimizer.attach([{"x": x, "y": y} for x, y in rng.random((size, 2))])
        optimizer.tell(duel, ranking=np.argsort([0.1 * rng.normal() - cone(option) for option in duel.options]))
    space, pairs = evidence_of(optimizer)
    chances = process.held_out_chances(space, fit_process(space, pairs, True), pairs, np.arange(len(pairs)))[:, 0]
    for answer in range(16):
        own = pairs.answer == answer
        refitted = process.win_probabilities(space, fit_process(space, pairs.take(~own), True), pairs.take(own))
        np.testing.assert_allclose(chances[own], refitted, atol=0.05)


def test_a_basis_of_some_pairs_predicts_as_all_of_them_do(one_kernel, monkeypatch):
    optimizer = plain()
    attach_random(optimizer, 320, truthful)
    space, pairs = evidence_of(optimizer)
    known, asked = pairs.take(slice(300)), pairs.take(slice(300, None))
    whole = process.win_probabilities(space, fit_process(space, known, True), asked)
    monkeypatch.setattr(filtering, "_THOROUGH", filtering._Effort(screened=50, basis=100, kept=3))
    np.testing.assert_allclose(
        process.win_probabilities(space, fit_process(space, known, True), asked), whole, atol=0.06
    )


@pytest.mark.parametrize("judges", [[None], ["a", "b"]])
def test_drawn_functions_agree_with_the_closed_form(judges):
    space = {"hue": ds.Float(0, 1, circular=True), "y": ds.Float(0, 1), "kind": ds.Categorical([0, 1, 2])}
    optimizer, rng = plain(space), np.random.default_rng(0)
    for turn in range(40):
        duel = optimizer.attach([{"hue": rng.random(), "y": rng.random(), "kind": rng.choice(3)} for _ in range(2)])
        merits = [np.cos(6.28 * o["hue"]) + o["kind"] + 3 * o["y"] * (-1) ** turn for o in duel.options]
        optimizer.tell(duel, winner=np.argmax(merits), judge=judges[turn % len(judges)])
    space, pairs = evidence_of(optimizer)
    fit, first = fit_process(space, pairs, True), np.zeros(1, int)
    draws = process.draw_functions(space, fit, np.eye(len(judges))[0], np.ones(1), 4000, rng)
    for points in space.sample(rng, 20).reshape(10, 2, -1):
        [exact] = process.win_probabilities(space, fit, Pairs.between(points, first, first, pairs.team))
        assert ndtr(np.subtract(*draws.utility(points))).mean() == pytest.approx(exact, abs=0.03)
