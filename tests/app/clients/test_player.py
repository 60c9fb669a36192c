import struct
from contextlib import closing
from fractions import Fraction

import av
import numpy as np
import pytest
from av.video.reformatter import ColorPrimaries, ColorRange, Colorspace, ColorTrc
from PIL import Image

from app.clients.video.recording import open_frames
from models.crops import Box

COLOURS = np.array([[200, 30, 30], [30, 160, 60], [40, 60, 190], [220, 180, 150]], np.uint8)
STRIPES = np.tile(COLOURS.repeat(16, axis=0), (32, 1, 1))
MARK = Box(40, 4, 48, 12)
MARKED = np.zeros((32, 64, 3), np.uint8)
MARKED[MARK.y1 : MARK.y2, MARK.x1 : MARK.x2] = 255


def write(path, picture, rotation=(), options=None, **declared):
    if isinstance(picture, np.ndarray):
        picture = av.VideoFrame.from_ndarray(picture, "rgb24").reformat(format="yuv420p")
    with av.open(str(path), "w") as container:
        stream = container.add_stream("h264", 10, {"crf": "1", **(options or {})})
        stream.width, stream.height, stream.pix_fmt = 64, 32, picture.format.name
        for name, value in declared.items():
            setattr(stream.codec_context, name, value)
        if rotation:
            stream.set_display_rotation(*rotation)
        container.mux([*stream.encode(picture), *stream.encode()])
    return path


def crop_in_container(path, left, top, right, bottom):
    """Give an MP4 file a clean aperture, as QuickTime does."""
    data = bytearray(path.read_bytes())
    sides = 64 - left - right, 1, 32 - top - bottom, 1, left - right, 2, top - bottom, 2
    box, at = struct.pack(">I4s8i", 40, b"clap", *sides), data.rindex(b"avcC") - 4
    for parent in (b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stsd", b"avc1"):
        size = data.rindex(parent, 0, at) - 4
        struct.pack_into(">I", data, size, struct.unpack_from(">I", data, size)[0] + len(box))
    path.write_bytes(data[:at] + box + data[at:])
    return path


def shown(path, turns=0):
    with closing(open_frames(path, 1, turns)) as frames:
        pixels = next(iter(frames)).pixels()
        assert frames.display.size == pixels.shape[1::-1]
        return pixels, frames.display


def mark(pixels):
    ys, xs = np.nonzero(pixels[..., 0] > 127)
    return Box(xs.min(), ys.min(), xs.max() + 1, ys.max() + 1)


@pytest.mark.parametrize("asked", range(4))
@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("declared", range(4))
def test_a_picture_is_cropped_stretched_mirrored_and_turned(tmp_path, declared, mirrored, asked):
    def upright(pixels):
        return np.rot90(pixels, declared)[:, :: -1 if mirrored else 1]

    wide = {"sample_aspect_ratio": Fraction(2)}
    video = write(tmp_path / "a.mp4", MARKED, (90 * declared, mirrored), **wide)
    pixels, display = shown(crop_in_container(video, 8, 2, 4, 6), asked)

    expected = np.rot90(upright(MARKED[2:-6, 8:-4].repeat(2, axis=1)), -asked)
    assert np.array_equal(pixels > 127, expected > 127)
    stored = mark(np.rot90(upright(MARKED), -asked))
    assert (display.to_stored(mark(pixels)), display.to_shown(stored)) == (stored, mark(pixels))
    assert display.to_file(mark(pixels)) == mark(upright(MARKED))


def test_narrow_pixels_lose_nothing(tmp_path):
    pixels, _ = shown(write(tmp_path / "a.mkv", MARKED, sample_aspect_ratio=Fraction(1, 2)))
    assert np.array_equal(pixels > 127, MARKED.repeat(2, axis=0) > 127)


@pytest.mark.parametrize("turns", range(4))
def test_a_folder_of_frames_is_turned_clockwise_too(tmp_path, turns):
    Image.fromarray(MARKED).save(tmp_path / "1.png")
    pixels, display = shown(tmp_path, turns)
    assert np.array_equal(pixels, np.rot90(MARKED, -turns))
    assert display.to_file(mark(pixels)) == MARK


@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize(("code", "red", "blue"), [(1, 0.2126, 0.0722), (6, 0.299, 0.114)])
def test_the_declared_range_and_matrix_count(tmp_path, code, red, blue, full):
    luma = STRIPES @ [red, 1 - red - blue, blue]
    chroma = [(STRIPES[..., at] - luma) / (2 - 2 * weight) for at, weight in ((2, blue), (0, red))]
    if not full:
        luma, chroma = 16 + luma * 219 / 255, [each * 224 / 255 for each in chroma]
    planes = np.array([luma, chroma[0] + 128, chroma[1] + 128]).round().astype(np.uint8)
    declared = {"colorspace": code, "color_range": ColorRange.JPEG if full else ColorRange.MPEG}
    picture = av.VideoFrame.from_ndarray(planes, "yuv444p")
    pixels, _ = shown(write(tmp_path / "a.mp4", picture, **declared))
    assert pixels[16, 8::16] == pytest.approx(COLOURS, abs=3)


def test_hdr_is_brought_to_ordinary_light_and_colours(tmp_path):
    """PQ as in BT.2100, with white at the 203 nits of BT.2408."""
    wide = [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]]
    light = ((STRIPES / 255) ** 2.4 @ np.transpose(wide) * 0.0203) ** 0.1593
    signal = ((0.8359 + 18.8516 * light) / (1 + 18.6875 * light)) ** 78.84
    picture = av.VideoFrame.from_ndarray((signal * 65535).astype(np.uint16), "rgb48le").reformat(
        format="yuv444p10le", dst_colorspace=Colorspace.BT2020, dst_color_range=ColorRange.MPEG
    )
    declared = {"color_trc": ColorTrc.SMPTE2084, "color_primaries": ColorPrimaries.BT2020}
    pixels, _ = shown(write(tmp_path / "a.mp4", picture, colorspace=9, **declared))
    assert pixels[16, 8::16] == pytest.approx(COLOURS.astype(int), abs=25)  # Untreated, 80.


def test_an_interlaced_picture_shows_one_moment(tmp_path):
    combed = MARKED.copy()
    combed[1::2] = np.roll(MARKED, -30, axis=1)[1::2]
    pixels, _ = shown(write(tmp_path / "a.ts", combed, options={"x264-params": "tff=1"}))
    assert np.array_equal(pixels > 127, MARKED > 127)


def test_a_change_of_size_keeps_the_first(tmp_path):
    with (tmp_path / "a.mjpeg").open("wb") as file:
        for scale in (1, 2):
            Image.fromarray(MARKED).resize((64 * scale, 32 * scale)).save(file, "JPEG")
    with closing(open_frames(tmp_path / "a.mjpeg", 1)) as frames:
        assert [mark(frame.pixels()) for frame in frames] == [MARK, MARK]
