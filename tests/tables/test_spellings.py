"""Tables as people and spreadsheets really save them."""

import openpyxl
import pytest

import duelsampler as ds
from duelsampler import tables
from duelsampler.tables.infer import infer
from duelsampler.tables.reading import TableFile
from tests.support import plain

SPACE = {"bass_db": ds.Float(-12, 12), "taps": ds.Int(1, 5000), "room": ds.Categorical(["small", "très grand"])}
GRID = [
    ["judge", "a_bass_db", "a_taps", "a_room", "b_bass_db", "b_taps", "b_room", "winner"],
    ["Zoë", "-3.5", "3", "small", "2.125", "1200", "très grand", "b"],
    ["Zoë", "0", "8", "très grand", "12", "3", "small", "tie"],
]
MEANT = [
    (
        "Zoë",
        ((1,), (0,)),
        {"bass_db": -3.5, "taps": 3, "room": "small"},
        {"bass_db": 2.125, "taps": 1200, "room": "très grand"},
    ),
    (
        "Zoë",
        ((0, 1),),
        {"bass_db": 0.0, "taps": 8, "room": "très grand"},
        {"bass_db": 12.0, "taps": 3, "room": "small"},
    ),
]


def text(grid=GRID, between=",", end="\n"):
    return "".join(between.join(row) + end for row in grid)


CLEAN = text()
SPELLINGS = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "semicolons and decimal commas": text(between=";").replace(".", ","),
    "semicolons and decimal points": text(between=";"),
    "thousands": text(between=";").replace(".", ",").replace("1200", "1.200,0"),
    "tabs": text(between="\t"),
    "tabs and decimal commas": text(between="\t").replace(".", ","),
    "quoted decimal commas": text([[f'"{cell.replace(".", ",")}"' for cell in row] for row in GRID]),
    "CRLF": text(end="\r\n"),
    "CR": text(end="\r"),
    "no last line end": CLEAN.rstrip(),
    "column order": text([row[::-1] for row in GRID]),
    "letter case": text(
        [[name.upper() for name in GRID[0]], *([row[0], *map(str.title, row[1:])] for row in GRID[1:])]
    ),
    "words in the header": text([[name.replace("_", " ") for name in GRID[0]], *GRID[1:]]),
    "spaces": text(between=" , ", end=" \n"),
    "empty rows": text(end="\n,,,\n\n"),
    "extra columns": text(
        [["", *row, note] for row, note in zip(GRID, ["notes", "winner, really".join('""'), ""], strict=True)]
    ),
    "title and footer": "sep=,\nListening test, May\nWinner,to be announced\n\n" + CLEAN + "Typed up by Ana\n",
    "two files joined": text(GRID[:2]) + text([GRID[0], GRID[2]]),
    "3.0 for an integer": CLEAN.replace(",3,", ",3.0,").replace("1200", "1.2E+03"),
    "typographic": CLEAN.replace("-3", "−3").replace("très ", "tre\u0300s\u00a0").replace("\nZoë,0", "\nZoe\u0308,0"),
    "a last digit": CLEAN.replace(",12,", ",12.0000000001,"),
}


def read(path, space=SPACE, **options):
    duels = plain(space)
    tables.read(duels, path, **options)
    return [(answer.judge, answer.order, *answer.duel.options) for answer in duels.history]


def saved(tmp_path, content, encoding="utf-8"):
    (tmp_path / "t.csv").write_bytes(content.encode(encoding))
    return tmp_path / "t.csv"


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_each_spelling_gives_the_same_answers(tmp_path, spelling):
    assert repr(read(saved(tmp_path, SPELLINGS[spelling]))) == repr(MEANT)


