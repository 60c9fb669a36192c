"""Visits, flows and reports, as a caller gets them."""

import csv
import hashlib
import io
import json
import re
import zipfile
from base64 import b64decode
from datetime import UTC, datetime

import numpy as np
import pytest
from sqlalchemy import func, select

from app.jobs import linking
from app.store import tables
from models.site.cutting import obey
from tests.app.calls import enrol, learn, listed, on_disk, picture, post, refusal
from tests.app.stores import both_stores
from tests.app.test_review import answer, pairs, undo

NOON, DAY, PEOPLE = 1_798_804_800, 86_400, 30


def seen(client, who, camera, seconds, **labels):
    images, time = [picture(who, camera == "yard", shot) for shot in range(2)], NOON + seconds
    found = enrol(client, images, camera, track=who, captured_at=[time, time + 1], **labels)
    return [one["id"] for one in found]


def crowd(client):
    """Each walks from the door to the yard. Returns their sightings, by person and camera."""
    found = []
    for view, camera in enumerate(("door", "yard")):
        times = [NOON + 100 * who + 30 * view for who in range(PEOPLE)]
        images = [picture(who, view) for who in range(PEOPLE)]
        stored = enrol(client, images, camera, track=[*range(PEOPLE)], captured_at=times)
        found.append([[one["id"]] for one in stored])
    return list(zip(*found, strict=True))


def visits(client, **query):
    """Each visit's covers, through every page."""
    found, after = [], 0
    while after is not None:
        page = client.get("/v1/visits", params={"limit": 7, "after": after, **query}).json()
        found += [[track["cover"] for track in visit["tracks"]] for visit in page["visits"]]
        after = page["next"]
    return found


@both_stores
def test_visits_are_listed_in_order_of_time_whatever_was_imported_last(client, monkeypatch):
    monkeypatch.setattr(linking, "stage", lambda _: 0)
    seconds = np.random.default_rng(0).integers(0, 5, 30) * 100
    stored = enrol(
        client, [picture(1)] * 30, captured_at=(NOON + seconds).tolist(), track=[*range(15)] * 2
    )
    client.patch("/v1/sightings", params={"id": [1, 2, 16, 17]}, json={"person": "ann"})
    places = {one["id"]: (one["captured_at"], one["id"]) for one in stored}
    expected = sorted(
        visits(client), key=lambda own: min(places[c + n] for c in own for n in (0, 15))
    )
    assert len(expected) == 14
    assert visits(client, sort="time") == expected
    assert visits(client, sort="time", order="newest") == expected[::-1]
    assert "same sort" in refusal(client.get("/v1/visits?sort=time&after=3"), 422)


@both_stores
def test_visits_are_linked_counted_overruled_and_deleted(client):
    people = crowd(client)
    every = [*range(1, 2 * PEOPLE + 1)]
    assert sorted(id for one in visits(client, limit=100) for id in one) == every
    learn(client)
    linked, true = visits(client), [door + yard for door, yard in people]
    right = [one for one in true if one in linked]
    assert len(right) >= 0.8 * PEOPLE
    assert sorted(id for one in linked for id in one) == every
    assert visits(client, order="newest") == linked[::-1]
    assert visits(client, camera="yard") == [yard for _, yard in people]

    flows = client.get("/v1/flows", params={"timezone": "Asia/Kolkata"}).json()
    assert flows["visits"]["low"] <= flows["visits"]["likely"] == len(linked)
    assert [one["hour"][11:] for one in flows["hours"]] == ["17:00:00+05:30", "18:00:00+05:30"]
    assert (flows["moves"][0]["from"], flows["linking"], flows["untimed"]) == ("door", False, 0)
    rows = list(csv.DictReader(io.StringIO(client.get("/v1/flows/export").text)))
    assert sum(int(row["likely"]) for row in rows if row["kind"] == "hour") == len(linked)
    assert client.get("/v1/flows", params={"until": NOON}).json()["visits"]["high"] == 0
    assert "zone" in refusal(client.get("/v1/flows?timezone=Europe"), 422)

    (a, b), (c, _), (e, _) = right[:3]
    rejection, _ = answer(client, [a], [b], same=False), answer(client, [c], [e])
    for _ in range(2):  # At once, and after linking.
        now = {id: one for one in visits(client, limit=100) for id in one}
        assert b not in now[a]
        assert e in now[c]
        learn(client)
    undo(client, rejection)
    learn(client)
    assert [a, b] in visits(client)
    client.delete(f"/v1/sightings/{a}")
    assert a not in [id for one in visits(client, limit=100) for id in one]

    for camera in ("door", "yard"):
        client.delete(f"/v1/cameras/{camera}")
    learn(client)
    with client.app.state.service.database.read() as connection:
        for table in (tables.visits, tables.doubtful_links, tables.unsettled):
            assert connection.scalar(select(func.count()).select_from(table)) == 0


