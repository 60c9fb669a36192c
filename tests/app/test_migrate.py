"""Moving a gallery from SQLite to PostgreSQL."""

from contextlib import closing

import pytest
from fastapi.testclient import TestClient
from sqlalchemy import select

from app.errors import GalleryError, SettingsError
from app.gallery import shortlist
from app.gallery.moving import move
from app.limits import Scope
from app.settings import Settings
from app.store import keys, tables
from app.store.opening import open_database
from app.store.postgres import copying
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
from tests.app.stores import on_postgres
from tests.harness.server import resight

pytestmark = on_postgres


@pytest.fixture
def source(tmp_path, bundle):
    source = Settings(data=tmp_path / "embedded", bundle=bundle)
    with TestClient(paused_app(source)) as client:
        for camera in ("door", "Yard"):
            enrol(client, [picture(n) for n in range(4)], camera, key=list("abcd"), track="1")
        client.patch("/v1/sightings/1", json={"person": "visitor-1"})
        client.delete("/v1/sightings/8")
        client.put("/v1/retention", json={"days": 30, "cameras": {"door": 7.5}})
    return source


def contents(settings):
    with closing(open_database(settings)) as database, database.read() as connection:
        return {
            name: sorted(connection.execute(select(table)), key=lambda row: row[:2])
            for name, table in tables.metadata.tables.items()
        }


def interrupt(source, settings, at):
    def report(*step):
        if step[:2] == at:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        move(source.database_file, settings, report)


def test_the_whole_gallery_moves_and_carries_on(source, settings, monkeypatch):
    monkeypatch.setattr(shortlist, "EXHAUSTIVE", 0)
    with TestClient(paused_app(source)) as client:
        learn(client)
        before = search(client, [picture(2, 1)])
        with client.app.state.service.database.write() as connection:
            headers = {"Authorization": f"Bearer {keys.create(connection, 'one', [Scope.ADMIN])}"}

    assert (
        "all 7 sightings" in resight("migrate", source.data, "--database", settings.database).stdout
    )
    assert contents(settings) == contents(source)
    with TestClient(paused_app(settings), headers=headers) as client:
        learn(client)
        assert search(client, [picture(2, 1)]) == before
        refusal(try_enrol(client, [picture(3)], "Yard", key="d"), 410)
        assert enrol(client, [picture(9)])[0]["id"] == 9
        assert [one["id"] for one in client.get("/v1/audit").json()["entries"]] == [1, 2, 3, 4, 5]
    with pytest.raises(GalleryError, match="holds a gallery"):
        move(source.database_file, settings, print)


def test_a_move_resumes_where_it_stopped_and_serves_only_when_whole(source, settings, monkeypatch):
    monkeypatch.setattr(copying, "ROWS_AT_ONCE", 3)
    interrupt(source, settings, ("crops", 3))
    with pytest.raises(GalleryError, match="resight migrate"):
        paused_app(settings)
    interrupt(source, settings, ("index", 7))
    steps = []
    move(source.database_file, settings, lambda step, *_: steps.append(step))
    assert set(steps) == {"index"}
    assert contents(settings) == contents(source)


def test_what_was_erased_between_two_tries_does_not_come_back(source, settings):
    interrupt(source, settings, ("index", 7))
    with TestClient(paused_app(source)) as client:
        with pytest.raises(GalleryError, match="another server"):
            move(source.database_file, settings, print)
        client.delete("/v1/persons/visitor-1")
        expected = listed(client)
    move(source.database_file, settings, print)
    with TestClient(paused_app(settings)) as client:
        assert listed(client) == expected
        assert sorted(found(search(client, [picture(0)]))) == [2, 3, 4, 5, 6, 7]


def test_both_ends_must_be_given(settings, tmp_path):
    with pytest.raises(GalleryError, match="no gallery"):
        move(tmp_path / "missing.db", settings, print)
    with pytest.raises(SettingsError, match="--database"):
        move(tmp_path / "missing.db", Settings(), print)
