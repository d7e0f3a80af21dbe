"""What a folder's files and subfolders are taken for."""

import os
from pathlib import Path

import numpy as np
import pytest
from scipy.io import wavfile

from duelsampler import checks
from duelsampler.cli import folder


def fill(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text("-")


def test_a_folder_of_sounds_with_odd_names():
    Path("takes").mkdir()
    for name in ("take 10.wav", "take 9.WAV", "two\nlines.wav", os.fsdecode(b"caf\xe9.wav"), "._take 9.wav"):
        wavfile.write(Path("takes", name), 8000, np.zeros(8, np.int16))
    for name in ("cover.jpg", "Thumbs.db", *(f"{n}.txt" for n in range(9))):
        Path("takes", name).write_text("-")
    Path("takes/empty.wav").touch()
    Path("takes/gone.wav").symlink_to("nowhere")
    found = folder.load(Path("takes"))
    assert (found.kind, list(found.files)) == ("audio", ["caf\\xe9.wav", "take 9.WAV", "take 10.wav", "two\nlines.wav"])
    assert all(found.file_for({"file": name}).is_file() for name in found.files)


def test_subfolders_are_systems_and_their_files_are_contexts():
    fill("s/opus/one.wav", "s/opus/two.wav", "s/opus/extra.wav", "s/aac/one.wav", "s/aac/two.wav", "s/aac/log.txt")
    fill("s/README.txt", "s/report.html", "s/plots/loss.png", "s/.git/one.wav")
    found = folder.load(Path("s"))
    assert (list(found.files), found.contexts) == (["aac", "opus"], ["one.wav", "two.wav"])
    assert found.file_for({"system": "opus"}, "two.wav") == Path("s/opus/two.wav")
    assert "not 'opus/extra.wav'" in found.notes[0]


def test_each_system_may_have_an_ending_of_its_own():
    fill("s/lossless/one.flac", "s/lossless/two.flac", "s/lame/one.mp3", "s/lame/two.mp3")
    assert folder.load(Path("s")).file_for({"system": "lame"}, "two") == Path("s/lame/two.mp3")


def test_a_system_with_another_ending_is_not_lost_beside_two_that_share_theirs():
    fill("s/a/one.wav", "s/b/one.wav", "s/c/one.mp3")
    assert list(folder.load(Path("s")).files) == ["a", "b", "c"]


def test_systems_need_a_name_in_common():
    fill("s/a/1.wav", "s/a/2.wav", "s/b/2.wav", "s/b/3.wav", "s/c/3.wav", "s/c/1.wav")
    with pytest.raises(ValueError, match="no file's name is in all of them"):
        folder.load(Path("s"))


def test_the_most_files_are_taken_and_one_more_is_refused(mistake):
    fill(*(f"many/{number}.png" for number in range(checks.MAX_CHOICES)))
    assert folder.load(Path("many")).space.size == checks.MAX_CHOICES
    fill("many/one more.png")
    assert f"the limit is {checks.MAX_CHOICES:,}" in mistake("judge many")
