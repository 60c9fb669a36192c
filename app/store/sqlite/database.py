"""One SQLite file: migrated, durable and private."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, ClassVar, cast

from filelock import FileLock, Timeout
from sqlalchemy import URL, Connection, QueuePool, Row, create_engine, event
from sqlalchemy.exc import DatabaseError, OperationalError

from app.errors import BusyError, DiskFullError, GalleryError
from app.store.migrations import migrate
from app.store.sqlite.gaps import MAX_PAGES, Gaps
from app.store.sqlite.index import MemoryIndex
from models.bundle import Bundle

_LOG_BYTES = 16 * 2**20
_PRAGMAS = (
    "page_size=8192",  # Few reads load the vectors, and rows of them waste little of a page.
    "journal_mode=WAL",
    "wal_autocheckpoint=0",  # Each checkpoint is made here, so that its gaps can be wiped.
    f"journal_size_limit={_LOG_BYTES}",
    f"max_page_count={MAX_PAGES}",
    "synchronous=FULL",
    "foreign_keys=ON",
    "secure_delete=ON",
    "temp_store=MEMORY",  # Nothing of the gallery reaches a file outside its folder.
)
_NO_ROOM = {"SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_IOERR_FSYNC", "SQLITE_IOERR_SHMSIZE"}
_PATIENCE_SECONDS, _SCRUB_ATTEMPTS = 2, 15


class SqliteDatabase:
    """The `Database` of a single server, which holds its `claim`."""

    shared: ClassVar[bool] = False

    def __init__(self, file: Path) -> None:
        called, file = str(file), file.resolve()  # SQLite keeps its log beside a link's target.
        self._thread_turn = threading.Lock()
        self._process_turn = FileLock(f"{file}.write", mode=0o600, thread_local=False)
        self._engine = create_engine(
            URL.create("sqlite", database=str(file)),
            connect_args={"timeout": _PATIENCE_SECONDS},
            pool_size=16,
            max_overflow=-1,  # The server's threads already bound the connections.
            pool_use_lifo=True,  # The last connection used has the warmest cache.
            hide_parameters=True,  # Keeps names out of tracebacks.
        )
        event.listen(self._engine, "connect", _configure)
        with _opening(file), ExitStack() as opened:
            file.touch(mode=0o600)  # SQLite gives its side files the same permissions.
            self._gaps = Gaps(file)
            opened.callback(self._disconnect)
            with self.write() as connection:
                migrate(connection, called)
            self._opened = opened.pop_all()

    def close(self) -> None:
        """Close every connection. The last to close would otherwise checkpoint unseen."""
        with self._thread_turn, self._process_turn, self._opened:
            self._try_checkpoint()

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """A `scrub` waits for it."""
        with self._engine.connect() as connection:
            connection.exec_driver_sql("BEGIN")
            yield connection

    def glance(self) -> AbstractContextManager[Connection]:
        return self._engine.connect()

    @contextmanager
    def write(self) -> Iterator[Connection]:
        with self._turn("nothing was stored"):
            with self._engine.begin() as connection:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
                yield connection
            if self._gaps.log.stat().st_size > _LOG_BYTES:
                self._try_checkpoint()

    def scrub(self) -> None:
        """Empty the write-ahead log, after which no file holds a byte of what was deleted."""
        outcome = "the change is made, but the old data has not left the files yet"
        for _ in range(_SCRUB_ATTEMPTS):  # Writers get a turn between the attempts.
            with self._turn(outcome):
                self._checkpoint("FULL")  # Waits for readers.
                if self._checkpoint_and_wipe() and not self._checkpoint("TRUNCATE").busy:
                    return
        raise BusyError(f"a long read, such as a backup, is in progress: {outcome}")

    def alone(self, job: str) -> AbstractContextManager[bool]:
        return nullcontext(True)

    def index(self, bundle: Bundle) -> MemoryIndex:
        return MemoryIndex(bundle)

    def drop_unused_indexes(self) -> None:
        """No index is in the file."""

    def _try_checkpoint(self) -> None:
        with suppress(OperationalError, OSError):  # The commits stay in the log, unharmed.
            self._checkpoint_and_wipe()

    def _checkpoint_and_wipe(self) -> bool:
        """Say whether that got to the end of the log, which cannot restart before then."""
        with self._engine.connect() as lock:
            lock.exec_driver_sql("BEGIN IMMEDIATE")  # Binds other programs too, unlike the turn.
            result = self._checkpoint("PASSIVE")
            if whole := not result.busy and result.checkpointed == result.log:
                self._gaps.wipe(result.log)
        return bool(whole)

    def _checkpoint(self, mode: str) -> Row[*tuple[Any, ...]]:
        """Copy the log into the file."""
        with self._engine.connect() as connection:
            result = connection.exec_driver_sql(f"PRAGMA wal_checkpoint({mode})").one()
            connection.exec_driver_sql("PRAGMA shrink_memory")  # Cached pages have their old gaps.
        return result

    def _disconnect(self) -> None:
        in_use = cast(QueuePool, self._engine.pool).checkedout()
        self._engine.dispose()
        if not in_use:  # A request that outlasts the server keeps its locks until the process ends.
            self._gaps.close()

    @contextmanager
    def _turn(self, outcome: str) -> Iterator[None]:
        """Before 3.51.3, SQLite can corrupt its log if two connections write or scrub at once."""
        try:
            with self._thread_turn, self._process_turn:
                yield
        except OperationalError as error:
            if getattr(error.orig, "sqlite_errorname", None) in _NO_ROOM:
                raise DiskFullError(f"the server's disk is full or failing: {outcome}") from error
            raise


@contextmanager
def claim(file: Path) -> Iterator[None]:
    """Be the only server of a database. The claim ends with the process, however that dies."""
    lock = FileLock(f"{file.resolve()}.lock", blocking=False, mode=0o600, thread_local=False)
    with _opening(file):
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


@contextmanager
def _opening(file: Path) -> Iterator[None]:
    try:
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        yield
    except Timeout:
        raise GalleryError(
            f"another server is using {file}; stop it, or choose another data folder"
        ) from None
    except OSError as error:
        raise GalleryError(f"cannot open {file}: {error}") from error
    except DatabaseError as error:
        raise GalleryError(f"cannot open {file}: {error.orig}") from error


def _configure(connection: sqlite3.Connection, _: object) -> None:
    connection.isolation_level = None  # The driver would begin no transaction for a SELECT.
    for pragma in _PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")
