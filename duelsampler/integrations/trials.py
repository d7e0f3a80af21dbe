"""A back end whose options are trials."""

from __future__ import annotations

import uuid
from abc import abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from duelsampler import checks
from duelsampler.acquisition.duel_request import DuelRequest
from duelsampler.backend import Backend
from duelsampler.callbacks import making_for
from duelsampler.engine import Engine
from duelsampler.errors import NotReady, UncheckedLimit
from duelsampler.integrations.census import atypical
from duelsampler.integrations.draft import Draft, Made, Survey
from duelsampler.log.duels import Audience, Duel, Rating, check_distinct, duel_id, rating_id, sourced_id
from duelsampler.log.records import RecordedLog
from duelsampler.posterior.sources import Sources
from duelsampler.space.space import Setting, Space, setting_key

_MOST_WASTED = 8  # trials in one ask that repeat a setting, or turn out to be outside the space
_MOST_BROKEN = 100  # trials in one ask that break a measured limit

Shelf = dict[tuple[Hashable, str | None], int]  # (a setting's key, a context) -> the trial made for them


def _check_allowed(space: Space, what: str, trial: int, setting: Setting) -> None:
    if not space.permits([setting]):
        raise ValueError(f"{what}: trial {trial} has {setting}, which the space no longer allows.")


