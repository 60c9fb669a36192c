import tracemalloc

import cv2
import numpy as np
import pytest

from app.clients.uploads import Upload
from app.clients.video.frames import Frame
from app.clients.video.selection import Selector, Shot, View, promises
from models.crops import Box

BOX = Box(20, 20, 60, 120)
SHARP = np.random.default_rng(0).integers(0, 255, (160, 160, 3), np.uint8)
BLURRED = cv2.blur(SHARP, (5, 5))


def chosen(frames, shots=1, blurred=()):
    """The frames that give crops of each one's first box."""
    selector = Selector(shots)
    for number, boxes in enumerate(frames, 1):
        pixels = BLURRED if number in blurred else SHARP
        promise = promises(np.array(boxes, float), 160, 160)[0]
        selector.see(Frame(number, 0, pixels.view), View("1", boxes[0], promise))
    return [shot.frame for shot in selector.choose()]


@pytest.mark.parametrize("length", [100, 129, 1000])
def test_crops_are_spread_over_the_track(length):
    frames = chosen([[BOX]] * length, shots=4)
    assert len(frames) == 4
    assert min(np.diff(frames)) > length / 8
    assert frames[-1] > length * 2 / 3


def test_a_long_track_gives_crops_from_all_along_it_though_it_is_near_only_once():
    selector = Selector(4)
    for second in range(120):
        view = View("1", BOX, 1 if second < 10 else 0.2)
        selector.see(Frame(second, second, SHARP.view), view)
    assert [shot.frame // 30 for shot in selector.choose()] == [0, 1, 2, 3]


@pytest.mark.parametrize("length", [1, 2, 3])
def test_a_short_track_gives_what_it_has(length):
    assert len(chosen([[BOX]] * length, shots=4)) == length


def test_the_sharp_crop_wins():
    assert chosen([[BOX]] * 4, blurred={1, 3, 4}) == [2]


@pytest.mark.parametrize("poor", [Box(20, 20, 30, 45), Box(-20, 20, 40, 120), Box(0, 20, 40, 120)])
def test_the_large_and_whole_crop_wins(poor):
    assert chosen([[poor]] * 76 + [[BOX]] + [[poor]] * 50) == [77]


def test_someone_in_front_spoils_a_crop_and_someone_behind_does_not():
    hidden, clear = [BOX, Box(30, 30, 70, 130)], [BOX, Box(22, 10, 62, 110)]
    assert chosen([hidden, clear, hidden, hidden], shots=4) == [2]


def test_a_long_track_takes_no_more_memory():
    def peak(length):
        tracemalloc.start()
        chosen(([BOX] for _ in range(length)), shots=4)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(100) + 50_000 > peak(1000)


def test_a_crop_gets_the_ends_of_its_own_pass_as_far_as_the_server_takes_them():
    selector = Selector(1)
    for first, last in [(0, 5), (20, 30), (9000, 200_000)]:
        selector.lasts(first, last)
    early, late = (selector.around(Shot(1, 1, 1, at, None, None)) for at in (2, 9001))
    assert early == (2, 28)
    upload = Upload("", b"", "door", "a", offset=9001).within(*late)
    assert (upload.first_seen, upload.first_offset, upload.last_offset) == (None, 9000, 95_400)
