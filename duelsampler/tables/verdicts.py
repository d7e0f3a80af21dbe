"""An answer as cells: letters in `winner`, `ranking`, `worst` and `failed`."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from duelsampler.space.space import Setting
from duelsampler.tables.cells import fold, is_number
from duelsampler.tables.header import CODES, LETTERS
from duelsampler.tables.lines import Line

Groups = tuple[tuple[int, ...], ...]
_TIE_WORDS = ("tie", "tied", "draw", "equal", "same", "=")
_SKIP_WORDS = ("skip", "skipped")
_FLAGS = dict.fromkeys(("yes", "y", "x", "true", "1"), True) | dict.fromkeys(("", "no", "n", "false", "0"), False)


class Verdict(NamedTuple):
    """As in `Answer`."""

    order: Groups
    failed: tuple[int, ...]


SKIPPED = Verdict((), ())


def letters(indexes: Sequence[int], between: str = " ") -> str:
    return between.join(LETTERS[index] for index in indexes)


def verdict_cells(verdict: Verdict) -> dict[str, str]:
    order, failed = verdict
    if verdict == SKIPPED:
        return {"skipped": "yes"}
    cells = {"failed": letters(failed)}
    if order:
        cells["winner"] = letters(order[0]) if len(order[0]) == 1 else "tie"
    if len(order) > 2 or (len(order) == 2 and len(order[0]) > 1):
        cells["ranking"] = " > ".join(letters(group, " = ") for group in order)
    return cells


def read_flag(text: str) -> bool:
    if (word := fold(text).removesuffix(".0")) not in _FLAGS:
        raise ValueError(f"{text!r} is neither yes nor no.")
    return _FLAGS[word]


def _word(text: str) -> str:
    return re.sub(r"^option |\.0?$", "", fold(text))


class Labels:
    """What a row may call its options: by letter, by sample code, or by name if each is a single choice."""

    def __init__(self, line: Line, options: Sequence[Setting]) -> None:
        self._line, self._count = line, len(options)
        self._indexes: dict[str, int] = {}
        names = [_word(v) if len(o) == 1 and isinstance(v := next(iter(o.values())), str) else "" for o in options]
        for labels in (
            ["" if is_number(name) else name for name in names] if any(names) else (),
            [_word(code) if (code := line[field]) else "" for field in CODES[: self._count]],
            LETTERS[: self._count],
        ):
            self._indexes |= {label: i for i, label in enumerate(labels) if label and labels.count(label) == 1}

    def one(self, text: str) -> int:
        if (word := _word(text)) in self._indexes:
            return self._indexes[word]
        allowed = ", ".join(LETTERS[: self._count])
        if word.isdigit() and len(word) == 1:
            raise ValueError(
                f"{text!r} is ambiguous: options may be counted from 0 or from 1. "
                f"Write the option's letter instead ({allowed}): a is the first."
            )
        coded = " or sample code" if self._line[CODES[0]] else ""
        raise ValueError(f"{text!r} is not one of this row's options. Write its letter ({allowed}){coded}.")

    def groups(self, text: str) -> Groups:
        """Reads "c > a = b", "c, a, b" or "cab"."""
        places = re.split(r"[>,;\s]+", re.sub(r"\s*=\s*", "=", fold(text))) if text else []
        if len(places) == 1 and places[0] not in self._indexes and set(places[0]) <= set(LETTERS):
            places = list(places[0])
        groups = tuple(tuple(sorted(map(self.one, place.split("=")))) for place in places if place)
        if len(set(listed := sum(groups, ()))) < len(listed):
            raise ValueError(f"{text!r} names an option twice.")
        return groups

    def sequence(self, text: str) -> tuple[int, ...] | None:
        indexes = sum(self.groups(text), ())
        if 0 < len(indexes) < self._count:
            raise ValueError(f"{text!r} must list every option.")
        return indexes or None

    def _ranking(self, text: str, acceptable: tuple[int, ...]) -> Groups:
        groups = self.groups(text)
        if missing := [index for index in acceptable if index not in sum(groups, ())]:
            raise ValueError(f"{text!r} leaves out option {letters(missing, ', ')}.")
        kept = groups[: sum(not set(group).isdisjoint(acceptable) for group in groups)]
        if set(sum(kept, ())) != set(acceptable):
            raise ValueError(f"{text!r} puts a failed option above another, or level with it.")
        return kept

    def verdict(self) -> Verdict | None:
        """None while the duel is open."""
        line, said = self._line, _word(self._line["winner"])
        given = [field for field in ("winner", "ranking", "worst", "failed") if line[field]]
        if said in _SKIP_WORDS and said not in self._indexes:
            given.remove("winner")
        elif not line.read("skipped", read_flag):
            return self._answer(said in _TIE_WORDS and said not in self._indexes) if given else None
        if given:
            raise line.error("the row has an answer, but is also marked as skipped. Clear one of the two.", given[0])
        return SKIPPED

    def _answer(self, tie: bool) -> Verdict:
        line = self._line
        failed = tuple(sorted(sum(line.read("failed", self.groups), ())))
        acceptable = tuple(index for index in range(self._count) if index not in failed)
        best = (line.read("winner", self.one),) if line["winner"] and not tie else ()
        worst = (line.read("worst", self.one),) if line["worst"] else ()
        if best and (best == worst or best[0] in failed):
            raise line.error("the winner can't also be the worst option, or have failed.", "winner")
        worst = () if set(worst) <= set(failed) else worst
        order: Groups = ()
        if line["ranking"]:
            order = line.read("ranking", self._ranking, acceptable)
        elif best or worst or tie or len(acceptable) == 1:
            order = tuple(
                group for group in (best, tuple(i for i in acceptable if i not in best + worst), worst) if group
            )
        if tie and (not order or len(order[0]) < 2):
            raise line.error("a tie needs two options that share first place, and have not failed.", "winner")
        if (best and order[0] != best) or (worst and order[-1] != worst):
            raise line.error("the ranking disagrees with this row's winner or worst. Correct one of them.", "ranking")
        return Verdict(order, failed)