class TrialBackend(Backend):
    reuse = True
    runs_trials = False  # Whether the user gave a `run_trial`, whose work may depend on the context.

    @abstractmethod
    def survey(self) -> Survey: ...

    @abstractmethod
    def propose_trial(self, plan: Callable[[int], Setting | None]) -> Made:
        """Makes and runs a trial that tries `plan(its number)`, as far as the user's code allows."""

    @abstractmethod
    def attach_trial(self, setting: Setting) -> Made:
        """Makes and runs a trial with exactly this setting."""

    @abstractmethod
    def setting_of(self, trial: int, to_show: bool = True) -> Setting:
        """An existing trial's setting, or an error. One that broke a limit has a setting, but none to show."""

    @abstractmethod
    def outcomes_of(self, trials: Sequence[int]) -> tuple[dict[str, float], ...] | None:
        """What each trial measured, if there are several objectives and all trials have them."""

    def claim(self, trial: int, setting: Setting) -> bool:
        """False if another worker has chosen this setting since the last survey."""
        return True

    def unshown_start(self) -> list[int]:
        """Trials that must be in the next duel."""
        return []

    def catalogue(self) -> tuple[Space, Shelf]:
        """What `attach` and `rate` need. A back end that keeps this up to date makes them take constant time."""
        survey = self.survey()
        shelf: Shelf = {(setting_key(s), survey.log.made_for.get(trial)): trial for trial, s in survey.ready.items()}
        return survey.engine.space, shelf

    def space(self) -> Space:
        return self.catalogue()[0]

    def read(self) -> tuple[Engine, RecordedLog]:
        survey = self.survey()
        return survey.engine, survey.log

    def named(self, space: Space, option: Any, what: str) -> tuple[Setting, int | None]:
        if isinstance(option, Mapping):
            return super().named(space, option, what)
        trial = checks.integer(option, f"{what}, unless it is a dict of parameter values,")
        return self.setting_of(trial, to_show=False), trial

    def _checked_survey(self) -> Survey:
        if (survey := self.survey()).log.unchecked:
            raise UncheckedLimit(survey.log.unchecked)
        return survey

    def ask(self, size: int, audience: Audience, line: bool) -> Duel:
        survey = self._checked_survey()
        if len(survey.log.goals) > 1 and not self.runs_trials:
            raise ValueError(
                f"Without a run_trial, nothing would measure a new trial's {list(survey.log.goals)}. "
                "To judge the trials that your own workers have completed, pass finished=True."
            )
        draft = Draft(survey, size, audience, line, self.reuse)
        draft.chosen = survey.allowed({trial: self.setting_of(trial) for trial in self.unshown_start()})
        count = broken = 0
        while (options := draft.finished()) is None:
            if survey.engine.space.parameters:
                survey.engine.space.check_room(size)
            if broken > _MOST_BROKEN:
                cause = f"{broken} trials failed or broke a measured limit before a duel was found."
                raise ValueError(f"{cause} {survey.log.misses}".strip())
            if len(draft.chosen) + _MOST_WASTED + size * line * broken < count - broken:
                raise ValueError(f"The trials keep getting the same settings, so there is no duel of {size} options.")
            with making_for(audience.context):
                made = self.propose_trial(lambda number: draft.next_setting(number, self.claim))
            count, broken = count + 1, broken + made.broke_limit
            if not draft.take(made):
                survey = self.survey()
                survey.engine.space.check_room(size)
                draft.restart(survey)
        trials, settings = tuple(options), tuple(options.values())
        key = duel_id(max(trials), trials, settings, audience)
        self.skip_forbidden()
        return self._open(Duel(key, settings, trials, False, audience.context, audience.judge, line))

    def ask_finished(self, size: int, audience: Audience) -> Duel:
        survey = self._checked_survey()
        log, fit = survey.log, self._fit_to_judge(survey, audience)
        if len(fit) < size:
            raise NotReady(
                f"A duel needs {size} finished trials with different settings that may be shown, "
                f"and so far there are {len(fit)}. {survey.unfit}".strip()
            )
        settings = {trial: survey.finished[trial] for trial in fit.values()}
        start = [settings[trial] for trial in self.unshown_start() if trial in settings]
        duel_request = DuelRequest(log, len(log.duels), size, audience, chosen=start, finished=list(settings.values()))
        trials = tuple(fit[setting_key(option)] for option in survey.engine.choose(duel_request))
        key, options = duel_id(len(log.duels), trials, audience), tuple(settings[trial] for trial in trials)
        return self._open(Duel(key, options, trials, False, audience.context, audience.judge))

    def _fit_to_judge(self, survey: Survey, audience: Audience) -> dict[Hashable, int]:
        """One finished trial for each setting: the most typical, or else one that was shown, or the oldest."""
        log, fit = survey.log, dict[Hashable, int]()
        failed = Sources(log).ruled_out(audience.judge)
        allowed = survey.allowed(survey.finished)
        oddness = atypical(log.measured) if len(log.goals) > 1 else {}
        for trial in sorted(allowed, key=lambda trial: (oddness.get(trial, 0), trial not in log.placed)):
            in_context = not self.runs_trials or log.made_for.get(trial) in (None, audience.context)
            if in_context and (key := setting_key(allowed[trial])) not in failed:
                fit.setdefault(key, trial)
        return fit

    def _open(self, duel: Duel) -> Duel:
        return self.open(replace(duel, outcomes=self.outcomes_of(duel.trials or ())))

    def _trials_for(self, options: dict[str, Any], context: str | None) -> dict[int, Setting]:
        """A trial for each setting or number. None is made until all have been checked."""
        space, shelf = self.catalogue()
        trials: list[int | None] = []
        settings = []
        for what, option in options.items():
            if isinstance(option, Mapping):
                settings.append(self.clean_option(space, option, what))
                trials.append(shelf.get((setting_key(settings[-1]), context)))
            else:
                trial = checks.integer(option, f"{what}, unless it is a dict of parameter values,")
                settings.append(self.setting_of(trial))
                _check_allowed(space, what, trial, settings[-1])
                trials.append(trial)
        check_distinct(settings)
        self._check_context([trial for trial in trials if trial is not None], context)
        found, surprised = {}, False
        for what, number, setting in zip(options, trials, settings, strict=True):
            with making_for(context):
                made = self.attach_trial(setting) if number is None else Made(number, setting)
            if made.broke_limit:
                raise ValueError(f"{what} can't be shown: as trial {made.trial}, it failed or broke a measured limit.")
            found[made.trial], surprised = made.setting, surprised or made.changed_space
        for what, (trial, setting) in zip(options, found.items(), strict=True) if surprised else ():
            _check_allowed(self.space(), what, trial, setting)
        return found

    def _check_context(self, trials: list[int], context: str | None) -> None:
        made_for = self.log().made_for if self.runs_trials else {}
        for trial in trials:
            own = made_for.get(trial)
            if own is not None and context not in (None, own):
                raise ValueError(
                    f"Trial {trial} was made for the context {own!r}, not {context!r}. Pass its setting instead."
                )
            context = context or own

    def attach(self, options: list[Any], audience: Audience, source: str | None = None, line: bool = False) -> Duel:
        found = self._trials_for({f"Option {i}": option for i, option in enumerate(options)}, audience.context)
        trials, settings = tuple(found), tuple(found.values())
        # Two workers may attach the same trials at once, and those are two duels.
        key = duel_id(max(trials), uuid.uuid4()) if source is None else sourced_id(source, settings, audience)
        return self._open(Duel(key, settings, trials, True, audience.context, audience.judge, line, source))

    def rate(self, setting: Any, value: float, audience: Audience, source: str | None = None) -> Rating:
        [(trial, setting)] = self._trials_for({"The rated setting": setting}, audience.context).items()
        key = rating_id(source, setting, value, audience)
        rating = Rating(setting, value, audience.judge, audience.context, trial, key, source)
        self.store(*self.log().rating(rating))
        return rating
