"""Weighted sums of distances. A candidate's result does not depend on the other candidates."""

from models.arrays import Floats
from models.fusion.base import Fused, FusionModel, shares


def learned(distances: Floats, model: FusionModel) -> Fused:
    """Use the weights that best picked out the true match, for just these methods."""
    weights = shares(model.weights[-1])
    return Fused(weights @ distances, weights)


def weighted(distances: Floats, model: FusionModel) -> Fused:
    """Weigh each method by its own separation of people (Yang et al., 2018, Eq. 10)."""
    weights = shares(model.ratios)
    return Fused((weights / model.scales) @ distances, weights)
