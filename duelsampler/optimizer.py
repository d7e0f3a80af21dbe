"""The plain Python back end: the log is kept in memory, and saved as one JSON file."""

from __future__ import annotations

import itertools
import threading
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from duelsampler import checks, saving
from duelsampler.acquisition.duel_request import DuelRequest
from duelsampler.backend import Backend
from duelsampler.config import Config
from duelsampler.engine import Engine
from duelsampler.files import FilePath, check_no_answers, locked, other_run, write_atomically
from duelsampler.log.duels import Audience, Duel, Log, Rating, check_distinct, duel_id, rating_id, sourced_id
from duelsampler.log.records import Record, RecordedLog, judgements, union
from duelsampler.members.peak.paper import PaperModel
from duelsampler.prior import Prior
from duelsampler.saving import Run, Version
from duelsampler.space.constraints import Linear
from duelsampler.space.parameters import Parameter
from duelsampler.space.space import Setting, Space
from duelsampler.verbs import Duels


def _engine(space: Space, config: Config) -> Engine:
    if not space.parameters:
        raise ValueError("The space is empty: it needs at least one parameter.")
    if space.size < 2:
        raise ValueError(f"The space holds only one setting: each of {list(space.parameters)} has a single value.")
    config.check(space)
    return Engine(space, config)


