"""LOMO: local maximal occurrence of colours and textures (Liao et al., CVPR 2015)."""

import numpy as np

from models.arrays import Floats, Ints
from models.crops import Crop, resize
from models.features.canvas import HEIGHT, WIDTH, centre_weights, compiled
from models.features.retinex import retinex

SIZE = 26_960
SPREAD = 0.25
_ROWS, _LEVELS, _WINDOW, _STRIDE = 40, 3, 10, 5
_WEIGHTS = centre_weights(WIDTH, SPREAD)


def lomo(crop: Crop, weights: Floats = _WEIGHTS) -> Floats:
    """Return 26,960 float32 values: HSV, then SILTP at radii 3 and 5, each of unit length.

    A pixel counts for its column's entry in `weights`; all ones gives the paper's feature.
    """
    image = resize(crop, HEIGHT, WIDTH)
    blocks = [np.log1p(counts.ravel()) for counts in _pyramid(retinex(image), image, weights)]
    return np.concatenate([block / np.linalg.norm(block) for block in blocks])


@compiled
def _pyramid(lit: Crop, image: Crop, weights: Floats) -> tuple[Floats, Floats, Floats]:
    colours = np.zeros((_ROWS, 512), np.float32)
    near, far = np.zeros((_ROWS, 81), np.float32), np.zeros((_ROWS, 81), np.float32)
    hue, saturation, value, grey = _quantise(lit, image)
    row = 0
    for _ in range(_LEVELS):
        _row_maxima(_siltp(grey, 3), weights, near[row:])
        _row_maxima(_siltp(grey, 5), weights, far[row:])
        joint = (hue + 8 * saturation + 64 * value).astype(np.uint16)
        row += _row_maxima(joint, weights, colours[row:])
        hue, saturation = np.floor(_halve(hue)), np.floor(_halve(saturation))
        value, grey = np.floor(_halve(value)), _halve(grey)
        weights = (weights[::2] + weights[1::2]) / np.float32(2)
    return colours, near, far


@compiled
def _quantise(lit: Crop, image: Crop) -> tuple[Floats, Floats, Floats, Floats]:
    """Return hue, saturation and value in eight steps, and the original's 8-bit grey."""
    out = np.empty((4, HEIGHT, WIDTH), np.float32)
    pixels = lit.astype(np.int32)
    for y in range(HEIGHT):
        for x in range(WIDTH):
            r, g, b = pixels[y, x, 0], pixels[y, x, 1], pixels[y, x, 2]
            top = max(r, g, b)
            span = top - min(r, g, b)
            turn = g - b if r == top else 2 * span + b - r if g == top else 4 * span + r - g
            turn += 6 * span if turn < 0 else 0
            # The added half keeps an exact quotient from rounding down a whole step.
            out[0, y, x] = np.floor(np.float32(8 * turn + 0.5) / np.float32(6 * max(span, 1)))
            out[1, y, x] = min(np.floor(np.float32(8 * span + 0.5) / np.float32(max(top, 1))), 7)
            out[2, y, x] = min(8 * top // 255, 7)
            luma = 2989 * image[y, x, 0] + 5870 * image[y, x, 1] + 1140 * image[y, x, 2]
            out[3, y, x] = (luma + 5000) // 10000
    return out[0], out[1], out[2], out[3]


@compiled
def _halve(plane: Floats) -> Floats:
    total = plane[::2, ::2] + plane[::2, 1::2] + plane[1::2, ::2] + plane[1::2, 1::2]
    return total / np.float32(4)


@compiled
def _siltp(grey: Floats, radius: int) -> Ints:
    """Code each pixel by whether four neighbours are 30% darker, 30% brighter or neither."""
    height, width = grey.shape
    codes = np.empty((height, width), np.uint16)
    for y in range(height):
        above, below = grey[max(y - radius, 0)], grey[min(y + radius, height - 1)]
        for x in range(width):
            right, left = grey[y, min(x + radius, width - 1)], grey[y, max(x - radius, 0)]
            low, high = np.float32(7) * grey[y, x], np.float32(13) * grey[y, x]
            code = 0
            for neighbour in (below[x], left, above[x], right):
                scaled = np.float32(10) * neighbour
                code = 3 * code + (scaled < low) + 2 * (scaled > high)
            codes[y, x] = code
    return codes


@compiled
def _row_maxima(codes: Ints, weights: Floats, out: Floats) -> int:
    """Write each bin's largest count over each row of windows. Return the number of rows."""
    rows = (len(codes) - _WINDOW) // _STRIDE + 1
    counts = np.empty(out.shape[1], np.float32)
    for row in range(rows):
        for left in range(0, codes.shape[1] - _WINDOW + 1, _STRIDE):
            counts[:] = 0
            for y in range(row * _STRIDE, row * _STRIDE + _WINDOW):
                line, shares = codes[y, left:], weights[left:]
                for x in range(_WINDOW):
                    counts[line[x]] += shares[x]
            for code in range(len(counts)):
                out[row, code] = max(out[row, code], counts[code])
    return rows
