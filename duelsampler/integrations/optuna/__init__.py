"""duelsampler in an Optuna study."""

from duelsampler.integrations.optuna.sampler import DuelSampler
from duelsampler.integrations.optuna.study import DuelStudy

__all__ = ["DuelSampler", "DuelStudy"]
