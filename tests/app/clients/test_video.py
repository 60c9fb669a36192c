import re
from contextlib import closing

import av
import numpy as np
import pytest
from PIL import Image

from app.clients.errors import SourceError
from app.clients.video.recording import open_frames
from models.crops import decode
from offline.datasets.drawn import draw_person
from tests.app.calls import picture
from tests.app.clients.processes import ROOT, best_match, resight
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


def test_a_video_is_read_upright_by_its_own_timestamps(tmp_path):
    with av.open(str(tmp_path / "phone.mp4"), "w") as container:
        stream = container.add_stream("h264", 10)
        stream.width, stream.height = 64, 32
        stream.set_display_rotation(90)
        for tick in (0, 1, 7):
            pixels = np.zeros((32, 64, 3), np.uint8)
            pixels[:, 32:] = 255
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
            frame.pts = tick
            container.mux(stream.encode(frame))
        container.mux(stream.encode())

    with closing(open_frames(tmp_path / "phone.mp4", None)) as frames:
        pixels, seconds = frames.read(3)
        assert (frames.size, seconds) == ((32, 64), pytest.approx(0.7))
        assert pixels[:30].min() > 200  # A quarter turn anticlockwise brings the right to the top.
        with pytest.raises(SourceError, match="after frame 3"):
            frames.read(4)


def test_a_folder_may_count_from_zero_without_padding(tmp_path):
    for number in range(11):
        Image.new("L", (4, 4), number).save(tmp_path / f"cam2_frame{number}.PNG")
    pixels, seconds = open_frames(tmp_path, 5).read(11)
    assert (pixels.max(), seconds) == (10, 2)


@pytest.mark.parametrize(
    ("names", "inside", "cause"),
    [
        (["a.mp4"], "a.mp4", "not a video"),
        (["a.png"], "", "no numbered images"),
        (["a1.png", "b1.png"], "", "the same number"),
        (["1.png"], "", "give --fps"),
    ],
)
def test_what_is_not_a_recording_is_refused(tmp_path, names, inside, cause):
    for name in names:
        (tmp_path / name).write_text("text")
    with pytest.raises(SourceError, match=cause):
        open_frames(tmp_path / inside, None)


def test_the_documented_live_feed(server, url, monkeypatch, door, yard):
    monkeypatch.setenv("RESIGHT_URL", url)
    monkeypatch.setenv("RESIGHT_KEY", server.key)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/video.md").read_text(), re.DOTALL)
    page = {}
    exec(code, page)

    def feed(camera, view, people):
        ((frame, boxes),) = film(people, view, (100, 384), 1)
        rows = np.array([[*box, track] for track, box in boxes.items()], np.float32)
        return [page["enrol"](camera, frame[..., ::-1], row[4], row[:4]) for row in rows]

    with page["resight"]:
        at_the_door, (in_the_yard,) = feed(door, 0, [1, 2, 3]), feed(yard, 1, [2])
        assert page["seen_elsewhere"](in_the_yard)[0]["sighting"]["id"] == at_the_door[1]
