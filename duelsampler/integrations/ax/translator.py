"""An experiment's space as it is now, with coordinates that span all that it has been."""

from __future__ import annotations

import itertools
import json
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

from ax.core.parameter import DerivedParameter
from ax.core.search_space import SearchSpace
from ax.storage.json_store.decoder import object_from_json
from ax.storage.json_store.encoder import object_to_json

from duelsampler import checks
from duelsampler.integrations.ax.search_space import AxSpace, tunable
from duelsampler.space.parameters import Categorical, Choice, Float, Int, Ordinal, Parameter, Range, value_key
from duelsampler.space.space import Setting


def encode_space(search_space: SearchSpace) -> str:
    """One string, which Ax's codec leaves alone inside a record."""
    return json.dumps(object_to_json(search_space))


def decode_space(text: str) -> SearchSpace:
    return object_from_json(json.loads(text))


def _spanning(today: Parameter | None, values: list[Any]) -> Parameter:
    """An earlier version of a parameter, in which it could have had these values. A fixed one has no `today`."""
    numeric = all(isinstance(value, int | float) and not isinstance(value, bool) for value in values)
    if not numeric or isinstance(today, Categorical):
        return Categorical(values)
    if isinstance(today, Ordinal) and len(values) <= checks.MAX_CHOICES:
        return Ordinal(sorted(values))
    return (Int if all(isinstance(value, int) for value in values) else Float)(min(values), max(values))


class _Translation:
    """Ax's own calls, such as `update_range` and `clone_with`, change a space and leave no record of the old one.

    The trials' values that no known version holds, the *strays*, then stand in for it.
    """

    def __init__(self, search_space: SearchSpace, earlier: Sequence[str]) -> None:
        self._search_space, self._past = search_space, [tunable(decode_space(text)) for text in earlier]
        self.space = self._known = AxSpace(search_space, self._past)
        self._choices = {
            name: set(map(value_key, parameter.choices))
            for name, parameter in self._known.parameters.items()
            if isinstance(parameter, Choice)
        }
        self._strays: dict[str, dict[Hashable, Any]] = {}

    def _is_stray(self, name: str, value: Any) -> bool:
        if name in self._choices:
            return value_key(value) not in self._choices[name]
        if isinstance(hull := self._known.parameters.get(name), Range):
            return not hull.low <= value <= hull.high
        source = self._search_space.parameters[name]
        return not isinstance(source, DerivedParameter) and value != source.value

    def take_in(self, settings: Iterable[Setting]) -> None:
        strays = [(name, value) for s in settings for name, value in s.items() if self._is_stray(name, value)]
        for name, value in strays:
            self._strays.setdefault(name, {})[value_key(value)] = value
        if strays:
            known = self._known.parameters
            version = {name: _spanning(known.get(name), [*found.values()]) for name, found in self._strays.items()}
            self.space = AxSpace(self._search_space, [version, *self._past])


class Translator:
    """Remembers its last result, since mapping out a constrained region takes longer than a fit."""

    def __init__(self) -> None:
        self._description, self._seen = "", 0
        self._settings: dict[int, Setting] = {}
        self._latest: _Translation

    def space(
        self,
        search_space: SearchSpace,
        earlier: Sequence[str],
        settings: dict[int, Setting],
        baseline: Setting | None,
    ) -> AxSpace:
        """`settings` may only have grown since the last call, unless it is another dict."""
        parameters = [sorted(vars(parameter).items()) for parameter in search_space.parameters.values()]
        constraints = [(c.constraint_dict, c.bound, c.is_equality) for c in search_space.parameter_constraints]
        description = repr((parameters, constraints, len(earlier), baseline))
        if description != self._description or settings is not self._settings:
            self._latest = _Translation(search_space.clone(), earlier)
            self._latest.take_in([baseline] if baseline else [])
            self._description, self._settings, self._seen = description, settings, 0
        new = list(itertools.islice(reversed(settings.values()), len(settings) - self._seen))
        self._latest.take_in(new[::-1])
        self._seen = len(settings)
        return self._latest.space
