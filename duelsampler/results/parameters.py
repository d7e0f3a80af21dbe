"""What the answers say about single parameters: that one makes no difference, or has its optimum at a bound."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import numpy as np

from duelsampler.posterior.posterior import Posterior
from duelsampler.space.parameters import Array
from duelsampler.space.space import Space

_STEPS = 9


def sweeps(space: Space, point: Array) -> dict[str, Array]:
    """For each parameter that is active at the point: copies of the point, in which it runs through its range."""
    values = [*np.linspace(space.bounds[0], space.bounds[1], _STEPS).T, *map(np.flatnonzero, space.open_choices)]
    found = {}
    for column, (name, parameter) in enumerate(zip(space.names, space.columns, strict=True)):
        if not np.isnan(point[column]):
            own = np.union1d(parameter.snap(values[column].astype(float)), point[column])
            found[name] = np.tile(point, (len(own), 1))
            found[name][:, column] = own
    return found


def parameter_warnings(
    posterior: Posterior, point: Array, effects: Mapping[str, tuple[float, float, float]]
) -> Iterator[str]:
    space = posterior.space
    varies = {name: np.ptp(posterior.sketch(points, 384), axis=0) for name, points in sweeps(space, point).items()}
    slight = np.maximum(1.5 * posterior.min_effect, 0.1 * np.max(list(varies.values()), axis=0))
    for column, (name, parameter) in enumerate(zip(space.names, space.columns, strict=True)):
        if name not in varies or not varies[name].any():  # inactive, or pinned
            continue
        if len(space.names) > 1 and (varies[name] < slight).mean() > 0.55:
            how_much = "little" if effects[name][1] > 0 else "no"
            yield f"Parameter {name!r} seems to make {how_much} difference to the judge."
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
