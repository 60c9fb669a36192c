import hashlib
import re
from datetime import datetime

import numpy as np
import pytest
from PIL import Image

from app.clients.uploads import Upload
from models.crops import decode
from offline.datasets.drawn import draw_person
from tests.app.calls import picture
from tests.app.clients.processes import ROOT, best_match, resight
from tests.harness.detector import SIZE, write_detector
from tests.harness.filmed import film, write_recording

START = "2027-01-31T09:00:00Z"


def test_a_recording_is_enrolled_once_and_found_from_another_camera(tmp_path, url, gallery, door):
    def enrol(name):
        options = ["--camera", door, "--start", START, "--shots", 2, "--url", url]
        run = resight(
            "enrol", tmp_path / f"{name}.mp4", "--tracks", tmp_path / "first.txt", *options
        )
        assert (run.returncode, run.stdout) == (0, "Enrolled 8 of 8 images; skipped 0.\n")
        return gallery()

    write_recording(tmp_path / "first.mp4", [0, 1, 2, 3])
    write_recording(tmp_path / "next.mp4", [4, 5, 6, 7])
    assert enrol("first") == enrol("first")
    both = enrol("next")  # The same ids, boxes and start, but other people.
    assert (len(both), len({each["track"] for each in both})) == (16, 8)

    (tmp_path / "probe.png").write_bytes(picture(2, camera=1))
    match = best_match(url, tmp_path / "probe.png", "--group-by", "track")
    assert match in both[:8]
    assert match["track"].startswith("3@")
    assert "2027-01-31T09:00:00.64" <= match["captured_at"] < "2027-01-31T09:00:01.28"


def test_a_sequence_gives_exact_crops_and_lists_what_it_lacks(tmp_path, url, gallery, api, door):
    (tmp_path / "img1").mkdir()
    (tmp_path / "seqinfo.ini").write_text("[Sequence]\nframeRate=2\n")
    for number, (frame, _) in enumerate(film([5], 0, (100, 128), 2), 1):
        Image.fromarray(frame).save(tmp_path / "img1" / f"{number:06}.png")
    (tmp_path / "gt.txt").write_text("2,1,37,1,64,128\n9,2,1,1,64,128\n1,3,500,1,64,128\n")

    options = ["--tracks", tmp_path / "gt.txt", "--camera", door, "--start", START, "--url", url]
    run = resight("enrol", tmp_path, *options)

    assert (run.returncode, run.stdout) == (1, "Enrolled 1 of 3 images; skipped 2.\n")
    assert "no image for frame 9" in run.stderr
    assert "track 3: no box of it covers any of the 100x128 frame" in run.stderr
    (sighting,) = gallery()
    assert sighting["captured_at"] == "2027-01-31T09:00:00.500000Z"
    assert np.array_equal(decode(api.crop(sighting["id"])), draw_person(5))


@pytest.fixture
def enrol(tmp_path, url, door):
    """Import a recording of two people."""
    tracks = write_recording(tmp_path / "door.mp4", [0, 1], crossing=40)
    command = ["enrol", tmp_path / "door.mp4", "--camera", door, "--url", url]
    return lambda *more, **variables: resight(*command, "--tracks", tracks, *more, **variables)


def test_a_track_has_the_ends_of_its_boxes_and_not_of_its_crops(enrol, server):
    enrol("--start", START, "--shots", 1)
    tracks = server.http.get("/v1/tracks").json()["tracks"]
    ends = [(one["first_seen"], one["last_seen"]) for one in tracks]
    assert ends == [(START, "2027-01-31T09:00:01.560000Z")] * 2


def test_an_erased_track_stays_erased_whatever_the_options(enrol, server, gallery, door):
    enrol("--start", START, "--shots", 1)
    erased, kept = gallery()
    server.http.delete("/v1/sightings", params={"camera": door, "track": erased["track"]})

    run = enrol("--start", "2027-02-01T09:00:00Z")

    assert "stays erased" in run.stderr
    assert {each["track"] for each in gallery()} == {kept["track"]}


