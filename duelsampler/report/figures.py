"""The plots of scores and of trade-offs, for the report and the page's Results."""

from __future__ import annotations

import io
import itertools
import math
from collections.abc import Iterator

import numpy as np

from duelsampler.extras import needs_extra
from duelsampler.report.findings import Findings
from duelsampler.report.scoring import Scored

with needs_extra("plot", "The report"):
    from matplotlib.figure import Figure

_BLUE, _PALE, _ORANGE = "#2166ac", "#c6dbef", "#d95f02"
_MOST_LABELLED = 40  # scores. Of more, the best half as many are, above a curve of all.
_MOST_PANELS = 6
_LONGEST_LABEL = 36
SCORE = "score in JNDs (a lead of 1 wins three duels in four)"


class LooseFigure(Figure):
    """Outside pyplot, so that a server's threads can draw. This lets a notebook show it all the same."""

    def _repr_png_(self) -> bytes:
        self.savefig(buffer := io.BytesIO(), format="png")
        return buffer.getvalue()


def _short(text: str) -> str:
    """Cut in the middle, since names often differ only at their end. A $ would start a formula."""
    text, half = " ".join(text.split()), _LONGEST_LABEL // 2
    return (text if len(text) <= _LONGEST_LABEL else f"{text[: half - 1]}…{text[-half:]}").replace("$", r"\$")


def scores(scored: Scored) -> Figure:
    """Of the settings that are in the running."""
    rows = [(row.score, row.low, row.high) for row in scored.scores if row.ruled_out is None]
    middle, low, high = np.reshape(rows, (-1, 3)).T
    many = len(middle) > _MOST_LABELLED
    count = _MOST_LABELLED // 2 if many else len(middle)
    heights = [1.0 + 0.22 * count, *[2.8] * many]
    figure = LooseFigure(figsize=(7.0, sum(heights)), layout="constrained")
    panels = figure.subplots(len(heights), 1, squeeze=False, height_ratios=heights)[:, 0]
    best, places = panels[0], np.arange(len(middle))
    best.hlines(places[:count], low[:count], high[:count], color=_PALE, linewidth=7)
    best.plot(middle[:count], places[:count], "o", color=_BLUE)
    best.set_yticks(places[:count], [_short(scored.label(setting)) for setting in scored.running[:count]])
    best.set(ylim=(max(count, 1) - 0.4, -0.6), xlabel=SCORE, title=f"The best {count}" if many else "")
    best.grid(axis="x", color="0.92")
    if many:
        panels[1].fill_between(places + 1, low, high, step="mid", color=_PALE, linewidth=0)
        panels[1].plot(places + 1, middle, color=_BLUE)
        panels[1].set(xlim=(0.5, len(middle) + 0.5), xlabel="place", ylabel="score", title=f"All {len(middle):,}")
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
        axes.set_axisbelow(True)
    return figure


def front(found: Findings) -> Figure:
    """A panel for each pair of objectives."""
    trials, chosen = found.advice.front, found.advice.trial
    pairs = list(itertools.combinations(found.objectives, 2))[:_MOST_PANELS]
    columns = min(len(pairs), 3)
    rows = math.ceil(len(pairs) / columns)
    figure = Figure(figsize=(6.0, 4.2) if columns == 1 else (3.2 * columns, 3.0 * rows + 0.4), layout="constrained")
    for index, (across, up) in enumerate(pairs, 1):
        axes = figure.add_subplot(rows, columns, index)
        points = {trial: (outcomes[across], outcomes[up]) for trial, outcomes in trials.items()}
        axes.plot(*zip(*points.values(), strict=True), "o", color=_BLUE, label="on the front")
        if chosen in points:
            axes.plot(*points[chosen], "*", color=_ORANGE, markersize=18, mec="k", label=f"chosen: trial {chosen}")
        across_label, up_label = (f"{_short(name)}\n{found.objectives[name]}".strip() for name in (across, up))
        axes.set(xlabel=across_label, ylabel=up_label)
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False)
    return figure


def plots(found: Findings) -> Iterator[tuple[str, Figure, str]]:
    """Each one that applies, with its name and its caption."""
    if found.scored is not None:
        yield "scores", scores(found.scored), "Each score, with its 90% interval."
    if len(found.objectives) > 1:
        yield "front", front(found), "The trials that no other beats on every objective."
