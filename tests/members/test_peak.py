"""The fit, against quadrature, importance sampling and a long run of MCMC."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import log_ndtr, ndtr, ndtri
from scipy.stats import gamma, norm, qmc

import duelsampler as ds
from duelsampler.members.peak.member import OPENING, Peak
from duelsampler.members.peak.request import THOROUGH, Effort
from duelsampler.model.ops import NUMPY
from duelsampler.worker.client import CLIENT
from tests.members.fitting import derive, request_for, task_of
from tests.support import attach_random, plain, truthful

LONG = Effort(variational_steps=100, warm_up_moves=400, moves_per_draw=40, rounds=3)
SIX = {name: ds.Float(0, 1) for name in "abcdef"}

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


def best_mean_field(shape, winners, losers, scale):
    """The peak's mean and standard deviation under the Gaussian with the highest ELBO, integrated on Sobol points."""
    dims = winners.shape[1]
    nodes = ndtri(qmc.Sobol(2 * dims + 1, seed=0).random(1024))

    def latent(parameters):
        mean, log_scale = np.split(parameters, 2)
        return np.split(mean + np.exp(log_scale) * nodes, [dims, 2 * dims], axis=1)

    def loss(parameters):
        z, log_steepness, log_height = latent(parameters)
        height = 5 * np.exp(log_height[:, 0]) if shape == "bell" else 1
        won, lost = (
            height * PROFILES[shape]((scale * np.exp(log_steepness) * (x[:, None] - ndtr(z)) ** 2).sum(axis=2))
            for x in (winners, losers)
        )
        prior = np.hstack([-(z**2) / 2, log_steepness - np.exp(log_steepness), -(log_height**2) / 2]).sum(axis=1)
        return -(log_ndtr(won - lost).sum(axis=0) + prior).mean() - np.split(parameters, 2)[1].sum()

    start = np.repeat([0.0, -1.0], nodes.shape[1])
    peak = ndtr(latent(minimize(loss, start, method="L-BFGS-B", bounds=[(-6, 3)] * len(start), tol=1e-6).x)[0])
    return peak.mean(axis=0), peak.std(axis=0)


def noisy_cone(peak, sharpness=8):
    def judge(a, b, rng):
        utility = [-sharpness * np.linalg.norm(np.array(list(s.values())) - peak) for s in (a, b)]
        return {"winner": int(utility[1] + rng.normal() > utility[0])}

    return judge


def fitted(optimizer):
    """The peak family's own draws, as a recommendation gets them."""
    (member := Peak(task_of(optimizer))).finish()
    return member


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

    # The variational Gaussians themselves, before any Hamiltonian move. One fit is noisy, so three are averaged.
    effort = Effort(variational_steps=4000, warm_up_moves=0, moves_per_draw=1, power=1.0)
    requests = [request_for(optimizer, effort, seed) for seed in range(3)]
    fits = [CLIENT.submit(request).result() for request in requests]
    mean, width = (
        np.median(np.hstack(starts), axis=1, keepdims=True)
        for starts in zip(*((f.mean, f.scale) for f in fits), strict=True)
    )
    latent = mean + width * np.random.default_rng(0).standard_normal((len(mean), 4000))
    variational = derive(requests[0], latent)["peak"][:dims].T
    assert_matches(variational, *best_mean_field(shape, winners, losers, scale), within=0.3, widest=1.25)
    # No mean-field Gaussian is as wide as the posterior.
    assert_matches(variational, *exact, within=0.75, narrowest=0.3, widest=1.1)


@pytest.mark.parametrize("answers", [OPENING, OPENING + 1], ids=["in NumPy", "in TensorFlow"])
def test_the_default_model_matches_importance_sampling(answers):
    attach_random(optimizer := plain(), answers, truthful)
    request = request_for(optimizer, THOROUGH)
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
    request = request_for(six_dimensions, LONG._replace(variational_steps=1), seed=1)
    long = CLIENT.submit(request).result()
    assert long.r_hat < 1.15
    peak = derive(request, long.latent)["peak"]
    assert_matches(fitted(six_dimensions).found.peaks, peak.mean(axis=1), peak.std(axis=1), 0.3, 0.75, 1.3)


@pytest.mark.slow
def test_the_diagnostics_improve_with_effort(six_dimensions):
    least = Effort(variational_steps=3, warm_up_moves=0, moves_per_draw=1)

    def diagnostics(effort):
        fits = [CLIENT.submit(request_for(six_dimensions, effort, seed)).result() for seed in range(3)]
        return np.mean([(fit.r_hat, fit.effective_size, fit.elbo) for fit in fits], axis=0)

    r_hat, effective_size, elbo = np.transpose(
        [
            diagnostics(e)
            for e in (least, THOROUGH._replace(rounds=1), LONG._replace(warm_up_moves=150, moves_per_draw=15, rounds=1))
        ]
    )
    assert r_hat[0] > r_hat[1] > r_hat[2] > 0.95
    assert effective_size[0] < effective_size[1] < effective_size[2]
    assert elbo[0] < elbo[1] < 0


def test_a_fit_whose_chains_disagree_is_tried_again_and_then_flagged(six_dimensions, monkeypatch):
    assert not fitted(six_dimensions).unsettled
    attach_random(sharp := plain(SIX), 300, noisy_cone(0.4, sharpness=1000), names=list(SIX))
    least = Effort(variational_steps=1, warm_up_moves=1, moves_per_draw=1)
    monkeypatch.setattr("duelsampler.members.peak.member.THOROUGH", least)
    efforts, submit = [], CLIENT.submit
    monkeypatch.setattr(CLIENT, "submit", lambda request: efforts.append(request.effort) or submit(request))
    assert fitted(sharp).unsettled
    assert efforts == [least, least.doubled()]


def test_each_draws_peak_is_its_maximum():
    optimizer = plain({"x": ds.Float(0, 1), "y": ds.Float(0, 1), "kind": ds.Categorical(list("abc"))})
    posterior = optimizer.backend.engine.verdict(optimizer.backend.log(), thorough=False).posterior
    peak, optima = next(posterior.by_member())[0], posterior.optima[posterior.peaked]
    elsewhere = peak.utility(posterior.space.sample(np.random.default_rng(0), 500))
    assert (np.diag(peak.utility(optima)) >= elsewhere.max(axis=0) - 0.02).all()


def test_the_papers_prior_is_taken():
    optimizer = plain({"x": ds.Float(0, 1)}, model=ds.Cone(mean=1.0, covariance=0.04))
    expected = norm.cdf(1 + 0.2 * norm.ppf([0.05, 0.95]))
    assert optimizer.recommend().intervals["x"] == pytest.approx(expected, abs=0.015)
