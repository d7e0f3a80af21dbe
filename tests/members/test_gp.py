"""The members with a Gaussian prior, against sampling from that prior, refitting and finite differences."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import ndtr

import duelsampler as ds
from duelsampler.log.duels import EVERYONE, Audience
from duelsampler.members.gp.belief import GPPrior
from duelsampler.members.gp.kernel import Covariance, Kernel, KernelStructure, Rows
from duelsampler.members.gp.member import GaussianProcess, _left_out
from duelsampler.members.items import belief as item_belief
from duelsampler.members.items.belief import ItemPrior
from duelsampler.members.items.member import Items
from duelsampler.model import response
from duelsampler.model.observations import Observations
from duelsampler.model.ops import NUMPY
from duelsampler.model.propagation import Propagation
from tests.members.fitting import task_of
from tests.support import attach_random, cone, plain, truthful

MIXED = {"hue": ds.Float(0, 1, circular=True), "y": ds.Float(0, 1), "kind": ds.Categorical([0, 1, 2])}


def fit(task, observations=None, basis=None):
    """At the prior's median hyperparameters and traits."""
    observations = task.observations if observations is None else observations
    return Propagation(GPPrior(KernelStructure(task), observations, observations if basis is None else basis)).run(
        judging=False
    )


def mixed_run(judges, count=40):
    optimizer, rng = plain(MIXED), np.random.default_rng(0)
    for turn in range(count):
        duel = optimizer.attach([{"hue": rng.random(), "y": rng.random(), "kind": rng.choice(3)} for _ in range(2)])
        merits = [np.cos(6.28 * o["hue"]) + o["kind"] + 3 * o["y"] * (-1) ** turn for o in duel.options]
        optimizer.tell(duel, winner=np.argmax(merits), judge=judges[turn % len(judges)])
    return optimizer


def listed_run(items, count, judges=(None,)):
    optimizer, rng = plain({"item": ds.Categorical(list(range(items)))}), np.random.default_rng(0)
    merits = rng.normal(size=items)
    for turn in range(count):
        pair = rng.choice(items, 2, replace=False)
        duel = optimizer.attach([{"item": item} for item in pair.tolist()])
        optimizer.tell(duel, winner=int(np.diff(merits[pair])[0] > rng.normal()), judge=judges[turn % len(judges)])
    return optimizer


KINDS = {
    "wins": truthful,
    "ties": lambda a, b, rng: {"tie": True} if abs(cone(a) - cone(b)) < 0.1 else truthful(a, b, rng),
    "grades": lambda a, b, rng: truthful(a, b, rng) | {"strength": int(min(1 + 5 * abs(cone(a) - cone(b)), 3))},
    "times": lambda a, b, rng: truthful(a, b, rng) | {"seconds": 2 - abs(cone(a) - cone(b))},
}


@pytest.mark.parametrize("kind", KINDS)
def test_expectation_propagation_matches_importance_sampling(kind):
    attach_random(optimizer := plain(), 7, KINDS[kind])
    found = fit(task := task_of(optimizer))
    rows = Rows(structure := KernelStructure(task), task.observations)
    prior = Covariance(Kernel(structure, structure.hyperprior.centre), rows, rows).matrix
    margins = np.random.default_rng(0).multivariate_normal(np.zeros(7), prior, 300_000).T
    weights = np.exp(
        response.log_chance(NUMPY, margins, 0.0, response.said_in(task.observations), found.traits.values).sum(0)
    )
    mean = np.average(margins, axis=1, weights=weights)
    spread = np.sqrt(np.average((margins - mean[:, None]) ** 2, axis=1, weights=weights))
    np.testing.assert_array_less(np.abs(found.mean - mean) / spread, 0.1)
    np.testing.assert_allclose(np.sqrt(found.belief.variance), spread, rtol=0.12)
    if kind == "wins":
        assert found.log_evidence(np.eye(1)) == pytest.approx(np.log(weights.mean() * 2**7), abs=0.1)


@pytest.mark.parametrize("prior", ["exact", "basis", "items"])
def test_the_slopes_of_the_evidence_match_finite_differences(prior):
    task = task_of(listed_run(8, 40, "ab") if prior == "items" else mixed_run("ab"))
    observations = task.observations
    prior = (
        ItemPrior(task, observations)
        if prior == "items"
        else GPPrior(KernelStructure(task), observations, observations if prior == "exact" else observations.sample(15))
    )
    found = Propagation(prior).run(judging=False)

    def evidence(hyperparameters):
        belief = prior.belief(hyperparameters, found.site_precision)
        return (found.site_shift @ belief.solve(found.site_shift) - belief.log_determinant) / 2

    slopes = found.belief.slopes(found.site_shift - found.site_precision * found.mean)
    steps = 1e-3 * np.eye(len(slopes))
    expected = [
        (evidence(found.hyperparameters + step) - evidence(found.hyperparameters - step)) / 2e-3 for step in steps
    ]
    np.testing.assert_allclose(slopes, expected, atol=0.01, rtol=0.01)


