"""Installed outside the checkout, it runs a study and has all of its files."""

import importlib.metadata
import os
import shutil
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import duelsampler
from duelsampler.members.peak.member import OPENING
from tests.media.making import recording
from tests.support import ROOT, python, run

PYTHONS = "python3.11", "python3.14"  # the oldest that we support, and the newest that TensorFlow does

STUDY = """
    import pathlib, sys, warnings
    import optuna, duelsampler
    from duelsampler.integrations.optuna import DuelSampler, DuelStudy
    warnings.simplefilter("error", RuntimeWarning)  # as a failed fit gives
    home = pathlib.Path(duelsampler.__file__).parent
    assert home.is_relative_to(sys.argv[1]), home
    for name in ("py.typed", "web/static/judge.js", "report/templates/report.html"):
        assert (home / name).exists(), name
    duels = DuelStudy(optuna.create_study(sampler=DuelSampler(seed=0)), lambda trial: trial.suggest_float("x", 0, 1))
    for _ in range(int(sys.argv[2])):
        duel = duels.ask()
        duels.tell(duel, winner=int(duel.options[1]["x"] > duel.options[0]["x"]))
    print(duels.recommend().params["x"])
    """
EXTRAS = """
    import pathlib, sys
    import duelsampler as ds, duelsampler.plot, duelsampler.web
    from duelsampler.media import capture
    from duelsampler.service.app import create_app
    assert capture(pathlib.Path(sys.argv[1]), pathlib.Path()).kind == "audio"
    assert create_app(None, lambda: ds.Optimizer({"x": ds.Float(0, 1)}), 2, "localhost", None, []).openapi()["paths"]
    """


@pytest.fixture
def project(tmp_path):
    ignore = shutil.ignore_patterns(".git", ".venv", ".*cache", ".hypothesis", "output")
    return Path(shutil.copytree(ROOT, tmp_path / "project", ignore=ignore))


@pytest.mark.slow
@pytest.mark.parametrize("name", PYTHONS)
def test_the_readmes_install_runs_a_fit(name, project, tmp_path):
    """With no constraints, so with the versions that a user gets today."""
    program = shutil.which(name, path=Path(sys.executable).parent) or shutil.which(name)
    assert program, f"{name} is not installed: `make test-all` installs it."
    assert 'pip install ".[web]"' in (project / "README.md").read_text()
    home, cache = tmp_path / "environment", tmp_path / "cache"
    clean = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    options = {"cwd": tmp_path, "env": clean | {"DUELSAMPLER_CACHE": str(cache)}}
    try:
        run([program, "-m", "venv", "--without-pip", home], **options)
        pip = [sys.executable, "-m", "pip", "--python", home / "bin/python"]
        run([*pip, "install", "--no-compile", f"{project}[web]"], **options)
        shutil.rmtree(project)
        result = run([home / "bin/python", *python(STUDY, home, OPENING + 3)[1:]], **options)
        run([home / "bin/python", *python(EXTRAS, recording(tmp_path / "a.mp3", "mp3"))[1:]], **options)
    finally:
        shutil.rmtree(home, ignore_errors=True)  # It takes gigabytes.
    assert float(result.stdout) > 0.7
    assert list(cache.glob("fits/*.zip")), "TensorFlow compiled nothing."


def test_a_copy_installed_from_git_runs_a_study(project, tmp_path):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in (["init"], ["add", "."], [*identity, "commit", "-m", "Test"]):
        run(["git", *command], cwd=project)
    site, requirement = tmp_path / "site", f"git+{project.as_uri()}"
    run([sys.executable, "-m", "pip", "install", "--no-deps", "--no-build-isolation", "--target", site, requirement])
    shutil.rmtree(project)
    assert float(run(python(STUDY, site, 6), cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(site)}).stdout) > 0.5


def test_every_requirement_has_a_version_in_the_constraints():
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())
    groups = [declared["project"]["dependencies"], *declared["project"]["optional-dependencies"].values()]
    groups += declared["dependency-groups"].values()
    lines = (ROOT / "constraints.txt").read_text().splitlines()
    pins = [Requirement(line) for line in lines if not line.startswith("#")]
    versions = {canonicalize_name(pin.name): next(iter(pin.specifier)).version for pin in pins}
    for requirement in (Requirement(line) for group in groups for line in group if isinstance(line, str)):
        assert versions[canonicalize_name(requirement.name)] in requirement.specifier, requirement


def test_the_version_is_the_same_everywhere():
    assert importlib.metadata.version("duelsampler") == duelsampler.__version__
    assert f"\nversion: {duelsampler.__version__}\n" in (ROOT / "CITATION.cff").read_text()
