"""Old comparisons and ratings, with one command."""

import json
from pathlib import Path

import numpy as np
import pytest

from tests.support import ROOT

DATA = ROOT.parent / "shared" / "data"
recorded = pytest.mark.skipif(not DATA.exists(), reason="The recorded answers are not part of this repository.")


def test_the_space_is_inferred_and_the_peak_found(cli):
    rng, lines = np.random.default_rng(0), ["Old notes", "A gain;A room;B gain;B room;Winner;Weather"]
    for _ in range(60):
        options = [(rng.uniform(-10, 10), rng.choice(["small", "large"])) for _ in "ab"]
        winner = "AB"[np.argmax([-abs(gain - 4) + 3 * (room == "large") + rng.normal() for gain, room in options])]
        lines.append("".join(f"{gain:.2f};{room};" for gain, room in options).replace(".", ",") + f"{winner};fine")
    Path("old.csv").write_text("\r\n".join(lines), encoding="utf-8-sig")
    out, err = cli("best old.csv --json")
    assert json.loads(out)["params"] == {"gain": pytest.approx(4, abs=1.5), "room": "large"}
    assert all(text in err for text in ("gain: numbers from -9.", "room: 2 choices: large, small", "'Weather'"))
    assert [path.name for path in Path().iterdir()] == ["old.csv"]
    Path("few.csv").write_text("a_x,b_x,winner\n1,2,a\n")
    assert "'Zed' has no answers yet" in cli("best few.csv --judge Zed").err


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a_x,b_x,winner\n1,2,\n", "t.csv has no answers yet"),
        ("one,other,winner\n1,2,a\n", "holds options. Its columns are 'one', 'other', 'winner'. Say which is which"),
        ("Votes\nwho;clip_1;clip_2;pick\nP;x;y;0,5\n", "as in --columns a=clip_1,b=clip_2,winner=COLUMN"),
        ("x,rating\n1,5\n1,6\n", "t.csv: The space holds only one setting"),
        ("x,rating\n1,5\n2,good\n", "t.csv, row 3, column 'rating'"),
    ],
)
def test_a_table_that_gives_no_result(mistake, text, message):
    Path("t.csv").write_text(text)
    assert message in mistake("best t.csv")


@recorded
def test_the_recorded_listening_test(cli):
    out, err = cli(f"best {DATA}/sound/first-round.csv")
    assert "mode: 8 choices" in err
    assert out.startswith("2,240 comparisons from 20 named judges, in 4 contexts.")
    places = out.partition("\nplace")[2].splitlines()[1:9]
    assert ["mono" in place for place in places] == [False] * 6 + [True] * 2


@recorded
def test_the_recorded_coffee_ratings_give_no_sure_answer(cli):
    out, err = cli(f"best {DATA}/coffee/ratings.csv --json")
    found = json.loads(out)
    assert "celsius: whole numbers from 87 to 93" in err
    assert (found["answers"], list(found["params"])) == (118 * 27, ["celsius", "strength", "extraction"])
    assert "differences are small" in found["summary"] and "stop" not in found["summary"]
    assert found["intervals"]["celsius"][1] - found["intervals"]["celsius"][0] >= 3
