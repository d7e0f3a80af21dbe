"""The owner's page of results: what the report says, with the settings rendered."""

from __future__ import annotations

import contextlib
import secrets
from collections import OrderedDict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from duelsampler.media import Media
from duelsampler.report import pages
from duelsampler.report.findings import gather
from duelsampler.report.plots import Plots
from duelsampler.results.recommendation import Recommendation
from duelsampler.tables import export, sheets
from duelsampler.view import RunView
from duelsampler.web.panel import Panel
from duelsampler.web.renders import Subject
from duelsampler.web.roster import judges_table
from duelsampler.web.run_store import NotSaved
from duelsampler.web.showing import Conflict

_MOST_RENDERED = 6  # at once, of the ranked choices and of the contexts
_MOST_KEPT = 3
_PLOTTED = {"scores": "Scores", "front": "The trade-off"}  # each plot's section
View = dict[str, Any]


def _state(run: RunView) -> object:
    log = run.whole_log
    return run.sources.key, [aside for aside in log.asides.values() if aside.outcome], log.finished


class Results:
    """The run at one moment. A page's tables, plots, pictures and report all come from one."""

    def __init__(self, panel: Panel) -> None:
        self.id, self._panel, self._run = secrets.token_hex(8), panel, RunView(panel.duels)
        self._findings = gather(self._run)
        self.plots = Plots(self._run, self._findings)
        self._by_trial = panel.gallery.renders.by_trial or panel.form.finished  # Only what was tried can be shown.
        self._has_views = self._findings.has_answers and not panel.gallery.renders.is_blank

    @property
    def is_outdated(self) -> bool:
        return _state(RunView(self._panel.duels)) != _state(self._run)

    @property
    def _is_ranking(self) -> bool:
        return bool(self._findings.ranked) and not (self._by_trial or self._findings.front)

    def _render(self, subject: Subject) -> Media:
        try:
            return self._panel.gallery.renders.get(subject)
        except Exception as error:
            self._panel.troubles.report(f"{subject.setting} could not be rendered for the results.", error)
            return Media("This could not be rendered.")

    def _offer(self, title: str, media: Media) -> View:
        return {"title": title} | self._panel.gallery.offer(media.file.name if media.file else "", media)

    def _best(self, advice: Recommendation, context: str | None) -> tuple[str, Subject]:
        if advice.front or self._by_trial:
            title = f"Chosen: trial {advice.trial}" if advice.front else "Best seen"
            return title, Subject(advice.best_seen or {}, advice.trial, context)
        return "Recommended", Subject(advice.params, None, context)

    def _rendered(self, subjects: list[tuple[str, Subject]]) -> list[tuple[str, Media]]:
        return [(title, self._render(subject)) for title, subject in subjects if subject.setting and self._has_views]

    def _featured(self) -> list[tuple[str, Media]]:
        found, context, (setting, trial) = self._findings, self._panel.form.contexts[0], self._run.start
        start = "At the start" if found.start else "First shown", Subject(setting or {}, trial, context)
        if self._is_ranking:
            leaders = [(title, Subject(setting, None, context)) for title, setting in found.leaders(_MOST_RENDERED)]
            return self._rendered([start] * bool(found.start) + leaders)
        others = enumerate(() if self._by_trial or found.front else found.advice.alternatives, 1)
        alternatives = [(f"Alternative {n}", Subject(setting, None, context)) for n, setting in others]
        return self._rendered([start, self._best(found.advice, context), *alternatives])

    def _own_views(self, advice: Mapping[str, Recommendation], contexts: Mapping[str, str | None]) -> list[View]:
        """For each of these names, its own best, rendered in its context."""
        bests = {name: self._best(advice[name], context) for name, context in contexts.items() if name in advice}
        rendered = self._rendered([(f"{title}: {name}", subject) for name, (title, subject) in bests.items()])
        return [self._offer(*each) for each in rendered]

    def ranked(self, place: int) -> Media:
        """The setting in that row of the scores, from 0."""
        if not (scored := self._findings.scored) or not self._is_ranking or place not in range(len(scored.scores)):
            raise ValueError(f"The scores have no row {place}.")
        return self._render(Subject(scored.scores[place].setting, None, self._panel.form.contexts[0]))

    def ranked_view(self, place: int) -> View:
        return self._offer(f"place {place + 1}", self.ranked(place))

    def _sections(self) -> dict[str, View]:
        found, form = self._findings, self._panel.form
        tables = {
            "The trade-off": found.front,
            "The recommendation": found.parameters if found.has_answers and (found.start or not found.ranked) else None,
            "Alternatives": found.alternatives,
            "Scores": found.scored.table() if found.scored and found.ranked else found.ranking,
            "Excluded judges and proxies": found.roles,
            "Each judge": found.judges,
            "Each context": found.contexts,
        }
        sections = {title: {"title": title, **table._asdict(), "views": []} for title, table in tables.items() if table}
        for name in _PLOTTED.keys() & self.plots.captions.keys():
            sections[_PLOTTED[name]]["plot"] = [name, self.plots.captions[name]]
        if found.judges and form.personal:
            contexts = dict.fromkeys(found.for_judges, form.contexts[0])
            sections["Each judge"]["views"] = self._own_views(found.for_judges, contexts)
        if found.contexts and len(form.contexts) > 1:
            contexts = {name: name for name in form.contexts[:_MOST_RENDERED] if name}
            sections["Each context"]["views"] = self._own_views(found.for_contexts, contexts)
        return sections

    def describe(self) -> View:
        found, panel, featured, sections = self._findings, self._panel, self._featured(), self._sections()
        if self._is_ranking and featured:
            sections["Scores"]["shows"] = featured[-1][1].kind
        return {
            "state": self.id,
            "summary": found.advice.summary,
            "extent": found.extent,
            "reading": found.reading,
            "answers": sum(answer.count for answer in self._run.whole_log.answers),
            "scored": found.scored is not None,
            "views": [self._offer(*each) for each in featured],
            "personal": sections.pop("Each judge", None) if panel.form.personal else None,
            "sections": list(sections.values()),
            "plots": [[name, self.plots.captions[name]] for name in self.plots.of_parameters],
            "judges": judges_table(self._run.whole_log, found.advice.judge_notes, panel.plan.per_judge is not None),
            "settled": self._run.should_stop,
            "notes": found.advice.warnings,
        }

    def write_report(self, path: Path) -> None:
        pictures = [(title, media) for title, media in self._featured() if media.kind == "image"]
        pages.write_report(path, self._run, self._findings, self._panel.form.question, pictures, self.plots)

    def write_scores(self, path: Path) -> None:
        scores = self._findings.scored.scores if self._findings.scored else ()
        sheets.write(path, export.scores(self._run.space, scores), "scores")


class Shelf:
    """The latest few, for the pages that show them."""

    def __init__(self, panel: Panel) -> None:
        self._panel, self._kept = panel, OrderedDict[str, Results]()

    def new(self) -> Results:
        with contextlib.suppress(NotSaved):  # The page lists it among what went wrong.
            self._panel.run_store.save(always=True)
        self._panel.vet_recommendation()
        results = Results(self._panel)
        self._kept[results.id] = results
        if len(self._kept) > _MOST_KEPT:
            self._kept.popitem(last=False)
        return results

    def find(self, state: str | None) -> Results:
        if not (results := self.new() if state is None else self._kept.get(state)):
            raise Conflict("These results are out of date. Update the page.")
        return results
