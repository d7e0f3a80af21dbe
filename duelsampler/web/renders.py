"""Calls `render` once for each setting and context, and keeps what it made."""

from __future__ import annotations

import os
import threading
from collections import OrderedDict
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from duelsampler.log.duels import Duel
from duelsampler.media import Media, capture
from duelsampler.space.space import Setting, setting_key
from duelsampler.web.foreground import Foreground

_MOST_KEPT = 1024


class Subject(NamedTuple):
    setting: Setting
    trial: int | None
    context: str | None

    @classmethod
    def of(cls, duel: Duel, index: int) -> Subject:
        return cls(duel.options[index], duel.trials[index] if duel.trials else None, duel.context)


class Renders:
    """Without a function, each option is blank: its outcomes are all that there is to judge."""

    def __init__(
        self, render: Callable[..., object] | None, by_trial: bool, folder: Path, foreground: Foreground
    ) -> None:
        self._render, self.by_trial, self.folder, self._foreground = render, by_trial, folder, foreground
        self.is_blank = render is None
        self._kept: OrderedDict[object, Media] = OrderedDict()
        self._lock = threading.Lock()
        self._written_for: dict[str, object] = {}
        self._shares_a_file = False  # Then two renders at once could show one's result as the other's.

    def _key(self, subject: Subject) -> object:
        return subject.trial if self.by_trial else setting_key(subject.setting), subject.context

    def make(self, subject: Subject) -> Media:
        """Renders it anew."""
        first, key = subject.trial if self.by_trial else dict(subject.setting), self._key(subject)

        def render() -> Media:
            if self._render is None:
                return Media()
            result = self._render(first) if subject.context is None else self._render(first, subject.context)
            if isinstance(result, os.PathLike) and self._written_for.setdefault(os.fspath(result), key) != key:
                self._shares_a_file = True
            return capture(result, self.folder)

        return self._foreground.call(render, alone=self._shares_a_file)

    def get(self, subject: Subject) -> Media:
        key = self._key(subject)
        media = self._kept.get(key) or self.make(subject)
        with self._lock:
            self._kept[key] = media
            self._kept.move_to_end(key)
            if len(self._kept) > _MOST_KEPT and (oldest := self._kept.popitem(last=False)[1].file):
                oldest.unlink(missing_ok=True)
        return media

    def reference(self, reference: Any, context: str | None) -> Media:
        """From the argument of `serve`: a setting, a function of the context, or whatever `render` may return."""
        arguments = [] if context is None else [context]
        if isinstance(reference, Mapping):
            if self.by_trial or self._render is None:
                raise ValueError("A setting as the reference needs render, not render_trial.")
            reference = self._render(dict(reference), *arguments)
        elif callable(reference):
            reference = reference(*arguments)
        return capture(reference, self.folder)
