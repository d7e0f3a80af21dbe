"""Pictures of a run. Each function takes an Optimizer, a DuelStudy or a DuelExperiment, and returns a figure."""

from __future__ import annotations

import io
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from duelsampler import checks
from duelsampler.engine import Engine
from duelsampler.extras import needs_extra
from duelsampler.posterior.posterior import Posterior
from duelsampler.results.recommendation import coordinate_intervals
from duelsampler.space.parameters import Array, Categorical, Choice, Int, Parameter
from duelsampler.verbs import Duels

with needs_extra("plot", "duelsampler.plot"):
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

__all__ = ["peak", "progress", "utility"]

_BLUE, _PALE, _ORANGE, _GREY = "#2166ac", "#c6dbef", "#d95f02", "#555555"
_MOST_FITS = 20


class _Figure(Figure):
    """Outside pyplot, so that a server's threads can draw. This lets a notebook show it all the same."""

    def _repr_png_(self) -> bytes:
        self.savefig(buffer := io.BytesIO(), format="png")
        return buffer.getvalue()


def _label(value: Any, width: int = 18) -> str:
    """Users' text stays text: a $ would start a formula."""
    text = f"{value:.4g}" if isinstance(value, float) else str(value)
    return (text if len(text) <= width else text[: width - 1] + "…").replace("$", r"\$")


def _place(parameter: Parameter, coordinates: Any) -> Array:
    """Where coordinates lie on the axis: at their value, or at their choice's index."""
    coordinates = np.asarray(coordinates, float)
    if isinstance(parameter, Choice):
        return coordinates / parameter.spacing
    return parameter.numbers(coordinates)


def _scale(axes: Axes, which: str, name: str, parameter: Parameter) -> None:
    axis = getattr(axes, f"{which}axis")
    axis.set_label_text(_label(name, 30))
    if isinstance(parameter, Choice):
        every = math.ceil(parameter.size / (6 if which == "x" else 10))
        labels = [_label(choice, 12) for choice in parameter.choices[::every]]
        slanted = which == "x" and sum(map(len, labels)) > 24
        axis.set_ticks(range(0, parameter.size, every), labels, **({"rotation": 30, "ha": "right"} if slanted else {}))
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


def _panels(count: int, title: str, answers: int) -> tuple[Figure, list[Axes]]:
    columns = min(count, 4 if count != 4 else 2) or 1
    rows = math.ceil(count / columns) or 1
    size = (max(6.0, 3.2 * columns), max(4.0 if count == 1 else 3.2, 2.3 * rows + 0.9))
    figure = _Figure(figsize=size, layout="constrained")
    figure.suptitle(f"{title}, after {answers} answer{'s' * (answers != 1)}" if answers else f"{title}: no answers yet")
    panels = [figure.add_subplot(rows, columns, index + 1) for index in range(count)]
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
    return figure, panels


def _legend(figure: Figure) -> Figure:
    entries: dict[str, Any] = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        entries.update(zip(labels, handles, strict=True))
    if entries:
        figure.legend(entries.values(), entries.keys(), loc="outside lower center", ncols=4, frameon=False)
    return figure


def _read(duels: Duels) -> tuple[Engine, list[Any], list[str]]:
    if not isinstance(duels, Duels):
        raise TypeError(f"Expected an Optimizer, a DuelStudy or a DuelExperiment, not {duels!r}.")
    engine, log = duels.backend.read()
    return engine, log.evidence, [name for name in engine.space.parameters if name in engine.space.names]


