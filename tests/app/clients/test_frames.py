import struct
from contextlib import closing
from datetime import UTC, datetime

import av
import numpy as np
import pytest
from PIL import Image

from app.cli.recordings import list_origins
from app.clients.errors import SourceError
from app.clients.times import TimeReader
from app.clients.video.recording import open_frames, reading

NINE = datetime(2027, 1, 31, 9, tzinfo=UTC)


def write(path, ticks, codec="h264", options=None, **metadata):
    """Ten ticks a second. The top right corner is white, and the rest tells the tick."""
    with av.open(str(path), "w") as container:
        container.metadata.update(metadata)
        stream = container.add_stream(codec, 10, options or {})
        stream.width, stream.height = 64, 32
        for tick in ticks:
            pixels = np.full((32, 64, 3), tick % 40 * 5, np.uint8)
            pixels[:8, 48:] = 255
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
            frame.pts = tick
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def seconds(path):
    with closing(open_frames(path, None)) as frames:
        return [frame.seconds for frame in frames]


def starts(*files):
    origins, _ = list_origins(files[0].parent, files, TimeReader(), "door")
    return {each.path: each.start for each in origins}


def test_a_video_is_timed_by_its_own_timestamps(tmp_path):
    assert seconds(write(tmp_path / "a.mp4", [0, 1, 7])) == pytest.approx([0, 0.1, 0.7])


@pytest.mark.parametrize("first", [0, 36_000])
def test_joined_segments_whose_clock_resets_follow_one_another(tmp_path, first):
    parts = [write(tmp_path / "a.ts", range(at, at + 20)).read_bytes() for at in (first, 0)]
    (tmp_path / "a.ts").write_bytes(b"".join(parts))
    assert seconds(tmp_path / "a.ts") == pytest.approx(np.arange(40) / 10, abs=1e-3)


@pytest.mark.parametrize("reordered", "03")
def test_a_program_stream_need_not_stamp_every_frame(tmp_path, reordered):
    times = seconds(write(tmp_path / "a.mpg", range(30), options={"bf": reordered}))
    assert times == pytest.approx(np.arange(30) / 10, abs=1e-3)


def test_a_title_in_another_encoding_is_no_obstacle(tmp_path):
    video = write(tmp_path / "a.avi", range(3), "mpeg4", title="abcdef")
    video.write_bytes(video.read_bytes().replace(b"abcdef", "摄像机".encode("gbk")))
    assert len(seconds(video)) == 3


@pytest.mark.parametrize("bad", [5, 14])
@pytest.mark.parametrize("reordered", "02")
def test_the_frames_after_a_bad_packet_keep_their_numbers(tmp_path, bad, reordered):
    video = write(tmp_path / "a.mp4", range(40), options={"g": "10", "bf": reordered})
    with av.open(str(video)) as container:
        at = list(container.demux(video=0))[bad].pos
    with video.open("r+b") as file:
        file.seek(at)
        file.write(b"\xff" * 8)
    with closing(open_frames(video, None)) as frames:
        shown = {frame.number: round(frame.pixels()[20, 8, 0] / 5) + 1 for frame in frames}
        assert "damaged" in str(frames.remarks)
    assert [shown[number] for number in range(21, 41)] == list(range(21, 41))


def write_dav(path, ticks, sound_from):
    """Dahua's container, which announces no streams."""

    def chunk(kind, tick, details, data):
        length = 32 + len(details) + len(data)
        date = 27 << 26 | 1 << 22 | 31 << 17 | 9 << 12 | tick // 10
        head = struct.pack("<BxxxIIIHBx", kind, tick, length, date, tick * 100, len(details))
        return b"DHAV" + head + details + data + b"dhav" + struct.pack("<I", length)

    raw = write(path.with_suffix(".h264"), range(ticks), options={"bf": "0"})
    with av.open(str(raw)) as source, path.open("wb") as file:
        for tick, packet in enumerate(filter(lambda each: each.size, source.demux())):
            h264 = bytes([0x80, 0, 8, 4, 0x81, 0, 8, 10])
            file.write(chunk(0xFD if packet.is_keyframe else 0xFC, tick, h264, bytes(packet)))
            if tick >= sound_from:
                file.write(chunk(0xF0, tick, bytes([0x83, 1, 0x0E, 2]), bytes(800)))
    return path


def test_sound_may_start_late(tmp_path):
    times = seconds(write_dav(tmp_path / "a.dav", 120, sound_from=90))
    assert times == pytest.approx(np.arange(120) / 10)


def test_whatever_a_decoder_raises_names_the_file(tmp_path, monkeypatch):
    monkeypatch.setattr(av, "open", lambda *_, **__: [][0])
    with pytest.raises(SourceError, match=r"a\.mp4 cannot be read"), reading(tmp_path / "a.mp4", 1):
        pass


def test_a_folder_may_count_from_zero_without_padding(tmp_path):
    for number in range(11):
        Image.new("L", (4, 4), number).save(tmp_path / f"cam2_frame{number}.PNG")
    *_, last = open_frames(tmp_path, 5)
    assert (last.number, last.pixels().max(), last.seconds) == (11, 10, 2)


def test_frames_of_sixteen_bits_are_scaled_and_not_clipped(tmp_path):
    Image.fromarray(np.array([[0x0100, 0x4000, 0xFFFF]], np.uint16)).save(tmp_path / "1.png")
    (frame,) = open_frames(tmp_path, 5)
    assert frame.pixels().tolist() == [[[1] * 3, [64] * 3, [255] * 3]]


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


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi"])
def test_metadata_need_not_be_utf8(tmp_path, name):
    path = write(tmp_path / name, [0, 1], "mpeg4", title="Hintertuer")
    assert b"Hintertuer" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"Hintertuer", "Hintertür!".encode("latin-1")))
    assert seconds(path) == pytest.approx([0, 0.1])
    assert starts(path) == {path: None}


def test_a_start_is_never_invented(tmp_path, capsys):
    tagged = write(tmp_path / "a.mp4", [0], creation_time="2027-01-31T09:00:00Z")
    bare = write(tmp_path / "20270131.mp4", [0])
    assert starts(tagged, bare) == {tagged: NINE, bare: None}
    assert "starts at 2027-01-31T09:00:00+00:00, by its metadata" in capsys.readouterr().err
    with pytest.raises(SourceError, match="--timezone"):
        starts(tmp_path / "20270131_100000.mp4")
