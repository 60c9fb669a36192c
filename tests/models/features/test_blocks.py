from itertools import pairwise

import cv2
import numpy as np
import pytest

from models.features.blocks import block_histograms

CLOCKWISE = [(-1, -1), (-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1)]


def plain_histograms(planes, bins):
    return [
        np.bincount(plane[top : top + 16, left : left + 8].ravel(), minlength=bins) / 128
        for top in range(0, 113, 8)
        for left in range(0, 64, 8)
        for plane in planes
    ]


def plain_lbp(grey):
    """Number the 58 patterns that change at most twice around the circle; the rest share a bin."""
    patterns = [f"{code:08b}" for code in range(256)]
    uniform = [bits for bits in patterns if sum(a != b for a, b in pairwise(bits + bits[0])) <= 2]
    padded = np.pad(grey, 1, mode="edge")
    bins = np.zeros(grey.shape, int)
    for y, x in np.ndindex(grey.shape):
        bits = "".join(str(int(padded[y + 1 + j, x + 1 + i] >= grey[y, x])) for j, i in CLOCKWISE)
        bins[y, x] = uniform.index(bits) if bits in uniform else 58
    return bins


@pytest.mark.parametrize(
    ("name", "conversion"),
    [("rgb", cv2.COLOR_RGBA2RGB), ("hsv", cv2.COLOR_RGB2HSV_FULL), ("ycbcr", cv2.COLOR_RGB2YCrCb)],
)
def test_colour_histograms_match_the_plain_version(crop, name, conversion):
    planes = (cv2.cvtColor(crop, conversion).transpose(2, 0, 1) / 256 * 24).astype(int)
    expected = np.ravel(plain_histograms(planes, 24))

    assert len(expected) == 8_640
    np.testing.assert_array_equal(block_histograms(crop)[name], expected)


def test_lbp_matches_the_plain_version(crop):
    luma = cv2.cvtColor(crop, cv2.COLOR_RGB2YCrCb)[..., 0]
    expected = np.ravel(plain_histograms([plain_lbp(luma)], 59))

    assert len(expected) == 7_080
    np.testing.assert_array_equal(block_histograms(crop)["lbp"], expected)
