"""How much work a fit gets. A quick one chooses duels, and a thorough one is for what the user is told."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple


class Schedule(NamedTuple):
    """Of the peak family's compiled fit. Every schedule runs on the same program."""

    variational_steps: int
    warm_up_steps: int
    draws_per_chain: int
    steps_per_draw: int
    step_size: float  # in each variable's spread
    rounds: int  # Each has starts of its own.

    @property
    def gradients(self) -> int:
        return self.rounds * (self.variational_steps + self.warm_up_steps + self.steps_per_draw * self.draws_per_chain)

    def doubled(self) -> Schedule:
        """Twice the work, for as many draws."""
        longer = ("variational_steps", "warm_up_steps", "steps_per_draw")
        return self._replace(**{name: 2 * getattr(self, name) for name in longer})


class Basis(NamedTuple):
    """Of the Gaussian process. Past `exact` rows it is a sample, which shrinks so that the work stays the same."""

    exact: int
    least: int


@dataclass(frozen=True)
class Effort:
    thorough: bool
    draws: int
    held_out_rows: int  # on which the members are weighed
    sampled_rows: int  # that a taste for trade-offs, or the search for hidden hills, reads
    # The peak family
    schedule: Schedule
    annealing_moves: int  # at each stage
    peak_rows: tuple[int, int]  # so many, and so many more for each parameter
    # The Gaussian members
    climbs: int  # steps of the hyperparameters
    hyper_draws: int  # while the rows are few
    learning_rows: int  # that the hyperparameters are learned from
    learning_basis: Basis
    whole_basis: Basis
    inverted_latents: int  # Up to this many, the items' variances are exact.
    # The searches
    coordinate_sweeps: int  # of a draw's climb to its own optimum
    estimate_rounds: int


QUICK = Effort(
    thorough=False,
    draws=256,
    held_out_rows=600,
    sampled_rows=240,
    schedule=Schedule(40, 20, 8, 10, 0.22, 1),
    annealing_moves=4,
    peak_rows=(280, 14),
    climbs=6,
    hyper_draws=1,
    learning_rows=600,
    learning_basis=Basis(140, 80),
    whole_basis=Basis(320, 160),
    inverted_latents=128,
    coordinate_sweeps=0,
    estimate_rounds=2,
)
THOROUGH = Effort(
    thorough=True,
    draws=1152,
    held_out_rows=2400,
    sampled_rows=1200,
    schedule=Schedule(60, 140, 12, 30, 0.14, 3),
    annealing_moves=8,
    peak_rows=(2000, 80),
    climbs=16,
    hyper_draws=12,
    learning_rows=4000,
    learning_basis=Basis(420, 224),
    whole_basis=Basis(1000, 320),
    inverted_latents=900,
    coordinate_sweeps=12,
    estimate_rounds=5,
)
