"""A folder's pictures, sounds, videos or texts, as the choices of one parameter."""

from __future__ import annotations

import os
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from duelsampler import checks
from duelsampler.extras import needs_extra
from duelsampler.report.wording import natural_order, some
from duelsampler.results.display import FILE, counted
from duelsampler.space.parameters import Categorical
from duelsampler.space.space import Setting, Space

_SYSTEM = "system"  # the parameter of a folder of systems
_SYSTEM_FILES = ("thumbs.db", "desktop.ini", "__macosx")
Files = dict[str, dict[str | None, Path]]  # by choice, and then by context


@dataclass(frozen=True)
class Known:
    """What a saved run says of its folder."""

    flat: bool = False  # Its choices are files, so subfolders are not looked at.
    sound: Collection[str] = ()  # These choices are not checked for damage, which means decoding every file.


@dataclass(frozen=True)
class Folder:
    parameter: str
    files: Files
    kind: str
    left_out: list[str]
    damaged: list[str]  # A sentence on each file that can't be shown.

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
        return [f"Taking {taken}{but}."] * bool(but or self.contexts) + [f"Left out: {why}" for why in self.damaged]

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
        from duelsampler.media import kind_in

    return {file: kind_in(file) if file.stat().st_size else None for file in entries if file.is_file()}


def _damaged(files: list[Path]) -> dict[Path, str]:
    from duelsampler.media import check_file

    def fault(file: Path) -> str:
        try:
            check_file(file)
        except (OSError, ValueError) as error:
            return str(error)
        return ""

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return {file: why for file, why in zip(files, pool.map(fault, files), strict=True) if why}


def _main_kind(kinds: Iterable[str | None]) -> str:
    """Texts come last, since each picture or sound may have one beside it, as may the report and the forms."""
    counts = Counter(filter(None, kinds))
    return max(counts, key=lambda kind: (counts[kind] > 1, kind != "text", counts[kind]), default="")


def _check_count(path: Path, count: int, parameter: str) -> None:
    if count > checks.MAX_CHOICES:
        raise ValueError(
            f"{path} has {count:,} {parameter}s to judge, and the limit is {checks.MAX_CHOICES:,}. Split it."
        )


def _stem(file: Path) -> str:
    return _name(file).rpartition(".")[0]


def _alike(files: Iterable[Path], name: Callable[[Path], str]) -> dict[str, dict[str, Path]]:
    """The files of each subfolder that has a name in common with another."""
    found: dict[str, dict[str, Path]] = {}
    for file in files:
        found.setdefault(_name(file.parent), {}).setdefault(name(file).strip(), file)
    counts = Counter(each for own in found.values() for each in own)
    return {system: own for system, own in found.items() if any(counts[each] > 1 for each in own)}


def _systems(path: Path, entries: list[Path], sound: Collection[str]) -> Folder | None:
    readable = (entry for entry in entries if entry.is_dir() and os.access(entry, os.R_OK | os.X_OK))
    kinds = _kinds(file for subfolder in readable for file in _visible(subfolder))
    kind = _main_kind(kinds.values())
    _check_count(path, len({file.parent for file in kinds if kinds[file] == kind}), _SYSTEM)
    damaged = _damaged([file for file in kinds if kinds[file] == kind and _name(file.parent) not in sound])
    files = [file for file in kinds if kinds[file] == kind and file not in damaged]
    # Codecs under test each write their own ending.
    systems = max(_alike(files, _name), _alike(files, _stem), key=len)
    if not systems:
        return None
    shared = [name for name in next(iter(systems.values())) if all(name in own for own in systems.values())]
    if not shared:
        raise ValueError(f"{path} has the subfolders {some(list(systems))}, but no file's name is in all of them.")
    used = {own[name] for own in systems.values() for name in shared}
    left_out = [f"{_name(file.parent)}/{_name(file)}" for file in files if file not in used]
    taken: Files = {system: {name: own[name] for name in shared} for system, own in systems.items()}
    return Folder(_SYSTEM, taken, kind, left_out, list(damaged.values()))


def load(path: Path, known: Known) -> Folder:
    """Takes the kind of file that the folder has most of. A note or a cover beside them is no candidate.

    If that leaves only texts, subfolders with files of the same names are taken instead.
    """
    kinds = _kinds(entries := _visible(path))
    kind = _main_kind(kinds.values())
    _check_count(path, [*kinds.values()].count(kind), FILE)
    damaged = _damaged([file for file in kinds if kinds[file] == kind and _name(file) not in known.sound])
    files: Files = {_name(file): {None: file} for file in kinds if kinds[file] == kind and file not in damaged}
    folder = Folder(FILE, files, kind, [_name(file) for file in kinds if kinds[file] != kind], list(damaged.values()))
    if not known.flat and (kind == "text" or len(files) < 2):
        folder = _systems(path, entries, known.sound) or folder
    if (count := len(folder.files)) < 2:
        raise ValueError(
            f"{path} needs at least two pictures, sounds, videos or texts of one kind, but has {count}. "
            + (folder.damaged or ["Or give it a subfolder for each system, with files of the same names."])[0]
        )
    return folder
