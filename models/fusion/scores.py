"""Fusions that use the distances themselves. Only `adaptive` looks at the other candidates."""

import numpy as np

from models.arrays import Floats
from models.fusion.base import Fused, FusionModel, min_max, shares

POINTS, NEIGHBOURS = 64, 10
FLOOR = 0.01  # Without it each method's best candidate scores 0, whatever the others say.


def learned(distances: Floats, model: FusionModel) -> Fused:
    """Use the weights that best picked out the true match, for just these methods."""
    return Fused(shares(model.weights[-1]) @ distances, model.says)


def weighted(distances: Floats, model: FusionModel) -> Fused:
    """Weigh each method by its own separation of people (Yang et al., 2018, Eq. 10)."""
    weights = shares(model.ratios)
    return Fused((weights / model.scales) @ distances, weights)


def curve(distances: Floats) -> Floats:
    """Sort one search's distances, scale them to 0..1 and resample them to a fixed length."""
    places = np.linspace(0, len(distances) - 1, POINTS)
    return np.asarray(np.interp(places, np.arange(len(distances)), np.sort(min_max(distances))))


def adaptive(distances: Floats, model: FusionModel) -> Fused:
    """Trust a method the more, the more steeply its curve rises past those with no true match.

    This is query-adaptive fusion (Zheng et al., CVPR 2015), on distances as in Lejbølle et al.
    """
    areas = np.zeros(len(distances))
    for method, (row, references) in enumerate(zip(distances, model.references, strict=True)):
        if np.ptp(row) > 0:
            own = curve(row)
            nearest = np.argsort(((references - own) ** 2).sum(1))[:NEIGHBOURS]
            excess = own - references[nearest].mean(0)[::-1]
            areas[method] = (excess - excess.min()).mean()
    weights = shares(areas)
    return Fused(np.exp(weights @ np.log(FLOOR + (1 - FLOOR) * min_max(distances))), weights)
