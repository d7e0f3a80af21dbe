"""The setting to recommend, and the best that was tried. Each is chosen so that the scores agree with it."""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Sequence
from functools import cached_property

import numpy as np

from duelsampler.posterior.estimate import SAFE, estimate, favourite
from duelsampler.posterior.posterior import Posterior
from duelsampler.posterior.sources import Sources
from duelsampler.results.running import Running
from duelsampler.space.parameters import Array
from duelsampler.space.space import Setting, among, setting_key

_SHORTLIST = 512  # of the tried settings, which a few draws are enough to pick


class Pick:
    def __init__(self, posterior: Posterior, panel: Posterior, running: Running, sources: Sources) -> None:
        """`posterior` gives the scores. An estimate between the tried settings comes from the surer `panel`."""
        self._posterior, self._panel, self._running, self._sources = posterior, panel, running, sources
        self._space = posterior.space

    @property
    def from_scores(self) -> bool:
        """Whether the scores cover all that could be recommended."""
        return bool(self._running.front or self._running.listed)

    @cached_property
    def _points(self) -> Array:
        return self._space.encode(self._running.scored)

    @cached_property
    def in_running(self) -> Array:
        """Which of the scored settings are not barred."""
        return np.array([reason is None for reason in self._running.barred(self._running.scored)], bool)

    @cached_property
    def draws(self) -> Array:
        """Of the scored settings."""
        return self._posterior.scores(self._points)

    @cached_property
    def _means(self) -> Array:
        if self.from_scores or len(self._points) <= _SHORTLIST:
            return np.asarray(self.draws.mean(axis=1, dtype=float))
        rough = np.where(self.in_running, self._posterior.sketch(self._points, 32).mean(axis=1), -np.inf)
        rows, means = np.argsort(-rough, kind="stable")[:_SHORTLIST], np.full(len(rough), -np.inf)
        means[rows] = self._posterior.scores(self._points[rows]).mean(axis=1, dtype=float)
        return means

    def _best(self, eligible: Array) -> int | None:
        return int(np.flatnonzero(eligible)[self._means[eligible].argmax()]) if eligible.any() else None

    @cached_property
    def _best_tried(self) -> int | None:
        running = self._running
        rows: dict[Hashable, int] = {
            setting_key(s): row for row, s in enumerate(running.scored) if self.in_running[row]
        }
        if running.front:
            return self._best(among(self._points, self._panel.space.candidate_points))
        for setting, _, _ in running.by_objective:
            if (row := rows.get(setting_key(setting))) is not None:
                return row
        return self._best(np.isin(np.arange(len(self._points)), [rows.get(key, -1) for key in running.tried]))

    @cached_property
    def leader(self) -> int | None:
        """The scored setting that comes first."""
        if self._running.front or not self._running.listed or not self.in_running.any():
            return self._best_tried
        excess = np.maximum(self._posterior.failures.risk(self._points) - SAFE, 0)
        tried = among(self._points, self._space.encode(list(self._running.tried.values())))
        return self._best(self.in_running & (tried | (excess == excess[self.in_running].min())))

    @property
    def best_seen(self) -> Setting | None:
        return None if self._best_tried is None else dict(self._running.scored[self._best_tried])

    @cached_property
    def _made(self) -> list[Setting]:
        made = self._sources.made
        return list(itertools.compress(made, self._posterior.permits(self._space.encode(made))))

    def can_make(self, point: Array) -> bool:
        return not self._made or self._space.vouches_for(self._space.decode(point), self._made)

    @cached_property
    def _estimate(self) -> Array:
        return estimate(self._panel)

    @property
    def keeps_to_tried(self) -> bool:
        """Whether a better setting is passed over, since the user's code may not allow it."""
        return not self.from_scores and not self.can_make(self._estimate)

    @cached_property
    def point(self) -> Array:
        """The recommendation. If it is a scored setting at all, it is the first."""
        if not self._posterior.effort.thorough:
            return favourite(self._panel)
        if not self.from_scores or self.leader is None:
            point = estimate(self._panel.among(self._made)) if self.keeps_to_tried else self._estimate
            if not among(point[None], self._points)[0] or self.leader is None:
                return point
        return np.asarray(self._points[self.leader])

    @cached_property
    def params(self) -> Setting:
        """A tried setting is given as it was. The way through its point could change a last digit."""
        known = self._made if self.keeps_to_tried else self._running.scored
        rows = np.flatnonzero(among(self._space.encode(known), self.point[None]))
        return dict(known[rows[0]]) if len(rows) and self._space.ordered else self._space.decode(self.point)

    @property
    def exists(self) -> bool:
        """False once every setting has failed."""
        return not among(self.point[None], self._posterior.failures.failed)[0]

    @cached_property
    def outscoring(self) -> list[int]:
        """The scored settings that lead the first on liking alone, best first."""
        if self.leader is None or (self._running.by_objective and not self.from_scores):
            return []
        order = np.argsort(-self._means, kind="stable")
        return [int(row) for row in order[self._means[order] > self._means[self.leader]]]

    def reasons(self, settings: Sequence[Setting]) -> list[str | None]:
        """Why each is ruled out. That includes any which outscores the pick, but could not be picked."""
        scored, reasons = self._running.scored, self._running.barred(settings)
        if not self.from_scores:
            return reasons
        passed_over: set[Hashable] = {setting_key(scored[row]) for row in self.outscoring}
        why = "its trial is not on the front" if self._running.front else "it is untried, and near settings that failed"
        return [
            own or (why if setting_key(s) in passed_over else None) for own, s in zip(reasons, settings, strict=True)
        ]
