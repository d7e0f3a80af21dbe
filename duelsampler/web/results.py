"""The owner's page of results: what the report says, with the settings rendered."""

from __future__ import annotations

import contextlib
from typing import Any

from duelsampler.media import Media, capture
from duelsampler.report import figures
from duelsampler.report.findings import Findings, gather
from duelsampler.results.recommendation import Recommendation
from duelsampler.space.space import Setting
from duelsampler.view import RunView
from duelsampler.web.panel import Panel
from duelsampler.web.renders import Subject
from duelsampler.web.roster import roster
from duelsampler.web.run_store import NotSaved

_MOST_RENDERED = 6  # of the ranked choices, and of the contexts
_PLOTTED = {"scores": "Scores", "front": "The trade-off"}  # each plot's section
View = dict[str, Any]


def _offer(panel: Panel, title: str, media: Media) -> View:
    return {"title": title} | panel.gallery.offer(media.file.name if media.file else "", media)


def _view(panel: Panel, title: str, subject: Subject) -> View:
    try:
        media = panel.gallery.renders.get(subject)
    except Exception as error:
        panel.troubles.report(f"{subject.setting} could not be rendered for the results.", error)
        media = Media("This setting could not be rendered.")
    return _offer(panel, title, media)


def _best(panel: Panel, advice: Recommendation) -> tuple[str, Setting | None, int | None]:
    if advice.front:
        return f"Chosen: trial {advice.trial}", advice.best_seen, advice.trial
    if panel.gallery.renders.by_trial or panel.form.finished:  # Only a setting that was tried has anything to show.
        return "Best seen", advice.best_seen, advice.trial
    return "Recommended", advice.params, None


def _main_views(panel: Panel, run: RunView, findings: Findings) -> list[View]:
    start = ("At the start" if findings.start else "First shown", *run.start)
    listed = [start, _best(panel, findings.advice)]
    any_setting = not (panel.gallery.renders.by_trial or panel.form.finished or findings.front)
    if findings.scored and findings.ranked and any_setting:
        places, label = enumerate(findings.ranked[:_MOST_RENDERED]), findings.scored.label
        listed = [start] * bool(findings.start) + [
            (f"{n + 1}. {label(setting)}", setting, None) for n, setting in places
        ]
    elif any_setting:
        listed += [(f"Alternative {n}", setting, None) for n, setting in enumerate(findings.advice.alternatives, 1)]
    context = panel.form.contexts[0]
    return [_view(panel, title, Subject(setting, trial, context)) for title, setting, trial in listed if setting]


def _context_views(panel: Panel, run: RunView) -> list[View]:
    views = []
    for context in panel.form.contexts[:_MOST_RENDERED]:
        title, setting, trial = _best(panel, run.recommend(context=context))
        if setting:
            views.append(_view(panel, f"{title}: {context}", Subject(setting, trial, context)))
    return views


def results(panel: Panel) -> dict[str, Any]:
    with contextlib.suppress(NotSaved):  # The page lists it among what went wrong.
        panel.run_store.save(always=True)
    panel.vet_recommendation()
    settled = (run := RunView(panel.duels)).should_stop
    findings = gather(run)
    tables = {
        "The recommendation": findings.parameters if findings.has_answers else None,
        "The trade-off": findings.front,
        "Alternatives": findings.alternatives,
        "Scores": findings.ranking,
        "Excluded judges and proxies": findings.roles,
        "Each judge": findings.judges,
        "Each context": findings.contexts,
    }
    sections = {title: {"title": title, **table._asdict(), "views": []} for title, table in tables.items() if table}
    for name, figure, caption in figures.plots(findings):
        sections[_PLOTTED[name]]["plot"] = _offer(panel, caption, capture(figure, panel.gallery.renders.folder))
    has_views = findings.has_answers and not panel.gallery.renders.is_blank
    if has_views and findings.contexts and len(panel.form.contexts) > 1:
        sections["Each context"]["views"] = _context_views(panel, run)
    return {
        "summary": findings.advice.summary,
        "extent": findings.extent,
        "answers": len(panel.duels.history),
        "views": _main_views(panel, run, findings) if has_views else [],
        "sections": list(sections.values()),
        "judges": roster(panel, findings.advice.judge_notes),
        "settled": settled,
        "notes": findings.advice.warnings,
    }
