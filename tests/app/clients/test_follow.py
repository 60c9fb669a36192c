import os
import shutil
import threading
import time
from datetime import UTC, datetime
from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import psutil
import pytest

from app.cli.follow import read_cameras
from app.clients.errors import SourceError, UnavailableError
from app.clients.uploads import Upload
from app.clients.video import live, streams
from app.clients.video.frames import Frame
from app.clients.video.selection import View
from models.crops import Box
from tests.app.clients.processes import RESIGHT, Daemon, eventually, resight
from tests.harness.detector import SIZE, write_detector
from tests.harness.filmed import write_recording
from tests.harness.rtsp import PASSWORD, Cameras, write_certificate


@pytest.fixture
def cameras(tmp_path):
    if not shutil.which("mediamtx"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("mediamtx is not installed")
    write_recording(tmp_path / "a.mp4", [0, 1], size=SIZE, crossing=60)
    certificate = write_certificate(tmp_path / "camera.pem", "/CN=camera")
    with Cameras(tmp_path, tmp_path / "a.mp4", 2, certificate) as cameras:
        yield cameras


def following(tmp_path, url, *arguments):
    detector = write_detector(tmp_path / "a.onnx")
    command = [RESIGHT, "follow", *arguments, "--url", url, "--detector", detector]
    return Daemon(command, tmp_path / "log", lambda follower: follower.said("connected"))


def test_a_camera_is_followed_through_an_outage(tmp_path, cameras, url, gallery, door):
    options = ["--camera", door, "--certificate", tmp_path / "camera.pem"]
    with following(tmp_path, url, cameras.secure[0], *options) as follower:
        assert PASSWORD not in str(psutil.Process(follower._process.pid).cmdline())
        eventually(gallery, "a sighting")
        cameras.stop()
        follower.says("Connection refused; trying again")
        back = datetime.now(UTC)
        cameras.start()
        eventually(
            lambda: any(datetime.fromisoformat(each["captured_at"]) > back for each in gallery()),
            "a sighting after the outage",
        )
        follower._process.terminate()
        assert follower._process.wait(60) == 0
        assert not follower.said(PASSWORD)


def test_a_file_names_cameras_and_one_that_fails_spares_the_rest(
    tmp_path, cameras, url, gallery, door, yard
):
    plain, secure = cameras.addresses[0], cameras.secure[1]
    (tmp_path / "cameras.toml").write_text(f"""
        [cameras]
        {door} = "{plain}"
        {yard} = {{ address = "{secure}", certificate = "camera.pem" }}
        shed = "{plain.replace("@", "-not@")}"
        gate = {{ address = "{secure}" }}
    """)
    with following(tmp_path, url, tmp_path / "cameras.toml") as follower:
        eventually(lambda: {each["camera"] for each in gallery()} == {door, yard}, "both cameras")
        follower.says("shed: Server returned 401")
        follower.says("gate: its certificate is not trusted")
        assert not follower.said(PASSWORD)


@pytest.mark.parametrize("command", [["enrol"], ["follow"], ["follow", "x", "--camera", "door"]])
def test_a_mistaken_command_does_not_repeat_the_password(command):
    run = resight(*command, f"rtsp://viewer:{PASSWORD}@127.0.0.1:1/a")
    assert run.returncode == 1
    assert PASSWORD not in run.stderr


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[cameras]",
        'door = "rtsp://a:secret@b"',
        "[cameras]\ndoor = rtsp://a:secret@b",
        '[cameras.door]\nurl = "rtsp://a:secret@b"',
        '[cameras.door]\naddress = "rtsps://a:secret@b"\ncert = "a.pem"',
    ],
)
def test_a_bad_file_of_cameras_is_explained_and_not_quoted(tmp_path, text):
    (tmp_path / "a.toml").write_text(text)
    with pytest.raises(SourceError, match=r"must hold a \[cameras\] table") as error:
        read_cameras(str(tmp_path / "a.toml"), None)
    assert "secret" not in str(error.value)


def test_a_track_with_no_crop_left_still_reports_its_end(api, server, door):
    pixels = np.random.default_rng(0).integers(0, 255, (100, 50, 3), np.uint8)
    began, sent = time.monotonic() - 150, []
    track = live.LiveTrack(1, began)
    reporter = live.Reporter(SimpleNamespace(put=sent.append), door, "1", track)
    for second in range(151):
        track.lasts(began, now := began + second)
        track.see(Frame(second, now, pixels.view), View("1", Box(0, 0, 50, 100), 1))
        reporter.report(now)
    reporter.finish()
    assert len(sent) == 4  # The crop, once a minute, and at the end.

    outbox = live.Outbox(api)
    api.enrol(sent[:1])
    for upload in sent[1:]:
        outbox.put(upload)
    outbox.close()
    outbox.run()
    (stored,) = server.http.get("/v1/tracks").json()["tracks"]
    first, last = (datetime.fromisoformat(stored[end]) for end in ("first_seen", "last_seen"))
    assert (stored["sightings"], (last - first).total_seconds()) == (1, pytest.approx(150))


def test_crops_wait_for_resight_and_the_oldest_give_way(monkeypatch):
    received, failures = [], [UnavailableError("away")] * 2

    def send(_, batch):
        if failures:
            raise failures.pop()
        received.extend(int(upload.key) for upload in batch)
        outbox.close()
        return []

    monkeypatch.setattr(live, "send", send)
    monkeypatch.setattr(live, "_RETRY_SECONDS", 0)
    outbox = live.Outbox(None)
    for number in range(live.MOST_WAITING + 5):
        outbox.put(Upload("", b"", "ab"[number % 2], str(number)))
    outbox.run()
    assert sorted(received) == list(range(5, live.MOST_WAITING + 5))


def test_a_slow_decoder_passes_over_packets_and_resumes_at_key_frames(monkeypatch):
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    monkeypatch.setattr(streams, "time", clock)

    def packets():
        for tick in range(1000):
            clock.now = max(clock.now, tick / 10)
            yield SimpleNamespace(dts=tick, time_base=Fraction(1, 10), is_keyframe=tick % 10 == 0)

    before = -1
    for packet in streams.keeping_up(packets(), threading.Event()):
        assert clock.now - packet.dts / 10 < 1.2
        assert packet.is_keyframe or packet.dts == before + 1
        before, clock.now = packet.dts, clock.now + 0.3
    assert before > 970
