"""The plain Python back end: the log is a list in memory, saved as one JSON file."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from duelsampler import checks
from duelsampler.config import Config
from duelsampler.engine import Engine
from duelsampler.files import write_atomically
from duelsampler.log.duels import Answer, Duel, Log, check_distinct, check_option_count, checksum
from duelsampler.model.base import Layout
from duelsampler.model.paper import PaperModel
from duelsampler.space.constraints import Linear
from duelsampler.space.parameters import Categorical, Float, Int, Ordinal, Parameter
from duelsampler.space.space import Setting, Space
from duelsampler.verbs import Duels

_FORMAT = "duelsampler.Optimizer"
_FORMAT_VERSION = 1
_KINDS = {kind.__name__: kind for kind in (Float, Int, Ordinal, Categorical)}


class Optimizer(Duels):
    """Finds the best setting in `space` from a judge's comparisons. docs/api.md has the details."""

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
        self._space = Space(space, constraints, candidates)
        if not space:
            raise ValueError("The space is empty: it needs at least one parameter.")
        if not self._space.names:
            raise ValueError(f"The space holds only one setting: each of {list(space)} has a single value.")
        config = Config.of(seed, model, strategy)
        config.model.constants(self._space, Layout.of(self._space, 1))  # Refuses priors of the wrong length.
        self._engine = Engine(self._space, config)
        self._reuse = checks.flag(reuse, "reuse")
        self._start = None if start is None else self._space.clean_option(start, "start")
        self._entries = Log()

    def _log(self) -> Log:
        return self._entries

    def _read(self) -> tuple[Engine, Log]:
        return self._engine, self._entries

    def _ask(self, count: int) -> Duel:
        engine, log, number = self._engine, self._entries, len(self._entries.duels)
        if count > self._space.size:
            raise ValueError(f"The space has only {self._space.size:.0f} settings, too few for n_options={count}.")
        shown = [option for duel in log.duels.values() for option in duel.options]
        fixed = [] if self._start is None or self._start in shown else [self._start]
        earlier = [shown[i] for i in engine.shortlist(log, shown)] if engine.reuses(log, self._reuse) else []
        index, new = engine.propose(
            log, number, count - len(fixed) - bool(earlier), fixed=fixed, earlier=earlier, shown=shown
        )
        options = ([] if index is None else [earlier[index]]) + fixed + new
        return self._add(engine.arrange(options, number), attached=False)

    def _attach(self, options: list[Any]) -> Duel:
        settings = [self._space.clean_option(option, f"Option {i}") for i, option in enumerate(options)]
        return self._add(settings, attached=True)

    def _add(self, options: list[Setting], attached: bool, duel_id: str | None = None) -> Duel:
        check_distinct(options)
        duel_id = duel_id or f"{len(self._entries.duels)}-{checksum(self._engine.config.seed, options)}"
        duel = self._entries.duels[duel_id] = Duel(duel_id, tuple(options), None, attached)
        return duel

    def _close(self, log: Log, duel: Duel, answer: Answer | None) -> None:
        log.closed[duel.id] = answer

    def _reopen(self, log: Log, duel: Duel) -> None:
        del log.closed[duel.id]

    def _starting_point(self) -> tuple[Setting | None, int | None]:
        return super()._starting_point() if self._start is None else (self._start, None)

    def _save_to(self, path: str | os.PathLike[str]) -> None:
        self.save(path)

    def _continues(self, path: str | os.PathLike[str]) -> bool:
        return all(answer.duel.id in self._entries.duels for answer in self.load(path).history)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the whole run to one JSON file. A crash leaves the old file or the new one."""
        log, space = self._entries, self._space
        record = {
            "format": _FORMAT,
            "format_version": _FORMAT_VERSION,
            **self._engine.config.record(),
            "reuse": self._reuse,
            "start": self._start,
            "space": [{"name": name, "kind": type(p).__name__, **asdict(p)} for name, p in space.parameters.items()],
            "constraints": [asdict(constraint) for constraint in space.constraints],
            "candidates": space.candidates,
            "duels": [{"id": d.id, "options": d.options, "attached": d.attached} for d in log.duels.values()],
            "closed": [{"duel": key, "answer": answer and answer.record()} for key, answer in log.closed.items()],
        }
        write_atomically(path, json.dumps(record, indent=1))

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
        for duel in record["duels"]:
            check_option_count(len(duel["options"]))
            options = [optimizer._space.clean(option, f"Duel {duel['id']}") for option in duel["options"]]
            optimizer._add(options, duel["attached"], duel["id"])
        log = optimizer._entries
        for entry in record["closed"]:
            duel = log.find(entry["duel"])
            log.closed[duel.id] = None if entry["answer"] is None else Answer.from_record(duel, entry["answer"])
        return optimizer
