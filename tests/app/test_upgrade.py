"""Galleries that release 0.1.0 wrote, on each store, with the tiny bundle inside.

Sightings 1 to 3 and, eight days later, 4 and 5 have the track name 7 at the door, and 6 has it in
the yard. 8 has a name that normalising doubled. Answer 1 joined 9 and 11. Answer 2 joined 10 and 7,
which were then renamed. 12 was erased.
"""

import lzma
import subprocess
import sys
from contextlib import closing

import pytest
from alembic import command
from fastapi.testclient import TestClient
from sqlalchemy import text

from app.gallery import shortlist
from app.settings import Settings
from app.store.opening import open_database
from tests.app.calls import (
    enrol,
    found,
    listed,
    paused_app,
    picture,
    refusal,
    search,
    settle,
    try_enrol,
)
from tests.app.stores import both_stores
from tests.fixtures.make import FOLDER

pytestmark = both_stores

LOGGED = "INSERT INTO audit (time, action, bundle, sightings) VALUES (0, '{}', '', '{}')"
KILLED = """
import os, sys, sqlalchemy
from app.settings import Settings
from app.store.opening import open_database

@sqlalchemy.event.listens_for(sqlalchemy.Engine, "after_cursor_execute")
def kill(connection, cursor, statement, *_):
    if statement.startswith("UPDATE alembic_version"):
        os.kill(os.getpid(), 9)

open_database(Settings(database=sys.argv[1]))
"""


@pytest.fixture
def released(request, store, tmp_path):
    if store == "sqlite":
        file = tmp_path / "gallery.db"
        file.write_bytes(lzma.decompress((FOLDER / "schema-001.sqlite.xz").read_bytes()))
        return Settings(database=f"sqlite:///{file}")
    postgres = request.getfixturevalue("postgres")
    url = postgres.create()
    postgres.execute(lzma.decompress((FOLDER / "schema-001.pgsql.xz").read_bytes()).decode(), url)
    return Settings(database=url)


def as_schema_002(released, monkeypatch, statements, **values):
    """Migrate only as far as release 0.2.0 did, and write what that release would have."""
    with monkeypatch.context() as patch:
        upgrade = command.upgrade
        patch.setattr(command, "upgrade", lambda config, _: upgrade(config, "002"))
        with closing(open_database(released)) as database, database.write() as connection:
            for statement in statements:
                connection.execute(text(statement), values)


def test_it_opens_whole_even_after_a_kill_in_the_migration(released, monkeypatch):
    monkeypatch.setattr(shortlist, "EXHAUSTIVE", 0)
    assert subprocess.run([sys.executable, "-c", KILLED, released.database]).returncode == -9
    with TestClient(paused_app(released)) as client:
        assert [one["track_id"] for one in listed(client)] == [1, 1, 1, 4, 4, 6, 7, 8, 9, 10, 11]
        assert found(search(client, [picture(2)], camera="door", group_by="track"))[0] == 4
        settle(client)
        assert not client.app.state.service.gallery.matcher.vectors.damaged
        assert found(search(client, [picture(3)], camera="door"))[0] == 8
        with client.app.state.service.database.read() as connection:
            query = "SELECT id, sightings, timed FROM tracks JOIN track_vectors USING (id)"
            assert sorted(connection.execute(text(query))) == [(1, 3, False), (4, 2, False)]

        refusal(try_enrol(client, [picture(9)], "yard", key="erased"), 410)
        assert enrol(client, [picture(1, 0, 0)], key="a")[0]["id"] == 1
        [joined] = enrol(client, [picture(1, 0, 5)], track="7", captured_at="1798794009")
        assert (joined["id"], joined["track_id"]) == (13, 1)
        assert enrol(client, [picture(6)])[0]["track_id"] == 13

        for answer in (2, 1):
            assert client.delete(f"/v1/review/answers/{answer}").status_code == 204
        persons = {one["id"]: one["person"] for one in listed(client) if one["person"]}
        assert persons == {10: "typed", 8: "\u0915\u093c" * 200}
        assert client.get("/v1/export", params={"person": persons[8]}).is_success
        assert client.delete(f"/v1/persons/{persons[8]}").status_code == 204


