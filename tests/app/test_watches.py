"""Watches and their alerts, on a site of drawn people."""

import hashlib
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta
from unittest.mock import Mock

import numpy as np
import pytest
from fastapi.testclient import TestClient
from sqlalchemy import select

from app.gallery import watched, watches
from app.jobs import linking, watching
from app.limits import Scope
from app.store import keys, tables, visits
from app.store import traffic as stored_traffic
from app.store.sqlite.database import SqliteDatabase
from tests.app.calls import (
    encode,
    enrol,
    eventually,
    learn,
    on_disk,
    paused_app,
    picture,
    post,
    refusal,
    settle,
    step,
)
from tests.app.stores import both_stores
from tests.harness.server import Server

NINE, DAY = 1_798_794_000, 86_400
CROWD = range(10, 34)


def crowd(client):
    """Strangers for the site to learn from."""
    for camera, name in enumerate(["door", "yard"]):
        enrol(client, [picture(person + 100 * camera, camera) for person in CROWD], name)
    learn(client)


def watch(client, images=(), **fields):
    reply = post(client, "/v1/watches", images, **fields)
    assert reply.status_code == 201, reply.text
    return reply.json()


def look(client):
    while step(client, "watching"):
        pass


def alerts(client):
    """Each alert's watch and track."""
    look(client)
    found = client.get("/v1/alerts").json()["alerts"]
    return [(one["watch"], one["sighting"]["track"]) for one in found]


def listed(client):
    return client.get("/v1/watches").json()["watches"]


def returns(client, track, camera="door", **fields):
    """Ann, by name, which alerts whatever she looks like."""
    return enrol(client, [picture(1)], camera, person="Ann", track=track, **fields)[0]


def passes(client, times, camera="door", **fields):
    """A track at each of some seconds after nine, which also name it."""
    fields |= {"track": list(map(str, times)), "captured_at": [NINE + one for one in times]}
    return enrol(client, [picture(1)] * len(times), camera, **fields)


def raised(client):
    return [track for _, track in alerts(client)]


def traffic(client, unit="chances"):
    return client.get("/v1/watches/traffic").json()[f"{unit}_per_day"]


@pytest.fixture
def unlinked(monkeypatch):
    """Each track is a visit of its own, unless the test joins them."""
    monkeypatch.setattr(linking, "stage", lambda _: 0)


@pytest.fixture
def likeness(monkeypatch):
    """Every track gets the share that the test puts here."""
    share = [1.0]

    def shares(scorer, rows, owners, tracks, weights):
        return np.full((len({*owners}), len(tracks)), share[0])

    monkeypatch.setattr(watched, "stranger_shares", shares)
    return share


@both_stores
def test_each_kind_of_watch_alerts_once_for_a_track_on_its_cameras(client):
    (seen,) = enrol(client, [picture(1)], track="first")
    enrol(client, [picture(2)], person="Bo")
    crowd(client)
    made = [
        watch(client, sighting=seen["id"], false_alert_rate=0.001),
        watch(client, person="Bo", false_alert_rate=0.001),
        watch(client, [picture(3)], camera="door", note="parcel", false_alert_rate=0.001),
        watch(client, track_id=seen["track_id"], cameras="yard"),
    ]
    assert {one["state"] for one in made} == {"watching"}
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


def test_only_blank_crops_leave_a_watch_uncalibrated(client):
    (blank,) = enrol(client, [encode(np.zeros((128, 48, 3), np.uint8))])
    made = watch(client, sighting=blank["id"])
    assert (made["state"], made["obstacle"]) == ("uncalibrated", "its crops are blank or damaged")
    assert watch(client, [picture(1)])["state"] == "watching"
    look(client)
    assert [one["state"] for one in listed(client)] == ["uncalibrated", "watching"]


@both_stores
def test_a_watch_stores_nothing_for_a_track_that_it_does_not_find(client):
    watch(client, [picture(1)], false_alert_rate=1e-6)
    enrol(client, [picture(n) for n in range(2, 6)])
    look(client)
    kept = [
        one for one in tables.metadata.sorted_tables if {"watch", "sighting"} <= {*one.c.keys()}
    ]
    with client.app.state.service.database.read() as connection:
        assert not any(connection.execute(select(one)).first() for one in kept)