def peak(duels: Duels, level: float = 0.9) -> Figure:
    """Where the optimum lies, for each parameter."""
    level = checks.share(level, "level")
    engine, answers, names = _read(duels)
    figure, panels = _panels(len(names), "Where the optimum lies", len(answers))
    for name, axes in zip(names, panels, strict=True):
        posterior, column = engine.posterior(answers), engine.space.names.index(name)
        parameter, optima = engine.space.columns[column], posterior.optima[:, column]
        optima = optima[~np.isnan(optima)]
        if parameter.size <= 40 or isinstance(parameter, Categorical):
            places, counts = np.unique(_place(parameter, optima).round(12), return_counts=True)
            step = 1 if isinstance(parameter, Choice) else parameter.step or 1
            axes.bar(places, counts / len(posterior.optima), 0.7 * step, color=_BLUE, label="chance")
        else:
            counts, edges = np.histogram(optima, bins=40, range=(0, 1))
            axes.stairs(
                counts / len(posterior.optima), _place(parameter, edges), fill=True, color=_BLUE, label="chance"
            )
        if not np.isnan(posterior.estimate[column]):
            axes.axvline(float(_place(parameter, posterior.estimate[column])), color=_ORANGE, label="recommended")
            if not isinstance(parameter, Categorical):
                low, high = _place(parameter, coordinate_intervals(posterior, level)[:, column])
                axes.axvspan(low, high, color=_PALE, zorder=0, label=f"{level:.0%} interval")
        axes.yaxis.set_major_locator(MaxNLocator(3))
        axes.yaxis.set_major_formatter("{x:.0%}")
        _scale(axes, "x", name, parameter)
    return _legend(figure)


def progress(duels: Duels, level: float = 0.9) -> Figure:
    """The estimate and its interval as the answers came in. A long run is refitted at 20 evenly spaced points."""
    level = checks.share(level, "level")
    engine, answers, names = _read(duels)
    figure, panels = _panels(len(names), "The estimate", len(answers))
    counts = np.unique(np.linspace(0, len(answers), _MOST_FITS + 1).round().astype(int))
    space, config = engine.space, engine.config
    fits = [Posterior(config.model, space, answers[:count], config.seed, False) for count in counts[:-1] if names]
    fits += [engine.posterior(answers)] if names else []
    intervals = np.array([coordinate_intervals(fit, level) for fit in fits])
    for name, axes in zip(names, panels, strict=True):
        column = space.names.index(name)
        parameter = space.columns[column]
        if isinstance(parameter, Categorical):
            for index in range(parameter.size):
                chances = np.array([(fit.optima[:, column] == index).mean() for fit in fits])
                axes.scatter(counts, np.full(len(counts), index), 120 * chances, color=_PALE, marker="s")
        else:
            low, high = _place(parameter, intervals[:, :, column]).T
            edges = counts if answers else [-0.3, 0.3]
            axes.fill_between(edges, low, high, color=_PALE, linewidth=0, label=f"{level:.0%} interval")
        estimates = _place(parameter, [fit.estimate[column] for fit in fits])
        axes.plot(counts, estimates, ".-", color=_ORANGE, markersize=4, label="recommended")
        axes.set(xlabel="answers", xlim=(-0.5, max(len(answers), 1) + 0.5))
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
        _scale(axes, "y", name, parameter)
    return _legend(figure)


def _sweep(parameter: Parameter, count: int) -> Array:
    if isinstance(parameter, Categorical):
        return np.arange(parameter.size, dtype=float)
    return np.unique(parameter.snap(np.linspace(0, 1, count)))


def _one_parameter(axes: Axes, posterior: Posterior, column: int) -> None:
    parameter, pairs = posterior.space.columns[column], posterior.pairs

    def along(coordinates: Array) -> Array:
        points = np.tile(posterior.estimate, (len(coordinates), 1))
        points[:, column] = coordinates
        return posterior.utility(points) - posterior.utility(posterior.estimate[None])

    sweep = _sweep(parameter, 120)
    places, (low, middle, high) = _place(parameter, sweep), np.quantile(along(sweep), [0.05, 0.5, 0.95], axis=1)
    if isinstance(parameter, Categorical):
        axes.vlines(places, low, high, color=_PALE, linewidth=8, label="90% interval")
    else:
        axes.fill_between(places, low, high, color=_PALE, linewidth=0, label="90% interval")
    axes.plot(places, middle, "o" if isinstance(parameter, Categorical) else "-", color=_BLUE)
    # The duels go in a strip below the curve, oldest lowest.
    heights = low.min() - (high.max() - low.min()) * np.linspace(0.5, 0.05, len(pairs))
    _draw_duels(
        axes, posterior, [(_place(parameter, side[:, column]), heights) for side in (pairs.better, pairs.worse)]
    )
    axes.set_yticks([tick for tick in axes.get_yticks() if low.min() <= tick <= high.max()])
    axes.set_ylabel("utility, in units of the judge's noise")


