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


class Tailed(NamedTuple):
    """Normal near its centre, with a cubic tail that leaves room for a judge who is quite unlike the rest."""

    centre: float
    spread: float
    tail: float

    def of(self, normal: Tensor, far: Tensor) -> Tensor:
        return self.centre + self.spread * normal + self.tail * far * far * far


class Uniform(NamedTuple):
    low: float
    high: float

    def of(self, ops: Ops, normal: Tensor) -> Tensor:
        return self.low + (self.high - self.low) * ops.ndtr(normal)


# Each judge
LAPSE_LOG_ODDS = Tailed(-4.6, 1.1, 0.9)  # The median judge answers at random once in a hundred, and a few always.
TEAM_CARELESSNESS = 0.2  # How much likelier lapses are among several judges, in normal deviates.
SIDE_BIAS = Tailed(0.0, 0.1, 0.15)  # the liking for the side shown first
TIE_THRESHOLD = LogNormal(0.8, 0.8)  # the margin that feels like a tie
IDLE_TIES = Uniform(-1.5, 1.5)  # the share of ties that have nothing to do with the margin. It is cut off at 0 and 1.
GRADE_STEP = LogNormal(1.3, 0.9)  # how much larger a margin feels at each further step of strength
HASTE = Uniform(-0.1, 0.85)  # the correlation between an answer's speed and the margin that was felt
TYPICAL_MARGIN = LogNormal(1.6, 0.6)  # the margin that is felt in an answer of typical speed

# The peak family
HEIGHT = LogNormal(10.0, 1.0)  # of the peak above a typical setting
HEIGHT_GROWTH = 0.15  # the power of the number of parameters by which that grows
WIDTH = 0.6  # where the tip gives way to the tail, as a share of the way to a typical setting
TIP = LogNormal(0.85, 0.35)  # 0.5 is a cone, and 1 a parabola
LEVELLING = (1.2, 1.5)  # The tail's power is 1 less this times a softplus of that times a normal. Under 0 it is a bell.
REACH = LogNormal(1.1, 0.45)  # how far from the centre the peak tends to lie, in normal deviates
RELEVANCE = LogNormal(1.0, 0.8)  # of each parameter
IDLE_BELOW = (-1.9, 0.65)  # A parameter fades out below this normal deviate, plus that times the log of their number.
SKEW = LogNormal(0.45, 0.6)  # the spread of the log of how much steeper one side is
CHOICE_OFFSET = LogNormal(0.3, 1.0)  # what a worse choice costs wherever the other parameters are
BEYOND_BOUND = 0.12  # How far past a bound the unconstrained peak may lie.

# How far the peak lies from a hint, against a random setting. It is cut off at NEAREST and at 1.
FROM_START = Uniform(-0.1, 1.4)
FROM_PROXY = Uniform(-1.2, 2.3)
FROM_PEOPLE = Uniform(-1.5, 2.0)  # It is cut off at how far those lie from each other.
NEAREST = 0.05

# What is left in doubt about one person, given earlier people
PEOPLE_DOUBT = 0.6  # of the usual spread of the height and of each relevance
LEAST_OWN_TASTE = 0.5
PEOPLE_ODDS = 3.5  # the most nats by which their answers speak for one peak, or against it

# How far the peaks of judges and contexts lie apart
JUDGE_SHIFT = LogNormal(0.1, 0.9)
CONTEXT_SHIFT = LogNormal(0.08, 1.0)
CELL_SHIFT = LogNormal(0.025, 0.9)  # of one judge in one context, beyond both
ODDNESS = (0.1, 0.2)  # One group's shift is larger by the exponential of this times a normal and that times its square.
WIDEST_SHIFT = 0.55

# The Gaussian process, and independent items
AMPLITUDE = LogNormal(1.5, 0.9)
MEASURED_AMPLITUDE = LogNormal(12.0, 1.2)  # of a metric, which has little noise
JOINT_PART = LogNormal(0.7, 0.4)  # of the amplitude, in a function of all the parameters
SEPARATE_PART = LogNormal(0.7, 0.4)  # of the amplitude, in functions of one parameter each
LENGTH = LogNormal(0.4, 0.7)  # times √(parameters / 4), above four parameters
OWN_LENGTH = 0.5  # the spread of the log of each parameter's length about that
DETAIL = LogNormal(1.0, 1.0)  # the lengths of the functions of one parameter, against those
SHARED_PART = LogNormal(0.85, 0.4)  # of a team's amplitude, in what all judges and contexts have in common
JUDGE_PART = LogNormal(0.6, 1.0)
CONTEXT_PART = LogNormal(0.4, 0.9)
CELL_PART = LogNormal(0.2, 0.7)
HINT_PART = LogNormal(0.6, 0.6)  # of the amplitude, in a multiple of each hint
HINT_TRUST = 0.6  # the mean of that multiple
UNLINKED_SPREAD = 1.0  # of the amplitude: how far apart groups of items that never met may lie

# A taste for trade-offs. Each outcome's shortfall is in standard deviations over the trials.
TRADE_HEIGHT = LogNormal(5.0, 1.0)
TRADE_WEIGHT = LogNormal(1.0, 0.9)  # of each outcome
GOOD_ENOUGH = (1.3, 1.0)  # the mean and spread of the level above which an outcome matters less
BEYOND_ENOUGH = LogNormal(0.15, 0.8)  # how much it still matters there
BALANCE = LogNormal(1.2, 1.1)  # how much worse one large shortfall is than several small ones: the norm's power less 1
TRADE_TRUST = Uniform(-0.4, 1.3)  # the share of the taste that is a proxy's. It is cut off at 1.
OWN_WEIGHT = LogNormal(0.5, 0.8)  # the spread of the log of a judge's or a context's weights about everyone's

# The ensemble. Real people seldom have one sharp peak, but among many parameters nothing else can be learned in time.
PEAK_LOG_ODDS = (-1.5, 1.5)  # for the peak family: this, plus that times the log of a third of the parameters, if more
PREFERENCE_ODDS = 2.0  # that a judge has any preference
CONVINCING = 2.0  # nats of evidence for a preference, which coin flips seldom reach

# A higher hill that no duel has touched yet
HIDDEN_WIDTH = (0.1, 0.2)  # log-uniform
HIDDEN_RISE = Uniform(0.1, 0.6)  # above the known peak, as a share of that one's height
