"""The page shows what was rendered, or says why it can't."""

import mimetypes
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import ExifTags, Image
from scipy.io import wavfile

import duelsampler as ds
from duelsampler.web.showing import Showing
from tests.media.making import recording
from tests.support import free_port, on_optuna, plain
from tests.web.browsers import eventually, everywhere, in_chromium, program
from tests.web.serving import api, get, killed_afterwards, winner

RATE = 8000
RAMP = np.tile(np.linspace(0, 1, 5), (3, 1))
GREYS = [0, 64, 128, 191, 255]


def saved(path, picture, **options):
    picture.save(path, **options)
    return path


def turned(folder):
    """Stored on its side, as a camera does."""
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    return saved(folder / "turned.png", Image.fromarray(np.rot90(np.uint8([GREYS] * 3))), exif=exif)


RAMPS = {
    "8-bit array": lambda folder: np.uint8([GREYS] * 3),
    "16-bit array": lambda folder: np.uint16(RAMP * 65535),
    "float array": lambda folder: np.dstack([RAMP] * 3),
    "integer array": lambda folder: np.array([GREYS] * 3),
    "16-bit image": lambda folder: Image.fromarray(np.uint16(RAMP * 65535)),
    "float image": lambda folder: Image.fromarray(np.float32(RAMP)),
    "CMYK image": lambda folder: Image.fromarray(np.uint8([GREYS] * 3)).convert("CMYK"),
    "16-bit PNG": lambda folder: saved(folder / "deep.png", Image.fromarray(np.uint16(RAMP * 65535))),
    "float TIFF": lambda folder: saved(folder / "float.TIF", Image.fromarray(np.float32(RAMP))),
    "WebP": lambda folder: saved(folder / "a.webp", Image.fromarray(np.uint8([GREYS] * 3)), lossless=True),
    "turned file": turned,
    "16-bit PGM": lambda folder: saved(folder / "deep.pgm", Image.fromarray(np.uint16(RAMP * 65535))),
    "BMP": lambda folder: saved(folder / "a.bmp", Image.fromarray(np.uint8([GREYS] * 3))),
    "AVIF": lambda folder: saved(folder / "a.avif", Image.fromarray(np.uint8([GREYS] * 3)), quality=100),
    "turned image": lambda folder: Image.open(turned(folder)),
}
TOP_ROW = """((context) => {
  context.drawImage(node, 0, 0);
  return [...context.getImageData(0, 0, node.naturalWidth, 1).data].filter((_, index) => index % 4 === 0);
})(document.createElement("canvas").getContext("2d"))"""


@everywhere
@pytest.mark.parametrize("names", [list(RAMPS)[:8], list(RAMPS)[8:]], ids=["first", "second"])
@pytest.mark.slow
def test_every_form_of_one_picture_gives_the_same_pixels(names, tmp_path, start, visit):
    duels = plain({"form": ds.Categorical(names)})
    duels.attach([{"form": name} for name in names])
    tab = visit(start(duels, lambda setting: RAMPS[setting["form"]](tmp_path)).owner).ready()
    assert np.array(tab.each("img", TOP_ROW)) == pytest.approx(np.array([GREYS] * len(names)), abs=1)


def test_file_types_do_not_depend_on_the_systems_tables(tmp_path, start, monkeypatch):
    monkeypatch.setattr(mimetypes, "_db", wrong := mimetypes.MimeTypes())
    endings = [".flac", ".ogg", ".webp", ".md", ".json", ".log"]
    for ending in [*endings, ".js", ".css", ".html"]:
        wrong.add_type("application/x-wrong", ending)
        (tmp_path / f"file{ending}").write_text("words")
    Image.new("RGB", (2, 2)).save(tmp_path / "file.webp")
    for ending in (".flac", ".ogg"):
        recording(tmp_path / f"file{ending}", "flac")
    duels = plain({"ending": ds.Categorical(endings)})
    duels.attach([{"ending": ending} for ending in endings])
    url = start(duels, lambda setting: tmp_path / f"file{setting['ending']}").owner
    shown = [o["text"] or get(url, o["url"]).headers["content-type"] for o in api(url, "duel").json()["options"]]
    assert sorted(shown) == ["audio/flac", "audio/ogg", "image/webp", "words", "words", "words"]
    own = [get(url, path).headers["content-type"].split(";")[0] for path in ("", "static/judge.js", "static/page.css")]
    assert own == ["text/html", "text/javascript", "text/css"]


def test_any_text_can_be_judged(start, visit):
    texts = {"none": "", "half": "half a pair: \ud83d", "markup": "<img src=x onerror=alert(1)>"}
    duels = plain({"text": ds.Categorical(list(texts))})
    duels.attach([{"text": name} for name in texts])
    tab = visit(start(duels, lambda setting: texts[setting["text"]]).owner).ready()
    shown = tab.each(".text", "node.textContent.toWellFormed()")
    assert sorted(shown) == ["(The text is empty.)", texts["markup"], "half a pair: \ufffd"]
    tab.press(str(shown.index("(The text is empty.)") + 1))
    assert winner(duels.history[0]) == {"text": "none"}


