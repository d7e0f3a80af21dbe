"""`duelsampler api`, as real processes on real databases."""

import contextlib
import json
import re
import shutil
import socket
import sys
from concurrent.futures import ThreadPoolExecutor

import optuna
import pytest

import duelsampler as ds
from duelsampler import tables
from duelsampler.service.runs import Runs
from tests.service.serving import ask, begin, play, service, winners
from tests.support import ROOT, SAMPLES, cone, free_port, open_storage, plain, run
from tests.web.browsers import eventually
from tests.web.serving import is_listening, running

SQUARE = "seed = 0\n[parameters]\nx = { low = 0, high = 1 }\ny = { low = 0, high = 1 }\n"
COMMAND = [sys.executable, "-m", "duelsampler"]
SITE = "https://app.example.org"


@pytest.fixture
def square(tmp_path):
    (path := tmp_path / "tuning.toml").write_text(SQUARE)
    return path


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    (path := tmp_path_factory.mktemp("service") / "tuning.toml").write_text(SQUARE)
    with service(path, "--origin", f"{SITE}/") as started:
        started.file = path.with_suffix(".sqlite3")
        yield started


def test_a_run_is_the_one_that_an_optimizer_would_have(client, tmp_path):
    person, twin = begin(client), plain()
    for arguments, said in [
        ({}, {"winner": 1, "strength": 2, "seconds": 1.5}),
        ({"n_options": 4, "context": "café"}, {"ranking": [2, [0, 3]], "failed": [1]}),
        ({"n_options": 5, "line": True}, {"winner": 3}),
        ({}, {"tie": True}),
    ]:
        answer, options = ask(client, person, **arguments)
        twin.tell(duel := twin.ask(**arguments), **said)
        assert (options, client.put(answer, json=said).status_code) == (list(duel.options), 204)
    found = client.get(f"{person}/recommendation", params={"context": "café"}).json()
    assert (found["params"], found["should_stop"]) == (twin.recommend(context="café").params, False)
    printed = run([*COMMAND, "best", client.file, "--study", person[5:], "--context", "café", "--json"]).stdout
    assert found == json.loads(printed) | {"should_stop": False}
    assert winners(client, person) == ["b", "c", "d", "tie"]
    (table := tmp_path / "t.csv").write_bytes(client.get(f"{person}/answers", headers={"Accept": "text/csv"}).content)
    assert tables.read(plain(), table) == 4


def test_an_answer_counts_once_until_it_is_undone(client):
    answer, _ = ask(client, person := begin(client))
    for winner in (0, 1, 0):
        assert [client.put(answer, json={"winner": winner}).status_code for _ in range(2)] == [204] * 2
        refused = client.put(answer, json={"winner": 1 - winner})
        assert (refused.status_code, "Undo that first" in refused.text) == (409, True)
        assert winners(client, person) == ["ab"[winner]]
        assert [client.delete(answer).status_code for _ in range(2)] == [204] * 2
        assert winners(client, person) == []


