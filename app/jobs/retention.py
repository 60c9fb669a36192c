"""Deleting sightings once they are old enough. Nothing expires until an operator sets a policy."""

from collections import Counter
from datetime import UTC, datetime, timedelta

from app.gallery import watches
from app.gallery.changes import ERASED_AT_ONCE, Reason, remove
from app.gallery.gallery import Gallery
from app.limits import ENDED_WATCH_DAYS
from app.schemas import Action
from app.store import cameras, sightings
from app.store.cameras import Retention
from app.store.database import Connection
from app.store.selection import Selection
from app.store.watches import ended_before, still_open


def set_policy(gallery: Gallery, policy: Retention, key: str | None) -> list[str]:
    """Replace the policy, and return warnings about it."""
    with gallery.database.write() as connection:
        unknown = cameras.unknown(connection, policy.cameras)
        cameras.set_retention(connection, policy)
        gallery.audit(connection, Action.RETENTION, key, [])
        early = watches.expiries(connection, still_open(connection))
    return [
        *(f"camera {name!r} has no sightings; check its name" for name in unknown),
        *(watches.expiry_warning(id, time) for id, time in early.items()),
    ]


def expire(gallery: Gallery) -> int:
    """Delete some of what has expired, or a watch that ended long ago, and say how much is left."""
    with gallery.database.read() as connection:
        ids = _expired(connection)
        old = ended_before(connection, datetime.now(UTC) - timedelta(days=ENDED_WATCH_DAYS))
    if ids:
        remove(gallery, lambda _: ids, None, Reason.EXPIRED, Counter())
    elif old:
        watches.end(gallery, old[0], None, admin=True, erase=True)
    else:  # Also finishes any erasure that a kill, a full disk or a long read cut short.
        gallery.database.scrub()
    return len(ids) + len(old)


def _expired(connection: Connection) -> list[int]:
    ids: list[int] = []
    for camera, lifetime in cameras.lifetimes(connection).items():
        if len(ids) < ERASED_AT_ONCE:
            old = Selection([camera], until=datetime.now(UTC) - lifetime)
            ids += sightings.ids(connection, old, ERASED_AT_ONCE - len(ids))
    return ids
