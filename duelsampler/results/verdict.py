"""What is best and how sure that is, worked out once for a log and an audience. Every view only presents it."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from duelsampler.log.duels import Audience
from duelsampler.posterior.estimate import intervals
from duelsampler.posterior.posterior import Posterior
from duelsampler.posterior.sources import Sources
from duelsampler.results.parameters import sweeps
from duelsampler.results.pick import Pick
from duelsampler.results.running import Running
from duelsampler.results.scores import Credence, Difference, Score
from duelsampler.results.standing import CONFIDENCE, Standing
from duelsampler.space.parameters import Array
from duelsampler.space.space import Setting, among, setting_key


class Verdict:
    """Every chance and interval comes from `posterior`, which is about the audience.

    Whether to stop is about the judges who answer, so that comes from `standing`, which is about the panel.
    """

    def __init__(
        self, posterior: Posterior, sources: Sources, audience: Audience, strategy: str, quick: Callable[[], Verdict]
    ) -> None:
        """`quick` gives the panel's verdict from the fit that chooses duels."""
        self.posterior, self.sources, self.audience, self.strategy = posterior, sources, audience, strategy
        self.space, self.running, self._quick = posterior.space, Running(posterior, sources, audience), quick

    @cached_property
    def sampled(self) -> dict[str, int]:
        """How many judges and contexts there are, of each kind that has several and none of which is named."""
        team, audience = self.posterior.ensemble.observations.team, self.posterior.audience
        kinds = ("judge", team.judges, audience.judge), ("context", team.contexts, audience.context)
        return {kind: len(names) for kind, names, name in kinds if name is None and len(names) > 1}

    def _contest(self, posterior: Posterior) -> Posterior:
        """Among only the settings that can be picked."""
        running = self.running
        if running.front:
            return posterior.among([trial.setting for trial in running.front])
        narrowed = self.audience.context is not None and running.listed and len(running.listed) < self.space.size
        return posterior.among(running.listed) if narrowed and running.listed else posterior

    @cached_property
    def _panel(self) -> Posterior:
        posterior, audience = self.posterior, self.posterior.audience
        is_wider = self.sampled and not audience.panel
        return self._contest(posterior.about(replace(audience, panel=True)) if is_wider else posterior)

    @cached_property
    def pick(self) -> Pick:
        return Pick(self.posterior, self._panel, self.running, self.sources)

    @property
    def point(self) -> Array:
        return self.pick.point

    @cached_property
    def standing(self) -> Standing:
        ranked = [*itertools.compress(self.running.scored, self.pick.in_running)] if self.strategy == "rank" else None
        quick = (lambda: self._quick().standing) if self.posterior.effort.thorough else None
        return Standing(self._panel, self.point, ranked, quick)

    @cached_property
    def holds_beyond_panel(self) -> bool:
        """Whether more judges or contexts would hardly change it."""
        if not self.sampled or self.audience.panel:
            return True
        return Standing(self._contest(self.posterior), self.point, self.standing.ranked).close() >= CONFIDENCE

    @cached_property
    def credence(self) -> Credence:
        """Among settings that can be listed, the chances are the plain ones that a test of proportions would give."""
        return Credence(1.0 if self.running.listed and not self.running.front else self.standing.any_preference)

    def scores(self, level: float, named: Sequence[tuple[Setting, int | None]] | None = None) -> tuple[Score, ...]:
        """Best first, and then those that are ruled out. `named` has settings, each with its trial if one is meant."""
        running, is_default = self.running, named is None
        if not (named := named or [(setting, None) for setting in running.scored]):
            return ()
        settings = [setting for setting, _ in named]
        draws = self.pick.draws if is_default else self.posterior.scores(self.space.encode(settings))
        reasons = self.pick.reasons(settings)
        is_in, chances = np.array([reason is None for reason in reasons]), np.zeros(len(draws))
        if is_in.any():
            chances[is_in] = self.credence.chances_best(draws[is_in])
        # Little may be known of a setting that is ruled out, and that must not widen the others' intervals.
        means, among_rivals = draws.mean(axis=1, dtype=float), is_in if is_in.sum() > 1 else slice(None)
        spread = self.credence.interval(draws - draws[among_rivals].mean(axis=0), level)
        lows, highs = spread + means[among_rivals].mean() - means.mean()
        figures, scores = np.column_stack([means - means.mean(), lows, highs, chances]).tolist(), []
        for (setting, trial), (score, low, high, chance), reason in zip(named, figures, reasons, strict=True):
            answers = running.answers[key := setting_key(setting)]
            trial = running.trials.get(key) if trial is None else trial
            low, high = min(low, score), max(high, score)  # A long tail can carry the mean outside.
            scores.append(Score(dict(setting), score, low, high, chance, answers, trial, reason))
        follows = np.arange(len(scores)) != (self.pick.leader if is_default else None)
        return tuple(scores[row] for row in np.lexsort((-means, follows, ~is_in)))

    @cached_property
    def zero(self) -> Array:
        """(S,): in each draw, what scores count from. Before anything was tried, that is the pick."""
        return (self.pick.draws if self.running.scored else self.posterior.scores(self.point[None])).mean(axis=0)

    def differences(self, settings: Sequence[Setting], level: float) -> Iterator[tuple[Setting, Setting, Difference]]:
        """Of each setting from each later one."""
        draws = self.posterior.scores(self.space.encode(settings))
        for a, b in itertools.combinations(range(len(settings)), 2):
            yield settings[a], settings[b], self.credence.difference(draws[[a, b]], level)

    @cached_property
    def _rivals(self) -> Array | None:
        """All the points that are in the running to be the optimum, where they can be listed."""
        if not (listed := self.running.listed):
            return None
        reasons = self.running.barred(listed) if self.running.front else self.pick.reasons(listed)
        rivals = [setting for setting, reason in zip(listed, reasons, strict=True) if reason is None]
        return self.space.encode(rivals) if rivals else None

    @cached_property
    def optima(self) -> Array:
        """(S, columns): each draw's best setting, tried or not."""
        if self._rivals is None:
            return self.posterior.optima
        return np.asarray(self._rivals[self.posterior.scores(self._rivals).argmax(axis=0)])

    def intervals(self, level: float) -> Array:
        return intervals(self.space, self.optima, self.point, level)

    def choices(self, column: int) -> Array:
        """The chance that each choice of a categorical column is the optimum's."""
        is_open, best = self.space.open_choices[column - len(self.space.ordered)], self.optima[:, column]
        if self._rivals is not None:
            even = np.bincount(self._rivals[:, column].astype(int), minlength=len(is_open))
        else:
            even = is_open
        counts = np.bincount(best[~np.isnan(best)].astype(int), minlength=len(is_open))
        return self.credence.chances(counts + 1e-9 * even, even)

    def effects(self, level: float) -> dict[str, tuple[float, float, float]]:
        """For each active parameter that varies: the lead of its best value over its worst, from the pick."""
        found = {}
        for name, points in sweeps(self.space, self.point).items():
            draws = self.posterior.scores(self._rivals if self._rivals is not None and self.space.is_list else points)
            means = draws.mean(axis=1, dtype=float)
            gap = self.credence.difference(draws[[means.argmax(), means.argmin()]], level)
            found[name] = gap.score, max(gap.low, 0.0), gap.high
        return found

    @property
    def start_failed(self) -> bool:
        return self.sources.start is not None and setting_key(self.sources.start) in self.running.marks

    @cached_property
    def beats_start(self) -> float | None:
        if (start := self.sources.start) is None:
            return None
        if among(points := self.space.encode([start]), self.point[None])[0]:
            return 0.0
        draws = self.posterior.scores(np.vstack([self.point, points]))
        return 1.0 if self.start_failed else float(self.credence.chances_best(draws)[0])
