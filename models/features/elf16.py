"""ELF16: colour and Gabor histograms over 18 horizontal stripes (Wu et al., WACV 2016)."""

import cv2
import numpy as np
from numpy.typing import NDArray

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
from models.features.gabor import FILTERS, gabor_responses

STRIPES, COLOURS, BINS = 18, 12, 16
CHANNELS = COLOURS + FILTERS
SIZE = STRIPES * CHANNELS * BINS

SPREAD = 0.2
CHROMA_KNEE, TEXTURE_KNEE = 0.06, 3.0
"""Signed values are binned by x / (|x| + knee): finest near zero, where most lie."""

_WEIGHTS = centre_weights(WIDTH, SPREAD)
_LUMA = np.array([0.299, 0.587, 0.114])
_MIXES = np.array(  # Luma, Cb, Cr, I and Q, the last four from -0.5 to 0.5.
    [
        _LUMA,
        ([0, 0, 1] - _LUMA) / 1.772,
        ([1, 0, 0] - _LUMA) / 1.402,
        np.array([0.596, -0.274, -0.322]) / 1.2,
        np.array([0.211, -0.523, 0.312]) / 1.04,
    ],
    np.float32,
)


def elf16(crop: Crop) -> Floats:
    """Return 8,064 float32 values, ordered by stripe, channel and bin. Each histogram sums to 1."""
    image = resize(crop, HEIGHT, WIDTH)
    return _histograms(image, np.asarray(cv2.cvtColor(image, cv2.COLOR_RGB2Lab), np.uint8))


@compiled
def _histograms(image: Crop, lab: Crop) -> Floats:
    colours = _colours(planes(image).reshape(3, -1), planes(lab).reshape(3, -1))
    texture = gabor_responses(colours[5].reshape(HEIGHT, WIDTH))
    bins = np.empty((CHANNELS, HEIGHT * texture.shape[2]), np.uint8)
    for channel in range(6):
        for i in range(HEIGHT * WIDTH):
            bins[channel, i] = _bin(colours[channel, i] * np.float32(BINS / 255))
    for channel in range(6, COLOURS):
        _bin_signed(colours[channel], 255 * CHROMA_KNEE, bins[channel])
    for channel in range(FILTERS):
        _bin_signed(texture[channel].ravel(), TEXTURE_KNEE, bins[COLOURS + channel])

    result = np.zeros((STRIPES, CHANNELS * BINS), np.float32)
    for y in range(HEIGHT):
        stripe = result[y * STRIPES // HEIGHT]
        for x in range(WIDTH):
            weight = _WEIGHTS[x]
            near, far = np.uint64(y * WIDTH + x), np.uint64(y * texture.shape[2] + x)
            for channel in range(COLOURS):
                stripe[np.uint32(channel * BINS + bins[channel, near])] += weight
            for channel in range(COLOURS, CHANNELS):
                stripe[np.uint32(channel * BINS + bins[channel, far])] += weight
    for stripe in result:
        stripe /= stripe[:BINS].sum()
    return result.ravel()


@compiled
def _colours(rgb: Floats, lab: Floats) -> Floats:
    """Return R, G, B, hue, saturation and luma up to 255, then a, b, Cb, Cr, I and Q about zero."""
    out = np.empty((COLOURS, HEIGHT * WIDTH), np.float32)
    one: Single = np.float32(1)
    for i in range(HEIGHT * WIDTH):
        turn, span, top = hue_and_range(rgb[0, i], rgb[1, i], rgb[2, i])
        out[3, i] = np.float32(255 / 6) * turn / max(span, one)
        out[4, i] = np.float32(255) * span / max(top, one)
    for channel in range(3):
        for i in range(HEIGHT * WIDTH):
            out[channel, i] = rgb[channel, i]
    for channel in range(2):
        for i in range(HEIGHT * WIDTH):
            out[6 + channel, i] = lab[1 + channel, i] - np.float32(128)
    for row, channel in enumerate((5, 8, 9, 10, 11)):
        (r, g, b), mixed = _MIXES[row], out[channel]
        for i in range(HEIGHT * WIDTH):
            mixed[i] = r * rgb[0, i] + g * rgb[1, i] + b * rgb[2, i]
    return out


@compiled
def _bin(place: Single) -> np.int32:
    """The nudge puts a zero that rounding left just below zero in the same bin as zero."""
    return np.int32(min(place + np.float32(1e-3), np.float32(BINS - 1)))


@compiled
def _bin_signed(values: Floats, knee: float, out: NDArray[np.uint8]) -> None:
    half = np.float32(BINS / 2)
    for i in range(len(values)):
        out[i] = _bin(half + half * values[i] / (abs(values[i]) + np.float32(knee)))
