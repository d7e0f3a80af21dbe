"""Every prior of the default model. docs/method.md lists them, and the benchmark's tuning problems set them.

Utilities are in units of the judge's noise, and distances in shares of a parameter's range.
"""

from __future__ import annotations

from typing import NamedTuple

from duelsampler.model.ops import Ops, Tensor


class LogNormal(NamedTuple):
    median: float
    spread: float  # the standard deviation of the logarithm

    def of(self, ops: Ops, normal: Tensor) -> Tensor:
        """The value that a standard normal variable stands for."""
        return self.median * ops.exp(self.spread * normal)


# The peak family
HEIGHT = LogNormal(10.0, 1.0)  # of the peak above a typical setting
WIDTH = LogNormal(0.7, 0.5)  # where the tip gives way to the tail, as a share of the way to a typical setting
TIP = LogNormal(0.85, 0.35)  # 0.5 is a cone, and 1 a parabola
REACH = LogNormal(1.1, 0.45)  # how far from the centre the peak tends to lie, in normal deviates
RELEVANCE = LogNormal(1.0, 0.8)  # of each parameter
SKEW = LogNormal(0.45, 0.6)  # the spread of the log of how much steeper one side is
TILT = LogNormal(0.4, 1.0)  # how much parameters act together
WARP = LogNormal(0.12, 1.0)  # how much the contours are bent
CHOICE_OFFSET = LogNormal(0.3, 1.0)  # what a worse choice costs wherever the other parameters are
BEYOND_BOUND = 0.12  # How far past a bound the unconstrained peak may lie.

# Judges and contexts: how far their peaks lie apart
JUDGE_SHIFT = LogNormal(0.1, 0.9)
CONTEXT_SHIFT = LogNormal(0.08, 1.0)
CELL_SHIFT = LogNormal(0.025, 0.9)  # of one judge in one context, beyond both

# Answers
TIE_THRESHOLD = LogNormal(0.8, 0.8)
LAPSE_LOG_ODDS = -4.0  # The median judge answers at random about once in fifty.
ONE_SIDED = 0.2  # the share of judges without a preference who favour a side

# The Gaussian process
ADDITIVE_SHARE = 0.5  # of the variance, in the functions of one parameter alone
LENGTH = LogNormal(0.4, 0.8)
LENGTHS = (0.15, 0.3, 0.6, 1.2)
AMPLITUDE = LogNormal(1.5, 0.8)
AMPLITUDES = (0.5, 1.0, 2.0, 4.0, 8.0)
OWN_VARIANCES = (0.03, 0.2, 1.0, 6.0)  # of a judge's or a context's own part, against 1 for the shared part
SIDE_BIAS = 0.25  # the standard deviation of a judge's liking for one side

# The ensemble
PEAK_LOG_ODDS = -1.5  # for the peak family, before any answer. Real people seldom have one sharp peak.

# A higher hill that no duel has touched yet
HIDDEN_WIDTH = (0.1, 0.2)  # log-uniform
HIDDEN_RISE = (0.1, 0.6)  # above the known peak, as a share of that one's height; uniform