def test_held_out_chances_match_refitting_without_the_answer():
    optimizer, rng = plain(), np.random.default_rng(0)
    for size in (2, 3) * 8:
        duel = optimizer.attach([{"x": x, "y": y} for x, y in rng.random((size, 2))])
        optimizer.tell(duel, ranking=np.argsort([0.1 * rng.normal() - cone(option) for option in duel.options]))
    task = task_of(optimizer)
    chances = np.exp(_left_out(fit(task)))
    for answer in np.unique(task.observations.answer):
        rest = fit(task, task.observations.take(~(own := task.observations.answer == answer)))
        features, unexplained = rest.belief.projection.project(Rows(KernelStructure(task), task.observations.take(own)))
        variance = unexplained + ((features @ rest.belief.root.T) ** 2).sum(axis=1)
        refitted = ndtr(features @ rest.belief.weights(rest.site_shift) / np.sqrt(1 + variance))
        np.testing.assert_allclose(chances[own], refitted, atol=0.05)


def test_a_basis_of_some_rows_predicts_as_all_of_them_do():
    attach_random(optimizer := plain(), 300, truthful)
    task = task_of(optimizer)
    np.testing.assert_allclose(
        ndtr(fit(task, basis=task.observations.sample(100)).mean), ndtr(fit(task).mean), atol=0.08
    )


@pytest.mark.parametrize("judges", [[None], ["a", "b"]])
@pytest.mark.parametrize("member", [GaussianProcess, Items])
def test_drawn_functions_agree_with_the_closed_form(member, judges):
    task = task_of(mixed_run(judges) if member is GaussianProcess else listed_run(30, 40, judges))
    found, rng, first, team = member(task), np.random.default_rng(0), np.zeros(1, int), task.observations.team
    draws = found.draws(team.shares(Audience(judges[0])), task.effort.draws, rng)
    for points in task.space.sample(rng, 20).reshape(10, 2, -1):
        mean, variance = found.margins(Observations.between(points[None], first, first, team))
        exact = ndtr(mean / np.sqrt(1 + variance)).mean()
        assert ndtr(np.subtract(*draws.utility(points))).mean() == pytest.approx(exact, abs=0.035)


def test_the_sparse_solvers_for_many_items_agree_with_a_dense_inverse(monkeypatch):
    task = task_of(listed_run(200, 1200))

    def scores():
        table = (
            Items(task)
            .draws(task.observations.team.shares(EVERYONE), task.effort.draws, np.random.default_rng(0))
            .table
        )
        return table.mean(axis=1), (table - table.mean(axis=0)).std(axis=1)

    mean, spread = scores()
    task = replace(task, effort=replace(task.effort, inverted_latents=0))
    monkeypatch.setattr(item_belief, "_FACTORED", 0)
    sparse_mean, sparse_spread = scores()
    np.testing.assert_array_less(np.abs(sparse_mean - mean) / spread, 0.2)
    np.testing.assert_allclose(sparse_spread, spread, rtol=0.15)


def test_each_parameter_gets_a_length_of_its_own():
    optimizer, rng = plain(), np.random.default_rng(0)
    for x, y in rng.random((300, 2)).tolist():
        optimizer.rate({"x": x, "y": y}, np.sin(30 * x) + y + 0.3 * rng.normal())
    fine, coarse = np.exp(GaussianProcess(task_of(optimizer)).whole.hyperparameters[-2:])
    assert 4 * fine < coarse


def test_each_draw_s_optimum_is_about_as_high_as_a_long_search_finds():
    names = [f"x{index}" for index in range(8)]
    optimizer = plain(dict.fromkeys(names, ds.Float(0, 1)))
    attach_random(optimizer, 6, lambda a, b, rng: {"winner": int(b["x0"] > a["x0"])}, names=names)
    posterior, rng = optimizer.backend.engine.verdict(optimizer.backend.log()).posterior, np.random.default_rng(0)
    *_, (draws, optima) = posterior.by_member()
    heights = []
    for index in range(0, len(draws), len(draws) // 12):
        draw = draws.take(np.array([index]))
        points = rng.random((2000, 8))
        typical = draw.utility(points).mean()
        for step in np.geomspace(0.4, 0.01, 30):
            best = points[draw.utility(points).argmax()]
            points = np.vstack(
                [best, np.clip(best + step * rng.normal(size=(200, 8)) * (rng.random((200, 8)) < 0.3), 0, 1)]
            )
        heights.append([draw.utility(found).max() - typical for found in (optima[[index]], points)])
    assert np.divide(*np.mean(heights, axis=0)) > 0.85
