"""The bundles that the gallery needs, kept whole so that it depends on no other file."""

from collections.abc import Mapping
from typing import NamedTuple

from sqlalchemy import Connection, delete, insert, select, update

from app.store.tables import bundle_files, bundles, gallery


class Roles(NamedTuple):
    """The ids of the bundle in use, the one being switched to, and the one to go back to."""

    active: str | None
    pending: str | None
    previous: str | None


_ROLES = select(*(gallery.c[role] for role in Roles._fields))


def roles(connection: Connection) -> Roles:
    return Roles(*connection.execute(_ROLES).one())


def set_pending(connection: Connection, id: str | None) -> None:
    """Begin a switch to a stored bundle, or call one off."""
    connection.execute(update(gallery).values(pending=id))


def forget_previous(connection: Connection, id: str) -> None:
    """Leave no way back to a bundle."""
    connection.execute(update(gallery).where(gallery.c.previous == id).values(previous=None))


def activate(connection: Connection, id: str) -> None:
    """Complete a switch, to a bundle that has embedded every sighting."""
    connection.execute(update(gallery).values(previous=gallery.c.active, active=id, pending=None))


def ids(connection: Connection) -> list[str]:
    return list(connection.scalars(select(bundles)))


def files(connection: Connection, id: str) -> dict[str, bytes]:
    """A stored bundle's files, by name."""
    rows = connection.execute(select(bundle_files).where(bundle_files.c.bundle == id))
    return {row.name: row.data for row in rows}


def file(connection: Connection, id: str, name: str) -> bytes | None:
    which = bundle_files.c.bundle == id, bundle_files.c.name == name
    return connection.execute(select(bundle_files.c.data).where(*which)).scalar()


def store(connection: Connection, id: str, contents: Mapping[str, bytes]) -> None:
    """Keep a bundle's files. A damaged copy is mended, and a sound one is left alone."""
    if id not in ids(connection):
        connection.execute(insert(bundles), {"id": id})
    if files(connection, id) != contents:
        connection.execute(delete(bundle_files).where(bundle_files.c.bundle == id))
        rows = [{"bundle": id, "name": name, "data": data} for name, data in contents.items()]
        connection.execute(insert(bundle_files), rows)


def remove(connection: Connection, id: str) -> None:
    """Forget a bundle that has no role and no embeddings."""
    connection.execute(delete(bundles).where(bundles.c.id == id))
