from duelsampler.integrations.optuna import DuelSampler
from duelsampler.integrations.optuna import DuelStudy


__all__ = ["DuelSampler", "DuelStudy"]