def test_watches_of_schema_002_keep_their_rates_pictures_and_alerts(released, monkeypatch):
    watch = """
        INSERT INTO watches (sighting, person, cameras, false_alert_rate, created_at, until, closed,
            began, checked, obstacle)
        VALUES ({}, '[]', 0.002, 0, 4102444800000000, false, 7, 12, 'it needs more people')"""
    statements = [
        watch.format("7, 'typed'"),
        watch.format("NULL, NULL"),
        watch.format("NULL, NULL"),
        "DELETE FROM watches WHERE id = 3",
        "INSERT INTO watch_pictures (watch, image) VALUES (2, :image)",
        "INSERT INTO alerts (watch, sighting, created_at, attempts) VALUES (2, 6, 0, 0)",
        "INSERT INTO unjudged (watch, sighting, calibration) VALUES (1, 10, 1)",
    ]
    as_schema_002(released, monkeypatch, statements, image=picture(1))
    with TestClient(paused_app(released)) as client:
        settle(client)
        watches = client.get("/v1/watches").json()["watches"]
        fields = "state", "false_alert_rate", "automatic", "pictures"
        assert [tuple(one[name] for name in fields) for one in watches] == [
            ("watching", 0.002, False, 0),
            ("watching", 0.002, False, 1),
        ]
        alerts = client.get("/v1/alerts").json()["alerts"]
        assert [(one["watch"], one["sighting"]["id"]) for one in alerts] == [(2, 6), (1, 10)]
        made = client.post("/v1/watches", data={"sighting": 1}).json()
        assert (made["id"], made["automatic"]) == (4, True)


def test_names_and_erasures_of_schema_002_behave_as_new_ones(released, monkeypatch):
    """Answer 3 has given 6 the name of 7. Of two erased tracks, one was from a recording."""
    source = "a" * 64
    statements = [
        "UPDATE sightings SET person = 'typed' WHERE id = 6",
        "UPDATE tracks SET person = 'typed' WHERE id = 6",
        "INSERT INTO answers (a, b, same) VALUES (6, 7, true)",
        "INSERT INTO answer_labels VALUES (6, 3)",
        f"UPDATE sightings SET key = '{source}/9/1/2/3/4' WHERE id = 8",
        "INSERT INTO erased_tracks (digest, first_seen, last_seen) VALUES (:digest, 0, 5000000)",
        "INSERT INTO erased_tracks (digest) VALUES (:digest)",
        "INSERT INTO erased_tracks (digest, first_seen, last_seen) VALUES (:digest, 0, 7000000)",
    ]
    as_schema_002(released, monkeypatch, statements, digest=b"7")
    with TestClient(paused_app(released)) as client:

        def names():
            return {one["id"]: one["person"] for one in listed(client, id=[6, 7, 9, 11])}

        before = names()
        made_up = [
            one["name"] for one in client.get("/v1/persons").json()["persons"] if one["made_up"]
        ]
        assert made_up == [before[9]]
        joined = client.post("/v1/review/answers", json={"a": 11, "b": 6, "same": True}).json()
        assert set(names().values()) == {"typed"}
        client.delete("/v1/review/answers/3").raise_for_status()
        assert names() == before | {6: before[9]}
        client.delete(f"/v1/review/answers/{joined['id']}").raise_for_status()
        client.patch(f"/v1/persons/{before[9]}", json={"name": "ann"}).raise_for_status()
        client.delete("/v1/review/answers/1").raise_for_status()
        assert names() == {6: None, 7: "typed", 9: "ann", 11: None}

        asked = {"sources": [source, "b" * 64], "since": "1970-01-01T00:00:01Z"}
        footage = client.post("/v1/cameras/door/recordings", json=asked).json()
        assert ([one["track_id"] for one in footage["crops"]], footage["doubtful"]) == (
            [8],
            [source],
        )
        assert footage["spans"] == [["1970-01-01T00:00:00Z", "1970-01-01T00:00:05Z"]]


