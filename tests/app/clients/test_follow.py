import os
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import psutil
import pytest

from app.clients.errors import SourceError, UnavailableError
from app.clients.uploads import Upload
from app.clients.video import live, streams
from app.clients.video.cameras import CameraFile
from app.clients.video.frames import Frame
from app.clients.video.regions import Regions
from app.clients.video.selection import View
from models.crops import Box
from tests.app.clients.processes import RESIGHT, Daemon, eventually, resight
from tests.harness.detector import SIZE, write_detector
from tests.harness.filmed import write_recording
from tests.harness.rtsp import PASSWORD, Cameras, write_certificate


@pytest.fixture
def video(tmp_path):
    if not shutil.which("mediamtx"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("mediamtx is not installed")
    write_recording(tmp_path / "a.mp4", [0, 1], size=SIZE, crossing=60)
    return tmp_path / "a.mp4"


@pytest.fixture
def cameras(tmp_path, video):
    certificate = write_certificate(tmp_path / "camera.pem", "/CN=camera")
    with Cameras(tmp_path, video, 2, certificate) as cameras:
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


def test_a_file_of_cameras_can_be_edited_and_one_that_fails_spares_the_rest(
    tmp_path, cameras, url, gallery, door, yard
):
    plain, secure = cameras.addresses[0], cameras.secure[1]
    (file := tmp_path / "cameras.toml").write_text(f"""
        [cameras]
        {door} = {{ address = "{plain}", ignore = ["0,0 1,0 1,1 0,1"] }}
        {yard} = {{ address = "{secure}", certificate = "camera.pem" }}
        shed = "{plain.replace("@", "-not@")}"
        gate = {{ address = "{secure}" }}
    """)
    with following(tmp_path, url, file) as follower:
        eventually(lambda: len({each["track"] for each in gallery()}) > 1, "two tracks")
        assert {each["camera"] for each in gallery()} == {yard}
        file.write_text("[cameras")
        follower.says("going on with the cameras as they were")
        follower.says("shed: Server returned 401")
        follower.says("gate: its certificate is not trusted")
        file.write_text(f'[cameras]\n{door} = "{plain}"')
        follower.says(f"{yard}: looked at")
        eventually(lambda: door in {each["camera"] for each in gallery()}, "the other camera")
        assert follower.said(f"{door}: connected") == 1
        assert not follower.said(PASSWORD)


def test_a_camera_may_speak_only_udp(tmp_path, video):
    stop = threading.Event()
    with Cameras(tmp_path, video, udp=True) as cameras, ThreadPoolExecutor() as pool:
        stream = streams.Stream("door", cameras.addresses[0], turns=1)
        pool.submit(stream.run, stop)
        frame = stream.take(timeout=60)
        stop.set()
    assert frame.pixels().shape[:2] == SIZE


def test_a_listed_cameras_picture_can_be_drawn(tmp_path, cameras):
    entry = f'{{ address = "{cameras.addresses[0]}", rotate = 270, ignore = "0,0 9,0 9,9" }}'
    (tmp_path / "a.toml").write_text(f'[cameras]\ndoor = {entry}\nyard = "rtsp://127.0.0.1:1"')
    command = ["regions", tmp_path / "a.toml", "--out", tmp_path / "a.jpg"]
    assert "door, yard; choose one with --camera" in resight(*command).stderr
    eventually(lambda: "128x320" in resight(*command, "--camera", "door").stdout, "a picture")


def test_an_edit_disturbs_only_the_cameras_that_it_changes(tmp_path, caplog):
    def edit(*lines):
        path.write_text("\n".join(["[cameras]", *lines]))
        unchanged = file.streams()  # It may be half written.
        assert unchanged == edit.streams
        edit.streams = file.streams()
        return edit.streams

    (path := tmp_path / "a.toml").write_text('[cameras]\ndoor = "rtsp://a"\nyard = "rtsp://b"')
    file = CameraFile(path)
    door, yard = edit.streams = file.streams()
    masked = 'door = { address = "rtsp://a", ignore = ["0,0 9,0 9,9"] }'

    same, turned = edit(masked, 'yard = { address = "rtsp://b", rotate = 90 }')
    assert (same, door.regions) == (door, Regions.parse(["0,0 9,0 9,9"]))
    assert turned is not yard
    for fault in ("yard = ", 'yard = "http://secret"', 'a = { address = "rtsp://b", rotate = 1 }'):
        caplog.clear()
        assert edit('door = "rtsp://a"', fault) == file.streams() == [door, turned]
        assert door.regions.polygons
        assert caplog.text.count("as they were") == 1
        assert "secret" not in caplog.text
    assert edit(masked) == [door]
    assert edit() == []
    path.unlink()
    assert file.streams() == []


@pytest.mark.parametrize(
    "ignore",
    [
        '"0,0 9,0 9,9"',
        '["0,0 9,0 9,9"]',
        "[0, 0, 9, 0, 9, 9]",
        "[[0, 0], [9, 0], [9, 9]]",
        "[[0, 0, 9, 0, 9, 9]]",
        "[[[0, 0], [9, 0], [9.0, 9]]]",
    ],
)
def test_a_file_may_spell_a_polygon_as_text_or_numbers(tmp_path, ignore):
    (tmp_path / "a.toml").write_text(f'[cameras.door]\naddress = "rtsp://a"\nignore = {ignore}')
    (stream,) = CameraFile(tmp_path / "a.toml").streams()
    assert stream.regions.polygons == (((0, 0), (9, 0), (9, 9)),)


@pytest.mark.parametrize(
    "command", [["enrol"], ["follow"], ["regions", "x"], ["follow", "x", "--camera", "door"]]
)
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
        '[cameras.door]\naddress = "rtsps://a:secret@b"\nrotate = "left"',
    ],
)
def test_a_bad_file_of_cameras_is_explained_and_not_quoted(tmp_path, text):
    (tmp_path / "a.toml").write_text(text)
    with pytest.raises(SourceError, match=r"must hold a \[cameras\] table") as error:
        CameraFile(tmp_path / "a.toml")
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


@pytest.fixture
def clock(monkeypatch):
    """Its packets are a tenth of a second apart, and never come early."""

    def packets(key_frames, stall=0):
        for tick in range(1000):
            clock.now = max(clock.now, tick / 10 + stall * (tick == 205))
            key = tick % key_frames == 0
            yield SimpleNamespace(dts=tick, time_base=Fraction(1, 10), is_keyframe=key)

    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now, packets=packets, warnings=set())
    monkeypatch.setattr(streams, "time", clock)
    return clock


def test_a_slow_decoder_passes_over_packets_and_resumes_at_key_frames(clock):
    before = -1
    for packet in streams.keeping_up(clock.packets(10), threading.Event(), clock.warnings.add):
        assert clock.now - packet.dts / 10 < 1.2
        assert packet.is_keyframe or packet.dts == before + 1
        before, clock.now = packet.dts, clock.now + 0.3
    assert before > 970
    (warning,) = clock.warnings
    assert "cannot keep up" in warning


@pytest.mark.parametrize(("network", "machine"), [(2, 0), (0, 2), (9, 0)])
def test_a_stall_loses_no_packet_though_key_frames_are_far_apart(clock, network, machine):
    packets, decoded = clock.packets(200, network), 0
    for packet in streams.keeping_up(packets, threading.Event(), clock.warnings.add):
        clock.now += 0.05 + machine * (packet.dts == 205)
        decoded += 1
    assert decoded == 1000
    (warning,) = clock.warnings
    assert "stalled" in warning
