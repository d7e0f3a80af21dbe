"""The peak family and the Gaussian process, fitted to the same pairs and weighed by their held-out predictions."""

from __future__ import annotations

import itertools
import warnings
from functools import cached_property

import numpy as np

from duelsampler.inference.filtering import ProcessFit, fit_process
from duelsampler.inference.peak import DRAWS, start_fit
from duelsampler.inference.request import FitError
from duelsampler.log.duels import Audience
from duelsampler.model import priors
from duelsampler.model.base import Model
from duelsampler.model.pairs import Pairs
from duelsampler.posterior import process
from duelsampler.posterior.peak import PeakDraws
from duelsampler.space.parameters import Array
from duelsampler.space.space import Space

_MOST_CHECKED = 1200
_MOST_CELLS = 12
_NEGLIGIBLE = 0.02
_LUCK = 3.5  # nats


def _held_out(pairs: Pairs, log_likelihood: Array, chance: Array, weights: Array | float = 1.0) -> Array:
    """(M): each pair's mean `chance`, had its whole answer not been given. By importance sampling."""
    _, starts, answer = np.unique(pairs.answer, return_index=True, return_inverse=True)
    log_ratio = -np.add.reduceat(pairs.weight[:, None] * log_likelihood, starts)
    ratio = weights * np.exp(log_ratio - log_ratio.max(axis=1, keepdims=True))[answer]
    return np.asarray(np.clip((ratio * chance).sum(axis=1) / ratio.sum(axis=1), 0.002, 1))


class Ensemble:
    """`peak_share` is the peak family's weight. A member without weight may be None."""

    @np.errstate(all="ignore")  # A fit that overflows is reported as one that diverged.
    def __init__(self, model: Model, space: Space, pairs: Pairs, seed: int, thorough: bool) -> None:
        self.model, self.space, self.pairs, self.seed = model, space, pairs, seed
        self.count = DRAWS * (3 if thorough else 1)
        self.checked = pairs.sample(_MOST_CHECKED)
        self.peak: PeakDraws | None = None
        self.process: ProcessFit | None = None
        self.trouble: str | None = None
        # Unordered choices alone have no peak to find.
        wait = start_fit(model, space, pairs, seed, thorough) if space.ordered or not model.doubts_one_peak else None
        if model.doubts_one_peak:  # while TensorFlow works
            self.process = fit_process(space, pairs, thorough)
            _ = self._process_predictions
        try:
            self.peak = wait and wait()
        except FitError as error:
            self.trouble = f"The fit failed ({error}), so a simpler model of all the answers stands in. None is lost."
            warnings.warn(self.trouble, RuntimeWarning, stacklevel=2)
            self.process = self.process or fit_process(space, pairs, thorough)

    @cached_property
    def _peak_predictions(self) -> Array:
        assert self.peak is not None
        # The more answers there are, the less one of them moves the posterior, and the fewer draws it takes to undo.
        pairs = self.checked
        draws = self.peak.thinned(self.count if len(pairs) <= 200 else DRAWS if len(pairs) <= 800 else DRAWS // 3)
        log_likelihood = draws.log_likelihood(pairs)
        chance = np.exp(log_likelihood)
        if not pairs.tie.any():
            return _held_out(pairs, log_likelihood, chance)
        # The Gaussian process does not predict ties, so the members are compared on which option wins.
        won, lost = (
            _held_out(pairs, log_likelihood, c) for c in (chance, np.exp(draws.log_likelihood(pairs.flipped())))
        )
        return np.asarray(won / (won + lost))

    @cached_property
    def _process_predictions(self) -> Array:
        assert self.process is not None
        if not len(pairs := self.checked):
            return np.zeros(0)
        rows = np.flatnonzero(np.isin(self.pairs.answer, pairs.answer))
        chance = process.held_out_chances(self.space, self.process, self.pairs, rows) + 1e-9
        weights = np.array([component.weight for component in self.process.components])
        return _held_out(pairs, np.log(chance) * (1 - pairs.tie[:, None]), chance, weights)

    def _score(self, predictions: Array) -> float:
        return float((self.checked.weight * (1 - self.checked.tie)) @ np.log(predictions))

    @cached_property
    def peak_share(self) -> float:
        if self.peak is None or self.process is None:
            return float(self.peak is not None)
        lead = self._score(self._peak_predictions) - self._score(self._process_predictions) if len(self.pairs) else 0
        share = float(0.5 + 0.5 * np.tanh((priors.PEAK_LOG_ODDS + lead) / 2))
        return float(round(share)) if min(share, 1 - share) < _NEGLIGIBLE else share

    @cached_property
    def held_out(self) -> Array:
        """For each of the `checked` pairs, the chance that the other answers give to its outcome, if that is no tie."""
        if not len(self.pairs):
            return np.zeros(0)
        share = self.peak_share
        peak = share * self._peak_predictions if share else 0
        return np.asarray(peak + ((1 - share) * self._process_predictions if share < 1 else 0))

    @cached_property
    def held_out_lead(self) -> float:
        """By how many nats the held-out answers are predicted better than by a judge who only favours a side."""
        pairs = self.checked
        sides = np.sign(pairs.side) * (1 - pairs.tie)
        leans = np.bincount(pairs.judge, sides) / (np.bincount(pairs.judge, np.abs(sides)) + 4)
        return self._score(self.held_out) - self._score((1 + leans[pairs.judge] * sides) / 2)

    @cached_property
    def marginal_evidence(self) -> float:
        """The log Bayes factor of the Gaussian process against judges who only click, perhaps more on one side."""
        from scipy.special import betaln

        pairs = self.pairs.independent
        first, last = (np.bincount(pairs.judge, pairs.weight * (1 - pairs.tie) * (pairs.side * s > 0)) for s in (1, -1))
        leaning = betaln(first + 1, last + 1) + (first + last) * np.log(2)
        clicking = np.logaddexp(np.log(1 - priors.ONE_SIDED), np.log(priors.ONE_SIDED) + leaning).sum()
        return float((self.process or fit_process(self.space, self.pairs, thorough=False)).log_evidence - clicking)

    @cached_property
    def evidence(self) -> float:
        """For any preference at all, in nats.

        A Bayes factor holds however the duels were chosen. The held-out lead also credits what only the peak family
        can see, but luck moves it further, so it is marked down.
        """
        return max(self.marginal_evidence, self.held_out_lead - _LUCK) if len(self.pairs) else 0.0

    def win_probability(self, points: Array, audience: Audience) -> float:
        """For the first of two points, and a judge and context drawn at random from the audience."""
        team, share = self.pairs.team, self.peak_share
        judges, contexts = (np.flatnonzero(shares) for shares in team.shares(audience))
        if len(judges) * len(contexts) <= 64:
            cells = np.array(list(itertools.product(judges, contexts)))
        else:
            rng = np.random.default_rng(0)
            cells = np.column_stack([np.resize(rng.permutation(names), 64) for names in (judges, contexts)])
        chance = 0.0
        if self.peak is not None and share:
            draws, alone = self.peak.thinned(self.count if len(cells) <= _MOST_CELLS else 128), np.equal.outer
            flags = zip(
                alone(cells[:, 0], range(len(team.judges))), alone(cells[:, 1], range(len(team.contexts))), strict=True
            )
            chance += share * np.mean([draws.of_audience(team, *cell).win_probability(points) for cell in flags])
        if self.process is not None and share < 1:
            asked = Pairs.between(points, cells[:, 0], cells[:, 1], team)
            chance += (1 - share) * process.win_probabilities(self.space, self.process, asked).mean()
        return float(chance)
