"""Deleting sightings once they are old enough. Nothing expires until an operator sets a policy."""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from sqlalchemy import Connection, delete, insert, select, update

from app.audit import Action
from app.gallery.gallery import ERASED_AT_ONCE, Gallery
from app.gallery.records import Selection, Window
from app.gallery.sql import scenes, sightings
from app.store import schema


class Policy(NamedTuple):
    """Days to keep a sighting after its capture. None is for ever, and a camera's own wins."""

    days: float | None
    cameras: dict[str, float | None]


def policy(connection: Connection) -> Policy:
    """The policy in force."""
    cameras = connection.execute(select(schema.camera_retention))
    by_camera = {row.camera: row.days for row in cameras}
    return Policy(connection.scalar(select(schema.gallery.c.retention_days)), by_camera)


def set_policy(connection: Connection, new: Policy) -> None:
    """Replace the policy."""
    connection.execute(update(schema.gallery).values(retention_days=new.days))
    connection.execute(delete(schema.camera_retention))
    if rows := [{"camera": camera, "days": days} for camera, days in new.cameras.items()]:
        connection.execute(insert(schema.camera_retention), rows)


def expire(gallery: Gallery) -> bool:
    """Delete some of what has expired. Say whether more may remain."""
    with gallery.database.alone("retention") as our_turn:
        if not our_turn:
            return False
        with gallery.database.read() as connection:
            ids = _expired(connection)
        if ids:
            gallery.remove(ids, Action.EXPIRE, key=None)
        else:  # Also finishes any erasure that a kill, a full disk or a long read cut short.
            gallery.database.scrub()
    return bool(ids)


def _expired(connection: Connection) -> list[int]:
    overall, by_camera = policy(connection)
    ids: list[int] = []
    for camera in scenes.cameras(connection):
        if (days := by_camera.get(camera, overall)) and len(ids) < ERASED_AT_ONCE:
            old = Window([camera], until=datetime.now(UTC) - timedelta(days=days))
            ids += sightings.ids(connection, Selection(window=old), ERASED_AT_ONCE - len(ids))
    return ids
