"""The page in real Chromium, against a real server on loopback."""

import contextlib
import io
import json
import re
import subprocess
import threading
import time
import wave

import httpx
import pytest
from matplotlib.figure import Figure
from PIL import Image
from playwright.sync_api import expect

import duelsampler as ds
from duelsampler.web import serve
from tests.support import free_port, on_optuna, plain, play, python


def as_text(setting):
    return json.dumps(setting)


def api(url, action, **body):
    address, _, query = url.partition("?")
    return httpx.post(f"{address}api/{action}?{query}", json={"browser": "b", **body}, timeout=90, trust_env=False)


@pytest.fixture
def start():
    running = []

    def start_server(duels, render=as_text, **options):
        thread = threading.Thread(target=serve, args=(duels, render), kwargs={"port": 0, **options}, daemon=True)
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            thread.start()
            while thread.is_alive() and "\n" not in printed.getvalue():
                time.sleep(0.01)
        url = re.sub(r"//[^:]+", "//127.0.0.1", printed.getvalue().split()[2])
        running.append((url, thread))
        return url

    yield start_server
    for url, thread in running:
        with contextlib.suppress(httpx.TransportError):
            api(url, "finish")
        thread.join(30)
        assert not thread.is_alive()


def settle(page):
    expect(page.locator("#options")).to_have_attribute("aria-busy", "false")


def on_screen(page):
    settle(page)
    return [json.loads(text) for text in page.locator(".text").all_inner_texts()]


def press(page, key):
    settle(page)
    page.keyboard.press(key)
    settle(page)


def test_every_verb_by_keyboard(make_in_memory, start, new_page):
    duels = make_in_memory()
    page = new_page(start(duels) + "?judge=first+seat")
    for key, side in (("ArrowLeft", 0), ("ArrowRight", 1)):
        shown = on_screen(page)
        press(page, key)
        answer = duels.history[-1]
        assert answer.duel.options[answer.order[0][0]] == shown[side]
        assert [answer.duel.options[index] for index in answer.shown] == shown
        assert answer.judge == "first seat"
    shown = on_screen(page)
    press(page, "t")
    assert duels.history[-1].order == ((0, 1),)
    press(page, "u")
    assert (on_screen(page), len(duels.history)) == (shown, 2)
    press(page, "s")
    assert on_screen(page) != shown
    press(page, "u")
    press(page, "Shift+Digit1")
    press(page, "ArrowRight")
    assert [duels.history[-1].duel.options[index] for index in duels.history[-1].failed] == shown[:1]
    expect(page.locator("#count")).to_have_text("3 answers so far.")

    page.get_by_role("link", name="Results").click()
    expect(page.locator("table tr")).to_have_count(3)
    assert json.loads(page.locator(".text").nth(1).inner_text()) == duels.recommend().params
    page.get_by_text("Plots").click()
    expect(page.locator("#plots img")).to_have_count(3)
    page.evaluate("Promise.all([...document.images].map(image => image.decode()))")
    page.go_back()
    settle(page)
    page.get_by_role("button", name="Finish").click()
    page.get_by_role("button", name="End the test").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Finished: the results")
    assert len(duels.history) == 3


def test_four_options_by_touch_on_a_phone(start, new_page):
    page = new_page(start(duels := plain(), n_options=4), viewport={"width": 360, "height": 640}, has_touch=True)
    shown = on_screen(page)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.get_by_role("button", name="C is best").tap()
    expect(page.locator("#count")).to_have_text("1 answer so far.")
    assert duels.history[0].duel.options[duels.history[0].order[0][0]] == shown[2]


def test_double_clicks_and_reloads_count_once(start, new_page):
    page = new_page(start(duels := plain()))
    shown = on_screen(page)
    page.reload()
    assert on_screen(page) == shown
    page.locator(".pick").first.dblclick(delay=150)
    settle(page)
    assert [answer.duel.options[answer.order[0][0]] for answer in duels.history] == shown[:1]


def test_a_killed_server_loses_nothing(tmp_path, new_page):
    code = """
        import json, os, sys
        import duelsampler as ds
        from duelsampler.web import serve
        from tests.support import plain
        path, port = sys.argv[1:]
        serve(ds.Optimizer.load(path) if os.path.exists(path) else plain(), json.dumps, port=int(port), save_to=path)
        """
    command = python(code, path := tmp_path / "run.json", free_port())
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            page = new_page(server.stdout.readline().split()[-1])
            press(page, "ArrowLeft")
            shown = on_screen(page)
        finally:
            server.kill()
    page.keyboard.press("ArrowRight")
    expect(page.get_by_role("alert")).to_contain_text("not answering")
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as server:
        try:
            expect(page.locator("#count")).to_have_text("2 answers so far.")
        finally:
            server.send_signal(2)
    assert server.returncode == 0
    last = ds.Optimizer.load(path).history[1]
    assert last.duel.options[last.order[0][0]] == shown[1]
    with pytest.raises(ValueError, match="holds answers that this run lacks"):
        serve(plain(seed=1), as_text, save_to=path)


def test_pictures_are_blind_and_flip_in_place(tmp_path, start, new_page):
    def render_trial(number):
        Image.new("RGB", (40, 30), (number * 90, 0, 0)).save(path := tmp_path / "telling-name.png")
        return path

    url = start(duels := on_optuna({"secret_knob": ds.Float(0, 1)}), None, render_trial=render_trial)
    settle(page := new_page(url))
    sent = page.content() + api(url, "duel").text
    assert not any(word in sent for word in ("secret_knob", "telling-name", "trial", duels.pending[0].id))
    first, second = (page.locator("img").nth(i) for i in (0, 1))
    assert len({page.request.get(url + image.get_attribute("src")).body() for image in (first, second)}) == 2
    press(page, "f")
    box = first.bounding_box()
    assert (first.is_visible(), second.is_visible()) == (True, False)
    press(page, "f")
    assert (first.is_visible(), second.bounding_box()) == (False, box)


