"""Tracks as rows: how they form, what is pooled, what a probe takes, and how an erasure sticks."""

import random
import time
from datetime import datetime

import numpy as np
import pytest
from sqlalchemy import select

from app.gallery import changes
from app.store import tables
from tests.app.calls import (
    enrol,
    found,
    listed,
    on_disk,
    picture,
    post,
    refusal,
    search,
    settle,
    try_enrol,
)
from tests.app.stores import both_stores, on_sqlite

START, HOUR = 1_790_000_000, 3600


def track_ids(client):
    return [one["track_id"] for one in listed(client)]


def check_rows(client):
    """Each track's row and vector are what its sightings give."""
    members = {}
    for one in listed(client, limit=1000):
        members.setdefault(one["track_id"], []).append(one)
    with client.app.state.service.gallery.view() as (connection, matcher, _):
        rows = {row.id: row for row in connection.execute(select(tables.tracks))}
        assert rows.keys() == members.keys()
        stored = connection.scalars(select(tables.track_vectors.c.id)).all()
        for id, own in members.items():
            row, persons = rows[id], {one["person"] for one in own}
            times = [datetime.fromisoformat(one["captured_at"]) for one in own]
            assert {(one["camera"], one["track"]) for one in own} == {(row.camera, row.name)}
            assert (row.sightings, row.first_seen, row.last_seen) == (
                len(own),
                min(times),
                max(times),
            )
            assert row.person == (persons.pop() if len(persons) == 1 else None)
            _, pooled = matcher.vectors.of_tracks(connection, [id])
            assert (id in stored) == (len(own) > 1)
            raw = matcher.vectors.read(connection, [one["id"] for one in own]).embeddings
            for name in raw:
                mean = raw[name].vectors.mean(0)
                np.testing.assert_allclose(pooled.embeddings[name].vectors[0], mean, atol=2e-3)


@both_stores
def test_rows_follow_any_changes(client):
    chance = random.Random(0)
    for _ in range(40):
        ids = [one["id"] for one in listed(client, limit=1000)]
        some = {"id": chance.sample(ids, min(len(ids), chance.randint(1, 4)))}
        if len(ids) < 6 or chance.random() < 0.3:
            labels = {"track": chance.choices(["1", "2", ""], k=3), "person": chance.choice("ab ")}
            times = [START + chance.randrange(4 * HOUR) for _ in range(3)]
            images = [picture(chance.randrange(5)) for _ in range(3)]
            enrol(client, images, chance.choice(["door", "yard"]), captured_at=times, **labels)
        elif chance.random() < 0.3:
            client.delete("/v1/sightings", params=some | {"undo": True}).raise_for_status()
        else:
            labels = {chance.choice(["track", "person"]): chance.choice(["1", "2", None])}
            client.patch("/v1/sightings", params=some, json=labels).raise_for_status()
        check_rows(client)


@both_stores
def test_a_name_that_returns_after_an_hour_is_a_new_track(client):
    for seconds in (0, HOUR, 2 * HOUR + 1, 8 * 24 * HOUR):
        enrol(client, [picture(1)], track="7", captured_at=START + seconds)
    enrol(client, [picture(1)], track="7", captured_at=START, recording="other.mp4", offset=1.5)
    assert track_ids(client) == [1, 1, 2, 3, 4]
    assert [(s["id"], s["offset"]) for s in listed(client, recording="other.mp4")] == [(5, 1.5)]
    by_name = "/v1/sightings?camera=door&track=7"
    for reply in (client.delete(by_name), client.patch(by_name, json={"person": "ann"})):
        assert "track_id" in refusal(reply, 409)
    enrol(client, [picture(1)], track="7", captured_at=START + HOUR + 5)
    client.patch("/v1/sightings?track_id=1", json={"track": "renamed"})
    assert track_ids(client) == [1, 1, 1, 3, 4, 1]
    assert client.delete(f"{by_name}&since={START + 24 * HOUR}").status_code == 204
    assert [one["id"] for one in client.get("/v1/tracks").json()["tracks"]] == [1, 4]


