import tracemalloc
from contextlib import closing
from datetime import UTC, datetime

import cv2
import numpy as np
import pytest

from app.clients.errors import SourceError
from app.clients.video.frames import Frame
from app.clients.video.recording import Recording
from app.clients.video.shortlist import Shortlist
from app.clients.video.tracks import Detection
from models.crops import Box

START = datetime(2027, 1, 1, tzinfo=UTC)
BOX = Box(20, 20, 60, 120)
SHARP = np.random.default_rng(0).integers(0, 255, (160, 160, 3), np.uint8)
BLURRED = cv2.blur(SHARP, (5, 5))


class CameraMode:
    """One frame a second, so that a crop's time tells which frame it came from."""

    size, digest = (160, 160), "scene"

    def __init__(self, blurred=()):
        self._blurred = blurred

    def read(self, number):
        return Frame(BLURRED if number in self._blurred else SHARP, number)


def track(name, frames, box=BOX, wanted=True):
    return [Detection(0, frame, name, box, wanted) for frame in frames]


def chosen(detections, shots=1, blurred=()):
    with closing(Shortlist(detections, CameraMode.size, shots)) as shortlist:
        uploads = list(Recording(CameraMode(blurred), "door", START).best_crops(shortlist))
        assert len(uploads) == shortlist.stretches()
    return [(each.captured_at - START).seconds for each in uploads if each.track.startswith("1@")]


def test_crops_are_spread_over_the_track():
    frames = chosen(track("1", range(1, 101)), shots=4)
    assert [(frame - 1) // 25 for frame in frames] == [0, 1, 2, 3]
    assert min(np.diff(frames)) > 5


@pytest.mark.parametrize("length", [1, 2, 3])
def test_a_short_track_gives_what_it_has(length):
    assert len(chosen(track("1", range(1, length + 1)), shots=4)) == length


def test_the_sharp_crop_wins():
    assert chosen(track("1", range(1, 5)), blurred={1, 3, 4}) == [2]


@pytest.mark.parametrize("poor", [Box(20, 20, 30, 45), Box(-20, 20, 40, 120)])
def test_the_large_and_whole_crop_wins(poor):
    assert chosen(track("1", [1, 3, 4], poor) + track("1", [2])) == [2]


def test_someone_in_front_spoils_a_crop_and_someone_behind_does_not():
    in_front = track("2", [1, 3, 4], Box(30, 30, 70, 130), wanted=False)
    behind = track("3", [2], Box(22, 10, 62, 110))
    assert chosen(track("1", range(1, 5)) + in_front + behind, shots=4) == [2]


def test_a_track_outside_the_frame_is_reported():
    detections = track("1", [1]) + track("2", [1], Box(200, 0, 240, 100))
    with closing(Shortlist(detections, CameraMode.size, 4)) as shortlist:
        assert shortlist.unseen_tracks() == ["2"]


def test_two_recordings_in_one_file_are_refused():
    with pytest.raises(SourceError, match="second box in one frame"):
        Shortlist(track("1", [1, 2, 1]), CameraMode.size, 4)


def test_rows_and_crops_are_not_held_in_memory():
    def peak(frames):
        rows = (Detection(0, frame, str(frame // 40), BOX, True) for frame in range(1, frames))
        tracemalloc.start()
        with closing(Shortlist(rows, CameraMode.size, 1)) as shortlist:
            crops = sum(1 for _ in Recording(CameraMode(), "door", START).best_crops(shortlist))
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert crops == frames // 40
        return most

    assert peak(200) + 100_000 > peak(2000)