def test_a_track_of_which_only_an_erased_key_is_known_stays_erased(
    enrol, tmp_path, server, api, gallery, door
):
    """That is all that schema 001 kept."""
    digest = hashlib.sha256((tmp_path / "door.mp4").read_bytes()).hexdigest()
    (old,) = api.enrol([Upload("", picture(0), door, f"{digest}/40/96/0/160/128")]).sightings
    server.http.delete(f"/v1/sightings/{old.id}")
    enrol("--start", START)
    assert {each["track"][:2] for each in gallery()} == {"2@"}


def test_a_wrong_start_can_be_put_right(enrol, server, gallery):
    enrol("--start", "2026-01-31T09:00:00Z", "--shots", 1)
    assert enrol("--undo", RESIGHT_KEY=server.admin).stdout == "Took back 2 sightings.\n"
    assert enrol("--start", START, "--shots", 1).returncode == 0
    for each in gallery():
        since = datetime.fromisoformat(each["captured_at"]) - datetime.fromisoformat(START)
        assert (each["recording"], each["offset"]) == ("door.mp4", since.total_seconds())


def test_a_folder_of_recordings_is_tracked_repeated_and_erased(
    tmp_path, server, url, gallery, door
):
    (tmp_path / "day").mkdir()
    for person, name in enumerate(["20270131T090000Z.mp4", "undated.mp4"]):
        write_recording(tmp_path / "day" / name, [person], size=SIZE, crossing=60)
    (tmp_path / "day/broken.mp4").write_text("text")
    options = ["--camera", door, "--url", url]
    enrol = ["enrol", tmp_path / "day", *options, "--detector", write_detector(tmp_path / "a.onnx")]

    run = resight(*enrol, "--save-tracks", tmp_path / "rows")

    assert (run.returncode, run.stdout) == (1, "Enrolled 8 of 9 images; skipped 1.\n")
    assert "starts at 2027-01-31T09:00:00+00:00, by its name" in run.stderr
    assert "undated.mp4 has no start time" in run.stderr
    before = gallery()
    assert before[0]["captured_at"].startswith("2027-01-31T09:00:0")
    server.http.delete("/v1/sightings", params={"camera": door, "track": before[-1]["track"]})
    assert "stays erased" in resight(*enrol).stderr
    saved = ["--tracks", tmp_path / "rows/undated.mp4.txt", "--shots", 9]
    assert "stays erased" in resight("enrol", tmp_path / "day/undated.mp4", *saved, *options).stderr
    assert gallery() == before[:4]


def test_a_failed_download_says_how_to_supply_a_detector(tmp_path):
    write_recording(tmp_path / "a.mp4", [0])
    offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "cache")}
    run = resight("enrol", tmp_path / "a.mp4", "--camera", "door", **offline)
    assert run.returncode == 1
    assert "Downloading the person detector" in run.stderr
    assert "name it with --detector" in run.stderr


def test_the_documented_live_feed(server, url, gallery, monkeypatch, door, yard):
    monkeypatch.setenv("RESIGHT_URL", url)
    monkeypatch.setenv("RESIGHT_KEY", server.key)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/api.md").read_text(), re.DOTALL)
    page = {}
    exec(code, page)

    def feed(camera, view, people):
        ((frame, boxes),) = film(people, view, (100, 384), 1)
        rows = np.array([[*box, track] for track, box in boxes.items()], np.float32)
        return [
            page["enrol"](camera, frame[..., ::-1], 1801386000.5, row[4], row[:4]) for row in rows
        ]

    with page["resight"]:
        at_the_door, (in_the_yard,) = feed(door, 0, [1, 2, 3]), feed(yard, 1, [2])
        assert page["seen_elsewhere"](in_the_yard)[0]["sighting"]["id"] == at_the_door[1]
    assert gallery()[0]["captured_at"] == "2027-01-31T09:00:00.500000Z"
