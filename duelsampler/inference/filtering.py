"""Fits the Gaussian process in NumPy, by assumed-density filtering: one pass over the pairs for each kernel.

The posterior is held on the margins of a basis of pairs. Those are all the pairs while they are few,
and a sample of them later, so the cost grows no faster than the answers.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from duelsampler.model import kernel as kernels
from duelsampler.model.kernel import Covariance, Kernel
from duelsampler.model.pairs import Pairs
from duelsampler.space.parameters import Array
from duelsampler.space.space import Space

_BLOCK = 128


class _Effort(NamedTuple):
    screened: int  # pairs on which every kernel is tried
    basis: int
    kept: int  # kernels, at most


_QUICK, _THOROUGH = _Effort(144, 256, 8), _Effort(400, 512, 24)


@dataclass(frozen=True)
class Component:
    """The posterior under one kernel. The basis's margins are root @ w, where w ~ Normal(mean, covariance)."""

    kernel: Kernel
    weight: float
    whitener: Array  # the inverse of root
    mean: Array
    covariance: Array
    # The Gaussian measurement that stands for each pair: its precision, and that times its value.
    precision: Array
    pull: Array


@dataclass(frozen=True)
class ProcessFit:
    basis: Pairs
    prior: Covariance  # of the basis
    components: list[Component]
    log_evidence: float  # of the independent pairs, less that of coin flips


def _filter(mean: Array, covariance: Array, noise: Array, pairs: Pairs) -> tuple[Array, Array, Array]:
    """Takes in the pairs in turn, for H priors on their margins at once: (H, M), (H, M, M) and (H, M).

    Returns the log evidence against coin flips (H), and the Gaussian measurements that stand for the
    pairs, as precisions (H, M) and precisions times values (H, M).
    """
    from scipy.special import log_ndtr

    mean, factor = mean.copy(), np.zeros_like(covariance)
    precision, pull, log_evidence = np.zeros_like(mean), np.zeros_like(mean), np.zeros(len(mean))
    for i, (tie, weight) in enumerate(zip(pairs.tie.tolist(), pairs.weight.tolist(), strict=True)):
        column = covariance[:, i, i:] - (factor[:, None, :i, i] @ factor[:, :i, i:])[:, 0]
        now, variance = mean[:, i], np.maximum(column[:, 0], 0)
        if tie:  # As much as half a win for each side tells. It is no evidence for or against a kernel.
            precision[:, i] = weight * (2 / math.pi) / noise[:, i]
        else:
            total = noise[:, i] + variance
            z = now / np.sqrt(total)
            log_chance = log_ndtr(z)
            ratio = np.exp(-0.5 * z * z - log_chance) / math.sqrt(2 * math.pi)
            slope, curvature = ratio / np.sqrt(total), ratio * (ratio + z) / total
            gain = weight / (1 - curvature * variance)
            precision[:, i], pull[:, i] = gain * curvature, gain * (slope + now * curvature)
            log_evidence += weight * (log_chance + math.log(2))
        shrink = 1 / (1 + precision[:, i] * variance)
        mean[:, i:] += column * ((pull[:, i] - precision[:, i] * now) * shrink)[:, None]
        factor[:, i, i:] = column * np.sqrt(precision[:, i] * shrink)[:, None]
    return log_evidence, precision, pull


def _screening_set(pairs: Pairs, count: int) -> Pairs:
    """Enough answers from each of a few judges to show how they differ, rather than one or two from everyone."""
    if len(pairs) > count:
        sizes = np.bincount(pairs.judge)
        busiest = np.argsort(-sizes, kind="stable")
        enough = max(4, int(np.searchsorted(np.cumsum(sizes[busiest]), count)) + 1)
        pairs = pairs.take(np.isin(pairs.judge, busiest[:enough]))
    return pairs.sample(count)


