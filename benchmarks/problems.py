"""Utilities with a known optimum, for simulated judges to compare settings by.

A point is an array with one entry an axis: a number in [0, 1] on a continuous axis, else an index.
"""

from __future__ import annotations

import functools
import zlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri
from scipy.stats import special_ortho_group

Array = NDArray[np.float64]
Utility = Callable[[Array], Array]
BROAD_HILL = 0.7  # its height in `two_hills`, beside a narrow one of 1


@dataclass(frozen=True)
class Axis:
    levels: int = 0  # 0 is continuous
    ordered: bool = True


@dataclass(frozen=True)
class Landscape:
    axes: list[Axis]
    utility: Utility
    optimum: Array
    irrelevant: frozenset[int] = frozenset()

    def sample(self, rng: np.random.Generator, count: int) -> Array:
        levels = np.array([axis.levels for axis in self.axes])
        uniform = rng.random((count, len(levels)))
        return np.where(levels > 0, np.floor(uniform * levels), uniform)

    def regret(self, points: Array) -> Array:
        return self.utility(self.optimum) - self.utility(points)


def _peak_and_widths(rng: np.random.Generator, dims: int) -> tuple[Array, Array]:
    return rng.uniform(0.1, 0.9, dims), np.exp(rng.uniform(np.log(0.5), np.log(2), dims))


def _radial(rng: np.random.Generator, dims: int, profile: Utility) -> Landscape:
    """A peak whose height is `profile` of a distance that is about 0.4 at a typical point."""
    peak, weights = _peak_and_widths(rng, dims)
    weights /= np.linalg.norm(weights)
    return Landscape([Axis()] * dims, lambda x: profile(np.linalg.norm((x - peak) * weights, axis=-1)), peak)


def cone(rng: np.random.Generator, dims: int) -> Landscape:
    return _radial(rng, dims, lambda r: -r)


def bell(rng: np.random.Generator, dims: int) -> Landscape:
    return _radial(rng, dims, lambda r: np.exp(-((r / 0.35) ** 2)))


def flat_top(rng: np.random.Generator, dims: int) -> Landscape:
    return _radial(rng, dims, lambda r: -(r**4) / (0.4**2 + r**2))


def flat_far(rng: np.random.Generator, dims: int) -> Landscape:
    return _radial(rng, dims, lambda r: np.exp(-((r / 0.18) ** 2)))


def heavy_tail(rng: np.random.Generator, dims: int) -> Landscape:
    return _radial(rng, dims, lambda r: 1 / (1 + (r / 0.15) ** 2))


def additive(rng: np.random.Generator, dims: int) -> Landscape:
    peak, weights = _peak_and_widths(rng, dims)
    powers = rng.uniform(1, 2.5, dims)
    return Landscape([Axis()] * dims, lambda x: -(np.abs((x - peak) * weights) ** powers).sum(-1), peak)


def lopsided(rng: np.random.Generator, dims: int) -> Landscape:
    peak, weights = _peak_and_widths(rng, dims)
    skew = rng.uniform(2, 5, dims) ** rng.choice([-0.5, 0.5], dims)

    def utility(x: Array) -> Array:
        offset = (x - peak) * weights * np.where(x > peak, skew, 1 / skew)
        return -(np.linalg.norm(offset, axis=-1) ** 1.5)

    return Landscape([Axis()] * dims, utility, peak)


def cliff(rng: np.random.Generator, dims: int) -> Landscape:
    """Smoothly lopsided: linear on one side of the peak and exponential on the other."""
    peak, weights = _peak_and_widths(rng, dims)
    rates = 3 * weights * rng.choice([-1, 1], dims)

    def utility(x: Array) -> Array:
        offset = (x - peak) * rates
        return -np.log1p((np.exp(offset) - offset - 1).sum(-1))

    return Landscape([Axis()] * dims, utility, peak)


def tilted(rng: np.random.Generator, dims: int, power: float = 1.5) -> Landscape:
    peak = rng.uniform(0.1, 0.9, dims)
    axes = special_ortho_group.rvs(dims, random_state=rng) * np.geomspace(1, 4, dims)
    return Landscape([Axis()] * dims, lambda x: -(np.linalg.norm((x - peak) @ axes, axis=-1) ** power), peak)


def mostly_irrelevant(rng: np.random.Generator, dims: int) -> Landscape:
    relevant = rng.choice(dims, max(1, round(dims / 5)), replace=False)
    inner = bell(rng, len(relevant))
    peak = np.full(dims, 0.5)
    peak[relevant] = inner.optimum
    idle = frozenset(range(dims)) - set(relevant.tolist())
    return Landscape([Axis()] * dims, lambda x: inner.utility(x[..., relevant]), peak, idle)


