"""Deleting sightings once they are old enough. Nothing expires until an operator sets a policy."""

from collections import Counter
from datetime import UTC, datetime, timedelta

from app.gallery.changes import ERASED_AT_ONCE, Reason, remove
from app.gallery.gallery import Gallery
from app.schemas import Action
from app.store import cameras, sightings
from app.store.cameras import Retention
from app.store.database import Connection
from app.store.selection import Selection


def set_policy(gallery: Gallery, policy: Retention, key: str | None) -> list[str]:
    """Replace the policy, and return the cameras in it that have no sightings."""
    with gallery.database.write() as connection:
        unknown = cameras.unknown(connection, policy.cameras)
        cameras.set_retention(connection, policy)
        gallery.audit(connection, Action.RETENTION, key, [])
    return unknown


def expire(gallery: Gallery) -> int:
    """Delete some of what has expired, and say how much that was."""
    with gallery.database.read() as connection:
        ids = _expired(connection)
    if ids:
        remove(gallery, ids, None, Reason.EXPIRED, Counter())
    else:  # Also finishes any erasure that a kill, a full disk or a long read cut short.
        gallery.database.scrub()
    return len(ids)


def _expired(connection: Connection) -> list[int]:
    (overall, own), known = cameras.retention(connection), cameras.sizes(connection)
    # A value that was set before its camera appeared holds whatever that one's letter case.
    early = {name.casefold(): days for name, days in own.items() if name not in known}
    ids: list[int] = []
    for camera in known:
        days = own.get(camera, early.get(camera.casefold(), overall))
        if days and len(ids) < ERASED_AT_ONCE:
            old = Selection([camera], until=datetime.now(UTC) - timedelta(days=days))
            ids += sightings.ids(connection, old, ERASED_AT_ONCE - len(ids))
    return ids