def _screen(space: Space, pairs: Pairs) -> tuple[list[Kernel], Array, Array]:
    """Kernels, their log priors and their log evidence. How a team shares is tried on the likeliest shapes alone."""
    covariance = Covariance(space, pairs, pairs)

    def log_evidence(tried: list[Kernel]) -> Array:
        zeros = np.zeros((len(tried), len(pairs)))
        return _filter(zeros, np.array([covariance.of(kernel) for kernel in tried], np.float32), zeros + 1, pairs)[0]

    shapes, sharings = kernels.shapes(space), kernels.sharings(pairs.team)
    judge, context = (min(variance, 0.5) for variance in sharings[-1])
    tried = [shape._replace(judge=judge, context=context) for shape in shapes]
    log_prior, evidence = np.array(list(shapes.values())), log_evidence(tried)
    log_prior -= np.logaddexp.reduce(log_prior)
    if not pairs.team.alone:
        best = np.argsort(-log_prior - evidence)[: max(2, 24 // len(sharings))]
        tried = [tried[i]._replace(judge=judge, context=context) for i in best for judge, context in sharings]
        log_prior, evidence = np.repeat(log_prior[best], len(sharings)) - math.log(len(sharings)), log_evidence(tried)
    return tried, log_prior, evidence


def _condition(space: Space, pairs: Pairs, basis: Pairs, prior: Covariance, tried: list[Kernel]) -> list[Array]:
    """For each kernel: the log evidence, and the arrays of a Component."""
    from scipy.linalg.lapack import dtrtri

    size = len(basis)
    roots = np.array([np.linalg.cholesky(prior.of(kernel)) for kernel in tried])
    whitener = np.array([dtrtri(root, lower=1)[0] for root in roots]) if size else roots
    log_evidence, mean = np.zeros(len(tried)), np.zeros((len(tried), size, 1))
    covariance = np.tile(np.eye(size), (len(tried), 1, 1))
    precisions, pulls = np.zeros((2, len(tried), len(pairs)))
    for start in range(0, len(pairs), _BLOCK):
        block = pairs.take(slice(start, start + _BLOCK))
        if basis is pairs:
            features = roots[:, start : start + _BLOCK]
            noise = np.ones(features.shape[:2])
        else:  # What the basis can't express counts as noise.
            cross = Covariance(space, block, basis)
            features = np.array([cross.of(kernel) for kernel in tried]) @ whitener.mT
            whole = np.array([cross.variances(kernel) for kernel in tried])
            noise = 1 + np.maximum(whole - (features**2).sum(axis=2), 0)
        spread = features @ covariance if start else features
        margins, joint = (features @ mean)[..., 0], spread @ features.mT
        evidence, precision, pull = _filter(margins, joint, noise, block)
        precisions[:, start : start + _BLOCK], pulls[:, start : start + _BLOCK] = precision, pull
        system = np.eye(len(block)) + precision[..., None] * joint
        targets = np.concatenate([(pull - precision * margins)[..., None], precision[..., None] * spread], axis=2)
        update = spread.mT @ np.linalg.solve(system, targets)
        log_evidence, mean, covariance = log_evidence + evidence, mean + update[..., :1], covariance - update[..., 1:]
    return [log_evidence, whitener, mean[..., 0], covariance, precisions, pulls]


def fit_process(space: Space, pairs: Pairs, thorough: bool) -> ProcessFit:
    """Kernels are weighed on independent pairs. A rough one would get credit for a ranking's mere consistency."""
    effort, independent = _THOROUGH if thorough else _QUICK, pairs.independent
    screened = _screening_set(independent, effort.screened)
    tried, log_prior, evidence = _screen(space, screened)
    total = np.logaddexp.reduce(log_prior + evidence)
    chances = np.exp(log_prior + evidence - total)
    # With many answers one kernel outweighs the rest, and each costs more.
    kept = max(3, min(effort.kept, effort.kept * 80 // max(len(pairs), 1)))
    best = np.argsort(-chances, kind="stable")[:kept]
    best = best[chances[best] >= (0.01 if screened is independent else 0) * chances.max()]
    basis, chosen = pairs.sample(effort.basis), [tried[i] for i in best]
    prior = Covariance(space, basis, basis)
    whole, *posteriors = _condition(space, pairs, basis, prior, chosen)
    if independent is not pairs:
        whole = evidence[best] if screened is independent else _condition(space, independent, basis, prior, chosen)[0]
    log_weight = log_prior[best] + whole
    weights = np.exp(log_weight - np.logaddexp.reduce(log_weight))
    components = [Component(*parts) for parts in zip(chosen, weights.tolist(), *posteriors, strict=True)]
    log_evidence = total if screened is independent else np.logaddexp.reduce(log_weight)
    return ProcessFit(basis, prior, [part for part in components if part.weight > 0.003], float(log_evidence))


def close_share(space: Space, pairs: Pairs) -> float:
    """From 0 to 1: how far the judge's noise decides these pairs, against pairs of equally good settings."""
    from scipy.special import softmax

    pairs = _screening_set(pairs.independent, _QUICK.screened)
    tried, log_prior, evidence = _screen(space, pairs)
    covariance = Covariance(space, pairs, pairs)
    # A probit's information falls about as exp(-0.36 margin²). This is its mean over a normal margin.
    shares = [np.mean((1 + 0.72 * covariance.variances(kernel)) ** -0.5) for kernel in tried]
    return float(np.average(shares, weights=softmax(log_prior + evidence)))
