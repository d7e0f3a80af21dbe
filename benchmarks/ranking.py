"""Every item's score: its error for a number of duels, its interval among judges who differ, and the time it takes.

The judges are simulated. Merits are normal with a spread of 2 JNDs, unless the case gives another.
"""

from __future__ import annotations

import itertools
import json
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from scipy.special import ndtr

import duelsampler as ds
from benchmarks import recorded
from benchmarks.problems import Array
from benchmarks.runs import Row, Runner, column, mean_text, table
from benchmarks.startup import in_new_process, memory, seconds

_JND = 0.6745
_SPREAD, _OWN_TASTE = 2 * _JND, 0.8 * _JND
# Items, their spread in JNDs, and the share of the seeds
_CASES = {
    "40 items": (40, 2, 5),
    "40 close items": (40, 1, 5),
    "40 distant items": (40, 4, 5),
    "200 items": (200, 2, 0.7),
}
_EACH = (1, 3, 10)  # duels an item
_BOOTSTRAPS = 200
_ROUNDS = 20  # for each duel an item. Within a round, our duels are open at once.
Judge = Callable[[int, int], bool]  # whether the first wins


def _optimizer(count: int, seed: int = 0, strategy: str = "rank") -> ds.Optimizer:
    return ds.Optimizer({"item": ds.Categorical(list(range(count)))}, seed=seed, strategy=strategy)


def _told(count: int, wins: list[tuple[int, int]], judges: list[str] | None = None) -> ds.Optimizer:
    optimizer = _optimizer(count)
    for pair, judge in zip(wins, judges or [None] * len(wins), strict=True):
        optimizer.tell(optimizer.attach([{"item": int(item)} for item in pair]), winner=0, judge=judge)
    return optimizer


def _scores(optimizer: ds.Optimizer) -> Array:
    """(items, score and the interval's ends), in JNDs."""
    return np.array([(s.score, s.low, s.high) for s in sorted(optimizer.scores(), key=lambda s: s.setting["item"])])


def _thurstone(count: int, spread: float, wins: list[tuple[int, int]], sites: Array) -> tuple[Array, Array, Array]:
    """The peers' running estimate: expectation propagation, as in TrueSkill, with the true spread as its prior."""
    ends = np.array(wins, int).reshape(-1, 2)
    sites = np.concatenate([sites, np.zeros((2, len(ends) - sites.shape[1], 2))], axis=1)
    for _ in range(8):
        precision, pull = (np.bincount(ends.ravel(), part.ravel(), count) for part in sites)
        variance = 1 / (1 / spread**2 + precision[ends] - sites[0])
        mean = (pull[ends] - sites[1]) * variance
        new_mean, new_variance = _won(mean, variance)
        sites += 0.7 * (np.array([1 / new_variance - 1 / variance, new_mean / new_variance - mean / variance]) - sites)
    precision, pull = (np.bincount(ends.ravel(), part.ravel(), count) for part in sites)
    return pull / (1 / spread**2 + precision), 1 / (1 / spread**2 + precision), sites


def _won(mean: Array, variance: Array) -> tuple[Array, Array]:
    """(pairs, 2): the two items' moments, once the first has won."""
    total = np.sqrt(1 + variance.sum(axis=1, keepdims=True))
    lead = (mean[:, :1] - mean[:, 1:]) / total
    hazard = np.exp(-(lead**2) / 2) / np.sqrt(2 * np.pi) / ndtr(lead)
    return mean + [1, -1] * variance / total * hazard, variance * (1 - variance / total**2 * hazard * (hazard + lead))


def _asap_pairs(mean: Array, variance: Array, rng: np.random.Generator) -> Array:
    """ASAP-approx in its batch mode (Mikhailiuk et al., 2020): the spanning tree of the most expected information."""
    from scipy.sparse.csgraph import minimum_spanning_tree

    pairs = np.argwhere(~np.eye(len(mean), dtype=bool))
    before, after = (mean[pairs], variance[pairs]), _won(mean[pairs], variance[pairs])
    divergence = (np.log(before[1] / after[1]) + (after[1] + (after[0] - before[0]) ** 2) / before[1] - 1).sum(
        axis=1
    ) / 2
    gain = np.zeros((len(mean), len(mean)))
    gain[tuple(pairs.T)] = divergence * ndtr(before[0] @ [1, -1] / np.sqrt(1 + before[1].sum(axis=1)))
    gain = (gain + gain.T) * (1 + 1e-6 * rng.random(gain.shape))
    return np.transpose(minimum_spanning_tree(np.triu(1 / (gain + 1e-12), 1)).nonzero())


def _peer_duels(
    method: str, count: int, spread: float, first_wins: Judge, rng: np.random.Generator
) -> list[tuple[int, int]]:
    wins, sites = [], np.zeros((2, 0, 2))
    while len(wins) < _EACH[-1] * count:
        if method == "asap":
            mean, variance, sites = _thurstone(count, spread, wins, sites)
            pairs = rng.permutation(_asap_pairs(mean, variance, rng))
        elif method == "swiss":  # Items with as many wins meet.
            pairs = np.argsort(np.bincount([w for w, _ in wins], minlength=count) + rng.random(count)).reshape(-1, 2)
        else:
            pairs = [rng.choice(count, 2, replace=False) for _ in range(count)]
        wins += [(a, b) if first_wins(a, b) else (b, a) for a, b in np.array(pairs).tolist()]
    return wins


