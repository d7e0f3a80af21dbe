"""Renders a setting by running the user's program: without a shell, and with a time limit."""

from __future__ import annotations

import contextlib
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import uuid
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np

from duelsampler.space.space import Setting

_ERROR_BYTES = 2000
_FILES_KEPT = 256  # The page copies each file as soon as it is made.


def _text(value: Any, style: str | None) -> str:
    if style:
        return format(value, style)
    if isinstance(value, float):
        return np.format_float_positional(value, trim="-")  # Few programs read 1e-05.
    return str(value).lower() if isinstance(value, bool) else str(value)


def _placeholders(names: Sequence[str]) -> re.Pattern[str]:
    name = "|".join([*map(re.escape, names), r"[^\W\d]\w*"])
    return re.compile(rf"\{{(?P<literal>\{{[^{{}}]*\}})\}}|\{{(?P<name>{name})(?::(?P<style>[\w.+]+))?\}}")


def names_in(text: str, known: Sequence[str]) -> list[str]:
    return [match["name"] for match in _placeholders(known).finditer(text) if match["name"]]


def fill(text: str, values: Mapping[str, Any]) -> str:
    """Replaces {name} and {name:.2f}. {{name}} gives {name}, and other braces stay as they are."""
    return _placeholders(list(values)).sub(lambda m: m["literal"] or _text(values[m["name"]], m["style"]), text)


def _stop(process: subprocess.Popen[bytes]) -> None:
    if sys.platform == "win32":
        process.kill()
    else:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)  # with the programs that it started
    process.wait()


@contextlib.contextmanager
def interruptible() -> Iterator[None]:
    """`kill` and a closed terminal act as Ctrl-C does, so that no program is left running. `nohup` still works."""
    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    with contextlib.ExitStack() as restoring:
        for number in (number for number in numbers if signal.getsignal(number) == signal.SIG_DFL):
            restoring.callback(signal.signal, number, signal.signal(number, signal.default_int_handler))
        yield


class _Processes:
    """Each is in a session of its own, which a terminal's signals don't reach. None starts once all were stopped."""

    def __init__(self) -> None:
        self._running: set[subprocess.Popen[bytes]] = set()
        self._starter = ThreadPoolExecutor(1)  # On the main thread, Ctrl-C could come between a start and its note.

    def run(self, command: list[str], seconds: float, **options: Any) -> int:
        def start() -> subprocess.Popen[bytes]:
            process = subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True, **options)
            self._running.add(process)
            return process

        process = self._starter.submit(start).result()
        try:
            return process.wait(seconds)
        finally:
            if process.returncode is None:
                _stop(process)
            self._running.discard(process)

    def stop(self) -> None:
        self._starter.shutdown(cancel_futures=True)
        for process in list(self._running):
            _stop(process)


def _ending(file: IO[bytes]) -> str:
    file.seek(max(file.seek(0, os.SEEK_END) - _ERROR_BYTES, 0))
    return file.read().decode(errors="replace").strip()


@dataclass(frozen=True)
class Program:
    arguments: Sequence[str]
    ending: str  # of the file that it makes
    folder: Path  # where it runs
    seconds: float

    def uses(self, parameters: Sequence[str] = ()) -> set[str]:
        """The names in its placeholders."""
        return {name for argument in self.arguments for name in names_in(argument, parameters)}

    def _locate(self, name: str) -> str | None:
        """Its whole path. Left to itself, Windows would look elsewhere for it, and only for an .exe."""
        found = shutil.which(self.folder.absolute() / name if os.path.dirname(name) else name)
        return found and str(Path(found).absolute())

    @property
    def is_installed(self) -> bool:
        return bool(names_in(self.arguments[0], ()) or self._locate(self.arguments[0]))

    def command_for(self, setting: Setting, context: str | None, output: str) -> list[str]:
        return [fill(argument, {**setting, "context": context, "output": output}) for argument in self.arguments]

    @contextlib.contextmanager
    def renderer(self) -> Iterator[Callable[..., Path]]:
        """A `render` for the page. Its files and its processes end with this block."""
        processes, made = _Processes(), deque[Path]()

        def render(setting: Setting, context: str | None = None) -> Path:
            made.append(output := Path(scratch, f"{uuid.uuid4().hex}.{self.ending}"))
            if len(made) > _FILES_KEPT:
                made.popleft().unlink(missing_ok=True)
            self._run(self.command_for(setting, context, str(output)), output, processes)
            return output

        with interruptible(), tempfile.TemporaryDirectory(prefix="duelsampler-", ignore_cleanup_errors=True) as scratch:
            try:
                yield render
            finally:
                processes.stop()

    def _run(self, command: list[str], output: Path, processes: _Processes) -> None:
        # Files, since a pipe that a stray child keeps open would outlast the time limit.
        with (
            tempfile.TemporaryFile() as messages,
            messages if "output" in self.uses() else output.open("wb") as printed,
        ):
            located = [self._locate(command[0]) or command[0], *command[1:]]
            try:
                status = processes.run(located, self.seconds, cwd=self.folder, stdout=printed, stderr=messages)
                problem = f"ended with status {status}" if status else None
            except subprocess.TimeoutExpired:
                problem = f"was stopped at its time limit (timeout = {self.seconds:g} seconds)"
            if problem is None and not output.is_file():
                problem = "wrote no file to {output}"
            if problem is not None:
                raise RuntimeError(f"The command {problem}: {shlex.join(command)}\n{_ending(messages)}".strip())
