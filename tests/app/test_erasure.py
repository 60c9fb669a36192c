"""Erasure, export and retention, against one real server. Erasure is checked on the bytes."""

import csv
import io
import json
import random
import re
import sqlite3
import time
from contextlib import closing
from itertools import count
from zipfile import ZipFile

import numpy as np
import pytest

from app.errors import BusyError
from app.store.sqlite import database as storage
from app.store.sqlite.database import SqliteDatabase
from models.crops import decode
from offline.datasets.drawn import draw_person
from tests.app.calls import encode, enrol, eventually, listed, on_disk, picture, refusal, search
from tests.harness.server import Server

NUMBERS = count()


@pytest.fixture(scope="module")
def running(tmp_path_factory, tiny_bundle):
    with Server(tmp_path_factory.mktemp("erasure") / "data", bundle=tiny_bundle) as server:
        yield server


@pytest.fixture
def server(running):
    yield running
    running.client.put("/v1/retention", json={})
    running.client.delete("/v1/sightings?since=0")


def traces(server, sighting):
    with closing(sqlite3.connect(server.data / "gallery.db")) as connection:
        query = "SELECT image, data FROM crops JOIN vectors USING (id) WHERE id = ?"
        image, vector = connection.execute(query, [sighting["id"]]).fetchone()
    names = [sighting[field].encode() for field in ("camera", "person", "track", "key")]
    return [image[100:132], image[-64:-32], vector, *names]


@pytest.mark.parametrize(
    "path",
    [
        "sightings/{id}",
        "persons/{person}",
        "cameras/{camera}",
        "sightings?person={person}",
        "sightings?camera={camera}&track={track}",
        "sightings?since=100&until=101",
    ],
)
def test_what_is_deleted_leaves_every_file(server, path):
    client = server.client
    bystanders = enrol(client, [picture(2)], track=f"secret {next(NUMBERS)}", captured_at="101")
    labels = {
        "person": "secret-person",
        "track": f"secret-{next(NUMBERS)}",
        "key": f"secret {path}",
    }
    [doomed] = enrol(client, [picture(1)], "secret-camera", captured_at="100", **labels)
    search(client, sighting=bystanders[0]["id"])
    assert client.get("/v1/export?person=secret-person").is_success
    marks = traces(server, doomed)
    assert all(mark in on_disk(server.data) for mark in marks)

    assert client.delete(f"/v1/{path.format(**doomed)}").status_code == 204
    assert [mark for mark in marks if mark in on_disk(server.data)] == []
    assert listed(client) == bystanders
    assert "secret" not in server.log.read_text()


def test_a_replaced_label_and_a_probe_are_not_kept(server):
    [sighting] = enrol(server.client, [picture(1)], person="mistaken-name")
    search(server.client, [picture(9)])
    server.client.patch(f"/v1/sightings/{sighting['id']}", json={"person": None})
    assert b"mistaken-name" not in on_disk(server.data)
    assert picture(9)[100:132] not in on_disk(server.data)


def test_a_deletion_is_never_wider_than_meant(server):
    sightings = enrol(server.client, [picture(1)], track="1")
    for query in ("", "person=", "camera=", "since=", "track=1", "persn=a", "camera=door&person="):
        refusal(server.client.delete(f"/v1/sightings?{query}"), 422)
    assert "'yard'" in refusal(server.client.delete("/v1/sightings?camera=yard"), 404)
    assert listed(server.client) == sightings


def test_an_export_holds_the_crops_and_keeps_names_as_text(server):
    files = [picture(1), encode(draw_person(2), "JPEG"), picture(3)]
    people = ["=1+1", "=1+1", "other"]
    sightings = enrol(server.client, files, "../北门", person=people, track='a;"@b')[:2]
    reply = server.client.get("/v1/export", params={"person": "=1+1"})
    with ZipFile(io.BytesIO(reply.content)) as archive:
        rows = list(csv.DictReader(io.StringIO(archive.read("sightings.csv").decode())))
        assert list(map(json.loads, archive.read("sightings.jsonl").splitlines())) == sightings
        assert all(re.fullmatch(r"crops/\d+\.\w+|sightings\.\w+", n) for n in archive.namelist())
        for row, file in zip(rows, files[:2], strict=True):
            assert (row["person"], row["camera"], row["track"]) == ("'=1+1", "../北门", 'a;"@b')
            np.testing.assert_array_equal(decode(archive.read(row["path"])), decode(file))
    refusal(server.client.get("/v1/export?person=nobody"), 404)


def test_retention_is_off_until_set_and_a_cameras_own_wins(server):
    client = server.client
    times = [str(time.time() - days * 86400) for days in (40, 10, 1)]
    door, _, vault = (
        enrol(client, [picture(1)] * 3, camera, captured_at=times, person=[f"old-{camera}", "", ""])
        for camera in ("door", "yard", "vault")
    )
    assert client.get("/v1/retention").json() == {"days": None, "cameras": {}}
    for bad in ({"days": 0}, {"days": True}, {"days": 1e9}, {"day": 3}, {"cameras": {"": 1}}):
        refusal(client.put("/v1/retention", json=bad), 422)
    assert len(listed(client)) == 9

    policy = {"days": 30, "cameras": {"yard": 7, "vault": None}}
    client.put("/v1/retention", json=policy)
    assert client.get("/v1/retention").json() == policy
    eventually(lambda: b"old-door" not in on_disk(server.data))
    assert listed(client, camera=["door", "vault"]) == door[1:] + vault
    assert len(listed(client, camera="yard")) == 1


def test_rebalanced_pages_keep_no_copy_of_a_deleted_row(tmp_path, monkeypatch):
    """With `secure_delete` alone, about one of these names in 500 stays in the file."""
    monkeypatch.setattr(storage, "_LOG_BYTES", 100_000)
    chance = random.Random(1)
    names = [f"name-{chance.getrandbits(64):016x}" for _ in range(20_000)]
    rows = [(id, name + "_" * chance.randrange(9)) for id, name in enumerate(names)]
    with closing(SqliteDatabase(tmp_path / "gallery.db")) as database:
        with database.write() as connection:
            connection.exec_driver_sql("CREATE TABLE t (id INTEGER PRIMARY KEY, name TEXT UNIQUE)")
            connection.exec_driver_sql("INSERT INTO t VALUES (?, ?)", rows)
        chance.shuffle(rows)
        while len(rows) > 2000:
            for _ in range(6):
                with database.write() as connection:
                    connection.exec_driver_sql(
                        "DELETE FROM t WHERE id = ? AND name = ?", [rows.pop() for _ in range(500)]
                    )
            database.scrub()
            kept = set(re.findall(rb"name-[0-9a-f]{16}", on_disk(tmp_path)))
            assert kept == {names[id].encode() for id, _ in rows}
    with closing(sqlite3.connect(tmp_path / "gallery.db")) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert connection.execute("SELECT * FROM t ORDER BY id").fetchall() == sorted(rows)


def test_a_scrub_that_a_long_read_prevents_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(storage, "_PATIENCE_SECONDS", 0)
    with closing(SqliteDatabase(tmp_path / "gallery.db")) as database:
        with database.read() as reader:
            reader.exec_driver_sql("SELECT * FROM gallery").all()
            with database.write() as connection:
                connection.exec_driver_sql("UPDATE gallery SET last_id = 1")
            with pytest.raises(BusyError, match="long read"):
                database.scrub()
        database.scrub()
        assert (tmp_path / "gallery.db-wal").stat().st_size == 0
