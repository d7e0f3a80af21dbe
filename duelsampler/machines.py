"""The loop of `optimize`, for a judge that is a function: many calls at once, some of which fail."""

from __future__ import annotations

import asyncio
import functools
import inspect
import itertools
import logging
import os
import threading
from collections import deque
from collections.abc import Awaitable, Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from dataclasses import dataclass, replace
from typing import Any

from duelsampler import checks
from duelsampler.backend import Backend
from duelsampler.log.answers import make_answer
from duelsampler.log.duels import Answer, Audience, Duel, Log, clean_context

_MOST_FAILURES = 10  # in a row
_logger = logging.getLogger("duelsampler")

Errors = tuple[type[Exception], ...]


def check_catch(catch: Any) -> Errors:
    kinds = tuple(catch) if isinstance(catch, Iterable) and not isinstance(catch, str) else (catch,)
    if not all(isinstance(kind, type) and issubclass(kind, Exception) for kind in kinds):
        raise TypeError(f"catch must hold classes of exceptions, such as TimeoutError, not {checks.brief(catch)}.")
    return kinds


def contexts_in_turn(contexts: Any, log: Log, judge: str | None) -> Iterator[str | None]:
    """Round and round, from where the judge's latest duel left off."""
    if contexts is None:
        return itertools.repeat(None)
    names = [clean_context(name) for name in checks.sequence(contexts, "contexts", checks.MAX_CONTEXTS)]
    if not names or None in names:
        raise ValueError(f"contexts must list one name or more, not {checks.brief(names)}.")
    log.check_room(Audience(judge, name) for name in names)
    asked = [duel.context for duel in list(log.duels.values()) if duel.asked_for == judge and duel.context in names]
    return itertools.islice(itertools.cycle(names), names.index(asked[-1]) + 1 if asked else 0, None)


@functools.cache
def _event_loop(process: int) -> asyncio.AbstractEventLoop:
    """Our own, since a notebook's is busy with the cell. It stays, since a client's connections belong to one loop."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="duelsampler-compare", daemon=True).start()
    return loop


def _awaited(call: Awaitable[Any]) -> Any:
    outcome = Future[Any]()

    async def run() -> None:
        try:
            outcome.set_result(await call)
        except BaseException as error:  # A KeyboardInterrupt or SystemExit would end the loop.
            outcome.set_exception(error)

    task = asyncio.run_coroutine_threadsafe(run(), _event_loop(os.getpid()))
    try:
        return outcome.result()
    finally:
        task.cancel()


@dataclass(frozen=True)
class Machine:
    compare: Callable[[Duel], Any]
    both_orders: bool
    catch: Errors

    def answer(self, duel: Duel) -> Answer | Exception:
        """Or the error, if it is one to catch."""
        shown, last, said = [duel], len(duel.options) - 1, []
        if self.both_orders:
            trials, outcomes = duel.trials and duel.trials[::-1], duel.outcomes and duel.outcomes[::-1]
            shown.append(replace(duel, options=duel.options[::-1], trials=trials, outcomes=outcomes))
        for own in shown:
            try:
                index = self.compare(own.copy())
                index = _awaited(index) if inspect.isawaitable(index) else index
            except self.catch as error:
                return error
            if index is not None:
                checks.integer(index, f"Duel {duel.id}: what compare returns (the winner's index, or None for a tie)")
            said.append(make_answer(duel, winner=index, tie=index is None, shown=range(last + 1)))
        if not self.both_orders:
            return said[0]
        first, second = (answer.winner for answer in said)
        agreed = first if second is not None and first == last - second else None
        return replace(make_answer(duel, winner=agreed, tie=agreed is None), shown=None)  # No option came first.


Call = tuple[Duel, Future[Answer | Exception]]


def _keep(backend: Backend, duel: Duel, answer: Answer) -> None:
    if (log := backend.log()).closed.get(duel.id) != answer:  # Ctrl-C may come just after it was stored.
        backend.close(log, duel, answer)


def _keep_the_rest(backend: Backend, calls: deque[Call]) -> None:
    """The answers that are back, and then those on their way. A failed call's duel stays open."""
    duels = {future: duel for duel, future in calls}
    if waiting := sum(not future.done() for future in duels):
        _logger.warning("Waiting for the calls of compare that are under way (%d). Ctrl-C gives them up.", waiting)
    for future in as_completed(duels):
        if future.exception() is None and isinstance(answer := future.result(), Answer):
            _keep(backend, duels[future], answer)


def answer_duels(
    backend: Backend, machine: Machine, duels: Iterator[Duel], count: int, jobs: int, answered: Callable[[], object]
) -> None:
    """Answers are stored in the order of asking, each just before an ask, so that timing can't change a duel."""
    calls, failures, pool = deque[Call](), 0, ThreadPoolExecutor(jobs, "duelsampler-compare")
    try:
        while True:
            for duel in itertools.islice(duels, min(jobs, count) - len(calls)):
                backend.log().check_room([Audience(duel.asked_for)], answers=len(calls) + 1)
                calls.append((duel, pool.submit(machine.answer, duel) if jobs > 1 else _at_once(machine, duel)))
            if not calls:
                return
            duel, future = calls[0]
            if isinstance(answer := future.result(), Answer):
                _keep(backend, duel, answer)
                count, failures = count - 1, 0
                answered()
            else:
                backend.close(backend.log(), duel, None)
                if (failures := failures + 1) == _MOST_FAILURES:
                    answer.add_note(f"compare has failed {failures} times in a row, which ends optimize.")
                    raise answer
                _logger.warning("Duel %s is skipped, since compare raised %r.", duel.id, answer)
            calls.popleft()
    finally:
        pool.shutdown(wait=False)
        _keep_the_rest(backend, calls)


def _at_once(machine: Machine, duel: Duel) -> Future[Answer | Exception]:
    """In the caller's thread, where `input` and Ctrl-C work."""
    future = Future[Answer | Exception]()
    future.set_result(machine.answer(duel))
    return future
