"""Runs the benchmarks, draws their figures, and puts their tables in the docs."""

from __future__ import annotations

import argparse
import os
import re
from pathlib import Path

os.environ.setdefault("OMP_NUM_THREADS", "1")  # Every method gets one core.

from benchmarks import (
    choices,
    colours,
    crashes,
    differences,
    judges,
    machines,
    messages,
    newcomers,
    page,
    paper,
    prediction,
    proxies,
    ranking,
    regret,
    service,
    speed,
    studies,
    tables,
    teams,
    tradeoffs,
    workers,
)
from benchmarks.problems import PROBLEMS, REPORTED
from benchmarks.runs import Runner

PARTS = ["prediction", "studies", "replay", "regret", "tables", "judges", "messages", "choices", "ranking"]
PARTS += ["differences", "proxies", "tradeoffs", "teams", "ratings", "paper", "speed", "scoring", "whole", "workers"]
PARTS += ["page", "crashes", "machines", "newcomers", "service"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "--quick", action="store_true", help="few seeds and problems, and cached peers; leaves the docs alone"
    )
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    recorded = parser.add_argument_group("recorded answers", "docs/results.md has their sources. Each may be left out.")
    recorded.add_argument("--colours", type=Path, help="CPdata.mat")
    recorded.add_argument("--animation", type=Path, help="the folder with responses.txt")
    recorded.add_argument("--sound", type=Path, help="the folder with first-round.csv and second-round.csv")
    recorded.add_argument("--coffee", type=Path, help="the folder with ratings.csv")
    recorded.add_argument("--studies", type=Path, help="the folder with the files of snacks, cocktail, notes and video")
    parser.add_argument("--cached-peers", action="store_true", help="do not run peers on seeds that the cache lacks")
    parser.add_argument("--seeds", type=int, default=6, help="each part takes a multiple of this for each problem")
    parser.add_argument("--workers", type=int, default=2)
    arguments = parser.parse_args()

    output, docs = Path("output/bench"), Path("docs")
    images = output if arguments.quick else docs / "images"
    for folder in (output, images):
        folder.mkdir(parents=True, exist_ok=True)
    run_peers = not arguments.cached_peers and not arguments.quick
    runner = Runner(2 if arguments.quick else arguments.seeds, output, run_peers, arguments.workers)
    few = [PROBLEMS[name] for name in ("lopsided-2", "tilted-6", "hartmann-6")]
    parts = {
        "regret": lambda: regret.report(runner, images, few if arguments.quick else REPORTED),
        "tables": lambda: tables.report(runner),
        "judges": lambda: judges.report(runner),
        "paper": lambda: paper.report(runner, images),
        "prediction": lambda: prediction.report(runner, arguments.colours, arguments.animation, arguments.sound),
        "replay": lambda: colours.report(runner, arguments.colours) if arguments.colours else {},
        "messages": lambda: messages.report(runner),
        "choices": lambda: choices.report(runner),
        "studies": lambda: studies.report(runner, arguments.studies) if arguments.studies else {},
        "whole": lambda: studies.whole(arguments.studies) if arguments.studies else {},
        "ranking": lambda: ranking.report(runner),
        "differences": lambda: differences.report(runner),
        "scoring": lambda: {"scoring": ranking.timings(arguments.studies)},
        "proxies": lambda: proxies.report(runner),
        "tradeoffs": lambda: tradeoffs.report(runner),
        "crashes": lambda: crashes.report(runner),
        "machines": lambda: machines.report(runner),
        "workers": lambda: workers.report(arguments.quick),
        "teams": lambda: teams.report(runner, arguments.colours),
        "ratings": lambda: teams.ratings_report(runner, arguments.coffee),
        "newcomers": lambda: newcomers.report(runner, arguments.colours, arguments.studies),
        "service": lambda: service.report(arguments.quick),
        "speed": lambda: speed.report(arguments.quick),
        "page": lambda: page.report(arguments.quick),
    }
    for part in arguments.only:
        for name, table in parts[part]().items():
            print(f"\n{table}\n", flush=True)
            for doc in () if arguments.quick else docs.glob("*.md"):
                if f"<!-- {name} -->" in doc.read_text():
                    before, _, after = re.split(rf"(?s)(<!-- {name} -->.*?<!-- end -->)", doc.read_text())
                    doc.write_text(f"{before}<!-- {name} -->\n{table}\n<!-- end -->{after}")


if __name__ == "__main__":
    main()
