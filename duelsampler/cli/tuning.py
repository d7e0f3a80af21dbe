"""The TOML file that describes a tuning."""

from __future__ import annotations

import difflib
import re
import tomllib
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from duelsampler import checks
from duelsampler.cli import folder as folders
from duelsampler.cli.folder import Folder, Known
from duelsampler.cli.program import Program, fill, names_in
from duelsampler.log.duels import check_option_count, clean_context
from duelsampler.space.constraints import Linear
from duelsampler.space.parameters import Categorical, Float, Int, Ordinal, Parameter
from duelsampler.space.space import Setting, Space

_KEYS = {
    "question": str,
    "command": list,
    "output": str,
    "timeout": float,
    "answer": str,
    "options": int,
    "contexts": list,
    "reference": str,
    "personal": bool,
    "constraints": list,
    "seed": int,
    "strategy": str,
    "files": str,
    "instructions": str,
    "practice": int,
    "per_judge": int,
    "done_code": str,
    "done_url": str,
    "checks": list,
    "parameters": dict,
}
_RANGE_KEYS = {
    "low": float,
    "high": float,
    "step": float,
    "log": bool,
    "circular": bool,
    "integer": bool,
    "start": float,
}
_CHOICE_KEYS = {"choices": list, "ordered": bool, "start": object}
_CONSTRAINT_KEYS = {"weights": dict, "lower": float, "upper": float}
_KINDS = {
    str: "text in quotation marks",
    float: "a number",
    int: "a whole number",
    bool: "true or false",
    list: "a list in [square brackets]",
    dict: "a table of keys and values",
}
_WORDS = {"answer": ("pick", "graded", "rank", "slider"), "strategy": ("auto", "rank", "thompson")}
_FOR_THE_PAGE = ("question", "answer", "personal", "instructions", "practice", "per_judge", "done_code", "done_url")
_NOT_WITH_FILES = ("parameters", "command", "output", "timeout", "contexts", "constraints")
_SECONDS = 60.0


@dataclass(frozen=True)
class Tuning:
    path: Path
    space: Space
    start: Setting | None
    seed: int | None
    strategy: str | None
    program: Program | None
    folder: Folder | None
    options: int | None
    contexts: list[str]
    reference: str | None
    page: dict[str, Any]  # further arguments of `serve`, which checks them

    def reference_file(self, context: str | None = None) -> Path:
        return self.path.parent / fill(self.reference or "", {"context": context})


@contextmanager
def _at(key: str) -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError) as error:
        raise ValueError(f"{key}: {error}") from error


def _unknown(what: str, name: str, known: Collection[str]) -> ValueError:
    close = difflib.get_close_matches(name.lower(), known, n=1)
    return ValueError(f"{what}. " + (f"Did you mean {close[0]!r}?" if close else f"Use one of: {', '.join(known)}."))


def _checked(table: Any, kinds: Mapping[str, type], needed: Collection[str] = ()) -> dict[str, Any]:
    if not isinstance(table, dict):
        raise TypeError(f"expected {{ {', '.join(f'{key} = …' for key in needed)} }}, not {table!r}.")
    for key, value in table.items():
        if key not in kinds:
            raise _unknown(f"unknown key {key!r}", key, kinds)
        if kinds[key] is not object and type(value) not in ((int, float) if kinds[key] is float else (kinds[key],)):
            raise TypeError(f"{key} must be {_KINDS[kinds[key]]}, not {value!r}.")
    if missing := [key for key in needed if key not in table]:
        raise ValueError(f"the key {missing[0]!r} is missing.")
    return dict(table)


def _parameter(name: str, table: Any) -> Parameter:
    if name in _KEYS and not isinstance(table, dict):
        raise ValueError(f"the line {name} = … must stand above [parameters], or it is taken for one.")
    if isinstance(table, dict) and difflib.get_close_matches("choices", table):
        fields = _checked(table, _CHOICE_KEYS, ["choices"])
        return (Ordinal if fields.get("ordered") else Categorical)(fields["choices"])
    fields = _checked(table, _RANGE_KEYS, ["low", "high"])
    fields.pop("start", None)
    if not fields.pop("integer", False):
        return Float(**fields)
    if fields.pop("circular", False):
        raise ValueError("a circular parameter can't have integer = true. Give it step = 1.")
    return Int(**fields)


def _start(space: Space, given: Setting) -> Setting | None:
    """A parameter with no start of its own starts in its middle, or at its first choice, as constraints allow."""
    if not given:
        return None
    if any(name not in given for name in space.parameters):
        point = space.encode([given])
        stiffness = np.where(np.isnan(point), 1.0, 1e6)
        point[:, len(space.ordered) :] = np.nan_to_num(point[:, len(space.ordered) :])
        given = space.decode(space.settle(point, stiffness)[0]) | given
    return space.clean_option(given, "the start")


