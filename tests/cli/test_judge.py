"""`duelsampler judge`, with ImageMagick itself."""

import io
import json
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import numpy as np
import pytest
from PIL import Image

import duelsampler as ds
from tests.support import free_port
from tests.web.browsers import eventually

TUNING = """
question = "Which is nearer to the reference?"
command = ["convert", "{context}", "-channel", "R", "-evaluate", "set", "{red}%",
           "-channel", "G", "-evaluate", "set", "{green}%", "{output}"]
output = "png"
contexts = ["my photo.png"]
reference = "ideal.png"
seed = 0
[parameters]
red = { low = 0, high = 100, start = 90 }
green = { low = 0, high = 100, start = 10 }
"""
IDEAL = (70, 170, 200)


class Judge:
    """Simulated. It sees only the pictures, and picks the one nearer to IDEAL."""

    def __init__(self, address):
        transport = httpx.HTTPTransport(retries=7)
        self.client = httpx.Client(base_url=address, transport=transport, trust_env=False, timeout=120)

    def post(self, action, **body):
        return self.client.post(f"api/{action}", json={"browser": "tab", **body}).raise_for_status().json()

    def colour(self, item):
        return Image.open(io.BytesIO(self.client.get(item["url"]).content)).convert("RGB").getpixel((0, 0))

    def answer(self, count):
        for _ in range(count):
            view = self.post("duel")
            distances = [np.linalg.norm(np.subtract(self.colour(option), IDEAL)) for option in view["options"]]
            self.post("answer", duel=view["duel"], verdict=int(np.argmin(distances)))
        return view


@pytest.fixture
def judged(cli):
    """Runs `judge` while `visit` uses its page, and then presses Finish."""

    def run(line, visit):
        def visitor():
            judge = Judge(f"http://127.0.0.1:{port}/")
            with judge.client:
                try:
                    visit(judge)
                finally:
                    judge.post("finish")

        port = free_port()
        with ThreadPoolExecutor() as pool:
            visiting = pool.submit(visitor)
            printed = cli(f"judge {line} --port {port}")
            visiting.result()
        return printed

    return run


@pytest.fixture
def tuning():
    """In another folder than the command's."""
    Path("work").mkdir()
    Image.new("RGB", (8, 8), (0, 0, IDEAL[2])).save("work/my photo.png")
    Image.new("RGB", (8, 8), IDEAL).save("work/ideal.png")
    (path := Path("work/tuning.toml")).write_text(TUNING)
    return path


@pytest.mark.slow
def test_two_flags_of_imagemagick_over_two_days(cli, judged, tuning):
    def first_day(judge):
        assert judge.post("status")["question"] == "Which is nearer to the reference?"
        assert judge.colour(judge.answer(10)["reference"]) == IDEAL

    judged(tuning, first_day)
    out, err = judged(tuning, lambda judge: judge.answer(20))
    assert "Going on from 10 answers" in err
    assert "30 comparisons" in out
    found = json.loads(cli(f"best {tuning} --json").out)
    assert found["params"] == pytest.approx({"red": IDEAL[0] / 2.55, "green": IDEAL[1] / 2.55}, abs=15)
    assert found["beats_start"] > 0.9
    cli(f"report {tuning}")
    assert all(f'alt="{caption}"' in Path("report.html").read_text() for caption in ("Recommended", "Start"))


