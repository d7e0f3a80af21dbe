"""A recommendation as text, with numbers rounded to what their intervals support."""

from __future__ import annotations

import math
import mimetypes
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import PurePath
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from duelsampler.results.recommendation import Recommendation

_MOST_NAMED = 4  # parameters
_MOST_JUDGES = 12
FILE = "file"  # The sole parameter of a folder's run.
_FILE_NOUNS = {"image": "picture", "audio": "sound", "video": "video", "text": "text"}
# Python's own table is the same on every computer, but lacks some endings.
_FILE_KINDS = {ending: kind.partition("/")[0] for ending, kind in mimetypes.MimeTypes().types_map[True].items()}
_FILE_KINDS |= {".webp": "image", ".flac": "audio", ".m4a": "audio", ".ogg": "audio", ".webm": "", ".mkv": "video"}


class ParameterRow(NamedTuple):
    name: str
    best: str
    spread: str  # The interval, or the chances of the likeliest choices.


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(values: Sequence[Any], most: int = 3) -> str:
    return ", ".join(map(repr, values[:most])) + f" and {len(values) - most:,} more" * (len(values) > most)


def percent(chance: float) -> str:
    """An estimate is never shown as certain."""
    return "under 1%" if chance < 0.01 else "over 99%" if chance > 0.99 else f"{chance:.0%}"


def rounded(value: Any, interval: tuple[Any, Any] | None = None) -> str:
    """A number, to about a tenth of its interval's width. Any other value is left as it is."""
    if not isinstance(value, float):
        return str(value)
    width = abs(interval[1] - interval[0]) if interval and isinstance(interval[0], int | float) else 0
    if not width or not value:
        return f"{value:.6g}"
    digits = math.floor(math.log10(abs(value))) - math.floor(math.log10(width)) + 2
    return f"{float(f'{value:.{min(max(digits, 2), 17)}g}'):.15g}"


def _is_a_folder(advice: Recommendation) -> bool:
    return not advice.intervals and list(advice.choices) == [FILE]


def noun(advice: Recommendation) -> str:
    """What is being chosen: a setting, or in a folder a picture, a sound and so on."""
    if not _is_a_folder(advice):
        return "setting"
    kinds = Counter(_FILE_KINDS.get(PurePath(str(name)).suffix.lower(), "") for name in advice.choices[FILE])
    return _FILE_NOUNS.get(kinds.most_common(1)[0][0], FILE)


def setting_text(setting: Mapping[str, Any], advice: Recommendation) -> str:
    if _is_a_folder(advice):
        return ", ".join(map(str, setting.values()))
    return ", ".join(f"{name} = {rounded(value, advice.intervals.get(name))}" for name, value in setting.items())


def setting_phrase(setting: Mapping[str, Any], advice: Recommendation) -> str:
    """Short enough for a sentence."""
    named, more = dict(list(setting.items())[:_MOST_NAMED]), len(setting) - _MOST_NAMED
    return setting_text(named, advice) + f" (and {counted(more, 'more parameter')})" * (more > 0)


def parameter_header(advice: Recommendation) -> ParameterRow:
    return ParameterRow("parameter", "best", f"{advice.level * 100:g}% interval" + " or chances" * bool(advice.choices))


def parameter_rows(advice: Recommendation) -> list[ParameterRow]:
    rows = []
    for name, value in advice.params.items():
        interval, spread = advice.intervals.get(name), ""
        if len(advice.choices.get(name, ())) > 1:
            likeliest = sorted(advice.choices[name].items(), key=lambda item: -item[1])[:4]
            spread = ", ".join(f"{rounded(choice)} {percent(chance)}" for choice, chance in likeliest if chance)
        elif interval:
            spread = " to ".join(rounded(end, interval) for end in interval)
        rows.append(ParameterRow(name, rounded(value, interval), spread))
    return rows


def about_note(advice: Recommendation) -> str:
    return f"Chances and intervals are about {advice.about}." * bool(advice.about)


def notes(advice: Recommendation) -> list[str]:
    """What follows the table: a line about each judge, or of many the least consistent, and then the warnings."""
    names = list(advice.judge_notes)
    if more := max(len(names) - _MOST_JUDGES, 0):
        names = sorted(names, key=advice.judges.__getitem__)[:_MOST_JUDGES]
    judges = [f"Judge {name}: {advice.judge_notes[name]}." for name in names]
    judges += [f"The notes on {counted(more, 'more judge')} are in .judge_notes."] * bool(more)
    return judges + [f"Warning: {warning}" for warning in advice.warnings]
