"""An operator's answers, and the labels that follow from them."""

import secrets
from collections.abc import Collection, Sequence

from pydantic import BaseModel, Field
from sqlalchemy import Connection, delete, func, insert, or_, select, update

from app import audit
from app.audit import Action, Event
from app.errors import ConflictError, NotFoundError
from app.gallery.gallery import Gallery
from app.gallery.sql import sightings as stored
from app.review.tracks import Track, persons
from app.store.schema import answer_labels, answers, sightings


class Recorded(BaseModel):
    """An answer that has been stored."""

    id: int = Field(description="For undoing it. Never given to another answer.", examples=[3])
    person: str | None = Field(
        description="The label that both tracks now carry, or null after a rejection.",
        examples=["person-3-9f2c"],
    )


def record(gallery: Gallery, a: int, b: int, *, same: bool, key: str | None) -> Recorded:
    """Store whether two sightings' tracks show one person, and if so label them as that person."""
    with gallery.database.write() as connection:
        tracks = [Track.of(stored.one(connection, id)) for id in (a, b)]
        person = _agreed_person(connection, tracks, same=same)
        id = _repeated(connection, a, b, same=same) or _add(connection, a, b, same=same)
        changed = {a, b}
        if same:
            person = person or f"person-{id}-{secrets.token_hex(2)}"  # Unlike anybody's own label.
            changed.update(_label(connection, tracks, person, id))
        action = Action.CONFIRM if same else Action.REJECT
        audit.append(connection, [Event(action, key, gallery.matcher.id, sorted(changed))])
    return Recorded(id=id, person=person)


def undo(gallery: Gallery, id: int, key: str | None) -> None:
    """Forget an answer and take back the labels it gave, bar any that were changed by hand."""
    with gallery.database.write() as connection:
        answer = connection.execute(select(answers).where(answers.c.id == id)).one_or_none()
        if answer is None:
            raise NotFoundError(f"there is no answer {id}")
        changed = {answer.a, answer.b}
        first, second = stored.records(connection, changed)
        if first.person is not None and first.person == second.person:
            changed.update(_unlabel(connection, id, first.person))
        connection.execute(delete(answers).where(answers.c.id == id))
        audit.append(connection, [Event(Action.UNDO, key, gallery.matcher.id, sorted(changed))])
    if answer.same:
        gallery.database.scrub()


def latest(connection: Connection) -> int:
    """The id of the newest answer, or 0."""
    return connection.scalar(select(func.max(answers.c.id))) or 0


def _agreed_person(connection: Connection, tracks: Sequence[Track], *, same: bool) -> str | None:
    """The person that a confirmation would spread. No answer may contradict the labels."""
    if tracks[0] == tracks[1]:
        raise ConflictError("both sightings are in one track; an answer is about two")
    ours, theirs = persons(connection, tracks).values()
    if same and len(ours | theirs) > 1:
        names = " and ".join(map(repr, sorted(ours | theirs)[:2]))
        raise ConflictError(f"these tracks carry different persons, {names}; merge those instead")
    if not same and ours & theirs:
        raise ConflictError(
            f"both tracks carry the person {min(ours & theirs)!r}; split it instead"
        )
    return min(ours | theirs, default=None) if same else None


def _repeated(connection: Connection, a: int, b: int, *, same: bool) -> int | None:
    """The very same answer, from a caller who is trying again."""
    query = select(answers.c.id).where(answers.c.a == a, answers.c.b == b, answers.c.same == same)
    return connection.scalars(query).first()


def _add(connection: Connection, a: int, b: int, *, same: bool) -> int:
    statement = insert(answers).values(a=a, b=b, same=same).returning(answers.c.id)
    return int(connection.execute(statement).scalar_one())


def _label(
    connection: Connection, tracks: Collection[Track], person: str, answer: int
) -> list[int]:
    ids: list[int] = []
    for track in tracks:
        # Wrapped, the person cannot lead a planner to the index of all unlabelled sightings.
        unlabelled = track.holds(), func.coalesce(sightings.c.person, "") == ""
        cleared_by_hand = answer_labels.c.id.in_(select(sightings.c.id).where(*unlabelled))
        connection.execute(delete(answer_labels).where(cleared_by_hand))
        labelling = update(sightings).where(*unlabelled).values(person=person)
        ids += connection.scalars(labelling.returning(sightings.c.id))
    if ids:
        connection.execute(insert(answer_labels), [{"id": id, "answer": answer} for id in ids])
    return ids


def _unlabel(connection: Connection, answer: int, person: str) -> list[int]:
    owed = select(answer_labels.c.id).where(answer_labels.c.answer == answer)
    resting = or_(answers.c.a.in_(owed), answers.c.b.in_(owed))
    query = select(func.max(answers.c.id)).where(resting, answers.c.same, answers.c.id > answer)
    if later := connection.scalar(query):
        raise ConflictError(f"answer {later} passed on the label from this one; undo that first")
    statement = update(sightings).where(sightings.c.id.in_(owed), sightings.c.person == person)
    return list(connection.scalars(statement.values(person=None).returning(sightings.c.id)))
