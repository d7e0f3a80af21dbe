"""Pictures of a run. Each function takes an Optimizer, a DuelStudy or a DuelExperiment, and returns a figure."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from duelsampler import checks
from duelsampler.extras import needs_extra
from duelsampler.model.observations import Observations
from duelsampler.report.scoring import Scored
from duelsampler.results.display import counted
from duelsampler.results.verdict import Verdict
from duelsampler.space.parameters import Array, Categorical, Choice, Int, Parameter
from duelsampler.space.space import Space
from duelsampler.verbs import Duels
from duelsampler.view import LEVEL, RunView

with needs_extra("plot", "duelsampler.plot"):
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    from duelsampler.report import figures
    from duelsampler.report.lettering import label, with_fonts

__all__ = ["peak", "progress", "scores", "utility"]

_BLUE, _PALE, _ORANGE, _GREY = "#2166ac", "#c6dbef", "#d95f02", "#555555"
Size = tuple[float, float]  # in inches
_PANEL, _WIDEST = (3.2, 2.3), 15
_MOST_FITS = 20
_MOST_DRAWN = 300
_MOST_CHOICES, _MOST_STEPS = 40, 12  # labels on an axis


def _place(parameter: Parameter, coordinates: Any) -> Array:
    """Where coordinates lie on the axis: at their value, or at their choice's index."""
    coordinates = np.asarray(coordinates, float)
    if isinstance(parameter, Choice):
        return coordinates / parameter.spacing
    return parameter.numbers(coordinates)


def _ticks(parameter: Parameter) -> dict[int, str]:
    """Of a list of choices. An order can be read from a few of its steps."""
    if not isinstance(parameter, Choice):
        return {}
    every = math.ceil(parameter.size / (_MOST_CHOICES if isinstance(parameter, Categorical) else _MOST_STEPS))
    return {n: label(parameter.choices[n], f"choice {n + 1}", 24) for n in range(0, parameter.size, every)}


def _room(parameter: Parameter) -> tuple[float, float]:
    """The inches that its ticks' labels need along an axis, and across it."""
    lines = [text.splitlines() or [""] for text in _ticks(parameter).values()]
    longest = max((len(line) for own in lines for line in own), default=0)
    return len(lines) * (0.05 + 0.16 * max(map(len, lines), default=0)), 0.09 * longest


def _scale(axes: Axes, which: str, space: Space, name: str) -> None:
    axis, parameter = getattr(axes, f"{which}axis"), space.columns[space.names.index(name)]
    axis.set_label_text(label(name, f"parameter {list(space.parameters).index(name) + 1}", 30))
    if isinstance(parameter, Choice):
        ticks = _ticks(parameter)
        upright = which == "x" and len(ticks) * max(map(len, ticks.values())) > 24
        axis.set_ticks(list(ticks), list(ticks.values()), rotation=90 * upright)
        limits = [-0.5, parameter.size - 0.5]
    else:
        if parameter.log:
            axes.set(**{f"{which}scale": "log"})
            if parameter.high >= 10 * parameter.low:
                axis.set_minor_formatter("")
        else:
            axis.set_major_locator(MaxNLocator(5, integer=isinstance(parameter, Int)))
        low, high = parameter.low, parameter.high
        margin = (high / low) ** 0.03 if parameter.log else (high - low) * max(0.03, 0.5 / (parameter.size - 1))
        limits = [low / margin, high * margin] if parameter.log else [low - margin, high + margin]
    axes.set(**{f"{which}lim": limits})


def _title(run: RunView, title: str) -> str:
    whose = (("for", run.audience.judge, "one judge"), ("in", run.audience.context, "one context"))
    title += "".join(f" {word} {label(name, stand_in, 30)}" for word, name, stand_in in whose if name)
    return f"{title}, after {counted(run.taught, 'answer')}" if run.taught else f"{title}: no answers yet"


