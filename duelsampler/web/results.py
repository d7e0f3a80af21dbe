"""The owner's page of results: what the report says, with the settings rendered."""

from __future__ import annotations

import contextlib
from typing import Any

from duelsampler.media import Media
from duelsampler.report.findings import Findings, gather
from duelsampler.results.recommendation import Recommendation
from duelsampler.space.space import Setting
from duelsampler.view import RunView
from duelsampler.web.keeper import NotSaved
from duelsampler.web.panel import Panel
from duelsampler.web.renders import Subject
from duelsampler.web.roster import roster

_MOST_RENDERED = 6  # of the ranked choices, and of the contexts
View = dict[str, Any]


def _view(panel: Panel, title: str, subject: Subject) -> View:
    try:
        media = panel.gallery.renders.get(subject)
    except Exception as error:
        panel.troubles.report(f"{subject.setting} could not be rendered for the results.", error)
        media = Media("This setting could not be rendered.")
    return {"title": title} | panel.gallery.offer(media.file.name if media.file else "", media)


def _best(panel: Panel, advice: Recommendation) -> tuple[str, Setting | None, int | None]:
    if panel.gallery.renders.by_trial:  # Only a setting that was tried has anything to show.
        return "Best seen", advice.best_seen, advice.trial
    return "Recommended", advice.params, None


def _main_views(panel: Panel, findings: Findings) -> list[View]:
    start = ("At the start" if findings.start else "First shown", *RunView(panel.duels).start)
    listed = [start, _best(panel, findings.advice)]
    if findings.ranked and not panel.gallery.renders.by_trial:
        places = enumerate(findings.ranked[:_MOST_RENDERED], 1)
        listed = [start] * bool(findings.start) + [(f"Place {place}", setting, None) for place, setting in places]
    elif not panel.gallery.renders.by_trial:
        listed += [(f"Alternative {n}", setting, None) for n, setting in enumerate(findings.advice.alternatives, 1)]
    context = panel.form.contexts[0]
    return [_view(panel, title, Subject(setting, trial, context)) for title, setting, trial in listed if setting]


def _context_views(panel: Panel) -> list[View]:
    views = []
    for context in panel.form.contexts[:_MOST_RENDERED]:
        title, setting, trial = _best(panel, panel.duels.recommend(context=context))
        if setting:
            views.append(_view(panel, f"{title}: {context}", Subject(setting, trial, context)))
    return views


def results(panel: Panel) -> dict[str, Any]:
    with contextlib.suppress(NotSaved):  # The page lists it among what went wrong.
        panel.keeper.save(always=True)
    panel.vet_recommendation()
    findings = gather(panel.duels)
    tables = {
        "The recommendation": findings.parameters if findings.has_answers else None,
        "All of them, ranked": findings.ranking,
        "Alternatives": findings.alternatives,
        "Each judge": findings.judges,
        "Each context": findings.contexts,
    }
    sections: list[View] = [
        {"title": title, **table._asdict(), "views": []} for title, table in tables.items() if table
    ]
    if findings.contexts and len(panel.form.contexts) > 1:
        sections[-1]["views"] = _context_views(panel)
    return {
        "summary": findings.advice.summary,
        "extent": findings.extent,
        "answers": len(panel.duels.history),
        "views": _main_views(panel, findings) if findings.has_answers else [],
        "sections": sections,
        "judges": roster(panel, findings.advice.judge_notes),
        "settled": findings.has_answers and RunView(panel.duels).closeness == 1,
        "notes": findings.advice.warnings,
    }
