"""What the answers say about single parameters: that one makes no difference, or has its optimum at a bound."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from duelsampler.posterior.posterior import Posterior
from duelsampler.space.parameters import Array


def effects(posterior: Posterior, point: Array) -> Array:
    """(columns, draws): how much the utility varies as each column sweeps its range, from the point."""
    space, found = posterior.space, []
    sweeps = [*np.linspace(space.bounds[0], space.bounds[1], 5).T, *map(np.flatnonzero, space.open_choices)]
    for column, values in enumerate(sweeps):
        points = np.tile(point, (len(values), 1))
        points[:, column] = values
        found.append(np.ptp(posterior.sketch(points, 384), axis=0))
    return np.array(found)


def parameter_warnings(posterior: Posterior, point: Array) -> Iterator[str]:
    space, varies = posterior.space, effects(posterior, point)
    slight = np.maximum(1.5 * posterior.grain, 0.1 * varies.max(axis=0))
    for column, (name, parameter) in enumerate(zip(space.names, space.columns, strict=True)):
        if np.isnan(point[column]) or not varies[column].any():  # inactive, or pinned
            continue
        if len(space.names) > 1 and (varies[column] < slight).mean() > 0.55:
            yield f"Parameter {name!r} seems to make no difference to the judge."
        elif name in space.ordered and parameter.size > 3 and space.candidates is None and not space.circular[column]:
            ends = space.bounds[:, column]
            for end, word in zip(ends.tolist(), ("lower", "upper"), strict=True):
                near = 0.03 * np.ptp(ends)
                if (
                    abs(point[column] - end) < 2 * near
                    and (np.abs(posterior.optima[:, column] - end) < near).mean() > 0.35
                ):
                    yield (
                        f"The optimum of {name!r} seems to be at its {word} bound, "
                        f"{parameter.decode(end)!r}. Widen the range if you can."
                    )
