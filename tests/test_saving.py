import json
import os
import subprocess
from collections import Counter

import pytest

import duelsampler as ds
from tests.support import SAMPLES, plain, play, python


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
        (lambda text: json.dumps(json.loads(text) | {"format_version": 4}), "version .* is 4.*Upgrade"),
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


def answer(optimizer, *values):
    """One answered duel for each value."""
    duels = [optimizer.attach([{"x": value, "y": 0}, {"x": value, "y": 1}]) for value in values]
    for duel in duels:
        optimizer.tell(duel, winner=0)
    return duels


def saved(path):
    return sorted(answer.duel.options[0]["x"] for answer in ds.Optimizer.load(path).history)


@pytest.fixture
def path(tmp_path):
    """A saved run with answers at 0.1 and 0.2."""
    answer(optimizer := plain(), 0.1, 0.2)
    optimizer.save(tmp_path / "run.json")
    return tmp_path / "run.json"


def test_two_programs_that_save_one_run_lose_nothing(path):
    first, second = ds.Optimizer.load(path), ds.Optimizer.load(path)
    answer(first, 0.3, 0.4)
    answer(second, 0.5)
    first.change_space({"x": ds.Float(0, 2), "y": ds.Float(0, 1)})
    answer(first, 1.5)
    rating = second.rate({"x": 0, "y": 0}, 3)
    for optimizer in (first, second, first, second):
        optimizer.save(path)
    assert saved(path) == [0.1, 0.2, 0.3, 0.4, 0.5, 1.5]
    assert first.ratings == second.ratings == [rating]
    assert set(first.history) == set(second.history)
    answer(second, 1.9)  # It has the new space too.


def test_two_answers_to_one_duel_are_both_kept(path):
    first, second = ds.Optimizer.load(path), ds.Optimizer.load(path)
    duel = first.ask()
    assert second.ask() == duel
    first.tell(duel, winner=0, judge="ann")
    second.tell(duel, winner=1, judge="bo")
    for optimizer in (first, second, first, second):
        optimizer.save(path)
    said = [(a.judge, a.winner, a.duel.options) for a in ds.Optimizer.load(path).history[2:]]
    assert sorted(said) == [("ann", 0, duel.options), ("bo", 1, duel.options)]


def test_what_was_undone_counts_as_seen(path):
    undoing, other = ds.Optimizer.load(path), ds.Optimizer.load(path)
    rating = undoing.rate({"x": 0, "y": 0}, 3)
    undoing.save(path)
    answer(other, 0.3)
    other.save(path)
    undoing.undo(undoing.history[0].duel)
    undoing.undo(rating)
    for optimizer in (undoing, other):  # The other still holds both.
        optimizer.save(path)
        assert (saved(path), ds.Optimizer.load(path).ratings) == ([0.2, 0.3], [])


def test_going_back_takes_overwrite(path):
    older, newer = ds.Optimizer.load(path), ds.Optimizer.load(path)
    answer(newer, 0.3)
    newer.save(path)
    older.save(path, overwrite=True)
    assert saved(path) == [0.1, 0.2]


def test_a_script_that_is_run_again_saves_over_its_old_file(path):
    answer(again := plain(), 0.7)
    again.save(path)
    assert saved(path) == [0.7]


@pytest.mark.parametrize("cut_off", [False, True])
def test_a_loaded_run_does_not_replace_answers_that_it_cannot_merge(path, cut_off):
    loaded = ds.Optimizer.load(path)
    answer(other := plain(), 0.7)
    other.save(path)
    path.write_text(text := path.read_text()[: -20 if cut_off else None])
    with pytest.raises(ValueError, match="overwrite=True"):
        loaded.save(path)
    assert path.read_text() == text


def test_programs_that_save_at_once(path):
    code = """
        import sys
        import duelsampler as ds
        optimizer = ds.Optimizer.load(sys.argv[1])
        print(flush=True)
        sys.stdin.read()
        for turn in range(30):
            optimizer.tell(optimizer.attach([{"x": turn / 30, "y": 0}, {"x": 0, "y": 1}]), winner=0, judge=sys.argv[2])
            optimizer.save(sys.argv[1])
        """
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    workers = [subprocess.Popen(python(code, path, judge), **pipes) for judge in "abc"]
    for worker in workers:
        worker.stdout.readline()
    for worker in workers:
        worker.stdin.close()
    assert [worker.wait() for worker in workers] == [0] * 3
    assert Counter(a.judge for a in ds.Optimizer.load(path).history) == {None: 2, "a": 30, "b": 30, "c": 30}


def edit(path, change):
    change(record := json.loads(path.read_text()))
    path.write_text(json.dumps(record))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda record: record["duels"][1].update(id=record["duels"][0]["id"]), "Two duels have the id"),
        (lambda record: record["closed"].append(record["closed"][0]), "answered or skipped twice"),
        (lambda record: record["duels"].pop(0), "Unknown duel"),
        (lambda record: record["duels"][0]["options"][0].update(x=7), "'x' is 7"),
        (lambda record: record["closed"][0]["answer"].update(order=[[0], [2]]), "index 2"),
    ],
)
def test_an_edit_that_makes_no_sense_is_refused(path, change, message):
    edit(path, change)
    with pytest.raises(ValueError, match=f"damaged.*{message}"):
        ds.Optimizer.load(path)


def test_a_duel_deleted_by_hand_swallows_no_answer(path):
    edit(path, lambda record: (record["duels"].pop(0), record["closed"].pop(0)))
    answer(optimizer := ds.Optimizer.load(path), 0.2)  # Its id would be that of the duel that is left.
    optimizer.save(path)
    assert saved(path) == [0.2, 0.2]
