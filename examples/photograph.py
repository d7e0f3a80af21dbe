"""The spoiled photograph that demo.py and judge_photograph.py correct. Run alone, it writes that picture.

The picture is scikit-image's `coffee`, by Rachel Michetti (CC0).
"""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image
from skimage import data

ORIGINAL = data.coffee() / 255
# Each is in stops, so that 0 changes nothing.
RANGES = {"exposure": (-1.5, 1.5), "contrast": (-1.0, 1.0), "warmth": (-0.6, 0.6), "saturation": (-1.5, 1.5)}
DAMAGE = {"exposure": -0.7, "contrast": -0.45, "warmth": -0.25, "saturation": -0.7}


def adjust(pixels, exposure, contrast, warmth, saturation):
    pixels = pixels * 2 ** (exposure + warmth * np.array([1, 0, -1]))
    grey = pixels.mean(axis=2, keepdims=True)
    pixels = grey + (pixels - grey) * 2**saturation
    return 0.4 + (pixels - 0.4) * 2**contrast


def corrected(setting, every=1):
    """The spoiled photograph, with a correction applied on top."""
    return adjust(ORIGINAL[::every, ::every], **{name: DAMAGE[name] + setting[name] for name in RANGES}).clip(0, 1)


def render(setting):
    return Image.fromarray((corrected(setting) * 255).round().astype(np.uint8))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=Path("output/spoiled.png"))
    path = parser.parse_args().output
    path.parent.mkdir(parents=True, exist_ok=True)
    render(dict.fromkeys(RANGES, 0)).save(path)
    print(f"Wrote {path}")