def test_sounds_switch_at_the_same_position(tmp_path, start, new_page):
    with wave.open(str(path := tmp_path / "silence.wav"), "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(16_000 * 120))
    page = new_page(start(plain(), lambda setting: path))
    press(page, "f")
    page.evaluate("document.querySelector('audio').currentTime = 60")
    press(page, "f")
    page.locator("audio").first.evaluate("a => a.paused || new Promise(done => a.onpause = done)")
    assert page.locator("audio").nth(1).evaluate("a => !a.paused && a.currentTime >= 60")


RECORD_A_CLIP = """async () => {
  const canvas = document.body.appendChild(document.createElement("canvas"));
  const brush = canvas.getContext("2d");
  const recorder = new MediaRecorder(canvas.captureStream(), { mimeType: "video/webm" });
  const recorded = new Promise((done) => (recorder.ondataavailable = done));
  recorder.start();
  for (let frame = 0; frame < 60; frame++) {
    brush.fillRect(frame, frame, 9, 9);
    await new Promise(requestAnimationFrame);
  }
  recorder.stop();
  return [...new Uint8Array(await (await recorded).data.arrayBuffer())];
}"""


def test_videos_play_in_place(tmp_path, start, new_page):
    (path := tmp_path / "clip.webm").write_bytes(bytes(new_page("about:blank").evaluate(RECORD_A_CLIP)))
    page = new_page(start(plain(), lambda setting: path))
    press(page, "f")
    expect(page.locator(".front video")).to_have_js_property("videoWidth", 300)
    expect(page.locator(".front video")).to_have_js_property("paused", False)


@pytest.mark.parametrize("make_picture", [Figure, lambda: Image.new("CMYK", (4, 4))])
def test_pictures_in_memory(start, make_picture):
    url = start(plain(), lambda setting: make_picture())
    assert httpx.get(url + api(url, "duel").json()["options"][0]["url"], trust_env=False).content.startswith(b"\x89PNG")


def test_users_text_stays_text(start, new_page):
    markup = "<img src=x onerror=alert(1)>"
    page = new_page(start(plain({markup: ds.Float(0, 1)}), lambda setting: markup))
    settle(page)
    page.get_by_label("Your name").fill(markup)
    page.keyboard.press("Enter")
    press(page, "ArrowLeft")
    assert page.locator(".text").all_inner_texts() == [markup] * 2
    page.get_by_role("link", name="Results").click()
    expect(page.locator("td").first).to_have_text(markup)
    assert page.locator("img[src=x]").count() == 0


def test_a_render_that_raises(start, new_page, caplog):
    def render(setting):
        raise OSError("out of ink")

    page = new_page(start(duels := plain(), render))
    expect(page.locator("#cause")).to_contain_text("out of ink")
    assert "out of ink" in caplog.text
    assert (duels.history, duels.pending) == ([], [])


def test_a_slow_render_shows_progress_and_blocks_no_other_judge(start, new_page):
    entered, release = threading.Event(), threading.Event()

    def render(setting):
        if not entered.is_set():
            entered.set()
            release.wait(90)
        return as_text(setting)

    url = start(duels := plain(), render)
    slow = new_page(url + "?judge=slow")
    expect(slow.get_by_role("progressbar")).to_be_visible()
    assert entered.wait(90)
    press(quick := new_page(url + "?judge=quick"), "ArrowLeft")
    assert [answer.judge for answer in duels.history] == ["quick"]
    release.set()
    assert on_screen(slow) != on_screen(quick)


def test_it_says_when_more_answers_would_change_little(start, new_page):
    duels = plain({"n": ds.Int(0, 3)})
    play(duels, 30, lambda setting: -abs(setting["n"] - 1))
    expect(new_page(start(duels)).locator("#enough")).to_contain_text("would change little")


def test_guards(start):
    url = start(duels := plain())
    answer = {"browser": "b", "duel": api(url, "duel").json()["duel"], "verdict": 0}
    with httpx.Client(base_url=url, trust_env=False) as client:
        for headers in ({"Origin": "http://other.example"}, {"Host": "other.example"}, {"Sec-Fetch-Site": "same-site"}):
            assert client.post("api/answer", json=answer, headers=headers).status_code == 403
        assert client.post("api/answer", content=json.dumps(answer)).status_code == 415
        assert client.post("api/answer", json=answer | {"judge": "x" * 5000}).status_code == 413
        assert client.post("api/answer", json=answer | {"verdict": 2}).status_code == 400
        assert client.get("media/..%2F..%2Fpyproject.toml").status_code == 404
        assert client.get("static/..%2Fapp.py").status_code == 404
        assert duels.history == []
        assert client.post("api/answer", json=answer).status_code == 200


def test_any_other_address_needs_the_secret(start, new_page):
    url = start(duels := plain(), host="0.0.0.0")
    bare = url.partition("?")[0]
    assert [httpx.get(bare + end, trust_env=False).status_code for end in ("", "?key=wrong", "results")] == [403] * 3
    assert api(bare, "duel").status_code == 403
    press(new_page(url), "ArrowLeft")
    assert len(duels.history) == 1
