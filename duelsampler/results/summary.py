"""Two or three plain sentences: what is best, how sure that is, and what to do next."""

from __future__ import annotations

from dataclasses import dataclass

from duelsampler.results import display
from duelsampler.results.judges import counted
from duelsampler.results.recommendation import Recommendation
from duelsampler.results.signal import Signal

_MOST_NAMED = 4


@dataclass(frozen=True)
class Standing:
    signal: Signal
    close: float  # the chance that the judge could hardly tell the recommendation from the best of its hill
    settled: bool  # `should_stop` would fire
    faint: bool  # No setting is noticeably better than the rest.
    compromise: bool
    borrowed: bool  # It rests on other judges' or contexts' answers alone.
    is_start: bool


def _setting(advice: Recommendation) -> str:
    named, more = dict(list(advice.params.items())[:_MOST_NAMED]), len(advice.params) - _MOST_NAMED
    return display.setting_text(named, advice) + f" (and {counted(more, 'more parameter')})" * (more > 0)


def _odds(chance: float) -> str:
    return "over 95%" if chance > 0.95 else "under 5%" if chance < 0.05 else f"about {round(chance * 20) * 5}%"


def summarise(advice: Recommendation, standing: Standing) -> str:
    if not advice.params:
        return "Every setting has failed, so none can be recommended. Change the space, or undo a mistaken mark."
    answers, guess = counted(advice.answers, "answer"), f"For now, {_setting(advice)} is only a guess."
    unsure = {
        Signal.NONE: f"No two settings have been compared yet. {guess} Answer some duels.",
        Signal.TIES: f"Nearly every answer is a tie. {guess} Try wider ranges, or make differences easier to notice.",
        Signal.UNCLEAR: f"With {answers} it is too early to tell a preference from chance. {guess} Keep going.",
        Signal.RANDOM: f"The {answers} show no preference. {guess} Check that the options can be told apart.",
    }
    if standing.signal in unsure:
        return unsure[standing.signal]
    if standing.borrowed:
        return (
            f"Going by the others' answers, {_setting(advice)} is the place to start. "
            "There are no answers of its own yet for this judge or context, so collect some."
        )
    if standing.faint and not standing.compromise:
        return (
            f"After {answers}, no setting stands out: on average they are liked about equally. {guess} "
            "Choose on other grounds, or try wider ranges."
        )
    what = f"After {answers}, the best {'compromise' if standing.compromise else 'setting found'} is {_setting(advice)}"
    if standing.is_start:
        what += ", which is the start"
    elif advice.beats_start is not None:
        what += f", and the chance that it beats the start is {_odds(advice.beats_start)}"
    if standing.settled:
        return f"{what}. A noticeably better one is unlikely. You can stop here."
    if advice.alternatives:
        others = counted(len(advice.alternatives), "quite different setting")
        return f"{what}. {others} may be as good or better. Compare them directly, or keep going."
    if standing.close >= 0.9:
        return f"{what}. Nothing near it is noticeably better, but other regions are little tried. Keep going."
    better = "may well" if standing.close < 0.6 else "could still"
    return f"{what}. A noticeably better one {better} exist. More answers will narrow it down."
