"""Each scene's size and sample, kept up to date by the transactions that change them."""

import hashlib
from collections import Counter
from collections.abc import Collection, Iterable

from sqlalchemy import ColumnElement, Connection, Table, and_, delete, func, insert, select, update

from app.store.schema import gallery, scenes, sightings
from models.adaptation import SAMPLE, CameraMode


def within(scene: CameraMode, table: Table = sightings) -> ColumnElement[bool]:
    """The condition that a row belongs to a scene."""
    return and_(table.c.camera == scene.camera, table.c.grey == scene.grey)


def cameras(connection: Connection, names: Collection[str] = ()) -> dict[str, int]:
    """How many sightings each named camera has, or every camera, in order of name."""
    camera = scenes.c.camera
    query = select(camera, func.sum(scenes.c.sightings)).group_by(camera).order_by(camera)
    rows = connection.execute(query.where(camera.in_(names)) if names else query)
    return {name: int(count) for name, count in rows}


def sample(connection: Connection, scene: CameraMode) -> list[int]:
    """The ids of the sightings that stand for a scene."""
    query = select(sightings.c.id).where(within(scene)).order_by(sightings.c.lot).limit(SAMPLE)
    return list(connection.scalars(query))


def version(connection: Connection) -> int:
    """A number that rises just when some scene's sample changes."""
    return int(connection.execute(select(gallery.c.samples_version)).scalar_one())


def sample_digests(connection: Connection) -> dict[CameraMode, bytes]:
    """For each scene, in order, a value that changes just when its sample does."""
    rows = connection.execute(select(scenes).order_by(scenes.c.camera, scenes.c.grey))
    return {CameraMode(row.camera, row.grey): row.sample for row in rows}


def recount(
    connection: Connection, *, added: Iterable[CameraMode] = (), removed: Iterable[CameraMode] = ()
) -> None:
    """Follow a change to the sightings, given the scene of each one that came or went."""
    changes = Counter(added)
    changes.subtract(removed)
    resampled = False
    for scene, change in changes.items():
        taking_out = delete(scenes).where(within(scene, scenes)).returning(scenes)
        old, digest = connection.execute(taking_out).first(), None
        if count := (old.sightings if old else 0) + change:
            digest = hashlib.sha256(str(sample(connection, scene)).encode()).digest()
            row = {**scene._asdict(), "sightings": count, "sample": digest}
            connection.execute(insert(scenes), row)
        resampled |= old is None or old.sample != digest
    if resampled:
        connection.execute(update(gallery).values(samples_version=gallery.c.samples_version + 1))
