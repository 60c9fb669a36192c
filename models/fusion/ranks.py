"""Fusions that use only each method's order."""

from math import comb, factorial

import numpy as np

from models.arrays import Floats
from models.fusion.base import Fused, FusionModel, shares


def normalised_ranks(distances: Floats) -> Floats:
    """Return rank / g for (M, g) distances. Tied candidates share their average rank."""
    ranks = np.empty(distances.shape)
    for method, row in enumerate(distances):
        _, place, counts = np.unique(row, return_inverse=True, return_counts=True)
        ranks[method] = (np.cumsum(counts) - (counts - 1) / 2)[place]
    return ranks / int(distances.shape[1])


def stuart_q(ranks: Floats) -> Floats:
    """The chance that M sorted uniform draws all fall at or below a candidate's sorted ranks.

    Stuart et al. (Science 2003). Unlike the usual recursion, this one has no terms that cancel.
    """
    count = len(ranks)
    volumes = np.zeros((count + 1, ranks.shape[1]))  # By how many draws have fallen so far.
    volumes[0] = 1
    for k, step in enumerate(np.diff(np.sort(ranks, 0), axis=0, prepend=0), 1):
        for j in range(count, k - 1, -1):
            for i in range(k - 1, j):
                volumes[j] += volumes[i] * step ** (j - i) / factorial(j - i)
    return np.asarray(factorial(count) * volumes[count])


def rra_rho(ranks: Floats) -> Floats:
    """Robust rank aggregation (Kolde et al., 2012), without the cap at 1 that would tie most."""
    count = len(ranks)
    tails = [
        sum(comb(count, j) * r**j * (1 - r) ** (count - j) for j in range(k, count + 1))
        for k, r in enumerate(np.sort(ranks, 0), 1)
    ]
    return np.asarray(count * np.min(tails, axis=0))


def stuart(distances: Floats, model: FusionModel) -> Fused:
    return Fused(stuart_q(normalised_ranks(distances)), shares(np.ones(len(distances))))


def rra(distances: Floats, model: FusionModel) -> Fused:
    return Fused(rra_rho(normalised_ranks(distances)), shares(np.ones(len(distances))))


def mean(distances: Floats, model: FusionModel) -> Fused:
    # Rounding lets equal sums of ranks tie, whatever order they were added in.
    return Fused(normalised_ranks(distances).mean(0).round(12), shares(np.ones(len(distances))))
