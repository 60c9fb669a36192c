"""Watches, and how they keep to their person or track as sightings are labelled and deleted.

A watch on a track or person, like an alert, rests on one sighting, and is erased with it. So it
follows a track that is renamed or merged.
"""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    Select,
    Table,
    bindparam,
    delete,
    func,
    insert,
    select,
    update,
)

from app.errors import NotFoundError
from app.store.selection import Cursor, Selection, carrying
from app.store.tables import Record, alerts, sightings, silenced, tracks, watch_pictures, watches

_LATEST_SIGHTINGS = 200

_w, _own = watches.c, sightings.c
_WATCHES = select(watches, _own.track_id, _own.person.label("carried")).outerjoin(
    sightings, _own.id == _w.sighting
)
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


def resting_place(connection: Connection, subject: Selection) -> int | None:
    """The latest selected sighting. A person's was given their name, so no undo parts the two."""
    given = [_own.given == subject.person] if subject.person else []
    query = select(func.max(_own.id)).where(*subject.conditions(), *given)
    return connection.scalar(query) or None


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
    connection.execute(update(watches).where(_w.id == bindparam("own"), ~_w.closed), rows)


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


def resting_on(connection: Connection, sighting_ids: Collection[int]) -> Sequence[Record]:
    return connection.execute(_WATCHES.where(_w.sighting.in_(sighting_ids)).order_by(_w.id)).all()


def lost_with(connection: Connection, doomed: set[int]) -> list[Record]:
    """The watches whose subject has no sightings but these."""
    return [
        one
        for one in connection.execute(_WATCHES.order_by(_w.id)).all()
        if one.sighting in doomed and doomed.issuperset(connection.scalars(_subject(one)).all())
    ]


def without_subject(connection: Connection) -> Sequence[Record]:
    """The watches that rest on no sighting, because they have or had pictures of their own."""
    return connection.execute(_WATCHES.where(_w.sighting.is_(None)).order_by(_w.id)).all()


def alerted(connection: Connection, selection: Selection) -> set[int]:
    """The watches that have an alert on a selected sighting."""
    found = select(_own.id).where(
        _own.id == alerts.c.sighting, *selection.conditions(indexed=False)
    )
    return set(connection.scalars(select(alerts.c.watch).distinct().where(found.exists())))


def last_seen(connection: Connection, watch: Record) -> dict[str, datetime]:
    """When each camera last saw a watch's person or track."""
    query = _subject(watch).with_only_columns(_own.camera, func.max(_own.captured_at))
    return dict(connection.execute(query.group_by(_own.camera)).all())


def hand_on(connection: Connection, doomed: Collection[int]) -> None:
    """Move watches from doomed sightings to others of their subjects, where any stay."""
    for watch in resting_on(connection, doomed):
        heirs = _subject(watch).where(_own.id.not_in(doomed))
        if heir := connection.scalar(_foremost(heirs, watch.person)):
            connection.execute(update(watches).where(_w.id == watch.id).values(sighting=heir))


def detach(connection: Connection, id: int, obstacle: str) -> None:
    """Let a closed watch and its alerts outlast its subject."""
    values = {"sighting": None, "person": None, "obstacle": obstacle}
    connection.execute(update(watches).where(_w.id == id).values(values))


def mark_erased(connection: Connection, ids: Collection[int]) -> None:
    """Note that some watches' pictures match a person who is being erased."""
    connection.execute(update(watches).where(_w.id.in_(ids)).values(shows_erased=True))


def follow_given(
    connection: Connection, among: Sequence[ColumnElement[bool]], person: str | None
) -> None:
    """Let the watches on a name that had given way go back to it, with some sightings."""
    theirs = _w.sighting.in_(select(_own.id).where(*among, _own.given.is_not(None)))
    connection.execute(update(watches).where(theirs, _w.person.is_not(None)).values(person=person))


def follow_labels(connection: Connection) -> None:
    """Keep each watch on its person, by their new name. With none left, it watches a track."""
    for id, old, new in connection.execute(_RELABELLED).all():
        heir = connection.scalar(_foremost(select(_own.id).where(_own.person == old), old))
        change = {"sighting": heir} if heir else {"person": new}
        connection.execute(update(watches).where(_w.id == id).values(change))


def _subject(watch: Record) -> Select[int]:
    """A track's other sightings may be someone else's, whom their label tells apart."""
    if watch.person:
        return select(_own.id).where(_own.person == watch.person)
    return select(_own.id).where(_own.track_id == watch.track_id, carrying(watch.carried))


def _foremost(heirs: Select[int], person: str | None) -> Select[int]:
    return (heirs.where(_own.given == person) if person else heirs).limit(1)
