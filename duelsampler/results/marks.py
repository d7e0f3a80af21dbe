"""What a result says of the marks of failure: those that removed a leader, and those that ruled nothing out."""

from __future__ import annotations

from collections.abc import Iterator

from duelsampler.posterior.marks import Mark
from duelsampler.results.display import counted, setting_phrase
from duelsampler.results.recommendation import Recommendation
from duelsampler.results.running import named
from duelsampler.results.verdict import Verdict
from duelsampler.space.space import setting_key


def _best(verdict: Verdict, marks: list[Mark]) -> tuple[Mark, str]:
    """The best liked of them, and words for the rest."""
    liking = verdict.posterior.sketch(verdict.space.encode([mark.setting for mark in marks]), 64).mean(axis=1)
    return marks[liking.argmax()], f" The same goes for {counted(len(marks) - 1, 'other')}." * (len(marks) > 1)


def mark_warnings(verdict: Verdict, advice: Recommendation) -> Iterator[str]:
    running = verdict.running
    leaders = (running.scored[row] for row in verdict.pick.outscoring) if running.marks else ()
    for setting in leaders:
        if (key := setting_key(setting)) in running.marks and running.answers[key]:
            [why] = running.barred([setting])
            yield f"On the answers alone {setting_phrase(setting, advice)} would lead, but it is ruled out: {why}."
            break
    standing = [mark for key, mark in verdict.sources.marks.items() if key not in running.marks]
    if disputed := [mark for mark in standing if mark.people]:
        mark, more = _best(verdict, disputed)
        yield (
            f"Although {named(mark.people, verdict.audience)} marked {setting_phrase(mark.setting, advice)} as "
            f"unacceptable, it stays in the running, since {counted(len(mark.backers), 'other judge')} liked it.{more}"
        )
    if by_proxies := [mark for mark in standing if not mark.people]:
        mark, more = _best(verdict, by_proxies)
        yield (
            f"Although {named(mark.proxies, verdict.audience)} marked {setting_phrase(mark.setting, advice)} as "
            f"unacceptable, it stays in the running, since a proxy's mark rules nothing out.{more}"
        )
