"""An operator's answers in Review, and the labels that are owed to them."""

from collections.abc import Collection, Iterator, Sequence
from datetime import UTC, datetime, timedelta

from sqlalchemy import (
    ColumnElement,
    Connection,
    FromClause,
    delete,
    func,
    insert,
    or_,
    select,
    update,
)

from app.errors import ConflictError, NotFoundError
from app.schemas import Sighting
from app.store import tracks
from app.store.selection import Cursor
from app.store.tables import Record, answer_labels, answers, review_leases, sightings

LEASE = timedelta(minutes=2)

_a, _b = sightings.alias(), sightings.alias()
_WITH_TRACKS = (
    select(answers, _a.c.track_id.label("a_track"), _b.c.track_id.label("b_track"))
    .join_from(answers, _a, answers.c.a == _a.c.id)
    .join(_b, answers.c.b == _b.c.id)
)


def latest(connection: Connection) -> int:
    """The id of the newest answer, or 0."""
    query = select(func.max(answers.c.id))
    return connection.scalar(query) or 0


def sides(
    connection: Connection, *, only_rejected: bool = False
) -> Iterator[tuple[Record, Record]]:
    """The `track_id` and `person` of each answer's two sightings."""
    query = select(sightings.c.track_id, sightings.c.person).order_by(answers.c.id)
    query = query.where(*[~answers.c.same] * only_rejected)
    first, second = (
        connection.execute(query.join_from(answers, sightings, side == sightings.c.id)).all()
        for side in (answers.c.a, answers.c.b)
    )
    return zip(first, second, strict=True)


def page(connection: Connection, about: Sighting | None, cursor: Cursor) -> Sequence[Record]:
    """One page of all answers, or of those on a sighting's track and person."""
    query = _WITH_TRACKS.where(_of(_a, about) | _of(_b, about)) if about else _WITH_TRACKS
    return connection.execute(cursor.apply(query, answers.c.id)).all()


def confirmations(connection: Connection, track_ids: Collection[int]) -> Sequence[Record]:
    """The confirmations on any of these tracks, oldest first."""
    among = (side.c.track_id.in_([*track_ids]) for side in (_a, _b))
    query = _WITH_TRACKS.where(answers.c.same, or_(*among))
    return connection.execute(query.order_by(answers.c.id)).all()


def opposite(connection: Connection, a: Sighting, b: Sighting, *, same: bool) -> Sequence[Record]:
    """The answers that a new one would overrule, newest first. A rejection holds for a person."""
    either = (_of(_a, x, whole=same) & _of(_b, y, whole=same) for x, y in ((a, b), (b, a)))
    query = _WITH_TRACKS.where(answers.c.same != same, or_(*either))
    return connection.execute(query.order_by(answers.c.id.desc())).all()


def _of(side: FromClause, sighting: Sighting, *, whole: bool = True) -> ColumnElement[bool]:
    own = side.c.track_id == sighting.track_id
    return own | (side.c.person == sighting.person) if whole and sighting.person else own


def add(connection: Connection, a: int, b: int, *, same: bool, key: str | None) -> int:
    """Store an answer, unless a caller who is trying again has done so, and return its id."""
    query = select(answers.c.id).where(answers.c.a == a, answers.c.b == b, answers.c.same == same)
    adding = insert(answers).values(a=a, b=b, same=same, key=key, time=datetime.now(UTC))
    known = connection.scalars(query).first()
    return int(known or connection.execute(adding.returning(answers.c.id)).scalar_one())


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


def label(
    connection: Connection, answer: int, track_ids: Collection[int], person: str
) -> list[int]:
    """Give the tracks' unlabelled sightings a person, and return their ids."""
    # Wrapped, the person cannot lead a planner to the index of all unlabelled sightings.
    unlabelled = sightings.c.track_id.in_(track_ids), func.coalesce(sightings.c.person, "") == ""
    labelling = update(sightings).where(*unlabelled).values(person=person, relabelled=True)
    if ids := list(connection.scalars(labelling.returning(sightings.c.id))):
        connection.execute(insert(answer_labels), [{"id": id, "answer": answer} for id in ids])
        tracks.refresh(connection, track_ids)
    return ids


def remove(connection: Connection, id: int) -> list[int]:
    """Forget an answer, and take back the labels still owed to it. Return the ids concerned."""
    answer = connection.execute(select(answers).where(answers.c.id == id)).one_or_none()
    if answer is None:
        raise NotFoundError(f"there is no answer {id}")
    owed = select(answer_labels.c.id).where(answer_labels.c.answer == id)
    resting = or_(answers.c.a.in_(owed), answers.c.b.in_(owed))
    query = select(func.max(answers.c.id)).where(resting, answers.c.same, answers.c.id > id)
    if later := connection.scalar(query):
        raise ConflictError(f"answer {later} passed on the label from this one; undo that first")
    clearing = update(sightings).where(sightings.c.id.in_(owed)).values(person=None)
    cleared = connection.execute(clearing.returning(sightings.c.id, sightings.c.track_id)).all()
    tracks.refresh(connection, {row.track_id for row in cleared})
    connection.execute(delete(answers).where(answers.c.id == id))
    return sorted({answer.a, answer.b, *(row.id for row in cleared)})
