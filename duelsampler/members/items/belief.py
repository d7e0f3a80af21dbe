"""The items' posterior. A row touches only its own two items, so the precision matrix is sparse.

A *latent* is one item's utility in one part of the team: the shared one, or a judge's, a context's or a cell's own.
Each hint's multiple, and each scale's offset, is a latent too. The hyperparameters are five amplitudes: the team's
four, and the hints'.
"""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np

from duelsampler.members.base import Task
from duelsampler.members.gaussian import team_amplitudes
from duelsampler.model import priors
from duelsampler.model.observations import Observations
from duelsampler.model.propagation import Belief, Hyperprior, Prior
from duelsampler.space.parameters import Array

HINT, _OFFSET = 4, 5  # parts, after the team's four
_OFFSET_VARIANCE = 1e3
_MOST_CELLS = 256
_FACTORED = 2500  # Up to this many, a dense factor is the quickest way to draw.
_PASSES = 4
_BATCH = 8192
_TOLERANCE, _MOST_STEPS = 1e-3, 300


class ItemPrior(Prior["ItemBelief"]):
    """Each latent has a `part`, a `group` within that part, and an `item`."""

    def __init__(self, task: Task, observations: Observations) -> None:
        self.observations, self.count, team = observations, task.space.choice_counts[0], observations.team
        self.effort, every = task.effort, np.arange(self.count, dtype=float)[:, None]
        self.hints = np.array([hint.utility(every) for hint in task.hints]).reshape(-1, self.count).T
        amplitudes = team_amplitudes(task)
        shared, moves = amplitudes[0]
        hinted = shared * priors.HINT_PART.median, moves | {"hint": priors.HINT_PART.spread}
        self.hyperprior = Hyperprior.of([*amplitudes, hinted])
        self.groups = 1, len(team.judges), len(team.contexts), len(team.judges) * len(team.contexts)
        self.parts = [0, *(part for part in (1, 2) if self.groups[part] > 1)]
        self.parts += [3] * (len(self.parts) == 3 and self.groups[3] <= _MOST_CELLS)
        self._stride = 1 + max(
            *self.groups, len(observations) + 1, observations.scale.max(initial=0) + 1, len(task.hints)
        )
        self._keys = np.union1d(self._entries(observations)[1], [*range(self.count), *self._hint_keys]).astype(int)
        place, self.item = np.divmod(self._keys, self.count)
        self.part, self.group = np.divmod(place, self._stride)
        self.design: Any = self.design_of(observations)[0]
        self.latent_mean = np.zeros(len(self.part))
        self.latent_mean[self.part == HINT] = task.trust
        self.mean = self.design @ self.latent_mean

    @property
    def _hint_keys(self) -> Array:
        return (HINT * self._stride + np.arange(self.hints.shape[1])) * self.count

    def _entries(self, observations: Observations) -> tuple[Array, Array, Array]:
        """The design matrix's rows, its columns' keys, and its values."""
        items = observations.points[:, 0].astype(int)[observations.ends]
        signs = np.column_stack([np.ones(len(observations)), -1.0 * ~observations.rated])
        judge, context, scale = observations.judge, observations.context, observations.scale[:, None]
        cells = np.where(np.minimum(judge, context) < 0, -1, judge * self.groups[2] + context)
        # Strangers share the last group, which no answer touches.
        groups = [np.maximum(own, -1) % self._stride for own in (0 * cells, judge, context, cells)]
        keys = [(part * self._stride + groups[part][:, None]) * self.count + items for part in self.parts]
        keys += [np.tile(self._hint_keys, (len(cells), 1)), (_OFFSET * self._stride + scale) * self.count]
        hinted = (self.hints[items] * signs[..., None]).sum(axis=1)
        values = np.hstack([*[signs] * len(self.parts), hinted, observations.rated[:, None]])
        return np.nonzero(values)[0], np.hstack(keys)[values != 0], values[values != 0]

    def design_of(self, observations: Observations) -> tuple[Array, Array]:
        """The sparse matrix from latents to margins, and (M, parts): how many latents of each row no answer touched."""
        from scipy.sparse import csr_array

        rows, keys, values = self._entries(observations)
        columns = np.minimum(np.searchsorted(self._keys, keys), len(self._keys) - 1)
        known, untouched = self._keys[columns] == keys, np.zeros((len(observations), 4))
        np.add.at(untouched, (rows[~known], keys[~known] // self.count // self._stride), 1)
        shape = len(observations), len(self._keys)
        return csr_array((values[known], (rows[known], columns[known])), shape), untouched

    def belief(self, hyperparameters: Array, site_precision: Array) -> ItemBelief:
        return ItemBelief(self, np.append(np.exp(2 * hyperparameters), _OFFSET_VARIANCE), site_precision)


class ItemBelief(Belief):
    def __init__(self, prior: ItemPrior, of_parts: Array, site_precision: Array) -> None:
        from scipy.sparse import diags_array

        self.prior, self.of_parts, self._site_precision, design = prior, of_parts, site_precision, prior.design
        self._before = of_parts[prior.part]
        self._matrix = (design.T @ (diags_array(site_precision) @ design) + diags_array(1 / self._before)).tocsr()
        self._exact = len(self._before) <= prior.effort.inverted_latents
        self._after, self.variance, log_determinant = self._inverted() if self._exact else self._passed()
        # The offsets are unknown to a judge with no preference too.
        offsets = np.bincount(prior.observations.scale, site_precision)[1:]
        self.log_determinant = float(log_determinant - np.log1p(_OFFSET_VARIANCE * offsets).sum())

    @cached_property
    def _root(self) -> Array:
        """The latents' covariance is `root.T @ root`."""
        from scipy.linalg.lapack import dtrtri

        return np.asarray(dtrtri(np.linalg.cholesky(self._matrix.toarray()), lower=1)[0])

    def _batches(self) -> list[slice]:
        """Of rows. All of them at once, times the latents or the draws, would fill the memory."""
        return [slice(start, start + _BATCH) for start in range(0, len(self._site_precision) or 1, _BATCH)]

    def _inverted(self) -> tuple[Array, Array, float]:
        """The variances of the latents and of the margins, and the log determinant."""
        loadings = (self.prior.design[rows] @ self._root.T for rows in self._batches())
        margins = np.concatenate([np.einsum("ij,ij->i", own, own) for own in loadings])
        log_determinant = np.log(self._before).sum() - 2 * np.log(np.diag(self._root)).sum()
        return (self._root**2).sum(axis=0), margins, log_determinant

    def _passed(self) -> tuple[Array, Array, float]:
        """The same by belief propagation, which is exact on a tree, and close where each item has many rivals."""
        entries, site_precision = self.prior.design.tocoo(), self._site_precision
        rows, columns, squares = entries.row, entries.col, entries.data**2
        messages = squares * site_precision[rows]
        for _ in range(_PASSES):
            total = 1 / self._before + np.bincount(columns, messages, len(self._before))
            cavities = squares / (total[columns] - messages)
            variance = np.bincount(rows, cavities, len(site_precision))
            overlap = np.log1p(messages * cavities / squares).sum()
            messages = squares / (1 / site_precision[rows] + variance[rows] - cavities)
        log_determinant = np.log(total * self._before).sum() + np.log1p(site_precision * variance).sum() - overlap
        return 1 / total, variance / (1 + site_precision * variance), log_determinant

    def covariance_times(self, targets: Array) -> Array:
        """(L, columns). Where the matrix is large, by conjugate gradients on all columns at once."""
        if self._exact or (targets.shape[1] > 1 and len(targets) <= _FACTORED):
            return np.asarray(self._root.T @ (self._root @ targets))
        scale, found, left = 1 / self._matrix.diagonal()[:, None], np.zeros_like(targets), targets.copy()
        direction = left * scale
        first = size = np.einsum("ij,ij->j", left, direction)
        for _ in range(_MOST_STEPS):
            if (size <= first * _TOLERANCE**2 / max(len(targets), 1) ** 0.5).all():
                break
            bent = self._matrix @ direction
            step = size / (np.einsum("ij,ij->j", direction, bent) + 1e-300)
            found += step * direction
            left -= step * bent
            size, last = np.einsum("ij,ij->j", left, left * scale), size
            direction = left * scale + size / (last + 1e-300) * direction
        return found

    def latents(self, site_shift: Array) -> Array:
        return self.covariance_times((self.prior.design.T @ site_shift)[:, None])[:, 0]

    def solve(self, site_shift: Array) -> Array:
        return np.asarray(self.prior.design @ self.latents(site_shift))

    def slopes(self, residual: Array) -> Array:
        mean = self._before * (self.prior.design.T @ residual)
        return np.bincount(self.prior.part, (mean**2 + self._after) / self._before - 1, _OFFSET + 1)[:_OFFSET]

    def deviations(self, count: int, rng: np.random.Generator) -> Array:
        """(L, count): draws of the latents about their mean. While they are few, each has exactly its variance."""
        size = len(self._before)
        noise = rng.standard_normal((size, count))
        if size <= _FACTORED:
            if size <= count:  # Orthogonal noise gives the draws exactly the right covariance.
                noise = np.linalg.qr(noise.T)[0].T
            drawn = self._root.T @ noise
            return np.asarray(drawn * np.sqrt((self._root**2).sum(axis=0) / (drawn**2).mean(axis=1))[:, None])
        # Papandreou and Yuille (2010): the mean, had the prior's mean and every site been jolted at random.
        jolts = noise / np.sqrt(self._before)[:, None]
        for rows in self._batches():
            spread = np.sqrt(self._site_precision[rows])[:, None]
            jolts += self.prior.design[rows].T @ (spread * rng.standard_normal((len(spread), count)))
        return self.covariance_times(jolts)
