"""Which random forest would you ship? Workers train in other processes, while you weigh accuracy, size and latency.

Run it again to go on.
"""

import argparse
import contextlib
import multiprocessing
import pickle
import time
import timeit
from pathlib import Path

import numpy as np
import optuna
from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split

import duelsampler as ds
from duelsampler.integrations.optuna import DuelSampler, DuelStudy
from duelsampler.web import serve

OUTCOMES = {"accuracy (%)": "maximize", "size (kB)": "minimize", "latency (ms)": "minimize"}
optuna.logging.set_verbosity(optuna.logging.WARNING)


def train(trial):
    images, test_images, digits, test_digits = train_test_split(*load_digits(return_X_y=True), random_state=0)
    forest = RandomForestClassifier(
        n_estimators=trial.suggest_int("trees", 1, 300, log=True),
        max_leaf_nodes=trial.suggest_int("leaves", 4, 400, log=True),
        max_features=trial.suggest_int("features", 1, 32, log=True),
        random_state=0,
    ).fit(images, digits)
    latency = min(timeit.repeat(lambda: forest.predict(test_images[:1]), number=1, repeat=5))
    return 100 * forest.score(test_images, test_digits), len(pickle.dumps(forest)) / 1000, 1000 * latency


def work(storage, trials, pause):
    """A plain Optuna worker. It never waits for the judge."""
    study = optuna.load_study(study_name="forest", storage=storage, sampler=DuelSampler(seed=0))
    with contextlib.suppress(KeyboardInterrupt):
        study.optimize(train, n_trials=trials, callbacks=[lambda *_: time.sleep(pause)])


def simulated_judge(duel):
    """Would give a point of accuracy for a forest of half the size."""
    return np.argmax([o["accuracy (%)"] - np.log2(o["size (kB)"]) - o["latency (ms)"] / 10 for o in duel.outcomes])


def next_duel(duels, workers):
    """The page waits like this by itself."""
    while any(worker.is_alive() for worker in workers):
        try:
            return duels.ask(finished=True)
        except ds.NotReady:
            time.sleep(1)
    return duels.ask(finished=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=Path("output/trade-off"))
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--trials", type=int, default=20, help="for each worker")
    parser.add_argument("--pause", type=float, default=5, help="seconds after each trial, as if training were slow")
    parser.add_argument("--simulate", type=int, metavar="DUELS", help="let a simulated judge answer")
    parser.add_argument("--port", type=int, default=8000)
    arguments = parser.parse_args()
    arguments.output.mkdir(parents=True, exist_ok=True)

    storage = f"sqlite:///{arguments.output / 'study.db'}"
    directions = list(OUTCOMES.values())
    study = optuna.create_study(study_name="forest", storage=storage, directions=directions, load_if_exists=True)
    study.set_metric_names(list(OUTCOMES))
    duels, spawn = DuelStudy(study), multiprocessing.get_context("spawn")
    job = storage, arguments.trials, arguments.pause
    workers = [spawn.Process(target=work, args=job, daemon=True) for _ in range(arguments.workers)]
    for worker in workers:
        worker.start()

    if arguments.simulate is None:
        serve(duels, finished=True, port=arguments.port, question="Which model would you rather ship?")
    else:
        for _ in range(arguments.simulate):
            time.sleep(arguments.pause)
            duel = next_duel(duels, workers)
            duels.tell(duel, winner=simulated_judge(duel))
        for worker in workers:
            worker.join()

    print(best := duels.recommend())
    for trial, outcomes in sorted(best.front.items(), key=lambda item: item[1]["size (kB)"]):
        values = ", ".join(f"{name} {value:.1f}" for name, value in outcomes.items())
        print(f"{'->' if trial == best.trial else '  '} trial {trial}: {values}")


if __name__ == "__main__":
    main()
