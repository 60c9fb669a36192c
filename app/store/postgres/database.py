"""A PostgreSQL database with pgvector, which any number of servers share."""

import logging
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, ClassVar

import psycopg
from pgvector import HalfVector
from pgvector.psycopg.halfvec import HalfVectorBinaryDumper
from psycopg.errors import DiskFull, ReadOnlySqlTransaction
from sqlalchemy import Connection, MetaData, Table, create_engine, event, func, make_url, select
from sqlalchemy.engine.default import DefaultExecutionContext
from sqlalchemy.exc import DBAPIError, OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError

from app.errors import BusyError, DiskFullError, GalleryError
from app.store.migrations import migrate
from app.store.postgres.index import GraphIndex, unused
from models.bundle import Bundle

_CONNECTIONS = 32
_log = logging.getLogger(__name__)

_OLDEST_PGVECTOR = [0, 8]  # The first whose index scans go on until a filter is satisfied.
_SOUND_PGVECTOR = [0, 8, 4]
_LIBPQ = {  # A database that falls silent is given up within about ten seconds.
    "application_name": "resight",
    "client_encoding": "utf8",
    "connect_timeout": "5",
    "keepalives_idle": "5",
    "keepalives_interval": "2",
    "keepalives_count": "3",
    "tcp_user_timeout": "10000",
}
_SESSION = {
    "idle_in_transaction_session_timeout": "60s",  # A frozen server must not keep the write lock.
    "tcp_keepalives_idle": "30",  # Nor may one whose machine is gone keep a job for hours.
    "tcp_keepalives_interval": "5",
    "enable_seqscan": "off",  # Tables outgrow their statistics, and every query has an index.
    "random_page_cost": "1.1",
    "jit": "off",
    "max_parallel_workers_per_gather": "0",  # Requests already fill the cores.
}


class PostgresDatabase:
    """The `Database` of replicas. While it is away, each transaction raises `BusyError`."""

    shared: ClassVar[bool] = True

    def __init__(self, url: str, called: str) -> None:
        given = make_url(url).set(drivername="postgresql+psycopg")
        self._engine = create_engine(
            given.set(query={**_LIBPQ, **given.query}),
            connect_args={"prepare_threshold": None},  # The best plan depends on a filter's values.
            isolation_level="READ COMMITTED",  # A writer sees all that came before its lock.
            pool_size=_CONNECTIONS // 2,
            max_overflow=_CONNECTIONS // 2,
            pool_timeout=10,
            pool_pre_ping=True,
            pool_use_lifo=True,
            hide_parameters=True,  # Keeps names out of tracebacks.
        )
        event.listen(self._engine, "connect", _configure)
        event.listen(self._engine, "before_cursor_execute", _choose_format, named=True)
        self._snapshots = self._engine.execution_options(
            isolation_level="REPEATABLE READ", postgresql_readonly=True
        )
        with ExitStack() as unless_opened:
            unless_opened.callback(self.close)
            try:
                with self._engine.begin() as connection:
                    connection.execute(_WRITE_LOCK)
                    _prepare(connection, called)
                    migrate(connection, called)
            except DBAPIError as error:
                raise GalleryError(f"cannot open {called}: {error.orig}") from None
            unless_opened.pop_all()

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def read(self) -> Iterator[Connection]:
        with self._outages(), self._snapshots.begin() as connection:
            yield connection

    glance = read

    @contextmanager
    def write(self) -> Iterator[Connection]:
        with self.beside_writers() as connection:
            connection.execute(_WRITE_LOCK)
            yield connection

    @contextmanager
    def beside_writers(self) -> Iterator[Connection]:
        """A transaction that takes no turn, for what is derived from the gallery."""
        with self._outages(), self._engine.begin() as connection:
            yield connection

    def scrub(self) -> None:
        """Deleted rows leave PostgreSQL's files by its own vacuum."""

    @contextmanager
    def alone(self, job: str) -> Iterator[bool]:
        with self.beside_writers() as connection:
            connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
            yield bool(connection.scalar(select(func.pg_try_advisory_xact_lock(_lock(job)))))

    def index(self, bundle: Bundle) -> GraphIndex:
        index = GraphIndex(bundle, self.beside_writers)
        with self.write() as connection:
            index.table.create(connection, checkfirst=True)
        return index

    def drop_unused_indexes(self) -> None:
        with self.read() as connection:
            if not unused(connection):
                return
        with suppress(BusyError), self.write() as connection:  # A later call will do.
            # Searches queue behind a drop, which must not itself queue behind a backup.
            connection.exec_driver_sql("SET LOCAL lock_timeout = '200ms'")
            for name in unused(connection):
                Table(name, MetaData()).drop(connection)

    @contextmanager
    def _outages(self) -> Iterator[None]:
        try:
            yield
        except PoolTimeoutError as error:
            raise BusyError("every connection to the database is in use") from error
        except DBAPIError as error:
            if isinstance(error.orig, DiskFull):
                raise DiskFullError("the database's disk is full: nothing was stored") from error
            if isinstance(error.orig, ReadOnlySqlTransaction):
                self._engine.dispose()  # After a failover, new connections reach the new primary.
            elif not (isinstance(error, OperationalError) or error.connection_invalidated):
                raise
            raise BusyError(f"the database is unavailable ({type(error.orig).__name__})") from error


def _lock(name: str) -> int:
    return zlib.crc32(f"resight {name}".encode()) >> 1


_WRITE_LOCK = select(func.pg_advisory_xact_lock(_lock("write")))


def _configure(connection: psycopg.Connection[Any], _: object) -> None:
    connection.adapters.register_dumper(HalfVector, HalfVectorBinaryDumper)
    for setting in _SESSION.items():
        connection.execute("SELECT set_config(%s, %s, false)", setting)
    connection.commit()


def _choose_format(cursor: psycopg.Cursor[Any], context: DefaultExecutionContext, **_: Any) -> None:
    """As text, the bytes of a query that is marked `bulky` would be sent in hexadecimal."""
    if context.execution_options.get("bulky"):
        cursor.format = psycopg.pq.Format.BINARY


def _prepare(connection: Connection, called: str) -> None:
    if connection.exec_driver_sql("SHOW server_encoding").scalar() != "UTF8":
        raise GalleryError(f"{called} cannot hold every name; create it with ENCODING 'UTF8'")
    connection.exec_driver_sql("CREATE EXTENSION IF NOT EXISTS vector")
    query = "SELECT extversion FROM pg_extension WHERE extname = 'vector'"
    version = connection.exec_driver_sql(query).scalar_one()
    if (parts := [int(part) for part in version.split(".")]) < _OLDEST_PGVECTOR:
        raise GalleryError(f"{called} has pgvector {version}; Resight needs 0.8 or later")
    if parts < _SOUND_PGVECTOR:
        _log.warning("Vacuum can damage an index of pgvector %s; upgrade to 0.8.4.", version)