def test_the_owner_sees_why_the_program_fails(judged, tuning):
    def visit(judge):
        assert judge.post("duel")["stopped"]
        assert "unrecognized" in judge.post("status")["troubles"]["latest"][-1]

    tuning.write_text(TUNING.replace("-evaluate", "-evalute"))
    err = judged(tuning, visit).err
    assert "-evalute" in err.partition("unrecognized")[2]
    assert "Traceback" not in err
    assert not ds.Optimizer.load("work/tuning.json").history


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.slow
def test_a_table_is_read_while_the_page_is_served_and_a_signal_loses_nothing(cli, tuning, stop):
    command = [sys.executable, "-m", "duelsampler", "judge", tuning, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as server:
        try:
            judge = Judge(server.stdout.readline().split()[-1])
            judge.answer(1)
            Path("t.csv").write_text("judge,a_red,a_green,b_red,b_green,winner\nAna,0,0,30,60,b\n")
            cli(f"tell {tuning} t.csv")
            judge.answer(1)
            server.send_signal(stop)
            out, err = server.communicate(timeout=120)
        finally:
            server.kill()
    assert (server.returncode, "Traceback" in err) == (0, False)
    assert "3 comparisons" in out
    assert sorted(str(a.judge) for a in ds.Optimizer.load("work/tuning.json").history) == ["Ana", "None", "None"]


def test_ctrl_c_soon_after_resuming_ends_quietly(cli, tuning):
    rows = "".join(f"{red},0,{red + 5},60,b\n" for red in range(0, 80, 4))
    Path("t.csv").write_text(f"a_red,a_green,b_red,b_green,winner\n{rows}")
    cli(f"tell {tuning} t.csv")
    command = [sys.executable, "-m", "duelsampler", "judge", tuning, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as server:
        try:
            assert "Judge at" in server.stdout.readline()
            server.send_signal(signal.SIGINT)
            assert "Going on from 20 answers" in server.stderr.readline()
            assert "The answers are saved" in server.stderr.readline()
            server.send_signal(signal.SIGINT)
            assert (server.stderr.read().strip(), server.wait(120)) == ("", 130)
        finally:
            server.kill()
    assert len(ds.Optimizer.load("work/tuning.json").history) == 20


def test_a_folder_is_ranked_and_may_change(cli, judged):
    def add(name, distance):
        Image.new("RGB", (8, 8), (IDEAL[0] + distance, *IDEAL[1:])).save(Path("photos", name), "png")

    Path("photos/inner").mkdir(parents=True)
    names = ["-rf.png", "=1+1 <i>.PNG", "été, 2.png", "{output}.png"]
    for place, name in enumerate([*names, ".hidden.png", "inner/deep.png"], 1):
        add(name, 20 * place)
    Path("photos/notes.txt").write_text("From the garden")
    out, err = judged("photos", lambda judge: judge.answer(14))
    assert "4 image files, and not 'notes.txt'" in err
    table = out.partition("\nplace")[2]
    assert min(names, key=table.index) == names[0]

    add("late.png", 0)
    Path("photos", names[0]).unlink()
    judged("photos", lambda judge: judge.answer(10))
    found = json.loads(cli("best photos --json").out)
    assert (found["params"], found["answers"]) == ({"file": "late.png"}, 24)
    assert set(found["choices"]["file"]) == {"late.png", *names[1:]}
    cli("report photos")
    assert 'alt="1. late.png"' in (report := Path("report.html").read_text())
    assert "<i>" not in report


SITTING = """
files = "systems/"
strategy = "rank"
answer = "graded"
instructions = "Sit an arm's length from the screen."
practice = 1
per_judge = 6
done_code = "C1A2B3"
done_url = "https://example.org/done?id={judge}"
checks = [["near", "far"]]
"""


@pytest.fixture
def systems():
    """A picture's blue tells its scene."""
    for name, distance in {"near": 0, "middle": 40, "far": 80}.items():
        Path("systems", name).mkdir(parents=True)
        for scene, blue in {"hall": 200, "yard": 201}.items():
            Image.new("RGB", (8, 8), (IDEAL[0] + distance, IDEAL[1], blue)).save(f"systems/{name}/{scene}.png")


def strategy_in(file):
    return ds.Optimizer.load(file).backend.run.config.strategy


def test_a_whole_sitting_on_a_folder_of_systems(cli, judged, systems):
    def visit(judge):
        assert judge.post("welcome", judge="P1")["instructions"] == "Sit an arm's length from the screen."
        for _ in range(8):
            view = judge.post("duel", judge="P1")
            first, second = map(judge.colour, view["options"])
            assert (view["answer"], first[2]) == ("graded", second[2])
            said = {"verdict": int(second < first), "strength": abs(first[0] - second[0]) // 40, "seconds": 1.5}
            judge.post("answer", judge="P1", duel=view["duel"], **said)
        assert judge.post("duel", judge="P1")["done"] == {"code": "C1A2B3", "url": "https://example.org/done?id=P1"}

    Path("study.toml").write_text(SITTING)
    out, err = judged("study.toml", visit)
    assert "Taking 3 subfolders as systems, on the 2 image files" in err
    assert "To go on, run the same command again" in out
    answers = ds.Optimizer.load("study.json").history
    assert len(answers) == 6  # Neither the practice nor the check teaches.
    assert {(a.judge, a.duel.context, a.seconds) for a in answers} == {("P1", "hall.png", 1.5), ("P1", "yard.png", 1.5)}
    assert all(answer.strength for answer in answers)
    assert strategy_in("study.json") == "rank"
    assert [row["setting"]["system"] for row in json.loads(cli("rank study.toml --json").out)] == [
        "near",
        "middle",
        "far",
    ]


def test_a_folder_keeps_its_strategy_until_another_is_named(judged, systems):
    for flag, strategy in (("", "auto"), ("--rank", "rank"), ("", "rank"), ("--no-rank", "auto")):
        judged(f"systems {flag}", lambda judge: judge.answer(1))
        assert strategy_in("systems/.duelsampler.json") == strategy
    assert len(ds.Optimizer.load("systems/.duelsampler.json").history) == 4


def test_the_owner_can_list_whom_to_pay_and_judges_see_no_files_name(cli, mistake, judged, systems):
    def visit(judge):
        view = judge.post("duel", judge="=P1")
        judge.post("answer", judge="=P1", duel=view["duel"], verdict=0)
        assert "png" not in json.dumps([view, judge.post("duel", judge="=P1")])

    Path("study.toml").write_text(SITTING)
    judged("study.toml", visit)
    for _ in range(2):
        cli("export study.toml --judges")
    assert Path("judges.csv").read_text().splitlines()[1].startswith("'=P1,no,0,1,0,0,0,,20")
    cli("export study.toml")
    assert "not an earlier table of judges" in mistake("export study.toml --judges -o answers.csv")


@pytest.mark.slow
def test_the_question_and_the_kind_of_answer_outlast_a_restart(cli, judged, systems):
    def visit(judge):
        view = judge.post("duel")
        asked.append((judge.post("status")["question"], view["answer"], len(view["options"])))
        judge.post("answer", duel=view["duel"], verdict="skip")

    asked = []
    for flags in ("--question Sharper? --answer rank --options 3", "", "--answer graded"):
        judged(f"systems {flags}", visit)
    assert asked == [("Sharper?", "rank", 3), ("Sharper?", "rank", 3), ("Sharper?", "graded", 2)]
    cli("report systems")
    assert "<h1>Sharper?</h1>" in Path("report.html").read_text()


def test_a_file_that_is_damaged_later_is_left_out_at_the_next_start(cli, judged, systems):
    judged("systems/near", lambda judge: None)
    Image.new("RGB", (8, 8)).save("systems/near/new.png")
    Path("systems/near/hall.png").write_bytes(b"?")
    assert "Left out: systems/near/hall.png" in judged("systems/near", lambda judge: judge.answer(1)).err
    assert set(json.loads(cli("best systems/near --json").out)["choices"]["file"]) == {"new.png", "yard.png"}


SLOW_PROGRAM = """
command = ["sh", "-c", "echo $$ >> pids; exec sleep 600", "{x}", "{output}"]
output = "png"
timeout = 600
[parameters]
x = { low = 0, high = 1 }
"""


@pytest.mark.parametrize(
    ("verb", "stop"), [("judge", signal.SIGINT), ("judge", signal.SIGHUP), ("report", signal.SIGTERM)]
)
@pytest.mark.slow
def test_no_program_outlasts_the_command(verb, stop, cli):
    Path("t.toml").write_text(SLOW_PROGRAM)
    Path("t.csv").write_text("a_x,b_x,winner\n0,1,b\n")
    cli("tell t.toml t.csv")
    command = [sys.executable, "-m", "duelsampler", verb, "t.toml", *["--port", "0"] * (verb == "judge")]
    default = lambda: signal.signal(stop, signal.SIG_DFL)  # noqa: E731  # The tests may run under nohup.
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True, preexec_fn=default) as process,
        ThreadPoolExecutor() as pool,
    ):
        try:
            if verb == "judge":
                pool.submit(Judge(process.stdout.readline().split()[-1]).post, "duel")
            eventually(lambda: Path("pids").exists() and Path("pids").read_text())
            process.send_signal(stop)
            process.communicate(timeout=120)
        finally:
            process.kill()
    assert [pid for pid in Path("pids").read_text().split() if Path("/proc", pid).exists()] == []
