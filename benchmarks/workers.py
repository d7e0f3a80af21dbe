"""Eight workers and a simulated judge on a study of 1,000 finished trials. Nothing else should be using the machine."""

from __future__ import annotations

import multiprocessing
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import numpy as np
import optuna
from optuna.distributions import FloatDistribution

from benchmarks.runs import table
from benchmarks.startup import seconds
from duelsampler.integrations.optuna import DuelSampler, DuelStudy
from duelsampler.verbs import Duels

_NAMES = [f"x{index}" for index in range(6)]
_WORKERS = 8
_AIMS = np.array([0.3, 0.5, 0.7])  # Each objective is the distance from a point of its own.
optuna.logging.set_verbosity(optuna.logging.WARNING)


def _measure(setting: dict[str, float], objectives: int) -> list[float]:
    return [float(np.linalg.norm([setting[name] - aim for name in _NAMES])) for aim in _AIMS[:objectives]]


def _settings(count: int) -> list[dict[str, float]]:
    return [dict(zip(_NAMES, row, strict=True)) for row in np.random.default_rng(0).random((count, 6)).tolist()]


def _judge(duels: Duels) -> float:
    """The wait for one duel, which a simulated judge then answers."""
    taken, duel = seconds(lambda: duels.ask(finished=True))
    duels.tell(duel, winner=np.argmin([sum(_measure(option, 2)) for option in duel.options]))
    return taken


def _times(duels: Duels, trial: Callable[[], float], answers: int, repeats: int) -> list[str]:
    """The median and the longest wait for a proposal, and for a duel. Each follows a new trial and a new answer."""
    for _ in range(answers):
        _judge(duels)
    waits = np.array([(trial(), _judge(duels)) for _ in range(repeats + 1)])[1:]
    return [f"{np.median(own):.2f} s ({own.max():.2f})" for own in waits.T]


def _open(storage: str) -> optuna.Study:
    return optuna.load_study(study_name="s", storage=storage, sampler=DuelSampler(seed=0))


def _run_trial(study: optuna.Study) -> float:
    taken, trial = seconds(lambda: study.ask(dict.fromkeys(_NAMES, FloatDistribution(0, 1))))
    study.tell(trial, _measure(trial.params, len(study.directions)))
    return taken


def _work(storage: str, gate: Any, rounds: int) -> None:
    study = _open(storage)
    for _ in range(rounds):
        gate.wait()  # All choose at the same moment, which is when two are likeliest to agree.
        _run_trial(study)


def _repeated(settings: list[dict[str, float]], new: int) -> str:
    return f"{len(settings) - len({tuple(setting[name] for name in _NAMES) for setting in settings})} of {new}"


def _on_optuna(folder: str, objectives: int, trials: int, answers: int, repeats: int, rounds: int) -> list[str]:
    storage, ranges = f"sqlite:///{folder}/{objectives}.db", dict.fromkeys(_NAMES, FloatDistribution(0, 1))
    optuna.create_study(study_name="s", storage=storage, directions=["minimize"] * objectives).add_trials(
        optuna.create_trial(params=setting, distributions=ranges, values=_measure(setting, objectives))
        for setting in _settings(trials)
    )
    study, spawn = _open(storage), multiprocessing.get_context("spawn")
    times = _times(DuelStudy(_open(storage)), lambda: _run_trial(study), answers, repeats)
    with spawn.Manager() as manager, ProcessPoolExecutor(_WORKERS, spawn) as pool:
        gate = manager.Barrier(_WORKERS, timeout=600)
        for job in [pool.submit(_work, storage, gate, rounds) for _ in range(_WORKERS)]:
            job.result()
    return [*times, _repeated([trial.params for trial in study.trials], _WORKERS * rounds)]


def _on_ax(objectives: int, trials: int, answers: int, repeats: int, rounds: int) -> list[str]:
    from ax.api.client import Client
    from ax.api.configs import RangeParameterConfig
    from ax.utils.common.logger import set_ax_logger_levels

    from duelsampler.integrations.ax import DuelExperiment, duel_strategy

    def complete(handed_out: dict[int, Any]) -> None:
        for index, setting in handed_out.items():
            client.complete_trial(index, dict(zip(outcomes, _measure(setting, objectives), strict=True)))
            made.append(setting)

    def run_trial() -> float:
        taken, handed_out = seconds(lambda: client.get_next_trials(1))
        complete(handed_out)
        return taken

    set_ax_logger_levels("ERROR")
    client, outcomes, made = Client(), {f"loss {index}": "minimize" for index in range(objectives)}, []
    client.configure_experiment([RangeParameterConfig(name, (0, 1), "float") for name in _NAMES])
    client.set_generation_strategy(duel_strategy(seed=0))
    duels = DuelExperiment(client, outcomes=outcomes)
    complete({client.attach_trial(setting): setting for setting in _settings(trials)})
    times = _times(duels, run_trial, answers, repeats)
    for _ in range(rounds):  # On Ax, one program hands out the trials.
        complete(dict(client.get_next_trials(1).popitem() for _ in range(_WORKERS)))
    return [*times, _repeated(made, _WORKERS * rounds)]


def _lines(quick: bool) -> Iterator[list[Any]]:
    sizes = (100, 2, 2, 1) if quick else (1000, 10, 5, 2)
    with tempfile.TemporaryDirectory() as folder:
        for objectives in (3,) if quick else (1, 3):
            yield ["Optuna on SQLite", objectives, *_on_optuna(folder, objectives, *sizes)]
            yield ["Ax in memory", objectives, *_on_ax(objectives, *sizes)]


def report(quick: bool) -> dict[str, str]:
    header = ["Back end", "Objectives", "A proposal (longest)", "A duel (longest)", "Eight at once: settings repeated"]
    return {"workers": table(header, _lines(quick))}
