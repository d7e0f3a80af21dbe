"""Runs jobs on both cores, and keeps each result so that a benchmark resumes."""

from __future__ import annotations

import hashlib
import json
import multiprocessing
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

import duelsampler

Row = dict[str, Any]
FIRST_SEED = 1000  # Tuning used the seeds below this.
FLOOR = 0.1  # No judge could notice a tenth of a just-noticeable difference.
PEER_CACHE = Path(__file__).with_name("peers.jsonl")
_PACKAGES = {"botorch": "botorch", "dashboard": "optuna-dashboard", "random": "numpy"}


def _version(method: str) -> str:
    if method in _PACKAGES:
        return f"{_PACKAGES[method]} {version(_PACKAGES[method])}"
    package = Path(duelsampler.__file__).parent
    sources = sorted({*package.glob("*.py"), *package.glob("model/*.py")} - {package / "plot.py"})
    return "duelsampler " + hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:12]


@dataclass(frozen=True)
class Runner:
    seeds: int
    output: Path
    run_peers: bool
    workers: int

    def rows(self, play: Callable[[str, str, int], Row], cases: Iterable[tuple[str, str]], seeds: int = 0) -> list[Row]:
        """`play(method, problem, seed)` for each case and seed, unless this version has run it already."""
        jobs = [(*case, FIRST_SEED + seed) for case in cases for seed in range(seeds or self.seeds)]
        versions = {method: _version(method) for method in {job[0] for job in jobs}}
        ours, done = self.output / "runs.jsonl", {}
        for cache in (PEER_CACHE, ours):
            for row in map(json.loads, cache.read_text().splitlines() if cache.exists() else []):
                if row["version"] == versions.get(row["method"]):
                    done[row["method"], row["problem"], row["seed"]] = row
        missing = [job for job in jobs if job not in done and (self.run_peers or job[0] not in _PACKAGES)]
        with ProcessPoolExecutor(self.workers, multiprocessing.get_context("spawn")) as pool:
            futures = {pool.submit(play, *job): job for job in missing}
            for count, future in enumerate(as_completed(futures), 1):
                method, problem, seed = job = futures[future]
                done[job] = {"method": method, "problem": problem, "seed": seed, "version": versions[method]}
                done[job] |= future.result()
                with (PEER_CACHE if method in _PACKAGES else ours).open("a") as cache_file:
                    cache_file.write(json.dumps(done[job]) + "\n")
                print(f"{count}/{len(missing)}: {method} on {problem}, seed {seed}", flush=True)
        return [done[job] for job in jobs if job in done]


def column(rows: list[Row], field: str, **where: Any) -> list[Any]:
    return [row[field] for row in rows if all(row[key] == value for key, value in where.items())]


def geometric_mean(values: Iterable[float], floor: float = FLOOR) -> float:
    logs = np.log(np.maximum(list(values), floor))
    return float(np.exp(logs.mean())) if len(logs) else np.nan


def table(header: list[str], rows: Iterable[Iterable[Any]]) -> str:
    def cell(value: Any) -> str:
        return "–" if value != value else f"{value:.2f}" if isinstance(value, float) else str(value)

    return "\n".join("| " + " | ".join(map(cell, row)) + " |" for row in [header, ["---"] * len(header), *rows])
