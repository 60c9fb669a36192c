import cv2
import numpy as np
from scipy import ndimage

from models.features.patches import dense_patches
from tests.models.features.plain import normalised

# The first pixel of each patch, whose centres are spaced evenly from 5 to length - 5, from 1.
TOPS = np.ceil(np.linspace(5, 123, 24)).astype(int) - 5
LEFTS = np.ceil(np.linspace(5, 43, 8)).astype(int) - 5


def shrink(plane, scale):
    if scale == 1:
        return plane
    blurred = ndimage.gaussian_filter(plane, 0.6 / scale, radius=2, mode="mirror")
    kept = [(np.arange(length * scale) / scale).astype(int) for length in plane.shape]
    return blurred[np.ix_(*kept)]


def plain_colour(image):
    r, g, b = image.astype(float).transpose(2, 0, 1)
    opponents = [
        ((r - g) / 2**0.5, -255 / 2**0.5, 255 / 2**0.5),
        ((r + g - 2 * b) / 6**0.5, -510 / 6**0.5, 510 / 6**0.5),
        ((r + g + b) / 3**0.5, 0, 765),
    ]
    result = np.zeros((24, 8, 3, 3, 32))
    for channel, (plane, low, high) in enumerate(opponents):
        for level, scale in enumerate((0.5, 0.75, 1)):
            position = 32 * (shrink(plane, scale) - low) / (high - low)
            bins = np.minimum(position + 1e-3, 31).astype(int)  # An edge belongs to the bin above.
            side = round(10 * scale)
            for row, column in np.ndindex(24, 8):
                top, left = int(TOPS[row] * scale), int(LEFTS[column] * scale)
                counts = np.bincount(bins[top : top + side, left : left + side].ravel(), None, 32)
                result[row, column, channel, level] = normalised(normalised(counts).clip(max=0.2))
    return result.reshape(24, 8, 288)


def plain_sift(image):
    lab = (cv2.cvtColor(image, cv2.COLOR_RGB2Lab) - np.array([0, 108, 81])) / [255, 79, 80]
    y, x = np.mgrid[-2:3, -2:3]
    slope = x * np.exp(-(x**2 + y**2) / 2)
    slope /= np.abs(slope).sum()
    triangle = 1 - np.abs(np.arange(-2, 3)) / 2.5
    offsets = np.array([-4, -1, 1, 3])
    result = np.zeros((24, 8, 3, 128))
    for channel in range(3):
        dx, dy = (ndimage.correlate(lab[..., channel], k, mode="mirror") for k in (slope, slope.T))
        agreement = np.cos(np.arctan2(dy, dx)[..., None] - np.arange(8) * np.pi / 4)
        maps = np.hypot(dx, dy)[..., None] * np.maximum(agreement, 0) ** 9
        pooled = ndimage.correlate(maps, np.outer(triangle, triangle)[..., None], mode="constant")
        for row, column in np.ndindex(24, 8):
            cells = [
                pooled[TOPS[row] + 4 + j, LEFTS[column] + 4 + i] for i in offsets for j in offsets
            ]
            result[row, column, channel] = normalised(np.ravel(cells) + 1e-6)
    return result.reshape(24, 8, 384)


def test_colour_histograms_match_the_plain_version(canvas):
    agrees = np.isclose(dense_patches(canvas)[..., :288], plain_colour(canvas), atol=1e-5)
    # Single precision may put a rare blurred pixel on the other side of a bin's edge.
    assert agrees.reshape(-1, 32).all(axis=1).mean() > 0.995


def test_sift_matches_the_plain_version(canvas):
    np.testing.assert_allclose(dense_patches(canvas)[..., 288:], plain_sift(canvas), atol=1e-3)


def test_each_patch_has_squared_norm_twelve(crop):
    np.testing.assert_allclose((dense_patches(crop) ** 2).sum(axis=-1), 12, rtol=1e-5)
