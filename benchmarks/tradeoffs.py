"""Studies with several measured outcomes, and a simulated judge who knows which trade-off is wanted.

Every method has 16 trials, and then four rounds of about 6 answers and 6 more trials. The last answers come after them.
"""

from __future__ import annotations

import functools
import itertools
import warnings
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.problems import Array, Axis, Instance, Landscape
from benchmarks.runs import Row, Runner, column, geometric_text, log_regret, mean_text, standard_error, table

ROUNDS = (16, 6), (6, 5), (6, 5), (6, 5), (6, 4)  # trials, and then answers
_NOISE = 0.1
Outcomes = Callable[[Array], Array]  # points (N, axes) -> (N, outcomes), of which lower is better


def _dtlz2(x: Array) -> Array:
    angles, radius = x[:, :3] * np.pi / 2, 1 + ((x[:, 3:] - 0.5) ** 2).sum(axis=1, keepdims=True)
    ones = np.ones((len(x), 1))
    return radius * np.cumprod(np.hstack([ones, np.cos(angles)]), axis=1) * np.hstack([np.sin(angles), ones])


def _vehicle(x: Array) -> Array:
    import torch
    from botorch.test_functions.multi_objective import VehicleSafety

    return VehicleSafety()(torch.tensor(1 + 2 * x)).numpy()


@functools.cache
def _network() -> tuple[list[Axis], Outcomes]:
    """The loss, training time and size of a real neural network, for 62,208 settings."""
    from hpo_benchmarks import HPOLib

    bench = HPOLib("protein_structure")
    axes = [Axis(len(values), not isinstance(values[0], str)) for values in bench.search_space.values()]
    shape = [axis.levels for axis in axes]
    runs = (bench._dataset["".join(map(str, index))] for index in itertools.product(*map(range, shape)))
    values = np.array(
        [[sum(run[name]) / len(run[name]) for name in ("val_loss", "train_time", "model_size")] for run in runs]
    )
    return axes, lambda x: values.reshape(*shape, 3)[tuple(x.astype(int).T)]


def _piecewise(levels: Array, draws: Array) -> Array:
    """Each outcome matters four times as much until it is good enough."""
    beyond = levels - (0.55 + 0.35 * draws[0])
    return np.minimum(4 * beyond, beyond) @ (0.5 + draws[1])


def _kumaraswamy(levels: Array, draws: Array) -> Array:
    return np.prod(1 - (1 - np.clip(levels, 0, 1) ** (0.5 + draws[0])) ** (1 + 2 * draws[1]), axis=1)


def _saturating(levels: Array, draws: Array) -> Array:
    return -np.exp(-(1 + 3 * draws[0]) * levels) @ (0.3 + draws[1] * [2, 1, 1])


PROBLEMS = {
    "DTLZ2": (lambda: ([Axis()] * 8, _dtlz2), _piecewise),
    "Vehicle safety": (lambda: ([Axis()] * 5, _vehicle), _kumaraswamy),
    "A network's table": (_network, _saturating),
}


class Case:
    """The first two tastes have the forms in Lin et al. (2022). Their constants are drawn for each seed."""

    def __init__(self, name: str, seed: int) -> None:
        (axes, self.outcomes), taste = PROBLEMS[name][0](), PROBLEMS[name][1]
        rng = np.random.default_rng([zlib.crc32(name.encode()), seed])
        points = Landscape(axes, np.sum, np.zeros(0)).sample(rng, 200_000 if axes[0].levels else 20_000)
        scale = np.log if axes[0].levels else np.asarray
        worst, best = np.quantile(scale(self.outcomes(points)), [0.99, 0], axis=0)
        draws = rng.random((2, len(best)))
        self.taste = lambda outcomes: taste((scale(outcomes) - worst) / (best - worst), draws)
        utility = self.taste(self.outcomes(points))
        top = points[utility.argmax()]
        for step in () if axes[0].levels else np.geomspace(0.3, 0.002, 30):
            near = np.vstack([top, np.clip(top + step * rng.standard_normal((500, len(top))), 0, 1)])
            top = near[self.taste(self.outcomes(near)).argmax()]
        landscape = Landscape(axes, lambda x: self.taste(self.outcomes(np.atleast_2d(x))), top)
        self.instance = Instance(landscape, _NOISE * float(utility.std()), rng)

    def winner(self, outcomes: Array) -> int:
        return int((self.taste(outcomes) + self.instance.noise * self.instance.rng.standard_normal(2)).argmax())

    def study(self, sampler: Any) -> tuple[Any, Callable[[Any], list[float]]]:
        import optuna

        def suggest(trial: optuna.Trial, name: str, axis: Axis) -> float:
            if not axis.ordered:
                return trial.suggest_categorical(name, range(axis.levels))
            return trial.suggest_int(name, 0, axis.levels - 1) if axis.levels else trial.suggest_float(name, 0, 1)

        def objective(trial: optuna.Trial) -> list[float]:
            point = [suggest(trial, f"x{index}", axis) for index, axis in enumerate(self.instance.landscape.axes)]
            return self.outcomes(np.array([point], float))[0].tolist()

        optuna.logging.set_verbosity(optuna.logging.ERROR)
        count = self.outcomes(self.instance.landscape.optimum[None]).shape[1]
        return optuna.create_study(directions=["minimize"] * count, sampler=sampler), objective


