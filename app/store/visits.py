"""Which tracks are in one visit, and the links between them that are least sure.

A visit is numbered by its lowest track id. A track with no row is a visit of its own.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import datetime

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Connection,
    FromClause,
    delete,
    func,
    insert,
    or_,
    select,
    tuple_,
    type_coerce,
)

from app.schemas import Visit
from app.store import tracks as track_store
from app.store.selection import AT_ONCE, Cursor, Selection, in_parts
from app.store.tables import (
    Record,
    doubtful_links,
    microseconds,
    sightings,
    tracks,
    unsettled,
    visits,
)
from app.store.unsettled import BEGAN, ENDED, LONGEST, SILENCE, Turn
from models.site.cutting import Numbers, Span

_NUMBERS = [func.coalesce(one, tracks.c.id) for one in visits.c["strict", "likely", "loose"]]


def spans(connection: Connection, ids: Collection[int]) -> dict[int, Span]:
    """The times of those tracks that exist. An untimed one has the time of its enrolment."""
    query = select(tracks.c.id, BEGAN, ENDED)
    found = (connection.execute(query.where(tracks.c.id.in_(some))) for some in in_parts(ids))
    return {id: (first / 1e6, last / 1e6) for rows in found for id, first, last in rows}


def around(connection: Connection, span: Span, most: int) -> list[int]:
    """The tracks that no visit's silence parts from a span, or the `most` nearest its start."""
    start = round(span[0] * 1e6)
    query = select(tracks.c.id).where(*_near(span))
    before = query.where(start > BEGAN).order_by(BEGAN.desc()).limit(most)
    after = query.where(start <= BEGAN).order_by(BEGAN).limit(most)
    earlier, later = (connection.scalars(one).all() for one in (before, after))
    share = min(len(earlier), max(most // 4, most - len(later)))
    return [*earlier[:share], *later[: most - share]]


def of_persons(connection: Connection, names: Collection[str], span: Span) -> set[int]:
    """The tracks around a span that carry one of some names."""
    carries = select(sightings.c.id).where(sightings.c.track_id == tracks.c.id)
    found: set[int] = set()
    for some in in_parts(names):
        own = carries.where(sightings.c.person.op("||")("").in_(some)).exists()
        maybe = or_(tracks.c.person.in_(some), tracks.c.person.is_(None) & own)
        found.update(connection.scalars(select(tracks.c.id).where(*_near(span), maybe)))
    return found


def numbers(connection: Connection, ids: Collection[int]) -> dict[int, Numbers]:
    """The visits of those tracks that exist."""
    query = select(tracks.c.id, *_NUMBERS).outerjoin(visits)
    found = (connection.execute(query.where(tracks.c.id.in_(some))) for some in in_parts(ids))
    return {id: (a, b, c) for rows in found for id, a, b, c in rows}


def with_mates(connection: Connection, ids: Collection[int]) -> dict[int, Numbers]:
    """The same, with every track that may be in a visit with one of them."""
    found = numbers(connection, ids)
    for some in in_parts({loose for _, _, loose in found.values()}):
        rows = connection.execute(select(visits).where(visits.c.loose.in_(some))).all()
        found |= numbers(connection, some) | {id: (a, b, c) for id, a, b, c in rows}
    return found


def set_numbers(connection: Connection, new: Mapping[int, Numbers]) -> None:
    """Store the visits of those tracks that still exist. Only what has changed is written."""
    changed = [id for id, old in numbers(connection, new).items() if old != new[id]]
    for some in in_parts(changed):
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
    connection: Connection, selection: Selection, cursor: Cursor, *, many: bool, by_time: bool
) -> list[tuple[Sequence[int], Visit]]:
    """One page of the selected sightings, by visit, each after the place of its first sighting.

    A place is an id or, `by_time`, a microsecond and an id.
    """

    def place(table: FromClause) -> list[ColumnElement[int]]:
        return [*[type_coerce(table.c.captured_at, BigInteger)] * by_time, table.c.id]

    head = (
        select(sightings).where(*selection.conditions(in_id_order=many and not by_time)).subquery()
    )
    ours, others = visits.alias(), visits.alias()
    number = func.coalesce(ours.c.likely, head.c.track_id)

    def earlier(track: ColumnElement[int]) -> ColumnElement[int]:
        same = sightings.c.track_id == track, tuple_(*place(sightings)) < tuple_(*place(head))
        query = select(sightings.c.id).where(*same, *selection.conditions(indexed=False))
        return query.correlate_except(sightings).limit(1).scalar_subquery()

    mate = select(others.c.id).where(others.c.likely == number, earlier(others.c.id).is_not(None))
    query = (
        select(number, *place(head))
        .select_from(head.outerjoin(ours, ours.c.id == head.c.track_id))
        .where(earlier(head.c.track_id).is_(None), earlier(ours.c.likely).is_(None))
        .where(mate.correlate_except(others).limit(1).scalar_subquery().is_(None))
    )
    found = [(own, id) for id, *own in connection.execute(cursor.apply(query, *place(head)))]
    listed = {id: Visit(id=id, tracks=[]) for _, id in found}
    visit_of = members(connection, listed)
    for some in in_parts(visit_of):
        for track in track_store.gather(connection, some, selection):
            listed[visit_of[track.id]].tracks.append(track)
    for visit in listed.values():
        visit.tracks.sort(key=lambda track: (track.first_seen, track.id))
    return [(own, listed[id]) for own, id in found]


def seen(
    connection: Connection, cameras: Collection[str], since: datetime | None, until: datetime | None
) -> Iterator[Sequence[Record]]:
    """Pages of the tracks that were in view at some time.

    Each has its camera, first and last microsecond, `timed`, whether it is due, and three visits.
    """
    due = func.coalesce(unsettled.c.turn, Turn.NEXT_SITE.value) < Turn.NEXT_SITE.value
    query = select(tracks.c.camera, BEGAN, ENDED, tracks.c.timed, due, *_NUMBERS)
    query = query.select_from(tracks.outerjoin(visits).outerjoin(unsettled))
    if cameras:
        query = query.where(tracks.c.camera.in_(cameras))
    if since:
        query = query.where(*_seen_since(microseconds(since)))
    if until:
        query = query.where(microseconds(until) > BEGAN)
    return connection.execute(query).partitions(AT_ONCE)


def set_doubts(
    connection: Connection, ids: Sequence[int], links: Sequence[tuple[int, int, float]]
) -> None:
    """Replace the doubtful links among some tracks."""
    for some in in_parts(ids):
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


def _near(span: Span) -> tuple[ColumnElement[bool], ...]:
    first, last = (round(one * 1e6) for one in span)
    return *_seen_since(first - SILENCE), last + SILENCE >= BEGAN


def _seen_since(time: int) -> tuple[ColumnElement[bool], ...]:
    """Only beginnings are indexed. A track that outlasts a visit is a fixture, and is missed."""
    return time - LONGEST <= BEGAN, time <= ENDED
