"""The sampler: the study's storage -> the next trial's parameters."""

from __future__ import annotations

import contextlib
import copy
import math
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import replace
from typing import Any

import numpy as np
from optuna import Study
from optuna.distributions import BaseDistribution
from optuna.samplers import BaseSampler
from optuna.trial import FrozenTrial, TrialState

from duelsampler import checks
from duelsampler.acquisition.duel_request import DuelRequest
from duelsampler.config import Config
from duelsampler.engine import Engine
from duelsampler.integrations.draft import MOST_TRIES, MOST_WAITING
from duelsampler.integrations.optuna import claims, private
from duelsampler.integrations.optuna.distributions import Distributions, nearest, to_parameter, to_parameters
from duelsampler.integrations.optuna.options import Options, remember, stored_options
from duelsampler.integrations.optuna.snapshot import Snapshot
from duelsampler.integrations.optuna.space import StudySpace
from duelsampler.members.peak.paper import PaperModel
from duelsampler.prior import Prior
from duelsampler.space.space import Setting, Space, setting_key

_plans: ContextVar[dict[tuple[str, int], tuple[Setting, int]]] = ContextVar("duelsampler.plans")


@contextlib.contextmanager
def planned(study: Study, trial: int, setting: Setting, seed: int) -> Iterator[None]:
    """Has the sampler give one trial a setting that was chosen already, as nearly as the code allows."""
    token = _plans.set({(study.study_name, trial): (setting, seed)})
    try:
        yield
    finally:
        _plans.reset(token)


def _plan_for(study: Study, trial: FrozenTrial) -> tuple[Setting, int] | None:
    return _plans.get({}).get((study.study_name, trial.number))


class DuelSampler(BaseSampler):
    """Proposes trials from a `DuelStudy`'s answers, optuna-dashboard's, and the objectives' values.

    As on Optuna's samplers, `constraints_func(trial)` returns values of which any above zero breaks a limit.
    It keeps no state: each proposal follows from the study's storage, the seed and the trial's number.
    An argument that is left out keeps the value that the study has. In a new study, `model` and `strategy` are
    "auto" and `reuse` is True.
    """

    def __init__(
        self,
        *,
        seed: int | None = None,
        model: str | PaperModel | None = None,
        strategy: str | None = None,
        reuse: bool | None = None,
        search_space: Mapping[str, BaseDistribution] | None = None,
        constraints_func: private.ConstraintsFunc | None = None,
        prior: Prior | None = None,
    ) -> None:
        if constraints_func is not None and not callable(constraints_func):
            raise TypeError(f"constraints_func must be a function of a trial, not {checks.brief(constraints_func)}.")
        self._constraints_func = constraints_func
        given = {"seed": seed, "model": model, "strategy": strategy, "prior": prior}
        self._given = [name for name, value in given.items() if value is not None]
        self._config = Config.of(**{name: given[name] for name in self._given})
        self._reuse = None if reuse is None else checks.flag(reuse, "reuse")
        if not isinstance(search_space, Mapping | None):
            raise TypeError(f"search_space must be a dict of Optuna distributions, not {checks.brief(search_space)}.")
        self._search_space = None if search_space is None else dict(search_space)
        if (declared := Space(to_parameters(search_space or {}))).parameters and prior is not None:
            prior.check(declared)

    def check_prior(self, space: Space, has_a_whole_trial: bool = False) -> None:
        """For duelsampler's own modules. One that only the study has is not checked, so that the study always opens."""
        if (prior := self._config.prior) is not None:  # With conditions, later trials may suggest more parameters.
            prior.check(space, is_whole=has_a_whole_trial and not prior.is_conditional)

    def options_for(self, study: Study, stored: Options | None) -> Options:
        """For duelsampler's own modules. It is not public."""
        options = stored or Options(self._config)
        config = replace(options.config, **{name: getattr(self._config, name) for name in self._given})
        reuse = options.reuse if self._reuse is None else self._reuse
        options = replace(options, config=config, reuse=reuse, pins=fixed_in(study))
        if self._search_space is None:
            return options
        declaring = replace(options, declared=self._search_space)
        is_new = declaring.storable().declared != options.declared
        return replace(declaring, declared_at=math.inf) if is_new else declaring

    def _read(self, study: Study, trial: FrozenTrial) -> tuple[Snapshot, Options]:
        snapshot = Snapshot(study, private.attributes_of(study), cached_trials=True)
        options = self.options_for(study, snapshot.stored)
        if self._config.prior is not None:
            self.check_prior(StudySpace(snapshot.suggestions(options)))
        return snapshot, remember(study, options, snapshot.stored, trial.number)

    def infer_relative_search_space(self, study: Study, trial: FrozenTrial) -> Distributions:
        if _plan_for(study, trial):
            return {}
        snapshot, options = self._read(study, trial)
        return {name: span.today for name, span in snapshot.suggestions(options).spans.items()}

    def sample_relative(self, study: Study, trial: FrozenTrial, search_space: Distributions) -> dict[str, Any]:
        if _plan_for(study, trial):
            return {}
        snapshot, options = self._read(study, trial)
        if snapshot.is_dashboard:
            snapshot.skips.note(study)
        if snapshot.costs and not snapshot.log.duels:
            # In `optimize`, the result is the best trial, so every trial counts.
            options = replace(options, config=replace(options.config, strategy="thompson"))
        suggestions = snapshot.suggestions(options)
        if unknown := {name: d for name, d in search_space.items() if name not in suggestions.spans}:
            suggestions = snapshot.suggestions(replace(options, declared=options.declared | unknown))
        engine = Engine(StudySpace(suggestions), options.config)
        if not engine.space.names:
            return {}
        setting = _next_setting(snapshot, engine, trial.number, options.reuse)
        return {name: value for name, value in setting.items() if name in search_space}

    def sample_independent(
        self, study: Study, trial: FrozenTrial, param_name: str, param_distribution: BaseDistribution
    ) -> Any:
        """As planned, or at random if nothing is known yet about this parameter, or about this range of it."""
        _refuse_tuples(study, param_name, param_distribution)
        parameter, plan = to_parameter(param_name, param_distribution), _plan_for(study, trial)
        setting, seed = plan or ({}, self._seed_for(study))
        if param_name in setting:
            with contextlib.suppress(ValueError, TypeError):  # Other choices, which Optuna is about to refuse.
                return nearest(parameter, setting[param_name])
        rng = np.random.default_rng([seed, trial.number, zlib.crc32(repr(param_name).encode())])
        space = Space({param_name: parameter})
        return space.decode(space.sample(rng, 1)[0])[param_name]

    def after_trial(self, study: Study, trial: FrozenTrial, state: TrialState, values: Sequence[float] | None) -> None:
        if self._constraints_func is not None:
            (ended := copy.copy(trial)).values = values  # Optuna has not set them yet.
            private.store_constraints(self._constraints_func, study, ended, state)

    def _seed_for(self, study: Study) -> int:
        stored = None if "seed" in self._given else stored_options(private.attributes_of(study))
        return (stored.config if stored else self._config).seed


