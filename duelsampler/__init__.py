"""Find the best setting from a judge's comparisons."""

from duelsampler.callbacks import Unacceptable, current_context
from duelsampler.log.duels import Answer, Duel, Rating
from duelsampler.model.paper import Bell, Cone, Parabola
from duelsampler.optimizer import Optimizer
from duelsampler.results.recommendation import Recommendation
from duelsampler.space.constraints import Linear
from duelsampler.space.parameters import Categorical, Float, Int, Ordinal

__all__ = [
    "Answer",
    "Bell",
    "Categorical",
    "Cone",
    "Duel",
    "Float",
    "Int",
    "Linear",
    "Optimizer",
    "Ordinal",
    "Parabola",
    "Rating",
    "Recommendation",
    "Unacceptable",
    "current_context",
]
