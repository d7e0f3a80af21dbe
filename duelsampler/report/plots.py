"""The plots that suit a run's findings, for the report and the page's Results. Each is drawn once."""

from __future__ import annotations

import functools
import io
import threading
from collections.abc import Callable
from typing import Any

from duelsampler import plot
from duelsampler.media import DRAWING
from duelsampler.report import figures
from duelsampler.report.findings import Findings
from duelsampler.view import RunView

_OF_PARAMETERS: dict[str, tuple[Callable[[RunView], Any], str]] = {
    "peak": (plot.draw_peak, "Where each parameter's best value lies. The more the bars crowd, the surer that is."),
    "utility": (plot.draw_utility, "How much each setting is liked, as learned from the answers."),
    "progress": (plot.draw_progress, "The recommendation as the answers came in. A narrow, level band has settled."),
}


class Plots:
    def __init__(self, view: RunView, found: Findings) -> None:
        self.captions: dict[str, str] = {}
        self._draw: dict[str, Callable[[], Any]] = {}
        self._drawn: dict[str, bytes] = {}
        self._lock = threading.Lock()
        if found.scored is not None:
            self._add("scores", functools.partial(figures.scores, found.scored), "Each score, with its 90% interval.")
        if len(found.objectives) > 1:
            caption = "The trials that no other beats on every objective."
            self._add("front", functools.partial(figures.front, found), caption)
        # Of a list that has no order, the scores say all that these would.
        has_parameters = found.advice.params and found.has_answers and (view.space.ordered or not found.ranked)
        self.of_parameters = list(_OF_PARAMETERS) if has_parameters else []
        for name in self.of_parameters:
            self._add(name, functools.partial(_OF_PARAMETERS[name][0], view), _OF_PARAMETERS[name][1])

    def _add(self, name: str, draw: Callable[[], Any], caption: str) -> None:
        self._draw[name], self.captions[name] = draw, caption

    def png(self, name: str) -> bytes:
        with self._lock:
            if name not in self._drawn:
                figure = self._draw[name]()
                with DRAWING:
                    figure.savefig(buffer := io.BytesIO(), format="png", dpi=130)
                self._drawn[name] = buffer.getvalue()
            return self._drawn[name]
