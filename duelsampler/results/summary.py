"""Two or three plain sentences: what is best, how sure that is, and what to do next."""

from __future__ import annotations

from duelsampler.model.response import JND
from duelsampler.results.display import counted, noun, percent, setting_phrase
from duelsampler.results.recommendation import Recommendation
from duelsampler.results.standing import CONFIDENCE, Signal
from duelsampler.results.verdict import Verdict

_FAR_FROM_SETTLED = 0.6


def about(verdict: Verdict) -> str:
    """Whom the figures are about, where there is a choice."""
    audience, sampled = verdict.audience, verdict.sampled
    likes = {"judge": "people like these", "context": "contexts like these"}
    words = []
    for kind, name in (("judge", audience.judge), ("context", audience.context)):
        if name is not None:
            words.append(f"the {kind} {name!r}")
        elif kind in sampled and audience.panel:
            words.append(f"exactly these {counted(sampled[kind], kind)}")
        elif kind in sampled:
            words.append(f"{likes[kind]} {sampled[kind]:,}" + " judges" * (kind == "judge"))
    return ", in ".join(words)


def _outlook(advice: Recommendation, verdict: Verdict) -> str:
    standing, posterior = verdict.standing, verdict.standing.posterior
    if standing.settled() and not verdict.holds_beyond_panel:
        these = " and ".join(f"{kind}s" for kind in verdict.sampled)
        return f"More answers from these {these} won't change that, but more {these} could."
    if standing.ranked is not None:
        if standing.settled():
            return "The whole order is settled, but for differences too small to notice. You can stop here."
        return "The whole order is not settled yet. More answers will narrow the scores down."
    if standing.settled() and posterior.front:
        return "No other finished trial is likely to be noticeably better. More answers can wait for more trials."
    if standing.settled():
        return "A noticeably better one is unlikely. You can stop here."
    if advice.alternatives:
        others = counted(len(advice.alternatives), f"quite different {noun(advice)}")
        if standing.close() >= CONFIDENCE:
            return f"{others} may be nearly as good. Keep this one, or choose among them on other grounds."
        return f"{others} may be as good or better. Compare them directly, or keep going."
    if standing.close() >= CONFIDENCE and standing.hidden > 1 - CONFIDENCE:
        return "Nothing near it is noticeably better, but other regions are little tried. Keep going."
    if standing.close() >= CONFIDENCE:
        return "A noticeably better one is unlikely, and more answers would confirm that."
    better = "noticeably" if posterior.min_effect >= JND / 2 else "slightly"
    may = "may well" if standing.close() < _FAR_FROM_SETTLED else "could still"
    return f"A {better} better one {may} exist. More answers will narrow it down."


def summarise(advice: Recommendation, verdict: Verdict, compromise: bool) -> str:
    standing = verdict.standing
    posterior, pick = standing.posterior, setting_phrase(advice.params, advice)
    pick = f"trial {advice.trial}, with {pick}" if posterior.front else pick
    task, guess = posterior.ensemble.task, f"For now, {pick}{',' * bool(posterior.front)} is only a guess."
    answers = (
        counted(int(task.observations.rated.sum()), "trial") if task.measured else counted(advice.answers, "answer")
    )
    if (judge := verdict.audience.judge) is not None and verdict.sources.proxy(judge) is None:
        own = sum(count for (name, _), count in verdict.sources.tally.items() if name == judge)
        answers += f" ({own:,} of them this judge's)" * (own != advice.answers)
    if standing.signal is Signal.NONE and task.people:
        return f"Going by earlier people alone, the place to start is {pick}. A few answers will make it personal."
    if standing.signal is Signal.NONE and any(hint.proxy for hint in task.hints):
        return f"Going by the proxies alone, the place to start is {pick}. A few answers from a person will check that."
    clearer = "Try wider ranges, or make" if advice.intervals else "Make"
    unsure = {
        Signal.NONE: f"No two {noun(advice)}s have been compared yet. {guess} Answer some duels.",
        Signal.TIES: f"Nearly every answer is a tie. {guess} {clearer} differences easier to notice.",
        Signal.UNCLEAR: f"With {answers} it is too early to tell a preference from chance. {guess} Keep going.",
        Signal.RANDOM: f"The {answers} show no preference. {guess} Check that the options can be told apart.",
    }
    if standing.signal in unsure and not (standing.signal is Signal.UNCLEAR and standing.faint):
        return unsure[standing.signal]
    if not len(posterior.own):
        return (
            f"Going by the others' answers, the place to start is {pick}. "
            "There are no answers of its own yet for this judge or context, so collect some."
        )
    if len(standing.unlinked):
        rival = setting_phrase(posterior.space.decode(standing.unlinked[0]), advice)
        return (
            f"After {answers}, {pick} leads its group and {rival} leads another. "
            "No answer links the two groups, so they are not comparable. Compare them directly."
        )
    if standing.faint and not compromise and standing.signal is not Signal.SLIGHT:
        return (
            f"After {answers}, no {noun(advice)} stands out: any differences are small. {guess} "
            f"Choose on other grounds{', or try wider ranges' * bool(advice.intervals)}."
        )
    kind = "compromise" if compromise else "trade-off" if posterior.front else f"{noun(advice)} found"
    what = f"After {answers}, the best {kind} is {pick}"
    if advice.params == verdict.sources.start:
        what += ", which is the start"
    elif verdict.start_failed:
        what += ", and the start is ruled out"
    elif advice.beats_start is not None:
        what += f", and the chance that it beats the start is {percent(advice.beats_start)}"
    return f"{what}{', though the differences are small' * standing.small}. {_outlook(advice, verdict)}"
