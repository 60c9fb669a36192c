"""What holds for every feature, on crops that no camera should send but some will."""

import numpy as np
import pytest

from models.features.blocks import block_histograms
from models.features.elf16 import elf16
from models.features.lomo import lomo
from models.features.patches import dense_patches


def blocks(crop):
    return np.concatenate(list(block_histograms(crop).values()))


def noise(height, width):
    return np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)


CROPS = {
    "black": np.zeros((128, 48, 3), np.uint8),
    "white": np.full((128, 48, 3), 255, np.uint8),
    "saturated": noise(128, 48) // 128 * 255,
    "one pixel": noise(1, 1),
    "one row": noise(1, 128),
    "largest": noise(256, 128),
    "mirrored view": noise(128, 48)[:, ::-1],
}


@pytest.mark.parametrize("feature", [lomo, dense_patches, elf16, blocks])
@pytest.mark.parametrize("name", CROPS)
def test_features_are_well_formed_and_leave_the_crop_alone(feature, name):
    before = CROPS[name].copy()
    values = feature(CROPS[name])

    assert (values.shape, values.dtype) == (feature(noise(128, 64)).shape, np.float32)
    assert 0 <= values.min() < values.max() <= 1 + 1e-5
    np.testing.assert_array_equal(CROPS[name], before)
    np.testing.assert_array_equal(feature(before), values)
