"""How busy each camera has lately been. Each goes by its own clock, which may be wrong."""

from collections.abc import Iterable
from datetime import timedelta
from statistics import median_high
from typing import NamedTuple

from sqlalchemy import BigInteger, Connection, bindparam, case, func, select, type_coerce

from app.limits import ABSENCE
from app.store import cameras
from app.store.tables import sightings, tracks, visits
from app.store.unsettled import BEGAN, ENDED

_DAY, _WEEK, _ABSENCE = (
    one // timedelta(microseconds=1) for one in (timedelta(days=1), timedelta(weeks=1), ABSENCE)
)
_LATEST_SIGHTINGS, _ENOUGH_TRACKS = 101, 2000

_LATEST = (
    select(type_coerce(sightings.c.captured_at, BigInteger))
    .where(sightings.c.camera == bindparam("camera"))
    .order_by(sightings.c.id.desc())
    .limit(_LATEST_SIGHTINGS)
)
_WITHIN = tracks.c.camera == bindparam("camera"), BEGAN.between(bindparam("a"), bindparam("b"))
_STARTS = select(BEGAN).where(*_WITHIN).order_by(BEGAN.desc()).limit(_ENOUGH_TRACKS)
_left = func.max(ENDED).over(
    partition_by=func.coalesce(visits.c.likely, tracks.c.id),
    order_by=(BEGAN, tracks.c.id),
    rows=(None, -1),
)
_arrivals = (
    select(case((BEGAN - _left < _ABSENCE, 0), else_=1).label("new"))
    .select_from(tracks.outerjoin(visits))
    .where(*_WITHIN)
    .subquery()
)
_COUNTS = select(func.count(), func.sum(_arrivals.c.new))


class Pace(NamedTuple):
    """In a day. Tracks of one visit with no absence between them are one chance."""

    tracks: float
    chances: float


def by_camera(connection: Connection, names: Iterable[str] | None = None) -> dict[str, Pace]:
    """The pace of some cameras, or of all. One that has seen nobody is left out."""
    wanted = cameras.sizes(connection) if names is None else names
    return {name: pace for name in wanted if (pace := _pace(connection, name))}


def _pace(connection: Connection, camera: str) -> Pace | None:
    """Over its last week, or less at a busy camera. Less than a day counts as a day."""
    own = {"camera": camera}
    if not (latest := connection.scalars(_LATEST, own).all()):
        return None
    now = median_high(latest)  # A stray time moves nothing, and a corrected clock soon wins.
    starts = connection.scalars(_STARTS, own | {"a": now - _WEEK, "b": now + _WEEK}).all()
    if not starts:
        return None
    end = starts[0]
    span = max(end - min(one for one in starts if one >= end - _WEEK), _DAY)
    seen, chances = connection.execute(_COUNTS, own | {"a": end - span, "b": end}).one()
    return Pace(seen * _DAY / span, int(chances) * _DAY / span)
