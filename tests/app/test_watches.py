"""Watches and their alerts, on a site of drawn people."""

import base64
import hashlib
import hmac
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from fastapi.testclient import TestClient
from pydantic import ValidationError

from app.api.main import create_app
from app.gallery import watches
from app.jobs import learning, watching, webhook
from app.limits import Scope
from app.settings import Settings
from app.store import keys
from app.store.sqlite.database import SqliteDatabase
from tests.app.calls import enrol, eventually, on_disk, picture, post, refusal, settle
from tests.app.clients.stand_in import StandIn
from tests.app.stores import both_stores
from tests.harness.server import Server

CROWD = range(10, 34)
SECRET = b"thirty-two bytes for the tests.."


def crowd(client):
    """Enough strangers for a calibration."""
    for camera, name in enumerate(["door", "yard"]):
        enrol(client, [picture(person + 100 * camera, camera) for person in CROWD], name)
    learning.ask(client.app.state.service.gallery)
    settle(client)


def watch(client, images=(), **fields):
    reply = post(client, "/v1/watches", images, **fields)
    assert reply.status_code == 201, reply.text
    return reply.json()


def look(client):
    jobs = client.app.state.service.jobs
    for name in ("statistics", "watching"):
        while jobs.step(name):
            pass


def alerts(client):
    """Each alert's watch and track."""
    look(client)
    found = client.get("/v1/alerts").json()["alerts"]
    return [(one["watch"], one["sighting"]["track"]) for one in found]


def listed(client):
    return client.get("/v1/watches").json()["watches"]


def returns(client, track, camera="door"):
    """Ann, by name, which needs no calibration."""
    return enrol(client, [picture(1)], camera, person="Ann", track=track)[0]


@pytest.fixture
def pause(monkeypatch):
    """The job runs once at the start, and then only when a test steps it."""
    monkeypatch.setattr(watching, "PERIOD", 600)


@both_stores
def test_each_kind_of_watch_alerts_once_for_a_track_on_its_cameras(client):
    (seen,) = enrol(client, [picture(1)], track="first")
    enrol(client, [picture(2)], person="Bo")
    crowd(client)
    made = [
        watch(client, sighting=seen["id"]),
        watch(client, person="Bo"),
        watch(client, [picture(3)], camera="door", note="parcel"),
        watch(client, track_id=seen["track_id"], cameras="yard"),
    ]
    assert {one["state"] for one in made} == {"watching"}
    assert made[0]["false_alerts_per_day"] == pytest.approx(0.001 * 50 * 24)
    enrol(client, [picture(1, 0, 2)], track="first")
    enrol(client, [picture(person) for person in range(40, 46)])
    for shot in range(3):
        enrol(client, [picture(one, 0, shot) for one in (1, 2, 3)], track=["a", "b", "c"])
        assert alerts(client) == [(1, "a"), (2, "b"), (3, "c")]
    page = client.get("/v1/alerts?order=newest&limit=2").json()
    assert (page["next"], page["alerts"][0]["note"]) == (2, "parcel")
    assert page["alerts"][0]["stranger_share"] <= 0.001
    assert [one["alerts"] for one in listed(client)] == [1, 1, 1, 0]
    entries = client.get("/v1/audit").json()["entries"]
    logged = {(one["action"], one["probe"]) for one in entries}
    assert {("watch", f"watch:3 {hashlib.sha256(picture(3)).hexdigest()}")} < logged
    assert {("watch", "watch:1"), ("alert", "watch:2")} < logged


@both_stores
def test_an_uncalibrated_watch_says_so_and_judges_later_what_it_met(client):
    made = watch(client, [picture(1)], camera="door")
    assert (made["state"], "more people" in made["obstacle"]) == ("uncalibrated", True)
    enrol(client, [picture(1), picture(2)], track=["them", "other"])
    assert (alerts(client), listed(client)[0]["unjudged"]) == ([], 2)
    crowd(client)
    assert alerts(client) == [(1, "them")]
    assert listed(client)[0]["state"] == "watching"


