"""The sampler: the study's storage -> the next trial's parameters."""

from __future__ import annotations

import contextlib
import zlib
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from dataclasses import replace
from typing import Any

import numpy as np
from optuna import Study
from optuna.distributions import BaseDistribution
from optuna.samplers import BaseSampler
from optuna.trial import FrozenTrial, TrialState

from duelsampler import checks
from duelsampler.acquisition.situation import Situation
from duelsampler.config import Config
from duelsampler.engine import Engine
from duelsampler.integrations.optuna.distributions import Distributions, current_distributions, to_parameter
from duelsampler.integrations.optuna.snapshot import Snapshot, refuse_several_objectives
from duelsampler.model.paper import PaperModel
from duelsampler.space.parameters import Float
from duelsampler.space.space import Setting, Space

# A running trial this many numbers back is taken to be dead, not still in the making.
_IN_THE_MAKING = 16
_planned: ContextVar[Setting | None] = ContextVar("duelsampler.planned", default=None)


@contextlib.contextmanager
def planned(setting: Setting | None) -> Iterator[None]:
    """Has the sampler propose a setting that was chosen already."""
    token = _planned.set(setting)
    try:
        yield
    finally:
        _planned.reset(token)


class DuelSampler(BaseSampler):
    """Proposes trials from comparisons: a `DuelStudy`'s, optuna-dashboard's, or the order of objective values.

    It keeps no state: each proposal follows from the study's storage, the seed and the trial's number.
    """

    def __init__(
        self,
        *,
        seed: int | None = None,
        model: str | PaperModel = "auto",
        strategy: str = "auto",
        search_space: Mapping[str, BaseDistribution] | None = None,
    ) -> None:
        self._config, self._seeded = Config.of(seed, model, strategy), seed is not None
        if not isinstance(search_space, Mapping | None):
            raise TypeError(f"search_space must be a dict of Optuna distributions, not {search_space!r}.")
        self._search_space = dict(search_space or {})
        Space({name: to_parameter(name, distribution) for name, distribution in self._search_space.items()})

    def _config_for(self, snapshot: Snapshot) -> Config:
        stored = snapshot.stored_config
        return self._config if self._seeded or stored is None else replace(self._config, seed=stored.seed)

    def before_trial(self, study: Study, trial: FrozenTrial) -> None:
        refuse_several_objectives(study)

    def infer_relative_search_space(self, study: Study, trial: FrozenTrial) -> Distributions:
        refuse_several_objectives(study)
        return current_distributions(study._get_trials(deepcopy=False, use_cache=True), self._search_space)

    def sample_relative(self, study: Study, trial: FrozenTrial, search_space: Distributions) -> dict[str, Any]:
        refuse_several_objectives(study)
        snapshot = Snapshot(study, cached_trials=True)
        config = self._config_for(snapshot)
        snapshot.remember(config, self._search_space)
        if snapshot.costs and not snapshot.log.duels:
            # In `optimize`, the result is the best trial, so every trial counts.
            config = replace(config, strategy="thompson")
        engine = snapshot.engine(config, search_space)
        if not engine.space.names:
            return {}
        setting = _planned.get() or _next_setting(snapshot, engine, trial.number)
        return {name: value for name, value in setting.items() if name in search_space}

    def sample_independent(
        self, study: Study, trial: FrozenTrial, param_name: str, param_distribution: BaseDistribution
    ) -> Any:
        """At random: nothing is known yet about this parameter, or about this range of it."""
        refuse_several_objectives(study)
        rng = np.random.default_rng([self._config.seed, trial.number, zlib.crc32(repr(param_name).encode())])
        space = Space({param_name: to_parameter(param_name, param_distribution)})
        return space.decode(space.sample(rng, 1)[0])[param_name]


def _next_setting(snapshot: Snapshot, engine: Engine, number: int) -> Setting:
    log, settings, placed = snapshot.log, snapshot.settings, snapshot.log.placed
    others = [n for n in snapshot.trials if n != number and not snapshot.dismissed(n)]
    running = [
        n
        for n in others
        if snapshot.trials[n].state == TrialState.RUNNING and n not in placed and n >= number - _IN_THE_MAKING
    ]
    waiting = [settings[n] for n in running if n in settings]
    fixed: list[Setting] = []
    earlier: list[Setting] = []
    if snapshot.is_dashboard:  # The new card joins those that are still unbeaten.
        beaten = {a.duel.trials[i] for a in log.answers if a.duel.trials for group in a.order[1:] for i in group}
        cards = [n for n in others if n not in beaten and snapshot.trials[n].state != TrialState.FAIL]
        fixed = [settings[n] for n in cards if n in settings][1 - checks.MAX_OPTIONS :]
    elif snapshot.costs and not log.duels:
        earlier = [settings[min(snapshot.costs, key=snapshot.costs.__getitem__)]]
    elif log.duels:
        earlier = list(snapshot.ready.values())
    setting = engine.choose_one(
        Situation(log, number, max(2, len(fixed) + 1), chosen=fixed, reusable=earlier, waiting=waiting)
    )
    if any(len(settings.get(n, ())) < len(setting) for n in running if n < number):
        # Another worker is choosing at this moment, and may be choosing the same corner.
        rng = np.random.default_rng([engine.config.seed, number])
        for name, parameter in engine.space.parameters.items():
            if name in setting and isinstance(parameter, Float) and parameter.step is None:
                coordinate = float(parameter.encode(setting[name]))
                setting[name] = parameter.decode(coordinate + 1e-4 * rng.random() * (0.5 - coordinate))
    return setting
