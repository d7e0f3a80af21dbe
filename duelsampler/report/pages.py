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
from duelsampler.log.duels import Duel
from duelsampler.report.findings import Findings, describe
from duelsampler.space.space import Setting
from duelsampler.verbs import Duels

FORM_MARK = '<meta name="generator" content="duelsampler form">'
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("duelsampler.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_PICTURES = 6  # of a ranking
_PICTURE_PIXELS = 900

Picture = Callable[[Setting], Path | None]


def _write(path: Path, template: str, **values: Any) -> None:
    path.write_text(_TEMPLATES.get_template(template).render(values), encoding="utf-8", errors="backslashreplace")


def _inline(kind: str, save: Callable[..., object], **options: Any) -> str:
    save(buffer := io.BytesIO(), format=kind, **options)
    return f"data:image/{kind};base64,{base64.b64encode(buffer.getvalue()).decode()}"


def _plots(duels: Duels, found: Findings) -> Iterator[tuple[str, str]]:
    with needs_extra("plot", "The report"):
        from duelsampler import plot

    captions: dict[Callable[[Duels], Any], str] = {
        plot.peak: "Where the best value of each parameter lies. The more the bars crowd together, the surer that is.",
        plot.utility: "How much each setting is liked, as learned from the answers.",
        plot.progress: "The recommendation as the answers came in. A narrow, level band means that it has settled.",
    }
    for draw, caption in captions.items() if found.advice.params and found.has_answers else ():
        yield _inline("png", draw(duels).savefig, dpi=130), caption


def _pictures(found: Findings, picture: Picture) -> Iterator[tuple[str, str]]:
    from PIL import Image, ImageOps

    if found.ranking is not None:
        shown = [
            (f"{row[0]}. {row[1]}", s) for row, s in zip(found.ranking.rows[:_PICTURES], found.ranked, strict=False)
        ]
    else:
        shown = [("Recommended", found.advice.params)] + ([] if found.start is None else [("Start", found.start)])
    for caption, setting in shown:
        if (file := picture(setting)) is None:
            continue
        try:
            with Image.open(file) as image:
                upright = ImageOps.exif_transpose(image).convert("RGBA")
        except OSError:  # Pillow reads fewer kinds than a browser. The tables name the setting all the same.
            continue
        upright.thumbnail((_PICTURE_PIXELS, _PICTURE_PIXELS))
        yield _inline("webp", upright.save, quality=90), caption


def write_report(path: Path, duels: Duels, found: Findings, title: str | None, picture: Picture | None = None) -> None:
    """`picture` gives the file that shows a setting."""
    _write(
        path,
        "report.html",
        title=title or "The best setting, from comparisons",
        date=datetime.now(UTC).astimezone().date().isoformat(),
        found=found,
        plots=list(_plots(duels, found)),
        pictures=list(_pictures(found, picture)) if picture and found.has_answers else [],
        space=describe(duels.backend.read()[0].space),
    )


def write_form(
    path: Path,
    duels: Sequence[Duel],
    codes: Mapping[str, Sequence[int]],
    judges: Sequence[str],
    question: str | None,
    ranked: bool,
) -> None:
    """A sheet for each judge, or one to copy, that shows the samples' codes and nothing of their settings."""
    rows = [(duel.context, codes[duel.id]) for duel in duels]
    _write(path, "form.html", question=question, rows=rows, judges=judges or [""], ranked=ranked)
