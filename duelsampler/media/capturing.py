"""From what `render` returned to a text or a file."""

from __future__ import annotations

import base64
import json
import mimetypes
import os
import shutil
import sys
import tempfile
import threading
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from PIL import Image

from duelsampler.media import pictures, sounds
from duelsampler.media.scales import Misread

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
    peak: float = 1.0  # What a sound was divided by, to fit in its file.
    gain: float = 1.0  # What its file is to be multiplied by, to keep its level beside the others.

    @property
    def kind(self) -> str:
        """Text, image, audio or video."""
        return self.content_type.partition("/")[0]

    def read(self) -> bytes:
        assert self.file is not None
        return self.file.read_bytes() if self.gain == 1 else sounds.turned_down(self.file, self.gain)


def side_by_side(shown: Sequence[Media]) -> list[Media]:
    """Where one sound would clip, all are turned down alike, so that their levels compare as they were rendered."""
    peak = max((media.peak for media in shown), default=1)
    if peak > 1 and any(media.kind == "audio" and media.content_type != "audio/wav" for media in shown):
        raise Misread(
            f"A sound reaches {peak:.3g}, past full volume, and a compressed one beside it can't be turned down "
            "to match. Keep the samples within -1 to 1, or give the other as a WAV file."
        )
    return [replace(media, gain=media.peak / peak) if media.kind == "audio" else media for media in shown]


def kind_of(file: Path) -> str | None:
    """By its ending: text, image, audio or video, or None if it can't be shown."""
    ending = file.suffix.lower()
    if ending in _COPIED:
        return _COPIED[ending].partition("/")[0]
    if ending in _TEXTS:
        return "text"
    return "image" if ending in pictures.ENDINGS else None


def _read_text(source: Path) -> str:
    data = source.read_bytes()
    try:
        return data.decode(json.detect_encoding(data)).replace("\r\n", "\n")
    except UnicodeDecodeError as error:
        raise Misread(f"{source} is not Unicode text, so its letters are in doubt. Save it as UTF-8.") from error


def _from_file(source: Path, file: Path) -> Media:
    ending = source.suffix.lower()
    if ending in _TEXTS:
        return Media(_read_text(source))
    if ending in _COPIED:
        if not source.stat().st_size:
            raise ValueError(f"{source} is empty.")
        if ending == ".wav":
            return Media(file=file, content_type="audio/wav", peak=sounds.copy(source, file))
        shutil.copyfile(source, file)  # The next render may write to the same path.
        return Media(file=file, content_type=_COPIED[ending])
    if ending in pictures.ENDINGS:
        return Media(file=file, content_type=pictures.copy(source, file))
    raise ValueError(
        f"A browser can't show {source}. Use a picture, a text, or a file that ends in one of {' '.join(_COPIED)}"
    )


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
            return Media(file=file, content_type="audio/wav", peak=sounds.write(rate, samples, file))
    from matplotlib.figure import Figure  # It is slow to load, and listing a folder has no need of it.

    if isinstance(result, Figure):
        with DRAWING:
            result.savefig(file, format="png")
            if pyplot := sys.modules.get("matplotlib.pyplot"):
                pyplot.close(result)
        return Media(file=file, content_type="image/png")
    raise TypeError(
        "Only a string, a pathlib.Path, a Pillow image, a NumPy array, a Matplotlib figure or (rate, samples) "
        f"can be shown, not {type(result).__name__}."
    )


def inline_picture(source: Path, longest: int = 900) -> str | None:
    """A data: address for a document that stands alone, or None if the file is no picture that can be shown."""
    if kind_of(source) != "image":
        return None
    with tempfile.TemporaryDirectory() as folder:
        try:
            media = _from_file(source, file := Path(folder, "picture"))
        except (OSError, ValueError):
            return None
        small = None if media.content_type == "image/svg+xml" else pictures.smaller(file, longest)
        kind, content = ("image/webp", small) if small else (media.content_type, media.read())
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"
