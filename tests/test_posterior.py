"""The fit, against quadrature and against importance sampling."""

import numpy as np
import pytest
from scipy.special import log_ndtr, ndtri
from scipy.stats import gamma, norm

import duelsampler as ds
from duelsampler.inference import peak as inference
from duelsampler.model.ops import NUMPY
from tests.support import attach_random, plain, truthful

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


@pytest.mark.parametrize("dims", [1, 2])
@pytest.mark.parametrize(("shape", "scale"), [("cone", 100), ("parabola", 100), ("bell", 10)])
def test_the_papers_models_match_quadrature(shape, scale, dims):
    names = "xy"[:dims]
    optimizer = plain(dict.fromkeys(names, ds.Float(0, 1)), model=shape)

    def judge(a, b, rng):
        utility = [-8 * np.linalg.norm(np.array(list(s.values())) - [0.3, 0.7][:dims]) for s in (a, b)]
        return {"winner": int(utility[1] + rng.normal() > utility[0])}

    attach_random(optimizer, 25, judge, names=names)
    winners, losers = (
        np.array([list(a.duel.options[a.order[rank][0]].values()) for a in optimizer.history]) for rank in (0, 1)
    )
    mean, spread = quadrature(shape, winners, losers, scale)
    draws = optimizer.backend.engine.posterior(optimizer.history).optima
    assert (np.abs(draws.mean(axis=0) - mean) < 0.2 * spread).all()
    np.testing.assert_allclose(draws.std(axis=0), spread, rtol=0.2)


def test_the_default_model_matches_importance_sampling():
    optimizer = plain()
    attach_random(optimizer, 12, truthful)
    posterior = optimizer.backend.engine.posterior(optimizer.history)
    joint, constants = posterior.draws.joint, posterior.draws.constants
    latent = joint.draw_prior(np.random.default_rng(1), 200_000, constants)
    prior = inference.Draws(joint, constants, joint.derive(NUMPY, joint.split(NUMPY, latent), constants))
    weight = np.exp(prior.log_likelihood(posterior.space, posterior.pairs).sum(axis=0))
    mean = np.average(prior.derived["peak"], axis=1, weights=weight)
    spread = np.sqrt(np.average((prior.derived["peak"] - mean[:, None]) ** 2, axis=1, weights=weight))
    assert (np.abs(posterior.optima.mean(axis=0) - mean) < 0.25 * spread).all()
    np.testing.assert_allclose(posterior.optima.std(axis=0), spread, rtol=0.2)


def test_each_draws_peak_is_its_maximum():
    optimizer = plain({"x": ds.Float(0, 1), "y": ds.Float(0, 1), "kind": ds.Categorical(list("abc"))})
    posterior = optimizer.backend.engine.posterior([], thorough=False)
    elsewhere = posterior.utility(posterior.space.sample(np.random.default_rng(0), 500))
    assert (np.diag(posterior.utility(posterior.optima)) >= elsewhere.max(axis=0) - 0.02).all()


def test_the_papers_prior_is_taken():
    optimizer = plain({"x": ds.Float(0, 1)}, model=ds.Cone(mean=1.0, covariance=0.04))
    expected = norm.cdf(1 + 0.2 * norm.ppf([0.05, 0.95]))
    assert optimizer.recommend().intervals["x"] == pytest.approx(expected, abs=0.015)
