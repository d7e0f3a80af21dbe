"""What the user is told."""

from __future__ import annotations

import html
from dataclasses import dataclass, field
from typing import Any

from duelsampler.results import display
from duelsampler.space.space import Setting


@dataclass(frozen=True, repr=False, kw_only=True)
class Recommendation:
    """The best setting so far, and how sure that is. docs/api.md describes each field."""

    params: Setting
    best_seen: Setting | None = None
    trial: int | None = None
    intervals: dict[str, tuple[Any, Any]] = field(default_factory=dict)
    choices: dict[str, dict[Any, float]] = field(default_factory=dict)
    effects: dict[str, tuple[float, float, float]] = field(default_factory=dict)
    judges: dict[str, float] = field(default_factory=dict)
    judge_notes: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    level: float = 0.9
    alternatives: tuple[Setting, ...] = ()
    beats_start: float | None = None
    answers: int = 0
    about: str = ""
    summary: str = ""
    front: dict[int, dict[str, float]] = field(default_factory=dict)

    def _lines(self) -> list[str]:
        others = [f"Also promising: {display.setting_text(setting, self)}" for setting in self.alternatives]
        return [*filter(None, [self.summary, display.about_note(self)]), *others, *display.notes(self)]

    def __repr__(self) -> str:
        rows = [display.parameter_header(self), *display.parameter_rows(self)]
        names, values = (max(len(row[column]) for row in rows) for column in (0, 1))
        lines = [f"{name:<{names}}  {value:>{values}}  {spread}".rstrip() for name, value, spread in rows]
        return "\n".join(lines + self._lines())

    def _repr_html_(self) -> str:
        def row(cells: tuple[str, ...], tag: str) -> str:
            return "<tr>" + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in cells) + "</tr>"

        body = "".join(row(cells, "td") for cells in display.parameter_rows(self))
        notes = "".join(f"<p>{html.escape(line)}</p>" for line in self._lines())
        return f"<table>{row(display.parameter_header(self), 'th')}{body}</table>{notes}"
