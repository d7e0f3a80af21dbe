"""Keeps compiled fits on disk. Whatever is wrong with the cache costs time only."""

from __future__ import annotations

import contextlib
import hashlib
import importlib.metadata
import os
import platform
import re
import sys
import tempfile
import zipfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import platformdirs

_MOST_BYTES = 200 * 2**20
_CPU_FIELDS = r"(?m)^(?:model name|flags|Features|CPU part)\s*:.*"


def default_folder() -> Path | None:
    """None if the cache is off, or would be in the home folder of a user who has none."""
    try:
        chosen = os.environ.get("DUELSAMPLER_CACHE") or platformdirs.user_cache_dir("duelsampler", appauthor=False)
        return None if chosen == "off" else Path(chosen).expanduser().absolute() / "fits"
    except RuntimeError:
        return None


def _processor() -> list[object]:
    """Machine code for one processor may crash another, and a home folder may be shared by several."""
    description: list[object] = [platform.machine(), platform.processor()]
    description.append(np.show_config("dicts").get("SIMD Extensions"))
    with contextlib.suppress(OSError):
        description += sorted(set(re.findall(_CPU_FIELDS, Path("/proc/cpuinfo").read_text())))
    return description


class Cache:
    """An entry is one zip file. So it appears whole or not at all, and its checksums show any damage."""

    def __init__(self, folder: Path | None, renew: bool = False, most_bytes: int = _MOST_BYTES) -> None:
        """To `renew` is to write entries, and read none."""
        self._folder, self._renew, self._most_bytes = folder, renew, most_bytes
        versions = sys.version_info[:2], importlib.metadata.version("tensorflow-probability")
        self._origin = [versions, _processor(), os.environ.get("XLA_FLAGS")]

    def key(self, sources: Iterable[Path], *parts: object) -> str:
        """Names what the source code in these folders makes of `parts` on this machine."""
        code = [path.read_bytes() for folder in sources for path in sorted(folder.glob("*.py"))]
        if not code:  # Without the source, a stale entry could not be told from a good one.
            self._folder = None
        return "fit" + hashlib.blake2b(repr([self._origin, code, parts]).encode(), digest_size=16).hexdigest()

    def _private_folder(self) -> Path:
        """Entries are run as code, so nobody else may be able to write them."""
        if self._folder is None:
            raise OSError("The cache is off.")
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        status = self._folder.stat()
        if sys.platform != "win32" and (status.st_uid != os.geteuid() or status.st_mode & 0o022):
            raise PermissionError(f"Others can write to {self._folder}.")
        return self._folder

    def read(self, key: str) -> dict[str, bytes] | None:
        if self._renew:
            return None
        try:
            path = self._private_folder() / f"{key}.zip"
            with zipfile.ZipFile(path) as archive:
                files = {Path(name).name: archive.read(name) for name in archive.namelist()}
                whole = archive.comment == _label(key, files)
        except Exception:  # A damaged archive raises errors of many kinds.
            return None
        with contextlib.suppress(OSError):
            path.touch()
        return files if whole else None

    def write(self, key: str, files: dict[str, bytes]) -> None:
        with contextlib.suppress(OSError):
            folder = self._private_folder()
            with (
                tempfile.NamedTemporaryFile(dir=folder, prefix=key, delete=False) as file,
                zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
            ):
                archive.comment = _label(key, files)
                for name, content in files.items():
                    archive.writestr(name, content)
            os.replace(file.name, folder / f"{key}.zip")
            self._drop_least_used(folder)

    def _drop_least_used(self, folder: Path) -> None:
        total = 0
        entries = [(path.stat(), path) for path in folder.glob("fit" + "[0-9a-f]" * 32 + "*")]
        for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime):
            total += status.st_size
            if total > self._most_bytes:
                path.unlink(missing_ok=True)


def _label(key: str, files: dict[str, bytes]) -> bytes:
    """A zip's checksums cover neither its own name nor its list of files."""
    return " ".join([key, *files]).encode()
