"""From what `render` returned to a text or a file."""

from __future__ import annotations

import contextlib
import json
import mimetypes
import os
import sys
import threading
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from types import ModuleType

import numpy as np
from PIL import Image

from duelsampler.extras import needs_extra
from duelsampler.media import pictures, sounds, tags
from duelsampler.media.scales import Misread

DRAWING = threading.Lock()  # Matplotlib shares its font and formula caches between figures.

# The system's own table of endings differs between machines, so it is never asked.
_SOUNDS = (".aac", ".flac", ".m4a", ".mp3", ".oga", ".ogg", ".opus", ".wav", ".weba")
_VIDEOS = (".m4v", ".mkv", ".mov", ".mp4", ".ogv", ".webm")
_SVG = "image/svg+xml"
_TEXTS = {".json", ".jsonl", ".log", ".markdown", ".md", ".rst", ".srt", ".tex", ".toml", ".xml", ".yaml", ".yml"} | {
    ending for ending, kind in mimetypes.MimeTypes().types_map[True].items() if kind.startswith("text/")
}
_ENDINGS = {"audio": _SOUNDS, "video": _VIDEOS, "text": _TEXTS, "image": {".svg", *pictures.ENDINGS}}


def _recordings() -> ModuleType:
    """A report needs pictures, but not the extra that reads these."""
    with needs_extra("web", "A file of sound or video"):
        from duelsampler.media import recordings

    return recordings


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

    def read(self) -> tuple[str, bytes]:
        """Its content type and its content, at its gain."""
        assert self.file is not None
        if self.gain == 1:
            return self.content_type, self.file.read_bytes()
        return "audio/wav", _recordings().turned_down(self.file, self.gain)

    def within(self, longest: int) -> tuple[str, bytes]:
        """As `read`, for a picture that need be no larger than so many pixels."""
        assert self.file is not None
        small = None if self.content_type == _SVG else pictures.smaller(self.file, longest)
        return ("image/webp", small) if small else self.read()


def side_by_side(shown: Sequence[Media]) -> list[Media]:
    """Where one sound would clip, all are turned down alike, so that their levels compare as they were rendered."""
    peak = max((media.peak for media in shown), default=1)
    return [replace(media, gain=media.peak / peak) if media.kind == "audio" else media for media in shown]


def kind_of(file: Path) -> str | None:
    """By its ending: text, image, audio or video, or None if it can't be shown."""
    return next((kind for kind, endings in _ENDINGS.items() if file.suffix.lower() in endings), None)


def kind_in(file: Path) -> str | None:
    """As `kind_of`, but a recording goes by what it holds: a .webm file may have sound alone."""
    if (kind := kind_of(file)) in ("audio", "video"):
        with contextlib.suppress(ValueError):  # `check_file` says what is wrong with it.
            return _recordings().kind_in(file)
    return kind


def check_file(file: Path) -> None:
    """Raises a ValueError that names the file if it is damaged. It is quicker than `capture`."""
    match kind_of(file):
        case "text":
            _read_text(file)
        case "image":
            tags.untagged_svg(file) if file.suffix.lower() == ".svg" else pictures.check(file)
        case _:
            _recordings().check(file)


def _read_text(source: Path) -> str:
    data = source.read_bytes()
    try:
        return data.decode(json.detect_encoding(data)).replace("\r\n", "\n")
    except UnicodeDecodeError as error:
        raise Misread(f"{source} is not Unicode text, so its letters are in doubt. Save it as UTF-8.") from error


def _from_file(source: Path, file: Path) -> Media:
    match kind_of(source):
        case "text":
            return Media(_read_text(source))
        case "image" if source.suffix.lower() == ".svg":
            file.write_bytes(tags.untagged_svg(source))
            return Media(file=file, content_type=_SVG)
        case "image":
            return Media(file=file, content_type=pictures.copy(source, file))
        case "audio" | "video":
            return Media(None, file, *_recordings().copy(source, file))
    endings = " ".join(_SOUNDS + _VIDEOS)
    raise ValueError(f"A browser can't show {source}. Use a picture, a text, or a file that ends in one of {endings}")


def capture(result: object, folder: Path) -> Media:
    """Any file goes into `folder`, without its tags and under a name that says nothing."""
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
