"""What is made of the four recorded studies: held-out answers, narrow peaks, times to decide, and published scores."""

from __future__ import annotations

import functools
import itertools
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import rankdata, spearmanr

from benchmarks import recorded
from benchmarks.recorded import Record, Study
from benchmarks.runs import FIRST_SEED, Row, Runner, column, mean_text, share_text, table
from benchmarks.startup import seconds

_HELD_OUT = 500
# how many people, and how many records of each. Without those, the records are drawn from everyone's.
_SPLITS = {
    "Snacks": (recorded.snacks, 15, 20),
    "Cocktail": (recorded.cocktail, 30, 8),
    "Notes": (recorded.notes, 40, 25),
    "Video": (recorded.video, None, 600),
}
_TIMED = {
    "20 answers": (20, None),
    "30 answers": (30, None),
    "20 with times": (20, "true"),
    "20 with the times shuffled": (20, "shuffled"),
}


def _shuffled(records: list, rng: np.random.Generator) -> list:
    return [records[index] for index in rng.permutation(len(records))]


def split(study: Study, people: int | None, each: int, rng: np.random.Generator) -> tuple[list[Record], list[Record]]:
    """Two held-out ratings of one judge that differ make a held-out duel."""
    known, duels = [], []
    for own in _shuffled(study.by_judge(), rng)[:people] if people else [study.records]:
        own = _shuffled(own, rng)
        known, rest = known + own[:each], own[each:]
        pairs = itertools.permutations(rest if own[0].other is None else [], 2)
        duels += [a._replace(other=b.setting) for a, b in pairs if a.value > b.value and a.setting != b.setting]
        duels += [record for record in rest if record.other is not None]
    return known, _shuffled(duels, rng)[:_HELD_OUT]


def _loss(folder: Path, method: str, name: str, seed: int) -> Row:
    read, people, each = _SPLITS[name]
    known, asked = split(study := read(folder), people, each, np.random.default_rng(seed))
    if method == "baseline":
        from benchmarks import baseline

        chances = baseline.chances(study, known, asked)
    else:
        optimizer, met = study.told(known), {record.judge for record in known}
        asked.sort(key=lambda record: (record.judge in met, record.judge))  # A newcomer needs a fit of their own.
        chances = [optimizer.win_probability(r.setting, r.other, judge=r.judge, context=r.context) for r in asked]
    return {"loss": float(-np.log(chances).mean())}


def _timed(folder: Path, method: str, name: str, seed: int) -> Row:
    """The rank of the pick by the person's share of all their wins, after some of their duels, drawn at random."""
    study, rng, ranks = recorded.snacks(folder), np.random.default_rng(seed), {case: [] for case in _TIMED}
    snacks = list(study.space["snack"].choices)
    for own in study.by_judge():
        wins, own = Counter(record.setting["snack"] for record in own), _shuffled(own, rng)
        for case, (count, times) in _TIMED.items():
            records = own[:count]
            if times == "shuffled":
                records = [r._replace(value=o.value) for r, o in zip(records, _shuffled(records, rng), strict=True)]
            pick = study.told(records, timed=bool(times)).recommend().params["snack"]
            ranks[case].append(rankdata([-wins[snack] for snack in snacks])[snacks.index(pick)])
    return {case: float(np.mean(own)) for case, own in ranks.items()}


def _whole_notes(folder: Path) -> str:
    lines = []
    for name in ("rating_dys3dd", "rolloff_dyad_rodyrt"):
        study = recorded.notes(folder, name)
        taken, advice = seconds((optimizer := study.told(study.records)).recommend)
        pick, others = advice.params["interval"], ", ".join(f"{s['interval']:.2f}" for s in advice.alternatives)
        interval = "{:.2f} to {:.2f}".format(*advice.intervals["interval"])
        lines.append(
            [
                f"`{name}`",
                f"{advice.answers:,}",
                pick,
                interval,
                others or "–",
                optimizer.should_stop(),
                f"{taken:.1f} s",
            ]
        )
    return table(["File", "Ratings", "Pick", "90% interval", "`.alternatives`", "`should_stop`", "`recommend`"], lines)


def published_scores(folder: Path) -> pd.DataFrame:
    """Ours beside the authors', for each scene and condition."""
    study, theirs = recorded.video(folder, as_items=True), pd.read_csv(folder / "HDR_VDC_JOD_Scores.csv")
    optimizer = study.told(study.records)
    theirs["item"] = theirs[["crf", "resolution", "luminance_level", "viewing_distance"]].agg("_".join, axis=1)
    scores = {
        (s, row.setting["item"]): row.score for s in theirs.content.unique() for row in optimizer.scores(context=s)
    }
    return theirs.assign(ours=[scores[key] for key in zip(theirs.content, theirs["item"], strict=True)])


def _video_scores(folder: Path) -> str:
    """No duel links two scenes or two displays, so both sets of scores are centred within each."""
    groups = (rows := published_scores(folder)).groupby(["content", "luminance_level"])
    ours, theirs = (rows[name] - groups[name].transform("mean") for name in ("ours", "jod"))
    scores, study = rows.set_index(["content", "item"]).ours.to_dict(), recorded.video(folder, as_items=True)
    leads = np.array([scores[r.context, r.setting["item"]] - scores[r.context, r.other["item"]] for r in study.records])
    won = leads[np.abs(np.abs(leads) - 1) < 0.25] > 0
    within = [spearmanr(own.ours, own.jod).statistic for _, own in groups]
    return (
        f"Over all {len(rows)} scores the rank correlation is {spearmanr(ours, theirs).statistic:.3f}, and within a "
        f"scene and display {mean_text(within, '.3f')}. Ours spread {np.polyfit(theirs, ours, 1)[0]:.2f} times as far. "
        f"A lead of 0.75 to 1.25 won {share_text(won)} duels."
    )


def report(runner: Runner, folder: Path) -> dict[str, str]:
    rows, lines = (
        runner.rows(functools.partial(_loss, folder), itertools.product(["ours", "baseline"], _SPLITS), 0.5),
        [],
    )
    for name in _SPLITS:
        ours, theirs = (np.array(column(rows, "loss", method=method, problem=name)) for method in ("ours", "baseline"))
        lines.append([name, len(ours), f"{ours.mean():.3f}", f"{theirs.mean():.3f}", mean_text(ours - theirs, "+.3f")])
    rows = runner.run(
        functools.partial(_timed, folder), [("ours", "timed snacks", FIRST_SEED + n) for n in range(2 * runner.seeds)]
    )
    return {
        "studies": table(["Log loss", "Splits", "duelsampler", "Plain baseline", "Difference"], lines),
        "times": table(["", *_TIMED], [["Rank of the pick", *(mean_text(column(rows, case)) for case in _TIMED)]]),
    }


def whole(folder: Path) -> dict[str, str]:
    return {"notes": _whole_notes(folder), "video": _video_scores(folder)}