def _ours(case: Case, seed: int) -> tuple[Array, float]:
    """The chosen trial's outcomes, and the share of the intervals that hold the optimum."""
    from duelsampler.integrations.optuna import DuelSampler, DuelStudy

    study, objective = case.study(DuelSampler(seed=seed))
    duels = DuelStudy(study)
    for trials, answers in ROUNDS:
        study.optimize(objective, n_trials=trials)
        for _ in range(answers):
            duel = duels.ask(finished=True)
            duels.tell(duel, winner=case.winner(np.array([study.trials[number].values for number in duel.trials])))
    advice, optimum = duels.recommend(), case.instance.landscape.optimum
    held = [low - 1e-6 <= optimum[int(name[1:])] <= high + 1e-6 for name, (low, high) in advice.intervals.items()]
    return np.array([study.trials[advice.trial].values]), float(np.mean(held))


def _optuna(case: Case, seed: int) -> Array:
    """Its default sampler. All trials are returned, so it is credited with the judge's true favourite."""
    study, objective = case.study(None)
    study.sampler = type(study.sampler)(seed=seed)
    study.optimize(objective, n_trials=sum(trials for trials, _ in ROUNDS))
    return np.array([trial.values for trial in study.trials])


def _bope(case: Case, seed: int) -> Array:
    """BoTorch's BOPE tutorial: EUBO on one draw of the outcome model, and noisy expected improvement of the utility."""
    import torch
    from botorch.acquisition import qLogNoisyExpectedImprovement
    from botorch.acquisition.objective import LearnedObjective
    from botorch.acquisition.preference import AnalyticExpectedUtilityOfBestOption
    from botorch.fit import fit_gpytorch_mll
    from botorch.models import SingleTaskGP
    from botorch.models.deterministic import FixedSingleSampleModel
    from botorch.optim import optimize_acqf
    from botorch.sampling import SobolQMCNormalSampler
    from gpytorch.mlls import ExactMarginalLogLikelihood

    from benchmarks.peers import BotorchEUBO

    coder, taste = (BotorchEUBO(case.instance.landscape, seed) for _ in range(2))
    width = len(coder._encode(case.instance.landscape.optimum))
    bounds = torch.tensor([[0.0], [1.0]], dtype=torch.float64).repeat(1, width)
    scale, unscale = (np.log, np.exp) if case.instance.landscape.axes[0].levels else (np.asarray, np.asarray)
    points, model, x = np.zeros((0, len(case.instance.landscape.axes))), None, None
    for trials, answers in ROUNDS:
        if model is None:
            new = torch.quasirandom.SobolEngine(width, scramble=True, seed=seed).draw(trials, dtype=torch.float64)
        else:
            learned = LearnedObjective(taste.model(), sample_shape=torch.Size([1]))
            improvement = qLogNoisyExpectedImprovement(
                model, x, SobolQMCNormalSampler(torch.Size([32])), learned, prune_baseline=True
            )
            new = optimize_acqf(improvement, bounds, trials, 3, 128, {"maxiter": 50}, sequential=True)[0]
        points = np.vstack([points, [coder._decode(row) for row in new.detach().numpy()]])
        x, y = torch.tensor(np.array([*map(coder._encode, points)])), torch.tensor(scale(case.outcomes(points)))
        fit_gpytorch_mll(ExactMarginalLogLikelihood((model := SingleTaskGP(x, y)).likelihood, model))
        for _ in range(answers):
            if len(taste.rows) < 2 * taste.OPENING_DUELS:
                pair = y[taste.rng.choice(len(y), 2, replace=False)].numpy()
            else:
                drawn = FixedSingleSampleModel(model)
                eubo = AnalyticExpectedUtilityOfBestOption(taste.model(), drawn)
                pair = drawn(optimize_acqf(eubo, bounds, 2, 3, 128, {"maxiter": 50})[0]).detach().numpy()
            taste.rows += list(pair[:: 1 - 2 * case.winner(unscale(pair))])
    return case.outcomes(points[[int(taste.model().posterior(y).mean.argmax())]])


def play(method: str, name: str, seed: int) -> Row:
    warnings.simplefilter("ignore")
    case = Case(name, seed)
    outcomes, held = (
        _ours(case, seed) if method == "ours" else ({"optuna": _optuna, "botorch": _bope}[method](case, seed), None)
    )
    best = case.instance.landscape.utility(case.instance.landscape.optimum)[0]
    return {"regret": float((best - case.taste(outcomes).max()) / case.instance.jnd), "held": held}


def report(runner: Runner) -> dict[str, str]:
    methods, lines = ("ours", "botorch", "optuna"), []
    rows = runner.rows(play, itertools.product(methods, PROBLEMS))
    for name in PROBLEMS:
        ours, *peers = logs = [log_regret(column(rows, "regret", method=method, problem=name)) for method in methods]
        theirs = min((own for own in peers if len(own)), key=np.mean)
        ratio, error = np.exp(ours.mean() - theirs.mean()), np.hypot(standard_error(ours), standard_error(theirs))
        regrets = (f"{geometric_text(own)} ({len(own)})" for own in logs)
        held = mean_text(column(rows, "held", method="ours", problem=name), ".0%")
        lines.append([name, *regrets, f"{ratio:.2f} ± {ratio * error:.2f}", held])
    return {"tradeoffs": table(["Regret", "duelsampler", "BOPE", "Optuna's best trial", "Ratio", "Held"], lines)}
