"""A table that has been through a spreadsheet adds nothing twice, and loses no correction."""

from datetime import datetime

import numpy as np
import openpyxl
import pytest

import duelsampler as ds
from duelsampler import tables
from duelsampler.tables.reading import Reading, TableFile
from tests.support import plain
from tests.tables.test_tables import content, rows_of, save_rows

SPACE = {"x": ds.Float(-2000, 2000), "y": ds.Float(0, 1)}
ROW = {"a_x": 1, "a_y": 0, "b_x": 2, "b_y": 1, "winner": "a"}
SHORTENED = {
    "six digits": lambda value: f"{value:.6g}",
    "three digits": lambda value: f"{value:.3g}",
    "two decimals": lambda value: f"{value:.2f}",
    "eight characters": lambda value: f"{round(value, 7 - len(f'{value:.9f}'.partition('.')[0])):.9g}",
    "cut off": lambda value: f"{value:.12f}"[:7],
    "scientific": lambda value: f"{value:.2E}",
}


def exported(path, seed=0):
    duels, rng = plain(SPACE), np.random.default_rng(seed)
    for number in range(200):
        a, b = ({"x": rng.uniform(-2, 2) * 10 ** rng.integers(4), "y": rng.random()} for _ in "ab")
        if number % 5:
            duels.tell(duels.attach([a, b]), winner=rng.integers(2), judge="Zoë")
        else:
            duels.rate(a, rng.normal())
    tables.write(duels, path)
    return duels, rows_of(path)


@pytest.mark.parametrize("shorten", SHORTENED)
@pytest.mark.parametrize("ids", ["known", "unknown", "none"])
def test_shortened_numbers(tmp_path, shorten, ids):
    duels, rows = exported(path := tmp_path / "t.csv")
    rows = [row | {"duel": ""} for row in rows] if ids == "none" else rows
    if ids != "known":
        duels = plain(SPACE)
        assert tables.read(duels, save_rows(path, rows)) == 200
    before, numeric = content(duels), ("a_x", "a_y", "b_x", "b_y", "rating")
    rows = [row | {name: SHORTENED[shorten](float(row[name])) for name in numeric if row[name]} for row in rows]
    assert tables.read(duels, save_rows(path, rows[::-1])) == 0
    assert content(duels) == before
    rows[0]["winner"] = "tie"
    assert tables.read(duels, save_rows(path, [*rows, ROW]), correct=True) == 2
    assert (len(duels.history), content(duels)["ratings"]) == (161, before["ratings"])


def test_rows_that_become_equal_are_still_two_and_new_rows_still_count(tmp_path):
    duels, path = plain(SPACE), tmp_path / "t.csv"
    assert tables.read(duels, save_rows(path, [ROW | {"a_y": y} for y in (0.5, 0.5004, 0.4996, 0.26)])) == 4
    assert tables.read(duels, save_rows(path, [ROW | {"a_y": 0.5}] * 4)) == 1
    assert tables.read(duels, save_rows(path, [ROW | {"a_y": y} for y in (0.3, 0.75)])) == 2


@pytest.mark.parametrize("column", ["judge", "context"])
@pytest.mark.parametrize(
    ("name", "became"),
    [
        ("007", "7"),
        ("1.10", "1,1"),
        ("12e3", "1.20E+04"),
        ("1234567890123456789", "1.23457E+18"),
        ("1234567890123456789", "1234567890123450000"),
        ("true", "TRUE"),
        ("2024-05-01", "5/1/2024"),
        ("2024-05-01", "01.05.24"),
        ("2024-05-01 14:30", "5/1/2024 2:30:00 PM"),
        ("3-4", "4-Mar"),
        ("3/4", "2026-03-04"),
        ("May 2024", "May-24"),
        ("SEPT2", "2-Sep"),
    ],
)
def test_names_that_a_spreadsheet_has_rewritten(tmp_path, column, name, became):
    first, path = plain(SPACE), save_rows(tmp_path / "t.csv", [ROW | {column: name}])
    tables.read(first, path)
    own = plain(SPACE)
    own.tell(own.ask(**{column: name}), winner=0)
    tables.write(own, tmp_path / "own.csv")
    for duels, file in ((first, path), (own, tmp_path / "own.csv")):
        assert tables.read(duels, save_rows(file, [row | {column: became} for row in rows_of(file)])) == 0


def test_a_context_that_a_workbook_holds_as_a_date(tmp_path):
    duels, book = plain(), openpyxl.Workbook()
    book.active.append(["duel", "context", "winner"])
    book.active.append([duels.ask(context="1-2").id, datetime(2026, 1, 2), "a"])
    book.save(tmp_path / "t.xlsx")
    assert (tables.read(duels, tmp_path / "t.xlsx"), duels.history[0].duel.context) == (1, "1-2")


