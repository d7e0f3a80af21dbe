"""What `render` returned, as something that a page can show."""

from __future__ import annotations

import mimetypes
import os
import shutil
import sys
import threading
import uuid
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from PIL import Image

from duelsampler.space.space import Setting, setting_key

DRAWING = threading.Lock()  # Matplotlib shares its font and formula caches between figures.
_MOST_KEPT = 1024


@dataclass(frozen=True)
class Media:
    kind: str  # text, image, audio or video
    text: str | None = None
    file: Path | None = None
    content_type: str = "image/png"


def _capture(result: Any, file: Path) -> Media:
    # A string is never taken for a path: a model's output must not be able to name a file to serve.
    if isinstance(result, str):
        return Media("text", result)
    if isinstance(result, Image.Image):
        image = result if result.mode in ("1", "L", "RGB", "RGBA") else result.convert("RGBA")
        image.save(file, format="png", compress_level=1)
        return Media("image", file=file)
    if isinstance(result, Figure):
        with DRAWING:
            result.savefig(file, format="png")
            if pyplot := sys.modules.get("matplotlib.pyplot"):
                pyplot.close(result)
        return Media("image", file=file)
    if isinstance(result, os.PathLike):
        content_type = mimetypes.guess_type(result)[0] or ""
        kind = content_type.partition("/")[0]
        if kind == "text":
            return Media("text", Path(result).read_text(encoding="utf-8-sig"))
        if kind not in ("image", "audio", "video"):
            raise ValueError(f"render returned {result}, which by its ending is not text, a picture, sound or video.")
        shutil.copyfile(result, file)  # The next render may write to the same path.
        return Media(kind, file=file, content_type=content_type)
    raise TypeError(
        f"render must return a string, a pathlib.Path, a Pillow image or a Matplotlib figure, "
        f"not {type(result).__name__}."
    )


class Renders:
    """Renders each setting once, into files with names that say nothing."""

    def __init__(self, render: Callable[[Any], object], by_trial: bool, folder: Path) -> None:
        self._render, self.by_trial, self._folder = render, by_trial, folder
        self._kept: OrderedDict[object, Media] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, setting: Setting, trial: int | None) -> Media:
        key = trial if self.by_trial else setting_key(setting)
        media = self._kept.get(key)
        if media is None:
            media = _capture(self._render(trial if self.by_trial else dict(setting)), self._folder / uuid.uuid4().hex)
        with self._lock:
            self._kept[key] = media
            self._kept.move_to_end(key)
            if len(self._kept) > _MOST_KEPT and (oldest := self._kept.popitem(last=False)[1].file):
                oldest.unlink(missing_ok=True)
        return media
