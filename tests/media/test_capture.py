"""What was rendered arrives as it is, or is refused with the cure."""

import io
import struct

import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import ExifTags, Image, ImageCms
from scipy.io import wavfile

from duelsampler.media import Misread, capture, side_by_side
from tests.media.making import recording

RATE = 8000
RAMP = np.tile(np.linspace(0, 1, 5), (3, 1))
TONE = np.sin(2 * np.pi * 500 * np.arange(RATE) / RATE)


def pixels_of(result, folder):
    return np.asarray(Image.open(capture(result, folder).file))


def samples_of(media):
    return wavfile.read(io.BytesIO(media.read()[1]))[1] / 32767


def inlined(path):
    return Image.open(io.BytesIO(capture(path, path.parent).within(900)[1]))


def linear_grey_profile():
    """The smallest ICC profile that there is: a white point, and a gamma of 1."""
    white = struct.pack(">3i", 63190, 65536, 54061)
    tags = struct.pack(">I4sII4sII", 2, b"wtpt", 156, 20, b"kTRC", 176, 12)
    header = struct.pack(">I4xI4s4s4s12x4s28x12s48x", 188, 0x02100000, b"mntr", b"GRAY", b"XYZ ", b"acsp", white)
    return header + tags + b"XYZ " + bytes(4) + white + b"curv" + bytes(8)


def white_ink_profile():
    """A press that prints white without black ink, and black with it, whatever the other inks do."""
    white, straight = struct.pack(">3i", 63190, 65536, 54061), bytes(range(256))
    identity = struct.pack(">9i", *(65536 * np.eye(3, dtype=int)).flat)
    corners = bytes([255, 128, 128, 0, 128, 128] * 8)
    table = b"mft1" + bytes(4) + bytes([4, 3, 2, 0]) + identity + straight * 4 + corners + straight * 3
    tags = struct.pack(">I4sII4sII", 2, b"wtpt", 156, 20, b"A2B0", 176, len(table))
    fields = 176 + len(table), 0x02100000, b"prtr", b"CMYK", b"Lab ", b"acsp", white
    return struct.pack(">I4xI4s4s4s12x4s28x12s48x", *fields) + tags + b"XYZ " + bytes(4) + white + table


@pytest.mark.parametrize("highlight", [1, 7.9, 8.1, 300, 1e6, np.inf, -3])
def test_one_pixel_changes_no_other(highlight, tmp_path):
    (grey := np.full((8, 8), 0.5))[0, 0] = highlight
    assert set(pixels_of(grey, tmp_path).flat[1:]) == {128}


