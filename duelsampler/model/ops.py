"""The few array functions that the model uses, so that NumPy and TensorFlow can share its code."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

Tensor = Any
Tensors = dict[str, Tensor]


@dataclass(frozen=True)
class Ops:
    exp: Callable[..., Tensor]
    log: Callable[..., Tensor]
    sin: Callable[..., Tensor]
    sqrt: Callable[..., Tensor]
    tanh: Callable[..., Tensor]
    ndtr: Callable[..., Tensor]
    where: Callable[..., Tensor]
    maximum: Callable[..., Tensor]
    minimum: Callable[..., Tensor]
    sum: Callable[..., Tensor]
    max: Callable[..., Tensor]
    reshape: Callable[..., Tensor]
    concat: Callable[[list[Tensor]], Tensor]
    dot: Callable[[Tensor, Tensor], Tensor]  # data @ latent, with a gradient for the latent only
    rows: Callable[[Tensor, Tensor], Tensor]  # latent[indexes], where the indexes are held as floats
    totals: Callable[[Tensor, Tensor], Tensor]  # (M, S), labels (M, 1) in runs -> for each row, the sum over its run

    def sigmoid(self, x: Tensor) -> Tensor:
        return 0.5 + 0.5 * self.tanh(0.5 * x)

    def softplus(self, x: Tensor) -> Tensor:
        """A smooth max(x, 0)."""
        return 0.5 * (x + self.sqrt(x * x + 1.0))


def ndtr(x: Tensor) -> Tensor:
    """The standard normal's distribution function."""
    from scipy import special

    return special.ndtr(x)


def _totals(values: Tensor, labels: Tensor) -> Tensor:
    starts = np.flatnonzero(np.diff(labels[:, 0], prepend=np.nan))
    return np.repeat(np.add.reduceat(values, starts), np.diff(starts, append=len(values)), axis=0)


NUMPY = Ops(
    exp=np.exp,
    log=np.log,
    sin=np.sin,
    sqrt=np.sqrt,
    tanh=np.tanh,
    ndtr=ndtr,
    where=np.where,
    maximum=np.maximum,
    minimum=np.minimum,
    sum=np.sum,
    max=np.max,
    reshape=np.reshape,
    concat=np.concatenate,
    dot=np.matmul,
    rows=lambda latent, indexes: latent[indexes.astype(int)],
    totals=_totals,
)
