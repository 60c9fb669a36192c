import os
from collections import defaultdict
from contextlib import closing
from itertools import islice, permutations

import numpy as np
import pytest

from app.clients.video.association import Tracker, assign
from app.clients.video.frames import Frame
from app.clients.video.motion import Motion
from app.clients.video.recording import open_frames
from app.clients.video.regions import Regions
from app.clients.video.tracking import track_recording
from benchmarks import tracking
from models.arrays import unit
from models.detector import Detector, Found

RED, BLUE = (200, 30, 30), (30, 30, 200)
OTHER_RED = (201, 30, 30)  # Only a network could tell.


def drawing(people):
    """A frame with blocks of these colours at these places, and their boxes."""
    pixels = np.full((200, 640, 3), 135, np.uint8)
    for colour, x in people:
        pixels[40:160, x : x + 40] = colour
    return pixels, np.array([[x, 40, x + 40, 160] for _, x in people], float).reshape(-1, 4)


def colours_by_track(drawings, fps=10, seconds=None, embed=None):
    tracker, seen = Tracker(embed), defaultdict(set)
    for number, people in enumerate(drawings):
        pixels, boxes = drawing(people)
        frame = Frame(number, seconds[number] if seconds else number / fps, pixels.view)
        for track, box, _ in tracker.update(frame, Found(boxes, np.full(len(boxes), 0.9))).views:
            seen[track].add(next(colour for colour, x in reversed(people) if x == box.x1))
    return list(seen.values())


class BlockDetector:
    """Finds the part of the red block, and of the blue, that each region holds."""

    def __init__(self):
        self.calls = []

    def __call__(self, pixels, least, regions):
        self.calls.append(regions)
        boxes = []
        for x1, y1, x2, y2 in regions:
            for colour in (RED, BLUE):
                ys, xs = np.nonzero((pixels[y1:y2, x1:x2] == colour).all(2))
                if len(xs):
                    boxes.append(
                        [x1 + xs.min(), y1 + ys.min(), x1 + xs.max() + 1, y1 + ys.max() + 1]
                    )
        return Found(np.reshape(boxes, (-1, 4)).astype(float), np.full(len(boxes), 0.9))


def recorded(drawings, fps=4, regions=Regions()):
    """The steps of a recording, and the regions of each call of the detector."""
    frames = [Frame(n, n / fps, drawing(each)[0].view) for n, each in enumerate(drawings)]
    detector = BlockDetector()
    return list(track_recording(detector, frames, regions)), detector.calls


def ended(steps):
    return [track for step in steps for track in step.ended]


def test_each_lead_is_that_of_trying_every_assignment():
    random = np.random.default_rng(0)
    for _ in range(30):
        odds = random.normal(1, 3, (3, 4))
        every = [
            {pair for pair in enumerate(columns) if odds[pair] > 0}
            for columns in permutations(range(4), 3)
        ]

        def total(pairs, odds=odds):
            return sum(odds[pair] for pair in pairs)

        best = max(every, key=total)
        leads = {pair: total(best) - max(total(each - {pair}) for each in every) for pair in best}
        assert assign(odds) == pytest.approx(leads)


