"""Cheap looks at a camera's pixels: whether anything moved, and what colours each person wears."""

import cv2
import numpy as np

from models.arrays import Floats, unit
from models.crops import Crop

_STRIPES, _ROWS, _COLUMNS = 4, 32, 12
_LIGHTNESS = np.linspace(1, 15, 8, dtype=np.float32)  # Square roots, since most coats are dark.
_CHROMA = np.linspace(104, 152, 5, dtype=np.float32)
_NOISE, _LEAST_CHANGED = 15, 10  # Grey levels, and values in a thumbnail.
_WIDEST = 960
_DIFFERS = 30  # Grey levels from the background, at which a pixel is surely the person's.


class Motion:
    """Compares each frame with the last one that had moved, so that slow changes add up."""

    def __init__(self) -> None:
        self._before: Crop = np.zeros((0, 0, 3), np.uint8)

    def moved(self, frame: Crop) -> bool:
        sampled = cv2.resize(frame, (384, 288))
        small = np.asarray(cv2.resize(sampled, (192, 144), interpolation=cv2.INTER_AREA), np.uint8)
        if self._before.size and (cv2.absdiff(small, self._before) > _NOISE).sum() < _LEAST_CHANGED:
            return False
        self._before = small
        return True


class Background:
    """Each pixel of a camera's view, as it last was when no box covered it."""

    def __init__(self) -> None:
        self._pixels: Crop = np.zeros((0, 0, 3), np.uint8)

    def describe(self, frame: Crop, boxes: Floats) -> tuple[Floats, Floats]:
        """Describe what stands out in (n, 4) boxes within the frame, and learn from the rest.

        Returns:
            (n, d) unit vectors of the colours in a few stripes, and (n,) the share that stood out.
        """
        step = -(-frame.shape[1] // _WIDEST)
        size = -(-frame.shape[1] // step), -(-frame.shape[0] // step)
        small = np.asarray(cv2.resize(frame, size, interpolation=cv2.INTER_NEAREST), np.uint8)
        old = self._pixels if self._pixels.shape == small.shape else small
        self._pixels = small.copy()
        pairs = np.zeros((2, len(boxes), _ROWS, _COLUMNS, 3), np.uint8)
        for at, (x1, y1, x2, y2) in enumerate((boxes // step).astype(int).tolist()):
            margin = (x2 - x1) // 6
            around = np.s_[max(y1 - margin, 0) : y2 + margin, max(x1 - margin, 0) : x2 + margin]
            self._pixels[around] = old[around]
            for side, image in enumerate((small, old)):
                middle = image[y1 : y2 + 1, x1 + margin : x2 - margin + 1]
                pairs[side, at] = cv2.resize(middle, (_COLUMNS, _ROWS))
        change = abs(pairs[0].astype(np.float32) - pairs[1]).max(-1)
        weights = np.clip(change / _DIFFERS, 0.2, 1) ** 2
        return _histograms(pairs[0], weights), weights.mean((1, 2))


def _histograms(crops: Crop, weights: Floats) -> Floats:
    if not len(crops):
        return np.zeros((0, 0))
    lab = cv2.cvtColor(crops.reshape(-1, _COLUMNS, 3), cv2.COLOR_RGB2LAB).astype(np.float32)
    lightness, a, b = lab.reshape(len(crops), _STRIPES, -1, 3).transpose(3, 0, 1, 2)
    colour = _shares(a, _CHROMA)[..., None] * _shares(b, _CHROMA)[..., None, :]
    level = _shares(np.sqrt(lightness), _LIGHTNESS) * weights.reshape(*a.shape, 1)
    counts = level.swapaxes(2, 3) @ colour.reshape(*a.shape, -1)
    return unit(np.sqrt(counts.reshape(len(crops), -1)))


def _shares(values: Floats, centres: Floats) -> Floats:
    """Divide each value between its two nearest bins."""
    offsets = np.clip(values, centres[0], centres[-1])[..., None] - centres
    return np.asarray(np.maximum(1 - abs(offsets) / (centres[1] - centres[0]), 0))
