import cv2
import numpy as np
import pytest
from scipy.signal import convolve2d

from models.features.elf16 import CHROMA_KNEE, SIZE, SPREAD, TEXTURE_KNEE, elf16
from tests.models.features.plain import column_weights, hsv_planes, moved_mass


def gabor(aspect, wavelength, sigma, degrees):
    """OpenCV's kernel, whose y points down, cut short. Each lobe is scaled to sum to one half."""
    kernel = cv2.getGaborKernel((41, 41), sigma, -np.radians(degrees), wavelength, aspect, 0)
    y, x = np.mgrid[20:-21:-1, -20:21]
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    kernel *= abs(x * cos + y * sin) <= 4 * sigma + 1e-9
    kernel *= abs(y * cos - x * sin) <= 2.5 * sigma / aspect
    positive, negative = kernel.clip(min=0), (-kernel).clip(min=0)
    return (positive / positive.sum() - negative / negative.sum()) / 2


def squash(values, knee):
    return (1 + values / (np.abs(values) + knee)) / 2


def channels(image):
    r, g, b = image.transpose(2, 0, 1) / 255
    hue, saturation, _ = hsv_planes(image)
    luma = 0.299 * r + 0.587 * g + 0.114 * b
    yield from (r, g, b, hue, saturation, luma)

    _, lab_a, lab_b = (cv2.cvtColor(image, cv2.COLOR_RGB2Lab).transpose(2, 0, 1) - 128.0) / 255
    cb, cr = -0.168736 * r - 0.331264 * g + 0.5 * b, 0.5 * r - 0.418688 * g - 0.081312 * b
    i, q = 0.596 * r - 0.274 * g - 0.322 * b, 0.211 * r - 0.523 * g + 0.312 * b
    yield from (squash(chroma, CHROMA_KNEE) for chroma in (lab_a, lab_b, cb, cr, i / 1.2, q / 1.04))

    for shape in [(0.3, 4, 2), (0.3, 8, 2), (0.4, 4, 1), (0.4, 8, 1)]:
        for degrees in (0, 90, 45, 135):
            response = convolve2d(255 * (luma - luma.mean()), gabor(*shape, degrees), "same")
            yield squash(response, TEXTURE_KNEE)


def plain_elf16(image):
    stripes = np.arange(128) * 18 // 128
    weights = np.tile(column_weights(SPREAD), (128, 1))
    result = np.zeros((18, 28, 16))
    for channel, values in enumerate(channels(image)):
        bins = np.minimum(16 * values + 1e-3, 15).astype(int)  # An edge belongs to the bin above.
        for stripe in range(18):
            rows = stripes == stripe
            counts = np.bincount(bins[rows].ravel(), weights[rows].ravel(), 16)
            result[stripe, channel] = counts / counts.sum()
    return result


def test_matches_the_plain_version(canvas):
    actual, expected = elf16(canvas).reshape(18, 28, 16), plain_elf16(canvas)

    # Single precision may put a rare pixel, at most 0.6% of its stripe, in the next bin.
    assert moved_mass(actual, expected) < 0.012
    assert np.isclose(actual, expected, atol=1e-5).mean() > 0.995


def test_every_histogram_sums_to_one(crop):
    feature = elf16(crop)

    assert (len(feature), SIZE) == (8_064, 8_064)
    assert feature.reshape(-1, 16).sum(axis=1) == pytest.approx(1, abs=1e-5)


def test_flat_grey_has_neither_chroma_nor_texture():
    histograms = elf16(np.full((128, 48, 3), 90, np.uint8)).reshape(18, 28, 16)
    assert histograms[:, 6:, 8] == pytest.approx(1)
