"""What `render` returned, as something that a page can show."""

from __future__ import annotations

import mimetypes
import os
import shutil
import sys
import threading
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from PIL import Image
from scipy.io import wavfile

from duelsampler import checks
from duelsampler.web import pictures

DRAWING = threading.Lock()  # Matplotlib shares its font and formula caches between figures.

# The system's own table differs between machines, so it is never asked.
_COPIED = {
    ".svg": "image/svg+xml",
    ".aac": "audio/aac",
    ".flac": "audio/flac",
    ".m4a": "audio/mp4",
    ".mp3": "audio/mpeg",
    ".oga": "audio/ogg",
    ".ogg": "audio/ogg",
    ".opus": "audio/ogg",
    ".wav": "audio/wav",
    ".weba": "audio/webm",
    ".m4v": "video/mp4",
    ".mkv": "video/x-matroska",
    ".mov": "video/mp4",
    ".mp4": "video/mp4",
    ".ogv": "video/ogg",
    ".webm": "video/webm",
}
_TEXTS = {".json", ".jsonl", ".log", ".markdown", ".md", ".rst", ".srt", ".tex", ".toml", ".xml", ".yaml", ".yml"} | {
    ending for ending, kind in mimetypes.MimeTypes().types_map[True].items() if kind.startswith("text/")
}


@dataclass(frozen=True)
class Media:
    text: str | None = None
    file: Path | None = None
    content_type: str = "text/plain"

    def describe(self, url: str) -> dict[str, Any]:
        """For the page. The kind is text, image, audio or video."""
        return {"kind": self.content_type.partition("/")[0], "text": self.text, "url": self.file and url}


def kind_of(file: Path) -> str | None:
    """By its ending: text, image, audio or video, or None if it can't be shown."""
    ending = file.suffix.lower()
    if ending in _COPIED:
        return _COPIED[ending].partition("/")[0]
    if ending in _TEXTS:
        return "text"
    return "image" if ending in pictures.ENDINGS else None


def _from_file(source: Path, file: Path) -> Media:
    ending = source.suffix.lower()
    if ending in _TEXTS:
        return Media(source.read_text(encoding="utf-8-sig", errors="replace"))
    if ending in _COPIED:
        if not source.stat().st_size:
            raise ValueError(f"{source} is empty.")
        shutil.copyfile(source, file)  # The next render may write to the same path.
        return Media(file=file, content_type=_COPIED[ending])
    if ending in pictures.ENDINGS:
        return Media(file=file, content_type=pictures.copy(source, file))
    raise ValueError(
        f"A browser can't show {source}. Use a picture, a text, or a file that ends in one of {' '.join(_COPIED)}"
    )


def _from_samples(rate: Any, samples: np.ndarray[Any, Any], file: Path) -> Media:
    if samples.dtype.kind == "f":
        samples = (np.nan_to_num(samples).clip(-1, 1) * 32767).round().astype(np.int16)
    if samples.dtype != np.int16 or not samples.size or samples.shape[1:] not in ((), (1,), (2,)):
        raise ValueError(
            "A sound's samples are int16, or floats from -1 to 1, in the shape (frames,) or (frames, 2), "
            f"not {samples.dtype} in the shape {samples.shape}."
        )
    wavfile.write(file, checks.whole_number(rate, "A sound's rate"), samples)
    return Media(file=file, content_type="audio/wav")


def capture(result: object, folder: Path) -> Media:
    """Any file goes into `folder`, under a name that says nothing."""
    file = folder / uuid.uuid4().hex
    match result:
        case str():  # Never taken for a path: a model's output must not be able to name a file to serve.
            return Media(result)
        case os.PathLike():
            return _from_file(Path(result), file)
        case Image.Image():
            return Media(file=file, content_type=pictures.write(result, file))
        case np.ndarray():
            return Media(file=file, content_type=pictures.write(pictures.from_array(result), file))
        case (rate, np.ndarray() as samples):
            return _from_samples(rate, samples, file)
        case Figure():
            with DRAWING:
                result.savefig(file, format="png")
                if pyplot := sys.modules.get("matplotlib.pyplot"):
                    pyplot.close(result)
            return Media(file=file, content_type="image/png")
    raise TypeError(
        "Only a string, a pathlib.Path, a Pillow image, a NumPy array, a Matplotlib figure or (rate, samples) "
        f"can be shown, not {type(result).__name__}."
    )
