"""One SQLite file: opened by one server, migrated, durable and private."""

import logging
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from filelock import FileLock, Timeout
from sqlalchemy import URL, Connection, create_engine, event
from sqlalchemy.exc import DatabaseError

from app.errors import GalleryError

_log = logging.getLogger(__name__)

_PRAGMAS = ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "secure_delete=ON")


class Database:
    """Transactions on the file. Reads may overlap anything.

    The caller runs one `write` or `scrub` at a time: before version 3.51.3, SQLite can corrupt
    its log when two connections write or checkpoint at once.
    """

    def __init__(self, file: Path) -> None:
        self._file = file
        self._lock = FileLock(f"{file}.lock", blocking=False, mode=0o600, thread_local=False)
        self._engine = create_engine(
            URL.create("sqlite", database=str(file)),
            connect_args={"timeout": 30},
            max_overflow=-1,  # The server's threads already bound the connections.
            hide_parameters=True,  # Keeps names out of tracebacks.
        )
        event.listen(self._engine, "connect", _configure)
        with ExitStack() as on_failure:
            on_failure.callback(self.close)
            self._open()
            on_failure.pop_all()

    def close(self) -> None:
        """Close the file and let another server have it."""
        self._engine.dispose()
        self._lock.release()

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """A transaction that sees one unchanging state."""
        with self._engine.connect() as connection:
            connection.exec_driver_sql("BEGIN")
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """A transaction that is on disk when the block ends, or has left no trace."""
        with self._engine.begin() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def scrub(self) -> None:
        """Empty the write-ahead log, where deleted bytes would otherwise linger."""
        with self._engine.connect() as connection:
            if connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one().busy:
                _log.warning("A long read keeps deleted data in %s-wal for now.", self._file)

    def _open(self) -> None:
        try:
            self._file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._lock.acquire()
            self._file.touch(mode=0o600)  # SQLite gives its side files the same permissions.
            with self.write() as connection:
                self._migrate(connection)
            self.scrub()  # The last server may have died between a delete and its scrub.
        except Timeout:
            raise GalleryError(
                f"another server is using {self._file}; stop it, or choose another data folder"
            ) from None
        except OSError as error:
            raise GalleryError(f"cannot open {self._file}: {error}") from error
        except DatabaseError as error:
            raise GalleryError(f"cannot open {self._file}: {error.orig}") from error

    def _migrate(self, connection: Connection) -> None:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", "app.gallery:migrations")
        known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
        found = MigrationContext.configure(connection).get_current_revision()
        if found is not None and found not in known:
            raise GalleryError(
                f"{self._file} is from a newer release (schema {found}); upgrade Resight"
            )
        command.upgrade(config, "head")


def _configure(connection: sqlite3.Connection, _: object) -> None:
    connection.isolation_level = None  # The driver would begin no transaction for a SELECT.
    for pragma in _PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")
