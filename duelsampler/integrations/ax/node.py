"""The generation node: the experiment -> the next arms."""

from __future__ import annotations

import json
import time
from typing import Any

from ax.core.arm import Arm
from ax.core.experiment import Experiment
from ax.generation_strategy.generation_strategy import GenerationStrategy
from ax.storage.json_store.registry import CORE_DECODER_REGISTRY, CORE_ENCODER_REGISTRY

from duelsampler import checks
from duelsampler.acquisition.duel_request import DuelRequest
from duelsampler.config import Config
from duelsampler.engine import Engine
from duelsampler.integrations.ax.private import HookedNode
from duelsampler.integrations.ax.reading import Reading
from duelsampler.log.records import FORMAT_VERSION
from duelsampler.members.peak.paper import PaperModel
from duelsampler.prior import Prior
from duelsampler.space.space import Setting

NODE_NAME = "DuelSampler"


class DuelNode(HookedNode):
    """Keeps only the user's choices. Each arm follows from those, the experiment and its number of trials."""

    def __init__(self, config: Config, reuse: bool, is_new: bool = False) -> None:
        super().__init__(name=NODE_NAME, should_deduplicate=False)
        self.config, self.reuse, self._is_new = config, reuse, is_new
        self.fit_time_since_gen = 0.0  # SQL storage checks that a node equals its decoded self.
        self.made_at = time.time()  # For a client from a file, that is when it was loaded.
        self._reading: Reading | None = None
        self._round: _Round | None = None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, DuelNode) and (self.config, self.reuse) == (other.config, other.reuse)

    def reading(self, experiment: Experiment) -> Reading:
        if self._reading is None or self._reading.experiment is not experiment:
            reading = Reading(experiment)
            if self._is_new and self.config.prior is not None:  # A stored one must not keep the experiment shut.
                self.config.prior.check(reading.space)
            self._reading = reading
        return self._reading

    def update_generator_state(self, experiment: Experiment, data: Any) -> None:
        self._round = _Round(self, self.reading(experiment))

    def get_next_candidate(self, pending_parameters: list[Setting]) -> Setting:
        return self.next_setting({})

    def next_setting(self, fixed: Setting) -> Setting:
        assert self._round is not None, "Ax fits a node before it generates from it."
        return self._round.next_setting(fixed)

    def best_arm(self, experiment: Experiment) -> Arm | None:
        try:
            reading = self.reading(experiment)
            with reading.store.lock:
                reading.store.ledger.refresh()
                return reading.best_arm()
        except ValueError:  # Ax also asks as it saves, after it has emptied the file. The verbs raise this error.
            return None


class _Round:
    """One call of `get_next_trials`, whose arms become trials only when all have been chosen."""

    def __init__(self, node: DuelNode, reading: Reading) -> None:
        with reading.store.lock:
            reading.store.connect(node.generation_strategy)  # A worker need not have a `DuelExperiment`.
            reading.store.sync(thorough=True)
            reading.store.check_whole()
            self._space, survey = reading.space, reading.survey(node.config)
            self._number = max(reading.experiment.trials, default=-1)
        self._engine, self._log = survey.engine, survey.log
        attached = [setting for trial, setting in survey.ready.items() if trial not in survey.log.placed]
        reuses = survey.engine.reuses(survey.log, node.reuse)
        self._reusable = list(survey.reusable(None).values()) if reuses else []
        self._waiting = [*(() if reuses else attached), *survey.waiting]

    def next_setting(self, fixed: Setting) -> Setting:
        engine = Engine(self._space.pinned(fixed), self._engine.config) if fixed else self._engine
        self._number += 1
        setting = engine.choose_one(
            DuelRequest(self._log, self._number, reusable=self._reusable, waiting=self._waiting)
        )
        self._waiting.append(setting)
        return setting


def duel_strategy(
    *,
    seed: int | None = None,
    model: str | PaperModel = "auto",
    strategy: str = "auto",
    reuse: bool = True,
    prior: Prior | None = None,
) -> GenerationStrategy:
    """A generation strategy that learns from a `DuelExperiment`'s answers."""
    return strategy_with(Config.of(seed, model, strategy, prior), checks.flag(reuse, "reuse"), is_new=True)


def strategy_with(config: Config, reuse: bool, is_new: bool = False) -> GenerationStrategy:
    return GenerationStrategy(name=NODE_NAME, nodes=[DuelNode(config, reuse, is_new)])


def node_in(strategy: GenerationStrategy | None) -> DuelNode | None:
    return next((n for n in strategy.nodes_by_name.values() if isinstance(n, DuelNode)), None) if strategy else None


def _encode(node: DuelNode) -> dict[str, Any]:
    # One string, which Ax's codec can neither reshape nor fail on.
    settings = {"version": FORMAT_VERSION, **node.config.record(), "reuse": node.reuse}
    return {"__type": "DuelNode", "settings": json.dumps(settings)}


def _decode(settings: str) -> DuelNode:
    record = json.loads(settings)
    checks.format_version(record.get("version"), FORMAT_VERSION, "this experiment's duel_strategy")
    return DuelNode(Config.from_record(record), record["reuse"])


CORE_ENCODER_REGISTRY[DuelNode] = _encode
CORE_DECODER_REGISTRY["DuelNode"] = _decode