@pytest.mark.parametrize("top", [255, 1000, 65535])
def test_a_deep_pgm_is_as_bright_as_its_header_says(top, tmp_path):
    values = np.array([0, top // 50], ">u2" if top > 255 else "u1")
    (path := tmp_path / "dark.pgm").write_bytes(b"P5 2 1 %d " % top + values.tobytes())
    assert pixels_of(path, tmp_path).tolist() == pixels_of(Image.open(path), tmp_path).tolist() == [[0, 5]]


@pytest.mark.parametrize(
    "pixels", [RAMP * 255, RAMP * 2 - 1, np.int32(RAMP * 4095), np.pad(RAMP * 255, 50), Image.new("F", (4, 4), 128)]
)
def test_a_picture_on_another_scale_is_refused_with_the_cure(pixels, tmp_path):
    with pytest.raises(Misread, match="pixels / 255"):
        capture(pixels, tmp_path)


@pytest.mark.parametrize("ending", ["avif", "bmp", "gif", "jpg", "png", "webp"])
def test_what_a_browser_shows_is_passed_on_unchanged(ending, tmp_path):
    Image.new("RGB", (9, 9), "teal").save(path := tmp_path / f"a.{ending}")
    assert capture(path, tmp_path).read()[1] == path.read_bytes()


def test_inks_go_through_their_profile(tmp_path):
    Image.new("CMYK", (8, 8), (255, 0, 0, 0)).save(path := tmp_path / "print.jpg", icc_profile=white_ink_profile())
    for picture in (pixels_of(path, tmp_path), pixels_of(Image.open(path), tmp_path), np.asarray(inlined(path))):
        assert picture.min() > 245, "Without the profile it would be cyan."


def test_a_document_gets_a_small_copy_with_the_same_colours(tmp_path):
    Image.fromarray(np.full((10, 2000), 32768, np.uint16)).save(deep := tmp_path / "deep.png")
    assert (inlined(deep).width, np.asarray(inlined(deep)).mean()) == (900, pytest.approx(128, abs=2))
    Image.new("L", (2000, 10), 128).save(linear := tmp_path / "linear.tif", icc_profile=linear_grey_profile())
    assert np.asarray(inlined(linear)).mean() == pytest.approx(188, abs=2)
    profile, exif = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes(), Image.Exif()
    exif.update({ExifTags.Base.Orientation: 6, ExifTags.Base.Artist: "private"})
    Image.new("RGB", (1800, 20)).save(photograph := tmp_path / "photograph.jpg", icc_profile=profile, exif=exif)
    small = inlined(photograph)
    assert (small.size, small.info["icc_profile"], dict(small.getexif())) == ((10, 900), profile, {})


def test_loud_sounds_are_turned_down_together_and_never_clipped(tmp_path):
    wavfile.write(floats := tmp_path / "floats.wav", RATE, np.float32(2 * TONE))
    wavfile.write(whole := tmp_path / "whole.wav", RATE, np.int16(32767 * TONE))
    shown = [capture(result, tmp_path) for result in ((RATE, 4 * TONE), floats, whole, (RATE, TONE / 2))]
    for media, level in zip(side_by_side(shown), (1, 1 / 2, 1 / 4, 1 / 8), strict=True):
        assert samples_of(media) == pytest.approx(level * TONE, abs=1e-4)
    assert samples_of(side_by_side(shown[2:])[1]) == pytest.approx(TONE / 2, abs=1e-4)
    with pytest.raises(Misread, match="32768"):
        capture((RATE, 20000 * TONE), tmp_path)
    with pytest.raises(ValueError, match="NaN"):
        capture((RATE, TONE * np.nan), tmp_path)


@pytest.mark.parametrize(("ending", "codec"), [("wav", "pcm_mulaw"), ("wav", "adpcm_ms"), ("mp3", "libmp3lame")])
def test_a_sound_in_any_encoding_is_turned_down_beside_a_loud_one(ending, codec, tmp_path):
    results = recording(tmp_path / f"a.{ending}", codec, level=0.8), (RATE, 4 * TONE)
    quiet, _ = side_by_side([capture(result, tmp_path) for result in results])
    assert (quiet.read()[0], samples_of(quiet).std()) == ("audio/wav", pytest.approx(0.2 / 2**0.5, rel=0.06))


@pytest.mark.parametrize("samples", [TONE / 2, np.int64(TONE * 2**62)], ids=["float", "integer"])
def test_a_wav_of_64_bits_becomes_one_that_plays(samples, tmp_path):
    wavfile.write(path := tmp_path / "deep.wav", RATE, samples)
    assert samples_of(capture(path, tmp_path)) == pytest.approx(TONE / 2, abs=1e-4)


def test_a_text_is_read_as_it_was_written_or_refused(tmp_path):
    path = tmp_path / "reply.txt"
    for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"):
        path.write_bytes("café\r\n€5".encode(encoding))
        assert capture(path, tmp_path).text == "café\n€5"
    path.write_bytes("café".encode("cp1252"))
    with pytest.raises(Misread, match=r"reply\.txt .* Save it as UTF-8"):
        capture(path, tmp_path)


def test_a_dark_picture_stays_dark(tmp_path):
    for pixels in (RAMP / 4, np.uint16(RAMP / 4 * 65535), Image.fromarray(np.uint16(RAMP / 4 * 65535))):
        assert np.asarray(Image.open(capture(pixels, tmp_path).file)).max() == 64


def test_what_no_browser_can_show_is_refused_by_name(tmp_path):
    Image.effect_noise((64, 64), 50).save(whole := io.BytesIO(), format="png")
    for name, content in {"scan.dcm": b"?", "cut.png": whole.getvalue()[:999], "empty.wav": b""}.items():
        (tmp_path / name).write_bytes(content)
        with pytest.raises(ValueError, match=name):
            capture(tmp_path / name, tmp_path)
    with pytest.raises(TypeError, match="not NoneType"):
        capture(None, tmp_path)
    with pytest.raises(ValueError, match=r"For a sound, return \(rate, samples\)"):
        capture(np.zeros(800), tmp_path)
    with pytest.raises(ValueError, match=r"shape \(2, 800\)"):
        capture((RATE, np.zeros((2, 800))), tmp_path)


def test_a_figure_is_a_picture_and_a_string_is_never_a_path(tmp_path):
    assert Image.open(capture(Figure(figsize=(2, 1), dpi=50), tmp_path).file).size == (100, 50)
    assert (capture(__file__, tmp_path).text, capture(__file__, tmp_path).file) == (__file__, None)