def test_an_automatic_rate_follows_the_traffic_of_its_cameras(unlinked, client):
    def rates():
        fields = "automatic", "false_alert_rate", "false_alerts_per_day"
        return [tuple(pytest.approx(one[name]) for name in fields) for one in listed(client)]

    watch(client, [picture(2)], false_alert_rate=""), watch(client, [picture(2)], cameras="yard")
    watch(client, [picture(2)], false_alert_rate=0.1)
    assert rates() == [(True, 0.05, 0), (True, 0.05, 0), (False, 0.1, 0)]
    passes(client, range(10), "yard")  # Ten in ten seconds are not 86,400 a day.
    assert rates() == [(True, 0.05, 0.5), (True, 0.05, 0.5), (False, 0.1, 1)]
    passes(client, range(40))
    assert rates() == [(True, 1 / 50, 1), (True, 0.05, 0.5), (False, 0.1, 5)]
    passes(client, [4 * DAY])
    assert traffic(client) == {"door": 41 / 4, "yard": 10}
    passes(client, range(9 * DAY, 9 * DAY + 49))
    assert traffic(client)["door"] == pytest.approx(10, rel=0.001)


@both_stores
def test_someone_who_stays_is_one_chance(unlinked, client):
    (long,) = passes(client, [0], last_seen=NINE + 1000)
    sitter = [long, *passes(client, [10, *range(1200, 3000, 60)])]
    sitter += passes(client, [3240]) + passes(client, [3250], "yard")  # After five minutes away.
    passes(client, [500, 501])
    with client.app.state.service.database.write() as connection:
        visits.set_numbers(connection, {one["track_id"]: (1, 1, 1) for one in sitter})
    assert traffic(client) == {"door": 4, "yard": 1}
    assert traffic(client, "tracks") == {"door": 35, "yard": 1}


@both_stores
def test_a_wrong_clock_spoils_no_figure(unlinked, client):
    passes(client, range(0, 3000, 100))
    passes(client, [300 * DAY]), passes(client, [-300 * DAY])
    for camera, days in {"behind": -9000, "ahead": 30}.items():
        passes(client, [days * DAY + one for one in range(5)], camera)
    assert traffic(client) == {"door": 30, "behind": 5, "ahead": 5}


def test_a_busy_camera_is_counted_over_a_whole_day(unlinked, client, monkeypatch):
    monkeypatch.setattr("app.store.traffic._STARTS", stored_traffic._STARTS.limit(5))
    passes(client, [day * DAY + 10 * day + one for day in range(3) for one in range(8)])
    assert traffic(client) == {"door": 8}


def test_all_looks_at_a_track_fit_in_an_automatic_rate(unlinked, likeness, client):
    def alerting(camera, *steps):
        """The watches that a track alerts, as it gains so many sightings with such a share."""
        before = len(alerts(client))
        for count, likeness[0] in steps:
            enrol(client, [picture(1)] * count, camera, track="a")
            look(client)
        return [id for id, _ in alerts(client)[before:]]

    watch(client, [picture(1)]), watch(client, [picture(1)], false_alert_rate=0.05)
    assert alerting("a", (1, 0.033)) == [1, 2]
    assert alerting("b", (1, 0.034)) == [2]
    assert alerting("c", (1, 1), (2, 0.008)) == [1, 2]
    assert alerting("d", (1, 1), (2, 0.009), (5, 0.009)) == [2]
    assert alerting("e", (8, 0.049)) == [1, 2]
    assert alerting("f", (8, 0.051), (8, 0)) == []
    likeness[0] = 1
    passes(client, range(93), "g")
    assert alerting("h", (8, 0.0101)) == [2]
    assert alerting("i", (8, 0.0098)) == [1, 2]


@both_stores
def test_a_watch_is_quiet_until_the_person_has_been_gone(settings, unlinked, likeness):
    likeness[0] = 0
    with TestClient(paused_app(settings)) as client:
        watch(client, [picture(1)])
        passes(client, range(0, 6000, 20))
        passes(client, range(10, 6000, 20))
        assert raised(client) == ["0"]
    with TestClient(paused_app(settings)) as client:
        passes(client, [6289]), passes(client, [6290], "yard")
        assert raised(client) == ["0", "6290"]
        passes(client, [6589], last_seen=NINE + 8000)
        assert raised(client) == ["0", "6290", "6589"]
        passes(client, [8299])
        look(client)
        enrol(client, [picture(1)], track="8299", captured_at=NINE + 9000)
        passes(client, [9299])
        assert raised(client)[3:] == []
        likeness[0] = 1  # Other people do not keep it quiet.
        passes(client, [9500])
        look(client)
        likeness[0] = 0
        passes(client, [9600])
        assert raised(client)[3:] == ["9600"]


