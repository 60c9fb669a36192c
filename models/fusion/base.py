"""What the fusions share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from models.arrays import Floats, Ints


@dataclass(frozen=True)
class FusionModel:
    """What training learned about M methods, from people that their metrics had not seen."""

    weights: Floats
    """(2**M, M) weights for `learned`. Row r is for the methods whose bits are set in r."""
    ratios: Floats
    """(M,) how well each method separates people, for `weighted`."""
    scales: Floats
    """(M,) each method's mean distance between different people."""
    references: Floats
    """(M, curves, points) sorted distances of searches with no true match, for `adaptive`."""

    @property
    def says(self) -> Floats:
        """(M,) each method's share of the default fusion's distance between strangers."""
        return shares(self.weights[-1] * self.scales)

    def only(self, methods: list[int]) -> "FusionModel":
        """The model for some of the methods, given by position."""
        weights = self.weights[subset_rows(len(methods)) @ 2 ** np.array(methods)][:, methods]
        return FusionModel(
            weights, self.ratios[methods], self.scales[methods], self.references[methods]
        )


class Fused(NamedTuple):
    distances: Floats
    """(g,) lower is closer."""
    weights: Floats
    """(M,) each method's share, summing to 1."""


Fusion = Callable[[Floats, FusionModel], Fused]
"""Takes the (M, g) distances from one probe to g candidates."""


def min_max(distances: Floats) -> Floats:
    """Scale the last axis to run from 0 to 1. A constant row becomes zeros."""
    shifted = distances - distances.min(-1, keepdims=True)
    return np.asarray(shifted / np.maximum(shifted.max(-1, keepdims=True), 1e-30))


def subset_rows(count: int) -> Ints:
    """The (2**count, count) ones and zeros that say which methods each row of `weights` is for."""
    return np.arange(2**count)[:, None] >> np.arange(count) & 1


def shares(values: Floats) -> Floats:
    """Scale non-negative values to sum to 1. If all are zero, share equally."""
    total = values.sum()
    return values / total if total > 0 else np.full(len(values), 1 / len(values))
