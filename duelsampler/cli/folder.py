"""A folder's pictures, sounds, videos or texts, as the choices of one parameter."""

from __future__ import annotations

import os
import unicodedata
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from duelsampler import checks
from duelsampler.media import kind_of
from duelsampler.report.findings import natural_order
from duelsampler.space.parameters import Categorical
from duelsampler.space.space import Setting, Space

_PARAMETER = "file"
_SYSTEM_FILES = ("thumbs.db", "desktop.ini")


@dataclass(frozen=True)
class Folder:
    files: dict[str, Path]  # by their names as choices
    kind: str
    left_out: list[str]

    @property
    def space(self) -> Space:
        return Space({_PARAMETER: Categorical(list(self.files))})

    def file_for(self, setting: Setting) -> Path:
        if setting[_PARAMETER] not in self.files:
            raise FileNotFoundError(f"{setting[_PARAMETER]} is no longer in the folder.")
        return self.files[setting[_PARAMETER]]


def _name(file: Path) -> str:
    """Valid text, and the same when the folder is copied between macOS and other systems."""
    return unicodedata.normalize("NFC", os.fsencode(file.name).decode(errors="backslashreplace"))


def load(path: Path) -> Folder:
    """Takes the kind of file that the folder has most of. A note or a cover beside them is no candidate."""
    visible = (file for file in path.iterdir() if not file.name.startswith((".", "~$")) and file.is_file())
    files = sorted((f for f in visible if f.name.lower() not in _SYSTEM_FILES), key=lambda f: natural_order(_name(f)))
    kinds = {file: kind_of(file) if file.stat().st_size else None for file in files}
    counts = Counter(kind for kind in kinds.values() if kind)
    # Texts come last, since each picture or sound may have one beside it, as may the report and the forms.
    kind = max(counts, key=lambda kind: (counts[kind] > 1, kind != "text", counts[kind]), default="")
    chosen = {_name(file): file for file in files if kinds[file] == kind}
    if len(chosen) < 2:
        raise ValueError(
            f"{path} needs at least two pictures, sounds, videos or texts of one kind, but has {len(chosen)}."
        )
    if len(chosen) > checks.MAX_CHOICES:
        raise ValueError(f"{path} has {len(chosen):,} files to judge, and the limit is {checks.MAX_CHOICES}. Split it.")
    return Folder(chosen, kind, [_name(file) for file in files if kinds[file] != kind])
