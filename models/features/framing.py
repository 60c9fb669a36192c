"""Crops that show part of a person, such as a door camera's head and shoulders.

Stretched to a whole body, such a crop has its chest where others have their knees. It is padded
instead, and the padding's features are made average, so that only what is visible is compared.
"""

from collections.abc import Sequence

import numpy as np
import safetensors.numpy
from scipy.special import softmax

from models.arrays import Ints
from models.crops import Crop, resize
from models.embedding import Features
from models.features.network import Network

NETWORK, SHIFTS = "framing.onnx", "framing.safetensors"
PARTS = ((0, 1), (0, 0.68), (0, 0.5), (0.5, 1))
"""Where a crop's top and bottom edges lie, from head (0) to feet (1). The first is whole."""
PADDING = 128
# Padding a whole crop ruins it, so a crop is left alone if it has this chance of being whole. A
# tall one nearly always is, though it may have been stretched before it came.
_TALL, _DOUBT_IF_TALL, _DOUBT = 1.75, 0.003, 0.25


class Framing:
    """`shifts` holds, for each feature and part, the mean of whole crops less that of padded."""

    def __init__(self, network: Network, shifts: bytes) -> None:
        self._network, self._shifts = network, safetensors.numpy.load(shifts)

    def parts(self, crops: Sequence[Crop]) -> Ints:
        """Say which of PARTS each crop shows."""
        images = np.array([resize(crop, *self._network.size) for crop in crops])
        chances = softmax(self._network(images), axis=1)
        tall = np.array([len(crop) >= _TALL * crop.shape[1] for crop in crops])
        # Plain or unusual clothes pass for legs, so only a squat crop is taken for those.
        whole = np.where(tall, chances[:, [0, -1]].sum(1) > _DOUBT_IF_TALL, chances[:, 0] > _DOUBT)
        return np.where(whole, 0, 1 + chances[:, 1:].argmax(1))

    def complete(self, features: Features, parts: Ints) -> None:
        """Take the padding's mark out of padded crops' features."""
        for name in features.keys() & self._shifts.keys():
            floor = 0 if features[name].min() >= 0 else -np.inf  # A histogram stays one.
            features[name] = np.maximum(features[name] + self._shifts[name][parts], floor)


def pad(crop: Crop, part: int) -> Crop:
    """Put a part of a person where it would be in a whole crop."""
    top, bottom = PARTS[part]
    above, below = (round(len(crop) * share / (bottom - top)) for share in (top, 1 - bottom))
    return np.pad(crop, ((above, below), (0, 0), (0, 0)), constant_values=PADDING) if part else crop
