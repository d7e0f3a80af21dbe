"""The plain Python back end: the log is a list in memory, saved as one JSON file."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from duelsampler import checks
from duelsampler.acquisition.situation import Situation
from duelsampler.backend import Backend
from duelsampler.config import Config
from duelsampler.engine import Engine
from duelsampler.files import write_atomically
from duelsampler.log.answers import answer_from_record, answer_record
from duelsampler.log.duels import (
    Answer,
    Audience,
    Duel,
    Log,
    Rating,
    check_distinct,
    check_option_count,
    duel_id,
    rating_id,
    sourced_id,
)
from duelsampler.model.base import Layout
from duelsampler.model.paper import PaperModel
from duelsampler.space.constraints import Linear
from duelsampler.space.parameters import Categorical, Float, Int, Ordinal, Parameter
from duelsampler.space.space import Setting, Space
from duelsampler.verbs import Duels

_FORMAT = "duelsampler.Optimizer"
_FORMAT_VERSION = 2
_KINDS = {kind.__name__: kind for kind in (Float, Int, Ordinal, Categorical)}


class MemoryBackend(Backend):
    def __init__(self, space: Space, config: Config, reuse: bool, start: Setting | None) -> None:
        self.engine, self.reuse, self.first, self.entries = Engine(space, config), reuse, start, Log()

    def log(self) -> Log:
        return self.entries

    def read(self) -> tuple[Engine, Log]:
        return self.engine, self.entries

    def ask(self, size: int, audience: Audience, line: bool) -> Duel:
        engine, log, number = self.engine, self.entries, len(self.entries.duels)
        engine.space.check_room(size)
        shown = [option for duel in log.duels.values() for option in duel.options]
        chosen = [] if self.first is None or self.first in shown else [self.first]
        reusable: list[Setting] = []
        if not line and engine.reuses(log, self.reuse):
            reusable = [o for duel in log.duels.values() if duel.context == audience.context for o in duel.options]
        options = tuple(engine.choose(Situation(log, number, size, audience, line, chosen, reusable)))
        key = duel_id(number, engine.config.seed, options, audience, line)
        return self.open(Duel(key, options, None, False, audience.context, audience.judge, line))

    def attach(self, options: list[Any], audience: Audience, source: str | None = None) -> Duel:
        settings = tuple(self.engine.space.clean_option(option, f"Option {i}") for i, option in enumerate(options))
        check_distinct(settings)
        key = duel_id(len(self.entries.duels), self.engine.config.seed, settings, audience)
        key = key if source is None else sourced_id(source, settings, audience)
        return self.open(Duel(key, settings, None, True, audience.context, audience.judge, source=source))

    def open(self, duel: Duel) -> Duel:
        if duel.id not in self.entries.duels:
            self.entries.add(duel)
        return duel

    def close(self, log: Log, duel: Duel, answer: Answer | None) -> None:
        log.close(duel, answer)

    def reopen(self, log: Log, duel: Duel) -> None:
        log.reopen(duel)

    def rate(self, setting: Any, value: float, audience: Audience, source: str | None = None) -> Rating:
        setting = self.engine.space.clean_option(setting, "The rated setting")
        key = rating_id(source, setting, value, audience)
        self.entries.add_rating(rating := Rating(setting, value, audience.judge, audience.context, None, key, source))
        return rating

    def unrate(self, log: Log, rating: Rating) -> None:
        log.remove_rating(rating)

    def change_space(self, space: Any) -> None:
        raise NotImplementedError

    def given_start(self) -> tuple[Setting | None, int | None]:
        return self.first, None

    def continues(self, path: str | os.PathLike[str]) -> bool:
        return all(answer.duel.id in self.entries.duels for answer in Optimizer.load(path).history)

    def save(self, path: str | os.PathLike[str]) -> None:
        log, space = self.entries, self.engine.space
        record = {
            "format": _FORMAT,
            "format_version": _FORMAT_VERSION,
            **self.engine.config.record(),
            "reuse": self.reuse,
            "start": self.first,
            "space": [{"name": name, "kind": type(p).__name__, **asdict(p)} for name, p in space.parameters.items()],
            "constraints": [asdict(constraint) for constraint in space.constraints],
            "candidates": space.candidates,
            "duels": [vars(duel) for duel in log.duels.values()],
            "closed": [{"duel": key, "answer": answer and answer_record(answer)} for key, answer in log.closed.items()],
            "ratings": [vars(rating) for rating in log.ratings],
        }
        write_atomically(path, json.dumps(record, indent=1))


class Optimizer(Duels):
    """Finds the best setting in `space` from a judge's comparisons. docs/api.md has the details."""

    backend: MemoryBackend

    def __init__(
        self,
        space: Mapping[str, Parameter],
        *,
        seed: int | None = None,
        model: str | PaperModel = "auto",
        strategy: str = "auto",
        reuse: bool = False,
        start: Mapping[str, Any] | None = None,
        constraints: Sequence[Linear] = (),
        candidates: Sequence[Mapping[str, Any]] | None = None,
    ) -> None:
        checked = Space(space, constraints, candidates)
        if not space:
            raise ValueError("The space is empty: it needs at least one parameter.")
        if not checked.names:
            raise ValueError(f"The space holds only one setting: each of {list(space)} has a single value.")
        config = Config.of(seed, model, strategy)
        config.model.constants(checked, Layout.of(checked, 1))  # Refuses priors of the wrong length.
        first = None if start is None else checked.clean_option(start, "start")
        self.backend = MemoryBackend(checked, config, checks.flag(reuse, "reuse"), first)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the whole run to one JSON file. A crash leaves the old file or the new one."""
        self.backend.save(path)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Optimizer:
        """The run that `save` wrote. It goes on exactly as the saved one would have."""
        try:
            record = json.loads(Path(path).read_bytes())
        except (ValueError, RecursionError) as error:
            raise ValueError(f"{path} is cut off, or is not a saved Optimizer: invalid JSON ({error}).") from error
        if not isinstance(record, dict) or record.get("format") != _FORMAT:
            raise ValueError(f"{path} is JSON, but is not a saved duelsampler Optimizer.")
        checks.format_version(record.get("format_version"), _FORMAT_VERSION, str(path))
        try:
            return cls._from_record(record)
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise ValueError(f"{path} is a damaged Optimizer file: {type(error).__name__}: {error}") from error

    @classmethod
    def _from_record(cls, record: dict[str, Any]) -> Optimizer:
        config = Config.from_record(record)
        space = {}
        for fields in record["space"]:
            name, kind = fields.pop("name"), fields.pop("kind")
            space[name] = _KINDS[kind](**fields)
        optimizer = cls(
            space,
            seed=config.seed,
            model=config.model if isinstance(config.model, PaperModel) else "auto",
            strategy=config.strategy,
            reuse=record["reuse"],
            start=record["start"],
            constraints=[Linear(**constraint) for constraint in record["constraints"]],
            candidates=record["candidates"],
        )
        log = optimizer.backend.entries
        for duel in record["duels"]:
            check_option_count(len(duel["options"]))
            options = tuple(optimizer.backend.engine.space.clean(o, f"Duel {duel['id']}") for o in duel["options"])
            check_distinct(options)
            log.add(Duel(**duel | {"options": options}))
        for entry in record["closed"]:
            duel = log.find(entry["duel"])
            log.close(duel, None if entry["answer"] is None else answer_from_record(duel, entry["answer"]))
        for rating in record.get("ratings", ()):
            log.add_rating(Rating(**rating))
        return optimizer
