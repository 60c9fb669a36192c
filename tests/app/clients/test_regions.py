import numpy as np
import pytest
from PIL import Image

from app.clients.errors import SourceError
from app.clients.video.regions import Regions
from tests.app.clients.processes import resight
from tests.harness.filmed import write_recording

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


def test_a_command_draws_the_polygons_on_the_turned_frame(tmp_path):
    write_recording(tmp_path / "a.mp4", [0], size=(320, 128))
    command = ["regions", tmp_path / "a.mp4", "--out", tmp_path / "a.png", "--rotate", 90]

    run = resight(*command, "--ignore", "0,200 128,200 128,320 0,320")

    assert (run.returncode, "128x320" in run.stdout) == (0, True)
    red, green, _ = np.asarray(Image.open(tmp_path / "a.png"), int).T
    assert np.median((red - green)[:, 200:]) > 50 > np.median((red - green)[:, 100:200])
    outside = resight(*command, "--ignore", "200,0 300,0 300,100")
    assert "polygon 1 lies outside the 128x320 picture" in outside.stderr
