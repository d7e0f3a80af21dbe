"""Pydantic's checks, for the TOML file and the service, with messages that say what to write."""

from __future__ import annotations

import difflib
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from duelsampler import checks

_KINDS = {
    "string_type": "text in quotation marks",
    "float_type": "a number",
    "int_type": "a whole number",
    "bool_type": "true or false",
    "list_type": "a list in [square brackets]",
    "dict_type": "a table of keys and values",
}


def unknown(what: str, name: str, known: Collection[str]) -> ValueError:
    close = difflib.get_close_matches(name.lower(), known, n=1)
    advice = f"Did you mean {close[0]!r}?" if close else f"Use one of: {', '.join(known)}."
    return ValueError(f"{what}. {advice}")


def explain(errors: Sequence[Mapping[str, Any]]) -> str:
    """The first of them."""
    error = errors[0]
    kind, given = error["type"], error["input"]
    key = next((part for part in error["loc"] if part not in ("body", "query")), "the body")
    if kind == "value_error":
        return str(error["ctx"]["error"])
    if kind == "json_invalid":
        return f"the body is not valid JSON: {error['ctx']['error']}."
    if kind == "missing":
        return f"the key {key!r} is missing." if error["loc"] != ("body",) else "the body is missing."
    if kind == "literal_error":
        return str(unknown(f"{key} can't be {checks.brief(given)}", str(given), re.findall("'(.*?)'", error["msg"])))
    return f"{key} must be {_KINDS[kind]}, not {checks.brief(given)}." if kind in _KINDS else f"{key}: {error['msg']}."


class Fields(BaseModel):
    """Nothing is converted: "1" is no number, and 1 is not true."""

    model_config = ConfigDict(strict=True, extra="forbid", frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _has_known_keys(cls, table: Any) -> Any:
        if isinstance(table, bytes):
            raise ValueError("send JSON, with the header Content-Type: application/json.")
        if not isinstance(table, dict):
            needed = [name for name, field in cls.model_fields.items() if field.is_required()] or ["key"]
            raise ValueError(f"expected {{ {', '.join(f'{key} = …' for key in needed)} }}, not {checks.brief(table)}.")
        for key in (key for key in table if key not in cls.model_fields):
            raise unknown(f"unknown key {checks.brief(key)}", key, cls.model_fields)
        return table

    @classmethod
    def of(cls, table: Any) -> Self:
        try:
            return cls.model_validate(table)
        except ValidationError as error:
            raise ValueError(explain(error.errors())) from error

    def given(self) -> dict[str, Any]:
        """Only the keys that were written, with their values as they were."""
        return {key: getattr(self, key) for key in type(self).model_fields if key in self.model_fields_set}