@pytest.mark.parametrize(
    ("earlier", "later", "file"),
    [(["007"], ["007", "7"], "t.csv"), (["2024-05-01"], ["2024-01-05"], "t.csv"), (["3-4"], ["2024-03-04"], "u.csv")],
)
def test_other_names_stay_other(tmp_path, earlier, later, file):
    duels = plain(SPACE)
    for names, path in ((earlier, "t.csv"), (later, file)):
        tables.read(duels, save_rows(tmp_path / path, [ROW | {"judge": name} for name in names]))
    assert {answer.judge for answer in duels.history} == {*earlier, *later}


def test_a_name_that_may_be_either_of_two_is_refused(tmp_path):
    duels, path = plain(SPACE), tmp_path / "t.csv"
    tables.read(duels, save_rows(path, [ROW | {"judge": name} for name in ("07", "007")]))
    with pytest.raises(ValueError, match=r"row 2, column 'judge'.*\['007', '07'\]"):
        tables.read(duels, save_rows(path, [ROW | {"judge": "7"}] * 2))


def test_a_row_s_own_number_may_lose_its_zeros(tmp_path):
    duels, path = plain(SPACE), tmp_path / "t.csv"
    assert [tables.read(duels, save_rows(path, [ROW | {"duel": label}])) for label in ("001", "1", "2")] == [1, 0, 1]


def test_our_own_export_with_an_encoding_named(tmp_path):
    duels, _ = exported(path := tmp_path / "t.csv")
    assert tables.read(duels, path, encoding="utf-8") == 0
    with pytest.raises(ValueError, match="marked as UTF-8"):
        tables.read(duels, path, encoding="cp1252")


@pytest.mark.parametrize(("was", "now"), [(2, 10), (7.5, 8), (9.5, 10), (40, 100), (2.4, 2), (0.26, 0.3)])
def test_a_rating_is_corrected_to_a_round_number(tmp_path, was, now):
    duels, path = plain(), tmp_path / "t.csv"
    for value in (was, 1.25):
        duels.rate({"x": 0, "y": 0}, value)
    tables.write(duels, path)
    first, second = rows_of(path)
    with pytest.raises(ValueError, match="correct=True"):
        tables.read(duels, save_rows(path, [first | {"rating": now}, second]))
    assert tables.read(duels, path, correct=True) == 1
    assert sorted(rating.value for rating in duels.ratings) == sorted([now, 1.25])


def test_the_only_half_mark_is_corrected_to_a_whole_one(tmp_path):
    duels, path = plain(), tmp_path / "t.csv"
    for rating in (7.5, 8):
        assert tables.read(duels, save_rows(path, [{"x": 0, "y": 0, "rating": rating}]), correct=True) == 1
    assert [rating.value for rating in duels.ratings] == [8]


@pytest.mark.parametrize(("was", "now"), [(12.5, 100), (12.5, 10), (12.1, 13), (1400, 1000), (-0.4, 0.4)])
def test_an_option_changed_to_a_round_number_is_no_rounding(tmp_path, was, now):
    duels = plain(SPACE)
    duel = duels.attach([{"x": was, "y": 0}, {"x": 2, "y": 1}])
    with pytest.raises(ValueError, match="clear the row's id"):
        tables.read(duels, save_rows(tmp_path / "t.csv", [ROW | {"duel": duel.id, "a_x": now}]), correct=True)


def test_a_row_counts_once_when_another_judge_got_to_its_duel_first(tmp_path):
    duels = plain()
    duel = duels.ask()
    path = save_rows(tmp_path / "t.csv", [{"duel": duel.id, "judge": "Ana", "winner": "a"}])
    reading = Reading(duels, TableFile.load(path))
    duels.tell(duel, winner=1, judge="Ben")
    reading.store()
    assert tables.read(duels, path) == 0
    assert [(answer.judge, answer.winner) for answer in duels.history] == [("Ben", 1), ("Ana", 0)]


def test_an_export_that_r_has_saved(tmp_path):
    """R writes NA in the empty cells of any column without text."""
    duels, path = plain(SPACE), tmp_path / "t.csv"
    duels.tell(duels.attach([{"x": 1, "y": 0}, {"x": 2, "y": 1}]), winner=0, strength=2, seconds=3)
    duels.rate({"x": 3, "y": 0}, 5)
    tables.write(duels, path)
    saved = ("judge", "context", "rating", "strength", "seconds", "b_x", "b_y")
    assert tables.read(duels, save_rows(path, [row | {n: row[n] or "NA" for n in saved} for row in rows_of(path)])) == 0


def test_a_judge_may_have_the_initials_na(tmp_path):
    duels = plain(SPACE)
    duel = duels.attach([{"x": 1, "y": 0}, {"x": 2, "y": 1}])
    tables.read(duels, save_rows(tmp_path / "t.csv", [{"duel": duel.id, "judge": "NA", "winner": "a"}]))
    assert [answer.judge for answer in duels.history] == ["NA"]
