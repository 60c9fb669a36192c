"""Writing zeros into SQLite's file must harm nothing, whatever other programs do."""

import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from app.store.sqlite import database as storage
from app.store.sqlite.database import SqliteDatabase
from app.store.sqlite.gaps import Gaps


@pytest.fixture
def file(tmp_path):
    return tmp_path / "gallery.db"


def add_rows(database, count, table="t"):
    with database.write() as connection:
        connection.exec_driver_sql(f"CREATE TABLE IF NOT EXISTS {table} (name TEXT)")
        connection.exec_driver_sql(f"INSERT INTO {table} VALUES (?)", [("x" * 5000,)] * count)


def sql(file, statement):
    with closing(sqlite3.connect(file, timeout=0, isolation_level=None)) as connection:
        return connection.execute(statement).fetchall()


def test_no_other_program_can_change_a_page_that_is_being_wiped(file, monkeypatch):
    wipe, refusals = Gaps.wipe, []

    def meddle(gaps, frames):
        with pytest.raises(sqlite3.OperationalError, match="locked") as refusal:
            sql(file, "UPDATE gallery SET last_id = last_id + 1")
        refusals.append(refusal)
        wipe(gaps, frames)

    with closing(SqliteDatabase(file)) as database:
        monkeypatch.setattr(Gaps, "wipe", meddle)
        database.scrub()
        assert refusals


def test_a_checkpoint_that_a_reader_cuts_short_leaves_the_wiping_for_later(file, monkeypatch):
    with closing(SqliteDatabase(file)) as database:
        wiped = []
        monkeypatch.setattr(storage, "_LOG_BYTES", 0)
        monkeypatch.setattr(Gaps, "wipe", lambda _, frames: wiped.append(frames))
        with database.read() as reader:
            reader.exec_driver_sql("SELECT * FROM gallery").all()
            add_rows(database, 9)
        assert not wiped
        add_rows(database, 9)
        assert wiped


def test_pointer_maps_are_not_taken_for_trees(file):
    SqliteDatabase(file).close()
    with closing(sqlite3.connect(file)) as connection:
        connection.executescript("PRAGMA auto_vacuum = INCREMENTAL; VACUUM")
    with closing(SqliteDatabase(file)) as database:
        for table in "abc":  # Enough for a second map, whose first entries read as a header.
            add_rows(database, 600, table)
        database.scrub()
    assert sql(file, "PRAGMA integrity_check(1)") == [("ok",)]


def test_closing_one_handle_leaves_anothers_locks_in_place(file):
    visit = "import sqlite3, sys; c = sqlite3.connect(sys.argv[1]); c.execute('SELECT 1 FROM t'); "
    with closing(SqliteDatabase(file)) as database:
        add_rows(database, 1)
        SqliteDatabase(file).close()
        subprocess.run([sys.executable, "-c", f"{visit}c.close()", file], check=True)
        assert file.with_name("gallery.db-wal").exists()  # The last to close would delete it.


def test_a_failed_wipe_does_not_undo_an_acknowledgement(file, monkeypatch):
    def fail(*_):
        raise OSError

    with closing(SqliteDatabase(file)) as database:
        monkeypatch.setattr(storage, "_LOG_BYTES", 0)
        monkeypatch.setattr(Gaps, "wipe", fail)
        add_rows(database, 3)
    assert sql(file, "SELECT count(*) FROM t") == [(3,)]


def test_the_file_may_be_a_link(file, tmp_path):
    (tmp_path / "link.db").symlink_to(file)
    with closing(SqliteDatabase(tmp_path / "link.db")) as database:
        add_rows(database, 3)
        database.scrub()
    assert sql(file, "SELECT count(*) FROM t") == [(3,)]