def test_a_file_that_this_browser_cannot_play_cannot_be_picked(tmp_path, start, visit, caplog):
    path = recording(tmp_path / "rare.mkv", "wavpack")
    tab = visit(start(duels := plain(), lambda setting: path).judge)
    tab.press("←", "t", "⇧1")
    tab.sees("Skip this one, or try another browser")
    assert duels.history == []
    eventually(lambda: "could not show or play" in caplog.text)
    first = duels.pending
    tab.press("s")
    assert duels.pending != first


@in_chromium
def test_pictures_are_blind(tmp_path, start, visit):
    def render_trial(number):
        return saved(tmp_path / "telling-name.png", Image.new("RGB", (40, 30), (number * 90, 0, 0)))

    url = start(duels := on_optuna({"secret_knob": ds.Float(0, 1)}), None, render_trial=render_trial).owner
    tab = visit(url).ready()
    files = [get(url, source) for source in tab.each("img", "node.getAttribute('src')")]
    sent = tab.driver.page_source + api(url, "duel").text + str([file.headers for file in files])
    assert [word for word in ("secret_knob", "telling-name", "trial", duels.pending[0].id) if word in sent] == []
    assert files[0].content != files[1].content
    assert files[0].headers["last-modified"] == files[1].headers["last-modified"]


@pytest.mark.parametrize(
    ("contexts", "shown"), [(["choir.wav"], None), (["Sum up notes.md", "café"], "Sum up notes.md")]
)
def test_contexts_that_are_files_names_are_not_shown(contexts, shown, start):
    assert api(start(plain(), contexts=contexts).judge, "duel").json()["context"] == shown


def test_the_sides_are_shuffled(start):
    url = start(duels := plain({"n": ds.Int(0, 40)})).owner
    for n in range(21):
        duels.attach([{"n": n}, {"n": 40}])
    for _ in range(20):
        api(url, "answer", duel=api(url, "duel").json()["duel"], verdict=0)
    assert {answer.winner for answer in duels.history} == {0, 1}


def tone(hertz, seconds=2):
    return 0.3 * np.sin(2 * np.pi * hertz * np.arange(seconds * RATE) / RATE)


