import json
import os
import shutil
import subprocess
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import pytest

import duelsampler as ds
from duelsampler import files
from tests.support import SAMPLES, plain, play, python


@pytest.mark.parametrize(
    "settings",
    [
        {"seed": None, "reuse": True, "constraints": [ds.Linear({"x": 1, "y": 1}, upper=1.2)]},
        {"model": ds.Cone(mean=[0.1, 0.2], scale=50), "strategy": "thompson", "start": {"x": 0.5, "y": 0.5}},
        {"candidates": [{"x": i / 20, "y": i * 7 % 20 / 20} for i in range(20)]},
    ],
)
@pytest.mark.slow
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
        (lambda text: json.dumps(json.loads(text) | {"format_version": 99}), "version .* is 99.*Upgrade"),
        (lambda text: json.dumps(json.loads(text) | {"records": [{"key": "k"}]}), "damaged"),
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


@pytest.mark.parametrize("values", [(), (0.7,), (0.1, 0.2)])
def test_a_script_that_is_run_again_leaves_the_old_answers(path, values):
    """Today's answers may well equal yesterday's, and are still others."""
    answer(again := plain(), *values)
    with pytest.raises(ValueError, match=r"lacks \(2\).*Optimizer.load.*overwrite=True"):
        again.save(path)
    assert saved(path) == [0.1, 0.2]
    again.save(path, overwrite=True)
    assert saved(path) == list(values)


def test_a_file_with_no_answers_is_replaced(tmp_path):
    (unanswered := plain()).ask()
    unanswered.save(tmp_path / "run.json")
    (tmp_path / "empty.json").touch()
    for name in ("run.json", "empty.json"):
        answer(optimizer := plain(), 0.7)
        optimizer.save(tmp_path / name)
        assert saved(tmp_path / name) == [0.7]


@pytest.mark.parametrize("name", ["optimizer-1.json", "optimizer-2.json", "ax-2.json", "optuna-2.journal"])
@pytest.mark.parametrize("cut_off", [False, True])
def test_no_kind_of_run_is_replaced(path, name, cut_off):
    loaded = ds.Optimizer.load(path)
    path.write_bytes(data := (SAMPLES / name).read_bytes()[: -20 if cut_off else None])
    for optimizer in (plain(), loaded):
        with pytest.raises(ValueError, match="overwrite=True"):
            optimizer.save(path)
    assert path.read_bytes() == data


def test_two_programs_that_convert_one_older_file_double_nothing(tmp_path):
    path = shutil.copy(SAMPLES / "optimizer-2.json", tmp_path)
    first, second = ds.Optimizer.load(path), ds.Optimizer.load(path)
    first.undo(first.history[0].duel)
    second.tell(second.pending[0], winner=0)
    for optimizer in (first, second, first):
        optimizer.save(path)
    assert [answer.judge for answer in first.history] == ["bo", "cy"]
    assert (first.history, len(first.ratings)) == (second.history, 2)


def test_what_an_older_release_undid_in_the_meantime_stays_undone(tmp_path):
    path = Path(shutil.copy(SAMPLES / "optimizer-2.json", tmp_path))
    ours = ds.Optimizer.load(path)
    edit(path, lambda record: record["undone"].append(record["closed"].pop(1)))
    ours.save(path)
    assert [answer.judge for answer in ds.Optimizer.load(path).history] == ["ann"]


def test_a_run_goes_on_with_another_strategy(path):
    ds.Optimizer.load(path, strategy="thompson").save(path)
    loaded = ds.Optimizer.load(path)
    assert loaded.ask().options[0] == loaded.history[-1].duel.options[0]
    with pytest.raises(ValueError, match="strategy must be"):
        ds.Optimizer.load(path, strategy="best")


def test_the_later_role_stands_in_a_merge(path):
    first, second = ds.Optimizer.load(path), ds.Optimizer.load(path)
    first.set_role("bo", "excluded")
    first.set_role("model", "proxy")
    for optimizer in (first, second):
        optimizer.save(path)
    second.set_role("bo", "person")
    for optimizer in (second, first):
        optimizer.save(path)
    assert first.roles == ds.Optimizer.load(path).roles == {"model": "proxy"}


def test_a_save_on_windows_waits_for_a_reader(path, monkeypatch):
    """Simulated: there, a file that some program has open can't be replaced."""
    refusals, replace = [PermissionError(13, "Access is denied")] * 3, os.replace

    def busy(*paths):
        if refusals:
            raise refusals.pop()
        replace(*paths)

    monkeypatch.setattr(os, "replace", busy)
    monkeypatch.setattr(files, "sys", SimpleNamespace(platform="win32"))
    answer(optimizer := ds.Optimizer.load(path), 0.3)
    optimizer.save(path)
    assert (saved(path), refusals) == ([0.1, 0.2, 0.3], [])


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
        (lambda records: records[1].update(duel=records[0]["duel"]), "Two duels have the id"),
        (lambda records: records[3].update(key=records[2]["key"]), "Two records have the key"),
        (lambda records: records.pop(0), "Unknown duel"),
        (lambda records: records[0]["options"][0].update(x=7), "'x' is 7"),
        (lambda records: records[2].update(order=[[0], [2]]), "index 2"),
        (lambda records: records[2].update(strength=9), "strength"),
        (lambda records: records[2].update(seconds="long"), "seconds"),
        (lambda records: records[2].update(kind="anwser"), "unknown kind"),
    ],
)
def test_an_edit_that_makes_no_sense_is_refused(path, change, message):
    edit(path, lambda file: change(file["records"]))
    with pytest.raises(ValueError, match=f"damaged.*{message}"):
        ds.Optimizer.load(path)


def test_a_duel_deleted_by_hand_swallows_no_answer(path):
    edit(path, lambda file: (file["records"].pop(2), file["records"].pop(0)))
    answer(optimizer := ds.Optimizer.load(path), 0.2)  # Its id would be that of the duel that is left.
    optimizer.save(path)
    assert saved(path) == [0.2, 0.2]