def _program(fields: Mapping[str, Any], names: list[str], folder: Path) -> Program:
    words = fields["command"]
    if not words or not all(type(word) in (str, int, float) for word in words):
        raise ValueError(f'list the program and each of its arguments, as in ["convert", "{{output}}"], not {words!r}.')
    for name in {"output", "context"}.intersection(names):
        raise ValueError(f"{{{name}}} has a meaning of its own here, so give the parameter {name!r} another name.")
    ending, seconds = fields.get("output", "txt").removeprefix("."), fields.get("timeout", _SECONDS)
    program = Program([str(word) for word in words], ending, folder, seconds)
    used = program.uses(names)
    if "context" in used and "contexts" not in fields:
        raise ValueError("it has {context}, so the file needs contexts = […].")
    for name in sorted(used):
        if name not in (known := [*names, "output", "context"]):
            raise _unknown(f"{{{name}}} is not a parameter (write {{{{{name}}}}} to pass it on as it is)", name, known)
    if "output" in used and "output" not in fields:
        raise ValueError('it has {output}, so the file needs that file\'s ending, such as output = "png".')
    return program


def _check_values(fields: Mapping[str, Any]) -> None:
    if "files" not in fields and "parameters" not in fields:
        raise ValueError("""the key 'parameters' is missing. For a folder, write files = "its name" instead.""")
    for key in (key for key in _NOT_WITH_FILES if key in fields and "files" in fields):
        raise ValueError(f"with files, the folder is all that is judged, so leave out {key}.")
    for key, words in _WORDS.items():
        if fields.get(key, words[0]) not in words:
            raise _unknown(f"{key} can't be {fields[key]!r}", fields[key], words)
    if not re.fullmatch(r"\.?[A-Za-z0-9]+", fields.get("output", "txt")):
        raise ValueError(f'output is only the ending of the file, such as "png" or "wav", not {fields["output"]!r}.')
    if checks.number(fields.get("timeout", _SECONDS), "timeout") <= 0:
        raise ValueError(f"timeout must be above 0 seconds, not {fields['timeout']}.")
    with _at("options"):
        check_option_count(fields.get("options", 2))
    if fields.get("answer") == "graded" and fields.get("options", 2) != 2:
        raise ValueError('answer = "graded" compares two options, so leave out options.')


def _space(fields: Mapping[str, Any]) -> tuple[Space, Setting | None]:
    parameters, starts = {}, {}
    for name, table in fields["parameters"].items():
        with _at(f"parameters.{name}"):
            parameters[name] = _parameter(name, table)
            if "start" in table:
                starts[name] = parameters[name].clean(table["start"], "start")
    if not any(parameter.size > 1 for parameter in parameters.values()):
        raise ValueError("[parameters] needs at least one parameter with two values or more.")
    with _at("constraints"):
        constraints = [Linear(**_checked(c, _CONSTRAINT_KEYS, ["weights"])) for c in fields.get("constraints", ())]
    space = Space(parameters, constraints)
    return space, _start(space, starts)


def _folder(path: Path, known: Known) -> Folder:
    if not path.is_dir():
        raise ValueError(f"there is no folder {path}.")
    return folders.load(path, known)


def _check(pair: Any, space: Space) -> tuple[Setting, Setting]:
    """Where there is one parameter, as in a folder, its value will do for a setting."""
    if not isinstance(pair, list) or len(pair) != 2:
        raise ValueError(f"each is a pair, the better one first, as in [[{{ x = 1 }}, {{ x = 9 }}]], not {pair!r}.")
    name, *others = space.parameters
    better, worse = (each if others or isinstance(each, dict) else {name: each} for each in pair)
    return space.clean(better, "the better one"), space.clean(worse, "the worse one")


def _tuning(path: Path, table: dict[str, Any], known: Known) -> Tuning:
    _check_values(fields := _checked(table, _KEYS))
    with _at("files"):
        folder = _folder(path.parent / fields["files"], known) if "files" in fields else None
    space, start = (folder.space, None) if folder else _space(fields)
    with _at("contexts"):
        contexts = list(dict.fromkeys(filter(None, map(clean_context, fields.get("contexts", ())))))
        if "contexts" in fields and not contexts:
            raise ValueError("the list is empty. Name some, or leave the line out.")
    contexts = folder.contexts if folder else contexts
    for name in names_in(fields.get("reference", ""), ()):
        if name != "context" or not contexts:
            raise ValueError(f"reference can't have {{{name}}}: only {{context}}, where there are contexts.")
    program = None
    if "command" in fields:
        with _at("command"):
            program = _program(fields, list(space.parameters), path.parent)
            program.command_for(space.decode(space.sample(np.random.default_rng(0), 1)[0]), "", "")  # tries {x:.2f}
    page = {key: fields[key] for key in _FOR_THE_PAGE if key in fields}
    with _at("checks"):
        page |= {"checks": [_check(pair, space) for pair in fields["checks"]]} if "checks" in fields else {}
    return Tuning(
        path=path,
        space=space,
        start=start,
        seed=fields.get("seed"),
        strategy=fields.get("strategy"),
        program=program,
        folder=folder,
        options=fields.get("options"),
        contexts=contexts,
        reference=fields.get("reference"),
        page=page,
    )


def load(path: Path, known: Known) -> Tuning:
    """`known` is passed on to its folder."""
    with _at(str(path)):
        try:
            return _tuning(path, tomllib.loads(path.read_text(encoding="utf-8-sig")), known)
        except UnicodeDecodeError as error:
            raise ValueError("it is not UTF-8 text. Save it as that.") from error
        except tomllib.TOMLDecodeError as error:
            raise ValueError(f"it is not valid TOML: {error}.") from error
