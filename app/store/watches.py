"""Watches, and how they keep to their person or track as sightings are labelled and deleted.

A watch on a track or person, like an alert, rests on one sighting, and is deleted with it. So it
follows a track that is renamed or merged.
"""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, Table, bindparam, delete, func, insert, select, update

from app.errors import NotFoundError
from app.store.selection import Cursor
from app.store.tables import (
    Record,
    alerts,
    sightings,
    silenced,
    tracks,
    watch_pictures,
    watches,
)

_LATEST_SIGHTINGS = 200

_w, _own = watches.c, sightings.c
_WATCHES = select(watches, _own.track_id).outerjoin(sightings, _own.id == _w.sighting)
_OPEN = _WATCHES.where(~_w.closed).order_by(_w.id)
_RELABELLED = (
    select(_w.id, _w.person, _own.person)
    .join(sightings, _own.id == _w.sighting)
    .where(_w.person.is_not(None), _w.person.is_distinct_from(_own.person))
)


def add(
    connection: Connection, row: Mapping[str, Any], pictures: Sequence[tuple[bytes, str | None]]
) -> int:
    """Store a watch, with the file and camera of each of its pictures. Return its id."""
    id = int(connection.execute(insert(watches).values(row).returning(_w.id)).scalar_one())
    if rows := [{"watch": id, "image": image, "camera": camera} for image, camera in pictures]:
        connection.execute(insert(watch_pictures), rows)
    return id


def one(connection: Connection, id: int) -> Record:
    """A watch, which must exist, with its `track_id`."""
    if row := connection.execute(_WATCHES.where(_w.id == id)).first():
        return row
    raise NotFoundError(f"there is no watch {id}")


def page(
    connection: Connection, running: bool | None, now: datetime, cursor: Cursor
) -> list[Record]:
    """One page of the watches that are running, of those that have ended, or of all."""
    query = cursor.apply(_WATCHES, _w.id)
    if running is not None:
        query = query.where(_w.until > now if running else _w.until <= now)
    return list(connection.execute(query))


def still_open(connection: Connection) -> Sequence[Record]:
    """The watches that are running, or have yet to be closed."""
    return connection.execute(_OPEN).all()


def counts(connection: Connection, ids: Collection[int]) -> dict[str, dict[int, int]]:
    """How many `pictures` and `alerts` each watch has, if any."""

    def count(table: Table) -> dict[int, int]:
        query = select(table.c.watch, func.count()).where(table.c.watch.in_(ids))
        return dict(connection.execute(query.group_by(table.c.watch)).all())

    return {"pictures": count(watch_pictures), "alerts": count(alerts)}


def pictures(connection: Connection, ids: Collection[int]) -> Sequence[Record]:
    """The `watch`, `image` and `camera` of some watches' pictures, in the order given."""
    query = select(watch_pictures).where(watch_pictures.c.watch.in_(ids))
    return connection.execute(query.order_by(watch_pictures.c.id)).all()


def latest_tracks(connection: Connection, person: str, most: int) -> list[int]:
    """Some of a person's latest tracks. Those that also hold others count only if all do."""
    query = (
        select(tracks.c.id, tracks.c.person)
        .join_from(sightings, tracks, tracks.c.id == _own.track_id)
        .where(_own.person == person)
        .order_by(_own.id.desc())
    )
    found = dict(connection.execute(query.limit(_LATEST_SIGHTINGS)).all())
    return ([id for id, whole in found.items() if whole] or list(found))[:most]


def advance(connection: Connection, ids: Collection[int], checked: int) -> None:
    """Note that some watches have seen every sighting up to an id."""
    behind = _w.id.in_(ids), _w.checked < checked
    connection.execute(update(watches).where(*behind).values(checked=checked))


def set_obstacles(connection: Connection, obstacles: Mapping[int, str | None]) -> None:
    """Note why each watch cannot compare tracks, or that it can."""
    rows = [{"own": id, "obstacle": obstacle} for id, obstacle in obstacles.items()]
    connection.execute(update(watches).where(_w.id == bindparam("own")), rows)


def close(connection: Connection, id: int, until: datetime) -> None:
    """End a watch, and delete its pictures and what kept it quiet."""
    connection.execute(update(watches).where(_w.id == id).values(closed=True, until=until))
    for table in (watch_pictures, silenced):
        connection.execute(delete(table).where(table.c.watch == id))


def ended_before(connection: Connection, time: datetime) -> list[int]:
    """The closed watches that ended before a time."""
    return list(connection.scalars(select(_w.id).where(_w.closed, _w.until < time)))


def remove(connection: Connection, id: int) -> None:
    """Delete a watch, with its pictures and alerts."""
    connection.execute(delete(watches).where(_w.id == id))


def resting_on(connection: Connection, sighting_ids: Collection[int]) -> set[int]:
    """The watches that rest on any of some sightings."""
    return set(connection.scalars(select(_w.id).where(_w.sighting.in_(sighting_ids))))


def existing(connection: Connection, ids: Collection[int]) -> set[int]:
    """Those of the watches that exist."""
    return set(connection.scalars(select(_w.id).where(_w.id.in_(ids))))


def follow_labels(connection: Connection) -> None:
    """Keep each watch on its person, by their new name. With none left, it watches a track."""
    for id, old, new in connection.execute(_RELABELLED).all():
        heir = connection.scalar(select(_own.id).where(_own.person == old).limit(1))
        change = {"sighting": heir} if heir else {"person": new}
        connection.execute(update(watches).where(_w.id == id).values(change))
