"""The optimisers that we compare with, each set up as its own documentation does it."""

from __future__ import annotations

from typing import Any

import numpy as np

from benchmarks.problems import Array, Landscape


class RandomChallenger:
    """The winner stays on, against a setting drawn at random."""

    def __init__(self, landscape: Landscape, seed: int) -> None:
        self.landscape = landscape
        self.rng = np.random.default_rng(seed)
        self.best = landscape.sample(self.rng, 1)[0]

    def ask(self) -> Array:
        return np.array([self.best, self.landscape.sample(self.rng, 1)[0]])

    def tell(self, points: Array, winner: int) -> None:
        self.best = points[winner]

    def recommend(self) -> Array:
        return self.best


class DashboardGP:
    """optuna-dashboard's preferential study with two cards. It recommends the unbeaten trial."""

    def __init__(self, landscape: Landscape, seed: int) -> None:
        import optuna
        from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution
        from optuna_dashboard.preferential import create_study
        from optuna_dashboard.preferential.samplers.gp import PreferentialGPSampler

        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self.distributions = {
            f"x{i}": FloatDistribution(0, 1)
            if not axis.levels
            else IntDistribution(0, axis.levels - 1)
            if axis.ordered
            else CategoricalDistribution(list(range(axis.levels)))
            for i, axis in enumerate(landscape.axes)
        }
        self.study = create_study(n_generate=2, sampler=PreferentialGPSampler(seed=seed))
        self.cards: list[optuna.Trial] = []

    def _points(self) -> Array:
        return np.array([[card.params[name] for name in self.distributions] for card in self.cards], float)

    def ask(self) -> Array:
        while self.study.should_generate():
            self.cards.append(self.study.ask(self.distributions))
        return self._points()

    def tell(self, points: Array, winner: int) -> None:
        trials = self.study.get_trials(deepcopy=False)
        self.study.report_preference(trials[self.cards[winner].number], trials[self.cards[1 - winner].number])
        self.cards = [self.cards[winner]]

    def recommend(self) -> Array:
        return self._points()[0]


class BotorchEUBO:
    """BoTorch's preference tutorial: PairwiseGP, EUBO with 3 restarts of 512 raw samples.

    It opens with random duels and recommends the maximum of the posterior mean. Discrete axes are
    relaxed (categories one-hot) and rounded. A fit that raises keeps its initial hyperparameters.
    """

    OPENING_DUELS = 4

    def __init__(self, landscape: Landscape, seed: int) -> None:
        import torch

        torch.manual_seed(seed)
        self.landscape = landscape
        self.rng = np.random.default_rng(seed)
        self.rows: list[Array] = []  # winner, loser, winner, loser, ...

    def _encode(self, point: Array) -> Array:
        return np.hstack(
            [
                value / max(axis.levels - 1, 1) if axis.ordered else np.eye(axis.levels)[int(value)]
                for value, axis in zip(point, self.landscape.axes, strict=True)
            ]
        )

    def _decode(self, row: Array) -> Array:
        point = []
        for axis in self.landscape.axes:
            part, row = np.split(row, [1 if axis.ordered else axis.levels])
            if not axis.ordered:
                point.append(part.argmax())
            else:
                point.append(round(part[0] * (axis.levels - 1)) if axis.levels else part[0])
        return np.array(point, float)

    def model(self) -> Any:
        import torch
        from botorch.exceptions import ModelFittingError
        from botorch.fit import fit_gpytorch_mll
        from botorch.models.pairwise_gp import PairwiseGP, PairwiseLaplaceMarginalLogLikelihood
        from botorch.models.transforms.input import Normalize

        rows = torch.tensor(np.array(self.rows))
        model = PairwiseGP(rows, torch.arange(len(rows)).reshape(-1, 2), input_transform=Normalize(rows.shape[1]))
        try:
            fit_gpytorch_mll(PairwiseLaplaceMarginalLogLikelihood(model.likelihood, model))
        except ModelFittingError:
            model.eval()
        return model

    def _maximise(self, acquisition: object, count: int, restarts: int) -> Array:
        import torch
        from botorch.optim import optimize_acqf

        bounds = torch.tensor([[0.0], [1.0]], dtype=torch.float64).repeat(1, len(self.rows[0]))
        best, _ = optimize_acqf(acquisition, bounds, q=count, num_restarts=restarts, raw_samples=512)
        return np.array([self._decode(row) for row in best.detach().numpy()])

    def ask(self) -> Array:
        from botorch.acquisition.preference import AnalyticExpectedUtilityOfBestOption

        if len(self.rows) < 2 * self.OPENING_DUELS:
            return self.landscape.sample(self.rng, 2)
        return self._maximise(AnalyticExpectedUtilityOfBestOption(pref_model=self.model()), 2, 3)

    def tell(self, points: Array, winner: int) -> None:
        self.rows += [self._encode(points[winner]), self._encode(points[1 - winner])]

    def recommend(self) -> Array:
        from botorch.acquisition import PosteriorMean

        return self._maximise(PosteriorMean(self.model()), 1, 10)[0]


PEERS = {"random": RandomChallenger, "dashboard": DashboardGP, "botorch": BotorchEUBO}