def test_a_workbook_with_notes_and_a_sheet_for_each_answer(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me", "The winner is a or b."])
    for row in GRID[1:]:
        sheet = book.create_sheet()
        for cells in (
            ["Listening test"],
            [],
            [None, *GRID[0]],
            [None, *(float(c) if c[-1].isdigit() else c for c in row)],
        ):
            sheet.append(cells)
    book.save(path := tmp_path / "t.xlsx")
    assert repr(read(path)) == repr(MEANT)
    sheet["I4"] = 1
    book.save(path)
    with pytest.raises(ValueError, match="sheet 'Sheet2', row 4, column 'winner'"):
        read(path)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_named_not_guessed(tmp_path, encoding):
    path = saved(tmp_path, CLEAN, encoding)
    with pytest.raises(ValueError, match=r"not UTF-8 text.*encoding="):
        read(path)
    assert read(path, encoding=encoding) == MEANT


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (",b\n", ",1\n", r"row 2, column 'winner': '1' is ambiguous.*letter"),
        (",b\n", ",0\n", r"row 2, column 'winner': '0' is ambiguous"),
        (",b\n", ",c\n", r"row 2, column 'winner': 'c' is not one of this row's options"),
        ("1200", '"1,200"', r"row 2, column 'b_taps': '1,200' could be 1.200 or 1200"),
        ("-3.5", "-3,5", r"row 2: it has more cells than the header"),
        ("-3.5", "", r"row 2, column 'a_bass_db': the cell is empty"),
        ("-3.5", "NaN", r"row 2, column 'a_bass_db': 'NaN' is not a number"),
        ("-3.5", "1e999", r"row 2, column 'a_bass_db': '1e999' is not a number"),
        ("-3.5", "3 dB", r"row 2, column 'a_bass_db': '3 dB' is not a number"),
        (",8,", ",8.5,", r"row 3, column 'a_taps': .*whole number"),
        (",small,tie", ",tiny,tie", r"row 3, column 'b_room': .*'tiny'"),
        ("Zoë,0", "Z" * 201 + ",0", r"row 3, column 'judge': The limit is 200"),
        ("Zoë,-3", '"Zoë,-3', r"row 2: a quotation mark is never closed"),
        ("b_taps", "b_tabs", r"row 1: there is no column 'b_taps'. Is 'b_tabs' meant"),
        ("judge", "Winner", r"row 1: there are two columns 'winner'"),
        ("winner", "choice", r"no header row with a column 'winner'"),
        ("Zoë,0", "Zoë,0%%", r"row 3, column 'a_bass_db': '0%%' is not a number"),
        (CLEAN, "", r"no header row"),
    ],
)
def test_a_mistake_is_named(tmp_path, old, new, message):
    with pytest.raises(ValueError, match=message):
        read(saved(tmp_path, CLEAN.replace(old, new)))


@pytest.mark.parametrize("name", ["t.xlsx", "t.xls"])
def test_a_file_that_is_no_workbook(tmp_path, name):
    with pytest.raises(ValueError, match=name):
        read(saved(tmp_path, CLEAN).rename(tmp_path / name))


@pytest.mark.parametrize(
    ("cells", "meant"),
    [
        ("Option C.,,,", ((2,), (0, 1))),
        ("417,,,", ((1,), (0, 2))),
        ("Stereo,,,", ((1,), (0, 2))),
        ("a,,b,", ((0,), (2,), (1,))),
        ("Draw,,,c", ((0, 1),)),
        (",cab,,", ((2,), (0,), (1,))),
        (",902 > 417 = 288,,", ((2,), (0, 1))),
        ('c,"C, A",,b', ((2,), (0,))),
        ("a,cab,,", "column 'ranking': the ranking disagrees"),
        (",c > a,,", "column 'ranking': 'c > a' leaves out option b"),
        (",a < b < c,,", "column 'ranking': '<' is not one"),
        ("a,,,a", "column 'winner': the winner can't"),
    ],
)
def test_ways_to_write_an_answer(tmp_path, cells, meant):
    path = saved(
        tmp_path, f"a,b,c,code_a,code_b,code_c,winner,ranking,worst,failed\nmono,stereo,5.1,288,417,902,{cells}"
    )
    space = {"mode": ds.Categorical(["mono", "stereo", "5.1"])}
    if isinstance(meant, str):
        with pytest.raises(ValueError, match=meant):
            read(path, space)
    else:
        assert read(path, space)[0][1] == meant


@pytest.mark.parametrize(
    "spelling", sorted(SPELLINGS.keys() - {"a last digit", "letter case", "words in the header", "typographic"})
)
def test_each_spelling_gives_the_same_space(tmp_path, spelling):
    found = infer(TableFile.load(saved(tmp_path, SPELLINGS[spelling])).headers).parameters
    assert found == {"bass_db": ds.Float(-3.5, 12), "taps": ds.Int(3, 1200, log=True), "room": SPACE["room"]}


