"""The Gaussian process as a member of the ensemble: how much work goes where."""

from __future__ import annotations

import math

import numpy as np

from duelsampler.members.base import Task
from duelsampler.members.effort import Basis
from duelsampler.members.gaussian import GaussianMember
from duelsampler.members.gp.belief import GPBelief, GPPrior
from duelsampler.members.gp.draws import GPDraws, draw_weights
from duelsampler.members.gp.kernel import KernelStructure, Rows, Variance
from duelsampler.model.observations import Observations
from duelsampler.model.propagation import Propagation
from duelsampler.model.team import Shares
from duelsampler.space.parameters import Array

_OWN_BASIS = Basis(600, 224)


def _basis(size: Basis, observations: Observations, favoured: Array | None = None) -> Observations:
    return observations.sample(max(round(math.sqrt(size.exact**3 / max(len(observations), 1))), size.least), favoured)


class GaussianProcess(GaussianMember[GPBelief]):
    description = "a Gaussian process, fitted by expectation propagation"

    @staticmethod
    def log_odds(task: Task) -> float | None:
        return 0.0 if task.outcomes is None and not task.space.is_list else None

    def __init__(self, task: Task) -> None:
        effort, observations, self._structure = task.effort, task.observations, KernelStructure(task)
        some = observations.independent.sample(effort.learning_rows)
        prior = GPPrior(self._structure, some, basis := _basis(effort.learning_basis, some))
        whole = learned = Propagation(prior, self._structure.start).run(effort.climbs)
        if basis is not observations:
            basis = _basis(
                effort.whole_basis, observations, observations.of_audience(observations.team.shares(task.focus))
            )
            whole = Propagation(GPPrior(self._structure, observations, basis), learned.normal).run()
        # The more rows there are, the less doubt is left about the hyperparameters, and the more each fit costs.
        count = min(effort.hyper_draws, 2 * (effort.whole_basis.exact // max(len(observations), 1)))
        self._own: dict[bytes, list[tuple[GPBelief, Array]]] = {}
        super().__init__(task, learned, whole, count or 1)

    def _beliefs(self, own: Array) -> list[tuple[GPBelief, Array]]:
        """With the sites' shifts. Where the basis is a sample, a few judges get one with more of their own rows."""
        fits, observations = self.fits, self.task.observations
        if fits[0].belief.projection.exact or not self.task.effort.thorough or not 0 < own.mean() < 0.5:
            return [(fit.belief, fit.centred_shift) for fit in fits]
        if (key := own.tobytes()) not in self._own:
            prior = GPPrior(self._structure, observations, _basis(_OWN_BASIS, observations, own))
            self._own = {
                key: [(prior.belief(fit.hyperparameters, fit.site_precision), fit.centred_shift) for fit in fits]
            }
        return self._own[key]

    def draws(self, shares: Shares, count: int, rng: np.random.Generator) -> GPDraws:
        beliefs = self._beliefs(self.task.observations.of_audience(shares))
        half = math.ceil(count / len(beliefs) / 2)
        parts = [
            (belief.projection.kernel, draw_weights(belief, site_shift, shares, half, rng))
            for belief, site_shift in beliefs
        ]
        return GPDraws(self._structure, beliefs[0][0].projection.basis.charted, parts).thinned(count)

    def margins(self, asked: Observations) -> tuple[Array, Array]:
        rows, means, variances = Rows(self._structure, asked), [], []
        for belief, site_shift in self._beliefs(np.isin(self.task.observations.judge, asked.judge)):
            features, rest = belief.projection.project(rows)
            means.append(features @ belief.weights(site_shift))
            variances.append(rest + ((features @ belief.root.T) ** 2).sum(axis=1))
        hinted = rows.features[:, self._structure.hinted] @ self._structure.trust[:, None]
        return hinted + np.column_stack(means), np.column_stack(variances)

    def _margin_variances(self, pairs: Array) -> Array:
        first = np.zeros(1, int)
        rows = Rows(self._structure, Observations.between(pairs, first, first, self.task.observations.team))
        return np.array([np.median(Variance(fit.belief.projection.kernel, rows).spatial) for fit in self.fits])

    def held_out(self, rows: Array) -> Array:
        return np.asarray(np.logaddexp.reduce([_left_out(fit)[rows] for fit in self.fits]) - math.log(len(self.fits)))


def _left_out(fit: Propagation[GPBelief]) -> Array:
    """For a lone row that is the cavity. The rows of a larger answer have their sites taken out together."""
    observations, (means, variances) = fit.prior.observations, (part.copy() for part in fit.cavity)
    starts = np.flatnonzero(np.diff(observations.answer, prepend=-1))
    counts, rest = np.diff(starts, append=len(observations)), fit.belief.projection.rest
    for size in np.unique(counts[counts > 1]):
        own = starts[counts == size, None] + np.arange(size)
        heeded = 1 / (1 + fit.site_precision[own] * rest[own])
        loadings = fit.belief.loadings[own] * heeded[..., None]
        covariance = loadings @ loadings.mT + np.eye(size) * (heeded * rest[own])[:, None]
        undo = np.linalg.inv(np.eye(size) - covariance * (fit.site_precision / observations.copies)[own][:, None])
        means[own] = undo @ (fit.mean[own, None] - covariance @ (fit.site_shift / observations.copies)[own, None])
        variances[own, 0] = np.maximum(np.diagonal(undo @ covariance, axis1=1, axis2=2), 0)
    return fit.log_chance(means, variances)[:, 0]
