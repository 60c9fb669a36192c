"""What is known of tracks beside their looks: times, the quality of their crops, and answers."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from sqlalchemy import (
    BigInteger,
    BindParameter,
    Connection,
    bindparam,
    func,
    select,
    type_coerce,
    update,
)

from app.store.tables import Record, answers, sightings, tracks, visits

_IDS: BindParameter[Any] = bindparam("ids")
_QUALITY = func.coalesce(sightings.c.quality, sightings.c.condition).label("quality")
_TIMES = [type_coerce(time, BigInteger) for time in tracks.c["first_seen", "last_seen"]]
_FOOTAGE = tracks.c["recording", "first_offset", "last_offset"]
_TRACKS = select(*tracks.c["id", "person", "timed"], *_TIMES, *_FOOTAGE).where(
    tracks.c.id.in_(_IDS)
)
_SIGHTINGS = (
    select(sightings.c.id, *tracks.c["id", "camera", "person", "timed"], *_TIMES, _QUALITY)
    .join_from(sightings, tracks, tracks.c.id == sightings.c.track_id)
    .where(sightings.c.id.in_(_IDS))
)
_VISIT = func.coalesce(visits.c.likely, sightings.c.track_id)
_EXTENT = (
    select(*(func.count(one.distinct()) for one in (*sightings.c["track_id", "camera"], _VISIT)))
    .outerjoin_from(sightings, visits, visits.c.id == sightings.c.track_id)
    .where(sightings.c.id.in_(_IDS))
)
_QUALITIES = (
    select(sightings.c.track_id, _QUALITY)
    .where(sightings.c.track_id.in_(_IDS))
    .group_by(sightings.c.track_id, _QUALITY)
    .order_by(func.count(), _QUALITY)
)
_a, _b = sightings.alias(), sightings.alias()
_REJECTED = (
    select(_a.c.track_id, _b.c.track_id)
    .join_from(_a, answers, answers.c.a == _a.c.id)
    .join(_b, answers.c.b == _b.c.id)
    .where(_a.c.track_id.in_(_IDS), ~answers.c.same)
)


def of_tracks(connection: Connection, ids: Collection[int]) -> dict[int, Record]:
    """Each track's id, person, timing, first and last microsecond, recording and offsets."""
    return {row[0]: row for row in connection.execute(_TRACKS, {"ids": list(ids)}).all()}


def of_sightings(connection: Connection, ids: Collection[int]) -> dict[int, tuple[Any, ...]]:
    """Each sighting's track's id, camera, person, timing and microseconds, and its own quality."""
    with connection.execute(_SIGHTINGS, {"ids": list(ids)}) as result:
        return {row[0]: row[1:] for row in result.cursor.fetchall()}


def extent(connection: Connection, ids: Collection[int]) -> Record:
    """How many tracks, cameras and visits some sightings are in."""
    return connection.execute(_EXTENT, {"ids": list(ids)}).one()


def recent_answers(connection: Connection, most: int) -> list[bool]:
    """Whether each of the latest answers in Review was a confirmation."""
    query = select(answers.c.same).order_by(answers.c.id.desc()).limit(most)
    return list(connection.scalars(query))


def reviewed_persons(connection: Connection) -> set[str]:
    """The persons that some sighting owes to an answer in Review."""
    owed = sightings.c.person > "", sightings.c.given.is_(None)
    return set(connection.scalars(select(sightings.c.person).distinct().where(*owed)))


def qualities(connection: Connection, track_ids: Collection[int]) -> dict[int, str]:
    """The commonest quality in each track. A crop that has yet to get one has its condition."""
    return dict(connection.execute(_QUALITIES, {"ids": list(track_ids)}).all())


def rejected(connection: Connection, track_ids: Collection[int]) -> Sequence[Record]:
    """The pairs of tracks that an operator took for two people, whose first is one of these."""
    return connection.execute(_REJECTED, {"ids": list(track_ids)}).all()


def without_quality(connection: Connection, most: int) -> list[int]:
    """The latest sightings that were stored before crops had a quality."""
    query = select(sightings.c.id).where(sightings.c.quality.is_(None))
    return list(connection.scalars(query.order_by(sightings.c.id.desc()).limit(most)))


def set_qualities(connection: Connection, by_sighting: Mapping[int, str]) -> None:
    """Store the quality of those sightings that still exist."""
    rows = [{"own": id, "quality": quality} for id, quality in by_sighting.items()]
    connection.execute(update(sightings).where(sightings.c.id == bindparam("own")), rows)
