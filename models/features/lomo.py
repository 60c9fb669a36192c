"""LOMO: local maximal occurrence of colours and textures (Liao et al., CVPR 2015)."""

import numpy as np

from models.arrays import Floats
from models.crops import Crop, resize
from models.features.canvas import (
    HEIGHT,
    WIDTH,
    Single,
    centre_weights,
    compiled,
    hue_and_range,
    planes,
)
from models.features.retinex import log, retinex

SIZE = 26_960
SPREAD = 0.25
_ROWS, _LEVELS, _CELL = 40, 3, 5  # A window is two cells by two, and moves by one.
_COLOURS, _TEXTURES = 512, 81
_NEAR, _FAR = _ROWS * _COLOURS, _ROWS * (_COLOURS + _TEXTURES)  # Where the two SILTPs start.
_WEIGHTS = centre_weights(WIDTH, SPREAD)


def lomo(crop: Crop, weights: Floats = _WEIGHTS) -> Floats:
    """Return 26,960 float32 values: HSV, then SILTP at radii 3 and 5, each of unit length.

    A pixel counts for its column's entry in `weights`; all ones gives the paper's feature.
    """
    image = planes(resize(crop, HEIGHT, WIDTH))
    counts = _pyramid(retinex(image), image, weights)
    return _normalised(log(counts + 1))


@compiled
def _normalised(feature: Floats) -> Floats:
    for block in (feature[:_NEAR], feature[_NEAR:_FAR], feature[_FAR:]):
        scale = np.float32(1) / np.sqrt(block @ block)
        for i in range(len(block)):
            block[i] *= scale
    return feature


@compiled
def _pyramid(lit: Floats, image: Floats, weights: Floats) -> Floats:
    out = np.zeros(SIZE, np.float32)
    colours = out[:_NEAR].reshape(_ROWS, -1)
    near, far = out[_NEAR:_FAR].reshape(_ROWS, -1), out[_FAR:].reshape(_ROWS, -1)
    hue, saturation, value, grey = _quantise(lit, image)
    row = 0
    for _ in range(_LEVELS):
        for radius, maxima in ((3, near), (5, far)):
            _row_maxima(_siltp(grey, radius), weights, maxima[row:])
        joint = hue + np.float32(8) * saturation + np.float32(64) * value
        row += _row_maxima(joint, weights, colours[row:])
        hue, saturation = np.floor(_halve(hue)), np.floor(_halve(saturation))
        value, grey = np.floor(_halve(value)), _halve(grey)
        weights = (weights[::2] + weights[1::2]) / np.float32(2)
    return out


@compiled
def _quantise(lit: Floats, image: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """Return hue, saturation and value in eight steps, and the original's 8-bit grey."""
    out = np.empty((4, HEIGHT * WIDTH), np.float32)
    lit, image = lit.reshape(3, -1), image.reshape(3, -1)
    for i in range(HEIGHT * WIDTH):
        turn, span, top = hue_and_range(lit[0, i], lit[1, i], lit[2, i])
        out[0, i] = _eighths(turn, np.float32(6) * span)
        out[1, i], out[2, i] = _eighths(span, top), _eighths(top, np.float32(255))
    for i in range(HEIGHT * WIDTH):
        luma = 2989.0 * image[0, i] + 5870.0 * image[1, i] + 1140.0 * image[2, i]
        out[3, i] = np.floor((luma + 5000.5) / 10000)
    images = out.reshape(4, HEIGHT, WIDTH)
    return images[0], images[1], images[2], images[3]


@compiled
def _eighths(part: Single, whole: Single) -> Single:
    """The added half keeps an exact quotient from rounding down a whole step."""
    steps = (np.float32(8) * part + np.float32(0.5)) / max(whole, np.float32(1))
    return min(np.floor(steps), np.float32(7))


@compiled
def _halve(plane: Floats) -> Floats:
    upper, lower = plane[::2], plane[1::2]
    return (upper[:, ::2] + upper[:, 1::2] + lower[:, ::2] + lower[:, 1::2]) / np.float32(4)


@compiled
def _siltp(grey: Floats, radius: int) -> Floats:
    """Code each pixel by whether four neighbours are 30% darker, 30% brighter or neither."""
    height, width = grey.shape
    stride = width + 2 * radius
    padded = np.empty((height + 2 * radius + 1, stride), np.float32)
    for y in range(len(padded)):
        line, target = grey[min(max(y - radius, 0), height - 1)], padded[y]
        target[:radius], target[radius + width :] = line[0], line[-1]
        for x in range(width):
            target[radius:][x] = line[x]
    flat, first = padded.ravel(), radius * stride + radius
    codes, centre = np.zeros(height * stride, np.float32), flat[first:]
    for step in (radius * stride, -radius, -radius * stride, radius):
        neighbour = flat[first + step :]
        for i in range(len(codes)):
            scaled, own = np.float32(10) * neighbour[i], centre[i]
            darker, brighter = scaled < np.float32(7) * own, scaled > np.float32(13) * own
            codes[i] = (
                np.float32(3) * codes[i] + np.float32(darker) + np.float32(2) * np.float32(brighter)
            )
    return codes.reshape(height, stride)


@compiled
def _row_maxima(codes: Floats, weights: Floats, out: Floats) -> int:
    """Write each bin's largest count over each row of windows. Return the number of rows."""
    rows, columns, bins = len(codes) // _CELL, len(weights) // _CELL, out.shape[1]
    cells = np.empty((2, columns, bins), np.float32)
    for row in range(rows):
        new = cells[row % 2]
        new[:] = 0
        for y in range(row * _CELL, (row + 1) * _CELL):
            for within in range(_CELL):  # Cells take turns, so no sum waits for the one before.
                for column in range(columns):
                    x = np.uint64(column * _CELL + within)
                    new[column, np.uint32(codes[np.uint64(y), x])] += weights[x]
        for column in range(columns - 1 if row else 0):
            best = out[row - 1]
            a, b = cells[0, column], cells[1, column]
            c, d = cells[0, column + 1], cells[1, column + 1]
            for code in range(bins):
                count = a[code] + b[code] + c[code] + d[code]
                best[code] = count if count > best[code] else best[code]
    return rows - 1
