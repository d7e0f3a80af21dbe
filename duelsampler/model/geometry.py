"""Distances between points, in a space that may have categories and circles."""

from __future__ import annotations

import numpy as np

from duelsampler.space.parameters import Array
from duelsampler.space.space import Space

_RADIUS = 0.25  # Opposite points of a circular parameter lie half a range apart.


def chart(space: Space, points: Array) -> Array:
    """The points in a flat space, where their distance is the straight one."""
    split = len(space.ordered)
    ordered = np.nan_to_num(points[:, :split], nan=0.5)
    parts = [ordered]
    if (circular := space.circular).any():
        angles = 2 * np.pi * ordered[:, circular]
        parts = [ordered[:, ~circular], _RADIUS * np.cos(angles), _RADIUS * np.sin(angles)]
    # Another choice lies 0.7 away.
    parts += [0.5 * (points[:, [split + i]] == np.arange(count)) for i, count in enumerate(space.choice_counts)]
    return np.hstack(parts)


def charted_columns(space: Space) -> Array:
    """For each axis of the chart, the column that it comes from."""
    straight, circles = np.flatnonzero(~space.circular), np.flatnonzero(space.circular)
    choices = np.repeat(np.arange(len(space.ordered), len(space.names)), space.choice_counts)
    return np.concatenate([straight, circles, circles, choices])


def squared_distances(first: Array, second: Array) -> Array:
    """Between the rows of two charts."""
    return np.asarray(np.maximum((first**2).sum(axis=1)[:, None] + (second**2).sum(axis=1) - 2 * first @ second.T, 0))


def unwrap(space: Space, points: Array, centre: Array) -> Array:
    """The same points, with each circular column within half a turn of the centre, so that means make sense."""
    columns, unwrapped = np.flatnonzero(space.circular), points.copy()
    middle = np.nan_to_num(centre[..., columns])
    unwrapped[..., columns] = middle + (points[..., columns] - middle + 0.5) % 1 - 0.5
    return unwrapped
