"""Sightings and tracks with all that is known of them, each kind in one statement."""

from collections.abc import Collection
from typing import Any, NamedTuple

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Connection,
    Select,
    Table,
    Text,
    and_,
    bindparam,
    case,
    func,
    null,
    select,
    type_coerce,
    union,
)

from app.store.embeddings import fetch
from app.store.selection import Selection
from app.store.tables import answers, sightings, track_vectors, tracks, vectors, visits
from app.store.unsettled import BEGAN, ENDED
from models.site.verdicts import MATES


class Member(NamedTuple):
    """What decides the group that a sighting is in."""

    id: int
    track_id: int
    person: str | None
    track_size: int
    track_person: str | None
    """Set only if the whole track carries it."""


class SightingRow(NamedTuple):
    """It begins as a `Member` does. Times are in microseconds, and the last are its track's."""

    id: int
    track_id: int
    person: str | None
    track_size: int
    track_person: str | None
    camera: str
    track: str | None
    captured_at: int
    key: str | None
    condition: str
    recording: str | None
    offset: float | None
    quality: str
    grey: bool
    visit: int
    track_grey: bool
    timed: bool
    first: int
    last: int
    data: bytes | None
    checksum: int | None
    pooled: bytes | None
    pooled_checksum: int | None


class TrackRow(NamedTuple):
    """Times are in microseconds."""

    id: int
    camera: str
    grey: bool
    person: str | None
    timed: bool
    first: int
    last: int
    recording: str | None
    first_offset: float | None
    last_offset: float | None
    quality: str
    """The commonest among its crops."""
    rejected: str | None
    """The tracks that an operator took for someone else, with commas between them."""
    owner: int
    """Whose vector follows: its own, or else that of its only sighting."""
    data: bytes | None
    checksum: int | None
    mate: bool = False
    """Whether it was chosen as one of some `Mates`."""


def _owned(blobs: Table, id: ColumnElement[int]) -> ColumnElement[bool]:
    return and_(blobs.c.id == id, blobs.c.bundle == bindparam("bundle"))


_s, _t, _other = sightings.c, tracks.c, sightings.alias()
_QUALITY = func.coalesce(_s.quality, _s.condition)  # A crop from an earlier release may have none.
_TIMES = _t.timed, BEGAN, ENDED
_MEMBERS = (
    select(*_s["id", "track_id", "person"], *_t["sightings", "person"])
    .join_from(sightings, tracks, _t.id == _s.track_id)
    .where(_s.id.in_(bindparam("ids")))
)
_SIGHTINGS = (
    _MEMBERS.add_columns(*_s["camera", "track"], type_coerce(_s.captured_at, BigInteger))
    .add_columns(*_s["key", "condition", "recording", "offset"], _QUALITY, _s.grey)
    .add_columns(func.coalesce(visits.c.likely, _t.id), _t.grey, *_TIMES)
    .add_columns(*vectors.c["data", "checksum"])
    .outerjoin(visits, visits.c.id == _t.id)
    .outerjoin(vectors, _owned(vectors, _s.id))
    .execution_options(bulky=True)
)
_UNPOOLED = _SIGHTINGS.add_columns(null().label("pooled"), null().label("pooled_checksum"))
_POOLED = _SIGHTINGS.add_columns(*track_vectors.c["data", "checksum"]).outerjoin(
    track_vectors, _owned(track_vectors, _t.id)
)

_OF_TRACK = select(_s.id).where(_s.track_id == _t.id).correlate(tracks)
_COMMONEST = (
    _OF_TRACK.with_only_columns(_QUALITY)
    .group_by(_QUALITY)
    .order_by(func.count().desc(), _QUALITY.desc())
    .limit(1)
)
_REJECTED = (
    _OF_TRACK.with_only_columns(func.aggregate_strings(_other.c.track_id.cast(Text), ","))
    .join_from(sightings, answers, answers.c.a == _s.id)
    .join(_other, answers.c.b == _other.c.id)
    .where(~answers.c.same)
)
_ONLY = case((_t.sightings == 1, _OF_TRACK.limit(1).scalar_subquery()))
_TRACKS = (
    select(*_t["id", "camera", "grey", "person"], *_TIMES)
    .add_columns(*_t["recording", "first_offset", "last_offset"])
    .add_columns(_COMMONEST.scalar_subquery(), _REJECTED.scalar_subquery())
    .add_columns(func.coalesce(vectors.c.id, _t.id))
    .add_columns(*(func.coalesce(vectors.c[n], track_vectors.c[n]) for n in ("data", "checksum")))
    .outerjoin_from(tracks, track_vectors, _owned(track_vectors, _t.id))
    .outerjoin(vectors, _owned(vectors, _ONLY))
    .execution_options(bulky=True)
)
_BY_ID = _TRACKS.where(_t.id.in_(bindparam("ids")))


def members(connection: Connection, ids: Collection[int]) -> list[Member]:
    """Those of the sightings that exist, in order of id."""
    return list(map(Member._make, fetch(connection, _MEMBERS, ids=list(ids))))


def of_sightings(
    connection: Connection, bundle_id: str, ids: Collection[int], *, pooled: bool
) -> list[SightingRow]:
    """The same, whole. Their tracks' vectors are read only if they are to be `pooled`."""
    rows = fetch(connection, _POOLED if pooled else _UNPOOLED, ids=list(ids), bundle=bundle_id)
    return list(map(SightingRow._make, rows))


class Mates(NamedTuple):
    """The other tracks of one's visit, if they have a sighting that passes a search's filters."""

    track: int
    visit: int
    within: Selection
    excluded: Collection[int]


def of_tracks(
    connection: Connection, bundle_id: str, ids: Collection[int], mates: Mates | None = None
) -> list[TrackRow]:
    """Those of the tracks that exist, and some that stand for a visit, in order of id."""
    query, given = _BY_ID, {}
    if mates:
        filtered = mates.excluded or mates.within != Selection()
        query = _with_mates(mates.within, mates.excluded) if filtered else _WITH_ANY_MATES
        given = {"track": mates.track, "visit": mates.visit}
    rows = fetch(connection, query, ids=list(ids), bundle=bundle_id, **given)
    return [TrackRow(*row) for row in rows]


def _with_mates(within: Selection, excluded: Collection[int]) -> Select[*tuple[Any, ...]]:
    """A regular has hundreds. Some of the latest are taken, in an order that ignores looks."""
    visit = bindparam("visit", type_=BigInteger)
    latest = select(visits.c.id).where(visits.c.likely == visit).order_by(visits.c.id.desc())
    latest = latest.correlate(None)
    some = union(select(latest.limit(16 * MATES).subquery()), select(visit.label("id"))).subquery()
    barred: ColumnElement[Any] = bindparam("excluded", list(excluded), literal_execute=True)
    passing = *within.conditions(indexed=False), *[_s.id.not_in(barred)] * bool(excluded)
    eligible = select(_s.id).where(_s.track_id == some.c.id, *passing).exists()
    others = select(some).where(eligible, some.c.id != bindparam("track"))
    chosen = select(others.order_by(some.c.id * 40503 % 65536).limit(MATES - 1).cte())
    named = select(_t.id).where(_t.id.in_(bindparam("ids"))).correlate(None)
    return _TRACKS.add_columns(_t.id.in_(chosen)).where(_t.id.in_(union(named, chosen)))


_WITH_ANY_MATES = _with_mates(Selection(), ())  # Building one takes longer than running it.