@both_stores
def test_quiet_goes_by_times_of_capture_in_any_order(client):
    returns(client, "a", "yard"), watch(client, person="Ann")
    passes(client, [1400, 5000, 1000, 1200], person="Ann")
    assert raised(client) == ["5000", "1000"]
    passes(client, [600, 4800, 0, 800], person="Ann")
    assert raised(client) == ["5000", "1000", "0"]
    watch(client, person="Ann"), passes(client, [1600], person="Ann")
    assert alerts(client)[3:] == [(2, "1600")]


@both_stores
def test_what_is_erased_keeps_no_watch_quiet(client):
    def silenced():
        with client.app.state.service.database.read() as connection:
            return connection.scalars(select(tables.silenced.c.sighting)).all()

    returns(client, "a", "yard"), watch(client, person="Ann")
    _, first, second = passes(client, [0, 200, 200], person="Ann")
    assert (raised(client), silenced()) == (["0"], [second["id"]])
    client.delete(f"/v1/sightings/{second['id']}")
    assert silenced() == [first["id"]]
    client.delete(f"/v1/sightings/{first['id']}")
    assert silenced() == []
    (_, last) = passes(client, [400, 410], person="Ann")
    assert (raised(client), silenced()) == (["0", "400"], [last["id"]])
    client.delete("/v1/watches/1")
    assert silenced() == []


@both_stores
@pytest.mark.parametrize(
    "route", ["persons/Ann", "sightings?person=Ann", "cameras/door", "sightings?id=1&id=2&id=3"]
)
def test_erasure_takes_watches_and_alerts_along(client, route):
    watch(client, track_id=returns(client, "a")["track_id"], note="a secret note")
    watch(client, person="Ann")
    returns(client, "b"), returns(client, "b")
    assert alerts(client) == [(1, "b"), (2, "b")]
    reply = client.delete(f"/v1/{route}")
    assert (reply.status_code, reply.headers["resight-watches-ended"]) == (204, "2")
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
    assert alerts(client) == [(1, "c"), (2, "c")]
    returns(client, "c")
    for one in (first, late):
        client.delete(f"/v1/sightings/{one['id']}")
    assert alerts(client) == [(1, "c"), (2, "c")]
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
    eventually(lambda: look(client) or not listed(client)[0]["pictures"])
    assert kept not in on_disk(settings.data)
    assert "wiped" in refusal(client.get("/v1/watches/1/picture"), 404)
    assert listed(client)[0]["state"] == "ended"
    assert client.get("/v1/watches?running=true").json()["watches"] == []
    client.delete("/v1/watches/1?erase=true")
    assert listed(client) == []


@both_stores
def test_a_watch_outlives_a_restart_and_a_switch(settings, tiny_bundle):
    with TestClient(paused_app(settings.model_copy(update={"bundle": tiny_bundle}))) as client:
        crowd(client)
        watch(client, [picture(1)], camera="door", false_alert_rate=0.001)
        enrol(client, [picture(1)], track="before", captured_at=NINE - DAY)
    with TestClient(paused_app(settings)) as client:
        settle(client)
        assert client.get("/v1/bundle/switch").json()["previous"]
        enrol(client, [picture(1)], track="after")
        settle(client)
        assert alerts(client) == [(1, "before"), (1, "after")]


@both_stores
def test_servers_that_look_at_once_raise_one_alert(client):
    returns(client, "a"), watch(client, person="Ann"), returns(client, "b"), returns(client, "c")
    replicas = [watching.Watching(client.app.state.service.gallery, Mock()) for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(watching.Watching.step, replicas))
    assert alerts(client) == [(1, "b")]


