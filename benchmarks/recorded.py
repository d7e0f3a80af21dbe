"""Four recorded studies, as answers and ratings. docs/results.md has their sources."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

import duelsampler as ds

SNACK_EATERS, TASTERS = 15, 30  # The other people are kept for checking the result.
INTERVAL = {"interval": ds.Float(0, 15)}
VIDEO = {
    "quality": ds.Ordinal(["L", "M", "H"]),
    "size": ds.Ordinal(["1280x720", "1920x1080", "3840x2160"]),
    "display": ds.Categorical(["bright", "dim"]),
    "distance": ds.Categorical(["near", "far"]),
}


class Record(NamedTuple):
    """A duel that `setting` won against `other`, or else a rating of it."""

    judge: str
    setting: dict[str, Any]
    other: dict[str, Any] | None = None
    value: float = 0.0  # the rating, or the seconds that the duel took
    context: str | None = None


class Study(NamedTuple):
    space: dict[str, Any]
    records: list[Record]

    def by_judge(self) -> list[list[Record]]:
        own: dict[str, list[Record]] = {}
        for record in self.records:
            own.setdefault(record.judge, []).append(record)
        return list(own.values())

    def told(self, records: Iterable[Record], timed: bool = False) -> ds.Optimizer:
        optimizer = ds.Optimizer(self.space, seed=0)
        for judge, setting, other, value, context in records:
            if other is None:
                optimizer.rate(setting, value, judge=judge, context=context)
            else:
                duel = optimizer.attach([setting, other], context=context)
                optimizer.tell(duel, winner=0, judge=judge, seconds=value if timed else None)
        return optimizer


@functools.cache
def snacks(folder: Path) -> Study:
    rows = pd.read_csv(folder / "ClitheroDataset.csv").query("YesNo == 0")
    rows = rows[rows.subj.isin(rows.subj.unique()[:SNACK_EATERS])]
    records = [
        Record(str(row.subj), *[{"snack": row.item_l}, {"snack": row.item_r}][:: 1 if row.choice == 1 else -1], row.rt)
        for row in rows.itertuples()
    ]
    return Study({"snack": ds.Categorical(sorted({*rows.item_l, *rows.item_r}))}, records)


@functools.cache
def cocktail(folder: Path) -> Study:
    import rdata

    with warnings.catch_warnings(action="ignore"):  # The file names no encoding.
        tables = rdata.read_rda(folder / "cocktail.rda")
    recipes, liking = (
        tables["compo.cocktail"].iloc[:, :3].rename(columns=str),
        tables["hedo.cocktail"].iloc[:, :TASTERS],
    )
    records = [
        Record(str(taster), recipe, value=float(value))
        for taster in liking
        for recipe, value in zip(recipes.to_dict("records"), liking[taster], strict=True)
    ]
    return Study({name: ds.Float(recipes[name].min(), recipes[name].max()) for name in recipes}, records)


@functools.cache
def notes(folder: Path, name: str = "rolloff_dyad_rodyrt") -> Study:
    rows = pd.read_csv(folder / f"{name}.csv").rename(columns={"v1": "intervals"})
    records = [Record(str(r.participant_id), {"interval": r.intervals}, value=r.rating) for r in rows.itertuples()]
    return Study(INTERVAL, records)


def video_rows(folder: Path) -> pd.DataFrame:
    return pd.concat(pd.read_csv(folder / f"{name}_display_experiment_data.csv") for name in ("bright", "dim"))


@functools.cache
def video(folder: Path, as_items: bool = False) -> Study:
    """With four parameters, or with each of their combinations as an unrelated item."""
    rows = video_rows(folder)

    def options(row: Any) -> list[dict[str, str]]:
        names = [row.condition_1, row.condition_2][:: 1 if row.selection == 1 else -1]
        return [{"item": name} if as_items else dict(zip(VIDEO, name.split("_"), strict=True)) for name in names]

    records = [Record(row.observer, *options(row), context=row.scene) for row in rows.itertuples()]
    return Study(
        {"item": ds.Categorical(sorted({*rows.condition_1, *rows.condition_2}))} if as_items else VIDEO, records
    )
