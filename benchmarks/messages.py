"""Whether what the user is told is true: of judges who only click, of one who never errs, and of the start."""

from __future__ import annotations

import itertools

import numpy as np

import duelsampler as ds
from benchmarks.players import Ours, to_point, to_points
from benchmarks.problems import PROBLEMS
from benchmarks.runs import Row, Runner, column, share_text, table

_CLICKS = {"20 coin flips": 20, "40 coin flips": 40, "20 random rankings of four": 20, "20 times the left one": 20}
_STARTED = ("lopsided-2", "flat-topped-3", "favourites-3", "on-bound-4")
_BINS = (0, 0.5, 0.7, 0.9, 1)
_PATIENCE = 150


def _clicks(name: str, seed: int) -> Row:
    rng = np.random.default_rng(seed)
    optimizer, stopped = Ours(PROBLEMS[_STARTED[seed % 2]].instance(seed).landscape, seed).optimizer, False
    for _ in range(_CLICKS[name]):
        if "rankings" in name:
            optimizer.tell(optimizer.ask(4), ranking=rng.permutation(4))
        else:
            optimizer.tell(optimizer.ask(), winner=int(rng.integers(2)) if "coin" in name else 0)
        stopped = stopped or optimizer.should_stop()
    advice = optimizer.recommend()
    said = " ".join(advice.warnings)
    return {
        "A confident sentence": "only a guess" not in advice.summary,
        "Too few to tell": "too few answers" in said,
        "Look random": "look random" in said,
        "One-sided": "one-sided" in said,
        "Ever stopped": stopped,
    }


def _never_errs(seed: int) -> Row:
    landscape = PROBLEMS["lopsided-2"].instance(seed).landscape
    player = Ours(landscape, seed)
    for count in range(1, _PATIENCE + 1):
        player.tell(points := player.ask(), int(landscape.utility(points).argmax()))
        if player.optimizer.should_stop():
            return {"duels": count, "error": float(np.abs(player.recommend() - landscape.optimum).max())}
    return {"duels": None}


def _started(name: str, seed: int) -> Row:
    """The start is anything from an expert's guess to a random one."""
    instance, claims = PROBLEMS[name].instance(seed), []
    landscape, rng = instance.landscape, instance.rng
    start = landscape.optimum + rng.random() * (landscape.sample(rng, 1)[0] - landscape.optimum)
    space = {f"x{index}": ds.Float(0, 1) for index in range(len(start))}
    optimizer = ds.Optimizer(space, seed=seed, start=dict(zip(space, start, strict=True)))
    for count in range(1, 25):
        duel = optimizer.ask()
        optimizer.tell(duel, winner=int(instance.perceive(to_points(duel)).argmax()))
        if count in (4, 12, 24):
            advice = optimizer.recommend()
            better = landscape.utility(to_point(advice.params)) > landscape.utility(start)
            claims.append((advice.beats_start, bool(better)))
    return {"claims": claims}


def play(method: str, name: str, seed: int) -> Row:
    if name in _CLICKS:
        return {"said": _clicks(name, seed)}
    return _never_errs(seed) if name == "never errs" else _started(name.removeprefix("started "), seed)


def report(runner: Runner) -> dict[str, str]:
    rows = runner.rows(play, [("ours", name) for name in _CLICKS if "left" not in name], share=2)
    rows += runner.rows(play, [("ours", name) for name in _CLICKS if "left" in name], share=0.5)
    kinds = list(rows[0]["said"])
    clicks = [[name, *(share_text(column(column(rows, "said", problem=name), k)) for k in kinds)] for name in _CLICKS]

    rows = runner.rows(play, [("ours", "never errs")], share=0.5)
    ended = [row for row in rows if row["duels"]]
    flawless = (
        f"With a judge who never errs, `should_stop` fired within {_PATIENCE} duels in {len(ended)} of {len(rows)} runs"
    )
    if ended:
        flawless += f": after a median of {np.median(column(ended, 'duels')):.0f} duels, "
        flawless += f"at most {max(column(ended, 'error')):.1%} of a range from the peak"

    rows = runner.rows(play, [("ours", f"started {name}") for name in _STARTED], share=2)
    claims, calibration = np.array([claim for row in rows for claim in row["claims"]]), []
    for low, high in itertools.pairwise(_BINS):
        said, true = claims[(low <= claims[:, 0]) & (claims[:, 0] < high + (high == 1))].T
        calibration.append([f"{low:.0%} to {high:.0%}", f"{said.mean():.0%}" if len(said) else "–", share_text(true)])
    return {
        "clicks": table(["The judge gives", *kinds], clicks) + f"\n\n{flawless}.",
        "start": table(["`beats_start`", "Its mean", "Really better"], calibration),
    }
