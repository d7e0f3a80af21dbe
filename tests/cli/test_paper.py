"""A taste test on paper."""

import json
import re
from dataclasses import fields
from pathlib import Path

import openpyxl
import optuna
import pytest

import duelsampler as ds
from duelsampler.integrations.optuna import DuelSampler, DuelStudy
from tests.support import cone, on_ax, on_optuna, open_storage, plain
from tests.tables.test_tables import rows_of, save_rows

FORMS = Path("forms.csv")


@pytest.fixture(params=["toml", "optimizer", "optuna", "ax"])
def stored(request, square):
    """RUN, and a function that opens it in Python."""
    if request.param == "optuna":
        space = dict.fromkeys("xy", optuna.distributions.FloatDistribution(0, 1))
        sampler = DuelSampler(seed=0, search_space=space)
        study = optuna.create_study(storage="sqlite:///s.db", study_name="s", sampler=sampler)
        DuelStudy(study).ask()
        return "sqlite:///s.db --study s", lambda: DuelStudy(study)
    if request.param == "ax":
        from duelsampler.integrations.ax import DuelExperiment

        on_ax().client.save_to_json_file("t.json")
        return "t.json", lambda: DuelExperiment.load("t.json")
    if request.param == "optimizer":
        plain().save("t.json")
    return "t.toml" if request.param == "toml" else "t.json", lambda: ds.Optimizer.load("t.json")


def better(row):
    return max("ab", key=lambda letter: cone({name: float(row[f"{letter}_{name}"]) for name in "xy"}))


@pytest.mark.slow
def test_a_day_of_tasting(cli, stored):
    run, reopen = stored
    cli(f"ask {run} -n 12 -o forms.csv")
    blank, form = rows_of(FORMS), Path("forms.html").read_text()
    codes = [row[f"code_{letter}"] for row in blank for letter in "ab"]
    assert len(set(codes)) == 24
    assert re.findall(r'class="code">(\d{3})<', form) == codes
    assert not re.search(r"\d\.\d", form.partition("<body>")[2])

    rows = [row | {"judge": "Ana", "winner": better(row).upper()} for row in blank]
    rows += [row | {"judge": "Ben", "winner": row[f"code_{better(row)}"]} for row in blank]
    save_rows(FORMS, rows)
    assert "Read 24 new answers" in cli(f"tell {run} forms.csv").out
    assert "Read 0 new answers from forms.csv (24 read before)" in cli(f"tell {run} forms.csv").out

    duels, found = reopen(), json.loads(cli(f"best {run} --json").out)
    assert [answer.winner for answer in duels.history] == ["ab".index(better(row)) for row in rows]
    assert list(found) == [field.name for field in fields(ds.Recommendation)]
    assert found["params"] == pytest.approx(duels.recommend().params)
    cli(f"export {run} -o all.csv")
    assert sum(bool(row["winner"]) for row in rows_of(Path("all.csv"))) == 24


@pytest.mark.slow
def test_one_day_s_forms_come_near_the_peak(cli, square):
    """Over 23 seeds a day missed by 0.16, give or take 0.11. The middle of the square misses by 0.28."""
    misses = []
    for seed in range(10):
        Path(run := f"{seed}.toml").write_text(square.read_text().replace("seed = 0", f"seed = {seed}"))
        cli(f"ask {run} -n 12 -o {seed}.csv --judge Ana --judge Ben")
        save_rows(forms := Path(f"{seed}.csv"), [row | {"winner": better(row)} for row in rows_of(forms)])
        cli(f"tell {run} {forms}")
        misses.append(-cone(json.loads(cli(f"best {run} --json").out)["params"]))
    assert sum(misses) / len(misses) < 0.23


def test_a_study_learns_its_space_from_its_trials(cli, mistake):
    on_optuna(storage="sqlite:///s.db").ask()
    cli("ask s.db -n 2")
    assert len(on_optuna(storage="sqlite:///s.db").pending) == 3
    optuna.create_study(storage="sqlite:///s.db", study_name="other")
    assert "needs --study NAME. Its studies are: 's', 'other'" in mistake("best sqlite:///s.db")
    assert "has no study 'S'" in mistake("best sqlite:///s.db --study S")
    assert "don't show what to tune" in mistake("ask sqlite:///s.db --study other -o other.csv")


