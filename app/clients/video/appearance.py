"""What people look like to the tracker: their colours, and a network's vector."""

from collections.abc import Callable
from functools import cache
from importlib.resources import files

import cv2
import numpy as np

from models.arrays import Floats, unit
from models.crops import Crop, resize
from models.features.network import CPU, open_session

Embed = Callable[[Crop], Floats]
"""Gives a crop's unit vector."""

_STRIPES, _ROWS, _COLUMNS = 4, 32, 12
_LIGHTNESS = np.linspace(1, 15, 8, dtype=np.float32)  # Square roots, since most coats are dark.
_CHROMA = np.linspace(104, 152, 5, dtype=np.float32)
_LEARNING = 0.2  # The weight of a new view: a look follows someone who turns within a second.
_WIDEST = 960
_DIFFERS = 30  # Grey levels from the background, at which a pixel is surely the person's.


class Look:
    """A running mean of one person's colours, and of the network's vectors when they are wanted."""

    def __init__(self) -> None:
        self.colours: Floats = np.zeros(1)
        self._vector: Floats = np.zeros(1)
        self._views = 0
        self._latest: Crop | None = None

    def learn(self, colours: Floats, crop: Crop) -> None:
        self._views, self._latest = self._views + 1, crop
        weight = max(1 / self._views, _LEARNING)
        self.colours = unit(self.colours + (colours - self.colours) * weight)

    def vector(self, embed: Embed) -> Floats:
        if self._latest is not None:
            self._vector, self._latest = unit(self._vector + embed(self._latest)), None
        return self._vector


@cache
def starter_network() -> Embed:
    """The convolutional branch of the starter's `ffn`, whose terms are research only."""
    # Not through `models.bundle`, whose compiled features are slow to import.
    session = open_session((files("models") / "starter" / "network.onnx").read_bytes(), CPU)
    (_, height, width, _), (_, bins) = (each.shape for each in session.get_inputs())
    no_histograms = np.zeros((1, bins), np.float32)

    def embed(crop: Crop) -> Floats:
        inputs = {"images": resize(crop, height, width)[None], "elf": no_histograms}
        return unit(session.run(None, inputs)[0][0])

    return embed


def crop_of(frame: Crop, box: Floats) -> Crop:
    """A copy, which does not keep the frame in memory."""
    x1, y1, x2, y2 = box.astype(int)
    return frame[y1:y2, x1:x2].copy()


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
