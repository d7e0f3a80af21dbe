"""Posterior -> what the user is told."""

from __future__ import annotations

import html
from collections import Counter
from dataclasses import dataclass, field
from statistics import NormalDist
from typing import Any

import numpy as np

from duelsampler.posterior.posterior import Posterior
from duelsampler.results import diagnostics, display
from duelsampler.space.parameters import Array, Categorical
from duelsampler.space.space import Setting, distinct, point_keys

_NORMAL = NormalDist()


@dataclass(frozen=True, repr=False, kw_only=True)
class Recommendation:
    """The best setting so far, and how sure that is. docs/api.md describes each field."""

    params: Setting
    best_seen: Setting | None = None
    trial: int | None = None
    intervals: dict[str, tuple[Any, Any]] = field(default_factory=dict)
    choices: dict[str, dict[Any, float]] = field(default_factory=dict)
    judges: dict[str, float] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    level: float = 0.9
    alternatives: tuple[Setting, ...] = ()
    beats_start: float | None = None
    answers: int = 0
    summary: str = ""

    def __repr__(self) -> str:
        rows = [display.parameter_header(self), *display.parameter_rows(self)]
        names, values = (max(len(row[column]) for row in rows) for column in (0, 1))
        lines = [f"{name:<{names}}  {value:>{values}}  {spread}".rstrip() for name, value, spread in rows]
        return "\n".join(lines + display.notes(self))

    def _repr_html_(self) -> str:
        def row(cells: tuple[str, ...], tag: str) -> str:
            return "<tr>" + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in cells) + "</tr>"

        header, body = display.parameter_header(self), display.parameter_rows(self)
        notes = "".join(f"<p>{html.escape(note)}</p>" for note in display.notes(self))
        return f"<table>{row(header, 'th')}{''.join(row(cells, 'td') for cells in body)}</table>{notes}"


def coordinate_intervals(posterior: Posterior, level: float) -> Array:
    """(2, ordered columns): central intervals of the optimum, stretched to hold the estimate."""
    bounds = np.full((2, len(posterior.space.ordered)), np.nan)
    tail = _NORMAL.cdf(posterior.draws.joint.model.interval_scale * _NORMAL.inv_cdf((1 - level) / 2))
    for column, estimate in enumerate(posterior.estimate[: bounds.shape[1]]):
        if not np.isnan(estimate):
            optima = np.append(posterior.optima[:, column], estimate)
            low, high = np.nanquantile(optima, [tail, 1 - tail], method="nearest")
            bounds[:, column] = min(low, estimate), max(high, estimate)
    return bounds


def _best_seen(posterior: Posterior) -> tuple[Setting | None, int | None]:
    shown = [(answer.duel, index) for answer in posterior.answers for index in range(len(answer.duel.options))]
    points = posterior.space.encode([duel.options[index] for duel, index in shown])
    rows = distinct(points)
    rows = rows[np.isfinite(np.maximum(posterior.danger(points[rows]), 0))]
    if not len(rows):
        return None, None
    sketch = posterior.draws.take(slice(None, None, len(posterior.draws) // 32))
    rows = rows[np.argsort(-sketch.utility(posterior.space, points[rows]).mean(axis=1), kind="stable")[:64]]
    # Among settings that the model can hardly tell apart, the best record decides.
    utility = posterior.utility(points[rows]).mean(axis=1)
    pairs, decided = posterior.pairs, posterior.pairs.tie == 0
    record = Counter(point_keys(pairs.better[decided]))
    record.subtract(point_keys(pairs.worse[decided]))
    wins = np.array([record[key] for key in point_keys(points[rows])])
    duel, index = shown[rows[np.lexsort((utility, wins, utility > utility.max() - 0.1))[-1]]]
    return dict(duel.options[index]), None if duel.trials is None else duel.trials[index]


def recommend(posterior: Posterior, level: float) -> Recommendation:
    space = posterior.space
    params, bounds = space.decode(posterior.estimate), coordinate_intervals(posterior, level)
    intervals, choices = {}, {}
    for name, value in params.items():
        parameter = space.parameters.get(name)
        if parameter is None:  # Ax's fixed and derived parameters
            continue
        if isinstance(parameter, Categorical):
            best = posterior.optima[:, space.names.index(name)] if name in space.names else np.zeros(1)
            counts = np.bincount(best[~np.isnan(best)].astype(int), minlength=parameter.size) + 1e-9
            choices[name] = dict.fromkeys(parameter.choices, 0.0)
            for choice, chance in zip(parameter.choices, counts / counts.sum(), strict=True):
                choices[name][choice] += float(chance)  # True and 1 share a key.
        elif name in space.names:
            low, high = bounds[:, space.names.index(name)].tolist()
            intervals[name] = (parameter.decode(low), parameter.decode(high))
            if isinstance(intervals[name][0], float) and space.candidates is not None:
                intervals[name] = (min(intervals[name][0], value), max(intervals[name][1], value))
        else:
            intervals[name] = (value, value)
    best_seen, trial = _best_seen(posterior)
    return Recommendation(
        params=params,
        best_seen=best_seen,
        trial=trial,
        intervals=intervals,
        choices=choices,
        judges=diagnostics.reliabilities(posterior),
        warnings=list(diagnostics.warnings_for(posterior)),
        level=level,
    )


def close_enough(posterior: Posterior, tolerance: float) -> float:
    """The chance that the judge would prefer the optimum to the estimate in under this share of duels."""
    return float((posterior.preference(posterior.regret(posterior.estimate[None])[0]) < tolerance).mean())
