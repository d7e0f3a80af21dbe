"""The Gaussian process as a member of the ensemble: how much work goes where."""

from __future__ import annotations

import math

import numpy as np

from duelsampler.members.base import Task
from duelsampler.members.effort import Basis
from duelsampler.members.gaussian import GaussianMember
from duelsampler.members.gp.belief import ProcessBelief, ProcessPrior
from duelsampler.members.gp.draws import ProcessDraws, draw_weights
from duelsampler.members.gp.kernel import Layout, Rows, Variance
from duelsampler.model import priors
from duelsampler.model.observations import Observations
from duelsampler.model.propagation import Propagation
from duelsampler.model.team import Shares
from duelsampler.space.parameters import Array

_OWN_BASIS = Basis(600, 224)


def _basis(size: Basis, seen: Observations, favoured: Array | None = None) -> Observations:
    return seen.sample(max(round(math.sqrt(size.exact**3 / max(len(seen), 1))), size.least), favoured)


class Process(GaussianMember[ProcessBelief]):
    description = "a Gaussian process, fitted by expectation propagation"

    @staticmethod
    def log_odds(task: Task) -> float | None:
        return 0.0 if task.outcomes is None and not task.space.is_list else None

    def __init__(self, task: Task) -> None:
        effort, seen, self._layout = task.effort, task.seen, Layout(task)
        some = seen.independent.sample(effort.learning_rows)
        prior = ProcessPrior(self._layout, some, basis := _basis(effort.learning_basis, some))
        whole = learned = Propagation(prior, self._layout.start).run(effort.climbs)
        if basis is not seen:
            basis = _basis(effort.whole_basis, seen, seen.of_audience(seen.team.shares(task.focus)))
            whole = Propagation(ProcessPrior(self._layout, seen, basis), learned.normal).run()
        # The more rows there are, the less doubt is left about the sizes, and the more each fit costs.
        count = min(effort.hyper_draws, 2 * (effort.whole_basis.exact // max(len(seen), 1)))
        self._own: dict[bytes, list[tuple[ProcessBelief, Array]]] = {}
        super().__init__(task, learned, whole, count or 1)

    def _beliefs(self, own: Array) -> list[tuple[ProcessBelief, Array]]:
        """With their pulls. Where the basis is a sample, a few judges' own rows get a basis that has more of them."""
        fits, seen = self.fits, self.task.seen
        if fits[0].belief.projection.exact or not self.task.effort.thorough or not 0 < own.mean() < 0.5:
            return [(fit.belief, fit.centred_pull) for fit in fits]
        if (key := own.tobytes()) not in self._own:
            prior = ProcessPrior(self._layout, seen, _basis(_OWN_BASIS, seen, own))
            self._own = {key: [(prior.belief(fit.sizes, fit.precision), fit.centred_pull) for fit in fits]}
        return self._own[key]

    def draws(self, shares: Shares, count: int, rng: np.random.Generator) -> ProcessDraws:
        beliefs = self._beliefs(self.task.seen.of_audience(shares))
        half = math.ceil(count / len(beliefs) / 2)
        parts = [(belief.projection.kernel, draw_weights(belief, pull, shares, half, rng)) for belief, pull in beliefs]
        return ProcessDraws(self._layout, beliefs[0][0].projection.basis.charted, parts).thinned(count)

    def margins(self, asked: Observations) -> tuple[Array, Array]:
        rows, means, variances = Rows(self._layout, asked), [], []
        for belief, pull in self._beliefs(np.isin(self.task.seen.judge, asked.judge)):
            features, rest = belief.projection.project(rows)
            means.append(features @ belief.weights(pull))
            variances.append(rest + ((features @ belief.root.T) ** 2).sum(axis=1))
        hinted = priors.HINT_TRUST * rows.features[:, self._layout.hinted].sum(axis=1, keepdims=True)
        return hinted + np.column_stack(means), np.column_stack(variances)

    def _margin_variances(self, pairs: Array) -> Array:
        first = np.zeros(1, int)
        rows = Rows(self._layout, Observations.between(pairs, first, first, self.task.seen.team))
        return np.array([np.median(Variance(fit.belief.projection.kernel, rows).spatial) for fit in self.fits])

    def held_out(self, rows: Array) -> Array:
        return np.asarray(np.logaddexp.reduce([_left_out(fit)[rows] for fit in self.fits]) - math.log(len(self.fits)))


def _left_out(fit: Propagation[ProcessBelief]) -> Array:
    """For a lone row that is the cavity. The rows of a larger answer have their sites taken out together."""
    seen, (means, variances) = fit.prior.seen, (part.copy() for part in fit.cavity)
    starts = np.flatnonzero(np.diff(seen.answer, prepend=-1))
    sizes, rest = np.diff(starts, append=len(seen)), fit.belief.projection.rest
    for size in np.unique(sizes[sizes > 1]):
        own = starts[sizes == size, None] + np.arange(size)
        heeded = 1 / (1 + fit.precision[own] * rest[own])
        loadings = fit.belief.loadings[own] * heeded[..., None]
        covariance = loadings @ loadings.mT + np.eye(size) * (heeded * rest[own])[:, None]
        undo = np.linalg.inv(np.eye(size) - covariance * (fit.precision / seen.copies)[own][:, None])
        means[own] = undo @ (fit.mean[own, None] - covariance @ (fit.pull / seen.copies)[own, None])
        variances[own, 0] = np.maximum(np.diagonal(undo @ covariance, axis1=1, axis2=2), 0)
    return fit.log_chance(means, variances)[:, 0]
