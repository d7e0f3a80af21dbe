"""What an experiment says now: its space, its limits, and the trials that are fit to show."""

from __future__ import annotations

import math
from collections import Counter

from ax.core.arm import Arm
from ax.core.experiment import Experiment
from ax.core.trial_status import TrialStatus

from duelsampler.config import Config
from duelsampler.engine import Engine
from duelsampler.integrations.ax import limits
from duelsampler.integrations.ax.ledger import PUBLISHED
from duelsampler.integrations.ax.outcomes import Goal, goals_of, metrics_of, values_of
from duelsampler.integrations.ax.search_space import AxSpace, changed_search_space, setting_of
from duelsampler.integrations.ax.store import Store
from duelsampler.integrations.ax.translator import Translator, encode_space
from duelsampler.integrations.draft import MOST_WAITING, Survey
from duelsampler.log.duels import Measurement
from duelsampler.posterior.sources import Sources
from duelsampler.space.space import Setting, setting_key

_Judged = tuple[limits.Verdicts, dict[frozenset[object], int]]


class Reading:
    """Hold the store's lock while you use it."""

    def __init__(self, experiment: Experiment) -> None:
        self.experiment, self.store = experiment, Store.of(experiment)
        self._translator = Translator()
        self._engine: Engine | None = None
        self._last: tuple[object, object, object, _Judged] | None = None

    def __reduce__(self) -> tuple[object, ...]:
        return Reading, (self.experiment,)

    @property
    def space(self) -> AxSpace:
        ledger = self.store.ledger
        return self._translator.space(
            self.experiment.search_space, ledger.earlier_spaces, ledger.settings, self.baseline()[0]
        )

    def change_space(self, configs: object) -> None:
        ledger, search_space = self.store.ledger, changed_search_space(self.experiment, configs)
        earlier = [*ledger.earlier_spaces, encode_space(self.experiment.search_space)] if ledger.ids else []
        if Translator().space(search_space, earlier, ledger.settings, self.baseline()[0]).size < 2:
            raise ValueError("The new space holds only one setting, so there would be nothing to compare.")
        if search_space != self.experiment.search_space:
            self.store.change_space(search_space)

    def baseline(self) -> tuple[Setting | None, int | None]:
        """The status quo, and its first trial. Ax lets it have no trial, or no values."""
        arm = self.experiment.status_quo
        if arm is None or None in arm.parameters.values():
            return None, None
        trials, settings = self.experiment.trials, self.store.ledger.settings
        trial = next((index for index in settings if trials[index].arm.name == arm.name), None)
        if trial is None:
            return setting_of(arm, self.experiment.search_space), None
        return settings[trial], trial

    def verdicts(self) -> limits.Verdicts:
        return self._judged()[0]

    def broken(self) -> dict[frozenset[object], int]:
        """The settings that broke a measured limit, each with a trial in which it did."""
        return self._judged()[1]

    def _judged(self) -> _Judged:
        if not (constraints := limits.constraints_of(self.experiment)):
            return limits.Verdicts({}, []), {}
        data, settings = self.experiment.data, self.store.ledger.settings  # Ax replaces its data at every change.
        rules = [constraint.expression for constraint in constraints], self.baseline()[1]
        if (last := self._last) is None or last[0] is not data or last[1] is not settings or last[2] != rules:
            verdicts = limits.judge_trials(self.experiment, settings, rules[1])
            broken = {setting_key(settings[trial]): trial for trial in verdicts.broke}
            last = self._last = data, settings, rules, (verdicts, broken)
        return last[3]

    def survey(self, config: Config) -> Survey:
        ledger, space, verdicts = self.store.ledger, self.space, self.verdicts()
        log, settings = ledger.log, ledger.settings
        log.broke_limit = [settings[trial] for trial in verdicts.broke]
        log.kept_limit = [settings[trial] for trial in verdicts.kept]
        if self._engine is None or self._engine.space is not space or self._engine.config != config:
            self._engine = Engine(space, config)
        broken, ready = set(map(setting_key, log.broke_limit)), ledger.ready
        trials, (measured, unfit) = self.experiment.trials, self.measured()
        unplaced = [trial for trial in settings if trial not in ready and trial not in verdicts.broke]
        waiting = [settings[trial] for trial in unplaced if not trials[trial].status.is_terminal][-MOST_WAITING:]
        fit = {trial: settings[trial] for trial in measured if not broken or setting_key(settings[trial]) not in broken}
        log.measured = [Measurement(setting, measured[t], t) for t, setting in fit.items() if measured[t]]
        if log.measured:
            stopped = self.experiment.trial_indices_by_status[TrialStatus.EARLY_STOPPED] & settings.keys()
            log.measured += [
                Measurement(settings[trial], {}, trial) for trial in sorted(stopped - verdicts.broke.keys())
            ]
        goals = self.goals()
        log.goals = {name: goal.sign for name, goal in goals.items() if log.measured or len(goals) > 1}
        log.start = self.baseline()[0]
        if broken:
            ready = {trial: setting for trial, setting in ready.items() if setting_key(setting) not in broken}
        finished = {trial: setting for trial, setting in fit.items() if trials[trial].status.is_completed}
        return Survey(self._engine, log.snapshot(), ready, waiting, finished, unfit)

    def goals(self) -> dict[str, Goal]:
        return goals_of(self.experiment, self.store.ledger.outcomes)

    def measured(self) -> tuple[dict[int, dict[str, float]], str]:
        """The outcomes of the trials that are completed, or were judged. And why any of those are left out.

        A NaN means that the trial crashed. A trade-off can be judged only in full, but a sole objective may be absent.
        """
        ledger, goals, trials = self.store.ledger, self.goals(), self.experiment.trials
        metrics, measured, lacking = metrics_of(self.experiment) if goals else {}, {}, Counter[str]()
        for trial in sorted(ledger.settings):
            status = trials[trial].status
            if status.is_completed or (status.is_running and trial in ledger.log.placed):
                values = values_of(goals, metrics.get(trial, {}))
                bad = [name for name in goals if math.isnan(values.get(name, math.nan if len(goals) > 1 else 0))]
                if not bad:
                    measured[trial] = values
                elif status.is_completed:
                    lacking.update(bad)
        unfit = [
            f"The outcome {name!r} is missing or NaN in {n} of the completed trials." for name, n in lacking.items()
        ]
        return measured, " ".join(unfit)

    def best_arm(self) -> Arm | None:
        """The published arm, or else the latest winner, or else any that was judged: the first that is allowed.

        Left to itself, Ax would name a batch, and then raise.
        """
        ledger, space = self.store.ledger, self.space
        answers = ledger.log.answers[::-1]
        candidates = [
            *ledger.newest.get(PUBLISHED, {}).get("trials", ()),
            *((a.duel.trials or ())[a.winner] for a in answers if a.winner is not None),
            *((a.duel.trials or ())[option] for a in answers for group in a.order for option in group),
        ]
        barred = self.broken().keys() | Sources(ledger.log).ruled_out().keys()
        for trial in candidates:
            setting = ledger.settings.get(trial)
            if setting is not None and setting_key(setting) not in barred and space.allows(space.encode([setting]))[0]:
                return self.experiment.trials[trial].arm
        return None
