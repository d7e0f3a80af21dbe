"""How a result was made, in a paragraph that a paper could use."""

from __future__ import annotations

from duelsampler import __version__
from duelsampler.report.findings import Findings
from duelsampler.results.display import counted, noun, percent
from duelsampler.view import LEVEL, RunView

_CHOSEN = {
    "auto": "to find the best soonest",
    "thompson": "by Thompson sampling",
    "rank": "to narrow every score down",
}


def method(view: RunView, found: Findings) -> str:
    made = f"duelsampler {__version__} (seed {view.config.seed})"
    if not found.has_answers or not view.space.names:
        return f"There are no answers yet. Made with {made}."
    verdict, answers = view.verdict, [answer for answer in view.sources.answers if answer.compares]
    weights = verdict.posterior.ensemble.weights
    models = " and ".join(m.description + f" (weight {percent(w)})" * (len(weights) > 1) for m, w in weights.items())
    data = found.extent if answers or view.sources.ratings else counted(len(view.sources.measured), "measured trial")
    ties, asked = sum(a.count for a in answers if len(a.order) == 1), sum(not a.duel.attached for a in answers)
    sentences = [
        f"The data were {data}.",
        f"Of the comparisons, {ties:,} {'was a tie' if ties == 1 else 'were ties'}." * bool(ties),
        f"The software chose {asked:,} of the duels, {_CHOSEN[verdict.strategy]}." * bool(asked),
        f"They were analysed with {made}.",
        f"How much each {noun(found.advice)} is liked was modelled by {models}, with a Thurstone (probit) likelihood.",
        f"Each {' and each '.join(verdict.sampled)} had a random effect." * bool(verdict.sampled),
        f"Intervals are central {LEVEL:.0%} credible intervals, from {len(verdict.posterior):,} posterior draws.",
        f"They are about {found.advice.about}." * bool(found.advice.about),
        "Scores are in just-noticeable differences (JNDs): a lead of 1 wins 75% of the duels that are not tied.",
    ]
    return " ".join(filter(None, sentences))
