import numpy as np
import pytest
from PIL import ExifTags, Image

from app.api import uploads
from app.gallery.pictures import Picture
from models.crops import decode, upright
from offline.datasets.drawn import draw_person
from tests.app.calls import (
    encode,
    enrol,
    kept_crop,
    learn,
    listed,
    picture,
    refusal,
    search,
    try_enrol,
)


def test_every_kind_of_file_gives_the_upright_person(client):
    colour = Image.fromarray(draw_person(1))
    grey = colour.convert("L")
    turned = Image.Exif()
    turned[ExifTags.Base.Orientation] = 6
    kinds = {
        "JPEG": (encode(colour, "JPEG", quality=95), colour),
        "PNG": (encode(colour), colour),
        "WebP": (encode(colour, "WEBP", quality=95), colour),
        "BMP": (encode(colour, "BMP"), colour),
        "grey": (encode(grey), grey),
        "alpha": (encode(colour.convert("RGBA")), colour),
        "16-bit": (encode(np.asarray(grey).astype(np.uint16) * 257), grey),
        "CMYK": (encode(colour.convert("CMYK"), "JPEG", quality=95), colour),
        "turned": (encode(colour.rotate(90, expand=True), "JPEG", quality=95, exif=turned), colour),
    }
    for kind, (file, expected) in kinds.items():
        kept = kept_crop(client, enrol(client, [file])[0])
        assert np.abs(np.asarray(kept, int) - np.asarray(expected.convert("RGB"))).mean() < 6, kind
        assert kept.info == {}, kind


def test_of_a_frame_only_the_box_is_kept(client):
    frame = np.zeros((300, 400, 3), np.uint8)
    frame[50:178, 100:164] = draw_person(1)
    [sighting] = enrol(client, [encode(frame)], box="100,50,164.2,177.9")
    np.testing.assert_array_equal(kept_crop(client, sighting), draw_person(1))
    learn(client)
    assert search(client, [encode(frame)], box="100,50,164,178") == search(client, [picture(1)])


def test_the_kept_crop_searches_exactly_as_the_upload(client):
    large = encode(Image.fromarray(draw_person(1)).resize((400, 900)), "JPEG")
    sighting = enrol(client, [large, picture(2), picture(3)])[0]
    kept = client.get(f"/v1/sightings/{sighting['id']}/crop")
    assert kept.headers["content-type"] == "image/png"
    learn(client)
    assert search(client, [kept.content]) == search(client, [large])


def test_a_bad_file_is_named_and_nothing_is_stored(client):
    for file, status, cause in [
        (b"", 415, "not a JPEG"),
        (b"some notes", 415, "not a JPEG"),
        (encode(draw_person(1), "GIF"), 415, "not a JPEG"),
        (picture(1)[:500], 422, "damaged"),
        (encode(Image.new("1", (7000, 7000))), 413, "pixels"),
    ]:
        detail = refusal(try_enrol(client, [picture(1), file]), status)
        assert "crop-2" in detail
        assert cause in detail
    assert "crop-1" in refusal(try_enrol(client, [picture(1)], box="500,500,600,700"), 422)
    assert client.get("/v1/cameras").json() == {"cameras": []}
    assert listed(client) == []


def kept_file(upload):
    return Picture.of(decode(upload), upright(upload), upload).file


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_blocks": 2}])
def test_a_small_jpeg_keeps_its_own_compression_and_no_metadata(options):
    exif = Image.Exif()
    exif[ExifTags.Base.Artist] = "private"
    metadata = {"exif": exif, "comment": "private", "xmp": b"private", "icc_profile": b"private"}
    upload = encode(draw_person(1), "JPEG", **options, **metadata) + b"private"
    file = kept_file(upload)
    assert b"private" not in file
    assert len(file) < len(upload)
    np.testing.assert_array_equal(decode(file), decode(upload))


def test_a_jpeg_that_needs_its_metadata_is_kept_as_png():
    upside_down = Image.Exif()
    upside_down[ExifTags.Base.Orientation] = 3
    upload = encode(draw_person(1), "JPEG", exif=upside_down)
    assert kept_file(upload).startswith(b"\x89PNG")
    np.testing.assert_array_equal(decode(kept_file(upload)), decode(upload))


def test_a_frame_is_decoded_once_for_all_its_boxes(client, monkeypatch):
    decoded = []
    monkeypatch.setattr(uploads, "upright", lambda file: decoded.append(file) or upright(file))
    frame = encode(np.hstack([draw_person(1), draw_person(2)]))
    sightings = enrol(client, [frame, picture(3), frame], box=["0,0,64,128", "", "64,0,128,128"])
    assert len(decoded) == 2
    for sighting, person in zip(sightings, (1, 3, 2), strict=True):
        np.testing.assert_array_equal(kept_crop(client, sighting), draw_person(person))
    assert "crop-2" in refusal(try_enrol(client, [frame] * 2, box=["", "200,0,264,128"]), 422)
