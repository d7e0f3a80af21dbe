"""Tells a setting that can't be rendered from a `render` that is out of order, and tells the owner of both."""

from __future__ import annotations

import logging
import time
from collections import deque

from duelsampler import Unacceptable
from duelsampler.log.duels import Duel, Log
from duelsampler.media import Media, Misread
from duelsampler.web.renders import Renders, Subject

_logger = logging.getLogger("duelsampler.web")
_QUICK_SECONDS = 2  # A failure is tried twice more, or once if it takes longer than this.


class Troubles:
    """The latest things that went wrong. They name settings and files, so judges never see them."""

    def __init__(self) -> None:
        self.latest: deque[str] = deque(maxlen=10)
        self.count = 0
        self._traced: set[type] = set()

    def report(self, what: str, error: Exception | None = None) -> None:
        text = what if error is None else f"{what}\n{type(error).__name__}: {error}"
        if text not in list(self.latest)[-1:]:
            self.latest.append(text)
            self.count += 1
            _logger.error("%s", text, exc_info=None if type(error) in self._traced else error)
            self._traced.add(type(error))


class RenderErrors:
    def __init__(self, renders: Renders, troubles: Troubles) -> None:
        self._renders, self._troubles = renders, troubles

    def render(self, duel: Duel, log: Log) -> dict[int, Media]:
        """The options that can be shown. The rest have failed. It raises if the fault may not be the setting's."""
        made, errors = {}, {}
        for index in range(len(duel.options)):
            try:
                made[index] = self._renders.get(Subject.of(duel, index))
            except Unacceptable as error:
                _logger.info("%s is unacceptable: %s", duel.options[index], error)
            except Misread:
                raise
            except Exception as error:
                errors[index] = error
        if errors:
            sound = [Subject.of(duel, index) for index in made] + self._shown_before(log, duel.context)
            for index, first_error in errors.items():
                if media := self._try_again(Subject.of(duel, index), first_error, sound):
                    made[index] = media
        return made

    @staticmethod
    def _shown_before(log: Log, context: str | None) -> list[Subject]:
        answers = (answer for answer in reversed(log.answers) if answer.duel.context == context)
        return [Subject.of(answer.duel, index) for answer in answers for group in answer.order for index in group]

    def _try_again(self, subject: Subject, error: Exception, sound: list[Subject]) -> Media | None:
        """A setting is blamed only if it keeps failing, each time just after another was rendered."""
        if not sound:
            raise error
        started = time.monotonic()
        for _ in range(2):
            if file := self._renders.make(sound[0]).file:
                file.unlink()
            try:
                return self._renders.get(subject)
            except Exception as again:
                error = again
            if time.monotonic() - started > _QUICK_SECONDS:
                break
        if any(subject.setting == other.setting for other in sound):
            raise error
        self._troubles.report(
            f"{subject.setting} kept failing to render while others worked. It is marked as failed, "
            "and settings near it will be avoided.",
            error,
        )
        return None
