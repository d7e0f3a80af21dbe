"""Tunes scikit-learn's t-SNE of handwritten digits by eye, in an Optuna study. Run it again to go on."""

import argparse
from pathlib import Path

import numpy as np
import optuna
from matplotlib.figure import Figure
from sklearn.datasets import load_digits
from sklearn.manifold import TSNE
from sklearn.metrics import silhouette_score

from duelsampler.integrations.optuna import DuelSampler, DuelStudy
from duelsampler.web import serve

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--output", type=Path, default=Path("output/embedding"))
parser.add_argument("--simulate", type=int, metavar="DUELS", help="let a simulated judge answer")
parser.add_argument("--port", type=int, default=8000)
arguments = parser.parse_args()
arguments.output.mkdir(parents=True, exist_ok=True)
images, digits = (array[:300] for array in load_digits(return_X_y=True))


def run_trial(trial):
    model = TSNE(
        perplexity=trial.suggest_float("perplexity", 2, 150, log=True),
        learning_rate=trial.suggest_float("learning_rate", 1, 2000, log=True),
        metric=trial.suggest_categorical("metric", ["euclidean", "cosine", "chebyshev"]),
        max_iter=400,
        random_state=0,
    )
    np.save(arguments.output / f"{trial.number}.npy", model.fit_transform(images))


def embedding(number):
    return np.load(arguments.output / f"{number}.npy")


def draw(number):
    figure = Figure(figsize=(5, 5), layout="constrained")
    axes = figure.add_subplot(xticks=[], yticks=[])
    axes.scatter(*embedding(number).T, c=digits, cmap="tab10", s=12)
    return figure


storage = f"sqlite:///{arguments.output / 'study.db'}"
study = optuna.create_study(study_name="digits", storage=storage, sampler=DuelSampler(seed=0), load_if_exists=True)
duels = DuelStudy(study, run_trial)
if arguments.simulate:  # The simulated judge likes well-separated digits.
    for _ in range(arguments.simulate):
        duel = duels.ask()
        duels.tell(duel, winner=np.argmax([silhouette_score(embedding(n), digits) for n in duel.trials]))
else:
    serve(duels, render_trial=draw, port=arguments.port, question="Which separates the colours better?")
print(duels.recommend())
