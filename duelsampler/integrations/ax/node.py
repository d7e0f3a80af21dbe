"""The generation node: the experiment -> the next arms."""

from __future__ import annotations

import json
import time
from typing import Any

from ax.core.arm import Arm
from ax.core.experiment import Experiment
from ax.core.generator_run import GeneratorRun
from ax.generation_strategy.external_generation_node import ExternalGenerationNode
from ax.generation_strategy.generation_strategy import GenerationStrategy
from ax.storage.json_store.registry import CORE_DECODER_REGISTRY, CORE_ENCODER_REGISTRY

from duelsampler import checks
from duelsampler.acquisition.situation import Situation
from duelsampler.config import Config
from duelsampler.engine import Engine
from duelsampler.integrations.ax import private
from duelsampler.integrations.ax.search_space import to_space
from duelsampler.integrations.ax.snapshot import NODE_NAME, Snapshot
from duelsampler.integrations.records import FORMAT_VERSION
from duelsampler.model.paper import PaperModel
from duelsampler.space.space import Setting


class DuelNode(ExternalGenerationNode):  # type: ignore[misc]
    """Keeps only the user's choices. Each arm follows from those, the experiment and its number of trials."""

    def __init__(self, config: Config, reuse: bool) -> None:
        super().__init__(name=NODE_NAME, should_deduplicate=False)
        self.config, self.reuse = config, reuse
        self.fit_time_since_gen = 0.0  # SQL storage checks that a node equals its decoded self.
        self._round: _Round | None = None
        self.planned: Setting | None = None  # What a `DuelExperiment` has chosen for the trial that it is making.

    def __eq__(self, other: object) -> bool:
        return isinstance(other, DuelNode) and (self.config, self.reuse) == (other.config, other.reuse)

    def _fit(self, experiment: Experiment, data: Any = None, **kwargs: Any) -> None:
        self.update_generator_state(experiment, data)  # Ax's own would gather data that we don't read.

    def update_generator_state(self, experiment: Experiment, data: Any) -> None:
        self._round = _Round(self, experiment)

    def get_next_candidate(self, pending_parameters: list[Setting]) -> Setting:
        assert self._round is not None, "Ax fits a node before it generates from it."
        return self._round.next_setting({})

    def _gen(self, experiment: Experiment, n: int | None = None, fixed_features: Any = None, **_: Any) -> GeneratorRun:
        started, fixed = time.monotonic(), {} if fixed_features is None else fixed_features.parameters
        assert self._round is not None, "Ax fits a node before it generates from it."
        arms = [Arm(parameters=self.planned or self._round.next_setting(fixed)) for _ in range(n or 1)]
        run = GeneratorRun(arms=arms, fit_time=0.0, gen_time=time.monotonic() - started, generator_key=self.name)
        private.name_best_arm(run, self._round.snapshot.best_arm)
        return run


class _Round:
    """One call of `get_next_trials`, whose arms become trials only when all have been chosen."""

    def __init__(self, node: DuelNode, experiment: Experiment) -> None:
        self.snapshot = snapshot = Snapshot(experiment)
        self._space, self._config = to_space(experiment.search_space), node.config
        self._number = max(experiment.trials, default=-1)
        placed = snapshot.log.placed
        newest = max(placed, default=-1)
        unplaced = [i for i, trial in snapshot.trials.items() if i not in placed and not trial.status.is_completed]
        self._waiting = [snapshot.settings[index] for index in unplaced if index > newest]
        self._engine, ready = Engine(self._space, node.config), list(snapshot.ready.values())
        reuses = self._engine.reuses(snapshot.log, node.reuse)
        self._earlier = ready if reuses else []

    def next_setting(self, fixed: Setting) -> Setting:
        engine = Engine(self._space.pinned(fixed), self._config) if fixed else self._engine
        self._number += 1
        setting = engine.choose_one(
            Situation(self.snapshot.log, self._number, reusable=self._earlier, waiting=self._waiting)
        )
        self._waiting.append(setting)
        return setting


def duel_strategy(
    *, seed: int | None = None, model: str | PaperModel = "auto", strategy: str = "auto", reuse: bool = True
) -> GenerationStrategy:
    """A generation strategy that learns from a `DuelExperiment`'s answers."""
    node = DuelNode(Config.of(seed, model, strategy), checks.flag(reuse, "reuse"))
    return GenerationStrategy(name=NODE_NAME, nodes=[node])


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
