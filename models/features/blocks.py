"""RGB, HSV, YCbCr and LBP histograms of overlapping blocks (Yang et al., 2018)."""

from typing import Any

import cv2
import numpy as np

from models.arrays import Floats, Ints
from models.crops import Crop, resize
from models.features.canvas import compiled

HEIGHT, WIDTH, CELL = 128, 64, 8
COLOUR_BINS, LBP_BINS = 24, 59
_SPACES = {"hsv": cv2.COLOR_RGB2HSV_FULL, "ycbcr": cv2.COLOR_RGB2YCrCb}
_COLOUR_BIN = (np.arange(256) * COLOUR_BINS // 256).astype(np.uint8)
_UNIFORM = np.array([(code ^ (code >> 1 | code % 2 << 7)).bit_count() <= 2 for code in range(256)])
_LBP_BIN = np.where(_UNIFORM, np.cumsum(_UNIFORM) - 1, LBP_BINS - 1).astype(np.uint8)


def block_histograms(crop: Crop) -> dict[str, Floats]:
    """Return the four features: a histogram summing to 1 for each channel of 15x8 blocks.

    Blocks are 16 pixels tall and 8 wide, and overlap by half their height.
    """
    image = resize(crop, HEIGHT, WIDTH)
    spaces: dict[str, Any] = {name: cv2.cvtColor(image, code) for name, code in _SPACES.items()}
    features = {
        name: _count(pixels, _COLOUR_BIN, COLOUR_BINS).ravel()
        for name, pixels in {"rgb": image, **spaces}.items()
    }
    grey: Any = cv2.copyMakeBorder(spaces["ycbcr"][..., 0], 1, 1, 1, 1, cv2.BORDER_REPLICATE)
    return features | {"lbp": _count(_lbp(grey), _LBP_BIN, LBP_BINS).ravel()}


@compiled
def _lbp(padded: Crop) -> Crop:
    codes = np.zeros((HEIGHT, WIDTH), np.uint8)
    for y in range(HEIGHT):
        centre, code = padded[y + 1, 1:], codes[y]
        for dy, dx in ((0, 0), (0, 1), (0, 2), (1, 2), (2, 2), (2, 1), (2, 0), (1, 0)):
            neighbour = padded[y + dy, dx:]
            for x in range(WIDTH):
                code[x] = 2 * code[x] + (neighbour[x] >= centre[x])
    return codes.reshape(HEIGHT, WIDTH, 1)


@compiled
def _count(pixels: Crop, bin_of: Ints, bins: int) -> Floats:
    cells = np.zeros((HEIGHT // CELL, WIDTH // CELL, pixels.shape[2], bins), np.float32)
    for y in range(HEIGHT):
        for channel in range(pixels.shape[2]):
            for x in range(WIDTH):
                cells[y // CELL, x // CELL, channel, bin_of[pixels[y, x, channel]]] += 1
    return (cells[:-1] + cells[1:]) * np.float32(1 / (2 * CELL * CELL))
