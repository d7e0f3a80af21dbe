"""Pictures in any depth, mode or format, as files that every browser shows alike."""

from __future__ import annotations

import shutil
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageOps

_FORMATS = ("AVIF", "BMP", "GIF", "ICO", "JPEG", "JPEG2000", "PNG", "PPM", "TGA", "TIFF", "WEBP")
ENDINGS = {ending for ending, name in Image.registered_extensions().items() if name in _FORMATS}
_BROWSER_FORMATS = {"PNG": "image/png", "JPEG": "image/jpeg", "GIF": "image/gif", "WEBP": "image/webp"}
_BROWSER_MODES = ("1", "L", "LA", "P", "RGB", "RGBA")
_BRIGHTEST_OVERSHOOT = 8  # Floats up to this are a 0 to 1 picture with blown highlights.


def _white(pixels: np.ndarray[Any, Any]) -> int:
    """The value that stands for white. Stretching each picture to its own range would hide what is being judged."""
    if pixels.dtype.kind == "u" and pixels.itemsize <= 2:
        return int(np.iinfo(pixels.dtype).max)
    top = pixels.max(where=np.isfinite(pixels), initial=0)
    if pixels.dtype.kind in "bf" and top <= _BRIGHTEST_OVERSHOOT:
        return 1
    return 255 if top <= 255 * _BRIGHTEST_OVERSHOOT else 65535


def from_array(pixels: np.ndarray[Any, Any]) -> Image.Image:
    if pixels.ndim == 3 and pixels.shape[2] == 1:
        pixels = pixels[..., 0]
    grey_or_colour = pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[2] in (3, 4))
    if not grey_or_colour or not pixels.size or pixels.dtype.kind not in "biuf":
        raise ValueError(
            f"An array of {pixels.dtype} with shape {pixels.shape} is not a picture, which has numbers in the shape "
            "(height, width) or (height, width, 3 or 4). For a sound, return (rate, samples)."
        )
    if pixels.dtype != np.uint8:
        shares = np.nan_to_num(pixels.astype(np.float32) / _white(pixels)).clip(0, 1)
        pixels = (shares * 255).round().astype(np.uint8)
    return Image.fromarray(pixels)


def write(picture: Image.Image, file: Path) -> str:
    """Writes it upright and in eight bits. Returns the content type."""
    picture = ImageOps.exif_transpose(picture)
    if picture.mode == "F" or picture.mode.startswith("I"):
        picture = from_array(np.asarray(picture))
    elif picture.mode not in _BROWSER_MODES:
        picture = picture.convert("RGBA" if picture.has_transparency_data else "RGB")
        picture.info.pop("icc_profile", None)  # It describes the old mode.
    picture.save(file, format="png", compress_level=1)
    return "image/png"


def copy(source: Path, file: Path) -> str:
    """Copies a picture's file, or converts it where browsers would fail or disagree. Returns the content type."""
    try:
        with Image.open(source, formats=_FORMATS) as picture:
            picture.load()  # A browser would show half of a file that is cut off.
            upright = picture.getexif().get(ExifTags.Base.Orientation, 1) == 1
            if picture.format not in _BROWSER_FORMATS or picture.mode not in _BROWSER_MODES or not upright:
                return write(picture, file)
            shutil.copyfile(source, file)
            return _BROWSER_FORMATS[picture.format]
    except OSError as error:
        raise ValueError(f"{source} can't be shown as a picture: {error}") from error
