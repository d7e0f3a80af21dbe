"""Choices that the answers can't place: those that no chain of duels links to the rest, and those that never lost."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from duelsampler.posterior.posterior import Posterior
from duelsampler.results.display import counted, listed
from duelsampler.space.parameters import Array

_MAY_WELL = 0.1  # the least chance of beating the pick


def _groups(posterior: Posterior, column: int) -> list[Array]:
    """The choices of one parameter that have been compared, in groups that no answer links."""
    observations = posterior.ensemble.observations
    observations = observations.take(~np.isnan(observations.points[observations.ends, column]).any(axis=1))
    choices, places = np.unique(observations.points[:, column], return_inverse=True)
    groups = replace(observations, points=choices[:, None], ends=places[observations.ends]).groups
    split = np.split(choices[np.argsort(groups, kind="stable")], np.cumsum(np.bincount(groups))[:-1])
    if posterior.space.candidates is None:
        return split
    kept = np.isin(choices, posterior.space.candidate_points[:, column])
    return [split[group][np.isin(split[group], choices[kept])] for group in np.unique(groups[kept])]


def _choice_columns(posterior: Posterior) -> range:
    """Measured outcomes make any two trials comparable."""
    return range(len(posterior.space.ordered), 0 if posterior.front else len(posterior.space.names))


def rival_groups(posterior: Posterior, point: Array) -> Array:
    """The point with the best choice of each other group in place of its own, where that may well be better."""
    rivals, own = [point], posterior.utility(point[None])
    for column in _choice_columns(posterior):
        others = [group for group in _groups(posterior, column) if point[column] not in group and len(group)]
        if others and not np.isnan(point[column]):
            points = np.tile(point, (sum(map(len, others)), 1))
            points[:, column] = np.concatenate(others)
            utility = posterior.utility(points)
            chances = (utility > own).mean(axis=1) * posterior.space.allows(points)
            chances *= posterior.failures.risk(points) < np.inf
            for rows in np.split(np.arange(len(points)), np.cumsum([len(group) for group in others])[:-1]):
                rivals += [points[rows[chances[rows].argmax()]]] * bool(chances[rows].max() >= _MAY_WELL)
    return np.array(rivals)[1:]


def link_warnings(posterior: Posterior) -> Iterator[str]:
    space, observations = posterior.space, posterior.ensemble.observations
    for column in _choice_columns(posterior):
        decode, groups = space.columns[column].decode, _groups(posterior, column)
        if len(groups) > 1:
            one, other = (decode(group[0]) for group in sorted(groups, key=len)[:-3:-1])
            yield (
                f"The choices of {space.names[column]!r} fall into {counted(len(groups), 'group')} that no answer "
                f"links, so {one!r} and {other!r}, for example, are not comparable. Add duels between the groups."
            )
    if space.is_list and not posterior.front:
        held_down = np.concatenate([observations.worse[:, 0], observations.better[~observations.decided, 0]])
        items = np.setdiff1d(observations.better[:, 0], held_down)
        if unbeaten := [space.columns[0].decode(item) for item in items[posterior.permits(items[:, None])].tolist()]:
            yield f"{listed(unbeaten)} never lost, so the answers set no upper limit to the score."
