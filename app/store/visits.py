"""Which tracks are in one visit, and the links between them that are least sure.

A visit is numbered by its lowest track id. A track with no row is a visit of its own.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import datetime
from typing import TypeVar

from sqlalchemy import ColumnElement, Connection, Select, delete, func, insert, or_, select

from app.schemas import Visit
from app.store import tracks as track_store
from app.store.selection import Cursor, Selection
from app.store.tables import Record, doubtful_links, microseconds, sightings, tracks, visits
from app.store.unlinked import BEGAN, QUARTER
from models.parallel import batches

Numbers = tuple[int, int, int]
"""A track's strict, likely and loose visit. Each lies within the next."""

_Value = TypeVar("_Value")
_AT_ONCE = 10_000
_NUMBERS = [func.coalesce(one, tracks.c.id) for one in visits.c["strict", "likely", "loose"]]


def sizes(connection: Connection, quarters: range) -> dict[int, int]:
    """How many tracks began in each of some quarters of an hour."""
    some = select((BEGAN // QUARTER).label("quarter")).where(*_during(quarters)).subquery()
    query = select(some.c.quarter, func.count()).group_by(some.c.quarter)
    return dict(connection.execute(query).all())


def begun(connection: Connection, quarters: range) -> list[int]:
    """The tracks that began in some quarters of an hour, in order of time."""
    query = select(tracks.c.id).where(*_during(quarters)).order_by(BEGAN, tracks.c.id)
    return list(connection.scalars(query))


def of_persons(connection: Connection, names: Collection[str], quarters: range) -> set[int]:
    """Those of the tracks that `begun` gives which carry one of some names."""
    carries = select(sightings.c.id).where(sightings.c.track_id == tracks.c.id)
    found: set[int] = set()
    for some in _batches([*names]):
        own = carries.where(sightings.c.person.op("||")("").in_(some)).exists()
        maybe = or_(tracks.c.person.in_(some), tracks.c.person.is_(None) & own)
        found.update(connection.scalars(select(tracks.c.id).where(*_during(quarters), maybe)))
    return found


def numbers(connection: Connection, ids: Collection[int]) -> dict[int, Numbers]:
    """The visits of those tracks that exist."""
    query = select(tracks.c.id, *_NUMBERS).outerjoin(visits)
    found = (connection.execute(query.where(tracks.c.id.in_(some))) for some in _batches([*ids]))
    return {id: (a, b, c) for rows in found for id, a, b, c in rows}


def with_mates(connection: Connection, ids: Collection[int]) -> dict[int, Numbers]:
    """The same, with every track that may be in a visit with one of them."""
    found = numbers(connection, ids)
    for some in _batches([*{loose for _, _, loose in found.values()}]):
        rows = connection.execute(select(visits).where(visits.c.loose.in_(some)))
        found |= {id: (a, b, c) for id, a, b, c in rows}
    return found


def set_numbers(connection: Connection, new: Mapping[int, Numbers]) -> None:
    """Store the visits of those tracks that still exist. Only what has changed is written."""
    changed = [id for id, old in numbers(connection, new).items() if old != new[id]]
    for some in _batches(changed):
        connection.execute(delete(visits).where(visits.c.id.in_(some)))
    names = visits.c.keys()
    rows = [dict(zip(names, (id, *new[id]), strict=True)) for id in changed if {*new[id]} != {id}]
    if rows:
        connection.execute(insert(visits), rows)


def members(connection: Connection, ids: Collection[int]) -> dict[int, int]:
    """Each track of some visits, with its visit."""
    query = select(visits.c.id, visits.c.likely).where(visits.c.likely.in_(ids))
    heads = {id: id for id, (_, likely, _) in numbers(connection, ids).items() if likely == id}
    return heads | dict(connection.execute(query).all())


def page(
    connection: Connection, selection: Selection, cursor: Cursor, *, many: bool
) -> list[tuple[int, Visit]]:
    """One page of the selected sightings, by visit, each after the lowest id among its own."""
    head, first = track_store.heads(selection, many=many)
    ours, mates = visits.alias(), visits.alias()
    number = func.coalesce(ours.c.likely, head.c.track_id)

    def earlier(track: ColumnElement[int]) -> Select[int]:
        same = sightings.c.track_id == track, sightings.c.id < head.c.id
        query = select(sightings.c.id).where(*same, *selection.conditions(indexed=False))
        return query.correlate_except(sightings).limit(1)

    mate = select(mates.c.id).where(
        mates.c.likely == number, earlier(mates.c.id).scalar_subquery().is_not(None)
    )
    query = (
        first.with_only_columns(head.c.id, number)
        .select_from(head.outerjoin(ours, ours.c.id == head.c.track_id))
        .where(earlier(ours.c.likely).scalar_subquery().is_(None))
        .where(mate.correlate_except(mates).limit(1).scalar_subquery().is_(None))
    )
    found = connection.execute(cursor.apply(query, head.c.id)).all()
    listed = {id: Visit(id=id, tracks=[]) for _, id in found}
    visit_of = members(connection, listed)
    for some in _batches([*visit_of]):
        for track in track_store.gather(connection, some, selection):
            listed[visit_of[track.id]].tracks.append(track)
    for visit in listed.values():
        visit.tracks.sort(key=lambda track: (track.first_seen, track.id))
    return [(cover, listed[id]) for cover, id in found]


def moves(
    connection: Connection, cameras: Collection[str], since: datetime | None, until: datetime | None
) -> Iterator[Sequence[Record]]:
    """Pages of the camera, first microsecond, `timed` and three visits of some tracks."""
    query = select(tracks.c.camera, BEGAN, tracks.c.timed, *_NUMBERS).outerjoin(visits)
    if cameras:
        query = query.where(tracks.c.camera.in_(cameras))
    if since:
        query = query.where(microseconds(since) <= BEGAN)
    if until:
        query = query.where(microseconds(until) > BEGAN)
    return connection.execute(query).partitions(_AT_ONCE)


def set_doubts(
    connection: Connection, ids: Sequence[int], links: Sequence[tuple[int, int, float]]
) -> None:
    """Replace the doubtful links among some tracks."""
    for some in _batches(ids):
        connection.execute(delete(doubtful_links).where(doubtful_links.c.a.in_(some)))
    left = numbers(connection, {id for a, b, _ in links for id in (a, b)})
    rows = [{"a": a, "b": b, "confidence": p} for a, b, p in links if a in left and b in left]
    if rows:
        connection.execute(insert(doubtful_links), rows)


def doubts(connection: Connection, most: int) -> Sequence[Record]:
    """The `a`, `b` and `confidence` of links, least sure first."""
    sureness = func.abs(doubtful_links.c.confidence - 0.5)
    query = select(doubtful_links).order_by(sureness, *doubtful_links.c["a", "b"])
    return connection.execute(query.limit(most)).all()


def _during(quarters: range) -> tuple[ColumnElement[bool], ...]:
    return quarters.start * QUARTER <= BEGAN, quarters.stop * QUARTER > BEGAN


def _batches(values: Sequence[_Value]) -> list[Sequence[_Value]]:
    return [values[some] for some in batches(len(values), _AT_ONCE)]
