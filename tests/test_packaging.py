"""Installed outside the checkout, it runs a study and has all of its files."""

import os
import shutil
import sys

import pytest

from tests.support import ROOT, python, run

STUDY = """
    import pathlib, sys
    import optuna, duelsampler
    from duelsampler.integrations.optuna import DuelSampler, DuelStudy
    home = pathlib.Path(duelsampler.__file__).parent
    assert home.parent == pathlib.Path(sys.argv[1]), home
    assert (home / "py.typed").exists() and (home / "web/static/judge.js").exists()
    duels = DuelStudy(optuna.create_study(sampler=DuelSampler(seed=0)), lambda trial: trial.suggest_float("x", 0, 1))
    for _ in range(int(sys.argv[2])):
        duel = duels.ask()
        duels.tell(duel, winner=int(duel.options[1]["x"] > duel.options[0]["x"]))
    assert not any("fit" in warning for warning in duels.recommend().warnings)
    print(duels.recommend().params["x"])
    """


@pytest.mark.parametrize(("source", "duels"), [("wheel", 8), ("git", 4)])
def test_an_installed_copy_runs_a_study(tmp_path, source, duels):
    project = tmp_path / "project"
    shutil.copytree(ROOT, project, ignore=shutil.ignore_patterns(".git", ".venv", ".*cache", "output"))
    if source == "wheel":
        run([sys.executable, "-m", "build", "--wheel", "--no-isolation", project])
        [requirement] = (project / "dist").glob("*.whl")
    else:
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        for command in (["init"], ["add", "."], [*identity, "commit", "-m", "Test"]):
            run(["git", *command], cwd=project)
        requirement = f"git+{project.as_uri()}"
    site = tmp_path / "site"
    run([sys.executable, "-m", "pip", "install", "--no-deps", "--no-build-isolation", "--target", site, requirement])
    shutil.rmtree(project)
    assert float(run(python(STUDY, site, duels), cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(site)}).stdout) > 0.5
