import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from tests.models.features.plain import retinex


def plain_retinex(image):
    x = image + 1.0
    surrounds = [gaussian_filter(x, (sigma, sigma, 0), mode="nearest") for sigma in (5, 20)]
    reflectance = np.mean([np.log(x) - np.log(surround) for surround in surrounds], axis=0)
    z = (reflectance - reflectance.mean()) / reflectance.std()
    return np.maximum(image, np.clip(105 + 74 * z, 0, 255).round())


def test_matches_the_plain_version_but_for_rounding(canvas):
    errors = np.abs(retinex(canvas) - plain_retinex(canvas))

    assert errors.max() <= 1
    assert errors.mean() < 0.001


@pytest.mark.parametrize(("level", "lifted"), [(0, 105), (37, 105), (200, 200)])
def test_a_flat_image_stays_flat(level, lifted):
    assert np.unique(retinex(np.full((128, 48, 3), level, np.uint8))).tolist() == [lifted]


def test_two_dim_exposures_come_out_nearly_alike(canvas):
    dim, dimmer = canvas // 2, canvas // 4
    gap = np.abs(retinex(dim).astype(int) - retinex(dimmer)).mean()
    assert gap < (dim - dimmer).mean() / 3
