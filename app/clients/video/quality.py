"""How much a crop has to offer re-identification."""

import cv2
import numpy as np
from numpy.typing import NDArray

from models.arrays import Ints
from models.crops import KEPT_HEIGHT, KEPT_WIDTH, Crop, resize

_LEAST_CLEAR = 0.1  # A person who is behind someone throughout still has a best crop.


def promises(boxes: Ints, width: int, height: int) -> NDArray[np.float64]:
    """Score one frame's (n, 4) boxes without its pixels: large, whole and clear is 1, unseen 0."""
    corners = boxes.astype(np.float64)
    seen = np.clip(corners, 0, [width, height, width, height])
    area = _area(seen[:, :2], seen[:, 2:])
    overlaps = _area(
        np.maximum(seen[:, None, :2], seen[:, :2]), np.minimum(seen[:, None, 2:], seen[:, 2:])
    )
    np.fill_diagonal(overlaps, 0)
    in_front = corners[:, 3] >= corners[:, None, 3]  # Nearer feet are lower in the frame.
    clear = np.maximum(1 - (overlaps * in_front).sum(1) / np.maximum(area, 1), _LEAST_CLEAR)
    whole = area / np.maximum(_area(corners[:, :2], corners[:, 2:]), 1)
    size = np.sqrt(np.minimum(area / (KEPT_HEIGHT * KEPT_WIDTH), 1))
    return np.asarray(size * (whole * clear) ** 2)


def sharpness(crop: Crop) -> float:
    """The strength of fine detail, at one size so that crops can be compared."""
    grey = cv2.cvtColor(resize(crop, KEPT_HEIGHT // 2, KEPT_WIDTH // 2), cv2.COLOR_RGB2GRAY)
    return float(cv2.Laplacian(grey, cv2.CV_32F).std())


def _area(starts: NDArray[np.float64], ends: NDArray[np.float64]) -> NDArray[np.float64]:
    sides = np.maximum(ends - starts, 0)
    return sides[..., 0] * sides[..., 1]
