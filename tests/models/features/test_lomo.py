import numpy as np
import pytest

from models.features.lomo import SIZE, SPREAD, lomo
from tests.models.features.plain import column_weights, hsv_planes, normalised, retinex


def halve(planes):
    *rest, height, width = planes.shape
    return planes.reshape(*rest, height // 2, 2, width // 2, 2).mean(axis=(-3, -1))


def siltp(grey, radius):
    padded = np.pad(grey, radius, mode="edge")
    codes = np.zeros(grey.shape, int)
    for weight, (down, right) in {1: (0, 1), 3: (-1, 0), 9: (0, -1), 27: (1, 0)}.items():
        top, left = radius * (1 + down), radius * (1 + right)
        neighbour = padded[top : top + grey.shape[0], left : left + grey.shape[1]]
        codes += weight * ((10 * neighbour < 7 * grey) + 2 * (10 * neighbour > 13 * grey))
    return codes


def row_maxima(codes, weights, bins):
    for top in range(0, codes.shape[0] - 9, 5):
        windows = [
            np.s_[top : top + 10, left : left + 10] for left in range(0, codes.shape[1] - 9, 5)
        ]
        counts = [np.bincount(codes[at].ravel(), weights[at].ravel(), bins) for at in windows]
        yield np.max(counts, axis=0)


def plain_lomo(image, weights):
    hsv = np.minimum(np.floor(8 * hsv_planes(retinex(image)) + 1e-9), 7)
    grey = np.floor(image @ [0.2989, 0.5870, 0.1140] + 0.5 + 1e-9)
    weights = np.tile(weights, (128, 1))
    colour, near, far = [], [], []
    for _ in range(3):
        colour += row_maxima((hsv[0] + 8 * hsv[1] + 64 * hsv[2]).astype(int), weights, 512)
        near += row_maxima(siltp(grey, 3), weights, 81)
        far += row_maxima(siltp(grey, 5), weights, 81)
        hsv, grey, weights = np.floor(halve(hsv)), halve(grey), halve(weights)
    return np.concatenate([normalised(np.log1p(np.ravel(rows))) for rows in (colour, near, far)])


def test_equal_weights_give_the_papers_feature(canvas):
    ones = np.ones(48, np.float32)
    np.testing.assert_allclose(lomo(canvas, ones), plain_lomo(canvas, ones), atol=1e-6)


def test_the_default_favours_the_middle_columns(canvas):
    np.testing.assert_allclose(lomo(canvas), plain_lomo(canvas, column_weights(SPREAD)), atol=1e-6)


def test_it_is_three_blocks_of_unit_length(crop):
    feature = lomo(crop)
    blocks = np.split(feature, [20_480, 23_720])

    assert (len(feature), SIZE) == (26_960, 26_960)
    assert [np.linalg.norm(block) for block in blocks] == pytest.approx([1, 1, 1], abs=1e-5)