@pytest.mark.parametrize("most", [1, 1000])
def test_a_name_joins_tracks_even_across_windows_but_never_a_silence(client, monkeypatch, most):
    monkeypatch.setattr(linking, "MOST_TRACKS", most)
    monkeypatch.setattr(linking, "MOST_DUE", most)
    late, early, tomorrow = (
        seen(client, who, "door", seconds, person="ann")[0]
        for who, seconds in enumerate((1000, 0, DAY))
    )
    learn(client)
    assert visits(client) == [[early, late], [tomorrow]]
    client.patch("/v1/sightings", params={"track_id": 1}, json={"person": "bob"})
    assert visits(client) == [[late], [early], [tomorrow]]


def test_review_begins_with_the_least_sure_link(client):
    (a, _), (_, b), (c, _), (_, d) = crowd(client)[:4]
    learn(client)
    links = [{"a": a[0], "b": b[0], "confidence": 0.5}, {"a": c[0], "b": d[0], "confidence": 0.2}]
    with client.app.state.service.database.write() as connection:
        connection.execute(tables.doubtful_links.delete())
        connection.execute(tables.doubtful_links.insert(), links)
    first, second, *_ = pairs(client)
    assert [first["a"][0]["id"], first["b"][0]["id"]] == a + b
    assert (first["confidence"], second["confidence"]) == (0.5, None)


def test_a_visit_of_two_people_falls_back_to_its_surer_links():
    numbers = {1: (1, 1, 1), 2: (1, 1, 1), 3: (3, 1, 1), 4: (4, 4, 4)}
    mended = obey(
        numbers, dict.fromkeys(numbers, (0, 0)), {1: 1, 2: 2, 3: "ann", 4: "ann"}, [(1, "ann")]
    )
    assert mended == {1: (1, 1, 1), 2: (1, 1, 1), 3: (3, 3, 3), 4: (3, 3, 3)}


@both_stores
def test_a_report_stands_alone_is_audited_and_keeps_no_probe(client, settings):
    yard = seen(client, 1, "yard", 60, recording="<i>.mp4", offset=[3725.5, 3726.5])
    door, probe = seen(client, 1, "door", 0), picture(1, 2, 7)
    alone = client.post("/v1/review/answers", json={"a": yard[0], "same": True}).json()
    assert answer(client, yard, door)["person"] == alone["person"]
    client.patch(f"/v1/persons/{alone['person']}", json={"name": "<b>ann"})
    reply = post(client, "/v1/report", [probe], person="<b>ann", timezone="Asia/Tokyo")
    page = reply.text
    assert reply.headers["cache-control"] == "no-store"
    assert not re.search(r"<b>ann|<i>|<script|href=|src=\"(?!data:)", page)
    assert page.index("2027-01-01 21:00:00 UTC+09:00") < page.index("2027-01-01 21:01:00 UTC+09:00")
    for words in ("&lt;i&gt;.mp4", "1:02:05.5", "against a picture", "against track 1", "Named by"):
        assert words in page
    assert hashlib.sha256(probe).hexdigest() in page
    entry = client.get("/v1/audit?order=newest").json()["entries"][0]
    assert (entry["action"], entry["sightings"]) == ("report", door + yard)
    assert entry["probe"] == hashlib.sha256(reply.content).hexdigest()
    assert entry["bundle"] in page
    shown, *crops = map(b64decode, re.findall(r"base64,([^\"]+)", page))
    assert shown[100:200] not in on_disk(settings.data)
    assert len(listed(client)) == 4

    export = zipfile.ZipFile(io.BytesIO(client.get("/v1/export").content))
    assert [json.loads(line)["id"] for line in export.open("sightings.jsonl")] == door + yard
    for id, crop in zip(door + yard, crops, strict=True):
        assert export.read(f"crops/{id}.png") == crop
        assert f"{hashlib.sha256(crop).hexdigest()}  crops/{id}.png" in page

    of_visit = client.get("/v1/report", params={"visit": 2, "sighting": door[0]}).text
    assert ("Visit 1" in of_visit, of_visit.count("<img")) == (True, 5)
    assert "person or visit" in refusal(client.get("/v1/report"), 422)
    for query in ({"visit": 9}, {"person": "bob"}, {"visit": 1, "until": NOON}):
        refusal(client.get("/v1/report", params=query), 404)


@pytest.mark.parametrize("time", [datetime.min, datetime.max])  # noqa: DTZ901
def test_any_time_that_an_earlier_release_stored_is_linked_counted_and_reported(client, time):
    enrol(client, [picture(1)])
    time = time.replace(tzinfo=UTC)
    with client.app.state.service.database.write() as connection:
        connection.execute(tables.sightings.update().values(captured_at=time))
        connection.execute(tables.tracks.update().values(first_seen=time, last_seen=time))
    client.patch("/v1/sightings/1", json={"person": "Ann"}).raise_for_status()
    learn(client)
    for zone in ("America/Lima", "Asia/Tokyo"):
        assert client.get(f"/v1/flows?timezone={zone}").json()["visits"]["likely"] == 1
        assert "Ann" in client.get(f"/v1/report?person=Ann&timezone={zone}").text
