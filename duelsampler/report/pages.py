"""Fills the templates. They escape all that they are given."""

from __future__ import annotations

import base64
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2

from duelsampler.extras import needs_extra
from duelsampler.files import write_atomically
from duelsampler.log.duels import Duel
from duelsampler.report.findings import Findings, describe
from duelsampler.report.method import method
from duelsampler.results import display
from duelsampler.view import RunView

if TYPE_CHECKING:
    from duelsampler.media import Media
    from duelsampler.report.plots import Plots

_LONGEST = 900  # pixels of a picture
FORM_MARK = '<meta name="generator" content="duelsampler form">'
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("duelsampler.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def _write(path: Path, template: str, **values: Any) -> None:
    write_atomically(path, _TEMPLATES.get_template(template).render(values).encode(errors="backslashreplace"))


def _inline(content_type: str, content: bytes) -> str:
    return f"data:{content_type};base64,{base64.b64encode(content).decode()}"


def write_report(
    path: Path,
    view: RunView,
    found: Findings,
    title: str | None,
    pictures: Sequence[tuple[str, Media]] = (),
    plots: Plots | None = None,
) -> None:
    """Each of the `pictures` comes with its caption."""
    with needs_extra("plot", "The report"):
        from duelsampler.report.plots import Plots

    plots, listed = plots or Plots(view, found), len(found.ranking.rows) if found.ranking else 0
    _write(
        path,
        "report.html",
        title=title or f"The best {display.noun(found.advice)}, from comparisons",
        date=datetime.now(UTC).astimezone().date().isoformat(),
        found=found,
        other_scores=found.scored and found.scored.table(start=listed)._replace(note=""),
        figures={name: (_inline("image/png", plots.png(name)), caption) for name, caption in plots.captions.items()},
        plots=plots.of_parameters,
        pictures=[(_inline(*media.within(_LONGEST)), caption) for caption, media in pictures],
        space=describe(view.space),
        method=method(view, found),
    )


def write_form(
    path: Path,
    duels: Sequence[Duel],
    codes: Mapping[str, Sequence[int]],
    judges: Sequence[str],
    question: str | None,
    answer: str,
) -> None:
    """A sheet for each judge, or one to copy, that shows the samples' codes and nothing of their settings."""
    rows = [(duel.context, codes[duel.id]) for duel in duels]
    _write(path, "form.html", question=question, rows=rows, judges=judges or [""], answer=answer)
