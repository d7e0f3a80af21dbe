"""Simulated judges, and one way to build a run on each back end."""

import contextlib
import logging
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import textwrap
import uuid
from pathlib import Path

import numpy as np
import optuna

import duelsampler as ds
from duelsampler.integrations.optuna import DuelSampler, DuelStudy

ROOT = Path(__file__).parent.parent
SAMPLES = Path(__file__).parent / "samples"
ANIMATION = ROOT.parent / "shared" / "data" / "animation"
STORAGES = ["memory", "sqlite", "journal", "postgres"]
SQUARE = {"x": ds.Float(0, 1), "y": ds.Float(0, 1)}


def cone(setting):
    return -np.hypot(setting["x"] - 0.3, setting["y"] - 0.7)


def play(duels, count, utility=cone, noise=0.01, seed=0, n_options=2):
    """A simulated judge answers `count` duels. Returns them."""
    rng, asked = np.random.default_rng(seed), []
    for _ in range(count):
        asked.append(duel := duels.ask(n_options))
        duels.tell(duel, winner=np.argmax([utility(o) + noise * rng.normal() for o in duel.options]))
    return asked


def attach_random(duels, count, answer, seed=0, names="xy"):
    """Attaches duels of random settings. `answer(a, b, rng)` gives the arguments of `tell`."""
    rng = np.random.default_rng(seed)
    for _ in range(count):
        duel = duels.attach([dict(zip(names, rng.random(len(names)), strict=True)) for _ in range(2)])
        duels.tell(duel, **answer(*duel.options, rng))


def truthful(a, b, rng):
    return {"winner": int(cone(b) + 0.03 * rng.normal() > cone(a))}


def open_storage(location):
    if location and location.endswith(".journal"):
        from optuna.storages.journal import JournalFileBackend, JournalFileSymlinkLock

        # A killed writer leaves its lock behind for this long.
        return optuna.storages.JournalStorage(JournalFileBackend(location, JournalFileSymlinkLock(location, 5)))
    return location


@contextlib.contextmanager
def postgres_server(durable=False):
    """Starts a server that listens on a Unix socket only. Yields a function that makes a database."""
    initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    assert initdb, "PostgreSQL is not installed: `make test` installs it."
    user = "postgres" if os.geteuid() == 0 else None  # It refuses to run as root.
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [Path(initdb).resolve().with_name(program), *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        def new_database():
            run("createdb", "-h", folder, "-U", "postgres", name := f"test_{uuid.uuid4().hex}")
            return f"postgresql+psycopg://postgres@/{name}?host={folder}"

        run("initdb", "-D", "data", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-sync")
        options = f"-k {folder} -c listen_addresses= -c fsync={'on' if durable else 'off'} -c max_connections=300"
        run("pg_ctl", "-D", "data", "-l", "log", "-o", options, "-w", "start")
        try:
            yield new_database
        finally:
            run("pg_ctl", "-D", "data", "-m", "immediate", "stop")


def suggest_square(trial):
    trial.suggest_float("x", 0, 1)
    trial.suggest_float("y", 0, 1)


def on_optuna(space=SQUARE, storage=None, seed=0, **settings):
    def run_trial(trial):
        for name, p in space.items():
            if isinstance(p, ds.Categorical):
                trial.suggest_categorical(name, p.choices)
            else:
                suggest = trial.suggest_int if isinstance(p, ds.Int) else trial.suggest_float
                suggest(name, p.low, p.high, step=p.step, log=p.log)

    sampler = DuelSampler(seed=seed, **settings)
    return DuelStudy(
        optuna.create_study(storage=storage, sampler=sampler, study_name="s", load_if_exists=True), run_trial
    )


def ax_client(space=SQUARE, constraints=None, seed=0, storage_config=None, **settings):
    from ax.api.client import Client
    from ax.api.configs import ChoiceParameterConfig, RangeParameterConfig
    from ax.utils.common.logger import set_ax_logger_levels

    from duelsampler.integrations.ax import duel_strategy

    def convert(name, p):
        if isinstance(p, ds.Categorical):
            return ChoiceParameterConfig(name, list(p.choices), "str", is_ordered=False)
        kind = "int" if isinstance(p, ds.Int) else "float"
        return RangeParameterConfig(name, (p.low, p.high), kind, scaling="log" if p.log else None)

    set_ax_logger_levels(logging.WARNING)
    client = Client(storage_config=storage_config)
    parameters = space if isinstance(space, list) else [convert(*item) for item in space.items()]
    client.configure_experiment(parameters=parameters, parameter_constraints=constraints, name="s")
    client.set_generation_strategy(duel_strategy(seed=seed, **settings))
    return client


def on_ax(space=SQUARE, **settings):
    from duelsampler.integrations.ax import DuelExperiment

    return DuelExperiment(ax_client(space, **settings))


def plain(space=SQUARE, seed=0, **settings):
    return ds.Optimizer(space, seed=seed, **settings)


BACK_ENDS = {"plain": plain, "optuna": on_optuna, "ax": on_ax}


def python(code, *arguments, compile_ahead=True):
    """A program that never gets to a fit in TensorFlow is quicker without compiling one."""
    prelude = (
        "" if compile_ahead else "from duelsampler.worker.client import CLIENT; CLIENT.prepare = lambda *_: None\n"
    )
    return [sys.executable, "-c", prelude + textwrap.dedent(code), *map(str, arguments)]


def run(command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=400, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]