def on_bound(rng: np.random.Generator, dims: int) -> Landscape:
    peak, weights = _peak_and_widths(rng, dims)
    outside = rng.choice(dims, (dims + 1) // 2, replace=False)
    beyond = rng.uniform(0, 0.2, len(outside))
    peak[outside] = np.where(rng.random(len(outside)) < 0.5, -beyond, 1 + beyond)
    return Landscape(
        [Axis()] * dims,
        lambda x: -(np.linalg.norm((x - peak) * weights, axis=-1) ** 1.5),
        np.clip(peak, 0, 1),
    )


def mixed(rng: np.random.Generator, dims: int) -> Landscape:
    """Continuous axes, then an integer, an ordinal and a categorical."""
    axes = [Axis()] * (dims - 3) + [Axis(12), Axis(4), Axis(4, ordered=False)]
    span = np.array([max(axis.levels - 1, 1) for axis in axes[:-1]])
    peak, weights = _peak_and_widths(rng, dims - 1)
    peak = np.where(span > 1, np.round(peak * span), peak)
    penalties = rng.permutation(np.append(0, rng.uniform(0.1, 0.6, 3)))

    def utility(x: Array) -> Array:
        distance = np.linalg.norm((x[..., :-1] - peak) / span * weights, axis=-1)
        return -(distance**1.5) - penalties[x[..., -1].astype(int)]

    return Landscape(axes, utility, np.append(peak, penalties.argmin()))


def on_grid(
    build: Callable[[np.random.Generator, int], Landscape], levels: int, rng: np.random.Generator, dims: int
) -> Landscape:
    """With integers for parameters, and the peak moved to the nearest of them."""
    smooth = build(rng, dims)
    peak = np.round(smooth.optimum * (levels - 1))
    return Landscape([Axis(levels)] * dims, lambda x: smooth.utility(smooth.optimum + (x - peak) / (levels - 1)), peak)


def two_hills(rng: np.random.Generator, dims: int) -> Landscape:
    """A broad low hill and a narrow high one."""
    broad, narrow = rng.uniform(0.1, 0.9, (2, dims))
    while np.linalg.norm(broad - narrow) < 0.4 * dims**0.5:
        broad, narrow = rng.uniform(0.1, 0.9, (2, dims))

    def utility(x: Array) -> Array:
        low = BROAD_HILL * np.exp(-((x - broad) ** 2).mean(-1) / 0.25**2)
        return np.maximum(low, np.exp(-((x - narrow) ** 2).mean(-1) / 0.12**2))

    return Landscape([Axis()] * dims, utility, narrow)


def favourites(rng: np.random.Generator, dims: int) -> Landscape:
    """Two to four hills of like height, as a person with several favourites has."""
    count = rng.integers(2, 5)
    peaks, widths = rng.uniform(0.05, 0.95, (count, dims)), rng.uniform(0.13, 0.28, count)
    heights = np.append(1, rng.uniform(0.55, 0.9, count - 1))

    def utility(x: Array) -> Array:
        return (heights * np.exp(-((x[..., None, :] - peaks) ** 2).mean(-1) / widths**2)).max(-1)

    return Landscape([Axis()] * dims, utility, peaks[0])


# Hartmann's constants, as in Dixon and Szegő (1978).
_HARTMANN_HEIGHTS = np.array([1.0, 1.2, 3.0, 3.2])
_HARTMANN = {
    3: (
        [[3, 10, 30], [0.1, 10, 35], [3, 10, 30], [0.1, 10, 35]],
        [[3689, 1170, 2673], [4699, 4387, 7470], [1091, 8732, 5547], [381, 5743, 8828]],
        [0.114614, 0.555649, 0.852547],
    ),
    6: (
        [
            [10, 3, 17, 3.5, 1.7, 8],
            [0.05, 10, 17, 0.1, 8, 14],
            [3, 3.5, 1.7, 10, 17, 8],
            [17, 8, 0.05, 10, 0.1, 14],
        ],
        [
            [1312, 1696, 5569, 124, 8283, 5886],
            [2329, 4135, 8307, 3736, 1004, 9991],
            [2348, 1451, 3522, 2883, 3047, 6650],
            [4047, 8828, 8732, 5743, 1091, 381],
        ],
        [0.20169, 0.150011, 0.476874, 0.275332, 0.311652, 0.6573],
    ),
}


def hartmann(rng: np.random.Generator, dims: int) -> Landscape:
    steepness, centres, optimum = (np.array(table) for table in _HARTMANN[dims])

    def utility(x: Array) -> Array:
        return np.exp(-(steepness * (x[..., None, :] - centres / 1e4) ** 2).sum(-1)) @ _HARTMANN_HEIGHTS

    return Landscape([Axis()] * dims, utility, optimum)


def bumps(rng: np.random.Generator, dims: int) -> Landscape:
    """Four overlapping hills, each long in some parameters and narrow in others."""
    from scipy.optimize import minimize

    centres, heights = rng.uniform(0.1, 0.9, (4, dims)), np.append(1, rng.uniform(0.3, 0.9, 3))
    steepness = np.exp(rng.uniform(np.log(3), np.log(120), (4, dims))) / dims

    def utility(x: Array) -> Array:
        return np.exp(-(steepness * (x[..., None, :] - centres) ** 2).sum(-1)) @ heights

    tops = (minimize(lambda x: -utility(x), centre, bounds=[(0, 1)] * dims) for centre in centres)
    return Landscape([Axis()] * dims, utility, min(tops, key=lambda top: top.fun).x)


def ackley(rng: np.random.Generator, dims: int) -> Landscape:
    """On a box four wide, as in the qEUBO paper, but with the optimum moved off the centre."""
    peak = rng.uniform(0.2, 0.8, dims)

    def utility(x: Array) -> Array:
        z = 4 * (x - peak)
        return 20 * np.exp(-0.2 * np.sqrt((z**2).mean(-1))) + np.exp(np.cos(2 * np.pi * z).mean(-1))

    return Landscape([Axis()] * dims, utility, peak)


@dataclass(frozen=True)
class Problem:
    family: str
    build: Callable[[np.random.Generator, int], Landscape]
    dims: int
    noise: float  # of each option as perceived, in standard deviations of the utility over the space
    group: str = "one peak"

    @property
    def name(self) -> str:
        return f"{self.family}-{self.dims}"

    @property
    def duels(self) -> int:
        return 40 if self.dims <= 3 and self.group != "narrow hill" else 60

    def instance(self, seed: int) -> Instance:
        rng = np.random.default_rng([zlib.crc32(self.name.encode()), seed])
        landscape = self.build(rng, self.dims)
        spread = float(landscape.utility(landscape.sample(rng, 20_000)).std())
        return Instance(landscape, self.noise * spread, rng)


@dataclass(frozen=True)
class Instance:
    landscape: Landscape
    noise: float
    rng: np.random.Generator

    @property
    def jnd(self) -> float:
        """The difference in utility that the judge gets right three times in four."""
        return float(ndtri(0.75)) * 2**0.5 * self.noise

    def regret(self, points: Array) -> Array:
        """In just-noticeable differences."""
        return self.landscape.regret(points) / self.jnd

    def perceive(self, points: Array) -> Array:
        return self.landscape.utility(points) + self.noise * self.rng.standard_normal(len(points))


REPORTED = [
    Problem("symmetric", cone, 1, 0.1),
    Problem("lopsided", lopsided, 2, 0.1),
    Problem("tilted", tilted, 6, 0.1),
    Problem("flat-topped", flat_top, 3, 0.3),
    Problem("flat-far", flat_far, 3, 0.1),
    Problem("irrelevant", mostly_irrelevant, 20, 0.2),
    Problem("on-bound", on_bound, 4, 0.5),
    Problem("mixed", mixed, 5, 0.2),
    Problem("hartmann", hartmann, 6, 0.1, "several hills"),
    Problem("ackley", ackley, 6, 0.2, "several hills"),
    Problem("narrow-hill", two_hills, 2, 0.1, "narrow hill"),
    Problem("narrow-hill", two_hills, 3, 0.1, "narrow hill"),
    # At this noise a judge who meets a random pair twice agrees with themself about three times in four.
    Problem("favourites", favourites, 2, 0.6, "noisy hills"),
    Problem("favourites", favourites, 3, 0.6, "noisy hills"),
]

# The model's priors and the acquisition are tuned on these alone.
TUNING = [
    Problem("bell", bell, 2, 0.2),
    Problem("cliff", cliff, 4, 0.1),
    Problem("skewed", lopsided, 3, 0.15),
    Problem("additive", additive, 8, 0.2),
    Problem("heavy-tail", heavy_tail, 4, 0.15),
    Problem("ridge", functools.partial(tilted, power=1), 3, 0.2),
    Problem("cone", cone, 6, 0.5),
    Problem("sparse", mostly_irrelevant, 12, 0.1),
    Problem("edge", on_bound, 3, 0.3),
    Problem("types", mixed, 7, 0.1),
    Problem("grid", functools.partial(on_grid, lopsided, 9), 5, 0.15),
    Problem("grid", functools.partial(on_grid, tilted, 5), 8, 0.2),
    Problem("hartmann", hartmann, 3, 0.1, "several hills"),
    Problem("bumps", bumps, 5, 0.1, "several hills"),
    Problem("ackley", ackley, 4, 0.2, "several hills"),
    Problem("two-hills", two_hills, 2, 0.1, "narrow hill"),
    Problem("tastes", favourites, 3, 0.6, "noisy hills"),
]

_FOR_SCENARIOS = [Problem("tilted", tilted, 4, 0.2), Problem("listener", bell, 4, 0.2)]

PROBLEMS = {problem.name: problem for problem in [*REPORTED, *TUNING, *_FOR_SCENARIOS]}
