"""The plots of scores and of trade-offs, for the report and the page's Results."""

from __future__ import annotations

import io
import itertools
import math
from typing import Any

import numpy as np

from duelsampler.extras import needs_extra
from duelsampler.report.findings import Findings
from duelsampler.report.scoring import Scored
from duelsampler.space.parameters import Array

with needs_extra("plot", "The report"):
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from duelsampler.report.lettering import label, with_fonts

_BLUE, _PALE, _ORANGE = "#2166ac", "#c6dbef", "#d95f02"
_MOST_LABELLED = 40  # scores. Of more, the best half as many are, above a curve of all.
_MOST_PANELS = 6
_LABEL_WIDTH = 44
_FAR = 4  # A trial is off the scale if it lies this many times as far from the rest as they spread.
SCORE = "score in JNDs"


class LooseFigure(Figure):
    """Outside pyplot, so that a server's threads can draw. This lets a notebook show it all the same."""

    def _repr_png_(self) -> bytes:
        self.savefig(buffer := io.BytesIO(), format="png")
        return buffer.getvalue()


def scores(scored: Scored) -> Figure:
    """Of the settings that are in the running."""
    rows = [(row.score, row.low, row.high) for row in scored.scores if row.ruled_out is None]
    middle, low, high = np.reshape(rows, (-1, 3)).T
    many = len(middle) > _MOST_LABELLED
    count = _MOST_LABELLED // 2 if many else len(middle)
    names = [label(scored.label(s), f"place {n}", _LABEL_WIDTH) for n, s in enumerate(scored.running[:count], 1)]
    rooms = np.array([0.22 + 0.16 * name.count("\n") for name in names])  # in inches
    heights = [1.0 + rooms.sum(), *[2.8] * many]
    figure = LooseFigure(figsize=(7.0, sum(heights)), layout="constrained")
    panels = figure.subplots(len(heights), 1, squeeze=False, height_ratios=heights)[:, 0]
    best, places = panels[0], np.arange(len(middle))
    levels = rooms.cumsum() - rooms / 2
    best.hlines(levels, low[:count], high[:count], color=_PALE, linewidth=7)
    best.plot(middle[:count], levels, "o", color=_BLUE)
    best.set_yticks(levels, names)
    best.set(ylim=(rooms.sum() + 0.02, -0.02), xlabel=SCORE, title=f"The best {count}" if many else "")
    best.grid(axis="x", color="0.92")
    if many:
        panels[1].fill_between(places + 1, low, high, step="mid", color=_PALE, linewidth=0)
        panels[1].plot(places + 1, middle, color=_BLUE)
        panels[1].set(xlim=(0.5, len(middle) + 0.5), xlabel="place", ylabel="score", title=f"All {len(middle):,}")
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
        axes.set_axisbelow(True)
    return with_fonts(figure)


def _bulk(values: Array) -> tuple[float, float]:
    """The range of the values, without the few that would squash the rest."""
    ordered = np.unique(values[np.isfinite(values)])
    for spared in range(max(len(ordered) // 5, 1) * (len(ordered) > 3), 0, -1):
        for low, high in ((n, len(ordered) - 1 - spared + n) for n in range(spared + 1)):
            gaps = [ordered[low] - ordered[low - 1]] if low else []
            gaps += [ordered[high + 1] - ordered[high]] if high + 1 < len(ordered) else []
            if min(gaps) > _FAR * (ordered[high] - ordered[low]):
                return ordered[low], ordered[high]
    return (ordered[0], ordered[-1]) if len(ordered) else (0, 0)


def _draw_front(axes: Axes, trials: list[int], points: Array, chosen: int | None) -> None:
    """A far trial is drawn at the edge, with its values."""
    low, high = np.transpose([_bulk(values) for values in points.T])
    margin = 0.15 * (high - low)
    placed = np.clip(points, low - margin, high + margin)
    is_far = (placed != points).any(axis=1)
    axes.plot(*placed[~is_far].T, "o", color=_BLUE, label="on the front")
    if chosen in trials:
        star = placed[trials.index(chosen)]
        axes.plot(*star, "*", color=_ORANGE, markersize=18, mec="k", label=f"chosen: trial {chosen}")
    for place, (across, up) in zip(placed[is_far], points[is_far], strict=True):
        axes.plot(*place, "D", color=_BLUE, mfc="none", label="off the scale")
        side = -1 if place[0] > (low[0] + high[0]) / 2 else 1
        style: dict[str, Any] = {"ha": "right" if side < 0 else "left", "va": "center", "fontsize": "small"}
        axes.annotate(f"{across:.4g}, {up:.4g}", place, (12 * side, 0), textcoords="offset points", **style)


def add_legend(figure: Figure) -> Figure:
    """One for all the panels. It is the last step, so it sets the fonts too."""
    entries: dict[str, Any] = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        entries.update(zip(labels, handles, strict=True))
    if entries:
        figure.legend(entries.values(), entries.keys(), loc="outside lower center", ncols=4, frameon=False)
    return with_fonts(figure)


def front(found: Findings) -> Figure:
    """A panel for each pair of objectives."""
    trials, chosen = found.advice.front, found.advice.trial
    pairs = list(itertools.combinations(found.objectives, 2))[:_MOST_PANELS]
    columns = min(len(pairs), 3)
    rows = math.ceil(len(pairs) / columns)
    figure = Figure(figsize=(6.0, 4.2) if columns == 1 else (3.2 * columns, 3.0 * rows + 0.4), layout="constrained")
    names = enumerate(found.objectives.items(), 1)
    titles = {name: f"{label(name, f'objective {n}', _LABEL_WIDTH)}\n{way}".strip() for n, (name, way) in names}
    for index, (across, up) in enumerate(pairs, 1):
        axes = figure.add_subplot(rows, columns, index)
        _draw_front(axes, list(trials), np.array([[own[across], own[up]] for own in trials.values()]), chosen)
        axes.set(xlabel=titles[across], ylabel=titles[up])
        axes.spines[["top", "right"]].set_visible(False)
    return add_legend(figure)