def fixed_in(study: Study) -> dict[str, Any]:
    return {name: checks.plain(value) for name, value in private.samplers_of(study)[1].items()}


def _refuse_tuples(study: Study, name: str, distribution: BaseDistribution) -> None:
    for choice in () if private.is_in_memory(study) else getattr(distribution, "choices", ()):
        if isinstance(choice, tuple):
            raise ValueError(
                f"Parameter {name!r} has the choice {checks.brief(choice)}, but this storage turns a tuple into a "
                "list, which Optuna then takes for another choice. Suggest strings, and look the tuples up by them."
            )


def _next_setting(snapshot: Snapshot, engine: Engine, number: int, reuse: bool) -> Setting:
    log, settings, placed = snapshot.log, snapshot.settings, snapshot.log.placed
    others = [n for n in snapshot.trials if n != number and n not in snapshot.skips.trials and n not in snapshot.broken]
    running = [n for n in others if snapshot.trials[n].state == TrialState.RUNNING and n not in placed]
    intended = {n: setting for n in running[-MOST_WAITING:] if (setting := claims.intended(snapshot.trials[n]))}
    fixed: list[Setting] = []
    earlier: list[Setting] = []
    if snapshot.is_dashboard:  # The new card joins those that are still unbeaten.
        losers = [(a.duel.trials, group) for a in log.answers for group in (*a.order[1:], a.failed)]
        beaten = {trials[index] for trials, group in losers if trials for index in group}
        cards = [n for n in others if n not in beaten and snapshot.trials[n].state != TrialState.FAIL]
        fixed = [settings[n] for n in cards if n in settings][1 - checks.MAX_OPTIONS :]
    elif snapshot.costs and not log.duels:
        ranked = [settings[n] for n in sorted(snapshot.costs, key=snapshot.costs.__getitem__)]
        earlier = [ranked[index] for index in np.flatnonzero(engine.space.allows(engine.space.encode(ranked)))[:1]]
    elif engine.reuses(log, reuse):
        earlier = list(snapshot.ready.values())
    # A setting is measured a second time only in a space that is running out of them.
    measured = snapshot.census.outcomes
    tried = {setting_key(settings[n]) for n in measured if engine.space.size > 2 * len(measured)}
    waiting, known = list(intended.values()), {n for n in snapshot.trials if n in settings and n not in running}
    for _ in range(MOST_TRIES):
        duel_request = DuelRequest(log, number, max(2, len(fixed) + 1), chosen=fixed, reusable=earlier, waiting=waiting)
        setting = engine.choose_one(duel_request)
        is_free = setting_key(setting) not in tried and claims.claim(snapshot.study, number, setting, known)
        if is_free or setting in waiting:
            break
        waiting = [setting, *waiting]
    return setting