def test_a_ranked_form_for_each_judge_in_a_workbook(cli, square):
    square.write_text('question = "<b>Best?</b>"\nanswer = "rank"\ncontexts = ["hot", "cold"]\n' + square.read_text())
    cli("ask t.toml -n 2 --judge Ana --judge =Ben -o day.xlsx")
    form = Path("day.html").read_text()
    assert (form.count("<section>"), form.count("<h1>&lt;b&gt;Best?")) == (2, 2)
    book = openpyxl.load_workbook("day.xlsx")
    header = [cell.value for cell in book.active[1]]
    for row in book.active.iter_rows(min_row=2):
        row[header.index("ranking")].value = " ".join(str(row[header.index(f"code_{x}")].value) for x in "cabd")
    book.save("day.xlsx")
    cli("tell t.toml day.xlsx")
    assert [(a.judge, a.duel.context, a.order) for a in ds.Optimizer.load("t.json").history] == [
        (judge, context, ((2,), (0,), (1,), (3,))) for judge in ("Ana", "=Ben") for context in ("hot", "cold")
    ]


def test_typed_answers_and_open_codes_are_never_written_over(cli, mistake, square):
    cli("ask t.toml -n 2")
    first, second = rows_of(FORMS)
    typed = save_rows(FORMS, [first | {"winner": "a"}, second]).read_bytes()
    for line in ("ask t.toml", "export t.toml -o forms.csv"):
        assert "forms.csv holds 1 answer that the run lacks" in mistake(line)
    assert "(1 still to fill in)" in cli("tell t.toml forms.csv").out
    assert "kept as forms-earlier-1.csv" in cli("ask t.toml -n 1").err
    assert Path("forms-earlier-1.csv").read_bytes() == typed
    Path("mine.html").write_text("<p>My page</p>")
    assert "mine.html exists" in mistake("ask t.toml -o mine.csv")


def test_a_slip_of_the_hand(cli, mistake, square):
    cli("ask t.toml -n 2")
    first, second = rows_of(FORMS)
    save_rows(FORMS, [first | {"winner": "a"}, second | {"winner": "1"}])
    assert "forms.csv, row 3, column 'winner': '1' is ambiguous" in mistake("tell t.toml forms.csv")
    assert not ds.Optimizer.load("t.json").history
    save_rows(FORMS, [first | {"winner": "a"}])
    cli("tell t.toml forms.csv")
    save_rows(FORMS, [first | {"winner": "b"}])
    assert "--correct" in mistake("tell t.toml forms.csv")
    cli("tell t.toml forms.csv --correct")
    assert [answer.winner for answer in ds.Optimizer.load("t.json").history] == [1]


def test_the_file_may_change_between_days(cli, mistake, square):
    cli("ask t.toml -n 2")
    save_rows(FORMS, [row | {"winner": "a"} for row in rows_of(FORMS)])
    cli("tell t.toml forms.csv")
    limit = "constraints = [{ weights = { x = 1, y = 1 }, upper = 2.5 }]\n"
    square.write_text(limit + square.read_text().replace("x = {low = 0, high = 1}", "x = {low = 2, high = 3}"))
    assert "t.toml has changed" in cli("ask t.toml -n 2").err
    assert not cli("ask t.toml -n 1 -o more.csv").err
    duels = ds.Optimizer.load("t.json")
    assert len(duels.history) == 2
    assert all(2 <= o["x"] <= 2.5 + 1e-9 - o["y"] for duel in duels.pending for o in duel.options)
    square.write_text(square.read_text().replace("y =", "z ="))
    assert "t.toml no longer fits the answers in t.json" in mistake("best t.toml")


def test_the_seven_point_scale_on_paper(cli, new_page, square):
    square.write_text('answer = "graded"\n' + square.read_text())
    cli("ask t.toml -n 2")
    first, second = rows_of(FORMS)
    assert new_page(Path("forms.html")).texts(".scale :is(.code, i)")[:9] == [
        first["code_a"],
        *"3210123",
        first["code_b"],
    ]
    assert list(first)[-2:] == ["winner", "strength"]
    save_rows(FORMS, [first | {"winner": first["code_b"], "strength": 3}, second | {"winner": "tie", "strength": 0}])
    cli("tell t.toml forms.csv")
    assert [(a.winner, a.strength) for a in ds.Optimizer.load("t.json").history] == [(1, 3), (None, None)]


def test_a_journal_needs_no_symbolic_links(cli, monkeypatch):
    on_optuna(storage=open_storage("s.journal")).ask()
    monkeypatch.delattr("os.symlink")
    cli("ask s.journal -n 2")
    assert len(rows_of(FORMS)) == 2
