"""An operator's answers in Review, and the labels that are owed to them."""

from collections.abc import Collection, Iterator

from sqlalchemy import Connection, delete, func, insert, or_, select, update

from app.errors import ConflictError, NotFoundError
from app.store import tracks
from app.store.tables import Record, answer_labels, answers, sightings


def latest(connection: Connection, *, only_confirmed: bool = False) -> int:
    """The id of the newest answer, or 0."""
    query = select(func.max(answers.c.id)).where(*[answers.c.same] * only_confirmed)
    return connection.scalar(query) or 0


def sides(connection: Connection) -> Iterator[tuple[Record, Record]]:
    """The `track_id` and `person` of each answer's two sightings."""
    query = select(sightings.c.track_id, sightings.c.person).order_by(answers.c.id)
    first, second = (
        connection.execute(query.join_from(answers, sightings, side == sightings.c.id)).all()
        for side in (answers.c.a, answers.c.b)
    )
    return zip(first, second, strict=True)


def add(connection: Connection, a: int, b: int, *, same: bool) -> int:
    """Store an answer, unless a caller who is trying again has done so, and return its id."""
    query = select(answers.c.id).where(answers.c.a == a, answers.c.b == b, answers.c.same == same)
    adding = insert(answers).values(a=a, b=b, same=same).returning(answers.c.id)
    return int(connection.scalars(query).first() or connection.execute(adding).scalar_one())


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
