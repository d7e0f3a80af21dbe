"""Corrects a spoiled photograph through an Optuna study, with a simulated judge who only says left or right."""

import argparse
from pathlib import Path

import numpy as np
import optuna
import photograph
from PIL import Image

from duelsampler.integrations.optuna import DuelSampler, DuelStudy

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--output", type=Path, default=Path("output"))
parser.add_argument("--duels", type=int, default=60)
arguments = parser.parse_args()
arguments.output.mkdir(parents=True, exist_ok=True)
rng = np.random.default_rng(0)


def flaw(setting):
    """How far the picture is from the original, in grey levels. Only the judge knows this."""
    return 255 * np.sqrt(np.mean((photograph.corrected(setting, every=4) - photograph.ORIGINAL[::4, ::4]) ** 2))


def judge(left, right):
    return "left" if flaw(left) + rng.normal(0, 1.5) < flaw(right) + rng.normal(0, 1.5) else "right"


def run_trial(trial):
    for name, (low, high) in photograph.RANGES.items():
        trial.suggest_float(name, low, high)


optuna.logging.set_verbosity(optuna.logging.WARNING)
study = optuna.create_study(sampler=DuelSampler(seed=0), storage=f"sqlite:///{arguments.output / 'demo.db'}")
untouched = dict.fromkeys(photograph.RANGES, 0.0)
study.enqueue_trial(untouched)
duels = DuelStudy(study, run_trial)

print(f"The spoiled photograph is {flaw(untouched):.1f} grey levels off. The judge is simulated.")
for count in range(1, arguments.duels + 1):
    duel = duels.ask()
    duels.tell(duel, winner=["left", "right"].index(judge(*duel.options)))
    if count % 10 == 0:
        print(f"After {count} answers, the recommendation is {flaw(duels.recommend().params):.1f} off.", flush=True)

recommendation = duels.recommend()
duels.publish()
print(f"\n{recommendation}\n\nThe exact correction is", {name: -value for name, value in photograph.DAMAGE.items()})
picture = np.hstack([photograph.render(untouched), photograph.render(recommendation.params)])
Image.fromarray(picture).save(path := arguments.output / "before-and-after.png")
print(f"Wrote {path}")
