"""The times whose tracks have changed since they were last linked.

They are noted by the quarter of an hour, since midnight falls between two in every zone.
"""

from collections.abc import Iterable, Mapping
from datetime import datetime

from sqlalchemy import BigInteger, Connection, bindparam, delete, select, text, type_coerce, update

from app.store.tables import gallery, microseconds, tracks, unlinked

QUARTER = 900_000_000
"""In microseconds."""
BEGAN = type_coerce(tracks.c.first_seen, BigInteger)

_NOTE = text("""
    INSERT INTO unlinked (quarter, changes, awaited) VALUES (:quarter, 1, FALSE)
    ON CONFLICT (quarter) DO UPDATE SET changes = unlinked.changes + 1
""")


def quarter(time: datetime) -> int:
    """The number of the quarter of an hour that a time lies in."""
    return microseconds(time) // QUARTER


def note(connection: Connection, times: Iterable[datetime]) -> None:
    """Have the tracks around these times linked again."""
    _note(connection, {*map(quarter, times)})


def linked_with(connection: Connection) -> tuple[str | None, int]:
    """What `note_site` was last given."""
    basis, version = connection.execute(select(*gallery.c["linked_basis", "linked_site"])).one()
    return basis, version


def note_site(
    connection: Connection, basis: str, version: int, latest: int | None, *, awaited: bool
) -> None:
    """Have the `latest` tracks, or all, linked with a new site. A caller may be waiting for it."""
    some = select(BEGAN.label("began")).order_by(tracks.c.id.desc()).limit(latest).subquery()
    _note(connection, connection.scalars(select(some.c.began // QUARTER).distinct()).all())
    if awaited:
        connection.execute(update(unlinked).values(awaited=True))
    connection.execute(update(gallery).values(linked_basis=basis, linked_site=version))


def first_due(connection: Connection, before: int = 0) -> tuple[int, bool] | None:
    """A noted quarter, and whether it is awaited. Those come first, then the latest before one."""
    quarters, awaited = unlinked.c.quarter, unlinked.c.awaited
    order = (one.desc() for one in (awaited, quarters < before, quarters))
    row = connection.execute(select(quarters, awaited).order_by(*order).limit(1)).first()
    return row and (row.quarter, row.awaited)


def within(connection: Connection, quarters: range | None = None) -> dict[int, int]:
    """How many changes each noted quarter has had."""
    query = select(*unlinked.c["quarter", "changes"])
    if quarters is not None:
        query = query.where(unlinked.c.quarter.between(quarters.start, quarters.stop - 1))
    return dict(connection.execute(query).all())


def clear(connection: Connection, seen: Mapping[int, int]) -> None:
    """Forget the changes that `within` gave. A quarter that has had more since stays noted."""
    rows = [{"own": quarter, "seen": changes} for quarter, changes in seen.items()]
    same = unlinked.c.quarter == bindparam("own"), unlinked.c.changes == bindparam("seen")
    connection.execute(delete(unlinked).where(*same), rows)
    connection.execute(update(unlinked).where(unlinked.c.quarter.in_(seen)).values(awaited=False))


def _note(connection: Connection, quarters: Iterable[int]) -> None:
    if rows := [{"quarter": one} for one in quarters]:
        connection.execute(_NOTE, rows)
