"""Copying every table of an SQLite gallery into PostgreSQL, in steps that each survive a kill."""

import hashlib
from collections.abc import Callable

from sqlalchemy import (
    Column,
    Connection,
    MetaData,
    Table,
    Text,
    delete,
    func,
    insert,
    inspect,
    select,
    text,
)

from app.errors import GalleryError
from app.store import tables
from app.store.database import Database

ROWS_AT_ONCE = 500

Report = Callable[[str, int, int], None]
"""Is told a step's name, how many of its rows are done, and how many there are."""

_unfinished = Table("unfinished_copy", MetaData(), Column("source", Text, nullable=False))
"""Exists until the copy is whole, and holds a digest of the source's state."""


def is_unfinished(connection: Connection) -> bool:
    """Whether the database holds a part of a copy, which no server may use."""
    return inspect(connection).has_table(_unfinished.name)


def copy(source: Connection, target: Database, report: Report) -> None:
    """Copy what the target lacks. If the source has changed since an earlier try, start again."""
    counts = {table: _count(source, table) for table in tables.metadata.sorted_tables}
    with target.write() as connection:
        _begin(connection, _state(source, list(counts.values())))
    for table, total in counts.items():
        with target.read() as connection:
            done = _count(connection, table)
        rest = source.execute(select(table).order_by(*table.primary_key).offset(done))
        for rows in rest.partitions(ROWS_AT_ONCE):
            with target.write() as connection:
                connection.execute(insert(table), [row._asdict() for row in rows])
            report(table.name, done := done + len(rows), total)
        with target.write() as connection:
            _continue_ids(source, connection, table)
            connection.execute(text(f"ANALYZE {table.name}"))


def finish(connection: Connection) -> None:
    """Let servers use the copy."""
    _unfinished.drop(connection)


def _begin(connection: Connection, state: str) -> None:
    if not is_unfinished(connection):
        if _count(connection, tables.bundles) or _count(connection, tables.api_keys):
            raise GalleryError("that database holds a gallery or keys already; give an empty one")
        _unfinished.create(connection)
    if connection.scalar(select(_unfinished)) != state:
        connection.execute(text(f"TRUNCATE {', '.join(tables.metadata.tables)} CASCADE"))
        connection.execute(delete(_unfinished))
        connection.execute(insert(_unfinished), {"source": state})


def _state(source: Connection, counts: list[int]) -> str:
    """Any change alters a count, a last id, a key or the gallery's row, or else is audited."""
    latest = [select(func.max(one.c.id)) for one in tables.metadata.sorted_tables if "id" in one.c]
    queries = *latest, select(tables.gallery), select(tables.api_keys)
    rows = [source.execute(query).all() for query in queries]
    return hashlib.sha256(repr([counts, rows]).encode()).hexdigest()


def _count(connection: Connection, table: Table) -> int:
    return connection.execute(select(func.count()).select_from(table)).scalar_one()


def _continue_ids(source: Connection, connection: Connection, table: Table) -> None:
    """The next id follows the highest that SQLite gave, even if that row has been deleted."""
    if (id := table.autoincrement_column) is None:
        return
    given = text("SELECT seq FROM sqlite_sequence WHERE name = :name")
    if last := source.scalar(given, {"name": table.name}) or source.scalar(select(func.max(id))):
        sequence = func.pg_get_serial_sequence(table.name, id.name)
        connection.execute(select(func.setval(sequence, last)))
