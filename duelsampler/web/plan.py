"""What each judge's sitting consists of, from the instructions to the completion code."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, urlsplit

from duelsampler import checks
from duelsampler.space.space import Setting, Space, setting_key
from duelsampler.view import RunView

Pair = list[Setting] | list[int]  # The better, then the worse: settings, or trials' numbers.


def _text(value: Any, name: str) -> str | None:
    if value is not None and not isinstance(value, str):
        raise TypeError(f"{name} must be text, as a string, not {checks.brief(value)}.")
    return (value or "").strip() or None


def _count(value: Any, name: str, least: int) -> int:
    if not least <= (count := checks.integer(value, name)) <= checks.MAX_ANSWERS:
        raise ValueError(f"{name} must be from {least} to {checks.MAX_ANSWERS:,}, not {count}.")
    return count


def _pair(value: Any, what: str, space: Space, by_trial: bool) -> Pair:
    if len(options := checks.sequence(value, f"{what}, as (better, worse),")) != 2:
        raise ValueError(f"{what} must be a pair, (better, worse), not {checks.brief(value)}.")
    pair: Pair
    if by_trial:
        pair = [checks.integer(option, f"Without render, each option of {what.lower()}") for option in options]
    elif not all(isinstance(option, Mapping) for option in options):
        raise TypeError(f"{what} must be two settings, each a dict, not {checks.brief(value)}.")
    elif space.names:
        pair = [space.clean(option, what) for option in options]
    else:  # A study that has no trials yet does not know its space.
        pair = [{name: checks.plain(value) for name, value in option.items()} for option in options]
    if pair[0] == pair[1]:
        raise ValueError(f"{what} has the same option twice, so neither is better.")
    return pair


@dataclass(frozen=True)
class Check:
    pair: Pair
    measured: list[dict[str, float]] | None  # Where duels show outcomes, a check without any would stand out.

    @classmethod
    def checked(cls, value: Any, what: str, view: RunView, by_trial: bool) -> Check:
        pair, log = _pair(value, what, view.space, by_trial), view.whole_log
        if len(log.goals) < 2:
            return cls(pair, None)
        known = {m.trial if by_trial else setting_key(m.setting): m.outcomes for m in log.measured if m.outcomes}
        keys = [option if isinstance(option, int) else setting_key(option) for option in pair]
        if not all(key in known for key in keys):
            raise ValueError(f"{what} must be two finished trials, since every other duel shows what was measured.")
        return cls(pair, [known[key] for key in keys])


@dataclass(frozen=True)
class Plan:
    instructions: str | None
    practice: int
    per_judge: int | None
    done_code: str | None
    done_url: str | None
    checks: tuple[Check, ...]

    @classmethod
    def checked(
        cls,
        instructions: Any,
        practice: Any,
        per_judge: Any,
        done_code: Any,
        done_url: Any,
        pairs: Any,
        view: RunView,
        by_trial: bool,
    ) -> Plan:
        """From the arguments of `serve`."""
        code, url = _text(done_code, "done_code"), _text(done_url, "done_url")
        if (code or url) and per_judge is None:
            raise ValueError(f"{'done_code' if code else 'done_url'} needs per_judge: how many answers earn it.")
        if url and (urlsplit(url).scheme not in ("http", "https") or not urlsplit(url).hostname):
            raise ValueError(f"done_url must look like https://example.org/done, not {url!r}.")
        listed = enumerate(checks.sequence(pairs, "checks", checks.MAX_CANDIDATES), 1)
        return cls(
            _text(instructions, "instructions"),
            _count(practice, "practice", 0),
            None if per_judge is None else _count(per_judge, "per_judge", 1),
            code,
            url,
            tuple(Check.checked(pair, f"Check {number}", view, by_trial) for number, pair in listed),
        )

    @property
    def follows_judges(self) -> bool:
        """Whether what comes next depends on what the judge has done, so that each needs a name."""
        return bool(self.practice or self.per_judge or self.checks)

    @property
    def rewards(self) -> bool:
        return bool(self.done_code or self.done_url)

    def reward(self, judge: str) -> dict[str, str | None]:
        name = quote(judge, safe="", errors="replace")
        return {"code": self.done_code, "url": self.done_url and self.done_url.replace("{judge}", name)}
