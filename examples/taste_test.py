"""A taste test over several days, in Ax: what should go into 100 g of biscuit dough? Run it once a day."""

import argparse
import logging
from pathlib import Path

import numpy as np
from ax.api.client import Client
from ax.api.configs import RangeParameterConfig
from ax.utils.common.logger import set_ax_logger_levels
from prompt import ask_person, next_duel

from duelsampler.integrations.ax import DuelExperiment, duel_strategy

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--file", type=Path, default=Path("output/taste-test.json"))
parser.add_argument("--tastings", type=int, default=6, help="duels a day")
parser.add_argument("--simulate", action="store_true", help="let a simulated judge answer")
arguments = parser.parse_args()
arguments.file.parent.mkdir(parents=True, exist_ok=True)
set_ax_logger_levels(logging.WARNING)

if arguments.file.exists():
    client = Client.load_from_json_file(str(arguments.file))
else:
    client = Client()
    client.configure_experiment(
        parameters=[RangeParameterConfig(name, (5, 60), "int") for name in ("flour", "butter", "sugar")],
        parameter_constraints=["flour + butter + sugar <= 100"],
    )
    client.set_generation_strategy(duel_strategy(seed=0))
    client.attach_baseline({"flour": 50, "butter": 20, "sugar": 10})
duels = DuelExperiment(client)


def recipe(grams):
    return ", ".join(f"{amount} g {name}" for name, amount in grams.items()) + f", {100 - sum(grams.values())} g oats"


def simulated_liking(grams, rng):
    return -np.linalg.norm([grams["flour"] - 40, grams["butter"] - 30, grams["sugar"] - 20]) + rng.normal(0, 2)


for _ in range(arguments.tastings):
    duel = next_duel(duels)
    print(f"\na: {recipe(duel.options[0])}\nb: {recipe(duel.options[1])}")
    going = True
    if arguments.simulate:
        rng = np.random.default_rng(duel.trials)
        duels.tell(duel, winner=np.argmax([simulated_liking(option, rng) for option in duel.options]))
    else:
        going = ask_person(duels, duel)
    duels.save(arguments.file)
    if not going:
        break

print(f"\nAfter {len(duels.history)} tastings:\n{duels.recommend()}")
