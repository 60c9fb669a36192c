import numpy as np
import pytest

from app.clients.errors import SourceError
from app.clients.video.regions import Regions

WINDOW = "0,0 100,0 100,50 0,50"


@pytest.mark.parametrize(
    "text",
    [
        WINDOW,
        "0,0,100,0,100,50,0,50",
        "0,0;100,0;100,50;0,50",
        "[(0, 0), (100, 0), (100, 50), (0, 50)]",
        "0,0,0.5,0,.5,0.5,0,0.5",
    ],
)
def test_someone_is_ignored_by_where_their_feet_are(text):
    outside, on_the_sill = [10, 5, 25, 45], [10, 5, 25, 52]
    in_front, beside = [10, 5, 40, 90], [95, 5, 115, 45]
    boxes = np.array([outside, on_the_sill, in_front, beside], float)
    assert Regions.parse([text]).ignores(boxes, 200, 100).tolist() == [True, True, False, False]


def test_polygons_that_overlap_do_not_cancel():
    mask = Regions.parse([WINDOW, "50,0 150,0 150,50 50,50"]).mask(200, 100)
    assert mask[:50, :150].all()
    assert not mask[51:].any()


@pytest.mark.parametrize("text", ["", "0,0,9,9", "0,0 9,0 9", "0,0 nan,0 9,9", "0,0 1,1 2,2"])
def test_what_is_no_polygon_is_refused(text):
    with pytest.raises(SourceError, match="polygon"):
        Regions.parse([text])
