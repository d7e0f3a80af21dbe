"""duelsampler in an Ax experiment. Import it before loading one, so that Ax can decode the strategy."""

from duelsampler.extras import needs_extra

with needs_extra("ax", "duelsampler.integrations.ax"):
    from duelsampler.integrations.ax.experiment import DuelExperiment
    from duelsampler.integrations.ax.node import duel_strategy

__all__ = ["DuelExperiment", "duel_strategy"]
