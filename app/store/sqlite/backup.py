"""An SQLite gallery in one file: taken while a server runs, and checked when it is put back."""

import os
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from app.errors import GalleryError
from app.store.sqlite.database import SqliteDatabase, claim


def back_up(database: Path, backup: Path) -> None:
    """Copy one moment of the database, at whatever schema it has, to a new file."""
    with _new_file(backup) as draft:
        _copy(database, draft)


def restore(backup: Path, database: Path) -> None:
    """Make a new database from a backup that is whole and that this release can read."""
    with claim(database), _new_file(database) as draft:
        if (log := Path(f"{database}-wal")).exists():
            raise GalleryError(f"{log} belongs to another gallery; restore into an empty folder")
        _copy(backup, draft)
        try:
            SqliteDatabase(draft).close()
        except GalleryError as error:
            raise GalleryError(str(error).replace(str(draft), str(backup))) from error


def _copy(source: Path, target: Path) -> None:
    """VACUUM reads every row and writes it afresh, so it finds damage and leaves no free page."""
    if not source.is_file():
        raise GalleryError(f"there is no gallery at {source}")
    try:
        read_only = f"{source.resolve().as_uri()}?mode=ro"  # So that it makes no checkpoint.
        with closing(sqlite3.connect(read_only, uri=True)) as connection:
            connection.execute("SELECT version_num FROM alembic_version").fetchall()
            connection.execute("VACUUM INTO ?", [str(target)])
        with closing(sqlite3.connect(target)) as connection:
            (verdict,) = connection.execute("PRAGMA integrity_check(1)").fetchone()
    except sqlite3.DatabaseError as error:
        raise GalleryError(f"cannot copy {source} as a gallery: {error}") from error
    if verdict != "ok":
        raise GalleryError(f"{source} is damaged: {verdict}")


@contextmanager
def _new_file(file: Path) -> Iterator[Path]:
    """Yield a private draft, which takes the file's name only once it is whole and on disk."""
    if file.exists():
        raise GalleryError(f"{file} exists already, and is never overwritten; move it away first")
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f"{file.name}.draft-", dir=file.parent) as folder:
        draft = Path(folder, file.name).resolve()
        draft.touch(mode=0o600)
        yield draft
        _sync(draft, os.O_RDWR)
        draft.rename(file)
    with suppress(PermissionError):  # Windows opens no folder, and needs no such step.
        _sync(file.parent, os.O_RDONLY)


def _sync(path: Path, mode: int) -> None:
    descriptor = os.open(path, mode)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
