import shlex
from pathlib import Path
from typing import NamedTuple

import pytest

from duelsampler.cli import main


class Printed(NamedTuple):
    out: str
    err: str


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / ".state"))


@pytest.fixture
def cli(capsys):
    """Runs a command line in this process, whose fits are compiled already."""

    def run(line, status=0):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main(shlex.split(line))
        printed = Printed(*capsys.readouterr())
        assert stop.value.code == status, printed
        return printed

    return run


@pytest.fixture
def mistake(cli):
    """Runs a command line that must be refused, and returns its one line."""

    def run(line):
        out, err = cli(line, status=2)
        assert not out
        assert len(err.splitlines()) == 1, err
        return err

    return run


@pytest.fixture
def square():
    (path := Path("t.toml")).write_text("seed = 0\n[parameters]\nx = {low = 0, high = 1}\ny = {low = 0, high = 1}\n")
    return path
