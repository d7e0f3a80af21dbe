"""Nothing is lost when a run is written out."""

import json
import os
import subprocess

import numpy as np
import pytest

import duelsampler as ds
from duelsampler import report, tables
from tests.support import attach_random, plain, python, truthful

PIECES = ["ann", "Ann", "é", "e\u0301", "😀", "007", "7", "1,5", "NA", "TRUE", "1/2", "=", "+", "-", "@", "'", '"']
PIECES += [",", ";", " ", "\u00a0", "\u2028", "\ufeff", "\\", "_x000D_", "<b>", "&amp;", "a", "tie", "\t", "\n", "\r\n"]


def everything(duels):
    answers = [(a.duel.options, a.duel.context, a.order, a.failed, a.judge, a.shown) for a in duels.history]
    return answers, [(r.setting, r.value, r.judge, r.context) for r in duels.ratings]


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("suffix", ["csv", "tsv", "xlsx", "frame"])
def test_any_run_comes_back_whole(suffix, seed, tmp_path):
    def text(pieces=PIECES):
        return "".join(rng.choice(pieces, rng.integers(1, 4)).tolist())

    def name(pieces):
        return text(pieces).strip() or None

    rng = np.random.default_rng(seed)
    space = {"x": ds.Float(-1, 1), "kind": ds.Categorical(list(dict.fromkeys(text() for _ in range(6))))}
    duels = plain(space)
    for _ in range(12):
        options = [{"x": rng.uniform(-1, 1), "kind": str(rng.choice(space["kind"].choices))} for _ in range(3)]
        judge, context = name(PIECES[:-3]), name(PIECES)
        if rng.random() < 0.2:
            duels.rate(options[0], rng.normal(), judge=judge, context=context)
        else:
            duels.tell(duels.attach(options, context=context), ranking=rng.permutation(3), judge=judge)
    source = tables.frame(duels) if suffix == "frame" else tmp_path / f"run.{suffix}"
    if suffix != "frame":
        tables.write(duels, source)
    assert (tables.read(duels, source), tables.read(copy := plain(space), source)) == (0, 12)
    # A workbook has one kind of line end.
    assert len({repr(everything(run)).replace(r"\r" * (suffix == "xlsx"), "") for run in (copy, duels)}) == 1


@pytest.mark.parametrize("name", ["a\x07b", "a\nb", "a\ud83d"])
def test_a_name_that_cannot_be_written_is_refused_and_a_stored_one_does_no_harm(name, tmp_path):
    duel = (duels := plain()).ask()
    for call in (lambda: duels.tell(duel, winner=0, judge=name), lambda: duels.ask(context=f"{name}\0")):
        with pytest.raises(ValueError, match="control character, or half of an emoji"):
            call()
    duels.tell(duel, winner=0, judge="stand-in")
    duels.save(path := tmp_path / "run.json")
    path.write_text(path.read_text().replace('"stand-in"', json.dumps(name)))  # as an earlier release stored it
    duels = ds.Optimizer.load(path)
    for table in (tmp_path / "run.csv", tmp_path / "run.xlsx"):
        tables.write(duels, table)
        assert (tables.read(duels, table), [answer.judge for answer in duels.history]) == (0, [name])


def test_a_text_too_long_for_a_workbook_is_not_cut(tmp_path):
    duels = plain({"text": ds.Categorical(["short", "long" * 9000])})
    duels.tell(duels.ask(), winner=0)
    with pytest.raises(ValueError, match=r"run.xlsx: a cell holds 32,767 characters.*Use .csv"):
        tables.write(duels, tmp_path / "run.xlsx")
    tables.write(duels, tmp_path / "run.csv")
    assert (tables.read(duels, tmp_path / "run.csv"), os.listdir(tmp_path)) == (0, ["run.csv"])


@pytest.mark.parametrize(
    ("name", "write"), [("a.csv", tables.write), ("a.xlsx", tables.write), ("a.html", report.write)]
)
def test_a_failed_write_leaves_the_earlier_file_and_names_it(name, write, tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    attach_random(duels := plain(), 2, truthful)
    (path := tmp_path / name).write_text("earlier")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=f"No space left.*{name}"):
        write(duels, path)
    assert (path.read_text(), os.listdir(tmp_path)) == ("earlier", [name])


def test_a_folder_that_takes_no_new_file_gives_an_error():
    with pytest.raises(OSError, match=r"/proc/run\.csv"):
        tables.write(plain(), "/proc/run.csv")


def test_the_next_save_clears_away_what_a_killed_one_left(tmp_path):
    code = """
        import os, sys
        from tests.support import plain
        os.fsync = lambda _: os._exit(9)
        plain().save(sys.argv[1])
        """
    killed = subprocess.run(python(code, path := tmp_path / "run.json"), check=False)
    assert (killed.returncode, bool(os.listdir(tmp_path))) == (9, True)
    plain().save(path)
    assert os.listdir(tmp_path) == ["run.json"]


@pytest.mark.parametrize(("count", "others"), [(2600, {}), (200, {"x": ds.Float(0, 1)})])
def test_removed_choices_do_not_count_against_the_limit(count, others, tmp_path):
    def named(prefix):
        return {"file": ds.Categorical([f"{prefix}{number}.png" for number in range(count)])} | others

    duels = plain(named("old"))
    duels.tell(duels.ask(), winner=0)
    duels.change_space(named("new"))
    duels.save(tmp_path / "run.json")
    duels = ds.Optimizer.load(tmp_path / "run.json")
    assert all(option["file"].startswith("new") for option in duels.ask().options)
    assert len(duels.history) == 1
