from datetime import UTC, datetime

import numpy as np
import pytest
from fastapi.testclient import TestClient
from PIL import Image

from app.limits import MAX_IMAGES, MAX_KEY_LENGTH, MAX_NAME_LENGTH
from app.store import cameras
from offline.datasets.drawn import draw_person
from tests.app.calls import encode, enrol, listed, paused_app, picture, refusal, try_enrol
from tests.app.stores import both_stores

pytestmark = both_stores


def test_fields_are_given_once_or_per_image(client):
    sightings = enrol(
        client,
        [picture(1), picture(2)],
        track="42",
        person=["visitor-1", ""],
        captured_at=["2027-01-01T10:00:00+01:00", "1798794000.25"],
    )
    shared = {"camera": "door", "track": "42", "key": None, "condition": "colour"}
    shared |= {"track_id": 1, "recording": None, "offset": None}
    assert sightings == [
        {"id": 1, "person": "visitor-1", "captured_at": "2027-01-01T09:00:00Z", **shared},
        {"id": 2, "person": None, "captured_at": "2027-01-01T09:00:00.250000Z", **shared},
    ]
    assert listed(client) == sightings


def test_the_default_time_is_now(client):
    before = datetime.now(UTC)
    [sighting] = enrol(client, [picture(1)])
    assert before <= datetime.fromisoformat(sighting["captured_at"]) <= datetime.now(UTC)


def test_names_are_trimmed_and_normalised(client):
    [sighting] = enrol(client, [picture(1)], " cafe\u0301 ", person=" invite\u0301-1 ")
    assert (sighting["camera"], sighting["person"]) == ("caf\u00e9", "invit\u00e9-1")
    assert listed(client, person="invite\u0301-1") == [sighting]


def test_bad_fields_are_named_and_nothing_is_stored(client):
    for field, value in [
        ("person", ["a", "b", "c"]),
        ("person", "x" * 201),
        ("person", ".."),
        ("track", "a\0b"),
        ("captured_at", "2027-01-01T09:00:00"),
        ("captured_at", "0001-01-01T00:00:00+12:00"),
        ("captured_at", "nan"),
        ("box", "1,2,3"),
        ("box", "0,0,inf,9"),
        ("box", "30,30,10,60"),
        ("key", "one-for-two-images"),
        ("key", ["same", "same"]),
        ("persn", "visitor-1"),
    ]:
        reply = try_enrol(client, [picture(1), picture(2)], **{field: value})
        assert refusal(reply, 422).startswith(field)
    assert listed(client) == []


def test_the_number_of_images_is_bounded(client):
    assert "images" in refusal(try_enrol(client, [], person="visitor-1"), 422)
    assert str(MAX_IMAGES) in refusal(try_enrol(client, [b"x"] * (MAX_IMAGES + 1)), 400)


def test_a_repeated_key_returns_the_first_sighting(client):
    [first] = enrol(client, [picture(1)], key="a", track="1")
    again = enrol(client, [picture(2), picture(1), picture(3)], key=["b", "a", ""], track="2")
    assert again[1] == first
    assert listed(client) == [first, again[0], again[2]]
    assert enrol(client, [picture(1)], key="a") == [first]


def test_the_longest_key_is_kept_with_the_longest_names(client):
    key = "".join(map(chr, np.random.default_rng(0).integers(0x20000, 0x2A000, MAX_KEY_LENGTH)))
    name = key[:MAX_NAME_LENGTH]
    first = enrol(client, [picture(1)], name, key=key, person=name, track=name)
    assert enrol(client, [picture(1)], name, key=key) == first == listed(client, person=name)


def test_keys_are_local_to_a_camera(client):
    enrol(client, [picture(1)], "door", key="a")
    enrol(client, [picture(2)], "yard", key="a")
    assert len(listed(client)) == 2


def test_a_key_with_another_image_stops_the_whole_request(client):
    first = enrol(client, [picture(1)], key="a")
    reply = try_enrol(client, [picture(3), picture(2)], key=["b", "a"])
    assert "different images" in refusal(reply, 409)
    assert reply.json()["keys"] == ["a"]
    assert listed(client) == first