class MemoryBackend(Backend):
    asks_in_parallel = True

    def __init__(self, run: Run, space: Space) -> None:
        self.run, self.engine = run, _engine(space, run.config)
        self.written: dict[Path, bytes] = {}  # What each file held when this run last saved or loaded it.
        self._asking, self._writing = threading.Lock(), threading.RLock()  # An answer never waits for a fit.
        run.log.start = run.start

    def __reduce__(self) -> tuple[Any, ...]:
        return MemoryBackend, (self.run, self.engine.space)

    def log(self) -> RecordedLog:
        return self.run.log

    def space(self) -> Space:
        return self.engine.space

    def read(self) -> tuple[Engine, Log]:
        return self.engine, self.run.log

    def _new_id(self, *parts: Any) -> str:
        """The first choice is taken only where duels were deleted from a file."""
        duels, seed = self.run.log.duels, self.run.config.seed
        return next(key for n in itertools.count(len(duels)) if (key := duel_id(n, seed, *parts)) not in duels)

    def ask(self, size: int, audience: Audience, line: bool) -> Duel:
        with self._asking:
            with self._writing:
                self.engine.space.check_room(size)
                self.skip_forbidden()
                engine, log = self.engine, self.run.log.snapshot()
            options = self._choose(engine, log, size, audience, line)
            with self._writing:
                key = self._new_id(options, audience, line)
                return self.open(Duel(key, options, None, False, audience.context, audience.judge, line))

    def _choose(self, engine: Engine, log: Log, size: int, audience: Audience, line: bool) -> tuple[Setting, ...]:
        start = self.run.start
        chosen: list[Setting] = []
        if start and engine.space.permits([start]) and not any(start in duel.options for duel in log.duels.values()):
            chosen = [start]
        reusable: list[Setting] = []
        if not line and engine.reuses(log, self.run.reuse):
            reusable = [o for duel in log.duels.values() if duel.context == audience.context for o in duel.options]
        return tuple(engine.choose(DuelRequest(log, len(log.duels), size, audience, line, chosen, reusable)))

    def attach(self, options: list[Any], audience: Audience, source: str | None = None, line: bool = False) -> Duel:
        settings = tuple(self.engine.space.clean_option(option, f"Option {i}") for i, option in enumerate(options))
        check_distinct(settings)
        with self._writing:
            key = self._new_id(settings, audience) if source is None else sourced_id(source, settings, audience)
            return self.open(Duel(key, settings, None, True, audience.context, audience.judge, line, source))

    def store(self, key: str, record: Record) -> None:
        with self._writing:
            self._keep(self.run.log.extended({key: record}, {}))

    def _keep(self, log: RecordedLog) -> None:
        if log is not self.run.log:
            log.start, self.run.lines = self.run.start, []
            self.run.log = log

    def rate(self, setting: Any, value: float, audience: Audience, source: str | None = None) -> Rating:
        setting = self.engine.space.clean_option(setting, "The rated setting")
        key = rating_id(source, setting, value, audience)
        rating = Rating(setting, value, audience.judge, audience.context, None, key, source)
        self.store(*self.run.log.rating(rating))
        return rating

    def change_space(self, space: Any, constraints: Sequence[Linear] | None = None) -> None:
        today = self.run.versions[-1]
        Space(space)
        for name in space:
            if name not in today.parameters:
                raise checks.unknown_name(name, today.parameters, "The new space")
        if missing := [name for name in today.parameters if name not in space]:
            raise ValueError(f"The new space is missing parameter {missing[0]!r}. To fix it, give it a single value.")
        rules = today.constraints if constraints is None else Space(space, constraints).constraints
        if (version := Version({name: space[name] for name in today.parameters}, rules)) != today:
            self._use([*self.run.versions, version])
        self.skip_forbidden()

    def _use(self, versions: list[Version]) -> None:
        self.engine = _engine(saving.space_of(versions, self.engine.space.listed), self.run.config)
        self.run.versions = versions

    def given_start(self) -> tuple[Setting | None, int | None]:
        return self.run.start, None

    def _unseen(self, saved: Run) -> int:
        """How many answers and ratings only that other run has."""
        return len(judgements(saved.log.records.values()) - judgements(self.run.log.records.values()))

    def continues(self, path: FilePath) -> bool:
        saved = saving.decode(Path(path).read_bytes(), path)[0]
        return saved.id == self.run.id or not self._unseen(saved)

    def save(self, path: FilePath, overwrite: bool = False) -> None:
        with locked(target := Path(path).resolve()), self._writing:
            if not overwrite and target.is_file() and (data := target.read_bytes()) != self.written.get(target):
                self._take_in(data, path)
            write_atomically(target, text := saving.encode(self.run, self.engine.space))
            self.written[target] = text.encode()

    def _take_in(self, data: bytes, path: FilePath) -> None:
        """Merges what the file holds of this run, or raises if replacing it would lose an answer."""
        try:
            saved = saving.decode(data, path)[0]
        except ValueError as error:
            check_no_answers(path, data, error)
            return
        if saved.id == self.run.id:
            records = union(self.run.log.records, saved.log.records)
            saving.check_agreement(records, path)
            if (versions := saving.merged_versions(self.run.versions, saved.versions)) != self.run.versions:
                self._use(versions)
            if records != self.run.log.records:
                self._keep(RecordedLog(records, {}))
            self.skip_forbidden()
        elif count := self._unseen(saved):
            raise other_run(path, count, "Optimizer")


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
        prior: Prior | None = None,
    ) -> None:
        checked = Space(space, constraints, candidates)
        first = None if start is None else checked.clean_option(start, "start")
        config, versions = Config.of(seed, model, strategy, prior), [Version(checked.allowed, checked.constraints)]
        if prior is not None:
            prior.check(checked)
        run = Run(uuid.uuid4().hex, config, checks.flag(reuse, "reuse"), first, versions, RecordedLog({}, {}))
        self.backend = MemoryBackend(run, checked)

    def change_space(self, space: Mapping[str, Parameter], *, constraints: Sequence[Linear] | None = None) -> None:
        """Gives the same parameters new ranges, steps or choices. Every answer is kept, and still teaches.

        `constraints` replaces the constraints, which otherwise stay.
        """
        self.backend.change_space(space, constraints)

    def save(self, path: FilePath, *, overwrite: bool = False) -> None:
        """Writes the whole run to one JSON file, after taking in what other programs have saved of it there.

        It refuses a file that holds another run's answers. `overwrite` replaces the file whatever it holds.
        A crash leaves the old file or the new one.
        """
        self.backend.save(path, checks.flag(overwrite, "overwrite"))

    @classmethod
    def load(cls, path: FilePath, *, strategy: str | None = None) -> Optimizer:
        """The run that `save` wrote. It goes on exactly as the saved one would have, or else with another strategy."""
        run, space = saving.decode(data := Path(path).read_bytes(), path)
        if strategy is not None:
            run.config = replace(run.config, strategy=Config.of(strategy=strategy).strategy)
        optimizer = cls.__new__(cls)
        optimizer.backend = MemoryBackend(run, space)
        optimizer.backend.written[Path(path).resolve()] = data
        return optimizer
