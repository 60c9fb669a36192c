"""An operator's answers. Each rests on a sighting of either track, and so follows that track."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    FromClause,
    bindparam,
    delete,
    func,
    insert,
    or_,
    select,
    union,
    update,
)

from app.errors import NotFoundError
from app.schemas import Sighting
from app.store import tracks
from app.store.selection import Cursor
from app.store.tables import Record, answers, review_leases, sightings

LEASE = timedelta(minutes=2)

_own, _a, _b = sightings.c, sightings.alias(), sightings.alias()
SIDES = answers.c.a, answers.c.b
_WITH_TRACKS = (
    select(
        answers,
        *(_a.c.track_id.label("a_track"), _b.c.track_id.label("b_track")),
        *(_a.c.person.label("a_person"), _b.c.person.label("b_person")),
    )
    .join_from(answers, _a, answers.c.a == _a.c.id)
    .join(_b, answers.c.b == _b.c.id)
)
# An earlier release kept a confirmation whose tracks had been parted by hand. It joins nothing.
_CONFIRMATIONS = _WITH_TRACKS.where(answers.c.same, _a.c.person == _b.c.person)
_OURS = union(
    select(_own.id).where(_own.track_id.in_(bindparam("tracks"))),
    select(_own.id).where(_own.person.in_(bindparam("persons"))),
)
_RULED_OUT = union(
    *(
        select(_a.c.track_id, _a.c.person)
        .join_from(answers, _a, theirs == _a.c.id)
        .where(ours.in_(_OURS), ~answers.c.same)
        for ours, theirs in (SIDES, SIDES[::-1])
    )
)


def latest(connection: Connection) -> int:
    """The id of the newest answer, or 0."""
    return connection.scalar(select(func.max(answers.c.id))) or 0


def sides(
    connection: Connection, *, only_rejected: bool = False
) -> Iterator[tuple[Record, Record]]:
    """The `track_id` and `person` of each answer's two sightings."""
    query = select(_own.track_id, _own.person).order_by(answers.c.id)
    query = query.where(*[~answers.c.same] * only_rejected)
    first, second = (
        connection.execute(query.join_from(answers, sightings, side == _own.id)).all()
        for side in SIDES
    )
    return zip(first, second, strict=True)


def page(
    connection: Connection, about: Sighting | None, person: str | None, cursor: Cursor
) -> Sequence[Record]:
    """One page of all answers, or of those on a sighting's track and person, or on a person."""
    query = _WITH_TRACKS.where(_of(_a, about) | _of(_b, about)) if about else _WITH_TRACKS
    if person:
        query = query.where((_a.c.person == person) | (_b.c.person == person))
    return connection.execute(cursor.apply(query, answers.c.id)).all()


def confirmations(connection: Connection, track_ids: Collection[int]) -> Sequence[Record]:
    """The confirmations on any of these tracks, oldest first."""
    among = (side.c.track_id.in_([*track_ids]) for side in (_a, _b))
    return connection.execute(_CONFIRMATIONS.where(or_(*among)).order_by(answers.c.id)).all()


def confirmations_of(connection: Connection, person: str) -> Sequence[Record]:
    """The confirmations within a person, oldest first."""
    query = _CONFIRMATIONS.where(_a.c.person == person)
    return connection.execute(query.order_by(answers.c.id)).all()


def confirmed_persons(connection: Connection, sighting_ids: Collection[int]) -> set[str]:
    """The persons who have a confirmation on the track of one of these sightings."""
    own_tracks = select(_own.track_id).where(_own.id.in_(sighting_ids))
    on_tracks = select(_a.c.person).where(_a.c.track_id.in_(own_tracks), _a.c.person.is_not(None))
    query = union(*(on_tracks.join(answers, s == _a.c.id).where(answers.c.same) for s in SIDES))
    return set(connection.scalars(query))


def ruled_out(
    connection: Connection, track_ids: Collection[int], persons: Collection[str]
) -> tuple[set[int], set[str]]:
    """The tracks, and their persons, that were rejected against some tracks or persons."""
    rows = connection.execute(_RULED_OUT, {"tracks": [*track_ids], "persons": [*persons]})
    others = [row for row in rows if row.person not in persons]
    return {row.track_id for row in others}, {row.person for row in others if row.person}