@both_stores
@pytest.mark.parametrize("previewed", [False, True])
def test_ending_the_picture_watch_of_an_erased_person_leaves_nothing(client, settings, previewed):
    """Whoever saw the preview and left the watch has said that it shows someone else."""
    crowd(client), returns(client, "a")
    watch(client, [picture(1)], camera="door", note="a secret note")
    watch(client, [picture(2)], camera="door", false_alert_rate=0.001)
    enrol(client, [picture(1)], track="b")
    assert alerts(client) == [(1, "b")]
    shown = {"digest": client.get("/v1/erasure?person=Ann").json()["digest"]} if previewed else {}
    client.delete("/v1/sightings", params={"person": "Ann", **shown}).raise_for_status()
    assert [one["shows_erased"] for one in listed(client)] == [not previewed, False]
    for id in (1, 2):
        client.delete(f"/v1/watches/{id}").raise_for_status()
    assert [one["id"] for one in listed(client)] == [1] * previewed + [2]
    assert alerts(client) == [(1, "b")] * previewed
    assert previewed or b"a secret note" not in on_disk(settings.data)


@both_stores
def test_whoever_was_rejected_for_its_subject_raises_no_alert(likeness, client):
    ann, twin = returns(client, "a"), enrol(client, [picture(1)], "yard", track="twin")[0]
    (bob,) = enrol(client, [picture(1)], "gate", person="Bob")
    for other in (twin, bob):
        client.post("/v1/review/answers", json={"a": ann["id"], "b": other["id"], "same": False})
    watch(client, person="Ann"), watch(client, sighting=ann["id"])
    likeness[0] = 0
    enrol(client, [picture(1)], "yard", track="twin")
    enrol(client, [picture(1)], "gate", track="bob", person="Bob")
    enrol(client, [picture(1)], "hall", track="new")
    assert alerts(client) == [(1, "new"), (2, "new")]


def test_a_watch_whose_subject_expires_is_told_so_and_keeps_its_alerts(client):
    now = datetime.now(UTC)
    old = returns(client, "a", captured_at=(now - timedelta(hours=20)).isoformat())
    assert watch(client, sighting=old["id"], note="parcel")["expires_at"] is None
    watch(client, person="Ann")
    returns(client, "b")
    assert alerts(client) == [(1, "b"), (2, "b")]
    (warning,) = client.put("/v1/retention", json={"days": 1.1}).json()["warnings"]
    assert "watch 1 will end early" in warning
    late = watch(client, sighting=old["id"])
    assert "end early" in late["warnings"][0]
    assert datetime.fromisoformat(late["expires_at"]) == now + timedelta(days=1.1, hours=-20)
    client.put("/v1/retention", json={"days": 0.5})
    settle(client)
    first = listed(client)[0]
    assert (first["state"], first["obstacle"]) == ("ended", "its subject expired")
    assert alerts(client) == [(1, "b"), (2, "b")]


def test_taking_back_an_import_ends_its_watch_and_keeps_the_alerts(client):
    first = returns(client, "a")
    watch(client, sighting=first["id"]), returns(client, "b"), look(client)
    client.delete(f"/v1/sightings/{first['id']}?undo=true")
    assert (listed(client)[0]["state"], alerts(client)) == ("ended", [(1, "b")])


@both_stores
def test_a_deletion_first_shows_the_watches_that_it_takes_and_those_that_it_leaves(client):
    def shown(**filters):
        found = client.get("/v1/erasure", params=filters).json()
        return [[one["id"] for one in found[kind]] for kind in ("watches", "resembling")]

    crowd(client)
    watch(client, [picture(1)], note="a secret note")
    first, second = returns(client, "a"), returns(client, "a")
    assert alerts(client) == [(1, "a")]
    client.delete("/v1/watches/1")
    watch(client, [picture(1, shot=1)], camera="door"), watch(client, [picture(2)], camera="door")
    watch(client, sighting=first["id"]), watch(client, person="Ann"), returns(client, "b", "yard")
    assert shown(id=second["id"])[0] == []
    assert shown(track_id=first["track_id"]) == [[4], [1, 2]]
    assert shown(person="Ann") == [[4, 5], [1, 2]]
    for path in ("watches/1?erase=true", "watches/2?erase=true", "persons/Ann"):
        client.delete(f"/v1/{path}").raise_for_status()
    assert [one["id"] for one in listed(client)] == [3]
    assert b"a secret note" not in on_disk(client.app.state.service.gallery.settings.data)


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
        returns(server.client, "c", "yard")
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
