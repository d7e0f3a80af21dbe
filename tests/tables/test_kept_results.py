"""Results as people keep them: counts, goals, flags, best-worst, JSON Lines and DataFrames."""

import json
import re
from pathlib import Path

import pandas as pd
import pytest

import duelsampler as ds
from duelsampler import tables
from duelsampler.tables.layouts import Layout
from duelsampler.tables.reading import BareTable, TableFile
from duelsampler.view import RunView
from tests.support import plain
from tests.tables.test_layouts import WOODS, saved  # noqa: F401

CASES = Path(__file__).with_name("cases")


def bare(source, columns=None, **layout):
    columns = columns and dict(pair.split("=") for pair in columns.split(","))
    return BareTable(TableFile.load(source, layout=Layout.of(columns, **layout)))


def order(duels):
    return [score.setting["item"] for score in duels.scores()]


def said(duels):
    return [" > ".join("=".join(a.duel.options[i]["item"] for i in group) for group in a.order) for a in duels.history]


@pytest.mark.parametrize(
    ("name", "columns", "answers", "ranking"),
    [
        ("counts.csv", None, 150, "ash elm oak"),
        ("one_hot.csv", None, 18, "big mid tiny"),
        ("one_hot.csv", "a=model_a,b=model_b,a_value=winner_model_a,b_value=winner_model_b", 18, "big mid tiny"),
        ("two_ranks.csv", "a=system1Id,b=system2Id,a_rank=system1rank,b_rank=system2rank", 12, "one two three"),
        ("best_worst.csv", None, 6, "plum .* lime"),
        ("best_worst.csv", "best=best,worst=worst,c=option1,d=option2", 6, "plum .* lime"),
        ("three_way.csv", "a=seed_a,b=seed_b,c=seed_c", 6, "red gold .*"),
        ("stray_pairs.csv", None, 5, "oak .*"),
        ("stray_pairs.csv", "winner=Winner,loser=Loser", 5, "oak .*"),
        ("missing_winner.csv", None, 4, "essay1 essay2 essay3"),
        ("judge_case.csv", None, 8, "oak .*"),
        ("arena.jsonl", None, 4, "big mid tiny"),
    ],
)
def test_files_in_the_shapes_of_public_ones(name, columns, answers, ranking):
    duels = bare(CASES / name, columns).duels
    assert duels.recommend().answers == answers
    assert re.fullmatch(ranking, " ".join(order(duels)))


def test_what_those_files_hold_besides():
    assert sum(answer.winner is None for answer in bare(CASES / "one_hot.csv").duels.history) == 9
    one_flag = bare(CASES / "one_hot.csv", "a=model_a,b=model_b,winner=winner_model_a", winner={"1": "a", "0": "b"})
    assert said(one_flag.duels) == said(bare(CASES / "one_hot.csv").duels)
    assert said(bare(CASES / "best_worst.csv").duels)[0] == "plum > fig=pear > lime"
    assert "Left out 3 rows with a missing" in bare(CASES / "missing_winner.csv").notes[0]
    assert {rating.judge for rating in bare(CASES / "judge_case.csv").duels.ratings} == {"seat 1", "seat 2"}
    with pytest.raises(ValueError, match=r"which columns hold the options.*a=COLUMN,b=COLUMN.*c=COLUMN"):
        bare(CASES / "three_way.csv")


GOALS = "a=home,b=away,a_value=hg,b_value=ag"


@pytest.mark.parametrize(
    ("text", "columns", "answers"),
    [
        ("home,away,hg,ag / x,y,10,9 / y,z,0,0 / x,z,, / z,x,1,NA", GOALS, ["x > y", "y=z"]),
        ("home;away;hg;ag;winner / x;y;0,5;1,5;x", GOALS, ["y > x"]),
        ("home,away,hg,ag / x,y,False,TRUE", GOALS, ["y > x"]),
        ("team_1,team_2,hg,ag / x,y,1,2", "a_value=hg,b_value=ag", ["y > x"]),
        ("a,b,c,a_rank,b_rank,c_rank / x,y,z,2,1,2 / x,y,,1,2,", None, ["y > x=z", "x > y"]),
        ("prompt,chosen,rejected / hi,y,x / ho,x,x", None, ["y > x"]),
        ("i1,i2,i3,best,worst / x,y,z,z,x", None, ["z > y > x"]),
        ("p,q,r,top,flop / x,y,z,z,x", "best=top,worst=flop,c=p,d=q,e=r", ["z > y > x"]),
        ("winner,loser,set_1,set_2 / A,C,6,3 / C,B,6,4 / B,A,7,5", None, ["A > C", "C > B", "B > A"]),
        ("a,b,winner / x,y,N/A / NA,y,NA / x,y,b", None, ["NA > y", "y > x"]),
        ("winner,loser,count / x,y,2 / y,x,0 / y,z,", None, ["x > y", "x > y", "y > z"]),
    ],
)
def test_layouts(saved, text, columns, answers):  # noqa: F811
    assert said(bare(saved(text), columns).duels) == answers


@pytest.mark.parametrize(
    ("text", "layout", "message"),
    [
        ("home,away,hg,ag / x,y,1,two", {"columns": GOALS}, "row 2, column 'ag': 'two' is not a number"),
        ("home,away,hg / x,y,1", {"columns": "a=home,b=away,a_value=hg"}, "both a_value and b_value"),
        ("winner,loser,count / x,y,1.5", {}, "row 2, column 'count'.*whole number"),
        ("winner,loser,count / x,y,-1", {}, "whole number from 0"),
        ("winner,loser,count / x,y,9000000 / y,x,9000000", {}, "limit is 10,000,000"),
        ("best,worst,time_1,time_2 / x,y,3,4", {}, "which columns hold the options"),
        ("winner,loser / x,y", {"shown": "ab"}, "--shown needs the columns a and b"),
        ("a,b,winner / x,y,a", {"shown": "home"}, "such as ab"),
    ],
)
def test_what_is_unclear_is_refused(saved, text, layout, message):  # noqa: F811
    with pytest.raises(ValueError, match=message):
        bare(saved(text), **layout)


