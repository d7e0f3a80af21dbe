"""The TOML file, and the program that it names."""

import json
import re
import sys
from pathlib import Path

import pytest

import duelsampler as ds
from duelsampler.cli import tuning
from duelsampler.cli.folder import Known
from duelsampler.cli.program import Program, fill
from tests.media.making import recording
from tests.support import ROOT

X = "[parameters]\nx = { low = 0, high = 1 }\n"


def load(text):
    Path("t.toml").write_text(text, encoding="utf-8")
    return tuning.load(Path("t.toml"), Known())


def test_every_kind_of_parameter():
    found = load(
        """\ufeffconstraints = [{ weights = { radius = 1, count = 1 }, upper = 6 }]
        [parameters]
        radius = { low = 0.3, high = 5, log = true }
        count = { low = 1, high = 9, step = 2, integer = true, start = 5.0 }
        hue = { low = 0, high = 360, circular = true }
        filter = { choices = ["box", "lanczos"] }
        [parameters.size]
        choices = ["S", "M", "L"]
        ordered = true
        start = "L"
        """
    )
    assert found.space.parameters == {
        "radius": ds.Float(0.3, 5, log=True),
        "count": ds.Int(1, 9, step=2),
        "hue": ds.Float(0, 360, circular=True),
        "filter": ds.Categorical(["box", "lanczos"]),
        "size": ds.Ordinal(["S", "M", "L"]),
    }
    assert (found.start["count"], found.start["size"], found.start["filter"]) == (5, "L", "box")
    assert found.start["radius"] == pytest.approx(1, abs=0.05)  # Its middle, 1.2, would break the constraint.


def test_the_toml_in_the_docs_and_the_examples_is_valid():
    pages = "\n".join(page.read_text() for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")))
    texts = re.findall(r"```toml\n(.*?)```", pages, re.DOTALL) + [f.read_text() for f in ROOT.glob("examples/*.toml")]
    assert len(texts) > 2
    Path("clips").mkdir()
    for name in ("original.wav", "noisy.wav"):
        recording(Path("clips", name), "pcm_s16le")
    assert all(load(text).space.names for text in texts)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "the key 'parameters' is missing"),
        ("question = Which?\n" + X, "not valid TOML.*line 1"),
        ('qestion = "?"\n' + X, "'qestion'. Did you mean 'question'"),
        (X + 'question = "?"', r"parameters.question: .* must stand above \[parameters\]"),
        (X.replace("high", "hihg"), "parameters.x: unknown key 'hihg'. Did you mean 'high'"),
        (X.replace("0", "2"), "parameters.x: .*low"),
        (X.replace("1", '"1"'), "parameters.x: high must be a number"),
        (X.replace("1", "1, log = true"), "parameters.x: .*log"),
        (X.replace("1", "1, start = 3"), "parameters.x: .*start"),
        (X.replace("1", "1.5, integer = true"), "parameters.x: .*whole number"),
        (X + "y = [0, 1]", "parameters.y: expected { low"),
        (X + "y = { choices = [] }", "parameters.y: "),
        (X + "y = { choices = [[1], [2]] }", "parameters.y: "),
        ('answer = "slide"\n' + X, "Did you mean 'slider'"),
        ('strategy = "ranks"\n' + X, "Did you mean 'rank'"),
        ('answer = "graded"\noptions = 3\n' + X, "compares two options"),
        ('files = "clips"\n', "files: there is no folder clips"),
        ('files = "."\n' + X, "leave out parameters"),
        ("checks = [0, 1]\n" + X, "checks: each is a pair"),
        ("checks = [[0, 2]]\n" + X, "checks: the worse one.*bounds"),
        ('per_judge = 0\ncommand = ["echo", "{x}"]\n' + X, "per_judge"),
        ("options = 9\n" + X, "options: A duel has 2 to 8"),
        ("timeout = 0\n" + X, "timeout must be above 0"),
        ("seed = -1\n" + X, "seed"),
        ("contexts = []\n" + X, "contexts: the list is empty"),
        ("constraints = [{ weights = { z = 1 }, upper = 1 }]\n" + X, "'z'"),
        ("constraints = [{ weights = { x = 1 }, upper = -1 }]\n" + X, "constraint"),
        ('command = "echo {x}"\n' + X, "command must be a list"),
        ('command = ["echo", "{xx}"]\n' + X, "command: {xx} is not a parameter.*Did you mean 'x'"),
        ('command = ["echo", "{x:d}"]\n' + X, "command: .*'d'"),
        ('command = ["echo", "{x}", "{context}"]\n' + X, "command: it has {context}"),
        ('command = ["echo", "{x}", "{output}"]\n' + X, 'output = "png"'),
        ('command = ["echo", "{x}"]\noutput = "out.png"\n' + X, "output is only the ending"),
        ('command = ["echo", "{x}"]\noutput = "psd2"\n' + X, "output: a browser can't show"),
        ('command = ["no-such-program", "{x}"]\n' + X, "'no-such-program' is not installed"),
        ('command = ["echo"]\n' + X, "every option would be the same"),
        ('command = ["echo", "{x}"]\ncontexts = ["a", "b"]\n' + X, "every context would look the same"),
        ('command = ["echo", "{x}"]\nreference = "ideal.png"\n' + X, "reference: there is no file ideal.png"),
        ('command = ["echo", "{x}"]\noptions = 3\n[parameters]\nx = { choices = [1, 2] }', "only 2 settings"),
    ],
)
def test_a_mistake_names_the_file_and_the_key(mistake, text, message):
    Path("t.toml").write_text(text)
    assert re.search(f"^duelsampler: t.toml: .*{message}", line := mistake("judge t.toml --port 0")), line
    assert not Path("t.json").exists()


