"""Everything that is on show, and the address of each file."""

from __future__ import annotations

from typing import Any

from duelsampler.backend import Backend
from duelsampler.log.duels import Duel, Log
from duelsampler.media import Media
from duelsampler.web.form import Form
from duelsampler.web.renders import Renders, Subject
from duelsampler.web.showing import Showing
from duelsampler.web.triage import Triage, Troubles


class Gallery:
    def __init__(self, backend: Backend, renders: Renders, form: Form, reference: Any, troubles: Troubles) -> None:
        self._backend, self.renders, self._triage = backend, renders, Triage(renders, troubles)
        self._offered: dict[str, Media] = {}
        self._references: dict[str | None, dict[str, Any]] = {}
        for number, context in enumerate(() if reference is None else form.contexts):
            self._references[context] = self.offer(f"reference{number}", renders.reference(reference, context))

    def offer(self, name: str, media: Media) -> dict[str, Any]:
        if media.file:
            self._offered[name] = media
        return {"kind": media.kind, "text": media.text, "url": media.file and f"media/{name}"}

    def prepare(self, duel: Duel, log: Log) -> Showing:
        return Showing(duel, frozenset(range(len(duel.options))).difference(self._triage.render(duel, log)))

    def _option(self, showing: Showing, position: int) -> Media:
        return self.renders.get(Subject.of(showing.duel, showing.option_at(position)))

    def describe(self, showing: Showing) -> dict[str, Any]:
        token, context = showing.token, showing.duel.context
        options = [self.offer(f"{token}-{at}", self._option(showing, at)) for at in range(len(showing.order))]
        return {"duel": token, "options": options, "context": context, "reference": self._references.get(context)}

    def find(self, name: str) -> Media:
        """An option's address names its duel, so it can be rendered again after a restart."""
        media = self._offered.get(name)
        if media is not None and media.file is not None and media.file.exists():
            return media
        token, _, position = name.partition("-")
        return self._option(Showing.find(self._backend.log(), token), int(position))