def test_remarks_beside_ratings_are_not_parameters(tmp_path):
    rows = [
        f"{n},{2 ** (n % 4)},{n % 2 == 0},sample {n},{'odd' * (n == 3)},2024-05-0{n % 2 + 1},{n % 3},{n % 5}"
        for n in range(9)
    ]
    path = saved(tmp_path, "\n".join(["line,dose,warm,label,smell,Date,seat,rating", *rows]))
    headers = TableFile.load(path).headers
    assert infer(headers, ["Seat"]).parameters == {"dose": ds.Int(1, 8), "warm": ds.Categorical([False, True])}
    with pytest.raises(ValueError, match="row 4, column 'dose': 'n/a' is not a number"):
        infer(TableFile.load(saved(tmp_path, path.read_text().replace("\n2,4,", "\n2,n/a,"))).headers)


def workbook(tmp_path, rows, prepare):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    prepare(book.active)
    book.save(tmp_path / "t.xlsx")
    return tmp_path / "t.xlsx"


def test_merged_cells_hold_for_each_of_their_rows(tmp_path):
    def merge(page):
        for cells in ("A1:E1", "A3:A6", "E3:E4", "E6:E7", "B4:B5", "C4:C5", "D4:D5"):
            page.merge_cells(cells)

    rows = [
        ["A title"],
        ["judge", "a_x", "b_x", "winner", "context"],
        ["Ana", 1, 2, "a", "cafe"],
        [None, 2, 3, "b"],
        [],
    ]
    rows += [[None, 3, 4, "a", "park"], ["Ben", 4, 5, "a"], [None, 5, 6, "a"]]
    tables.read(duels := plain({"x": ds.Int(0, 9)}), workbook(tmp_path, rows, merge))
    assert [(answer.judge, answer.duel.context) for answer in duels.history] == [
        *[("Ana", "cafe")] * 2,
        ("Ana", "park"),
        ("Ben", "park"),
        (None, None),
    ]


def test_a_formula_without_a_value_is_refused_where_it_is_read(tmp_path):
    space, rows = {"x": ds.Int(0, 9)}, [["a_x", "b_x", "winner", "sum"], [1, 2, "a", "=A2+B2"]]
    assert len(read(workbook(tmp_path, rows, lambda _: None), space)) == 1
    with pytest.raises(ValueError, match="row 3, column 'winner': the formula has no stored value"):
        read(workbook(tmp_path, [*rows, [1, 2, '=IF(A3>B3,"a","b")']], lambda _: None), space)


@pytest.mark.parametrize(
    ("parameter", "meant"),
    [
        (ds.Float(0, 1), [0.1, 0.255]),
        (ds.Float(0, 2), [0.1, 0.255]),
        (ds.Float(0, 100), [10, 25.5]),
        (ds.Ordinal([0.1, 0.255]), [0.1, 0.255]),
        (ds.Ordinal([10, 25.5]), [10, 25.5]),
        (ds.Categorical(["10%", "25.5%"]), ["10%", "25.5%"]),
    ],
)
def test_percentages_are_numbers(tmp_path, parameter, meant):
    def as_percent(page):
        page["A2"].number_format = page["B2"].number_format = "0.0%"

    book = workbook(tmp_path, [["a_x", "b_x", "winner"], [0.1, 0.255, "a"]], as_percent)
    for path in (book, saved(tmp_path, "a_x;b_x;winner\n10%;25,5 %;a\n")):
        assert [option["x"] for option in read(path, {"x": parameter})[0][2:]] == meant
        assert infer(TableFile.load(path).headers).parameters == {"x": ds.Float(0.1, 0.255)}


def test_a_row_that_compares_an_option_with_itself_is_left_out(tmp_path):
    path = saved(tmp_path, CLEAN + "Zoë,1,3,small,1.0,3,Small,a\nZoë,99,3,control,99,3,control,tie\n")
    with pytest.warns(UserWarning, match="Left out 2 rows that compare an option with itself"):
        assert read(path) == MEANT
    with pytest.raises(ValueError, match="row 2, column 'c': option c is the same as option a"):
        read(saved(tmp_path, "a,b,c,winner\n1,2,1,b\n"), {"x": ds.Int(0, 9)})
