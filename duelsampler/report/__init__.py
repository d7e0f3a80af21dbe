"""A run's results as one HTML file, which opens offline and prints well."""

from __future__ import annotations

import os
from pathlib import Path

from duelsampler.report import pages
from duelsampler.report.findings import gather
from duelsampler.verbs import Duels
from duelsampler.view import RunView

__all__ = ["write"]


def write(duels: Duels, path: str | os.PathLike[str], *, title: str | None = None, panel: bool = False) -> None:
    """Writes the summary, the recommendation, scores, plots, each judge's and context's own result, and the method.

    `title` is its heading, such as the question that the judges were asked. `panel` is as in `recommend`.
    """
    view = RunView(duels, panel=panel)
    pages.write_report(Path(path), view, gather(view), title)