@pytest.mark.parametrize("fps", [10, 2, 1])
def test_a_walk_is_one_track(fps):
    assert colours_by_track([[(RED, x)] for x in range(10, 590, 100 // fps)], fps) == [{RED}]


@pytest.mark.parametrize(("fps", "heights_a_second"), [(4, 2.5), (4, 4), (2, 2.5)])
def test_a_runner_is_one_track(fps, heights_a_second):
    run = [[(RED, x)] for x in range(10, 590, int(120 * heights_a_second / fps))]
    assert colours_by_track(run, fps) == [{RED}]


def test_someone_who_stays_after_a_split_gets_a_track_with_crops_from_all_along_it():
    steps, calls = recorded([[], *[[(RED, x)] for x in range(10, 300, 20)], *[[(BLUE, 290)]] * 200])
    assert (ended(steps), len(calls)) == (["1", "2"], 17)
    assert all(step.views[0].promise > 0 for step in steps[30:])


def test_a_track_begins_before_it_has_moved_enough_to_get_its_number():
    steps, _ = recorded([[(RED, x)] for x in [10] * 8 + [*range(10, 210, 25)]])
    assert not any(step.views for step in steps[:8])
    assert steps[-1].spans == {"1": (0, 3.75)}


def test_a_track_is_split_where_its_appearance_jumps():
    walk = [[(RED if x < 300 else BLUE, x)] for x in range(10, 590, 10)]
    assert colours_by_track(walk) == [{RED}, {BLUE}]


def test_people_who_meet_and_turn_back_are_not_swapped():
    places = [*range(100, 300, 10), *range(300, 100, -10)]
    tracks = colours_by_track([[(RED, x), (BLUE, 600 - x)] for x in places])
    assert {frozenset(each) for each in tracks} == {frozenset([RED]), frozenset([BLUE])}


def test_someone_who_passes_behind_a_pillar_keeps_their_track_if_the_network_agrees():
    def embed(crop):
        return unit(np.array([tuple(crop[60, 20]) == each for each in (RED, OTHER_RED)], float))

    def walk(second):
        return [[(RED if x < 300 else second, x)] * (not 250 < x < 350) for x in range(10, 590, 10)]

    assert colours_by_track(walk(RED), embed=embed) == [{RED}]
    assert colours_by_track(walk(OTHER_RED)) == [{RED, OTHER_RED}]
    assert colours_by_track(walk(OTHER_RED), embed=embed) == [{RED}, {OTHER_RED}]


def test_the_network_rests_while_nobody_meets():
    walk = [[(RED, x), (BLUE, x + 200)] for x in range(10, 390, 10)]
    assert colours_by_track(walk, embed=pytest.fail) == [{RED}, {BLUE}]


def test_a_poster_is_no_track_even_when_someone_passes_it():
    walk = [[(BLUE, 301 + x % 3), (RED, x)] for x in range(10, 590, 10)]
    assert colours_by_track(walk) == [{RED}]


def test_a_tripod_is_no_track_however_its_box_wanders():
    tracker, (pixels, boxes) = Tracker(), drawing([(BLUE, 300)])
    for number in range(20):
        found = Found(boxes + 2 * number, np.ones(1))
        assert not tracker.update(Frame(number, number / 4, pixels.view), found).views


def test_someone_who_barely_stands_out_is_a_track_once_they_have_walked():
    dim = 143, 143, 143
    assert colours_by_track([[(dim, x)] for x in range(10, 200, 10)]) == [{dim}]


@pytest.mark.parametrize("step", [0, 10])
def test_a_gap_in_a_recording_ends_every_track(step):
    places = [*range(10, 300, 10), *range(290 + step, 590, 10)]
    frames = [
        Frame(n, n / 4 + 3600 * (n >= 29), drawing([(RED, x)])[0].view)
        for n, x in enumerate(places)
    ]
    steps = list(track_recording(BlockDetector(), frames))
    assert ended(steps) == ["1", "2"]
    assert all(last - first < 10 for step in steps for first, last in step.spans.values())


def test_in_a_time_lapse_one_view_is_a_track():
    poster = BLUE, 500
    drawings = [[poster], [poster], [poster, (RED, 100)], [poster], [poster, (RED, 300)]]
    assert colours_by_track(drawings, fps=0.1) == [{RED}, {RED}]


def test_the_detector_rests_while_nothing_moves_and_a_track_outlasts_the_rest():
    places = [*range(10, 300, 4), *[300] * 250, *range(300, 590, 4)]
    steps, calls = recorded([[(RED, x)] for x in places], fps=25)
    assert len(calls) <= (len(places) - 250) / 6 + 3
    assert ended(steps) == ["1"]


def rain(pixels, random):
    for x, y in random.integers(0, (640, 200), (40, 2)):
        pixels[y : y + 20, x] = 255
    return pixels


def grain(pixels, random):
    return pixels + random.normal(0, 11, (100, 320, 3)).repeat(2, 0).repeat(2, 1)


def exposure(pixels, random):
    return pixels * random.uniform(0.88, 1.12)


@pytest.mark.parametrize("disturb", [rain, grain, exposure])
def test_weather_and_exposure_are_no_motion_but_a_person_in_them_is(disturb):
    motion, random = Motion(), np.random.default_rng(0)

    def change(people):
        pixels = disturb(drawing(people)[0], random).clip(0, 255).astype(np.uint8)
        return motion.change(pixels, Regions())

    looked = [box for _ in range(40) if (moved := change([])) for box in moved.regions]
    assert sum((x2 - x1) * (y2 - y1) for x1, y1, x2, y2 in looked) < 2 * 640 * 200
    assert any(250 < x1 < 300 < 340 < x2 < 390 for x1, _, x2, _ in change([(RED, 300)]).regions)


def test_someone_who_stands_still_is_not_looked_at_and_keeps_their_track():
    arriving = [[(BLUE, x)] for x in range(590, 490, -20)]
    pacing = [[(BLUE, 510), (RED, x)] for x in [*range(10, 300, 10), *range(300, 10, -10)]]
    steps, calls = recorded([[], *arriving, *pacing])
    assert all(x2 < 450 and x2 - x1 < 200 for call in calls[10:] for x1, _, x2, _ in call)
    assert ended(steps) == ["1", "2"]
    assert steps[-1].spans["1"][1] == steps[-1].frame.seconds


def test_people_in_an_ignored_region_make_no_track_and_cost_no_call():
    street = Regions.parse(["0,0 400,0 400,200 0,200"])
    steps, calls = recorded([[(RED, x)] for x in range(10, 350, 20)], regions=street)
    assert (ended(steps), len(calls)) == ([], 1)
    steps, _ = recorded([[(RED, x)] for x in range(10, 590, 20)], regions=street)
    assert min(view.box.x2 for step in steps for view in step.views) > 400


@pytest.fixture
def nano(shared_data):
    return Detector(shared_data / "detector/yolox_nano.onnx")


def pets(shared_data, count, change=np.asarray):
    with closing(open_frames(shared_data / "video/pets-view1.mp4", None)) as frames:
        for frame in islice(frames, count):
            yield frame._replace(pixels=change(frame.pixels()).view)


def test_the_tracks_do_not_depend_on_the_cores(shared_data, nano, monkeypatch):
    def views(cores):
        monkeypatch.setattr(os, "cpu_count", lambda: cores)
        return [step.views for step in track_recording(nano, pets(shared_data, 50))]

    assert views(1) == views(16) != []


def test_small_people_in_4k_are_found(shared_data, nano):
    def in_4k(pixels):
        return np.pad(pixels, [(0, 2160 - 576), (0, 3840 - 768), (0, 0)])

    labels = tracking.read_labels(shared_data / "video/pets-view1.mp4")
    early = {frame: boxes for frame, boxes in labels.items() if frame <= 40}
    got = tracking.score(track_recording(nano, pets(shared_data, 40, in_4k)), early)
    assert got.missed == 0
    assert got.passes >= 5


@pytest.mark.parametrize(
    ("name", "tracks", "missed", "idf1"), [("pets-view1", 40, 0, 0.68), ("mot16-09", 40, 5, 0.33)]
)
def test_real_recordings(shared_data, nano, name, tracks, missed, idf1):
    got = tracking.measure(shared_data / f"video/{name}.mp4", nano)
    assert got.purity >= 0.97
    assert got.tracks <= tracks
    assert got.missed <= missed
    assert got.false <= 1
    assert got.idf1 >= idf1
