import hashlib
import os
from datetime import UTC, datetime, timedelta

import av
import numpy as np
import pytest
from typer.testing import CliRunner

from app.cli import cli
from app.clients.client import Client
from app.clients.uploads import Upload
from models.crops import decode, resize
from offline.datasets.drawn import draw_person
from tests.app.calls import picture
from tests.app.clients.processes import eventually
from tests.harness.detector import SIZE, write_detector
from tests.harness.filmed import FPS, film, write_recording

NINE = datetime(2027, 1, 31, 9, tzinfo=UTC)
NOW = datetime.now(UTC)


@pytest.fixture
def run(server, url):
    def run(*arguments):
        command = ["enrol", *map(str, arguments), "--url", url]
        return CliRunner().invoke(cli, command, env={"RESIGHT_KEY": server.admin})

    return run


@pytest.fixture
def enrol(tmp_path, run, door):
    """Three pairs of people, who each take 20 seconds. `change` stands for another tracker."""
    video = tmp_path / "door.mp4"
    rows = np.loadtxt(write_recording(video, range(6), crossing=20), delimiter=",")

    def enrol(*options, change=np.copy, start=NINE):
        np.savetxt(tmp_path / "a.txt", change(rows.copy()), "%d", ",")
        tracks = ["--tracks", tmp_path / "a.txt", "--fps", 1, "--shots", 2]
        timed = ["--start", start.isoformat()] if start else []
        return run(video, "--camera", door, *tracks, *timed, *options)

    enrol.digest = hashlib.sha256(video.read_bytes()).hexdigest()
    return enrol


def other_boxes(rows):
    rows[:, 2:6] += 3, 2, -5, -4
    return rows


def split(rows):
    """The same boxes, but each first track's last frames are another track."""
    rows[(rows[:, 0] >= 19) & (rows[:, 1] == 1), 1] = 11
    return rows


def upside_down(rows):
    rows[:, 2:4] = (162, 258) - rows[:, 2:4] - rows[:, 4:6]
    return rows


def numbers(sightings):
    return {int(each["track"].partition("@")[0]) for each in sightings}


def erase(server, sightings, number):
    track = next(each for each in sightings if numbers([each]) == {number})
    server.http.delete("/v1/sightings", params={"track_id": track["track_id"]}).raise_for_status()


def test_other_tracks_add_nobody_twice_and_bring_nobody_back(enrol, server, gallery):
    enrol()
    erase(server, gallery(), 1)
    before = gallery()
    for options, change in [
        ([], other_boxes),
        ([], split),
        (["--shots", 1], split),
        (["--rotate", 180], upside_down),
        (["--rotate", 180], lambda rows: other_boxes(upside_down(rows))),
        (["--ignore", "0,0 40,0 40,256 0,256"], np.copy),
    ]:
        assert "Enrolled " in enrol(*options, change=change).stdout
        assert gallery() == before


def test_a_repeat_with_other_tracks_succeeds_and_says_what_it_left_out(enrol):
    enrol()
    run = enrol(change=other_boxes)
    assert (run.exit_code, run.stdout) == (0, "Enrolled 0 of 0 images; skipped 0.\n")
    assert "enrolled before with other tracks or --shots, so 6 were left out" in run.stderr


def test_new_tracks_can_replace_the_old_but_for_the_erased(enrol, server, gallery):
    enrol()
    erase(server, gallery(), 1)
    enrol("--undo")
    run = enrol(change=lambda rows: other_boxes(split(rows)))
    assert "may show somebody who was erased" in run.stderr
    assert numbers(gallery()) == {2, 5, 6}  # 3 and 4 follow at once, so either might be 1.


def test_an_interrupted_import_resumes(enrol, server, gallery):
    def kept():
        return sorted((each["key"], each["track"], each["captured_at"]) for each in gallery())

    enrol()
    whole, ids = kept(), [each["id"] for each in gallery()]
    lost = ids[:2] + ids[5:]  # A batch that a later one overtook, half a track, and the rest.
    server.http.delete("/v1/sightings", params={"id": lost, "undo": True}).raise_for_status()
    assert enrol().stdout == "Enrolled 12 of 12 images; skipped 0.\n"
    assert kept() == whole


def test_another_tracker_resumes_beyond_the_first_ones_reach(enrol, gallery):
    enrol(change=lambda rows: rows[rows[:, 1] <= 2])
    enrol(change=other_boxes)
    assert numbers(gallery()) == {1, 2, 5, 6}


