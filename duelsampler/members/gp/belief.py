"""The Gaussian process's posterior, held on the margins of a *basis* of rows.

The basis is all the rows while they are few, and then the posterior is exact. Later it is a sample, and what that
can't express of a row is independent noise (FITC: Snelson and Ghahramani, 2006), so the cost grows as the answers do.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np

from duelsampler.members.gp.kernel import Covariance, Kernel, KernelStructure, Rows, Variance
from duelsampler.model.observations import Observations
from duelsampler.model.ops import NUMPY
from duelsampler.model.propagation import Belief, Prior
from duelsampler.space.parameters import Array

_NUGGET = 1e-6  # of the amplitude's square. It keeps repeated rows from making a matrix singular.
_BLOCK = 4096  # rows at a time, which bounds the memory


def _whitener(matrix: Array) -> tuple[Array, Array]:
    """A Cholesky root, and its inverse."""
    from scipy.linalg.lapack import dtrtri

    root = np.linalg.cholesky(matrix)
    return root, dtrtri(root, lower=1)[0] if len(root) else root


class Projection:
    """Under one kernel: each row's margin is `features @ w` and a rest. The basis's are `root @ w`, for standard w."""

    def __init__(self, kernel: Kernel, basis: Rows, blocks: list[Rows]) -> None:
        self.kernel, self.basis = kernel, basis
        self.among_basis = Covariance(kernel, basis, basis)
        self.matrix = self.among_basis.matrix + _NUGGET * kernel.team.sum() * np.eye(len(basis.observations))
        root, self.whitener = _whitener(self.matrix)
        self.exact = blocks[0] is basis
        self.features, self.rest = root, np.zeros(len(root))
        if len(blocks) > 1:
            self.features, self.rest = map(np.concatenate, zip(*map(self.project, blocks), strict=True))
        elif not self.exact:
            self._only = Covariance(kernel, blocks[0], basis), Variance(kernel, blocks[0])
            self.features, self.rest = self._split(*self._only)

    def _split(self, covariance: Covariance, variance: Variance) -> tuple[Array, Array]:
        features = covariance.matrix @ self.whitener.T
        return features, np.maximum(variance.values - np.einsum("ij,ij->i", features, features), 0)

    def project(self, rows: Rows) -> tuple[Array, Array]:
        """The rows' features, and the variance of their rest."""
        return self._split(Covariance(self.kernel, rows, self.basis), Variance(self.kernel, rows))

    def slopes(self, cross: Array, among_basis: Array, own: Array) -> Array:
        """Of a weighted sum of the covariances: of rows with the basis, within the basis, and of each row itself."""
        if self.exact:
            return self.among_basis.slopes(cross + among_basis)
        # Hyperparameters are only learned from as many rows as one block holds.
        return self.among_basis.slopes(among_basis) + self._only[0].slopes(cross) + self._only[1].slopes(own)


class GPPrior(Prior["GPBelief"]):
    def __init__(self, structure: KernelStructure, observations: Observations, basis: Observations) -> None:
        self.structure, self.observations, self.hyperprior = structure, observations, structure.hyperprior
        self._basis = Rows(structure, basis)
        self._blocks = [self._basis]
        if basis is not observations:
            self._blocks = [
                Rows(structure, observations.take(slice(at, at + _BLOCK))) for at in range(0, len(observations), _BLOCK)
            ]
        hints = np.concatenate([block.features[:, structure.hinted] for block in self._blocks])
        self.mean = self.centred(hints) @ structure.trust
        self._latest: tuple[Projection, Array] | None = None

    def centred(self, values: Array) -> Array:
        """(M, ...), with each rating less the mean over its scale."""
        scale = self.observations.scale[:, None]
        if not scale.any():
            return values
        return np.asarray(values - NUMPY.totals(values, scale) * ((scale > 0) / np.bincount(scale[:, 0])[scale]))

    def belief(self, hyperparameters: Array, site_precision: Array) -> GPBelief:
        if (latest := self._latest) is None or not np.array_equal(latest[0].kernel.hyperparameters, hyperparameters):
            projection = Projection(Kernel(self.structure, hyperparameters), self._basis, self._blocks)
            latest = self._latest = projection, self.centred(projection.features)
        return GPBelief(self, *latest, site_precision)


class GPBelief(Belief):
    """The weights w have the covariance `root.T @ root`."""

    def __init__(self, prior: GPPrior, projection: Projection, features: Array, site_precision: Array) -> None:
        self._prior, self.projection, self._features = prior, projection, features
        self._heeded = 1 / (1 + site_precision * projection.rest)
        self._site_precision = site_precision * self._heeded
        weighted = features * np.sqrt(self._site_precision)[:, None]
        upper, self.root = _whitener(np.eye(features.shape[1]) + weighted.T @ weighted)
        self.log_determinant = float(2 * np.log(np.diag(upper)).sum() - np.log(self._heeded).sum())

    @cached_property
    def loadings(self) -> Array:
        """(M, basis): each row's margin, but for its rest, as a sum of independent standard normals."""
        return np.asarray(self._features @ self.root.T)

    @cached_property
    def variance(self) -> Array:  # type: ignore[override]
        own = np.einsum("ij,ij->i", self.loadings, self.loadings)
        return np.asarray(self._heeded * (self.projection.rest + self._heeded * own))

    def weights(self, site_shift: Array) -> Array:
        """The mean of w."""
        return np.asarray(self.root.T @ (self.root @ (self._features.T @ (self._heeded * site_shift))))

    def solve(self, site_shift: Array) -> Array:
        return np.asarray(
            self._heeded * (self._features @ self.weights(site_shift) + self.projection.rest * site_shift)
        )

    def slopes(self, residual: Array) -> Array:
        """Half the trace of (r rᵀ - B) dK, where B is the inverse of the sites' total covariance."""
        features, site_precision, whitener = self._features, self._site_precision, self.projection.whitener
        pulled = np.outer(residual, residual @ features) - site_precision[:, None] * (self.loadings @ self.root)
        own = residual**2 - site_precision + site_precision**2 * np.einsum("ij,ij->i", self.loadings, self.loadings)
        if self.projection.exact:
            return self.projection.slopes(self._prior.centred(pulled) @ whitener / 2, np.zeros(()), own)
        cross = (self._prior.centred(pulled) - own[:, None] * self.projection.features) @ whitener
        return self.projection.slopes(cross, -whitener.T @ (self.projection.features.T @ cross) / 2, own / 2)
