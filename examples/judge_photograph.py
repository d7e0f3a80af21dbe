"""Serves the demo's spoiled photograph for you to correct. Run it again to go on."""

import argparse
from pathlib import Path

import photograph

import duelsampler as ds
from duelsampler.web import serve

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--file", type=Path, default=Path("output/photograph.json"))
parser.add_argument("--port", type=int, default=8000)
parser.add_argument("--answer", choices=["pick", "rank", "slider"], default="pick")
arguments = parser.parse_args()
arguments.file.parent.mkdir(parents=True, exist_ok=True)

if arguments.file.exists():
    optimizer = ds.Optimizer.load(arguments.file)
else:
    space = {name: ds.Float(low, high) for name, (low, high) in photograph.RANGES.items()}
    optimizer = ds.Optimizer(space, start=dict.fromkeys(space, 0))
question = "Which looks more natural?"
serve(
    optimizer,
    photograph.render,
    port=arguments.port,
    save_to=arguments.file,
    question=question,
    answer=arguments.answer,
)
print(optimizer.recommend())
