"""The arguments of `serve`, and the file that it keeps."""

import re
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import duelsampler as ds
from duelsampler.web import seating, serve
from tests.support import attach_random, on_ax, on_optuna, plain, play, truthful
from tests.web.browsers import eventually
from tests.web.serving import answer, api, as_text, get, is_listening, killed_afterwards, settings, winner


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"render": None}, "either render or render_trial"),
        ({"render_trial": str}, "either render or render_trial"),
        ({"render": None, "render_trial": str}, "has no trials"),
        ({"render": lambda setting: "", "contexts": ["cafe"]}, r"render\(setting, context\)"),
        ({"contexts": "cafe"}, "contexts"),
        ({"contexts": ["cafe", "cafe"]}, "different names"),
        ({"answer": "vote"}, "'pick', 'graded', 'rank' or 'slider'"),
        ({"n_options": 9}, "8"),
        ({"question": 5}, "question must be a sentence"),
        ({"personal": "yes"}, "personal"),
        ({"reference": 5}, "not int"),
        ({"public_url": "lab.example/test"}, "must look like https://"),
        ({"port": 99999}, "port must be"),
        ({"port": "8000"}, "port must be"),
        ({"host": None}, "host must be"),
        ({"render": None, "finished": True}, "Only a study with several objectives"),
        ({"finished": True}, "no trials to wait for"),
        ({"answer": "graded", "n_options": 3}, "compares two options"),
        ({"instructions": 5}, "instructions must be text"),
        ({"practice": -1}, "practice must be from 0"),
        ({"per_judge": 0}, "per_judge must be from 1"),
        ({"done_code": "C0DE"}, "done_code needs per_judge"),
        ({"per_judge": 1, "done_url": "javascript:alert(1)"}, "done_url must look like"),
        ({"checks": [{"x": 0, "y": 0}]}, "Check 1"),
        ({"checks": [({"x": 0, "y": 0}, {"x": 0})]}, "Check 1.*'y'"),
        ({"checks": [({"x": 0, "y": 0},) * 2]}, "same option twice"),
    ],
)
def test_a_bad_argument_is_named_and_changes_nothing(options, message, tmp_path):
    with pytest.raises((TypeError, ValueError), match=message):
        serve(duels := plain(), **{"render": as_text, "port": 0, "save_to": tmp_path / "run.json"} | options)
    assert (duels.pending, list(tmp_path.iterdir())) == ([], [])


def test_a_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as other, pytest.raises(OSError, match="Choose another port"):
        serve(plain(), as_text, port=other.getsockname()[1])


def test_it_prints_its_address_and_blocks_until_finish(capsys):
    with ThreadPoolExecutor() as thread:
        serving = thread.submit(serve, duels := plain(), as_text, "127.0.0.1", 0, n_options=8)
        printed = eventually(lambda: capsys.readouterr().out)
        url = re.match(r"Judge at (http://127.0.0.1:\d+/)\n", printed)[1]
        try:
            shown = settings(answer(url, 7))
            assert [get(url, path).status_code for path in ("", "results", "plots/peak.png")] == [200] * 3
            assert not serving.done()
        finally:
            api(url, "finish")
    assert (serving.result(), is_listening(url), winner(duels.history[0])) == (None, False, shown[7])
    assert "Pass save_to=" in printed


def test_a_repeated_request_counts_once(start):
    url = start(duels := plain()).owner
    token = api(url, "duel").json()["duel"]
    with ThreadPoolExecutor() as repeats:
        replies = list(repeats.map(lambda _: api(url, "answer", duel=token, verdict=0).status_code, range(4)))
    assert (replies, len(duels.history)) == ([200] * 4, 1)
    assert "first answer stands" in api(url, "answer", duel=token, verdict=1).text
    assert "Only your own" in api(url, "undo", duel=token, browser="other").text
    assert [api(url, "undo", duel=token).status_code for _ in range(2)] == [200] * 2
    assert duels.history == []


def test_an_idle_judges_duel_goes_to_another_and_both_answers_are_kept(start, monkeypatch):
    url = start(duels := plain()).owner
    monkeypatch.setattr(seating, "_IDLE_SECONDS", -1)
    view = api(url, "duel", browser="idle").json()
    assert answer(url, 0)["duel"] == view["duel"]
    api(url, "answer", browser="idle", duel=view["duel"], verdict=1)
    assert [winner(answer) for answer in duels.history] == settings(view)


def test_a_hundred_judges_at_once_each_get_their_own_duel(start):
    url = start(duels := plain()).owner
    for index in range(100):
        duels.attach([{"x": index / 100, "y": 0}, {"x": 0, "y": 1}])
    with ThreadPoolExecutor(8) as judges:
        tokens = set(judges.map(lambda tab: api(url, "duel", browser=tab).json()["duel"], range(100)))
    assert len(tokens) == 100
    assert "100" in api(url, "duel", browser="one more").text