@both_stores
@pytest.mark.parametrize(
    "route", ["persons/Ann", "sightings?person=Ann", "cameras/door", "sightings?id=1&id=2&id=3"]
)
def test_erasure_takes_watches_and_alerts_along(client, route):
    watch(client, track_id=returns(client, "a")["track_id"], note="a secret note")
    watch(client, person="Ann")
    returns(client, "b"), returns(client, "b")
    assert alerts(client) == [(2, "b")]
    assert client.delete(f"/v1/{route}").status_code == 204
    assert listed(client) == client.get("/v1/alerts").json()["alerts"] == []
    entries = client.get("/v1/audit").json()["entries"]
    assert {one["probe"] for one in entries if one["action"] == "delete"} == {
        None,
        "watch:1",
        "watch:2",
    }
    assert b"a secret note" not in on_disk(client.app.state.service.gallery.settings.data)


@both_stores
def test_a_watch_keeps_to_its_person_or_track_through_changes(client):
    first, second, other = returns(client, "a"), returns(client, "a"), returns(client, "b")
    watch(client, person="Ann"), watch(client, sighting=first["id"])
    late = returns(client, "c")
    assert alerts(client) == [(1, "c")]
    returns(client, "c")
    for one in (first, late):
        client.delete(f"/v1/sightings/{one['id']}")
    assert alerts(client) == [(1, "c")]
    client.patch(f"/v1/sightings/{second['id']}", json={"person": "Bo"})
    client.patch("/v1/persons/Ann", json={"name": "Anne"})
    assert [(one["person"], one["track_id"]) for one in listed(client)] == [
        ("Anne", None),
        (None, first["track_id"]),
    ]
    client.patch("/v1/sightings?person=Anne", json={"person": None})
    assert [one["track_id"] for one in listed(client)] == [other["track_id"], first["track_id"]]


@pytest.mark.parametrize("by_itself", [False, True])
def test_a_picture_is_wiped_when_its_watch_ends(client, settings, by_itself):
    until = {"until": (datetime.now(UTC) + timedelta(seconds=2)).isoformat()} if by_itself else {}
    watch(client, [picture(1)], **until)
    kept = client.get("/v1/watches/1/picture").content[200:260]
    assert kept in on_disk(settings.data)
    if not by_itself:
        assert client.delete("/v1/watches/1").status_code == 204
    eventually(lambda: not listed(client)[0]["pictures"])
    look(client)
    assert kept not in on_disk(settings.data)
    assert "wiped" in refusal(client.get("/v1/watches/1/picture"), 404)
    assert listed(client)[0]["state"] == "ended"
    assert client.get("/v1/watches?running=true").json()["watches"] == []
    client.delete("/v1/watches/1?erase=true")
    assert listed(client) == []


@both_stores
def test_a_watch_outlives_a_restart_and_a_switch(settings, tiny_bundle, pause):
    with TestClient(create_app(settings.model_copy(update={"bundle": tiny_bundle}))) as client:
        crowd(client)
        watch(client, [picture(1)], camera="door")
        enrol(client, [picture(1)], track="before")
    with TestClient(create_app(settings)) as client:
        settle(client)
        assert client.get("/v1/bundle/switch").json()["previous"]
        enrol(client, [picture(1)], track="after")
        settle(client)
        assert alerts(client) == [(1, "before"), (1, "after")]


@both_stores
def test_servers_that_look_at_once_raise_one_alert(pause, client):
    returns(client, "a"), watch(client, person="Ann"), returns(client, "b")
    replicas = [watching.Watching(client.app.state.service.gallery) for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(watching.Watching.step, replicas))
    assert alerts(client) == [(1, "b")]


