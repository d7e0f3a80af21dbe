"""Tables out and in, on every back end."""

import csv
from datetime import UTC, datetime

import numpy as np
import openpyxl
import optuna
import pandas
import pytest

import duelsampler as ds
from duelsampler import checks, tables
from duelsampler.integrations.optuna import DuelSampler, DuelStudy
from duelsampler.tables import sheets
from duelsampler.tables.reading import BareTable, TableFile
from duelsampler.view import RunView
from tests.support import plain

ROOMS = {"bass_db": ds.Float(-12, 12), "room": ds.Categorical(["small", "large"])}
HEADER = "judge,context,a_bass_db,a_room,b_bass_db,b_room,winner\n"
FIRST, SECOND = "seat 1,cafe,-3.5,small,2,large,b\n", "seat 2,,1,small,4,small,tie\n"


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def save_rows(path, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(dict.fromkeys(name for row in rows for name in row)))
        writer.writeheader()
        writer.writerows(rows)
    return path


def content(duels):
    """All that a run holds, without its ids and trials."""
    return {
        "answers": [
            (a.duel.options, a.duel.context, a.duel.line, a.order, a.failed, a.judge, a.shown, a.strength, a.seconds)
            for a in duels.history
        ],
        "open": [(d.options, d.context, d.asked_for) for d in duels.pending],
        "skipped": [duel.options for duel in RunView(duels).log.skipped],
        "roles": duels.roles,
        "ratings": [(r.setting, r.value, r.judge, r.context) for r in duels.ratings],
    }


