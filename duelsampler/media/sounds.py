"""Sounds as WAV files that every browser plays, and none clips."""

from __future__ import annotations

import io
import shutil
import struct
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import scipy  # It loads scipy.io on first use.

from duelsampler import checks
from duelsampler.media.scales import Array, peak_of

warnings.filterwarnings("ignore", r"Chunk \(non-data\) not understood")  # an editor's tags


def _floats(samples: Array) -> Array:
    if samples.dtype.kind == "f":
        return samples
    return samples / 128 - 1 if samples.dtype == np.uint8 else samples / np.iinfo(samples.dtype).max


def _write(target: Path | io.BytesIO, rate: int, floats: Array) -> None:
    scipy.io.wavfile.write(target, rate, (floats.astype(np.float64) * 32767).round().astype(np.int16))


def write(rate: Any, samples: Array, file: Path) -> float:
    """Returns the peak: the number that the samples were divided by, to fit."""
    known = samples.dtype == np.int16 or samples.dtype.kind == "f"
    if not known or not samples.ndim or not samples.size or samples.shape[1:] not in ((), (1,), (2,)):
        raise ValueError(
            "A sound's samples are int16, or floats from -1 to 1, in the shape (frames,) or (frames, 2), "
            f"not {samples.dtype} in the shape {samples.shape}."
        )
    peak = peak_of(samples) if samples.dtype.kind == "f" else 1.0
    _write(file, checks.whole_number(rate, "A sound's rate"), _floats(samples) / peak)
    return peak


def copy(source: Path, file: Path) -> float:
    """Copies a WAV file, or converts it if it has 64 bits or would clip. Returns the peak, as `write` does."""
    try:
        rate, samples = scipy.io.wavfile.read(source)
    except (ValueError, struct.error):  # Browsers know encodings that SciPy lacks, such as the telephone's.
        rate, samples = 0, np.zeros(0, np.int16)
    peak = peak_of(samples) if samples.dtype.kind == "f" else 1.0
    if samples.itemsize == 8 or peak > 1:
        _write(file, rate, _floats(samples) / peak)
    else:
        shutil.copyfile(source, file)
    return peak


def turned_down(file: Path, gain: float) -> bytes:
    rate, samples = scipy.io.wavfile.read(file)
    _write(buffer := io.BytesIO(), rate, (_floats(samples) * gain).clip(-1, 1))
    return buffer.getvalue()
