"""Fits a hearing aid to several simulated listeners in two scenes, in one run that shares what they teach.

The sound processing is real: noise reduction, a treble gain and compression, on a synthesised voice. Each listener
has a hearing loss of their own, and prefers the output that comes closest to the clean voice as a normal ear hears it.
"""

import argparse
import functools
from pathlib import Path

import numpy as np
from scipy import signal
from scipy.io import wavfile

import duelsampler as ds

RATE = 16_000
SPACE = {"treble_db": ds.Float(0, 30), "compression": ds.Float(1, 4, log=True), "denoise_db": ds.Float(0, 24)}
OFF = {"treble_db": 0.0, "compression": 1.0, "denoise_db": 0.0}
NOISE = {"quiet room": 0.01, "cafe": 0.5}  # of the voice's level
TRANSFORM = signal.ShortTimeFFT(signal.windows.hann(256, sym=False), 128, RATE)
TREBLE = np.interp(TRANSFORM.f, [500, 4000], [0, 1])[:, None]


def voice():
    """Eight syllables, each a buzz through a vowel's three resonances."""
    time, syllables = np.arange(RATE // 4) / RATE, []
    for index, formants in enumerate([(730, 1090, 2440), (270, 2290, 3010), (530, 1840, 2480), (300, 870, 2240)] * 2):
        buzz = np.diff(signal.sawtooth(2 * np.pi * (140 - 4 * index) * time), prepend=0)
        vowel = sum(signal.lfilter(*signal.iirpeak(formant, 8, RATE), buzz) for formant in formants)
        syllables.append(vowel * np.sin(4 * np.pi * time) ** 4 * (1, 0.3, 0.6)[index % 3])
    return np.concatenate(syllables) / np.std(syllables)


VOICE = voice()


@functools.cache
def microphone(scene):
    murmur = signal.lfilter([1], [1, -0.8], np.random.default_rng(0).normal(size=len(VOICE)))
    return TRANSFORM.stft(VOICE + NOISE[scene] * murmur / murmur.std())


def hearing_aid(setting, scene):
    spectrum = microphone(scene)
    power = np.abs(spectrum) ** 2
    floor = 6 * np.quantile(power, 0.2, axis=1, keepdims=True)
    gain = np.maximum(1 - floor / power, 10 ** (-setting["denoise_db"] / 20))
    level = (power * gain**2).mean(axis=0) / power.mean()
    gain = (
        gain * level.clip(0.01) ** ((1 / setting["compression"] - 1) / 2) * 10 ** (TREBLE * setting["treble_db"] / 20)
    )
    return TRANSFORM.istft(spectrum * gain, k1=len(VOICE))


def loudness(sound, loss_db=0.0):
    """In each band and moment. A loss takes more from soft sounds than from loud ones."""
    power = np.abs(TRANSFORM.stft(sound)) ** 2 * 10 ** (-TREBLE * loss_db / 10)
    bands = np.add.reduceat(power, [2, 6, 10, 16, 24, 36, 52, 76])
    level = bands.sum(axis=0) / bands.sum(axis=0).mean()
    return (bands * level.clip(0.01) ** (loss_db / 30)) ** 0.25


CLEAN = loudness(VOICE)


def distortion(setting, scene, loss_db):
    """What a listener minds, as a share of the clean voice. Only the listener knows this."""
    return np.linalg.norm(loudness(hearing_aid(setting, scene), loss_db) - CLEAN) / np.linalg.norm(CLEAN)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--listeners", type=int, default=6)
    parser.add_argument("--duels", type=int, default=12, help="for each listener in each scene")
    parser.add_argument("--output", type=Path, default=Path("output/listening-lab"))
    arguments = parser.parse_args()
    arguments.output.mkdir(parents=True, exist_ok=True)

    rng, lab = np.random.default_rng(0), ds.Optimizer(SPACE, start=OFF, seed=0)
    losses = {f"listener {number}": rng.uniform(8, 26) for number in range(1, arguments.listeners + 1)}
    for listener, loss_db in losses.items():
        for scene in list(NOISE) * arguments.duels:
            duel = lab.ask(judge=listener, context=scene)
            felt = [distortion(option, scene, loss_db) + 0.015 * rng.normal() for option in duel.options]
            lab.tell(duel, winner=np.argmin(felt))
        for scene in NOISE:
            best = lab.recommend(judge=listener, context=scene).params
            unaided, aided = (distortion(setting, scene, loss_db) for setting in (OFF, best))
            values = ", ".join(f"{name} = {value:.1f}" for name, value in best.items())
            print(f"{listener} ({loss_db:.0f} dB loss), {scene}: {values}; distortion {unaided:.0%} -> {aided:.0%}")
            sound = hearing_aid(best, scene)
            path = arguments.output / f"{listener}, {scene}.wav"
            wavfile.write(path, RATE, (0.5 * sound / np.abs(sound).max()).astype(np.float32))
    print(f"\nOne setting for all these simulated listeners and scenes:\n{lab.recommend()}")
    lab.save(arguments.output / "lab.json")
    print(f"\nThe run and each fitted sound are in {arguments.output}")


if __name__ == "__main__":
    main()
