import json
import os

import pytest

import duelsampler as ds
from tests.support import SAMPLES, plain, play


@pytest.mark.parametrize(
    "settings",
    [
        {"seed": None, "reuse": True, "constraints": [ds.Linear({"x": 1, "y": 1}, upper=1.2)]},
        {"model": ds.Cone(mean=[0.1, 0.2], scale=50), "strategy": "thompson", "start": {"x": 0.5, "y": 0.5}},
        {"candidates": [{"x": i / 20, "y": i * 7 % 20 / 20} for i in range(20)]},
    ],
)
def test_a_loaded_run_goes_on_as_the_saved_one(tmp_path, settings):
    optimizer = plain(**settings)
    play(optimizer, 6)
    optimizer.tell(optimizer.ask(3), ranking=[2, 0], failed=[1], judge="é", shown=[1, 2, 0])
    optimizer.skip(optimizer.ask())
    optimizer.ask()
    optimizer.save(tmp_path / "run.json")
    loaded = ds.Optimizer.load(tmp_path / "run.json")
    assert (loaded.history, loaded.pending) == (optimizer.history, optimizer.pending)
    assert play(loaded, 2) == play(optimizer, 2)
    assert loaded.recommend() == optimizer.recommend()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[: len(text) // 2], "cut off"),
        (lambda text: "", "cut off"),
        (lambda text: "[1, 2]", "not a saved"),
        (lambda text: json.dumps(json.loads(text) | {"format_version": 3}), "version .* is 3.*Upgrade"),
        (lambda text: json.dumps(json.loads(text) | {"duels": []}), "damaged"),
        (lambda text: text.replace('"space"', '"spice"'), "damaged"),
    ],
)
def test_bad_files(tmp_path, damage, message):
    optimizer, path = plain(), tmp_path / "run.json"
    play(optimizer, 2)
    optimizer.save(path)
    path.write_text(damage(path.read_text()))
    with pytest.raises(ValueError, match=message):
        ds.Optimizer.load(path)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_that_a_windows_editor_saved_again(tmp_path, encoding):
    (tmp_path / "run.json").write_text((SAMPLES / "optimizer-1.json").read_text(), encoding=encoding, newline="\r\n")
    assert ds.Optimizer.load(tmp_path / "run.json").history == ds.Optimizer.load(SAMPLES / "optimizer-1.json").history


def test_a_save_that_fails_leaves_the_old_file(tmp_path, monkeypatch):
    optimizer, path = plain(), tmp_path / "run.json"
    optimizer.save(path)
    play(optimizer, 1)

    def full_disk(descriptor):
        raise OSError("No space left")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        optimizer.save(path)
    assert list(tmp_path.iterdir()) == [path]
    assert ds.Optimizer.load(path).history == []
