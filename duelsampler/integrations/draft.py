"""A duel whose trials are being made one at a time, each of which may turn out other than planned."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from duelsampler.acquisition.duel_request import DuelRequest
from duelsampler.engine import Engine
from duelsampler.log.duels import Audience
from duelsampler.log.records import RecordedLog
from duelsampler.space.space import Setting, setting_key

MOST_WAITING = 64  # Of more running trials than this, the oldest are taken to be dead.
MOST_TRIES = 8  # to choose a setting that no other worker has


@dataclass(frozen=True)
class Survey:
    """One full reading of a back end."""

    engine: Engine
    log: RecordedLog
    ready: dict[int, Setting]  # Trials that are made, and broke no measured limit.
    waiting: Sequence[Setting] = ()  # What other workers are making.
    finished: dict[int, Setting] = field(default_factory=dict)  # Trials that completed, and are fit to be judged.
    unfit: str = ""  # Why other completed trials are not, as a sentence.

    def allowed(self, trials: dict[int, Setting]) -> dict[int, Setting]:
        space = self.engine.space
        allowed = space.allows(space.encode(list(trials.values())))
        return {trial: setting for (trial, setting), fit in zip(trials.items(), allowed, strict=True) if fit}

    def reusable(self, context: str | None) -> dict[int, Setting]:
        """The trials that may come back in this context, oldest first."""
        return self.allowed({t: s for t, s in self.ready.items() if self.log.made_for.get(t) == context})


class Made(NamedTuple):
    """A trial that has just been run."""

    trial: int
    setting: Setting
    broke_limit: bool = False
    changed_space: bool = False  # It showed that the space is not what the survey said.


class Draft:
    """The duel is chosen once. It is chosen again, around the trials made so far, only after a surprise."""

    def __init__(self, survey: Survey, size: int, audience: Audience, line: bool, reuse: bool) -> None:
        self._size, self._audience, self._line = size, audience, line
        self._reuse = not line and survey.engine.reuses(survey.log, reuse)
        self._survey = survey
        self._latest: int | None = None
        self.chosen: dict[int, Setting] = {}
        self._plan: list[Setting] = []
        self._trials: list[int | None] = []  # for each planned option

    def _choose(self, number: int, begun: bool) -> None:
        survey, context = self._survey, self._audience.context
        has_room = len(self.chosen) + begun < self._size  # A trial that is begun needs a place in the duel.
        reusable = survey.reusable(context) if self._reuse and has_room else {}
        taken = {setting_key(setting): trial for trial, setting in self.chosen.items()}
        reusable = {trial: setting for trial, setting in reusable.items() if setting_key(setting) not in taken}
        waiting = [setting for setting in survey.waiting if setting_key(setting) not in taken]
        chosen, earlier = list(self.chosen.values()), list(reusable.values())
        duel_request = DuelRequest(survey.log, number, self._size, self._audience, self._line, chosen, earlier, waiting)
        self._plan = survey.engine.choose(duel_request)
        keys = [setting_key(option) for option in self._plan]
        self._trials = [taken.get(key) for key in keys]
        oldest = {setting_key(setting): trial for trial, setting in reversed(reusable.items())}
        for index in [index for index, key in enumerate(keys) if key in oldest][:1]:
            self._trials[index] = oldest[keys[index]]

    def next_setting(self, number: int, claim: Callable[[int, Setting], bool]) -> Setting | None:
        """What the trial with this number should try. None while nothing is known of the space."""
        if not self._survey.engine.space.parameters:
            return None
        for tries_left in reversed(range(MOST_TRIES)):
            if not self._plan:
                self._choose(number, begun=True)
            setting = self._plan[self._trials.index(None)]
            if claim(number, setting) or self._line or setting in self._survey.waiting or not tries_left:
                break
            self._survey, self._plan = replace(self._survey, waiting=[*self._survey.waiting, setting]), []
        return setting

    def take(self, made: Made) -> bool:
        """Whether the trial is the one that was planned. If not, call `restart`."""
        self._latest = made.trial
        if not made.broke_limit and setting_key(made.setting) not in map(setting_key, self.chosen.values()):
            self.chosen[made.trial] = made.setting
        if not self._plan or made.broke_limit or made.changed_space:
            return False
        index = self._trials.index(None)
        self._trials[index] = made.trial
        return setting_key(made.setting) == setting_key(self._plan[index])

    def restart(self, survey: Survey) -> None:
        assert self._latest is not None
        self._survey, self._plan, self._trials = survey, [], []
        # A new line can be laid through one setting, but not through several.
        self.chosen = dict(list(survey.allowed(self.chosen).items())[: 1 if self._line else None])
        if self.chosen:
            self._choose(self._latest, begun=False)

    def finished(self) -> dict[int, Setting] | None:
        """Each option's trial and setting, in the order to show them, once all are made."""
        if not self._plan or None in self._trials:
            return None
        known = self._survey.ready | self.chosen
        return {trial: known[trial] for trial in self._trials if trial is not None}
