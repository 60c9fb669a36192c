import io

import numpy as np
import pytest
from PIL import ExifTags, Image

from models.crops import Box, decode, resize
from models.errors import CropError, ImageTooLargeError, UnsupportedImageError
from offline.datasets.drawn import draw_person

CROP = draw_person(1)
IMAGE = Image.fromarray(CROP)


def encode(image, kind="PNG", **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


@pytest.mark.parametrize(
    ("kind", "options"), [("PNG", {}), ("BMP", {}), ("WEBP", {"lossless": True})]
)
def test_lossless_formats_give_the_same_pixels(kind, options):
    np.testing.assert_array_equal(decode(encode(IMAGE, kind, **options)), CROP, strict=True)


@pytest.mark.parametrize(("mode", "kind"), [("RGB", "JPEG"), ("CMYK", "JPEG"), ("P", "PNG")])
def test_lossy_forms_keep_their_colours(mode, kind):
    image = IMAGE.quantize() if mode == "P" else IMAGE.convert(mode)
    assert np.abs(decode(encode(image, kind, quality=95)).astype(int) - CROP).mean() < 4


@pytest.mark.parametrize("scale", [np.uint8(1), np.uint16(257)], ids=["8-bit", "16-bit"])
def test_grey_fills_all_three_channels(scale):
    grey = CROP[..., 1]
    decoded = decode(encode(Image.fromarray(grey * scale)))
    np.testing.assert_array_equal(decoded, np.dstack([grey] * 3), strict=True)


def test_what_is_transparent_turns_grey():
    alpha = np.full((128, 64), 255, np.uint8)
    alpha[:, :10] = 0
    decoded = decode(encode(Image.fromarray(np.dstack([CROP, alpha]))))

    assert (decoded[:, :10] == 128).all()
    np.testing.assert_array_equal(decoded[:, 10:], CROP[:, 10:])


@pytest.mark.parametrize(("orientation", "turns"), [(3, 2), (6, 1), (8, 3)])
def test_the_image_is_turned_upright_before_the_box_is_cut(orientation, turns):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    data = encode(Image.fromarray(np.rot90(CROP, turns)), exif=exif)

    np.testing.assert_array_equal(decode(data), CROP)
    np.testing.assert_array_equal(decode(data, Box(4, 10, 30, 100)), CROP[10:100, 4:30])


def test_an_overhanging_box_is_clipped():
    np.testing.assert_array_equal(decode(encode(IMAGE), Box(-5, 20, 40, 500)), CROP[20:, :40])


@pytest.mark.parametrize("box", [Box(64, 0, 90, 50), Box(10, 10, 10, 50), Box(30, 50, 10, 10)])
def test_an_empty_box_is_refused(box):
    with pytest.raises(CropError, match="covers none of the 64x128 image"):
        decode(encode(IMAGE), box)


@pytest.mark.parametrize(
    ("size", "kept"), [((1, 1), (1, 1)), ((300, 900), (256, 128)), ((400, 50), (50, 128))]
)
def test_only_sides_beyond_the_kept_size_shrink(size, kept):
    assert decode(encode(Image.new("RGB", size))).shape == (*kept, 3)


def test_shrinking_averages_and_does_not_alias():
    lines = np.zeros((384, 192, 3), np.uint8)
    lines[:, ::3] = 255
    assert (resize(lines, 128, 64) == 85).all()


@pytest.mark.parametrize(
    "data",
    [b"", b"text", encode(IMAGE, "GIF"), encode(IMAGE, "TIFF")],
    ids=["empty", "text", "gif", "tiff"],
)
def test_other_formats_are_refused(data):
    with pytest.raises(UnsupportedImageError, match="not a JPEG, PNG, WebP or BMP"):
        decode(data)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "BMP"])
def test_a_truncated_file_is_refused(kind):
    data = encode(IMAGE, kind)
    with pytest.raises(CropError, match="damaged"):
        decode(data[: len(data) // 2])


def test_too_many_pixels_are_refused_from_the_header_alone():
    header = encode(Image.new("1", (8000, 5001)))[:100]
    with pytest.raises(ImageTooLargeError, match="40,000,000 pixels"):
        decode(header)
