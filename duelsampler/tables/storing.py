"""Carrying out what a table's rows call for. Nothing else here writes to a back end."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import UTC, datetime

from duelsampler import checks
from duelsampler.backend import Backend
from duelsampler.callbacks import making_for
from duelsampler.integrations.trials import TrialBackend
from duelsampler.log.duels import Answer, Audience, Duel, Log, Rating
from duelsampler.space.space import Space, setting_key
from duelsampler.tables.header import LETTERS, Header
from duelsampler.tables.infer import infer
from duelsampler.tables.matching import Step
from duelsampler.tables.rows import Row, span
from duelsampler.tables.verdicts import SKIPPED, Verdict
from duelsampler.verbs import Duels


def learn_space(duels: Duels, headers: Sequence[Header], file_name: str) -> None:
    """A new study learns its space from its trials, so make one of each shape. The rows will reuse them."""
    if not isinstance(backend := duels.backend, TrialBackend) or not backend.runs_trials:
        raise ValueError(f"{file_name} can't be read: the study has no trials, and its sampler no search_space.")
    for setting, context in infer(headers, keep_sparse=True).shapes:
        try:
            with making_for(context):
                backend.attach_trial(setting)
        except ValueError:
            # The table spells a name or a value otherwise than the code. One free trial shows how the code does.
            backend.propose_trial(lambda _: None)
            return


def _check_room(steps: Sequence[Step], log: Log, file_name: str) -> None:
    added = [step.row.said for step in steps if step.row.is_answer and not step.corrects]
    ratings = sum(isinstance(said, float) for said in added)
    try:
        log.check_room((step.row.audience for step in steps), len(added) - ratings, ratings)
        total = sum(answer.count for answer in log.answers) + sum(step.row.count for step in steps if not step.corrects)
        checks.at_most(total, checks.MAX_COUNTED, "answers with their counts")
    except ValueError as error:
        raise ValueError(f"{file_name}: {error}") from error


def check(steps: Sequence[Step], duels: Duels, space: Space, log: Log, file_name: str) -> None:
    """Raises what storing the steps would."""
    _check_room(steps, log, file_name)
    checked = set()
    for row in (step.row for step in steps if step.row.known is None and not isinstance(step.target, Duel)):
        for letter, option, columns in zip(LETTERS, row.options, row.columns, strict=False):
            if (key := setting_key(option)) in checked:
                continue
            checked.add(key)
            try:
                duels.backend.clean_option(space, option, f"option {letter}" if len(row.options) > 1 else "the setting")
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
    order, failed, strength, count = verdict
    time = row.time or datetime.now(UTC)
    return Answer(duel, order, failed, row.audience.judge, shown, time, step.source, strength, row.seconds, count)


def _store(step: Step, backend: Backend) -> None:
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
    if answer is not None or duel.id not in backend.log().closed:
        backend.close(backend.log(), duel, answer)


def store(steps: Sequence[Step], duels: Duels) -> None:
    with duels.backend.batch():
        for step in steps:
            _store(step, duels.backend)


def hold(rows: Sequence[Row], log: Log, file_name: str) -> None:
    """Puts the rows' answers straight into an empty log that is never saved. Making records takes twice as long."""
    _check_room(steps := [Step(row, "") for row in rows if row.is_answer], log, file_name)
    for number, step in enumerate(steps):
        row, (judge, context) = step.row, (step.row.audience.judge, step.row.audience.context)
        if isinstance(row.said, Verdict):
            log.add(duel := Duel(f"d{number}", row.options, None, True, context, None, row.slider))
            log.close(duel, _answer(step, row.said, duel))
        elif row.said is not None:
            log.add_rating(Rating(row.options[0], row.said, judge, context, None, f"r{number}"))