def test_placeholders():
    values = {"x": 0.00001, "n": 3, "on": True, "bass gain": 2.0, "text": "{x}"}
    text = '{x} {n:03d} {on} {bass gain} {text} {{x}} {"a": {x:.1e}} {}'
    assert fill(text, values) == '0.00001 003 true 2 {x} {x} {"a": 1.0e-05} {}'


def script(code, *arguments, seconds=60):
    return Program([sys.executable, "-c", code, *arguments], "txt", Path(), seconds).renderer()


def test_a_value_is_one_argument_and_meets_no_shell():
    value = "a b; touch made $HOME `id` * 'q' \"\n"
    with script("import json, sys; print(json.dumps(sys.argv[1:]))", "{v}", "<{context}>") as render:
        assert json.loads((file := render({"v": value}, "c d")).read_text()) == [value, "<c d>"]
    assert not file.exists()
    assert not Path("made").exists()


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("import sys; sys.exit('bad ' + 'flag')", "ended with status 1: .*\nbad flag"),
        ("print('no' + 'thing')", "wrote no file to {output}: .*\nnothing"),
    ],
)
def test_a_failure_has_the_program_s_own_words(code, message):
    with script(code, "{output}") as render, pytest.raises(RuntimeError, match=message):
        render({})


def test_the_time_limit_stops_the_program_and_its_children():
    program = Program(["sh", "-c", "sleep 600 & echo $! > child; wait"], "txt", Path(), 1)
    with program.renderer() as render, pytest.raises(RuntimeError, match="time limit"):
        render({})
    try:
        status = Path("/proc", Path("child").read_text().strip(), "status").read_text()
    except OSError:
        return
    # It may have been killed and not yet cleared away. Signal 9 is then pending, or it is a zombie.
    assert re.search(r"State:\s+[ZXR]|ShdPnd:\s+0*100\b", status)


def test_the_program_that_was_found_is_the_one_that_runs(monkeypatch):
    for folder in ("tools", "work/tools"):
        Path(folder).mkdir(parents=True)
        Path(folder, "which-one").write_text(f"#!/bin/sh\necho {folder}")
        Path(folder, "which-one").chmod(0o755)
    monkeypatch.setenv("PATH", "tools")
    for name, meant in (("which-one", "tools\n"), ("tools/which-one", "work/tools\n")):
        with Program([name], "txt", Path("work"), 60).renderer() as render:
            assert render({}).read_text() == meant
