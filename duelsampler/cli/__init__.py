"""The `duelsampler` command. A mistake ends it with one line, and exit status 2."""

from __future__ import annotations

import gc
import io
import sys
from collections.abc import Sequence
from typing import NoReturn

import click

from duelsampler.cli.commands import commands

_MISTAKE, _INTERRUPTED = 2, 130


def _one_line(error: Exception) -> str:
    if isinstance(error, click.UsageError) and error.ctx is not None:
        text = f"{error.format_message()} See '{error.ctx.command_path} --help'."
    elif isinstance(error, OSError) and error.filename is not None:
        text = f"{error.filename}: {error.strerror}."
    else:
        text = str(error)
    return " ".join(text.splitlines())


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A name may hold what this terminal can't show.
    gc.set_threshold(50_000)  # At the usual 700, a quarter of reading a long table goes on looking for garbage.
    try:
        sys.exit(commands.main(arguments, prog_name="duelsampler", standalone_mode=False) or 0)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
    except click.Abort:
        sys.exit(_INTERRUPTED)
    except (click.ClickException, ValueError, TypeError, OSError, ImportError) as error:
        click.echo(f"duelsampler: {_one_line(error)}", err=True)
    sys.exit(_MISTAKE)
