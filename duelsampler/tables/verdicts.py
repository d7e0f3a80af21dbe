"""An answer as cells: `winner`, `ranking`, `worst`, `failed` and `strength`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from duelsampler.log.duels import Answer
from duelsampler.tables.cells import MISSING
from duelsampler.tables.header import LETTERS
from duelsampler.tables.labels import NAMING, SKIP, TIE, Groups, Labels, word

_FLAGS = dict.fromkeys(("yes", "y", "x", "true", "1"), True) | dict.fromkeys(("", "no", "n", "false", "0"), False)


class Verdict(NamedTuple):
    """As in `Answer`."""

    order: Groups
    failed: tuple[int, ...]
    strength: int | None = None
    copies: int = 1

    @classmethod
    def of(cls, answer: Answer) -> Verdict:
        """A row can't tell a mark that came with a skip from one that came with a pick of the only other option."""
        acceptable = tuple(index for index in range(len(answer.duel.options)) if index not in answer.failed)
        return cls(
            (acceptable,) if len(acceptable) == 1 else answer.order, answer.failed, answer.strength, answer.count
        )


SKIPPED = Verdict((), ())


def letters(indexes: Sequence[int], between: str = " ") -> str:
    return between.join(LETTERS[index] for index in indexes)


def verdict_cells(verdict: Verdict) -> dict[str, str | int | None]:
    order, failed, strength, count = verdict
    if verdict == SKIPPED:
        return {"skipped": "yes"}
    cells: dict[str, str | int | None] = {"failed": letters(failed)}
    if order:
        cells["winner"] = letters(order[0]) if len(order[0]) == 1 else "tie"
    if len(order) > 2 or (len(order) == 2 and len(order[0]) > 1):
        cells["ranking"] = " > ".join(letters(group, " = ") for group in order)
    return cells | {"strength": strength, "count": None if count == 1 else count}


def read_flag(text: str) -> bool:
    if word(text) not in _FLAGS:
        raise ValueError(f"{text!r} is neither yes nor no.")
    return _FLAGS[word(text)]


def _strength(text: str, order: Groups, options: int) -> int | None:
    if word(text) in MISSING or (word(text) == "0" and (len(order) != 2 or options != 2)):
        return None
    if word(text) not in ("1", "2", "3"):
        raise ValueError(f"{text!r} is not 1 (the winner is slightly better), 2 (better) or 3 (much better).")
    if options != 2 or len(order) != 2:
        raise ValueError("a strength needs two options, of which one wins and neither fails.")
    return int(word(text))


def _ranking(text: str, labels: Labels, acceptable: tuple[int, ...]) -> Groups:
    groups = labels.groups(text)
    if missing := [index for index in acceptable if index not in sum(groups, ())]:
        raise ValueError(f"{text!r} leaves out option {letters(missing, ', ')}.")
    kept = groups[: sum(not set(group).isdisjoint(acceptable) for group in groups)]
    if set(sum(kept, ())) != set(acceptable):
        raise ValueError(f"{text!r} puts a failed option above another, or level with it.")
    return kept


def _answer(labels: Labels, winner: int | None) -> Verdict:
    line, tie = labels.line, winner == TIE
    failed = tuple(sorted(sum(line.read("failed", labels.groups), ())))
    acceptable = tuple(index for index in range(labels.count) if index not in failed)
    best = () if winner is None or tie else (winner,)
    worst = (line.read("worst", labels.one),) if line["worst"] and not (tie and line["worst"] == line["winner"]) else ()
    if best and (best == worst or best[0] in failed):
        raise line.error("the winner can't also be the worst option, or have failed.", "winner")
    worst = () if set(worst) <= set(failed) else worst
    order: Groups = ()
    if line["ranking"]:
        order = line.read("ranking", _ranking, labels, acceptable)
    elif best or worst or tie or len(acceptable) == 1:
        order = tuple(group for group in (best, tuple(i for i in acceptable if i not in best + worst), worst) if group)
    if tie and (not order or len(order[0]) < 2):
        raise line.error("a tie needs two options that share first place, and have not failed.", "winner")
    if (best and order[0] != best) or (worst and order[-1] != worst):
        raise line.error("the ranking disagrees with this row's winner or worst. Correct one of them.", "ranking")
    return Verdict(order, failed, line.read("strength", _strength, order, labels.count))


def read_verdict(labels: Labels) -> Verdict | None:
    """None while the duel is open."""
    line = labels.line
    winner = line.read("winner", labels.outcome) if line["winner"] else None
    given = [field for field in NAMING if line[field]]
    if winner == SKIP:
        given.remove("winner")
    elif not line.read("skipped", read_flag):
        if not given and word(line["strength"]) not in MISSING:
            raise line.error("the row says how much better, but not which. Fill in the winner, or tie.", "strength")
        return _answer(labels, winner) if given else None
    if given:
        raise line.error("the row has an answer, but is also marked as skipped. Clear one of the two.", given[0])
    return SKIPPED