@pytest.mark.parametrize("path", ["sightings/1", "cameras/door", "persons/visitor-1"])
def test_a_repeated_import_does_not_undo_an_erasure(client, path):
    enrol(client, [picture(1)], key="a", person="visitor-1")
    client.delete(f"/v1/{path}")
    reply = try_enrol(client, [picture(1), picture(2)], key=["a", "b"])
    assert "deleted" in refusal(reply, 410)
    assert reply.json()["keys"] == ["a"]
    assert listed(client) == []


def test_each_crops_condition_is_kept_and_a_blank_one_is_told_of(client):
    person = Image.fromarray(draw_person(1))
    crops = [person, person.convert("L"), person.resize((12, 24)), np.zeros((99, 40, 3), np.uint8)]
    reply = try_enrol(client, [encode(crop) for crop in crops]).json()
    assert [one["condition"] for one in listed(client)] == ["colour", "grey", "tiny", "blank"]
    [warning] = reply["warnings"]
    assert warning.startswith("image 4 (crop-4) is blank")
    assert client.get("/v1/cameras").json() == {"cameras": [{"name": "door", "sightings": 4}]}


def test_the_number_of_cameras_is_bounded(settings):
    with TestClient(paused_app(settings.model_copy(update={"max_cameras": 2}))) as client:
        for camera in ("door", "yard", "door"):
            enrol(client, [picture(1)], camera)
        assert "RESIGHT_MAX_CAMERAS" in refusal(try_enrol(client, [picture(1)], "roof"), 422)
        assert len(listed(client)) == 3
        enrol(client, [encode(np.array(Image.fromarray(draw_person(1)).convert("L")))], "door")
        client.delete("/v1/cameras/yard")
        enrol(client, [picture(1)], "roof")


def test_a_cameras_turnover_sums_the_shares_that_came_and_went(client):
    enrol(client, [picture(1)])
    first, *_ = enrol(client, [picture(2), picture(3), picture(4)])
    client.delete(f"/v1/sightings/{first['id']}")
    with client.app.state.service.database.read() as connection:
        [state] = cameras.states(connection).values()
        assert cameras.sizes(connection) == {"door": 3}
    assert state.turnover == pytest.approx(1 + 3 / 4 + 1 / 4)


def test_a_reply_says_which_images_were_there_already(client):
    enrol(client, [picture(1)], key="a")
    assert try_enrol(client, [picture(2), picture(1)], key=["b", "a"]).json()["repeated"] == [1]


def test_a_caller_is_warned_of_sightings_that_expire_at_once(client):
    def warnings(camera):
        times = ["2001-01-01T00:00:00Z", ""]
        return try_enrol(client, [picture(1)] * 2, camera, captured_at=times).json()["warnings"]

    assert warnings("door") == []
    client.put("/v1/retention", json={"days": 30, "cameras": {"vault": None}})
    assert warnings("vault") == []
    (warning,) = warnings("door")
    assert "delete 1 of these at once" in warning


def test_the_places_of_a_recordings_crops_outlast_them(client):
    source = "a" * 64
    keys = [f"{source}/{frame}/1/2/3/4" for frame in range(4)]
    across = {"recording": ["1.mp4", "2.mp4"], "track_recording": "1.mp4"}
    enrol(client, [picture(1)] * 2, track="7", key=keys[:2], **across)
    enrol(client, [picture(1)] * 3, "yard", track="8", key=[*keys[2:], source])
    client.delete("/v1/sightings?id=2&id=4")
    footage = client.post("/v1/cameras/door/recordings", json={"sources": [source]}).json()
    fields = "key", "track_id", "own", "erased", "track", "recording"
    assert sorted(tuple(one[name] for name in fields) for one in footage["crops"]) == [
        (keys[0], 1, True, False, "7", "1.mp4"),
        (keys[1], 1, True, True, None, None),
        (keys[2], 2, False, False, None, None),
        (keys[3], 2, False, True, None, None),
    ]
    assert footage["doubtful"] == footage["spans"] == []
