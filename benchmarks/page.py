"""From an answer to the next duel, in Chromium. Nothing else should be using the machine."""

from __future__ import annotations

import json
import shutil
import tempfile
import threading
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
from playwright.sync_api import Page, sync_playwright

import duelsampler as ds
from benchmarks.runs import table
from duelsampler.verbs import Duels
from duelsampler.web.server import Server

_NAMES = [f"x{index}" for index in range(6)]
_WARM_UP = 2  # presses that are not counted
_LOOK_MILLISECONDS = 1000  # How long the simulated judge takes over a duel.

# Resolves with the seconds from a key press to the first frame that shows the next duel.
_PRESS = """(key) => new Promise((done) => {
  const options = document.getElementById("options"), before = options.dataset.duel, started = performance.now();
  const look = () => options.dataset.duel === before ? requestAnimationFrame(look) : done(performance.now() - started);
  dispatchEvent(new KeyboardEvent("keydown", { key }));
  look();
}).then((milliseconds) => milliseconds / 1000)"""


def _study(folder: str) -> Duels:
    import optuna

    from duelsampler.integrations.optuna import DuelSampler, DuelStudy

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(storage=f"sqlite:///{folder}/study.db", sampler=DuelSampler(seed=0))
    return DuelStudy(study, lambda trial: [trial.suggest_float(name, 0, 1) for name in _NAMES])


def _experiment() -> Duels:
    from ax.api.client import Client
    from ax.api.configs import RangeParameterConfig
    from ax.utils.common.logger import set_ax_logger_levels

    from duelsampler.integrations.ax import DuelExperiment, duel_strategy

    set_ax_logger_levels("WARNING")
    client = Client()
    client.configure_experiment([RangeParameterConfig(name, (0, 1), "float") for name in _NAMES])
    client.set_generation_strategy(duel_strategy(seed=0))
    return DuelExperiment(client)


def _better(options: Any) -> int:
    return int(np.argmin([np.linalg.norm(np.subtract(list(option.values()), 0.3)) for option in options]))


def _times(page: Page, duels: Duels, save_to: str | None, before: int, presses: int) -> list[str]:
    """The medians of the whole wait, of the time in `ask`, and of the rest."""
    for _ in range(before):
        duels.tell(duel := duels.ask(), winner=_better(duel.options))
    ask, asks, waits = duels.ask, [], []

    def timed_ask(*arguments: Any, **options: Any) -> ds.Duel:
        started = time.perf_counter()
        duel = ask(*arguments, **options)
        asks.append(time.perf_counter() - started)
        return duel

    duels.ask = timed_ask
    server = Server(duels, json.dumps, "127.0.0.1", 0, save_to=save_to)
    (thread := threading.Thread(target=server.run, daemon=True)).start()
    page.goto(server.links.owner)
    for _ in range(_WARM_UP + presses):
        page.wait_for_selector("#options[aria-busy=false]", timeout=0)
        page.wait_for_timeout(_LOOK_MILLISECONDS)
        shown = map(json.loads, page.locator(".text").all_inner_texts())
        waits.append(page.evaluate(_PRESS, ["ArrowLeft", "ArrowRight"][_better(shown)]))
    server.stop_in(0)
    thread.join()
    whole, asking = np.array(waits[-presses:]), np.array(asks[-presses:])
    return [f"{np.median(seconds):.3f} s" for seconds in (whole, asking, whole - asking)]


def _lines(quick: bool) -> Iterator[list[str]]:
    sizes = (0, 10) if quick else (20, 20)
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        optimizer = ds.Optimizer(dict.fromkeys(_NAMES, ds.Float(0, 1)), seed=0)
        yield ["`Optimizer`, saved after each answer", *_times(page, optimizer, f"{folder}/run.json", *sizes)]
        if not quick:
            yield ["Optuna on SQLite", *_times(page, _study(folder), None, *sizes)]
            yield ["Ax in memory", *_times(page, _experiment(), None, *sizes)]


def report(quick: bool) -> dict[str, str]:
    return {"browser": table(["Back end", "Answer to next duel", "In `ask`", "The page's share"], _lines(quick))}