def test_whoever_was_ignored_can_be_added_later(enrol, gallery):
    enrol("--ignore", "0,0 1,0 1,0.5 0,0.5")
    assert numbers(gallery()) == {2, 4, 6}
    enrol()
    assert (numbers(gallery()), len(gallery())) == ({1, 2, 3, 4, 5, 6}, 12)


@pytest.mark.parametrize(
    ("doubtful", "spans", "start", "enrolled"),
    [
        (True, [], NINE, set()),
        (False, [(NINE, NINE + timedelta(seconds=5))], NINE, {3, 4, 5, 6}),
        (False, [(NOW, NOW)], None, set()),
        (False, [(NOW - timedelta(days=2),) * 2], None, {1, 2, 3, 4, 5, 6}),
    ],
)
def test_an_old_erasure_bars_whoever_it_could_have_been(
    enrol, tmp_path, gallery, monkeypatch, doubtful, spans, start, enrolled
):
    def after_an_upgrade(*arguments):
        old = {"doubtful": [enrol.digest] * doubtful, "spans": spans if arguments[-1] else []}
        return footage(*arguments).model_copy(update=old)

    footage = Client.footage
    monkeypatch.setattr(Client, "footage", after_an_upgrade)
    os.utime(tmp_path / "door.mp4", (NOW.timestamp() - 86_400,) * 2)
    run = enrol("--shots", 1, start=start)
    assert numbers(gallery()) == enrolled
    assert ("--despite-erasures" in run.stderr) == (len(enrolled) < 6)
    enrol("--shots", 1, "--despite-erasures", start=start)
    assert len(gallery()) == 6


def test_what_expired_comes_back_only_with_a_corrected_time(enrol, server, gallery, door):
    enrol("--shots", 1, start=NOW - timedelta(days=400))
    server.http.put("/v1/retention", json={"cameras": {door: 300}}).raise_for_status()
    eventually(lambda: not gallery(), "the sightings to expire")
    server.http.put("/v1/retention", json={}).raise_for_status()
    enrol("--shots", 1, start=NOW - timedelta(days=400), change=other_boxes)
    assert not gallery()
    enrol("--shots", 1, start=NOW, change=other_boxes)
    assert len(gallery()) == 6


def write_segments(camera, person, start=NINE, layout="%Y-%m-%d/%H/{}/%M.%S.mp4"):
    """Someone who crosses in six seconds, cut as Frigate would. Returns the last file's folder."""
    frames = film([person], 0, SIZE, 6 * FPS)
    for seconds in (0, 2, 4):
        file = camera.parent / f"{start + timedelta(seconds=seconds):{layout}}".format(camera.name)
        (folder := file.parent).mkdir(parents=True, exist_ok=True)
        with av.open(str(file), "w") as container:
            stream = container.add_stream("h264", FPS, {"preset": "veryfast"})
            stream.codec_context.width, stream.codec_context.height = SIZE
            for _ in range(2 * FPS):
                container.mux(stream.encode(av.VideoFrame.from_ndarray(next(frames)[0], "rgb24")))
            container.mux(stream.encode())
    return folder


@pytest.fixture
def detector(tmp_path):
    return "--detector", write_detector(tmp_path / "a.onnx")


def test_a_track_crosses_the_segments_of_a_tree(
    tmp_path, run, detector, server, gallery, door, yard
):
    front = write_segments(tmp_path / "tree" / door, 0)
    write_segments(tmp_path / "tree" / yard, 1)
    (front / "00.06.mp4").write_text("text")

    first = run(tmp_path / "tree", *detector, "--save-tracks", tmp_path / "rows")

    assert (first.exit_code, first.stdout) == (1, "Enrolled 8 of 9 images; skipped 1.\n")
    tracks = server.http.get("/v1/tracks").json()["tracks"]
    assert sorted(each["camera"] for each in tracks) == [door, yard]
    assert tracks[0]["first_seen"] < "2027-01-31T09:00:01"
    assert tracks[0]["last_seen"] > "2027-01-31T09:00:05"
    before = gallery()
    for each in before:
        assert (tmp_path / "tree" / each["recording"]).is_file()
        seconds = int(each["recording"][-6:-4]) + each["offset"]
        assert datetime.fromisoformat(each["captured_at"]) == NINE + timedelta(seconds=seconds)
    rows = np.loadtxt(tmp_path / f"rows/2027-01-31/09/{door}/00.02.mp4.txt", delimiter=",")
    assert rows[:, 0].max() <= 2 * FPS

    assert run(tmp_path / "tree", *detector).stdout == first.stdout
    run(front / "00.02.mp4", *detector)
    (front / "00.00.mp4").unlink()
    run(front, *detector)
    assert gallery() == before


