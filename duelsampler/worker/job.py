"""What the worker needs to know of a fit."""

from __future__ import annotations

import contextlib
from collections.abc import Hashable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

if TYPE_CHECKING:
    from duelsampler.worker.cache import Cache


class FitError(RuntimeError):
    """There is no fit. The message says why."""

    told = False  # A fault that lasts is raised again as the same error, and the user need hear of it only once.


class WorkerFault(FitError):
    """The worker can't be trusted with another fit."""


class Unimportable(WorkerFault):
    """TensorFlow's install is broken, so another worker would do no better."""


@contextlib.contextmanager
def importing_tensorflow() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # With the wrong NumPy, it is an AttributeError.
        raise Unimportable(
            f"TensorFlow can't be imported with what is installed here, NumPy {np.__version__} included: "
            f"{first_line(error)}. To mend that, install duelsampler again in a new virtual environment"
        ) from None


def first_line(error: BaseException) -> str:
    return f"{type(error).__name__}: {next(iter(str(error).strip().splitlines()), '')}"


class CompiledJob(Protocol):
    def fit(self, request: Any) -> Any: ...


class Job(Protocol):
    @property
    def kind(self) -> Hashable:
        """Equal for jobs that one compiled program can run."""

    @property
    def rows(self) -> int: ...

    @property
    def passes(self) -> int:
        """How often each row is read."""

    def identity(self) -> Hashable:
        """Equal for jobs that give the same fit."""

    def compiled(self, capacity: int, cache: Cache, scratch: Path) -> CompiledJob:
        """In the worker: a program for jobs of this kind, with up to `capacity` rows."""
