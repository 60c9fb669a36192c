"""How much of each method is left when a probe is grey or tiny. It needs no labels."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np

from models.adaptation import Adaptation, Scene, summarise
from models.arrays import Floats
from models.bundle import Bundle
from models.conditions import LEAST_HEIGHT, LEAST_WIDTH, Condition
from models.crops import Crop, resize
from models.embedding import Embeddings

DEGRADED: dict[Condition, Callable[[Crop], Crop]] = {
    Condition.TINY: lambda crop: resize(crop, 3 * LEAST_HEIGHT // 4, 3 * LEAST_WIDTH // 4),
    Condition.GREY: lambda crop: np.dstack([cv2.cvtColor(crop, cv2.COLOR_RGB2GRAY)] * 3),
}
CROPS = 192
_LEAST = 0.05


def learn_retained(bundle: Bundle, crops: Sequence[Crop]) -> Floats:
    """Return (conditions, methods): how much closer a degraded crop stays to itself than to others.

    That is its correlation with the sound crop, by which its evidence shrinks.
    """

    def embed(some: Sequence[Crop]) -> Embeddings:
        embedded, scene = bundle.embed(some, [None] * len(some)), Scene(None, grey=False)
        adaptation = Adaptation(bundle, {scene: summarise(bundle, embedded)})
        return adaptation.correct(embedded, [scene] * len(some))

    sound, retained = embed(crops), np.ones((len(Condition), len(bundle.methods)))
    for condition, degrade in DEGRADED.items():
        distances = bundle.distances(embed([degrade(crop) for crop in crops]), sound).values()
        lost = [d.diagonal().mean() / max(d.mean(), 1e-9) for d in distances]
        retained[list(Condition).index(condition)] = np.maximum(1 - np.array(lost), _LEAST)
    return retained
