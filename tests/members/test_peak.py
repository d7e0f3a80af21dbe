"""The fit, against quadrature, importance sampling and a long run of MCMC."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import log_ndtr, ndtri
from scipy.stats import gamma, norm

import duelsampler as ds
from duelsampler.members.effort import QUICK, THOROUGH, Schedule
from duelsampler.members.peak.member import OPENING, Peak, reweighted
from duelsampler.model.ops import NUMPY
from duelsampler.worker.client import CLIENT
from tests.members.fitting import derive, request_for, task_of
from tests.support import attach_random, plain, truthful

LONG = Schedule(
    variational_steps=1, warm_up_steps=4000, draws_per_chain=12, steps_per_draw=400, step_size=0.07, rounds=3
)
SIX = {name: ds.Float(0, 1) for name in "abcdef"}
ROUGHLY = {"within": 0.6, "narrowest": 0.6, "widest": 1.5}  # for the 256 draws that choose a duel

PROFILES = {"cone": lambda q: -np.sqrt(q), "parabola": lambda q: -q, "bell": lambda q: np.exp(-q)}


def quadrature(shape, winners, losers, scale):
    """The mean and standard deviation of the peak. Grids are even in each prior's quantiles."""
    dims = winners.shape[1]
    steps = (400, 40) if dims == 1 else (50, 10)
    peaks, quantiles = ((np.arange(count) + 0.5) / count for count in steps)
    heights = 5 * np.exp(ndtri(quantiles)) if shape == "bell" else np.ones(1)
    *grids, height = np.meshgrid(*[peaks] * dims, *[gamma.ppf(quantiles, 1, scale=scale)] * dims, heights, sparse=True)

    def utility(x):
        return height * PROFILES[shape](sum(grids[dims + d] * (x[d] - grids[d]) ** 2 for d in range(dims)))

    log_density = sum(log_ndtr(utility(won) - utility(lost)) for won, lost in zip(winners, losers, strict=True))
    weight = np.exp(log_density - log_density.max())
    weight /= weight.sum()
    mean = np.array([(weight * grids[d]).sum() for d in range(dims)])
    return mean, np.sqrt([(weight * (grids[d] - mean[d]) ** 2).sum() for d in range(dims)])


def noisy_cone(peak, sharpness=8):
    def judge(a, b, rng):
        utility = [-sharpness * np.linalg.norm(np.array(list(s.values())) - peak) for s in (a, b)]
        return {"winner": int(utility[1] + rng.normal() > utility[0])}

    return judge


def fitted(optimizer, effort=THOROUGH):
    """The peak family's own draws, as a recommendation gets them."""
    (member := Peak(task_of(optimizer, effort))).finish()
    return member


def sampled(optimizer, schedule, seed=0):
    """The peaks, (draws, parameters), and the mean log density."""
    fit = CLIENT.submit(request := request_for(optimizer, schedule, seed)).result()
    peaks = derive(request, fit.latent.reshape(len(fit.latent), -1))["peak"]
    return peaks[: len(optimizer.backend.engine.space.names)].T, fit.log_density.mean()


def assert_matches(draws, mean, spread, within=0.25, narrowest=0.8, widest=1.2):
    np.testing.assert_array_less(np.abs(draws.mean(axis=0) - mean) / spread, within)
    np.testing.assert_array_less(narrowest, draws.std(axis=0) / spread)
    np.testing.assert_array_less(draws.std(axis=0) / spread, widest)


@pytest.mark.parametrize("dims", [1, 2])
@pytest.mark.parametrize(("shape", "scale"), [("cone", 100), ("parabola", 100), ("bell", 10)])
@pytest.mark.slow
def test_the_papers_models_match_quadrature(shape, scale, dims):
    names = "xy"[:dims]
    optimizer = plain(dict.fromkeys(names, ds.Float(0, 1)), model=shape)
    attach_random(optimizer, 25, noisy_cone([0.3, 0.7][:dims]), names=names)
    winners, losers = (
        np.array([list(a.duel.options[a.order[rank][0]].values()) for a in optimizer.history]) for rank in (0, 1)
    )
    exact = quadrature(shape, winners, losers, scale)
    assert_matches(optimizer.backend.engine.verdict(optimizer.backend.log()).optima, *exact, within=0.2)
    assert_matches(fitted(optimizer, QUICK).found.peaks, *exact, **ROUGHLY)


