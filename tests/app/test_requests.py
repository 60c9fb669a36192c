"""No part of a request is ignored or misread, and no reply tells more than it should."""

import os
import time

import pytest
from typer.testing import CliRunner

from app.cli import cli
from app.limits import Scope
from app.store import keys
from tests.app.calls import enrol, listed, picture, post, refusal, search, settle, try_enrol
from tests.app.stores import both_stores, on_sqlite

DATES = ["20270101", "31012027", "2027010109", "202701010900", "20270101090000", "20270101.0"]


def test_a_date_is_not_taken_for_unix_time(client):
    kept = enrol(client, [picture(1)] * 2, captured_at=["1798794000", "1798794000000"])
    assert {one["captured_at"] for one in kept} == {"2027-01-01T09:00:00Z"}
    for date in DATES:
        assert "like a date" in refusal(try_enrol(client, [picture(1)], captured_at=date), 422)
        assert "like a date" in refusal(post(client, "/v1/search", [picture(1)], since=date), 422)
        for end in ("since", "until"):
            refusal(client.delete(f"/v1/sightings?camera=door&{end}={date}"), 422)
    for date in ("2027", "202701", "270101"):
        assert "like a date" in refusal(client.delete(f"/v1/sightings?since={date}"), 422)
    for moment in ("2612-01-01T00:00:00Z", "9999999999", "0027-01-01T00:00:00Z"):
        assert "captured_at" in refusal(try_enrol(client, [picture(1)], captured_at=moment), 422)
    assert listed(client) == kept


def test_a_field_that_takes_one_value_is_refused_twice(client):
    kept = enrol(client, [picture(1)] * 2, person=["ann", "bob"])
    as_json = {"headers": {"Content-Type": "application/json"}}
    for reply in (
        client.delete("/v1/sightings?person=ann&person=bob"),
        client.get("/v1/tracks?limit=1&limit=2"),
        post(client, "/v1/search", [picture(1)], limit=[1, 2]),
        client.post("/v1/search", data={"sighting": 1, "since": [0, 5]}),
        client.patch("/v1/sightings/1", content='{"person": "a", "person": "b"}', **as_json),
        client.put("/v1/retention", content='{"cameras": {"door": 9, "door": 1}}', **as_json),
    ):
        assert "give it once" in refusal(reply, 422)
    refusal(client.put("/v1/retention", json={"cameras": {"door": 9, " door": 1}}), 422)
    assert listed(client, camera=["door", "yard"]) == kept


def test_a_filter_where_none_is_read_is_refused(client):
    kept = enrol(client, [picture(1)], person="ann")
    assert "until" in refusal(client.delete("/v1/cameras/door?until=5"), 422)
    assert "camera" in refusal(client.delete("/v1/persons/ann?camera=yard"), 422)
    refusal(client.request("DELETE", "/v1/sightings?camera=door", json={"until": 5}), 422)
    refusal(post(client, "/v1/search?cameras=yard", [picture(1)]), 422)
    assert listed(client) == kept


@both_stores
def test_only_what_was_counted_is_deleted(client):
    enrol(client, [picture(1)] * 2, track="1", person=["ann", "bob"])
    counted = client.get("/v1/sightings?person=ann").json()
    enrol(client, [picture(1)], track="1", person="ann")
    refusal(client.delete("/v1/sightings", params={"max_id": counted["max_id"]}), 422)
    filters = {"camera": "door", "track": "1", "person": "ann", "max_id": counted["max_id"]}
    assert client.delete("/v1/sightings", params=filters).status_code == 204
    assert [one["id"] for one in listed(client)] == [2, 3]
    assert client.delete("/v1/sightings?id=1&id=3").status_code == 204
    assert [one["id"] for one in listed(client)] == [2]


