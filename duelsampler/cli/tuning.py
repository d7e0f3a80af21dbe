"""The TOML file that describes a tuning."""

from __future__ import annotations

import difflib
import re
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import Field

from duelsampler import checks
from duelsampler.cli import folder as folders
from duelsampler.cli.folder import Folder, Known
from duelsampler.cli.program import Program, fill, names_in
from duelsampler.log.duels import check_option_count, clean_context
from duelsampler.optimizer import Optimizer
from duelsampler.prior import Prior
from duelsampler.space.constraints import Linear
from duelsampler.space.parameters import Categorical, Float, Int, Ordinal, Parameter
from duelsampler.space.space import Setting, Space
from duelsampler.validation import Fields, unknown

_FOR_THE_PAGE = ("question", "answer", "personal", "instructions", "practice", "per_judge", "done_code", "done_url")
_NOT_WITH_FILES = ("parameters", "command", "output", "timeout", "contexts", "constraints")


class _File(Fields):
    question: str = ""
    command: list[Any] = Field(default_factory=list)
    output: str = "txt"
    timeout: float = 60.0
    answer: Literal["pick", "graded", "rank", "slider"] = "pick"
    options: int | None = None
    contexts: list[Any] = Field(default_factory=list)
    reference: str | None = None
    personal: bool = False
    constraints: list[Any] = Field(default_factory=list)
    seed: int | None = None
    strategy: Literal["auto", "rank", "thompson"] | None = None
    prior: str | None = None
    files: str | None = None
    instructions: str = ""
    practice: int = 0
    per_judge: int | None = None
    done_code: str = ""
    done_url: str = ""
    checks: list[Any] = Field(default_factory=list)
    parameters: dict[str, Any] = Field(default_factory=dict)


class _Range(Fields):
    low: float
    high: float
    step: float | None = None
    log: bool = False
    circular: bool = False
    integer: bool = False
    start: float | None = None


class _Choices(Fields):
    choices: list[Any]
    ordered: bool = False
    start: Any = None


class _Constraint(Fields):
    weights: dict[str, Any]
    lower: float | None = None
    upper: float | None = None


@dataclass(frozen=True)
class Tuning:
    path: Path
    space: Space
    start: Setting | None
    seed: int | None
    strategy: str | None
    prior: Prior | None
    program: Program | None
    folder: Folder | None
    options: int | None
    contexts: list[str]
    reference: str | None
    page: dict[str, Any]  # further arguments of `serve`, which checks them

    def new_run(self, strategy: str | None = None) -> Optimizer:
        with _at(str(self.path)):
            return Optimizer(
                self.space.parameters,
                constraints=self.space.constraints,
                seed=self.seed,
                strategy=strategy or self.strategy or "auto",
                start=self.start,
                prior=self.prior,
            )

    def reference_file(self, context: str | None = None) -> Path:
        return self.path.parent / fill(self.reference or "", {"context": context})


@contextmanager
def _at(key: str) -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError) as error:
        raise ValueError(f"{key}: {error}") from error


def _parameter(name: str, table: Any) -> Parameter:
    if name in _File.model_fields and not isinstance(table, dict):
        raise ValueError(f"the line {name} = … must stand above [parameters], or it is taken for one.")
    if isinstance(table, dict) and difflib.get_close_matches("choices", table):
        listed = _Choices.of(table)
        return (Ordinal if listed.ordered else Categorical)(listed.choices)
    given = _Range.of(table)
    fields = {key: value for key, value in table.items() if key not in ("start", "integer")}
    if not given.integer:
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


def _program(file: _File, names: list[str], folder: Path) -> Program:
    words = file.command
    if not words or not all(type(word) in (str, int, float) for word in words):
        raise ValueError(f'list the program and each of its arguments, as in ["convert", "{{output}}"], not {words!r}.')
    for name in {"output", "context"}.intersection(names):
        raise ValueError(f"{{{name}}} has a meaning of its own here, so give the parameter {name!r} another name.")
    ending, seconds = file.output.removeprefix("."), file.timeout
    program = Program([str(word) for word in words], ending, folder, seconds)
    used = program.uses(names)
    if "context" in used and not file.contexts:
        raise ValueError("it has {context}, so the file needs contexts = […].")
    for name in sorted(used):
        if name not in (known := [*names, "output", "context"]):
            raise unknown(f"{{{name}}} is not a parameter (write {{{{{name}}}}} to pass it on as it is)", name, known)
    if "output" in used and "output" not in file.given():
        raise ValueError('it has {output}, so the file needs that file\'s ending, such as output = "png".')
    return program


def _check_values(file: _File) -> None:
    if file.files is None and "parameters" not in file.given():
        raise ValueError("""the key 'parameters' is missing. For a folder, write files = "its name" instead.""")
    for key in (key for key in _NOT_WITH_FILES if key in file.given() and file.files is not None):
        raise ValueError(f"with files, the folder is all that is judged, so leave out {key}.")
    if not re.fullmatch(r"\.?[A-Za-z0-9]+", file.output):
        raise ValueError(f'output is only the ending of the file, such as "png" or "wav", not {file.output!r}.')
    if checks.number(file.timeout, "timeout") <= 0:
        raise ValueError(f"timeout must be above 0 seconds, not {file.timeout:g}.")
    with _at("options"):
        count = check_option_count(2 if file.options is None else file.options)
    if file.answer == "graded" and count != 2:
        raise ValueError('answer = "graded" compares two options, so leave out options.')


def _space(file: _File) -> tuple[Space, Setting | None]:
    parameters, starts = {}, {}
    for name, table in file.parameters.items():
        with _at(f"parameters.{name}"):
            parameters[name] = _parameter(name, table)
            if "start" in table:
                starts[name] = parameters[name].clean(table["start"], "start")
    if not any(parameter.size > 1 for parameter in parameters.values()):
        raise ValueError("[parameters] needs at least one parameter with two values or more.")
    with _at("constraints"):
        constraints = [Linear(**_Constraint.of(table).given()) for table in file.constraints]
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
    _check_values(file := _File.of(table))
    with _at("files"):
        folder = _folder(path.parent / file.files, known) if file.files is not None else None
    space, start = (folder.space, None) if folder else _space(file)
    with _at("contexts"):
        contexts = list(dict.fromkeys(filter(None, map(clean_context, file.contexts))))
        if "contexts" in table and not contexts:
            raise ValueError("the list is empty. Name some, or leave the line out.")
    contexts = folder.contexts if folder else contexts
    for name in names_in(file.reference or "", ()):
        if name != "context" or not contexts:
            raise ValueError(f"reference can't have {{{name}}}: only {{context}}, where there are contexts.")
    program = None
    if "command" in table:
        with _at("command"):
            program = _program(file, list(space.parameters), path.parent)
            program.command_for(space.decode(space.sample(np.random.default_rng(0), 1)[0]), "", "")  # tries {x:.2f}
    page = {key: table[key] for key in _FOR_THE_PAGE if key in table}
    with _at("checks"):
        page |= {"checks": [_check(pair, space) for pair in file.checks]} if "checks" in table else {}
    with _at("prior"):
        prior = None if file.prior is None else Prior.load(path.parent / file.prior)
    return Tuning(
        path=path,
        space=space,
        start=start,
        seed=file.seed,
        strategy=file.strategy,
        prior=prior,
        program=program,
        folder=folder,
        options=file.options,
        contexts=contexts,
        reference=file.reference,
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
