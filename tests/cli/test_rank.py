"""`duelsampler rank`, on small made-up tables in which oak beats elm, and elm beats ash, three times in four."""

import itertools
import json
import re
import shutil
from dataclasses import fields
from pathlib import Path

import pytest

import duelsampler as ds
from tests.support import ROOT
from tests.tables.test_tables import rows_of

WOODS = ["oak", "elm", "ash"]
SELECTION = "selection.csv --columns a=clip_1,b=clip_2,winner=selection,judge=observer,context=scene"


@pytest.fixture(autouse=True)
def cases(elsewhere):
    shutil.copytree(ROOT / "tests/tables/cases", ".", dirs_exist_ok=True)


@pytest.mark.parametrize(
    ("line", "order", "answers"),
    [
        ("letters.csv", ["A", "B", "C"], 24),
        ("numbered.csv", ["40", "3", "12"], 120),
        ("self_match.csv", WOODS, 120),
        ("left_right.csv", WOODS, 120),
        ("suffixes.csv", WOODS, 124),
        ("winner_loser.csv", WOODS, 120),
        (f"{SELECTION} --winner 1=a,0=b", WOODS, 120),
        ("panel_ratings.csv --columns item=stimulus,rating=score --columns judge=sitting,context=piece", WOODS, 24),
    ],
)
def test_each_layout_is_ranked(cli, line, order, answers):
    out, err = cli(f"rank {line} --json")
    scores = json.loads(out)
    assert [list(row["setting"].values()) for row in scores] == [[item] for item in order]
    assert sum(row["answers"] for row in scores) == answers
    assert list(scores[0]) == [field.name for field in fields(ds.Score)]
    assert ("Left out 1 row" in err) == (line == "self_match.csv")


def test_numbers_for_a_winner_must_be_explained(mistake):
    assert "--winner 1=a,0=b" in mistake(f"rank {SELECTION}")


def test_scores_are_printed_and_written(cli, mistake):
    assert cli("rank left_right.csv").out.splitlines()[3].split()[:2] == ["1", "oak"]
    for line in ("left_right.csv", f"{SELECTION} --winner 1=a,0=b --judge 'seat 1' --context hall"):
        scores = json.loads(cli(f"rank {line} --json -o scores.csv").out)
        figures = ("score", "low", "high", "chance_best", "answers")
        assert rows_of(Path("scores.csv")) == [row["setting"] | {n: str(row[n]) for n in figures} for row in scores]
    assert "not an earlier table of scores" in mistake("rank left_right.csv -o left_right.csv")


def test_a_table_in_another_layout_joins_a_run(cli):
    Path("t.toml").write_text(f"[parameters]\nwood = {{ choices = {WOODS} }}")
    for count in (60, 0):
        assert f"Read {count} new answers" in cli(f"tell t.toml {SELECTION} --winner 1=a,0=b").out
    assert [row["setting"]["wood"] for row in json.loads(cli("rank t.toml --json").out)] == WOODS


def test_the_record_is_that_of_the_judge_and_context_asked_for(cli):
    rows = [row for row in rows_of(Path("selection.csv")) if (row["observer"], row["scene"]) == ("seat 1", "hall")]
    met = [row for row in rows if "oak" in (row["clip_1"], row["clip_2"])]
    won = [row for row in met if row["clip_1" if row["selection"] == "1" else "clip_2"] == "oak"]
    for command in ("rank", "best"):
        out = cli(f"{command} {SELECTION} --winner 1=a,0=b --judge 'seat 1' --context hall").out
        assert re.search(rf"^\d +oak .* won {len(won)} of {len(met)}$", out, re.MULTILINE), out


def test_the_order_of_the_rows_does_not_choose_the_winner(cli):
    Path("sorted.csv").write_text("a_model,b_model,winner\n" + "x,y,a\n" * 30 + "x,y,b\n" * 20)
    found = json.loads(cli("best sorted.csv --json").out)
    assert (found["params"], found["choices"]["model"]["x"]) == ({"model": "x"}, pytest.approx(0.92, abs=0.02))


def test_groups_that_no_duel_links_have_no_common_winner(cli):
    for line in ("best two_groups.csv", "rank two_groups.csv", "report two_groups.csv"):
        assert "2 groups that no answer links" in cli(line).out
    report = Path("report.html").read_text()
    assert all(text in report for text in ("cod leads", "oak leads", "not comparable", "never lost"))


def test_pairs_are_printed_and_written(cli, mistake):
    scores = json.loads(cli("rank left_right.csv --json").out)
    for _ in range(2):
        pairs = json.loads(cli("rank left_right.csv --pairs --json -o pairs.csv").out)
    assert [(row["a"]["item"], row["b"]["item"]) for row in pairs] == list(itertools.combinations(WOODS, 2))
    assert list(pairs[0]) == ["a", "b", *(field.name for field in fields(ds.Difference))]
    assert pairs[0]["score"] == pytest.approx(scores[0]["score"] - scores[1]["score"], abs=1e-5)
    assert rows_of(Path("pairs.csv"))[0] == {name: str(value) for name, value in pairs[0].items()} | {
        "a": "oak",
        "b": "elm",
    }
    lines = cli("rank left_right.csv --pairs --top 2").out.splitlines()
    assert lines[3].split()[:3] == ["oak", "elm", f"{pairs[0]['score']:.2f}"]
    assert "the best 2 of 3" in lines[4]
    assert "Add --pairs" in mistake("rank left_right.csv --top 2")


@pytest.mark.parametrize(("flag", "whom"), [("", "people like these"), ("--panel", "exactly these")])
def test_best_rank_and_report_print_the_same_chances_and_say_whose(cli, flag, whom):
    line = f"{SELECTION} --winner 1=a,0=b {flag}"
    advice, scores = (json.loads(cli(f"{command} {line} --json").out) for command in ("best", "rank"))
    assert advice["choices"]["item"] == pytest.approx({row["setting"]["item"]: row["chance_best"] for row in scores})
    table = cli(f"rank {line}").out.split("\n\n")[1].strip()
    assert whom in table
    assert table in cli(f"best {line}").out
    assert table in cli(f"report {line}").out
