"""A classical test of "no setting is liked more than another". It assumes nothing about how large differences are."""

from __future__ import annotations

import numpy as np

from duelsampler.model.observations import Observations


def chance_by_luck(observations: Observations) -> float:
    """The p-value of the score test: how much of the wins and ratings one number for each setting can explain.

    The rows must be independent. What a favoured side explains does not count.
    """
    from scipy.sparse import coo_array, hstack
    from scipy.sparse.linalg import lsqr
    from scipy.special import chdtrc

    if not len(observations := observations.take(observations.tie == 0)):
        return 1.0
    root, rows = np.sqrt(observations.copies), np.repeat(np.arange(len(observations)), 2)
    signs = root[:, None] * np.column_stack([np.ones(len(observations)), -1.0 * ~observations.rated])
    side, said = root * observations.side, root * np.where(observations.rated, observations.value, 1)
    design = hstack([coo_array((signs.ravel(), (rows, observations.ends.ravel()))), side[:, None]]).tocsr()
    explained = said @ (design @ lsqr(design, said)[0]) - (side @ said) ** 2 / (side @ side or 1)
    return float(chdtrc(len(observations.points) - observations.groups.max() - 1 or 1, max(explained, 0)))