@pytest.mark.parametrize(
    ("layout", "erased"),
    [
        ("%Y-%m-%d/%H/{}/%M.%S.mp4", False),
        ("%Y-%m-%d/%H/{}/%M.%S.mp4", True),
        ("%Y%m%dT%H%M%SZ.mp4", True),
    ],
)
def test_a_segment_alone_is_known_by_the_crops_of_its_neighbours(
    tmp_path, run, detector, server, gallery, door, layout, erased
):
    write_segments(tmp_path / "tree" / door, 4, NINE - timedelta(hours=9, seconds=2), layout)
    options = "--camera", door, "--shots", 1, *detector
    run(tmp_path / "tree", *options)
    (only,) = gallery()
    if erased:
        server.http.delete(f"/v1/sightings/{only['id']}").raise_for_status()
    for file in (tmp_path / "tree").rglob("*.mp4"):
        assert "nobody" not in run(file, *options).stderr
    assert len(gallery()) == (not erased)


def test_a_tree_can_grow_and_lose_files_during_an_import(
    tmp_path, run, detector, gallery, door, monkeypatch
):
    def after_a_clean_up(*arguments):
        (folder / "00.00.mp4").unlink(missing_ok=True)
        return footage(*arguments)

    folder, footage = write_segments(tmp_path / "tree" / door, 5), Client.footage
    monkeypatch.setattr(Client, "footage", after_a_clean_up)
    first = run(tmp_path / "tree", *detector)
    assert (first.exit_code, first.stdout) == (1, "Enrolled 4 of 5 images; skipped 1.\n")
    write_segments(tmp_path / "tree" / door, 6, NINE + timedelta(seconds=20))
    assert run(folder / "00.20.mp4", *detector, "--shots", 1).exit_code == 0
    assert len(gallery()) == 5


def test_a_tree_gets_no_advice_for_files_that_show_nobody(tmp_path, run, detector, door):
    folder = write_segments(tmp_path / "tree" / door, 5)
    write_recording(folder / "30.00.mp4", [1], size=SIZE, crossing=1)
    assert "nobody" not in run(tmp_path / "tree", *detector).stderr
    assert "nobody was found" in run(folder / "30.00.mp4", *detector).stderr


@pytest.mark.parametrize("erased", [False, True])
def test_a_tree_that_was_filed_under_one_camera_adds_nobody(
    tmp_path, run, detector, api, server, gallery, door, yard, erased
):
    """As release 0.2.0 did, whose keys were these."""
    front = write_segments(tmp_path / "tree" / door, 2 + erased)
    key = f"{hashlib.sha256((front / '00.02.mp4').read_bytes()).hexdigest()}/25/126/1/191/127"
    (old,) = api.enrol([Upload("", picture(0), yard, key, track="1@a")]).sightings
    if erased:
        server.http.delete(f"/v1/sightings/{old.id}")
    assert "Enrolled 0 " in run(tmp_path / "tree", *detector).stdout
    assert len(gallery()) == (not erased)


def test_a_sideways_recording_can_be_turned(tmp_path, run, detector, api, gallery, door):
    with av.open(str(tmp_path / "a.mp4"), "w") as container:
        stream = container.add_stream("h264", FPS, {"preset": "veryfast"})
        stream.codec_context.height, stream.codec_context.width = SIZE
        for frame, _ in film([7], 0, SIZE, 60):
            sideways = np.rot90(frame).copy()
            container.mux(stream.encode(av.VideoFrame.from_ndarray(sideways, "rgb24")))
        container.mux(stream.encode())
    command = [tmp_path / "a.mp4", "--camera", door, *detector]
    advice = run(*command, "--ignore", "0,0 1,0 1,1 0,1").stderr
    assert all(each in advice for each in ("nobody was found in a.mp4", "--rotate", "--fps"))
    assert "nobody" not in run(*command, "--rotate", 90).stderr
    crop = decode(api.crop(gallery()[0]["id"]))
    assert np.abs(resize(crop, 16, 8) - resize(draw_person(7), 16, 8).astype(int)).mean() < 15
