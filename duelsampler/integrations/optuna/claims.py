"""Keeping workers who choose at the same moment from choosing the same setting.

Each writes its choice on its trial, and then reads the others'. So of two equal choices, at least one is seen.
"""

from __future__ import annotations

from collections.abc import Container

import optuna
from optuna.trial import FrozenTrial, TrialState

from duelsampler.integrations.optuna import private
from duelsampler.space.space import Setting, setting_key

_CLAIM = "duelsampler:claim"  # a trial attribute


def intended(trial: FrozenTrial) -> Setting:
    """What a trial tries, or will once it has made all of its suggestions."""
    return dict(trial.system_attrs.get(_CLAIM, {})) | trial.params


def claim(study: optuna.Study, number: int, setting: Setting, known: Container[int]) -> bool:
    """Whether the setting is this trial's alone, leaving aside the trials that were `known` when it was chosen."""
    if not all(isinstance(value, str | int | float | None) for value in setting.values()):
        return True  # It can't be stored.
    private.annotate(study, number, _CLAIM, setting)
    key, trials = setting_key(setting), private.trials_of(study, cached=False)
    others = (t for t in trials if t.number != number and t.number not in known and t.state != TrialState.FAIL)
    return all(setting_key(intended(trial)) != key for trial in others)
