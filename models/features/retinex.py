"""Multiscale Retinex, which evens out lighting before LOMO counts colours."""

import cv2
import numpy as np

from models.arrays import Floats
from models.features.canvas import HEIGHT, WIDTH, compiled

SIGMAS = (5, 20)
MIDDLE, CONTRAST = 105, 74  # Fitted to the output of the closed binary that LOMO's authors ship.


def _blur_matrix(length: int, sigma: float) -> Floats:
    """A Gaussian with replicated borders. At these widths a matrix product beats a filter."""
    offsets = np.arange(-4 * sigma, 4 * sigma + 1).astype(int)
    taps = np.exp(-0.5 * (offsets / sigma) ** 2)
    rows = [np.bincount(np.clip(i + offsets, 0, length - 1), taps, length) for i in range(length)]
    return np.asarray(np.array(rows) / taps.sum(), np.float32)


_DOWN = np.stack([_blur_matrix(HEIGHT, sigma) for sigma in SIGMAS])
_ACROSS = np.ascontiguousarray([_blur_matrix(WIDTH, sigma).T for sigma in SIGMAS])


def retinex(image: Floats) -> Floats:
    """Return an image's `planes` with their shadows lifted, in whole numbers. None gets darker."""
    return _stretched(image, log(_ratios(image, _DOWN, _ACROSS)))


def log(values: Floats) -> Floats:
    """The natural logarithm. OpenCV's is several times quicker than NumPy's."""
    return np.asarray(cv2.log(values.reshape(1, -1)).reshape(values.shape), np.float32)


@compiled
def _ratios(image: Floats, down: Floats, across: Floats) -> Floats:
    """Each value over its near surroundings, times the same over its far ones."""
    out = np.empty_like(image)
    for channel in range(3):
        plane = image[channel] + np.float32(1)
        near, far = down[0] @ plane @ across[0], down[1] @ plane @ across[1]
        for y in range(HEIGHT):
            for x in range(WIDTH):
                out[channel, y, x] = plane[y, x] * plane[y, x] / (near[y, x] * far[y, x])
    return out


@compiled
def _stretched(image: Floats, reflectance: Floats) -> Floats:
    values, out = image.ravel(), reflectance.ravel()
    total = squares = 0.0
    for i in range(len(out)):
        total += out[i]
        squares += np.float64(out[i]) * out[i]
    mean = total / len(out)
    deviation = np.sqrt(max(squares / len(out) - mean * mean, 0))
    # A flat image has only rounding noise.
    gain = np.float32(CONTRAST / deviation if deviation > 1e-4 else 0)
    offset = np.float32(MIDDLE + 0.5 - gain * mean)
    for i in range(len(out)):
        out[i] = max(values[i], np.floor(min(offset + gain * out[i], np.float32(255))))
    return reflectance
