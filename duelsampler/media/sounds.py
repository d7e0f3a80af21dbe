"""Sounds as WAV files that every browser plays, and none clips."""

from __future__ import annotations

import io
from pathlib import Path
from typing import Any

import numpy as np
import scipy  # It loads scipy.io on first use.

from duelsampler import checks
from duelsampler.media.scales import Array, peak_of


def write_floats(target: Path | io.BytesIO, rate: int, floats: Array) -> None:
    scipy.io.wavfile.write(target, rate, (floats.astype(np.float64) * 32767).round().astype(np.int16))


def write(rate: Any, samples: Array, file: Path) -> float:
    """Returns the peak: the number that the samples were divided by, to fit."""
    known = samples.dtype == np.int16 or samples.dtype.kind == "f"
    if not known or not samples.ndim or not samples.size or samples.shape[1:] not in ((), (1,), (2,)):
        raise ValueError(
            "A sound's samples are int16, or floats from -1 to 1, in the shape (frames,) or (frames, 2), "
            f"not {samples.dtype} in the shape {samples.shape}."
        )
    floats, peak = (samples, peak_of(samples)) if samples.dtype.kind == "f" else (samples / 32767, 1.0)
    write_floats(file, checks.whole_number(rate, "A sound's rate"), floats / peak)
    return peak
