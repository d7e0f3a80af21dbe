"""What a folder's files and subfolders are taken for."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.io import wavfile

from duelsampler import checks
from duelsampler.cli import folder
from tests.media.making import recording

CODECS = {".wav": "pcm_s16le", ".mp3": "libmp3lame", ".flac": "flac", ".webm": "libopus"}


def fill(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        if codec := CODECS.get(Path(name).suffix):
            recording(name, codec)
        else:
            Image.new("RGB", (8, 8)).save(name) if name.endswith((".png", ".jpg")) else Path(name).write_text("-")


def load(name):
    return folder.load(Path(name), folder.Known())


def test_a_folder_of_sounds_with_odd_names():
    Path("takes").mkdir()
    for name in ("take 10.wav", "take 9.WAV", "two\nlines.wav", os.fsdecode(b"caf\xe9.wav"), "._take 9.wav"):
        wavfile.write(Path("takes", name), 8000, np.zeros(8, np.int16))
    for name in ("cover.jpg", "Thumbs.db", *(f"{n}.txt" for n in range(9))):
        Path("takes", name).write_text("-")
    Path("takes/empty.wav").touch()
    Path("takes/gone.wav").symlink_to("nowhere")
    found = load("takes")
    assert (found.kind, list(found.files)) == ("audio", ["caf\\xe9.wav", "take 9.WAV", "take 10.wav", "two\nlines.wav"])
    assert all(found.file_for({"file": name}).is_file() for name in found.files)


def test_subfolders_are_systems_and_their_files_are_contexts():
    fill("s/opus/one.wav", "s/opus/two.wav", "s/opus/extra.wav", "s/aac/one.wav", "s/aac/two.wav", "s/aac/log.txt")
    fill("s/README.txt", "s/report.html", "s/plots/loss.png", "s/.git/one.wav")
    found = load("s")
    assert (list(found.files), found.contexts) == (["aac", "opus"], ["one.wav", "two.wav"])
    assert found.file_for({"system": "opus"}, "two.wav") == Path("s/opus/two.wav")
    assert "not 'opus/extra.wav'" in found.notes[0]


def test_each_system_may_have_an_ending_of_its_own():
    fill("s/lossless/one.flac", "s/lossless/two.flac", "s/lame/one.mp3", "s/lame/two.mp3")
    assert load("s").file_for({"system": "lame"}, "two") == Path("s/lame/two.mp3")


def test_a_system_with_another_ending_is_not_lost_beside_two_that_share_theirs():
    fill("s/a/one.wav", "s/b/one.wav", "s/c/one.mp3")
    assert list(load("s").files) == ["a", "b", "c"]


def test_systems_need_a_name_in_common():
    fill("s/a/1.wav", "s/a/2.wav", "s/b/2.wav", "s/b/3.wav", "s/c/3.wav", "s/c/1.wav")
    with pytest.raises(ValueError, match="no file's name is in all of them"):
        load("s")


def test_the_most_files_are_taken_and_one_more_is_refused(mistake):
    fill(*(f"many/{number}.png" for number in range(checks.MAX_CHOICES)))
    assert load("many").space.size == checks.MAX_CHOICES
    fill("many/one more.png")
    assert f"the limit is {checks.MAX_CHOICES:,}" in mistake("judge many")


def test_a_damaged_file_is_left_out_by_name(cli):
    fill("p/a.png", "p/b.jpg", "p/cut.png", "p/cut.jpg")
    for cut in Path("p").glob("cut.*"):
        Image.effect_noise((64, 64), 50).save(cut)
        cut.write_bytes(cut.read_bytes()[:999])
    Path("p/drawing.svg").write_text("<svg")
    out, err = cli("best p --json")
    assert set(json.loads(out)["choices"]["file"]) == {"a.png", "b.jpg"}
    assert [line.split()[2] for line in err.splitlines() if "Left out" in line] == [
        "p/cut.jpg",
        "p/cut.png",
        "p/drawing.svg",
    ]


def test_a_damaged_sound_takes_its_material_out_for_every_system():
    fill("s/a/one.wav", "s/a/two.wav", "s/b/one.mp3", "s/b/two.mp3")
    Path("s/b/two.mp3").write_bytes(b"not a sound" * 99)
    found = load("s")
    assert (found.contexts, "s/b/two.mp3 can't be played" in found.notes[-1]) == (["one"], True)


def test_a_webm_file_with_sound_alone_is_a_sound():
    fill("takes/a.wav", "takes/b.webm", "takes/c.webm")
    assert (load("takes").kind, list(load("takes").files)) == ("audio", ["a.wav", "b.webm", "c.webm"])
