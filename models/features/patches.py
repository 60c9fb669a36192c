"""Dense colour histograms and SIFT on a grid of patches (Zhao et al., CVPR 2013)."""

from typing import Any

import cv2
import numpy as np

from models.arrays import Floats, Ints
from models.crops import Crop, resize
from models.features.canvas import HEIGHT, WIDTH, centre_weights, compiled

ROWS, COLUMNS, SIZE = 24, 8, 672
COLUMN_WEIGHTS = centre_weights(COLUMNS, 0.25) / centre_weights(COLUMNS, 0.25).sum()
SCALES = (0.5, 0.75, 1.0)
_PATCH, _BINS, _COLOUR = 10, 32, 288

_TOPS = np.ceil(np.linspace(0, HEIGHT - _PATCH, ROWS)).astype(np.int64)
_LEFTS = np.ceil(np.linspace(0, WIDTH - _PATCH, COLUMNS)).astype(np.int64)

# Opponent colours, scaled and shifted so that each one's range is the histogram's 0 to 32.
_OPPONENT = _BINS * np.array(
    [
        [1 / 510, -1 / 510, 0, 0.5],
        [1 / 1020, 1 / 1020, -2 / 1020, 0.5],
        [3**-0.5 / 765, 3**-0.5 / 765, 3**-0.5 / 765, 0],
    ]
)
_TAPS = np.arange(-2, 3)
_SMOOTH = np.exp(-(_TAPS**2) / 2) / np.exp(-(_TAPS**2) / 2).sum()
_SLOPE = _TAPS * _SMOOTH / np.abs(_TAPS * _SMOOTH).sum()
_DIRECTIONS = np.array([(np.cos(a), np.sin(a)) for a in np.arange(4) * np.pi / 4], np.float32)

# The centres of each patch's four SIFT cells, and how many pixels a cell pools.
_CELL_ROWS, _CELL_COLUMNS = (np.add.outer(s, [0, 3, 5, 7]).ravel() for s in (_TOPS, _LEFTS))
_REACH = 5


def dense_patches(crop: Crop) -> Floats:
    """Return (24, 8, 672) float32: nine colour histograms and three SIFTs, each of unit length."""
    image = resize(crop, HEIGHT, WIDTH)
    out = np.zeros((ROWS, COLUMNS, SIZE), np.float32)
    opponent: Any = cv2.transform(image.astype(np.float32), _OPPONENT)
    for index, scale in enumerate(SCALES):
        small = opponent
        if scale < 1:
            blurred = cv2.GaussianBlur(opponent, (5, 5), 0.6 / scale)
            small = cv2.resize(blurred, None, fx=scale, fy=scale, interpolation=cv2.INTER_NEAREST)
        tops, lefts = (_TOPS * scale).astype(np.int64), (_LEFTS * scale).astype(np.int64)
        _colour_histograms(small, tops, lefts, round(_PATCH * scale), index, out)
    lab = cv2.cvtColor(image, cv2.COLOR_RGB2Lab)
    dx: Any = cv2.sepFilter2D(lab, cv2.CV_32F, _SLOPE, _SMOOTH)
    dy: Any = cv2.sepFilter2D(lab, cv2.CV_32F, _SMOOTH, _SLOPE)
    _sift(_pooled_rows(dx.reshape(HEIGHT, -1), dy.reshape(HEIGHT, -1)), out)
    return out


@compiled
def _normalise(values: Floats, ceiling: float) -> None:
    total = np.float32(0)
    for i in range(len(values)):
        total += values[i] * values[i]
    scale = np.float32(1) / np.sqrt(total)
    for i in range(len(values)):
        values[i] = min(values[i] * scale, np.float32(ceiling))


