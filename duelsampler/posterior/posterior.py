"""Draws of the utility, and what can be read off them."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from duelsampler.inference.peak import infer
from duelsampler.log.duels import Answer
from duelsampler.model.base import Model
from duelsampler.model.likelihood import Pairs
from duelsampler.model.ops import ndtr
from duelsampler.posterior.failures import Failures
from duelsampler.space.parameters import Array
from duelsampler.space.space import Space, among, distinct

_RIVALS = 96
_SAFE = -1.0  # the most `danger` that a recommendation may have


class Posterior:
    def __init__(self, model: Model, space: Space, answers: Sequence[Answer], seed: int, thorough: bool) -> None:
        self.space, self.answers, self.seed = space, answers, seed
        self.pairs = Pairs.of(space, answers)
        self.draws = infer(model, space, self.pairs, seed, thorough)
        self.failures: Failures | None = None
        failed = space.encode([answer.duel.options[i] for answer in answers for i in answer.failed])
        if len(failed):
            shown = space.encode([option for answer in answers for option in answer.duel.options])
            self.failures = Failures(space, failed, shown[~among(shown, failed)])

    def utility(self, points: Array) -> Array:
        """(N, S), in units of the judge's noise."""
        return self.draws.utility(self.space, points)

    def danger(self, points: Array) -> Array:
        return np.full(len(points), -np.inf) if self.failures is None else self.failures.danger(points)

    @cached_property
    def _gaps(self) -> list[Array]:
        """For each categorical parameter, (choices, S): how far each choice falls short of the best."""
        width, gaps = self.draws.joint.layout.choices, self.draws.derived["gap"]
        return [gaps[i * width : i * width + count] for i, count in enumerate(self.space.choice_counts)]

    @cached_property
    def stiffness(self) -> Array:
        """(S, columns): how much a miss in each column costs. Each row sums to 1."""
        steepness = self.draws.derived["steepness"][: len(self.space.ordered)]
        stiffness = np.vstack([steepness, *(2 * gap.mean(axis=0) for gap in self._gaps)]).T.astype(float) + 1e-12
        return np.asarray(stiffness / stiffness.sum(axis=1, keepdims=True))

    def _own_utility(self, points: Array) -> Array:
        """Each draw's utility at its own point."""
        blocks = (slice(start, start + 48) for start in range(0, len(points), 48))
        return np.concatenate([np.diag(self.draws.take(b).utility(self.space, points[b])) for b in blocks])

    @cached_property
    def _peaks(self) -> Array:
        """(S, columns): each draw's highest point, whether or not it is allowed."""
        ordered = self.draws.derived["peak"][: len(self.space.ordered)]
        return np.vstack([ordered, *(gap.argmin(axis=0) for gap in self._gaps)]).T.astype(float)

    @cached_property
    def _best(self) -> tuple[Array, Array]:
        space, peaks, rng = self.space, self._peaks, np.random.default_rng([self.seed, 2])
        optima = space.settle(peaks, self.stiffness)
        if self.failures is None and np.array_equal(optima, peaks):
            return optima, np.zeros(len(optima), np.float32)

        # Each draw has its own opinion of where the failures end.
        daring = 0.7 * rng.standard_normal(len(optima))
        if self.failures is not None:
            optima = self.back_off(optima, daring, rng)
        values = np.where(self.danger(optima) < daring, self._own_utility(optima), -np.inf)
        # The nearest allowed point need not be the best allowed one, so try those of other draws too.
        rivals = optima[rng.permutation(len(optima))]
        rivals = rivals[distinct(rivals)[:_RIVALS]]
        if self.failures is not None:
            rivals = np.vstack([rivals, self._havens[-_RIVALS:]])
        utility = np.where(self.danger(rivals)[:, None] < daring, self.utility(rivals), -np.inf)
        better = utility.max(axis=0) > values
        optima = np.where(better[:, None], rivals[utility.argmax(axis=0)], optima)
        return optima, np.nan_to_num(np.maximum(values, utility.max(axis=0)), neginf=0)

    @cached_property
    def _havens(self) -> Array:
        """Points to retreat to from a failure: acceptable ones, or else the least dangerous."""
        assert self.failures is not None
        known = self.failures.acceptable[self.space.allows(self.failures.acceptable)]
        if len(known):
            return known
        points = self.space.sample(np.random.default_rng([self.seed, 3]), 256)
        return points[np.argsort(self.danger(points))[:16]]

    def back_off(self, points: Array, limit: Array | float, rng: np.random.Generator) -> Array:
        """Moves each point with more danger than its limit towards a haven, no further than it must."""
        limits = np.broadcast_to(limit, len(points))
        unsafe = self.danger(points) >= limits
        if not unsafe.any():
            return points
        far, limits = points[unsafe], limits[unsafe]
        offsets = self.space.embed(far)[:, None] - self.space.embed(self._havens)
        distance = (offsets**2).sum(axis=2) * np.exp(rng.standard_normal(offsets.shape[:2]))
        near = self._havens[distance.argmin(axis=1)]
        split = len(self.space.ordered)
        for _ in range(5):
            middle = np.where(rng.random(far.shape) < 0.5, near, far)
            middle[:, :split] = (near[:, :split] + far[:, :split]) / 2
            middle = self.space.settle(middle)
            safe = (self.danger(middle) < limits)[:, None]
            near, far = np.where(safe, middle, near), np.where(safe, far, middle)
        moved = points.copy()
        moved[unsafe] = near
        return moved

    def _among_havens(self, points: Array) -> Array:
        """The nearest points in the havens' convex hull, which are on the right side of any flat wall."""
        from scipy.optimize import nnls

        split = len(self.space.ordered)
        havens, scale = self.space.embed(self._havens)[:, :split], np.sqrt(self.stiffness.mean(axis=0)[:split])
        system = np.vstack([(havens * scale).T, np.full(len(havens), 100.0)])  # The shares must sum to one.
        moved = points.copy()
        for row, point in enumerate(self.space.embed(points)[:, :split]):
            shares = nnls(system, np.append(point * scale, 100.0), maxiter=30 * len(havens))[0]
            moved[row, :split] = shares @ havens / shares.sum()
        return self.space.settle(moved)

    @property
    def optima(self) -> Array:
        """(S, columns): each draw's best allowed and acceptable point."""
        return self._best[0]

    def regret(self, points: Array) -> Array:
        """(N, S)."""
        return np.asarray(np.maximum(self._best[1] - self.utility(points), 0))

    def centre(self, emphasis: Array | None = None) -> Array:
        """The optima's mean (for a category, mode). A draw counts in the columns that matter to it."""
        weights = self.stiffness if emphasis is None else self.stiffness * emphasis[:, None]
        weights = np.where(np.isnan(self.optima), 1e-300, weights + 1e-200)
        optima = np.nan_to_num(self.optima)
        centre = (weights * optima).sum(axis=0) / weights.sum(axis=0)
        for column in range(len(self.space.ordered), len(centre)):
            centre[column] = np.bincount(optima[:, column].astype(int), weights[:, column]).argmax()
        return np.asarray(centre)

    def loss(self, points: Array) -> Array:
        """Expected regret on a concave scale, so that a likely hill beats the valley between two."""
        return np.asarray(np.log1p(self.regret(points) / 2.0).mean(axis=1))

    @cached_property
    def estimate(self) -> Array:
        """The point to recommend."""
        rng = np.random.default_rng([self.seed, 4])
        candidates = self.optima[rng.permutation(len(self.optima))[:48]]
        best = candidates[self.loss(candidates).argmin()]
        # The median can sit right on a bound, where the mean never does.
        centres = [self.centre(), np.median(np.nan_to_num(self.optima, nan=0.5), axis=0)]
        # Mean shift: the centre of the draws that nearly agree with the best so far.
        for softness in (0.5, 2.0):
            point = best
            for _ in range(3):
                regret = self.regret(point[None])[0]
                point = self.centre(1 / (regret + softness * np.median(regret) + 1e-9))
                centres.append(point)
        stiffness = np.tile(self.stiffness.mean(axis=0), (len(centres), 1))
        candidates = np.vstack([self.space.settle(np.array(centres), stiffness), candidates])
        if self.failures is not None:
            # Where the peak itself may fail, the best setting is on the edge, and only a tried one is safe there.
            on_edge = (self.danger(self.space.settle(self._peaks, self.stiffness)) > -0.5).mean() > 0.25
            untried = candidates[:0] if on_edge else self.back_off(self._among_havens(candidates), _SAFE, rng)
            candidates = np.vstack([untried, self._havens])
        excess = np.clip(self.danger(candidates) - _SAFE, 0, 1e6)
        return np.asarray(candidates[np.lexsort((self.loss(candidates), excess))[0]])

    def preference(self, margin: Array) -> Array:
        """In each draw, the chance that an attentive judge who does not tie picks the one that is `margin` better."""
        threshold = self.draws.derived["threshold"]
        margin = np.clip(margin.astype(float), -20, 20)
        win, lose = ndtr(margin - threshold) + 1e-300, ndtr(-margin - threshold) + 1e-300
        return np.asarray(win / (win + lose))

    def win_probability(self, points: Array) -> float:
        """For the first of two points, and a judge as reliable as the median one."""
        first, second = self.utility(points)
        lapse = np.median(self.draws.derived["lapse"][: max(len(self.pairs.judges), 1)], axis=0)
        return float(np.mean(0.5 + (1 - lapse) * (self.preference(first - second) - 0.5)))
