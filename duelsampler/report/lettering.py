"""Users' names in a figure: whole, as text, and in a font that has their script."""

from __future__ import annotations

import contextlib
import functools
import textwrap
import unicodedata
from typing import Any

from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.text import Text

_MOST_LINES = 4
_REGULAR = 400  # a font's weight


def _has(family: str | None, letter: str) -> bool:
    """None is the default family."""
    file = font_manager.findfont(font_manager.FontProperties(family=family and [family]))
    return bool(font_manager.get_font(file).get_char_index(ord(letter)))


@functools.cache
def _families() -> list[str]:
    """Also those installed since Matplotlib made its list. A font of last resort has a box for every letter."""
    for file in {*font_manager.findSystemFonts()} - {font.fname for font in font_manager.fontManager.ttflist}:
        with contextlib.suppress(OSError, RuntimeError):  # It can't read every kind.
            font_manager.fontManager.addfont(file)
    fonts = (font for font in font_manager.fontManager.ttflist if (font.style, font.weight) == ("normal", _REGULAR))
    names = {font.name for font in fonts if not font.name.replace(" ", "").lstrip(".").startswith("LastResort")}
    return sorted(names, key=lambda name: ("Sans" not in name, name))


@functools.cache
def _other_family(letter: str) -> str | None:
    return next((family for family in _families() if _has(family, letter)), None)


def _lacking(text: str) -> list[str]:
    return [letter for letter in dict.fromkeys(text) if not letter.isspace() and not _has(None, letter)]


def label(value: Any, stand_in: str, width: int) -> str:
    """In lines of about `width` Latin letters. It is `stand_in` where no font on this computer can write it."""
    text = " ".join((f"{value:.4g}" if isinstance(value, float) else str(value)).split())
    if not all(map(_other_family, _lacking(text))):
        text = stand_in
    is_wide = any(unicodedata.east_asian_width(letter) == "W" for letter in text)
    lines = textwrap.wrap(text, width // (1 + is_wide), max_lines=_MOST_LINES, placeholder="…")
    return "\n".join(lines).replace("$", r"\$")  # A $ would start a formula.


def with_fonts(figure: Figure) -> Figure:
    """Matplotlib falls back on another font only if it is named."""
    for text in figure.findobj(Text):
        if others := dict.fromkeys(filter(None, map(_other_family, _lacking(text.get_text())))):
            text.set_fontfamily([*text.get_fontfamily(), *others])
    return figure