@compiled
def _colour_histograms(
    image: Floats, tops: Ints, lefts: Ints, side: int, scale: int, out: Floats
) -> None:
    values = image.reshape(len(image), -1)
    bins = np.empty(values.shape, np.uint8)
    for y in range(len(values)):
        for x in range(values.shape[1]):
            # Grey lies exactly on a bin's edge; the nudge stops rounding from choosing its side.
            bins[y, x] = min(np.int32(values[y, x] + np.float32(1e-3)), np.int32(_BINS - 1))
    for row in range(ROWS):
        for column in range(COLUMNS):
            patch = out[row, column, scale * _BINS :]
            for y in range(tops[row], tops[row] + side):
                line = bins[y, 3 * lefts[column] :]
                for x in range(side):
                    for channel in range(3):
                        patch[np.uint32(channel * 3 * _BINS + line[3 * x + channel])] += 1
            for channel in range(3):
                histogram = patch[channel * 3 * _BINS : (channel * 3 + 1) * _BINS]
                _normalise(histogram, 0.2)
                _normalise(histogram, 1.0)


@compiled
def _pooled_rows(dx: Floats, dy: Floats) -> Floats:
    """Pool magnitude * max(0, cos(angle - k * 45 degrees)) ** 9 as (cell row, k, x, channel)."""
    pooled = np.empty((len(_CELL_ROWS), 8 * WIDTH * 3), np.float32)
    recent = np.zeros((_REACH, 8, WIDTH * 3), np.float32)  # Few enough lines to stay in cache.
    lines, inverse = recent.reshape(_REACH, -1), np.empty(WIDTH * 3, np.float32)
    zero = np.float32(0)
    for y in range(HEIGHT):
        maps = recent[y % _REACH]
        for x in range(WIDTH * 3):
            inverse[x] = np.float32(1) / (dx[y, x] ** 2 + dy[y, x] ** 2 + np.float32(1e-6))
        for k in range(4):
            cos, sin = _DIRECTIONS[k]
            for x in range(WIDTH * 3):
                along = dx[y, x] * cos + dy[y, x] * sin
                square = max(along * along * inverse[x], np.float32(1e-4))  # No slow subnormals.
                response = along * (square * square) * (square * square)
                maps[k, x], maps[k + 4, x] = max(response, zero), max(-response, zero)
        for cell in range(len(_CELL_ROWS)):
            if _CELL_ROWS[cell] == y - _REACH // 2:
                _triangle(lines, y, pooled[cell])
    return pooled


@compiled
def _triangle(lines: Floats, last: int, out: Floats) -> None:
    """Pool the five lines up to `last` with a triangle of half-width 2.5. Lines wrap around."""
    count = len(lines)
    a, b, c = lines[(last - 4) % count], lines[(last - 3) % count], lines[(last - 2) % count]
    d, e = lines[(last - 1) % count], lines[last % count]
    for i in range(len(out)):
        out[i] = np.float32(0.2) * (a[i] + e[i]) + np.float32(0.6) * (b[i] + d[i]) + c[i]


@compiled
def _sift(pooled: Floats, out: Floats) -> None:
    """Pool (cell row, k, x, channel) along x, and write (channel, cell x, cell y, k) per patch."""
    floors = np.array([255, 79, 80], np.float32) * np.float32(1e-6)  # 1e-6 of each Lab range.
    columns = np.zeros((WIDTH + _REACH // 2, 3 * 32), np.float32)  # Ends in a margin of zeros.
    turned, cells = columns.reshape(-1, 32), np.empty((4, 3 * 32), np.float32)
    for row in range(ROWS):
        source = pooled[4 * row : 4 * row + 4].reshape(32, WIDTH * 3)
        for x in range(WIDTH * 3):
            for i in range(32):
                turned[x, i] = source[i, x]
        for column in range(COLUMNS):
            for x in range(4):
                _triangle(columns, _CELL_COLUMNS[4 * column + x] + _REACH // 2, cells[x])
            for channel in range(3):
                sift = out[row, column, _COLOUR + 128 * channel : _COLOUR + 128 * (channel + 1)]
                for x in range(4):
                    cell, target = cells[x, 32 * channel :], sift[32 * x :]
                    for i in range(32):
                        target[i] = cell[i] + floors[channel]
                _normalise(sift, 1.0)