def test_bad_watches_are_refused_and_only_its_own_key_ends_one(client, monkeypatch):
    returns(client, "a")
    for fields, status, cause in [
        ({"note": "nobody"}, 422, "give one of"),
        ({"person": "Ann", "sighting": 1}, 422, "give one of"),
        ({"person": "Ann", "camera": "door"}, 422, "use cameras"),
        ({"person": "Ann", "until": "2020-01-01T00:00:00Z"}, 422, "31 days"),
        ({"person": "Ann", "false_alert_rate": 0.5}, 422, "false_alert_rate"),
        ({"person": "Ann", "cameras": "Door"}, 409, "did you mean 'door'"),
        ({"person": "Bo"}, 404, "Bo"),
        ({"track_id": 0}, 404, "track_id 0"),
    ]:
        assert cause in refusal(post(client, "/v1/watches", [], **fields), status)
    with client.app.state.service.database.write() as connection:
        ours, theirs = (f"Bearer {keys.create(connection, n, [Scope.SEARCH])}" for n in "ab")
    client.headers["Authorization"] = ours
    monkeypatch.setattr(watches, "MAX_WATCHES", 1)
    assert watch(client, person="Ann")["key"] == "a"
    assert "limit" in refusal(post(client, "/v1/watches", [], person="Ann"), 422)
    refusal(client.delete("/v1/watches/1", headers={"Authorization": theirs}), 403)
    assert client.delete("/v1/watches/1").status_code == 204
    assert "'gate'" in watch(client, person="Ann", cameras="gate")["warnings"][0]


@both_stores
def test_the_webhook_is_signed_and_tried_again(settings, monkeypatch):
    calls = []

    def receive(_, __, headers, body):
        calls.append((headers, body))
        return 200 if calls[1:] else 500, b"", {}

    monkeypatch.setattr(webhook, "RETRIES", [0])
    with StandIn(receive) as receiver:
        secret = f"whsec_{base64.b64encode(SECRET).decode()}"
        hooked = settings.model_copy(update={"webhook_url": receiver.url, "webhook_secret": secret})
        with TestClient(create_app(hooked)) as client:
            returns(client, "a"), watch(client, person="Ann"), returns(client, "b")
            settle(client)
            assert client.get("/v1/alerts").json()["alerts"][0]["delivery"] == "delivered"
    (first, _), (headers, body) = calls
    signed = f"{first['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
    digest = base64.b64encode(hmac.digest(SECRET, signed, "sha256")).decode()
    assert headers["webhook-signature"] == f"v1,{digest}"
    assert json.loads(body)["data"]["sighting"]["track"] == "b"


def test_webhook_settings_are_checked_at_the_start():
    for fields, cause in [
        ({"webhook_url": "127.0.0.1/hook"}, "http://"),
        ({"webhook_url": "http://127.0.0.1/hook"}, "RESIGHT_WEBHOOK_SECRET"),
        ({"webhook_url": "http://127.0.0.1/hook", "webhook_secret": "not base 64"}, "base 64"),
    ]:
        with pytest.raises(ValidationError, match=cause):
            Settings(**fields)


def test_the_stream_resumes_after_a_kill_and_ends_with_its_key_or_server(tmp_path, tiny_bundle):
    def track(lines):
        data = next(line for line in lines if line.startswith("data: "))
        return json.loads(data.removeprefix("data: "))["sighting"]["track"]

    server = Server(tmp_path / "data", bundle=tiny_bundle, max_queued=1)
    with server:
        returns(server.client, "a"), watch(server.client, person="Ann")
        with server.client.stream("GET", "/v1/alerts/stream") as reply:
            lines = reply.iter_lines()
            assert listed(server.client)  # The lane's one place is free.
            returns(server.client, "b")
            assert track(lines) == "b"
        returns(server.client, "c")
        server.kill()
    with server, closing(SqliteDatabase(server.data / "gallery.db")) as database:
        with database.write() as connection:
            kept, lost = (f"Bearer {keys.create(connection, n, [Scope.SEARCH])}" for n in "ab")
        headers = {"Last-Event-ID": "1", "Authorization": lost}
        with server.client.stream("GET", "/v1/alerts/stream?after=0", headers=headers) as reply:
            lines = reply.iter_lines()
            assert track(lines) == "c"
            with database.write() as connection:
                keys.revoke(connection, "b")
            assert not any(lines)
        headers = {"Authorization": kept}
        with server.client.stream("GET", "/v1/alerts/stream", headers=headers) as reply:
            server.process.terminate()
            assert reply.read() == b"retry: 1000\nid: 2\n\n"  # Cut off, it would raise an error.
