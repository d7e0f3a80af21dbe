"""An array's type alone says which value is white, or full volume.

Guessing it from the values would make two options differ by the guess, and hide the brightness that is being judged.
"""

from __future__ import annotations

from typing import Any

import numpy as np

Array = np.ndarray[Any, Any]

# In units of white. A filter may overshoot this far, and is clipped.
_DARKEST, _BRIGHTEST_FLOAT, _BRIGHTEST_INTEGER = -0.5, 8, 2
_MOST_OUTSIDE = 0.1  # of the values that are not black. A few highlights may have any value.
_LOUDEST = 32  # times full volume, which is 30 dB over


class Misread(ValueError):
    """It could only be shown as something else. The fault is in how `render` hands it over, not in the setting."""


def to_bytes(pixels: Array) -> Array:
    """A picture in eight bits."""
    if pixels.dtype == np.uint8:
        return pixels
    is_float = pixels.dtype.kind in "bf"
    white = 1 if is_float else 65535 if pixels.dtype.kind == "u" and pixels.itemsize == 2 else 255
    shares = np.nan_to_num(pixels.astype(np.float32) / white, posinf=1, neginf=0)
    colours = shares[..., :3] if shares.ndim == 3 else shares
    outside = (colours < _DARKEST) | (colours > (_BRIGHTEST_FLOAT if is_float else _BRIGHTEST_INTEGER))
    if outside.sum() > _MOST_OUTSIDE * np.count_nonzero(colours):
        raise Misread(
            f"A picture of {pixels.dtype} runs from 0 (black) to {white} (white), but this one runs from "
            f"{colours.min() * white:.4g} to {colours.max() * white:.4g}. Bring it to floats from 0 to 1, as with "
            "pixels / 255, or to uint8. If the excess is meant, clip it."
        )
    return (shares.clip(0, 1) * 255).round().astype(np.uint8)


def peak_of(samples: Array) -> float:
    """How many times too loud a sound of floats is to be played as it is, or 1."""
    if not np.isfinite(samples).all():
        raise ValueError("The sound has samples that are NaN or infinite.")
    if (peak := float(np.abs(samples).max(initial=1))) > _LOUDEST:
        raise Misread(
            f"A sound of floats runs from -1 to 1, but this one reaches {peak:.5g}. "
            "Divide every sound by the same number, such as 32768, or return int16."
        )
    return peak
