"""A file loses its captions and tags on the way to the judge, and nothing that can be seen or heard."""

import av
import numpy as np
import pytest
from PIL import ExifTags, Image, ImageCms, ImageSequence, PngImagePlugin

from duelsampler.media import capture, check_file, kind_in
from tests.media.making import SECRET, decoded, recording

PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


def tags(orientation=1):
    exif, text = Image.Exif(), PngImagePlugin.PngInfo()
    exif.update({ExifTags.Base.ImageDescription: SECRET, ExifTags.Base.Orientation: orientation})
    text.add_text("parameters", SECRET)
    text.add_text("zipped", SECRET, zip=True)
    return {"exif": exif, "xmp": SECRET.encode(), "comment": SECRET.encode(), "pnginfo": text, "icc_profile": PROFILE}


def noise(seed=0):
    return Image.fromarray(np.random.default_rng(seed).integers(0, 256, (40, 60, 3), np.uint8))


@pytest.mark.parametrize(
    ("ending", "options"),
    [
        *((ending, {}) for ending in ("png", "jpg", "webp", "gif", "avif", "tif")),
        ("jpg", {"progressive": True, "restart_marker_rows": 1}),
        ("jpg", {"format": "MPO", "save_all": True, "append_images": [noise(1)]}),
    ],
)
def test_a_picture(ending, options, tmp_path):
    noise().save(path := tmp_path / f"a.{ending}", **tags() | options)
    assert SECRET.encode() in path.read_bytes()
    sent = capture(path, tmp_path).file
    with Image.open(path) as before, Image.open(sent) as after:
        assert np.array_equal(before.convert("RGB"), after.convert("RGB"))
        assert after.info.get("icc_profile") == before.info.get("icc_profile")
        assert SECRET not in f"{after.info} {sent.read_bytes()}"


def test_a_photograph_keeps_its_encoding_and_which_way_is_up(tmp_path):
    noise().save(path := tmp_path / "a.jpg", **tags(orientation=6))
    sent = capture(path, tmp_path).file
    assert dict(Image.open(sent).getexif()) == {ExifTags.Base.Orientation: 6}
    assert sent.read_bytes()[-1000:] == path.read_bytes()[-1000:]


@pytest.mark.parametrize("ending", ["gif", "png", "webp"])
def test_an_animation_still_moves_at_its_pace(ending, tmp_path):
    def frames(file):
        listed = [frame.convert("RGB") for frame in ImageSequence.Iterator(Image.open(file))]
        return [(frame.tobytes(), frame.info["duration"]) for frame in listed]

    more = {"save_all": True, "append_images": [noise(1)], "duration": [100, 300]}
    noise().save(path := tmp_path / f"a.{ending}", **tags() | more)
    sent = capture(path, tmp_path).file
    assert (frames(sent), SECRET.encode() in sent.read_bytes()) == (frames(path), False)


def test_a_drawing(tmp_path):
    (path := tmp_path / "a.svg").write_text(
        f"""<svg xmlns="http://www.w3.org/2000/svg" xmlns:e="urn:editor" e:docname="{SECRET}"><!-- {SECRET} -->
        <title>{SECRET}</title><e:view id="{SECRET}"/><text><desc>{SECRET}</desc>drawn</text></svg>"""
    )
    sent = capture(path, tmp_path).file.read_text()
    assert (SECRET in sent, "drawn" in sent) == (False, True)


RECORDINGS = [
    ("wav", "pcm_s24le", None, "audio/wav"),
    ("mp3", "libmp3lame", None, "audio/mpeg"),
    ("flac", "flac", None, "audio/flac"),
    ("m4a", "aac", None, "audio/mp4"),
    ("opus", "libopus", None, "audio/ogg"),
    ("webm", "libopus", None, "audio/webm"),
    ("webm", "libopus", "libvpx", "video/webm"),
    ("mp4", "aac", "libx264", "video/mp4"),
    ("mov", "pcm_s16le", "libx264", "video/mp4"),
    ("mkv", "flac", "libx264", "video/x-matroska"),
]


@pytest.mark.parametrize(("ending", "codec", "video", "content_type"), RECORDINGS)
def test_a_recording(ending, codec, video, content_type, tmp_path):
    path = recording(tmp_path / f"a.{ending}", codec, video=video)
    assert SECRET.encode() in path.read_bytes()
    sent = capture(path, tmp_path)
    assert (sent.content_type, sent.kind, SECRET.encode() in sent.file.read_bytes()) == (
        content_type,
        kind_in(path),
        False,
    )
    for kind in ("audio", "video") if video else ("audio",):
        assert np.array_equal(decoded(sent.file, kind), decoded(path, kind))


def test_a_tag_need_not_be_unicode(tmp_path):
    path = recording(tmp_path / "100%d.wav", "pcm_s16le")
    path.write_bytes(path.read_bytes().replace(b"good", b"caf\xe9"))
    assert capture(path, tmp_path).content_type == "audio/wav"


def test_a_phones_video_stays_upright(tmp_path):
    with av.open(str(path := tmp_path / "a.mp4"), "w") as file:
        film = file.add_stream("libx264", rate=10, width=64, height=48)
        film.set_display_rotation(90)
        file.mux([*film.encode(av.VideoFrame.from_ndarray(np.zeros((48, 64, 3), np.uint8))), *film.encode()])
    with av.open(str(capture(path, tmp_path).file)) as sent:
        assert next(sent.decode(video=0)).rotation == 90


@pytest.mark.parametrize(("ending", "codec", "video", "_"), RECORDINGS)
def test_a_damaged_recording_is_refused_by_name(ending, codec, video, _, tmp_path):
    check_file(path := recording(tmp_path / f"take.{ending}", codec, video=video))
    for content in (path.read_bytes()[:40], b"not a sound" * 99):
        path.write_bytes(content)
        for read in (check_file, lambda file: capture(file, tmp_path)):
            with pytest.raises(ValueError, match=f"take.{ending}"):
                read(path)


def test_a_playlist_does_not_lead_to_another_file(tmp_path):
    recording(tmp_path / "private.wav", "pcm_s16le")
    (path := tmp_path / "list.mp3").write_text("ffconcat version 1.0\nfile private.wav\n")
    with pytest.raises(ValueError, match="can't be played"):
        capture(path, tmp_path)
