"""Parameters as JSON."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import asdict
from typing import Any

from duelsampler.space.parameters import Categorical, Float, Int, Ordinal, Parameter

_KINDS = {kind.__name__: kind for kind in (Float, Int, Ordinal, Categorical)}


def parameter_records(parameters: Mapping[str, Parameter]) -> list[dict[str, Any]]:
    return [{"name": name, "kind": type(p).__name__, **asdict(p)} for name, p in parameters.items()]


def parameters_from(records: Iterable[Mapping[str, Any]]) -> dict[str, Parameter]:
    parameters = {}
    for fields in map(dict, records):
        name, kind = fields.pop("name"), fields.pop("kind")
        if name in parameters:
            raise ValueError(f"It lists parameter {name!r} twice.")
        parameters[name] = _KINDS[kind](**fields)
    return parameters
