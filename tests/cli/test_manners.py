"""As a command should behave."""

import importlib.metadata
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import duelsampler as ds
from duelsampler.cli.commands import commands
from tests.support import ROOT, python, run

COMMAND = [sys.executable, "-m", "duelsampler"]


@pytest.mark.parametrize("name", commands.commands)
def test_each_command_has_an_example(cli, name):
    for line in ("--help", f"{name} --help"):
        assert f"\n    duelsampler {name} " in cli(line).out


def test_every_command_line_in_the_help_and_the_docs_can_be_parsed(cli, monkeypatch):
    texts = [cli(f"{name} --help").out for name in ("", *commands.commands)]
    texts += [page.read_text() for page in (ROOT / "README.md", *ROOT.glob("docs/*.md"))]
    called = []
    for command in commands.commands.values():
        monkeypatch.setattr(command, "callback", lambda **arguments: called.append(arguments))
    for folder in ("photos", "clips", "systems"):
        Path(folder).mkdir()
    Path("tuning.toml").touch()
    lines = re.findall(rf"^ *duelsampler ((?:{'|'.join(commands.commands)}) .*)", "\n".join(texts), re.MULTILINE)
    for line in lines:
        cli(shlex.join(shlex.split(line, comments=True)))
    assert len(called) == len(lines) > 20


@pytest.mark.parametrize("line", ["--help", "--version", "judge --help"])
def test_help_and_version_load_no_numerics(line):
    result = run([sys.executable, "-X", "importtime", "-m", "duelsampler", *line.split()])
    loaded = set(re.findall(r"\| +(\w+)", result.stderr))
    assert "click" in loaded
    assert loaded.isdisjoint({"numpy", "scipy", "optuna", "jinja2", "openpyxl"})
    assert (importlib.metadata.version("duelsampler") if line == "--version" else "Usage: duelsampler") in result.stdout


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("bets t.toml", "'bets'"),
        ("ask", "RUN"),
        ("ask t.toml -n 0", "'-n'"),
        ("ask t.toml -o forms.pdf", "forms.pdf: the name must end in .csv"),
        ("ask t.toml -o nowhere/forms.csv", "there is no folder nowhere"),
        ("ask t.toml --judge ' '", "judge must not be empty"),
        ("ask missing.toml", "missing.toml: No such file"),
        ("ask notes.csv", "notes.csv is a table"),
        ("ask t.toml -o notes.csv", "notes.csv exists"),
        ("tell t.toml missing.csv", "missing.csv: No such file"),
        ("tell t.toml notes.csv", "notes.csv has no header row"),
        ("best missing.json", "missing.json: No such file"),
        ("best cut.json", "cut.json is cut off"),
        ("best other.json", "other.json is JSON, but"),
        ("best sqlite:///missing.db --study s", "there is no file 'missing.db'"),
        ("best other.json --study s", "other.json is not an Optuna storage"),
        ("best nonsense://me:secret@/db", "nonsense://me:***@/db"),
        ("best t.toml --ignore x", "for a RUN that is a bare table"),
        ("best t.toml --columns a=x", "for a RUN that is a bare table"),
        ("rank t.toml", "t.toml has no answers yet"),
        ("rank t.toml -o notes.csv", "notes.csv exists, and is not an earlier table of scores"),
        ("rank notes.csv --columns milk", "'milk' has no ="),
        ("rank notes.csv --columns a=milk,a=eggs", "'a' is given twice"),
        ("rank notes.csv --columns a=milk,b=egg,winner=eggs", "has no column 'egg'. Its columns are 'milk', 'eggs'"),
        ("rank notes.csv --winner 1=first", "can mean a letter from a to h, tie or skip"),
        ("ask t.toml --answer graded --options 3", "compares two options"),
        ("report t.toml -o t.toml", "must end in .html"),
        ("judge other.json", "neither a .toml file nor a folder"),
        ("judge t.toml", "t.toml: it has no command"),
        ("judge empty", "empty needs at least two"),
    ],
)
def test_a_mistake_is_one_line_and_changes_no_file(mistake, square, line, message):
    def files():
        return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file() and path.suffix != ".lock"}

    for name, text in {"notes.csv": "milk,eggs\n", "cut.json": '{"format": "duel', "other.json": "[]"}.items():
        Path(name).write_text(text)
    Path("empty").mkdir()
    before = files()
    assert message in mistake(line)
    assert files() == before


@pytest.mark.parametrize(
    ("line", "absent", "extra"),
    [("judge .", "uvicorn", "web"), ("report t.toml", "matplotlib", "plot"), ("best ax.json", "ax", "ax")],
)
def test_a_missing_extra_is_named(square, line, absent, extra):
    Path("ax.json").write_bytes((ROOT / "tests/samples/ax-1.json").read_bytes())
    code = f"import sys; sys.modules[{absent!r}] = None; from duelsampler.cli import main; main()"
    result = subprocess.run(python(code, *line.split()), capture_output=True, text=True)
    assert (result.returncode, len(result.stderr.splitlines())) == (2, 1)
    assert f"duelsampler[{extra}]" in result.stderr


def test_commands_at_once_lose_nothing(square):
    lines = ["ask t.toml -n 2 -o first.csv", "ask t.toml -n 2 -o second.csv"]
    for judge in "PQ":
        Path(f"{judge}.csv").write_text(f"judge,a_x,a_y,b_x,b_y,winner\n{judge},0,0,1,1,a\n")
        lines += [f"tell t.toml {judge}.csv"]
    processes = [subprocess.Popen([*COMMAND, *line.split()]) for line in [*lines, lines[-1]]]
    assert [process.wait(120) for process in processes] == [0] * 5
    duels = ds.Optimizer.load("t.json")
    assert sorted(answer.judge for answer in duels.history) == ["P", "Q"]
    assert len({str(duel.options) for duel in duels.pending}) == 4
