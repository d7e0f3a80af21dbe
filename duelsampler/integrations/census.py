"""Which trials may be shown or picked, and what each teaches. It is decided here, for both frameworks."""

from __future__ import annotations

import enum
import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from duelsampler.log.duels import Log, Measurement
from duelsampler.space.space import Setting, setting_key

_NEAREST = 3  # misses to name


class Gauge(NamedTuple):
    """How one trial stands against the limits."""

    setting: Setting
    excess: Mapping[str, float | None]  # By limit. Above zero or NaN breaks it, and None is not measured.
    is_final: bool = True  # A learning curve that is under way, or was cut short, may yet have ended otherwise.


class Limits:
    def __init__(self, gauges: Mapping[int, Gauge], unchecked: str = "") -> None:
        """`unchecked` says why a limit can't be worked out, if one can't."""
        self.unchecked, self._gauges = unchecked, gauges
        broken = {
            n: {k: v for k, v in g.excess.items() if v is not None and not v <= 0} for n, g in sorted(gauges.items())
        }
        self.broke = {number: own for number, own in broken.items() if own}  # by how much, for each limit
        self.ruled_out: dict[Hashable, int] = {  # Each setting that broke one for good, and a trial in which it did.
            setting_key(gauges[number].setting): number for number in self.broke if gauges[number].is_final
        }

    def breach(self, trial: int | None, setting: Setting) -> str | None:
        """Why it must not be shown, if so."""
        trial = trial if trial in self.broke or not self.ruled_out else self.ruled_out.get(setting_key(setting))
        if trial not in self.broke or trial is None:
            return None
        return f"in trial {trial}, it broke the measured limit {next(iter(self.broke[trial]))}"

    @cached_property
    def misses(self) -> str:
        """Sentences on the trials that broke a limit, with those that came nearest."""
        if not self.broke:
            return ""
        counts = Counter(limit for own in self.broke.values() for limit in own)
        ends = {n: sum(v if v == v else math.inf for v in own.values()) for n, own in self.broke.items()}
        nearest = [
            f"trial {n} (" + ", ".join(f"by {v:.3g} on {limit}" for limit, v in self.broke[n].items()) + ")"
            for n in sorted(ends, key=lambda n: (len(self.broke[n]), ends[n]))[:_NEAREST]
        ]
        broken = " ".join(f"The limit {limit} was broken in {n} of the trials." for limit, n in counts.items())
        return f"{broken} The nearest misses: {', '.join(nearest)}."

    def inform(self, log: Log) -> None:
        final = {number: gauge for number, gauge in sorted(self._gauges.items()) if gauge.is_final}
        log.broke_limit = [gauge.setting for number, gauge in final.items() if number in self.broke]
        log.kept_limit = [g.setting for n, g in final.items() if n not in self.broke and None not in g.excess.values()]
        log.misses, log.unchecked = self.misses, self.unchecked


class State(enum.Enum):
    RUNNING = enum.auto()
    READY = enum.auto()  # to be judged, though it has no result of its own
    COMPLETED = enum.auto()
    STOPPED = enum.auto()  # early, or pruned
    CRASHED = enum.auto()
    ABANDONED = enum.auto()


@dataclass(frozen=True)
class Entry:
    """What a framework says of one trial."""

    setting: Setting
    state: State
    values: dict[str, float] = field(default_factory=dict)  # by goal. One may be missing, or NaN.
    errors: dict[str, float] = field(default_factory=dict)  # their standard errors, where those are given
    curve: Sequence[float] = ()  # what it reported of a sole objective on its way