def _panel_size(run: RunView, across: Sequence[str], up: Sequence[str], width: float, height: float) -> Size:
    """It grows to hold the labels of those parameters' choices."""
    (x_along, x_across), (y_along, y_across) = (
        np.max([(0, 0), *(_room(run.space.parameters[name]) for name in names)], axis=0).tolist()
        for names in (across, up)
    )
    return max(width, x_along + 1) + y_across, max(height, y_along + 1) + x_across


def _panels(run: RunView, count: int, title: str, each: Size = _PANEL) -> tuple[Figure, list[Axes]]:
    columns = min(count, 4 if count != 4 else 2, max(int(_WIDEST / each[0]), 1)) or 1
    rows = math.ceil(count / columns) or 1
    size = (max(6.0, each[0] * columns), max(4.0 if count == 1 else 3.2, each[1] * rows + 0.9))
    figure = figures.LooseFigure(figsize=size, layout="constrained")
    figure.suptitle(_title(run, title))
    panels = [figure.add_subplot(rows, columns, index + 1) for index in range(count)]
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
    return figure, panels


def _names(run: RunView) -> list[str]:
    return [name for name in run.space.parameters if name in run.space.names]


def _turns(space: Space, column: int) -> tuple[int, ...]:
    """An interval on a circle is drawn a turn to each side as well, to show what passes a bound."""
    return (-1, 0, 1) if space.circular[column] else (0,)


def peak(
    duels: Duels, level: float = 0.9, *, judge: str | None = None, context: str | None = None, panel: bool = False
) -> Figure:
    """Where the optimum lies, for each parameter."""
    return draw_peak(RunView(duels, judge, context, panel), checks.share(level, "level"))


def draw_peak(run: RunView, level: float = LEVEL) -> Figure:
    figure, panels = _panels(
        run, len(_names(run)), "Where the optimum lies", _panel_size(run, _names(run), (), *_PANEL)
    )
    for name, axes in zip(_names(run), panels, strict=True):
        verdict, column = run.verdict, run.space.names.index(name)
        parameter, optima, draws = run.space.columns[column], verdict.optima[:, column], len(verdict.optima)
        optima = optima[~np.isnan(optima)]
        if isinstance(parameter, Categorical):
            places = np.flatnonzero(chances := verdict.choices(column))
            axes.bar(places, chances[places], 0.7, color=_BLUE, label="chance")
        elif parameter.size <= 40:
            places, counts = np.unique(_place(parameter, optima).round(12), return_counts=True)
            step = 1 if isinstance(parameter, Choice) else parameter.step or 1
            axes.bar(places, counts / draws, 0.7 * step, color=_BLUE, label="chance")
        else:
            counts, edges = np.histogram(optima, bins=40, range=(0, 1))
            axes.stairs(counts / draws, _place(parameter, edges), fill=True, color=_BLUE, label="chance")
        if not np.isnan(verdict.point[column]):
            axes.axvline(float(_place(parameter, verdict.point[column])), color=_ORANGE, label="recommended")
            for turn in () if isinstance(parameter, Categorical) else _turns(run.space, column):
                low, high = _place(parameter, np.clip(verdict.intervals(level)[:, column] + turn, 0, 1))
                axes.axvspan(low, high, color=_PALE, linewidth=0, zorder=0, label=f"{level:.0%} interval")
        axes.yaxis.set_major_locator(MaxNLocator(3))
        axes.yaxis.set_major_formatter("{x:.0%}")
        _scale(axes, "x", run.space, name)
    return figures.add_legend(figure)


def progress(
    duels: Duels, level: float = 0.9, *, judge: str | None = None, context: str | None = None, panel: bool = False
) -> Figure:
    """The estimate and its interval as the answers came in. A long run is refitted at up to 20 evenly spaced points."""
    return draw_progress(RunView(duels, judge, context, panel), checks.share(level, "level"))


