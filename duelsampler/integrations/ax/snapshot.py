"""One reading of an experiment, and what we keep in its properties."""

from __future__ import annotations

from typing import Any

from ax.core.arm import Arm
from ax.core.experiment import Experiment
from ax.core.trial import Trial

from duelsampler import checks
from duelsampler.integrations.ax import private
from duelsampler.integrations.records import FORMAT_VERSION, RecordedLog
from duelsampler.space.space import Setting

PROPERTY = "duelsampler"
NODE_NAME = "DuelSampler"


def stored(experiment: Experiment) -> dict[str, Any]:
    empty = {"version": FORMAT_VERSION, "records": {}, "published": None}
    state: dict[str, Any] = private.properties_of(experiment).get(PROPERTY, empty)
    checks.format_version(state.get("version"), FORMAT_VERSION, "this experiment's duelsampler data")
    return state


def is_dead(trial: Any) -> bool:
    return bool(trial.status.is_failed or trial.status.is_abandoned or trial.status.is_stale)


class Snapshot:
    def __init__(self, experiment: Experiment) -> None:
        self._state = stored(experiment)
        self.trials = {
            index: trial
            for index, trial in sorted(experiment.trials.items())
            if isinstance(trial, Trial) and trial.arm is not None and not is_dead(trial)
        }
        # In the space's order, whatever a database did to them.
        order = list(experiment.search_space.parameters)
        self.settings: dict[int, Setting] = {}
        for index, trial in self.trials.items():
            parameters = trial.arm.parameters
            self.settings[index] = {name: checks.plain(parameters[name]) for name in order if name in parameters}
        self.log = RecordedLog(self._state["records"], self.settings)
        placed = self.log.placed
        # A trial of ours that is in no duel may be half made. One that the user attached is taken as done.
        self.ready = {
            index: setting
            for index, setting in self.settings.items()
            if index in placed or self.trials[index].generator_run.generator_run_type == "MANUAL"
        }

    @property
    def best_arm(self) -> Arm | None:
        """The published arm, or else the latest winner. Left to itself, Ax would name any arm that ever won."""
        winners = (a.duel.trials[a.winner] for a in self.log.answers[::-1] if a.duel.trials and a.winner is not None)
        index = self._state["published"] if self._state["published"] in self.trials else next(winners, None)
        return None if index is None else self.trials[index].arm
