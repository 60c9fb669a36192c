import os
from collections import defaultdict
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from app.clients.video.frames import Frame
from app.clients.video.recording import open_frames
from app.clients.video.tracking import Tracker, track_recording
from models.detector import Detector, Found

RED, BLUE = (200, 30, 30), (30, 30, 200)


def drawing(people):
    """A frame with blocks of these colours at these places, and their boxes."""
    pixels = np.full((200, 640, 3), 135, np.uint8)
    for colour, x in people:
        pixels[40:160, x : x + 40] = colour
    return pixels, np.array([[x, 40, x + 40, 160] for _, x in people], float).reshape(-1, 4)


def colours_by_track(drawings, fps=10):
    tracker, seen = Tracker(), defaultdict(set)
    for number, people in enumerate(drawings):
        pixels, boxes = drawing(people)
        found = Found(boxes, np.full(len(boxes), 0.9))
        for track, box, _ in tracker.update(Frame(number, number / fps, pixels.view), found).views:
            seen[track].add(next(colour for colour, x in reversed(people) if x == box.x1))
    return list(seen.values())


@pytest.mark.parametrize("fps", [10, 2])
def test_a_walk_is_one_track(fps):
    assert colours_by_track([[(RED, x)] for x in range(10, 590, 100 // fps)], fps) == [{RED}]


def test_a_track_begins_before_it_has_moved_enough_to_get_its_number():
    tracker, steps = Tracker(), []
    for number, x in enumerate([10] * 20 + [*range(10, 210, 10)]):
        pixels, boxes = drawing([(RED, x)])
        steps.append(
            tracker.update(Frame(number, number / 10, pixels.view), Found(boxes, np.ones(1)))
        )
    assert not any(step.views for step in steps[:20])
    assert steps[-1].spans == {"1": (pytest.approx(0, abs=0.15), 3.9)}


def test_a_track_is_split_where_its_appearance_jumps():
    walk = [[(RED if x < 300 else BLUE, x)] for x in range(10, 590, 10)]
    assert colours_by_track(walk) == [{RED}, {BLUE}]


def test_people_who_meet_and_turn_back_are_not_swapped():
    places = [*range(100, 300, 10), *range(300, 100, -10)]
    tracks = colours_by_track([[(RED, x), (BLUE, 600 - x)] for x in places])
    assert tracks == [{RED}, {BLUE}]


def test_someone_who_passes_behind_a_pillar_keeps_their_track():
    walk = [[] if 250 < x < 400 else [(RED, x)] for x in range(10, 590, 10)]
    assert colours_by_track(walk) == [{RED}]


def test_a_poster_is_no_track_even_when_someone_passes_it():
    walk = [[(BLUE, 301 + x % 3), (RED, x)] for x in range(10, 590, 10)]
    assert colours_by_track(walk) == [{RED}]


def test_the_detector_rests_while_nothing_moves_and_a_track_outlasts_the_rest():
    places = [*range(10, 300, 4), *[300] * 250, *range(300, 590, 4)]
    frames = [Frame(n, n / 25, drawing([(RED, x)])[0].view) for n, x in enumerate(places)]
    calls = []

    def detector(pixels, least):
        calls.append(x := np.argmax(pixels[100, :, 0] == RED[0]))
        return Found(np.array([[x, 40, x + 40, 160]], float), np.array([0.9]))

    steps = list(track_recording(detector, frames))
    assert len(calls) <= (len(places) - 250) / 3 + 2
    assert [track for step in steps for track in step.ended] == ["1"]


def test_a_real_crowd_gives_few_tracks(shared_data):
    video = Path(os.environ.get("VTEST", "/usr/share/doc/opencv-doc/examples/data/vtest.avi"))
    if not video.exists():
        pytest.skip("vtest.avi, from Debian's opencv-doc, is not installed or named by VTEST")
    with closing(open_frames(video, None)) as frames:
        steps = track_recording(Detector(shared_data / "detector/yolox_nano.onnx"), frames)
        views = [view.track for step in steps for view in step.views]
    assert 20 <= len(set(views)) <= 35
    assert len(views) > 3800
