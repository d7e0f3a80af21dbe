"""From an answer to the next duel: for one judge in Chromium, and for a crowd. Nothing else should use the machine."""

from __future__ import annotations

import contextlib
import json
import multiprocessing
import os
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from typing import Any
from urllib.request import ProxyHandler, Request, build_opener

import numpy as np

import duelsampler as ds
from benchmarks.runs import table
from duelsampler.verbs import Duels
from duelsampler.web.server import Server
from tests.web.browsers import Tab, launch

_NAMES = [f"x{index}" for index in range(6)]
_WARM_UP = 2  # presses that are not counted
_LOOK_SECONDS = 1  # How long the simulated judge takes over a duel.
_JUDGES, _PACE_SECONDS = 30, 3  # Each of the crowd answers this often.

# Resolves with the seconds from a key press to the first frame that shows the next duel.
_PRESS = """new Promise((done) => {
  const options = document.getElementById("options"), before = options.dataset.duel, started = performance.now();
  const look = () => options.dataset.duel === before ? requestAnimationFrame(look) : done(performance.now() - started);
  dispatchEvent(new KeyboardEvent("keydown", { key: arguments[0] }));
  look();
}).then((milliseconds) => milliseconds / 1000)"""


def _optimizer() -> Duels:
    return ds.Optimizer(dict.fromkeys(_NAMES, ds.Float(0, 1)), seed=0)


def _long_run(items: int = 1000, answers: int = 20_000) -> Duels:
    """The lower an item's number, the better it is."""
    optimizer, rng = ds.Optimizer({"item": ds.Categorical(list(range(items)))}, seed=0), np.random.default_rng(0)
    merits = np.sort(rng.normal(0, 1.5, items))[::-1]
    for _ in range(answers):
        pair = rng.choice(items, 2, replace=False)
        duel = optimizer.attach([{"item": item} for item in pair.tolist()])
        optimizer.tell(duel, winner=int(np.diff(merits[pair])[0] > rng.standard_normal()))
    return optimizer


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


@contextlib.contextmanager
def _serving(duels: Duels, save_to: str | None) -> Iterator[str]:
    server = Server(duels, json.dumps, "127.0.0.1", 0, save_to=save_to)
    (thread := threading.Thread(target=server.run, daemon=True)).start()
    yield server.links.judge
    server.stop_in(0)
    thread.join()


def _times(page: Tab, duels: Duels, save_to: str | None, before: int, presses: int) -> list[str]:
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
    with _serving(duels, save_to) as link:
        page.driver.get(link)
        for _ in range(_WARM_UP + presses):
            shown = page.options()
            time.sleep(_LOOK_SECONDS)
            waits.append(page.evaluate(_PRESS, ["ArrowLeft", "ArrowRight"][_better(shown)]))
    whole, asking = np.array(waits[-presses:]), np.array(asks[-presses:])
    return [f"{np.median(seconds):.3f} s" for seconds in (whole, asking, whole - asking)]


def _lines(quick: bool) -> Iterator[list[str]]:
    sizes = (0, 10) if quick else (20, 20)
    with tempfile.TemporaryDirectory() as folder, launch("chromium", dict(os.environ)) as driver:
        page = Tab(driver, driver.current_window_handle)
        yield ["`Optimizer`, saved after each answer", *_times(page, _optimizer(), f"{folder}/run.json", *sizes)]
        if not quick:
            yield ["Optuna on SQLite", *_times(page, _study(folder), None, *sizes)]
            yield ["Ax in memory", *_times(page, _experiment(), None, *sizes)]
            yield ["1,000 items and 20,000 answers, saved", *_times(page, _long_run(), f"{folder}/long.json", 0, 12)]


def _pick(judge: str | None, setting: dict[str, Any]) -> str:
    return json.dumps([judge, setting], sort_keys=True)


def _sit(link: str, number: int, answers: int) -> tuple[list[float], list[str]]:
    """A simulated judge makes every request that the page would. Returns each wait for a duel, and each pick."""
    (address, _, key), name, over = link.partition("?"), f"judge {number}", threading.Event()
    opener, rng = build_opener(ProxyHandler({})), np.random.default_rng(number)

    def post(action: str, **body: Any) -> Any:
        data = json.dumps({"browser": name, "judge": name, **body}).encode()
        with opener.open(Request(f"{address}api/{action}?{key}", data, {"Content-Type": "application/json"})) as reply:
            return json.load(reply)

    def watch() -> None:
        while not over.wait(1):
            post("status")

    time.sleep(number * _PACE_SECONDS / _JUDGES)
    threading.Thread(target=watch, daemon=True).start()
    waits, picks, acted = [], [], time.perf_counter()
    for _ in range(answers):
        view = post("duel")
        waits.append(time.perf_counter() - acted)
        threading.Thread(target=post, args=["progress"], daemon=True).start()
        shown = [json.loads(option["text"]) for option in view["options"]]
        position = _better([{n: value + rng.normal(0, 0.05) for n, value in option.items()} for option in shown])
        picks.append(_pick(name, shown[position]))
        time.sleep(max(_PACE_SECONDS - waits[-1], 0))
        acted = time.perf_counter()
        post("answer", duel=view["duel"], verdict=position, seconds=_PACE_SECONDS)
    over.set()
    return waits, picks


def _sit_together(link: str, answers: int) -> list[tuple[list[float], list[str]]]:
    with ThreadPoolExecutor(_JUDGES) as judges:
        return list(judges.map(lambda number: _sit(link, number, answers), range(_JUDGES)))


def _crowd(duels: Duels, save_to: str | None, answers: int) -> list[str]:
    """The judges are in another process, as browsers would be. The run starts empty, and every wait counts."""
    with _serving(duels, save_to) as link, ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as elsewhere:
        sittings = elsewhere.submit(_sit_together, link, answers).result()
    waits, picks = np.concatenate([own for own, _ in sittings]), Counter(p for _, own in sittings for p in own)
    history = (duels if save_to is None else ds.Optimizer.load(save_to)).history
    stored = Counter(_pick(answer.judge, answer.duel.options[answer.order[0][0]]) for answer in history)
    return [
        f"{picks.total():,}",
        f"{(picks - stored).total() + (stored - picks).total()}",
        *(f"{seconds:.2f} s" for seconds in np.quantile(waits, [0.5, 0.95])),
        f"{np.mean(waits < 1):.1%}",
        f"{len({str(answer.duel.options) for answer in history}):,}",
    ]


def _crowd_lines(quick: bool) -> Iterator[list[str]]:
    answers = 5 if quick else 20
    with tempfile.TemporaryDirectory() as folder:
        yield ["`Optimizer`, saved after each answer", *_crowd(_optimizer(), f"{folder}/run.json", answers)]
        if not quick:
            yield ["Optuna on SQLite", *_crowd(_study(folder), None, answers)]
            yield ["Ax in memory", *_crowd(_experiment(), None, answers)]


def report(quick: bool) -> dict[str, str]:
    crowd = ["Answers", "Lost or doubled", "Median wait", "95th percentile", "Under 1 s", "Different duels"]
    return {
        "browser": table(["Back end", "Answer to next duel", "In `ask`", "The page's share"], _lines(quick)),
        "crowd": table(["Back end", *crowd], _crowd_lines(quick)),
    }