def _errors(method: str, count: int, spread: float, seed: int) -> Row:
    """All methods' answers are scored by duelsampler, so only the choice of duels differs."""
    rng = np.random.default_rng(seed)
    merits = spread * rng.standard_normal(count)

    def first_wins(first: int, second: int) -> bool:
        return bool(merits[first] - merits[second] > rng.standard_normal())

    if method == "ours":
        optimizer, wins = _optimizer(count, seed), []
        for _ in range(_EACH[-1] * _ROUNDS):
            for duel in [optimizer.ask() for _ in range(count // _ROUNDS)]:
                pair = [option["item"] for option in duel.options]
                optimizer.tell(duel, winner=(winner := int(not first_wins(*pair))))
                wins.append((pair[winner], pair[1 - winner]))
    else:
        wins = _peer_duels(method, count, spread, first_wins, rng)
    truth = (merits - merits.mean()) / _JND
    return {str(each): float(np.std(_scores(_told(count, wins[: each * count]))[:, 0] - truth)) for each in _EACH}


def _panel(seed: int, count: int = 12, judges: int = 15, each: int = 40) -> Row:
    """Whether the intervals hold the scores of the population that the judges are drawn from."""
    import choix

    rng = np.random.default_rng(seed)
    merits = _SPREAD * rng.standard_normal(count)
    own = []
    for taste in merits + _OWN_TASTE * rng.standard_normal((judges, count)):
        pairs = [rng.choice(count, 2, replace=False).tolist() for _ in range(each)]
        own.append([(a, b) if taste[a] - taste[b] > rng.standard_normal() else (b, a) for a, b in pairs])
    ours = _scores(_told(count, [*itertools.chain(*own)], [str(j) for j in range(judges) for _ in range(each)]))[
        :, 1:
    ].T
    samples = ([*itertools.chain(*(own[j] for j in rng.integers(judges, size=judges)))] for _ in range(_BOOTSTRAPS))
    theirs = np.quantile([choix.ilsr_pairwise(count, s, alpha=0.01) / np.log(3) for s in samples], [0.05, 0.95], axis=0)
    truth = (merits - merits.mean()) / _JND / np.sqrt(1 + 2 * _OWN_TASTE**2)  # The tastes add to the noise.
    ends = {"ours": ours, "bootstrap": theirs}
    return {name: float(np.mean((low <= truth) & (truth <= high))) for name, (low, high) in ends.items()}


def play(method: str, name: str, seed: int) -> Row:
    if name == "panel":
        return _panel(seed)
    count, spread, _ = _CASES[name]
    return _errors(method, count, spread * _JND, seed)


def timings(folder: Path | None) -> str:
    """`scores` with its fit, against evalica's Bradley-Terry scores with their bootstrap."""
    import evalica

    rng = np.random.default_rng(0)
    merits, pairs = _SPREAD * rng.standard_normal(1000), [rng.choice(1000, 2, replace=False) for _ in range(10_000)]
    wins = [(a, b) if merits[a] - merits[b] > rng.standard_normal() else (b, a) for a, b in pairs]
    runs = {"1,000 items, 10,000 answers": _told(1000, wins)}
    if folder:
        study = recorded.video(folder, as_items=True)
        runs[f"The video study, {len(study.records):,} answers"] = study.told(study.records)
    lines = []
    for name, optimizer in runs.items():
        winners, losers = zip(*([option["item"] for option in a.duel.options] for a in optimizer.history), strict=True)
        arguments = evalica.bradley_terry, winners, losers, [evalica.Winner.X] * len(winners)
        theirs = seconds(
            partial(evalica.bootstrap, *arguments, n_resamples=_BOOTSTRAPS, bootstrap_method="percentile")
        )[0]
        ours, asks = seconds(optimizer.scores)[0], []
        for _ in range(4):
            taken, duel = seconds(optimizer.ask)
            optimizer.tell(duel, winner=0)
            asks.append(taken)
        lines.append([name, f"{ours:.1f} s", f"{theirs:.1f} s", f"{np.median(asks):.2f} s"])
    taken, peak = in_new_process("from benchmarks.ranking import _many_rankings; _many_rankings()", Path("off"))
    rankings = f"On 20,000 rankings of eight, `scores` takes {taken:.0f} s and {peak:,.0f} MB."
    return table(["", "`scores`", f"evalica, {_BOOTSTRAPS} bootstrap fits", "`ask`"], lines) + f"\n\n{rankings}"


def _many_rankings() -> None:
    """In a new process: prints the time and the peak memory of `scores`."""
    optimizer, rng = _optimizer(1000), np.random.default_rng(0)
    merits = _SPREAD * rng.standard_normal(1000)
    for _ in range(20_000):
        items = rng.choice(1000, 8, replace=False)
        duel = optimizer.attach([{"item": item} for item in items.tolist()])
        optimizer.tell(duel, ranking=np.argsort(rng.standard_normal(8) - merits[items]).tolist())
    print(json.dumps([seconds(optimizer.scores)[0], memory("VmHWM")]))


def report(runner: Runner) -> dict[str, str]:
    methods, lines = {"ours": '`strategy="rank"`', "asap": "ASAP", "swiss": "Swiss", "shuffled": "Random pairs"}, []
    for name, (_, _, share) in _CASES.items():
        rows = runner.rows(play, itertools.product(methods, [name]), share)
        lines += [[name, each, *(mean_text(column(rows, str(each), method=m)) for m in methods)] for each in _EACH]
    rows = runner.rows(play, [("ours", "panel")], share=3)
    ours, theirs = (mean_text(column(rows, field), ".0%") for field in ("ours", "bootstrap"))
    held = f"Among 15 judges who differ, our 90% intervals hold {ours} of the true scores, and a bootstrap's {theirs}."
    return {"ranking": table(["Error in JNDs", "Duels an item", *methods.values()], lines) + f"\n\n{held}"}
