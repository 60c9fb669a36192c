import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from fastapi.testclient import TestClient

from app.errors import GalleryError
from app.gallery import shortlist
from app.store import tables
from app.store.embeddings import Shelf
from app.store.opening import open_database
from app.store.sqlite.database import SqliteDatabase
from app.store.sqlite.index import MemoryIndex
from tests.app.calls import (
    enrol,
    found,
    learn,
    listed,
    paused_app,
    picture,
    refusal,
    search,
    try_enrol,
)
from tests.app.stores import both_stores, on_sqlite


@both_stores
def test_a_restart_changes_no_answer(settings, monkeypatch):
    monkeypatch.setattr(shortlist, "EXHAUSTIVE", 5)

    def answers(client):
        learn(client)
        searches = [search(client, [picture(2, 1)], limit=limit) for limit in (1, 3, 20)]
        return listed(client), search(client, sighting=4), searches

    with TestClient(paused_app(settings)) as client:
        for camera in ("yard", "door", "yard"):
            enrol(client, [picture(person) for person in range(4)], camera)
        client.delete("/v1/sightings/2")
        before = answers(client)
    with TestClient(paused_app(settings)) as client:
        assert answers(client) == before


@on_sqlite
def test_files_are_private(client, settings):
    enrol(client, [picture(1)])
    assert {path.stat().st_mode & 0o077 for path in (settings.data, *settings.data.iterdir())} == {
        0
    }


@both_stores
def test_a_failed_write_stores_nothing(settings, monkeypatch):
    insert = Shelf.add

    def fail_afterwards(*arguments):
        insert(*arguments)
        raise OSError

    monkeypatch.setattr(Shelf, "add", fail_afterwards)
    with TestClient(paused_app(settings), raise_server_exceptions=False) as client:
        refusal(try_enrol(client, [picture(1)]), 500)
        assert listed(client) == []


@on_sqlite
def test_an_index_that_misses_a_commit_is_rebuilt(client, monkeypatch):
    def fail_once(*_):
        monkeypatch.undo()
        raise MemoryError

    monkeypatch.setattr(MemoryIndex, "add", fail_once)
    enrol(client, [picture(1)])
    monkeypatch.setattr(shortlist, "EXHAUSTIVE", 0)
    assert found(search(client, [picture(1)])) == [1]


@both_stores
def test_concurrent_callers_each_see_their_own_writes(client):
    def visit(person):
        camera = f"camera-{person % 2}"
        [shared] = enrol(client, [picture(99)], key="retried")
        kept, dropped = enrol(client, [picture(person), picture(person, shot=1)], camera)
        assert client.delete(f"/v1/sightings/{dropped['id']}").status_code == 204
        ids = found(search(client, [picture(person)], limit=100))
        assert kept["id"] in ids
        assert dropped["id"] not in ids
        return shared["id"], kept["id"]

    with ThreadPoolExecutor(6) as pool:
        ids = sorted({id for pair in pool.map(visit, range(12)) for id in pair})
    assert len(ids) == 13
    assert [sighting["id"] for sighting in listed(client)] == ids
    assert sorted(found(search(client, [picture(0)], limit=100))) == ids


@pytest.mark.usefixtures("client")
@on_sqlite
def test_a_second_server_is_refused(settings):
    with pytest.raises(GalleryError, match="another server"):
        paused_app(settings)


def test_a_newer_or_damaged_database_is_refused(tmp_path):
    file = tmp_path / "gallery.db"
    SqliteDatabase(file).close()
    with closing(sqlite3.connect(file)) as connection, connection:
        connection.execute("UPDATE alembic_version SET version_num = '999'")
    with pytest.raises(GalleryError, match="newer release"):
        SqliteDatabase(file)
    file.write_text("some notes" * 100)
    with pytest.raises(GalleryError, match="not a database"):
        SqliteDatabase(file)


@both_stores
def test_the_migrations_give_the_schema(settings):
    with closing(open_database(settings)) as database, database.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), tables.metadata) == []
