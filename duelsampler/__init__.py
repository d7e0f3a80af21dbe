"""Find the best setting from a judge's comparisons."""

from duelsampler.constraints import Linear
from duelsampler.duels import Answer, Duel
from duelsampler.model.paper import Bell, Cone, Parabola
from duelsampler.optimizer import Optimizer
from duelsampler.parameters import Categorical, Float, Int, Ordinal
from duelsampler.recommendation import Recommendation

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
    "Recommendation",
]
