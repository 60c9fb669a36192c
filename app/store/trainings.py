"""The latest training on the gallery's people. Every replica sees its progress and its result."""

import secrets
from collections.abc import Collection

from sqlalchemy import Connection, delete, insert, select, update

from app.store import bundles, embeddings
from app.store.tables import Record, trainings

_c = trainings.c
SPOILT = "a sighting that it learned from has been deleted; train again"


def latest(connection: Connection) -> Record | None:
    """Its `id`, `key`, `state`, `progress`, `error`, `bundle` and `report`."""
    return connection.execute(select(*(one for one in _c if one is not _c.sightings))).first()


def begin(connection: Connection, key: str | None) -> None:
    """Ask for a training, in place of the last."""
    discard(connection)
    row = {"id": secrets.token_hex(8), "key": key, "state": "running", "progress": 0}
    connection.execute(insert(trainings), row)


def amend(connection: Connection, id: str, **columns: object) -> bool:
    """Say whether that training is still the latest, and if so change it."""
    return bool(connection.execute(update(trainings).where(_c.id == id).values(columns)).rowcount)


def discard(connection: Connection) -> None:
    """Forget the training, which ends it, and its bundle unless that has been switched to."""
    _release(connection, connection.scalar(delete(trainings).returning(_c.bundle)))


def forget_sightings(connection: Connection, ids: Collection[int]) -> None:
    """A bundle keeps something of its crops, so one that is only on offer goes with any of them."""
    row = connection.execute(select(_c.id, _c.bundle, _c.sightings)).first()
    offered = row and row.bundle and row.bundle not in bundles.roles(connection)[:2]
    if row and offered and not set(ids).isdisjoint(row.sightings):
        gone = dict.fromkeys(("bundle", "report", "sightings"))
        amend(connection, row.id, state="failed", error=SPOILT, **gone)
        _release(connection, row.bundle)


def _release(connection: Connection, bundle_id: str | None) -> None:
    unused = bundle_id and bundle_id not in bundles.roles(connection)
    if bundle_id and unused and not embeddings.reach(connection, bundle_id):  # Or else a job does.
        bundles.remove(connection, bundle_id)