class Census:
    def __init__(self, entries: Mapping[int, Entry], goals: Mapping[str, int], limits: Limits) -> None:
        self._entries, self._goals, self._limits = dict(sorted(entries.items())), dict(goals), limits
        self._sign = next(iter(goals.values()), 1)  # of a sole objective
        self._allowed = {n: entry for n, entry in self._entries.items() if not limits.breach(n, entry.setting)}

    def _lacking(self, entry: Entry) -> list[str]:
        """A trade-off can be judged only in full, but a sole objective may be absent."""
        absent = math.nan if len(self._goals) > 1 else 0.0
        return [name for name in self._goals if math.isnan(entry.values.get(name, absent))]

    @cached_property
    def _whole(self) -> dict[int, Entry]:
        ended = (State.READY, State.COMPLETED)
        return {n: entry for n, entry in self._allowed.items() if entry.state in ended and not self._lacking(entry)}

    @cached_property
    def outcomes(self) -> dict[int, dict[str, float]]:
        return {number: entry.values for number, entry in self._whole.items() if entry.values}

    @property
    def finished(self) -> dict[int, Setting]:
        """The completed trials that are fit to be judged."""
        return {number: entry.setting for number, entry in self._whole.items() if entry.state is State.COMPLETED}

    @property
    def unfit(self) -> str:
        """Why other trials are not, as sentences."""
        completed = (entry for entry in self._entries.values() if entry.state is State.COMPLETED)
        lacking = Counter(name for entry in completed for name in self._lacking(entry))
        causes = [
            f"The outcome {name!r} is missing or NaN in {n} of the completed trials." for name, n in lacking.items()
        ]
        if crashed := sum(entry.state is State.CRASHED for entry in self._entries.values()):
            causes.append(f"Of the trials, {crashed} failed.")
        return " ".join(filter(None, [*causes, self._limits.misses]))

    @cached_property
    def _poorest(self) -> float:
        """The lowest that a completed trial ever stood at a sole objective, signed so that higher is better."""
        completed = (self._entries[number] for number in self.outcomes)
        values = (value for entry in completed for value in (*entry.curve, *entry.values.values()))
        return min((self._sign * value for value in values if not math.isnan(value)), default=math.inf)

    def _crashed(self, entry: Entry) -> bool:
        """A stopped trial only lost to the best, unless it stood lower than any completed one ever did."""
        if entry.state is State.STOPPED:
            return len(self._goals) != 1 or not entry.curve or not self._sign * entry.curve[-1] >= self._poorest
        return entry.state in (State.CRASHED, State.ABANDONED) or any(map(math.isnan, entry.values.values()))

    def inform(self, log: Log) -> None:
        """Gives the log what only a fit needs."""
        self._limits.inform(log)
        ended = {n: entry for n, entry in self._entries.items() if entry.state is not State.RUNNING}
        attempts = [(entry.setting, self._crashed(entry)) for entry in ended.values()]
        log.attempts = attempts if any(crashed for _, crashed in attempts) else []
        log.abandoned = [entry.setting for entry in ended.values() if entry.state is State.ABANDONED]
        stopped = {n for n, entry in self._allowed.items() if entry.state is State.STOPPED and entry.curve}
        stopped = stopped if self.outcomes and len(self._goals) == 1 else set()
        log.measured = [
            Measurement(entry.setting, self.outcomes.get(n, {}), n, entry.errors)
            for n, entry in ended.items()
            if n in self.outcomes or n in stopped
        ]
        log.goals = dict(self._goals) if log.measured or len(self._goals) > 1 else {}


def atypical(measured: Sequence[Measurement]) -> dict[int, float]:
    """For the trials of settings that were tried several times: how far each lies from their mean, in their ranges."""
    repeats, found = defaultdict(list), dict[int, float]()
    for trial in measured:
        repeats[setting_key(trial.setting)].append(trial)
    for own in (own for own in repeats.values() if len(own) > 1):
        values = np.clip([list(trial.outcomes.values()) for trial in own], -1e300, 1e300)
        errors = np.array([[trial.errors.get(name, 0.0) for name in trial.outcomes] for trial in own])
        values = (values - values.min(axis=0)) / (ranges := np.ptp(values, axis=0) + 1e-300)
        mean = np.average(values, axis=0, weights=np.clip(ranges / (errors + 1e-6 * ranges), 1e-6, None) ** 2)
        found.update(zip((trial.trial for trial in own), np.abs(values - mean).sum(axis=1).round(6), strict=True))
    return found
