"""A folder's pictures, sounds, videos or texts, as the choices of one parameter."""

from __future__ import annotations

import os
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from duelsampler import checks
from duelsampler.extras import needs_extra
from duelsampler.report.wording import natural_order, some
from duelsampler.results.display import counted
from duelsampler.space.parameters import Categorical
from duelsampler.space.space import Setting, Space

FILE, _SYSTEM = "file", "system"  # the parameter's name
_SYSTEM_FILES = ("thumbs.db", "desktop.ini", "__macosx")


@dataclass(frozen=True)
class Folder:
    parameter: str
    files: dict[str, dict[str | None, Path]]  # by choice, and then by context
    kind: str
    left_out: list[str]

    @property
    def space(self) -> Space:
        return Space({self.parameter: Categorical(list(self.files))})

    @property
    def contexts(self) -> list[str]:
        return [context for context in next(iter(self.files.values())) if context is not None]

    @property
    def notes(self) -> list[str]:
        taken = f"the {counted(len(self.files), f'{self.kind} file')}"
        if self.contexts:
            shared = counted(len(self.contexts), f"{self.kind} file")
            taken = f"{len(self.files):,} subfolders as systems, on the {shared} that all of them have"
        but = f", and not {some(self.left_out)}" * bool(self.left_out)
        return [f"Taking {taken}{but}."] if but or self.contexts else []

    def file_for(self, setting: Setting, context: str | None = None) -> Path:
        if (choice := setting[self.parameter]) not in self.files:
            raise FileNotFoundError(f"{choice} is no longer in the folder.")
        return self.files[choice][context if self.contexts else None]


def _name(file: Path) -> str:
    """Valid text, and the same when the folder is copied between macOS and other systems."""
    return unicodedata.normalize("NFC", os.fsencode(file.name).decode(errors="backslashreplace"))


def _visible(folder: Path) -> list[Path]:
    listed = (f for f in folder.iterdir() if not f.name.startswith((".", "~$")) and f.name.lower() not in _SYSTEM_FILES)
    return sorted(listed, key=lambda file: natural_order(_name(file)))


def _kinds(entries: Iterable[Path]) -> dict[Path, str | None]:
    with needs_extra("web", "Judging a folder"):
        from duelsampler.media import kind_of

    return {file: kind_of(file) if file.stat().st_size else None for file in entries if file.is_file()}


def _main_kind(kinds: Iterable[str | None]) -> str:
    """Texts come last, since each picture or sound may have one beside it, as may the report and the forms."""
    counts = Counter(filter(None, kinds))
    return max(counts, key=lambda kind: (counts[kind] > 1, kind != "text", counts[kind]), default="")


def _stem(file: Path) -> str:
    return _name(file).rpartition(".")[0]


def _alike(files: Iterable[Path], name: Callable[[Path], str]) -> dict[str, dict[str, Path]]:
    """The files of each subfolder that has a name in common with another."""
    found: dict[str, dict[str, Path]] = {}
    for file in files:
        found.setdefault(_name(file.parent), {}).setdefault(name(file).strip(), file)
    counts = Counter(each for own in found.values() for each in own)
    return {system: own for system, own in found.items() if any(counts[each] > 1 for each in own)}


def _systems(path: Path, entries: list[Path]) -> Folder | None:
    readable = (entry for entry in entries if entry.is_dir() and os.access(entry, os.R_OK | os.X_OK))
    kinds = _kinds(file for subfolder in readable for file in _visible(subfolder))
    kind = _main_kind(kinds.values())
    files = [file for file in kinds if kinds[file] == kind]
    # Codecs under test each write their own ending.
    systems = max(_alike(files, _name), _alike(files, _stem), key=len)
    if not systems:
        return None
    shared = [name for name in next(iter(systems.values())) if all(name in own for own in systems.values())]
    if not shared:
        raise ValueError(f"{path} has the subfolders {some(list(systems))}, but no file's name is in all of them.")
    used = {own[name] for own in systems.values() for name in shared}
    left_out = [f"{_name(file.parent)}/{_name(file)}" for file in files if file not in used]
    return Folder(
        _SYSTEM, {system: {name: own[name] for name in shared} for system, own in systems.items()}, kind, left_out
    )


def load(path: Path, flat: bool = False) -> Folder:
    """Takes the kind of file that the folder has most of. A note or a cover beside them is no candidate.

    If that leaves only texts, subfolders with files of the same names are taken instead, unless it is to stay `flat`.
    """
    kinds = _kinds(entries := _visible(path))
    kind = _main_kind(kinds.values())
    files: dict[str, dict[str | None, Path]] = {_name(file): {None: file} for file in kinds if kinds[file] == kind}
    folder = Folder(FILE, files, kind, [_name(file) for file in kinds if kinds[file] != kind])
    if not flat and (kind == "text" or len(files) < 2):
        folder = _systems(path, entries) or folder
    if (count := len(folder.files)) < 2:
        raise ValueError(
            f"{path} needs at least two pictures, sounds, videos or texts of one kind, but has {count}. "
            "Or give it a subfolder for each system, with files of the same names."
        )
    if count > checks.MAX_CHOICES:
        raise ValueError(
            f"{path} has {count:,} {folder.parameter}s to judge, and the limit is {checks.MAX_CHOICES:,}. Split it."
        )
    return folder
