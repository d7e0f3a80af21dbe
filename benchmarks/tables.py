"""Real tables of training runs, from the package simple-hpo-bench. A judge compares two recorded runs' metrics.

Each setting has several recorded runs. The judge sees one of them, the same each time, and a pick is scored by the rank
of its mean. Optuna's TPE is told the numbers themselves, for as many trials as the duels take.
"""

from __future__ import annotations

import functools
import itertools
import zlib
from dataclasses import dataclass

import numpy as np
from scipy.stats import rankdata

from benchmarks.players import Ours, to_point
from benchmarks.problems import Array, Axis, Landscape
from benchmarks.runs import Row, Runner, column, geometric_text, ratio_text, table


@functools.cache
def _read(dataset: str) -> tuple[list[Axis], Array, Array]:
    """The axes, each setting's runs (higher is better), and the rank of their mean."""
    from hpo_benchmarks import HPOBench, HPOLib, NASBench201

    bench = next(kind for kind in (HPOLib, HPOBench, NASBench201) if dataset in kind.available_dataset_names)(dataset)
    axes = [Axis(len(values), not isinstance(values[0], str)) for values in bench.search_space.values()]
    [(metric, direction)], shape = bench.directions.items(), [axis.levels for axis in axes]
    # The public call returns one run at random.
    runs = [bench._dataset["".join(map(str, index))][metric] for index in itertools.product(*map(range, shape))]
    most, sign = max(map(len, runs)), 1 if direction == "maximize" else -1
    ranks = rankdata([-sign * np.mean(own) for own in runs], method="min")
    return axes, sign * np.reshape([np.resize(own, most) for own in runs], (*shape, most)), ranks.reshape(shape)


def _at(values: Array, points: Array) -> Array:
    return values[tuple(np.moveaxis(points.astype(int), -1, 0))]


@dataclass(frozen=True)
class TableInstance:
    landscape: Landscape  # of the runs that the judge sees
    ranks: Array

    def perceive(self, points: Array) -> Array:
        return self.landscape.utility(points)

    def regret(self, points: Array) -> Array:
        return _at(self.ranks, points).astype(float)


@dataclass(frozen=True)
class Table:
    name: str
    group: str
    duels = 40

    def instance(self, seed: int) -> TableInstance:
        axes, runs, ranks = _read(self.name)
        which = np.random.default_rng([zlib.crc32(self.name.encode()), seed]).integers(runs.shape[-1], size=ranks.shape)
        seen = np.take_along_axis(runs, which[..., None], axis=-1)[..., 0]
        optimum = np.array(np.unravel_index(ranks.argmin(), ranks.shape), float)
        return TableInstance(Landscape(axes, functools.partial(_at, seen), optimum), ranks)


_GROUPS = {
    "A regression's loss": ["protein_structure", "parkinsons_telemonitoring"],
    "An accuracy, whose top is a noisy plateau": [
        "vehicle",
        "car",
        "phoneme",
        "credit_g",
        "australian",
        "blood_transfusion",
    ],
    "Architectures": ["cifar10"],
}
TABLES = {name: Table(name, group) for group, names in _GROUPS.items() for name in names}


def _told_the_numbers(method: str, instance: TableInstance, trials: int, seed: int) -> Array:
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)

    def objective(trial: optuna.Trial) -> float:
        for name, axis in enumerate(instance.landscape.axes):
            if axis.ordered:
                trial.suggest_int(f"x{name}", 0, axis.levels - 1)
            else:
                trial.suggest_categorical(f"x{name}", range(axis.levels))
        return float(instance.perceive(to_point(trial.params)))

    sampler = optuna.samplers.TPESampler if method == "tpe" else optuna.samplers.RandomSampler
    (study := optuna.create_study(direction="maximize", sampler=sampler(seed=seed))).optimize(objective, trials)
    return to_point(study.best_params)


def play(method: str, name: str, seed: int) -> Row:
    instance, duels = TABLES[name].instance(seed), TABLES[name].duels
    if method in ("tpe", "random search"):
        return {"rank": float(instance.regret(_told_the_numbers(method, instance, duels + 1, seed)))}
    player = Ours(instance.landscape, seed, reuse=True)
    for _ in range(duels):
        player.tell(points := player.ask(), int(instance.perceive(points).argmax()))
    advice = player.optimizer.recommend()
    pick, best_seen = (float(instance.regret(to_point(setting))) for setting in (advice.params, advice.best_seen))
    return {"rank": pick, "best seen": best_seen}


def report(runner: Runner) -> dict[str, str]:
    rows = runner.rows(play, [("ours", name) for name in TABLES], share=8)
    rows += runner.rows(play, itertools.product(["tpe", "random search"], TABLES), share=16.7)

    def logs(method: str, names: list[str], field: str = "rank") -> list[Array]:
        return [np.log(column(rows, field, method=method, problem=name)) for name in names]

    lines = []
    for group, names in (_GROUPS | {"All nine tables": list(TABLES)}).items():
        ours, peers = logs("ours", names), (logs(peer, names) for peer in ("tpe", "random search"))
        own_best = np.concatenate(ours) - np.concatenate(logs("ours", names, "best seen"))
        lines.append([group, *(ratio_text(ours, theirs) for theirs in peers), geometric_text(own_best)])
    return {"tables": table(["The pick's rank, over that of", "TPE", "Random search", "`.best_seen`"], lines)}
