"""What an experiment says now: its space, its limits, and the trials that are fit to show."""

from __future__ import annotations

from ax.core.arm import Arm
from ax.core.experiment import Experiment
from ax.core.trial_status import TrialStatus

from duelsampler.config import Config
from duelsampler.engine import Engine
from duelsampler.integrations.ax.ledger import PUBLISHED
from duelsampler.integrations.ax.limits import constraints_of, limits_of
from duelsampler.integrations.ax.outcomes import Goal, curves_of, errors_of, goals_of, metrics_of, values_of
from duelsampler.integrations.ax.search_space import AxSpace, changed_search_space, setting_of
from duelsampler.integrations.ax.store import Store
from duelsampler.integrations.ax.translator import Translator, encode_space
from duelsampler.integrations.census import Census, Entry, Limits, State
from duelsampler.integrations.draft import MOST_WAITING, Survey
from duelsampler.log.duels import OBJECTIVE
from duelsampler.posterior.sources import Sources
from duelsampler.space.space import Setting, setting_key

_STATES = {
    TrialStatus.COMPLETED: State.COMPLETED,
    TrialStatus.EARLY_STOPPED: State.STOPPED,
    TrialStatus.FAILED: State.CRASHED,
    TrialStatus.STALE: State.CRASHED,
    TrialStatus.ABANDONED: State.ABANDONED,
}


class Reading:
    """Hold the store's lock while you use it."""

    def __init__(self, experiment: Experiment) -> None:
        self.experiment, self.store = experiment, Store.of(experiment)
        self._translator = Translator()
        self._engine: Engine | None = None
        self._last: tuple[object, object, object, Limits] | None = None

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

    def limits(self) -> Limits:
        if not (constraints := constraints_of(self.experiment)):
            return Limits({})
        data, settings = self.experiment.data, self.store.ledger.settings  # Ax replaces its data at every change.
        completed = len(self.experiment.trial_indices_by_status[TrialStatus.COMPLETED] & settings.keys())
        rules = [constraint.expression for constraint in constraints], self.baseline()[1], completed
        if (last := self._last) is None or last[0] is not data or last[1] is not settings or last[2] != rules:
            last = self._last = data, settings, rules, limits_of(self.experiment, settings, rules[1])
        return last[3]

    def goals(self) -> dict[str, Goal]:
        return goals_of(self.experiment, self.store.ledger.outcomes)

    def _census(self) -> Census:
        ledger, goals, entries = self.store.ledger, self.goals(), {}
        metrics = metrics_of(self.experiment) if goals else {}
        stopped = self.experiment.trial_indices_by_status[TrialStatus.EARLY_STOPPED]
        curves = curves_of(self.experiment, goals[OBJECTIVE]) if stopped and len(goals) == 1 else {}
        for trial, setting in (ledger.settings | ledger.dead).items():
            in_use = State.READY if trial in ledger.log.placed else State.RUNNING
            state, own = _STATES.get(self.experiment.trials[trial].status, in_use), metrics.get(trial, {})
            entries[trial] = Entry(setting, state, values_of(goals, own), errors_of(goals, own), curves.get(trial, ()))
        return Census(entries, {name: goal.sign for name, goal in goals.items()}, self.limits())

    def survey(self, config: Config) -> Survey:
        ledger, space, limits, census = self.store.ledger, self.space, self.limits(), self._census()
        if self._engine is None or self._engine.space is not space or self._engine.config != config:
            self._engine = Engine(space, config)
        census.inform(log := ledger.log.snapshot())
        log.start, trials, ready = self.baseline()[0], self.experiment.trials, ledger.ready
        running = [t for t in ledger.settings if t not in ready and not trials[t].status.is_terminal]
        waiting = [ledger.settings[trial] for trial in running if trial not in limits.ruled_out.values()]
        ready = {trial: setting for trial, setting in ready.items() if not limits.breach(trial, setting)}
        return Survey(self._engine, log, ready, waiting[-MOST_WAITING:], census.finished, census.unfit)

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
        marks, limits = Sources(ledger.log).ruled_out(), self.limits()
        for trial in candidates:
            setting = ledger.settings.get(trial)
            if setting is None or setting_key(setting) in marks or limits.breach(trial, setting):
                continue
            if space.allows(space.encode([setting]))[0]:
                return self.experiment.trials[trial].arm
        return None