def between(connection: Connection, a: Sighting, b: Sighting, *, same: bool) -> Sequence[Record]:
    """The answers of one kind on two tracks, newest first. A rejection holds for a person."""
    either = (_of(_a, x, whole=not same) & _of(_b, y, whole=not same) for x, y in ((a, b), (b, a)))
    query = _WITH_TRACKS.where(answers.c.same == same, or_(*either))
    return connection.execute(query.order_by(answers.c.id.desc())).all()


def _of(side: FromClause, sighting: Sighting, *, whole: bool = True) -> ColumnElement[bool]:
    own = side.c.track_id == sighting.track_id
    return own | (side.c.person == sighting.person) if whole and sighting.person else own


def add(connection: Connection, answer: Mapping[str, Any]) -> int:
    """Store an answer, which is new unless it is from `shelved`, and return its id."""
    time = answer.get("time", datetime.now(UTC).isoformat())
    row = {"indirect": False, **answer, "time": time and datetime.fromisoformat(time)}
    return int(connection.execute(insert(answers).values(row).returning(answers.c.id)).scalar_one())


def shelved(row: Record) -> dict[str, Any]:
    """An answer as JSON, for the one that overrules it to keep."""
    columns = {column.name: getattr(row, column.name) for column in answers.c}
    return columns | {"time": row.time and row.time.isoformat()}


def remove(connection: Connection, id: int) -> Record:
    """Forget an answer, and return it with its tracks and persons. No name changes."""
    if not (answer := connection.execute(_WITH_TRACKS.where(answers.c.id == id)).first()):
        raise NotFoundError(f"there is no answer {id}")
    connection.execute(delete(answers).where(answers.c.id == id))
    return answer


def drop_rejections_within(connection: Connection, person: str) -> None:
    """Forget the rejections that a name has since contradicted."""
    within = _WITH_TRACKS.where(~answers.c.same, _a.c.person == person, _b.c.person == person)
    if ids := connection.scalars(within).all():
        connection.execute(delete(answers).where(answers.c.id.in_(ids)))


def move(connection: Connection, id: int, **sides: int) -> None:
    """Let another track of the same person stand in for one that an answer was about."""
    connection.execute(update(answers).where(answers.c.id == id).values(**sides, indirect=True))


def hand_on_rejections(connection: Connection, sighting_ids: Collection[int]) -> None:
    """Move rejections from doomed sightings to others of the same person, where any stay."""
    for side in SIDES:
        resting = select(answers.c.id, _own.person).join_from(answers, sightings, side == _own.id)
        named = side.in_(sighting_ids), ~answers.c.same, _own.person.is_not(None)
        for id, person in connection.execute(resting.where(*named)).all():
            heirs = select(_own.id).where(_own.given == person, _own.id.not_in(sighting_ids))
            if heir := connection.scalar(heirs.limit(1)):
                move(connection, id, **{side.name: heir})


def redirect_rejections(
    connection: Connection, sighting_ids: Collection[int], heir: int, after: int
) -> None:
    """Move the later rejections in which some sightings stood, as `a`, for their person."""
    theirs = answers.c.a.in_(sighting_ids), ~answers.c.same, answers.c.id > after
    connection.execute(update(answers).where(*theirs).values(a=heir, indirect=True))


def leased(connection: Connection, session: str) -> set[int]:
    """The tracks that other sessions are being asked about."""
    held = review_leases.c.session != session, review_leases.c.until > datetime.now(UTC)
    return set(connection.scalars(select(review_leases.c.id).where(*held)))


def lease(connection: Connection, session: str, track_ids: Collection[int]) -> bool:
    """Give a session these tracks in place of its last, unless another has just taken one."""
    now = datetime.now(UTC)
    over = or_(review_leases.c.session == session, review_leases.c.until <= now)
    connection.execute(delete(review_leases).where(over))
    if not set(track_ids).isdisjoint(connection.scalars(select(review_leases.c.id))):
        return False
    existing = tracks.by_id(connection, track_ids)
    if rows := [{"id": id, "session": session, "until": now + LEASE} for id in existing]:
        connection.execute(insert(review_leases), rows)
    return True


def recent(connection: Connection, most: int) -> list[bool]:
    """Whether each of the latest answers in Review was a confirmation."""
    query = select(answers.c.same).order_by(answers.c.id.desc()).limit(most)
    return list(connection.scalars(query))
