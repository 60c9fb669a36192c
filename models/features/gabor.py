"""ELF16's sixteen Gabor filters, each as a blur along its stripes and then a wave across them."""

from typing import NamedTuple

import numpy as np

from models.arrays import Floats, Ints
from models.features.canvas import HEIGHT, WIDTH, compiled

ENVELOPES = [(0.3, 2), (0.4, 1)]
"""Each one's aspect ratio and sigma."""
WAVELENGTHS = (4, 8)
ANGLES = [(0, 1), (-1, 0), (-1, 1), (-1, -1)]
"""One step across the stripes, down and to the right: 0, 90, 45 and 135 degrees."""
FILTERS = len(ENVELOPES) * len(WAVELENGTHS) * len(ANGLES)

# Rows lie end to end with zeros between them, so a step in any direction is one fixed offset.
_STRIDE, _BLUR_ROWS, _WAVE_ROWS = WIDTH + 18, 17, 8
_PLANE = (HEIGHT + 2 * _WAVE_ROWS) * _STRIDE
_TOGETHER, _CACHED = 4, 2048  # Taps in one pass, over this many pixels.
_ANGLES = len(ANGLES)


class _Taps(NamedTuple):
    """Where to read, and with what weights. Each row is padded with zero weights."""

    offsets: Ints
    weights: Floats


def _table(rows: list[tuple[Ints, Floats]]) -> _Taps:
    width = -(-max(len(offsets) for offsets, _ in rows) // _TOGETHER) * _TOGETHER
    offsets, weights = np.zeros((len(rows), width), int), np.zeros((len(rows), width), np.float32)
    for row, (own_offsets, own_weights) in enumerate(rows):
        kept = np.flatnonzero(np.abs(own_weights) > 1e-9)
        offsets[row, : len(kept)], weights[row, : len(kept)] = own_offsets[kept], own_weights[kept]
    return _Taps(offsets, weights)


def _bell(x: Floats, sigma: float, reach: float) -> Floats:
    return np.asarray(np.exp(-0.5 * (x / sigma) ** 2) * (abs(x) <= reach * sigma))


def _design() -> tuple[_Taps, _Taps]:
    """Each envelope and angle has two blurs and two waves.

    A diagonal's steps reach every other pixel, so its second blur starts one pixel to the right.
    """
    blurs: list[tuple[Ints, Floats]] = []
    waves = []
    steps, starts = np.arange(-20, 21), np.array([[0], [1]])
    for aspect, sigma in ENVELOPES:
        for down, right in ANGLES:
            length = np.hypot(down, right)
            across = steps * length + starts * right / length
            along = steps * length - starts * down / length
            blur = _bell(along, sigma / aspect, 2.5)
            blur[1] *= length > 1
            offsets = (_BLUR_ROWS + steps * right) * _STRIDE - steps * down + starts
            blurs += zip(offsets, blur, strict=True)
            offsets = starts * _PLANE + (_WAVE_ROWS + steps * down) * _STRIDE + steps * right
            for wavelength in WAVELENGTHS:
                wave = _bell(across, sigma, 4) * np.cos(2 * np.pi * across / wavelength)
                wave *= blur.any(1, keepdims=True)
                totals = wave * blur.sum(1, keepdims=True)
                wave /= 2 * np.where(wave > 0, totals.clip(min=0).sum(), -totals.clip(max=0).sum())
                waves.append((offsets.ravel(), wave.ravel()))
    return _table(blurs), _table(waves)


_BLURS, _WAVES = _design()


@compiled
def gabor_responses(grey: Floats) -> Floats:
    """Filter a 128x48 image, less its mean, by each envelope, wavelength and angle, in that order.

    A kernel ends 4 sigma across its stripes and 2.5 along them, and its positive and negative
    lobes each sum to one half. Only the first 48 columns of a response mean anything.
    """
    margin = _BLUR_ROWS + _WAVE_ROWS
    padded = np.zeros((HEIGHT + 2 * margin, _STRIDE), np.float32)
    mean = np.float32(grey.mean())
    for y in range(HEIGHT):
        for x in range(WIDTH):
            padded[margin + y, x] = grey[y, x] - mean
    blurred = np.empty((2, _PLANE), np.float32)
    out = np.empty((FILTERS, HEIGHT, _STRIDE), np.float32)
    for row in range(0, FILTERS, 2):
        for start in range(2):
            _correlate(padded.ravel(), _BLURS, row + start, blurred[start])
        for wave in range(2):
            envelope, angle = divmod(row // 2, _ANGLES)
            place = (2 * envelope + wave) * _ANGLES + angle
            _correlate(blurred.ravel(), _WAVES, row + wave, out[place].ravel())
    return out


@compiled
def _correlate(source: Floats, taps: _Taps, row: int, out: Floats) -> None:
    offsets, weights = taps.offsets[row], taps.weights[row]
    out[:] = 0
    for start in range(0, len(out), _CACHED):
        part, rest = out[start : start + _CACHED], source[start:]
        for tap in range(0, len(weights), _TOGETHER):
            if weights[tap] == 0:
                break
            a, b = rest[offsets[tap] :], rest[offsets[tap + 1] :]
            c, d = rest[offsets[tap + 2] :], rest[offsets[tap + 3] :]
            p, q, r, s = weights[tap], weights[tap + 1], weights[tap + 2], weights[tap + 3]
            for i in range(len(part)):
                part[i] += p * a[i] + q * b[i] + r * c[i] + s * d[i]
