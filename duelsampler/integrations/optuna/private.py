"""Every private name of Optuna's that we use. Optuna has no public way to these."""

from __future__ import annotations

import contextlib
import functools
import itertools
import json
import math
from collections.abc import Callable, Sequence
from typing import Any

import optuna
from optuna.distributions import BaseDistribution
from optuna.exceptions import UpdateFinishedTrialError
from optuna.samplers import BaseSampler
from optuna.samplers._base import _process_constraints_after_trial
from optuna.storages import InMemoryStorage, RDBStorage
from optuna.trial import FrozenTrial, TrialState

METRIC_NAMES = "study:metric_names"  # the attribute that `set_metric_names` writes
_CONSTRAINTS = "constraints"  # a trial's attribute

ConstraintsFunc = Callable[[FrozenTrial], Sequence[float]]


def unwrapped(study: Any) -> Any:
    """The study inside optuna-dashboard's preferential one."""
    return getattr(study, "_study", study)


def samplers_of(study: optuna.Study) -> tuple[BaseSampler, dict[str, Any]]:
    """The sampler inside any `PartialFixedSampler`, and the values that those fix."""
    sampler, fixed = study.sampler, dict[str, Any]()
    while hasattr(sampler, "_base_sampler"):
        fixed = getattr(sampler, "_fixed_params", {}) | fixed
        sampler = sampler._base_sampler
    return sampler, fixed


def is_in_memory(study: optuna.Study) -> bool:
    return isinstance(study._storage, InMemoryStorage)


def attributes_of(study: optuna.Study) -> dict[str, Any]:
    return dict(study._storage.get_study_system_attrs(study._study_id))


def set_attribute(study: optuna.Study, key: str, value: Any) -> None:
    study._storage.set_study_system_attr(study._study_id, key, value)


@functools.cache
def _queries() -> tuple[Any, Any]:
    """For a study's attributes after some row, and for their number."""
    from optuna.storages._rdb.models import StudySystemAttributeModel as Row
    from sqlalchemy import bindparam, func, select

    ours, place = Row.study_id == bindparam("study"), Row.study_system_attribute_id
    rows = select(place, Row.key, Row.value_json).where(ours)
    newer = rows.where(place > bindparam("after")).union_all(rows.where(Row.key == bindparam("rewritten")))
    return newer, select(func.count()).where(ours)


class AttributeFeed:
    """A study's system attributes as they are added. Optuna itself can only read them all, every time."""

    def __init__(self, study: optuna.Study, rewritten: str) -> None:
        """`rewritten` is the one key whose value is followed when it changes."""
        self._study, self._rewritten = study, rewritten
        self._keys: set[str] = set()
        self._last_row = 0

    def news(self) -> dict[str, Any]:
        storage = getattr(self._study._storage, "_backend", self._study._storage)
        if isinstance(storage, RDBStorage):
            return self._from_database(storage)
        attributes = self._study._storage.get_study_system_attrs(self._study._study_id)
        keys = list(itertools.islice(reversed(attributes), len(attributes) - len(self._keys)))
        # The newest are last, except through gRPC, or if another thread has just added one.
        if len(self._keys) + len(keys) != len(attributes) or not self._keys.isdisjoint(keys):
            keys = [key for key in list(attributes) if key not in self._keys]
        news = {key: attributes[key] for key in keys}
        self._keys.update(news)
        return news | {key: attributes[key] for key in [self._rewritten] if key in attributes}

    def _from_database(self, storage: RDBStorage) -> dict[str, Any]:
        newer, counting = _queries()
        values = {"study": self._study._study_id, "after": self._last_row, "rewritten": self._rewritten}
        with storage.engine.connect() as connection:
            rows = connection.execute(newer, values).all()
            count = len(self._keys) + len({key for _, key, _ in rows} - self._keys)
            if count != connection.scalar(counting, values):  # Writers may commit out of order.
                rows = connection.execute(newer, values | {"after": 0}).all()
        news = {key: json.loads(text) for _, key, text in rows if key not in self._keys or key == self._rewritten}
        self._keys.update(news)
        self._last_row = max([self._last_row, *(row for row, _, _ in rows)])
        return news


def trials_of(study: optuna.Study, cached: bool) -> list[FrozenTrial]:
    """All of them, also in the filtered study that Hyperband hands to a sampler."""
    return study._get_trials(deepcopy=False, use_cache=cached)


def id_of(trial: FrozenTrial) -> int:
    return trial._trial_id


def _id_at(study: optuna.Study, number: int) -> int:
    return study._storage.get_trial_id_from_study_id_trial_number(study._study_id, number)


def trial_at(study: optuna.Study, number: int) -> FrozenTrial | None:
    try:
        return study._storage.get_trial(_id_at(study, number)) if number >= 0 else None
    except KeyError:
        return None


def enqueued_in(trial: FrozenTrial) -> dict[str, Any]:
    return trial.system_attrs.get("fixed_params", {})


def constraints_of(trial: FrozenTrial) -> dict[str, float]:
    """`set_constraint` stores a key for each. A sampler's `constraints_func` stores one list, or None if it raised."""
    attributes, prefix = trial.system_attrs, f"{_CONSTRAINTS}:"
    named = {repr(key.removeprefix(prefix)): value for key, value in attributes.items() if key.startswith(prefix)}
    listed = attributes.get(_CONSTRAINTS, ())
    return {f"constraints_func[{i}]": value for i, value in enumerate([math.nan] if listed is None else listed)} | named


def constraints_func_of(study: optuna.Study) -> ConstraintsFunc | None:
    """Each of Optuna's samplers that takes one keeps it under this name, and so does ours."""
    return getattr(samplers_of(study)[0], "_constraints_func", None)


def store_constraints(function: ConstraintsFunc, study: optuna.Study, trial: FrozenTrial, state: TrialState) -> None:
    """As Optuna's samplers do when a trial ends in this state."""
    _process_constraints_after_trial(function, study, trial, state)


def annotate(study: optuna.Study, number: int, key: str, value: Any) -> None:
    """Sets a trial's system attribute, unless the trial has finished, or is not in the storage."""
    with contextlib.suppress(UpdateFinishedTrialError, KeyError):
        study._storage.set_trial_system_attr(_id_at(study, number), key, value)


def finish(study: optuna.Study, number: int, state: TrialState, value: float | None = None) -> bool:
    """False if it had finished already. Unlike `study.tell`, it takes no intermediate value for the result."""
    try:
        return study._storage.set_trial_state_values(_id_at(study, number), state, None if value is None else [value])
    except UpdateFinishedTrialError:
        return False


def add_trial(study: optuna.Study, trial: FrozenTrial) -> int:
    """Returns its id, which `study.add_trial` does not."""
    return study._storage.create_new_trial(study._study_id, trial)


def start_with(study: optuna.Study, params: dict[str, Any]) -> optuna.Trial:
    """As `enqueue_trial` and `ask`, except that no other worker can take it from the queue."""
    study._thread_local.cached_all_trials = None
    template = optuna.create_trial(state=TrialState.RUNNING, system_attrs={"fixed_params": params})
    return optuna.Trial(study, add_trial(study, template))


def suggest(trial: optuna.Trial, name: str, distribution: BaseDistribution) -> None:
    trial._suggest(name, distribution)