def test_a_crowd_does_not_wait_for_a_slow_ask_and_every_answer_is_kept(make_in_memory, start, monkeypatch):
    def slow_ask(*_, **__):
        asking.set()
        release.wait(90)
        raise ds.NotReady

    def sit(name):
        return [settings(answer(url, browser=name, judge=name))[0] for _ in range(3)]

    url, names = start(duels := make_in_memory()).owner, "abcdef"
    for name in names[:2]:  # There are two duels, so each judge's third has to be made of their options.
        api(url, "duel", browser=name, judge=name)
    asking, release = threading.Event(), threading.Event()
    monkeypatch.setattr(duels, "ask", slow_ask)
    with ThreadPoolExecutor(len(names)) as judges:
        early = judges.submit(sit, "a")
        assert asking.wait(90), "This judge begins to wait before there is a crowd."
        picks = dict(zip(names[1:], judges.map(sit, names[1:]), strict=True)) | {"a": early.result()}
    history = duels.history
    release.set()
    assert {name: [winner(a) for a in history if a.judge == name] for name in names} == picks
    assert len({(a.judge, frozenset(map(str, a.duel.options))) for a in history}) == 18, "Nobody meets a duel twice."


def test_ctrl_c_soon_after_resuming_ends_quietly_and_says_how_to_go_on(tmp_path, capfd):
    attach_random(duels := plain(), 30, truthful)
    duels.save(path := tmp_path / "run.json")
    code = """
        import json, sys
        import duelsampler as ds
        from duelsampler.web import serve
        serve(ds.Optimizer.load(sys.argv[1]), json.dumps, port=0, save_to=sys.argv[1])
        """
    with killed_afterwards(code, path) as (server, url), ThreadPoolExecutor() as page:
        api(url, "status")
        for action in ("duel", "progress", "results"):  # Each waits for the first fit.
            page.submit(api, url, action)
        api(url, "status")
        server.send_signal(signal.SIGINT)
        assert server.wait(90) == 0
        assert "To go on, load that file" in server.stdout.read()
    assert (capfd.readouterr().err, len(ds.Optimizer.load(path).history)) == ("", 30)


def test_a_duel_that_a_new_space_forbids_is_not_shown_again(start):
    url = start(duels := plain()).owner
    token = answer(url)["duel"]
    duels.change_space({"x": ds.Float(2, 3), "y": ds.Float(0, 1)})
    api(url, "undo", duel=token)
    assert min(setting["x"] for setting in settings(api(url, "duel").json())) >= 2


def test_another_runs_file_is_refused_and_kept(tmp_path):
    play(other := plain(), 1)
    other.save(path := tmp_path / "run.json")
    before = path.read_bytes()
    with pytest.raises(ValueError, match=r"holds answers that this run lacks\. Load it with Optimizer\.load"):
        serve(plain(seed=1), as_text, port=0, save_to=path)
    assert path.read_bytes() == before
    with pytest.raises(ValueError, match="leave out save_to"):
        serve(on_optuna(), as_text, port=0, save_to=tmp_path / "study.json")


def test_answers_that_another_program_saves_meanwhile_are_kept(tmp_path, start):
    def elsewhere(judge):
        other = ds.Optimizer.load(path)
        other.tell(other.pending[0] if other.pending else other.ask(), winner=0, judge=judge)
        other.save(path)

    url = start(duels := plain(), save_to=(path := tmp_path / "run.json")).owner
    view = api(url, "duel", judge="page").json()
    elsewhere("paper")
    api(url, "answer", judge="page", duel=view["duel"], verdict=0)
    assert sorted(answer.judge for answer in ds.Optimizer.load(path).history) == ["page", "paper"]
    api(url, "undo", judge="page", duel=view["duel"])
    elsewhere("post")
    assert api(url, "results").json()["answers"] == 2
    for run in (duels, ds.Optimizer.load(path)):
        assert sorted(answer.judge for answer in run.history) == ["paper", "post"]


def test_an_ax_client_is_saved_before_the_page_moves_on(tmp_path, start):
    from ax.api.client import Client

    from duelsampler.integrations.ax import DuelExperiment

    shown = settings(answer(start(on_ax(), save_to=(path := tmp_path / "client.json")).owner, 1))
    assert [winner(a) for a in DuelExperiment(Client.load_from_json_file(str(path))).history] == shown[1:]


def test_answers_that_cannot_be_saved_are_rescued_at_the_end(tmp_path, capfd, monkeypatch):
    code = """
        import json, sys
        import duelsampler as ds
        from duelsampler.web import serve
        serve(ds.Optimizer({"x": ds.Float(0, 1)}), json.dumps, port=0, save_to=sys.argv[1])
        """
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    (folder := tmp_path / "drive").mkdir()
    with killed_afterwards(code, folder / "run.json") as (server, url):
        view = api(url, "duel").json()
        folder.rename(tmp_path / "unplugged")
        assert api(url, "answer", duel=view["duel"], verdict=0).status_code == 507
        assert api(url, "finish").status_code == 507
        server.send_signal(signal.SIGINT)
        assert server.wait(90) == 0
        last_words = server.stdout.read()
    rescued = re.search(r"it was saved to (\S+)\. ", capfd.readouterr().err)[1]
    assert f"The answers are in {rescued}." in last_words
    assert [winner(answer) for answer in ds.Optimizer.load(rescued).history] == settings(view)[:1]
