from duelsampler.integrations.optuna import DuelSampler, DuelStudy

__all__ = ["DuelSampler", "DuelStudy"]
