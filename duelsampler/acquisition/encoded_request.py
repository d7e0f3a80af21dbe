"""A duel request, in the points that the strategies work with."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from duelsampler.acquisition.duel_request import DuelRequest
from duelsampler.log.duels import Answer
from duelsampler.posterior.sources import Sources
from duelsampler.space.parameters import Array
from duelsampler.space.space import Setting, Space, point_keys, setting_key

_SMALL_SPACE = 1000


@dataclass(frozen=True)
class Choice:
    earlier: int | None  # a row of the request's `earlier`
    new: Array


@dataclass(frozen=True)
class EncodedRequest:
    """What to choose: `new` fresh points and, if there are any, one of `earlier`, to join `fixed`."""

    fixed: Array
    earlier: Array
    new: int
    home: Array  # the favourite so far
    open_duels: Sequence[Array]  # Duels that await an answer or were skipped, oldest first.
    avoid: Array  # Points that would be no use as new ones.
    barred: Array  # Points that must not be new ones.
    answers: Sequence[Answer]  # Those of the judge that the duel is for, or everyone's.
    turn: int  # How many duels or trials came before. Rules of the kind "one duel in four" go by this.

    @classmethod
    def of(cls, space: Space, duel_request: DuelRequest, earlier: Sequence[Setting], home: Array) -> EncodedRequest:
        log, judge = duel_request.log, duel_request.audience.judge
        unanswered = [space.encode(duel.options) for duel in log.skipped[-4:] + log.pending if duel.asked_for == judge]
        waiting = space.encode(duel_request.waiting)
        # Where settings are reused, a new one should be new, unless there are few to choose from.
        is_large = space.size > _SMALL_SPACE and not space.candidates
        reusing = is_large and (earlier or duel_request.chosen or len(waiting))
        made = space.encode(duel_request.reusable if reusing else [])
        return cls(
            fixed=space.encode(duel_request.chosen),
            earlier=space.encode(earlier),
            new=duel_request.size - len(duel_request.chosen) - bool(earlier),
            home=home,
            open_duels=unanswered + [np.array([home, point]) for point in waiting],
            avoid=np.vstack([waiting, made, *unanswered]),
            barred=space.encode([] if duel_request.finished else log.abandoned),
            answers=_own_answers(duel_request),
            turn=len(log.duels or log.measured) + len(log.broke_limit) + sum(crashed for _, crashed in log.attempts),
        )

    @property
    def max_risk(self) -> float:
        """The most risk of failing that a new point may have. One duel in four goes up to the edge, to find it."""
        return -0.2 if self.turn % 4 == 3 else -1.5

    def repeats(self, duels: Sequence[Sequence[bytes]]) -> Array:
        """Whether each duel, given as point keys, is open already or was just skipped."""
        taken = {frozenset(point_keys(duel)) for duel in self.open_duels}
        return np.array([frozenset(duel) in taken for duel in duels], bool)


def _own_answers(duel_request: DuelRequest) -> list[Answer]:
    return [answer for answer in duel_request.log.answers if duel_request.audience.judge in (None, answer.judge)]


def shortlist(space: Space, duel_request: DuelRequest) -> list[Setting]:
    """The reusable settings that are fit to bring back, the latest winner first."""
    log, reusable = duel_request.log, duel_request.reusable
    if duel_request.line or not reusable or len(duel_request.chosen) >= duel_request.size:
        return []
    answers = log.answers
    barred = {*Sources(log).ruled_out(duel_request.audience.judge), *map(setting_key, duel_request.chosen)}
    allowed = zip(reusable, space.allows(space.encode(reusable)), strict=True)
    settings = {key: setting for setting, fits in allowed if fits and (key := setting_key(setting)) not in barred}
    winners = (setting_key(a.duel.options[a.winner]) for a in _own_answers(duel_request)[::-1] if a.winner is not None)
    incumbent = next((key for key in winners if key in settings), None)
    # A setting that was only ever skipped may be one that can't be shown.
    skipped = {setting_key(option) for duel in log.skipped for option in duel.options}
    if skipped:
        skipped -= {setting_key(option) for answer in answers for option in answer.duel.options}
    keys = [key for key in settings if key not in skipped] or list(settings)[-1:]
    return [settings[key] for key in sorted(keys, key=lambda key: key != incumbent)]
