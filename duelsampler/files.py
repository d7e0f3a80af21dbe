"""Writing a file so that neither a crash nor another program can spoil it."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock

FilePath = str | os.PathLike[str]
_PAUSES = [0.01 * 2**attempt for attempt in range(10)]  # seconds, 10 in all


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
    with contextlib.suppress(FileExistsError):  # Where no file can be made, the lock would go on trying for ever.
        Path(lock.lock_file).touch(exist_ok=False)
    with lock:
        try:
            yield
        finally:
            if lock.lock_counter == 1:  # A waiter sees that its file is gone, and makes another.
                with contextlib.suppress(OSError):
                    os.unlink(lock.lock_file)


def _replace(draft: Path, target: Path) -> None:
    """Windows refuses while any program has the target open, as a reader or a virus scanner has for a moment."""
    for pause in _PAUSES if sys.platform == "win32" else ():
        with contextlib.suppress(PermissionError):
            return os.replace(draft, target)
        time.sleep(pause)
    return os.replace(draft, target)


def check_no_answers(path: FilePath, data: bytes, unreadable: ValueError) -> None:
    """Refuses to replace a file that we can't read, if it may be a damaged run, or one of another back end."""
    if "duelsampler" in data.decode(json.detect_encoding(data), "replace"):
        raise ValueError(
            f"{unreadable} It may hold answers. Save to another file than {path}, or pass overwrite=True to drop them."
        ) from unreadable


def other_run(path: FilePath, answers: int, kind: str) -> ValueError:
    return ValueError(
        f"{path} holds another run, with answers that this one lacks ({answers:,}). Go on with that run by "
        f"{kind}.load({os.fspath(path)!r}), save to another file, or pass overwrite=True to drop them."
    )


def write_atomically(path: FilePath, content: str | bytes) -> None:
    """The draft always has one name, so the next write clears away any that a killed program left."""
    target = _target(path)
    draft = target.with_name(f".{target.name}.tmp")
    try:
        with locked(target), contextlib.ExitStack() as cleaning:
            draft.unlink(missing_ok=True)
            cleaning.callback(draft.unlink, missing_ok=True)
            with draft.open("xb") as file:
                if target.is_file():
                    shutil.copymode(target, draft)
                file.write(content.encode() if isinstance(content, str) else content)
                file.flush()
                os.fsync(file.fileno())
            _replace(draft, target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from error