def _two_parameters(axes: Axes, posterior: Posterior, columns: list[int]) -> None:
    parameters, pairs = [posterior.space.columns[column] for column in columns], posterior.pairs
    across, up = (_sweep(parameter, 40) for parameter in parameters)
    points = np.tile(posterior.estimate, (len(up) * len(across), 1))
    points[:, columns] = np.column_stack([grid.ravel() for grid in np.meshgrid(across, up)])
    sketch = posterior.draws.take(slice(None, None, 4))
    surface = np.median(sketch.utility(posterior.space, points), axis=1).reshape(len(up), len(across))
    mesh = axes.pcolormesh(
        _place(parameters[0], across), _place(parameters[1], up), surface - surface.max(), cmap="Blues_r", alpha=0.7
    )
    axes.figure.colorbar(mesh, ax=axes, label="utility, in units of the judge's noise")

    def places(points: Array) -> tuple[Array, Array]:
        return _place(parameters[0], points[..., columns[0]]), _place(parameters[1], points[..., columns[1]])

    _draw_duels(axes, posterior, [places(pairs.better), places(pairs.worse)])
    axes.plot(*places(posterior.estimate), "*", color=_ORANGE, markersize=16, markeredgecolor="k", label="recommended")


def _draw_duels(axes: Axes, posterior: Posterior, sides: list[tuple[Array, Array]]) -> None:
    (x_better, y_better), (x_worse, y_worse) = sides
    tie = posterior.pairs.tie > 0
    if len(tie):
        axes.plot([x_better, x_worse], [y_better, y_worse], color=_GREY, linewidth=0.5, alpha=0.35)
        axes.plot(x_better[~tie], y_better[~tie], "o", color=_ORANGE, markersize=3.5, label="won")
        axes.plot(x_worse[~tie], y_worse[~tie], "x", color="k", markersize=3.5, label="lost")
    if tie.any():
        axes.plot([*x_better[tie], *x_worse[tie]], [*y_better[tie], *y_worse[tie]], ".", color=_GREY, label="tied")


def utility(duels: Duels, parameters: str | Sequence[str] | None = None) -> Figure:
    """The learned preference over one or two parameters, by default the two that matter most, with the duels.

    Other parameters are held at the recommendation.
    """
    engine, answers, names = _read(duels)
    figure, panels = _panels(min(len(names), 1), "The learned preference", len(answers))
    if not names:
        return figure
    space, posterior = engine.space, engine.posterior(answers)
    if parameters is None:
        weight = np.where(np.isnan(posterior.estimate), -1, posterior.stiffness.mean(axis=0))
        parameters = [name for name in names if space.names.index(name) in np.argsort(-weight)[:2]]
    chosen = [parameters] if isinstance(parameters, str) else checks.sequence(parameters, "parameters")
    if not 1 <= len(set(chosen)) == len(chosen) <= 2:
        raise ValueError(f"parameters must name one parameter, or two different ones, not {chosen}.")
    for name in chosen:
        if name not in names:
            raise checks.unknown_name(name, names, "parameters")
    columns = [space.names.index(name) for name in chosen]
    figure.set_size_inches(6.4, 5.2)
    if len(columns) == 1:
        _one_parameter(panels[0], posterior, columns[0])
    else:
        _two_parameters(panels[0], posterior, columns)
    for which, name, column in zip("xy", chosen, columns, strict=False):
        _scale(panels[0], which, name, space.columns[column])
    if len(names) > len(chosen):
        panels[0].set_title("Other parameters are held at the recommendation", fontsize="small")
    return _legend(figure)
