"""Tables as other programs lay them out, and winners that could be read in two ways."""

import numpy as np
import pytest

import duelsampler as ds
from duelsampler import tables
from duelsampler.tables.infer import infer
from duelsampler.tables.layouts import Layout
from duelsampler.tables.reading import TableFile
from tests.support import plain

WOODS = {"wood": ds.Categorical(["oak", "elm", "ash"])}


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "t.csv").write_text(text.replace(" / ", "\n"))
        return tmp_path / "t.csv"

    return save


def winners(path, space=None, **layout):
    duels = plain(space or infer(TableFile.load(path).headers).parameters)
    tables.read(duels, path, **layout)
    return [a.winner if a.winner is None else next(iter(a.duel.options[a.winner].values())) for a in duels.history]


@pytest.mark.parametrize(
    ("text", "layout"),
    [
        ("left,right,winner / oak,elm,left / elm,ash,Right", {}),
        ("Image Left,Image Right,winner / oak,elm,left / elm,ash,ash", {}),
        ("left_clip,right_clip,winner / oak,elm,a / elm,ash,right_clip", {}),
        ("model_b,model_a,winner,text_a,text_b / elm,oak,model_a,x,y / ash,elm,model_b,z,w", {}),
        ("player1,player2,winner / oak,elm,player1 / elm,ash,ash", {}),
        ("clip_0,clip_1,clip_2,winner / oak,elm,,oak / elm,oak,ash,clip_2", {}),
        ("Winner,Loser / oak,elm / ash,elm", {}),
        ("a,b,loser,winner / oak,elm,elm,oak / elm,ash,a,", {}),
        ("won,lost / oak,elm / ash,elm", {"columns": {"winner": "won", "loser": "Lost"}}),
        ("x_1,x_2,winner / oak,elm,1.0 / elm,ash,0", {"winner": {1: "a", 0: "B"}}),
        (
            "p,q,b,winner,pick / oak,elm,3,?,L / elm,ash,4,?,R",
            {"columns": {"a": "p", "b": "q", "winner": "pick"}, "winner": {"l": "a", "r": "b"}},
        ),
        (
            "p,q,winner,strength / oak,elm,a,high / elm,ash,b,low",
            {"columns": {"a_wood": "p", "b_wood": "q", "strength": ""}},
        ),
    ],
)
def test_each_layout_gives_the_same_winners(saved, text, layout):
    assert winners(saved(text), WOODS, **layout) == ["oak", "ash"]


def test_several_pairs_of_columns_are_parameters(saved):
    found = infer(TableFile.load(saved("gain_a,gain_b,room_1,room_2,winner / 1.5,3,x,y,a")).headers)
    assert found.parameters == {"gain": ds.Float(1.5, 3), "room": ds.Categorical(["x", "y"])}


@pytest.mark.parametrize("header", ["a,b", "left,right", "a_item,b_item", "clip_1,clip_2", "a_clip_id,b_clip_id"])
def test_numbered_things_are_choices(saved, header):
    assert winners(saved(f"{header},winner / 3,40,40 / 12,3.0,3 / 1.1,1.10,1.10")) == ["40", "3", "1.10"]


def test_a_changed_winner_and_loser_is_a_correction(saved):
    duels = plain(WOODS)
    tables.read(duels, saved("winner,loser / oak,elm"))
    assert tables.read(duels, saved("winner,loser / elm,oak"), correct=True) == 1
    assert [answer.duel.options[answer.winner] for answer in duels.history] == [{"wood": "elm"}]


@pytest.mark.parametrize(
    ("layout", "message"),
    [
        ({"columns": {"jugde": "who"}}, "named as 'jugde' has no use.*Did you mean 'judge'"),
        ({"columns": {"judge": "who", "context": "who"}}, "can't be both judge and context"),
        ({"columns": "a=left"}, "columns must be a dict"),
        ({"winner": {"1": "a"}}, "row 3, column 'winner': '2' is ambiguous.*--winner 1=a,2=b"),
        ({"winner": "names"}, "row 2, column 'winner': '1' is not one of this row's options, 'oak' and 'elm'"),
    ],
)
def test_a_mistaken_layout_is_named(saved, layout, message):
    with pytest.raises((TypeError, ValueError), match=message):
        winners(saved("who,left,right,winner / P,oak,elm,1 / P,oak,elm,2"), WOODS, **layout)


