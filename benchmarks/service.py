"""The JSON service under load, and an `ask` with a prior. Nothing else should use the machine."""

from __future__ import annotations

import contextlib
import json
import re
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from optuna.storages._rdb.models import StudyModel, StudySystemAttributeModel

import duelsampler as ds
from benchmarks.runs import table
from benchmarks.startup import cube, ranking, seconds
from duelsampler.service.runs import Runs, open_storage
from tests.service.serving import ask, begin, play, service, winners
from tests.support import postgres_server

_DIMS, _PEOPLE, _PACE_SECONDS = 4, 25, 5


def _liking(setting: dict[str, float]) -> float:
    return -float(np.linalg.norm(np.subtract(list(setting.values()), 0.3)))


def _sit(clients: list[Any], number: int, answers: int) -> tuple[list[float], int]:
    """A simulated person's waits from an answer to the next duel, and how many answers were lost or doubled."""
    time.sleep(number * _PACE_SECONDS / _PEOPLE)
    rng, waits, given = np.random.default_rng(number), [], []
    answer, options = ask(clients[0], run := begin(clients[0]))
    for _ in range(answers):
        time.sleep(max(_PACE_SECONDS - (waits[-1] if waits else 0), 0))
        given.append(winner := int(_liking(options[1]) - _liking(options[0]) > 0.05 * rng.standard_normal()))
        started, (first, second) = time.perf_counter(), rng.choice(clients, 2)  # as a proxy would share them out
        first.put(answer, json={"winner": winner}).raise_for_status()
        answer, options = ask(second, run)
        waits.append(time.perf_counter() - started)
    stored = ["ab".index(letter) for letter in winners(clients[0], run)]
    return waits, abs(len(stored) - answers) + int(np.not_equal(stored[:answers], given[: len(stored)]).sum())


def _megabytes(client: Any) -> float:
    return int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{client.process.pid}/status").read_text())[1]) / 1024


def _load(source: Path, url: str, processes: int, stored: int, answers: int) -> list[str]:
    """Each stored run has ten answers. They are copies of the first, since making them would take hours."""
    runs = Runs(storage := open_storage(url))
    first = runs.open(name := runs.add(ds.Optimizer(cube(_DIMS), seed=0)))
    first.optimize(lambda duel: ranking(duel)[0], 10)
    attributes = storage.get_study_system_attrs(storage.get_study_id_from_name(name))
    with storage.engine.begin() as connection:
        names = [{"study_name": f"{number:032x}"} for number in range(stored - 1)]
        studies = connection.scalars(StudyModel.__table__.insert().returning(StudyModel.study_id), names).all()
        rows = [{"study_id": s, "key": k, "value_json": json.dumps(v)} for s in studies for k, v in attributes.items()]
        connection.execute(StudySystemAttributeModel.__table__.insert(), rows)
    with contextlib.ExitStack() as stack, ThreadPoolExecutor(_PEOPLE) as pool:
        clients = [stack.enter_context(service(source, "--storage", url, compile_ahead=True)) for _ in range(processes)]
        for client in clients:  # It is a service that has been up for a while.
            play(client, begin(client), 14, _liking)
        sittings = list(pool.map(lambda number: _sit(clients, number, answers), range(_PEOPLE)))
        memory = max(map(_megabytes, clients))
    waits = np.concatenate([own for own, _ in sittings])
    quantiles = (f"{wait:.2f} s" for wait in np.quantile(waits, [0.5, 0.95]))
    return [*quantiles, f"{sum(wrong for _, wrong in sittings)} of {len(waits)}", f"{memory:.0f} MB"]


def _loads(quick: bool) -> Iterator[list[str]]:
    size = (100, 3) if quick else (10_000, 20)
    with tempfile.TemporaryDirectory() as folder, postgres_server(durable=True) as new_database:
        lines = (f"{name} = {{ low = 0, high = 1 }}\n" for name in cube(_DIMS))
        (source := Path(folder, "tuning.toml")).write_text("[parameters]\n" + "".join(lines))
        yield ["SQLite", *_load(source, f"sqlite:///{folder}/runs.sqlite3", 1, *size)]
        yield ["PostgreSQL, two processes", *_load(source, new_database(), 2, *size)]


def _prior(people: int) -> ds.Prior:
    optimizer, rng = ds.Optimizer(cube(_DIMS), seed=0), np.random.default_rng(0)
    for person, peak in enumerate(0.3 + 0.1 * rng.standard_normal((people, _DIMS))):
        for points in rng.random((20, 2, _DIMS)):
            duel = optimizer.attach([dict(zip(cube(_DIMS), point, strict=True)) for point in points])
            misses = np.linalg.norm(points - peak, axis=1) + 0.05 * rng.standard_normal(2)
            optimizer.tell(duel, winner=misses.argmin(), judge=str(person))
    return optimizer.prior()


def _asks(quick: bool) -> Iterator[list[str]]:
    """The median over ten runs of 20 duels, which take turns so that all meet the same machine."""
    made = {people: seconds(lambda people=people: _prior(people)) for people in ((30,) if quick else (30, 1000))}
    times: dict[int, list[float]] = {people: [] for people in (0, *made)}
    for seed in range(2 if quick else 10):
        for people, own in times.items():
            optimizer = ds.Optimizer(cube(_DIMS), seed=seed, prior=made[people][1] if people else None)
            for _ in range(20):
                taken, duel = seconds(optimizer.ask)
                optimizer.tell(duel, winner=ranking(duel)[0])
                own.append(taken)
    yield ["None", "", "", f"{np.median(times[0]):.3f} s"]
    for people, (taken, prior) in made.items():
        size = f"{len(json.dumps(prior.record())) / 1000:.0f} kB"
        yield [f"From {people:,} people", f"{taken:.0f} s", size, f"{np.median(times[people]):.3f} s"]


def report(quick: bool) -> dict[str, str]:
    return {
        "service": table(["Storage", "Median wait", "95th percentile", "Lost or doubled", "Memory"], _loads(quick)),
        "prior": table(["Prior", "Making it", "File", "`ask`"], _asks(quick)),
    }
