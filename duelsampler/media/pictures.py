"""Pictures in any depth, mode or format, as files that every browser shows alike."""

from __future__ import annotations

import contextlib
import io
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageCms, ImageOps, ImageSequence

from duelsampler.media import tags
from duelsampler.media.scales import Array, to_bytes

_FORMATS = ("AVIF", "BMP", "GIF", "ICO", "JPEG", "JPEG2000", "PNG", "PPM", "TGA", "TIFF", "WEBP")
ENDINGS = {ending for ending, name in Image.registered_extensions().items() if name in _FORMATS}
_BROWSER_TYPES = {name: f"image/{name.lower()}" for name in ("AVIF", "BMP", "GIF", "JPEG", "PNG", "WEBP")}
_BROWSER_TYPES["MPO"] = "image/jpeg"  # A camera's JPEG, with a preview or a depth map after it.
_TURNED_BY_BROWSERS = ("AVIF", "JPEG", "MPO")
_PNG_MODES = ("1", "L", "LA", "P", "RGB", "RGBA")


def from_array(pixels: Array) -> Image.Image:
    if pixels.ndim == 3 and pixels.shape[2] == 1:
        pixels = pixels[..., 0]
    grey_or_colour = pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[2] in (3, 4))
    if not grey_or_colour or not pixels.size or pixels.dtype.kind not in "biuf":
        raise ValueError(
            f"An array of {pixels.dtype} with shape {pixels.shape} is not a picture, which has numbers in the shape "
            "(height, width) or (height, width, 3 or 4). For a sound, return (rate, samples)."
        )
    return Image.fromarray(to_bytes(pixels))


def _in_colour(picture: Image.Image) -> Image.Image:
    """As RGB or RGBA. A profile of greys or inks can't go with that, so it is applied."""
    colour, profile = (
        picture.convert("RGBA" if picture.has_transparency_data else "RGB"),
        picture.info.get("icc_profile"),
    )
    if not profile or (mode := picture.mode.removesuffix("A")) not in ("L", "CMYK"):
        return colour
    source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
    if source.profile.xcolor_space.strip() != {"L": "GRAY", "CMYK": "CMYK"}[mode]:  # It is left from another mode.
        return colour
    applied = ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB").apply(picture.convert(mode))
    if colour.mode == "RGBA":
        applied.putalpha(colour.getchannel("A"))
    return applied


def _plain(picture: Image.Image) -> Image.Image:
    """Upright, in eight bits, and with its colours."""
    upright = ImageOps.exif_transpose(picture)
    if picture.mode == "F" or picture.mode.startswith("I"):
        deep_pgm = picture.format == "PPM" and picture.mode == "I"  # Pillow stretches it to 16 bits, and holds 32.
        grey = from_array(np.asarray(upright, np.uint16 if deep_pgm else None))
        grey.info["icc_profile"] = picture.info.get("icc_profile")
        return grey
    return upright if picture.mode in _PNG_MODES else _in_colour(upright)


def write(picture: Image.Image, file: Path) -> str:
    """Returns the content type."""
    _plain(picture).save(file, format="png", compress_level=1)
    return "image/png"


@contextlib.contextmanager
def _opened(source: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(source, formats=_FORMATS) as picture:
            yield picture
    except (OSError, SyntaxError, ImageCms.PyCMSError, Image.DecompressionBombError) as error:
        raise ValueError(f"{source} can't be shown as a picture: {error}") from error


def check(source: Path) -> None:
    with _opened(source) as picture:
        picture.draft(None, (1, 1))  # A JPEG file is then read whole, but decoded small.
        picture.load()


def copy(source: Path, file: Path) -> str:
    """Copies a picture without its tags, or converts it where browsers would fail or disagree. Returns its type."""
    with _opened(source) as picture:
        picture.load()  # A browser would show half of a file that is cut off.
        upright = picture.format in _TURNED_BY_BROWSERS or picture.getexif().get(ExifTags.Base.Orientation, 1) == 1
        if picture.format not in _BROWSER_TYPES or picture.mode == "CMYK" or not upright:
            return write(picture, file)
        if data := tags.untagged(source, picture):
            file.write_bytes(data)
            return _BROWSER_TYPES[picture.format]
        if not getattr(picture, "is_animated", False):
            return write(picture, file)
        frames = [frame.convert("RGBA") for frame in ImageSequence.Iterator(picture)]
        frames[0].save(file, format="png", save_all=True, append_images=frames[1:], compress_level=1)
        return "image/png"


def smaller(file: Path, longest: int) -> bytes | None:
    """As WebP. None if it is small already, or its colours would not survive."""
    with Image.open(file) as picture:
        own_gamma = "gamma" in picture.info and picture.info.keys().isdisjoint({"srgb", "icc_profile"})
        if own_gamma or picture.format == "AVIF" or max(picture.size) <= longest:
            return None
        picture.draft(None, (longest, longest))
        small = _in_colour(_plain(picture))
    small.thumbnail((longest, longest))
    small.save(buffer := io.BytesIO(), format="webp", quality=90, icc_profile=small.info.get("icc_profile"))
    return buffer.getvalue()
