"""Find the best setting from a judge's comparisons."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from duelsampler.callbacks import Unacceptable, current_context
    from duelsampler.errors import NotReady
    from duelsampler.log.duels import Answer, Duel, Rating
    from duelsampler.members.peak.paper import Bell, Cone, Parabola
    from duelsampler.optimizer import Optimizer
    from duelsampler.prior import Prior
    from duelsampler.results.recommendation import Recommendation
    from duelsampler.results.scores import Difference, Score
    from duelsampler.space.constraints import Linear
    from duelsampler.space.parameters import Categorical, Float, Int, Ordinal

__version__ = "0.1.0"

__all__ = [
    "Answer",
    "Bell",
    "Categorical",
    "Cone",
    "Difference",
    "Duel",
    "Float",
    "Int",
    "Linear",
    "NotReady",
    "Optimizer",
    "Ordinal",
    "Parabola",
    "Prior",
    "Rating",
    "Recommendation",
    "Score",
    "Unacceptable",
    "current_context",
]

# The names load on first use, so that the command starts without NumPy and SciPy.
_HOMES = {
    "prior": ("Prior",),
    "errors": ("NotReady",),
    "callbacks": ("Unacceptable", "current_context"),
    "log.duels": ("Answer", "Duel", "Rating"),
    "members.peak.paper": ("Bell", "Cone", "Parabola"),
    "optimizer": ("Optimizer",),
    "results.recommendation": ("Recommendation",),
    "results.scores": ("Difference", "Score"),
    "space.constraints": ("Linear",),
    "space.parameters": ("Categorical", "Float", "Int", "Ordinal"),
}

if not TYPE_CHECKING:  # or a type checker would take any name

    def __getattr__(name: str) -> object:
        for module, names in _HOMES.items():
            if name in names:
                globals()[name] = getattr(importlib.import_module(f"{__name__}.{module}"), name)
                return globals()[name]
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
