import numpy as np
from PIL import ExifTags, Image

from offline.datasets.drawn import draw_person
from tests.app.calls import encode, enrol, kept_crop, listed, picture, refusal, search, try_enrol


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
    assert search(client, [encode(frame)], box="100,50,164,178") == search(client, [picture(1)])


def test_the_kept_crop_searches_exactly_as_the_upload(client):
    large = encode(Image.fromarray(draw_person(1)).resize((400, 900)), "JPEG")
    sighting = enrol(client, [large, picture(2), picture(3)])[0]
    kept = client.get(f"/v1/sightings/{sighting['id']}/crop")
    assert kept.headers["content-type"] == "image/png"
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
