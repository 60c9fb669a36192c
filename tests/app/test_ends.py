"""A track's true ends, which the caller gives with its crops."""

from datetime import datetime

import pytest
from sqlalchemy import select

from app.store import tables
from tests.app.calls import enrol, listed, picture, refusal, try_enrol
from tests.app.stores import both_stores

START, HOUR = 1_790_000_000, 3600


def crop(client, track, first, at, last, **labels):
    times = {"first_seen": first, "captured_at": at, "last_seen": last}
    given = {name: START + time for name, time in times.items() if time is not None}
    return enrol(client, [picture(1)], track=track, **given, **labels)[0]["id"]


def ends(client, **query):
    """What is listed, which must be what the model reads."""
    listing = client.get("/v1/tracks", params=query).json()["tracks"]
    found = {
        one["id"]: tuple(datetime.fromisoformat(one[end]) for end in ("first_seen", "last_seen"))
        for one in listing
    }
    assert found == {one.id: (one.first_seen, one.last_seen) for one in stored(client)}
    return [tuple(time.timestamp() - START for time in both) for both in found.values()]


def stored(client):
    with client.app.state.service.database.read() as connection:
        return connection.execute(select(tables.tracks).order_by(tables.tracks.c.id)).all()


def rename(client, track, *ids):
    client.patch("/v1/sightings", params={"id": ids}, json={"track": track}).raise_for_status()


@both_stores
def test_ends_outlast_deletion_relabelling_merging_and_splitting(client):
    a, b = crop(client, "a", 0, 5, 6), crop(client, "a", None, 8, None)
    c, d = crop(client, "a", 2, 10, 20), crop(client, "b", 30, 35, 40)
    assert ends(client) == ends(client, since=START + 7) == [(0, 20), (30, 40)]
    visit, _ = client.get("/v1/visits").json()["visits"]
    assert visit["tracks"] == client.get("/v1/tracks?track_id=1").json()["tracks"]

    client.delete(f"/v1/sightings/{a}").raise_for_status()
    client.patch(f"/v1/sightings/{b}", json={"person": "ann"}).raise_for_status()
    rename(client, "c", b, c)
    assert ends(client) == [(0, 20), (30, 40)]
    rename(client, "c", d)
    assert ends(client) == [(0, 40)]
    rename(client, "d", d)
    assert ends(client) == [(0, 10), (35, 40)]


@both_stores
def test_a_repeated_key_widens_its_track_and_changes_nothing_else(client):
    crop(client, "a", None, 5, None, key="k")
    before = listed(client)
    crop(client, "b", 1, 5, 9, key="k", person="ann")
    crop(client, "a", 3, 5, 12, key="k")
    crop(client, "a", HOUR, HOUR + 4, HOUR + 9, key="k")  # A repeat with another start time.
    assert (ends(client), listed(client)) == ([(1, 12)], before)


def test_a_long_track_is_one_however_far_apart_its_crops_are(client):
    crop(client, "a", 0, 1, 2)
    crop(client, "a", 0, 3 * HOUR, 4 * HOUR)
    assert ends(client) == [(0, 4 * HOUR)]


@both_stores
def test_a_recording_with_no_time_keeps_its_tracks_offsets(client):
    labels = {"recording": "a.mp4", "track": [1, 1, 2], "offset": [3, 5, 4], "key": [*"abc"]}
    enrol(client, [picture(1)] * 3, **labels)
    assert [(one.first_offset, one.last_offset) for one in stored(client)] == [(3, 5), (4, 4)]
    enrol(client, [picture(1)] * 3, **labels, first_offset=0, last_offset=[9, 9, ""])
    client.delete("/v1/sightings/1").raise_for_status()
    assert [(one.first_offset, one.last_offset) for one in stored(client)] == [(0, 9), (0, 4)]


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"first_seen": START}, "first_seen: it needs captured_at, which image 1"),
        ({"last_seen": START, "captured_at": [START, ""]}, "needs captured_at, which image 2"),
        ({"first_seen": START + 1, "captured_at": START}, "up to 24 hours before it"),
        ({"last_seen": START, "captured_at": [START, START + 1]}, "captured_at of image 2"),
        ({"last_seen": START + 25 * HOUR, "captured_at": START}, "up to 24 hours after it"),
        ({"last_seen": [START] * 3, "captured_at": START}, "once, or once per image"),
        ({"first_offset": 0}, "first_offset: it needs offset"),
        ({"last_offset": 1, "offset": 2}, "last_offset: it must be at the offset"),
    ],
)
def test_ends_must_enclose_the_image(client, fields, words):
    assert words in refusal(try_enrol(client, [picture(1), picture(2)], **fields), 422)