def draw_progress(run: RunView, level: float = LEVEL) -> Figure:
    figure, panels = _panels(run, len(_names(run)), "The estimate", _panel_size(run, (), _names(run), *_PANEL))
    if not panels:
        return with_fonts(figure)
    steps = _MOST_FITS if run.taught <= 500 else _MOST_FITS // 4
    space, counts = run.space, np.unique(np.linspace(0, run.taught, steps + 1).round().astype(int))
    verdicts = [run.verdict_after(count / run.taught if run.taught else 1) for count in counts.tolist()]
    bests, bounds = np.array([v.point for v in verdicts]), np.array([v.intervals(level) for v in verdicts])
    for name, axes in zip(_names(run), panels, strict=True):
        column = space.names.index(name)
        parameter = space.columns[column]
        if isinstance(parameter, Categorical):
            for index, chances in enumerate(np.transpose([verdict.choices(column) for verdict in verdicts])):
                axes.scatter(counts, np.full(len(counts), index), 120 * chances, color=_PALE, marker="s")
        else:
            for turn in _turns(space, column):
                low, high = _place(parameter, np.clip(bounds[:, :, column] + turn, 0, 1)).T
                edges = counts if run.taught else [-0.3, 0.3]
                axes.fill_between(edges, low, high, color=_PALE, linewidth=0, label=f"{level:.0%} interval")
        axes.plot(counts, _place(parameter, bests[:, column]), ".-", color=_ORANGE, markersize=4, label="recommended")
        axes.set(xlabel="answers", xlim=(-0.5, max(run.taught, 1) + 0.5))
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
        _scale(axes, "y", space, name)
    return figures.add_legend(figure)


def _sweep(parameter: Parameter, count: int) -> Array:
    if isinstance(parameter, Categorical):
        return np.arange(parameter.size, dtype=float)
    return np.unique(parameter.snap(np.linspace(0, 1, count)))


def _one_parameter(axes: Axes, verdict: Verdict, pairs: Observations, column: int) -> None:
    parameter, best = verdict.space.columns[column], verdict.point

    def along(coordinates: Array) -> Array:
        points = np.tile(best, (len(coordinates), 1))
        points[:, column] = coordinates
        return verdict.posterior.scores(points) - verdict.zero

    sweep = _sweep(parameter, 120)
    places, draws = _place(parameter, sweep), along(sweep)
    middle, (low, high) = draws.mean(axis=1), np.quantile(draws, [0.05, 0.95], axis=1)
    if isinstance(parameter, Categorical):
        axes.vlines(places, low, high, color=_PALE, linewidth=8, label="90% interval")
    else:
        axes.fill_between(places, low, high, color=_PALE, linewidth=0, label="90% interval")
    axes.plot(places, middle, "o" if isinstance(parameter, Categorical) else "-", color=_BLUE)
    # The duels go in a strip below the curve, oldest lowest.
    heights = low.min() - (high.max() - low.min()) * np.linspace(0.5, 0.05, len(pairs))
    _draw_duels(axes, pairs, [(_place(parameter, side[:, column]), heights) for side in (pairs.better, pairs.worse)])
    axes.set_yticks([tick for tick in axes.get_yticks() if low.min() <= tick <= high.max()])
    axes.set_ylabel(figures.SCORE)


def _two_parameters(axes: Axes, verdict: Verdict, pairs: Observations, columns: list[int]) -> None:
    posterior, best = verdict.posterior, verdict.point
    parameters = [posterior.space.columns[column] for column in columns]
    across, up = (_sweep(parameter, 40) for parameter in parameters)
    points = np.tile(best, (len(up) * len(across), 1))
    points[:, columns] = np.column_stack([grid.ravel() for grid in np.meshgrid(across, up)])
    leads = posterior.sketch(points, 288).mean(axis=1) - posterior.sketch(best[None], 288).mean()
    leads *= np.mean(posterior.in_jnds(np.ones(len(posterior))))
    surface = leads.reshape(len(up), len(across)) + np.mean(posterior.scores(best[None]) - verdict.zero)
    mesh = axes.pcolormesh(_place(parameters[0], across), _place(parameters[1], up), surface, cmap="Blues_r", alpha=0.7)
    axes.figure.colorbar(mesh, ax=axes, label=figures.SCORE)

    def places(points: Array) -> tuple[Array, Array]:
        return _place(parameters[0], points[..., columns[0]]), _place(parameters[1], points[..., columns[1]])

    _draw_duels(axes, pairs, [places(pairs.better), places(pairs.worse)])
    axes.plot(*places(best), "*", color=_ORANGE, markersize=16, markeredgecolor="k", label="recommended")


