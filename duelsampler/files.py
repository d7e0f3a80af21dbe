"""Writing a file so that neither a crash nor another program can spoil it."""

from __future__ import annotations

import contextlib
import os
import shutil
import uuid
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock

FilePath = str | os.PathLike[str]


def _target(path: FilePath) -> Path:
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Can't save to {path}: the folder {target.parent} does not exist.")
    return target


@contextlib.contextmanager
def locked(path: FilePath) -> Iterator[None]:
    """Makes every other thread and program that locks this path wait. One thread may nest it."""
    target = _target(path)
    lock = FileLock(target.with_name(f".{target.name}.lock"), is_singleton=True)
    with lock:
        try:
            yield
        finally:
            if lock.lock_counter == 1:  # A waiter sees that its file is gone, and makes another.
                with contextlib.suppress(OSError):
                    os.unlink(lock.lock_file)


def write_atomically(path: FilePath, text: str) -> None:
    target = _target(path)
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("x", encoding="utf-8", newline="") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        if target.is_file():
            shutil.copymode(target, draft)
        os.replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)
