"""Finds your favourite colour in a terminal. Quit at any point, and run it again to go on."""

import argparse
from pathlib import Path

from prompt import ask_person, next_duel

import duelsampler as ds

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--file", type=Path, default=Path("output/colour.json"))
path = parser.parse_args().file
path.parent.mkdir(parents=True, exist_ok=True)


def swatch(setting):
    return "\033[48;2;{red};{green};{blue}m".format(**setting) + " " * 24 + "\033[0m"


space = {channel: ds.Int(0, 255) for channel in ("red", "green", "blue")}
optimizer = ds.Optimizer.load(path) if path.exists() else ds.Optimizer(space)
going = True
while going:
    duel = next_duel(optimizer)
    print(f"\n{len(optimizer.history)} answers so far. Which colour do you prefer?")
    print(f"a {swatch(duel.options[0])}   b {swatch(duel.options[1])}")
    going = ask_person(optimizer, duel)
    optimizer.save(path)
    if going and optimizer.should_stop():
        print("More answers would change little.")

recommendation = optimizer.recommend()
print(f"\n{swatch(recommendation.params)}\n{recommendation}\nSaved to {path}")