def _draw_duels(axes: Axes, pairs: Observations, sides: list[tuple[Array, Array]]) -> None:
    (x_better, y_better), (x_worse, y_worse) = sides
    tie, won, rated = pairs.tie > 0, pairs.decided, pairs.rated
    if won.any() or tie.any():
        axes.plot([x_better, x_worse], [y_better, y_worse], color=_GREY, linewidth=0.5, alpha=0.35)
        axes.plot(x_better[won], y_better[won], "o", color=_ORANGE, markersize=3.5, label="won")
        axes.plot(x_worse[won], y_worse[won], "x", color="k", markersize=3.5, label="lost")
    if tie.any():
        axes.plot([*x_better[tie], *x_worse[tie]], [*y_better[tie], *y_worse[tie]], ".", color=_GREY, label="tied")
    if rated.any():
        axes.plot(x_better[rated], y_better[rated], "+", color=_GREY, markersize=3.5, label="rated")


def utility(
    duels: Duels,
    parameters: str | Sequence[str] | None = None,
    *,
    judge: str | None = None,
    context: str | None = None,
    panel: bool = False,
) -> Figure:
    """The learned preference over one or two parameters, by default the two that matter most, with the duels.

    Other parameters are held at the recommendation.
    """
    return draw_utility(RunView(duels, judge, context, panel), parameters)


def draw_utility(run: RunView, parameters: str | Sequence[str] | None = None) -> Figure:
    names = _names(run)
    figure, panels = _panels(run, min(len(names), 1), "The learned preference")
    if not names:
        return with_fonts(figure)
    space, posterior = run.space, run.verdict.posterior
    if parameters is None:
        effects = run.verdict.effects(LEVEL)
        parameters = [name for name in names if name in sorted(effects, key=effects.__getitem__)[-2:]]
    chosen = [parameters] if isinstance(parameters, str) else checks.sequence(parameters, "parameters")
    if not 1 <= len(set(chosen)) == len(chosen) <= 2:
        raise ValueError(f"parameters must name one parameter, or two different ones, not {chosen}.")
    for name in chosen:
        if name not in names:
            raise checks.unknown_name(name, names, "parameters")
    columns = [space.names.index(name) for name in chosen]
    figure.set_size_inches(*_panel_size(run, chosen[:1], chosen[1:], 6.4, 5.2))
    pairs = posterior.own.sample(_MOST_DRAWN)
    if len(columns) == 1:
        _one_parameter(panels[0], run.verdict, pairs, columns[0])
    else:
        _two_parameters(panels[0], run.verdict, pairs, columns)
    for which, name in zip("xy", chosen, strict=False):
        _scale(panels[0], which, space, name)
    if len(names) > len(chosen):
        panels[0].set_title("Other parameters are held at the recommendation", fontsize="small")
    return figures.add_legend(figure)


def scores(duels: Duels, *, judge: str | None = None, context: str | None = None, panel: bool = False) -> Figure:
    """The score of each setting that is in the running, with its 90% interval."""
    run = RunView(duels, judge, context, panel)
    if not run.space.names or not (scored := Scored.of(run.verdict)).running:
        return with_fonts(_panels(run, 0, "Scores")[0])
    figure = figures.scores(scored)
    figure.set_figheight(figure.get_figheight() + 0.3)
    figure.suptitle(_title(run, "Scores"))
    return with_fonts(figure)
