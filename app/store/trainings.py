"""The latest training on the gallery's people. Every replica sees its progress and its result."""

import secrets
from collections import defaultdict
from collections.abc import Collection
from datetime import UTC, datetime

from sqlalchemy import Connection, delete, insert, literal, select, update

from app.store import bundles, embeddings
from app.store.tables import Record, learned, sightings, trainings

_c = trainings.c


def latest(connection: Connection) -> Record | None:
    return connection.execute(select(trainings)).first()


def begin(connection: Connection, key: str | None) -> None:
    """Ask for a training, in place of the last."""
    discard(connection)
    row = {"id": secrets.token_hex(8), "key": key, "state": "running", "progress": 0}
    connection.execute(insert(trainings), row)


def amend(connection: Connection, id: str, **columns: object) -> bool:
    """Say whether that training is still the latest, and if so change it."""
    return bool(connection.execute(update(trainings).where(_c.id == id).values(columns)).rowcount)


def end(connection: Connection, id: str, state: str, **columns: object) -> bool:
    """The same, once it is done or has failed."""
    return amend(connection, id, state=state, ended_at=datetime.now(UTC), **columns)


def discard(connection: Connection) -> None:
    """Forget the training, which ends it, and its bundle unless that has a role."""
    id = connection.scalar(delete(trainings).returning(_c.bundle))
    if id and id not in bundles.roles(connection) and not embeddings.reach(connection, id):
        bundles.remove(connection, id)  # A job removes one that has embeddings.


def dismiss_failure(connection: Connection) -> None:
    connection.execute(delete(trainings).where(_c.state == "failed"))


def note_learned(connection: Connection, record: str, ids: Collection[int]) -> None:
    """List those of some sightings that still exist in a training's record."""
    own, known = sightings.c.id, select(learned.c.id).where(learned.c.record == record)
    new = select(own, literal(record)).where(own.in_(ids), own.not_in(known))
    connection.execute(insert(learned).from_select(["id", "record"], new))


def learned_persons(connection: Connection) -> dict[str, set[str]]:
    """The persons who have a sighting in each record."""
    query = select(learned.c.record, sightings.c.person).join_from(learned, sightings).distinct()
    found = defaultdict(set)
    for record, person in connection.execute(query.where(sightings.c.person.is_not(None))):
        found[record].add(person)
    return dict(found)
