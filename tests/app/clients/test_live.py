import logging
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

from app.clients.errors import UnavailableError
from app.clients.video import live
from app.clients.video.frames import Frame
from app.clients.video.regions import Regions
from app.clients.video.selection import View
from models.crops import Box
from tests.app.clients.processes import eventually
from tests.app.clients.test_tracking import RED, BlockDetector, drawing


def test_a_first_crop_is_sent_at_once_and_the_rest_come_from_all_along_the_track():
    pixels = np.random.default_rng(0).integers(0, 255, (100, 50, 3), np.uint8)
    track, early = live.LiveTrack(4, began=0), []
    for number in range(600):  # Someone who comes closer, and then stays.
        view = View("1", Box(0, 0, 50, 100), 1.03 ** min(number, 50))
        track.see(Frame(number, number / 10, pixels.view), view)
        early += [number for _ in track.early(number / 10)]
    assert early == [3, 23]
    middle, last = sorted(shot.seconds for shot in track.rest())
    assert 15 < middle < 40 < last


def test_falling_behind_is_told_once_and_so_is_catching_up(caplog):
    pace = live.Pace("door")
    with caplog.at_level(logging.INFO):
        for seconds in [0.1] * 50 + [3] + [0.1] * 50:
            pace.took(seconds)
        assert not caplog.messages
        for seconds in [1] * 50 + [0.1] * 50:
            pace.took(seconds)
    behind, recovered = caplog.messages
    assert behind.startswith("door: cannot keep up")
    assert recovered == "door: keeping up again"


@pytest.mark.parametrize("research", [True, False])
def test_the_starters_network_is_used_only_beside_a_research_bundle(monkeypatch, research):
    failures = [UnavailableError("away")]

    def research_only():
        if failures:
            raise failures.pop()
        return research

    monkeypatch.setattr(live, "_RETRY_SECONDS", 0)
    embed = live._network(SimpleNamespace(research_only=research_only), threading.Event())
    assert (embed is not None) == research


class Walk:
    """A stream in which someone comes in and then stands still."""

    def __init__(self, camera):
        self.camera, self.regions, self.received, self.runs = camera, Regions(), 0, 0
        self._began = live.time.monotonic()

    def run(self, stop):
        self.runs += 1
        self.stop = stop
        stop.wait()

    def take(self, timeout):
        self.received += 1
        pixels, _ = drawing([(RED, 25 * min(self.received, 10))])
        return Frame(self.received, self._began + self.received / 4, pixels.view)


def test_cameras_come_and_go_without_disturbing_the_others(monkeypatch):
    sent, stop, (door, yard, shed) = [], threading.Event(), map(Walk, ["door", "yard", "shed"])
    monkeypatch.setattr(live, "send", lambda _, batch: sent.extend(batch) or [])
    monkeypatch.setattr(live, "_CHECK_SECONDS", 0.01)
    monkeypatch.setattr(live, "INTERVAL", 0.01)
    wanted, client = [door, yard], SimpleNamespace(research_only=bool)

    def crops(camera):
        return len({each.key for each in sent.copy() if each.camera == camera})

    with ThreadPoolExecutor() as pool:
        following = pool.submit(live.follow, wanted.copy, BlockDetector(), client, 4, stop)
        try:
            eventually(lambda: min(door.received, yard.received) > 10, "two walks")
            wanted[:] = door, shed
            eventually(lambda: crops("yard") == 4 and shed.received > 10, "the change")
            assert yard.stop.is_set()
            assert crops("door") < 4
        finally:
            stop.set()
        following.result()
    assert (door.runs, crops("door"), crops("shed")) == (1, 4, 4)