@pytest.mark.parametrize("answers", [OPENING, OPENING + 1], ids=["in NumPy", "in TensorFlow"])
def test_the_default_model_matches_importance_sampling(answers):
    attach_random(optimizer := plain(), answers, truthful)
    request = request_for(optimizer, THOROUGH.schedule)
    joint, rng, peaks, weights = request.joint, np.random.default_rng(1), [], []
    for _ in range(20):
        prior = derive(request, joint.draw_prior(rng, 10_000, request.constants))
        peaks.append(prior["peak"])
        weights.append(np.exp(joint.log_likelihood(NUMPY, prior, request.data).sum(axis=0)))
    peak, weight = np.hstack(peaks), np.hstack(weights)
    mean = np.average(peak, axis=1, weights=weight)
    spread = np.sqrt(np.average((peak - mean[:, None]) ** 2, axis=1, weights=weight))
    assert_matches(fitted(optimizer).found.peaks, mean, spread)


@pytest.fixture(scope="module")
def six_dimensions():
    attach_random(optimizer := plain(SIX), 60, noisy_cone(np.linspace(0.2, 0.8, 6)), names=list(SIX))
    return optimizer


@pytest.mark.slow
def test_the_default_model_matches_a_long_run_in_six_dimensions(six_dimensions):
    # With one variational step, the chains set out from the prior, and owe the Gaussians nothing.
    long = sampled(six_dimensions, LONG, seed=1)[0]
    exact = long.mean(axis=0), long.std(axis=0)
    assert_matches(fitted(six_dimensions).found.peaks, *exact, 0.3, 0.75, 1.3)
    assert_matches(fitted(six_dimensions, QUICK).found.peaks, *exact, **ROUGHLY)


def test_the_variational_fit_alone_finds_the_peak(six_dimensions):
    chained = fitted(six_dimensions).found.peaks

    def alone(steps):
        peaks, log_density = sampled(six_dimensions, Schedule(steps, 0, 1, 1, 0.0, 3))
        return (np.abs(peaks - chained.mean(axis=0)) / chained.std(axis=0)).mean(), log_density

    (astray, unfitted), (distance, log_density) = alone(1), alone(QUICK.schedule.variational_steps)
    assert distance < 1 < astray and log_density > unfitted + 10


def test_a_fit_whose_chains_disagree_is_tried_again_and_then_flagged(six_dimensions, monkeypatch):
    assert not fitted(six_dimensions).unsettled
    attach_random(sharp := plain(SIX), 300, noisy_cone(0.4, sharpness=1000), names=list(SIX))
    least = Schedule(1, 1, 12, 1, 0.14, 1)
    schedules, submit = [], CLIENT.submit
    monkeypatch.setattr(CLIENT, "submit", lambda request: schedules.append(request.schedule) or submit(request))
    assert fitted(sharp, replace(THOROUGH, schedule=least)).unsettled
    assert schedules == [least, least.doubled()]


def test_each_draws_peak_is_its_maximum():
    optimizer = plain({"x": ds.Float(0, 1), "y": ds.Float(0, 1), "kind": ds.Categorical(list("abc"))})
    posterior = optimizer.backend.engine.verdict(optimizer.backend.log(), effort=QUICK).posterior
    peak, optima = next(posterior.by_member())
    elsewhere = peak.utility(posterior.space.sample(np.random.default_rng(0), 500))
    assert (np.diag(peak.utility(optima)) >= elsewhere.max(axis=0) - 0.02).all()


def test_the_papers_prior_is_taken():
    optimizer = plain({"x": ds.Float(0, 1)}, model=ds.Cone(mean=1.0, covariance=0.04))
    expected = norm.cdf(1 + 0.2 * norm.ppf([0.05, 0.95]))
    assert optimizer.recommend().intervals["x"] == pytest.approx(expected, abs=0.015)


def test_one_stray_draw_does_not_decide_a_held_out_chance():
    log_chances = np.append(np.full(199, np.log(0.6)), -1e4).astype(np.float32)[None]
    assert np.exp(reweighted(log_chances, -log_chances)) == pytest.approx(0.6, abs=0.01)
