import numpy as np
import pytest

from offline.datasets.drawn import draw_person


@pytest.fixture(params=["drawn", "noise"])
def crop(request):
    """A 128x64 crop: a person, whose values cluster, or noise, which reaches most bins."""
    if request.param == "drawn":
        return draw_person(5, camera=1)
    return np.random.default_rng(0).integers(0, 256, (128, 64, 3), np.uint8)


@pytest.fixture
def canvas(crop):
    """The crop at 128x48, which the features take without resizing."""
    return np.ascontiguousarray(crop[:, 8:56])
