"""Fills the templates. They escape all that they are given."""

from __future__ import annotations

import base64
import io
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import jinja2

from duelsampler.extras import needs_extra
from duelsampler.files import write_atomically
from duelsampler.log.duels import Duel
from duelsampler.report.findings import Findings, describe
from duelsampler.report.method import method
from duelsampler.space.space import Setting
from duelsampler.view import RunView

FORM_MARK = '<meta name="generator" content="duelsampler form">'
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("duelsampler.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_PICTURES = 6  # of a ranking

Picture = Callable[[Setting], Path | None]


def _write(path: Path, template: str, **values: Any) -> None:
    write_atomically(path, _TEMPLATES.get_template(template).render(values).encode(errors="backslashreplace"))


def _inline(figure: Any) -> str:
    figure.savefig(buffer := io.BytesIO(), format="png", dpi=130)
    return f"data:image/png;base64,{base64.b64encode(buffer.getvalue()).decode()}"


def _plots(view: RunView, found: Findings) -> Iterator[tuple[str, str]]:
    """Of a list that has no order, the scores say all that these would."""
    with needs_extra("plot", "The report"):
        from duelsampler import plot

    captions: dict[Callable[[RunView], Any], str] = {
        plot.draw_peak: "Where each parameter's best value lies. The more the bars crowd together, the surer that is.",
        plot.draw_utility: "How much each setting is liked, as learned from the answers.",
        plot.draw_progress: "The recommendation as the answers came in. A narrow, level band means it has settled.",
    }
    if found.advice.params and found.has_answers and (view.space.ordered or not found.ranked):
        yield from ((_inline(draw(view)), caption) for draw, caption in captions.items())


def _pictures(found: Findings, picture: Picture) -> Iterator[tuple[str, str]]:
    from duelsampler.media import inline_picture

    if found.scored and found.ranked:
        shown = [(f"{n}. {found.scored.label(s)}", s) for n, s in enumerate(found.ranked[:_PICTURES], 1)]
    else:
        shown = [("Recommended", found.advice.params)] + ([] if found.start is None else [("Start", found.start)])
    for caption, setting in shown:
        if (file := picture(setting)) and (address := inline_picture(file)):
            yield address, caption


def write_report(path: Path, view: RunView, found: Findings, title: str | None, picture: Picture | None = None) -> None:
    """`picture` gives the file that shows a setting."""
    from duelsampler.report import figures

    listed = len(found.ranking.rows) if found.ranking else 0
    _write(
        path,
        "report.html",
        title=title or "The best setting, from comparisons",
        date=datetime.now(UTC).astimezone().date().isoformat(),
        found=found,
        other_scores=found.scored and found.scored.table(start=listed)._replace(note=""),
        figures={name: (_inline(figure), caption) for name, figure, caption in figures.plots(found)},
        plots=list(_plots(view, found)),
        pictures=list(_pictures(found, picture)) if picture and found.has_answers else [],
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