def test_a_name_is_measured_once_normalised(client):
    assert "200" in refusal(try_enrol(client, [picture(1)], person="\u0958" * 101), 422)
    assert "200" in refusal(try_enrol(client, [picture(1)], "\u0958" * 101), 422)
    assert enrol(client, [picture(1)], person="e\u0301" * 200)[0]["person"] == "\u00e9" * 200


def test_every_read_of_the_gallery_is_audited(client):
    enrol(client, [picture(1), picture(2)], person=["ann", ""], track="1")
    paths = "sightings", "sightings/2", "sightings/2/crop", "tracks", "persons", "persons/ann"
    for path in paths:
        client.get(f"/v1/{path}").raise_for_status()
    entries = client.get("/v1/audit").json()["entries"]
    assert [(one["action"], one["sightings"]) for one in entries] == [
        ("list", [1, 2]),
        ("list", [2]),
        ("view", [2]),
        *[("list", [1])] * 3,
    ]


def test_a_key_that_may_only_enrol_is_not_told_a_later_label(client):
    first = enrol(client, [picture(1), picture(2), picture(3)], key=list("abc"), track=[1, 2, 3])
    client.patch("/v1/sightings/1", json={"person": "secret", "track": "secret"})
    client.post("/v1/review/answers", json={"a": 1, "b": 2, "same": True})
    with client.app.state.service.database.write() as connection:
        camera, admin = (keys.create(connection, s, [s]) for s in (Scope.ENROL, Scope.ADMIN))
    client.headers["Authorization"] = f"Bearer {camera}"
    again = enrol(client, [picture(1), picture(2), picture(3)], key=list("abc"), track=[1, 2, 9])
    assert again == first
    client.headers["Authorization"] = f"Bearer {admin}"
    assert enrol(client, [picture(1)], key="a")[0]["person"] == "secret"


def test_retention_is_not_lost_to_a_cameras_name(client):
    old = str(int(time.time()) - 5 * 86400)
    enrol(client, [picture(1)], "vault", captured_at=old)
    reply = client.put("/v1/retention", json={"days": 1, "cameras": {"Vault": None}})
    assert "'vault'" in refusal(reply, 409)
    reply = client.put("/v1/retention", json={"days": 1, "cameras": {"vault": 9, "Safe": None}})
    assert reply.json()["warnings"] == ["camera 'Safe' has no sightings; check its name"]
    for camera in ("safe", "door"):
        enrol(client, [picture(1)], camera, captured_at=old)
    settle(client)
    assert [one["camera"] for one in listed(client)] == ["vault", "safe"]


def test_openapi_defines_a_problem_once(client):
    document = client.get("/openapi.json")
    assert document.text.count("Why a request was refused") == 1
    assert "detail" in document.json()["components"]["schemas"]["Problem"]["properties"]


@on_sqlite
def test_nothing_needs_a_call_that_windows_lacks(client, settings, tmp_path, monkeypatch):
    def open_files_only(path, *rest, opener=os.open, **options):
        if os.path.isdir(path) and rest == (os.O_RDONLY,) and not options:  # noqa: PTH112
            raise PermissionError
        return opener(path, *rest, **options)

    for name in ("pread", "pwrite"):
        monkeypatch.delattr(os, name)
    enrol(client, [picture(1), picture(2)])
    assert client.delete("/v1/sightings/1").status_code == 204
    assert search(client, [picture(1)])["fused"]["matches"]
    monkeypatch.setattr(os, "open", open_files_only)
    monkeypatch.setattr("shutil._use_fd_functions", False, raising=False)
    for command in (["backup", str(tmp_path / "b.db")], ["keys", "create", "k", "--scope=admin"]):
        run = CliRunner().invoke(cli, [*command, "--data", str(settings.data)])
        assert run.exit_code == 0, run.exception


@pytest.mark.parametrize("offset", ["-1", "nan", "inf", "1e300"])
def test_an_offset_is_a_number_of_seconds(client, offset):
    assert "offset" in refusal(try_enrol(client, [picture(1)], offset=offset), 422)
