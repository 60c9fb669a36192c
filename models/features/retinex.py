"""Multiscale Retinex, which evens out lighting before LOMO counts colours."""

import numpy as np

from models.arrays import Floats
from models.crops import Crop
from models.features.canvas import HEIGHT, WIDTH

SIGMAS = (5, 20)
MIDDLE, CONTRAST = 105, 74  # Fitted to the output of the closed binary that LOMO's authors ship.


def _blur_matrix(length: int, sigma: float) -> Floats:
    """A Gaussian with replicated borders. At these widths a matrix product beats a filter."""
    offsets = np.arange(-4 * sigma, 4 * sigma + 1).astype(int)
    taps = np.exp(-0.5 * (offsets / sigma) ** 2)
    rows = [np.bincount(np.clip(i + offsets, 0, length - 1), taps, length) for i in range(length)]
    return np.asarray(np.array(rows) / taps.sum(), np.float32)


_BLURS = [(_blur_matrix(HEIGHT, sigma), _blur_matrix(WIDTH, sigma).T.copy()) for sigma in SIGMAS]


def retinex(image: Crop) -> Crop:
    """Return a 128x48 image with its shadows lifted. No value gets darker."""
    planes = np.ascontiguousarray(image.transpose(2, 0, 1), np.float32) + 1
    near, far = (down @ planes @ across for down, across in _BLURS)
    reflectance = np.log(planes * planes / (near * far))
    deviation = reflectance.std()
    gain = CONTRAST / deviation if deviation > 1e-4 else 0  # A flat image has only rounding noise.
    stretched = np.clip(MIDDLE + 0.5 + gain * (reflectance - reflectance.mean()), 0, 255)
    return np.asarray(np.maximum(image, stretched.astype(np.uint8).transpose(1, 2, 0)))