def test_a_track_remembers_whether_its_times_were_given(client):
    enrol(client, [picture(1)] * 3, track=[1, 2, 2], captured_at=[START, int(time.time()), ""])
    with client.app.state.service.database.read() as connection:
        assert connection.scalars(select(tables.sightings.c.timed)).all() == [True, True, False]
        assert connection.scalars(select(tables.tracks.c.timed)).all() == [True, False]


@on_sqlite
def test_a_pooled_vector_keeps_nothing_of_an_erased_crop(client, settings):
    enrol(client, [picture(1), picture(2), picture(3)], track="1")
    with client.app.state.service.database.read() as connection:
        pooled = connection.scalar(select(tables.track_vectors.c.data))
    assert pooled in on_disk(settings.data)
    client.delete("/v1/sightings/2")
    assert pooled[:32] not in on_disk(settings.data)


def test_a_probe_is_a_sighting_a_track_or_a_person(client):
    shots = [picture(1), picture(2), picture(3), picture(4)]
    enrol(client, shots, track=[1, 1, 2, 3], person=["ann", "ann", "ann", ""])
    enrol(client, [picture(n, 1) for n in range(5)], "yard")

    def distances(*images, **fields):
        matches = search(client, images, cameras="yard", **fields)["fused"]["matches"]
        return pytest.approx({m["sighting"]["id"]: m["distance"] for m in matches}, rel=2e-3)

    for fields, used in [
        ({"sighting": 1, "probe": "sighting"}, [0]),
        ({"sighting": [1, 4], "probe": "sighting"}, [0, 3]),
        ({"sighting": 1}, [0, 1]),
        ({"sighting": 1, "probe": "person"}, [0, 1, 2]),
        ({"sighting": 4, "probe": "person"}, [3]),
    ]:
        assert distances(**fields).expected == distances(*(shots[n] for n in used), camera="door")
    assert sorted(found(search(client, sighting=1, probe="sighting", cameras="door"))) == [3, 4]
    assert found(search(client, sighting=1, probe="person", cameras="door")) == [4]
    assert "probe" in refusal(post(client, "/v1/search", shots[:1], probe="track"), 422)


@both_stores
def test_an_erasure_sticks_to_the_pass(client, monkeypatch):
    def status(key, seconds, **fields):
        fields = {"track": "7", "captured_at": START + seconds} | fields
        return try_enrol(client, [picture(1, 0, 1)], key=key, **fields).status_code

    monkeypatch.setattr(changes, "ERASED_AT_ONCE", 1)
    times = [START + n * HOUR for n in range(3)]
    enrol(client, [picture(1)] * 3, track="7", captured_at=times, recording="a.mp4", person="ann")
    client.delete("/v1/persons/ann")
    assert [
        status("b", -5),
        status("b", 2 * HOUR + 5),
        status("b", 99 * HOUR, recording="a.mp4"),
    ] == [410] * 3
    assert [status("c", 4 * HOUR), status("d", 0, track="8"), status("e", 0, camera="yard")] == [
        201
    ] * 3
    assert client.delete("/v1/sightings?camera=door&undo=true").status_code == 204
    assert [status("c", 4 * HOUR), status("b", 0)] == [201, 410]


def test_deleting_one_crop_leaves_its_track_open(client):
    enrol(client, [picture(1)] * 2, track="7", key=["a", "b"])
    client.delete("/v1/sightings/1")
    assert enrol(client, [picture(2)], track="7", key="c")[0]["track_id"] == 1
    reply = client.post("/v1/cameras/door/keys", json={"keys": list("abcd")})
    assert reply.json() == {"erased": ["a"], "enrolled": ["b", "c"]}


@both_stores
def test_an_import_with_the_wrong_time_can_be_put_right(client):
    def send(moment):
        return try_enrol(client, [picture(1)], key="a", track="7", captured_at=moment)

    send(START)
    assert client.delete("/v1/sightings/1?undo=true").status_code == 204
    assert send(5).status_code == 201
    client.put("/v1/retention", json={"days": 30})
    settle(client)
    assert [send(moment).status_code for moment in (5, "", int(time.time()))] == [410, 410, 201]
    client.delete("/v1/cameras/door")
    refusal(send(START), 410)
