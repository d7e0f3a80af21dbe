"""The verbs, on an Optuna study."""

from __future__ import annotations

from typing import Any

import optuna

from duelsampler import checks
from duelsampler.integrations.optuna import private, results
from duelsampler.integrations.optuna.backend import RunTrial, StudyBackend
from duelsampler.log.duels import Audience
from duelsampler.verbs import Duels


class DuelStudy(Duels):
    """Duels between a study's trials. Everything is kept in the study's own storage.

    `run_trial(trial)` suggests the parameters, then renders or trains. With several objectives, it returns
    their values. `study` may also be optuna-dashboard's preferential study.
    """

    backend: StudyBackend

    def __init__(self, study: Any, run_trial: RunTrial | None = None) -> None:
        study = private.unwrapped(study)
        if not isinstance(study, optuna.Study):
            raise TypeError(f"DuelStudy needs an optuna.Study, not {checks.brief(study)}.")
        if run_trial is not None and not callable(run_trial):
            raise TypeError(f"run_trial must be a function of a trial, not {checks.brief(run_trial)}.")
        self.backend = StudyBackend(study, run_trial)
        self.backend.update_dashboard()  # A killed process may have stored an answer, but not shown it there.

    def publish(self) -> None:
        """Names the best trial seen, as of now, in the study's user attribute "duelsampler:chosen_trial".

        With one objective it also becomes `study.best_trial`, by being completed with a value that beats all
        others. If it has finished already, its value can't change, so a copy of it is added instead.
        """
        if (number := self.recommend().trial) is None:
            raise ValueError("There is nothing to publish: there are no answers yet with an acceptable setting.")
        results.publish(self.backend.look()[0], number)

    def scored_study(self, *, judge: str | None = None, context: str | None = None) -> optuna.Study:
        """An in-memory copy in which each judged trial is complete, with its estimated utility. Higher is better.

        It is for `optuna.visualization`, importances and `trials_dataframe`. What a trial measured is in its user
        attributes.
        """
        audience = Audience.of(judge, context)
        snapshot, survey = self.backend.look()
        return results.scored_copy(snapshot, survey.engine, audience)
