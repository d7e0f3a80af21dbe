"""Runs jobs on both cores, and keeps each result so that a benchmark resumes."""

from __future__ import annotations

import json
import multiprocessing
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.variants import ROOT, copy_of

Row = dict[str, Any]
Job = tuple[str, str, int]  # method, problem, seed
Play = Callable[[str, str, int], Row]

FIRST_SEED = 1000  # Tuning used the seeds below this.
FLOOR = 0.1  # No judge could notice a tenth of a just-noticeable difference.
PEER_CACHE = Path(__file__).with_name("peers.jsonl")
FIRST_RELEASE = "e1d16f5"
_PACKAGES = {"botorch": "botorch", "dashboard": "optuna-dashboard", "random": "numpy", "baseline": "torch"}
_PACKAGES |= {"tpe": "optuna", "random search": "optuna"}
_PEERS = {*_PACKAGES, "first"}


@dataclass(frozen=True)
class Runner:
    seeds: int
    output: Path
    run_peers: bool
    workers: int
    variant: str = str(ROOT)

    @cached_property
    def _ours(self) -> Path:
        """A copy, so that the code can be edited while it runs."""
        return copy_of(self.variant, self.output)

    def version(self, method: str = "ours") -> str:
        if method in _PACKAGES:
            return f"{_PACKAGES[method]} {version(_PACKAGES[method])}"
        return f"duelsampler {FIRST_RELEASE if method == 'first' else self._ours.name}"

    def _play(self, play: Play, jobs: list[Job], folder: Path) -> Iterator[tuple[Job, Row]]:
        with ProcessPoolExecutor(self.workers, multiprocessing.get_context("spawn")) as pool:
            sys.path.insert(0, str(folder))  # Each new process begins with this path.
            futures = {pool.submit(play, *job): job for job in jobs}
            sys.path.pop(0)
            yield from ((futures[future], future.result()) for future in as_completed(futures))

    def rows(self, play: Play, cases: Iterable[tuple[str, str]], share: float = 1.0) -> list[Row]:
        """Each method and problem, on this share of the usual number of seeds."""
        seeds = range(FIRST_SEED, FIRST_SEED + max(round(self.seeds * share), 1))
        return self.run(play, [(*case, seed) for case in cases for seed in seeds])

    def run(self, play: Play, jobs: Sequence[Job]) -> list[Row]:
        """`play(method, problem, seed)` for each job, unless this version has run it already."""
        versions = {method: self.version(method) for method in {job[0] for job in jobs}}
        ours, done = self.output / "runs.jsonl", {}
        for cache in (PEER_CACHE, ours):
            for row in map(json.loads, cache.read_text().splitlines() if cache.exists() else []):
                if row["version"] == versions.get(row["method"]):
                    done[row["method"], row["problem"], row["seed"]] = row
        missing = [job for job in jobs if job not in done and (self.run_peers or job[0] not in _PEERS)]
        for of_first in {job[0] == "first" for job in missing}:
            own = [job for job in missing if (job[0] == "first") == of_first]
            folder = copy_of(FIRST_RELEASE, self.output) if of_first else self._ours
            for count, (job, row) in enumerate(self._play(play, own, folder), 1):
                method, problem, seed = job
                done[job] = {"method": method, "problem": problem, "seed": seed, "version": versions[method]} | row
                with (PEER_CACHE if method in _PEERS else ours).open("a") as cache_file:
                    cache_file.write(json.dumps(done[job]) + "\n")
                print(f"{count}/{len(own)}: {method} on {problem}, seed {seed}", file=sys.stderr)
        return [done[job] for job in jobs if job in done]


def column(rows: list[Row], field: str, **where: Any) -> list[Any]:
    return [row[field] for row in rows if all(row[key] == value for key, value in where.items())]


def standard_error(values: Sequence[float]) -> float:
    return float(np.std(values, ddof=1) / len(values) ** 0.5) if len(values) > 1 else np.nan


def mean_text(values: Sequence[float], style: str = ".2f") -> str:
    """The mean ± its standard error."""
    return f"{np.mean(values):{style}} ± {standard_error(values):{style.lstrip('+')}}" if len(values) else "–"


def geometric_text(logs: Sequence[float]) -> str:
    """The geometric mean ± its standard error, from the logarithms."""
    return f"{(mean := np.exp(np.mean(logs))):.2f} ± {mean * standard_error(logs):.2f}" if len(logs) else "–"


def ratio_text(ours: Sequence[Any], theirs: Sequence[Any]) -> str:
    """Of two geometric means, from unpaired logarithms for each problem. The problems count alike."""
    if not len(ours) or not all(map(len, [*ours, *theirs])):
        return "–"
    ratio = np.exp(np.mean([np.mean(own) - np.mean(other) for own, other in zip(ours, theirs, strict=True)]))
    return f"{ratio:.2f} ± {ratio * np.linalg.norm([*map(standard_error, [*ours, *theirs])]) / len(ours):.2f}"


def log_regret(regrets: Any) -> Any:
    return np.log(np.maximum(regrets, FLOOR))


def share_text(flags: Sequence[bool]) -> str:
    return f"{np.mean(flags):.0%} of {len(flags)}" if len(flags) else "–"


def table(header: list[str], rows: Iterable[Iterable[Any]]) -> str:
    def cell(value: Any) -> str:
        return "–" if value != value else f"{value:.2f}" if isinstance(value, float) else str(value)

    return "\n".join("| " + " | ".join(map(cell, row)) + " |" for row in [header, ["---"] * len(header), *rows])