@pytest.fixture
def file(tmp_path):
    def save(text, name="answers.csv"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return save


def fill_at_random(duels, seed, count):
    rng = np.random.default_rng(seed)

    def pick(*items):
        return items[rng.integers(len(items))]

    def setting():
        return {"bass_db": rng.uniform(-12, 12), "room": pick("small", "large")}

    for _ in range(count):
        size, judge, context = pick(2, 2, 3, 5), pick(None, "Zoë", "=1+1", "'=x", "-"), pick(None, "cafe", 'a, "b"\nc')
        duel, order = (
            duels.attach([setting() for _ in range(size)], judge=judge, context=context),
            rng.permutation(size),
        )
        said = pick(
            {"winner": order[0]},
            {"winner": order[0], "strength": pick(1, 2, 3) if size == 2 else None, "seconds": rng.exponential()},
            {"worst": order[0]},
            {"tie": True},
            {"ranking": order},
            {"ranking": [list(order[:2]), *order[2:]]},
            {"failed": order[:1]},
            {"failed": order},
            {"winner": order[0], "failed": order[-1:], "shown": order},
            "skip",
            "open",
            "rate",
        )
        if said == "skip":
            duels.skip(duel)
        elif said == "rate":
            duels.rate(setting(), rng.normal(), judge=judge, context=context)
        elif said != "open":
            duels.tell(duel, **said)


def check_round_trip(make, path, seed, count):
    duels, copy = make(ROOMS), make(ROOMS)
    fill_at_random(duels, seed, count)
    duels.set_role(next(answer.judge for answer in duels.history if answer.judge), ["excluded", "proxy"][seed % 2])
    before = content(duels)
    tables.write(duels, path)
    assert tables.read(copy, path) == len(duels.history) + len(duels.ratings)
    assert tables.read(copy, path) == tables.read(duels, path) == 0
    assert content(copy) == content(duels) == before
    assert [answer.time for answer in copy.history] == [answer.time for answer in duels.history]


def test_a_round_trip_loses_nothing_on_any_back_end(make_in_memory, tmp_path):
    check_round_trip(make_in_memory, tmp_path / "answers.csv", seed=0, count=16)


@pytest.mark.parametrize("ending", ["csv", "tsv", "xlsx"])
def test_a_round_trip_loses_nothing_in_any_format(tmp_path, ending):
    for seed in range(4):
        check_round_trip(plain, tmp_path / f"answers.{ending}", seed, count=40)


def test_a_slider_stays_a_slider(tmp_path):
    duels, copy = plain(), plain()
    duels.tell(duels.ask(5, line=True), winner=3)
    tables.write(duels, tmp_path / "t.csv")
    tables.read(copy, tmp_path / "t.csv")
    assert content(copy) == content(duels)
    assert copy.history[0].duel.line


@pytest.mark.parametrize("ending", ["csv", "xlsx"])
def test_every_kind_of_choice_comes_back_as_it_was(tmp_path, ending):
    choices = [
        "=SUM(A1)",
        "'=x",
        "+1",
        "@a",
        "-3 dB",
        "",
        " a",
        "a",
        "A",
        "007",
        7,
        "7",
        0.1,
        True,
        "True",
        1,
        None,
        "None",
    ]
    space = {"c": ds.Categorical(choices), "n": ds.Int(0, 10**6)}
    duels, copy = plain(space), plain(space)
    for choice in choices:
        duels.tell(duels.attach([{"c": choice, "n": 1234}, {"c": "a", "n": 5}]), winner=0)
    tables.write(duels, path := tmp_path / f"t.{ending}")
    tables.read(copy, path)
    assert repr(content(copy)) == repr(content(duels))
    if ending == "xlsx":
        assert {cell.data_type for row in openpyxl.load_workbook(path).active for cell in row}.isdisjoint("fe")
    else:
        assert not [row for row in rows_of(path) if row["a_c"].startswith(("=", "+", "-", "@"))]


def test_the_frame_is_the_table(tmp_path):
    duels = plain(ROOMS)
    duels.tell(duels.attach([{"bass_db": -3.5, "room": "small"}, {"bass_db": 2, "room": "large"}]), winner=1, judge="J")
    duels.ask()
    tables.write(duels, tmp_path / "t.csv")
    frame, written = tables.frame(duels), pandas.read_csv(tmp_path / "t.csv")
    assert list(frame)[:8] == ["duel", "judge", "context", "a_bass_db", "a_room", "b_bass_db", "b_room", "winner"]
    assert list(frame.iloc[0, [1, 3, 4, 5, 6, 7]]) == ["J", -3.5, "small", 2, "large", "b"]
    pandas.testing.assert_frame_equal(frame.drop(columns="context"), written.drop(columns="context"))


def test_several_judges_answer_one_duel(make_in_memory, tmp_path):
    duels, path = make_in_memory(), tmp_path / "forms.csv"
    asked = [duels.ask(), duels.ask(context="cafe")]
    tables.write(duels, path)
    blank = rows_of(path)
    rows = [
        row | {"judge": judge, "winner": winner} for judge, winner in zip("PQR", "aba", strict=True) for row in blank
    ]
    assert tables.read(duels, save_rows(path, rows[:4] + blank)) == 4
    assert tables.read(duels, save_rows(path, rows[::-1])) == 2
    assert tables.read(duels, save_rows(tmp_path / "saved again.csv", rows)) == 0
    assert not duels.pending
    assert sorted((a.judge, a.winner, a.shown) for a in duels.history) == [
        (judge, winner, (0, 1)) for judge, winner in zip("PPQQRR", (0, 0, 1, 1, 0, 0), strict=True)
    ]
    assert {(a.duel.trials, a.duel.context) for a in duels.history} == {(d.trials, d.context) for d in asked}


def test_judges_without_names_are_told_apart_by_row_and_by_file(tmp_path):
    duels, path = plain(), tmp_path / "forms.csv"
    duels.ask()
    tables.write(duels, path)
    rows = [rows_of(path)[0] | {"winner": "a"}] * 2
    assert [tables.read(duels, save_rows(tmp_path / name, rows)) for name in ("p.csv", "p.csv", "q.csv")] == [2, 0, 2]
    tables.write(duels, path)
    assert tables.read(duels, path) == 0


def test_rows_count_once_for_each_file_name(make_in_memory, file):
    duels = make_in_memory(ROOMS)
    assert tables.read(duels, file(HEADER + FIRST * 2)) == 2
    assert tables.read(duels, file(HEADER + SECOND + FIRST * 3)) == 2
    assert tables.read(duels, file(HEADER + FIRST * 3 + SECOND)) == 0
    assert tables.read(duels, file(HEADER + FIRST, "other.csv")) == 1
    assert [answer.order for answer in duels.history] == [((1,), (0,))] * 2 + [((0, 1),)] + [((1,), (0,))] * 2


def test_what_was_read_is_saved_with_the_run(file, tmp_path):
    duels, path = plain(ROOMS), file(HEADER + FIRST + SECOND)
    tables.read(duels, path)
    duels.undo(duels.history[0].duel)
    duels.save(tmp_path / "run.json")
    duels = ds.Optimizer.load(tmp_path / "run.json")
    assert tables.read(duels, path) == 0
    assert [answer.judge for answer in duels.history] == ["seat 2"]


def test_an_open_row_is_answered_when_it_is_filled_in(file):
    duels = plain(ROOMS)
    for _ in range(2):
        assert tables.read(duels, file(HEADER + ",cafe,-3.5,small,2,large,\n")) == 0
        assert len(duels.pending) == 1
    assert tables.read(duels, file(HEADER + FIRST)) == 1
    assert tables.read(duels, file(HEADER + ",cafe,-3.5,small,2,large,\n")) == 0
    assert not duels.pending


def test_a_changed_answer_is_refused_unless_it_is_a_correction(make_in_memory, file):
    duels = make_in_memory(ROOMS)
    tables.read(duels, file(HEADER + FIRST))
    for winner in (0, 1):
        changed = file(HEADER + FIRST.replace(",b\n", f",{'ab'[winner]}\n"))
        with pytest.raises(ValueError, match=r"row 2, column 'winner'.*'seat 1'.*correct=True"):
            tables.read(duels, changed)
        assert tables.read(duels, changed, correct=True) == 1
        assert [answer.winner for answer in duels.history] == [winner]


def test_an_id_is_trusted_over_rounded_values_but_not_over_others(tmp_path):
    duels, path = plain(), tmp_path / "t.csv"
    duel = duels.attach([{"x": 0.123456789, "y": 0.996}, {"x": 0.004, "y": 0.55}])
    row = {"duel": duel.id.upper(), "a_x": "0.12", "a_y": "1.00", "b_x": "0", "b_y": "####", "winner": "B"}
    with pytest.raises(ValueError, match=r"row 2, column 'a_x'.*clear the row's id"):
        tables.read(duels, save_rows(path, [row | {"a_x": "0.15"}]))
    assert tables.read(duels, save_rows(path, [row])) == 1
    assert (duels.history[0].duel, duels.history[0].winner) == (duel, 1)


def test_an_id_and_a_winner_are_enough(file):
    duels = plain()
    skipped, asked = duels.ask(), duels.ask(judge="Ana")
    duels.skip(skipped)
    assert tables.read(duels, file(f"duel,winner\n{asked.id},a\n{skipped.id},b\n")) == 2
    assert [(a.duel.options, a.judge) for a in duels.history] == [(asked.options, "Ana"), (skipped.options, None)]
    with pytest.raises(ValueError, match="row 2, column 'duel': this run has no duel 'd9'"):
        tables.read(duels, file("duel,winner\nd9,a\n"))


def test_a_table_of_ratings(make_in_memory, file, tmp_path):
    duels, text = make_in_memory(ROOMS), "Room;Bass dB;Judge;Rating\nsmall;1,5;P;7\nsmall;1,5;P;7\nlarge;0;Q;2,5\n"
    assert [tables.read(duels, file(text)) for _ in range(2)] == [3, 0]
    assert tables.read(duels, file(text.replace("2,5", "3")), correct=True) == 1
    small, large = {"bass_db": 1.5, "room": "small"}, {"bass_db": 0, "room": "large"}
    assert content(duels)["ratings"] == [(small, 7, "P", None)] * 2 + [(large, 3, "Q", None)]
    tables.write(duels, tmp_path / "out.csv")
    assert set(rows_of(tmp_path / "out.csv")[0]) == {"duel", "judge", "context", "bass_db", "room", "rating"}
    assert tables.read(duels, tmp_path / "out.csv") == 0


def test_parameters_may_have_the_names_of_columns(tmp_path):
    space = {name: ds.Int(0, 9) for name in ("rating", "judge", "x", "X", "a_x", "strength", "role")}
    duels, copy = plain(space), plain(space)
    duels.rate(dict(zip(space, range(7), strict=True)), 8, judge="P")
    tables.write(duels, tmp_path / "t.csv")
    tables.read(copy, tmp_path / "t.csv")
    assert content(copy) == content(duels)


def test_a_study_with_conditional_parameters(tmp_path):
    def run_trial(trial):
        if trial.suggest_categorical("kind", ["flat", "tilted"]) == "tilted":
            trial.suggest_float("slope", 0, 1)

    duels, copy = (DuelStudy(optuna.create_study(sampler=DuelSampler(seed=0)), run_trial) for _ in range(2))
    duels.tell(duels.attach([{"kind": "tilted", "slope": 0.5}, {"kind": "flat"}]), winner=1)
    duels.tell(duels.attach([{"kind": "flat"}, {"kind": "tilted", "slope": 0.25}]), tie=True)
    tables.write(duels, tmp_path / "t.csv")
    assert tables.read(copy, tmp_path / "t.csv") == 2
    assert content(copy) == content(duels)


def test_a_bad_row_changes_nothing(make_in_memory, file):
    duels = make_in_memory(ROOMS)
    with pytest.raises(ValueError, match=r"answers.csv, row 4, column 'b_bass_db': .*40.*bounds"):
        tables.read(duels, file(HEADER + FIRST + SECOND + "P,,1,small,40,large,a\n"))
    assert not any(content(duels).values())
    assert tables.read(duels, file(HEADER + FIRST + SECOND)) == 2


def test_a_row_that_breaks_a_constraint_is_named(file):
    duels = plain(constraints=[ds.Linear({"x": 1, "y": 1}, upper=1)])
    with pytest.raises(ValueError, match="row 3, columns 'b_x' to 'b_y': option b breaks the constraint"):
        tables.read(duels, file("a_x,a_y,b_x,b_y,winner\n0,0,0,1,a\n0,0,1,1,a\n"))
    assert not duels.history


def test_the_time_of_an_answer_is_kept(file):
    duels = plain()
    tables.read(duels, file("a_x,a_y,b_x,b_y,winner,answered_at\n0,0,0,1,a,2020-05-01T12:00:00+02:00\n"))
    assert duels.history[0].time == datetime(2020, 5, 1, 10, tzinfo=UTC)


def test_the_most_answers_are_read_and_one_more_is_refused(file, monkeypatch):
    monkeypatch.setattr(checks, "MAX_ANSWERS", 2000)
    rows = [f"{n % 1000},{n / 30000},0,1,1,a\n" for n in range(2001)]
    duels, header = plain(), "judge,a_x,a_y,b_x,b_y,winner\n"
    with pytest.raises(ValueError, match=r"answers.csv: The limit is 2,000 answers"):
        tables.read(duels, file(header + "".join(rows)))
    with pytest.raises(ValueError, match=f"more rows than the limit of {sheets.MAX_ROWS:,}"):
        tables.read(duels, file(header + rows[0] * (sheets.MAX_ROWS + 1)))
    assert not duels.history
    assert tables.read(duels, file(header + "".join(rows[1:]))) == len(duels.history) == 2000


def test_strength_and_seconds_as_they_are_typed(file):
    duels, header = plain({"x": ds.Int(0, 9)}), "a_x;b_x;winner;Strength;Seconds\n"
    tables.read(duels, file(header + "1;2;b;3.0;1,5\n1;3;tie;0;NA\n1;4;a;;0\n"))
    assert [(answer.strength, answer.seconds) for answer in duels.history] == [(3, 1.5), (None, None), (None, None)]
    assert tables.read(duels, file(header + "1;2;b;2;1,5\n"), correct=True) == 1
    assert duels.history[-1].strength == 2
    for cells, message in {
        "a;4;": "'4' is not 1",
        "tie;2;": "one wins",
        ";2;": "not which",
        "a;;-1": "below zero",
    }.items():
        with pytest.raises(ValueError, match=f"row 2, column 'S.*{message}"):
            tables.read(duels, file(f"{header}5;6;{cells}\n"))


def test_a_table_undoes_no_later_change_of_role(tmp_path):
    duels = plain()
    duels.tell(duels.ask(), winner=0, judge="Ana")
    duels.set_role("Ana", "excluded")
    tables.write(duels, path := tmp_path / "t.csv")
    assert [(row["judge"], row["role"], row["winner"]) for row in rows_of(path)] == [("Ana", "excluded", "a")]
    duels.set_role("Ana", "person")
    assert (tables.read(duels, path), duels.roles) == (0, {})


def test_only_a_run_and_a_known_ending_are_taken(tmp_path):
    with pytest.raises(TypeError, match="Optimizer"):
        tables.write("run.json", tmp_path / "t.csv")
    with pytest.raises(ValueError, match=r"must end in \.csv"):
        tables.write(plain(), tmp_path / "t.pdf")


def test_a_bare_table_holds_what_a_run_would_read_from_it(tmp_path):
    duels, path = plain(ROOMS), tmp_path / "answers.csv"
    fill_at_random(duels, seed=0, count=80)
    duels.set_role("Zoë", "excluded")
    tables.write(duels, path)
    bare = BareTable(TableFile.load(path)).duels
    assert content(bare) == content(duels) | {"open": [], "skipped": []}


def test_a_missing_rating_is_passed_over(file):
    duels = BareTable(TableFile.load(file("item,rating\n1,5\n2,NA\n3,4\n"))).duels
    assert [(rating.setting, rating.value) for rating in duels.ratings] == [({"item": "1"}, 5), ({"item": "3"}, 4)]
