"""Everything that is on show, and the address of each file."""

from __future__ import annotations

from typing import Any

from duelsampler.log.duels import Duel, Log
from duelsampler.media import Media, side_by_side
from duelsampler.web.form import Form
from duelsampler.web.outcomes import tabulate
from duelsampler.web.render_errors import RenderErrors, Troubles
from duelsampler.web.renders import Renders, Subject
from duelsampler.web.showing import Showing


class Gallery:
    def __init__(self, renders: Renders, form: Form, reference: Any, troubles: Troubles) -> None:
        self.renders, self._errors = renders, RenderErrors(renders, troubles)
        self._offered: dict[str, Media] = {}
        self._shows_contexts = form.shows_contexts
        self._references = {c: [] if reference is None else [renders.reference(reference, c)] for c in form.contexts}

    def offer(self, name: str, media: Media) -> dict[str, Any]:
        if media.file:
            self._offered[name] = media
        return {"kind": media.kind, "text": media.text, "url": media.file and f"media/{name}"}

    def offered(self, name: str) -> Media | None:
        media = self._offered.get(name)
        return media if media and media.file and media.file.exists() else None

    def prepare(self, duel: Duel, log: Log) -> Showing:
        return Showing(duel, frozenset(range(len(duel.options))).difference(self._errors.render(duel, log)))

    def describe(self, showing: Showing) -> dict[str, Any]:
        """Each address names its duel, so that the file can be rendered again after a restart."""
        duel, order = showing.duel, showing.order
        media = [self.renders.get(Subject.of(duel, index)) for index in order] + self._references.get(duel.context, [])
        offers = [self.offer(f"{showing.token}-{at}", each) for at, each in enumerate(side_by_side(media))]
        return {
            "duel": showing.token,
            "options": offers[: len(order)],
            "reference": next(iter(offers[len(order) :]), None),
            "context": duel.context if self._shows_contexts else None,
            "outcomes": duel.outcomes and tabulate([duel.outcomes[index] for index in order]),
        }
