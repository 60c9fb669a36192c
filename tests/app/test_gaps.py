"""Writing zeros into SQLite's file must harm nothing, whatever other programs do."""

import sqlite3
import subprocess
import sys
from contextlib import closing, suppress

import pytest

from app.storage import sqlite as storage
from app.storage.gaps import Gaps
from app.storage.sqlite import SqliteDatabase


@pytest.fixture
def file(tmp_path):
    return tmp_path / "gallery.db"


def add_rows(database, count=400):
    with database.write() as connection:
        connection.exec_driver_sql("CREATE TABLE IF NOT EXISTS t (name TEXT)")
        connection.exec_driver_sql("INSERT INTO t VALUES (?)", [("x" * 3000,)] * count)


def sql(file, statement):
    with closing(sqlite3.connect(file, timeout=0, isolation_level=None)) as connection:
        return connection.execute(statement).fetchall()


def test_no_other_program_can_change_a_page_that_is_being_wiped(file, monkeypatch):
    wipe_page, outcomes = Gaps._wipe_page, set()

    def meddle(*arguments):
        with suppress(sqlite3.OperationalError):
            sql(file, "UPDATE gallery SET last_id = last_id + 1")
            outcomes.add("wrote")
        [(_, frames, copied)] = sql(file, "PRAGMA wal_checkpoint(PASSIVE)")
        outcomes.add("nothing to copy" if frames == copied == expected[0] else "copied")
        return wipe_page(*arguments)

    wipe, expected = Gaps.wipe, [0]
    with closing(SqliteDatabase(file)) as database, monkeypatch.context() as patch:
        patch.setattr(Gaps, "wipe", lambda *a: (expected.insert(0, a[1]), wipe(*a)))
        patch.setattr(Gaps, "_wipe_page", meddle)
        database.scrub()
    assert outcomes == {"nothing to copy"}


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
        add_rows(database, 4000)  # Enough for a second map, whose first entry reads as a header.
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
