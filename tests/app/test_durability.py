"""Kills, a full disk, backups and a graceful stop, against real servers."""

import sqlite3
from contextlib import closing

import psutil
import pytest
from fastapi.testclient import TestClient

from app.errors import GalleryError
from app.settings import Settings
from app.store.sqlite.backup import back_up, restore
from tests.app.calls import (
    enrol,
    eventually,
    found,
    listed,
    paused_app,
    picture,
    refusal,
    search,
    try_enrol,
)
from tests.harness.disasters import crash
from tests.harness.server import Server, resight
from tests.harness.traffic import Traffic


def test_nothing_acknowledged_is_lost_to_a_kill(tmp_path, bundle):
    traffic = Traffic()
    assert list(crash(tmp_path / "data", traffic, 3, bundle=bundle)) == [[], [], []]
    with closing(sqlite3.connect(tmp_path / "data" / "gallery.db")) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_a_full_disk_stops_only_writes_and_only_while_it_lasts(tmp_path, bundle):
    with Server(tmp_path / "data", bundle=bundle) as server:
        client = server.client
        before = enrol(client, [picture(1), picture(2)])
        unlimited = server.process.rlimit(psutil.RLIMIT_FSIZE)
        server.process.rlimit(psutil.RLIMIT_FSIZE, (1, unlimited[1]))  # No file can take a write.
        assert "disk is full" in refusal(try_enrol(client, [picture(3), picture(4)]), 507)
        assert "disk is full" in refusal(client.delete("/v1/sightings/1"), 507)
        assert found(search(client, [picture(2)])) == [2, 1]
        assert listed(client) == before

        server.process.rlimit(psutil.RLIMIT_FSIZE, unlimited)
        [after] = enrol(client, [picture(3)])
        entries = client.get("/v1/audit").json()["entries"]
        assert [entry["action"] for entry in entries] == ["search", "list"]
        assert found(search(client, [picture(3)]))[0] == after["id"]


def test_a_busy_server_is_backed_up_and_stops_gracefully(tmp_path, bundle):
    traffic, backup = Traffic(kept=2**31), tmp_path / "nightly ?#.db"
    with Server(tmp_path / "data", bundle=bundle) as server:
        assert "another server" in resight("serve", "--data", server.data, "--port", 0).stderr
        with traffic.running(server, may_die=True):
            eventually(lambda: traffic.answered["deletions"])
            kept = [one for one in listed(server.client, limit=1000) if int(one["track"]) % 2 == 0]
            assert resight("backup", backup, "--data", server.data).returncode == 0
            server.process.terminate()
            server.process.wait()
    assert '"error"' not in server.log.read_text()
    assert not (server.data / "gallery.db-wal").exists()
    with closing(sqlite3.connect(server.data / "gallery.db")) as connection:
        [(searches,)] = connection.execute("SELECT count(*) FROM audit WHERE action = 'search'")
    assert searches == traffic.answered["searches"]

    assert backup.stat().st_mode & 0o077 == 0
    assert resight("restore", backup, "--data", tmp_path / "restored").returncode == 0
    with TestClient(paused_app(Settings(data=tmp_path / "restored"))) as client:
        restored = listed(client, limit=1000)
        assert all(sighting in restored for sighting in kept)
        assert len(found(search(client, [picture(1)], limit=3))) == 3


def test_a_backup_or_restore_overwrites_nothing_and_takes_no_bad_file(client, settings, tmp_path):
    enrol(client, [picture(person) for person in range(9)])
    backup, target = tmp_path / "backup.db", tmp_path / "new" / "gallery.db"
    back_up(settings.database_file, backup)
    for action, source, destination, cause in [
        (back_up, settings.database_file, backup, "exists already"),
        (back_up, tmp_path / "missing.db", target, "no gallery"),
        (restore, backup, settings.database_file, "another server"),
        (restore, backup, backup, "exists already"),
    ]:
        with pytest.raises(GalleryError, match=cause):
            action(source, destination)

    whole = backup.read_bytes()
    with closing(sqlite3.connect(backup)) as connection, connection:
        connection.execute("UPDATE alembic_version SET version_num = '999'")
    for contents, cause in [
        (backup.read_bytes(), "backup.db is from a newer release"),
        (whole[: len(whole) // 2], "malformed"),
        (b"some notes" * 100, "not a database"),
        (b"", "as a gallery"),
    ]:
        backup.write_bytes(contents)
        with pytest.raises(GalleryError, match=cause):
            restore(backup, target)
        assert not target.exists()
