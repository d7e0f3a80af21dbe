"""Independent items as a member of the ensemble: Thurstone's model, with a part for each judge and context."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from duelsampler.members.base import Draws, Task
from duelsampler.members.gaussian import GaussianMember
from duelsampler.members.items.belief import HINT, ItemBelief, ItemPrior
from duelsampler.model import priors
from duelsampler.model.observations import Observations
from duelsampler.model.propagation import Propagation
from duelsampler.model.team import Shares
from duelsampler.space.parameters import Array

# Duels are chosen by this share of the stretch. The items' own doubt grows with the scale too, which hides the rest.
_TELLING_SHARE = 0.5
_PROBE = 0.5  # standard deviations of the amplitude's prior
_FEW_ROWS = 1000  # With more, little doubt is left about the hyperparameters.
_MOST_NUMBERS, _FEWEST_DRAWN = 8_000_000, 48  # in the draws of all the latents


@dataclass(frozen=True)
class ItemDraws(Draws):
    table: Array  # (items, S)

    def __len__(self) -> int:
        return int(self.table.shape[1])

    def take(self, which: Array) -> ItemDraws:
        return ItemDraws(self.table[:, which])

    def utility(self, points: Array) -> Array:
        return np.asarray(self.table[points[:, 0].astype(int)])


class Items(GaussianMember[ItemBelief]):
    description = "a normal score for each item, fitted by expectation propagation"

    @staticmethod
    def log_odds(task: Task) -> float | None:
        return 0.0 if task.outcomes is None and task.space.is_list else None

    def __init__(self, task: Task) -> None:
        observations = task.observations
        whole = learned = Propagation(ItemPrior(task, observations.independent)).run(task.effort.climbs)
        if observations.independent is not observations:
            whole = Propagation(ItemPrior(task, observations), learned.normal).run()
        super().__init__(task, learned, whole, task.effort.hyper_draws if len(observations) <= _FEW_ROWS else 1)

    def _stretch(self) -> Array:
        """(L): how the latents move with one standard deviation of the amplitude.

        Close matches tell the order, and little of the scale. That shows only once the sites have followed a change.
        """
        whole, effort = self.whole, self.task.effort
        probe = whole.at(whole.normal - _PROBE * (np.arange(len(whole.normal)) == 0), effort.climbs, settled=0.0)
        curvature = max((probe.slope() - whole.slope())[0] / _PROBE, 1.0)
        moved = whole.belief.latents(whole.centred_shift) - probe.belief.latents(probe.centred_shift)
        return np.asarray(moved / _PROBE / curvature**0.5 * (1 if effort.thorough else _TELLING_SHARE))

    @cached_property
    def _latents(self) -> list[tuple[ItemBelief, Array, Array]]:
        """For each fit: the latents' mean (L, 1), and deviations from it."""
        rng, prior = np.random.default_rng([self.task.seed, 12]), self.whole.belief.prior
        count = min(self.task.effort.draws // 2, max(_MOST_NUMBERS // len(prior.part), _FEWEST_DRAWN)) // len(self.fits)
        stretch, found = self._stretch()[:, None], []
        for fit in self.fits:
            mean, normal = prior.latent_mean + fit.belief.latents(fit.centred_shift), rng.standard_normal(count)
            found.append(
                (fit.belief, mean[:, None], fit.belief.deviations(count, rng) + stretch * normal / normal.std())
            )
        return found

    def draws(self, shares: Shares, count: int, rng: np.random.Generator) -> ItemDraws:
        from scipy.sparse import csr_array

        prior, observations, (judges, contexts) = self.whole.belief.prior, self.task.observations, shares
        group, columns = prior.group, np.arange(len(prior.part))
        cells = judges.take(group // len(contexts), mode="clip") * contexts[group % len(contexts)]
        own = [np.ones(len(group)), judges.take(group, mode="clip"), contexts.take(group, mode="clip"), cells]
        weights = np.select([prior.part == part for part in range(HINT)], own)
        to_items = csr_array((weights, (prior.item, columns)), (prior.count, len(columns)))
        # What a judge or a context would make of an item that they never met is as uncertain as ever.
        unmet = np.zeros((prior.count, HINT))
        unmet[:, prior.parts] = np.array(
            [1, judges @ judges, contexts @ contexts, judges @ judges * (contexts @ contexts)]
        )[prior.parts]
        np.subtract.at(unmet, (prior.item, np.minimum(prior.part, HINT - 1)), weights**2)
        groups = np.full(prior.count, -1)
        groups[observations.points[:, 0].astype(int)] = observations.groups

        tables, half = [], math.ceil(count / len(self.fits) / 2)
        for belief, *latents in self._latents:
            mean, spread = (to_items @ part + prior.hints @ part[prior.part == HINT] for part in latents)
            if (drawn := spread.shape[1]) < half:  # Mixtures of the draws have the same covariance.
                spread = spread @ np.linalg.qr(rng.standard_normal((half, drawn)))[0].T * (half / drawn) ** 0.5
            spread = spread[:, :half]
            if len(prior.parts) > 1:
                untouched = np.sqrt(np.maximum(unmet @ belief.of_parts[:HINT], 0))
                spread += untouched[:, None] * rng.standard_normal(spread.shape)
            # Nothing says that groups which never met are of one kind.
            if self.task.effort.thorough and groups.max() > 0:
                apart = rng.standard_normal((groups.max() + 1, half))[groups] * (groups >= 0)[:, None]
                spread += priors.UNLINKED_SPREAD * max(belief.of_parts[0] ** 0.5, priors.AMPLITUDE.median) * apart
            tables += [mean + spread, mean - spread]
        return ItemDraws(np.hstack(tables).astype(np.float32)).thinned(count)

    def margins(self, asked: Observations) -> tuple[Array, Array]:
        design, untouched = self.whole.belief.prior.design_of(asked)
        means = np.hstack([design @ mean for _, mean, _ in self._latents])
        variances = [
            ((design @ spread) ** 2).mean(axis=1) + untouched @ b.of_parts[:HINT] for b, _, spread in self._latents
        ]
        return means, np.column_stack(variances)

    def _margin_variances(self, pairs: Array) -> Array:
        return np.full(len(self.fits), 2.0)