@pytest.fixture
def heard(desktop):
    """Listens to the loudspeaker. Yields a function that gives the pitches in the next quarter of a second."""
    command = [program("parec"), "--device=null.monitor", "--format=s16le", f"--rate={RATE}", "--channels=1"]

    def pitches():
        samples = np.frombuffer(recorder.stdout.read(RATE // 2), np.int16) / 32767
        strengths = 4 * abs(np.fft.rfft(samples * np.hanning(len(samples)))) / len(samples)
        return {round(4 * index, -2) for index in np.flatnonzero(strengths > 0.05).tolist()}

    with subprocess.Popen([*command, "--latency-msec=50"], stdout=subprocess.PIPE, env=desktop) as recorder:
        yield lambda *expected: eventually(lambda: pitches() == set(expected) == pitches())
        recorder.kill()


@everywhere
@pytest.mark.slow
def test_switching_sounds_changes_what_is_audible(start, visit, heard):
    duels = plain({"hertz": ds.Ordinal([400, 800])})
    links = start(duels, lambda setting: (RATE, tone(setting["hertz"])), reference=(RATE, tone(1200)))
    tab = visit(links.judge).ready()
    a, b = (duels.pending[0].options[index]["hertz"] for index in Showing(duels.pending[0]).order)
    heard()
    tab.press("←", "t", "⇧1")
    tab.sees("Play A and B before you answer")
    tab.click("Play Option A")
    heard(a)
    tab.sees("Play B before you answer")
    tab.press("←")
    assert (duels.history, tab.each(".failed")) == ([], [])
    tab.press("f")  # The keys still work after a click on a player.
    heard(b)
    tab.wait_for("document.querySelector('.pick').ariaDisabled === 'false'")
    tab.click("Play Reference")
    heard(1200)
    tab.click("Play Option B")
    tab.press("→")
    heard()
    assert winner(duels.history[0]) == {"hertz": b}
    tab.press("f")
    tab.wait_for("document.querySelector('.playing')")
    api(links.owner, "close")
    tab.sees("Finished. Thank you.")
    heard()


@in_chromium
def test_a_wav_of_64_bits_and_a_loud_sound_play_undistorted(tmp_path, start, visit, heard):
    wavfile.write(path := tmp_path / "deep.wav", RATE, 10 * tone(400))
    tab = visit(start(plain(), lambda setting: path, reference=(RATE, 10 * tone(800))).owner).ready()
    tab.click("Play Option A")
    heard(400)  # Clipping would add 1200 Hz.
    tab.click("Play Reference")
    heard(800)


@pytest.mark.parametrize(
    ("ending", "codec"),
    [("webm", "libopus"), ("wav", "pcm_mulaw"), ("wav", "pcm_s24le"), ("m4a", "aac"), ("mp3", "mp3")],
)
@pytest.mark.slow
def test_a_sound_plays_alone_and_beside_one_that_would_clip(ending, codec, tmp_path, start, visit, heard):
    path = recording(tmp_path / f"a.{ending}", codec, level=0.6, seconds=3)
    for reference in (None, (RATE, 5 * tone(800))):
        tab = visit(start(plain(), lambda setting: path, reference=reference).owner).ready()
        tab.click("Play Option A")
        heard(400)
        tab.click("Pause Option A")
        heard()


@in_chromium
def test_a_refusal_goes_as_soon_as_it_is_met(start, visit):
    tab = visit(start(plain(), lambda setting: (RATE, tone(400))).owner).ready()
    tab.click("Play Option A")
    tab.sees("Play B before you answer")
    tab.click("Play Option B")
    tab.type("←")
    assert (
        tab.wait_for("document.querySelector('.pick').ariaDisabled === 'false' && document.body.innerText").count(
            "Play B"
        )
        == 0
    )


def test_sounds_switch_at_the_same_position(tmp_path, start, visit):
    wavfile.write(path := tmp_path / "silence.wav", RATE, np.zeros(400 * RATE, np.int16))
    tab = visit(start(plain(), lambda setting: path).owner)
    tab.press("f")
    tab.click("Position")
    tab.press("f")
    first, second = tab.evaluate("[...document.querySelectorAll('audio')].map((a) => [a.paused, a.currentTime])")
    assert (first[0], second[0]) == (True, False)
    assert second[1] > 190


RECORD_A_CLIP = """(async () => {
  const canvas = document.body.appendChild(document.createElement("canvas"));
  const brush = canvas.getContext("2d");
  const recorder = new MediaRecorder(canvas.captureStream(), { mimeType: "video/webm" });
  const chunks = [];
  recorder.ondataavailable = ({ data }) => chunks.push(data);
  recorder.start(100);
  for (let frame = 0; new Blob(chunks).size < 2000; frame++) {
    brush.fillRect(frame % 300, frame % 150, 9, 9);
    await new Promise(requestAnimationFrame);
  }
  await new Promise((done) => ((recorder.onstop = done), recorder.stop()));
  return [...new Uint8Array(await new Blob(chunks).arrayBuffer())];
})()"""


def test_videos_play_in_place(tmp_path, start, visit):
    (path := tmp_path / "clip.webm").write_bytes(bytes(visit("about:blank").evaluate(RECORD_A_CLIP)))
    tab = visit(start(duels := plain(), lambda setting: path).owner)
    tab.press("←")
    tab.sees("Play A and B before you answer")
    tab.press("f")
    assert tab.each("video", "[node.ariaLabel, node.videoWidth, node.paused]") == [["Option A", 300, False]]
    tab.wait_for("document.querySelector('.broken').ariaDisabled === 'false'")
    tab.press("f")
    assert (tab.each("video", "[node.ariaLabel, node.paused]"), duels.history) == ([["Option B", False]], [])
    tab.sees("only B can be picked")
    tab.press("Enter")
    assert len(duels.history) == 1


WITH_PYPLOT = """
    import os, sys, threading
    from matplotlib import pyplot
    import duelsampler as ds
    from duelsampler.web import serve

    def render(setting):
        print(threading.current_thread().name, len(pyplot.get_fignums()), flush=True)
        pyplot.bar(["x", "all"], [setting["x"], 1])
        return pyplot.gcf()

    path, port = sys.argv[1:]
    optimizer = ds.Optimizer.load(path) if os.path.exists(path) else ds.Optimizer({"x": ds.Float(0, 1)}, seed=0)
    serve(optimizer, render, port=int(port), save_to=path)
    """


@pytest.mark.slow
def test_pyplot_draws_on_the_main_thread_and_media_links_outlast_a_restart(tmp_path):
    arguments = WITH_PYPLOT, tmp_path / "run.json", free_port()
    with killed_afterwards(*arguments) as (server, url), ThreadPoolExecutor() as judges:
        views = list(judges.map(lambda tab: api(url, "duel", browser=tab).json(), "abc"))
        pictures = {option["url"]: get(url, option["url"]).content for view in views for option in view["options"]}
        server.kill()
        assert set(server.stdout.read().splitlines()) == {"MainThread 0"}
    assert len(set(pictures.values())) > 2
    with killed_afterwards(*arguments):
        assert {link: get(url, link).content for link in pictures} == pictures