def test_a_parameter_may_still_be_called_value_or_count(saved):  # noqa: F811
    for text, name in (("a_value,b_value,winner / 1,2,a", "value"), ("count,rating / 1,5 / 2,4", "count")):
        assert RunView(bare(saved(text)).duels).space.parameters == {name: ds.Int(1, 2)}
    lettered = bare(saved("font_a,font_b,size_a,size_b,winner / a,b,9,12,a / b,a,10,11,a"))
    assert list(RunView(lettered.duels).space.parameters) == ["font", "size"]
    assert len(bare(saved("item,rating,count / x,5,3 / y,4,1")).duels.ratings) == 4


def test_counts_give_what_the_rows_would(make_in_memory, tmp_path):
    counted, by_row = (make({"item": WOODS["wood"]}) for make in (make_in_memory, plain))
    frame = pd.read_csv(CASES / "counts.csv")
    assert [tables.read(counted, frame) for _ in range(2)] == [150, 0]
    tables.read(by_row, expanded(frame))
    assert said(counted) == said(by_row)
    assert len(counted.backend.log().duels) == 6
    for ours, theirs in zip(counted.scores(), by_row.scores(), strict=True):
        assert (ours.score, ours.answers) == pytest.approx((theirs.score, theirs.answers), abs=0.02)
    frame.loc[0, "count"] = 13
    with pytest.raises(ValueError, match=r"count 3\).*--correct"):
        tables.read(counted, frame)
    tables.read(counted, frame, correct=True)
    tables.write(counted, path := tmp_path / "out.csv")
    assert (len(counted.history), bare(path).duels.recommend().answers) == (160, 160)


def expanded(frame):
    return frame.loc[frame.index.repeat(frame["count"]), ["winner", "loser"]].reset_index(drop=True)


def test_large_counts_give_the_closed_form(saved):  # noqa: F811
    duels = bare(saved("winner,loser,count / x,y,150000 / y,x,50000")).duels
    gap = duels.difference({"item": "x"}, {"item": "y"})
    assert (gap.score, len(RunView(duels).verdict.posterior.ensemble.observations)) == (pytest.approx(1, abs=0.02), 2)
    assert gap.high - gap.low < 0.1


@pytest.mark.parametrize(
    ("header", "layout"),
    [
        (["a", "b"], {"shown": "ab"}),
        (["left", "right"], {}),
        (["clip left", "clip right"], {}),
        (["right", "left"], {"columns": "a=left,b=right", "shown": "ba"}),
    ],
)
def test_the_advantage_of_a_side_is_allowed_for(header, layout):
    """Two equal teams, of which x mostly plays at home."""
    games = [("x", "y", "x", 675), ("x", "y", "y", 225), ("y", "x", "y", 75), ("y", "x", "x", 25)]
    frame, teams = pd.DataFrame(games, columns=[*header, "winner", "count"]), ({"item": "x"}, {"item": "y"})
    assert abs(bare(frame, **layout).duels.difference(*teams).score) < 0.2
    assert bare(frame.set_axis(["a", "b", "winner", "count"], axis=1)).duels.difference(*teams).score > 0.6


def test_json_lines_and_frames_are_read_like_csv(tmp_path):
    records = [
        {
            "a_x": 0.25,
            "a_y": 1,
            "b_x": 1e-3,
            "b_y": 0,
            "winner": "a",
            "judge": "Zoë\u2028B",
            "chat": [{"role": "user"}],
        },
        {"winner": "tie", "a_x": 0.125, "a_y": 0.5, "b_x": 1, "b_y": 0, "judge": None, "seconds": 2},
    ]
    text = "\r\n\r\n".join(json.dumps(record, ensure_ascii=False) for record in records)
    (lines := tmp_path / "t.jsonl").write_text(text, "utf-8-sig")
    (frame := pd.DataFrame(records)).to_csv(csv := tmp_path / "t.csv", index=False)
    runs = [plain() for _ in range(4)]
    for duels, source in zip(runs, (csv, lines, frame, frame.convert_dtypes()), strict=True):
        assert [tables.read(duels, source) for _ in range(2)] == [2, 0]
    assert len({repr([(a.duel.options, a.order, a.judge, a.seconds) for a in run.history]) for run in runs}) == 1
    lines.write_text(f"{text}\n[1, 2]")
    with pytest.raises(ValueError, match="row 4 is not one JSON object"):
        tables.read(plain(), lines)


def test_a_frames_rows_are_known_by_their_index():
    frame, duels = pd.DataFrame({"winner": ["oak", "oak", "elm", "oak"], "loser": "ash"}), plain(WOODS)
    assert [tables.read(duels, part) for part in (frame[:1], frame[1:3], frame[::-1])] == [1, 2, 1]


@pytest.mark.parametrize("name", ["votes.parquet", "votes.json", "votes.xls"])
def test_a_format_that_is_not_read_is_named(name, tmp_path):
    (path := tmp_path / name).write_bytes(b"[\x00\xff]")
    with pytest.raises(ValueError, match=rf"\{path.suffix} files can't be read"):
        tables.read(plain(), path)
