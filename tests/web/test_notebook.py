"""`notebook`, in a real JupyterLab."""

import sys
import time

import nbformat
import pytest

import duelsampler as ds
from duelsampler.web import notebook
from tests.support import free_port, plain
from tests.web.browsers import eventually, in_chromium
from tests.web.serving import api, as_text, is_listening, running, winner

CELLS = [
    """
import json
import duelsampler as ds
from duelsampler.web import notebook
optimizer = ds.Optimizer({"x": ds.Float(0, 1)})
page = notebook(optimizer, json.dumps, save_to="run.json", question="Which is larger?", height=400)
""",
    "print('The kernel has', len(optimizer.history), 'of them.')",
]


def run_cell(tab, index):
    def started():
        """JupyterLab drops a key that comes before it has connected."""
        tab.wait_for(f"document.querySelectorAll('.jp-Cell .cm-line:first-child')[{index}]").click()
        tab.type("⇧Enter")
        time.sleep(1.5)
        return tab.evaluate(f"document.querySelectorAll('.jp-InputPrompt')[{index}].innerText") != "[ ]:"

    eventually(started)


@in_chromium
@pytest.mark.slow
def test_judging_in_a_cell_leaves_the_kernel_free(tmp_path, visit, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    book = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in CELLS])
    book.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    nbformat.write(book, tmp_path / "judge.ipynb")
    address = f"http://localhost:{(port := free_port())}"
    offline = "--LabApp.extension_manager=readonly"
    options = ["--no-browser", "--allow-root", f"--port={port}", "--IdentityProvider.token=test", offline]
    with running([sys.executable, "-m", "jupyterlab", *options], cwd=tmp_path):
        eventually(lambda: is_listening(address))
        tab = visit(f"{address}/lab/tree/judge.ipynb?token=test")
        tab.sees("Python 3 (ipykernel)")  # A cell that is run any earlier asks for a kernel.
        tab.wait_for("document.querySelector('.jp-Notebook-ExecutionIndicator[data-status=idle]')")
        run_cell(tab, 0)
        tab.driver.switch_to.frame(tab.wait_for("document.querySelector('.jp-Cell iframe')"))
        tab.sees("Which is larger?")
        first = tab.options()
        tab.click("A is better")
        second = tab.options()
        tab.press("→")  # After a click, the keys are the page's and not the notebook's.
        tab.sees("2 answers so far")
        tab.click("Results")
        tab.sees("The recommendation")
        tab.driver.switch_to.default_content()
        run_cell(tab, 1)
        tab.sees("The kernel has 2 of them.")
    assert [winner(answer) for answer in ds.Optimizer.load(tmp_path / "run.json").history] == [first[0], second[1]]


@pytest.mark.slow
def test_running_the_cell_again_closes_the_earlier_page():
    first = notebook(duels := plain(), as_text)
    shown = api(first.url, "duel").json()["options"]
    second = notebook(duels, as_text)
    assert (repr(first), is_listening(first.url)) == ("The page is closed.", False)
    assert api(second.url.partition("?")[0], "duel").status_code == 403, "Any site may frame it, so it needs a key."
    assert api(second.url, "duel").json()["options"] == shown
    second.close()
    assert not is_listening(second.url)
