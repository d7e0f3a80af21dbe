"""A plain Gaussian process. A duel is a measurement of 1, and a rating one of its value less its judge's mean.

It has a length for each parameter and parts for judge and context, all set by evidence.
"""

from __future__ import annotations

import functools

import numpy as np
import pandas as pd
import torch
from scipy.special import ndtr

from benchmarks.problems import Array
from benchmarks.recorded import Record, Study
from duelsampler.space.space import Space


def chances(study: Study, known: list[Record], asked: list[Record]) -> Array:
    """Of each asked duel's winner."""
    space, records, count = Space(study.space), known + asked, len(known)
    ends = [space.encode([r.setting for r in records]), space.encode([r.other or r.setting for r in records])]
    paired = torch.tensor([float(r.other is not None) for r in records])[:, None]
    names = np.array([(r.judge, str(r.context)) for r in records]).T
    judge, context = (torch.tensor(own[:, None] == own) for own in names)

    @functools.cache
    def layout(size: int) -> tuple[torch.Tensor, Array, Array]:
        points, places = np.unique(np.vstack([end[:size] for end in ends]), axis=0, return_inverse=True)
        apart = (points[:, None] - points) ** 2
        apart[..., len(space.ordered) :] = apart[..., len(space.ordered) :] > 0
        return torch.tensor(apart), *places.reshape(2, -1)

    values = pd.Series([r.value for r in known])
    rated = values - values.groupby([r.judge for r in known]).transform("mean")
    target = torch.tensor(np.where([r.other is None for r in known], rated / (rated.std() or 1), 1.0))

    def covariance(logs: torch.Tensor, size: int) -> torch.Tensor:
        (shared, of_judge, of_context), (apart, first, second) = logs[1:4].exp(), layout(size)
        kernel = torch.exp(-apart @ (-2 * logs[4:]).exp() / 2)
        rows = kernel[first] - paired[:size] * kernel[second]
        parts = shared + of_judge * judge[:size, :size] + of_context * context[:size, :size]
        return (rows[:, first] - paired[:size].T * rows[:, second]) * parts

    logs = torch.tensor([-0.5, -1.5, -1.5, -2.5] + [-1.0] * len(space.names), dtype=torch.float64, requires_grad=True)
    search = torch.optim.LBFGS([logs], max_iter=25, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        search.zero_grad()
        root = torch.linalg.cholesky(covariance(logs, count) + (logs[0].exp() + 1e-4) * torch.eye(count))
        value = target @ torch.cholesky_solve(target[:, None], root)[:, 0] / 2 + root.diagonal().log().sum()
        value.backward()
        return value

    search.step(loss)
    whole, noise = covariance(logs, len(records)).detach().numpy(), float(logs[0].detach().exp()) + 1e-4
    weights = np.linalg.solve(whole[:count, :count] + noise * np.eye(count), whole[:count, count:])
    variance = np.diag(whole)[count:] - (weights * whole[:count, count:]).sum(axis=0)
    return ndtr(target.numpy() @ weights / np.sqrt(variance + noise * (1 + (known[0].other is None))))
