"""Tunes a three-band equaliser by ear, on a synthesised loop or on your own WAV file. Run it again to go on."""

import argparse
from pathlib import Path

import numpy as np
from scipy.io import wavfile

import duelsampler as ds
from duelsampler.web import serve

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--sound", type=Path, help="a few seconds of WAV")
parser.add_argument("--file", type=Path, default=Path("output/equaliser.json"))
parser.add_argument("--port", type=int, default=8000)
arguments = parser.parse_args()
arguments.file.parent.mkdir(parents=True, exist_ok=True)


def synthesise(rate=32_000):
    """A bass line, an arpeggio and a hi-hat, so that each band has something in it."""
    time, rng = np.arange(rate // 4) / rate, np.random.default_rng(0)

    def note(pitch, decay):
        return sum(np.sin(2 * np.pi * pitch * k * time) / k for k in range(1, 12)) * np.exp(-decay * time)

    beats = [
        note(root, 6)
        + 0.5 * note(4 * root * ratio, 12)
        + 0.15 * np.diff(rng.normal(size=len(time) + 1)) * np.exp(-40 * time)
        for root in (110, 87.3, 130.8, 98)
        for ratio in (1, 1.5, 2, 1.5)
    ]
    return rate, np.concatenate([beat * np.minimum(1, 200 * time[::-1]) for beat in beats])


rate, samples = wavfile.read(arguments.sound) if arguments.sound else synthesise()
spectrum = np.fft.rfft(samples - samples.mean(axis=0), axis=0)
octaves = np.log2(np.fft.rfftfreq(len(samples), 1 / rate).clip(1))


def render(setting):
    # Only the bands' balance can be heard once loudness is matched, so the middle stays at 0 dB.
    gains = [setting["bass_db"], 0, setting["presence_db"], setting["air_db"]]
    decibels = np.interp(octaves, np.log2([120, 700, 3000, 9000]), gains)
    sound = np.fft.irfft((spectrum.T * 10 ** (decibels / 20)).T, axis=0)
    # The louder of two sounds tends to win, so give all the same level.
    return rate, 0.08 * sound / sound.std()


if arguments.file.exists():
    optimizer = ds.Optimizer.load(arguments.file)
else:
    space = {name: ds.Float(-12, 12) for name in ("bass_db", "presence_db", "air_db")}
    optimizer = ds.Optimizer(space, start=dict.fromkeys(space, 0))
serve(optimizer, render, port=arguments.port, save_to=arguments.file, question="Which sounds better?")
print(optimizer.recommend())
