"""Runs each example, and the code in the README and the docs."""

import re
import subprocess
import sys

import httpx
import numpy as np
import optuna
import pytest
from huggingface_hub import snapshot_download
from PIL import Image

import duelsampler as ds
from duelsampler.model import priors
from tests.support import ANIMATION, ROOT, python, run


@pytest.fixture(autouse=True)
def own_state_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))


def example(name, *arguments):
    return [sys.executable, ROOT / "examples" / name, *map(str, arguments)]


@pytest.mark.slow
def test_the_demo_corrects_the_photograph(tmp_path):
    printed = run(example("demo.py", "--output", tmp_path, "--duels", 40)).stdout
    before, *_, after = map(float, re.findall(r"is ([\d.]+) (?:grey levels )?off", printed))
    assert after < before / 3
    assert "90% interval" in printed
    with Image.open(tmp_path / "before-and-after.png") as picture:
        assert picture.size == (1200, 400)


@pytest.mark.skipif(not ANIMATION.exists(), reason="The recorded comparisons are not part of this repository.")
@pytest.mark.slow
def test_recorded_comparisons():
    assert float(re.search(r"folds: ([\d.]+)", run(example("animation.py", ANIMATION)).stdout)[1]) < 0.4


def test_the_terminal_example_goes_on_later(tmp_path):
    command = example("terminal.py", "--file", tmp_path / "run.json")
    first = run(command, input="a\nnonsense\n B \nt\nu\nq\n").stdout
    second = run(command, input="").stdout
    assert "2 answers so far" in second
    assert re.findall(r"^a .*", first, re.MULTILINE)[-1] in second


@pytest.mark.slow
def test_the_embedding_with_a_simulated_judge(tmp_path):
    assert "perplexity" in run(example("embedding.py", "--output", tmp_path, "--simulate", 3)).stdout
    assert len(list(tmp_path.glob("*.npy"))) == 4


@pytest.mark.slow
def test_the_taste_test_over_two_days(tmp_path):
    command = example("taste_test.py", "--file", tmp_path / "run.json", "--simulate", "--tastings")
    printed = run([*command, 2]).stdout + run([*command, 2]).stdout
    assert "After 4 tastings" in printed
    assert "50 g flour, 20 g butter, 10 g sugar" in printed.split("\n\n")[0]
    assert min(map(int, re.findall(r"(-?\d+) g oats", printed))) >= 0


@pytest.mark.slow
def test_the_listening_lab_helps_each_listener_in_each_scene(tmp_path):
    printed = run(example("listening_lab.py", "--output", tmp_path, "--listeners", 2)).stdout
    distortions = re.findall(r"distortion (\d+)% -> (\d+)%", printed)
    assert len(distortions) == len(list(tmp_path.glob("*.wav"))) == 4
    assert all(int(aided) < int(unaided) for unaided, aided in distortions)


def judge_once(command, file):
    """Answers one duel on the page that the command serves. Returns the media type of its first option."""
    with subprocess.Popen([*command, "--file", file, "--port", "0"], stdout=subprocess.PIPE, text=True) as server:
        try:
            client = httpx.Client(base_url=server.stdout.readline().split()[-1], trust_env=False, timeout=90)
            view = client.post("api/duel", json={"browser": "b"}).json()
            kind = client.get(url).headers["content-type"] if (url := view["options"][0].get("url")) else "text"
            client.post("api/answer", json={"browser": "b", "duel": view["duel"], "verdict": 1})
            client.post("api/finish", json={})
            assert "90% interval" in server.communicate(timeout=90)[0]
        finally:
            server.kill()
    return kind


@pytest.mark.parametrize(("name", "kind"), [("judge_photograph.py", "image"), ("equaliser.py", "audio")])
@pytest.mark.slow
def test_the_examples_that_serve(tmp_path, name, kind):
    assert judge_once(example(name), tmp_path / "run.json").startswith(kind)
    assert len(ds.Optimizer.load(tmp_path / "run.json").history) == 1


@pytest.mark.slow
def test_the_trade_off_with_workers_in_other_processes(tmp_path):
    printed = run(example("trade_off.py", "--output", tmp_path, "--simulate", 4, "--trials", 4, "--pause", 0)).stdout
    [chosen] = re.findall(r"^-> trial (\d+): accuracy", printed, re.MULTILINE)
    assert re.search(rf"4 answers.* trial {chosen}, with trees", printed)
    trials = optuna.load_study(study_name="forest", storage=f"sqlite:///{tmp_path}/study.db").trials
    assert len({str(sorted(trial.params.items())) for trial in trials if trial.values}) == 8


@pytest.mark.slow
def test_a_language_model_judges_and_then_a_person(tmp_path):
    try:
        model = snapshot_download("distilbert/distilgpt2", allow_patterns=["*.json", "merges.txt", "*.safetensors"])
    except OSError as error:
        pytest.skip(f"The model can't be downloaded: {error}")
    options = ["--writer", model, "--reader", model, "--model-duels", 3, "--tokens", 8]
    assert judge_once(example("text_generation.py", *options), tmp_path / "run.json").startswith("text")
    saved = ds.Optimizer.load(tmp_path / "run.json")
    assert (saved.roles, [answer.judge for answer in saved.history]) == ({"model": "proxy"}, [*["model"] * 3, None])


@pytest.mark.slow
def test_the_optunahub_example():
    registry = ROOT / "integrations/optunahub/package"
    printed = run([sys.executable, registry / "samplers/duel_sampler/example.py", registry]).stdout
    assert float(re.search(r"bass_db +(\S+)", printed)[1]) == pytest.approx(3, abs=1)


def test_the_docs_list_every_prior():
    rows = re.findall(r"`([A-Z_]+)` \((.*?)\)", (ROOT / "docs/method.md").read_text())
    listed = {name: [float(number) for number in re.findall(r"-?[\d.]+", cells)] for name, cells in rows}
    assert listed == {name: np.ravel(value).tolist() for name, value in vars(priors).items() if name.isupper()}


def code_in(page):
    return "\n".join(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL))


# Stands in for the person: answers one duel on each page that the docs serve, then presses Finish.
JUDGE = """
import threading, httpx, duelsampler.web
from tests.support import free_port

def judged(*arguments, serve=duelsampler.web.serve, **options):
    def visit():
        transport = httpx.HTTPTransport(retries=9)
        client = httpx.Client(base_url=f"http://127.0.0.1:{port}/api/", transport=transport, timeout=90)
        view = client.post("duel", json={"browser": "b"}).json()
        answer = {"browser": "b", "duel": view.get("duel"), "verdict": 0}
        statuses.append(client.post("answer", json=answer).status_code)
        client.post("finish", json={})

    port, statuses = free_port(), []
    threading.Thread(target=visit).start()
    serve(*arguments, **options | {"port": port})
    assert statuses == [200]

duelsampler.web.serve = judged
"""


@pytest.mark.parametrize(
    "page",
    [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if code_in(page)],
    ids=lambda p: p.name,
)
@pytest.mark.slow
def test_the_code_in_the_docs_runs(page, tmp_path):
    assert "Traceback" not in run(python(JUDGE + code_in(page), compile_ahead=False), cwd=tmp_path).stderr
