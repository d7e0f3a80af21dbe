"""Carrying out what a table's rows call for."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import UTC, datetime

from duelsampler.backend import Backend
from duelsampler.log.duels import Answer, Audience, Duel, Log, Rating
from duelsampler.space.space import Space
from duelsampler.tables.header import LETTERS
from duelsampler.tables.matching import Step
from duelsampler.tables.rows import span
from duelsampler.tables.verdicts import SKIPPED, Verdict


def check(steps: Sequence[Step], backend: Backend, space: Space, log: Log, file_name: str) -> None:
    """Raises what storing the steps would."""
    added = [step.row.said for step in steps if step.row.is_answer and not step.corrects]
    ratings = sum(isinstance(said, float) for said in added)
    try:
        log.check_room((step.row.audience for step in steps), len(added) - ratings, ratings)
    except ValueError as error:
        raise ValueError(f"{file_name}: {error}") from error
    for row in (step.row for step in steps if step.row.known is None and not isinstance(step.target, Duel)):
        for letter, option, columns in zip(LETTERS, row.options, row.columns, strict=False):
            try:
                backend.clean_option(space, option, f"option {letter}" if len(row.options) > 1 else "the setting")
            except (TypeError, ValueError) as error:
                raise row.line.error(str(error), *span(columns)) from error


def _duel_for(step: Step, backend: Backend) -> Duel:
    row = step.row
    if isinstance(step.target, Duel):
        if step.corrects:
            backend.reopen(backend.log(), step.target)
        return step.target
    if isinstance(row.known, Duel):
        return backend.repeat(row.known, step.source)
    asked_for = None if step.row.is_answer else row.audience.judge
    return backend.attach(list(row.options), Audience(asked_for, row.audience.context), step.source, row.slider)


def _answer(step: Step, verdict: Verdict, duel: Duel) -> Answer:
    row = step.row
    shown = row.shown or (None if duel.attached else tuple(range(len(duel.options))))
    return Answer(duel, *verdict, row.audience.judge, shown, row.time or datetime.now(UTC), step.source)


def store(step: Step, backend: Backend) -> None:
    row, said = step.row, step.row.said
    if isinstance(said, float):
        backend.rate(row.options[0], said, row.audience, step.source)
        if isinstance(step.target, Rating):
            backend.unrate(backend.log(), step.target)
        return
    duel = _duel_for(step, backend)
    if said is None:
        return
    answer = None if said == SKIPPED else _answer(step, said, duel)
    if duel.id not in (log := backend.log()).closed:
        backend.close(log, duel, answer)
    if answer is not None and step.target is not None and backend.log().closed.get(duel.id) != answer:
        copy = backend.repeat(row.known if isinstance(row.known, Duel) else duel, step.source)  # Another program won.
        backend.close(backend.log(), copy, _answer(step, said, copy))