@pytest.mark.parametrize(
    ("rows", "meant"),
    [
        ("B,A,A / C,A,C", "AC"),  # C is no place.
        ("B,A,A / B,C,A", "BB"),  # The second A is no name.
        ("B,A,A / C,A,A / C,B,B", "AAB"),
        ("B,A,a / C,A,a / C,B,b", "BCB"),
        ("B,A,A / A,B,A", None),
        ("b,a,a / c,a,a", None),
        ("B,A,A / C,A,C / B,C,A", None),
        ("2,1,1 / 3,1,3", "13"),
        ("2,1,1 / 1,2,1", None),
        ("tie,hat,tie / hat,cap,cap", ["tie", "cap"]),
        ("tie,hat,tie / hat,cap,b", [None, "cap"]),
    ],
)
def test_the_whole_column_decides_between_names_and_places(saved, rows, meant):
    path = saved(f"a,b,winner / {rows}")
    if meant is None:
        with pytest.raises(ValueError, match=r"row 2, column 'winner'.*--winner names"):
            winners(path)
    else:
        assert winners(path) == list(meant)


def test_the_user_settles_what_the_column_does_not(saved):
    path = saved("a,b,winner / B,A,A / A,B,A")
    assert winners(path, winner="names") == ["A", "A"]
    assert winners(path, winner={"a": "a", "b": "b"}) == ["B", "A"]


@pytest.mark.parametrize("items", ["ab", "abc", "ABC", "012", ["left", "right", "tie", "b_item"]])
def test_no_names_make_a_table_misread(saved, tmp_path, items):
    """By name or by letter, it is read as it was meant, or refused. Our own export is never refused."""
    space, rng, read = {"item": ds.Categorical(list(items))}, np.random.default_rng(0), 0
    for by_name in [True, False] * 10:
        duels, lines = plain(space), ["a,b,winner"]
        for _ in range(12):
            pair, winner = rng.choice(list(items), 2, replace=False), rng.integers(2)
            duels.tell(duels.attach([{"item": item} for item in pair]), winner=winner)
            lines.append(f"{pair[0]},{pair[1]},{(pair if by_name else 'ab')[winner]}")
        meant = [answer.duel.options[answer.winner]["item"] for answer in duels.history]
        tables.write(duels, tmp_path / "own.csv")
        assert winners(tmp_path / "own.csv", space) == meant
        try:
            found = winners(saved("\n".join(lines)), space)
        except ValueError as error:
            assert "--winner names" in str(error)
        else:
            assert found == meant
            read += 1
    assert read >= (18 if len(items) > 2 else 0)


def test_letter_case_tells_items_apart_only_where_a_row_shows_that_it_does(saved):
    assert winners(saved("left,right,winner / Oak,elm,left / elm,oak,right")) == ["Oak", "Oak"]
    assert winners(saved("left,right,winner / qR,z,qR / Qr,qR,Qr / z,Qr,Qr")) == ["qR", "Qr", "Qr"]


def test_a_cell_may_hold_a_whole_book(saved):
    assert winners(saved(f"left,right,winner,prompt / oak,elm,oak,{'word ' * 100_000}")) == ["oak"]


def test_the_pair_whose_items_win_holds_the_options(saved):
    assert winners(saved("team_1,team_2,goals_1,goals_2,winner / x,y,1,0,x")) == ["x"]


def test_columns_of_numbers_become_a_range_when_they_are_named_as_a_parameter(saved):
    table = TableFile.load(saved("a,b,winner / 0.5,0.7,a"), layout=Layout.of({"a_gain": "a", "b_gain": "b"}))
    assert infer(table.headers).parameters == {"gain": ds.Float(0.5, 0.7)}
