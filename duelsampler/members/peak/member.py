"""The peak family as a member of the ensemble. Which method fits it depends on the log alone, never on timing."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from duelsampler import checks
from duelsampler.members.base import Member, Task, spread_over
from duelsampler.members.effort import QUICK, THOROUGH
from duelsampler.members.peak.draws import PeakDraws, PreparedRows
from duelsampler.members.peak.joint import Joint
from duelsampler.members.peak.request import Fit, Request
from duelsampler.members.peak.shape import PaddedLayout
from duelsampler.members.peak.shifts import draw_strangers
from duelsampler.model import priors, response
from duelsampler.model.annealing import anneal
from duelsampler.model.observations import Observations, normal_scores
from duelsampler.model.ops import NUMPY
from duelsampler.model.team import Shares
from duelsampler.model.traits import log_indifference
from duelsampler.space.parameters import Array
from duelsampler.worker.client import CLIENT
from duelsampler.worker.job import FitError

OPENING = 12  # answers that need no TensorFlow
_PLENTY = 500  # answers for each parameter. With more, assuming one peak buys nothing.
_MANY_ROWS = 600  # With more, a thorough fit has one round.
_MOST_ANNEALED = 200  # rows, for the evidence. With more, the Gaussian process sees any preference by itself.
_MOST_TERMS = 200_000  # rows times draws, in the held-out predictions
_HEAVIEST_RATIO = 0.99  # the quantile at which importance ratios are cut off
_POOR_R_HAT = 1.5
_UNSTEADY = 0.25  # of an interval's width, by which twice the work moves one of its ends


def _r_hat(chains: Array) -> float:
    """Of (draws, chains), rank-normalised as in Vehtari et al. (2021): else one stray chain would decide it."""
    scores = normal_scores(chains.ravel().tolist()).reshape(chains.shape)
    return float(scores.std() / (scores.var(axis=0, ddof=1).mean() + 1e-12) ** 0.5)


def _moved(before: PeakDraws, after: PeakDraws) -> bool:
    """Many short chains may each stay in a part of the posterior, and still cover it well together."""
    old, new = (np.quantile(draws.peaks, [0.05, 0.95], axis=0) for draws in (before, after))
    return bool((np.abs(new - old) > _UNSTEADY * (new[1] - new[0])).any())


def reweighted(log_chances: Array, log_ratios: Array) -> Array:
    """The log of each row's mean chance. Its ratios are truncated (Ionides, 2008), so that stray draws can't decide."""
    most = np.quantile(log_ratios, _HEAVIEST_RATIO, axis=1, keepdims=True, method="lower")
    ratios = np.exp(np.minimum(log_ratios - most, 0))
    return np.asarray(np.log((ratios * np.exp(log_chances)).sum(axis=1) / ratios.sum(axis=1) + 1e-30))


class Peak(Member):
    found: PeakDraws

    @staticmethod
    def log_odds(task: Task) -> float | None:
        space = task.space
        if task.outcomes is not None or max(space.choice_counts, default=0) > checks.MAX_MIXED_CHOICES:
            return None
        if not task.model.doubts_one_peak:
            return math.inf
        if not space.ordered or task.observations.answers() > _PLENTY * len(space.names):
            return None
        few, growth = priors.PEAK_LOG_ODDS
        lead = float(np.clip(task.people.one_peak, -priors.PEOPLE_ODDS, priors.PEOPLE_ODDS)) if task.people else 0.0
        return lead + few + growth * math.log(max(len(space.names) / 3, 1))

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        space, observations, (rows, more) = task.space, task.observations, task.effort.peak_rows
        most = rows + more * len(space.names) if task.model.doubts_one_peak else len(observations)
        self._read = observations.first(most, observations.of_audience(observations.team.shares(task.focus)))
        self._observations = observations = observations.take(self._read)
        layout = PaddedLayout.of(space, observations.team, bool(observations.scale.any()))
        self._joint = joint = Joint(task.model, layout)
        self._constants, self._pending = joint.constants(space, observations, task.hints), None
        if observations.answers() > OPENING:
            schedule, data = task.effort.schedule, joint.data(space, observations.apart())
            schedule = schedule if len(observations) <= _MANY_ROWS else schedule._replace(rounds=1)
            self._request = Request(joint, self._constants, data, schedule, (task.seed, 1))
            self._pending = CLIENT.submit(self._request)

    @property
    def description(self) -> str:  # type: ignore[override]
        model = self.task.model
        shape = "a function with one peak" if model.doubts_one_peak else f"a {type(model).__name__.lower()}"
        method = "sequential Monte Carlo" if self._pending is None else "variational inference and Langevin chains"
        return f"{shape}, fitted by {method}"

    def prepare(self) -> None:
        """Has the fit compiled for this team and a somewhat larger one."""
        space, nothing = self.task.space, self._observations.take(slice(0))
        layouts = (PaddedLayout.of(space, nothing.team, self._joint.layout.rated, growth) for growth in (1, 1.5))
        for layout in dict.fromkeys(layouts):
            joint = Joint(self.task.model, layout)
            CLIENT.prepare(
                Request(joint, joint.constants(space, nothing), joint.data(space, nothing), QUICK.schedule, (0,))
            )

    def _derived(self, latent: Array) -> PeakDraws:
        derived = self._joint.derive(NUMPY, blocks := self._joint.split(NUMPY, latent), self._constants)
        derived |= {"spread": blocks["spread"]} if "spread" in blocks else {}
        if not latent.shape[1] or not all(np.isfinite(values).all() for values in derived.values()):
            raise FitError("it diverged")
        return PeakDraws(self._joint, self.task.space, derived)

    def _annealed(self, observations: Observations, count: int, moves: int) -> tuple[Array, float]:
        joint, constants, rng = self._joint, self._constants, np.random.default_rng([self.task.seed, 0])
        latent, rows = joint.draw_prior(rng, count, constants), PreparedRows(joint, self.task.space, observations)

        def density(latent: Array) -> tuple[Array, Array]:
            blocks = joint.split(NUMPY, latent)
            terms = (joint.model.log_prior(NUMPY, name, block, constants) for name, block in blocks.items())
            log_prior = sum(term.reshape(-1, latent.shape[1]).sum(axis=0) for term in terms)
            total = observations.weight @ rows.log_likelihood(joint.derive(NUMPY, blocks, constants))
            return np.asarray(log_prior), np.nan_to_num(total.astype(float), nan=-1e30, neginf=-1e30)

        return anneal(density, latent, moves, rng) if len(observations) else (latent, 0.0)

    def _checked(self, fit: Fit) -> tuple[PeakDraws, bool]:
        """The draws, and whether their chains disagree."""
        found = self._derived(fit.latent.reshape(len(fit.latent), -1))
        if not self.task.effort.thorough:
            return found, False
        # A peak on a circle may lie whole turns apart in two chains that agree.
        peaks = found.derived["peak"][np.flatnonzero(~self.task.space.circular)].reshape(-1, *fit.log_density.shape)
        return found, max(map(_r_hat, [fit.log_density, *peaks])) > _POOR_R_HAT

    def finish(self) -> None:
        if self._pending is None:
            effort = self.task.effort
            self.found = self._derived(self._annealed(self._observations, effort.draws, effort.annealing_moves)[0])
        else:
            self.found, self.unsettled = self._checked(self._pending.result())
        if self.unsettled:
            again = replace(self._request, schedule=self._request.schedule.doubled())
            first, (self.found, is_poor) = self.found, self._checked(CLIENT.submit(again).result())
            self.unsettled = is_poor and _moved(first, self.found)
        self.traits = {
            name: self.found.derived[name][: len(self._observations.team.judges)] for name in response.TRAITS
        }

    def draws(self, shares: Shares, count: int, rng: np.random.Generator) -> PeakDraws:
        return self.found.take(spread_over(len(self.found), count)).of_audience(self._observations.team, shares)

    def margins(self, asked: Observations) -> tuple[Array, float]:
        derived = self.found.derived
        if min(asked.judge.min(), asked.context.min()) < 0:
            rng = np.random.default_rng([self.task.seed, 15])
            strangers = draw_strangers(asked.team, derived["spread"], self._constants, rng)
            derived = derived | {"shift": np.concatenate([derived["shift"], strangers])}
        return np.subtract(*PreparedRows(self._joint, self.task.space, asked).ends(derived)), 0.0

    def evidence(self) -> float | None:
        if len(observations := self.task.observations.independent) > _MOST_ANNEALED:
            return None
        _, log_evidence = self._annealed(observations, THOROUGH.draws // 3, THOROUGH.annealing_moves)
        return log_evidence - log_indifference(observations)

    def held_out(self, rows: Array) -> Array:
        """By importance sampling. The more answers there are, the fewer draws it takes to undo one."""
        observations = self.task.observations.take(rows)
        found = self.found.thinned(max(_MOST_TERMS // len(observations), QUICK.draws // 2))
        terms = PreparedRows(self._joint, self.task.space, observations).log_likelihood(found.derived)
        powers = (observations.power * self._read[rows])[:, None].astype(np.float32)
        return reweighted(terms, -NUMPY.totals(powers * terms, observations.answer[:, None]))