@pytest.mark.parametrize(
    ("log", "named"),
    [
        ([("confirm", [6, 7]), ("label", [6, 7])], [6]),
        ([("label", [7]), ("confirm", [6, 7]), ("label", [6, 7])], [7]),
        ([("confirm", [6, 7]), ("label", [6]), ("label", [7])], [6, 7]),
        ([("confirm", [6, 7])], [6, 7]),
    ],
    ids=["made up", "given to b", "typed on each", "enrolled with it"],
)
def test_the_audit_log_tells_who_owes_a_renamed_name_to_an_answer(
    released, monkeypatch, log, named
):
    statements = [
        "DELETE FROM audit",
        "DELETE FROM answers WHERE id = 2",
        *(f"UPDATE {table} SET person = 'typed' WHERE id = 6" for table in ("sightings", "tracks")),
        "INSERT INTO answers (id, a, b, same) VALUES (3, 6, 7, true)",
        *(LOGGED.format(*one) for one in log),
    ]
    as_schema_002(released, monkeypatch, statements)
    with TestClient(paused_app(released)) as client:
        client.delete("/v1/review/answers/3").raise_for_status()
        assert [one["id"] for one in listed(client, id=[6, 7], person="typed")] == named


def test_a_track_that_came_with_its_name_keeps_it_after_an_old_rename(released, monkeypatch):
    statements = [
        "DELETE FROM audit",
        "UPDATE sightings SET person = 'ann' WHERE id IN (4, 5, 6)",
        "UPDATE tracks SET person = 'ann' WHERE id IN (4, 6)",
        "INSERT INTO answers (id, a, b, same) VALUES (3, 6, 4, true)",
        LOGGED.format("confirm", [4, 6]),
        LOGGED.format("label", [4, 5, 6]),
    ]
    as_schema_002(released, monkeypatch, statements)
    with TestClient(paused_app(released)) as client:
        client.delete("/v1/review/answers/3").raise_for_status()
        assert [one["id"] for one in listed(client, person="ann")] == [4, 5]


@pytest.mark.parametrize(("number", "spans"), [(2, 0), (1, 1)])
def test_an_old_erasure_casts_no_doubt_if_a_recording_lacks_its_track(
    released, monkeypatch, number, spans
):
    statements = [
        f"UPDATE sightings SET key = '{'a' * 64}/9/1/2/3/4', track = '{number}@a' WHERE id = 8",
        "INSERT INTO erased_tracks (digest, first_seen, last_seen) "
        "SELECT :digest, captured_at, captured_at FROM sightings WHERE id = 8",
        "INSERT INTO erased_tracks (digest) VALUES (:digest)",
    ]
    as_schema_002(released, monkeypatch, statements, digest=b"7")
    with TestClient(paused_app(released)) as client:
        asked = {"sources": [], "since": "1970-01-01T00:00:01Z"}
        assert len(client.post("/v1/cameras/door/recordings", json=asked).json()["spans"]) == spans


def test_a_vector_that_has_no_checksum_is_still_known_to_be_damaged(released):
    with closing(open_database(released)) as database, database.write() as connection:
        query = text("SELECT data FROM vectors WHERE id = 8")
        sound = connection.scalar(query)
        damage = {"data": sound[:4] + bytes(8) + sound[12:]}
        connection.execute(text("UPDATE vectors SET data = :data WHERE id = 8"), damage)
    with TestClient(paused_app(released)) as client:
        best = search(client, [picture(3)], camera="door")["fused"]["matches"][0]
        assert (best["sighting"]["id"], best["distance"]) == (8, pytest.approx(0, abs=1e-3))
        settle(client)
        with client.app.state.service.database.read() as connection:
            assert connection.scalar(query) != damage["data"]
