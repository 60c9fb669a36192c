"""Correcting for each camera without labels, from nothing but its own sightings.

Statistics are a function of what the gallery holds now, and no stored vector depends on them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from models.arrays import Floats, squared_distances
from models.bundle import Bundle
from models.conditions import Condition
from models.embedding import Embedding, Embeddings

SAMPLE = 256
"""A scene is summarised by this many of its sightings: those with the lowest `lots`."""
_PRIOR_PEOPLE = 8


class Scene(NamedTuple):
    """A camera by day or by night. Its pictures share a bias."""

    camera: str | None
    grey: bool

    @classmethod
    def of(cls, camera: str | None, condition: Condition) -> "Scene":
        return cls(camera, condition is Condition.GREY)


@dataclass(frozen=True)
class Statistics:
    people: float
    """About how many different people the sample showed."""
    means: dict[str, Floats]


class Lookup(NamedTuple):
    """How to find a probe's nearest among a scene's vectors as they are stored."""

    vectors: Floats
    scale: float
    """Squared distances to `vectors`, times this, can be compared between scenes."""


def summarise(bundle: Bundle, sample: Embeddings) -> Statistics:
    """Summarise a scene's sample, which has every method. Look-alikes share one vote."""
    pairs = zip(bundle.fusion.weights[-1], sample.values(), strict=True)
    points = np.hstack([weight**0.5 * embedding.vectors for weight, embedding in pairs])
    alike = squared_distances(points, points) < 0.9 * (points**2).sum(1).mean()
    votes = (1 / alike.sum(1)).astype(np.float32)
    means = {name: votes @ one.vectors / votes.sum() for name, one in sample.items()}
    return Statistics(float(votes.sum()), means)


class Adaptation:
    """The corrections that follow from every scene's statistics. Any other scene works too."""

    def __init__(self, bundle: Bundle, statistics: Mapping[Scene, Statistics]) -> None:
        self._bundle, self._statistics = bundle, statistics

    def correct(self, embeddings: Embeddings, scenes: Sequence[Scene]) -> Embeddings:
        """Take its scene's bias out of each row, for `rank`."""
        corrected = {}
        for name, one in embeddings.items():
            offsets = {scene: self._offset(name, scene) for scene in set(scenes)}
            corrected[name] = Embedding(one.vectors - [offsets[s] for s in scenes], one.codes)
        return corrected

    def lookup(self, method: str, probe: Embedding, scene: Scene) -> Lookup:
        """Move a corrected probe into a scene."""
        return Lookup(probe.vectors + self._offset(method, scene), 1.0)

    def _offset(self, method: str, scene: Scene) -> Floats:
        if own := self._statistics.get(scene):
            return own.means[method] * np.float32(own.people / (own.people + _PRIOR_PEOPLE))
        return np.zeros(self._bundle.methods[method].dimensions, np.float32)