@pytest.mark.parametrize(
    ("route", "body", "cause"),
    [
        ("answer", {"winer": 0}, "Did you mean 'winner'"),
        ("answer", {"winner": "0"}, "winner must be a whole number"),
        ("answer", {"winner": True}, "winner must be a whole number"),
        ("answer", {"winner": 2}, "out of range"),
        ("answer", {"winner": 0, "tie": True}, "only one of them"),
        ("answer", {"ranking": [0, "b"]}, "ranking must be"),
        ("answer", {"winner": 0, "judge": "\ud83d"}, "judge"),
        ("answer", b'{"winner": 0, "seconds": NaN}', "seconds"),
        ("answer", {}, "needs an answer"),
        ("answer", [0], "expected"),
        ("answer", b"", "body is missing"),
        ("answer", b"{winner: 0}", "not valid JSON"),
        ("answer", b"[" * 9000, "body"),
        ("answer", b'{"judge": "caf\xe9"}', "body"),
        ("duels", {"n_options": 0}, "2 to 8"),
        ("duels", {"context": " "}, "must not be empty"),
        ("duels", {"finished": True}, "unknown key 'finished'"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_bad_input_is_named_and_changes_nothing(route, body, cause, client):
    answer, _ = ask(client, person := begin(client))
    before, content = client.get(f"{person}/answers").json(), body if isinstance(body, bytes) else json.dumps(body)
    request = ("PUT", answer) if route == "answer" else ("POST", f"{person}/duels")
    reply = client.request(*request, content=content, headers={"Content-Type": "application/json"})
    assert (reply.status_code in (400, 422), cause in reply.json()["detail"]) == (True, True), reply.text
    assert client.get(f"{person}/answers").json() == before


def test_a_form_is_told_to_be_json(client):
    assert "Content-Type: application/json" in client.put(ask(client, begin(client))[0], data={"winner": 0}).text


def test_a_large_body_is_refused_before_it_has_come(client):
    answer, _ = ask(client, begin(client))
    with socket.create_connection(("127.0.0.1", client.base_url.port), timeout=90) as link:
        link.sendall(f"PUT /{answer} HTTP/1.1\r\nHost: localhost\r\nContent-Length: 999999999\r\n\r\n".encode())
        assert link.recv(99).startswith(b"HTTP/1.1 413")
    assert client.put(answer, content=iter([b" " * 9000] * 2)).status_code == 413


def test_an_id_opens_its_own_run_and_no_other(client):
    optuna.create_study(storage=f"sqlite:///{client.file}", study_name="mine")
    first, second = begin(client), begin(client)
    answer, _ = ask(client, first)
    assert re.fullmatch("runs/[0-9a-f]{32}", first)
    assert client.put(answer.replace(first, second), json={"winner": 0}).status_code == 404
    for other in ("runs/mine", "runs/%25", "runs/%00", first[:-1]):
        assert {client.get(f"{other}/answers").status_code, client.delete(other).status_code} == {404}
    assert "mine" in optuna.get_all_study_names(f"sqlite:///{client.file}")


def test_an_erased_run_is_gone_from_the_file(client):
    answer, _ = ask(client, person := begin(client), context="at the audiologist's")
    client.put(answer, json={"winner": 0})
    assert b"audiologist" in client.file.read_bytes()
    assert [client.delete(person).status_code for _ in range(2)] == [204, 404]
    assert [text for text in (b"audiologist", person[5:].encode()) if text in client.file.read_bytes()] == []
    assert (client.put(answer, json={"winner": 0}).status_code, winners(client, begin(client))) == (404, [])


def test_only_a_named_sites_pages_may_call_it(client):
    for headers in ({"Origin": "https://other.example"}, {"Origin": "null"}, {"Host": "other.example"}):
        reply = client.post("runs", headers=headers)
        assert (reply.status_code, reply.headers.get("access-control-allow-origin")) == (403, None)
    reply = client.post("runs", headers={"Origin": SITE})
    assert (reply.status_code, reply.headers["access-control-allow-origin"]) == (201, SITE)


def test_the_description_has_every_route_and_every_field(client):
    described = client.get("openapi.json").json()
    assert {(method, path.removeprefix("/runs")) for path, own in described["paths"].items() for method in own} == {
        ("post", ""),
        ("delete", "/{run}"),
        ("post", "/{run}/duels"),
        ("put", "/{run}/duels/{id}/answer"),
        ("delete", "/{run}/duels/{id}/answer"),
        ("get", "/{run}/recommendation"),
        ("get", "/{run}/answers"),
    }
    fields = described["components"]["schemas"]["Advice"]["properties"]
    assert fields.keys() == client.get(f"{begin(client)}/recommendation").json().keys()


@pytest.mark.slow
def test_any_other_address_needs_a_key(square):
    with service(square, "--host", "0.0.0.0") as client:
        key = [client.process.stdout.readline() for _ in range(2)][1].split()[-1]
        for given, status in (("", 401), ("Bearer wrong", 401), (f"Bearer {key}", 201)):
            assert client.post("runs", headers={"Authorization": given}).status_code == status
    with service(square, key="k" * 16) as client:  # as behind a proxy
        assert client.get("openapi.json").status_code == 401
        assert client.post("runs", headers={"Authorization": "Bearer " + "k" * 16, "Host": "lab.example"}).is_success


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
@pytest.mark.slow
def test_two_processes_share_the_runs_and_a_kill_loses_no_answer(kind, square, location):
    flags = "--storage", location(kind)
    with contextlib.ExitStack() as stack, ThreadPoolExecutor(4) as pool:
        first, second = pool.map(lambda _: stack.enter_context(service(square, *flags)), range(2))
        person = begin(first)
        for _ in range(6):
            answer, _ = ask(second, person)
            replies = pool.map(lambda one, answer=answer: one.put(answer, json={"winner": 1}), [first, second] * 2)
            assert [reply.status_code for reply in replies] == [204] * 4
    square.write_text(SQUARE.replace("high = 1", "high = 0.25", 1))
    with service(square, *flags) as client:
        assert winners(client, person) == ["b"] * 6
        assert max(option["x"] for _ in range(3) for option in ask(client, person)[1]) <= 0.25
        assert (client.delete(person).status_code, optuna.get_all_study_names(flags[1])) == (204, [])


@pytest.mark.slow
def test_a_prior_is_made_from_the_stored_runs_and_the_next_person_starts_from_it(square):
    with service(square) as client:
        people = [begin(client) for _ in range(7)]
        for person in people[:6]:
            play(client, person, 10, cone)
    assert "from 6 judges" in run([*COMMAND, "prior", square, "-o", square.with_name("prior.json")]).stdout
    text = square.with_name("prior.json").read_text()
    assert [person for person in people if person[5:] in text] == []
    square.write_text('prior = "prior.json"\n' + SQUARE)
    with service(square) as client:
        assert cone(client.get(f"{begin(client)}/recommendation").json()["params"]) > -0.1


def test_version_4(tmp_path):
    storage = open_storage(shutil.copy(SAMPLES / "service-4.journal", str(tmp_path / "runs.journal")))
    [person] = Runs(storage)
    assert [(answer.winner, answer.duel.context) for answer in person.history] == [(1, "café")]
    assert (len(person.pending), person.backend.run.config.prior) == (1, ds.Prior.load(SAMPLES / "prior-4.json"))


@pytest.mark.slow
def test_the_loop_in_the_docs(tmp_path):
    page = (ROOT / "docs/personal.md").read_text()
    (path := tmp_path / "tuning.toml").write_text(re.search(r"```toml\n(.*?)```", page, re.DOTALL)[1])
    script = next(code for code in re.findall(r"```sh\n(.*?)```", page, re.DOTALL) if "curl" in code)
    with service(path) as client:
        script = script.replace("http://127.0.0.1:8000/", str(client.base_url))
        printed = run(["bash", "-euc", script.replace("curl ", "curl --fail --noproxy '*' ")]).stdout
    assert '"answers": 1' in printed
    assert optuna.get_all_study_names(f"sqlite:///{path.with_suffix('.sqlite3')}") == []


@pytest.mark.slow
def test_the_hearing_aid_wizard(tmp_path, new_page):
    def kept():
        page.wait_for("!document.querySelector('fieldset').disabled")
        return page.evaluate("JSON.parse(Object.values(localStorage)[0])")

    def answer(number):
        page.sees(f"Question {number} of 10")
        first, second = kept()["duel"]["options"]
        for button in ("Play A", "Play B", "B is clearer" if second["high_db"] > first["high_db"] else "A is clearer"):
            page.click(button)

    folder, site = ROOT / "examples/hearing_aid", f"http://127.0.0.1:{(port := free_port())}"
    files = [sys.executable, "-m", "http.server", str(port), "--bind", "127.0.0.1", "--directory", folder]
    with running(files), service(shutil.copy(folder / "tuning.toml", tmp_path), "--origin", site) as client:
        eventually(lambda: is_listening(site))
        page = new_page(f"{site}/?service={client.base_url}")
        for number in range(1, 4):
            answer(number)
        page.sees("Question 4")
        page.click("Undo")
        page.sees("Question 3")
        assert page.reload().faults() == []
        for number in range(3, 11):
            answer(number)
        page.sees("This is your setting")
        best = client.get((person := f"runs/{kept()['run']}") + "/recommendation").json()
        assert (best["answers"], best["params"]["high_db"] > 4) == (10, True)
        page.sees(f"high: {best['params']['high_db']:.1f} dB")
        page.click("Erase my answers")
        page.sees("Question 1 of 10")
        assert client.get(f"{person}/answers").status_code == 404
